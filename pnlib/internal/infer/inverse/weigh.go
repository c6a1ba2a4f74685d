package inverse

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/noise"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
)

// batch holds conditioned draws that are being weighed.
type batch struct {
	*conditioned
	starts  []start
	lambdas dense.Matrix
	members *solve.Ensemble
	lost    []bool
	v       [][]float64
	// ratios are the parts of the log weights that come from the determinants.
	logWeights, ratios []float64
}

// pilot weighs the first draws, and returns their number. Each determinant needs factors of its own,
// which cost more than all else, so it finds out whether they matter, and whether lower degrees give them.
func (b *batch) pilot(ctx context.Context) int {
	const first, second = 6, 24
	if b.blend.Rows > 0 {
		return b.tryTrend(ctx)
	}
	b.finish(ctx, 0, first)
	if b.steady = deviation(b.ratios[:first]) < 0.08; b.steady {
		b.offset = vec.Sum(b.ratios[:first]) / first
		return first
	}
	coarsen, gaps := b.roomy().Coarsener(), slices.Clone(b.ratios[:first])
	par.For(first, func(_, j int) {
		if vec.Finite(gaps[j]) {
			slopes := b.slopes(b.starts[j], b.v[j], coarsen(b.members.Solution(j)))
			gaps[j] -= b.logRatio(j, slopes)
		}
	})
	if deviation(gaps) < 0.08 {
		b.coarsen, b.offset = coarsen, vec.Sum(gaps)/first
	}
	b.finish(ctx, first, second)
	if b.steady = b.sway(b.ratios[:second]) < 0.15; b.steady {
		b.offset = logSumExp(slices.Clone(b.ratios[:second])) - math.Log(second)
	}
	return second
}

// losses sums the squared distances from the mode, under the linearised model, of the draws that are kept and of those that are lost.
type losses struct{ counts, squares [2]float64 }

func (l losses) many(drawn int) bool { return l.counts[1] > 2+0.03*float64(drawn) }

// losing reports whether many draws are lost, and lie further out than the rest, as those do that the solver fails on.
// Otherwise their sources have no solution, as where u_x² would be negative. Under a wide prior on
// a function, the readings level off along the directions, and a fair share of the draws have no λ.
func (s *conditioned) losing() bool {
	l := s.losses
	if s.blocks.functional() {
		return l.counts[1] > 0.4*float64(len(s.logs))
	}
	return l.many(len(s.logs)) && !(l.squares[1]/l.counts[1] < 2*l.squares[0]/l.counts[0])
}

// tally counts the batch's losses, and takes their distances if the source is all that is unknown.
func (b *batch) tally() {
	n := len(b.lost)
	if !slices.Contains(b.lost, true) {
		return
	}
	squares := slices.Repeat([]float64{math.NaN()}, n)
	if b.approximate && len(b.blocks) == 1 && b.sourced() {
		all := make([]int, n)
		for j := range all {
			all[j] = j
		}
		w := b.unshifted(b.points(b.starts, all, b.linearised(b.starts)).T())
		squares = laplace.SquaredNorms(b.tangent(w).Values(expr.Jet(expr.Index{}).Change(b.functions()...), b.probes))
	}
	for j, square := range squares {
		kind := 0
		if b.lost[j] {
			kind = 1
		}
		b.losses.counts[kind]++
		b.losses.squares[kind] += square
	}
}

