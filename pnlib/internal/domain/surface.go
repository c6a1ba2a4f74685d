package domain

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
)

// maxPieces bounds the smooth pieces into which ω is split.
const maxPieces = 64

// surface is the zero set of a smooth function, within a box. The boundary is
// made of parts of surfaces; where several coincide, the first one counts.
type surface struct {
	side   int // −1 if it is no part of the boundary
	extent box
	noise  float64 // values this small may be rounding errors
	// program gives the function and its gradient. It is nil for the plane through origin with a unit normal.
	program        *expr.Program
	origin, normal point
}

func (s *surface) plane() bool { return s.program == nil }

// height is the signed distance from a plane.
func (s *surface) height(q point) (h float64) {
	for a, n := range s.normal {
		h += n * (q[a] - s.origin[a])
	}
	return h
}

// heights is the range of height over a box.
func (s *surface) heights(b box) (lo, hi float64) {
	for a, n := range s.normal {
		if n < 0 {
			b.lo[a], b.hi[a] = b.hi[a], b.lo[a]
		}
	}
	return s.height(b.lo), s.height(b.hi)
}

// addPlane adds a flat side that lies within a box.
func (d *Domain) addPlane(side Side, origin point, extent box) {
	s := &surface{side: len(d.Sides), extent: d.pad(extent, 4), origin: origin}
	for a, n := range side.Normal {
		s.normal[a], _ = n.Constant()
		s.noise += math.Abs(s.normal[a]) * d.resolution(a) / 4
	}
	d.Sides, d.surfaces = append(d.Sides, side), append(d.surfaces, s)
}

func (d *Domain) addFace(axis, end int) {
	face := d.box().faces(axis)[end]
	d.addPlane(d.face("xyz"[axis:axis+1], axis, end), face.lo, face)
}

// level makes the surface {e = 0}.
func (d *Domain) level(e *expr.Expr) *surface {
	return &surface{extent: d.pad(d.box(), 4), program: expr.Compile(expr.Coords(d.Dim()), d.jet(e))}
}

// addCurved adds the side {e = 0}, beyond which e is negative, with the surfaces that make it up.
func (d *Domain) addCurved(name string, e *expr.Expr, surfaces ...*surface) {
	normal := d.jet(e)[1:]
	var squares []*expr.Expr
	for _, slope := range normal {
		squares = append(squares, expr.Mul(slope, slope))
	}
	for a := range normal {
		normal[a] = expr.Mul(expr.Const(-1), normal[a], expr.Pow(expr.Add(squares...), expr.Const(-0.5)))
	}
	for _, s := range surfaces {
		s.side = len(d.Sides)
	}
	d.Sides, d.surfaces = append(d.Sides, Side{name, normal, -1, 0}), append(d.surfaces, surfaces...)
}

// addRegion makes the domain {ω > 0}. Where its boundary runs along a face of the box, that face is a side.
func (d *Domain) addRegion(omega *expr.Expr) error {
	switch {
	case d.Dim() == 1:
		return errors.New("a domain in one dimension is an interval: give its ends and no ω")
	case omega.HasU():
		return errors.New("the domain's ω holds u; it must be a function of the coordinates alone")
	}
	whole := d.level(omega)
	if err := d.check(whole); err != nil {
		return err
	}
	d.Inside, d.Implicit = omega, true
	pieces := d.smoothPieces(omega)
	if pieces == nil {
		pieces = []*surface{whole}
	}
	for axis := range d.Lo {
		for end, face := range d.box().faces(axis) {
			if slices.ContainsFunc(pieces, func(s *surface) bool { return d.newProbe(s).holds(face, axis) }) {
				d.addFace(axis, end)
			}
		}
	}
	d.addCurved(Curved, omega, pieces...)
	return nil
}

