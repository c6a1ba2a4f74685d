package inverse

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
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

// condition returns weighted draws of each mode, and its log evidence. It returns
// nil if the method does not suit, or the draws are worth less than a share of their number.
func (e *exact) condition(ctx context.Context, share float64) (samples []*conditioned, evidences []float64) {
	worth := []float64{600, 200, 200}[e.components[0].equations.Domain.Dim()-1]
	together := e.components[0].sourced() && (share < 0.1 || e.components[0].folding)
	for k, c := range e.components {
		borders := e.borders(c)
		if !c.suitsConditioning() || borders != nil && !c.blocks.functional() {
			return nil, nil
		}
		s := c.newConditioned(ctx, len(borders) == len(e.components)-1, share < 0.1)
		s.borders = borders
		for _, other := range e.components {
			if other != c && (c.crossed || other.crossed) {
				s.rivals = append(s.rivals, other)
			}
		}
		if s.linear = c.affine || s.approximate && c.noise.Student != 0 && c.straight(ctx); s.linear || c.blocks.functional() {
			worth = max(worth, 500)
		}
		if !s.linear {
			s.trend = s.newTrend(ctx)
		}
		if s.approximate {
			s = s.ifMild(ctx)
		}
		if samples = append(samples, s); !together && !s.fill(ctx, max(20, worth*e.weights[k]), share) {
			return nil, nil
		}
	}
	// Walkers solve at a given source, so they cannot sample a mode that spans a fold.
	if together && (share < 0.1 || slices.ContainsFunc(e.components, func(c *component) bool { return c.crossed })) {
		share = 0
	}
	if together && !e.fillTogether(ctx, samples, worth, share) {
		return nil, nil
	}
	for _, s := range samples {
		evidences = append(evidences, s.logEvidence())
	}
	// Either method errs by missing mass.
	doubtful := func(s *conditioned) bool {
		return s.blocks.functional() && (s.losses.many(len(s.logs)) || s.worth() < share*float64(len(s.logs)))
	}
	if slices.ContainsFunc(samples, doubtful) && e.walkersFind(ctx, logSumExp(slices.Clone(evidences))) {
		return nil, nil
	}
	return samples, evidences
}

func (s *conditioned) logEvidence() float64 {
	if !vec.Finite(slices.Max(s.logs)) {
		return math.Inf(-1)
	}
	_, total := s.weights()
	return total - math.Log(float64(len(s.logs))) + s.occam
}

// fillTogether adds draws to the branches of a source, each by its part in the variance of the weights (Neyman's allocation),
// until all are worth so many independent ones. It reports whether they are of use, and worth a share of their number.
func (e *exact) fillTogether(ctx context.Context, samples []*conditioned, wanted, share float64) bool {
	for k, s := range samples {
		s.add(ctx, pilot/2+int(math.Round(e.weights[k]*pilot/2)), 0)
	}
	for round := 0; ctx.Err() == nil; round++ {
		var logs []float64
		for _, s := range samples {
			logs = append(logs, s.logEvidence())
		}
		masses, total := normalise(logs)
		if !vec.Finite(total) {
			return false
		}
		sizes, variance, drawn := make([]float64, len(samples)), 0.0, 0.0
		for k, s := range samples {
			n := float64(len(s.logs))
			if s.losing() {
				return false
			}
			if drawn += n; masses[k] > 0 {
				sizes[k] = masses[k] * math.Sqrt(n/s.worth())
			}
			// The first draws may have missed what the Gaussian promises.
			variance, sizes[k] = variance+sizes[k]*sizes[k]/n, max(sizes[k], e.weights[k]*pilot/n)
		}
		// Twice as many draws as are wanted will do, unless they are worth very little. The walkers would do worse.
		sum := vec.Sum(sizes)
		count := min(wanted*sum*sum, max(2*wanted, 100*sum*sum), 5*wanted)
		if 1/variance > 0.9*wanted || drawn > 0.9*count || round == 5 {
			return 1/variance > max(30, share*drawn)
		}
		for k, s := range samples {
			n := float64(len(s.logs))
			if more := int(min(count*sizes[k]/sum-n, 4*n)); more > 0 {
				s.add(ctx, more, 0)
			}
		}
	}
	return false
}

