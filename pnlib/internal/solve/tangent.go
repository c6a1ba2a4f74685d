package solve

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// tangent is the derivative of one piece's residual in its coefficients and in θ.
type tangent struct {
	*linearisation
	coefficients span // within the solution's
	pulls        func() []pull
}

// pull is the derivative of some rows of the residual (columns) in some entries of θ (rows).
type pull struct {
	span
	entries []int
	matrix  dense.Matrix
}

// linearise returns nil if the equations have no finite slopes at the solution.
func (s *Solution) linearise() []*tangent {
	tangents, in, at := make([]*tangent, len(s.pieces)), inputs{theta: dense.Column(s.theta), centre: s.centre}, 0
	for i, p := range s.pieces {
		lin := p.lin
		if lin == nil || !p.fresh && !s.system.linear {
			var err error
			if lin, err = p.linearise(context.Background(), p.c, p.earlier(), in, p.scale); err != nil {
				return nil
			}
		}
		pulls := func() []pull { return p.pulls(in) }
		if s.system.additive {
			pulls = func() []pull { return p.fixedPulls.get(struct{}{}, func() []pull { return p.pulls(in) }) }
		}
		tangents[i] = &tangent{lin, span{at, p.size}, sync.OnceValue(pulls)}
		at += p.size
	}
	return tangents
}

func (p *piece) pulls(in inputs) (all []pull) {
	byCell := make([][]pull, len(p.cells))
	each(len(p.cells), p.work*p.cells[0].basis, func(i int) {
		k, at, room := p.cells[i], p.rows[i].at, borrow()
		defer room.release()
		slopes := p.slopes(k.interior, p.own(p.c, i), in.using(room))
		for e := range p.States {
			p.inputGradients(k.interior, slopes, e, true, func(entries []int, moments dense.Matrix) {
				exact, loose := p.momentSpans(k, e)
				if exact.at+exact.size == loose.at {
					exact.size = k.basis
				} else {
					byCell[i] = append(byCell[i], pull{span{at + loose.at, loose.size}, entries, columns(moments, exact.size, loose.size)})
				}
				byCell[i] = append(byCell[i], pull{span{at + exact.at, exact.size}, entries, columns(moments, 0, exact.size)})
			})
		}
	})
	for _, list := range byCell {
		all = append(all, list...)
	}
	for i := range p.links {
		j := &p.links[i]
		for side, at := range j.patches {
			if !p.holdsInput(at.form) {
				continue
			}
			slopes := p.slopes(at, p.beside(j, side, single(p.c), single(p.earlier())).Row(0), in)
			for row := range at.form.exprs {
				p.inputGradients(at, slopes, row, false, func(entries []int, values dense.Matrix) {
					at.weigh(values, row)
					scaleAll(values, float64(1-2*side))
					all = append(all, pull{span{j.at + row*at.size(), at.size()}, entries, values})
				})
			}
		}
	}
	return all
}

// batch is how many solutions are worked on at once, to bound the memory and share the work.
func (s *Solution) batch() int { return min(max((1<<18)/len(s.c)&^31, 32), 96) }

// push returns the changes of the coefficients (rows) under changes of θ (columns).
func (s *Solution) push(dtheta dense.Matrix) dense.Matrix {
	change := dense.Of(dtheta.Cols, len(s.c), vec.Room(dtheta.Cols*len(s.c)))
	s.pushTo(change, dtheta)
	return change
}

// pushTo works with a column for each solution, which suits the kernels.
func (s *Solution) pushTo(change, dtheta dense.Matrix) {
	tangents, room := s.tangents(), borrow()
	defer room.release()
	all := room.matrix(len(s.c), dtheta.Cols)
	for i, t := range tangents {
		work := borrow()
		r, part := work.matrix(t.length, dtheta.Cols), []float64(nil)
		for _, p := range t.pulls() {
			if len(part) < len(p.entries)*r.Cols {
				part = work.raw(len(p.entries) * r.Cols)
			}
			for j, entry := range p.entries {
				copy(part[j*r.Cols:], dtheta.Row(entry))
			}
			dense.MulTAdd(band(r, p.at, p.size), p.matrix, dense.Of(len(p.entries), r.Cols, part))
		}
		for _, tie := range t.ties {
			if tie.earlier {
				at := t.before.unknowns[tie.cell]
				dense.MulTAdd(band(r, tie.at, tie.size), tie.matrix, band(all, tangents[i-1].coefficients.at+at.at, at.size))
			}
		}
		t.stepColumns(band(all, t.coefficients.at, t.size), r, work)
		work.release()
	}
	dense.Transpose(change, all)
}

