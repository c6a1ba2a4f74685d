package space

import (
	"math"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
)

// Nodes are the tensor-product Chebyshev points of some cells, with derivatives of the local functions there.
// Their arrays have a row for each node and a column for each cell, so that work runs across the cells.
type Nodes struct {
	// X holds the points, by axis.
	X [][]float64

	space  *Space
	ticks  []float64 // from a cell's centre, in units of its width
	firsts []int     // of each cell's local functions
	tables []dense.Matrix
}

// NewNodes prepares splines' derivatives of the given orders, at so many points along each axis of each cell.
func (s *Space) NewNodes(cells []int, count int, orders []expr.Index) *Nodes {
	n, size := &Nodes{space: s, X: make([][]float64, len(s.axes))}, 1
	for k := range count {
		n.ticks = append(n.ticks, math.Cos(math.Pi*(float64(k)+0.5)/float64(count))/2)
	}
	for range s.axes {
		size *= count
	}
	for _, cell := range cells {
		n.firsts = append(n.firsts, s.first(cell))
	}
	for i, stride := 0, size/count; i < len(s.axes); i, stride = i+1, stride/count {
		for node := range size {
			for _, cell := range cells {
				n.X[i] = append(n.X[i], s.axes[i].Lo+(float64(s.split(cell)[i])+0.5+n.ticks[node/stride%count])/s.axes[i].density)
			}
		}
	}
	for jet := range orders {
		rows := s.NewDesign(n.X, orders[jet:jet+1], nil).rows
		for node := range size {
			n.tables = append(n.tables, rows.View(0, node*len(cells), rows.Rows, len(cells)).Clone())
		}
	}
	return n
}

// Lagrange returns the polynomials that are 1 at one node of a cell and 0 at the others (rows), at some points (columns).
func (n *Nodes) Lagrange(cell int, x [][]float64) (product dense.Matrix) {
	for i, a := range n.space.axes {
		values, centre := dense.New(len(n.ticks), len(x[i])), float64(n.space.split(cell)[i])+0.5
		for k, tick := range n.ticks {
			for j, v := range x[i] {
				above, below := 1.0, 1.0
				for _, other := range n.ticks {
					if other != tick {
						above, below = above*((v-a.Lo)*a.density-centre-other), below*(tick-other)
					}
				}
				values.Set(k, j, above/below)
			}
		}
		if i > 0 {
			both := dense.New(product.Rows*values.Rows, values.Cols)
			dense.RowProducts(both, product, values)
			values = both
		}
		product = values
	}
	return product
}

// Values writes each derivative of the function with the local coefficients c. The room takes each cell's own.
func (n *Nodes) Values(jets [][]float64, c, room []float64) {
	local, size := dense.Of(n.space.Local(), len(n.firsts), room), len(n.tables)/len(jets)
	for i, offset := range n.space.offsets {
		row, from := local.Row(i), c[offset:]
		for j, first := range n.firsts {
			row[j] = from[first]
		}
	}
	for k, table := range n.tables {
		dense.SumProducts(jets[k/size][k%size*local.Cols:][:local.Cols], table, local)
	}
}

// PullBack adds the transpose of Values, applied to the weights, to c.
func (n *Nodes) PullBack(c []float64, weights [][]float64, room []float64) {
	local, size := dense.Of(n.space.Local(), len(n.firsts), room), len(n.tables)/len(weights)
	clear(local.Data)
	for k, table := range n.tables {
		dense.RowProductsAdd(local, flat(1, local.Cols, weights[k/size][k%size*local.Cols:]), table)
	}
	for i, offset := range n.space.offsets {
		row, to := local.Row(i), c[offset:]
		for j, first := range n.firsts {
			to[first] += row[j]
		}
	}
}
