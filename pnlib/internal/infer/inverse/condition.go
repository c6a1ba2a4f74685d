package inverse

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
)

// Readings pin a function of many coordinates to a thin curved sheet, along which a random walk is slow.
// Randomise-then-optimise (Bardsley, Solonen, Haario and Laine, 2014) draws from it directly. With ξ the
// coordinates over their scale, ε the noise over its deviations S, and A the predictions' Jacobian in ξ at the
// mode, it draws (ξ, ε) from the prior and adds (Aᵀλ, Sλ), with the λ for which G(ξ) + Sε is the readings.
// The weight N(Aξ + Sε; 0, M)·|M|/|∇G(ξ)·Aᵀ + S²|, where M = AAᵀ + S², makes that exact, and its mean is the evidence.
// For an unknown function, which may have many readings, the few combinations of them that inform it stand in for those.

// conditioned holds the weighted draws of one mode.
type conditioned struct {
	*component
	alone   bool // no mode lies on another branch
	borders borders
	// linear says that the linearised model serves, so that nothing need be solved.
	linear bool
	losses losses
	// rivals are the other modes that may lie on the same branch. Each draw is the nearest one's.
	rivals []*component
	// approximate allows shortcuts to the determinants: they may be steady, or come from coarser solutions. Their log is then short by offset.
	approximate, steady bool
	coarsen             func(*solve.Solution) *solve.Solution
	offset              float64
	// trend, unless nil, is what a steady determinant follows.
	trend *trend
	// used lists the readings that have weight.
	used []int
	// blend, unless empty, has a row for each of the combinations of the readings that stand in for those, and owners holds its term.
	blend  dense.Matrix
	owners []int
	// directions is the change of v for each entry of λ, pushed that of θ at the mode, and gram is AAᵀ.
	directions, pushed, gram dense.Matrix
	// grids holds, for each term whose σ is open, the law that log σ is drawn from.
	grids []grid

	drawn  [][]float64
	logs   []float64
	solved *solve.Ensemble
}

func (c *component) newConditioned(ctx context.Context, alone, approximate bool) *conditioned {
	s := c.steerable(approximate)
	s.alone, s.grids = alone, make([]grid, len(c.terms))
	for k, t := range c.terms {
		if t.Sigma != 0 {
			continue
		}
		// The linearised model's law, a little flattened.
		sigmas := slices.Clone(c.sigmas)
		s.grids[k] = explore(func(x float64) float64 {
			sigmas[k] = math.Exp(x)
			return 0.7 * (c.evidence(ctx, c.scale, c.noiseOf(sigmas)) + c.noise.LogPrior(sigmas[k], t.variation()))
		}, math.Log(c.sigmas[k]), 0.5, c.ranges[k][0]-0.5, math.Inf(1), true)
	}
	return s
}

func (s *conditioned) logEvidence() float64 {
	if !vec.Finite(slices.Max(s.logs)) {
		return math.Inf(-1)
	}
	_, total := s.weights()
	return total - math.Log(float64(len(s.logs))) + s.occam
}

// weights returns the draws' weights, and the log of their sum before.
func (s *conditioned) weights() (weights []float64, total float64) { return normalise(s.capped()) }

// capped returns the logs of the weights. The determinant can all but vanish far out in the tails, where a chain would stick,
// so none counts for more than √n times the mean (Ionides, 2008).
func (s *conditioned) capped() []float64 {
	logs := slices.Clone(s.logs)
	_, total := normalise(logs)
	for j, log := range logs {
		logs[j] = min(log, total-math.Log(float64(len(logs)))/2)
	}
	return logs
}

// start is a draw from the prior.
type start struct {
	v, noise, sd []float64
	// readings holds the noise of each reading.
	readings []float64
	// factor is that of M, and log the weight's part from the noise's scales.
	factor dense.Matrix
	log    float64
}

// solve overwrites gaps in the readings with M⁻¹ times them.
func (d start) solve(gaps []float64) {
	dense.SolveLower(d.factor, dense.Column(gaps))
	dense.SolveLowerT(d.factor, dense.Column(gaps))
}

