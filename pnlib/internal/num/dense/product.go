package dense

import (
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/num/par"
)

const (
	// The assembly of mulStrip is written for these two.
	tileRows   = 6
	stripWidth = 32

	// blockSize² entries of the right operand stay in a level-2 cache of 512 kB.
	blockSize = 192
	// packedDotsRows is the size from which packing pays in DotsLowerAdd.
	packedDotsRows = 160
	// threadedWork is the number of multiplications that pays for waking a thread.
	threadedWork = 1 << 20
)

// scratch holds one block, even with padded rows. At this size Go aligns it to a page.
type scratch [blockSize * (blockSize + 8)]float64

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

func borrow() *scratch { return scratchPool.Get().(*scratch) }

func (s *scratch) release() { scratchPool.Put(s) }

// operand is a matrix or its transpose.
type operand struct {
	Matrix
	transposed bool
}

func (o operand) block(i, j, rows, cols int) operand {
	if o.transposed {
		return operand{o.View(j, i, cols, rows), true}
	}
	return operand{Matrix: o.View(i, j, rows, cols)}
}

func (o operand) dims() (rows, cols int) {
	if o.transposed {
		return o.Cols, o.Rows
	}
	return o.Rows, o.Cols
}

func (o operand) copyTo(to Matrix) {
	if o.transposed {
		transpose(to, o.Matrix)
		return
	}
	Copy(to, o.Matrix)
}

// strips is a packed matrix: each run of stripWidth columns is contiguous.
type strips struct {
	depth int
	data  []float64
}

// from drops the columns before j, a multiple of stripWidth.
func (s strips) from(j int) strips { return strips{s.depth, s.data[j*s.depth:]} }

// strip returns the strip that starts at column j, cut off at column end.
func (s strips) strip(j, end int) Matrix {
	return Matrix{s.depth, min(stripWidth, end-j), stripWidth, s.data[j*s.depth:][:s.depth*stripWidth]}
}

// Product returns a·b.
func Product(a, b Matrix) Matrix {
	c := New(a.Rows, b.Cols)
	eachBlock(c, b.Rows, func(i, j int, block Matrix) { addBlock(block, a, b, i, j) })
	return c
}

// LowerProduct writes the lower triangle of a·b to c, and spoils some entries above it.
func LowerProduct(c, a, b Matrix) {
	eachBlock(c, b.Rows, func(i, j int, block Matrix) {
		if j > i {
			return
		}
		if block.Zero(); j == i && block.Rows > 2*stripWidth {
			packedProduct(block, operand{Matrix: a.View(i, 0, block.Rows, b.Rows)}, operand{Matrix: b.View(0, j, b.Rows, block.Cols)}, 0, add)
		} else {
			addBlock(block, a, b, i, j)
		}
	})
}

// addBlock adds the block of a·b that starts at (i, j).
func addBlock(block, a, b Matrix, i, j int) {
	serialProduct(block, operand{Matrix: a.View(i, 0, block.Rows, b.Rows)}, b.View(0, j, b.Rows, block.Cols), add)
}

// Gram returns a·aᵀ, which is exactly symmetric.
func Gram(a Matrix) Matrix {
	c := New(a.Rows, a.Rows)
	eachBlock(c, a.Cols, func(i, j int, block Matrix) {
		if j > i {
			return
		}
		left, right := a.View(i, 0, block.Rows, a.Cols), a.View(j, 0, block.Cols, a.Cols)
		if j < i {
			packedProduct(block, operand{Matrix: left}, operand{right, true}, block.Cols, add)
			transpose(c.View(j, i, block.Cols, block.Rows), block)
			return
		}
		DotsLowerAdd(block, left, right)
		for r := range block.Rows {
			transposeRange(&block, &block, r, r+1, 0, r)
		}
	})
	return c
}

// eachBlock cuts c, a product with the given inner size, into square blocks for the threads.
func eachBlock(c Matrix, depth int, do func(i, j int, block Matrix)) {
	across := pieces(c.Cols, blockSize)
	spread(pieces(c.Rows, blockSize)*across, c.Rows*c.Cols*depth, func(task int) {
		i, j := task/across*blockSize, task%across*blockSize
		do(i, j, c.View(i, j, min(blockSize, c.Rows-i), min(blockSize, c.Cols-j)))
	})
}

