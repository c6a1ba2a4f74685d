package dense

import "github.com/pnlab/pnlab/pnlib/internal/num/par"

// triangleSize is the size of system that substitute solves in registers.
const triangleSize = 8

// triangle is a small lower triangular matrix, stored with the reciprocals of its diagonal.
type triangle [triangleSize][triangleSize]float64

// SolveLower overwrites b with L⁻¹b. It reads only the lower triangle of l.
func SolveLower(l, b Matrix) { solve(operand{Matrix: l}, b) }

// SolveLowerT overwrites b with L⁻ᵀb. It reads only the lower triangle of l.
func SolveLowerT(l, b Matrix) { solve(operand{l, true}, b) }

// InverseDiagonal returns the diagonal of (L·Lᵀ)⁻¹, the squared norms of the columns of L⁻¹.
func InverseDiagonal(l Matrix) []float64 {
	n, width := l.Rows, columnsPerTask(l.Rows)
	diagonal := make([]float64, n)
	space := make([][]float64, par.Workers())
	par.Ranges(n, width, func(worker, lo, hi int) {
		if space[worker] == nil {
			space[worker] = make([]float64, n*min(n, width))
		}
		x := Of(n-lo, hi-lo, space[worker]) // these columns are zero above row lo
		x.Zero()
		for i := range x.Cols {
			x.Set(i, i, 1)
		}
		solveByHalves(operand{Matrix: l.View(lo, lo, x.Rows, x.Rows)}, x, serialProduct)
		SumProducts(diagonal[lo:hi], x, x)
	})
	return diagonal
}

// columnsPerTask is as wide as leaves several tasks, since each reads the whole triangle.
func columnsPerTask(cols int) int {
	if cols >= 8*blockSize {
		return blockSize
	}
	return blockSize / 2
}

// solve gives each thread its own columns of b or, if these are few, its own rows of each update.
func solve(l operand, b Matrix) {
	if l.Rows == 0 || b.Cols == 0 {
		return
	}
	b.Rows = l.Rows
	b.mustHold(b.Rows, b.Cols)
	if b.Stride == 1 && b.Rows*b.Rows <= threadedWork {
		solveVector(l, b.Data[:b.Rows])
		return
	}
	if b.Cols < blockSize {
		solveByHalves(l, b, threadedProduct)
		return
	}
	width := columnsPerTask(b.Cols)
	spread(pieces(b.Cols, width), b.Rows*b.Rows*b.Cols/2, func(task int) {
		j := task * width
		solveByHalves(l, b.View(0, j, b.Rows, min(width, b.Cols-j)), serialProduct)
	})
}

// solveVector reads the triangle once, a few whole rows at a time.
func solveVector(l operand, x []float64) {
	for done := 0; done < len(x); done += triangleSize {
		size, top := min(triangleSize, len(x)-done), done
		if l.transposed {
			top = len(x) - done - size
		}
		own, rows := x[top:][:size], Matrix{size, top, l.Stride, l.Data[top*l.Stride:]}
		before := Of(1, top, x)
		if l.transposed {
			for i := size - 1; i >= 0; i-- {
				row := rows.Data[i*l.Stride+top:][:i+1]
				v := own[i] * (1 / row[i]) // the division then waits for nothing
				own[i] = v
				for k, entry := range row[:i] {
					own[k] -= entry * v
				}
			}
			weights := Of(1, size, own)
			product(&before, &weights, &rows, false, subtract)
			continue
		}
		column := Column(own)
		dotProducts(&column, &rows, &before, 1, subtract)
		for i, v := range own {
			row := rows.Data[i*l.Stride+top:][:i+1]
			for k, entry := range row[:i] {
				v -= entry * own[k]
			}
			own[i] = v * (1 / row[i])
		}
	}
}

// threadedProduct is serialProduct with the rows of c shared out.
func threadedProduct(c Matrix, a operand, b Matrix, how effect) {
	// However few the columns, reading a takes as long as eight do.
	if c.Rows*b.Rows*max(c.Cols, 8) < threadedWork {
		serialProduct(c, a, b, how)
		return
	}
	height := tileRows * pieces(c.Rows, tileRows*min(8, 2*pieces(c.Rows, 4*blockSize)))
	par.Ranges(c.Rows, height, func(_, lo, hi int) {
		serialProduct(c.View(lo, 0, hi-lo, c.Cols), a.block(lo, 0, hi-lo, b.Rows), b, how)
	})
}

// solveByHalves solves for one half of the rows, removes its share from the other, and solves for that.
func solveByHalves(l operand, b Matrix, update func(c Matrix, a operand, b Matrix, how effect)) {
	if b.Rows <= triangleSize {
		solveTriangle(&l, &b)
		return
	}
	type half struct{ start, size int }
	middle := triangleSize * pieces(b.Rows/2, triangleSize)
	first, second := half{0, middle}, half{middle, b.Rows - middle}
	if l.transposed {
		first, second = second, first
	}
	solved, rest := b.View(first.start, 0, first.size, b.Cols), b.View(second.start, 0, second.size, b.Cols)
	solveByHalves(l.block(first.start, first.start, first.size, first.size), solved, update)
	update(rest, l.block(second.start, first.start, second.size, first.size), solved, subtract)
	solveByHalves(l.block(second.start, second.start, second.size, second.size), rest, update)
}

// solveTriangle reverses the order of a transposed system's unknowns, which makes it lower triangular.
func solveTriangle(l *operand, b *Matrix) {
	corner, down, along, first, step := 0, l.Stride, 1, 0, b.Stride
	if last := b.Rows - 1; l.transposed {
		corner, down, along, first, step = last*(l.Stride+1), -1, -l.Stride, last*b.Stride, -b.Stride
	}
	var t triangle
	for i := range b.Rows {
		row, at := t[i][:i+1], corner+i*down
		for k := range row {
			row[k] = l.Data[at+k*along]
		}
		row[i] = 1 / row[i]
	}
	substitute(&t, b, first, step)
}