// logDet returns log |M|.
func (d start) logDet() float64 { return laplace.Cholesky{L: d.factor}.LogDet() }

// draw makes one from standard normals, which it overwrites. The first open σ is at a given place in its law.
func (s *conditioned) draw(ctx context.Context, normals []float64, place float64, random *rand.Rand) start {
	d, sigmas := start{v: normals[:len(s.v)], noise: normals[len(s.v):], factor: s.gram.Clone()}, slices.Clone(s.sigmas)
	for k, g := range s.grids {
		if g.nodes == nil {
			continue
		}
		weights, _ := normalise(g.logs)
		i := 0
		for left := place - weights[0]; left > 0 && i < len(weights)-1; left -= weights[i] {
			i++
		}
		sigmas[k] = math.Exp(g.nodes[i] + g.step*(random.Float64()-0.5))
		d.log += s.noise.LogPrior(sigmas[k], s.terms[k].variation()) + math.Log(g.step/weights[i])
		place = random.Float64()
	}
	d.readings = s.noiseOf(sigmas)
	if nu := s.noise.Student; nu != 0 && s.blend.Rows == 0 {
		// Student's law is normal given a precision, which is drawn from its prior or from its law given the residual.
		prior, leverages := distuv.Gamma{Alpha: nu / 2, Beta: nu / 2, Src: random}, s.factor.leverages()
		for _, i := range s.used {
			z := s.residuals[i] / d.readings[i]
			given := distuv.Gamma{Alpha: (nu + 1) / 2, Beta: (nu + z*z + leverages[i]) / 2, Src: random}
			precision := []distuv.Gamma{prior, given, given}[random.IntN(3)].Rand()
			d.log -= math.Log((1 + 2*math.Exp(given.LogProb(precision)-prior.LogProb(precision))) / 3)
			d.readings[i] /= math.Sqrt(precision)
		}
	}
	if d.sd = vec.Pick(d.readings, s.used); s.blend.Rows > 0 {
		vec.Div(sigmas, sigmas, s.sigmas)
		// The solver's error scales along with σ, or the readings and their combinations would have different laws.
		d.sd, d.readings = vec.Pick(sigmas, s.owners), s.noiseOf(s.sigmas)
		for k, t := range s.terms {
			vec.Scale(t.of(d.readings), sigmas[k], t.of(d.readings))
		}
	}
	if t := s.trend; t != nil {
		d.log -= vec.Dot(t.shift, d.v) + vec.Dot(t.shift, t.shift)/2
		vec.Add(d.v, d.v, t.shift)
	}
	vec.Mul(d.v, d.v, s.scale)
	vec.Mul(d.noise, d.noise, d.sd)
	for i, sd := range d.sd {
		d.factor.Row(i)[i] += max(sd*sd, 1e-12*d.factor.At(i, i))
	}
	if dense.Cholesky(ctx, d.factor) != nil {
		d.log = math.Inf(-1)
	}
	return d
}

// add makes more draws. Those for which no λ is found have no weight.
func (s *conditioned) add(ctx context.Context, count int, seed uint64) {
	first := len(s.logs)
	normals, random := laplace.Normals(len(s.v)+s.size(), first, count, seed).T(), rand.New(rand.NewPCG(seed, 0x72746e<<32+uint64(first)))
	b := &batch{conditioned: s, starts: make([]start, count), lambdas: dense.New(count, s.size()), lost: make([]bool, count),
		v: make([][]float64, count), logWeights: make([]float64, count), ratios: make([]float64, count)}
	for j := range b.starts {
		// The rare large σ decide the widths beside a reading, so they are spread evenly, unless over a chain's proposals.
		place := math.Mod(float64(first+j+1)*math.Phi, 1)
		if seed != 0 {
			place = random.Float64()
		}
		b.starts[j] = s.draw(ctx, normals.Row(j), place, random)
	}
	if s.linear || s.blend.Rows > 0 { // a draw from a function's prior is far too wild for a chord
		b.lambdas = s.linearised(b.starts)
	}
	done := 0
	if !s.linear {
		b.members, b.lost = s.roomy().Steer(ctx, b.lambdas, s.steering(s.v, b.starts, start.solve))
		if first == 0 && s.approximate && s.alone {
			done = b.pilot(ctx)
		}
	}
	if b.finish(ctx, done, count); s.blend.Rows > 0 && ctx.Err() == nil {
		vec.Add(b.logWeights, b.logWeights, b.leftOut())
	}
	b.cede()
	if s.drawn, s.logs = append(s.drawn, b.v...), append(s.logs, b.logWeights...); !s.linear {
		s.solved = s.solved.Join(b.members)
	}
	// Where branches end, lost draws have no solution.
	if !s.sourced() || !s.folding {
		b.tally()
	}
}

