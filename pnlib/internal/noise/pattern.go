package noise

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"

	"github.com/pnlab/pnlab/pnlib/internal/num/par"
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
	record := func(f finding) {
		if best.P, tests = min(best.P, f.p), tests+2; f.strength > strongest {
			best.Levels, strongest = slices.Clone(levels), f.strength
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
					record(testCells(grid, variance))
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
		all := shares(axes, depth)
		rooms, finest := make([][]tally, par.Workers()), make([]uint64, len(z))
		for _, cells := range p.cells(depth) {
			for i, c := range cells {
				finest[i] = finest[i]<<(depth&31) | uint64(c)
			}
		}
		// Each task takes the grids that differ on the last axis alone.
		found := make([][]finding, len(all))
		par.Ranges(len(all), max(1, 1<<15/len(z)), func(worker, lo, hi int) {
			if rooms[worker] == nil {
				rooms[worker] = make([]tally, 1<<depth)
			}
			for k := lo; k < hi; k++ {
				tallyRows(rooms[worker], z, weights, func(cells []int32, first int) { coarsened(cells, finest[first:], depth, all[k]) })
				for grid := rooms[worker]; len(found[k]) <= all[k][axes-1]; grid = halve(grid, grid, 1) {
					found[k] = append(found[k], testCells(grid, variance))
				}
			}
		})
		for k, list := range found {
			copy(levels, all[k])
			for _, f := range list {
				record(f)
				levels[axes-1]--
			}
		}
	}
	best.P = min(1, best.P*float64(tests))
	return best
}

// shares lists the ways to share out a total level among axes.
func shares(axes, total int) (all [][]int) {
	if axes == 1 {
		return [][]int{{total}}
	}
	for level := range total + 1 {
		for _, rest := range shares(axes-1, total-level) {
			all = append(all, append([]int{level}, rest...))
		}
	}
	return all
}

// coarsened numbers points' cells on a grid, given their numbers on that with one depth on every axis.
func coarsened(cells []int32, finest []uint64, depth int, levels []int) {
	var down, mask [3]uint64
	for axis, below := len(levels)-1, 0; axis >= 0; axis, below = axis-1, below+levels[axis] {
		down[axis], mask[axis] = uint64(depth*(len(levels)-axis)-levels[axis]-below), (1<<levels[axis]-1)<<below
	}
	for i, c := range finest[:len(cells)] {
		cells[i] = int32(c>>(down[0]&63)&mask[0] | c>>(down[1]&63)&mask[1] | c>>(down[2]&63)&mask[2])
	}
}

// finding holds the lesser p-value of a grid's two tests, and the log likelihood ratio, which does not underflow.
type finding struct{ p, strength float64 }

func testCells(grid []tally, variance float64) finding {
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
		return finding{1, 0}
	}
	excess := max(1, total/used)
	return finding{min(chiSquareTail(total, used), used*chiSquareTail(largest, 1)),
		max(used/2*(excess-1-math.Log(excess)), largest/2-math.Log(used))}
}

func chiSquareTail(x, freedom float64) float64 {
	if !(x < math.Inf(1)) {
		return 0
	}
	return mathext.GammaIncRegComp(freedom/2, x/2)
}
