package inverse

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/infer/regression"
	"github.com/pnlab/pnlab/pnlib/internal/noise"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/prior"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
)

// branches solves at the centre of the prior, and returns a mode for each solution.
func (m *mode) branches(ctx context.Context, effort int) (branches []*mode, _ error) {
	m.reset()
	if m.regression != nil {
		m.accuracy.Effort = effort
	}
	solutions, err := solve.Solve(ctx, m.system(), m.blocks.theta(m.v), m.accuracy)
	// The centre may lie where there is no solution, although much of the prior does not.
	if stuck := (*solve.ConvergenceError)(nil); errors.As(err, &stuck) && len(m.v) > 0 {
		draws := laplace.Normals(len(m.v), 0, 2+2*len(m.blocks.scalars()), 3).T()
		for j := 0; j < 2*draws.Rows && solutions == nil && ctx.Err() == nil; j++ {
			vec.Scale(m.v, float64(1-j%2*2)*min(1+float64(j/2), 2), draws.Row(j/2))
			vec.Mul(m.v, m.v, m.scale)
			solutions, _ = solve.Solve(ctx, m.system(), m.blocks.theta(m.v), m.accuracy)
		}
	}
	if open := (*solve.OpenError)(nil); errors.As(err, &open) && m.accuracy.Open {
		return nil, &OpenError{open.Null[0], err.Error()}
	}
	if solutions == nil {
		return nil, err
	}
	m.started, m.accuracy.Start = m.accuracy.Start != nil, nil
	for _, s := range solutions {
		b := m.clone()
		b.solution = s
		for range s.Open() {
			b.blocks, b.v = append(b.blocks, block{Scalar: new(prior.New(prior.Normal, 0, b.width()))}), append(b.v, 0)
		}
		b.scale = b.blocks.scale()
		branches = append(branches, b)
	}
	branches = m.pastFolds(ctx, branches)
	for i, b := range branches {
		b.branch, b.branchCount, b.folding = i, len(branches), solutions[0].Searched()
	}
	return branches, nil
}

// modes returns those that hold mass. If none explains the readings, it tries harder to find the branch that does.
func (m *mode) modes(ctx context.Context) ([]*mode, error) {
	branches, err := m.clone().branches(ctx, 1)
	if err != nil {
		return nil, err
	}
	// Gross outliers can lead a search astray, so the readings are cleaned first if they show some, and else if the search does.
	screens := len(m.terms) > 0 && m.regression == nil && m.noise.Student == 0
	if screens && m.blocks.functional() && m.spikes(0.5) != nil {
		if cleaned := m.withoutOutliers(ctx); cleaned != nil {
			return cleaned, nil
		}
		screens = false
	}
	modes, err := search(ctx, branches)
	if screens && (err != nil || m.blocks.functional() && leader(modes).heavyTailed(ctx)) {
		if cleaned := m.withoutOutliers(ctx); cleaned != nil {
			return cleaned, nil
		}
	}
	if len(m.terms) == 0 || !branches[0].bends() || err == nil && leader(modes).explains() {
		return modes, err
	}
	if more, _ := m.branches(ctx, 8); len(more) > len(branches) {
		if others, _ := search(ctx, more); others != nil && (err != nil || leader(others).logEvidence+3 > leader(modes).logEvidence) {
			return others, nil
		}
	}
	return modes, cmp.Or(ctx.Err(), err)
}

func leader(modes []*mode) *mode {
	return slices.MaxFunc(modes, func(a, b *mode) int { return cmp.Compare(a.logEvidence, b.logEvidence) })
}

// explains reports whether all readings are fitted, by a source that the rows allow.
func (m *mode) explains() bool {
	return m.plausible() && m.outliers == nil && vec.Norm(m.v) < 4+math.Sqrt(float64(m.terms.rows()))
}

