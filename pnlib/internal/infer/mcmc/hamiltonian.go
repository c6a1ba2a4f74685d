package mcmc

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/pnlab/pnlab/pnlib/internal/infer/diagnostics"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

const (
	// Warm-up has so many transitions before the metric is fitted, of which the first fifth are not used for that, and so many after.
	learning, settling = 150, 100
	// stage is the least number of draws between two looks at how the chains fare.
	stage = 200
	// maxCuts bounds how often the step of NUTS is shortened, and maxKept the transitions from one kept draw to the next.
	maxCuts, maxKept = 4, 16
	// maxLeapfrogs is the most leapfrog steps for a draw that further thinning may lead to.
	maxLeapfrogs = 1024
	// maxDivergent is the share of divergent trajectories that is let pass.
	maxDivergent = 0.01
	// apart is the R-hat above which chains may still be coming in from their starts.
	apart = 1.03
	// maxRefused is the share of a surrogate's draws that the exact Φ may reject.
	maxRefused = 0.1
)

// chain alternates NUTS, whitened at a mode near by, with jumps between modes.
type chain struct {
	*sampler
	q         mixture
	stretches []stretch // by mode
	// guide is the exact Φ, unless it is a surrogate.
	guide     guide
	surrogate bool
	random    source
	state
	step float64
	tally
}

type state struct {
	phase
	// mode is the one in whose metric the phase is, or −1.
	mode int
	// membership is the log probability of each component, given ξ, and logDensity that of the mixture.
	membership []float64
	logDensity float64
	// exact is the exact Φ.
	exact float64
}

type tally struct {
	acceptance                                                  float64
	draws, refused, transitions, leapfrogs, diverged, undefined int
}

// hamiltonian fills in the draws, with a surrogate as the guide if one will do.
func (s *sampler) hamiltonian(q mixture) {
	if g := s.surrogate(q); g == nil || !s.guided(q, g, true) {
		s.guided(q, s.Gradient, false)
	}
}

// guided starts again with a shorter step while trajectories diverge, and goes on with more thinning while the draws
// are worth too little. It reports false if a surrogate proves poor, or is ever undefined, as Φ may not be.
func (s *sampler) guided(q mixture, g guide, surrogate bool) bool {
	chains := s.warmUp(q, g, surrogate)
	step, thin, cuts := 0.0, 1, 0
	for _, c := range chains {
		step += c.step / Chains
	}
	for made, sum := 0, (tally{}); !s.stopped(); {
		s.plan(Chains * (s.length() - made) * thin)
		next := min(s.length(), made+max(stage, s.length()/4))
		sum, made = s.run(chains, sum, step, thin, made, next), next
		if surrogate && (sum.undefined > 0 || float64(sum.refused) > maxRefused*float64(sum.draws)) {
			return false
		}
		divergent, leapfrogs := float64(sum.diverged)/float64(sum.transitions), sum.leapfrogs*thin/max(1, sum.transitions)
		switch planned := float64(sum.transitions + Chains*(s.length()-made)*thin); {
		case float64(sum.diverged) > maxDivergent/10*planned && cuts < maxCuts && leapfrogs <= maxLeapfrogs/2:
			if step /= 2; divergent > 10*maxDivergent {
				step /= 2
			}
			made, sum, cuts = 0, tally{}, cuts+1
		case made < s.length():
		default:
			if report, short := s.shortfall(); short && thin < maxKept && leapfrogs <= maxLeapfrogs/2 {
				if thin == 1 && report.RHat > apart && leapfrogs <= maxLeapfrogs/4 { // the run serves as more warm-up
					made, sum, thin = 0, tally{}, 4
					continue
				}
				// The effective sample size grows no faster than the run, so one that cannot pass ends early.
				if thin < 4 || report.ESS*float64(maxKept/thin) >= Chains*diagnostics.MinESS {
					made, thin = s.halve(), 2*thin
					continue
				}
			}
			s.Record = Record{Method: NUTS, Acceptance: sum.acceptance / float64(sum.transitions), Thinning: thin, Step: step,
				Undefined: sum.undefined, Divergences: sum.diverged, Modes: len(q), Warning: s.Warning}
			if divergent > maxDivergent {
				s.Warning = fmt.Sprintf("%.2g%% of the trajectories diverged, so the chains miss a narrow part of the posterior", 100*divergent)
			}
			return true
		}
	}
	return true
}