// smoothPieces splits {ω = 0} at its kinks and crossings. It is nil if ω is one piece or cannot be split.
func (d *Domain) smoothPieces(omega *expr.Expr) (surfaces []*surface) {
	pieces := omega.ZeroPieces(maxPieces)
	if len(pieces) < 2 {
		return nil
	}
	x := d.box().lattice(make([][]float64, d.Dim()), searchCells[d.Dim()])
	for _, piece := range pieces {
		s := d.level(piece)
		for _, v := range s.program.Map(x)[0] {
			s.noise = max(s.noise, 1e-15*math.Abs(v))
		}
		if !(s.noise <= math.MaxFloat64) { // a branch that is undefined where it does not apply
			return nil
		}
		surfaces = append(surfaces, s)
	}
	return surfaces
}

func (d *Domain) addHole(h Hole, name string) error {
	var outside *expr.Expr
	switch {
	case h.Polygon != nil:
		if err := checkPolygon(h.Polygon); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		outside = d.addPolygon(h.Polygon, -1, func(int) string { return name })
	case h.Radius > 0 && math.Abs(h.Centre[0])+math.Abs(h.Centre[1])+h.Radius <= math.MaxFloat64:
		outside, d.Discs = d.addDisc(h, name), append(d.Discs, h)
	default:
		return fmt.Errorf("%s: a disc needs a finite centre and a positive radius, not %v and %v", name, h.Centre, h.Radius)
	}
	if d.Implicit = false; d.Inside != nil {
		outside = expr.Min(d.Inside, outside)
	}
	d.Inside = outside
	return nil
}

// addDisc adds a round hole, and returns a function that is negative in it.
func (d *Domain) addDisc(h Hole, name string) *expr.Expr {
	var extent box
	terms := []*expr.Expr{expr.Const(-1)}
	for a, c := range h.Centre {
		offset := expr.Div(expr.Sub(expr.Coord(a), expr.Const(c)), expr.Const(h.Radius))
		terms, extent = append(terms, expr.Mul(offset, offset)), extent.with(a, c-1.25*h.Radius, c+1.25*h.Radius)
	}
	e := expr.Add(terms...)
	s := d.level(e)
	s.extent, s.noise = extent, max(d.resolution(0), d.resolution(1))/h.Radius/16
	d.addCurved(name, e, s)
	return expr.Mul(expr.Const(h.Radius/2/d.width(0)), e) // near the circle, the distance as a share of the box
}

// dropEmptySides removes the sides that no part of the boundary belongs to, and refuses a hole that removes nothing.
func (d *Domain) dropEmptySides(holes int) error {
	if len(d.Sides) == 1 {
		return nil
	}
	met, c := make([]bool, len(d.Sides)), d.newCutter(1)
	defer d.cutters.Put(c)
	// The whole box mostly shows every side. Its parts are searched for one that it may have overlooked.
	for _, b := range append([]box{d.box()}, resolve([]box{d.box()}, slices.Repeat([]int{1}, d.Dim()))...) {
		for _, p := range c.probes {
			if p.side >= 0 && !met[p.side] {
				c.begin(b, cellSplits)
				c.boundary(b, p, func(point, float64) { met[p.side], c.splits = true, 0 })
			}
		}
	}
	var kept []Side
	renumbered := make([]int, len(d.Sides))
	for i, side := range d.Sides {
		if renumbered[i] = -1; met[i] {
			renumbered[i], kept = len(kept), append(kept, side)
		}
	}
	if kept == nil {
		return errors.New("the holes cover the whole domain")
	}
	for i := range holes {
		if name := fmt.Sprint("hole", i+1); !slices.ContainsFunc(kept, func(s Side) bool { return s.Name == name }) {
			return fmt.Errorf("%s removes nothing: it lies outside the domain, or inside another hole", name)
		}
	}
	for _, s := range d.surfaces {
		s.side = renumbered[s.side]
	}
	for i, c := range d.corners {
		d.corners[i].Sides = [2]int{renumbered[c.Sides[0]], renumbered[c.Sides[1]]}
	}
	d.Sides = kept
	return nil
}
