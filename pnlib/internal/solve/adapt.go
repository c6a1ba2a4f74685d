package solve

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

const (
	// limit is the misfit below which the error is estimated.
	limit = 3.0
	// margin is the share of the tolerance that the estimated error may take.
	margin = 0.9
)

// progress watches an adaptive loop for stagnation.
type progress struct {
	first, best float64
	idle        int // rounds since the misfit last halved
	cells       int // at that time
	unresolved  int // rounds in a row in which smooth functions missed the equations
}

// stuck reports whether the misfit stays although the solution is resolved.
func (g *progress) stuck(d diagnosis) bool {
	tails := 0.0
	for _, s := range d.cells {
		tails += s.tail
	}
	g.first = max(g.first, d.total)
	if g.idle++; d.total < g.best/2 || g.best == 0 {
		g.best, g.idle, g.cells = d.total, 0, len(d.cells)
	}
	if g.unresolved++; math.Sqrt(tails) > 1e-4*d.total {
		g.unresolved = 0
	}
	return g.unresolved >= 3 && g.idle >= 2
}

// slow reports whether the misfit has long failed to halve, or halves only on far more cells.
func (g *progress) slow(d diagnosis) bool {
	return g.idle > 4 || len(d.cells) > 100 && d.total > g.first/30
}

// shortOf returns a piece's misfit as a share of its states' scale.
func (p *piece) shortOf(d diagnosis) float64 {
	return d.total * slices.Min(p.working) / slices.Max(p.scale)
}

// resolve refines the mesh of a steady problem until the misfit is below the limit, or else reports that it can go no further.
func (r *run) resolve(p *piece, how newton) (_ *piece, _ diagnosis, exhausted bool, _ error) {
	const patience = 16
	var watch progress
	for {
		if r.linear && (watch.best == 0 || watch.idle > 0) {
			if v, sigma := p.lin.weakest(); sigma < singular {
				return p, diagnosis{}, false, r.openError(p, v)
			}
		}
		d := r.diagnose(p)
		if waves := p.lin.waves(); waves > byDim[float64](r.dim, 2e4, 4e3, 300) {
			return p, d, false, &stall{fmt.Sprintf("the equation's solutions oscillate too fast: the domain holds about %.0e waves", waves), p, r.linear}
		}
		outlines, layered := r.resolveWaves(p)
		switch {
		case layered:
		case d.total <= limit:
			return p, d, false, nil
		// A singularity may leave a misfit for long, although the conditions agree.
		case watch.stuck(d) && (r.overdetermined() || !r.singularCorners()), watch.slow(d) && r.overdetermined() && p.shortOf(d) > 1e-4:
			if p.shortOf(d) < 1e-7 {
				return p, d, true, nil // this is rounding
			}
			return p, d, false, r.conflict(p, d)
		default:
			if watch.idle >= 2 {
				d.reassign()
			}
			outlines, layered = r.refine(p, d, limit)
		}
		if layered {
			watch.unresolved = 0
		}
		futile := watch.idle > patience || watch.idle > 3 && r.dim > 1 && len(outlines) > max(400, 10*watch.cells)
		if futile || !r.affordable(outlines) || slices.Equal(outlines, outlinesOf(p.cells)) {
			return p, d, true, nil
		}
		if r.thrifty() && r.strictness < 1 { // the misfit understates the error on a few large cells, and less so on many
			r.strictness = min(1, r.strictness*math.Sqrt(float64(len(outlines))/float64(len(p.cells))))
		}
		effort := how
		if r.hasty && p.shortOf(d) > 0.03 {
			effort.most = 3
		}
		if r.linear {
			r.in.known = p.lin
		}
		next, err := r.solveOn(r.build(outlines, p.cells), nil, p.slab, p.transfer(p.c), effort)
		if r.in.known = nil; recoverable(err) && p.shortOf(d) < 1e-7 {
			return p, d, true, nil // rounding keeps Newton's method from settling on finer cells
		}
		if err != nil {
			return p, d, false, err
		}
		p = next
	}
}

