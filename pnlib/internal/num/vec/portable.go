package vec

import "math"

// The portable twins of the assembly. Reslicing removes the bounds checks.

func addGo(dst, a, b []float64) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = a[i] + b[i]
	}
}

func subGo(dst, a, b []float64) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = a[i] - b[i]
	}
}

func mulGo(dst, a, b []float64) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = a[i] * b[i]
	}
}

func divGo(dst, a, b []float64) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = a[i] / b[i]
	}
}

func mulAddGo(dst, a, b, c []float64) {
	a, b, c = a[:len(dst)], b[:len(dst)], c[:len(dst)]
	for i := range dst {
		dst[i] = a[i]*b[i] + c[i]
	}
}

func scaleGo(dst, a []float64, s float64) {
	a = a[:len(dst)]
	for i := range dst {
		dst[i] = s * a[i]
	}
}

func affineGo(dst, a []float64, s, t float64) {
	a = a[:len(dst)]
	for i := range dst {
		dst[i] = s*a[i] + t
	}
}

func axpyGo(dst, a, b []float64, s float64) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = s*a[i] + b[i]
	}
}

func fillGo(dst []float64, s float64) {
	for i := range dst {
		dst[i] = s
	}
}

func mulAffineGo(dst, a, b []float64, s, t float64) {
	for i, v := range a[:len(dst)] {
		dst[i] = s*(v*b[i]) + t
	}
}

func cubeGo(dst, a []float64) {
	for i, v := range a[:len(dst)] {
		dst[i] = v * v * v
	}
}

func sqrtGo(dst, a []float64) {
	a = a[:len(dst)]
	for i := range dst {
		dst[i] = math.Sqrt(a[i])
	}
}

// The reductions keep four sums, so that an addition need not wait for the last.

func sumGo(a []float64) float64 {
	var s0, s1, s2, s3 float64
	for ; len(a) >= 4; a = a[4:] {
		s0, s1, s2, s3 = s0+a[0], s1+a[1], s2+a[2], s3+a[3]
	}
	for _, x := range a {
		s0 += x
	}
	return (s0 + s1) + (s2 + s3)
}

func dotGo(a, b []float64) float64 {
	var s0, s1, s2, s3 float64
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0, s1, s2, s3 = s0+a[0]*b[0], s1+a[1]*b[1], s2+a[2]*b[2], s3+a[3]*b[3]
	}
	for i, x := range a {
		s0 += x * b[i]
	}
	return (s0 + s1) + (s2 + s3)
}

func distance2Go(a, b []float64) float64 {
	var s0, s1, s2, s3 float64
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		d0, d1, d2, d3 := a[0]-b[0], a[1]-b[1], a[2]-b[2], a[3]-b[3]
		s0, s1, s2, s3 = s0+d0*d0, s1+d1*d1, s2+d2*d2, s3+d3*d3
	}
	for i, x := range a {
		s0 += (x - b[i]) * (x - b[i])
	}
	return (s0 + s1) + (s2 + s3)
}

func uniformGo(dst, s0, s1, s2, s3 []float64) {
	for i := range dst {
		a, b, c, d := math.Float64bits(s0[i]), math.Float64bits(s1[i]), math.Float64bits(s2[i]), math.Float64bits(s3[i])
		dst[i] = math.Float64frombits((a+d)>>12 | math.Float64bits(1))
		c, d = c^a, d^b
		s0[i], s1[i], s2[i], s3[i] = math.Float64frombits(a^d), math.Float64frombits(b^c), math.Float64frombits(c^b<<17), math.Float64frombits(d<<45|d>>19)
	}
}

func prefetchGo([]float64) {}
