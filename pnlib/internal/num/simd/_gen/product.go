package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

const (
	tileRows   = 6
	stripWidth = 32
	cacheLine  = 64
)

// tile is a block of a product that stays in registers. The registers hold, in
// order, two spares, a row of b, and the sums.
type tile struct {
	*isa
	span
	rows int
}

func (v *isa) tileVectors() int { return v.pick(2, 4) }

func (t tile) first(i int) int { return 2 + (i+1)*t.vectors }

func (t tile) sum(i, j int) Register { return t.reg(t.first(i) + j) }

// step combines a column of a, at offset bytes from the cursor, and a row of b into the sums.
func (t tile) step(instruction func(...Op), a cursor, offset int, b Mem) {
	for j := range t.vectors {
		t.load(t.at(b, j), t.reg(2+j), t.masked(j))
	}
	for i := range t.rows {
		broadcast(a.row(i).Offset(offset), t.reg(i%2))
		for j := range t.vectors {
			instruction(t.reg(2+j), t.reg(i%2), t.sum(i, j))
		}
	}
}

// finish writes the sums to c, and leaves c at the row below.
func (t tile) finish(c, stride Register, keep bool) {
	if keep {
		broadcast(argument("how"), t.reg(0))
	}
	for i := range t.rows {
		row := t.first(i)
		if keep {
			row = 2
			t.loadSpan(t.span, Mem{Base: c}, row)
			for j := range t.vectors {
				VFMADD231PD(t.reg(0), t.sum(i, j), t.reg(row+j))
			}
		}
		for j := range t.vectors {
			t.store(t.reg(row+j), t.at(Mem{Base: c}, j), t.reg(1), t.masked(j))
		}
		ADDQ(stride, c)
	}
}

// start loads the sums from c, and leaves c at the row below.
func (t tile) start(c, stride Register) {
	for i := range t.rows {
		t.loadSpan(t.span, Mem{Base: c}, t.first(i))
		ADDQ(stride, c)
	}
}

// addSquares adds the squares of each column's sums to out.
func (t tile) addSquares(out Register) {
	t.loadSpan(t.span, Mem{Base: out}, 2)
	for i := range t.rows {
		for j := range t.vectors {
			VFMADD231PD(t.sum(i, j), t.sum(i, j), t.reg(2+j))
		}
	}
	for j := range t.vectors {
		t.store(t.reg(2+j), t.at(Mem{Base: out}, j), t.reg(1), t.masked(j))
	}
}

// mul walks down one block of columns after another, so that the block of b stays in the cache.
// For mulSquares it only reads c.
func (v *isa) mul(squares bool) {
	var topOut Op
	if squares {
		topOut = v.spill(sliceData("out"))
	}
	left, depth := v.spill(matC.cols()), v.spill(matB.rows())
	topC, topB := v.spill(matC.data()), v.spill(matB.data())
	strideC, strideB := matC.stride(), matB.stride()
	down, along := inBytes(copyOf(argument("down"))), inBytes(copyOf(argument("along")))
	v.setMask(left)
	v.columnBlocks(left, func(s span) {
		c, rowA, rows := copyOf(topC), matA.data(), matC.rows()
		v.split(rows, tileRows, func(height int) {
			t := tile{v, s, height}
			a, b, k := v.cursor(rowA, down, height), copyOf(topB), copyOf(depth)
			step := func(instruction func(...Op)) {
				t.step(instruction, a, 0, Mem{Base: b})
				a.move(along)
				ADDQ(strideB, b)
			}
			if squares {
				t.start(c, strideC)
				v.repeat(k, func() { step(VFMADD231PD) })
				t.addSquares(copyOf(topOut))
			} else {
				step(VMULPD)
				DECQ(k)
				v.unless(JZ, func() { v.repeat(k, func() { step(VFMADD231PD) }) })
				v.byEffect(func(keep bool) { t.finish(c, strideC, keep) })
			}
			advance(rowA, down, height)
		})
		ADDQ(U32(8*v.lanes*s.vectors), topC)
		ADDQ(U32(8*v.lanes*s.vectors), topB)
		if squares {
			ADDQ(U32(8*v.lanes*s.vectors), topOut)
		}
	})
}

