package evidence

import (
	"context"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/dense"
	"github.com/pnlab/pnlab/pnlib/internal/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/likelihood"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/vec"
)

// trial is the search for the open settings on one space.
type trial struct {
	*model.Model
	request     *Request
	likelihood  *likelihood.Likelihood
	data        model.Data
	prior       model.Prior
	theta       []float64 // the last mode; nil before the first
	logEvidence float64
	floors      []float64 // the least σ of each group: the rounding in its values
}

func (t *trial) problem() laplace.Problem {
	return laplace.Problem{Likelihood: t.likelihood, Scale: t.Scale(t.prior), Sigma: t.data[0].Sigma}
}

// smoothnessRange returns the bounds on β₀. Past the upper one the prior would
// shrink fine levels below what the space needs for an analytic function.
func (t *trial) smoothnessRange() (lo, hi float64) {
	half := float64(t.Dim()) / 2
	return 0, min(t.Family.Smoothness()-float64(t.Order()), 6) + half
}

// begin starts from the result on a coarser space or else from guesses that scale with the data.
func (r *Request) begin(ctx context.Context, m *model.Model, coarse *trial) (t *trial, err error) {
	t = &trial{Model: m, request: r, data: slices.Clone(r.Data), prior: r.Prior}
	if coarse != nil {
		t.data, t.prior, t.floors, t.theta = slices.Clone(coarse.data), coarse.prior, coarse.floors, make([]float64, m.Space.Dim())
		for i, place := range m.Space.Embed(coarse.Space) {
			t.theta[place] = coarse.theta[i]
		}
		t.likelihood = m.Likelihood(t.data)
		return t, nil
	}
	if r.Start != nil {
		if t.theta, err = m.Project(ctx, r.Start); err != nil {
			return nil, err
		}
	}
	t.floors = make([]float64, len(t.data))
	for i, g := range t.data {
		if g.Sigma == 0 {
			g.Sigma = 1
			size := positive(model.RMS(g.Residuals(m.Lift)), model.RMS(g.Y), 1)
			t.data[i].Sigma, t.floors[i] = size/4, 1e-11*max(size, model.RMS(g.Y))
		}
	}
	t.likelihood = m.Likelihood(t.data)
	if math.IsNaN(t.prior.Smoothness) {
		t.prior.Smoothness = float64(m.Dim())/2 + 0.5
	}
	if math.IsNaN(t.prior.Amplitude) {
		t.prior.Amplitude = t.guessAmplitude()
	}
	return t, nil
}

// positive returns its first argument that is a positive number.
func positive(values ...float64) float64 {
	return values[slices.IndexFunc(values, func(v float64) bool { return v > 0 && v < math.Inf(1) })]
}

// guessAmplitude returns the amplitude at which draws from the prior move L[u] by the size of the data.
func (t *trial) guessAmplitude() float64 {
	shape, form := t.Scale(model.Prior{Amplitude: 1, Smoothness: t.prior.Smoothness}), t.Space.NewForm()
	misfit, _ := t.likelihood.Derivatives(make([]float64, len(shape)), likelihood.Hessian{Form: form, GaussNewton: true})
	size, variance := max(2*misfit, float64(t.data.Len())*t.data[0].Sigma*t.data[0].Sigma), 0.0
	for i, d := range form.Diagonal() {
		variance += d * shape[i] * shape[i]
	}
	if a := math.Sqrt(size / variance); a > 0 && a < math.Inf(1) {
		return a
	}
	// The slope at v = 0 is zero or undefined, as for u³ or log u. Try sizes over sixty decades.
	ladder := dense.New(len(shape), 200)
	for i, s := range shape {
		for k := range ladder.Cols {
			ladder.Set(i, k, math.Ldexp(s, k-ladder.Cols/2))
		}
	}
	misfits := t.likelihood.Misfits(ladder)
	if k := slices.IndexFunc(misfits, func(m float64) bool { return m > size }); k > 0 {
		return math.Ldexp(1, k-ladder.Cols/2)
	}
	return 1
}

// optimise alternates between a rough fit and an update of the open settings, until the evidence stops rising.
func (t *trial) optimise(ctx context.Context) error {
	const negligible = 0.1
	var best trial
	for round := range 30 {
		p := t.problem()
		fit, err := t.Search(ctx, laplace.Sketch, p, t.options())
		if round > 0 && ctx.Err() == nil && (err != nil || fit.LogEvidence < best.logEvidence-negligible) {
			*t = best
			return nil
		}
		if err != nil {
			return err
		}
		t.theta, t.logEvidence = p.Theta(fit.Mode), fit.LogEvidence
		if !t.request.open() {
			return nil
		}
		best = *t
		if gain := t.update(fit); gain < negligible {
			t.logEvidence += gain
			return nil
		}
	}
	return nil
}

// update moves the open settings towards the maximum, and returns the gain in log evidence that it expects.
func (t *trial) update(fit *laplace.Approximation) (gain float64) {
	l := fit.Hessian.(laplace.Factor).L
	c := newCavities(t.Space.Levels(), fit.Mode, dense.InverseDiagonal(l))
	gain = t.updateNoise(fit, c.freedom(0, 0))
	lo, hi := t.smoothnessRange()
	bounds := [2]float64{lo - t.prior.Smoothness, hi - t.prior.Smoothness}
	if !math.IsNaN(t.request.Prior.Smoothness) {
		bounds = [2]float64{}
	}
	logAmplitude, smoothness, more := c.maximise(math.IsNaN(t.request.Prior.Amplitude), bounds)
	t.prior.Amplitude *= math.Exp(logAmplitude)
	t.prior.Smoothness += smoothness
	return gain + more
}

// updateNoise sets each open σ² to its residual sum of squares over the degrees of freedom that the fit leaves it.
func (t *trial) updateNoise(fit *laplace.Approximation, freedom float64) (gain float64) {
	data := slices.Clone(t.data)
	var root dense.Matrix
	for i, g := range data {
		if t.request.Data[i].Sigma != 0 {
			continue
		}
		squares := 2*fit.Objective - vec.Dot(fit.Mode, fit.Mode)
		if len(data) > 1 {
			if root.Rows == 0 {
				root = t.Posterior(t.prior, fit).Root()
			}
			squares, freedom = t.share(g, root)
		}
		left := max(float64(len(g.Y))-freedom, 1e-3)
		data[i].Sigma = max(g.Sigma*math.Sqrt(max(squares/left, 1e-6)), t.floors[i])
		ratio := math.Pow(data[i].Sigma/g.Sigma, 2)
		gain += left / 2 * (ratio - 1 - math.Log(ratio))
	}
	if t.data = data; len(data) > 1 && gain > 0 {
		t.likelihood = t.Likelihood(data)
	}
	return gain
}

// share returns one group's sum of squared residuals and the degrees of freedom that it spends, tr(covariance·JᵀJ).
func (t *trial) share(g model.Group, root dense.Matrix) (squares, freedom float64) {
	form := t.Space.NewForm()
	misfit, _ := t.Likelihood(model.Data{g}).Derivatives(t.theta, likelihood.Hessian{Form: form, GaussNewton: true})
	return 2 * misfit / g.Sigma / g.Sigma, vec.Dot(root.Data, dense.Product(form.Matrix(), root).Data) / g.Sigma / g.Sigma
}
