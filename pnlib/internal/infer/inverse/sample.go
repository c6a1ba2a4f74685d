package inverse

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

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
	if f := modes[0].regression; f != nil {
		// Each solution for the source is as likely as another, before the data.
		mixture.LogEvidence = total - math.Log(float64(modes[0].branchCount)) + f.LogEvidence
	} else {
		// The branches' evidences are averaged by their probabilities, so that a solution which the readings rule out, such as a negative temperature, costs nothing.
		shares := make([]float64, modes[0].branchCount+1)
		for k, m := range modes {
			shares[m.branch] += e.weights[k]
		}
		mixture.LogEvidence = total + math.Log(vec.Dot(shares, shares))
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

func (e *exact) mixture() *posterior.Mixture {
	mixture := &posterior.Mixture{Source: e}
	for k, c := range e.components {
		mixture.Components = append(mixture.Components, posterior.Weighted{Component: c, Weight: e.weights[k]})
	}
	return mixture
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
	maxThinning := 60
	if samples != nil && e.components[0].blocks.functional() { // a proposal costs many times a walker's move
		maxThinning = 16
	}
	chains, err := e.sample(ctx, weights, samples, o, worth, maxThinning)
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
			each := min(float64(maxThinning), samples[k].moves()*float64(worth)/float64(o.Draws))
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
	centred := func(normals dense.Matrix) dense.Matrix { w, _ := c.sources(normals); return w }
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
			vec.Axpy(logs, 0.5, laplace.SquaredNorms(w), c.logDensity(ctx)(w))
			vec.Affine(logs, 1, logs, math.Log(float64(count))-logSumExp(slices.Clone(logs)))
		}
		logWeights = append(logWeights, logs...)
	}
	return logWeights[:o.Draws], 1 - e.weights[0], ctx.Err()
}
