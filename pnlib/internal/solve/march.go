package solve

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
)

// integrate marches with ever tighter limits on each step until the estimated error meets the goal.
func (r *run) integrate(start guess) (*Solution, error) {
	const mostPasses = 6
	r = new(*r)
	var best func() (*Solution, error) // from the last pass that got through
	for pass := 1; ; pass++ {
		pieces, growth, err := r.march(start)
		stop, stalled := errors.AsType[*stall](err)
		if stalled && best != nil {
			return best()
		}
		if stalled && r.dim > 1 && r.goal.accuracy == 0 && r.goal.relative < 2e-3 && strings.HasPrefix(stop.reason, tooShort) && !r.quasilinear() {
			r.goal.relative, r.expected, pass = min(r.goal.relative*20, 4e-3), nil, pass-1 // a relative goal is only aimed at
			continue
		}
		if stalled && growth > 5 && r.strictness == 1 && len(pieces) > 0 {
			// What blew up may be the errors of early steps, on an unstable state.
			r.strictness = max(math.Exp(3-growth), 1e-5)
			continue
		}
		if err != nil {
			return nil, err
		}
		if r.unchecked {
			return r.solution(pieces).memoise(), nil
		}
		fine, err := r.finer(pieces)
		last, excess := pieces[len(pieces)-1], 1e3 // if the finer solution has left this one altogether
		hopeless := pass == mostPasses || r.strictness*slices.Min(last.tolerance) < 1e-14*last.total[0].magnitude()
		if unresolved(pieces) && err == nil { // the derivatives are as good as they get
			last.probes, hopeless = nil, true
		}
		if err == nil {
			reached, then := r.excess(pieces, fine), *r
			excess, best = reached, func() (*Solution, error) { return then.conclude(pieces, fine, reached, "") }
			if r.goal.met(excess) || hopeless {
				return best()
			}
		} else if hopeless || !recoverable(err) {
			return nil, err
		}
		// A near miss of a stable PDE does not come from its small beginnings, which are dear to resolve.
		if r.expect(last); r.peak == nil && (r.dim == 1 || growth > 1 || excess > 10) {
			for _, s := range last.total {
				r.peak = append(r.peak, s.magnitude())
			}
			excess = min(excess, 100)
		}
		factor := max(1e-4, r.aim(byDim(r.dim, 0.3, 0.55, 0.55))/excess)
		if r.thrifty() && pass == 1 { // the misfit understates the error on a few large cells, and less so on many
			factor = math.Sqrt(factor)
		}
		r.strictness *= factor
	}
}

// expect takes the tolerances of a piece for those of the whole march. The first
// steps would otherwise be held to a share of what little has happened by then.
func (r *run) expect(p *piece) {
	r.expected = [][]float64{p.tolerance}
	for _, pr := range p.probes {
		r.expected = append(r.expected, pr.tolerance)
	}
}

// march solves an initial-value problem slab by slab. It also returns the logarithm of the most that a reaction amplifies errors.
func (r *run) march(start guess) (pieces []*piece, growth float64, err error) {
	var (
		axis      = r.dim - 1
		degree, _ = r.degrees()
		previous  *piece
		memory    []float64 // used up to each piece
		used      float64
	)
	outlines, step := r.firstOutlines(outline{box: r.bounds, degree: degree}), r.bounds.width(axis)
	for now := r.bounds.lo[axis]; now < r.bounds.hi[axis]; now = previous.cells[0].hi[axis] {
		if previous != nil {
			start = previous.continued()
		}
		var d diagnosis
		if previous, d, err = r.advance(outlines, previous, start, now, &step); err != nil {
			return pieces, growth, err
		}
		growth += previous.lin.growth() * previous.cells[0].width(axis)
		for _, k := range previous.cells {
			used += float64(20*k.unknowns + 500)
		}
		if pieces, memory = append(pieces, previous), append(memory, used); r.tooDear(pieces, memory) || r.crawling(pieces) {
			if r.overdetermined() {
				return nil, 0, r.conflict(previous, d)
			}
			return pieces, growth, &stall{tooShort + r.moment(now) +
				"; the solution may have a shock, oscillate fast or be unstable there, and less accuracy may do", previous, true}
		}
		outlines, previous.lin = r.coarsen(previous, d), nil
	}
	return pieces, growth, nil
}

const tooShort = "the steps stay too short to reach the end from "

