package dense

import (
	"context"
	"fmt"
	"math"

	"github.com/pnlab/pnlab/pnlib/internal/vec"
)

func transpose(t, m Matrix) {
	for i := range m.Rows {
		for j, v := range m.Row(i) {
			t.Set(j, i, v)
		}
	}
}

// Mul sets c = a·b.
func Mul(c, a, b Matrix) { c.Zero(); MulAdd(c, a, b) }

// MulAdd adds a·b to c.
func MulAdd(c, a, b Matrix) {
	for i := range c.Rows {
		for k := range b.Rows {
			vec.Axpy(c.Row(i), a.At(i, k), b.Row(k), c.Row(i))
		}
	}
}

// MulT sets c = aᵀ·b.
func MulT(c, a, b Matrix) { c.Zero(); MulTAdd(c, a, b) }

// MulTAdd adds aᵀ·b to c.
func MulTAdd(c, a, b Matrix) {
	for i := range c.Rows {
		for k := range b.Rows {
			vec.Axpy(c.Row(i), a.At(k, i), b.Row(k), c.Row(i))
		}
	}
}

// DotsAdd adds a·bᵀ to c.
func DotsAdd(c, a, b Matrix) {
	for i := range c.Rows {
		for j := range c.Cols {
			c.Row(i)[j] += vec.Dot(a.Row(i), b.Row(j))
		}
	}
}

// DotsLowerAdd adds a·bᵀ to the lower triangle of c.
func DotsLowerAdd(c, a, b Matrix) {
	for i := range c.Rows {
		for j := range i + 1 {
			c.Row(i)[j] += vec.Dot(a.Row(i), b.Row(j))
		}
	}
}

// RowProducts sets row i*b.Rows+j of c to a[i]∘b[j].
func RowProducts(c, a, b Matrix) { c.Zero(); RowProductsAdd(c, a, b) }

// RowProductsAdd adds a[i]∘b[j] to row i*b.Rows+j of c.
func RowProductsAdd(c, a, b Matrix) {
	for i := range a.Rows {
		for j := range b.Rows {
			vec.MulAdd(c.Row(i*b.Rows+j), a.Row(i), b.Row(j), c.Row(i*b.Rows+j))
		}
	}
}

// SumProducts sets out = Σ a[i]∘b[i].
func SumProducts(out []float64, a, b Matrix) { clear(out); SumProductsAdd(out, a, b) }

// SumProductsAdd adds Σ a[i]∘b[i] to out.
func SumProductsAdd(out []float64, a, b Matrix) {
	for i := range a.Rows {
		vec.MulAdd(out, a.Row(i), b.Row(i), out)
	}
}

// Powers sets row k of c to t^k.
func Powers(c Matrix, t []float64) {
	for k := range c.Rows {
		if k == 0 {
			vec.Fill(c.Row(0), 1)
		} else {
			vec.Mul(c.Row(k), c.Row(k-1), t)
		}
	}
}

// Product returns a·b.
func Product(a, b Matrix) Matrix { c := New(a.Rows, b.Cols); MulAdd(c, a, b); return c }

// Gram returns a·aᵀ.
func Gram(a Matrix) Matrix { c := New(a.Rows, a.Rows); DotsAdd(c, a, a); return c }

// NotPositiveError reports the first pivot that is not positive.
type NotPositiveError struct{ Pivot int }

func (e *NotPositiveError) Error() string {
	return fmt.Sprintf("the matrix is not positive definite at pivot %d", e.Pivot)
}

// Cholesky overwrites the lower triangle of a with its factor.
func Cholesky(ctx context.Context, a Matrix) error {
	for i := range a.Rows {
		if err := ctx.Err(); err != nil {
			return err
		}
		r := a.Row(i)
		for j := range i {
			r[j] = (r[j] - vec.Dot(r[:j], a.Row(j))) / a.At(j, j)
		}
		d := r[i] - vec.Dot(r[:i], r)
		if !(d > 0) {
			return &NotPositiveError{i}
		}
		r[i] = math.Sqrt(d)
	}
	return nil
}

// SolveLower overwrites b with L⁻¹b.
func SolveLower(l, b Matrix) {
	for i := range l.Rows {
		for k := range i {
			vec.Axpy(b.Row(i), -l.At(i, k), b.Row(k), b.Row(i))
		}
		vec.Scale(b.Row(i), 1/l.At(i, i), b.Row(i))
	}
}

// SolveLowerT overwrites b with L⁻ᵀb.
func SolveLowerT(l, b Matrix) {
	for i := l.Rows - 1; i >= 0; i-- {
		vec.Scale(b.Row(i), 1/l.At(i, i), b.Row(i))
		for k := range i {
			vec.Axpy(b.Row(k), -l.At(i, k), b.Row(i), b.Row(k))
		}
	}
}

// InverseDiagonal returns the diagonal of (L·Lᵀ)⁻¹.
func InverseDiagonal(l Matrix) []float64 {
	b, d := New(l.Rows, l.Rows), make([]float64, l.Rows)
	for i := range d {
		b.Set(i, i, 1)
	}
	SolveLower(l, b)
	SumProducts(d, b, b)
	return d
}
