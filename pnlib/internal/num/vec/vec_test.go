//go:build unix

package vec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	_ "github.com/pnlab/pnlab/pnlib/internal/num/seeded"
	"github.com/pnlab/pnlab/pnlib/internal/num/simd/simdtest"
)

func TestArithmetic(t *testing.T) {
	type v = []float64
	cases := map[string]struct {
		kernel func(dst, a, b, c v)
		want   func(a, b, c float64) float64
	}{
		"Add":       {func(d, a, b, _ v) { Add(d, a, b) }, func(a, b, _ float64) float64 { return a + b }},
		"Sub":       {func(d, a, b, _ v) { Sub(d, a, b) }, func(a, b, _ float64) float64 { return a - b }},
		"Mul":       {func(d, a, b, _ v) { Mul(d, a, b) }, func(a, b, _ float64) float64 { return a * b }},
		"Div":       {func(d, a, b, _ v) { Div(d, a, b) }, func(a, b, _ float64) float64 { return a / b }},
		"MulAdd":    {MulAdd, math.FMA},
		"Scale":     {func(d, a, _, _ v) { Scale(d, 3, a) }, func(a, _, _ float64) float64 { return 3 * a }},
		"Affine":    {func(d, a, _, _ v) { Affine(d, 3, a, 5) }, func(a, _, _ float64) float64 { return 3*a + 5 }},
		"Axpy":      {func(d, a, b, _ v) { Axpy(d, 3, a, b) }, func(a, b, _ float64) float64 { return 3*a + b }},
		"MulAffine": {func(d, a, b, _ v) { MulAffine(d, 3, a, b, 7) }, func(a, b, _ float64) float64 { return 3*a*b + 7 }},
		"Cube":      {func(d, a, _, _ v) { Cube(d, a) }, func(a, _, _ float64) float64 { return a * a * a }},
		"Fill":      {func(d, _, _, _ v) { Fill(d, 7) }, func(_, _, _ float64) float64 { return 7 }},
	}
	simdtest.Levels(t, rapid.MakeCheck(func(t *rapid.T) {
		n := rapid.IntRange(0, 100).Draw(t, "n")
		a, b, c, dst := simdtest.Fenced(t, n), simdtest.Fenced(t, n), simdtest.Fenced(t, n), simdtest.Fenced(t, n)
		for name, test := range cases {
			want := make(v, n)
			for i := range want {
				want[i] = test.want(a[i], b[i], c[i])
			}
			inPlace := slices.Clone(a)
			test.kernel(dst, a, b, c)
			test.kernel(inPlace, inPlace, b, c)
			if !floats.EqualApprox(dst, want, 1e-14) || !slices.Equal(dst, inPlace) {
				t.Fatalf("%s gives %v, in place %v, want %v", name, dst, inPlace, want)
			}
		}
		got := v{Sum(a), Dot(a, b), math.Sqrt(Distance2(a, b))}
		if want := (v{floats.Sum(a), floats.Dot(a, b), floats.Distance(a, b, 2)}); !floats.EqualApprox(got, want, 1e-13) {
			t.Fatalf("reductions give %v, want %v", got, want)
		}
	}))
}

var elementary = map[string]struct {
	kernel func(dst, a []float64)
	scalar func(float64) float64
}{
	"Sqrt": {Sqrt, math.Sqrt}, "Exp": {Exp, math.Exp}, "Log": {Log, math.Log}, "Sin": {Sin, math.Sin},
	"Cos": {Cos, math.Cos}, "Sinh": {Sinh, math.Sinh}, "Cosh": {Cosh, math.Cosh}, "Tanh": {Tanh, math.Tanh},
}

var awkward = []float64{
	0, math.Copysign(0, -1), 1, -1, math.NaN(), math.Inf(1), math.Inf(-1), 5e-324, 0x1p-1022, 1e-300, -1e-20,
	20, 708, -708, 709.5, -740, 711, 1e8, 2e8, -1e300, math.MaxFloat64,
}

