// Package laplace finds the mode of a posterior and its Gaussian approximation there.
package laplace

import (
	"math"

	"github.com/pnlab/pnlab/pnlib/internal/model/likelihood"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Problem is a posterior ∝ exp(−Φ) in the prior's standard normal coordinates ξ:
//
//	Φ(ξ) = misfit(Scale∘ξ)/σ² + ‖ξ‖²/2.
type Problem struct {
	Likelihood *likelihood.Likelihood
	// Scale is the prior standard deviation of each multilevel coefficient.
	Scale []float64
	Sigma float64
}

// PriorScale returns amplitude·2^(−decay·level) for each level. The paper's decay is m + β₀.
func PriorScale(levels []int, amplitude, decay float64) []float64 {
	var byLevel []float64
	scale := make([]float64, len(levels))
	for i, level := range levels {
		for len(byLevel) <= level {
			byLevel = append(byLevel, amplitude*math.Exp2(-decay*float64(len(byLevel))))
		}
		scale[i] = byLevel[level]
	}
	return scale
}

// Dim returns the length of ξ.
func (p Problem) Dim() int { return len(p.Scale) }

// ample reports whether the data determine every direction, so that a pending step hardly changes the Hessian.
func (p Problem) ample() bool { return p.Likelihood.Len() > 20*p.Dim() }

// Theta returns the multilevel coefficients of ξ.
func (p Problem) Theta(xi []float64) []float64 {
	theta := make([]float64, len(xi))
	vec.Mul(theta, p.Scale, xi)
	return theta
}

// Thetas is Theta for each column of ξ.
func (p Problem) Thetas(xi dense.Matrix) dense.Matrix {
	theta := dense.New(xi.Rows, xi.Cols)
	for i, s := range p.Scale {
		vec.Scale(theta.Row(i), s, xi.Row(i))
	}
	return theta
}

// Gradient returns Φ(ξ) and its gradient. Φ is +Inf where the operator or its slope is undefined.
func (p Problem) Gradient(xi []float64) (float64, []float64) {
	at := p.evaluate(xi, likelihood.Hessian{})
	return at.phi, at.gradient
}

// Surrogate returns a cheaper stand-in for Gradient, whose Φ is off by a constant and by the error of
// interpolating the operator at so many nodes along each axis of a cell. It is nil if it would not be cheaper.
func (p Problem) Surrogate(nodes int) func(xi []float64) (float64, []float64) {
	s := p.Likelihood.Surrogate(nodes)
	if s == nil {
		return nil
	}
	return func(xi []float64) (float64, []float64) {
		misfit, g := s.Gradient(p.Theta(xi))
		at := p.withPrior(xi, misfit, g)
		return at.phi, at.gradient
	}
}

// Potential returns Φ(ξ), on one core, and +Inf where the operator is undefined.
func (p Problem) Potential(xi []float64) float64 {
	if phi := p.Likelihood.Misfit(p.Theta(xi))/p.Sigma/p.Sigma + vec.Dot(xi, xi)/2; !math.IsNaN(phi) {
		return phi
	}
	return math.Inf(1)
}

// Potentials returns Φ at each column of ξ, on one core, and +Inf where the
// operator is undefined. It is quickest on a few hundred columns.
func (p Problem) Potentials(xi dense.Matrix) []float64 {
	phi, squares := p.Likelihood.Misfits(p.Scale, xi), SquaredNorms(xi)
	for i := range phi {
		if phi[i] = phi[i]/p.Sigma/p.Sigma + squares[i]/2; math.IsNaN(phi[i]) {
			phi[i] = math.Inf(1)
		}
	}
	return phi
}

// point is ξ with Φ and its gradient.
type point struct {
	xi, gradient []float64
	phi          float64
}

func (p Problem) evaluate(xi []float64, h likelihood.Hessian) point {
	misfit, g := p.Likelihood.Derivatives(p.Theta(xi), h)
	return p.withPrior(xi, misfit, g)
}

// withPrior turns a misfit and its gradient in θ, which it overwrites, into Φ and its gradient.
func (p Problem) withPrior(xi []float64, misfit float64, g []float64) point {
	for i, s := range p.Scale {
		g[i] = g[i]/p.Sigma*(s/p.Sigma) + xi[i]
	}
	phi := misfit/p.Sigma/p.Sigma + vec.Dot(xi, xi)/2
	if check := phi + vec.Sum(g); math.IsNaN(check - check) {
		phi = math.Inf(1)
	}
	return point{xi, g, phi}
}

// along returns ξ + t·step.
func along(xi []float64, t float64, step []float64) []float64 {
	out := make([]float64, len(xi))
	vec.Axpy(out, t, step, xi)
	return out
}
