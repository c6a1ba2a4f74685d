package laplace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pnlab/pnlab/pnlib/internal/model/likelihood"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// Options steer the search for the mode. The zero value starts at the prior mean.
type Options struct {
	// Start is the first ξ.
	Start []float64
	// MaxIterations bounds the steps on the whole data. Zero means 500.
	MaxIterations int
	// Sparse asks for a sparse factor even where a dense one is cheaper.
	Sparse bool
	// Deflate lists the ξ of known modes, from which the search is turned away.
	// Radius is the distance in θ within which that is strong.
	Deflate [][]float64
	Radius  float64
	// Form is the Form of an earlier Sketch of the same likelihood, or nil.
	Form *space.Form
}

// Iteration records one step of the search.
type Iteration struct {
	// Objective is Φ after the step, on the rows in use.
	Objective float64 `json:"objective"`
	// Decrement is the step's squared length in posterior standard deviations.
	Decrement float64 `json:"decrement"`
	// Step is the fraction of the Newton step that was taken.
	Step float64 `json:"step"`
	// Rows is the number of observations in use. Early steps on large data use a subsample.
	Rows int `json:"rows"`
}

// Approximation is the Laplace approximation N(Mode, H⁻¹), with H the observed Hessian of Φ.
type Approximation struct {
	Mode    []float64
	Hessian Factor
	// Objective is Φ(Mode).
	Objective float64
	// LogEvidence is −Φ − Σ ½·log 2πσ_i² − ½·log det H.
	LogEvidence float64
	History     []Iteration
	// Form is set by a Sketch of a linear likelihood. It is the misfit's Hessian, whatever the prior and σ.
	Form *space.Form
	// Unfinished says that the search for modes which found this one was still finding more.
	Unfinished bool
}

// Negligible is the log evidence, below the best, at which a mode is dropped.
const Negligible = 12

// Weighty returns the modes whose mass is not negligible, the heaviest first.
func Weighty(modes []*Approximation) []*Approximation {
	modes = slices.SortedStableFunc(slices.Values(modes), func(a, b *Approximation) int { return cmp.Compare(b.LogEvidence, a.LogEvidence) })
	if at := slices.IndexFunc(modes, func(m *Approximation) bool { return m.LogEvidence < modes[0].LogEvidence-Negligible }); at >= 0 {
		return modes[:at]
	}
	return modes
}

// ConvergenceError reports a search that ended away from a mode.
type ConvergenceError struct {
	// Last is the last iterate ξ.
	Last    []float64
	History []Iteration
	Cause   error
}

func (e *ConvergenceError) Error() string {
	remedy := "start nearer the solution, or check the operator, the boundary conditions and sigma"
	var undefined *likelihood.UndefinedError
	switch {
	case errors.As(e.Cause, &undefined):
		remedy = "start from a function at which it is, or write the operator so that it is smooth for every u " +
			"(u*sqrt(u^2 + 1e-6) for u^2 with u's sign, say)"
	case errors.Is(e.Cause, errNarrow):
		remedy = "raise sigma, add data or lower the level"
	case errors.Is(e.Cause, errLimit):
		remedy = "allow more iterations, or start nearer the solution"
	}
	return fmt.Sprintf("no mode of the posterior was found in %d iterations: %s; %s",
		len(e.History), strings.ReplaceAll(e.Cause.Error(), "\n", ", as "), remedy)
}

func (e *ConvergenceError) Unwrap() error { return e.Cause }

// Fit finds a mode, verifies that the observed Hessian there is positive
// definite, and returns the Laplace approximation.
func Fit(ctx context.Context, p Problem, o Options) (*Approximation, error) {
	if err := checkSize(p.Likelihood.Space, p.Scale); err != nil {
		return nil, err
	}
	s, err := begin(ctx, p, o)
	if err == nil && s.constant {
		err = s.factor(ctx) // it is the final Hessian already
	}
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	s.final = !p.Likelihood.Linear() && p.ample()
	for range 20 {
		fit, err := s.settle(ctx)
		if err != nil {
			return nil, s.explain(ctx, err)
		}
		if fit != nil {
			return fit, nil
		}
	}
	return nil, s.explain(ctx, errStalled)
}

