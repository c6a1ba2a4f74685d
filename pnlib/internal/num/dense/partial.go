package dense

import "context"

// BandRows is the unit in which Eliminate lets a triangle be cut.
const BandRows = blockSize

// Eliminate is the first part of a Cholesky factorisation. The panel holds the
// leading columns of a symmetric matrix and becomes those of L. The lower
// triangle of rest, the trailing block, becomes that of the Schur complement.
// Entries above either diagonal are spoiled. Rest may come in bands of rows, each with the columns
// up to its last row's diagonal. All but the last must have a multiple of BandRows.
func Eliminate(ctx context.Context, panel Matrix, rest ...Matrix) error {
	pivots, n := panel.Cols, rest[len(rest)-1].Cols
	l, below := panel.View(0, 0, pivots, pivots), panel.View(pivots, 0, n, pivots)
	if err := Cholesky(ctx, l); err != nil || n == 0 || pivots == 0 {
		return err
	}
	widest := pieces(pivots, pieces(pivots, blockSize))
	space := panelPool.Get().(*[]float64)
	defer panelPool.Put(space)
	if need := (n + stripWidth) * widest; len(*space) < need {
		*space = make([]float64, need)
	}
	for j := 0; j < pivots && ctx.Err() == nil; j += widest {
		width := min(widest, pivots-j)
		columns, packed := below.View(0, j, n, width), strips{width, *space}
		if j > 0 {
			eachBlock(columns, j, func(i, _ int, block Matrix) {
				packedProduct(block, operand{Matrix: below.View(i, 0, block.Rows, j)}, operand{l.View(j, 0, width, j), true}, width, subtract)
			})
		}
		solvePanel(l.View(j, j, width, width), columns, packed)
		for _, band := range rest {
			top := band.Cols - band.Rows
			eachBlock(band, width/2, func(i, k int, block Matrix) {
				if i += top; k <= i {
					stripProduct(block, columns.View(i, 0, block.Rows, width), packed.from(k), i-k, subtract)
				}
			})
		}
	}
	return ctx.Err()
}

// SubProduct subtracts a·b from c, on several threads if that pays.
func SubProduct(c, a, b Matrix) { subProduct(c, operand{Matrix: a}, b) }

// SubProductT subtracts aᵀ·b from c, on several threads if that pays.
func SubProductT(c, a, b Matrix) { subProduct(c, operand{a, true}, b) }

func subProduct(c Matrix, a operand, b Matrix) {
	switch {
	case c.Rows == 0 || c.Cols == 0 || b.Rows == 0:
	case c.Cols <= blockSize:
		threadedProduct(c, a, b, subtract)
	default:
		// Each task packs its columns of b, so tall tasks save work.
		height, across := pieces(c.Rows, pieces(c.Rows, 4*blockSize)), pieces(c.Cols, blockSize)
		spread(pieces(c.Rows, height)*across, c.Rows*c.Cols*b.Rows, func(task int) {
			i, j := task/across*height, task%across*blockSize
			block := c.View(i, j, min(height, c.Rows-i), min(blockSize, c.Cols-j))
			serialProduct(block, a.block(i, 0, block.Rows, b.Rows), b.View(0, j, b.Rows, block.Cols), subtract)
		})
	}
}

// Transpose sets t = aᵀ. The two must not overlap.
func Transpose(t, a Matrix) { transpose(t, a) }
