package seriesfit

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// Sums implements posterior.Summer. An expression of at most second degree, such as an energy or a squared distance, sums to a
// quadratic in the local coefficients. That is expanded about the first draw, so that nothing cancels however narrow the law.
func (d *Draws) Sums(of *expr.Expr, x [][]float64, weights []float64) (sums []float64) {
	s, f := d.Model.Space, d.Model.OnSpace(of)
	jets := f.Jets()
	if s.Axes() == 0 || len(weights) < s.Dim() || d.Len() < 8*s.Local() || jets == nil || slices.ContainsFunc(f.Variables(), f.Stepped) {
		return nil
	}
	parts := []*expr.Expr{f}
	for _, jet := range jets {
		parts = append(parts, f.Partial(jet))
	}
	var curved []expr.Index
	for k, jet := range jets {
		if slope := parts[1+k]; !posterior.Linear(slope) {
			return nil
		} else if slope.HasU() {
			curved = append(curved, jet)
		}
	}
	for _, jet := range curved {
		for axis := range s.Axes() {
			if math.Pow(float64(s.Pieces(axis)), float64(2*jet[axis])) > 0x1p30 { // the form would lose so much to rounding
				return nil
			}
		}
		for _, other := range curved {
			parts = append(parts, f.Partial(jet).Partial(other))
		}
	}
	theta := d.first()
	for k, first := 0, s.Function(theta); k < len(parts); k++ {
		parts[k] = parts[k].Substitute(first)
	}
	value, gradient, form := taylor(s, parts, jets, curved, x, weights)
	centre := s.Expand(dense.Column(theta)).Data
	d.eachBatch(func(batch *Draws) {
		for _, c := range batch.local() {
			sums = append(sums, s.Quadratic(c, centre, gradient, form)...)
		}
	})
	vec.Affine(sums, 1, sums, value)
	return sums
}

// taylor returns a weighted sum with its gradient and Hessian in the local coefficients. The parts are
// the summand, its slopes in the jets, and its second derivatives in the curved ones. With none of those the Hessian is nil.
func taylor(s *space.Space, parts []*expr.Expr, jets, curved []expr.Index, x [][]float64, weights []float64) (value float64, gradient []float64, hessian *space.Form) {
	const chunk = 1024
	if gradient = make([]float64, s.Size()); curved != nil {
		hessian = s.NewForm()
		defer hessian.Mirror()
	}
	program, commits := expr.Compile(expr.Coords(len(x)), parts), make([]func(), par.Workers())
	par.Ordered((len(weights)+chunk-1)/chunk, func(worker, task int) {
		at := space.Slice(x, task*chunk, min(len(weights), (task+1)*chunk))
		values := program.Map(at)
		for _, v := range values {
			vec.Mul(v, v, weights[task*chunk:])
		}
		slopes, pairs := s.NewDesign(at, jets, values[1:]), make([][2]*space.Design, len(curved))
		for k := range curved {
			pairs[k] = [2]*space.Design{s.NewDesign(at, curved[k:k+1], nil), s.NewDesign(at, curved, values[1+len(jets)+k*len(curved):])}
		}
		commits[worker] = func() {
			value += vec.Sum(values[0])
			slopes.AddSum(gradient)
			for _, pair := range pairs {
				pair[0].AddProducts(hessian, pair[1])
			}
		}
	}, func(worker, _ int) { commits[worker]() })
	return value, gradient, hessian
}
