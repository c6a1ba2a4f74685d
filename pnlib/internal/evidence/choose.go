// Package evidence chooses the noise level, the prior and the space from the data, by maximising the evidence.
package evidence

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/vec"
)

// Request is a fit with some of its settings left open.
type Request struct {
	Equation *model.Equation
	Family   model.Family
	// Levels is nil if it is to be chosen.
	Levels []int
	// Model is the equation on those levels, if the caller has built it.
	Model *model.Model
	// Data's groups have a zero Sigma if it is to be chosen.
	Data model.Data
	// Prior's fields are NaN if they are to be chosen.
	Prior model.Prior
	// Start is a first guess at u, or nil.
	Start *expr.Expr
	// MaxIterations is as in laplace.Options.
	MaxIterations int
}

// maxDim bounds a space whose prior is chosen, since each trial inverts the Hessian.
const maxDim = 5000

// Fit returns the posterior, and the data with every Sigma filled in.
func Fit(ctx context.Context, r Request) (*model.Posterior, model.Data, error) {
	if r.Levels == nil {
		t, err := r.climb(ctx, math.MaxInt)
		if err != nil {
			return nil, nil, err
		}
		return t.finish(ctx)
	}
	var (
		coarse *trial
		err    error
	)
	m := r.Model
	if m == nil {
		if m, err = model.New(r.Equation, r.Family, r.Levels...); err != nil {
			return nil, nil, err
		}
	}
	if r.open() && m.Space.Dim() > maxDim {
		// The evidence hardly changes with levels that the data do not inform.
		if coarse, err = r.climb(ctx, slices.Min(m.Levels)); err != nil {
			return nil, nil, err
		}
	}
	t, err := r.begin(ctx, m, coarse)
	if err == nil && r.open() && coarse == nil {
		err = t.optimise(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	return t.finish(ctx)
}

func (r *Request) open() bool {
	return math.IsNaN(r.Prior.Amplitude+r.Prior.Smoothness) || slices.ContainsFunc(r.Data, func(g model.Group) bool { return g.Sigma == 0 })
}

// climb refines until a level adds nothing to the evidence and leaves no
// pattern in the residuals. It returns that level, one finer than the
// evidence's own, whose bands allow for detail that the data cannot resolve.
func (r *Request) climb(ctx context.Context, top int) (*trial, error) {
	const worthwhile = 1 // in log evidence
	var (
		last    *trial
		failure = model.ErrEmpty
	)
	limit := min(maxDim, max(300, 4*r.Data.Len()))
	for level := min(top, max(1, 3-r.Equation.Dim())); level <= min(top, 10); level++ {
		levels := slices.Repeat([]int{level}, r.Equation.Dim())
		if !model.Fits(r.Equation, r.Family, levels) {
			break
		}
		m, err := model.New(r.Equation, r.Family, levels...)
		if errors.Is(err, model.ErrEmpty) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if m.Space.Dim() > limit {
			break
		}
		t, err := r.begin(ctx, m, last)
		if err == nil {
			err = t.optimise(ctx)
		}
		if stuck := (*laplace.ConvergenceError)(nil); errors.As(err, &stuck) && last == nil && level < 4 {
			failure = err // a very coarse space may be too far from the solution
			continue
		}
		if err != nil {
			return nil, err
		}
		if last != nil && t.logEvidence < last.logEvidence+worthwhile {
			if !t.patterned() {
				return t, nil
			}
			if t = t.orWider(ctx); t.patterned() && !last.patterned() {
				return last, nil
			}
		}
		last = t
	}
	if last == nil {
		return nil, failure
	}
	return last, nil
}

// patterned reports whether the residuals hold detail that a finer space may
// catch, although the evidence has paused: a wave too short for this level, say.
func (t *trial) patterned() bool {
	u := t.Function(t.theta)
	return slices.ContainsFunc(t.data, func(g model.Group) bool { return t.Check(g, u).Pattern < model.Alarm })
}

// orWider searches again from a wide prior and little noise, as detail that
// coarser spaces called noise is not found from their settings. It returns the
// new trial if that has more evidence or leaves no pattern.
func (t *trial) orWider(ctx context.Context) *trial {
	wide := *t
	wide.setNoise(func(i int, now float64) float64 { return cmp.Or(t.request.Data[i].Sigma, max(now/4, t.floors[i])) })
	wide.guessPrior(-float64(t.Order()) / 2)
	if wide.optimise(ctx) != nil || wide.logEvidence <= t.logEvidence && wide.patterned() {
		return t
	}
	return &wide
}

func (t *trial) options() laplace.Options {
	o := laplace.Options{MaxIterations: t.request.MaxIterations, Form: t.form}
	if t.theta != nil {
		o.Start = make([]float64, len(t.theta))
		vec.Div(o.Start, t.theta, t.Scale(t.prior))
	}
	return o
}

func (t *trial) finish(ctx context.Context) (*model.Posterior, model.Data, error) {
	// Bands suffer far more from a prior that is too narrow than from one that is too wide.
	const standardErrors = 3
	t.prior.Amplitude *= math.Exp(standardErrors * t.amplitudeError)
	fit, err := t.Search(ctx, laplace.Fit, t.problem(), t.options())
	if stuck := (*laplace.ConvergenceError)(nil); errors.As(err, &stuck) {
		err = &Stuck{stuck, t.Function(t.problem().Theta(stuck.Last))}
	}
	if err != nil {
		return nil, nil, err
	}
	return t.Posterior(t.prior, fit), t.data, nil
}

// Stuck is a failed search, with its last iterate as a function.
type Stuck struct {
	*laplace.ConvergenceError
	U *expr.Expr
}

func (s *Stuck) Unwrap() error { return s.ConvergenceError }
