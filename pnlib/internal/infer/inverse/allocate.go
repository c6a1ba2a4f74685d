package inverse

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
)

// condition returns weighted draws of each mode, and its log evidence. It returns
// nil if the method does not suit, the draws are worth too small a share of their number, or walkers do as well.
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
