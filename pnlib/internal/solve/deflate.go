package solve

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/deflate"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// search looks for further solutions on one coarse mesh, by Newton's method
// with the known ones deflated (Farrell, Birkisson and Funke, 2015), and by descents.
type search struct {
	*run
	exact  *run // at the accuracy that is asked for
	mesh   *slab
	known  [][]float64 // roots on the mesh, spurious ones too
	budget int         // of linearisations
	// solutions have been confirmed, and centres holds their roots.
	solutions []*Solution
	centres   [][]float64
	// sharp holds the solutions so far at the search's accuracy, if that is well beyond the one asked for.
	sharp []*piece
	descents
}

const mostSolutions = 16

// newSearch returns one that has yet to get its mesh.
func (r *run) newSearch() *search {
	coarse := *r
	coarse.goal, coarse.directions, coarse.iterations, coarse.room = goal{relative: 1e-3}, nil, 0, byDim[float64](r.dim, 0.01, 0.05, 0.2)
	if r.thrifty() {
		coarse.goal.relative = 5e-3
	}
	return &search{run: &coarse, exact: r}
}

// allowance returns the number of linearisations that a search on a mesh may take.
func (m *slab) allowance() int {
	return min(max(int(1.5e9)/(m.work*m.cells[0].unknowns+m.length*5000), 25), 250)
}

// scatter returns a solution that a descent reaches from starts about a guess, or nil.
func (r *run) scatter(g guess) *Solution {
	s := r.newSearch()
	s.mesh = s.newSlab(s.resolveGuess(s.searchCells(), s.residualAt(g)), nil, nil)
	s.effort = s.mesh.allowance()
	if s.descendAbout(s.mesh.fill(g), s.effort, 1); s.solutions == nil {
		return nil
	}
	return s.solutions[0]
}

// deflate returns a solution, followed by the others that it finds. With some effort it also looks about a plain guess.
func (r *run) deflate(first *Solution, plain guess, effort int) ([]*Solution, error) {
	if r.monotone(first.pieces[0]) {
		return []*Solution{first}, nil
	}
	s := r.newSearch()
	p, err := s.solveOn(s.searchCells(), nil, nil, first.pieces[0].transfer(first.c), newton{most: 10})
	if err == nil && !r.algebraic() {
		p, _, _, err = s.resolve(p, newton{most: 10})
	}
	if err != nil {
		p = first.pieces[0]
	}
	s.mesh, s.known, s.centres, s.solutions, s.budget = p.slab, [][]float64{p.c}, [][]float64{p.c}, []*Solution{first}, p.allowance()
	if err == nil && r.goal.relative > 5*s.goal.relative {
		s.sharp = []*piece{p}
	}
	if !r.implicit && !r.algebraic() {
		s.effort = effort * s.budget
	}
	s.budget *= max(1, effort)
	enough := mostSolutions * min(max(1, effort), 3)
	// Each solution is the centre of new starts. On a line, so is each fold.
	patience := effort * byDim(r.dim, 40, 12, 5)
	for k, folds := 0, 0; k < len(s.centres); k++ {
		s.descendAbout(s.centres[k], patience, enough)
		if c := s.mesh.fill(plain); k == 0 && s.metric != nil && s.metric.apart(c, s.known) > s.bend { // the first solution may be far from all others
			s.add(s.descend(start{c, s.metric.scale, 2 * s.bend}))
			s.descendAbout(c, patience, enough)
		}
		starts := s.starts(s.centres[k])
		if k == 0 && starts != nil {
			starts = slices.Concat(s.opposed(p.c, starts[0]), s.relaxed(p.c, starts[0]), starts)
		}
		for ; len(starts) > 0 && s.budget > 0 && len(s.solutions) < enough && r.ctx.Err() == nil; starts = starts[1:] {
			if s.add(s.newton(starts[0])) {
				starts = append(starts, starts[0]) // with this root deflated, it may lead to another
			}
		}
		for ; r.dim == 1 && k+1 == len(s.centres) && folds < len(s.ends); folds++ {
			s.descendAbout(s.ends[folds].c, patience, enough)
		}
	}
	first.folds, first.searched = s.folds, true
	return s.solutions, r.ctx.Err()
}

