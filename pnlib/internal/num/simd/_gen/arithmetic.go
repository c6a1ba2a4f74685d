package main

import (
	"strings"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// inputs are one vector's worth of each slice, and the scalars in every lane.
type inputs struct {
	a, b, c, s, t Register
}

func arithmeticKernels() []kernel {
	const binary = "dst, a, b []float64"
	return []kernel{
		{"add", binary, "", elementwise("ab", "", "a", func(x inputs) { VADDPD(x.b, x.a, x.a) })},
		{"sub", binary, "", elementwise("ab", "", "a", func(x inputs) { VSUBPD(x.b, x.a, x.a) })},
		{"mul", binary, "", elementwise("ab", "", "a", func(x inputs) { VMULPD(x.b, x.a, x.a) })},
		{"div", binary, "", elementwise("ab", "", "a", func(x inputs) { VDIVPD(x.b, x.a, x.a) })},
		{"mulAdd", "dst, a, b, c []float64", "", elementwise("abc", "", "c", func(x inputs) { VFMADD231PD(x.a, x.b, x.c) })},
		{"scale", "dst, a []float64, s float64", "", elementwise("a", "s", "a", func(x inputs) { VMULPD(x.s, x.a, x.a) })},
		{"affine", "dst, a []float64, s, t float64", "", elementwise("a", "st", "b", func(x inputs) {
			VMOVAPD(x.t, x.b)
			VFMADD231PD(x.a, x.s, x.b)
		})},
		{"mulAffine", binary + ", s, t float64", "", elementwise("ab", "st", "b", func(x inputs) {
			VMULPD(x.b, x.a, x.a)
			VMOVAPD(x.t, x.b)
			VFMADD231PD(x.a, x.s, x.b)
		})},
		{"axpy", binary + ", s float64", "", elementwise("ab", "s", "b", func(x inputs) { VFMADD231PD(x.a, x.s, x.b) })},
		{"fill", "dst []float64, s float64", "", elementwise("", "s", "s", func(inputs) {})},
		{"cube", "dst, a []float64", "", elementwise("a", "", "b", func(x inputs) {
			VMULPD(x.a, x.a, x.b)
			VMULPD(x.a, x.b, x.b)
		})},
		{"sqrt", "dst, a []float64", "", (*isa).sqrt},
		{"sum", "a []float64", "float64", reduction("a", func(x inputs, sum Register) { VADDPD(x.a, sum, sum) })},
		{"dot", "a, b []float64", "float64", reduction("ab", func(x inputs, sum Register) { VFMADD231PD(x.a, x.b, sum) })},
		{"distance2", "a, b []float64", "float64", reduction("ab", func(x inputs, sum Register) {
			VSUBPD(x.b, x.a, x.a)
			VFMADD231PD(x.a, x.a, sum)
		})},
		{"prefetch", "a []float64", "", func(v *isa) {
			a := sliceData("a")
			v.while(sliceLen("a"), cacheLine/8, func() {
				PREFETCHT1(Mem{Base: a})
				ADDQ(U32(cacheLine), a)
			})
		}},
		{"uniform", "dst, s0, s1, s2, s3 []float64", "", (*isa).uniform},
	}
}

// input returns the register for vector j of the slice, or for the scalar, that has a letter for its name.
func (v *isa) input(name string, j int) Register {
	if i := strings.Index("st", name); i >= 0 {
		return v.reg(v.bank(3) + i)
	}
	return v.reg(v.bank(strings.Index("abc", name)) + j)
}

// scan runs each on every vector of the slices, and finish after every span.
func (v *isa) scan(n Register, slices string, each func(x inputs, j int), finish func(s span, done Register)) {
	var data []Register
	for _, name := range slices {
		data = append(data, sliceData(string(name)))
	}
	v.sweep(n, v.spans(4, 1), func(s span, done Register) {
		for i, base := range data {
			v.loadSpan(s, element(base, done), v.bank(i))
		}
		for j := range s.vectors {
			each(inputs{v.input("a", j), v.input("b", j), v.input("c", j), v.input("s", j), v.input("t", j)}, j)
		}
		finish(s, done)
	})
}

// elementwise stores in dst what op leaves in the input that result names.
func elementwise(slices, scalars, result string, op func(inputs)) func(*isa) {
	return func(v *isa) {
		for _, name := range scalars {
			broadcast(argument(string(name)), v.input(string(name), 0))
		}
		dst := sliceData("dst")
		v.scan(sliceLen("dst"), slices, func(x inputs, _ int) { op(x) }, func(s span, done Register) {
			for j := range s.vectors {
				v.store(v.input(result, j), v.at(element(dst, done), j), v.spare(0), s.tail)
			}
		})
	}
}

// reduction returns the total of what op adds to its sums.
func reduction(slices string, op func(x inputs, sum Register)) func(*isa) {
	return func(v *isa) {
		sum := v.bank(2)
		for j := range 4 {
			zero(v.reg(sum + j))
		}
		v.scan(sliceLen("a"), slices, func(x inputs, j int) { op(x, v.reg(sum+j%4)) }, func(span, Register) {})
		for _, pair := range [][2]int{{1, 0}, {3, 2}, {2, 0}} {
			VADDPD(v.reg(sum+pair[0]), v.reg(sum+pair[1]), v.reg(sum+pair[1]))
		}
		if v.wide() {
			VEXTRACTF64X4(U8(1), v.reg(sum), Y0)
			VADDPD(Y0, ymm(sum), ymm(sum))
		}
		if v.neon() {
			VMOVAPD(xmm(sum), X0)
		} else {
			VEXTRACTF128(U8(1), ymm(sum), X0)
			VADDPD(xmm(sum), X0, X0)
		}
		VUNPCKHPD(X0, X0, X1)
		VADDSD(X1, X0, X0)
		VZEROUPPER()
		Store(X0, ReturnIndex(0))
	}
}

// sqrt refines AVX-512's estimate of 1/√a twice, which is quicker than its divider and within an ulp for a normal a.
// Squares keep their exact roots.
func (v *isa) sqrt() {
	if !v.wide() {
		elementwise("a", "", "a", func(x inputs) { VSQRTPD(x.a, x.a) })(v)
		return
	}
	const keepZeroAndInfinity = 1<<(4*2) | 1<<(4*5)
	half, special, residual := v.reg(16), v.reg(17), v.reg(18)
	VMOVUPD(v.number(0.5), half)
	VMOVUPD(v.bits(keepZeroAndInfinity), special)
	elementwise("a", "", "b", func(x inputs) {
		root, slope := x.b, x.c // √a and 1/2√a
		VRSQRT14PD(x.a, slope)
		VMULPD(x.a, slope, root)
		VMULPD(half, slope, slope)
		VMOVAPD(half, residual)
		VFNMADD231PD(root, slope, residual)
		VFMADD231PD(root, residual, root)
		VFMADD231PD(slope, residual, slope)
		VMOVAPD(x.a, residual)
		VFNMADD231PD(root, root, residual)
		VFMADD231PD(slope, residual, root)
		VFIXUPIMMPD(U8(0), special, x.a, root)
	})(v)
}

// uniform takes a step of xoshiro256+ in each lane, and makes a number in [1, 2) of its leading bits.
func (v *isa) uniform() {
	dst, state := sliceData("dst"), []Register{sliceData("s0"), sliceData("s1"), sliceData("s2"), sliceData("s3")}
	v.sweep(sliceLen("dst"), []int{1}, func(part span, done Register) {
		var s [4]Register
		for i := range s {
			s[i] = v.fresh()
			v.load(element(state[i], done), s[i], part.tail)
		}
		v.store(v.op(VORPD, v.shift(VPSRLQ, v.op(VPADDQ, s[0], s[3]), 12), v.number(1)), element(dst, done), v.fresh(), part.tail)
		even, odd := v.op(VXORPD, s[2], s[0]), v.op(VXORPD, s[3], s[1])
		s = [4]Register{v.op(VXORPD, s[0], odd), v.op(VXORPD, s[1], even), v.op(VXORPD, even, v.shift(VPSLLQ, s[1], 17)),
			v.op(VORPD, v.shift(VPSLLQ, odd, 45), v.shift(VPSRLQ, odd, 19))}
		for i := range s {
			v.store(s[i], element(state[i], done), v.fresh(), part.tail)
		}
	})
}