func identical(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

func TestElementaryFunctionsAreAccurate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	x := slices.Clone(awkward)
	for range 20000 {
		z := random.NormFloat64()
		x = append(x, 3*z, 1+z*1e-6, math.Ldexp(z, random.IntN(80)-50), math.Ldexp(z, random.IntN(2000)-1000))
	}
	y := make([]float64, len(x))
	simdtest.Levels(t, func(t *testing.T) {
		for name, f := range elementary {
			f.kernel(y, x)
			for i, got := range y {
				want := f.scalar(x[i])
				tolerance := 4 * 0x1p-52 * math.Abs(want)
				if !identical(got, want) && (want == 0 || math.IsInf(want, 0) || !(math.Abs(got-want) <= tolerance)) {
					t.Fatalf("%s(%v) = %v, want %v", name, x[i], got, want)
				}
			}
		}
	})
}

func TestElementaryFunctionsIgnorePositionAndNeighbours(t *testing.T) {
	simdtest.Levels(t, rapid.MakeCheck(func(t *rapid.T) {
		n := rapid.IntRange(1, 50).Draw(t, "n")
		x, y := simdtest.Fenced(t, n), simdtest.Fenced(t, n)
		for _, i := range rapid.SliceOf(rapid.IntRange(0, n-1)).Draw(t, "awkward places") {
			x[i] = rapid.SampledFrom(awkward).Draw(t, "value")
		}
		for name, f := range elementary {
			inPlace, alone := slices.Clone(x), make([]float64, n)
			f.kernel(y, x)
			f.kernel(inPlace, inPlace)
			for i := range x {
				f.kernel(alone[i:i+1], x[i:])
			}
			if !slices.EqualFunc(y, alone, identical) || !slices.EqualFunc(y, inPlace, identical) {
				t.Fatalf("%s(%v) = %v, in place %v, one by one %v", name, x, y, inPlace, alone)
			}
		}
	}))
}

func BenchmarkElementary(b *testing.B) {
	x, y := floats.Span(make([]float64, 256), 0.1, 5), make([]float64, 256)
	for name, f := range elementary {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f.kernel(y, x)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(x)), "ns/value")
		})
	}
}

func TestNormals(t *testing.T) {
	const rows, cols = 1001, 150
	fill := func(first, cols int) []float64 {
		z := make([]float64, rows*cols)
		Normals(z, rows, cols, cols, func(j int) *rand.PCG { return rand.NewPCG(1, uint64(first+j)) })
		return z
	}
	var portable []float64
	simdtest.Levels(t, func(t *testing.T) {
		z := fill(0, cols)
		if portable == nil {
			portable = slices.Clone(z)
		}
		if !floats.EqualApprox(z, portable, 1e-12) {
			t.Error("the kernels give other numbers than their twin")
		}
		for i, v := range fill(140, 1) {
			if v != z[i*cols+140] {
				t.Fatalf("entry %d of a column depends on the other columns", i)
			}
		}
		n, squares := float64(len(z)), make([]float64, len(z))
		Mul(squares, z, z)
		Affine(squares, 1/math.Sqrt2, squares, -1/math.Sqrt2)
		for _, lag := range []int{1, cols, 2 * cols} {
			for _, v := range [][]float64{z, squares} {
				if score := Dot(v[lag:], v) / math.Sqrt(n); math.Abs(score) > 4 {
					t.Errorf("entries %d apart are correlated, at %.1f standard errors", lag, score)
				}
			}
		}
		slices.Sort(z)
		for i, v := range z {
			if gap := math.Abs(math.Erfc(-v/math.Sqrt2)/2 - float64(i)/n); gap > 1.95/math.Sqrt(n) {
				t.Fatalf("the distribution is %g from the normal one at %g", gap, v)
			}
		}
	})
}
