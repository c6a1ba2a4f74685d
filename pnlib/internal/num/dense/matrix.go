// Package dense holds row-major matrices and the linear algebra that is too
// hot for gonum: small serial products for inner loops, and blocked, threaded
// factorisations whose results do not depend on the number of threads.
package dense

import (
	"gonum.org/v1/gonum/mat"

	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Matrix is a view of Data in which entry (i, j) is Data[i*Stride+j].
// The rows of a matrix that is only read may overlap.
type Matrix struct {
	Rows, Cols, Stride int
	Data               []float64
}

// New returns a matrix of zeros.
func New(rows, cols int) Matrix { return Of(rows, cols, vec.Make(rows*cols)) }

// Of views the start of data as a matrix.
func Of(rows, cols int, data []float64) Matrix { return Matrix{rows, cols, cols, data[:rows*cols]} }

// Column views v as a matrix of one column.
func Column(v []float64) Matrix { return Of(len(v), 1, v) }

// ScaleRows multiplies row i of m by scale[i], in place, and returns m.
func ScaleRows(m Matrix, scale []float64) Matrix {
	switch {
	case m.Cols == 0:
	case m.Stride == 1:
		vec.Mul(m.Data[:len(scale)], m.Data, scale)
	default:
		for i, s := range scale {
			vec.Scale(m.Row(i), s, m.Row(i))
		}
	}
	return m
}

// FromGonum copies a gonum matrix.
func FromGonum(a mat.Matrix) Matrix {
	m := New(a.Dims())
	if len(m.Data) > 0 {
		m.Gonum().Copy(a)
	}
	return m
}

// Row returns row i, sharing its data.
func (m Matrix) Row(i int) []float64 { return m.Data[i*m.Stride:][:m.Cols] }

// At returns entry (i, j).
func (m Matrix) At(i, j int) float64 { return m.Data[i*m.Stride+j] }

// Set stores v in entry (i, j).
func (m Matrix) Set(i, j int, v float64) { m.Data[i*m.Stride+j] = v }

// View returns the block whose first entry is (i, j), sharing its data.
func (m Matrix) View(i, j, rows, cols int) Matrix {
	if rows == 0 || cols == 0 {
		return Matrix{Rows: rows, Cols: cols}
	}
	return Matrix{rows, cols, m.Stride, m.Data[i*m.Stride+j:]}
}

// Clone returns a copy without gaps between its rows.
func (m Matrix) Clone() Matrix {
	c := New(m.Rows, m.Cols)
	if m.Stride == m.Cols {
		copy(c.Data, m.Data[:len(c.Data)])
		return c
	}
	for i := range m.Rows {
		copy(c.Row(i), m.Row(i))
	}
	return c
}

// T returns a transposed copy.
func (m Matrix) T() Matrix {
	t := New(m.Cols, m.Rows)
	transpose(t, m)
	return t
}

// Zero sets every entry to 0.
func (m Matrix) Zero() {
	for i := range m.Rows {
		clear(m.Row(i))
	}
}

// Gonum returns a gonum matrix that shares the data. The rows must not overlap.
func (m Matrix) Gonum() *mat.Dense {
	var g mat.Dense
	if m.Rows > 0 && m.Cols > 0 {
		raw := g.RawMatrix()
		raw.Rows, raw.Cols, raw.Stride, raw.Data = m.Rows, m.Cols, m.Stride, m.Data[:(m.Rows-1)*m.Stride+m.Cols]
		g.SetRawMatrix(raw)
	}
	return &g
}

// Beside joins matrices side by side. Those after the first may be empty.
func Beside(parts ...Matrix) Matrix {
	cols := 0
	for _, part := range parts {
		cols += part.Cols
	}
	out := New(parts[0].Rows, cols)
	for i := range out.Rows {
		row := out.Row(i)
		for _, part := range parts {
			if part.Cols > 0 {
				row = row[copy(row, part.Row(i)):]
			}
		}
	}
	return out
}

// Copy writes each row of src to the start of the same row of dst.
func Copy(dst, src Matrix) {
	if dst.Stride == src.Cols && src.Stride == src.Cols {
		copy(dst.Data[:src.Rows*src.Cols], src.Data)
		return
	}
	for i := range src.Rows {
		copy(dst.Row(i), src.Row(i))
	}
}
