package space

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/sparse"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// element is a box at work.
type element struct {
	box     []*interval
	starts  []int      // of each level's unknowns
	toLocal [][]linear // by level
	size    int        // the number of local functions
	*pad
}

func (h *Hierarchy) element(number int) element {
	e := element{box: h.box(number), starts: []int{0}, size: 1, pad: borrowPad()}
	for _, in := range e.box {
		e.size *= in.size
	}
	for k := range h.levels {
		var factors []linear
		count := 1
		for _, in := range e.box {
			factors, count = append(factors, in.toLocal[k]), count*in.toLocal[k].cols
		}
		e.starts, e.toLocal = append(e.starts, e.starts[k]+count), append(e.toLocal, factors)
	}
	return e
}

// block returns the part of an element matrix that pairs two levels.
func (e element) block(m dense.Matrix, k, l int) dense.Matrix {
	return m.View(e.starts[k], e.starts[l], e.starts[k+1]-e.starts[k], e.starts[l+1]-e.starts[l])
}

// exchange copies the box's own entries from a form to their matrix in the local functions, or back.
func (e element) exchange(f *Form, local dense.Matrix, back bool) {
	var walk func(axis, row, col, at int)
	walk = func(axis, row, col, at int) {
		in, b := e.box[axis], &f.bands[axis]
		for _, p := range in.pairs {
			row, col, at := row*in.size+p.row, col*in.size+p.col, at+p.i*b.perRow+p.delta*b.perDiag
			switch {
			case axis+1 < len(e.box):
				walk(axis+1, row, col, at)
			case back:
				f.data[at] = local.Data[row*local.Stride+col]
			default:
				local.Data[row*local.Stride+col] = f.data[at]
			}
		}
	}
	walk(0, 0, 0, 0)
}

// sandwich adds weight·A·xᵀ to out, where A is the Kronecker product of the factors.
func (e element) sandwich(out dense.Matrix, weight float64, factors []linear, x dense.Matrix) {
	mark := e.used
	t := dense.Of(x.Cols, x.Rows, e.take(x.Rows*x.Cols))
	dense.Transpose(t, x)
	product := kronecker(e.take, factors, t)
	for i := range out.Rows {
		vec.Axpy(out.Row(i), weight, product.Row(i), out.Row(i))
	}
	e.used = mark
}

// Elements returns the element matrices of the quadratic form
//
//	f(u, u) + Σ coupling[k][0]·‖x_k‖² + 2·coupling[k][1]·⟨x_k, x_{k−1}⟩,   u = Σ weights[k]·x_k.
func (h *Hierarchy) Elements(f *Form, weights []float64, coupling [][2]float64) sparse.Element {
	return func(number int, out dense.Matrix) {
		e := h.element(number)
		defer pads.Put(e.pad)
		local := e.zeros(e.size, e.size)
		e.exchange(f, local, false)
		for l, weight := range weights {
			for lag, c := range coupling[l] {
				if c != 0 {
					e.addMass(e.block(out, l, l-lag), c, l, lag)
				}
			}
			if mark := e.used; weight != 0 {
				half := kronecker(e.take, transposes(e.toLocal[l]), local)
				for k := l; k < len(weights); k++ {
					e.sandwich(e.block(out, k, l), weights[k]*weight, transposes(e.toLocal[k]), half)
				}
				e.used = mark
			}
		}
	}
}

// addMass adds a multiple of the Kronecker product of the intervals' Gram matrices.
func (e element) addMass(out dense.Matrix, weight float64, k, lag int) {
	var walk func(axis, row, col int, weight float64)
	walk = func(axis, row, col int, weight float64) {
		m := e.box[axis].mass[k][lag]
		for i := range m.Rows {
			if axis+1 == len(e.box) {
				to := out.Row(row*m.Rows + i)[col*m.Cols:][:m.Cols]
				vec.Axpy(to, weight, m.Row(i), to)
				continue
			}
			for j, v := range m.Row(i) {
				if v != 0 {
					walk(axis+1, row*m.Rows+i, col*m.Cols+j, weight*v)
				}
			}
		}
	}
	walk(0, 0, 0, weight)
}