// add takes note of a root, which may be nil, and reports whether it is a new solution.
func (s *search) add(root []float64) bool {
	if root == nil {
		return false
	}
	s.known = append(s.known, root)
	found := s.confirm(root)
	if found == nil {
		return false
	}
	s.solutions, s.centres, s.budget = append(s.solutions, found), append(s.centres, root), s.budget+s.mesh.allowance()/2
	if s.metric != nil {
		s.effort += s.mesh.allowance() / 2
	}
	return true
}

// algebraic reports whether no equation takes a derivative. Nothing then joins the cells, and each could take
// a branch of its own, so the search keeps to as few as it can.
func (s *system) algebraic() bool { return slices.Max(s.orders) == 0 }

// searchCells is a mesh that can hold a few waves along each axis.
func (r *run) searchCells() []*cell {
	outlines := r.firstOutlines(outline{box: r.bounds, degree: max(byDim(r.dim, 10, 8, 6), slices.Max(r.orders)+4)})
	for axis := 0; axis < r.dim && !r.algebraic(); axis++ {
		for range byDim(r.dim, 2, 1, 0) {
			var halves []outline
			for _, o := range outlines {
				if o.width(axis) > 0.3*float64(r.dim)*r.bounds.width(axis) {
					halves = append(halves, o.split(axis, r.midpoint(o.box, axis))...)
				} else {
					halves = append(halves, o)
				}
			}
			outlines = halves
		}
	}
	return r.build(outlines, nil)
}

// start is a point of the search, at some distance from the solution that it was made from.
type start struct {
	c, scale []float64
	distance float64
}

// starts moves a solution along its responses to smooth sources. On each line it takes
// the point where the equation's component along the line vanishes again, or else where the line stops being linear.
func (s *search) starts(centre []float64) []start {
	const decades, perDecade = 7, 2
	m := s.mesh
	lin, err := m.linearise(s.ctx, centre, nil, s.in, nil)
	if err != nil || s.budget <= 0 {
		return nil
	}
	var roots, bends []start
	for rank, waves := range exponents(s.dim, byDim(s.dim, 5, 2, 1)) {
		v := s.response(lin, waves)
		if s.algebraic() { // branches are mostly multiples or shifts of one another
			if rank > 1 {
				break
			}
			if v = m.fill(s.constants(lin.scale)); rank == 0 && !lin.blank {
				v = slices.Clone(centre)
			}
		}
		vec.Scale(v, 1/lin.norm(v, lin.scale), v)
		if rank == 1 {
			v = s.withConditions(lin, v)
		}
		dual := lin.weigh(v)
		for _, sign := range []float64{1, -1} {
			heights, points := make([]float64, 2*decades*perDecade+1), dense.New(2*decades*perDecade+1, m.size)
			for i := range heights {
				heights[i] = sign * math.Pow(10, float64(i)/perDecade-decades)
				vec.Axpy(points.Row(i), heights[i], v, centre)
			}
			residual, base := s.residuals(points), s.residuals(single(centre)).Data
			accumulate(residual, -1, dense.Matrix{Rows: residual.Rows, Cols: m.length, Data: base})
			steps, bend, last := lin.step(residual), 0.0, 1.0
			at := func(height float64) start { return start{shifted(centre, height, v), lin.scale, math.Abs(height)} }
			for i, height := range heights {
				// The secant's slope along the line, which is 1 while the equation is linear.
				slope := -vec.Dot(steps.Row(i), dual) / vec.Dot(v, dual) / height
				if !finite(slope) || bend != 0 && height/bend > 200 {
					break
				}
				if slope < 0 && i > 0 {
					roots, bend = append(roots, at(heights[i-1]+(height-heights[i-1])*max(0.3, last/(last-slope)))), 0
					break
				}
				if last = slope; bend == 0 && m.norm(shifted(steps.Row(i), height, v), lin.scale) > math.Abs(height) {
					bend = height
				}
			}
			if bend != 0 && rank < 3 {
				bends = append(bends, at(2*bend))
			}
			// Solutions that branch off by breaking a symmetry lie about as far apart as the known ones.
			if len(s.known) > 1 && rank > 0 && rank < 3 && !s.algebraic() {
				bends = append(bends, at(sign*m.norm(shifted(s.known[0], -1, s.known[1]), lin.scale)/2))
			}
		}
	}
	return append(roots, bends...)
}