// tooDear reports whether a march has run out of memory, or is bound to at the power of time by which that has lately grown.
// The forecast comes sooner for a goal that may be relaxed, since a wrong one then costs only some digits.
func (r *run) tooDear(pieces []*piece, memory []float64) bool {
	const most = 6e7 // numbers
	last, axis, begun, slack := len(pieces)-1, r.dim-1, 0.15, 30.0
	if r.goal.accuracy == 0 {
		begun, slack = 0.03, 1
	}
	if r.dim == 1 || last < 20 || memory[last] < begun*most || memory[last] > most {
		return memory[last] > most
	}
	elapsed := func(i int) float64 { return (pieces[i].cells[0].hi[axis] - r.bounds.lo[axis]) / r.bounds.width(axis) }
	power := min(1, math.Log(memory[last]/memory[last/2])/math.Log(elapsed(last)/elapsed(last/2)))
	return memory[last]/math.Pow(elapsed(last), power) > slack*most
}

// crawling reports whether the steps have stopped growing, far below any length that would reach the end.
func (r *run) crawling(pieces []*piece) bool {
	last, axis, window, mostSteps := len(pieces)-1, r.dim-1, 15, 1e4
	if r.dim == 1 {
		window, mostSteps = 1000, 3e5
	}
	if last < 2*window {
		return false
	}
	at := func(back int) float64 { return pieces[last-back].cells[0].hi[axis] }
	recent, earlier := at(0)-at(window), at(window)-at(2*window)
	return recent < 1.2*earlier && r.bounds.hi[axis]-at(0) > mostSteps*max(recent, earlier/10)/float64(window)
}

// continued is the guess that holds a piece's last values.
func (p *piece) continued() guess {
	axis := p.dim - 1
	return p.fromValues(func(state int, x [][]float64, out []float64) {
		x = slices.Clone(x)
		x[axis] = slices.Repeat([]float64{p.cells[0].hi[axis]}, len(out))
		p.evaluate(p.c, state, expr.Index{}, x, out)
	})
}

// stepEnd shortens a step so that it ends on the next interface, on a knot of the inputs, or before a sliver would be left.
func (s *system) stepEnd(now, step float64) float64 {
	axis := s.dim - 1
	stop := s.bounds.hi[axis]
	for _, in := range s.Interfaces {
		if in.Axis == axis && in.At > now {
			stop = min(stop, in.At)
		}
	}
	if h := s.knotSpacing(axis); s.knots[axis] > 1 {
		passed := math.Floor((now-s.bounds.lo[axis])/h + 1e-6)
		reach := math.Floor((now + min(step, s.mostKnots()*h) - s.bounds.lo[axis]) / h * (1 + 1e-9))
		if knot := s.bounds.lo[axis] + h*max(reach, passed+1); knot < stop-1e-6*h {
			stop = knot
		}
	}
	switch left := stop - now; {
	case left <= 1.05*step:
		return stop
	case left < 2*step:
		return now + left/2
	}
	return now + step
}

// advance takes one step, shortening it and refining its cells until its misfit is below the limit. It proposes the next step's length.
func (r *run) advance(outlines []outline, previous *piece, start guess, now float64, step *float64) (*piece, diagnosis, error) {
	const mostAttempts = 200
	var (
		axis  = r.dim - 1
		old   = &piece{slab: &slab{}}
		from  = start
		watch progress
	)
	for attempt := range mostAttempts {
		end := r.stepEnd(now, *step)
		if !(end > now) {
			break
		}
		for i := range outlines {
			outlines[i].lo[axis], outlines[i].hi[axis] = now, end
		}
		p, err := r.solveOn(r.build(outlines, old.cells), previous, old.slab, from, newton{most: 8})
		shortest := !r.divisible(outlines[0].box, axis)
		if err != nil {
			if !recoverable(err) || shortest && previous == nil {
				return nil, diagnosis{}, err
			}
			if shortest {
				break
			}
			*step, from = (end-now)/4, start
			continue
		}
		if previous == nil && r.linear {
			if v, sigma := p.lin.weakest(); sigma < singular {
				return nil, diagnosis{}, r.openError(p, v)
			}
		}
		if r.expected == nil {
			r.expect(p)
			r.relate(p)
		}
		if r.dim > 1 && p.lin.backwards() {
			return nil, diagnosis{}, &stall{"the diffusion runs backwards in time, which makes the problem ill-posed; check its sign", p, true}
		}
		d := r.diagnose(p)
		allowed := r.damping(end) * math.Sqrt(max((end-now)/r.bounds.width(axis), 0.03))
		inTime := r.splitMisfit(p, &d, allowed)
		factor := math.Pow(0.4*allowed/inTime, 1/float64(p.cells[0].degree))
		if math.IsNaN(factor) { // the misfit of a state that has all but vanished can overflow
			if *step, from = (end-now)/4, start; shortest {
				break
			}
			continue
		}
		if d.total <= allowed && inTime <= allowed {
			if r.dim > 1 && factor > 1 {
				factor *= math.Sqrt(factor) // fine structure mostly dies out as the steps go on
			}
			*step = max(end-now, min(*step, 2*(end-now))) * min(max(factor, 0.7), 4)
			return p, d, nil
		}
		if stuck := watch.stuck(d); r.overdetermined() && (stuck || watch.idle > 8) {
			return nil, d, r.conflict(p, d)
		}
		if r.dim > 1 && watch.idle > 20 {
			break
		}
		refined := outlinesOf(p.cells)
		if inSpace := math.Sqrt(max(0, d.total*d.total-inTime*inTime)); inSpace > 0.6*allowed && inSpace > 0.3*inTime {
			refined, _ = r.refine(p, d, 0.6*allowed)
		}
		unchanged := slices.Equal(refined, outlinesOf(p.cells))
		if unchanged && r.jumps && inTime < 0.8*d.total {
			p.unresolved, *step = true, (end-now)*min(2, math.Sqrt(0.64*d.total/inTime))
			return p, d, nil
		}
		if unchanged || inTime > max(0.6*allowed, 0.3*d.total) {
			if shortest && unchanged {
				break
			}
			if attempt >= 3 {
				factor = min(factor, 0.3) // the error falls more slowly than a smooth solution's would
			}
			*step = (end - now) * min(max(factor, 0.15), 0.7)
		}
		if !r.affordable(refined) {
			return nil, d, &stall{"the solution needs too many cells at " + r.moment(now) + "; it may have a shock, or less accuracy may do", p, true}
		}
		for i := 0; i < len(refined) && previous == nil && attempt == 0; i++ {
			first, _ := r.degrees()
			refined[i].degree += first - p.cells[0].degree
		}
		outlines, old, from = refined, p, p.transfer(p.c)
		if p.shortOf(d) > 0.01 {
			from = start
		}
	}
	if previous == nil {
		previous = old
	}
	return nil, diagnosis{}, &stall{"the steps shrink to nothing at " + r.moment(now) + ", where the solution blows up or stops being smooth", previous, true}
}

