package posterior

import (
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// Filler is an Ensemble that can write its Values to a given matrix, which spares allocating them.
type Filler interface {
	// Filler prepares an expression for so many points in all. The function is safe for concurrent use.
	Filler(of *expr.Expr, points int) func(values dense.Matrix, x [][]float64)
}

// Each passes visit the Values at consecutive ranges of the points, which start
// at lo. The calls are concurrent, and visit may change the values. If it returns
// a function, those are called one at a time in the order of the points. Neither may keep the values.
func Each(e Ensemble, of *expr.Expr, x [][]float64, visit func(lo int, values dense.Matrix) func()) {
	if l, ok := e.(linearised); ok {
		e, of = l.Ensemble, l.tangent(of)
	}
	n, most := len(x[0]), max(1, min(160, 1<<23/e.Len()))
	values := func(_ int, x [][]float64) dense.Matrix { return e.Values(of, x) }
	if f, ok := e.(Filler); ok {
		most = min(most, max(8, 1<<17/e.Len())) // they then stay in the cache
		fill, rooms := f.Filler(of, n), make([][]float64, par.Workers())
		values = func(worker int, x [][]float64) dense.Matrix {
			if rooms[worker] == nil {
				rooms[worker] = vec.Room(min(n, most) * e.Len())
			}
			m := dense.Of(len(x[0]), e.Len(), rooms[worker])
			fill(m, x)
			return m
		}
	}
	tasks, commits := (n+most-1)/most, make([]func(), par.Workers())
	par.Ordered(tasks, func(worker, task int) {
		lo, hi := task*n/tasks, (task+1)*n/tasks
		commits[worker] = visit(lo, values(worker, space.Slice(x, lo, hi)))
	}, func(worker, _ int) {
		if commits[worker] != nil {
			commits[worker]()
		}
	})
}

// Summer is an Ensemble that may have a quicker way to Sums. It returns nil if it has none for the expression.
type Summer interface {
	Sums(of *expr.Expr, x [][]float64, weights []float64) []float64
}

// Sums returns, for each member, the weighted sum of an expression over the points.
func Sums(e Ensemble, of *expr.Expr, x [][]float64, weights []float64) []float64 {
	if s, ok := e.(Summer); ok {
		if sums := s.Sums(of, x, weights); sums != nil {
			return sums
		}
	}
	sums := dense.New(1, e.Len())
	Each(e, of, x, func(lo int, values dense.Matrix) func() {
		return func() { dense.MulAdd(sums, dense.Of(1, values.Rows, weights[lo:]), values) }
	})
	return sums.Data
}

// Greatest returns, for each member, the maximum over the points of an
// expression, after adjust has changed the values at point i. A NaN stays one.
func Greatest(e Ensemble, of *expr.Expr, x [][]float64, adjust func(i int, values []float64)) (greatest []float64) {
	raise := func(top, values []float64) {
		for j, v := range values {
			if v > top[j] || v != v {
				top[j] = v
			}
		}
	}
	Each(e, of, x, func(lo int, values dense.Matrix) func() {
		for i := range values.Rows {
			adjust(lo+i, values.Row(i))
			raise(values.Row(0), values.Row(i))
		}
		return func() {
			if greatest == nil {
				greatest = slices.Clone(values.Row(0))
			}
			raise(greatest, values.Row(0))
		}
	})
	return greatest
}

// Combiner is an Ensemble that can add up its members' coefficients, which spares evaluating each member.
type Combiner interface {
	// Combine returns each unknown's average over the members, with weights that sum to 1.
	Combine(weights []float64) []*expr.Expr
}

// Average returns the mean of an expression over an ensemble.
func Average(e Ensemble, of *expr.Expr) *expr.Expr {
	return average(e, of, slices.Repeat([]float64{1 / float64(e.Len())}, e.Len()))
}

func average(e Ensemble, of *expr.Expr, weights []float64) *expr.Expr {
	if s, ok := e.(*selection); ok {
		return s.average(of, weights)
	}
	if c, ok := e.(Combiner); ok && Linear(of) {
		return of.Substitute(c.Combine(weights)...)
	}
	return Pointwise(e, of, weights)
}

// Pointwise returns the weighted mean of an expression, which is computed from the members' values.
func Pointwise(e Ensemble, of *expr.Expr, weights []float64) *expr.Expr {
	return expr.Leaf(averaged{e, of, weights})
}

// averaged is the weighted mean of an expression, taken point by point.
type averaged struct {
	members Ensemble
	of      *expr.Expr
	weights []float64
}

func (averaged) Key() string { return "" }

func (a averaged) Eval(order expr.Index, x [][]float64, out []float64) {
	Each(a.members, a.of.D(order), x, func(lo int, values dense.Matrix) func() {
		for i := range values.Rows {
			out[lo+i] = vec.Dot(values.Row(i), a.weights)
		}
		return nil
	})
}

// Linear reports whether an expression is affine in the unknowns. A step function of them, whose slope is zero, is not.
func Linear(of *expr.Expr) bool {
	return !slices.ContainsFunc(of.Variables(), func(v expr.Variable) bool {
		slope := of.Slope(v)
		return slope.HasU() || slope.IsZero()
	})
}

// linearised is an ensemble whose expressions are replaced by their tangents at a mode.
type linearised struct {
	Ensemble
	mode []*expr.Expr
}

func (l linearised) Values(of *expr.Expr, x [][]float64) dense.Matrix {
	return l.Ensemble.Values(l.tangent(of), x)
}

func (l linearised) tangent(of *expr.Expr) *expr.Expr {
	if Linear(of) {
		return of
	}
	terms := []*expr.Expr{of.Substitute(l.mode...)}
	for _, v := range of.Variables() {
		terms = append(terms, expr.Mul(of.Slope(v).Substitute(l.mode...), expr.Sub(v.Expr(), v.Expr().Substitute(l.mode...))))
	}
	return expr.Add(terms...)
}
