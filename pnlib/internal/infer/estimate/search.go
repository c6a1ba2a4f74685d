package estimate

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

const (
	// A search ends unfinished past this many modes that hold mass, or this many starts.
	maxModes, maxStarts = 48, 256
	// leastStarts are always tried, and startsAtOnce in parallel.
	leastStarts, startsAtOnce = 12, 4
	// descentSteps bound each descent on a stage.
	descentSteps = 50
)

// search looks for modes on a small space and a subsample, where many starts
// are cheap, and follows those that it finds through finer stages to the whole problem.
type search struct {
	ctx   context.Context
	model *model.Model
	whole laplace.Problem
	limit int // as laplace.Options.MaxIterations
}

// stage is a smaller problem that stands in for the whole.
type stage struct {
	laplace.Problem
	*search
	places []int   // of its coefficients among the whole problem's
	stride float64 // the number of rows that each of its own stands for
}

// candidate is a local minimum of a stage, with ξ in the whole problem's coordinates.
type candidate struct {
	xi  []float64
	phi float64
	// excess is how far it lay above the lowest on the stage before.
	excess float64
	// known is set if it stands for the first mode.
	known bool
}

// run returns the modes that hold mass, the heaviest first. The first mode may be nil.
func (s *search) run(first *laplace.Approximation, starts [][]float64) []*laplace.Approximation {
	stages := s.stages()
	var found []candidate
	var fits []*laplace.Approximation
	if first != nil {
		c, _ := stages[0].descend(first.Mode, nil, 0, 0)
		if c.known = true; c.xi != nil {
			found = append(found, c)
		}
		fits, starts = append(fits, first), append(starts, scaled(-1, first.Mode))
	}
	found, unfinished := stages[0].explore(found, starts)
	for _, next := range stages[1:] {
		found = next.follow(found)
	}
	last := stages[len(stages)-1]
	for _, c := range found {
		if c.known || len(laplace.Weighty(fits)) > maxModes || c.phi > found[0].phi+last.margin() {
			continue
		}
		fit, err := laplace.Fit(s.ctx, s.whole, laplace.Options{Start: c.xi, MaxIterations: s.limit})
		if err == nil && !slices.ContainsFunc(fits, func(other *laplace.Approximation) bool {
			return last.same(candidate{xi: fit.Mode, phi: fit.Objective}, candidate{xi: other.Mode, phi: other.Objective})
		}) {
			fits = laplace.Weighty(append(fits, fit))
		}
	}
	for _, fit := range fits {
		fit.Unfinished = unfinished || len(fits) > maxModes
	}
	return fits
}

// stages returns ever larger problems, of which the last is the whole.
func (s *search) stages() []stage {
	m, small := s.model, 40
	if m.Space.Axes() > 0 {
		small = max(small, 3*m.Space.Local())
	}
	stages := []stage{{s.whole, s, m.Space.Embed(m.Space), 1}}
	for {
		few := s.whole.Subsample(max(250, 8*m.Space.Dim()))
		if stride := float64(s.whole.Likelihood.Len()) / float64(few.Likelihood.Len()); m != s.model || stride > 2 {
			stages = slices.Insert(stages, 0, stage{few.On(m.Space), s, s.model.Space.Embed(m.Space), stride})
		}
		if m.Space.Dim() <= small {
			return stages
		}
		if m = m.Coarser(); m == nil {
			return stages
		}
	}
}

// margin is the height above the lowest mode within which another may hold mass: it may be wider, and the subsample errs.
func (s stage) margin() float64 { return 2*laplace.Negligible + float64(s.Dim())*s.stride }

func scaled(by float64, v []float64) []float64 {
	out := make([]float64, len(v))
	vec.Scale(out, by, v)
	return out
}

func (s stage) restrict(xi []float64) []float64 {
	out := make([]float64, len(s.places))
	for i, place := range s.places {
		out[i] = xi[place]
	}
	return out
}

// descend returns the minimum below a start, with some others deflated within a radius, and whether it converged.
// It may stop once Φ would fall by less than the slack. If it fails, the candidate is the last iterate, or has no ξ.
func (s stage) descend(start []float64, deflated []candidate, radius, slack float64) (candidate, bool) {
	o := laplace.Options{Start: s.restrict(start), MaxIterations: min(descentSteps, cmp.Or(s.limit, descentSteps)), Radius: radius}
	for _, c := range deflated {
		o.Deflate = append(o.Deflate, s.restrict(c.xi))
	}
	xi, phi, err := laplace.Descend(s.ctx, s.Problem, o, max(1e-3*s.stride, slack))
	if stuck, ok := errors.AsType[*laplace.ConvergenceError](err); ok && stuck.History != nil {
		xi, phi = stuck.Last, stuck.History[len(stuck.History)-1].Objective
	} else if err != nil {
		return candidate{}, false // a start that leads nowhere is no fault
	}
	c := candidate{xi: make([]float64, s.whole.Dim()), phi: phi, excess: math.Inf(1)}
	for i, place := range s.places {
		c.xi[place] = xi[i]
	}
	return c, err == nil
}

