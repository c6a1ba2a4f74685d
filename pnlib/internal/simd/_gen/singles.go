package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// singlesKernels are documented at their twins in package dense. They use AVX2 on every processor that has it.
func singlesKernels() []kernel {
	narrowly := func(emit func(*isa)) func(*isa) { return func(*isa) { emit(&isa{name: "AVX2", lanes: 4}) } }
	const product = "c *Matrix, a, b *Singles, base []float64"
	return []kernel{
		{"narrowFours", "out []float32, a []float64", "", narrowly((*isa).narrowFours)},
		{"shifted", product, "", narrowly(func(v *isa) { v.singlesProduct(false) })},
		{"shiftedSquares", product + ", weights, out []float64", "", narrowly(func(v *isa) { v.singlesProduct(true) })},
	}
}

func (v *isa) narrowFours() {
	out, a := sliceData("out"), sliceData("a")
	v.while(sliceLen("a"), 4, func() {
		VCVTPD2PSY(Mem{Base: a}, xmm(0))
		VMOVUPS(xmm(0), Mem{Base: out})
		ADDQ(U32(32), a)
		ADDQ(U32(16), out)
	})
}

// singlesProduct works on tiles of 6 × 16 singles, and widens them as they leave the registers.
func (v *isa) singlesProduct(squares bool) {
	const width = 16
	strideOf := func(m matrix) GPVirtual {
		r := m.field(2)
		SHLQ(U8(2), r)
		return r
	}
	sum := func(i, j int) Register { return ymm(4 + 2*i + j) }
	strideA, strideB, strideC := strideOf(matA), strideOf(matB), matC.stride()
	depth, left, topB, topC := spill(matB.rows()), spill(matC.cols()), spill(matB.data()), spill(matC.data())
	var out Mem
	if squares {
		out = spill(sliceData("out"))
	}
	across := v.label("across")
	place(across)
	c, row := copyOf(topC), GP64()
	XORQ(row, row)
	v.split(matC.rows(), tileRows, func(height int) {
		a, b, k := matA.data(), copyOf(topB), copyOf(depth)
		LEAQ(Mem{Base: a, Index: row, Scale: 4}, a)
		step := func(instruction func(...Op)) {
			VMOVUPS(Mem{Base: b}, ymm(2))
			VMOVUPS(Mem{Base: b, Disp: 32}, ymm(3))
			for i := range height {
				VBROADCASTSS(Mem{Base: a, Disp: 4 * i}, ymm(i%2))
				instruction(ymm(2), ymm(i%2), sum(i, 0))
				instruction(ymm(3), ymm(i%2), sum(i, 1))
			}
			ADDQ(strideA, a)
			ADDQ(strideB, b)
		}
		step(VMULPS)
		DECQ(k)
		v.unless(JZ, func() { v.repeat(k, func() { step(VFMADD231PS) }) })
		base := sliceData("base")
		// widen leaves quarter q of a row of the tile, plus the row's base in Y0, in a register.
		widen := func(i, q int, to Register) {
			half := xmm(4 + 2*i + q/2)
			if q%2 == 1 {
				VEXTRACTF128(U8(1), sum(i, q/2), half)
			}
			VCVTPS2PD(half, to)
			VADDPD(ymm(0), to, to)
		}
		if squares {
			v.finishSquares(height, c, strideC, base, row, copyOf(out), widen)
		}
		for i := 0; i < height && !squares; i++ {
			VBROADCASTSD(element(base, row).Offset(8*i), ymm(0))
			for q := range 4 {
				widen(i, q, ymm(1))
				VMOVUPD(ymm(1), Mem{Base: c, Disp: 32 * q})
			}
			ADDQ(strideC, c)
		}
		ADDQ(U32(height), row)
	})
	ADDQ(U32(4*width), topB)
	ADDQ(U32(8*width), topC)
	if squares {
		ADDQ(U32(8*width), out)
	}
	SUBQ(U32(width), left)
	JGT(across)
}

// finishSquares adds a tile's squares to out, half its width at a time for want of registers.
func (v *isa) finishSquares(height int, c, stride, base, row, out Register, widen func(i, q int, to Register)) {
	weights := sliceData("weights")
	for half := range 2 {
		from := copyOf(c)
		for j := range 2 {
			VMOVUPD(Mem{Base: out, Disp: 32 * (2*half + j)}, ymm(2+j))
		}
		for i := range height {
			// The second quarter may overwrite the sums that it comes from.
			residuals := []Register{ymm(1), ymm(4 + 2*i + half)}
			VBROADCASTSD(element(base, row).Offset(8*i), ymm(0))
			for j, r := range residuals {
				widen(i, 2*half+j, r)
			}
			VBROADCASTSD(element(weights, row).Offset(8*i), ymm(0))
			for j, r := range residuals {
				VFMADD231PD(Mem{Base: from, Disp: 32 * (2*half + j)}, ymm(0), r)
				VFMADD231PD(r, r, ymm(2+j))
			}
			ADDQ(stride, from)
		}
		for j := range 2 {
			VMOVUPD(ymm(2+j), Mem{Base: out, Disp: 32 * (2*half + j)})
		}
	}
	advance(c, stride, height)
}
