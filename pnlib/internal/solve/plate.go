package solve

import (
	"fmt"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/domain"
	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// This file holds what equations of fourth order in a plane need at faces and corners.

// stiffness returns the coefficient of a derivative of a state at the centre, in the first equation that has one, with any unknown in it taken as 1.
func (s *system) stiffness(state int, order expr.Index) float64 {
	centre := s.bounds.centre()
	for _, e := range s.Equations {
		if slope := e.Slope(expr.Variable{Unknown: state, Order: order}); !slope.IsZero() {
			return expr.Eval([][]float64{centre[:1], centre[1:2], centre[2:]}[:s.dim], s.withUnitUnknowns(slope))[0][0]
		}
	}
	return 0
}

// conserved returns a state's normal derivative of order j. For a plate it adds the tangential terms that make the last two the
// bending moment and the shear force. Without them small jumps act as point forces at the cells' corners, whose effect is not local.
func (s *system) conserved(state, axis, j int) *expr.Expr {
	var order, lead expr.Index
	order[axis], lead[axis] = uint8(j), 4
	e := expr.Variable{Unknown: state, Order: order}.Expr()
	for a := range s.dim {
		if j < 2 || a == axis || s.isTime(a) || s.normal[state][axis] != 4 {
			continue
		}
		var mixed, term expr.Index
		mixed[axis], mixed[a], term[axis], term[a] = 2, 2, uint8(j-2), 2
		// Any ratio is consistent, since the lower derivatives are continuous.
		if ratio := s.stiffness(state, mixed) / s.stiffness(state, lead) / 2; finite(ratio) {
			e = expr.Add(e, expr.Mul(expr.Const(ratio), expr.Variable{Unknown: state, Order: term}.Expr()))
		}
	}
	return e
}

// freeCorner is where two free edges meet. Their conditions leave a point force there open.
type freeCorner struct {
	at, within [2]float64
	force      *form
}

// findFreeCorners sets each such force to 0, as Kirchhoff's theory does, or returns an error where that may not be what is meant.
func (s *system) findFreeCorners() error {
	if s.States > 1 || s.orders[0] != 4 || s.normal[0][0] != 4 || s.normal[0][1] != 4 || s.dim == 3 && !s.Domain.Time {
		return nil
	}
	u := func(x, y uint8) *expr.Expr { return expr.Variable{Order: expr.Index{x, y}}.Expr() }
	d := func(x, y uint8) float64 { return s.stiffness(0, expr.Index{x, y}) }
	for side := range s.sides {
		if s.free(side) && s.twist == nil && !s.isTime(s.Domain.Sides[side].Axis) {
			s.twist = s.newForce(u(1, 1), expr.Sub(u(0, 2), u(2, 0)))
		}
	}
	for _, c := range s.Domain.Corners() {
		if !s.free(c.Sides[0]) || !s.free(c.Sides[1]) || math.Abs(math.Sin(c.Angle)) < 1e-6 {
			continue
		}
		conditions := slices.Concat(s.sides[c.Sides[0]].exprs, s.sides[c.Sides[1]].exprs)
		// The force is the change of the twisting moment from one edge to the other.
		sin0, cos0 := math.Sincos(2 * c.From)
		sin1, cos1 := math.Sincos(2 * (c.From + c.Angle))
		aligned := math.Abs(sin0)+math.Abs(sin1) < 1e-6
		isotropic := math.Abs(d(4, 0)-d(0, 4))+math.Abs(2*d(4, 0)-d(2, 2)) <= 1e-9*math.Abs(d(4, 0))
		loaded := slices.ContainsFunc(conditions, func(e *expr.Expr) bool { return !s.vanishesWithStates(e) })
		if loaded || !aligned && !isotropic || d(3, 1) != 0 || d(1, 3) != 0 {
			return fmt.Errorf("too few conditions: they leave a point force open at x = %.4g, y = %.4g, where two free edges meet; "+
				"it is taken as 0 only between unloaded edges, of an isotropic plate or along the axes of an orthotropic one", c.At[0], c.At[1])
		}
		force := expr.Add(expr.Mul(expr.Const(cos0-cos1), u(1, 1)), expr.Mul(expr.Const((sin0-sin1)/2), expr.Sub(u(0, 2), u(2, 0))))
		sin, cos := math.Sincos(c.From + c.Angle/2)
		step := 1e-9 * min(s.bounds.width(0), s.bounds.width(1))
		s.freeCorners = append(s.freeCorners, freeCorner{c.At, [2]float64{c.At[0] + step*cos, c.At[1] + step*sin}, s.newForce(force)})
	}
	return nil
}

func (s *system) vanishesWithStates(e *expr.Expr) bool {
	zeros := map[expr.Variable]*expr.Expr{}
	for _, v := range e.Variables() {
		if s.isState(v) {
			zeros[v] = expr.Const(0)
		}
	}
	return e.Replace(zeros).IsZero()
}

// forceLink returns a condition at a point, throughout a cell's time if it has any.
func (s *system) forceLink(f *form, k *cell, at [2]float64) *link {
	ticks, root := domain.Gauss(1 + (s.dim-2)*k.degree)
	vec.Sqrt(root, root)
	x := [][]float64{slices.Repeat(at[:1], len(root)), slices.Repeat(at[1:], len(root)), make([]float64, len(root))}
	vec.Affine(x[2], k.width(2)/2, ticks, k.middle(2))
	return s.pointLink(f, k, x[:s.dim], root)
}

func (s *system) newForce(exprs ...*expr.Expr) *form {
	f := s.newForm(exprs...)
	f.force = true
	return f
}

// free reports whether a side of a plate has conditions on the moment and the force alone.
func (s *system) free(side int) bool {
	f := s.sides[side]
	return f != nil && len(f.exprs) == 2 && f.exprs[0].Order() >= 2 && f.exprs[1].Order() >= 2
}

// junctions returns conditions on the twisting moment at the ends of a face beside a free edge, where a jump in it is a point force.
func (s *system) junctions(face *link, upper, lower *cell) (links []*link) {
	axis := face.axis
	if s.twist == nil || axis > 1 || face.form() != s.faces[axis] ||
		!slices.ContainsFunc(slices.Concat(upper.sides, lower.sides), func(l *link) bool { return s.free(l.side) }) {
		return nil
	}
	b := upper.meet(lower.box)
	b.lo[axis], b.hi[axis] = upper.lo[axis], upper.lo[axis]
	part := s.Domain.Clip(b.lo[:s.dim], b.hi[:s.dim], 1)
	for _, end := range [][]float64{part.Lo, part.Hi} {
		if end == nil {
			continue
		}
		at := [2]float64(end)
		l := s.forceLink(s.twist, upper, at)
		at[axis] = lower.hi[axis]
		l.patches = append(l.patches, s.forceLink(s.twist, lower, at).patches[0])
		links = append(links, l)
	}
	return links
}

// setLever lets a force on a new link count as it would on a wide one. Far from the supports its effect does not shrink with the cell.
func (s *system) setLever(l *link) {
	if s.twist == nil || l.patches[0].lever > 0 || s.isTime(l.axis) {
		return
	}
	for _, p := range l.patches {
		p.lever = min(max(s.bounds.width(0), s.bounds.width(1))/max(l.extent.width(0), l.extent.width(1)), 1e4)
	}
}