// adapt refines a solution of a steady problem until its estimated error meets the goal.
func (r *run) adapt(p *piece) (*Solution, error) {
	const mostChecks, mostDrifts = 12, 4
	r = new(*r)
	r.relate(p)
	before, deepen := math.Inf(1), false // the excess at the last check, and whether rings were then added at corners
	for checks, drifts := 1, 0; ; checks++ {
		var (
			d         diagnosis
			exhausted bool
			err       error
		)
		if p, d, exhausted, err = r.resolve(p, newton{}); err != nil {
			return nil, err
		}
		if r.unchecked && !exhausted {
			return r.solution([]*piece{p}).memoise(), nil
		}
		fine, err := r.finer([]*piece{p})
		if err != nil {
			return nil, err
		}
		// A null function that the mesh only approximates shows as a least singular value that falls with the degree.
		v, sigma := fine[0].lin.weakest()
		fine[0].sigma = sigma
		if sigma < 0.03 {
			_, coarse := p.lin.weakest()
			if sigma < coarse/2 {
				drifts++
			}
			if sigma < singular || drifts > mostDrifts {
				return nil, r.openError(fine[0], v)
			}
			if sigma < coarse/2 && !exhausted && slices.MaxFunc(fine[0].cells, byDegree).degree+r.rise() <= maxDegree {
				p = fine[0]
				continue
			}
		}
		excess := r.excess([]*piece{p}, fine)
		if exhausted {
			excess = max(excess, d.total*r.strictness/limit/10)
		}
		if r.goal.met(excess) || exhausted || checks >= mostChecks {
			return r.conclude([]*piece{p}, fine, excess, r.worstPlace(p, d))
		}
		// An error that a smaller misfit has not lowered comes from a strong singularity, whose own misfit understates it.
		// If further rings have not lowered it either, it lies elsewhere.
		deepen = excess > 0.7*before && (!deepen || excess < 0.97*before)
		if before = excess; deepen {
			if outlines := r.deepened(p); len(outlines) > len(p.cells) && r.affordable(outlines) {
				if p, err = r.solveOn(r.build(outlines, p.cells), nil, p.slab, p.transfer(p.c), newton{}); err != nil {
					return nil, err
				}
				continue
			}
		}
		if r.dim > 1 && r.singularCorners() && excess > 2*d.total/limit && checks <= 3 {
			r.pollution = limit * limit * 5 * excess / d.energy
			continue
		}
		r.strictness *= max(d.total/limit, 1e-3) * max(0.02, r.aim(0.65)/excess)
		if err := r.converge(p, newton{}); err != nil {
			return nil, err
		}
		r.probe(p)
	}
}

// aim returns the excess that a further pass should reach.
func (r *run) aim(usual float64) float64 {
	if r.thrifty() {
		return 2 * usual
	}
	return usual
}

// thrifty reports whether each digit is dear, and the error only has to stay below a posterior's width.
func (r *run) thrifty() bool { return r.dim == 3 && r.goal.accuracy == 0 && r.derivatives > 0 }

func byDegree(a, b *cell) int { return a.degree - b.degree }

func (r *run) worstPlace(p *piece, d diagnosis) string {
	worst := slices.MaxFunc(d.cells, func(a, b symptom) int { return cmp.Compare(a.square, b.square) })
	b := p.cells[max(0, slices.Index(d.cells, worst))].inner
	return ", mostly near " + r.place(b.centre())
}

// conclude returns a solution whose error is excess times the tolerance, unless that is too much.
func (r *run) conclude(pieces, fine []*piece, excess float64, where string) (*Solution, error) {
	last := pieces[len(pieces)-1]
	reached := excess * margin * slices.Max(last.tolerance)
	switch {
	case r.goal.accuracy > 0 && !(excess <= 1 && slices.Max(last.tolerance) <= r.goal.accuracy):
		return nil, &stall{fmt.Sprintf("the error stays near %.1g%s, above the accuracy of %.2g that is asked for; ask for less",
			max(reached, slices.Max(last.tolerance)), where, r.goal.accuracy), last, true}
	case !(r.goal.met(excess) || excess*r.goal.relative <= 0.03):
		return nil, &stall{fmt.Sprintf("the error stays near %.1g%s, on the largest mesh that is tried", reached, where), last, true}
	}
	s := r.solution(pieces)
	s.estimate = func() *estimate { return s.compare(fine) }
	s.memoise()
	return s, nil
}
