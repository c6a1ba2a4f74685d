package inverse

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/infer/regression"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// An unknown function is fitted from coarse to fine. The search starts on a few levels of its series, where solves
// are cheap, and takes in more as it nears a mode. The finest levels of a large series are left out for good if the
// readings barely depend on them: they then keep their prior, about a mean that one adjoint solve gives.

const (
	// firstDim bounds the coefficients of a function when the search starts.
	firstDim = 64
	// A function with at most smallDim coefficients ends with all its levels, or with fewer if they are open.
	smallDim = 1000
	// unseenShare bounds the variance that the levels left out give the standardised readings, in sum, for each degree
	// of freedom of the fit. It is about the share by which a posterior variance then errs.
	unseenShare = 0.03
)

// upTo returns the block without the functions above a level.
func (b block) upTo(top int) block {
	full := b.full()
	b.Levels, b.Full = slices.Clone(full), nil
	for axis, level := range full {
		if level > top {
			b.Levels[axis], b.Full = top, full
		}
	}
	return b
}

// full returns the levels of the function's prior.
func (b block) full() []int {
	if b.Full == nil {
		return b.Levels
	}
	return b.Full
}

// first returns the block that a search starts with.
func (b block) first() block {
	for top := slices.Max(b.Levels); top > 0 && regression.Dim(b.Degree, b.Levels) > firstDim; top-- {
		b = b.upTo(top - 1)
	}
	return b
}

func (bs blocks) truncated() bool {
	return slices.ContainsFunc(bs, func(b block) bool { return b.Full != nil })
}

// carry returns the coordinates in the same functions with other levels. Those that are new are 0.
func (bs blocks) carry(v []float64, to blocks) (carried []float64) {
	for i, b := range bs {
		n, _ := b.sizes()
		if slices.Equal(b.Levels, to[i].Levels) {
			carried, v = append(carried, v[:n]...), v[n:]
			continue
		}
		own := make([]float64, to[i].law.Space.Dim())
		for from, value := range v[:b.law.Space.Dim()] {
			place, stride := 0, 1
			for axis := len(b.Levels) - 1; axis >= 0 && place >= 0; axis-- {
				size, other := regression.Dim(b.Degree, b.Levels[axis:axis+1]), regression.Dim(b.Degree, to[i].Levels[axis:axis+1])
				if place += from % size * stride; from%size >= other {
					place = -1
				}
				from, stride = from/size, stride*other
			}
			if place >= 0 {
				own[place] = value
			}
		}
		carried, v = slices.Concat(carried, own, v[b.law.Space.Dim():n]), v[n:]
	}
	return carried
}

// withLevels returns the mode with other levels of its functions, on a mesh that need not resolve those.
func (m *mode) withLevels(of func(i int, b block) block) *mode {
	next, region := m.clone(), m.equations.Domain
	for i, b := range next.blocks {
		if next.blocks[i] = of(i, b); !slices.Equal(next.blocks[i].Levels, b.Levels) {
			next.blocks[i] = next.blocks[i].build(region.Lo, region.Hi)
		}
	}
	next.v, next.scale, next.whole, next.path = m.blocks.carry(m.v, next.blocks), next.blocks.scale(), nil, nil
	next.pending, next.bias = nil, nil
	next.solution = m.solution.Onto(next.blocks.inputs(), next.blocks.theta(next.v))
	return next
}

// allLevels is withLevels for those of the priors.
func (m *mode) allLevels() *mode {
	return m.withLevels(func(_ int, b block) block { return b.upTo(model.MaxLevel) })
}

// raise moves the mode to finer blocks, and solves there. It reports whether any is finer.
func (m *mode) raise(ctx context.Context, finer blocks) (raised bool, err error) {
	if slices.EqualFunc(finer, m.blocks, sameLevels) {
		return false, nil
	}
	next := m.withLevels(func(i int, _ block) block { return finer[i] })
	if m.pending != nil { // the solve is due anyway
		vec.Add(next.v, next.v, m.blocks.carry(m.pending, next.blocks))
	}
	if next.solution, err = next.solution.RefineAt(ctx, next.blocks.theta(next.v), next.passing()); err != nil && ctx.Err() == nil {
		next.solution, err = next.restart(ctx, m.solution.States())
	}
	if err == nil {
		*m = *next
	}
	return true, err
}