// opposed returns what Newton's method makes of shapes whose highest derivative has one sign throughout, which may be an implicit equation's other root.
func (s *search) opposed(centre []float64, like start) (starts []start) {
	if !s.implicit {
		return nil
	}
	for _, g := range s.shapes(s.mesh, s.levels(s.mesh.cells)) {
		p, err := s.solveOn(s.mesh.cells, nil, s.mesh, g, newton{most: 12})
		if err != nil || p.switches() {
			continue
		}
		distance := func(c []float64) float64 { return s.mesh.norm(shifted(p.c, -1, c), like.scale) }
		if distance(centre) > 1e-3 && !slices.ContainsFunc(starts, func(other start) bool { return distance(other.c) < 1e-3 }) {
			starts = append(starts, start{p.c, like.scale, distance(centre)})
		}
	}
	return starts
}

// relaxed returns starts near the stable solutions on either side of a solution that is unstable in many directions, from
// which Newton's method would fall back on a nearer one. They follow a gradient flow, whose steps come from a linearisation
// with amplified highest derivatives. The amplification begins where those rule, and then falls away.
func (s *search) relaxed(centre []float64, like start) (starts []start) {
	m := s.mesh
	viscous := func(c []float64, gain float64) (*linearisation, error) {
		return m.linearise(s.ctx, c, nil, inputs{theta: s.in.theta, viscosity: gain - 1}, like.scale)
	}
	if !slices.ContainsFunc(s.interior.variables, s.viscous) {
		return nil
	}
	var push []float64
	first := 0.0
	for gain := 1.0; first == 0; gain *= 4 {
		lin, err := viscous(centre, gain)
		if err != nil || gain > 1e6 {
			return nil
		}
		// Once they rule, the response stays the same, since its source grows with them.
		last := push
		if push = s.response(lin, expr.Index{}); last != nil && m.norm(shifted(last, -1, push), like.scale) < 0.4*m.norm(last, like.scale) {
			first = gain / 4
		}
	}
	for sign := 1.0; sign >= -1 && first > 4; sign -= 2 {
		c := shifted(centre, sign*like.distance/m.norm(push, like.scale), push)
		for gain, last, round := first, 0.0, 0; gain > 2 && round < 50; round++ {
			lin, err := viscous(c, gain)
			if err != nil {
				return starts
			}
			step := lin.step(m.residual(single(c), single(nil), s.in)).Data
			size := gain * m.norm(step, like.scale)
			if size < last { // the flow is past its steepest
				gain /= 1.5
			}
			if c, last = shifted(c, 1, step), size; !(size < 100*first*like.distance) {
				break
			}
		}
		starts = append(starts, start{c, like.scale, like.distance})
	}
	return starts
}

// response is the linearised solution for a source with some half waves along each axis.
func (s *search) response(lin *linearisation, waves expr.Index) []float64 {
	return lin.step(s.source(lin, waves)).Data
}

func (s *search) source(lin *linearisation, waves expr.Index) dense.Matrix {
	return s.mesh.layOut(dense.New(1, s.mesh.size), single(nil), func(p *patch, _ dense.Matrix, _ *scratch) [][]float64 {
		out := make([][]float64, len(p.form.exprs))
		for e := range out {
			if out[e] = make([]float64, p.size()); p.form != s.interior {
				continue
			}
			// Unequal shares and a small shift keep symmetry from hiding solutions.
			vec.Fill(out[e], lin.energy[e]*math.Cos(float64(e*(1+waves.Order()))))
			for a, xi := range s.bounds.reference(p.x) {
				for i, v := range xi {
					out[e][i] *= math.Cos(math.Pi/2*float64(waves[a])*(v+1) + 0.02*v)
				}
			}
		}
		return out
	})
}

