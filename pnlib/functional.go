package pnlib

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/analysis/functional"
	"github.com/pnlab/pnlab/pnlib/internal/analysis/sobolev"
	"github.com/pnlab/pnlab/pnlib/internal/domain"
	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
)

// Functional is a scalar T(u), linear or not. Sample.Law gives its posterior.
// For a function-valued one, such as τ(u), use Sample.Of.
type Functional struct {
	name string
	// bind returns its numerics in a setting, fine enough for functions like an example or, given nil, for any smooth function.
	bind func(s *setting, example *expr.Expr) (functional.Functional, error)
	// own is set instead if it is Go code.
	own func(Function) (float64, error)
}

// ValueAt returns the value at a point of an expression in u, such as "u" or "u_x^2". One in unknown numbers alone needs no point.
func ValueAt(expression string, point ...float64) Functional {
	x := slices.Collect(slices.Chunk(slices.Clone(point), 1))
	name := expression
	if x != nil {
		name = posterior.PointName(expression, x, 0)
	}
	return Functional{name: name, bind: func(s *setting, _ *expr.Expr) (functional.Functional, error) {
		of, err := s.parse(expression)
		if err == nil && x == nil && !slices.ContainsFunc(of.Variables(), func(v expr.Variable) bool { return !v.Scalar }) {
			return functional.Functional{Of: of, X: s.anywhere(), W: []float64{1}}, nil
		} else if err == nil {
			err = s.checkPoints(x)
		}
		return functional.Functional{Of: of, X: x, W: []float64{1}}, err
	}}
}

// Integral returns the integral over the domain of an expression in u, such as the energy "u_x^2/2 + u^4/4".
func Integral(expression string) Functional {
	return Functional{name: "∫ " + expression, bind: func(s *setting, example *expr.Expr) (functional.Functional, error) {
		of, err := s.parse(expression)
		if err != nil {
			return functional.Functional{}, err
		}
		cells, points := slices.Repeat([]int{[]int{1024, 64, 16}[s.Dim()-1]}, s.Dim()), 5
		if example != nil {
			// A nonlinear expression is not a polynomial of the space's degree, so coarse cells are split.
			cells, points = sobolev.Resolution(example, slices.Repeat([]int{[]int{64, 16, 4}[s.Dim()-1]}, s.Dim()))
		}
		rule := sobolev.RuleFor(s.Domain, cmp.Or(example, of), cells, points)
		return functional.Functional{Of: of, X: rule.X, W: rule.W}, nil
	}}
}

// Maximum returns the greatest value of an expression in u, on a grid of 2,049, 129² or 33³ points over the domain's box.
func Maximum(expression string) Functional { return greatestOf("max "+expression, expression, false) }

// Supremum is Maximum for the absolute value: the sup norm of the expression.
func Supremum(expression string) Functional {
	return greatestOf("sup |"+expression+"|", expression, true)
}

func greatestOf(name, expression string, absolute bool) Functional {
	return Functional{name: name, bind: func(s *setting, _ *expr.Expr) (functional.Functional, error) {
		of, err := s.parse(expression)
		x := s.Domain.Lattice(domain.Ticks(s.Domain.Lo, s.Domain.Hi, []int{2049, 129, 33}[s.Dim()-1]))
		if len(x[0]) == 0 {
			x = s.Domain.Grid(4096)
		}
		return functional.Functional{Of: of, X: x, Absolute: absolute}, err
	}}
}

// NewFunctional returns the functional that Go code computes. It is called for one draw at a time.
func NewFunctional(name string, of func(u Function) (float64, error)) Functional {
	return Functional{name: name, own: of}
}

// Named returns the functional with a label for figures and messages.
func (t Functional) Named(name string) Functional {
	t.name = name
	return t
}

// String returns the functional's label.
func (t Functional) String() string { return t.name }

var errNoFunctional = errors.New("the functional was never given a value")

// Of returns the functional's value at a function that has a domain, as truth.On(eq) has.
func (t Functional) Of(f Function) (float64, error) {
	return later(func() (float64, error) {
		if t.own != nil {
			return t.own(f)
		}
		s, u, err := f.resolve()
		if err != nil {
			return 0, err
		}
		numerics, err := t.in(s, nil)
		if err != nil {
			return 0, err
		}
		value := numerics.At(slices.Repeat([]*expr.Expr{u}, len(s.unknowns()))...)
		if math.IsNaN(value - value) {
			return 0, fmt.Errorf("%s is %v for %s", t.name, value, f.label())
		}
		return value, nil
	})()
}

// in returns the numerics of a functional that is not Go code.
func (t Functional) in(s *setting, example *expr.Expr) (functional.Functional, error) {
	if t.bind == nil {
		return functional.Functional{}, errNoFunctional
	}
	return t.bind(s, example)
}

// over returns the functional at each draw. The query's expression, if any, stands for the functional's u.
func (t Functional) over(q query, draws posterior.Ensemble) ([]float64, error) {
	s, of := q.setting, q.of
	if t.own == nil {
		numerics, err := t.in(s, expr.Add(q.Example()...))
		if err != nil {
			return nil, err
		}
		numerics.Of = numerics.Of.Substitute(of)
		if order := numerics.Of.Order(); order > expr.MaxOrder {
			return nil, fmt.Errorf("%s takes derivatives of order %d of the draws, but %d is the most", t.name, order, expr.MaxOrder)
		}
		return numerics.Values(draws), nil
	}
	var failed error
	each := func(batch posterior.Ensemble) []float64 {
		values := make([]float64, batch.Len())
		for j := 0; j < len(values) && failed == nil; j++ {
			values[j], failed = t.own(result(fmt.Sprint("draw ", j), func() (*setting, error) { return s, nil },
				func() (*expr.Expr, error) { return of.Substitute(batch.Function(j)...), nil }))
		}
		return values
	}
	var values []float64
	if q.Draws != nil {
		values = each(draws)
	} else {
		values = posterior.PerMember(draws, of, func(part posterior.Ensemble, _ *expr.Expr) []float64 { return posterior.InBatches(part, each) })
	}
	if failed != nil {
		return nil, fmt.Errorf("%s: %w", t.name, failed)
	}
	return values, nil
}
