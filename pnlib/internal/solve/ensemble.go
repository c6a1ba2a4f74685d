package solve

import (
	"context"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Ensemble holds solutions at many θ on one mesh. Those that do not exist are NaN.
type Ensemble struct {
	from   *Solution
	thetas dense.Matrix // one in each column
	c      dense.Matrix // one in each row
}

func (s *Solution) newEnsemble(thetas dense.Matrix) *Ensemble {
	return &Ensemble{s, thetas, dense.Of(thetas.Cols, len(s.c), vec.Make(thetas.Cols*len(s.c)))}
}

// offset returns a copy of m with a multiple of θ added to each column.
func (s *Solution) offset(m dense.Matrix, sign float64) dense.Matrix {
	out := dense.New(m.Rows, m.Cols)
	for i, v := range s.theta {
		vec.Affine(out.Row(i), 1, m.Row(i), sign*v)
	}
	return out
}

// extrapolate writes the linearised solutions at θ plus each column.
func (s *Solution) extrapolate(c, dtheta dense.Matrix) {
	change := s.push(dtheta)
	for j := range c.Rows {
		if vec.Add(c.Row(j), s.c, change.Row(j)); s.tangents() == nil {
			vec.Fill(c.Row(j), math.NaN())
		}
	}
}

// Tangent returns the linearised solutions at θ plus each column.
func (s *Solution) Tangent(dtheta dense.Matrix) *Ensemble {
	e := s.newEnsemble(s.offset(dtheta, 1))
	par.Ranges(dtheta.Cols, s.batch(), func(_, lo, hi int) { s.extrapolate(band(e.c, lo, hi-lo), columns(dtheta, lo, hi-lo)) })
	return e
}

// Ensemble returns the solutions at each column, on this mesh and this branch. Once ctx is done the rest are NaN.
func (s *Solution) Ensemble(ctx context.Context, thetas dense.Matrix) *Ensemble {
	return s.ensemble(ctx, thetas, 0)
}

// Draws is Ensemble for solutions that matter only through their spread. Each is solved to a percent of its distance from this one.
func (s *Solution) Draws(ctx context.Context, thetas dense.Matrix) *Ensemble {
	return s.ensemble(ctx, thetas, 0.01)
}

func (s *Solution) ensemble(ctx context.Context, thetas dense.Matrix, slack float64) *Ensemble {
	e := s.newEnsemble(s.offset(thetas, 0))
	par.Ranges(thetas.Cols, min(s.batch(), max(8, (thetas.Cols+7)/8)), func(_, lo, hi int) {
		s.chords(ctx, band(e.c, lo, hi-lo), columns(e.thetas, lo, hi-lo), slack)
	})
	return e
}

// chords solves at many θ with this solution's linearisation, to its tolerance or to a share of the distance
// from it. Newton's method takes over where that fails, and rows that it cannot solve either are NaN.
func (s *Solution) chords(ctx context.Context, c, thetas dense.Matrix, slack float64) {
	if s.tangents() == nil || ctx.Err() != nil {
		vec.Fill(c.Data[:c.Rows*c.Cols], math.NaN())
		return
	}
	active := make([]int, c.Rows)
	for j := range active {
		active[j] = j
		copy(c.Row(j), s.c)
	}
	if s.system.linear {
		if s.extrapolate(c, s.offset(thetas, -1)); s.system.affine {
			return
		}
	}
	total := s.whole.spreads(s.c, s.system.States)
	tolerance := s.goal.tolerance(total, s.tangents()[0].scale)
	var before dense.Matrix
	for _, t := range s.tangents() {
		own := columns(c, t.coefficients.at, t.size)
		var lost []int
		active, lost = t.settle(ctx, own, before, thetas, active, s.theta, tolerance, slack)
		for _, j := range lost {
			p := &piece{slab: t.slab, c: slices.Clone(own.Row(j)), lin: t.linearisation}
			if before.Rows > 0 {
				p.previous = &piece{slab: t.before, c: before.Row(j), total: total}
			}
			if s.run(ctx, columns(thetas, j, 1).Clone().Data).rescue(p) {
				active = append(active, j)
				copy(own.Row(j), p.c)
			} else {
				vec.Fill(c.Row(j), math.NaN())
			}
		}
		before = own
	}
}

// rescue runs Newton's method from the best point that chords reached. That is near the solution if
// there is one, so a run that must take short steps is given up.
func (r *run) rescue(p *piece) bool {
	how := newton{scale: p.lin.scale, most: 8, least: 0.03}
	err := r.converge(p, how)
	if recoverable(err) && p.previous != nil {
		p.c = p.fill(p.previous.continued())
		err = r.converge(p, how)
	}
	return err == nil
}

// chord is the state of one solution's iteration. Lengths are in units of the tolerance.
type chord struct {
	anderson
	start, last, best []float64
	size, least       float64 // of the steps at the last point that was kept, and at the best
	radius            float64 // bounds the next move
	halved            float64 // the size of the step when it last halved
	idle              int     // rounds since then
}

// settle runs the chord method on the given rows of c, with Anderson's acceleration. It leaves those that it loses at their best point.
func (t *tangent) settle(ctx context.Context, c, before, thetas dense.Matrix, rows []int, centre, tolerance []float64, slack float64) (settled, lost []int) {
	const most, patience = 60, 10
	chords, norm := make([]chord, c.Rows), func(c []float64) float64 { return t.norm(c, tolerance) }
	for round := 0; len(rows) > 0; round++ {
		at := dense.New(thetas.Rows, len(rows))
		for i := range at.Rows {
			for k, j := range rows {
				at.Set(i, k, thetas.At(i, j))
			}
		}
		steps := t.step(t.assemble(pick(c, rows), pick(before, rows), func(p *patch, c dense.Matrix, space *scratch) [][]float64 {
			return t.levelled(p, c, inputs{theta: at, scratch: space}, inputs{theta: dense.Column(centre), scratch: space})
		}))
		var left []int
		for k, j := range rows {
			it, point, step := &chords[j], c.Row(j), steps.Row(k)
			size := norm(step)
			if round == 0 {
				*it = chord{start: slices.Clone(point), best: slices.Clone(point), size: size, least: size, radius: size, halved: size}
			} else if size < it.least {
				it.least = size
				copy(it.best, point)
			}
			if it.idle++; size < it.halved/2 {
				it.halved, it.idle = size, 0
			}
			switch {
			case size <= 0.1 || slack > 0 && size <= slack*norm(shifted(point, -1, it.start)):
				vec.Add(point, point, step)
				settled = append(settled, j)
			case round == most || ctx.Err() != nil || !finite(it.least) || t.linear && !(size < 1e3*it.least) || !t.linear && it.idle > patience:
				copy(point, it.best)
				lost = append(lost, j)
			case t.linear:
				it.advance(point, step)
				left = append(left, j)
			default:
				it.trust(point, step, size, norm)
				left = append(left, j)
			}
		}
		rows = left
	}
	return settled, lost
}

// trust is advance within a trust region. Far from its linearisation, a nonlinear equation's steps overshoot by orders of magnitude.
func (it *chord) trust(point, step []float64, size float64, norm func([]float64) float64) {
	overshot := !(size <= 4*it.size)
	if !overshot {
		if size < it.size {
			it.radius *= 2
		}
		it.last, it.size = append(it.last[:0], point...), size
		it.advance(point, step)
	}
	move := step
	vec.Sub(move, point, it.last)
	length := norm(move)
	if overshot {
		it.radius = length / 2
	}
	if length > it.radius {
		vec.Axpy(point, it.radius/length, move, it.last)
	}
}

// levelled returns a patch's values, with each stationary equation multiplied so that its highest derivative has the
// coefficient that it has at the centre. Other inputs then change only the lower terms, and chords converge in few steps.
func (s *system) levelled(p *patch, c dense.Matrix, in, centre inputs) [][]float64 {
	arguments, n := s.arguments(p, c, in), p.size()
	values := p.form.values.run(c.Rows*n, arguments, in.scratch)
	if s.Domain.Time || p.form != s.interior && !slices.Contains(s.sides, p.form) {
		return values
	}
	for row := range values {
		lead := -1
		for i, t := range p.form.terms {
			if t.row == row && s.isState(t.Variable) && (lead < 0 || t.Order.Order() > p.form.terms[lead].Order.Order()) {
				lead = i
			}
		}
		if lead < 0 || !p.form.terms[lead].slope.HasU() || s.nonlinear(p.form.terms[lead]) {
			continue
		}
		ratios := p.form.slope[lead].run(c.Rows*n, arguments, in.scratch)[0]
		wanted := p.form.slope[lead].run(n, s.arguments(p, band(c, 0, 1), centre), in.scratch)[0]
		for own := range slices.Chunk(ratios, n) {
			vec.Div(own, wanted, own)
		}
		for i, ratio := range ratios {
			if ratio > 1e-12 && ratio < 1e12 {
				values[row][i] *= ratio
			}
		}
	}
	return values
}

// anderson accelerates a fixed-point iteration. For linear equations it is GMRES, which converges where the iteration itself does not.
type anderson struct {
	// turns are the changes of the step, made orthonormal, and moves the matching changes of the point after the step.
	turns, moves        [][]float64
	lastStep, lastPoint []float64
}

// advance moves a point, given the iteration's step there, which it spoils.
func (a *anderson) advance(point, step []float64) {
	const depth = 12
	vec.Add(point, point, step)
	turn, move := a.lastStep, a.lastPoint
	if a.lastStep, a.lastPoint = slices.Clone(step), slices.Clone(point); turn == nil {
		return
	}
	if len(a.turns) == depth {
		a.turns, a.moves = nil, nil
	}
	vec.Sub(turn, step, turn)
	vec.Sub(move, point, move)
	whole := squares(turn)
	for i, earlier := range a.turns {
		part := vec.Dot(earlier, turn)
		vec.Axpy(turn, -part, earlier, turn)
		vec.Axpy(move, -part, a.moves[i], move)
	}
	if rest := squares(turn); rest > 1e-12*whole {
		vec.Scale(turn, 1/math.Sqrt(rest), turn)
		vec.Scale(move, 1/math.Sqrt(rest), move)
		a.turns, a.moves = append(a.turns, turn), append(a.moves, move)
	}
	for i, turn := range a.turns {
		vec.Axpy(point, -vec.Dot(turn, step), a.moves[i], point)
	}
}

// pick copies some rows of m, if it has any.
func pick(m dense.Matrix, rows []int) dense.Matrix {
	if m.Rows == 0 {
		return m
	}
	out := dense.New(len(rows), m.Cols)
	for k, j := range rows {
		copy(out.Row(k), m.Row(j))
	}
	return out
}

// Len is the number of solutions.
func (e *Ensemble) Len() int { return e.c.Rows }

// Exists reports whether a solution was found.
func (e *Ensemble) Exists(j int) bool { return finite(squares(e.c.Row(j))) }

// Set replaces a solution by one of another ensemble on the same mesh.
func (e *Ensemble) Set(j int, other *Ensemble, k int) {
	copy(e.c.Row(j), other.c.Row(k))
	assign(columns(e.thetas, j, 1), columns(other.thetas, k, 1))
}

// Function returns the states of one solution.
func (e *Ensemble) Function(j int) []*expr.Expr {
	return e.from.whole.functions(e.from.system, e.c.Row(j))
}

// Combine returns the states of a weighted sum of the solutions. Those of weight 0 are left out.
func (e *Ensemble) Combine(weights []float64) []*expr.Expr {
	sum := make([]float64, e.c.Cols)
	for j, w := range weights {
		if w != 0 {
			vec.Axpy(sum, w, e.c.Row(j), sum)
		}
	}
	return e.from.whole.functions(e.from.system, sum)
}

// Values returns an expression in the unknowns: a row for each point and a column for each solution.
func (e *Ensemble) Values(of *expr.Expr, x [][]float64) dense.Matrix {
	const batch = 128
	type part struct {
		cell  int
		which []int
		patch *patch
	}
	var parts []part
	s, out := e.from, dense.New(len(x[0]), e.Len())
	s.patches(of, x, func(cell int, which []int, p *patch) { parts = append(parts, part{cell, which, p}) })
	batches := (e.Len() + batch - 1) / batch
	each(batches*len(parts), 32*out.Rows*out.Cols, func(task int) {
		p, lo := parts[task%len(parts)], task/len(parts)*batch
		count := min(batch, e.Len()-lo)
		space := borrow()
		defer space.release()
		values := s.system.values(p.patch, s.whole.local(band(e.c, lo, count), p.cell), inputs{theta: columns(e.thetas, lo, count), scratch: space})[0]
		for k, i := range p.which {
			for j, row := 0, out.Row(i)[lo:]; j < count; j++ {
				row[j] = values[j*len(p.which)+k]
			}
		}
	})
	return out
}
