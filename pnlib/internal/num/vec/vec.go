// Package vec holds elementwise kernels on float64 slices. They are serial,
// and only Make, Room and Pick allocate. The first slice sets the length, and dst may be one of the
// inputs. No element's result depends on its position.
package vec

import (
	"math"

	"github.com/pnlab/pnlab/pnlib/internal/num/simd"
)

// Kernels names the instruction set in use: "avx512", "avx2", "neon" or "portable".
func Kernels() string { return simd.Active.String() }

// Add sets dst to a + b.
func Add(dst, a, b []float64) { add(dst, a[:len(dst)], b[:len(dst)]) }

// Sub sets dst to a − b.
func Sub(dst, a, b []float64) { sub(dst, a[:len(dst)], b[:len(dst)]) }

// Mul sets dst to a·b.
func Mul(dst, a, b []float64) { mul(dst, a[:len(dst)], b[:len(dst)]) }

// Div sets dst to a/b.
func Div(dst, a, b []float64) { div(dst, a[:len(dst)], b[:len(dst)]) }

// MulAdd sets dst to a·b + c.
func MulAdd(dst, a, b, c []float64) { mulAdd(dst, a[:len(dst)], b[:len(dst)], c[:len(dst)]) }

// Scale sets dst to s·a.
func Scale(dst []float64, s float64, a []float64) { scale(dst, a[:len(dst)], s) }

// Affine sets dst to s·a + t.
func Affine(dst []float64, s float64, a []float64, t float64) { affine(dst, a[:len(dst)], s, t) }

// MulAffine sets dst to s·a·b + t.
func MulAffine(dst []float64, s float64, a, b []float64, t float64) {
	mulAffine(dst, a[:len(dst)], b[:len(dst)], s, t)
}

// Axpy sets dst to s·a + b.
func Axpy(dst []float64, s float64, a, b []float64) { axpy(dst, a[:len(dst)], b[:len(dst)], s) }

// Fill sets every element of dst to s.
func Fill(dst []float64, s float64) { fill(dst, s) }

// Cube sets dst to a³.
func Cube(dst, a []float64) { cube(dst, a[:len(dst)]) }

// Sqrt sets dst to √a.
func Sqrt(dst, a []float64) { sqrt(dst, a[:len(dst)]) }

// Prefetch starts to bring a into the cache.
func Prefetch(a []float64) { prefetch(a) }

// Sum returns Σ a.
func Sum(a []float64) float64 { return sum(a) }

// Dot returns Σ a·b.
func Dot(a, b []float64) float64 { return dot(a, b[:len(a)]) }

// Distance2 returns Σ (a − b)².
func Distance2(a, b []float64) float64 { return distance2(a, b[:len(a)]) }

// Norm returns the Euclidean norm of a.
func Norm(a []float64) float64 { return math.Sqrt(dot(a, a)) }

// RMS returns the root mean square of a, or 0 if it is empty.
func RMS(a []float64) float64 { return math.Sqrt(dot(a, a) / float64(max(1, len(a)))) }

// Finite reports whether the values and their sum are all finite.
func Finite(a ...float64) bool {
	total := sum(a)
	return !math.IsNaN(total - total)
}

// Pick returns the elements of a at the given indices.
func Pick[T any, I int | int32](a []T, indices []I) []T {
	picked := make([]T, len(indices))
	for i, at := range indices {
		picked[i] = a[at]
	}
	return picked
}
