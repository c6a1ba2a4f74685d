package space

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	lapack "gonum.org/v1/gonum/lapack/gonum"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// linear is a matrix known by its products. Both write to out, and leave x alone.
type linear struct {
	rows, cols    int
	apply, applyT func(out, x dense.Matrix)
	// entries and entriesT are the matrix and its transpose, if it is held in full.
	entries, entriesT dense.Matrix
}

func full(m dense.Matrix) linear {
	t := m.T()
	// Both products with a vector read the same copy, which may then stay in the cache.
	return linear{m.Rows, m.Cols, func(out, x dense.Matrix) {
		if x.Stride == 1 && out.Stride == 1 {
			dense.Mul(flat(1, m.Rows, out.Data), flat(1, m.Cols, x.Data), t)
		} else {
			dense.Mul(out, m, x)
		}
	}, func(out, x dense.Matrix) {
		if x.Stride == 1 && out.Stride == 1 {
			clear(out.Data[:m.Cols])
			dense.DotsAdd(out, t, flat(1, m.Rows, x.Data))
		} else {
			dense.Mul(out, t, x)
		}
	}, m, t}
}

func (l linear) transposed() linear {
	return linear{l.cols, l.rows, l.applyT, l.apply, l.entriesT, l.entries}
}

func (l linear) times(x dense.Matrix) dense.Matrix {
	out := dense.New(l.rows, x.Cols)
	l.apply(out, x)
	return out
}

// inFull returns the same matrix with its entries.
func (l linear) inFull() linear {
	if l.entries.Rows > 0 {
		return l
	}
	return full(l.times(dense.Identity(l.cols)))
}

// compose returns a·b.
func compose(a, b linear) linear {
	return linear{rows: a.rows, cols: b.cols,
		apply:  func(out, x dense.Matrix) { a.apply(out, b.times(x)) },
		applyT: func(out, x dense.Matrix) { b.applyT(out, a.transposed().times(x)) }}
}

// join returns the matrix [a b].
func join(a, b linear) linear {
	return linear{rows: a.rows, cols: a.cols + b.cols,
		apply: func(out, x dense.Matrix) {
			a.apply(out, x.View(0, 0, a.cols, x.Cols))
			vec.Add(out.Data[:out.Rows*out.Cols], out.Data, b.times(x.View(a.cols, 0, b.cols, x.Cols)).Data)
		},
		applyT: func(out, x dense.Matrix) {
			a.applyT(out.View(0, 0, a.cols, x.Cols), x)
			b.applyT(out.View(a.cols, 0, b.cols, x.Cols), x)
		}}
}

// kronecker multiplies x, which has no gaps, by the Kronecker product of the factors. Each axis's result lies where room puts it.
func kronecker(room func(size int) []float64, factors []linear, x dense.Matrix) dense.Matrix {
	data, before, after := x.Data, 1, x.Rows*x.Cols
	for _, f := range factors {
		after /= f.cols
		out := room(before * f.rows * after)
		if after == 1 && before > 1 && f.entries.Rows > 0 {
			dense.Mul(dense.Of(before, f.rows, out), dense.Of(before, f.cols, data), f.entriesT)
		} else {
			for i := range before {
				f.apply(dense.Of(f.rows, after, out[i*f.rows*after:]), dense.Of(f.cols, after, data[i*f.cols*after:]))
			}
		}
		data, before = out, before*f.rows
	}
	return dense.Of(before, x.Cols, data)
}

// banded is a matrix whose rows each have a short run of entries.
type banded struct {
	cols int
	rows []bandRow
}

type bandRow struct {
	first  int
	values []float64
}

func (r bandRow) end() int { return r.first + len(r.values) }

// trimmed drops the zeros at either end.
func (r bandRow) trimmed() bandRow {
	for len(r.values) > 0 && r.values[0] == 0 {
		r = bandRow{r.first + 1, r.values[1:]}
	}
	for len(r.values) > 0 && r.values[len(r.values)-1] == 0 {
		r.values = r.values[:len(r.values)-1]
	}
	return r
}

func identity(n int) banded {
	b, one := banded{n, make([]bandRow, n)}, []float64{1}
	for i := range n {
		b.rows[i] = bandRow{i, one}
	}
	return b
}

func (b banded) linear() linear {
	return linear{rows: len(b.rows), cols: b.cols, apply: b.apply, applyT: b.transposed().apply}
}

func (b banded) apply(out, x dense.Matrix) {
	if x.Cols != 1 {
		for i, r := range b.rows {
			dense.Mul(out.View(i, 0, 1, x.Cols), flat(1, len(r.values), r.values), x.View(r.first, 0, len(r.values), x.Cols))
		}
		return
	}
	for i, r := range b.rows {
		sum := 0.0
		for k, v := range r.values {
			sum += v * x.Data[(r.first+k)*x.Stride]
		}
		out.Data[i*out.Stride] = sum
	}
}

func (b banded) times(x dense.Matrix) dense.Matrix {
	out := dense.New(len(b.rows), x.Cols)
	b.apply(out, x)
	return out
}

// zeroBand returns a matrix of zeros in which row i runs over the columns of span(i).
func zeroBand(rows, cols int, span func(i int) (lo, hi int)) banded {
	b, room := banded{cols, make([]bandRow, rows)}, []float64(nil)
	for i := range rows {
		if lo, hi := span(i); lo < hi {
			if len(room) < hi-lo {
				room = make([]float64, (hi-lo)*min(256, rows-i))
			}
			b.rows[i], room = bandRow{lo, room[: hi-lo : hi-lo]}, room[hi-lo:]
		}
	}
	return b
}

