package solve

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// orthogonal is a product Q of Householder reflections, in panels of the form I + YᵀV.
type orthogonal []panel

type panel struct {
	start int // the first column that it changes
	v, y  dense.Matrix
}

const panelSize = 16

// factorLQ overwrites a with a·Q, whose first pivots rows are lower triangular.
func factorLQ(a dense.Matrix, pivots int, space *scratch) orthogonal {
	q := make(orthogonal, 0, (pivots+panelSize-1)/panelSize)
	for start := 0; start < pivots; start += panelSize {
		size, width := min(panelSize, pivots-start), a.Cols-start
		both := space.matrix(2*size, width)
		p := panel{start, both.View(0, 0, size, width), both.View(size, 0, size, width)}
		p.factor(a.View(start, start, size, width))
		if rest := a.Rows - start - size; rest > 0 {
			reflect(a.View(start+size, start, rest, width), p.y, p.v)
		}
		q = append(q, p)
	}
	return q
}

func (p panel) factor(a dense.Matrix) {
	space := borrow()
	defer space.release()
	dots, taus := space.raw(panelSize), space.raw(panelSize)
	for i := range a.Rows {
		row, v := a.Row(i)[i:], p.v.Row(i)[i:]
		length := math.Sqrt(vec.Dot(row, row))
		if taus[i] = 1; length == 0 {
			continue
		}
		diagonal := -math.Copysign(length, row[0])
		taus[i] = (diagonal - row[0]) / diagonal
		vec.Scale(v, 1/(row[0]-diagonal), row)
		v[0] = 1
		clear(row)
		row[0] = diagonal
		if below := a.Rows - i - 1; below > 0 {
			rest := a.View(i+1, i, below, a.Cols-i)
			clear(dots)
			dense.DotsAdd(dense.Of(1, below, dots), single(v), rest)
			for j := range below {
				dots[j] *= -taus[i]
			}
			dense.MulAdd(rest, dense.Of(below, 1, dots), single(v))
		}
	}
	// Each row of Y is −τ times that of V plus the earlier ones' share, which is one triangular solve.
	gram := space.matrix(a.Rows, a.Rows)
	dense.DotsLowerAdd(gram, p.v, p.v)
	for i := range a.Rows {
		gram.Set(i, i, 1/taus[i])
	}
	accumulate(p.y, -1, p.v)
	dense.SolveLower(gram, p.y)
}

// reflect adds (b·leftᵀ)·right to b.
func reflect(b, left, right dense.Matrix) {
	const height, threaded = 24, 1 << 17
	if b.Rows*b.Cols >= threaded && b.Rows > height {
		reflectShared(b, left, right, height)
		return
	}
	space := borrow()
	for lo := 0; lo < b.Rows; lo += height {
		part := band(b, lo, min(height, b.Rows-lo))
		dots := space.matrix(part.Rows, left.Rows)
		dense.DotsAdd(dots, part, left)
		dense.MulAdd(part, dots, right)
		space.reset()
	}
	space.release()
}

func reflectShared(b, left, right dense.Matrix, height int) {
	par.Ranges(b.Rows, height, func(_, lo, hi int) { reflect(band(b, lo, hi-lo), left, right) })
}

// apply overwrites b with b·Q.
func (q orthogonal) apply(b dense.Matrix) {
	for _, p := range q {
		reflect(columns(b, p.start, b.Cols-p.start), p.y, p.v)
	}
}

// undo overwrites b with b·Qᵀ.
func (q orthogonal) undo(b dense.Matrix) {
	for i := len(q) - 1; i >= 0; i-- {
		reflect(columns(b, q[i].start, b.Cols-q[i].start), q[i].v, q[i].y)
	}
}

// rows returns the first rows of Qᵀ.
func (q orthogonal) rows(count, size int) dense.Matrix {
	m := dense.New(count, size)
	for i := range count {
		m.Set(i, i, 1)
	}
	// A panel leaves the rows above it alone, while they are still those of the identity.
	for _, p := range slices.Backward(q) {
		reflect(m.View(p.start, p.start, count-p.start, size-p.start), p.v, p.y)
	}
	return m
}

// liftPivot keeps the pivot of row i away from zero, so that a singular system has a huge solution and not an infinite one.
func liftPivot(l dense.Matrix, i int, scale float64) {
	if scale == 0 {
		scale = 1
	}
	if least := 1e-16 * scale; math.Abs(l.At(i, i)) < least {
		l.Set(i, i, least)
	}
}

// divide overwrites b with b·L⁻¹, for a lower triangular L.
func divide(b, l dense.Matrix) {
	if b.Rows > fewRows {
		transposed(b, func(t dense.Matrix) { dense.SolveLowerT(l, t) })
		return
	}
	for r := range b.Rows {
		x := b.Row(r)
		for i := len(x) - 1; i >= 0; i-- {
			row := l.Row(i)
			x[i] /= row[i]
			vec.Axpy(x[:i], -x[i], row, x)
		}
	}
}

// divideT overwrites b with b·L⁻ᵀ.
func divideT(b, l dense.Matrix) {
	if b.Rows > fewRows {
		transposed(b, func(t dense.Matrix) { dense.SolveLower(l, t) })
		return
	}
	for r := range b.Rows {
		x := b.Row(r)
		for i := range x {
			row := l.Row(i)
			x[i] = (x[i] - vec.Dot(x[:i], row)) / row[i]
		}
	}
}

// fewRows is the most rows that are quicker to solve one by one than to transpose.
const fewRows = 3

func transposed(b dense.Matrix, do func(dense.Matrix)) {
	if b.Rows == 1 {
		do(dense.Column(b.Row(0)))
	} else if b.Cols > 0 {
		t := b.T()
		do(t)
		dense.Copy(b, t.T())
	}
}
