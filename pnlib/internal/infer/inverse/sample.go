package inverse

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/infer/mcmc"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/infer/smc"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
)

// exact is the posterior that a mixture's components approximate.
type exact struct {
	components []*component
	weights    []float64

	mutex sync.Mutex
	// populations holds the walkers of the modes that have needed them.
	populations map[int]*population
}

// newMixture returns the Gaussians of the modes, uncorrected.
func newMixture(modes []*mode) *posterior.Mixture {
	e, logs := &exact{}, make([]float64, len(modes))
	for k, m := range modes {
		e.components, logs[k] = append(e.components, newComponent(m, k)), m.logEvidence
	}
	var total float64
	e.weights, total = normalise(logs)
	mixture := e.mixture()
	mixture.Bare = !e.components[0].normal()
	// Each solution of the equations is as likely as another, before the data.
	mixture.LogEvidence = total - math.Log(float64(modes[0].branchCount))
	if f := modes[0].regression; f != nil {
		mixture.LogEvidence += f.LogEvidence
	}
	return truncate(e, mixture)
}

// normalise returns weights in proportion to exp(logs), and the log of their sum before.
func normalise(logs []float64) (weights []float64, total float64) {
	total = logSumExp(slices.Clone(logs))
	for _, log := range logs {
		weights = append(weights, math.Exp(log-total))
	}
	return weights, total
}

// normal reports whether the posterior is Gaussian, once each σ is known.
func (m *mode) normal() bool { return len(m.v) == 0 || m.affine && m.noise.Student == 0 }

// A correction has so many draws, or as few as its budget allows.
const correctionDraws, fewestDraws = 2000, 500

// budget returns the number of solves that a correction may take. It follows the size of the mesh, and not the clock.
func (c *component) budget() int {
	const work = 1e8 // about half a minute of one core
	_, coefficients, _ := c.solution.Size()
	if c.affine || c.path() != nil {
		return 2e6
	}
	return int(work / float64(coefficients+len(c.v)) / math.Pow(4, float64(c.equations.Domain.Dim()-1)))
}

