package solve

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
)

// system is a problem prepared for solving.
type system struct {
	Problem
	closure
	dim         int
	bounds      box
	offsets     []int  // of the inputs in θ, and then its length
	knots       [3]int // the most pieces of any input, by axis
	corners     []corner
	freeCorners []freeCorner
	twist       *form // of a plate, if it has a free edge
	expansion   expansion

	interior   *form
	sides      []*form // by side; nil without conditions
	faces      [3]*form
	interfaces []*form
	orders     []int    // by equation
	normal     [][3]int // the highest derivative of each state along each axis

	marching bool // along the last axis
	jumps    bool // may travel
	implicit bool // nonlinear in a highest derivative, which may then have several values at each point
	linear   bool // in the states
	constant bool // the slopes in the states hold no unknown at all
	additive bool // those in the inputs hold none
	affine   bool // both

	features func() []feature

	mutex     *sync.Mutex
	rules     map[productRule]*nodes
	axisRules map[axisRule]*axisNodes
	sections  map[section]extrusion
}

func newSystem(p *Problem, c closure) (*system, error) {
	switch {
	case p.States < 1 || len(p.Equations) != p.States:
		return nil, fmt.Errorf("there must be one equation for each unknown function, not %d for %d", len(p.Equations), p.States)
	case slices.ContainsFunc(p.Equations, func(e *expr.Expr) bool { return !e.HasU() }):
		return nil, errors.New("an equation holds no unknown")
	}
	d := p.Domain
	s := &system{Problem: *p, closure: c, dim: d.Dim(), bounds: newBox(d.Lo, d.Hi),
		mutex: new(sync.Mutex), rules: map[productRule]*nodes{}, axisRules: map[axisRule]*axisNodes{}}
	s.setInputs(p.Inputs)
	s.interior = s.newForm(s.bordered()...)
	for state := range s.States {
		if !slices.ContainsFunc(s.interior.terms, func(t term) bool { return t.Unknown == state }) {
			return nil, fmt.Errorf("%s is in no equation", s.name(state))
		}
	}
	s.measureOrders()
	s.compileLinks()
	s.compilePins()
	s.findCorners()
	s.classify()
	s.expand()
	s.features = sync.OnceValue(s.findFeatures)
	return s, s.findFreeCorners()
}

func (s *system) setInputs(inputs []Input) {
	s.Inputs, s.offsets, s.knots, s.sections = slices.Concat(inputs, make([]Input, len(s.pins))), []int{0}, [3]int{1, 1, 1}, map[section]extrusion{}
	for i := range s.Inputs {
		in := &s.Inputs[i]
		s.offsets = append(s.offsets, s.offsets[i]+in.size())
		if in.Space == nil {
			continue
		}
		if in.Axes == nil {
			in.Axes = []int{0, 1, 2}[:s.dim]
		}
		for k, a := range in.Axes {
			s.knots[a] = max(s.knots[a], in.Space.Pieces(k))
		}
	}
}

func (s *system) measureOrders() {
	s.orders, s.normal = make([]int, s.States), make([][3]int, s.States)
	for _, t := range s.interior.terms {
		if s.isState(t.Variable) {
			s.orders[t.row] = max(s.orders[t.row], t.Order.Order())
			for a, times := range t.Order {
				s.normal[t.Unknown][a] = max(s.normal[t.Unknown][a], int(times))
			}
		}
	}
}

func (s *system) compileLinks() {
	conditions := make([][]*expr.Expr, len(s.Domain.Sides))
	for _, c := range s.Conditions {
		if axis := s.Domain.Sides[c.Side].Axis; axis < 0 || !s.Periodic[axis] {
			conditions[c.Side] = append(conditions[c.Side], c.Residual)
		}
	}
	s.sides = make([]*form, len(conditions))
	for side, list := range conditions {
		if list != nil {
			s.sides[side] = s.newForm(list...)
		}
	}
	for a := range s.dim {
		s.faces[a] = s.continuity(a, nil)
	}
	for _, in := range s.Interfaces {
		s.interfaces = append(s.interfaces, s.continuity(in.Axis, in.Fluxes))
	}
}

