// Package collocation solves L[u] = f for an f that is known exactly.
package collocation

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/evidence"
	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/vec"
)

// Request asks for the solution to a root-mean-square accuracy.
type Request struct {
	Equation *model.Equation
	Family   model.Family
	F        *expr.Expr
	Accuracy float64
	// Start is a first guess at u, or nil.
	Start *expr.Expr
}

// DefaultDegree returns the degree of splines for an operator of an order in dim
// dimensions. Exact data reward a high one, but a cell's work grows as degree^(2·dim).
func DefaultDegree(order, dim int) int { return max(order+1, min(order+4, 9-dim*dim/2)) }

// solution is the fit on one space.
type solution struct {
	*model.Posterior
	data model.Data
}

// Solve refines the space, and a design of Gauss points with it, until the
// solution changes by less than the accuracy. That last change estimates the
// coarser solution's error, so it overstates the error of the one returned.
// The noise level is then set so that the posterior's spread equals it.
func Solve(ctx context.Context, r Request) (*model.Posterior, model.Data, error) {
	levels := slices.Repeat([]int{2}, r.Equation.Dim())
	probes, err := r.Equation.Domain.Sample(4096, 1, nil)
	if err != nil {
		return nil, nil, err
	}
	var last *solution
	change, confirming := math.Inf(1), false
	for {
		next, err := r.solve(ctx, levels, last)
		if errors.Is(err, errTooLarge) && last != nil {
			return nil, nil, fmt.Errorf("an accuracy of %.2g was not reached: at level %v, the finest within reach, the solution still changed by %.2g; "+
				"ask for less, raise the degree, or check that the equation has one smooth solution", r.Accuracy, last.Levels, change)
		}
		if err != nil {
			return nil, nil, err
		}
		if last != nil {
			change = model.RMS(expr.Eval(probes, expr.Sub(next.MAP(), last.MAP()))[0])
		}
		if change <= r.Accuracy && confirming {
			if err := r.checkResidual(next, last); err == nil {
				return next.calibrate(ctx, probes, change)
			} else if slices.Max(levels) >= 5 {
				return nil, nil, err
			}
		}
		last = next
		levels, confirming = r.refine(next)
	}
}

// refine raises the level of the axes with most detail left, and reports whether all that matter are among them.
func (r Request) refine(s *solution) (levels []int, all bool) {
	levels, all = slices.Clone(s.Levels), true
	detail := s.Space.Finest(s.Theta)
	for axis := range levels {
		if len(detail) == 0 || r.Equation.Domain.Inside != nil || detail[axis] >= slices.Max(detail)/4 {
			levels[axis]++
		} else if detail[axis] > r.Accuracy {
			all = false
		}
	}
	return levels, all
}

var errTooLarge = errors.New("the space is too large")

// solve fits on one space by least squares in L², with a prior too wide to matter where there are data.
func (r Request) solve(ctx context.Context, levels []int, coarse *solution) (*solution, error) {
	if !model.Fits(r.Equation, r.Family, levels) {
		return nil, errTooLarge
	}
	m, err := model.New(r.Equation, r.Family, levels...)
	if err != nil {
		return nil, err
	}
	if m.Space.Dim() > 2*laplace.DenseLimit {
		return nil, errTooLarge
	}
	g, err := m.Exact(m.Operator, r.F)
	if err != nil {
		return nil, err
	}
	request := evidence.Request{Equation: r.Equation, Family: r.Family, Levels: levels, Start: r.Start,
		Prior: model.Prior{Amplitude: math.NaN(), Smoothness: float64(m.Dim()) / 2}}
	if coarse != nil {
		// The residual that the coarser space left is the noise that this one works against.
		g.Sigma = max(coarse.residual(), coarse.data[0].Sigma/1e4)
		request.Prior.Amplitude = max(coarse.Prior.Amplitude, 10*math.Sqrt(vec.Dot(coarse.Theta, coarse.Theta)))
		request.Start = coarse.MAP()
	}
	request.Data = model.Data{g}
	post, data, err := evidence.Fit(ctx, request)
	return &solution{post, data}, err
}

func (s *solution) residual() float64 {
	return s.data[0].Sigma * model.RMS(s.data[0].Residuals(s.MAP()))
}

// checkResidual tells a solution from a least-squares fit that has settled without solving the equation.
func (r Request) checkResidual(s, coarse *solution) error {
	g := s.data[0]
	g.Sigma = 1
	size := max(model.RMS(g.Y), model.RMS(g.Residuals(s.Lift)))
	if residual := s.residual(); residual > 0.8*coarse.residual() && residual > 1e-6*size {
		return fmt.Errorf("the equation seems to have no solution with these boundary conditions: the residual stays at %.2g "+
			"as the space is refined; if it has one, start nearer to it", residual)
	}
	return nil
}

// calibrate refits with the σ at which the root-mean-square standard deviation is the error estimate.
func (s *solution) calibrate(ctx context.Context, probes [][]float64, estimate float64) (*model.Posterior, model.Data, error) {
	for axis := range probes {
		probes[axis] = probes[axis][:64]
	}
	u := expr.Jet(expr.Index{})
	estimate = max(estimate, 1e-14*model.RMS(expr.Eval(probes, s.MAP())[0]))
	if ratio := estimate / model.RMS(s.SD(u, probes)); ratio > 0 {
		s.data[0].Sigma *= ratio
	}
	post, err := s.Fit(ctx, s.data, s.Prior, laplace.Options{Start: s.Mode})
	return post, s.data, err
}
