package evidence

import (
	"context"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/vec"
)

// suspect reports whether a search failed, with a nil fit, or left so much of
// the data unexplained that there may be a better mode.
func (t *trial) suspect(fit *laplace.Approximation) bool {
	switch {
	case t.likelihood.Linear() || t.request.Start != nil || t.request.MaxIterations != 0:
		return false
	case fit == nil:
		return true
	case t.request.noiseOpen():
		return t.patterned()
	}
	squares, n, sigma := 2*fit.Objective-vec.Dot(fit.Mode, fit.Mode), float64(t.data.Len()), t.data[0].Sigma
	return squares > 1.1*n+4*math.Sqrt(2*n) && squares*sigma*sigma > 1e-4*t.likelihood.Squares()
}

// rival returns the fit from another basin, or nil. Basins differ on coarse
// levels, so they are sought on a small space, where many starts are cheap.
func (t *trial) rival(ctx context.Context) (*model.Posterior, model.Data) {
	r, levels := *t.request, slices.Clone(t.Levels)
	small, err := t.Model, error(nil)
	for level := slices.Max(levels) - 1; err == nil && level > 0 && small.Space.Dim() > 60*t.Dim()*t.Dim(); level-- {
		for axis := range levels {
			levels[axis] = min(levels[axis], level)
		}
		small, err = model.New(r.Equation, r.Family, slices.Clone(levels)...)
	}
	if err != nil {
		return nil, nil
	}
	scout := &trial{Model: small, request: &r, data: t.data, prior: t.prior, likelihood: small.Likelihood(t.data)}
	scout.guessPrior(float64(t.Dim()) / 2)
	for _, place := range t.Space.Embed(small.Space) {
		scout.theta = append(scout.theta, t.theta[place])
	}
	if !scout.restart(ctx) {
		return nil, nil
	}
	r.Start = scout.Function(scout.theta)
	post, data, _ := Fit(ctx, r) // the first fit stands if this one fails
	return post, data
}

// restart descends from smooth functions of the data's size, in pairs of
// opposite sign, and moves to the lowest point if that beats the present mode.
func (t *trial) restart(ctx context.Context) (moved bool) {
	const restarts = 16
	p := t.problem()
	_, objective, err := laplace.Descend(ctx, p, t.options(), 1)
	if err != nil {
		objective = math.Inf(1)
	}
	// A subsample ranks the basins as well as the whole data do.
	if stride := p.Likelihood.Len() / max(2000, 8*p.Dim()); stride > 1 {
		p.Likelihood, p.Sigma = p.Likelihood.Thin(stride), p.Sigma/math.Sqrt(float64(stride))
	}
	smoothness, draws := float64(t.Dim())/2, model.Normals(p.Dim(), 0, restarts/2, 1).T()
	sizes := t.Scale(model.Prior{Amplitude: t.guessAmplitude(smoothness), Smoothness: smoothness})
	vec.Div(sizes, sizes, p.Scale)
	for i := range restarts {
		start := make([]float64, p.Dim())
		vec.Scale(start, float64(1-i%2*2)*math.Exp2(float64(i/2%4)-1), draws.Row(i/2))
		vec.Mul(start, start, sizes)
		xi, _, err := laplace.Descend(ctx, p, laplace.Options{Start: start, MaxIterations: 40}, float64(p.Dim()))
		if err != nil {
			continue
		}
		if phi, _ := t.problem().Gradient(xi); phi < objective-1 {
			objective, t.theta, moved = phi, p.Theta(xi), true
		}
	}
	return moved
}