func (b banded) transposed() banded {
	lo, hi := slices.Repeat([]int{len(b.rows)}, b.cols), make([]int, b.cols)
	for i, r := range b.rows {
		for j := r.first; j < r.end(); j++ {
			lo[j], hi[j] = min(lo[j], i), i+1
		}
	}
	t := zeroBand(b.cols, len(b.rows), func(j int) (int, int) { return lo[j], hi[j] })
	for i, r := range b.rows {
		for k, v := range r.values {
			t.rows[r.first+k].values[i-lo[r.first+k]] = v
		}
	}
	return t
}

// span returns the columns that some rows reach.
func (b banded) span(top, bottom int) (lo, hi int) {
	lo = b.cols
	for _, r := range b.rows[top:bottom] {
		if len(r.values) > 0 {
			lo, hi = min(lo, r.first), max(hi, r.end())
		}
	}
	return min(lo, hi), hi
}

// part returns some rows with the columns that they reach, and the first of those.
func (b banded) part(top, bottom int) (_ banded, first int) {
	first, end := b.span(top, bottom)
	part := banded{end - first, slices.Clone(b.rows[top:bottom])}
	for i := range part.rows {
		part.rows[i].first = max(0, part.rows[i].first-first)
	}
	return part, first
}

// product returns b·c.
func (b banded) product(c banded) banded {
	out := zeroBand(len(b.rows), c.cols, func(i int) (int, int) { return c.span(b.rows[i].first, b.rows[i].end()) })
	for i, r := range b.rows {
		to := out.rows[i]
		for k, weight := range r.values {
			from := c.rows[r.first+k]
			for j, v := range from.values {
				to.values[from.first+j-to.first] += weight * v
			}
		}
	}
	return out
}

// triangle is the upper Cholesky factor U of a banded matrix. Row i holds the entries from column i on.
type triangle struct{ dense.Matrix }

func (b banded) cholesky() triangle {
	width := 1
	for i, r := range b.rows {
		width = max(width, r.end()-i)
	}
	u := dense.New(len(b.rows), width)
	for i, r := range b.rows {
		copy(u.Row(i), r.values[i-r.first:])
	}
	if !(lapack.Implementation{}).Dpbtrf(blas.Upper, u.Rows, width-1, u.Data, width) {
		panic("space: the Gram matrix of B-splines is not positive definite")
	}
	return triangle{u}
}

func (u triangle) banded() banded {
	b := banded{u.Rows, make([]bandRow, u.Rows)}
	for i := range b.rows {
		b.rows[i] = bandRow{i, u.Row(i)[:min(u.Cols, u.Rows-i)]}
	}
	return b
}

// logDet returns log det UᵀU.
func (u triangle) logDet() (sum float64) {
	for i := range u.Rows {
		sum += 2 * math.Log(u.At(i, 0))
	}
	return sum
}

func (u triangle) inverse() linear {
	solve := func(how blas.Transpose) func(out, x dense.Matrix) {
		return func(out, x dense.Matrix) {
			columns := x.T()
			for j := range columns.Rows {
				lapack.Implementation{}.Dtbtrs(blas.Upper, how, blas.NonUnit, u.Rows, u.Cols-1, 1, u.Data, u.Cols, columns.Row(j), 1)
			}
			dense.Transpose(out, columns)
		}
	}
	return linear{rows: u.Rows, cols: u.Rows, apply: solve(blas.NoTrans), applyT: solve(blas.Trans)}
}

// rotation is Givens's, of rows a and b.
type rotation struct {
	a, b     int
	cos, sin float64
}

func (r rotation) turn(x dense.Matrix, sign float64) {
	a, b := x.Row(r.a), x.Row(r.b)
	for j, v := range a {
		a[j], b[j] = r.cos*v+sign*r.sin*b[j], r.cos*b[j]-sign*r.sin*v
	}
}

// complement returns orthonormal columns that are orthogonal to those of b, which
// has full rank. They are the last of Q in b = Q·R, held as Givens rotations.
func (b banded) complement() linear {
	var (
		rotations []rotation
		zeroed    []int // the rows that the rotations annihilate
		triangle  []bandRow
		slots     []int // the row that holds each of the triangle's
		end       int
	)
	for i, r := range b.rows {
		end = max(end, r.end())
		first := min(r.first, len(triangle))
		row := make([]float64, end-first)
		copy(row[r.first-first:], r.values)
		for k := first; k < len(triangle) && len(row) > 0; k, row = k+1, row[1:] {
			pivot := append(triangle[k].values, make([]float64, len(row)-len(triangle[k].values))...)
			if triangle[k].values = pivot; row[0] != 0 {
				norm := math.Hypot(pivot[0], row[0])
				g := rotation{slots[k], i, pivot[0] / norm, row[0] / norm}
				for j, v := range pivot {
					pivot[j], row[j] = g.cos*v+g.sin*row[j], g.cos*row[j]-g.sin*v
				}
				rotations = append(rotations, g)
			}
		}
		if len(row) > 0 {
			triangle, slots = append(triangle, bandRow{len(triangle), row}), append(slots, i)
		} else {
			zeroed = append(zeroed, i)
		}
	}
	return linear{rows: len(b.rows), cols: len(zeroed),
		apply: func(out, x dense.Matrix) {
			out.Zero()
			for k, i := range zeroed {
				copy(out.Row(i), x.Row(k))
			}
			for _, g := range slices.Backward(rotations) {
				g.turn(out, -1)
			}
		},
		applyT: func(out, x dense.Matrix) {
			x = x.Clone()
			for _, g := range rotations {
				g.turn(x, 1)
			}
			for k, i := range zeroed {
				copy(out.Row(k), x.Row(i))
			}
		}}
}
