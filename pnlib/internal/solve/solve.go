package solve

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
)

// Solve returns every solution that deflation reaches. θ holds the inputs' entries, in their order.
func Solve(ctx context.Context, p *Problem, theta []float64, o Options) ([]*Solution, error) {
	const mostOpen = 8
	var (
		c     closure
		first error
	)
	for {
		s, err := newSystem(p, c)
		if err != nil {
			return nil, err
		}
		if want := s.parameters() - len(c.pins); len(theta) != want {
			return nil, fmt.Errorf("the inputs take %d numbers, not %d", want, len(theta))
		}
		solutions, err := s.newRun(ctx, slices.Concat(theta, make([]float64, len(c.pins))), o).all(o)
		null, open := errors.AsType[*nullity](err)
		if !open {
			return solutions, public(err)
		}
		if first == nil {
			first = null.OpenError
		}
		if !o.Open || len(c.pins) == mostOpen || s.dim > 1 && len(null.Sides) > 0 && s.States == 1 {
			return nil, first
		}
		c = s.closed(null)
	}
}

// all finds a first solution, and then others.
func (r *run) all(o Options) ([]*Solution, error) {
	degree, _ := r.degrees()
	cells := r.build(r.firstOutlines(outline{box: r.bounds, degree: degree}), nil)
	levels := r.levels(cells)
	start := r.constants(levels)
	if r.marching {
		start = r.initial(levels)
	}
	given := slices.ContainsFunc(o.Start, func(e *expr.Expr) bool { return e != nil })
	if given {
		start = r.stated(o.Start, start)
	}
	if r.lacking() != nil {
		if err := r.alwaysSingular(cells, levels, 3); err != nil {
			return nil, err
		}
	}
	if r.marching {
		s, err := r.integrate(start)
		if err != nil {
			return nil, err
		}
		return []*Solution{s}, nil
	}
	s, err := r.first(cells, start, levels, given)
	if recoverable(err) {
		// A source that the first cells do not resolve may be aliased to one that has no solution.
		if finer := r.resolveGuess(cells, r.residualAt(start)); len(finer) > len(cells) || finer[0].degree > cells[0].degree {
			s, err = r.first(finer, start, levels, given)
		}
	}
	if recoverable(err) && !o.First && !r.linear && !r.implicit && !r.algebraic() {
		if s = r.scatter(start); s != nil {
			err = nil
		}
	}
	if err != nil {
		return nil, err
	}
	if o.First || r.linear {
		return []*Solution{s}, nil
	}
	return r.deflate(s, r.constants(levels), o.Effort)
}

// first tries the start, then continuation from it, then other starts.
func (r *run) first(cells []*cell, start guess, levels []float64, given bool) (*Solution, error) {
	from := func(cells []*cell, g guess, most int) (*Solution, error) {
		p, err := r.solveOn(cells, nil, nil, g, newton{most: most})
		if err != nil {
			return nil, err
		}
		return r.adapt(p)
	}
	most := 12
	if given {
		cells, most = r.resolveGuess(cells, start), 0
	}
	viscous := slices.ContainsFunc(r.interior.variables, r.viscous)
	r.hasty = viscous && !given && !r.linear
	s, failure := from(cells, start, most)
	r.hasty = false
	_, open := errors.AsType[*nullity](failure)
	if !recoverable(failure) && !open || r.linear {
		return s, failure
	}
	m := r.newSlab(cells, nil, nil)
	if err := r.alwaysSingular(cells, levels, 1); err != nil {
		return nil, err
	}
	if !open && viscous && !r.degenerate(m, start) {
		// A thin layer of small amplitude hides below a loose accuracy, so a second try is more careful.
		for _, try := range [][2]float64{{max(r.goal.relative, 1e-3), 10}, {byDim[float64](r.dim, 1e-6, 1e-4, 1e-3), 2.5}} {
			p, err := r.continuation(cells, start, try[0], try[1])
			if err == nil {
				s, err = r.adapt(p)
			}
			if !recoverable(err) {
				return s, err
			}
			if p == nil && r.dim > 1 {
				break
			}
		}
	}
	for _, g := range append(r.shapes(m, levels), start) {
		if s, err := from(cells, g, 0); !recoverable(err) {
			return s, err
		}
	}
	if stalled, ok := errors.AsType[*stall](failure); ok {
		stalled.reason += ", from every start that was tried; a start nearer to a solution may help, if there is one"
	}
	return nil, failure
}