// climb descends to a rough optimum on few levels, and takes in more, until the mode has those that it seems to need.
func (m *mode) climb(ctx context.Context) (*mode, error) {
	for first := true; m.blocks.truncated() && m.path == nil; first = false {
		m.climbing = first // on the first levels the mesh is rough too
		next, failure := m.descend(ctx, max(1, float64(m.terms.rows())/10))
		if next == nil {
			return nil, failure
		}
		// Where the coarse levels alone do not settle, the search goes on from there with more.
		m, next.climbing = next, false
		if raised, err := m.raise(ctx, m.needed(failure != nil)); err != nil {
			return nil, err
		} else if !raised {
			break
		}
	}
	return m, nil
}

func sameLevels(a, b block) bool { return slices.Equal(a.Levels, b.Levels) }

// needed returns the blocks with the levels that the readings seem to depend on, going by how their dependence
// falls from each level to the next. If more, each that can be is raised. It does not build them.
func (m *mode) needed(more bool) blocks {
	finer, sd := slices.Clone(m.blocks), m.noiseOf(m.sigmas)
	allowed, i := unseenShare*max(1, m.factor.freedom()), -1
	m.blocks.each(func(b block, at, _, _, _ int) {
		if i++; b.Full == nil {
			return
		}
		// The last three levels' shares of each standardised reading's variance.
		top, shares, z := slices.Max(b.Levels), dense.New(3, len(sd)), make([]float64, len(sd))
		for j, level := range b.law.Space.Levels() {
			if level >= top-2 {
				vec.Div(z, m.jacobian.Row(at+j), sd)
				vec.Scale(z, m.scale[at+j]*math.Sqrt(m.noise.Information()), z)
				vec.MulAdd(shares.Row(top-level), z, z, shares.Row(top-level))
			}
		}
		ratio := vec.Sum(shares.Row(0)) / vec.Sum(shares.Row(1))
		// A mesh that barely resolves the last level overstates its share. The first two levels are no guide.
		if before := vec.Sum(shares.Row(1)) / vec.Sum(shares.Row(2)); top >= 4 && before < ratio {
			vec.Scale(shares.Row(0), math.Sqrt(before/ratio), shares.Row(0))
			ratio = before
		}
		beyond := func(level int) (sum float64) {
			for j := level + 1; j <= slices.Max(b.Full); j++ {
				sum += math.Pow(ratio, float64(j-top))
			}
			// No one reading may depend on them much either.
			return sum * max(vec.Sum(shares.Row(0))/allowed, slices.Max(shares.Row(0))/0.3)
		}
		level, dim, enough := top, func(level int) int { return regression.Dim(b.Degree, b.upTo(level).Levels) }, 1.5 // weighUnseen measures what this only guesses
		if small := dim(model.MaxLevel) <= smallDim; small && m.resolving && !b.Series.OpenLevels {
			enough = -1
		} else if small {
			enough = 0.2
		}
		least := math.Inf(1)
		if b.Series.OpenLevels && m.resolving {
			least = m.leastVariance(b, at)
		}
		for ; level < slices.Max(b.Full); level++ {
			if b.unseenVariance(level) > unseenShare*least {
				continue
			}
			// The first guess at the level is rough, and a level too many costs more than a further round.
			if level > top && (dim(level+1) > 8*dim(top) && !m.resolving || beyond(level) <= 1.5*enough) || !more && beyond(level) <= enough {
				break
			}
		}
		finer[i] = b.upTo(level)
	})
	return finer
}

// unseenVariance returns the mean prior variance of a function's levels above one.
func (b block) unseenVariance(top int) (variance float64) {
	for level := top + 1; level <= slices.Max(b.full()); level++ {
		count := regression.Dim(b.Degree, b.upTo(level).Levels) - regression.Dim(b.Degree, b.upTo(level-1).Levels)
		variance += float64(count) * math.Pow(b.Series.Amplitude*math.Exp2(-b.Series.Smoothness*float64(level)), 2)
	}
	return variance
}

// leastVariance returns the least posterior variance over the domain of the function whose coordinates start at a place.
func (m *mode) leastVariance(b block, at int) float64 {
	gradients := b.law.RootT(b.law.Space.NewDesign(vec.Pick(m.probes, b.Axes), []expr.Index{{}}, nil).Gradients())
	all := dense.New(len(m.v), gradients.Cols)
	copy(all.Data[at*all.Cols:], gradients.Data)
	return slices.Min(laplace.SquaredNorms(m.factor.rootT(all)))
}

