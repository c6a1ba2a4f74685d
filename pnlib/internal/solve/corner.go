package solve

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
)

// corner is a corner of a domain in two dimensions.
type corner struct {
	at [2]float64
	// exponent is the power of the distance with which solutions of Laplace's equation vary there, or its like for a plate.
	exponent float64
	sides    [2]int
	expanded bool // it would be singular without its series
}

// singular reports whether the gradient is unbounded at the corner, so that cells must be graded towards it.
func (c *corner) singular() bool { return c.exponent < 0.9 }

// alone reports whether a cell meets no other sides than the corner's.
func (c *corner) alone(k *cell) bool {
	return !slices.ContainsFunc(k.sides, func(l *link) bool { return l.side != c.sides[0] && l.side != c.sides[1] })
}

func (s *system) findCorners() {
	order := func(side int) (highest int) {
		for i := 0; s.sides[side] != nil && i < len(s.sides[side].exprs); i++ {
			highest = max(highest, s.sides[side].exprs[i].Order())
		}
		return highest
	}
	if slices.Max(s.orders) < 2 {
		return
	}
	for _, c := range s.Domain.Corners() {
		exponent := math.Pi / c.Angle
		switch first, second := order(c.Sides[0]), order(c.Sides[1]); {
		case first != second:
			exponent /= 2
		case first == 2 && slices.Max(s.orders) == 4:
			// A hinged plate varies by the same powers, but its energy takes a derivative more, so the least above 1 counts.
			exponent = max(exponent*math.Floor(1.01/exponent+1)-1, 0.1)
		}
		s.corners = append(s.corners, corner{at: c.At, exponent: exponent, sides: c.Sides})
	}
	for _, a := range s.Interfaces {
		for _, b := range s.Interfaces {
			if a.Axis == 0 && b.Axis == 1 && a.Fluxes != nil && b.Fluxes != nil && !s.isTime(1) {
				s.addCrossing(a, b)
			}
		}
	}
}

// addCrossing makes a corner of the point where two lines of jumps cross, if the solution is singular there.
func (s *system) addCrossing(a, b Interface) {
	const step = 1e-11
	x := make([][]float64, s.dim) // the four quadrants, in turn
	for _, sign := range [4][2]float64{{1, 1}, {-1, 1}, {-1, -1}, {1, -1}} {
		at := [3]float64{a.At + sign[0]*step*s.bounds.width(0), b.At + sign[1]*step*s.bounds.width(1), s.bounds.middle(2)}
		for axis := range x {
			x[axis] = append(x[axis], at[axis])
		}
	}
	if s.dim == 3 && !s.Domain.Time || slices.Contains(s.Domain.Mask(x), false) {
		return
	}
	exponent := 1.0
	for _, flux := range slices.Concat(a.Fluxes...) {
		for _, v := range flux.Variables() {
			if !s.isState(v) || v.Order != (expr.Index{1}) {
				continue
			}
			// Unknowns in the conductivity are taken as 1, which is exact if they are a factor of it.
			k := expr.Eval(x, s.withUnitUnknowns(flux.Slope(v)))[0]
			cosine := math.Abs(k[0]*k[2]-k[1]*k[3]) / math.Sqrt((k[0]+k[1])*(k[1]+k[2])*(k[2]+k[3])*(k[3]+k[0]))
			if cosine < 1 {
				exponent = min(exponent, 2/math.Pi*math.Acos(cosine))
			}
		}
	}
	if c := (corner{at: [2]float64{a.At, b.At}, exponent: exponent, sides: [2]int{-1, -1}}); exponent < 0.99 {
		s.corners = append(s.corners, c)
	}
}

// holds reports whether a point of the plane is in the closed box, up to rounding.
func (b box) holds(x [2]float64) bool {
	return math.Abs(x[0]-b.middle(0)) <= b.width(0)*(0.5+1e-4) && math.Abs(x[1]-b.middle(1)) <= b.width(1)*(0.5+1e-4)
}

// cornerOf returns the most singular corner in a cell, or nil if there is none or several are alike.
func (s *system) cornerOf(k *cell) (found *corner) {
	alike := false
	for i := range s.corners {
		switch c := &s.corners[i]; {
		// The bounds of a cut cell may miss a tip.
		case !k.holds(c.at) || k.inner.distance(&[3]float64{c.at[0], c.at[1], k.inner.lo[2]}) > 0.01*max(k.inner.width(0), k.inner.width(1)):
		case found == nil || c.singular() && !found.singular():
			found, alike = c, false
		case c.singular() == found.singular():
			alike = true
		}
	}
	if alike {
		return nil
	}
	return found
}

func (s *system) singularCorners() bool {
	return slices.ContainsFunc(s.corners, func(c corner) bool { return c.singular() })
}

// grading is the ratio of the sizes of successive cells towards a corner.
const grading = 0.3

// approach cuts rings of cells off an outline, towards a corner. Their degree falls from ring to ring, down to the least.
func (s *system) approach(o outline, inner box, c *corner, levels, least int) (parts []outline) {
	o.graded = false
	for level := range levels {
		// A cell of any shape closes in on a square.
		radius := 0.0
		for axis, at := range c.at {
			radius = max(radius, grading*(at-inner.lo[axis]), grading*(inner.hi[axis]-at))
		}
		for axis, at := range c.at {
			if !s.divisible(inner, axis) {
				continue
			}
			if cut := at - radius; cut > inner.lo[axis]+radius/2 {
				pair := o.split(axis, cut)
				parts, o, inner.lo[axis] = append(parts, pair[0]), pair[1], cut
			}
			if cut := at + radius; cut < inner.hi[axis]-radius/2 {
				pair := o.split(axis, cut)
				parts, o, inner.hi[axis] = append(parts, pair[1]), pair[0], cut
			}
		}
		o.degree = max(least, o.degree-level%2)
	}
	o.graded = true
	return append(parts, o)
}

// deepened returns the outlines of a piece with enough further rings at each singular corner to cut its error about tenfold.
func (s *system) deepened(p *piece) (outlines []outline) {
	for _, k := range p.cells {
		if c := s.cornerOf(k); c != nil && c.singular() {
			outlines = append(outlines, s.approach(k.outline, k.inner, c, int(math.Ceil(1/c.exponent)), k.degree)...)
		} else {
			outlines = append(outlines, k.outline)
		}
	}
	return outlines
}