// stepColumns is step with a column for each solution. It adds to zeros, and spoils the residuals r.
func (l *linearisation) stepColumns(change, r dense.Matrix, room *scratch) {
	local := func(cell int) dense.Matrix { return band(change, l.unknowns[cell].at, l.unknowns[cell].size) }
	for i := range l.cells {
		inverse := l.locals[i].inverse
		dense.MulT(local(i), inverse, band(r, l.rows[i].at, inverse.Rows))
	}
	if l.free == 0 {
		return
	}
	for _, t := range l.ties {
		if !t.earlier {
			dense.MulTAdd(band(r, t.at, t.size), t.matrix, local(t.cell))
		}
	}
	for i, weight := range l.weights {
		vec.Scale(r.Row(i), -weight, r.Row(i))
	}
	y := room.matrix(l.free, r.Cols)
	l.squares.solveColumns(y, r)
	for i, at := range l.kernels {
		dense.MulTAdd(local(i), l.locals[i].kernel, band(y, at.at, at.size))
	}
}

// pullBack is the transpose of push, with a column for each solution.
// It adds to out, and spoils the gradients g, which vanish outside the cells that are reached.
func (s *Solution) pullBack(out, g dense.Matrix, reached []bool) {
	tangents, room := s.tangents(), borrow()
	defer room.release()
	for i, t := range slices.Backward(tangents) {
		room.reset()
		first := len(reached) - len(t.cells)
		own, earlier := reached[first:], reached[:first]
		if reached = earlier; !slices.Contains(own, true) {
			continue
		}
		z := t.stepT(band(g, t.coefficients.at, t.size), own, room)
		for _, tie := range t.ties {
			if tie.earlier {
				at := t.before.unknowns[tie.cell]
				dense.MulAdd(band(g, tangents[i-1].coefficients.at+at.at, at.size), tie.matrix, band(z, tie.at, tie.size))
				earlier[first-len(t.before.cells)+tie.cell] = true
			}
		}
		if g.Cols <= 4 && s.pieces[i].direct() {
			s.pieces[i].pullDirectly(out, z, s.theta)
			continue
		}
		var part []float64
		for _, p := range t.pulls() {
			if len(part) < len(p.entries)*g.Cols {
				part = room.raw(len(p.entries) * g.Cols)
			}
			dense.Mul(dense.Of(len(p.entries), g.Cols, part), p.matrix, band(z, p.at, p.size))
			for j, entry := range p.entries {
				vec.Add(out.Row(entry), out.Row(entry), part[j*g.Cols:])
			}
		}
	}
}

// direct reports whether the pulls belong to whole cells alone, and making them would cost far more than a few columns' work.
func (p *piece) direct() bool {
	return p.dim > 1 && p.Domain.Inside == nil && slices.Max(p.knots[:]) > 1 && !slices.ContainsFunc(p.links, func(j joint) bool { return p.holdsInput(j.form()) })
}

func (s *system) holdsInput(f *form) bool {
	return slices.ContainsFunc(f.terms, func(t term) bool { return s.input(t.Variable) >= 0 })
}

// pullDirectly adds to out what the pulls make of a few columns z, by way of their values at the nodes.
func (p *piece) pullDirectly(out, z dense.Matrix, theta []float64) {
	// Neighbouring cells add to the same entries, so each half of the mesh has its own.
	halves := [2]dense.Matrix{out, dense.New(out.Rows, out.Cols)}
	each(2, p.work*z.Cols, func(half int) {
		for i := half; i < len(p.cells); i += 2 {
			p.pullCell(halves[half], i, z, theta)
		}
	})
	accumulate(out, 1, halves[1])
}

func (p *piece) pullCell(out dense.Matrix, i int, z dense.Matrix, theta []float64) {
	k, room := p.cells[i], borrow()
	defer room.release()
	at, n := k.interior, k.interior.size()
	slopes := p.slopes(at, p.own(p.c, i), inputs{theta: dense.Column(theta), scratch: room})
	moments, adjoints, weights := room.rawMatrix(z.Cols, k.basis), room.rawMatrix(z.Cols, n), room.rawMatrix(z.Cols, n)
	for e := range p.States {
		exact, loose := p.momentSpans(k, e)
		dense.Transpose(columns(moments, 0, exact.size), band(z, p.rows[i].at+exact.at, exact.size))
		dense.Transpose(columns(moments, exact.size, loose.size), band(z, p.rows[i].at+loose.at, loose.size))
		at.expand(adjoints, moments, at.factors(new([3]dense.Matrix), func(_ int, axis *axisNodes) dense.Matrix { return axis.test }))
		for j, t := range at.form.terms {
			input := p.input(t.Variable)
			if t.row != e || input < 0 {
				continue
			}
			entries := band(out, p.offsets[input], p.Inputs[input].size())
			if p.Inputs[input].Space == nil {
				dense.DotsAdd(entries, single(slopes[j]), adjoints)
			} else if g, ok := at.designs[t.variable].(*grid); ok {
				dense.RowProducts(weights, adjoints, single(slopes[j]))
				g.addSums(entries, weights, room)
			}
		}
	}
}

