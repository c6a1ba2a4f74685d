package inverse

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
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

// modes returns those that hold mass. If none explains the readings, it tries harder: to find the
// branch that does, or from other starts of an unknown function.
func (m *mode) modes(ctx context.Context) ([]*mode, error) {
	branches, err := m.clone().branches(ctx, 1)
	if err != nil {
		return nil, err
	}
	modes, err := m.screened(ctx, branches)
	_, open := errors.AsType[*OpenError](err)
	m.restarts = m.regression == nil && m.blocks.functional() && !branches[0].affine && !open && !branches[0].restarts && (err != nil || !leader(modes).convincing())
	if len(m.terms) == 0 || !m.restarts && (!branches[0].bends() || err == nil && leader(modes).explains()) {
		return modes, err
	}
	var others []*mode
	if more, _ := m.clone().branches(ctx, 8); len(more) > len(branches) || m.restarts && more != nil {
		if m.restarts && err == nil { // those that a false optimum has left out come back in the end
			others, _ = searchWithout(ctx, more, leader(modes).outliers)
		} else {
			others, _ = m.screened(ctx, more)
		}
	}
	switch {
	case others == nil:
		return modes, cmp.Or(ctx.Err(), err)
	case m.restarts:
		return ranked(slices.Concat(modes, others)), nil
	case err != nil || leader(others).logEvidence+3 > leader(modes).logEvidence: // the branches have other numbers
		return others, nil
	}
	return modes, nil
}

// ranked returns the distinct modes that hold mass, the heaviest first. A start's solution stays first. So does the first of equals.
func ranked(modes []*mode) []*mode {
	if modes = heavy(distinct(modes), 9); !modes[0].started {
		slices.SortStableFunc(modes, func(a, b *mode) int { return cmp.Compare(b.logEvidence, a.logEvidence) })
	}
	return modes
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
	return ranked(modes), nil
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