const uncorrected = "The posterior is not quite Gaussian, and the problem is too large to correct that by default: " +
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
	if slices.ContainsFunc(e.components, func(c *component) bool { return c.costs(len(c.v)) > c.budget() }) {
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
	if samples, evidences := e.condition(ctx, 0.05); samples != nil {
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

func (e *exact) mixture() *posterior.Mixture {
	mixture := &posterior.Mixture{Source: e}
	for k, c := range e.components {
		mixture.Components = append(mixture.Components, posterior.Weighted{Component: c, Weight: e.weights[k]})
	}
	return mixture
}

// gaussian reports whether the mode's Gaussian is near enough to its posterior. It solves the equations at pairs
// of opposite draws, and compares the unknowns and the likelihood with those of the linearised model.
func (c *component) gaussian(ctx context.Context) bool {
	// A lone solution that is known to a few digits moves too little for its curvature to show.
	if c.normal() || len(c.terms) == 0 && c.branchCount == 1 && len(c.blocks) == 1 && c.response > 0 && c.response < 0.002 {
		return true
	}
	if len(c.terms) == 0 && slices.Max(c.v) > 0 || c.noise.Student != 0 && len(c.terms) > 0 && c.terms.rows() < 30*len(c.v) {
		return false
	}
	const pairs = 8
	w := antithetic(laplace.Normals(len(c.v), 0, pairs, 4))
	solved, linear := c.solver(ctx, c.shifted(w)), c.tangent(w.Clone())
	for k := range c.equations.States + len(c.blocks.inputs()) {
		unknown := expr.Variable{Unknown: k, Scalar: k >= c.equations.States && c.blocks[k-c.equations.States].Scalar != nil}.Expr()
		truly, nearly := solved(unknown, c.probes), linear.Values(unknown, c.probes)
		var gap, spread float64
		for i, bar := range c.solution.ErrorSD(unknown, c.probes) {
			gap += vec.Distance2(truly.Row(i), nearly.Row(i)) / (2 * pairs)
			spread += math.Pow(deviation(nearly.Row(i)), 2) + bar*bar
		}
		if !(gap <= 0.01*spread) {
			return false
		}
	}
	if len(c.terms) == 0 {
		return true
	}
	sd, truly := c.noiseOf(c.sigmas), c.terms.stack(2*pairs, solved).T()
	nearly, gaps := dense.Product(c.factor.root(w).T(), c.jacobian), make([]float64, 2*pairs)
	for j := range gaps {
		for _, t := range c.terms {
			vec.Sub(t.of(truly.Row(j)), t.Y, t.of(truly.Row(j)))
		}
		vec.Sub(nearly.Row(j), c.residuals, nearly.Row(j))
		z, _ := standardised(truly.Row(j), sd)
		near, _ := standardised(nearly.Row(j), sd)
		gaps[j] = c.noise.Loss(z, 1) - c.noise.Loss(near, 1)
	}
	return deviation(gaps) < 0.2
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

// logDensity returns the exact log posterior in the whitened coordinates.
func (c *component) logDensity(ctx context.Context) smc.Target {
	return c.density(func(w dense.Matrix) dense.Matrix {
		switch {
		case c.affine:
			predictions, centre := dense.Product(c.factor.root(w.Clone()).T(), c.jacobian), c.terms.subtract(slices.Clone(c.residuals))
			for j := 0; j < predictions.Rows && len(centre) > 0; j++ {
				vec.Add(predictions.Row(j), predictions.Row(j), centre)
			}
			return predictions
		case len(c.terms) == 0:
			return c.roomy().Ensemble(ctx, c.blocks.thetas(c.shifted(w))).Values(expr.Jet(expr.Index{}), firstPoint(c.probes)).T()
		}
		return c.predictions(ctx, c.path(), c.shifted(w))
	})
}

// density returns the log posterior in the whitened coordinates w, with each open σ integrated out, for a model
// that gives a row of predictions for each column of w. Its integral is the evidence of the readings.
func (c *component) density(predict func(w dense.Matrix) dense.Matrix) smc.Target {
	constant := -c.factor.logDet()/2 - float64(len(c.v))*math.Log(2*math.Pi)/2
	likelihoods := make([]func(r []float64) float64, len(c.terms))
	for k := range c.terms {
		likelihoods[k] = c.logLikelihood(k)
	}
	return func(w dense.Matrix) []float64 {
		v := c.shifted(w)
		predictions := predict(w)
		for i, scale := range c.scale {
			vec.Scale(v.Row(i), 1/scale, v.Row(i))
		}
		logs := columnSquares(v)
		for j := range logs {
			logs[j] = constant - logs[j]/2
			if predictions.Cols > 0 && !vec.Finite(predictions.Row(j)...) {
				logs[j] = math.Inf(-1)
				continue
			}
			for k, t := range c.terms {
				r := t.of(predictions.Row(j))
				vec.Sub(r, t.Y, r)
				logs[j] += likelihoods[k](r)
			}
		}
		return logs
	}
}

func firstPoint(x [][]float64) (point [][]float64) {
	for _, axis := range x {
		point = append(point, axis[:1])
	}
	return point
}

// logLikelihood returns the log likelihood of a term's residuals, which it overwrites. An open σ is integrated out by the trapezoidal rule.
func (c *component) logLikelihood(k int) func(r []float64) float64 {
	t := c.terms[k]
	sd := t.of(c.noiseOf(c.sigmas))
	z, logSD := standardised(sd, sd)
	// The nodes are factors on the noise at the mode. A row that is left out adds the loss of a residual of 0.
	factors, logs := []float64{1}, []float64{c.noise.Loss(make([]float64, len(sd)-len(z)), 1) - logSD}
	if t.Sigma == 0 {
		step, offset := min(0.5, 1/math.Sqrt(float64(2*len(z)))), logs[0]
		factors, logs = nil, nil
		for x := c.ranges[k][0] - 2*step; x < c.ranges[k][1]+4*step; x += step {
			sigma := math.Exp(x)
			factors = append(factors, c.sigmas[k]/sigma)
			logs = append(logs, offset+math.Log(step)+c.noise.LogPrior(sigma, t.variation())+float64(len(z))*math.Log(c.sigmas[k]/sigma))
		}
	}
	squared, at := make([]float64, len(factors)), make([]float64, len(factors))
	vec.Mul(squared, factors, factors)
	base := c.noise.Loss(make([]float64, len(sd)), 1)
	return func(r []float64) float64 {
		if vec.Div(r, r, sd); c.noise.Student == 0 {
			vec.Axpy(at, -vec.Dot(r, r)/2, squared, logs)
			return logSumExp(at) - base
		}
		for i, factor := range factors {
			at[i] = logs[i] - c.noise.Loss(r, factor)
		}
		return logSumExp(at)
	}
}

// Sample implements posterior.Source.
func (e *exact) Sample(ctx context.Context, o mcmc.Options) (*posterior.Chains, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	var (
		samples []*conditioned
		logs    []float64
	)
	// Near a Gaussian the walkers move freely, and need no Jacobians.
	if slices.ContainsFunc(e.components, func(c *component) bool { return !c.blocks.functional() || !c.gaussian(ctx) }) {
		samples, logs = e.condition(ctx, 0.5)
	}
	for k, c := range e.components[len(samples):] {
		if logs = append(logs, c.logEvidence); !c.direct() && len(c.terms) > 0 {
			p, err := e.population(ctx, k, math.MaxInt)
			if err != nil {
				return nil, err
			}
			logs[k] = p.LogEvidence + c.occam
		}
	}
	weights, _ := normalise(logs)
	worth := max(min(o.Draws, 3000), o.Draws/4)
	if e.components[0].budget() < 1e5 { // the solves are slow
		worth = max(min(o.Draws, 1500), o.Draws/7)
	}
	chains, err := e.sample(ctx, weights, samples, o, worth, 60)
	if err == nil {
		chains.Asked = o.Method
	}
	return chains, err
}

// direct reports whether the mode's Gaussian is its posterior.
func (m *mode) direct() bool {
	return len(m.v) == 0 || m.normal() && !slices.ContainsFunc(m.terms, func(t term) bool { return t.Sigma == 0 })
}

// sample gives each mode its share of the draws, which are to be worth so many independent ones if the thinning allows it.
func (e *exact) sample(ctx context.Context, weights []float64, samples []*conditioned, o mcmc.Options, worth, maxThinning int) (*posterior.Chains, error) {
	random := rand.New(rand.NewPCG(o.Seed, 0x6d6f646573))
	labels, counts := apportion(random, weights, o.Draws)
	chains := &posterior.Chains{Record: mcmc.Record{Method: mcmc.Direct, Thinning: 1, Modes: len(counts)}}
	parts, logs := make([]posterior.Ensemble, len(counts)), make([][]float64, len(counts))
	for k, c := range e.components {
		seed := random.Uint64()
		if counts[k] == 0 {
			continue
		}
		var (
			d   smc.Draws
			err error
		)
		switch {
		case samples != nil:
			// In the tails, a move is worth about half the cube of the share that a weighted draw is.
			share := samples[k].worth() / float64(len(samples[k].logs))
			each := 2 * float64(worth) / float64(o.Draws) / (share * share * share)
			parts[k], d.Acceptance = samples[k].chain(ctx, counts[k], int(math.Ceil(each*float64(counts[k]))), seed, o.Progress)
			chains.Method, chains.Thinning = mcmc.Independence, max(chains.Thinning, int(math.Round(each)))
		case c.direct():
			parts[k], d.Acceptance = c.Draws(counts[k], seed), 1
		case len(c.terms) == 0:
			var undefined int
			parts[k], undefined, err = c.independent(ctx, counts[k], seed)
			chains.Undefined, d.Acceptance = chains.Undefined+undefined, 1
		default:
			var p *population
			if p, err = e.population(ctx, k, math.MaxInt); err != nil {
				return nil, err
			}
			d, err = p.Draws(ctx, e.restrict(c, p.wide, c.logDensity(ctx)), counts[k], 1+worth*counts[k]/o.Draws, maxThinning, seed, o.Progress)
			if p.wide && err == nil {
				d.Points = c.whitened(d.Points)
			}
			parts[k], logs[k] = c.ensemble(d.Points, laplace.Normals(1, 0, counts[k], seed).Data, true), d.Logs
			chains.Method, chains.Thinning, chains.Undefined = mcmc.SMC, max(chains.Thinning, d.Thinning), chains.Undefined+d.Undefined
		}
		if err != nil {
			return nil, err
		}
		chains.Acceptance += d.Acceptance * float64(counts[k]) / float64(o.Draws)
	}
	if chains.Draws = parts[0]; len(parts) > 1 {
		chains.Draws = posterior.Interleave(parts, labels)
	} else if logs[0] != nil {
		chains.Potentials = logs[0]
		vec.Scale(logs[0], -1, logs[0])
	}
	return chains, ctx.Err()
}

// apportion returns so many labels, in a random order and in proportion to their weights, and the count of each.
func apportion(random *rand.Rand, weights []float64, n int) (labels, counts []int) {
	labels, counts = make([]int, n), make([]int, len(weights))
	for k, j, sum := 0, 0, weights[0]; j < n; j++ {
		for ; sum*float64(n) < float64(j)+0.5 && k < len(counts)-1; sum += weights[k] {
			k++
		}
		labels[j] = k
		counts[k]++
	}
	random.Shuffle(n, func(i, j int) { labels[i], labels[j] = labels[j], labels[i] })
	return labels, counts
}

// independent returns exact draws of a mode that no readings bear on: its inputs are then exactly Gaussian.
// Those for which the branch has no solution are drawn again, and counted.
func (c *component) independent(ctx context.Context, count int, seed uint64) (e *ensemble, undefined int, err error) {
	normals := laplace.Normals(len(c.v)+1, 0, count, seed)
	// The mode is off the law's centre if that has no solution.
	centred := func(w dense.Matrix) dense.Matrix {
		for i, v := range c.v {
			vec.Affine(w.Row(i), 1, w.Row(i), -v/c.scale[i])
		}
		return w
	}
	w := centred(normals.View(0, 0, len(c.v), count).Clone())
	if e = c.ensemble(w, normals.Row(len(c.v)), true); c.affine {
		return e, 0, ctx.Err()
	}
	draws := func(w dense.Matrix) *solve.Ensemble { return c.solution.Draws(ctx, c.blocks.thetas(c.shifted(w))) }
	solved, missing := draws(w), []int(nil)
	for j := range count {
		if !solved.Exists(j) {
			missing = append(missing, j)
		}
	}
	for drawn := count; len(missing) > 0; {
		if undefined += len(missing); len(missing) > 9*count/10+5 || undefined > 12*count+100 || ctx.Err() != nil {
			return nil, 0, errors.Join(ctx.Err(), errors.New("the equation has no solution for nearly all of the sources that the data allow"))
		}
		others, left := centred(laplace.Normals(len(c.v), drawn, len(missing), seed)), []int(nil)
		for k, found := 0, draws(others); k < len(missing); k++ {
			if solved.Set(missing[k], found, k); !found.Exists(k) {
				left = append(left, missing[k])
			}
			for i := range w.Rows {
				w.Set(i, missing[k], others.At(i, k))
			}
		}
		drawn, missing = drawn+len(missing), left
	}
	// Beside the end of a branch, whether a solve arrives can hang on rounding, so it must not be repeated.
	_, coefficients, _ := c.solution.Size()
	e.rough, e.stored = true, undefined > 0 || count*coefficients <= 1<<20
	e.solutions = func() *solve.Ensemble { return solved }
	return e, undefined, ctx.Err()
}

// Weigh implements posterior.Source.
func (e *exact) Weigh(ctx context.Context, o mcmc.Options) (logWeights []float64, elsewhere float64, err error) {
	for k, c := range e.components {
		count := int(math.Ceil(e.weights[k] * float64(o.Draws)))
		logs := make([]float64, count)
		if len(c.v) > 0 {
			w := laplace.Normals(len(c.v), 0, count, o.Seed+uint64(k))
			vec.Axpy(logs, 0.5, columnSquares(w), c.logDensity(ctx)(w))
			vec.Affine(logs, 1, logs, math.Log(float64(count))-logSumExp(slices.Clone(logs)))
		}
		logWeights = append(logWeights, logs...)
	}
	return logWeights[:o.Draws], 1 - e.weights[0], ctx.Err()
}
