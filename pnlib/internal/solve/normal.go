package solve

import (
	"context"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/sparse"
)

// leastSquares is a factorised least-squares problem made of blocks.
type leastSquares interface {
	// width is the length of the work vectors, whose start holds the right-hand sides.
	width() int
	// solve returns the solution for each row of work, which it spoils.
	solve(work dense.Matrix) dense.Matrix
	// solveT is the transpose of solve. It spoils g.
	solveT(g dense.Matrix) dense.Matrix
	// solveColumns is solve with a column for each solution, which it adds to zeros.
	solveColumns(out, rights dense.Matrix)
	// solveColumnsT is likewise solveT. It writes as many rows as out has.
	solveColumnsT(out, g dense.Matrix)
}

// normal solves by a Cholesky factor of the normal equations. That takes a fifth of
// the work of a QR factorisation, but only suits problems that are well conditioned.
type normal struct {
	unknowns []span // by cell
	blocks   []*block
	factor   *sparse.Factor
	size     int // of all unknowns
	length   int // of the right-hand sides
}

// factorNormal returns nil if too many digits would be lost.
func (l *linearisation) factorNormal(ctx context.Context, blocks []*block) *normal {
	const leastPivot = 1e-8
	structure := sparse.Structure{Sizes: make([]int, len(l.cells)), Elements: make([][]int, len(blocks)), Centres: make([][]float64, l.dim)}
	for i, at := range l.kernels {
		structure.Sizes[i] = at.size
	}
	for e, b := range blocks {
		structure.Elements[e] = b.cells
		for a := range l.dim {
			structure.Centres[a] = append(structure.Centres[a], l.cells[b.cells[0]].inner.middle(a))
		}
	}
	factor, err := sparse.Analyze(structure).Factor(ctx, func(e int, out dense.Matrix) {
		dense.DotsLowerAdd(out, blocks[e].matrix, blocks[e].matrix)
	})
	if err != nil {
		return nil
	}
	if pivot, _ := factor.WeakestPivot(); !(pivot > leastPivot) {
		return nil
	}
	return &normal{l.kernels, blocks, factor, l.free, l.length}
}

func (n *normal) width() int { return n.length }

// parts visits the part of each block that belongs to each of its cells.
func (n *normal) parts(visit func(rows, unknowns span, matrix dense.Matrix)) {
	for _, b := range n.blocks {
		at := 0
		for _, c := range b.cells {
			visit(b.span, n.unknowns[c], band(b.matrix, at, n.unknowns[c].size))
			at += n.unknowns[c].size
		}
	}
}

func (n *normal) solve(work dense.Matrix) dense.Matrix {
	y := dense.New(work.Rows, n.size)
	n.parts(func(rows, unknowns span, matrix dense.Matrix) {
		dense.DotsAdd(columns(y, unknowns.at, unknowns.size), columns(work, rows.at, rows.size), matrix)
	})
	transposed(y, n.factor.Solve)
	return y
}

func (n *normal) solveT(g dense.Matrix) dense.Matrix {
	transposed(g, n.factor.Solve)
	work := dense.New(g.Rows, n.length)
	n.parts(func(rows, unknowns span, matrix dense.Matrix) {
		dense.MulAdd(columns(work, rows.at, rows.size), columns(g, unknowns.at, unknowns.size), matrix)
	})
	return work
}

func (n *normal) solveColumns(out, rights dense.Matrix) {
	n.parts(func(rows, unknowns span, matrix dense.Matrix) {
		dense.MulAdd(band(out, unknowns.at, unknowns.size), matrix, band(rights, rows.at, rows.size))
	})
	n.factor.Solve(out)
}

func (n *normal) solveColumnsT(out, g dense.Matrix) {
	n.factor.Solve(g)
	clear(out.Data)
	n.parts(func(rows, unknowns span, matrix dense.Matrix) {
		dense.MulTAdd(band(out, rows.at, rows.size), matrix, band(g, unknowns.at, unknowns.size))
	})
}
