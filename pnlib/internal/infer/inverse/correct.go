package inverse

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/infer/mcmc"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/infer/smc"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// A correction has so many draws, or as few as its budget allows.
const correctionDraws, fewestDraws = 2000, 500

// budget returns the number of solves that a correction may take. It follows the size of the mesh, and not the clock.
func (c *component) budget() int {
	work := 1e8 // about half a minute of one core
	if !c.blocks.functional() && c.source < 0 {
		work *= 8 // the draws of numbers lie so near that a few chords solve them
	}
	_, coefficients, _ := c.solution.Size()
	if c.affine || c.path() != nil {
		return 2e6
	}
	return int(work / float64(coefficients+len(c.v)) / math.Pow(4, float64(c.equations.Domain.Dim()-1)))
}

const uncorrected = "The posterior is not quite Gaussian, and correcting that would take too long by default: " +
	"these are the Laplace approximation's means and error bars. Sample gives the exact ones, in time."

// Correct implements posterior.Corrector.
func (e *exact) Correct(ctx context.Context, bare *posterior.Mixture) (*posterior.Mixture, string, error) {
	var (
		before []float64
		near   []bool
		count  int
	)
	for _, c := range e.components {
		before, near = append(before, c.logEvidence), append(near, c.gaussian(ctx))
	}
	if !slices.Contains(near, false) {
		return bare.With(nil), "", ctx.Err()
	}
	// Walkers would need far more solves than conditioned draws.
	if slices.ContainsFunc(e.components, func(c *component) bool { return c.overBudget(len(c.v)) }) {
		return bare.With(nil), uncorrected, ctx.Err()
	}
	after := slices.Clone(before)
	corrected := func(draws posterior.Ensemble) (*posterior.Mixture, string, error) {
		mixture := bare.With(draws)
		weights, total := normalise(after)
		mixture.Components, mixture.LogEvidence = slices.Clone(bare.Components), bare.LogEvidence+total-logSumExp(before)
		for k, weight := range weights {
			mixture.Components[k].Weight = weight
		}
		return mixture, "", ctx.Err()
	}
	if samples, evidences := e.condition(ctx, 0.05); ctx.Err() != nil {
		return nil, "", ctx.Err()
	} else if samples != nil {
		after = evidences
		return corrected(resample(samples, evidences))
	}
	for k, c := range e.components {
		if near[k] {
			continue
		}
		budget := c.budget() / len(e.components)
		// A draw takes one solve if it is independent, and else a few moves, after those that settle the walkers.
		each := 4
		if len(c.terms) > 0 {
			each = 30
		}
		most := correctionDraws
		if len(c.terms) == 0 { // independent draws are worth more
			most /= 2
		}
		if count = max(1, min(most, budget/each)/fewestDraws) * fewestDraws; budget < each*fewestDraws/4 {
			return bare.With(nil), uncorrected, ctx.Err()
		} else if len(c.terms) == 0 {
			if c.equations.Domain.Dim() > 1 { // each may need Newton's method of its own
				count = fewestDraws / 2
			}
			continue
		}
		p, err := e.population(ctx, k, budget)
		if errors.Is(err, smc.ErrBudget) || errors.Is(err, smc.ErrLost) {
			return bare.With(nil), uncorrected, ctx.Err()
		} else if err != nil {
			return nil, "", err
		}
		after[k] = p.LogEvidence + c.occam
	}
	weights, _ := normalise(after)
	chains, err := e.sample(ctx, weights, nil, mcmc.Options{Draws: count, Seed: 1}, min(count/3, 500), 4)
	if err != nil {
		return nil, "", err
	}
	return corrected(chains.Draws)
}

// gaussian reports whether the mode's Gaussian is near enough to its posterior.
func (c *component) gaussian(ctx context.Context) bool {
	// A lone solution that is known to a few digits moves too little for its curvature to show.
	if c.normal() || len(c.terms) == 0 && c.branchCount == 1 && len(c.blocks) == 1 && c.response > 0 && c.response < 0.002 {
		return true
	}
	if c.pinned || c.crossed || len(c.terms) == 0 && slices.Max(c.v) > 0 || c.noise.Student != 0 && len(c.terms) > 0 && c.terms.rows() < 30*len(c.v) {
		return false
	}
	return c.straight(ctx)
}

// straight reports whether the linearised model will do, over the mode's Gaussian. It solves the equations
// at pairs of opposite draws, and compares the unknowns and the likelihood with those of that model.
func (c *component) straight(ctx context.Context) bool {
	// Where solves are slow, a glance spares most of them if the posterior is far from Gaussian.
	if c.blocks.functional() && c.equations.Domain.Dim() > 1 && !c.agrees(ctx, 2, 5) {
		return false
	}
	return c.agrees(ctx, 8, 1)
}

// agrees makes that comparison at some pairs, and allows a multiple of the usual gaps.
func (c *component) agrees(ctx context.Context, pairs int, slack float64) bool {
	w := antithetic(laplace.Normals(len(c.v), 0, pairs, 4))
	v := c.shifted(w)
	solved, linear := c.solver(ctx, v), c.tangent(w)
	for k := range c.equations.States + len(c.blocks.inputs()) {
		unknown := expr.Variable{Unknown: k, Scalar: k >= c.equations.States && c.blocks[k-c.equations.States].Scalar != nil}.Expr()
		truly, nearly := solved(unknown, c.probes), linear.Values(unknown, c.probes)
		var gap, spread float64
		for i, bar := range c.solution.ErrorSD(unknown, c.probes) {
			gap += vec.Distance2(truly.Row(i), nearly.Row(i)) / float64(2*pairs)
			spread += math.Pow(deviation(nearly.Row(i)), 2) + bar*bar
		}
		if !(gap <= 0.01*slack*slack*spread) {
			return false
		}
	}
	if len(c.terms) == 0 {
		return true
	}
	sd, truly := c.noiseOf(c.sigmas), c.terms.stack(2*pairs, solved).T()
	nearly, gaps := c.linearResiduals(2*pairs, v.T().Row), make([]float64, 2*pairs)
	for j := range gaps {
		z, _ := standardised(c.terms.subtract(truly.Row(j)), sd)
		near, _ := standardised(nearly.Row(j), sd)
		gaps[j] = c.noise.Loss(z, 1) - c.noise.Loss(near, 1)
	}
	return deviation(gaps) < 0.2*slack
}

// antithetic returns the columns and then their opposites.
func antithetic(half dense.Matrix) dense.Matrix {
	w := dense.New(half.Rows, 2*half.Cols)
	for i := range w.Rows {
		copy(w.Row(i), half.Row(i))
		vec.Scale(w.Row(i)[half.Cols:], -1, half.Row(i))
	}
	return w
}
