package solve

import (
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// border joins an expansion to a linearisation. Each function, less what the polynomials can cancel of it, is one more least-squares unknown.
type border struct {
	changes dense.Matrix // of all coefficients (columns), for orthonormal combinations of the functions
	left    dense.Matrix // the weighted residuals that those leave
}

// expansionSlopes returns the residual (columns) of each function of the expansion.
func (m *slab) expansionSlopes() dense.Matrix {
	r, space := dense.New(m.expansion.size(), m.length), borrow()
	defer space.release()
	for _, j := range m.links {
		if j.side < 0 {
			continue
		}
		space.reset()
		p, out := j.patches[0], columns(r, j.at, j.size)
		x := p.cell.inner.points(p.xi)
		for i, slope := range m.slopes(p, nil, inputs{scratch: space}) {
			dense.RowProductsAdd(out, m.expansion.tabulate(p.form.terms[i].Order, x, space), single(slope))
		}
		p.weigh(out, 0)
	}
	return r
}

// newBorder needs the rest of the linearisation.
func (l *linearisation) newBorder() *border {
	// The ridge keeps a function that the cells resolve from growing against them.
	const ridge = 1e-7
	slopes, first, space := l.expanded(), l.links[0].at, borrow()
	defer space.release()
	changes, count := l.step(slopes), slopes.Rows
	left := l.leftOver(changes, slopes, space)
	factor := space.matrix(count, left.Cols+count)
	dense.Copy(factor, left)
	for k := range count {
		vec.Mul(left.Row(k), slopes.Row(k)[first:], l.weights[first:])
		factor.Set(k, left.Cols+k, ridge*vec.Norm(left.Row(k)))
		changes.Set(k, l.size-count+k, 1)
	}
	b := &border{changes, columns(factor, 0, left.Cols).Clone()}
	factorLQ(factor, count, space)
	for k := range count {
		liftPivot(factor, k, vec.Norm(factor.Row(k)))
	}
	dense.SolveLower(columns(factor, 0, count), b.changes)
	dense.SolveLower(columns(factor, 0, count), b.left)
	return b
}

// leftOver returns the links' weighted residuals after some steps. Those of the cells do not depend on the expansion.
func (l *linearisation) leftOver(steps, r dense.Matrix, space *scratch) dense.Matrix {
	first, after := l.links[0].at, space.rawMatrix(r.Rows, r.Cols)
	dense.Copy(after, r)
	l.addTies(after, steps, dense.Matrix{})
	left := columns(after, first, r.Cols-first)
	scaleColumns(left, l.weights[first:])
	return left
}

// extend adds the expansion's part to the steps that the polynomials take from the residuals r.
func (l *linearisation) extend(steps, r dense.Matrix) {
	space := borrow()
	defer space.release()
	shares := space.matrix(r.Rows, l.border.left.Rows)
	dense.DotsAdd(shares, l.leftOver(steps, r, space), l.border.left)
	scaleAll(shares, -1)
	dense.MulAdd(steps, shares, l.border.changes)
}
