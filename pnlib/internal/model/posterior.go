package model

import (
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/model/likelihood"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// Posterior is the Laplace approximation of a model's posterior, as a law of functions.
type Posterior struct {
	*Model
	*laplace.Approximation
	Prior Prior
	// Theta holds the multilevel coefficients of the MAP, and Scales their prior standard deviations.
	Theta, Scales []float64
	// Sorted is the likelihood of the data, if it is still at hand.
	Sorted *likelihood.Likelihood

	mode      func() *expr.Expr
	variances func() func(*space.Design) []float64
}

// Posterior reads an approximation in ξ as one of functions.
func (m *Model) Posterior(prior Prior, fit *laplace.Approximation) *Posterior {
	p := &Posterior{Model: m, Approximation: fit, Prior: prior, Scales: m.Scale(prior)}
	p.Theta = p.coordinates().Theta(fit.Mode)
	p.mode = sync.OnceValue(func() *expr.Expr { return m.Function(p.Theta) })
	p.variances = sync.OnceValue(func() func(*space.Design) []float64 { return fit.Hessian.Variances(m.Space, p.Scales) })
	return p
}

func (p *Posterior) coordinates() laplace.Problem { return laplace.Problem{Scale: p.Scales} }

// MAP returns the mode as a function.
func (p *Posterior) MAP() *expr.Expr { return p.mode() }

// Residuals returns the standardised residuals at the MAP of one part of the data that were fitted, in the order of likelihood.Residuals.
// Sorting the rows by cell is quicker than evaluating the MAP at points in no order.
func (p *Posterior) Residuals(data Data, part int) (z []float64, x [][]float64, places []int32) {
	z, x, places = p.Density(data).Likelihood.Residuals(part, p.Theta)
	vec.Scale(z, 1/data[0].Sigma, z)
	return z, x, places
}

// Density returns the exact posterior's density, given the data that were fitted.
func (p *Posterior) Density(data Data) laplace.Problem {
	if p.Sorted == nil {
		return p.Problem(data, p.Prior)
	}
	return laplace.Problem{Likelihood: p.Sorted, Scale: p.Scales, Sigma: data[0].Sigma}
}

// Root returns a matrix B for which B·Bᵀ is the covariance of θ. It has at least n columns.
func (p *Posterior) Root() dense.Matrix {
	return p.coordinates().Thetas(p.Hessian.MulRoot(dense.Identity(p.Hessian.Rank())))
}

// Draws returns the θ of count draws, one to a column, starting with draw number first.
func (p *Posterior) Draws(first, count int, seed uint64) dense.Matrix {
	return p.coordinates().Thetas(p.Approximation.Draws(first, count, seed))
}

// Loadings returns a matrix B for which BᵀB is the covariance of some linear functionals of θ.
// It overwrites their gradients, one to a column.
func (p *Posterior) Loadings(gradients dense.Matrix) dense.Matrix {
	return laplace.Loadings(p.Hessian, p.Scales, gradients)
}

// Variances returns the variance of each of those functionals.
func (p *Posterior) Variances(gradients dense.Matrix) []float64 {
	return laplace.SquaredNorms(p.Loadings(gradients))
}

// SD returns the standard deviation at each point of an expression in u, linearised at the MAP.
func (p *Posterior) SD(f *expr.Expr, x [][]float64) []float64 {
	linear, sd := p.Linearise(f, p.MAP()), make([]float64, len(x[0]))
	if len(sd) < expr.BulkBlock { // more may be one block of many
		if few := p.Hessian.FewVariances(p.Scales, len(sd), func() *space.Design { return linear.At(x, nil) }); few != nil {
			vec.Sqrt(sd, few)
			return sd
		}
	}
	variances := p.variances()
	par.Ranges(len(sd), 256, func(_, lo, hi int) { vec.Sqrt(sd[lo:hi], variances(linear.At(space.Slice(x, lo, hi), nil))) })
	return sd
}