// same reports whether Φ is level between two minima.
func (s stage) same(a, b candidate) bool {
	level := func(phi float64) bool { return math.Abs(phi-a.phi) < 0.05*s.stride+1e-9*a.phi }
	if !level(b.phi) {
		return false
	}
	// With fewer data than unknowns the minima of a rough descent lie along a narrow, curved valley.
	near := math.Sqrt(vec.Distance2(s.whole.Theta(a.xi), s.whole.Theta(b.xi))) < 0.1*vec.Norm(s.whole.Theta(a.xi))
	if near && s.Likelihood.Len() < 2*s.Dim() && vec.Distance2(a.xi, b.xi) < 0.04 {
		return true
	}
	middle := scaled(0.5, s.restrict(a.xi))
	vec.Axpy(middle, 0.5, s.restrict(b.xi), middle)
	phi, _ := s.Gradient(middle)
	return level(phi)
}

// add puts a candidate among others, which are in the order of Φ, and reports whether it is new.
func (s stage) add(found []candidate, c candidate) ([]candidate, bool) {
	if at := slices.IndexFunc(found, func(other candidate) bool { return s.same(other, c) }); at >= 0 {
		found[at].known = found[at].known || c.known
		return found, false
	}
	at, _ := slices.BinarySearchFunc(found, c, func(a, b candidate) int { return cmp.Compare(a.phi, b.phi) })
	return slices.Insert(found, at, c), true
}

// explore descends from the starts with deflation, again and again while that leads to new minima; from the
// mirror image of each minimum; and from random functions. It goes on for several times as
// many starts as it took to find the last minimum, and reports if it had to stop before that.
func (s stage) explore(found []candidate, starts [][]float64) (_ []candidate, unfinished bool) {
	type start struct {
		xi      []float64
		deflate bool
	}
	var queue []start
	size := 0.0 // of θ where the operator's nonlinearity shows
	for _, xi := range starts {
		queue, size = append(queue, start{xi, true}), size+vec.Norm(s.whole.Theta(xi))/float64(len(starts))
	}
	tried, needed, random := 0, max(leastStarts, len(queue)+startsAtOnce), 0
	for ; (tried < needed || len(queue) > 0) && tried < maxStarts && s.countWithMass(found) <= maxModes && s.ctx.Err() == nil; tried += startsAtOnce {
		for ; len(queue) < startsAtOnce; random++ {
			queue = append(queue, start{xi: s.randomStart(random, size)})
		}
		batch, results := queue[:startsAtOnce], make([]candidate, startsAtOnce)
		par.For(startsAtOnce, func(_, k int) {
			var deflated []candidate
			if batch[k].deflate {
				deflated = found
			}
			// A descent that is slow still counts if it has come lower than any other.
			if c, converged := s.descend(batch[k].xi, deflated, size/2, 0); converged || found != nil && c.phi < found[0].phi-s.margin() {
				results[k] = c
			}
		})
		queue = queue[startsAtOnce:]
		for k, c := range results {
			fresh := c.xi != nil
			if fresh {
				found, fresh = s.add(found, c)
			}
			// A high minimum may be so only because the space is too coarse for it.
			switch weighty := fresh && c.phi < found[0].phi+s.margin(); {
			case weighty:
				needed = max(needed, 4*(tried+startsAtOnce))
			case !fresh || tried >= 4*leastStarts:
				continue
			}
			if queue = append(queue, start{xi: scaled(-1, c.xi)}); batch[k].deflate {
				queue = append(queue, batch[k])
			}
		}
	}
	return found, tried < needed/2 && s.ctx.Err() == nil && s.countWithMass(found) <= maxModes || s.countWithMass(found) > maxModes && s.Dim() == s.whole.Dim()
}

// countWithMass counts the minima that are low enough to hold mass, were they all as wide.
func (s stage) countWithMass(found []candidate) int {
	if at := slices.IndexFunc(found, func(c candidate) bool { return c.phi > found[0].phi+laplace.Negligible }); at >= 0 {
		return at
	}
	return len(found)
}

// randomStart returns draws from the prior, in turn as they are and scaled to multiples of a size of θ.
func (s stage) randomStart(number int, size float64) []float64 {
	xi := laplace.Normals(s.whole.Dim(), number, 1, 1).Data
	by := []float64{1, 2, 0.5, 4}[number/2%4]
	if number%2 == 0 && size > 0 {
		return scaled(by*size/vec.Norm(s.whole.Theta(xi)), xi)
	}
	return scaled(min(by, 2), xi)
}

// follow refines the minima of the stage before. It keeps those that are low, or come nearer to the lowest as the space grows.
func (s stage) follow(before []candidate) (found []candidate) {
	if !slices.ContainsFunc(before, func(c candidate) bool { return !c.known }) {
		return nil
	}
	// One that lay far above the lowest needs its height only roughly, unless it comes down.
	const rough, far = 1e-3, 4
	results, lowest := slices.Clone(before), math.Inf(1)
	par.For(len(before), func(_, k int) {
		results[k], _ = s.descend(before[k].xi, nil, 0, rough*max(0, before[k].phi-before[0].phi-far*s.margin()))
	})
	for _, c := range results {
		if c.xi != nil {
			lowest = min(lowest, c.phi)
		}
	}
	par.For(len(before), func(_, k int) {
		excess := before[k].phi - before[0].phi
		if c := results[k]; c.xi != nil && excess > far*s.margin() && c.phi < lowest+far*s.margin() {
			results[k], _ = s.descend(c.xi, nil, 0, 0)
		}
		results[k].known, results[k].excess = before[k].known, excess
	})
	for _, c := range results {
		if c.xi != nil {
			found, _ = s.add(found, c)
		}
	}
	return slices.DeleteFunc(slices.Clone(found), func(c candidate) bool {
		excess := c.phi - found[0].phi
		return !c.known && excess > s.margin() && excess > 0.8*c.excess
	})
}
