package solve

import (
	"math"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// single views a vector as a matrix of one row.
func single(v []float64) dense.Matrix {
	return dense.Matrix{Rows: 1, Cols: len(v), Stride: len(v), Data: v}
}

// columns views count columns of m, which may be none.
func columns(m dense.Matrix, from, count int) dense.Matrix {
	if m.Rows == 0 || count == 0 {
		return dense.Matrix{Rows: m.Rows, Cols: count}
	}
	return dense.Matrix{Rows: m.Rows, Cols: count, Stride: m.Stride, Data: m.Data[from:]}
}

// band views count rows of m, which may be none.
func band(m dense.Matrix, from, count int) dense.Matrix {
	if m.Cols == 0 || count == 0 {
		return dense.Matrix{Rows: count, Cols: m.Cols}
	}
	return dense.Matrix{Rows: count, Cols: m.Cols, Stride: m.Stride, Data: m.Data[from*m.Stride:]}
}

// accumulate adds s·src to dst.
func accumulate(dst dense.Matrix, s float64, src dense.Matrix) {
	if dst.Stride == dst.Cols && src.Stride == dst.Cols && dst.Rows > 1 {
		dst, src = single(dst.Data[:dst.Rows*dst.Cols]), single(src.Data[:dst.Rows*dst.Cols])
	}
	for i := range dst.Rows {
		vec.Axpy(dst.Row(i), s, src.Row(i), dst.Row(i))
	}
}

// scaleColumns multiplies each row of m by the weights.
func scaleColumns(m dense.Matrix, weights []float64) {
	for i := range m.Rows {
		vec.Mul(m.Row(i), m.Row(i), weights)
	}
}

func scaleAll(m dense.Matrix, s float64) {
	if m.Stride == m.Cols {
		m = single(m.Data[:m.Rows*m.Cols])
	}
	for i := range m.Rows {
		vec.Scale(m.Row(i), s, m.Row(i))
	}
}

func squares(v []float64) float64 { return vec.Dot(v, v) }

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// each runs n tasks, on all cores if their work, in multiplications, repays that.
func each(n, work int, do func(task int)) {
	const threaded = 1 << 20
	if work >= threaded {
		par.For(n, func(_, task int) { do(task) })
		return
	}
	for task := range n {
		do(task)
	}
}

func shifted(c []float64, share float64, step []float64) []float64 {
	sum := make([]float64, len(c))
	vec.Axpy(sum, share, step, c)
	return sum
}