func pieces(n, size int) int { return (n + size - 1) / size }

// spread runs the tasks, on several threads if their work pays for that.
func spread(tasks, work int, do func(task int)) {
	if work >= threadedWork {
		par.For(tasks, func(_, task int) { do(task) })
		return
	}
	for task := range tasks {
		do(task)
	}
}

// serialProduct adds or subtracts a·b in the way that suits the shapes.
func serialProduct(c Matrix, a operand, b Matrix, how effect) {
	switch {
	case c.Cols == 1 && c.Stride == 1 && b.Stride == 1:
		vectorProduct(c, a, b, how)
	case c.Cols >= 2*stripWidth && c.Rows >= 64:
		packedProduct(c, a, operand{Matrix: b}, c.Cols, how)
	default:
		// Few rows of a are read at a time, and far along, so that the processor sees the streams.
		height, depth := 48, 512
		if a.transposed {
			height, depth = 192, 24
		}
		for k := 0; k < b.Rows; k += depth {
			right := b.View(k, 0, min(depth, b.Rows-k), c.Cols)
			for i := 0; i < c.Rows; i += height {
				rows := c.View(i, 0, min(height, c.Rows-i), c.Cols)
				left := a.block(i, k, rows.Rows, right.Rows)
				product(&rows, &left.Matrix, &right, a.transposed, how)
			}
		}
	}
}

// vectorProduct treats the contiguous columns c and b as rows, to fill the vector lanes.
func vectorProduct(c Matrix, a operand, b Matrix, how effect) {
	if !a.transposed {
		row := Of(1, b.Rows, b.Data)
		dotProducts(&c, &a.Matrix, &row, 1, how)
		return
	}
	const streams = 8
	sum := Of(1, c.Rows, c.Data)
	for k := 0; k < b.Rows; k += streams {
		rows := a.View(k, 0, min(streams, b.Rows-k), c.Rows)
		weights := Of(1, rows.Rows, b.Data[k:])
		product(&sum, &weights, &rows, false, how)
	}
}

// packedProduct adds or subtracts a·b, a packed block of b at a time.
// Row i of c need only be right up to column i + lead.
func packedProduct(c Matrix, a, b operand, lead int, how effect) {
	spaceA, spaceB := borrow(), borrow()
	defer spaceA.release()
	defer spaceB.release()
	depth, _ := b.dims()
	for k := 0; k < depth; k += blockSize {
		packed := strips{min(blockSize, depth-k), spaceB[:]}
		for j := 0; j < c.Cols; j += blockSize {
			width := min(blockSize, c.Cols-j)
			for s := 0; s < width; s += stripWidth {
				strip := packed.strip(s, width)
				b.block(k, j+s, strip.Rows, strip.Cols).copyTo(strip)
			}
			for i := max(0, j-lead); i < c.Rows; i += blockSize {
				height := min(blockSize, c.Rows-i)
				left := a.block(i, k, height, packed.depth)
				if left.transposed {
					rows := Of(height, packed.depth, spaceA[:])
					left.copyTo(rows)
					left.Matrix = rows
				}
				stripProduct(c.View(i, j, height, width), left.Matrix, packed, lead+i-j, how)
			}
		}
	}
}

// stripProduct adds or subtracts a·b. A few rows of a stay in the level-1 cache
// while b streams past. Row i of c need only be right up to column i + lead.
func stripProduct(c, a Matrix, b strips, lead int, how effect) {
	c.mustHold(c.Rows, c.Cols)
	a.mustHold(c.Rows, b.depth)
	for i := 0; i < c.Rows; i += tileRows {
		left := a.View(i, 0, min(tileRows, c.Rows-i), b.depth)
		end := min(c.Cols, i+left.Rows+lead)
		for j := 0; j < end; j += stripWidth {
			strip := b.strip(j, end)
			tile := Matrix{left.Rows, strip.Cols, c.Stride, c.Data[i*c.Stride+j:]}
			if tile.Rows == tileRows && tile.Cols == stripWidth {
				// Three strips between them prefetch the next tile's rows.
				mulStrip(&tile, &left, &strip, tileRows+2*(j/stripWidth%3), how)
			} else {
				mul(&tile, &left, &strip, a.Stride, 1, how)
			}
		}
	}
}