// residuals returns those of many points (rows).
func (s *search) residuals(points dense.Matrix) dense.Matrix {
	in := inputs{theta: dense.New(s.in.theta.Rows, points.Rows)}
	for i := range in.theta.Rows {
		vec.Fill(in.theta.Row(i), s.in.theta.At(i, 0))
	}
	return s.mesh.residual(points, dense.Matrix{}, in)
}

// withConditions returns the response, of unit size, to a change in the nonlinear conditions, or v if there are none.
func (s *search) withConditions(lin *linearisation, v []float64) []float64 {
	r := dense.New(1, s.mesh.length)
	for _, j := range s.mesh.links {
		p := j.patches[0]
		for _, t := range p.form.terms {
			if j.side >= 0 && s.nonlinear(t) {
				copy(r.Data[j.at+t.row*p.size():], p.root)
			}
		}
	}
	if squares(r.Data) > 0 {
		v = lin.step(r).Data
		vec.Scale(v, 1/lin.norm(v, lin.scale), v)
	}
	return v
}

// newton returns a root that is not yet known, or nil.
func (s *search) newton(from start) []float64 {
	const most = 20
	m, c := s.mesh, from.c
	for range most {
		s.budget--
		lin, err := m.linearise(s.ctx, c, nil, s.in, from.scale)
		if err != nil {
			return nil
		}
		step := lin.step(m.residual(single(c), single(nil), s.in)).Data
		share, nearest := deflate.Scale(c, step, s.known, lin.weigh, from.distance)
		size := math.Sqrt(vec.Dot(step, lin.weigh(step)))
		switch {
		case !finite(size) || nearest > 30*from.distance:
			return nil
		case size < 1e-3*nearest:
			return shifted(c, 1, step)
		}
		c = shifted(c, math.Copysign(min(math.Abs(share), max(from.distance, nearest)/2/size), share), step)
	}
	return nil
}

// confirm refines a root of the coarse mesh. It returns nil if that is spurious, or leads to a known solution.
func (s *search) confirm(root []float64) *Solution {
	distance := func(p, known *piece) float64 {
		return p.norm(shifted(p.c, -1, p.fill(known.transfer(known.c))), p.tolerance)
	}
	p, err := s.solveOn(s.mesh.cells, nil, s.mesh, s.mesh.transfer(root), newton{most: 6})
	if err != nil || p.switches() {
		return nil
	}
	p, _, exhausted, err := s.resolve(p, newton{most: 8})
	if s.budget -= 5; err != nil || exhausted {
		return nil
	}
	sharp := p
	apart := s.sharp != nil && !slices.ContainsFunc(s.sharp, func(known *piece) bool { return distance(sharp, known) < 8 })
	isNew := func(p *piece) bool {
		return apart || !slices.ContainsFunc(s.solutions, func(known *Solution) bool { return distance(p, known.pieces[0]) < 5 })
	}
	exact := *s.exact
	exact.iterations = 0
	if p, err = exact.solveOn(p.cells, nil, p.slab, p.transfer(p.c), newton{most: 8}); err != nil || !isNew(p) {
		return nil
	}
	found, err := exact.adapt(p)
	if err != nil || !isNew(found.pieces[0]) || found.pieces[0].switches() {
		return nil
	}
	if s.sharp != nil {
		s.sharp = append(s.sharp, sharp)
	}
	return found
}

// switches reports whether a highest derivative jumps across a face to another root of an implicit
// equation. Each cell could make its own choice, so such functions are as many as the meshes, and count as no solution.
func (p *piece) switches() bool {
	var jump, size float64
	for _, t := range p.interior.terms {
		if !p.isState(t.Variable) || t.Order.Order() < p.orders[t.row] || !p.implicit {
			continue
		}
		for _, j := range p.links {
			if len(j.patches) < 2 || j.form() != p.faces[j.axis] {
				continue
			}
			var sides [2][]float64
			for side, at := range j.patches {
				sides[side] = p.inCell(p.c, j.cells[side], t.Variable, at.cell.inner.points(at.xi), nil)
				size = max(size, vec.RMS(sides[side])/p.scale[t.Unknown])
			}
			jump = max(jump, vec.RMS(shifted(sides[0], -1, sides[1]))/p.scale[t.Unknown])
		}
	}
	return jump > size/2
}
