package solve

import (
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
)

// closure makes a problem with a finite null space regular. Each pin sets a
// state at a point from new entries of θ. Each source joins the equations
// with a free multiplier, which absorbs what breaks a solvability condition.
type closure struct {
	pins    []pin
	sources [][]*expr.Expr // by equation
}

type pin struct {
	at    [3]float64
	state int
	null  []*expr.Expr // which vanishes at all earlier pins
	form  *form
}

// closed returns the system's closure with one null function fewer.
func (s *system) closed(null *nullity) closure {
	if null.sloppy {
		return closure{s.pins, s.sources[:len(s.sources)-1]}
	}
	return closure{append(slices.Clip(s.pins), pin{at: null.peak, state: null.state, null: null.Null}), append(slices.Clip(s.sources), null.Null)}
}

// compilePins makes each pin's condition. The pins' entries are the last inputs.
func (s *system) compilePins() {
	s.pins = slices.Clone(s.pins)
	for i := range s.pins {
		p := &s.pins[i]
		terms := []*expr.Expr{expr.Variable{Unknown: p.state}.Expr()}
		for j, other := range s.pins[:i+1] {
			entry := expr.Variable{Unknown: s.States + len(s.Inputs) - len(s.pins) + j, Scalar: true}
			terms = append(terms, expr.Mul(expr.Const(-1), other.null[p.state], entry.Expr()))
		}
		p.form = s.newForm(expr.Add(terms...))
	}
}

func (s *system) pinLink(p pin, k *cell) *link {
	x := make([][]float64, s.dim)
	for a := range x {
		x[a] = []float64{p.at[a]}
	}
	return s.pointLink(p.form, k, x, []float64{1})
}

func (s *system) pointLink(f *form, k *cell, x [][]float64, root []float64) *link {
	n := &nodes{degree: k.degree, xi: k.inner.reference(x), root: root}
	return &link{patches: []*patch{s.newPatch(f, k, n, x)}, side: -1, extent: k.inner, measure: k.inner.measure() / k.inner.width(0)}
}

// multiplier is the unknown, constant in each cell, that scales a source.
func (s *system) multiplier(i int) expr.Variable {
	return expr.Variable{Unknown: s.States + len(s.Inputs) + i, Scalar: true}
}

// bordered returns the equations with the sources added.
func (s *system) bordered() []*expr.Expr {
	equations := slices.Clone(s.Equations)
	for i, source := range s.sources {
		for e := range equations {
			equations[e] = expr.Add(equations[e], expr.Mul(s.multiplier(i).Expr(), source[e]))
		}
	}
	return equations
}
