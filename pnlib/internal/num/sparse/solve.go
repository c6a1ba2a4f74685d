package sparse

import (
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
)

// passColumns is the most right-hand sides in one pass over the factor.
const passColumns = 128

// Solve overwrites b, which has a row for each unknown, with A⁻¹b.
func (f *Factor) Solve(b dense.Matrix) {
	f.SolveLower(b)
	f.SolveLowerT(b)
}

// SolveLower overwrites b with L⁻¹b. A column's squared norm is then bᵀA⁻¹b.
func (f *Factor) SolveLower(b dense.Matrix) { f.inPasses(b, f.forward) }

// SolveLowerT overwrites b with L⁻ᵀb, which turns standard normal columns into draws of N(0, A⁻¹).
func (f *Factor) SolveLowerT(b dense.Matrix) { f.inPasses(b, f.backward) }

func (f *Factor) inPasses(b dense.Matrix, pass func(dense.Matrix)) {
	par.Ranges(b.Cols, passColumns, func(_, lo, hi int) { pass(b.View(0, lo, f.n, hi-lo)) })
}

// forward hands each front's share of the later rows to its parent, so that branches never write to the same row.
func (f *Factor) forward(b dense.Matrix) {
	shares := make([]block, len(f.fronts))
	room := f.newArena(8, b.Cols, 0)
	defer room.close()
	f.upwards(func(i int) {
		fr := &f.fronts[i]
		shares[i] = room.borrow(len(fr.unknowns), b.Cols)
		x := shares[i].Matrix
		gather(x, b, fr.unknowns[:fr.pivots])
		clear(x.Data[fr.pivots*x.Cols:])
		for _, c := range fr.children {
			child := &f.fronts[c]
			for _, r := range child.runs {
				addTo(x.Data[r.to*x.Cols:], shares[c].Data[(child.pivots+r.from)*x.Cols:][:r.length*x.Cols])
			}
			shares[c].release()
		}
		f.forwardFront(fr, x)
		scatter(b, x, fr.unknowns[:fr.pivots])
	})
	shares[f.root()].release()
}

// forwardFront solves for a front's pivots, which it returns, and takes their share from its other rows.
func (f *Factor) forwardFront(fr *front, x dense.Matrix) dense.Matrix {
	triangle, below := f.parts(fr)
	own := x.View(0, 0, fr.pivots, x.Cols)
	dense.SolveLower(triangle, own)
	dense.SubProduct(x.View(fr.pivots, 0, below.Rows, x.Cols), below, own)
	return own
}

func (f *Factor) backward(b dense.Matrix) {
	room := f.newArena(4, b.Cols, 0)
	defer room.close()
	f.downwards(func(i int) {
		fr := &f.fronts[i]
		x := room.borrow(len(fr.unknowns), b.Cols)
		defer x.release()
		gather(x.Matrix, b, fr.unknowns)
		triangle, below := f.parts(fr)
		own := x.View(0, 0, fr.pivots, x.Cols)
		dense.SubProductT(own, below, x.View(fr.pivots, 0, len(fr.unknowns)-fr.pivots, x.Cols))
		dense.SolveLowerT(triangle, own)
		scatter(b, x.Matrix, fr.unknowns[:fr.pivots])
	})
}

func gather(x, b dense.Matrix, rows []int32) {
	for i, row := range rows {
		if x.Cols == 1 {
			x.Data[i] = b.Data[int(row)*b.Stride]
		} else {
			copy(x.Row(i), b.Row(int(row)))
		}
	}
}

func scatter(b, x dense.Matrix, rows []int32) {
	for i, row := range rows {
		if x.Cols == 1 {
			b.Data[int(row)*b.Stride] = x.Data[i]
		} else {
			copy(b.Row(int(row)), x.Row(i))
		}
	}
}