// stepT is the transpose of step, with a column for each solution: it turns gradients
// in the coefficients, which it spoils, into gradients in the residual.
func (l *linearisation) stepT(g dense.Matrix, reached []bool, room *scratch) dense.Matrix {
	local := func(cell int) dense.Matrix { return band(g, l.unknowns[cell].at, l.unknowns[cell].size) }
	z := dense.Of(l.length, g.Cols, room.raw(l.length*g.Cols))
	if l.free == 0 {
		z.Zero()
	} else {
		y := room.matrix(l.free, g.Cols)
		for i, at := range l.kernels {
			if reached[i] {
				dense.Mul(band(y, at.at, at.size), l.locals[i].kernel, local(i))
			}
		}
		l.squares.solveColumnsT(z, y)
		for i, weight := range l.weights {
			vec.Scale(z.Row(i), -weight, z.Row(i))
		}
		for _, t := range l.ties {
			if !t.earlier {
				dense.MulAdd(local(t.cell), t.matrix, band(z, t.at, t.size))
			}
		}
	}
	for i := range l.cells {
		inverse := l.locals[i].inverse
		dense.MulAdd(band(z, l.rows[i].at, inverse.Rows), inverse, local(i))
	}
	return z
}

// Jacobian returns the total derivatives of an expression in the unknowns: a row for each entry of θ and a column for each point.
func (s *Solution) Jacobian(of *expr.Expr, x [][]float64) dense.Matrix {
	return s.JacobianOfSums(of, x, nil, nil)
}

// JacobianOfSums has a column for each weighted sum over a run of the points, which stops before one of the ends. Without ends it is Jacobian.
func (s *Solution) JacobianOfSums(of *expr.Expr, x [][]float64, ends []int, weights []float64) dense.Matrix {
	out, size := dense.New(len(s.theta), cmp.Or(len(ends), len(x[0]))), s.batch()
	if out.Rows == 0 || out.Cols == 0 {
		return out
	}
	if s.tangents() == nil {
		vec.Fill(out.Data, math.NaN())
		return out
	}
	type gradient struct {
		cell   int
		which  []int        // the column of each point
		matrix dense.Matrix // the cell's coefficients by the points
	}
	var gradients []gradient
	s.patches(of, x, func(cell int, which []int, p *patch) {
		slopes := s.system.slopes(p, s.whole.own(s.c, cell), inputs{theta: dense.Column(s.theta)})
		if ends != nil {
			own := vec.Pick(weights, which)
			for _, slope := range slopes {
				vec.Mul(slope, slope, own)
			}
			which = slices.Clone(which)
			for j, i := range which {
				which[j], _ = slices.BinarySearch(ends, i+1)
			}
		}
		g := gradient{cell, which, dense.New(p.cell.unknowns, p.size())}
		if s.system.addGradient(g.matrix, p, slopes, 0, 1); squares(g.matrix.Data) != 0 {
			gradients = append(gradients, g)
		}
		s.system.inputGradients(p, slopes, 0, false, func(entries []int, values dense.Matrix) {
			for j, entry := range entries {
				addAt(out.Row(entry), which, values.Row(j))
			}
		})
	})
	switch {
	case gradients == nil:
	case out.Rows <= out.Cols:
		par.Ranges(out.Rows, size, func(_, lo, hi int) {
			units := dense.New(out.Rows, hi-lo)
			for j := range units.Cols {
				units.Set(lo+j, j, 1)
			}
			change := s.push(units)
			for _, g := range gradients {
				part := dense.New(hi-lo, len(g.which))
				dense.Mul(part, s.whole.local(change, g.cell), g.matrix)
				for j := range part.Rows {
					addAt(out.Row(lo+j), g.which, part.Row(j))
				}
			}
		})
	default:
		// The kernels take 32 columns at a time.
		par.Ranges(out.Cols, 32, func(_, lo, hi int) {
			room := borrow()
			defer room.release()
			all, reached := room.matrix(len(s.c), hi-lo), make([]bool, len(s.whole.cells))
			for _, g := range gradients {
				for j, i := range g.which {
					for u := 0; lo <= i && i < hi && u < g.matrix.Rows; u++ {
						all.Row(s.whole.unknowns[g.cell].at + u)[i-lo] += g.matrix.At(u, j)
						reached[g.cell] = true
					}
				}
			}
			s.pullBack(columns(out, lo, hi-lo), all, reached)
		})
	}
	return out
}

func addAt(dst []float64, which []int, values []float64) {
	for j, i := range which {
		dst[i] += values[j]
	}
}
