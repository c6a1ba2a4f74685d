package space

import (
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Lower writes the lower triangle of the form's matrix in the multilevel basis
// of V_level to out, and calls finish with each row as it is done. The rest of
// out is undefined, and mostly untouched. Calls on one form must not overlap.
//
// With T the Kronecker product of the axes' changes of basis, the matrix is
// TᵀGT. It is made an axis at a time, the last first.
func (f *Form) Lower(out dense.Matrix, level int, finish func(row int)) {
	s := f.space
	if s.basis != nil {
		for i := range out.Rows {
			copy(out.Row(i)[:i+1], f.data[i*s.size:])
			finish(i)
		}
		return
	}
	k := congruence{out: out, finish: finish, bands: f.bands}
	for i, count := range s.counts(level) {
		k.change = append(k.change, s.axes[i].change().entries.View(0, 0, s.axes[i].size(), count))
	}
	last := len(f.bands) - 1
	b, t := f.bands[last], k.change[last]
	if last == 0 {
		half := f.scratch(t.Rows, t.Cols)
		b.times(dense.Mul, half, f.data, t, make([]float64, tileRoom))
		dense.LowerProduct(out, b.change().entriesT.View(0, 0, t.Cols, t.Rows), half)
		for i := range out.Rows {
			finish(i)
		}
		return
	}
	pairs := b.width * b.size()
	slices := len(f.data) / pairs
	// Row r holds, for each pair of the earlier axes, column r of its TᵀGT: descend takes a pair's partner as the row.
	z := f.scratch(t.Cols, slices*t.Cols)
	par.Ranges(slices, 1+1<<21/(t.Rows*t.Cols*t.Cols), func(_, lo, hi int) {
		half, tile := dense.New(t.Rows, t.Cols), make([]float64, tileRoom)
		for i := lo; i < hi; i++ {
			b.times(dense.Mul, half, f.data[i*pairs:], t, tile)
			dense.MulT(z.View(0, i*t.Cols, t.Cols, t.Cols), half, t)
		}
	})
	rooms := make([][4][]float64, par.Workers())
	par.Ranges(t.Cols, 1+1<<17/(out.Rows*out.Rows/t.Cols), func(worker, lo, hi int) {
		for r := lo; r < hi; r++ {
			k.descend(last-1, z.Row(r), t.Cols, r, &rooms[worker])
		}
	})
}

func (f *Form) scratch(rows, cols int) dense.Matrix {
	if len(f.halfway) < rows*cols {
		f.halfway = vec.Room(rows * cols)
	}
	return dense.Of(rows, cols, f.halfway)
}

// Matrix returns the form's whole matrix in the multilevel basis.
func (f *Form) Matrix() dense.Matrix {
	const anyLevel = 64
	m := dense.New(f.space.Dim(), f.space.Dim())
	f.Lower(m, anyLevel, func(int) {})
	for i := range m.Rows {
		for j := range i {
			m.Set(j, i, m.At(i, j))
		}
	}
	return m
}

const (
	tileRows = 16
	tileRoom = tileRows * (tileRows + 2*MaxDegree)
)

// MaxDegree is the highest degree of spline.
const MaxDegree = 9

// times multiplies the last axis's band matrix by t, through small dense tiles.
func (b band) times(product func(c, a, b dense.Matrix), out dense.Matrix, data []float64, t dense.Matrix, room []float64) {
	q, size := b.p-1, b.size()
	for top := 0; top < size; top += tileRows {
		rows := min(tileRows, size-top)
		left, right := max(0, top-q), min(size, top+rows+q)
		tile := room[:rows*(right-left)]
		clear(tile)
		for i := top; i < top+rows; i++ {
			lo, hi := b.partners(i)
			row := tile[(i-top)*(right-left)+i+lo-q-left:][:hi-lo]
			for d := range row {
				row[d] = data[(lo+d)*size+i]
			}
		}
		product(out.View(top, 0, rows, t.Cols), flat(rows, right-left, tile), t.View(left, 0, right-left, t.Cols))
	}
}

type congruence struct {
	out    dense.Matrix
	finish func(row int)
	bands  []band
	change []dense.Matrix
}

// descend changes the basis of one axis. The later axes are done: their row is
// fixed, and z holds their cols columns for each pair of this and earlier axes.
func (k *congruence) descend(axis int, z []float64, cols, row int, rooms *[4][]float64) {
	const chunk = 12 // rows at a time, to stay in the cache
	b, t := k.bands[axis], k.change[axis]
	pairs := b.width * b.size()
	slices := len(z) / (pairs * cols)
	room := func(i, n int) []float64 {
		if len(rooms[2*axis+i]) < n {
			rooms[2*axis+i] = make([]float64, n)
		}
		return rooms[2*axis+i]
	}
	for top := 0; top < t.Cols; top += chunk {
		rows := min(chunk, t.Cols-top)
		half := flat(t.Rows, rows*cols, room(0, t.Rows*chunk*cols))
		var next dense.Matrix
		if axis > 0 {
			next = flat(rows, slices*t.Cols*cols, room(1, chunk*slices*t.Cols*cols))
		}
		for slice := range slices {
			for i := range t.Rows {
				lo, hi := b.partners(i)
				dense.MulT(flat(rows, cols, half.Row(i)), t.View(i+lo-b.p+1, top, hi-lo, rows),
					flat(hi-lo, cols, z[(slice*pairs+i*b.width+lo)*cols:]))
			}
			for r := range rows {
				part := half.View(0, r*cols, t.Rows, cols)
				if axis > 0 {
					dense.MulT(flat(t.Cols, cols, next.Row(r)[slice*t.Cols*cols:]), t, part)
					continue
				}
				at := (top+r)*cols + row
				dense.MulT(flat(top+r+1, cols, k.out.Row(at)), t.View(0, 0, t.Rows, top+r+1), part)
				k.finish(at)
			}
		}
		for r := range next.Rows {
			k.descend(axis-1, next.Row(r), t.Cols*cols, (top+r)*cols+row, rooms)
		}
	}
}
