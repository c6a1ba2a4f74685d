package laplace

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// search minimises Φ by a quasi-Newton method: BFGS updates on top of a quadratic model that is assembled
// again only when progress slows. Its line search need not be monotone, and precise data get continuation in σ.
type search struct {
	Problem
	*quadratic
	point
	fresh   bool // the model was assembled at this point
	secants []secant
	history []Iteration
	limit   int
	// deflated and radius are as in Options.
	deflated [][]float64
	radius   float64

	rough     bool // keep to Gauss–Newton
	subsample bool // the data are few and their mode is only a start, so steps need not be accurate
	wait      int  // the iterations until watchdog may be tried again
	continued bool // continuation has been used, or is not to be
	checked   bool // a step of the observed Hessian has been taken
	final     bool // the observed Hessian will be assembled where the descent ends
	kinked    bool // the last descent ended at a kink
	blocked   int  // the length of history when a trial point last had no finite Φ
}

// secant is a step and the change of the gradient over it.
type secant struct {
	step, change []float64
	curvature    float64
}

var (
	errLimit   = errors.New("the iteration limit was reached")
	errStalled = errors.New("no step lowers the objective")
)

func (s *search) refresh(observed bool) {
	s.point = s.assemble(s.Problem, s.xi, observed, nil)
	s.fresh, s.secants = true, nil
}

// noise is the size of the rounding error in Φ.
func (s *search) noise() float64 {
	return math.Sqrt(2*s.phi*s.rounding) + s.rounding + 1e-14*s.phi
}

// direction returns the quasi-Newton step and its decrement, twice the fall in Φ that it predicts.
func (s *search) direction(ctx context.Context) (step []float64, decrement float64, err error) {
	q, weights := slices.Clone(s.gradient), make([]float64, len(s.secants))
	for i, pair := range slices.Backward(s.secants) {
		weights[i] = vec.Dot(pair.step, q) / pair.curvature
		vec.Axpy(q, -weights[i], pair.change, q)
	}
	tolerance := 3e-2
	if s.Likelihood.Linear() {
		tolerance = 1e-6
	} else if s.subsample {
		tolerance = 0.1
	}
	step, err = s.solve(ctx, q, tolerance)
	if errors.Is(err, errIndefinite) {
		s.refresh(false)
		return s.direction(ctx)
	}
	if err != nil {
		return nil, 0, err
	}
	for i, pair := range s.secants {
		vec.Axpy(step, weights[i]-vec.Dot(pair.change, step)/pair.curvature, pair.step, step)
	}
	vec.Scale(step, -1, step)
	return step, -vec.Dot(step, s.gradient), nil
}

// descend iterates until the decrement is below tolerance or lost in rounding, and returns the pending step.
func (s *search) descend(ctx context.Context, tolerance float64) ([]float64, error) {
	last, length := math.Inf(1), 1.0
	short := 0 // by how many the short steps have lately outnumbered the long
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		step, decrement, err := s.direction(ctx)
		if err != nil {
			return nil, err
		}
		const crawling, steep = 8, 1e24
		if !s.continued && (short >= crawling || s.illConditioned && vec.Dot(s.gradient, s.gradient) > steep) {
			s.continuation(ctx, tolerance)
			last, length, short = math.Inf(1), 1, 0
			continue
		}
		if s.kinked = s.atKink(decrement); s.kinked {
			return make([]float64, len(step)), nil
		}
		slow := length < 1 || decrement > last/8
		if math.Abs(decrement) <= s.attainable(tolerance) || decrement <= 4*s.noise() && decrement > last/2 {
			return step, nil
		}
		if slow && !s.fresh && !s.Likelihood.Linear() {
			// Gauss–Newton is safer far away, but crawls near a mode with large residuals.
			s.refresh(!s.rough && (length == 1 || short > 1) && decrement < s.phi/50)
			if step, decrement, err = s.direction(ctx); err != nil {
				return nil, err
			}
		}
		if len(s.history) >= s.limit {
			return nil, errLimit
		}
		if s.deflate(step) {
			last, length = math.Inf(1), 1
			continue
		}
		if s.final && !slow && !math.IsInf(last, 1) && decrement < 1 && decrement*decrement/last <= 2*tolerance && s.leap(step, decrement) {
			return make([]float64, len(step)), nil
		}
		if length, err = s.advance(ctx, step, decrement); err != nil {
			if s.fresh || !errors.Is(err, errStalled) {
				return nil, err
			}
			s.refresh(false)
		}
		if last, short = decrement, short+1; length > 0.3 {
			short = max(0, short-2)
		}
	}
}

// atKink reports whether Φ has stopped falling although a short step promises
// more. At the mode of an operator such as |u|, the gradient need not vanish.
// The edge of where an operator is defined stops a search likewise, but is no mode.
func (s *search) atKink(decrement float64) bool {
	const steps = 10
	n := len(s.history) - steps
	return n > s.blocked && decrement < 0.1 && !s.illConditioned && s.history[n].Rows == s.Likelihood.Len() && math.Abs(s.history[n].Objective-s.phi) < 1e-7
}

// attainable raises a tolerance on the decrement to what an ill-conditioned factor resolves.
func (s *search) attainable(tolerance float64) float64 {
	if s.illConditioned {
		return max(tolerance, 1e-3)
	}
	return tolerance
}

// continuation follows the mode from a large σ down to the given one.
// Precise data make a narrow curved valley, along which a line search crawls, and a gradient so steep that its rounding
// throws a step far off in the directions that only the prior holds. A larger σ widens the valley and hardly moves the mode.
func (s *search) continuation(ctx context.Context, tolerance float64) {
	const shrink = 100
	n := float64(s.Likelihood.Len())
	stage := &search{Problem: s.Problem, quadratic: s.quadratic, point: s.point, continued: true, limit: min(100, s.limit)}
	s.continued, s.illConditioned = true, false
	// It starts from the size of the residuals, or a hundredth of that of the data.
	for factor := max(math.Sqrt(s.phi/n), math.Sqrt(s.Likelihood.Squares()/n)/s.Sigma/shrink); factor > 2 && ctx.Err() == nil; factor /= shrink {
		stage.Sigma, stage.history = s.Sigma*factor, nil
		stage.refresh(false)
		// The next stage goes on from wherever this one ends. The pending step would leave the valley by many σ.
		_, _ = stage.descend(ctx, max(1e-4, tolerance/factor/factor))
	}
	s.xi = stage.xi
	s.refresh(false)
}
