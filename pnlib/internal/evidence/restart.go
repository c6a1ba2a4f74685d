package evidence

import (
	"context"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/vec"
)

// suspect reports whether there may be a better mode than a fit's, which is nil if the search failed.
func (t *trial) suspect(ctx context.Context, fit *laplace.Approximation) bool {
	if t.likelihood.Linear() || t.request.Start != nil || t.request.MaxIterations != 0 {
		return false
	}
	return fit == nil || t.unexplained(fit) || !t.likelihood.Odd() && t.mirrored(ctx, fit)
}

func (t *trial) unexplained(fit *laplace.Approximation) bool {
	if t.request.noiseOpen() {
		return t.patterned()
	}
	squares, n, sigma := 2*fit.Objective-vec.Dot(fit.Mode, fit.Mode), float64(t.data.Len()), t.data[0].Sigma
	return squares > 1.1*n+4*math.Sqrt(2*n) && squares*sigma*sigma > 1e-4*t.likelihood.Squares()
}

// mirrored reports whether the mode's mirror image points to another basin. An even
// part of L, such as u² or |∇u|, makes false modes that leave ordinary residuals.
func (t *trial) mirrored(ctx context.Context, fit *laplace.Approximation) bool {
	few := t.problem().Subsample(100)
	var phi [3]float64
	for i := range phi {
		xi := make([]float64, few.Dim())
		vec.Scale(xi, float64(1-i), fit.Mode)
		phi[i], _ = few.Gradient(xi)
	}
	// Were L linear, Φ would rise four times as far at the mirror image as at 0. Were it monotone, further.
	if rise := (phi[2] - phi[0]) / (phi[1] - phi[0]); !(rise > 1 && rise < 2.5) {
		return rise <= 1 && phi[1]-phi[0] > 10
	}
	scout := t.scout()
	if scout == nil {
		return false
	}
	p, o := scout.problem().Subsample(scout.rows()), scout.options()
	_, here, err := laplace.Descend(ctx, p, o, 0.1)
	vec.Scale(o.Start, -1, o.Start)
	o.MaxIterations = restartSteps
	_, there, failure := laplace.Descend(ctx, p, o, 0.1)
	return err == nil && failure == nil && math.Abs(there-here) > 0.5
}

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

// rival returns the fit from another basin, or nil.
func (t *trial) rival(ctx context.Context) (*model.Posterior, model.Data) {
	scout := t.scout()
	if scout == nil || !scout.restart(ctx) {
		return nil, nil
	}
	r := *t.request
	r.Start = scout.Function(scout.theta)
	post, data, _ := Fit(ctx, r) // the first fit stands if this one fails
	return post, data
}

// restart descends from smooth functions of the data's size, in pairs of
// opposite sign, and from the best mode's mirror image. It moves to the
// lowest point if that beats the present mode.
func (t *trial) restart(ctx context.Context) (moved bool) {
	const restarts = 16
	p := t.problem()
	_, objective, err := laplace.Descend(ctx, p, t.options(), 1)
	if err != nil {
		objective = math.Inf(1)
	}
	p = p.Subsample(t.rows())
	smoothness, draws := float64(t.Dim())/2, model.Normals(p.Dim(), 0, restarts/2, 1).T()
	sizes := t.Scale(model.Prior{Amplitude: t.guessAmplitude(smoothness), Smoothness: smoothness})
	vec.Div(sizes, sizes, p.Scale)
	for i := range restarts + 1 {
		start := t.options().Start
		if vec.Scale(start, -1, start); i < restarts {
			vec.Scale(start, float64(1-i%2*2)*math.Exp2(float64(i/2%4)-1), draws.Row(i/2))
			vec.Mul(start, start, sizes)
		}
		xi, _, err := laplace.Descend(ctx, p, laplace.Options{Start: start, MaxIterations: restartSteps}, float64(p.Dim()))
		if err != nil {
			continue
		}
		if phi, _ := t.problem().Gradient(xi); phi < objective-1 {
			objective, t.theta, moved = phi, p.Theta(xi), true
		}
	}
	return moved
}
