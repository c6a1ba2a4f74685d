package evidence

import (
	"cmp"
	"context"
	"math"
	"slices"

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

// starts returns smooth functions of about the data's size: multiples of the first basis function, and draws.
func (t *trial) starts() (starts [][]float64) {
	smoothness := float64(t.Dim()) / 2
	sizes := t.Scale(model.Prior{Amplitude: t.guessAmplitude(smoothness), Smoothness: smoothness})
	vec.Div(sizes, sizes, t.Scale(t.prior))
	draws := model.Normals(len(sizes), 0, 10, 1).T()
	for i := range draws.Rows {
		start, factor := draws.Row(i), math.Exp2(float64(i%4-1))
		if i < 4 {
			clear(start)
			start[0], factor = 1, math.Pow(3, float64(i))/2
		}
		vec.Mul(start, start, sizes)
		vec.Scale(start, factor, start)
		starts = append(starts, start, opposite(start))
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
	whole, present := t.problem(), basin{t.options().Start, math.Inf(1)}
	if xi, phi, err := laplace.Descend(ctx, whole, t.options(), 1); err == nil {
		present = basin{xi, phi}
	}
	p, found := whole.Subsample(t.rows()), []basin{present}
	descend := func(start []float64) {
		if xi, _, err := laplace.Descend(ctx, p, laplace.Options{Start: start, MaxIterations: restartSteps}, float64(p.Dim())); err == nil {
			phi, _ := whole.Gradient(xi)
			found = append(found, basin{xi, phi})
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
	if math.IsNaN(t.request.Prior.Amplitude) {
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