// search returns the modes that hold mass, from the solutions at the centre of the prior.
func search(ctx context.Context, branches []*mode) ([]*mode, error) {
	var failure error
	// each gathers what a task makes of each mode. Without readings every branch is a mode, and none may be lost.
	each := func(modes []*mode, task func(i int, m *mode) ([]*mode, error)) ([]*mode, error) {
		results, errs := make([][]*mode, len(modes)), make([]error, len(modes))
		par.For(len(modes), func(_, i int) { results[i], errs[i] = task(i, modes[i]) })
		for i, err := range errs {
			if _, open := errors.AsType[*OpenError](err); open || err != nil && !modes[i].outlying && len(modes[i].terms) == 0 {
				return nil, cmp.Or(ctx.Err(), err)
			}
			failure = cmp.Or(failure, err)
		}
		if all := slices.Concat(results...); len(all) > 0 && ctx.Err() == nil {
			return all, nil
		}
		return nil, cmp.Or(ctx.Err(), failure)
	}
	widened := make([]error, len(branches))
	for i, m := range branches { // in turn, since they share the rows' Gram matrices
		widened[i] = m.unshrink(ctx)
	}
	found, err := each(branches, func(i int, m *mode) ([]*mode, error) {
		if widened[i] != nil {
			return nil, widened[i]
		} else if err := m.takeUp(ctx); err != nil {
			return nil, err
		}
		return m.optima(ctx)
	})
	if err != nil {
		return nil, err
	}
	if m := acrossFolds(ctx, found); m != nil {
		found = append(found, m)
	}
	failure = nil
	modes, err := each(joinTwins(distinct(heavy(found, 30))), func(_ int, m *mode) ([]*mode, error) {
		m, err := m.resolve(ctx)
		if err == nil {
			err = m.weighExistence(ctx)
		}
		if err == nil {
			err = cmp.Or(m.checkClosed(), m.checkBounded(ctx))
		}
		if err != nil {
			return nil, err
		}
		return []*mode{m}, nil
	})
	if err != nil {
		return nil, err
	}
	modes = heavy(distinct(modes), 9)
	// A start's solution stays first. So does the first of equals.
	if !branches[0].started {
		slices.SortStableFunc(modes, func(a, b *mode) int { return cmp.Compare(b.logEvidence, a.logEvidence) })
	}
	return modes, nil
}

// heavy returns the modes whose log evidence is within a margin of the greatest.
func heavy(modes []*mode, margin float64) []*mode {
	top := math.Inf(-1)
	for _, m := range modes {
		top = max(top, m.logEvidence)
	}
	return slices.DeleteFunc(modes, func(m *mode) bool { return m.logEvidence < top-margin })
}

// distinct drops each mode that lies within the bulk of a heavier one.
func distinct(modes []*mode) []*mode {
	all := slices.Clone(modes)
	slices.SortStableFunc(all, func(a, b *mode) int { return cmp.Compare(b.logEvidence, a.logEvidence) })
	var kept []*mode
	for _, m := range all {
		if k := slices.IndexFunc(kept, m.within); k < 0 {
			kept = append(kept, m)
		} else if m.regression == nil { // a search strays towards the first solution
			kept[k].branch = min(kept[k].branch, m.branch)
		}
	}
	return slices.DeleteFunc(modes, func(m *mode) bool { return !slices.Contains(kept, m) })
}

// within reports whether m is on another mode's branch, and within three of its standard deviations.
func (m *mode) within(other *mode) bool {
	if len(m.terms) == 0 || m.branch != other.branch && (m.regression != nil || len(m.blocks) != len(other.blocks)) {
		return len(m.terms) > 0 && m.bends() && m.meets(other)
	}
	change := m.blocks.carry(m.v, other.blocks)
	vec.Sub(change, change, other.v)
	z, _ := standardised(dense.Product(dense.Of(1, len(change), change), other.jacobian).Data, other.noiseOf(other.sigmas))
	vec.Div(change, change, other.scale)
	return vec.Dot(z, z)+vec.Dot(change, change) < 9 && (m.branch == other.branch || m.strayedTo(other))
}

