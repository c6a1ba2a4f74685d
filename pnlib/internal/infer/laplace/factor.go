package laplace

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// Factor is a positive definite Hessian H, with a root R for which R·Rᵀ = H⁻¹.
// It is safe for concurrent use. The products may overwrite their argument.
type Factor interface {
	// Rank returns the number of columns of R, which is at least that of its rows.
	Rank() int
	// MulRoot returns R·w, which turns standard normal columns into draws of N(0, H⁻¹).
	MulRoot(w dense.Matrix) dense.Matrix
	// MulRootWithNorms returns d = R·w, and dᵀHd for each column.
	MulRootWithNorms(w dense.Matrix) (d dense.Matrix, squares []float64)
	// AddLocal adds to c the local coefficients of the functions whose multilevel ones are scale∘R·w.
	AddLocal(c dense.Matrix, s *space.Space, scale []float64, w dense.Matrix)
	// MulRootT returns Rᵀ·b. A column's squared norm is then bᵀH⁻¹b.
	MulRootT(b dense.Matrix) dense.Matrix
	// Apply returns H·d, and leaves d alone.
	Apply(d dense.Matrix) dense.Matrix
	// LogDet returns log det H.
	LogDet() float64
	// LoadingsAt returns the Loadings of a design's rows.
	LoadingsAt(scale []float64, d *space.Design) dense.Matrix
	// FewVariances returns the variances at the points of a design, where the function's multilevel
	// coefficients are scale∘ξ, by a solve for each. It returns nil if they are so many that Variances pays.
	FewVariances(scale []float64, points int, design func() *space.Design) []float64
	// Variances prepares to give them for any design.
	Variances(s *space.Space, scale []float64) func(*space.Design) []float64

	pack() (entries []float64, factored bool)
}

// Solve returns H⁻¹b.
func Solve(h Factor, b []float64) []float64 {
	return h.MulRoot(h.MulRootT(dense.Column(slices.Clone(b)))).Data
}

// Loadings returns a matrix B for which BᵀB is the covariance of some linear functionals of θ = scale∘ξ.
// It overwrites their gradients, one to a column.
func Loadings(h Factor, scale []float64, gradients dense.Matrix) dense.Matrix {
	return h.MulRootT(dense.ScaleRows(gradients, scale))
}

// SquaredNorms returns the squared norm of each column.
func SquaredNorms(m dense.Matrix) []float64 {
	squares := make([]float64, m.Cols)
	dense.SumProducts(squares, m, m)
	return squares
}

// Cholesky is a Factor given by the dense lower triangle L of H = L·Lᵀ, with R = L⁻ᵀ. Entries above the diagonal are not read.
type Cholesky struct{ L dense.Matrix }

// Rank implements Factor.
func (f Cholesky) Rank() int { return f.L.Rows }

// MulRoot implements Factor.
func (f Cholesky) MulRoot(w dense.Matrix) dense.Matrix {
	dense.SolveLowerT(f.L, w)
	return w
}

// MulRootWithNorms implements Factor.
func (f Cholesky) MulRootWithNorms(w dense.Matrix) (d dense.Matrix, squares []float64) {
	squares = SquaredNorms(w)
	return f.MulRoot(w), squares
}

// AddLocal implements Factor.
func (f Cholesky) AddLocal(c dense.Matrix, s *space.Space, scale []float64, w dense.Matrix) {
	vec.Add(c.Data, c.Data, s.Expand(dense.ScaleRows(f.MulRoot(w), scale)).Data)
}

// MulRootT implements Factor.
func (f Cholesky) MulRootT(b dense.Matrix) dense.Matrix {
	dense.SolveLower(f.L, b)
	return b
}

// Apply implements Factor.
func (f Cholesky) Apply(d dense.Matrix) dense.Matrix {
	height := min(d.Rows, 48, 8*max(1, d.Cols)) // rows at a time: their square on the diagonal is copied, with zeros above it
	half, out, room := dense.New(d.Rows, d.Cols), dense.New(d.Rows, d.Cols), make([]float64, height*height)
	eachBlock := func(do func(top int, block dense.Matrix, left int)) {
		for top := 0; top < d.Rows; top += height {
			square := dense.Of(min(height, d.Rows-top), min(height, d.Rows-top), room)
			for i := range square.Rows {
				clear(square.Row(i)[copy(square.Row(i), f.L.Row(top + i)[top:top+i+1]):])
			}
			do(top, f.L.View(top, 0, square.Rows, top), 0)
			do(top, square, top)
		}
	}
	eachBlock(func(top int, l dense.Matrix, left int) { // the two signs cancel
		dense.SubProductT(half.View(left, 0, l.Cols, d.Cols), l, d.View(top, 0, l.Rows, d.Cols))
	})
	eachBlock(func(top int, l dense.Matrix, left int) {
		dense.SubProduct(out.View(top, 0, l.Rows, d.Cols), l, half.View(left, 0, l.Cols, d.Cols))
	})
	return out
}

// LogDet implements Factor.
func (f Cholesky) LogDet() (sum float64) {
	for i := range f.L.Rows {
		sum += 2 * math.Log(f.L.At(i, i))
	}
	return sum
}

// LoadingsAt implements Factor.
func (f Cholesky) LoadingsAt(scale []float64, d *space.Design) dense.Matrix {
	return Loadings(f, scale, d.Gradients())
}

// FewVariances implements Factor.
func (f Cholesky) FewVariances(scale []float64, points int, design func() *space.Design) []float64 {
	if points >= min(256, 2*f.Rank()) {
		return nil
	}
	return SquaredNorms(f.LoadingsAt(scale, design()))
}

// Variances implements Factor, with the whole root in the local basis.
func (f Cholesky) Variances(s *space.Space, scale []float64) func(*space.Design) []float64 {
	root := s.Expand(dense.ScaleRows(f.MulRoot(dense.Identity(f.L.Rows)), scale))
	return func(d *space.Design) []float64 {
		const width = 128 // columns at a time, which stay in the cache
		variances, room := make([]float64, d.Len()), make([]float64, d.Len()*min(width, root.Cols))
		for lo := 0; lo < root.Cols; lo += width {
			rows := dense.Of(d.Len(), min(width, root.Cols-lo), room)
			d.TimesTo(rows, root.View(0, lo, root.Rows, rows.Cols))
			for i := range variances {
				variances[i] += vec.Dot(rows.Row(i), rows.Row(i))
			}
		}
		return variances
	}
}
