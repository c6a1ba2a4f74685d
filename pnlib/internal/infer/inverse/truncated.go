package inverse

import (
	"context"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/infer/mcmc"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// truncated is a posterior whose modes leave out the levels that the readings barely depend on. Those modes
// give means and deviations. All else is asked of the same posterior in all levels, which is made at first use.
type truncated struct {
	coarse *exact
	whole  func() *exact
}

// truncate returns the mixture as it is, unless its modes leave out levels.
func truncate(e *exact, mixture *posterior.Mixture) *posterior.Mixture {
	if !slices.ContainsFunc(e.components, func(c *component) bool { return c.blocks.truncated() }) {
		return mixture
	}
	t := &truncated{e, sync.OnceValue(func() *exact {
		whole := &exact{weights: e.weights}
		for k, c := range e.components {
			whole.components = append(whole.components, newComponent(c.completed(), k))
		}
		return whole
	})}
	mixture.Source = t
	for k, c := range e.components {
		all := c.fullBlocks()
		unknowns := slices.Concat(c.solution.States(), all.functions(c.wholeMode(), c.equations.Domain.Dim()))
		mixture.Components[k].Component = &truncatedComponent{c, all, unknowns, sync.OnceValue(c.allLevels), func() *component { return t.whole().components[k] }}
	}
	return mixture
}

// fullBlocks returns the blocks with all the levels of their priors.
func (m *mode) fullBlocks() blocks {
	all := slices.Clone(m.blocks)
	for i, b := range all {
		if b.Full != nil {
			all[i] = b.upTo(model.MaxLevel).build(m.equations.Domain.Lo, m.equations.Domain.Hi)
		}
	}
	return all
}

// wholeMode returns the coordinates in the fullBlocks.
func (m *mode) wholeMode() []float64 {
	if m.whole == nil {
		return m.v
	}
	return m.whole
}

// completed returns the mode in all levels.
func (m *mode) completed() *mode {
	if m.whole == nil {
		return m
	}
	// Where a step fails the mode stays as it is, which is near enough.
	ctx, all := context.Background(), m.allLevels()
	if moved, err := all.moved(ctx, m.whole); err == nil {
		all = moved
	}
	if refined, err := all.solution.Refine(ctx, m.accuracy); err == nil {
		all.solution = refined
	}
	all.held = true
	all, err := all.descend(ctx, all.tolerance())
	if all != nil {
		return all
	}
	panic(err) // the fit has differentiated the solution in all levels before
}

// Sample implements posterior.Source.
func (t *truncated) Sample(ctx context.Context, o mcmc.Options) (*posterior.Chains, error) {
	return t.whole().Sample(ctx, o)
}

// Weigh implements posterior.Source.
func (t *truncated) Weigh(ctx context.Context, o mcmc.Options) ([]float64, float64, error) {
	return t.whole().Weigh(ctx, o)
}

// Pack implements posterior.Source.
func (t *truncated) Pack() (any, posterior.Arrays) { return t.coarse.Pack() }

// UnpackDraws implements posterior.Source.
func (t *truncated) UnpackDraws(arrays posterior.Arrays) (posterior.Ensemble, error) {
	return t.whole().UnpackDraws(arrays)
}

// Correct implements posterior.Corrector.
func (t *truncated) Correct(ctx context.Context, bare *posterior.Mixture) (*posterior.Mixture, string, error) {
	// The levels that are left out only add to the work, and cannot make a Gaussian of what is none without them.
	for _, c := range t.coarse.components {
		if c.overBudget(len(c.wholeMode())) && !c.gaussian(ctx) {
			return bare.With(nil), uncorrected, ctx.Err()
		}
	}
	return t.whole().Correct(ctx, bare)
}

type truncatedComponent struct {
	coarse   *component
	blocks   blocks // in all levels
	unknowns []*expr.Expr
	// interpolated is the mode in all levels, unsolved.
	interpolated func() *mode
	whole        func() *component
}

func (c *truncatedComponent) Mode() []*expr.Expr { return c.unknowns }

func (c *truncatedComponent) Loadings(of *expr.Expr, x [][]float64) dense.Matrix {
	return c.whole().Loadings(of, x)
}

func (c *truncatedComponent) Draws(count int, seed uint64) posterior.Ensemble {
	return c.whole().Draws(count, seed)
}

// SD adds the prior variance of the levels that are left out to that of the others.
func (c *truncatedComponent) SD(of *expr.Expr, x [][]float64) []float64 {
	variables, problem := of.Variables(), c.coarse.equations
	if of.Order() > 0 { // a derivative is mostly made of those levels, and needs a mesh for them
		return c.whole().SD(of, x)
	}
	if len(variables) != 1 || variables[0].Unknown < problem.States {
		return c.stateSD(of, x)
	}
	v := variables[0]
	sd, b := c.coarse.SD(v.Expr(), x), c.coarse.blocks[v.Unknown-problem.States]
	if vec.Mul(sd, sd, sd); b.Full != nil {
		all := c.blocks[v.Unknown-problem.States]
		vec.Add(sd, sd, all.priorVariances(blocks{all}.unseen(blocks{b}), problem.Domain.Lo, problem.Domain.Hi, vec.Pick(x, b.Axes)))
	}
	slopes := expr.Eval(x, of.Slope(v).Substitute(c.unknowns...))[0]
	vec.Mul(sd, sd, slopes)
	vec.Mul(sd, sd, slopes)
	vec.Sqrt(sd, sd)
	return sd
}

// stateSD takes an adjoint solve in all levels for each point, unless the points are many and draws show those levels' share there to be small.
func (c *truncatedComponent) stateSD(of *expr.Expr, x [][]float64) []float64 {
	const draws, small = 64, 0.1 // such a share then errs by about 2% of the variance
	all, sd, unseen := c.interpolated(), c.coarse.SD(of, x), c.blocks.unseen(c.coarse.blocks)
	variances, exact := make([]float64, len(sd)), []int(nil)
	if len(sd) > 4*draws {
		changes := all.solution.Tangent(all.blocks.push(all.v, dense.ScaleRows(laplace.Normals(len(unseen), 0, draws, 8), unseen))).Values(of.Change(all.functions()...), x)
		for i := range variances {
			variances[i] = vec.Dot(changes.Row(i), changes.Row(i)) / draws
		}
	}
	for i, variance := range variances {
		if len(sd) <= 4*draws || !(variance <= small*sd[i]*sd[i]) {
			exact = append(exact, i)
		}
	}
	for some := range slices.Chunk(exact, 256) {
		points := make([][]float64, len(x))
		for axis := range x {
			points[axis] = vec.Pick(x[axis], some)
		}
		for j, variance := range laplace.SquaredNorms(dense.ScaleRows(all.blocks.pull(all.v, all.solution.Jacobian(of, points)), unseen)) {
			variances[some[j]] = variance
		}
	}
	vec.MulAdd(sd, sd, sd, variances)
	vec.Sqrt(sd, sd)
	return sd
}
