package space

import (
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Pieces returns the number of equal cells along an axis, on each of which the functions are smooth.
func (s *Space) Pieces(axis int) int {
	if s.basis != nil {
		return 1
	}
	return s.axes[axis].cells
}

// Along returns a derivative of one axis's local functions (rows) at ascending ticks (columns): those that reach the
// ticks, which start from the given one and lie a stride apart in c. For the axis −1 it returns the constant 1.
func (s *Space) Along(axis int, order uint8, ticks []float64) (first, stride int, values dense.Matrix) {
	if axis < 0 {
		return 0, 0, dense.Of(1, len(ticks), slices.Repeat([]float64{1}, len(ticks)))
	}
	a := s.axes[axis]
	pieces, first, stride := a.derivative(order), a.locate(ticks[0])*a.step, 1
	for _, later := range s.axes[axis+1:] {
		stride *= later.size()
	}
	values = dense.New(a.locate(ticks[len(ticks)-1])*a.step+a.p-first, len(ticks))
	for k, x := range ticks {
		cell := a.locate(x)
		for r := range a.p {
			values.Set(cell*a.step+r-first, k, horner(pieces[cell].Row(r), (x-a.Lo)*a.density-float64(cell)-0.5))
		}
	}
	return first, stride, values
}

// touched returns the local functions that the design touches, in order, and the place among them of each from the first on.
func (d *Design) touched() (functions []int, places []int32) {
	s, lo, hi := d.space, d.space.size, 0
	for _, r := range d.runs {
		lo, hi = min(lo, s.first(r.cell)), max(hi, s.first(r.cell))
	}
	places = make([]int32, max(0, hi-lo+s.offsets[len(s.offsets)-1]+1))
	for _, r := range d.runs {
		from := places[s.first(r.cell)-lo:]
		for _, offset := range s.offsets {
			from[offset] = 1
		}
	}
	for i, used := range places {
		if used != 0 {
			places[i], functions = int32(len(functions)), append(functions, lo+i)
		}
	}
	return functions, places
}

// Dense returns the local functions that the design touches, and their values (rows) at its points (columns).
func (d *Design) Dense() (functions []int, values dense.Matrix) {
	functions, places := d.touched()
	values = dense.New(len(functions), d.rows.Cols)
	for _, r := range d.runs {
		for i, offset := range d.space.offsets {
			copy(values.Row(int(places[d.space.first(r.cell)+offset-functions[0]]))[r.lo:], d.rows.Row(i)[r.lo:r.hi])
		}
	}
	return functions, values
}

// Weighted returns the design with a weight on each point, plus another at the same points, which may be nil and is overwritten.
func (d *Design) Weighted(weights []float64, plus *Design) *Design {
	if plus == nil {
		plus = &Design{space: d.space, runs: d.runs, rows: dense.New(d.rows.Rows, d.rows.Cols)}
	}
	dense.RowProductsAdd(plus.rows, d.rows, flat(1, len(weights), weights))
	return plus
}

// Sums returns the local functions that the design touches, and their sums (rows) against each column of values at its points.
func (d *Design) Sums(values dense.Matrix) (functions []int, sums dense.Matrix) {
	functions, places := d.touched()
	s, line := d.space, d.rows.Rows
	if s.basis == nil {
		line = s.axes[len(s.axes)-1].p
	}
	sums = dense.New(len(functions), values.Cols)
	for _, r := range d.runs {
		for i := 0; i < d.rows.Rows; i += line { // these are consecutive
			at := int(places[s.first(r.cell)+s.offsets[i]-functions[0]])
			dense.MulAdd(sums.View(at, 0, line, sums.Cols), d.rows.View(i, r.lo, line, r.hi-r.lo), values.View(r.lo, 0, r.hi-r.lo, values.Cols))
		}
	}
	return functions, sums
}

// SumSquares returns, at each point, the sum of the squares of the functions with local coefficients c, one to a column.
func (s *Space) SumSquares(c dense.Matrix, x [][]float64) []float64 {
	sums := make([]float64, len(x[0]))
	par.Ranges(len(sums), 512, func(_, lo, hi int) {
		const most = 12 // points at a time
		d, pad := s.NewDesign(Slice(x, lo, hi), []expr.Index{{}}, nil), borrowPad()
		defer pads.Put(pad)
		local, room := pad.zeros(s.Local(), c.Cols), pad.take(most*c.Cols)
		for _, r := range d.runs {
			s.GatherRows(local, c, r.cell)
			for at := r.lo; at < r.hi; at += most {
				values := dense.Of(min(most, r.hi-at), c.Cols, room)
				dense.MulT(values, d.rows.View(0, at, local.Rows, values.Rows), local)
				for i := range values.Rows {
					sums[lo+at+i] = vec.Dot(values.Row(i), values.Row(i))
				}
			}
		}
	})
	return sums
}