// finish weighs some of the draws. One that was lost is tried again, with the derivatives at its best point, or for a function at its first.
func (b *batch) finish(ctx context.Context, lo, hi int) {
	const tries = 4
	par.For(hi-lo, func(_, j int) {
		j += lo
		d, lambda := b.starts[j], b.lambdas.View(j, 0, 1, b.lambdas.Cols)
		if b.lost[j] && b.blocks.functional() {
			dense.Copy(lambda, b.linearised(b.starts[j:j+1]))
		}
		for try := 0; ctx.Err() == nil; try++ {
			b.v[j], b.logWeights[j], b.ratios[j] = b.points(b.starts, []int{j}, lambda).Data, math.Inf(-1), math.NaN()
			if b.linear || b.steady && !b.lost[j] && b.members.Exists(j) {
				b.logWeights[j] = b.weigh(d, lambda.Row(0), b.v[j], b.offset+b.trend.at(b.v[j]))
				return
			}
			solution, offset := b.members.Solution(j), 0.0
			if b.coarsen != nil && !b.lost[j] && solution != nil {
				solution, offset = b.coarsen(solution), b.offset
			} else if b.lost[j] && b.blocks.functional() {
				// Under a rough coefficient the chords may leave states that are no guide to the derivatives.
				if solved, err := b.roomy().At(ctx, b.blocks.theta(b.v[j])); err == nil {
					solution = solved
				}
			}
			slopes := b.slopes(d, b.v[j], solution)
			if !b.lost[j] {
				b.ratios[j] = b.logRatio(j, slopes) + offset
				b.logWeights[j] = b.weigh(d, lambda.Row(0), b.v[j], b.ratios[j])
			}
			if slopes == nil || !b.lost[j] || try == tries {
				return
			}
			before := slices.Clone(lambda.Row(0))
			again, failed := solution.Steer(ctx, lambda, b.steering(b.v[j], b.starts[j:], func(_ start, gaps []float64) {
				v := mat.NewVecDense(len(gaps), gaps)
				_ = slopes.SolveVecTo(v, false, v) // a singular matrix shows in the steps
			}))
			b.members.Set(j, again, 0)
			if b.lost[j] = failed[0]; failed[0] && vec.Distance2(before, lambda.Row(0)) < 1e-4*vec.Dot(before, before) {
				return // another try would start where this one did
			}
		}
	})
}

// logRatio returns log |M|/|∇G(ξ)·Aᵀ + S²|, or NaN if the draw does not count.
func (b *batch) logRatio(j int, slopes *mat.LU) float64 {
	if slopes == nil {
		return math.NaN()
	}
	// The determinant changes its sign at a fold, past which the draw is another mode's.
	logDet, sign := slopes.LogDet()
	if sign < 0 && !b.alone && !b.crossed {
		return math.NaN()
	}
	return b.starts[j].logDet() - logDet
}

// sway returns by how many standard deviations some log weights on the first draws move the solution's mean or its band.
func (b *batch) sway(logs []float64) float64 {
	if bound := deviation(logs); len(b.blocks) > 1 || !(bound < 0.6) {
		return bound
	}
	weights, _ := normalise(logs)
	values, sum := b.members.Values(expr.Jet(expr.Index{}), b.probes), 0.0
	for i := range values.Rows {
		z := values.Row(i)[:len(logs)]
		vec.Affine(z, 1, z, -vec.Sum(z)/float64(len(z)))
		vec.Scale(z, 1/vec.RMS(z), z)
		mean := vec.Dot(weights, z)
		vec.Mul(z, z, z)
		sum += mean*mean + math.Pow(vec.Dot(weights, z)-1, 2)/2
	}
	return math.Sqrt(sum / float64(values.Rows))
}

// weigh returns the log of a draw's weight, given its part from the determinants.
func (s *conditioned) weigh(d start, lambda, v []float64, ratio float64) float64 {
	z := s.inUse(dense.Product(dense.Of(1, len(v), v), s.jacobian)).Data
	for i, sd := range d.sd {
		z[i] += d.noise[i] + sd*sd*lambda[i]
	}
	dense.SolveLower(d.factor, dense.Column(z))
	if log := d.log + ratio - d.logDet()/2 - (noise.Model{}).Loss(z, 1); vec.Finite(log) {
		return log
	}
	return math.Inf(-1)
}

// leftOut returns, for each draw, the log of the likelihood over that of the combinations.
func (b *batch) leftOut() []float64 {
	var residuals dense.Matrix
	if b.linear {
		residuals = b.linearResiduals(len(b.v), func(j int) []float64 { return b.v[j] })
	} else {
		residuals = b.terms.stack(len(b.v), b.members.Values).T()
		for j := range b.v {
			b.terms.subtract(residuals.Row(j))
		}
	}
	combined, logs := b.inUse(residuals), make([]float64, len(b.v))
	for j, d := range b.starts {
		all, logAll := standardised(residuals.Row(j), d.readings)
		own, logOwn := standardised(combined.Row(j), d.sd)
		if logs[j] = (noise.Model{}).Loss(own, 1) + logOwn - b.noise.Loss(all, 1) - logAll; !vec.Finite(logs[j]) {
			logs[j] = math.Inf(-1)
		}
	}
	return logs
}
