package inverse

import (
	"context"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// trend is the linear part of the log of a conditioned draw's |M|/|∇G·Aᵀ + S²|. That determinant takes a
// factorisation and a solve for each combination of the readings, several times the work of the draw, yet is nearly log-linear.
type trend struct {
	slopes []float64 // in v
	// shift moves the prior's standard normals to where the weights would else lean, which evens those out.
	shift []float64
}

// newTrend returns nil for a source, or if a solve fails. The slope of tr(M⁻¹·∇G·Aᵀ) is the sum over the combinations of how
// the gradient of each, weighted by M⁻¹, changes along its own direction, because second derivatives are symmetric.
func (s *conditioned) newTrend(ctx context.Context) *trend {
	const move = 0.01 // in prior deviations
	if s.blend.Rows == 0 {
		return nil
	}
	m, weights := s.gram.Clone(), s.blend.Clone()
	for i := range m.Rows {
		m.Row(i)[i]++
	}
	centre, err := s.solution.At(ctx, s.blocks.theta(s.v)) // as closely solved as those that it is compared with
	if err != nil || dense.Cholesky(ctx, m) != nil {
		return nil
	}
	dense.SolveLower(m, weights)
	dense.SolveLowerT(m, weights)
	directions, changes := s.directions.T(), s.blocks.pull(s.v, s.terms.gradients(centre, weights)).T()
	par.For(m.Rows, func(_, j int) {
		step, v := move/math.Sqrt(s.gram.At(j, j)), make([]float64, len(s.v))
		vec.Axpy(v, step, directions.Row(j), s.v)
		moved, err := centre.At(ctx, s.blocks.theta(v))
		if err != nil {
			vec.Fill(changes.Row(j), math.NaN())
			return
		}
		vec.Sub(changes.Row(j), s.blocks.pull(v, s.terms.gradients(moved, weights.View(j, 0, 1, weights.Cols))).Data, changes.Row(j))
		vec.Scale(changes.Row(j), -1/step, changes.Row(j))
	})
	t := &trend{slopes: dense.Product(dense.Of(1, m.Rows, slices.Repeat([]float64{1}, m.Rows)), changes).Data, shift: make([]float64, len(s.v))}
	copy(t.shift, t.slopes)
	// A slope so steep is no guide to where the draws lie.
	if !(s.factor.solve(t.shift) < 2) {
		return nil
	}
	vec.Div(t.shift, t.shift, s.scale)
	return t
}

// at returns 0 for a nil trend.
func (t *trend) at(v []float64) float64 {
	if t == nil {
		return 0
	}
	return vec.Dot(t.slopes, v)
}

// tryTrend weighs the first draws exactly, and returns their number. The trend stands in for the other determinants if it misses
// these by no more than the test for a Gaussian allows. What it misses is of second order, and spread over many directions.
func (b *batch) tryTrend(ctx context.Context) int {
	const count = 16
	b.finish(ctx, 0, count)
	gaps := make([]float64, count)
	for j := range gaps {
		gaps[j] = b.ratios[j] - b.trend.at(b.v[j])
	}
	b.steady, b.offset = b.trend != nil && deviation(gaps) < 0.2, vec.Sum(gaps)/count
	return count
}
