package inverse

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/infer/regression"
	"github.com/pnlab/pnlab/pnlib/internal/noise"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// scalars returns the places in v of the unknown numbers.
func (bs blocks) scalars() (places []int) {
	bs.each(func(b block, at, _, _, _ int) {
		if b.Scalar != nil && b.Name != "" {
			places = append(places, at)
		}
	})
	return places
}

// scattered returns the places in v that differ between starts: the numbers, or else on a restart the functions' first level.
func (m *mode) scattered() []int {
	places := m.blocks.scalars()
	if !m.restarts || places != nil {
		return places
	}
	m.blocks.each(func(b block, at, _, _, _ int) {
		for i := 0; b.Series != nil && i < b.law.Space.Dim(); i++ {
			if b.law.Space.Levels()[i] == 0 {
				places = append(places, at+i)
			}
		}
	})
	return places
}

// optima returns the rough optima on one branch. Unknown numbers can make many, above all in an oscillating system.
func (m *mode) optima(ctx context.Context) ([]*mode, error) {
	if m.linearise() == nil {
		if sides := m.besideSaddle(ctx); sides != nil {
			above, err := sides[0].optima(ctx)
			below, other := sides[1].optima(ctx)
			return append(above, below...), cmp.Or(err, other)
		}
		m.calibrate()
		m.screenReadings()
		m.restarts = m.restarts || m.outOfPhase()
		if traced := m.clone(); !m.affine {
			// An ODE's optima are first looked for along its flow, which is a hundred times quicker.
			if traced.path = m.newPath(m.noiseOf(m.sigmas), 1e-5); traced.path != nil {
				found, _ := traced.multistart(ctx)
				if found, _ = withSolutions(ctx, heavy(distinct(found), 15)); found != nil {
					return found, nil
				}
			}
		}
	}
	return m.multistart(ctx)
}

// outOfPhase reports whether a function's centre predicts the readings in time worse than their mean does, with residuals
// that are no offset, or may do so at the starts of an ODE's numbers. A descent on all readings would then wander to wild functions, whose solves are slow.
func (m *mode) outOfPhase() bool {
	region := m.equations.Domain
	return region.Time && m.blocks.functional() && !m.affine && m.regression == nil && (region.Dim() == 1 && m.blocks.scalars() != nil ||
		slices.ContainsFunc(m.terms, func(t term) bool { return t.part >= 0 && deviation(t.of(m.residuals)) > 1.1*t.variation() }))
}

// besideSaddle returns a start to either side of a function's prior mean, if the readings depend
// on the function only to second order there, as on its square. No step would leave that point.
func (m *mode) besideSaddle(ctx context.Context) (sides []*mode) {
	m.blocks.each(func(b block, at, n, _, _ int) {
		flat := func(c *mode) bool { return vec.RMS(c.jacobian.Data[at*c.jacobian.Cols:(at+n)*c.jacobian.Cols]) == 0 }
		if b.Series == nil || len(m.terms) == 0 || sides != nil || !flat(m) {
			return
		}
		for _, sign := range []float64{1, -1} {
			v := slices.Clone(m.v)
			vec.Scale(v[at:at+b.law.Space.Dim()], sign*b.Series.Amplitude, regression.Constant(b.Degree, b.Levels))
			side, err := m.clone().moved(ctx, v)
			if err != nil || side.linearise() != nil || flat(side) {
				sides = nil
				return
			}
			sides = append(sides, side)
		}
	})
	return sides
}

