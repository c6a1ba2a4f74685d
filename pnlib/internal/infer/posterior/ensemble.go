package posterior

import (
	"math"
	"slices"
	"sync"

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

// Batcher is an Ensemble whose members would take much memory if they were all made ready for evaluation at once.
type Batcher interface {
	// Batches visits consecutive members, a batch at a time. The visitor must not keep a batch.
	Batches(visit func(batch Ensemble))
}

// InBatches returns a number for each member, given how to find those of a batch.
func InBatches(e Ensemble, find func(batch Ensemble) []float64) (all []float64) {
	b, ok := e.(Batcher)
	if !ok {
		return find(e)
	}
	b.Batches(func(batch Ensemble) { all = append(all, find(batch)...) })
	return all
}

// PerMember returns a number for each member, given how to find those of each of the ensembles
// that it was put together from. Where that linearises expressions, find gets the tangent.
func PerMember(e Ensemble, of *expr.Expr, find func(part Ensemble, of *expr.Expr) []float64) []float64 {
	switch e := e.(type) {
	case linearised:
		return PerMember(e.Ensemble, e.tangent(of), find)
	case *selection:
		all, parts := make([]float64, e.Len()), make([][]float64, len(e.parts))
		for j, k := range e.part {
			if parts[k] == nil {
				parts[k] = PerMember(e.parts[k], of, find)
			}
			all[j] = parts[k][e.member[j]]
		}
		return all
	}
	return find(e, of)
}

// Summer is an Ensemble that may have a quicker way to Sums. It returns nil if it has none for the expression.
type Summer interface {
	Sums(of *expr.Expr, x [][]float64, weights []float64) []float64
}

// Sums returns, for each member, the weighted sum of an expression over the points.
func Sums(e Ensemble, of *expr.Expr, x [][]float64, weights []float64) []float64 {
	return PerMember(e, of, func(e Ensemble, of *expr.Expr) []float64 {
		if s, ok := e.(Summer); ok {
			if sums := s.Sums(of, x, weights); sums != nil {
				return sums
			}
		}
		return InBatches(e, func(e Ensemble) []float64 {
			sums := dense.New(1, e.Len())
			Each(e, of, x, func(lo int, values dense.Matrix) func() {
				own := dense.New(1, e.Len())
				dense.Mul(own, dense.Of(1, values.Rows, weights[lo:]), values)
				return func() { vec.Add(sums.Data, sums.Data, own.Data) }
			})
			return sums.Data
		})
	})
}

// Greatest returns, for each member, the greatest over the points of a·(v − centre) and b·(v − centre), where
// v is an expression's value, and measure gives the other three at point i. A NaN stays one.
func Greatest(e Ensemble, of *expr.Expr, x [][]float64, measure func(i int) (centre, a, b float64)) []float64 {
	raise := func(top, values []float64, centre, a, b float64) {
		for j, v := range values[:len(top)] {
			if p, q := a*(v-centre), b*(v-centre); !(p <= top[j] && q <= top[j]) {
				top[j] = max(top[j], p, q)
			}
		}
	}
	return PerMember(e, of, func(e Ensemble, of *expr.Expr) []float64 {
		return InBatches(e, func(e Ensemble) []float64 {
			var lock sync.Mutex
			greatest := slices.Repeat([]float64{math.Inf(-1)}, e.Len())
			Each(e, of, x, func(lo int, values dense.Matrix) func() {
				lock.Lock()
				top := slices.Clone(greatest) // few values exceed it, so the branch is foreseen
				lock.Unlock()
				for i := range values.Rows {
					centre, a, b := measure(lo + i)
					raise(top, values.Row(i), centre, a, b)
				}
				lock.Lock()
				defer lock.Unlock()
				raise(greatest, top, 0, 1, 1)
				return nil
			})
			return greatest
		})
	})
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
		return slope.HasU() || slope.IsZero() || of.Stepped(v)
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
	return expr.Add(of.Substitute(l.mode...), of.Change(l.mode...))
}
