package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// matrixKernels are documented at their twins in package dense. None takes an empty operand.
func matrixKernels() []kernel {
	return []kernel{
		{"mul", "c, a, b *Matrix, down, along int, how effect", "", func(v *isa) { v.mul(false) }},
		{"mulSquares", "out []float64, c, a, b *Matrix, down, along int", "", func(v *isa) { v.mul(true) }},
		{"mulStrip", "c, a, b *Matrix, ahead int, how effect", "", (*isa).mulStrip},
		{"dots", "c, a, b *Matrix, lead int, how effect", "", (*isa).dots},
		{"rowProducts", "c, a, b *Matrix, how effect", "", (*isa).rowProducts},
		{"sumProducts", "out []float64, a, b *Matrix, how effect", "", (*isa).sumProducts},
		{"powers", "c *Matrix, t []float64", "", (*isa).powers},
		{"substitute", "t *triangle, b *Matrix, first, step int", "", (*isa).substitute},
		{"transposeFours", "t, a *Matrix", "", (*isa).transposeFours},
	}
}

// matrix names a parameter of type *dense.Matrix. Its methods load the fields.
type matrix string

func (m matrix) field(i int) GPVirtual {
	r := copyOf(argument(string(m)))
	MOVQ(Mem{Base: r, Disp: 8 * i}, r)
	return r
}

func (m matrix) rows() GPVirtual   { return m.field(0) }
func (m matrix) cols() GPVirtual   { return m.field(1) }
func (m matrix) stride() GPVirtual { return inBytes(m.field(2)) }
func (m matrix) data() GPVirtual   { return m.field(3) }

const matA, matB, matC matrix = "a", "b", "c"

func inBytes(r GPVirtual) GPVirtual {
	SHLQ(U8(3), r)
	return r
}

// spill keeps a value on the stack, where registers are scarce.
func (v *isa) spill(r Register) Op {
	if v.neon() {
		return r
	}
	m := AllocLocal(8)
	MOVQ(r, m)
	return m
}

// advance adds times·stride to p.
func advance(p, stride Register, times int) {
	distance := GP64()
	IMUL3Q(U32(times), stride, distance)
	ADDQ(distance, p)
}

// cursor addresses several rows at once. A pointer serves three of them on
// amd64, and one on arm64, where a load can move it on.
type cursor struct {
	pointers []Register
	stride   Register
	rowsEach int
}

func (v *isa) cursor(first, stride Register, rows int) cursor {
	c := cursor{[]Register{copyOf(first)}, stride, 3}
	if v.neon() {
		c.rowsEach = 1
	}
	for i := c.rowsEach; i < rows; i += c.rowsEach {
		above := c.row(i - 1)
		if above.Index == nil {
			c.pointers = append(c.pointers, addressOf(above.Idx(stride, 1)))
			continue
		}
		p := addressOf(above)
		ADDQ(stride, p)
		c.pointers = append(c.pointers, p)
	}
	return c
}

func (c cursor) row(i int) Mem {
	m := Mem{Base: c.pointers[i/c.rowsEach]}
	if i%c.rowsEach == 0 {
		return m
	}
	return m.Idx(c.stride, uint8(i%c.rowsEach))
}

func (c cursor) move(by Op) {
	for _, p := range c.pointers {
		ADDQ(by, p)
	}
}

// split covers the count in left by the largest pieces up to most, except that
// 7 and 8 become 4+3 and 4+4: a piece of one or two rows starves the multipliers.
func (v *isa) split(left Register, most int, body func(size int)) {
	next, done := v.label("next"), v.label("done")
	pieces := make([]LabelRef, most+1)
	for size := range pieces {
		pieces[size] = v.label("piece")
	}
	place(next)
	if most == 6 {
		CMPQ(left, U32(8))
		JGT(pieces[6])
		CMPQ(left, U32(6))
		JGT(pieces[4])
	}
	for size := most; size > 1; size-- {
		CMPQ(left, U32(size))
		JGE(pieces[size])
	}
	for size := 1; size <= most; size++ {
		place(pieces[size])
		body(size)
		SUBQ(U32(size), left)
		JNZ(next)
		JMP(done)
	}
	place(done)
}

// byEffect writes body twice: for an effect that overwrites, and for one that keeps what is there.
func (v *isa) byEffect(body func(keep bool)) {
	done := v.label("done")
	CMPQ(argument("how"), U32(0))
	v.unless(JNE, func() {
		body(false)
		JMP(done)
	})
	body(true)
	place(done)
}