// multistart descends from the centre of the prior, and then from the best of many draws of the scattered
// coordinates. It ends when new starts stop finding anything better.
func (m *mode) multistart(ctx context.Context) ([]*mode, error) {
	first, err := m.settle(ctx, m.scattered() != nil)
	if len(m.terms) == 0 || m.affine || m.scattered() == nil || ctx.Err() != nil ||
		m.blocks.scalars() == nil && err == nil && (first.convincing() || m.equations.Domain.Time && first.plausible()) {
		if err != nil {
			return nil, err
		}
		return []*mode{first}, nil
	}
	var found []*mode
	if err == nil {
		found = append(found, first)
	}
	const together = 2
	patience, rounds := 2, 4
	if m.path != nil || m.restarts && m.equations.Domain.Dim() == 1 {
		patience = 6
	}
	if m.path == nil && m.restarts && m.blocks.scalars() == nil {
		rounds = 1
	}
	for round, fruitless := 0, 0; round < rounds && ctx.Err() == nil; round++ {
		starts := m.starts(ctx, round, found)
		if m.restarts && round == 0 && err == nil { // a function may enter nearly as its square
			if mirrored, err := first.moved(ctx, times(-1, first.v)); err == nil {
				starts = slices.Insert(starts, 0, mirrored)
			}
		}
		for ; len(starts) > 0 && fruitless < patience<<round; starts = starts[min(together, len(starts)):] {
			results := make([]*mode, min(together, len(starts)))
			par.For(len(results), func(_, i int) { results[i], _ = starts[i].settle(ctx, i == 1 || m.restarts) })
			for _, r := range results {
				if fruitless++; r != nil && !slices.ContainsFunc(found, r.within) {
					if found = heavy(append(found, r), 30); slices.Contains(heavy(slices.Clone(found), 9), r) {
						fruitless = 0
					}
				}
			}
		}
		if slices.ContainsFunc(heavy(slices.Clone(found), 1), (*mode).plausible) {
			break
		}
	}
	if found == nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return found, nil
}

// settle descends to a rough optimum, gradually if that is asked for and there is time.
func (m *mode) settle(ctx context.Context, gradually bool) (*mode, error) {
	if m = m.clone(); gradually && m.equations.Domain.Time && !m.affine {
		m = m.unroll(ctx)
	}
	m, err := m.anneal(ctx).retrace().climb(ctx)
	if err == nil {
		m, err = m.descend(ctx, 0.02)
	}
	if err != nil {
		return nil, err
	}
	if !m.lone() {
		m.integrate(ctx, true)
	}
	return m, nil
}

// unroll takes in the readings from the earliest on: a short stretch of an oscillation has one optimum, which leads to the right one for the next.
func (m *mode) unroll(ctx context.Context) *mode {
	var times []float64
	axis := m.equations.Domain.Dim() - 1
	for _, t := range m.terms {
		times = append(times, t.Centres(t.X[axis])...)
	}
	sorted, weights, sigmas := slices.Sorted(slices.Values(times)), m.weights, m.sigmas
	growth, last, misfit := 2.0, len(times)*2/3, math.Inf(1)
	if m.restarts && slices.ContainsFunc(m.blocks, func(b block) bool { return slices.Contains(b.Axes, axis) }) { // its past says little of its future
		growth, last = 1.25, len(times)
	}
	if m.sigmas = slices.Clone(sigmas); m.restarts { // only the phase is wanted, and precise readings would make the steps short
		for k, t := range m.terms {
			m.sigmas[k] = max(sigmas[k], t.variation()/3)
		}
	}
	for done, count := 0, max(len(m.blocks.scalars())+2, len(times)/32); count < last && ctx.Err() == nil; {
		next := m.clone()
		next.weights, next.held, next.unrolling = slices.Clone(weights), !m.restarts, true
		for i, t := range times {
			if t > sorted[count] {
				next.weights[i] = 0
			}
		}
		if next, _ = next.retrace().descend(ctx, 0.5); next != nil {
			z, _ := standardised(next.residuals, next.noiseOf(next.sigmas))
			if m.restarts && count-done > max(2, done/20) && vec.RMS(z) > 1.3*misfit { // the phase has slipped
				count = (done + count) / 2
				continue
			}
			m, misfit = next, max(0.2, vec.RMS(z))
		}
		if done, count = count, int(math.Ceil(growth*float64(count))); last == len(times) && done < last-1 {
			count = min(count, last-1)
		}
	}
	m.weights, m.sigmas, m.held, m.unrolling = weights, sigmas, false, false
	return m
}

