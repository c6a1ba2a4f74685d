package evidence

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/dense"
	"github.com/pnlab/pnlab/pnlib/internal/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/vec"
)

const restartSteps = 40

// rows is the size of a subsample that ranks the basins as well as the whole data do.
func (t *trial) rows() int { return max(2000, 8*t.Space.Dim()) }

// scout returns the trial on a small space, or nil. Basins differ on coarse levels, where many starts are cheap.
func (t *trial) scout() *trial {
	r, levels := *t.request, slices.Clone(t.Levels)
	small, err := t.Model, error(nil)
	for level := slices.Max(levels) - 1; err == nil && level > 0 && small.Space.Dim() > 60*t.Dim()*t.Dim(); level-- {
		for axis := range levels {
			levels[axis] = min(levels[axis], level)
		}
		small, err = model.New(r.Equation, r.Family, slices.Clone(levels)...)
	}
	if err != nil {
		return nil
	}
	scout := &trial{Model: small, request: &r, data: t.data, prior: t.prior, likelihood: small.Likelihood(t.data)}
	scout.guessPrior(float64(t.Dim()) / 2)
	for _, place := range t.Space.Embed(small.Space) {
		scout.theta = append(scout.theta, t.theta[place])
	}
	return scout
}

// rival returns the fit with most evidence from the other basins, or nil.
func (t *trial) rival(ctx context.Context) (best *model.Posterior, bestData model.Data) {
	scout := t.scout()
	if scout == nil {
		return nil, nil
	}
	r := *t.request
	r.top = max(slices.Max(t.Levels)+1, 8/t.Dim()) // a false branch can draw the level up without end
	for _, theta := range scout.basins(ctx) {
		r.Start = scout.Function(theta)
		// The first fit stands if this one fails.
		if post, data, err := Fit(ctx, r); err == nil && (best == nil || post.LogEvidence > best.LogEvidence) {
			best, bestData = post, data
		}
	}
	return best, bestData
}

// basin is a rough mode.
type basin struct {
	xi  []float64
	phi float64
}

// starts returns smooth draws of about the data's size in pairs of opposite
// sign, and the multiples of the first basis function at which the misfit dips.
func (t *trial) starts() (starts [][]float64) {
	const pairs, rungs = 7, 96
	smoothness, scale := float64(t.Dim())/2, t.Scale(t.prior)
	sizes := t.Scale(model.Prior{Amplitude: t.guessAmplitude(smoothness), Smoothness: smoothness})
	add := func(theta []float64) {
		vec.Div(theta, theta, scale)
		starts = append(starts, theta)
	}
	ladder := dense.New(len(sizes), rungs+1)
	for k := range rungs + 1 {
		ladder.Set(0, k, sizes[0]*math.Sinh(float64(k-rungs/2)/6))
	}
	misfits := t.problem().Subsample(500).Likelihood.Misfits(ladder)
	for k := 1; k < rungs && len(starts) < 6; k++ {
		if misfits[k] < min(misfits[k-1], misfits[k+1]) {
			add(ladder.View(0, k, len(sizes), 1).Clone().Data)
		}
	}
	draws := model.Normals(len(sizes), 0, pairs, 1).T()
	for i := range pairs {
		draw := draws.Row(i)
		vec.Mul(draw, draw, sizes)
		vec.Scale(draw, math.Exp2(float64(i%5-1)), draw)
		add(opposite(draw))
		add(draw)
	}
	return starts
}

func opposite(xi []float64) []float64 {
	out := make([]float64, len(xi))
	vec.Scale(out, -1, xi)
	return out
}

// basins descends from the starts and from the lowest mode's mirror image.
// It returns the θ of the few modes that may beat the present one.
func (t *trial) basins(ctx context.Context) (thetas [][]float64) {
	whole, open := t.problem(), math.IsNaN(t.request.Prior.Amplitude)
	weigh := func(xi []float64) basin {
		phi, _ := whole.Gradient(xi)
		if open { // On another branch far larger terms may cancel to the data, and the prior would widen for them.
			phi += float64(len(xi))/2*math.Log1p(vec.Dot(xi, xi)/float64(len(xi))) - vec.Dot(xi, xi)/2
		}
		return basin{xi, phi}
	}
	present := basin{t.options().Start, math.Inf(1)}
	if xi, _, err := laplace.Descend(ctx, whole, t.options(), 1); err == nil {
		present = weigh(xi)
	}
	p, found := whole.Subsample(t.rows()), []basin{present}
	descend := func(start []float64) {
		if xi, _, err := laplace.Descend(ctx, p, laplace.Options{Start: start, MaxIterations: restartSteps}, float64(p.Dim())); err == nil {
			found = append(found, weigh(xi))
		}
	}
	for _, start := range t.starts() {
		descend(start)
	}
	byPhi := func(a, b basin) int { return cmp.Compare(a.phi, b.phi) }
	descend(opposite(slices.MinFunc(found, byPhi).xi))
	slices.SortStableFunc(found, byPhi)
	// Φ decides under a given prior. An open one may yet suit a mode that now looks worse.
	most, limit := 1, present.phi-1
	if open {
		most, limit = 3, found[0].phi+float64(p.Dim())+float64(t.data.Len())/10
	}
	known := [][]float64{p.Theta(present.xi)}
	for _, b := range found {
		theta := p.Theta(b.xi)
		near := func(other []float64) bool { return vec.Distance2(theta, other) < 0.01*vec.Dot(theta, theta) }
		if len(thetas) < most && b.phi < limit && (b.phi < present.phi-1 && thetas == nil || !slices.ContainsFunc(known, near)) {
			thetas, known = append(thetas, theta), append(known, theta)
		}
	}
	return thetas
}
