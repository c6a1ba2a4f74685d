package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// decimalRows writes the kernel of package table, whose twin is the loop that calls it.
// The ends of a row's cells are found at once, so that no number waits for the one before.
func decimalRows() {
	TEXT("decimalRowsAVX2", NOSPLIT, "func(columns [][]float64, text []byte, separator byte) (rows, n int)")
	const ones = 0x0101010101010101
	everywhere := func(word uint64) Register { return (&isa{lanes: 4}).bits(word) }
	narrow := func(word uint64) Register { return everywhere(word).(VecVirtual).AsX() }
	var tens []uint64
	for k := range 16 {
		tens = append(tens, math.Float64bits(math.Pow10(k)))
	}
	// Sixteen bytes from the first table move a cell to the right end, and those from the second then close up its point.
	powers := addressOf(table("tens", tens...))
	ramp := addressOf(table("ramp", 0xf7f6f5f4f3f2f1f0, 0xfffefdfcfbfaf9f8, 0x0706050403020100, 0x0f0e0d0c0b0a0908))
	step := addressOf(table("step", math.MaxUint64, math.MaxUint64, 0, 0))
	feeds, zeros, pastNine, separators := everywhere('\n'*ones), narrow('0'*ones), narrow(0x76*ones), YMM()
	byTen, byHundred, byTenThousand := narrow(0x010a010a010a010a), narrow(0x0001006400010064), narrow(0x0001271000012710)
	VPBROADCASTB(argument("separator"), separators)
	row, rows, last, limit := sliceData("text"), GP64(), AllocLocal(8), AllocLocal(8)
	XORQ(rows, rows)
	t := sliceLen("text")
	LEAQ(Mem{Base: row, Index: t, Scale: 1, Disp: -80}, t) // the loads reach this far
	MOVQ(t, limit)
	t = sliceLen("columns")
	IMUL3Q(U32(24), t, t)
	ADDQ(sliceData("columns"), t)
	MOVQ(t, last)

	Label("row")
	CMPQ(row, limit)
	JGT(LabelRef("done"))
	var halves [2]GPVirtual
	for i := range halves {
		chars, isFeed := YMM(), YMM()
		halves[i] = GP64()
		VMOVDQU(Mem{Base: row, Disp: 32 * i}, chars)
		VPCMPEQB(feeds, chars, isFeed)
		VPCMPEQB(separators, chars, chars)
		VPOR(isFeed, chars, chars)
		VPMOVMSKB(chars, halves[i].As32())
	}
	ends, column, start := halves[1], sliceData("columns"), copyOf(row)
	SHLQ(U8(32), ends)
	ORQ(halves[0], ends)

	Label("cell")
	length, negative, others, point, digits, order := GP64(), GP64(), GP64(), GP64(), XMM(), XMM()
	TZCNTQ(ends, length)
	JCS(LabelRef("done"))
	BLSRQ(ends, ends)
	XORL(negative.As32(), negative.As32())
	CMPB(Mem{Base: start}, U8('-'))
	SETEQ(negative.As8())
	ADDQ(negative, start)
	ADDQ(row, length)
	SUBQ(start, length)
	LEAQ(Mem{Base: length, Disp: -2}, others)
	CMPQ(others, U8(14))
	JHI(LabelRef("done"))
	VMOVDQU(Mem{Base: start}, digits)
	VPSUBB(zeros, digits, digits)
	VPADDUSB(pastNine, digits, order)
	VPMOVMSKB(order, others.As32())
	BZHIQ(length, others, others)
	TZCNTQ(others, point)
	JCS(LabelRef("done"))
	BLSRQ(others, others)
	JNZ(LabelRef("done"))
	CMPB(Mem{Base: start, Index: point, Scale: 1}, U8('.'))
	JNE(LabelRef("done"))
	NOTQ(point)
	ADDQ(length, point) // now the count of decimals
	VMOVDQU(Mem{Base: ramp, Index: length, Scale: 1}, order)
	VPADDB(Mem{Base: step, Index: point, Scale: 1}, order, order)
	LEAQ(Mem{Base: start, Index: length, Scale: 1, Disp: 1}, start)
	VPSHUFB(order, digits, digits)
	VPMADDUBSW(byTen, digits, digits)
	VPMADDWD(byHundred, digits, digits)
	VPACKUSDW(digits, digits, digits)
	VPMADDWD(byTenThousand, digits, digits)
	VCVTDQ2PD(digits, digits)
	VUNPCKHPD(digits, digits, order)
	VFMADD231SD(Mem{Base: powers, Disp: 8 * 8}, digits, order)
	VDIVSD(element(powers, point), order, order)
	VMOVQ(order, others)
	SHLQ(U8(63), negative)
	ORQ(negative, others)
	MOVQ(Mem{Base: column, Disp: 8}, length)
	ADDQ(rows, length)
	CMPQ(length, Mem{Base: column, Disp: 16})
	JGE(LabelRef("done"))
	MOVQ(Mem{Base: column}, point)
	MOVQ(others, element(point, length))
	ADDQ(U8(24), column)
	CMPB(Mem{Base: start, Disp: -1}, U8('\n'))
	JEQ(LabelRef("end"))
	CMPQ(column, last)
	JNE(LabelRef("cell"))
	JMP(LabelRef("done"))

	Label("end")
	CMPQ(column, last)
	JNE(LabelRef("done"))
	MOVQ(start, row)
	INCQ(rows)
	JMP(LabelRef("row"))

	Label("done")
	SUBQ(sliceData("text"), row)
	Store(rows, Return("rows"))
	Store(row, Return("n"))
	VZEROUPPER()
	RET()
}
