// Package seriesfit presents the paper's model, whose prior is a Gaussian series for u, as a posterior.Mixture.
package seriesfit

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/diagnostics"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/infer/mcmc"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
)

// Fit is the posterior.Source of the paper's model.
type Fit struct {
	// Modes share their Model and their Prior.
	Modes []*model.Posterior
	// Data returns the observations, with their noise levels. Only the exact posterior needs them.
	Data func() (model.Data, error)
}

// Mixture weighs the modes by their evidence.
func Mixture(modes []*model.Posterior, data func() (model.Data, error)) *posterior.Mixture {
	var evidence []float64
	for _, mode := range modes {
		evidence = append(evidence, mode.LogEvidence)
	}
	m := &posterior.Mixture{LogEvidence: floats.LogSumExp(evidence), Source: &Fit{modes, data}}
	for _, mode := range modes {
		m.Components = append(m.Components, posterior.Weighted{Component: component{mode}, Weight: math.Exp(mode.LogEvidence - m.LogEvidence)})
	}
	return m
}

type component struct{ *model.Posterior }

func (c component) Mode() []*expr.Expr { return []*expr.Expr{c.MAP()} }

func (c component) Loadings(of *expr.Expr, x [][]float64) dense.Matrix {
	return c.Hessian.LoadingsAt(c.Scales, c.Linearise(of, c.MAP()).At(x, nil))
}

func (c component) Draws(count int, seed uint64) posterior.Ensemble {
	from := seeded{c.Posterior, seed}
	if count*len(c.Scales) <= batchSize/2 {
		return NewDraws(c.Model, from.multilevel(0, count))
	}
	return newDraws(c.Model, from, 0, count, nil)
}

// Sample implements posterior.Source.
func (f *Fit) Sample(ctx context.Context, o mcmc.Options) (*posterior.Chains, error) {
	data, err := f.Data()
	if err != nil {
		return nil, err
	}
	first := f.Modes[0]
	o.Monitors = func(theta dense.Matrix) []diagnostics.Quantity {
		d, x := NewDraws(first.Model, theta), posterior.MonitorPoints(first.Domain)
		return append(posterior.Named("u", x, d.Values(expr.Jet(expr.Index{}), x)), d.Coarsest()...)
	}
	r, err := mcmc.Sample(ctx, first.Density(data), f.approximations(), o)
	if err != nil {
		return nil, err
	}
	return &posterior.Chains{Record: r.Record, Draws: NewDraws(first.Model, r.Theta), Potentials: r.Potentials}, nil
}

// Weigh implements posterior.Source.
func (f *Fit) Weigh(ctx context.Context, o mcmc.Options) (logWeights []float64, elsewhere float64, err error) {
	data, err := f.Data()
	if err != nil {
		return nil, 0, err
	}
	first := f.Modes[0]
	logWeights, err = mcmc.Importance(ctx, first.Density(data), f.approximations(), o)
	return logWeights, 1 - Mixture(f.Modes, f.Data).Components[0].Weight, err
}

func (f *Fit) approximations() (fits []*laplace.Approximation) {
	for _, mode := range f.Modes {
		fits = append(fits, mode.Approximation)
	}
	return fits
}

// PriorDraws returns independent draws from the prior.
func PriorDraws(m *model.Model, prior model.Prior, o mcmc.Options) (*posterior.Chains, error) {
	r, err := mcmc.Gaussian(context.Background(), m.Scale(prior), nil, o)
	return &posterior.Chains{Record: r.Record, Draws: NewDraws(m, r.Theta)}, err
}
