package solve

import (
	"errors"
	"fmt"
	"math"
)

// newton says how to iterate.
type newton struct {
	// stationary asks for a point where a fresh linearisation takes no step. That depends smoothly on θ and not on the start.
	stationary bool
	scale      []float64 // of the states, if it is to stay fixed
	most       int       // linearisations
	least      float64   // the least share of a step that is tried, if it is not the usual
}

// iterate is a point with its residual, and the step that the current linearisation takes from it.
type iterate struct {
	c, r, step []float64
	size       float64 // of the step
}

func (r *run) iterateAt(p *piece, c, residual []float64) iterate {
	if residual == nil {
		residual = p.residual(single(c), single(p.earlier()), r.in).Data
	}
	step := p.lin.step(single(residual)).Data
	return iterate{c, residual, step, p.norm(step, p.lin.scale)}
}

// settled reports whether a step is small beside the tolerance, or beside the error that the mesh leaves.
func (r *run) settled(p *piece, it iterate, how newton) bool {
	p.c, p.r = it.c, it.r
	r.setTolerance(p)
	size := p.norm(it.step, p.working)
	if how.stationary {
		return size <= 1e-3 || it.size < 1e-13
	}
	return size <= 0.02 || it.size < 0.01 && size <= 0.02*math.Sqrt(p.lin.misfit(it.r, p.working, nil))
}

// converge runs a damped Gauss–Newton method from p.c, with Deuflhard's natural
// monotonicity test. It keeps a linearisation for as long as that contracts well.
func (r *run) converge(p *piece, how newton) error {
	const (
		usual    = 40
		rounding = 1e-10
	)
	if how.most == 0 {
		how.most = usual
	}
	var residual []float64
	damping, steps, origin := 1.0, 0, math.Sqrt(squares(p.c))
	for round := range how.most {
		if p.lin == nil || round > 0 || !r.constant || p.lin.blank {
			lin, err := p.linearise(r.ctx, p.c, p.earlier(), r.in, how.scale)
			if errors.Is(err, errUndefined) {
				return &stall{reason: r.undefined(p), at: p}
			} else if err != nil {
				return err
			}
			p.lin = lin
		}
		it := r.iterateAt(p, p.c, residual)
		if !finite(it.size) {
			return &stall{reason: r.undefined(p), at: p}
		}
		if r.settled(p, it, how) && (round > 0 || it.size < rounding) {
			// However short, the step removes a guess's noise, which high derivatives on narrow cells turn into a misfit.
			if p.c = shifted(it.c, 1, it.step); round == 0 && !how.stationary {
				p.r = p.residual(single(p.c), single(p.earlier()), r.in).Data
			}
			return nil
		}
		var next iterate
		if next, damping = r.damp(p, it, min(1, 8*damping), round, how); damping == 0 {
			if it.size < rounding {
				return nil
			}
			return &stall{reason: "Newton's method stalled", at: p}
		}
		if p.lin.blank && squares(next.c) > underflow {
			if r.States > 1 {
				p.c, residual = next.c, next.r
				continue
			}
			// The scale of a single state is a common factor of the weights, which only the misfit's energy notices.
			scale := p.lin.stateScales(next.c, nil, [3]float64{})
			for i := range p.lin.groups {
				p.lin.groups[i].weight /= scale[0]
			}
			p.lin.scale, it.size, next.size = scale, it.size/scale[0], next.size/scale[0]
		}
		for chords := 0; ; chords++ {
			steps++
			if !r.linear && squares(next.c) < 1e-8*squares(p.lin.at) {
				break // the linearisation's scales, and with them the tolerance, are far too large for this point
			}
			if r.settled(p, next, how) && damping == 1 || r.linear && chords == 2 {
				if how.stationary && !r.linear {
					break
				}
				p.c = shifted(next.c, 1, next.step)
				return nil
			}
			if steps == r.iterations && !r.linear {
				return &stall{fmt.Sprintf("Newton's method had not settled after %d iterations; allow more", steps), p, true}
			}
			// An early chord that looks short in the states may yet carry a derivative over to another root.
			if !r.linear && (damping < 1 || next.size > 0.25*it.size || r.implicit && round < 3) {
				break
			}
			after := r.iterateAt(p, shifted(next.c, 1, next.step), nil)
			if !r.linear && !(after.size < next.size) {
				break
			}
			it, next = next, after
		}
		p.c, residual = next.c, next.r
		// No relative tolerance is ever met on the way to zero.
		if size := math.Sqrt(squares(p.c)); size < 1e-9*origin {
			p.c, residual, origin = make([]float64, len(p.c)), nil, 0
		}
	}
	return &stall{reason: "Newton's method did not settle", at: p}
}

// damp returns the first point along a step from which the next step is shorter, and the share of the step taken, or 0.
func (r *run) damp(p *piece, it iterate, share float64, round int, how newton) (iterate, float64) {
	least := 1e-4
	if round == 0 {
		least = 1e-8
	}
	for share > max(least, how.least) {
		next := r.iterateAt(p, shifted(it.c, share, it.step), nil)
		if r.linear || next.size <= (1-share/4)*it.size || share == 1 && p.norm(next.step, p.working) <= 1e-3 {
			return next, share
		}
		best := it.size * share * share / 2 / p.norm(shifted(next.step, share-1, it.step), p.lin.scale)
		if !finite(best) {
			best = share / 4
		}
		share = min(share/2, max(best, share/10))
	}
	return it, 0
}