// SetCovariance takes an element's block of the covariance of x, and writes that of the local
// coefficients of Σ weights[k]·x_k to its entries of f. Calls for different elements may be concurrent.
func (h *Hierarchy) SetCovariance(f *Form, weights []float64, number int, block dense.Matrix) {
	e := h.element(number)
	defer pads.Put(e.pad)
	local := e.zeros(e.size, e.size)
	for l, weight := range weights {
		if mark := e.used; weight != 0 {
			half := e.zeros(e.size, e.starts[l+1]-e.starts[l])
			for k, other := range weights {
				if other != 0 {
					e.sandwich(half, other, e.toLocal[k], e.block(block, l, k))
				}
			}
			e.sandwich(local, weight, e.toLocal[l], half)
			e.used = mark
		}
	}
	e.exchange(f, local, true)
}

// Functionals returns a design's rows, applied to Σ weights[k]·x_k, as functionals of x. They come box by box, and points lists each box's.
func (h *Hierarchy) Functionals(d *Design, weights []float64) (locals []sparse.Local, points [][]int) {
	var boxes []int
	runs := map[int][]run{}
	for _, r := range d.runs {
		box := 0
		for i, at := range h.space.split(r.cell) {
			if i < len(h.axes) {
				box = box*len(h.axes[i].intervals) + at*len(h.axes[i].intervals)/h.space.axes[i].cells
			}
		}
		if runs[box] == nil {
			boxes = append(boxes, box)
		}
		runs[box] = append(runs[box], r)
	}
	locals, points = make([]sparse.Local, len(boxes)), make([][]int, len(boxes))
	par.Ranges(len(boxes), 16, func(_, lo, hi int) {
		for k := lo; k < hi; k++ {
			e := h.element(boxes[k])
			var local dense.Matrix
			local, points[k] = e.gather(d, runs[boxes[k]])
			locals[k] = e.pullBack(local, weights, h.unknowns(e.box))
			pads.Put(e.pad)
		}
	})
	return locals, points
}

// gather returns the box's local functions (rows) at the points of some runs.
func (e element) gather(d *Design, runs []run) (local dense.Matrix, points []int) {
	for _, r := range runs {
		for i := r.lo; i < r.hi; i++ {
			points = append(points, i)
		}
	}
	local, column := e.zeros(e.size, len(points)), 0
	for _, r := range runs {
		rows := []int{0}
		for i, a := range d.space.axes {
			first := d.space.split(r.cell)[i]*a.step - e.box[i].pairs[0].i
			rows = outer(rows, a.p, func(row, j int) int { return row*e.box[i].size + first + j })
		}
		for point := r.lo; point < r.hi; point, column = point+1, column+1 {
			rounding := 0.0 // stands for 0 in a function that ends at the point
			for k := range rows {
				rounding = max(rounding, 0x1p-51*math.Abs(d.rows.At(k, point)))
			}
			for k, row := range rows {
				if v := d.rows.At(k, point); !(math.Abs(v) < rounding) {
					local.Set(row, column, v)
				}
			}
		}
	}
	return local, points
}

// pullBack turns functionals of the local functions into those of the box's unknowns, of which it leaves out any that they do not touch.
func (e element) pullBack(local dense.Matrix, weights []float64, unknowns []int) sparse.Local {
	var l sparse.Local
	entries := e.take(len(unknowns) * local.Cols)[:0]
	for k, weight := range weights {
		if weight == 0 {
			continue
		}
		part := kronecker(e.take, transposes(e.toLocal[k]), local)
		for i := range part.Rows {
			if row := part.Row(i); slices.ContainsFunc(row, func(v float64) bool { return v != 0 }) {
				vec.Scale(row, weight, row)
				l.Unknowns, entries = append(l.Unknowns, unknowns[e.starts[k]+i]), append(entries, row...)
			}
		}
	}
	l.Matrix = dense.Of(len(l.Unknowns), local.Cols, slices.Clone(entries))
	return l
}