// continuity lists what must not jump across a face: the normal derivatives below the equations' order, or fluxes in their place.
func (s *system) continuity(axis int, fluxes [][]*expr.Expr) *form {
	replaced := map[[2]int]*expr.Expr{}
	for e, list := range fluxes {
		state, order := 0, 0
		for _, t := range s.interior.terms {
			if t.row != e || !s.isState(t.Variable) {
				continue
			}
			if m := int(t.Order[axis]); m > order || m == order && replaced[[2]int{state, m - 1}] != nil {
				state, order = t.Unknown, m
			}
		}
		for j, flux := range list {
			replaced[[2]int{state, order - 1 - j}] = flux
		}
	}
	var exprs []*expr.Expr
	for state := range s.States {
		for j := range s.normal[state][axis] {
			e := replaced[[2]int{state, j}]
			if e == nil {
				e = s.conserved(state, axis, j)
			}
			exprs = append(exprs, e)
		}
	}
	for i := range s.sources {
		exprs = append(exprs, s.multiplier(i).Expr())
	}
	if exprs == nil {
		return nil
	}
	return s.newForm(exprs...)
}

// withUnitUnknowns takes each unknown in an expression as 1.
func (s *system) withUnitUnknowns(e *expr.Expr) *expr.Expr {
	return e.Substitute(slices.Repeat([]*expr.Expr{expr.Const(1)}, s.States+len(s.Inputs))...)
}

func (s *system) classify() {
	s.linear, s.constant, s.additive, s.affine = true, true, true, true
	for _, f := range slices.Concat([]*form{s.interior}, s.sides, s.interfaces) {
		if f == nil {
			continue
		}
		for _, t := range f.terms {
			s.affine = s.affine && !t.slope.HasU()
			s.additive = s.additive && (s.input(t.Variable) < 0 || !t.slope.HasU()) && s.lead(f, t.row) < 0
			if s.isState(t.Variable) && t.slope.HasU() {
				s.constant = false
				s.linear = s.linear && !s.nonlinear(t)
			}
		}
	}
	s.implicit = slices.ContainsFunc(s.interior.terms, func(t term) bool {
		m := t.Order.Order()
		return s.isState(t.Variable) && m > 0 && m == s.orders[t.row] && !t.slope.Slope(t.Variable).IsZero()
	})
	last := s.dim - 1
	given, needed := s.count(last)
	ends := slices.ContainsFunc(s.Conditions, func(c Condition) bool {
		side := s.Domain.Sides[c.Side]
		return side.Axis == last && side.End == 1
	})
	s.marching = (s.Domain.Time || s.dim == 1 && !s.implicit) && given >= needed && given > 0 && !ends && len(s.pins) == 0
	s.jumps = s.carriesJumps()
}

// quasilinear reports whether an equation is nonlinear in its highest derivatives or their coefficients, so that shocks can form.
func (s *system) quasilinear() bool {
	return slices.ContainsFunc(s.interior.terms, func(t term) bool { return t.Order.Order() == s.orders[t.row] && s.nonlinear(t) })
}

// nonlinear reports whether a term's slope depends on the states.
func (s *system) nonlinear(t term) bool {
	return s.isState(t.Variable) && t.slope.HasU() && slices.ContainsFunc(t.slope.Variables(), s.isState)
}

func (s *system) isState(v expr.Variable) bool { return v.Unknown < s.States }

// input returns the number of the input that a variable belongs to, or −1.
func (s *system) input(v expr.Variable) int {
	if i := v.Unknown - s.States; i >= 0 && i < len(s.Inputs) {
		return i
	}
	return -1
}

// parameters is the length of θ.
func (s *system) parameters() int { return s.offsets[len(s.Inputs)] }

func (s *system) isTime(axis int) bool { return axis == s.dim-1 && (s.Domain.Time || s.marching) }

// viscous reports whether continuation may amplify a variable: it is a highest derivative in space, of second order or more.
func (s *system) viscous(v expr.Variable) bool {
	if !s.isState(v) || v.Order.Order() < 2 || s.isTime(s.dim-1) && v.Order[s.dim-1] > 0 {
		return false
	}
	return v.Order.Order() >= slices.Max(s.normal[v.Unknown][:])
}

func (s *system) name(state int) string {
	if state < len(s.Names) {
		return s.Names[state]
	}
	return "u"
}

// axisName is the letter of an axis.
func (s *system) axisName(axis int) string {
	if s.Domain.Time && axis == s.dim-1 {
		return "t"
	}
	return "xyz"[axis : axis+1]
}

// byDim picks the setting for a line, a plane or space, counting time as an axis.
func byDim[T any](dim int, line, plane, space T) T { return [...]T{line, plane, space}[dim-1] }