// warmUp returns chains that have come in from dispersed starts, with a metric for each mode.
func (s *sampler) warmUp(q mixture, g guide, surrogate bool) []*chain {
	first, chains := s.reserve(Chains), make([]*chain, Chains)
	s.plan(Chains * (learning + settling + s.length()))
	stretches, seen := make([]stretch, len(q)), make([][]state, Chains)
	par.For(Chains, func(_, c int) {
		chains[c] = &chain{sampler: s, q: q, stretches: stretches, guide: g, surrogate: surrogate, random: s.stream(first + uint64(c))}
		seen[c] = chains[c].warm(s.start(q[c%len(q)], chains[c].random).xi, learning)
	})
	par.For(len(q), func(_, k int) {
		var points []phase
		for _, at := range slices.Concat(seen...) {
			if at.mode == k {
				points = append(points, at.phase)
			}
		}
		stretches[k] = newStretch(points)
	})
	par.For(Chains, func(_, c int) { chains[c].warm(chains[c].xi, settling) })
	return chains
}

// halve moves every second draw of each chain to its start, and returns how many those are.
func (s *sampler) halve() int {
	half := s.Draws / Chains / 2
	for i := -1; i < s.Dim(); i++ {
		row := s.Result.Potentials
		if i >= 0 {
			row = s.Result.Theta.Row(i)
		}
		for _, draws := range Split(row) {
			for j := range half {
				draws[j] = draws[2*j+1]
			}
		}
	}
	return half
}

// start returns a dispersed point at which the operator is defined.
func (s *sampler) start(m component, r source) phase {
	offset, xi := m.Hessian.MulRoot(r.normals(m.Hessian.Rank(), 1)).Data, make([]float64, s.Dim())
	// Where the Gaussian is far too wide, its draws would be on a wall that takes long to come down.
	for t := dispersion(s.Dim()); t > 1e-6; t /= 2 {
		vec.Axpy(xi, t, offset, m.Mode)
		if phi, _ := s.Gradient(xi); phi < m.Objective+float64(4*s.Dim()+20) {
			return phase{xi: xi, phi: phi}
		}
	}
	return phase{xi: m.Mode, phi: m.Objective}
}

// warm tunes the step, and returns the states that follow the first few.
func (c *chain) warm(xi []float64, transitions int) (seen []state) {
	phi, _ := c.guide(xi)
	c.state, c.step = c.locate(phase{xi: xi, phi: phi}, -1), 0.25
	tuner := newAverager(c.step, 0.85)
	for i := 0; i < transitions && !c.stopped(); i++ {
		c.jump()
		c.step = tuner.next(c.advance())
		if i >= transitions/5 {
			seen = append(seen, c.state)
		}
	}
	c.step, c.exact = tuner.settled(), c.Potential(c.xi)
	return seen
}

// run makes each chain's draws from lo to hi, and adds to a tally.
func (s *sampler) run(chains []*chain, sum tally, step float64, thin, lo, hi int) tally {
	par.For(Chains, func(_, number int) {
		c := chains[number]
		c.tally = tally{}
		for i := lo; i < hi && !s.stopped(); i++ {
			c.draw(step, thin)
			s.keep(number, i, c.xi, c.exact)
		}
	})
	for _, c := range chains {
		sum = tally{sum.acceptance + c.acceptance, sum.draws + c.draws, sum.refused + c.refused,
			sum.transitions + c.transitions, sum.leapfrogs + c.leapfrogs, sum.diverged + c.diverged, sum.undefined + c.undefined}
	}
	return sum
}

// draw moves on to the next draw. Its moves come in an order or in the reverse one, which makes them
// reversible under the guide. They are then a proposal, which the error of a surrogate alone accepts or rejects.
func (c *chain) draw(step float64, thin int) {
	before, turn := c.state, c.random.IntN(2)
	for move := range 2 * thin {
		if move%2 == turn {
			c.jump()
			continue
		}
		// An occasional short step lets the chain into places that are stiffer than most.
		if c.step = step; c.random.Float64() < 0.1 {
			c.step /= 3
		}
		c.advance()
	}
	if c.draws++; !c.surrogate {
		c.exact = c.phi
	} else if c.exact = c.Potential(c.xi); !c.random.accepts(before.exact - before.phi - (c.exact - c.phi)) {
		c.state = before
		c.refused++
	}
}