// leaveUnseen settles the levels that are left out at their mean. A function whose level is open
// ends at the levels that it has, as the others add next to nothing to its variance.
func (m *mode) leaveUnseen(mean []float64) {
	all := m.fullBlocks()
	vec.Add(mean, mean, m.blocks.carry(m.v, all))
	m.blocks = slices.Clone(m.blocks)
	for i, b := range m.blocks {
		if b.Series != nil && b.Series.OpenLevels {
			m.blocks[i].Full = nil
		}
	}
	if m.whole = all.carry(mean, m.fullBlocks()); !m.blocks.truncated() {
		m.whole = nil
	}
}

// weighUnseen measures how the readings depend on the levels that are left out. It returns their mean among the coordinates of all
// levels, or nil unless that dependence is negligible. It does so on the mesh of the error bar if it can, and then also sets the bias.
func (m *mode) weighUnseen() (mean []float64) {
	finer, residuals := *m, m.residuals
	if m.pending != nil {
		residuals = m.after(m.pending)
	}
	finer.solution = cmp.Or(m.solution.Finer(), m.solution)
	finer.residuals = m.terms.residuals(finer.functions())
	vec.Sub(finer.residuals, finer.residuals, m.residuals)
	vec.Add(finer.residuals, finer.residuals, residuals)
	all := finer.allLevels()
	// The gradient of the likelihood gives their mean, and that of random sums of the readings their share of the variance.
	const draws = 3
	sd := m.noiseOf(m.sigmas)
	weights := laplace.Normals(1+draws, 0, len(sd), 7)
	vec.Scale(weights.Data, math.Sqrt(m.noise.Information()), weights.Data)
	for j := range weights.Rows {
		vec.Div(weights.Row(j), weights.Row(j), sd)
	}
	copy(weights.Data, m.pulls(finer.residuals, sd))
	gradients := all.blocks.pull(all.v, all.terms.gradients(all.solution, weights))
	if finer.solution != m.solution {
		m.bias = all.blocks.carry(gradients.T().Row(0), m.blocks)
		dense.SubProduct(dense.Column(m.bias), m.jacobian, dense.Column(m.pulls(residuals, sd)))
	}
	unseen := all.blocks.unseen(m.blocks)
	squares := laplace.SquaredNorms(dense.ScaleRows(gradients, unseen))
	allowed := 1.5 * unseenShare * max(1, m.factor.freedom()) // the draws are few
	if !(squares[0] <= max(allowed, 0.3) && vec.Sum(squares[1:])/draws <= allowed) {
		return nil
	}
	vec.Mul(unseen, unseen, gradients.T().Row(0))
	return unseen
}

// unseen returns the prior deviations of the coordinates that coarser blocks lack, and 0 for the others.
func (bs blocks) unseen(coarser blocks) []float64 {
	unseen := coarser.carry(coarser.scale(), bs)
	vec.Sub(unseen, bs.scale(), unseen)
	return unseen
}

// raiseLevels takes in the levels that the readings need. It also refines each function
// whose level is open along the axes whose last level the data inform.
func (m *mode) raiseLevels(ctx context.Context) (raised bool, err error) {
	if m.blocks.truncated() {
		if raised, err = m.raise(ctx, m.needed(false)); raised {
			return raised, err
		}
	}
	if !slices.ContainsFunc(m.blocks, func(b block) bool { return b.Series != nil && b.Series.OpenLevels }) {
		return false, nil
	}
	shares, finer, i := m.factor.shares(), slices.Clone(m.blocks), -1
	m.blocks.each(func(b block, at, _, _, _ int) {
		if i++; b.Series == nil || !b.Series.OpenLevels || b.Full != nil {
			return
		}
		levels, functions := slices.Clone(b.Levels), regression.AxisLevels(b.Degree, b.Levels)
		for axis, level := range b.Levels {
			informed, count := 0.0, 0.0
			for j, f := range functions {
				if f[axis] == level {
					informed, count = informed+1-shares[at+j], count+1
				}
			}
			if levels[axis]++; informed < 0.15*count || regression.Dim(b.Degree, levels) > regression.MaxDim/2 {
				levels[axis]--
			}
		}
		finer[i].Levels = levels
	})
	return m.raise(ctx, finer)
}
