package inverse

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// Two branches can meet in a fold within the noise of the source's rows. The estimated source may then lack them, although the true one has them.

// pastFold returns the solutions that appear beyond such a fold, and the v at which they do.
func (m *mode) pastFold(ctx context.Context, known []*solve.Solution) (further []*solve.Solution, v []float64) {
	const farthest, margin = 6, 0.7 // standard deviations
	ghost := known[0].Ghost()
	if ghost == nil || m.regression == nil || len(m.blocks) > 1 || ghost.Open() > 0 || slices.Max(m.v) > 0 {
		return nil, nil
	}
	x, gradient, size := m.softest(ghost.Solution)
	distance := -expr.Eval(x, expr.Sub(ghost.Next[0], ghost.States()[0]))[0][0] / size
	if !(math.Abs(distance) < farthest) {
		return nil, nil
	}
	v = make([]float64, len(m.v))
	vec.Scale(v, (distance+math.Copysign(margin, distance))/size, m.blocks.pull(m.v, gradient).Data)
	o, theta := m.accuracy, m.blocks.theta(v)
	o.Start = ghost.States()
	further, _ = solve.Solve(ctx, m.system(), theta, o)
	for _, s := range known {
		if moved := s.Near(ctx, theta); moved != nil && len(further) > 0 {
			var distances []float64
			for _, other := range further {
				distances = append(distances, vec.RMS(expr.Eval(m.probes, expr.Sub(other.States()[0], moved.States()[0]))[0]))
			}
			nearest := slices.Index(distances, slices.Min(distances))
			further = slices.Delete(further, nearest, nearest+1)
		}
	}
	return further, v
}

// acrossFolds returns a mode on a branch that the centre lacks, or nil. It looks for one if those found do not explain the readings.
// It takes the readings for precise, and follows them from each mode whatever folds lie between.
func acrossFolds(ctx context.Context, found []*mode) (best *mode) {
	if len(found) == 0 || len(found[0].terms) == 0 || !found[0].bends() {
		return nil
	}
	leader := slices.MaxFunc(found, func(a, b *mode) int { return cmp.Compare(a.logEvidence, b.logEvidence) })
	if leader.plausible() {
		return nil
	}
	reached := make([]*mode, len(found))
	par.For(len(found), func(_, i int) {
		m := found[i].clone()
		m.held, m.crossing, m.branch, m.setup = true, true, m.branchCount, new(*m.setup)
		for k, t := range m.terms {
			m.sigmas[k] = cmp.Or(t.Sigma, 0.03*t.variation())
		}
		m.maxIterations = min(m.maxIterations, 25)
		if m, _ = m.descend(ctx, 0.5); m != nil {
			m.held = false
			if m, _ = m.descend(ctx, 0.02); m != nil {
				m.integrate(ctx, true)
				m.crossing, m.setup, m.accuracy.Unchecked, reached[i] = false, leader.setup, true, m
			}
		}
	})
	least := leader.logEvidence - 5
	for _, m := range reached {
		if m != nil && m.logEvidence > least && !slices.ContainsFunc(found, m.predictsAs) {
			best, least = m, m.logEvidence
		}
	}
	return best
}

// predictsAs reports whether two modes' predictions agree within m's noise.
func (m *mode) predictsAs(other *mode) bool {
	gaps := make([]float64, len(m.residuals))
	vec.Sub(gaps, m.residuals, other.residuals)
	z, _ := standardised(gaps, m.noiseOf(m.sigmas))
	return vec.Dot(z, z) < 9
}

// softest returns the point, among a few, at which u moves most with v, the gradient in θ there, and the length of that in v.
func (m *mode) softest(s *solve.Solution) (x [][]float64, gradient dense.Matrix, size float64) {
	const tried = 8
	gradients := s.Jacobian(expr.Jet(expr.Index{}), space.Slice(m.probes, 0, tried))
	squares := laplace.SquaredNorms(m.blocks.pull(m.v, gradients.Clone()))
	at := max(0, slices.Index(squares, slices.Max(squares)))
	return space.Slice(m.probes, at, at+1), gradients.View(0, at, gradients.Rows, 1).Clone(), math.Sqrt(squares[at])
}

var errRare = errors.New("few of the sources that the data allow have a solution on this branch")

// settleOutlying finds a v, in coordinates that have changed, at which the solution stays much as it is.
func (m *mode) settleOutlying(ctx context.Context) error {
	_, gradient, size := m.softest(m.solution)
	change := m.solution.Theta()
	vec.Sub(change, change, m.blocks.theta(m.v))
	vec.Scale(m.v, vec.Dot(gradient.Data, change)/size/size, m.blocks.pull(m.v, gradient).Data)
	if m.solution = m.solution.Near(ctx, m.blocks.theta(m.v)); m.solution == nil {
		return errRare
	}
	if len(m.terms) > 0 {
		return nil
	}
	// Without readings its draws are found by rejection.
	draws, found := m.solution.Draws(ctx, m.blocks.thetas(antithetic(laplace.Normals(len(m.v), 0, 12, 5)))), 0
	for j := range draws.Len() {
		if draws.Exists(j) {
			found++
		}
	}
	if found < draws.Len()/5 {
		return errRare
	}
	return nil
}
