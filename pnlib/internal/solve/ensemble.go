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
	s.pushTo(c, dtheta)
	for j := range c.Rows {
		if vec.Add(c.Row(j), s.c, c.Row(j)); s.tangents() == nil {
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

// rough is the share of its distance from the centre that a draw's last step may take.
func (s *system) rough() float64 { return byDim[float64](s.dim, 0.01, 0.01, 0.05) }

// Draws is Ensemble for solutions that matter only through their spread.
func (s *Solution) Draws(ctx context.Context, thetas dense.Matrix) *Ensemble {
	return s.ensemble(ctx, thetas, s.system.rough())
}

// batches shares out so many iterations, which take unequal times.
func (s *Solution) batches(n int, do func(lo, count int)) {
	par.Ranges(n, min(s.batch(), max(8, (n+7)/8)), func(_, lo, hi int) { do(lo, hi-lo) })
}

func (s *Solution) ensemble(ctx context.Context, thetas dense.Matrix, slack float64) *Ensemble {
	e := s.newEnsemble(s.offset(thetas, 0))
	s.batches(thetas.Cols, func(lo, count int) { s.chords(ctx, band(e.c, lo, count), columns(e.thetas, lo, count), slack) })
	return e
}

// Steering ties some more unknowns λ, which move θ, to the solution by as many equations.
type Steering struct {
	// Directions holds the change of θ for a unit of each λ.
	Directions dense.Matrix
	// Thetas returns θ (columns) for some of the draws, given their λ (rows).
	Thetas func(draws []int, lambdas dense.Matrix) dense.Matrix
	// Correct returns the changes of λ that would meet the equations, were the solutions linear about these.
	Correct func(draws []int, lambdas dense.Matrix, trial *Ensemble) dense.Matrix
}

// Steer is Draws with unknowns λ, which start as given and are overwritten. They are found along with the states, since
// a θ that is only nearly right may have no solution. Draws that are lost stay at their best point, for another try from there.
func (s *Solution) Steer(ctx context.Context, lambdas dense.Matrix, by Steering) (e *Ensemble, lost []bool) {
	n, m, effects := len(s.c), lambdas.Cols, s.push(by.Directions)
	points, tolerance := dense.New(lambdas.Rows, n+m), s.goal.tolerance(s.whole.spreads(s.c, s.system.States), s.tangents()[0].scale)
	all, lost := make([]int, lambdas.Rows), make([]bool, lambdas.Rows)
	for j := range all {
		all[j] = j
		copy(points.Row(j), slices.Concat(s.c, lambdas.Row(j)))
	}
	step := func(draws []int) dense.Matrix {
		at, steps := pick(points, draws), dense.New(len(draws), n+m)
		trial := &Ensemble{s, by.Thetas(draws, columns(at, n, m)), columns(at, 0, n).Clone()}
		var before, change dense.Matrix
		for _, t := range s.tangents() {
			own := columns(at, t.coefficients.at, t.size)
			r := t.levelledResidual(own, before, trial.thetas, s.leveller())
			t.addTies(r, dense.Matrix{}, change)
			before, change = own, t.step(r)
			dense.Copy(columns(steps, t.coefficients.at, t.size), change)
		}
		accumulate(trial.c, 1, columns(steps, 0, n))
		dense.Copy(columns(steps, n, m), by.Correct(draws, columns(at, n, m), trial))
		dense.MulAdd(columns(steps, 0, n), columns(steps, n, m), effects)
		return steps
	}
	// Many readings hold the states still, while λ moves to cancel what the equations would do to them. So its effect counts too.
	metric := s.whole.innerProducts(effects, tolerance)
	s.batches(len(all), func(lo, count int) {
		effect := dense.New(1, m)
		norm := func(c []float64) float64 {
			dense.Mul(effect, single(c[n:]), metric)
			return math.Hypot(s.whole.norm(c, tolerance), math.Sqrt(max(0, vec.Dot(effect.Data, c[n:]))))
		}
		how := iteration{step: step, norm: norm, width: n, slack: s.system.rough()}
		_, failed := how.settle(ctx, points, all[lo:lo+count])
		for _, j := range failed {
			lost[j] = finite(squares(points.Row(j)[:n]))
		}
	})
	dense.Copy(lambdas, columns(points, n, m))
	return &Ensemble{s, by.Thetas(all, lambdas), columns(points, 0, n).Clone()}, lost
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
	byRow, total := thetas.T(), s.whole.spreads(s.c, s.system.States)
	tolerance := s.goal.tolerance(total, s.tangents()[0].scale)
	var before dense.Matrix
	for _, t := range s.tangents() {
		own := columns(c, t.coefficients.at, t.size)
		how := iteration{norm: func(c []float64) float64 { return t.norm(c, tolerance) }, width: t.size, slack: slack, linear: t.linear}
		how.step = func(rows []int) dense.Matrix {
			return t.step(t.levelledResidual(pick(own, rows), pick(before, rows), pick(byRow, rows).T(), s.leveller()))
		}
		var lost []int
		active, lost = how.settle(ctx, own, active)
		for _, j := range lost {
			p := &piece{slab: t.slab, c: slices.Clone(own.Row(j)), lin: t.linearisation}
			if before.Rows > 0 {
				p.previous = &piece{slab: t.before, c: before.Row(j), total: total}
			}
			if finite(squares(p.c)) && s.run(ctx, byRow.Row(j)).rescue(p) {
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
	dense.Copy(columns(e.thetas, j, 1), columns(other.thetas, k, 1))
}

// Pick returns some of the solutions, which may repeat.
func (e *Ensemble) Pick(members []int) *Ensemble {
	return &Ensemble{e.from, pick(e.thetas.T(), members).T(), pick(e.c, members)}
}

// Join returns the solutions of e, which may be nil, and then those of another ensemble on the same mesh.
func (e *Ensemble) Join(other *Ensemble) *Ensemble {
	if e == nil {
		return other
	}
	return &Ensemble{e.from, dense.Beside(e.thetas, other.thetas), dense.Of(e.Len()+other.Len(), e.c.Cols, slices.Concat(e.c.Data, other.c.Data))}
}

// Solution returns one member, or nil if it does not exist. It has the error bar of the solution that the ensemble came from.
func (e *Ensemble) Solution(j int) *Solution {
	if !e.Exists(j) {
		return nil
	}
	s, pieces := e.from, make([]*piece, len(e.from.pieces))
	for i, t := range s.tangents() {
		pieces[i] = &piece{slab: t.slab, c: e.c.Row(j)[t.coefficients.at:][:t.size], lin: t.linearisation, scale: t.scale}
		if i > 0 {
			pieces[i].previous = pieces[i-1]
		}
		if !s.system.constant {
			pieces[i].lin = nil
		}
	}
	member := s.run(context.Background(), columns(e.thetas, j, 1).Clone().Data).solution(pieces).memoise()
	member.estimate, member.centre = s.estimate, s.leveller()
	return member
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
