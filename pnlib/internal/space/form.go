package space

import (
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Form is a symmetric bilinear form on a space, summed cell by cell in the local basis.
//
// For splines it is a tensor with one band for each axis: the entry of the
// pair (i, δ) couples local function i with function i + δ − degree.
type Form struct {
	space *Space
	data  []float64
	bands []band
	// A cell's entry (a, b) lies at rows[a] + cols[b] from the cell's first.
	rows, cols []int
	halfway    []float64 // Lower's scratch space
}

// band says where the pairs of one axis lie.
type band struct {
	*axis
	width           int // 2·degree + 1
	perRow, perDiag int // the strides of i and δ
}

// NewForm returns the zero form.
func (s *Space) NewForm() *Form {
	f := &Form{space: s, bands: make([]band, len(s.axes))}
	stride := 1
	for i, a := range slices.Backward(s.axes) {
		b := band{a, 2*a.p - 1, (2*a.p - 1) * stride, stride}
		if stride == 1 { // whole diagonals lie together, for Apply's sake
			b.perRow, b.perDiag = 1, a.size()
		}
		f.bands[i], stride = b, stride*b.width*a.size()
	}
	f.rows, f.cols = []int{0}, []int{0}
	for _, b := range f.bands {
		f.rows = outer(f.rows, b.p, func(at, i int) int { return at + i*b.perRow + (b.p-1-i)*b.perDiag })
		f.cols = outer(f.cols, b.p, func(at, i int) int { return at + i*b.perDiag })
	}
	if s.basis != nil {
		stride = s.size * s.size
		f.rows, f.cols = outer(f.rows, s.size, func(_, i int) int { return i * s.size }), s.offsets
	}
	f.data = vec.Make(stride)
	return f
}

// Space returns the space that the form is on.
func (f *Form) Space() *Space { return f.space }

// Entries returns the form's own storage, for saving and restoring it.
func (f *Form) Entries() []float64 { return f.data }

// Clear makes the form zero.
func (f *Form) Clear() { clear(f.data) }

// from returns the entries from a cell's first on.
func (f *Form) from(cell int) []float64 {
	at, first := f.space.split(cell), 0
	for i, b := range f.bands {
		first += at[i] * b.step * b.perRow
	}
	return f.data[first:]
}

// Add adds the lower triangle of a cell's symmetric matrix. The form may be used once Mirror has been called.
func (f *Form) Add(cell int, local dense.Matrix) {
	data := f.from(cell)
	for a, row := range f.rows {
		to, cols := data[row:], f.cols[:a+1]
		for b, v := range local.Data[a*local.Stride:][:len(cols)] {
			to[cols[b]] += v
		}
	}
}

// Mirror copies the lower triangle to the upper.
func (f *Form) Mirror() {
	if n := f.space.size; f.space.basis != nil {
		for i := range n {
			for j := range i {
				f.data[j*n+i] = f.data[i*n+j]
			}
		}
		return
	}
	// Where the earlier axes are on their diagonal, only half of this one's pairs are in the lower triangle.
	var mirror func(axis, lo, hi, from, to int)
	mirror = func(axis, lo, hi, from, to int) {
		b := f.bands[axis]
		q, width := b.p-1, b.width
		if from == to {
			width = b.p
		}
		for d := range width {
			first, end := max(lo, q-d), min(hi, b.size()+q-d)
			source, target := from+d*b.perDiag, to+(2*q-d)*b.perDiag+(d-q)*b.perRow
			if axis+1 == len(f.bands) {
				copy(f.data[target+first:], f.data[source+first:source+end])
				continue
			}
			for i := first; i < end; i++ {
				mirror(axis+1, 0, f.bands[axis+1].size(), source+i*b.perRow, target+i*b.perRow)
			}
		}
	}
	b := f.bands[0]
	par.Ranges(b.size(), 1+1<<16/b.perRow, func(_, lo, hi int) { mirror(0, lo, hi, 0, 0) })
}

// partners returns the δ from lo to hi for which function i has a partner.
func (b band) partners(i int) (lo, hi int) {
	return max(0, b.p-1-i), min(b.width, b.size()+b.p-1-i)
}

// Apply multiplies each column of θ by the form's matrix in the multilevel basis.
func (f *Form) Apply(theta dense.Matrix) dense.Matrix {
	s, k := f.space, theta.Cols
	if s.basis != nil {
		return dense.Product(flat(s.size, s.size, f.data), theta)
	}
	// The margins are read only against entries that are zero.
	margin := s.axes[0].p - 1
	pad := borrowPad()
	defer pads.Put(pad)
	c, out := pad.zeros(s.size+2*margin, k), pad.zeros(s.size, k)
	copy(c.Data[margin*k:], kronecker(pad.take, s.expansion, pad.compact(theta)).Data)
	if b := f.bands[0]; len(f.bands) == 1 {
		applyBands(f.bands, out.Data, f.data, c.Data, k)
	} else {
		par.Ranges(b.size(), 1+1<<17/(b.perRow*k), func(_, lo, hi int) { applyRows(f.bands, lo, hi, out.Data, f.data, c.Data, k) })
	}
	return s.Reduce(out)
}

// Quadratic returns gradient·δ + ½·δᵀ·F·δ for each column of local coefficients c, where δ is its offset from a centre.
// F is the matrix in the local basis of a form on splines, or zero if that is nil.
func (s *Space) Quadratic(c dense.Matrix, centre, gradient []float64, f *Form) []float64 {
	values, margin := make([]float64, c.Cols), s.axes[0].p-1
	inPanels(c.Rows, c.Cols, func(pad *pad, lo, width int) {
		padded, slopes := pad.zeros(c.Rows+2*margin, width), dense.Of(c.Rows, width, pad.take(c.Rows*width))
		offsets := padded.View(margin, 0, c.Rows, width)
		for i := range c.Rows {
			vec.Affine(offsets.Row(i), 1, c.Row(i)[lo:], -centre[i])
			vec.Fill(slopes.Row(i), 2*gradient[i])
		}
		if f != nil {
			applyBands(f.bands, slopes.Data, f.data, padded.Data, width)
		}
		dense.SumProducts(values[lo:lo+width], offsets, slopes)
	})
	vec.Scale(values, 0.5, values)
	return values
}

// applyBands adds the product with k columns to out.
func applyBands(bands []band, out, data, c []float64, k int) {
	b := bands[0]
	switch {
	case len(bands) > 1:
		applyRows(bands, 0, b.size(), out, data, c, k)
	case k == 1:
		dense.SumProductsAdd(out, flat(b.width, len(out), data), dense.Matrix{Rows: b.width, Cols: len(out), Stride: 1, Data: c})
	default:
		pad := borrowPad()
		defer pads.Put(pad)
		b.times(dense.MulAdd, flat(b.size(), k, out), data, flat(b.size(), k, c[(b.p-1)*k:]), pad.take(tileRoom))
	}
}

// applyRows does that for some functions of the first of several axes.
func applyRows(bands []band, top, bottom int, out, data, c []float64, k int) {
	b := bands[0]
	rest := len(out) / b.size()
	for i := top; i < bottom; i++ {
		lo, hi := b.partners(i)
		for d := lo; d < hi; d++ {
			applyBands(bands[1:], out[i*rest:(i+1)*rest], data[i*b.perRow+d*b.perDiag:], c[(i+d-b.p+1)*rest:], k)
		}
	}
}

// Work estimates the multiply-adds of one Apply, weighing those that wait on memory more.
func (f *Form) Work() float64 {
	const cached = 1 << 21
	work := 16*len(f.data) + 64*max(0, len(f.data)-cached)
	for _, a := range f.space.axes {
		work += 4 * f.space.size * len(a.levels)
	}
	return float64(work)
}

// Diagonal returns the diagonal of the form's matrix in the multilevel basis.
func (f *Form) Diagonal() []float64 {
	s := f.space
	if s.basis != nil {
		out := make([]float64, s.size)
		for i := range out {
			out[i] = f.data[i*(s.size+1)]
		}
		return out
	}
	var factors []linear
	for _, b := range f.bands {
		unit, change := min(b.perRow, b.perDiag), b.change().entries
		products := dense.New(b.width*b.size(), len(b.levels))
		for i := range b.size() {
			lo, hi := b.partners(i)
			for d := lo; d < hi; d++ {
				vec.Mul(products.Row((i*b.perRow+d*b.perDiag)/unit), change.Row(i), change.Row(i+d-b.p+1))
			}
		}
		factors = append(factors, full(products).transposed())
	}
	return transform(make([]float64, s.Dim()), factors, flat(len(f.data), 1, f.data)).Data
}

// Magnitude returns Σ c_i²·|form(φ_i, φ_i)|, the size of the form at c had
// nothing cancelled. It sets the scale of rounding errors.
func (f *Form) Magnitude(c []float64) float64 {
	places := []int{0}
	for _, b := range f.bands {
		places = outer(places, b.size(), func(at, i int) int { return at + i*b.perRow + (b.p-1)*b.perDiag })
	}
	if f.space.basis != nil {
		places = outer(places, len(c), func(_, i int) int { return i * (len(c) + 1) })
	}
	sum := 0.0
	for i, at := range places {
		sum += c[i] * c[i] * max(f.data[at], -f.data[at])
	}
	return sum
}