// columnBlocks covers the count in left by spans as wide as a tile allows.
func (v *isa) columnBlocks(left Op, body func(span)) {
	next, done, most := v.label("columns"), v.label("done"), v.tileVectors()
	var spans []span
	blocks := map[span]LabelRef{}
	for vectors := most; vectors > 0; vectors-- {
		for _, tail := range []bool{false, true} {
			spans = append(spans, span{vectors, tail})
			blocks[span{vectors, tail}] = v.label("block")
		}
	}
	place(next)
	n := copyOf(left)
	if most == 4 { // five vectors go better as 3+2 than as 4+1
		CMPQ(n, U32(5*v.lanes))
		JGT(blocks[span{vectors: 4}])
		CMPQ(n, U32(4*v.lanes))
		JGT(blocks[span{vectors: 3}])
	}
	for _, s := range spans {
		least := s.vectors * v.lanes
		if s.tail {
			least -= v.lanes - 1
		}
		CMPQ(n, U32(least))
		JGE(blocks[s])
	}
	for _, s := range spans {
		place(blocks[s])
		body(s)
		SUBQ(U32(s.vectors*v.lanes), left)
		JGT(next)
		JMP(done)
	}
	place(done)
}

// mulStrip is the inner loop of large products, whose operands come from far
// away. It spreads prefetches of all three among the multiplications.
func (v *isa) mulStrip() {
	const unroll, rowBytes, rowsAhead = 8, 8 * stripWidth, 4
	t := tile{v, span{vectors: v.tileVectors()}, tileRows}
	width := 8 * v.lanes * t.vectors
	strideC, strideA := matC.stride(), matA.stride()
	column := GP64()
	XORQ(column, column)
	across := v.label("across")
	place(across)
	c, b, k := matC.data(), matB.data(), matB.rows()
	ADDQ(column, c)
	ADDQ(column, b)
	a := v.cursor(matA.data(), strideA, tileRows)
	soonA := copyOf(argument("ahead"))
	IMULQ(strideA, soonA)
	ADDQ(a.pointers[0], soonA)
	soonC, lastC := copyOf(c), copyOf(c)
	advance(lastC, strideC, tileRows-1)
	for i := range tileRows * t.vectors {
		zero(t.sum(0, i))
	}
	v.while(k, unroll, func() {
		for u := range unroll {
			for line := 0; line < width; line += cacheLine {
				PREFETCHT0(Mem{Base: b, Disp: (u+rowsAhead)*rowBytes + line})
			}
			switch {
			case u*cacheLine <= width:
				PREFETCHT0(Mem{Base: soonC, Disp: min(u*cacheLine, width-8)})
			case u == unroll-2:
				PREFETCHT1(Mem{Base: soonA})
			case u == unroll-1:
				PREFETCHT1(Mem{Base: soonA, Index: strideA, Scale: 1})
			}
			t.step(VFMADD231PD, a, 8*u, Mem{Base: b, Disp: u * rowBytes})
		}
		a.move(U32(8 * unroll))
		ADDQ(U32(8*unroll), soonA)
		ADDQ(U32(unroll*rowBytes), b)
		ADDQ(strideC, soonC)
		CMPQ(soonC, lastC)
		CMOVQHI(lastC, soonC)
	})
	v.while(k, 1, func() {
		t.step(VFMADD231PD, a, 0, Mem{Base: b})
		a.move(U32(8))
		ADDQ(U32(rowBytes), b)
	})
	t.finish(c, strideC, true)
	ADDQ(U32(width), column)
	CMPQ(column, U32(rowBytes))
	JLT(across)
}
