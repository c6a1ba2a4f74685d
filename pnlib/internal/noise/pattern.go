package noise

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"
)

// Points are the places of some rows, by axis, in the box [Lo, Hi].
type Points struct {
	Lo, Hi []float64
	X      [][]float64
}

// cells returns the place of each point along each axis, in 2^level equal cells.
func (p Points) cells(level int) [][]int32 {
	cells := make([][]int32, len(p.X))
	for axis := range cells {
		cells[axis] = make([]int32, len(p.X[axis]))
		p.locate(cells[axis], axis, level, 0)
	}
	return cells
}

// locate appends to each number the bits of a point's place along an axis, in 2^level equal cells, for the points from first on.
func (p Points) locate(numbers []int32, axis, level, first int) {
	lo, density, last := p.Lo[axis], float64(int(1)<<level)/(p.Hi[axis]-p.Lo[axis]), int32(1)<<level-1
	for i, v := range p.X[axis][first:][:len(numbers)] {
		numbers[i] = numbers[i]<<(level&31) | max(0, min(int32((v-lo)*density), last))
	}
}

// tally holds a cell's sums of weighted residuals and of squared weights.
type tally struct{ sum, count float64 }

// tallyRows fills a grid with the rows, a block at a time. Place numbers the cells of the rows from first on, starting from zeros.
func tallyRows(grid []tally, z, weights []float64, place func(cells []int32, first int)) {
	room := make([]int32, min(len(z), 1024))
	clear(grid)
	for first := 0; first < len(z); first += len(room) {
		cells := room[:min(len(room), len(z)-first)]
		clear(cells)
		place(cells, first)
		for i, v := range z[first:][:len(cells)] {
			w, cell := 1.0, &grid[cells[i]]
			if weights != nil {
				w = weights[first+i]
			}
			cell.sum, cell.count = cell.sum+w*v, cell.count+w*w
		}
	}
}

// halve writes to half, which may be the grid itself, the sums of the pairs of cells along an axis whose stride is given.
func halve(half, grid []tally, stride int) []tally {
	half = half[:len(grid)/2]
	for i := range half {
		at := 2*i - i&(stride-1)
		half[i] = tally{grid[at].sum + grid[at+stride].sum, grid[at].count + grid[at+stride].count}
	}
	return half
}

// Pattern is the strongest sign that residuals have a mean other than zero.
type Pattern struct {
	// P is the p-value, allowing for all the grids that were tried.
	P float64
	// Levels gives the grid on which it shows, with 2^level cells on each axis.
	Levels []int
}

// Pattern tests the means of standard normal z in the cells of every dyadic grid, with a level of its own on
// each axis: all cells together, and the largest alone. The weights are those by which z was standardised, or nil.
func (p Points) Pattern(z, weights []float64) Pattern { return p.pattern(z, weights, 1, 1<<18) }

// quickRows is the number of rows past which a mere check spares the grids that are very fine on one axis alone.
const quickRows = 1 << 13

// pattern takes z's variance. It takes more rows than many together in the cells of one grid, so that one pass over them serves all the others.
func (p Points) pattern(z, weights []float64, variance float64, many int) Pattern {
	depth, axes := min(14, max(0, int(math.Log2(float64(len(z))/2)))), len(p.X)
	best, tests, strongest, levels := Pattern{P: 1, Levels: make([]int, axes)}, 0, 0.0, make([]int, axes)
	test := func(grid []tally) {
		value, strength := testCells(grid, variance)
		if best.P, tests = min(best.P, value), tests+2; strength > strongest {
			best.Levels, strongest = slices.Clone(levels), strength
		}
	}
	if len(z) > many {
		finest := min(depth, min(18, int(math.Log2(float64(len(z))*0.75)))/axes)
		for axis := range levels {
			levels[axis] = finest
		}
		rooms := make([][]tally, axes)
		// coarsen visits the grids that differ from one on an axis and the later ones. It spoils the grid only on the first axis.
		var coarsen func(grid []tally, axis int)
		coarsen = func(grid []tally, axis int) {
			if axis == axes {
				if len(grid) <= 1<<depth {
					test(grid)
				}
				return
			}
			if rooms[axis] == nil {
				rooms[axis] = make([]tally, len(grid)/2)
			}
			for coarsen(grid, axis+1); levels[axis] > 0; coarsen(grid, axis+1) {
				grid = halve(rooms[axis], grid, 1<<(finest*(axes-1-axis)))
				levels[axis]--
			}
			levels[axis] = finest
		}
		rooms[0] = make([]tally, 1<<(finest*axes))
		tallyRows(rooms[0], z, weights, func(cells []int32, first int) {
			for axis := range axes {
				p.locate(cells, axis, finest, first)
			}
		})
		coarsen(rooms[0], 0)
	} else {
		room, finest := make([]tally, 1<<depth), p.cells(depth)
		var share func(axis, left int)
		share = func(axis, left int) {
			if axis < axes-1 {
				for levels[axis] = 0; levels[axis] <= left; levels[axis]++ {
					share(axis+1, left-levels[axis])
				}
				return
			}
			levels[axis] = left
			tallyRows(room, z, weights, func(cells []int32, first int) {
				for axis, level := range levels {
					up, down := uint(level)&31, uint(depth-level)&31 // the masks spare a test of each shift
					for i, c := range finest[axis][first:][:len(cells)] {
						cells[i] = cells[i]<<up | c>>down
					}
				}
			})
			for grid := room; levels[axis] >= 0; levels[axis]-- {
				test(grid)
				grid = halve(grid, grid, 1)
			}
		}
		share(0, depth)
	}
	best.P = min(1, best.P*float64(tests))
	return best
}

// testCells returns the lesser p-value of its two tests, and the log likelihood ratio, which does not underflow.
func testCells(grid []tally, variance float64) (p, strength float64) {
	total, largest, used := 0.0, 0.0, 0.0
	for _, c := range grid {
		if c.count > 0 {
			score := c.sum * c.sum / c.count
			if total, used = total+score, used+1; score > largest {
				largest = score
			}
		}
	}
	total, largest = total/variance, largest/variance
	if used == 0 {
		return 1, 0
	}
	excess := max(1, total/used)
	return min(chiSquareTail(total, used), used*chiSquareTail(largest, 1)),
		max(used/2*(excess-1-math.Log(excess)), largest/2-math.Log(used))
}

func chiSquareTail(x, freedom float64) float64 {
	if !(x < math.Inf(1)) {
		return 0
	}
	return mathext.GammaIncRegComp(freedom/2, x/2)
}
