package solve

import (
	"context"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
)

// run is one call of the solver.
type run struct {
	*system
	ctx  context.Context //nolint:containedctx // a run lives within one call
	in   inputs
	goal goal
	// strictness is the share of the tolerance that the misfit is held to.
	strictness float64
	// peak is the size of each state over a whole march, once that is known. Where a state is smaller its errors may yet grow with it.
	peak []float64
	// expected holds the tolerances over a whole march, as far as they are known: of the solution, then of each probe.
	expected [][]float64
	// pollution, once an error has proved far larger than its misfit, is the share of the energy that counts as misfit.
	pollution float64
	// hasty gives up early on a mesh far too coarse for the solution, since continuation is then the quicker way.
	hasty bool
	// unchecked trusts the misfit.
	unchecked bool
	// room is the share of the largest affordable mesh that may be used.
	room        float64
	iterations  int         // the user's limit, or 0
	directions  [][]float64 // in θ, along which derivatives are to be resolved too
	derivatives float64     // the relative error allowed in those, or 0 for the usual
}

func (s *system) newRun(ctx context.Context, theta []float64, o Options) *run {
	r := &run{system: s, ctx: ctx, in: inputs{theta: dense.Column(theta)}, goal: goal{o.Accuracy, o.Relative}, iterations: o.MaxIterations,
		strictness: 1, room: 1, unchecked: o.Unchecked, derivatives: o.Derivatives}
	if o.Accuracy > 0 || o.Relative <= 0 {
		r.goal.relative = byDim[float64](s.dim, 1e-8, 1e-5, 1e-3)
	}
	r.directions = s.probeDirections(theta)
	return r
}

// goal is the accuracy wanted: absolute if that is positive.
type goal struct{ accuracy, relative float64 }

// met reports whether an error of some multiple of the tolerance will do. A relative goal is only aimed at.
func (g goal) met(excess float64) bool { return excess <= 1 || g.accuracy == 0 && excess <= 2 }

// tolerance returns the error allowed in each state.
func (g goal) tolerance(spreads []spread, scale []float64) []float64 {
	tolerance := make([]float64, len(spreads))
	for state, s := range spreads {
		size := s.magnitude()
		switch {
		case g.accuracy > 0:
			tolerance[state] = g.accuracy
		case size < 1e-6*scale[state]:
			tolerance[state] = g.relative * scale[state]
		default:
			tolerance[state] = g.relative * max(s.variation(), 1e-6*size)
		}
		tolerance[state] = max(tolerance[state], 2e-14*size, 1e-140)
	}
	return tolerance
}

// relate expresses an absolute accuracy as a share of a solution's size, by which degrees are chosen.
func (r *run) relate(p *piece) {
	if r.goal.accuracy > 0 {
		size := slices.Max(goal{relative: 1}.tolerance(p.total, p.scale))
		r.goal.relative = min(max(r.goal.accuracy/size, 1e-14), 1e-2)
	}
}

// piece is a solution on one slab.
type piece struct {
	*slab
	c        []float64
	previous *piece
	// Newton's method leaves these. The linearisation may be at an earlier iterate.
	lin        *linearisation
	r          []float64
	total      []spread // of this piece and all before it
	tolerance  []float64
	working    []float64 // the tolerance for Newton's method and the misfit
	misfit     float64   // the sum of squares, in the states' scales
	sigma      float64   // the misfit of the weakest function, or 0 if that is not yet known
	probes     []*probe
	scale      []float64 // of the states
	fresh      bool      // the linearisation is at c
	unresolved bool      // its misfit stays, on the narrowest cells
}

// earlier returns the coefficients of the piece before, if any.
func (p *piece) earlier() []float64 {
	if p.previous == nil {
		return nil
	}
	return p.previous.c
}

// cumulative adds a function's spreads on a slab to those before it, if any.
func (m *slab) cumulative(c []float64, before []spread) []spread {
	total := m.spreads(c, m.States)
	for state, s := range before {
		total[state] = s.plus(total[state])
	}
	return total
}

func (r *run) setTolerance(p *piece) {
	own := p.spreads(p.c, r.States)
	p.total, p.scale = slices.Clone(own), p.lin.scale
	for state := 0; state < r.States && p.previous != nil; state++ {
		p.total[state] = p.previous.total[state].plus(own[state])
	}
	p.tolerance, p.working = r.goal.tolerance(p.total, p.scale), make([]float64, r.States)
	for state, tolerance := range p.tolerance {
		size := own[state].magnitude()
		if r.expected != nil && r.dim > 1 {
			tolerance = max(tolerance, r.expected[0][state]/2)
		}
		if r.peak != nil && r.peak[state] > 0 {
			tolerance *= min(1, max(size/r.peak[state], byDim[float64](r.dim, 1e-12, 0.03, 0.1)))
		}
		p.working[state] = max(r.strictness*tolerance, 2e-14*size, 1e-140)
	}
}

// solveOn solves on the given cells, from a guess. It may reuse the faces of an old slab.
func (r *run) solveOn(cells []*cell, previous *piece, old *slab, g guess, how newton) (*piece, error) {
	var before *slab
	if previous != nil {
		before = previous.slab
	}
	p := &piece{slab: r.newSlab(cells, before, old), previous: previous}
	p.c = p.fill(g)
	if err := r.converge(p, how); err != nil {
		return p, err
	}
	p.misfit = p.lin.misfit(p.r, p.scale, nil)
	r.probe(p)
	return p, nil
}