// Descend returns a point within about √tolerance posterior standard
// deviations of a stationary point, and Φ there. It is far cheaper than Fit,
// as it neither factors nor verifies the Hessian.
func Descend(ctx context.Context, p Problem, o Options, tolerance float64) (xi []float64, phi float64, err error) {
	s, err := begin(ctx, p, o)
	if err == nil {
		_, err = s.descend(ctx, tolerance)
	}
	if err != nil {
		return nil, 0, s.explain(ctx, err)
	}
	return s.xi, s.phi, nil
}

// Sketch is a quick stand-in for Fit, for comparing many priors. Its mode is
// rough and unverified, and its Hessian is Gauss–Newton's from a nearby point.
func Sketch(ctx context.Context, p Problem, o Options) (*Approximation, error) {
	s, err := begin(ctx, p, o)
	var step []float64
	if err == nil && o.Start != nil {
		err = s.factor(ctx)
	}
	if s.rough = true; err == nil {
		step, err = s.descend(ctx, 1)
	}
	if err == nil && !s.exact {
		err = s.factor(ctx)
	}
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	fit := s.conclude(s.factored, step)
	if s.constant {
		fit.Form = s.form
	}
	return fit, nil
}

func (s *search) explain(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if s.illConditioned && (errors.Is(cause, errLimit) || errors.Is(cause, errStalled)) {
		cause = errors.Join(cause, errNarrow)
	}
	return &ConvergenceError{Last: s.xi, History: s.history, Cause: cause}
}

// begin returns a search with a fresh model, at the start or at a better point that a smaller problem gave.
func begin(ctx context.Context, p Problem, o Options) (*search, error) {
	s := &search{Problem: p, quadratic: newQuadratic(p.Likelihood.Space, o), deflated: o.Deflate, radius: o.Radius,
		continued: o.Deflate != nil}
	start := o.Start
	if start == nil {
		start = make([]float64, p.Dim())
	}
	s.xi = start
	if !p.Likelihood.Linear() && o.Start == nil && !s.startCoarse(ctx) {
		s.startOnSubsample(ctx)
	}
	s.limit = len(s.history) + cmp.Or(o.MaxIterations, 500)
	if s.refresh(false); math.IsInf(s.phi, 1) {
		s.xi = start
		s.refresh(false)
	}
	if math.IsInf(s.phi, 1) {
		return s, cmp.Or(p.Likelihood.Undefined(p.Theta(start)), errOverflow)
	}
	return s, nil
}

var (
	errOverflow = errors.New("the misfit overflows at the start")
	errNarrow   = errors.New("very precise data leave part of the space to the prior alone")
)

// settle descends and then tests the point with the observed Hessian. It returns nil if the search must go on.
func (s *search) settle(ctx context.Context) (*Approximation, error) {
	// The Hessian changes by less over one standard deviation the more data there are.
	tolerance := 1e-9 * min(1e4, max(1, math.Pow(float64(s.Likelihood.Len())/100, 2)))
	step, err := s.descend(ctx, tolerance)
	if err != nil {
		return nil, err
	}
	h, flat, err := s.hessian(ctx, s.Problem, s.point, step)
	s.fresh, s.secants = true, nil
	if errors.Is(err, errIndefinite) {
		return nil, s.escape(flat)
	}
	if err != nil {
		return nil, err
	}
	if s.kinked {
		return s.conclude(h, step), nil
	}
	step = Solve(h, s.gradient)
	vec.Scale(step, -1, step)
	decrement := -vec.Dot(step, s.gradient)
	if !(decrement <= 10*s.attainable(tolerance) || decrement <= 8*s.noise() && s.checked) {
		s.checked = true
		_, err := s.advance(ctx, step, decrement)
		return nil, err
	}
	return s.conclude(h, step), nil
}

// conclude takes the last step on trust in the quadratic model.
func (s *search) conclude(h Factor, step []float64) *Approximation {
	phi := s.phi + vec.Dot(step, s.gradient)/2
	noise := float64(s.Likelihood.Len())*(math.Log(2*math.Pi)/2+math.Log(s.Sigma)) - s.Likelihood.LogWeights()
	return &Approximation{Mode: along(s.xi, 1, step), Hessian: h, Objective: phi,
		LogEvidence: -phi - noise - h.LogDet()/2, History: s.history}
}