// strayedTo reports whether a search has left its branch for that of a mode nearby: that one's tangent leads to its solution.
// The two sides of a fold can be as near, but their readings have opposite slopes.
func (m *mode) strayedTo(other *mode) bool {
	theta := other.blocks.theta(m.blocks.carry(m.v, other.blocks))
	vec.Sub(theta, theta, other.solution.Theta())
	linear := other.solution.Tangent(dense.Column(theta)).Solution(0)
	if linear == nil || !(m.gap(m.solution, linear) <= 0.3*m.gap(linear, other.solution)+m.blur(m.solution)+other.blur(linear)) {
		return false
	}
	a, b := m.blocks.carry(dense.Product(m.jacobian, dense.Column(m.weights)).Data, other.blocks), dense.Product(other.jacobian, dense.Column(m.weights)).Data
	return vec.Dot(a, b) >= 0.7*vec.Norm(a)*vec.Norm(b)
}

// scalars returns the places in v of the unknown numbers.
func (bs blocks) scalars() (places []int) {
	bs.each(func(b block, at, _, _, _ int) {
		if b.Scalar != nil && b.Name != "" {
			places = append(places, at)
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

// multistart descends from the centre of the prior, and then from the best of many draws of the unknown
// numbers. It ends when new starts stop finding anything better.
func (m *mode) multistart(ctx context.Context) ([]*mode, error) {
	first, err := m.settle(ctx, len(m.blocks.scalars()) > 0)
	if len(m.terms) == 0 || m.affine || len(m.blocks.scalars()) == 0 || ctx.Err() != nil {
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
	patience := 2
	if m.path != nil {
		patience = 6
	}
	for round, fruitless := 0, 0; round < 4 && ctx.Err() == nil; round++ {
		starts := m.starts(ctx, round, found)
		for ; len(starts) > 0 && fruitless < patience<<round; starts = starts[min(together, len(starts)):] {
			results := make([]*mode, min(together, len(starts)))
			par.For(len(results), func(_, i int) { results[i], _ = starts[i].settle(ctx, i == 1) })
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

// settle descends to a rough optimum. If gradually, and there is time, it takes in the readings from the earliest on:
// a short stretch of an oscillation has one optimum, which leads to the right one for the next.
func (m *mode) settle(ctx context.Context, gradually bool) (*mode, error) {
	m = m.clone()
	if region := m.equations.Domain; gradually && region.Time && !m.affine {
		var times []float64
		for _, t := range m.terms {
			times = append(times, t.Centres(t.X[region.Dim()-1])...)
		}
		sorted, weights, sigmas := slices.Sorted(slices.Values(times)), m.weights, m.sigmas
		for count := max(len(m.blocks.scalars())+2, len(times)/32); count < len(times)*2/3; count *= 2 {
			m.weights, m.held = slices.Clone(weights), true
			for i, t := range times {
				if t > sorted[count] {
					m.weights[i] = 0
				}
			}
			if next, _ := m.retrace().descend(ctx, 0.5); next != nil {
				m = next
			}
		}
		m.weights, m.sigmas, m.held = weights, sigmas, false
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

// starts returns the best of some draws of the unknown numbers, the best first, leaving out those beside a known optimum.
func (m *mode) starts(ctx context.Context, round int, known []*mode) (starts []*mode) {
	places := m.blocks.scalars()
	count := min(8+6*len(places), 32) << round
	if m.path != nil {
		count = 128 << round
	}
	draws, candidates := laplace.Normals(len(places), 0, count, uint64(round)).T(), make([]*mode, count)
	objectives, predictions := make([]float64, count), dense.Matrix{}
	if vec.Scale(draws.Data, 1+float64(round)/4, draws.Data); m.path != nil {
		predictions = m.along(m.path, draws.T(), math.Inf(1)).T()
	}
	par.For(count, func(_, j int) {
		c := m.clone()
		for k, at := range places {
			c.v[at] = draws.At(j, k)
		}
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
			return vec.Distance2(better.v, c.v) < 0.1*float64(len(places))/float64(int(1)<<(2*round))
		}) {
			apart = append(apart, c)
		}
	}
	return apart
}