// anneal widens Student noise to the residuals, and narrows it as they fall. From a start that makes outliers of most readings, the tails would give them up.
func (m *mode) anneal(ctx context.Context) *mode {
	for before := math.Inf(1); m.noise.Student != 0 && len(m.terms) > 0; {
		z, _ := standardised(m.residuals, m.noiseOf(m.sigmas))
		spread, wide := noise.Spread(z), m.clone()
		if !(spread > 3 && spread < before/1.5) {
			break
		}
		vec.Scale(wide.sigmas, spread/2, wide.sigmas)
		if wide, _ = wide.retrace().climb(ctx); wide != nil {
			wide, _ = wide.descend(ctx, 0.5)
		}
		if wide == nil {
			break
		}
		for k, t := range m.terms {
			if t.Sigma != 0 {
				wide.sigmas[k] = m.sigmas[k]
			}
		}
		m, before = wide, spread
	}
	return m
}

// starts returns the best of some draws of the scattered coordinates, the best first, leaving out those beside a known optimum.
func (m *mode) starts(ctx context.Context, round int, known []*mode) (starts []*mode) {
	places := m.scattered()
	count := min(8+6*len(places), 32) << round
	if m.path != nil {
		count = 128 << round
	}
	draws, candidates := laplace.Normals(len(places), 0, count, uint64(round)).T(), make([]*mode, count)
	objectives, predictions := make([]float64, count), dense.Matrix{}
	v := dense.Of(count, len(m.v), slices.Repeat(m.v, count))
	for j := range count {
		for k, at := range places {
			v.Set(j, at, draws.At(j, k)*m.scale[at]*(1+float64(round)/4))
		}
	}
	if m.path != nil {
		predictions = m.along(m.path, v.T(), math.Inf(1)).T()
	}
	par.For(count, func(_, j int) {
		c := m.clone()
		copy(c.v, v.Row(j))
		var err error
		if m.equations.Domain.Dim() > 1 { // the draws are only ranked, and a descent refines its own mesh
			c.accuracy.Relative, c.accuracy.Derivatives, c.accuracy.Unchecked = 5*coarse, rough, true
		}
		if m.path != nil {
			c.residuals = c.terms.subtract(predictions.Row(j))
		} else if c.solution, err = c.restart(ctx, m.start()); err == nil {
			c.residuals, c.accuracy.Unchecked = c.terms.residuals(c.functions()), false
		} else {
			return
		}
		for k, t := range c.terms {
			if t.Sigma == 0 {
				c.sigmas[k] = max(vec.RMS(t.of(c.residuals)), 1e-9*t.variation())
			}
		}
		if objectives[j] = c.objective(c.v, c.residuals, c.scale, c.noiseOf(c.sigmas)); vec.Finite(objectives[j]) && !slices.ContainsFunc(known, c.within) {
			c.logEvidence, candidates[j] = -objectives[j], c
		}
	})
	starts = slices.DeleteFunc(candidates, func(c *mode) bool { return c == nil })
	slices.SortStableFunc(starts, func(a, b *mode) int { return cmp.Compare(b.logEvidence, a.logEvidence) })
	// A draw is skipped if a better one is near it, as both would descend to the same optimum.
	var apart []*mode
	for _, c := range starts {
		if !slices.ContainsFunc(apart, func(better *mode) bool {
			gaps := make([]float64, len(c.v))
			vec.Sub(gaps, better.v, c.v)
			vec.Div(gaps, gaps, m.scale)
			return vec.Dot(gaps, gaps) < 0.1*float64(len(places))/float64(int(1)<<(2*round))
		}) {
			apart = append(apart, c)
		}
	}
	return apart
}
