// Package vec holds elementwise kernels on float64 slices.
package vec

import "math"

// Add sets dst to a + b.
func Add(dst, a, b []float64) {
	for i := range dst {
		dst[i] = a[i] + b[i]
	}
}

// Sub sets dst to a - b.
func Sub(dst, a, b []float64) {
	for i := range dst {
		dst[i] = a[i] - b[i]
	}
}

// Mul sets dst to a * b.
func Mul(dst, a, b []float64) {
	for i := range dst {
		dst[i] = a[i] * b[i]
	}
}

// Div sets dst to a / b.
func Div(dst, a, b []float64) {
	for i := range dst {
		dst[i] = a[i] / b[i]
	}
}

// MulAdd sets dst to a*b + c.
func MulAdd(dst, a, b, c []float64) {
	for i := range dst {
		dst[i] = a[i]*b[i] + c[i]
	}
}

// Scale sets dst to s*a.
func Scale(dst []float64, s float64, a []float64) {
	for i := range dst {
		dst[i] = s * a[i]
	}
}

// Affine sets dst to s*a + t.
func Affine(dst []float64, s float64, a []float64, t float64) {
	for i := range dst {
		dst[i] = s*a[i] + t
	}
}

// Axpy sets dst to s*a + b.
func Axpy(dst []float64, s float64, a, b []float64) {
	for i := range dst {
		dst[i] = s*a[i] + b[i]
	}
}

// Fill sets dst to s.
func Fill(dst []float64, s float64) {
	for i := range dst {
		dst[i] = s
	}
}

// Sqrt sets dst to sqrt(a).
func Sqrt(dst, a []float64) {
	for i := range dst {
		dst[i] = math.Sqrt(a[i])
	}
}

// Exp sets dst to exp(a).
func Exp(dst, a []float64) {
	for i := range dst {
		dst[i] = math.Exp(a[i])
	}
}

// Log sets dst to log(a).
func Log(dst, a []float64) {
	for i := range dst {
		dst[i] = math.Log(a[i])
	}
}

// Sin sets dst to sin(a).
func Sin(dst, a []float64) {
	for i := range dst {
		dst[i] = math.Sin(a[i])
	}
}

// Cos sets dst to cos(a).
func Cos(dst, a []float64) {
	for i := range dst {
		dst[i] = math.Cos(a[i])
	}
}

// Sinh sets dst to sinh(a).
func Sinh(dst, a []float64) {
	for i := range dst {
		dst[i] = math.Sinh(a[i])
	}
}

// Cosh sets dst to cosh(a).
func Cosh(dst, a []float64) {
	for i := range dst {
		dst[i] = math.Cosh(a[i])
	}
}

// Tanh sets dst to tanh(a).
func Tanh(dst, a []float64) {
	for i := range dst {
		dst[i] = math.Tanh(a[i])
	}
}

// Dot sums a[i] * b[i].
func Dot(a, b []float64) (s float64) {
	for i := range a {
		s += a[i] * b[i]
	}
	return s
}

// Sum sums a[i].
func Sum(a []float64) (s float64) {
	for i := range a {
		s += a[i]
	}
	return s
}

// Distance2 sums (a[i] - b[i]) * (a[i] - b[i]).
func Distance2(a, b []float64) (s float64) {
	for i := range a {
		s += (a[i] - b[i]) * (a[i] - b[i])
	}
	return s
}

// Kernels names the instruction set in use.
func Kernels() string { return "portable" }