// damping is the factor by which the steps of a diffusion may err more, since their errors die out,
// and soonest those of the early, fine structure.
func (s *system) damping(now float64) float64 {
	for state, orders := range s.normal {
		if s.dim == 1 || orders[s.dim-1] > 1 || orders[0] == 0 || orders[0]%2 == 1 || s.orders[state]%2 == 1 {
			return 1
		}
	}
	axis := s.dim - 1
	since := s.bounds.lo[axis]
	for _, in := range s.Interfaces {
		if in.Axis == axis && in.At < now {
			since = max(since, in.At)
		}
	}
	return 2 * float64(axis) * math.Pow((now-since)/s.bounds.width(axis), -0.15)
}

// splitMisfit returns the part of the misfit that a shorter step would mend, and leaves the rest in the cells' symptoms.
func (r *run) splitMisfit(p *piece, d *diagnosis, allowed float64) float64 {
	square := 0.0
	for i := range d.cells {
		s := &d.cells[i]
		square += s.square * s.axes[r.dim-1]
		s.square *= 1 - s.axes[r.dim-1]
	}
	// A long step damps growth. Where the solution is far below the tolerance,
	// only the misfit beside the solution's own size shows that.
	own := make([]float64, r.States)
	for state, s := range p.spreads(p.c, r.States) {
		own[state] = max(1e-4*s.magnitude(), 1e-4*p.lin.scale[state], 1e-12*p.working[state])
		if p.previous != nil {
			own[state] = max(own[state], 1e-4*p.previous.spreads(p.previous.c, r.States)[state].magnitude())
		}
	}
	jump := 0.0
	if r.dim == 1 {
		p.lin.misfit(p.r, own, func(g *group, square float64) {
			if g.cell < 0 {
				jump += square
			}
		})
	}
	return max(math.Sqrt(square), allowed*math.Sqrt(jump), 1e-300)
}

// coarsen merges families whose misfit would stay small on their parent.
func (r *run) coarsen(p *piece, d diagnosis) (outlines []outline) {
	first, _ := r.degrees()
	target := math.Pow(r.damping(p.cells[0].hi[r.dim-1]), 2) * 0.03 / 4 / float64(len(p.cells))
	for i := 0; i < len(p.cells); {
		o, count, tail := p.cells[i].outline, 0, 0.0
		for ; i+count < len(p.cells) && p.cells[i+count].parent == o.parent && o.parent != nil; count++ {
			tail += d.cells[i+count].square
		}
		if count == 2 && o.parent.members == 2 && tail*math.Pow(4, float64(o.degree-1)) < target {
			o.box, o.parent, o.degree = o.parent.box, o.parent.parent, max(o.degree, p.cells[i+1].degree)
			i++
		} else if o.degree > first && 100*d.cells[i].square < target {
			o.degree--
		}
		o.lower = 0
		outlines = append(outlines, o)
		i++
	}
	return outlines
}
