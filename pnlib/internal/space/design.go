package space

import (
	"gonum.org/v1/gonum/lapack/gonum"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Design is the sparse matrix of v ↦ Σ weights[jet][i]·∂^jet v(x_i), with a row for each point.
type Design struct {
	space *Space
	runs  []run
	rows  dense.Matrix // local functions × points
}

// run is a range of consecutive points in one cell.
type run struct{ cell, lo, hi int }

// NewDesign evaluates the local functions at points in any order; it is
// quickest when those of a cell are consecutive. Nil weights mean ones.
func (s *Space) NewDesign(x [][]float64, orders []expr.Index, weights [][]float64) *Design {
	n := len(x[0])
	d := &Design{space: s, rows: dense.New(s.Local(), n)}
	cells, ones := make([]int32, n), make([]float64, s.Block())
	vec.Fill(ones, 1)
	s.Locate(x, cells)
	patch, w := s.NewPatch(orders), make([][]float64, len(orders))
	for lo, hi := 0, 0; lo < n; lo = hi {
		for hi < n && hi-lo < s.Block() && cells[hi] == cells[lo] {
			hi++
		}
		for jet := range w {
			if w[jet] = ones; weights != nil {
				w[jet] = weights[jet][lo:hi]
			}
		}
		patch.Load(int(cells[lo]), Slice(x, lo, hi))
		patch.Rows(d.rows.View(0, lo, s.Local(), hi-lo), w)
		d.runs = append(d.runs, run{int(cells[lo]), lo, hi})
	}
	return d
}

// Len returns the number of points.
func (d *Design) Len() int { return d.rows.Cols }

// Compress returns a design with the same Gram matrix and no more rows in a
// cell than it has local functions. Its rows are rotations of d's, which it spoils.
func (d *Design) Compress() *Design {
	p := d.rows.Rows
	out, used, work := &Design{space: d.space, rows: dense.New(p, d.rows.Cols)}, 0, make([]float64, 2*p)
	for i := 0; i < len(d.runs); {
		r := d.runs[i]
		for ; i < len(d.runs) && d.runs[i].cell == r.cell; i++ {
			r.hi = d.runs[i].hi
		}
		rows := d.rows.View(0, r.lo, p, r.hi-r.lo)
		if rows.Cols > 2*p {
			gonum.Implementation{}.Dgelq2(p, rows.Cols, rows.Data, rows.Stride, work[:p], work[p:])
			rows.Cols = p
			for k := range p {
				clear(rows.Row(k)[k+1:])
			}
		}
		for k := range p {
			copy(out.rows.Row(k)[used:], rows.Row(k))
		}
		out.runs = append(out.runs, run{r.cell, used, used + rows.Cols})
		used += rows.Cols
	}
	out.rows.Cols = used
	return out
}

// Times applies the design to functions with local coefficients c, one to a column.
func (d *Design) Times(c dense.Matrix) dense.Matrix {
	out := dense.New(d.rows.Cols, c.Cols)
	if c.Cols != 1 || len(d.runs) <= d.rows.Cols/8 {
		d.TimesTo(out, c)
		return out
	}
	for _, r := range d.runs { // these are too short to repay a product each
		own := c.Data[d.space.first(r.cell)*c.Stride:]
		for i := r.lo; i < r.hi; i++ {
			sum := 0.0
			for k, offset := range d.space.offsets {
				sum += d.rows.Data[k*d.rows.Stride+i] * own[offset*c.Stride]
			}
			out.Data[i] = sum
		}
	}
	return out
}

// TimesTo writes that to out.
func (d *Design) TimesTo(out, c dense.Matrix) {
	// The functions that differ along the last axis alone are neighbours in c, and a few points do not pay for gathering them.
	s, p := d.space, d.rows.Rows
	if s.basis == nil {
		p = s.axes[0].p
	}
	pad := borrowPad()
	defer pads.Put(pad)
	local := dense.Of(d.rows.Rows, c.Cols, pad.take(d.rows.Rows*c.Cols))
	for _, r := range d.runs {
		n, first := r.hi-r.lo, s.first(r.cell)
		to, product := out.View(r.lo, 0, n, c.Cols), dense.MulT
		if n > p && p < d.rows.Rows {
			s.GatherRows(local, c, r.cell)
			product(to, d.rows.View(0, r.lo, d.rows.Rows, n), local)
			continue
		}
		for top := 0; top < d.rows.Rows; top, product = top+p, dense.MulTAdd {
			product(to, d.rows.View(top, r.lo, p, n), c.View(first+s.offsets[top], 0, p, c.Cols))
		}
	}
}

// Gradients returns each point's functional in the multilevel basis, one to a column.
func (d *Design) Gradients() dense.Matrix {
	s := d.space
	c := dense.New(s.size, d.rows.Cols)
	for _, r := range d.runs {
		for i, offset := range s.offsets {
			copy(c.Row(s.first(r.cell) + offset)[r.lo:], d.rows.Row(i)[r.lo:r.hi])
		}
	}
	return s.ReduceOver(c)
}

// AddSum adds the sum of the points' functionals to a gradient in the local basis.
func (d *Design) AddSum(c []float64) {
	local := make([]float64, d.rows.Rows)
	for _, r := range d.runs {
		for i := range local {
			local[i] = vec.Sum(d.rows.Row(i)[r.lo:r.hi])
		}
		d.space.Scatter(c, local, r.cell)
	}
}

// AddSquares adds the sum of the squares of the points' functionals to a form's lower triangle, as Form.Add does.
func (d *Design) AddSquares(f *Form) { d.AddProducts(f, d) }

// AddProducts is likewise for their products with another design's at the same points. The whole sum must be symmetric.
func (d *Design) AddProducts(f *Form, other *Design) {
	local := dense.New(d.rows.Rows, d.rows.Rows)
	for _, r := range d.runs {
		local.Zero()
		dense.DotsLowerAdd(local, d.rows.View(0, r.lo, local.Rows, r.hi-r.lo), other.rows.View(0, r.lo, local.Rows, r.hi-r.lo))
		f.Add(r.cell, local)
	}
}

// Quadratic returns r·F·r for each point's functional r, where F is a form's matrix in the
// local basis; and its size had nothing cancelled, which sets the scale of rounding errors.
func (d *Design) Quadratic(f *Form) (values, magnitudes []float64) {
	p := d.rows.Rows
	values, magnitudes = make([]float64, d.rows.Cols), make([]float64, d.rows.Cols)
	local, diagonal, room := dense.New(p, p), dense.New(1, p), make([]float64, p*d.space.Block())
	for _, r := range d.runs {
		data := f.from(r.cell)
		for a, row := range f.rows {
			for b, col := range f.cols {
				local.Data[a*p+b] = data[row+col]
			}
			diagonal.Data[a] = local.At(a, a)
		}
		rows, product := d.rows.View(0, r.lo, p, r.hi-r.lo), dense.Of(p, r.hi-r.lo, room)
		dense.Mul(product, local, rows)
		dense.SumProducts(values[r.lo:r.hi], product, rows)
		for a := range p {
			vec.Mul(product.Row(a), rows.Row(a), rows.Row(a))
		}
		dense.Mul(dense.Of(1, rows.Cols, magnitudes[r.lo:]), diagonal, product)
	}
	return values, magnitudes
}

// Pick returns the design of some of the points, given in ascending order.
func (d *Design) Pick(points []int) *Design {
	out, runs := &Design{space: d.space, rows: dense.New(d.rows.Rows, len(points))}, d.runs
	for k, point := range points {
		for runs[0].hi <= point {
			runs = runs[1:]
		}
		for a := range d.rows.Rows {
			out.rows.Set(a, k, d.rows.At(a, point))
		}
		out.runs = append(out.runs, run{runs[0].cell, k, k + 1})
	}
	return out
}