// shortfall reports whether the chains should be thinned further: unless
// they agree, and are worth a quarter of as many independent draws.
func (s *sampler) shortfall() (_ diagnostics.Report, short bool) {
	quantities := []diagnostics.Quantity{{Chains: Even(s.Result.Potentials)}}
	if s.Monitors != nil {
		quantities = append(quantities, s.Monitors(s.Result.Theta)...)
	} else {
		quantities = append(quantities, Coarsest(s.Result.Theta, s.Scale)...)
	}
	report, err := diagnostics.Diagnose(s.ctx, quantities)
	if err != nil || s.Draws < Chains*diagnostics.MinESS {
		return report, false
	}
	return report, report.Verdict != diagnostics.Mixed || !(report.RHat < 1.005+4/float64(s.Draws) && report.ESS > float64(s.Draws)/4)
}

// Coarsest returns the draws of a few coefficients with the greatest prior scale. Chains are slowest in those.
func Coarsest(theta dense.Matrix, scale []float64) (quantities []diagnostics.Quantity) {
	sorted, places := make([]float64, len(scale)), make([]int, len(scale))
	vec.Scale(sorted, -1, scale)
	floats.ArgsortStable(sorted, places)
	for k, i := range places[:min(8, len(places))] {
		quantities = append(quantities, diagnostics.Quantity{Name: fmt.Sprint("coefficient ", k+1), Chains: Even(theta.Row(i))})
	}
	return quantities
}

// advance makes one transition, and returns the acceptance that the step is tuned by.
//
// With several modes the chain is one on pairs (ξ, k), where k given ξ has the
// law of the mixture's component. That leaves the law of ξ exact, however rough the mixture.
func (c *chain) advance() float64 {
	k := c.component()
	t := trajectory{sampler: c.sampler, guide: c.guide, centre: c.q[k].centre, metric: c.q[k].Hessian, stretch: c.stretches[k], random: c.random}
	if k != c.mode {
		c.phase, c.mode = t.at(c.xi, t.stretch.apply(c.q[k].whiten(dense.Column(c.xi)).Data, true)), k
	}
	if next := c.locate(t.transition(c.phase, c.step), k); len(c.q) == 1 || c.random.accepts(next.membership[k]-c.membership[k]) {
		c.state = next
	}
	c.transitions++
	c.report(1)
	acceptance := t.acceptance / float64(t.leapfrogs)
	c.acceptance += acceptance
	c.leapfrogs += t.leapfrogs
	if t.diverged {
		c.diverged++
	}
	if t.undefined {
		// A wall ends a trajectory however short the step, so only one that is met at once counts against it.
		c.undefined++
		return t.acceptance / max(1, float64(t.leapfrogs)-0.75)
	}
	return acceptance
}

// locate returns the state at a phase.
func (c *chain) locate(at phase, mode int) state {
	s := state{phase: at, mode: mode}
	if len(c.q) > 1 {
		s.membership = c.q.logParts(dense.Column(at.xi)).Row(0)
		s.logDensity = floats.LogSumExp(s.membership)
		floats.AddConst(-s.logDensity, s.membership)
	}
	return s
}

// component draws one, given ξ.
func (c *chain) component() int {
	return c.random.choose(len(c.q), func(k int) float64 { return math.Exp(c.membership[k]) })
}

// jump draws the component, and proposes the point with the same whitened
// coordinates at another, or with their negatives, which suits mirror images.
func (c *chain) jump() {
	from, to := c.component(), c.random.choose(len(c.q), func(k int) float64 { return c.q[k].share })
	if to == from {
		return
	}
	a, b := c.q[from], c.q[to]
	var w dense.Matrix
	if from == c.mode {
		w = dense.Column(c.stretches[from].apply(slices.Clone(c.z), false))
	} else {
		w = a.whiten(dense.Column(c.xi))
	}
	if w.Rows != b.Hessian.Rank() { // one factor is sparse and the other dense
		w = c.random.normals(b.Hessian.Rank(), 1)
	} else if w.Rows > c.Dim() { // the part of w that ξ does not determine is drawn afresh
		fresh := c.random.normals(w.Rows, 1)
		vec.Add(w.Data, w.Data, fresh.Data)
		vec.Sub(w.Data, w.Data, a.whiten(laplace.Place(a.Hessian, a.centre, fresh)).Data)
	}
	if c.random.Float64() < 0.5 {
		vec.Scale(w.Data, -1, w.Data)
	}
	xi := laplace.Place(b.Hessian, b.centre, w).Data
	phi, _ := c.guide(xi)
	if math.IsInf(phi, 1) {
		c.undefined++
		return
	}
	// The move takes one component to the other, so the importance weights decide.
	if there := c.locate(phase{xi: xi, phi: phi}, -1); c.random.accepts(c.phi - phi + c.logDensity - there.logDensity) {
		c.state = there
	}
}
