package solve

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// probe is the derivative of a piece along one direction in θ. A mesh that resolves
// the solution need not resolve its derivatives, least of all where the solution vanishes.
type probe struct {
	c, r               []float64
	total              []spread
	tolerance, working []float64
}

func (r *run) probe(p *piece) {
	p.probes = make([]*probe, len(r.directions))
	if len(p.probes) > 0 && !r.linear && p.norm(shifted(p.c, -1, p.lin.at), p.scale) > max(1e-3, r.derivatives/10) {
		if lin, err := p.linearise(r.ctx, p.c, p.earlier(), r.in, p.scale); err == nil {
			p.lin = lin
		}
	}
	p.fresh = r.derivatives > 0
	for i, direction := range r.directions {
		var before probe
		if p.previous != nil {
			before = *p.previous.probes[i]
		}
		residual := p.layOut(single(p.c), single(p.earlier()), func(at *patch, c dense.Matrix, space *scratch) [][]float64 {
			return r.directional(at, c, direction, space)
		})
		if before.c != nil {
			p.lin.addTies(residual, dense.Matrix{}, single(before.c))
		}
		change := p.lin.step(residual)
		p.lin.addTies(residual, change, dense.Matrix{})
		pr := &probe{c: change.Data, r: residual.Data, total: p.cumulative(change.Data, before.total), tolerance: make([]float64, r.States)}
		largest := 1e-140
		for state, s := range pr.total {
			largest = max(largest, s.magnitude()/p.lin.scale[state])
		}
		// Variances are of second order in the errors of the derivatives.
		share := cmp.Or(r.derivatives, min(0.03, max(0.01, math.Sqrt(r.goal.relative)/3)))
		for state, s := range pr.total {
			pr.tolerance[state] = share * max(s.magnitude(), 1e-3*largest*p.lin.scale[state])
		}
		pr.working = slices.Clone(pr.tolerance)
		for state := 0; state < r.States && r.expected != nil; state++ {
			pr.working[state] = max(pr.working[state], r.expected[1+i][state]/2)
		}
		vec.Scale(pr.working, max(r.strictness, 1e-6), pr.working)
		if r.derivatives > 0 { // the misfit of a rough input overstates its error, which the finer solve then checks
			vec.Scale(pr.working, 3, pr.working)
		}
		p.probes[i] = pr
	}
}

// probeDirections returns a rough random function for each input that is one, and a few sums of the scalars.
func (s *system) probeDirections(theta []float64) (directions [][]float64) {
	const mostScalar = 8
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // any fixed direction serves
	var scalars [][]float64
	for i, in := range s.Inputs {
		at, direction := s.offsets[i], make([]float64, len(theta))
		if in.Space == nil {
			if len(scalars) < mostScalar {
				scalars = append(scalars, direction)
			} else {
				direction = scalars[i%mostScalar]
			}
			direction[at] = math.Abs(theta[at]) + 1e-3*(1+random.Float64())
			continue
		}
		draw := dense.New(in.Space.Dim(), 1)
		for k, level := range in.Space.Levels() {
			draw.Data[k] = random.NormFloat64() * math.Exp2(-float64(level)*(float64(len(in.Axes))/2+0.5))
		}
		copy(direction[at:], in.Space.Expand(draw).Data)
		directions = append(directions, direction)
	}
	return append(directions, scalars...)
}

// directional returns the derivatives of a patch's values along a direction in θ.
func (r *run) directional(p *patch, c dense.Matrix, direction []float64, space *scratch) [][]float64 {
	out := space.vectors(len(p.form.exprs))
	for i := range out {
		out[i] = space.matrix(1, p.size()).Data
	}
	var slopes, changes [][]float64
	for i, t := range p.form.terms {
		if r.input(t.Variable) < 0 {
			continue
		}
		if slopes == nil {
			slopes, changes = r.slopes(p, c.Row(0), r.in.using(space)), r.arguments(p, dense.Matrix{Rows: 1}, inputs{theta: dense.Column(direction), scratch: space})[len(p.data):]
		}
		vec.MulAdd(out[t.row], slopes[i], changes[t.variable], out[t.row])
	}
	return out
}
