package laplace

import (
	"context"
	"errors"
	"math"

	"github.com/pnlab/pnlab/pnlib/internal/model/likelihood"
	"github.com/pnlab/pnlab/pnlib/internal/num/deflate"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// advance backtracks along a step, and returns the fraction of it that was taken.
func (s *search) advance(ctx context.Context, step []float64, decrement float64) (float64, error) {
	var undefined []float64
	s.wait--
	for t := 1.0; t > 1e-12 && decrement > 0 && ctx.Err() == nil; {
		trial := s.evaluate(along(s.xi, t, step), likelihood.Hessian{})
		if trial.phi <= s.phi-1e-4*t*decrement+s.noise() {
			if t < 0.2 && s.fresh && s.wait <= 0 && s.watchdog(ctx, step, trial.phi) {
				return 1, nil
			}
			s.move(trial, decrement, t)
			return t, nil
		}
		if math.IsInf(trial.phi, 1) {
			undefined, s.blocked = trial.xi, len(s.history)
		}
		// The minimum of the parabola through what is known, within safe bounds.
		t *= min(0.5, max(0.2, t*decrement/(2*(trial.phi-s.phi+t*decrement))))
	}
	if undefined != nil {
		return 0, errors.Join(errStalled, s.Likelihood.Undefined(s.Theta(undefined)))
	}
	return 0, errors.Join(errStalled, ctx.Err())
}

// leap takes what the rate of convergence shows to be the last step, and assembles the observed Hessian
// at its end in the same pass over the data. It reports whether Φ fell, and is tried once.
func (s *search) leap(step []float64, decrement float64) bool {
	s.final = false
	if s.illConditioned {
		return false
	}
	at := s.assemble(s.Problem, along(s.xi, 1, step), true, nil)
	if !(at.phi <= s.phi+s.noise()) {
		s.refresh(false)
		return false
	}
	s.move(at, decrement, 1)
	return true
}

func (s *search) move(to point, decrement, length float64) {
	pair := secant{step: along(to.xi, -1, s.xi), change: along(to.gradient, -1, s.gradient)}
	pair.curvature = vec.Dot(pair.step, pair.change)
	// A pair far from the model's own curvature is rounding, or a stretch that is not convex.
	if ratio := pair.curvature / (length * length * decrement); ratio > 0.05 && ratio < 20 && !s.illConditioned {
		s.secants = append(s.secants, pair)
	}
	s.point, s.fresh = to, false
	s.history = append(s.history, Iteration{Objective: to.phi, Decrement: decrement, Step: length, Rows: s.Likelihood.Len()})
}

// watchdog takes full Gauss–Newton steps, uphill if need be, and keeps them if they end below goal
// (Chamberlain et al. 1982). They leave a narrow curved valley, and come back further down than a line search gets.
func (s *search) watchdog(ctx context.Context, step []float64, goal float64) bool {
	start, xi, lastSize := s.point, s.xi, math.Inf(1)
	for range 12 {
		xi = along(xi, 1, step)
		at := s.assemble(s.Problem, xi, false, nil)
		if at.phi < goal {
			s.move(at, 2*(start.phi-at.phi), 1)
			s.fresh, s.secants = true, nil
			return true
		}
		if !(at.phi < 2*lastSize) {
			break
		}
		var err error
		if step, err = s.solve(ctx, at.gradient, 1e-3); err != nil {
			break
		}
		vec.Scale(step, -1, step)
		lastSize = at.phi
	}
	s.refresh(false)
	s.wait = 4
	return false
}

// escape leaves a saddle along a direction without positive curvature.
func (s *search) escape(direction []float64) error {
	if direction == nil {
		return errors.Join(errIndefinite, s.Likelihood.Undefined(s.Theta(s.xi)))
	}
	t := 1 / vec.Norm(direction)
	if vec.Dot(direction, s.gradient) > 0 {
		t = -t
	}
	best := s.point
	for range 50 {
		trial := s.evaluate(along(s.xi, t, direction), likelihood.Hessian{})
		if trial.phi < best.phi-s.noise() {
			best = trial
		} else if best.phi < s.phi {
			break
		}
		t /= 2
	}
	if best.phi == s.phi {
		return errors.Join(errIndefinite, s.Likelihood.Undefined(s.Theta(s.xi)))
	}
	s.move(best, 2*(s.phi-best.phi), 1)
	s.refresh(false)
	return nil
}

// deflate takes the deflated step, uphill if need be, if the plain one approaches a known mode, and reports whether it did.
// This is the deflated Gauss–Newton method of Riley, Webb and Baker.
func (s *search) deflate(step []float64) bool {
	if s.deflated == nil {
		return false
	}
	scale, _ := deflate.Scale(s.xi, step, s.deflated, func(v []float64) []float64 { return s.Theta(s.Theta(v)) }, s.radius)
	if scale > 0 && scale < 1.01 {
		return false
	}
	for range 20 {
		if trial := s.evaluate(along(s.xi, scale, step), likelihood.Hessian{}); !math.IsInf(trial.phi, 1) {
			s.move(trial, -vec.Dot(step, s.gradient), scale)
			s.refresh(false)
			return true
		}
		scale /= 2
	}
	return false
}
