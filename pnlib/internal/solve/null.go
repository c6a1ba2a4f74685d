package solve

import (
	"cmp"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// singular is the misfit, beside its own size, below which a function counts as a null function.
const singular = 1e-11

// weakest returns the function of unit size that the homogeneous equations notice least, by inverse iteration, and its misfit.
func (l *linearisation) weakest() (v []float64, sigma float64) {
	if !slices.ContainsFunc(l.locals, func(loc local) bool { return loc.dependent == nil }) {
		// The equations themselves are dependent, so every cell has a null function of its own.
		for _, loc := range l.locals {
			v = append(v, loc.dependent...)
		}
		return v, 0
	}
	if l.free == 0 {
		return nil, 1
	}
	y := dense.New(1, l.free)
	for i := range y.Data {
		y.Data[i] = math.Sin(float64(i*i) + 1) // irregular, and the same every time
	}
	for round := 0; ; round++ {
		c := dense.New(1, l.size)
		l.addKernels(c, y)
		v = c.Data
		if vec.Scale(v, 1/l.norm(v, l.scale), v); round == 2 {
			break
		}
		y = l.squares.solve(l.squares.solveT(l.restrict(single(l.weigh(v)))))
	}
	r := dense.New(1, l.length)
	l.addTies(r, single(v), dense.Matrix{})
	square, steepest := 0.0, 1.0
	for _, g := range l.groups {
		if unit := vec.Dot(g.units, l.scale); unit > 0 && g.weight > 0 {
			square += squares(r.Data[g.at:][:g.size]) / unit / unit
		}
		if g.cell < 0 {
			steepest = max(steepest, l.links[g.link].amplification(0, &g))
		}
	}
	// High derivatives amplify the rounding errors of a null function.
	if sigma = math.Sqrt(square); sigma < min(1e-15*steepest, 1e-9) {
		sigma = 0
	}
	return v, sigma
}

// weigh multiplies coefficients by the mass matrix of the states in their own scales.
func (l *linearisation) weigh(c []float64) []float64 {
	out := make([]float64, len(c))
	for i, k := range l.cells {
		for state, scale := range l.scale {
			own, moments := l.own(out, i)[state*k.basis:][:k.basis], k.moments(l.own(c, i), state)
			if k.whole {
				copy(own, moments)
			} else {
				dense.DotsAdd(single(own), single(moments), k.interior.mass)
			}
			vec.Scale(own, k.volume/l.volume/scale/scale, own)
		}
	}
	return out
}

// alwaysSingular returns an error if the linearisations at arbitrary functions of several heights are all
// singular. One would not do, since a steep nonlinearity in small units leaves slopes that span the range of numbers.
func (r *run) alwaysSingular(cells []*cell, levels []float64, tries int) (first error) {
	for _, height := range []float64{1, 1e-3, 1e-6} {
		err := r.singularAt(cells, levels, height, tries)
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return first
}

// singularAt returns an error if the linearisation at an arbitrary function near the
// levels has a null function, or if one emerges as the degree is raised some times.
func (r *run) singularAt(cells []*cell, levels []float64, height float64, tries int) error {
	arbitrary := r.fromValues(func(state int, x [][]float64, out []float64) {
		clear(out)
		for a, xi := range r.bounds.reference(x) {
			for i, v := range xi {
				out[i] += (1 + 0.3*v + 0.1*float64(a+state+1)*v*v) / float64(r.dim)
			}
		}
		vec.Affine(out, height*cmp.Or(levels[state], 1), out, (1-height)*levels[state])
	})
	outlines, last := outlinesOf(cells), 0.0
	for try := range tries {
		p := &piece{slab: r.newSlab(r.build(outlines, cells), nil, nil)}
		p.c = p.fill(arbitrary)
		var err error
		if p.lin, err = p.linearise(r.ctx, p.c, nil, r.in, nil); err != nil {
			break
		}
		v, sigma := p.lin.weakest()
		// Only an exact null function can be closed, and on a line refinement finds that.
		if sigma < singular || try == 2 && sigma < last/3 && (r.dim > 1 || !r.linear) {
			return r.openError(p, v)
		}
		for i := range outlines {
			outlines[i].degree += byDim(r.dim, 8, 4, 2)
		}
		if try > 0 && sigma > last/3 || !r.affordable(outlines) {
			break
		}
		last = sigma
	}
	return r.ctx.Err()
}

// nullity is an OpenError with what it takes to close the problem.
type nullity struct {
	*OpenError
	state  int        // that the null function moves the most
	peak   [3]float64 // where it does
	sloppy bool       // it moves the last multiplier, so no solvability condition calls for that
}

func (r *run) openError(p *piece, v []float64) error {
	e, spreads := &nullity{}, p.spreads(v, r.States)
	for state, s := range spreads {
		if s.magnitude()/p.lin.scale[state] > spreads[e.state].magnitude()/p.lin.scale[e.state] {
			e.state = state
		}
	}
	if last := len(r.sources) - 1; last >= 0 {
		e.sloppy = math.Abs(p.own(v, 0)[r.States*p.cells[0].basis+last]) > 1e-6*p.lin.multiplierScale(last)
	}
	x := r.Domain.Grid(400)
	for i, at := range x[r.dim-1] {
		x[r.dim-1][i] = min(at, p.tree.nodes[1].hi[r.dim-1]) // a slab may end early
	}
	values := make([]float64, len(x[0]))
	p.evaluate(v, e.state, expr.Index{}, x, values)
	peak := 0
	for i, value := range values {
		if math.Abs(value) > (1+1e-6)*math.Abs(values[peak]) {
			peak = i
		}
	}
	for a := range x {
		e.peak[a] = x[a][peak]
	}
	vec.Scale(v, math.Copysign(1/spreads[e.state].magnitude(), values[peak]), v)
	e.OpenError = &OpenError{Null: p.functions(r.system, v), Sides: r.lacking(), unknown: r.name(e.state), shape: "any constant"}
	if s := spreads[e.state]; s.variation() > 1e-6*s.magnitude() {
		e.shape = "any multiple of a function that " + r.signChanges(values) + "peaks at " + r.place(e.peak)
	}
	return e
}

// signChanges describes values along a line.
func (s *system) signChanges(values []float64) string {
	changes := 0
	for i := 1; i < len(values) && s.dim == 1; i++ {
		if values[i]*values[i-1] < 0 {
			changes++
		}
	}
	switch changes {
	case 0:
		return ""
	case 1:
		return "changes sign once and "
	}
	return "changes sign " + number(float64(changes)) + " times and "
}