// pick returns some of the draws, which may repeat. It overwrites their list.
func (s *conditioned) pick(members []int, seed uint64) posterior.Ensemble {
	kept := slices.Compact(slices.Sorted(slices.Values(members)))
	for j, member := range members {
		members[j], _ = slices.BinarySearch(kept, member)
	}
	v := dense.Of(len(kept), len(s.scale), slices.Concat(vec.Pick(s.drawn, kept)...)).T()
	e := s.ensemble(s.unshifted(v), laplace.Normals(1, 0, len(kept), seed+1).Data, s.affine || !s.linear)
	if s.linear {
		return posterior.Select(e, members)
	}
	// The inputs are taken from the coordinates as they are stored, so that a saved result opens with the very same numbers.
	solved := s.roomy().UnpackEnsemble(s.blocks.thetas(s.shifted(e.w)), s.solved.Pick(kept).Pack())
	e.rough, e.stored, e.solutions = true, true, func() *solve.Ensemble { return solved }
	return posterior.Select(e, members)
}

// resample returns draws of equal weight from the weighted ones of all modes.
func resample(samples []*conditioned, evidences []float64) posterior.Ensemble {
	random, parts := rand.New(rand.NewPCG(1, 0x72746f)), make([]posterior.Ensemble, len(samples))
	weights, _ := normalise(evidences)
	labels, counts := apportion(random, weights, correctionDraws)
	for k, s := range samples {
		if weights, _ := s.weights(); counts[k] > 0 {
			members, _ := apportion(random, weights, counts[k])
			parts[k] = s.pick(members, 1)
		}
	}
	return posterior.Interleave(parts, labels)
}

// chain returns evenly spaced states of a Metropolis chain whose proposals are fresh draws, and the share of them that it took.
func (s *conditioned) chain(ctx context.Context, count, moves int, seed uint64, progress func(done, total int)) (_ posterior.Ensemble, accepted float64) {
	const batch = 512
	random, first := rand.New(rand.NewPCG(seed, 0x72746d)), len(s.logs)
	weights, _ := s.weights()
	members, _ := apportion(random, weights, count) // the first is where the chain starts
	for done := 0; done < moves && ctx.Err() == nil; done += batch {
		if s.add(ctx, min(batch, moves-done), seed); progress != nil {
			progress(len(s.logs)-first, moves)
		}
	}
	for j, at, logs := first, members[0], s.capped(); j < len(logs); j++ {
		if logs[j]-logs[at] > -random.ExpFloat64() {
			at, accepted = j, accepted+1/float64(moves)
		}
		for k := (j - first) * count / moves; k*moves < (j-first+1)*count; k++ {
			members[k] = at
		}
	}
	return s.pick(members, seed), accepted
}

// moves returns how many of a chain's moves are worth an independent draw. In the tails, one is worth about half
// the cube of the share that a weighted draw is. Draws that have no weight only dilute the others.
func (s *conditioned) moves() float64 {
	alive := float64(len(slices.DeleteFunc(slices.Clone(s.logs), func(log float64) bool { return math.IsInf(log, -1) })))
	return 2 * float64(len(s.logs)) / alive / math.Pow(s.worth()/alive, 3)
}

// worth returns the number of independent draws that the weighted ones are worth.
func (s *conditioned) worth() float64 {
	weights, _ := s.weights()
	return 1 / vec.Dot(weights, weights)
}
