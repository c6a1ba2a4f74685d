package solve

import (
	"context"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// estimate is the difference between a solution and one of higher degree.
type estimate struct {
	*layout
	c     []float64 // nil if the finer solve failed
	floor []float64 // by state, the error that the difference does not show
	finer *Solution // if it is kept
}

func (s *Solution) solveFiner() *estimate {
	if s.pieces[0].scale == nil {
		return &estimate{layout: s.whole} // it was saved without one
	}
	fine, err := s.run(context.Background(), s.theta).finer(s.pieces)
	if err != nil {
		return &estimate{layout: s.whole}
	}
	return s.compare(fine)
}

func (s *Solution) compare(fine []*piece) *estimate {
	differences := make([]*piece, len(fine))
	for i, p := range s.pieces {
		differences[i] = &piece{slab: fine[i].slab, c: fine[i].less(fine[i].c, p.slab, p.c)}
	}
	whole, c := join(differences)
	vec.Scale(c, shortfall(s.pieces, fine), c)
	e := &estimate{layout: whole, c: c, floor: fine[len(fine)-1].floor(s.pieces[len(fine)-1])}
	if len(s.theta) > 0 && !s.system.marching {
		e.finer = s.run(context.Background(), s.theta).solution(fine).memoise()
	}
	return e
}

// Finer returns the solution that the error bar comes from. It is nil after a march, without inputs, or if that is one at another θ.
func (s *Solution) Finer() *Solution {
	if finer := s.estimate().finer; finer != nil && slices.Equal(finer.theta, s.theta) {
		return finer
	}
	return nil
}

// less returns the coefficients of a function less one on another mesh.
func (m *slab) less(c []float64, other *slab, own []float64) []float64 {
	carried := m.fill(other.transfer(own))
	copy(m.tail(carried), other.tail(own))
	return shifted(c, -1, carried)
}

// shortfall is the factor by which the difference from a finer solution falls short of the error. It
// is near 1 for smooth solutions. At a singularity a higher degree gains little, and the misfits show how little.
func shortfall(pieces, fine []*piece) float64 {
	var coarse, finer float64
	for i, p := range pieces {
		coarse, finer = coarse+p.misfit, finer+fine[i].misfit
	}
	const rounding = 1e-28
	return 1 / (1 - min(byDim[float64](pieces[0].dim, 0.75, 0.55, 0.55), math.Sqrt(finer/(coarse+rounding))))
}

// floor estimates, for each state, the error that a finer solution may share with a coarser one.
func (p *piece) floor(coarse *piece) []float64 {
	floor := p.rounding()
	if p.dim > 1 && !p.marching && len(p.series) == 0 {
		// Some share of the misfit falls on the function that the equations notice least, such as a constant under conditions on the flux.
		// It is the larger, the less the higher degree has gained.
		share, sigma := min(max(0.15, p.misfit/(coarse.misfit+1e-300)), 1), p.sigma
		if sigma == 0 {
			_, sigma = p.lin.weakest()
		}
		vec.Scale(floor, share*math.Sqrt(p.misfit)/max(sigma, singular), p.scale)
	}
	return floor
}

// rounding estimates, for each state, the error that comes from rounding the nodes of
// narrow cells, whose fluxes carry it far. The difference of two solutions is too erratic a sample of it.
func (p *piece) rounding() []float64 {
	const epsilon = 5e-17
	squared, space := make([]float64, p.States), borrow()
	defer space.release()
	for i := range p.lin.groups {
		g := &p.lin.groups[i]
		if g.cell >= 0 || p.dim > 1 || g.order == 0 || !p.interior.placed {
			continue
		}
		// The flux changes by the integral over the cell of each node's shift times the slope of the flux's derivative.
		cell := p.links[g.link].cells[0]
		k := p.cells[cell]
		noise := epsilon * math.Abs(k.middle(0)) * k.width(0) / math.Pow(g.wavenumber, float64(g.order))
		for state, unit := range g.units {
			if unit > 0 {
				space.reset()
				slope := p.atNodes(p.c, cell, expr.Variable{Unknown: state, Order: expr.Index{uint8(g.order + 2)}}, space)
				vec.Mul(slope, slope, k.interior.root)
				vec.Mul(slope, slope, k.interior.root)
				squared[state] += noise * noise * squares(slope)
			}
		}
	}
	vec.Sqrt(squared, squared)
	return squared
}

// finer solves again with higher degrees.
func (r *run) finer(pieces []*piece) ([]*piece, error) {
	fine := make([]*piece, len(pieces))
	var previous *piece
	for i, p := range pieces {
		var err error
		if previous, err = r.solveOn(r.raised(p), previous, nil, p.transfer(p.c), newton{}); err != nil {
			return nil, err
		}
		if fine[i] = previous; i > 0 {
			fine[i-1].lin = nil
		}
	}
	// In a lone cell with the symmetry of a square or a hexagon, two more degrees may add no function that the solution can use.
	if p := pieces[0]; r.dim > 1 && !r.marching && len(fine[0].cells) == 1 && p.misfit > 1e-24 && fine[0].misfit > p.misfit/2 {
		k := fine[0].cells[0]
		halves := r.halve(k.outline, k.inner, [3]bool{true, true, true})
		halved, err := r.solveOn(r.build(halves, nil), nil, nil, fine[0].transfer(fine[0].c), newton{})
		return []*piece{halved}, err
	}
	return fine, nil
}

// excess is the estimated error of a solution, or of its worst probe, in units of what is allowed.
func (r *run) excess(pieces, fine []*piece) (worst float64) {
	last, shortfall := pieces[len(pieces)-1], shortfall(pieces, fine)
	for probe := -1; probe < len(last.probes); probe++ {
		pick, tolerance := func(p *piece) []float64 { return p.c }, last.tolerance
		if probe >= 0 {
			pick, tolerance, shortfall = func(p *piece) []float64 { return p.probes[probe].c }, last.probes[probe].tolerance, 0.5
		}
		var total []spread
		for i, p := range pieces {
			total = fine[i].cumulative(fine[i].less(pick(fine[i]), p.slab, pick(p)), total)
		}
		for state, s := range total {
			worst = max(worst, shortfall*s.magnitude()/tolerance[state]/margin)
		}
	}
	return worst
}
