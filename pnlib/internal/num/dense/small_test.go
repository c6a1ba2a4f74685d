//go:build unix

package dense

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/pnlab/pnlab/pnlib/internal/num/simd"
	"github.com/pnlab/pnlab/pnlib/internal/num/simd/simdtest"
)

// output draws a matrix that has gaps between its rows and lies against a fence.
func output(t *rapid.T, rows, cols int) Matrix { return fenced(t, rows, cols, cols) }

// input draws a matrix whose rows may also overlap.
func input(t *rapid.T, rows, cols int) Matrix { return fenced(t, rows, cols, 0) }

func fenced(t *rapid.T, rows, cols, leastStride int) Matrix {
	stride := cols + 3 - rapid.IntRange(0, cols+3-leastStride).Draw(t, "stride")
	return Matrix{rows, cols, stride, simdtest.Fenced(t, max(0, (rows-1)*stride+cols))}
}

func size(t *rapid.T, most int) int {
	// Rapid favours small numbers; the multiplication scatters them.
	return rapid.IntRange(0, 1<<16).Draw(t, "size") * 7919 % (most + 1)
}

// times is gonum's product, extended to empty matrices.
func times(a, b Matrix) Matrix {
	c := New(a.Rows, b.Cols)
	if len(c.Data) > 0 && a.Cols > 0 {
		c.Gonum().Mul(a.Clone().Gonum(), b.Clone().Gonum())
	}
	return c
}

// expect runs the kernel, which must add change to keep·c and leave the gaps in c alone.
func expect(t *rapid.T, name string, c Matrix, keep float64, change Matrix, kernel func()) {
	want := c
	want.Data = slices.Clone(c.Data)
	for i := range c.Rows {
		floats.AddScaledTo(want.Row(i), change.Row(i), keep, c.Row(i))
	}
	kernel()
	if !floats.EqualApprox(c.Data, want.Data, 1e-12) {
		t.Fatalf("%s is wrong for a result of %d×%d", name, c.Rows, c.Cols)
	}
}

// everyKernel checks the property at every level, and with the portable tiles of other processors.
func everyKernel(t *testing.T, property func(*rapid.T)) {
	simdtest.Levels(t, func(t *testing.T) {
		rapid.Check(t, property)
		if simd.Active == simd.Portable {
			defer func(before bool) { tallTiles = before }(tallTiles)
			tallTiles = !tallTiles
			rapid.Check(t, property)
		}
	})
}

func TestProductsMatchGonum(t *testing.T) {
	everyKernel(t, func(t *rapid.T) {
		m, n, k := size(t, 20), size(t, 75), size(t, 20)
		c, a, at, b, bt := output(t, m, n), input(t, m, k), input(t, k, m), input(t, k, n), input(t, n, k)
		expect(t, "Mul", c, 0, times(a, b), func() { Mul(c, a, b) })
		expect(t, "MulAdd", c, 1, times(a, b), func() { MulAdd(c, a, b) })
		expect(t, "MulT", c, 0, times(at.T(), b), func() { MulT(c, at, b) })
		expect(t, "MulTAdd", c, 1, times(at.T(), b), func() { MulTAdd(c, at, b) })
		expect(t, "DotsAdd", c, 1, times(a, bt.T()), func() { DotsAdd(c, a, bt) })
	})
}

func TestSquaresOfAProductMatchItsEntries(t *testing.T) {
	everyKernel(t, func(t *rapid.T) {
		m, n, k := 1+size(t, 20), 1+size(t, 75), 1+size(t, 20)
		c, a, b, out := output(t, m, n), input(t, k, m), input(t, k, n), output(t, 1, n)
		sum, squares := c.Clone(), New(1, n)
		MulTAdd(sum, a, b)
		SumProducts(squares.Data, sum, sum)
		expect(t, "MulTSquaresAdd", out, 1, squares, func() { MulTSquaresAdd(out.Row(0), c, a, b) })
	})
}

func TestDotsLowerAddMatchesGonum(t *testing.T) {
	everyKernel(t, func(t *rapid.T) {
		n, k := size(t, 40), size(t, 20)
		if size(t, 15) == 1 {
			n += blockSize
		}
		c, a, b := output(t, n, n), input(t, n, k), input(t, n, k)
		before, change := c.Clone(), times(a, b.T())
		expect(t, "DotsLowerAdd", c, 1, change, func() {
			DotsLowerAdd(c, a, b)
			for i := range n {
				floats.AddTo(c.Row(i)[i+1:], before.Row(i)[i+1:], change.Row(i)[i+1:])
			}
		})
	})
}

func TestRowKernelsMatchTheirDefinitions(t *testing.T) {
	simdtest.Levels(t, rapid.MakeCheck(func(t *rapid.T) {
		p, q, n := size(t, 6), size(t, 6), size(t, 75)
		a, b, other := input(t, p, n), input(t, q, n), input(t, p, n)
		c, out, x := output(t, p*q, n), output(t, 1, n), simdtest.Fenced(t, n)
		pairs, sums, monomials := New(p*q, n), New(1, n), New(p*q, n)
		for k := range n {
			for i := range p * q {
				pairs.Set(i, k, a.At(i/q, k)*b.At(i%q, k))
				monomials.Set(i, k, math.Pow(x[k], float64(i)))
			}
			for i := range p {
				sums.Data[k] += a.At(i, k) * other.At(i, k)
			}
		}
		expect(t, "RowProductsAdd", c, 1, pairs, func() { RowProductsAdd(c, a, b) })
		expect(t, "RowProducts", c, 0, pairs, func() { RowProducts(c, a, b) })
		expect(t, "SumProductsAdd", out, 1, sums, func() { SumProductsAdd(out.Data, a, other) })
		expect(t, "SumProducts", out, 0, sums, func() { SumProducts(out.Data, a, other) })
		expect(t, "Powers", c, 0, monomials, func() { Powers(c, x) })
	}))
}

func TestTransposeMatchesGonum(t *testing.T) {
	simdtest.Levels(t, rapid.MakeCheck(func(t *rapid.T) {
		a := input(t, 1+size(t, 20), 1+size(t, 20))
		c := output(t, a.Cols, a.Rows)
		expect(t, "transpose", c, 0, FromGonum(mat.Transpose{Matrix: a.Clone().Gonum()}), func() { transpose(c, a) })
	}))
}

func TestShortOperandIsRefused(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Fatal("Mul read beyond b")
		}
	}()
	Mul(New(4, 8), New(4, 4), New(4, 7))
}

func TestSmallKernelsDoNotAllocate(t *testing.T) {
	allocations := testing.AllocsPerRun(10, func() {
		var x, y [64]float64
		c, a := Of(8, 8, x[:]), Of(8, 8, y[:])
		Mul(c, a, a)
		DotsLowerAdd(c, a, a)
		SumProducts(x[:8], a, a)
		Powers(c, y[:])
	})
	if allocations != 0 {
		t.Fatalf("%v allocations", allocations)
	}
}