// sourced reports whether the source is the one unknown function, and has rows.
func (m *mode) sourced() bool { return m.source >= 0 && !m.blocks.functional() }

// fewReadings is a number of them whose equations cost little beside a solve.
const fewReadings = 60

// suitsConditioning reports whether the readings bear on a function, and are few if that is the source. Walkers take a few coefficients on a line.
func (c *component) suitsConditioning() bool {
	if len(c.terms) == 0 || c.direct() {
		return false
	}
	if c.blocks.functional() {
		return (len(c.v) > few || c.equations.Domain.Dim() > 1) && !c.normal()
	}
	return c.source >= 0 && c.terms.rows() <= max(len(c.v)/2, fewReadings)
}

// drawCost returns the work, in solves, of one conditioned draw of functions with so many coordinates, or 0 if it has none.
func (c *component) drawCost(coordinates int) int {
	if !c.blocks.functional() || !c.suitsConditioning() {
		return 0
	}
	return 3 + int(c.factor.freedom())/10 + coordinates*c.terms.rows()/50000
}

// overBudget reports whether the usual number of those would cost too much.
func (c *component) overBudget(coordinates int) bool { return 700*c.drawCost(coordinates) > c.budget() }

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

// pilot is the number of draws that are made first.
const pilot = 48

// ifMild returns the first draws on a coarser mesh if their determinants follow the trend and none stalls, and else s as it is.
func (s *conditioned) ifMild(ctx context.Context) *conditioned {
	if s.trend == nil || !s.alone || s.equations.Domain.Dim() == 1 {
		return s
	}
	mild := *s
	mild.component = new(*s.component)
	mild.roomy = sync.OnceValue(func() *solve.Solution { return s.forDraws(true) })
	if mild.add(ctx, pilot/2, 0); mild.losses.counts[1] > 0 || !mild.steady {
		return s
	}
	return &mild
}

// fill adds draws until they are worth so many independent ones, and reports whether that is within reach.
func (s *conditioned) fill(ctx context.Context, wanted, share float64) bool {
	const enough = 60
	for count := pilot - len(s.logs); ctx.Err() == nil; {
		s.add(ctx, count, 0)
		worth, n := s.worth(), float64(len(s.logs))
		// On a function the walkers may do worse still, so its draws may be worth less while the budget lasts.
		least := share
		if cost := s.drawCost(len(s.v)); cost > 0 && len(s.logs)*cost < s.budget() {
			least /= 5
		}
		switch {
		case s.losing():
			return false
		case n > 4*wanted && worth > min(wanted/2, enough) && worth > least*n/2:
			return true
		case !(worth > least*n):
			return false
		case worth > 0.9*wanted:
			return true
		}
		count = int(max(pilot/2, min(n*(wanted/worth-1), 4*n, 4*wanted+1-n)))
	}
	return false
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

// cede gives no weight to the draws that are beyond a border, or nearer to a rival.
func (b *batch) cede() {
	for j, v := range b.v {
		if v != nil && b.borders.beyond(v) {
			b.logWeights[j] = math.Inf(-1)
		}
	}
	if b.rivals == nil || b.linear {
		return
	}
	values := b.members.Values(expr.Jet(expr.Index{}), b.probes).T()
	own := expr.Eval(b.probes, b.unknowns[0])[0]
	for _, rival := range b.rivals {
		other := expr.Eval(b.probes, rival.unknowns[0])[0]
		for j := range b.logWeights {
			if vec.Distance2(values.Row(j), other) < vec.Distance2(values.Row(j), own) {
				b.logWeights[j] = math.Inf(-1)
			}
		}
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
