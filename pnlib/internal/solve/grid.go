package solve

import (
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// tabulation is a derivative of an input's local functions at a patch's points.
type tabulation interface {
	// times writes the values (columns) of the functions whose coefficients are the columns of c (rows).
	times(out, c dense.Matrix)
	// values returns the places of the local functions that reach the points, which are the same for every derivative, and their values (rows).
	values(room *scratch) (functions []int, values dense.Matrix)
}

// tabulate returns nil if the derivative vanishes, being along other axes.
func (in Input) tabulate(p *patch, order expr.Index) tabulation {
	var own expr.Index
	at := make([][]float64, len(in.Axes))
	for k, a := range in.Axes {
		own[k], at[k] = order[a], p.x[a]
	}
	if own.Order() < order.Order() {
		return nil
	}
	if p.shape[0] == 0 || in.Space.Axes() == 0 {
		return scattered{in.Space.NewDesign(at, []expr.Index{own}, nil)}
	}
	g, step := &grid{factors: make([]dense.Matrix, len(p.x))}, p.size()
	for a := range g.factors {
		step /= p.shape[a]
		ticks := make([]float64, p.shape[a])
		for i := range ticks {
			ticks[i] = p.x[a][i*step]
		}
		first, stride, values := in.Space.Along(slices.Index(in.Axes, a), order[a], ticks)
		g.factors[a], g.first, g.strides[a] = values, g.first+first*stride, stride
	}
	return g
}

// scattered is a tabulation at any points.
type scattered struct{ *space.Design }

func (d scattered) times(out, c dense.Matrix) { dense.Transpose(out, d.Times(c)) }

func (d scattered) values(*scratch) ([]int, dense.Matrix) { return d.Dense() }

// grid is a tabulation at product nodes, which is applied an axis at a time.
type grid struct {
	factors []dense.Matrix // by axis, its functions (rows) at its ticks (columns)
	first   int
	strides [3]int
}

// repeated returns count copies of some places, each a stride further on.
func repeated(places []int, count, stride int) []int {
	known := len(places)
	places = slices.Grow(places, known*(count-1))
	for i := 1; i < count; i++ {
		for _, place := range places[:known] {
			places = append(places, place+i*stride)
		}
	}
	return places
}

// functions lists the places of the local functions, with the last axis running fastest.
func (g *grid) functions() []int {
	places := []int{g.first}
	for a, f := range slices.Backward(g.factors) {
		places = repeated(places, f.Rows, g.strides[a])
	}
	return places
}

func (g *grid) times(out, c dense.Matrix) {
	room := borrow()
	defer room.release()
	size, last := 1, len(g.factors)-1
	for _, f := range g.factors {
		size *= f.Rows
	}
	local, line := room.raw(c.Cols*size), g.factors[last].Rows
	for at := 0; at < size; at += line {
		place := g.first
		for a, rest := last-1, at/line; a >= 0; a, rest = a-1, rest/g.factors[a].Rows {
			place += rest % g.factors[a].Rows * g.strides[a]
		}
		lines := dense.Matrix{Rows: line, Cols: c.Cols, Stride: g.strides[last] * c.Stride, Data: c.Data[place*c.Stride:]}
		if c.Cols == 1 && lines.Stride == 1 {
			copy(local[at:at+line], lines.Data)
		} else {
			dense.Transpose(dense.Matrix{Rows: c.Cols, Cols: line, Stride: size, Data: local[at:]}, lines)
		}
	}
	copy(out.Data, contract(local, g.factors, room))
}

func (g *grid) values(room *scratch) ([]int, dense.Matrix) {
	places := g.functions()
	values := contract(dense.Identity(len(places)).Data, g.factors, room)
	return places, dense.Of(len(places), len(values)/len(places), values)
}

// addSums is the transpose of times.
func (g *grid) addSums(c, weights dense.Matrix, room *scratch) {
	var factors [3]dense.Matrix
	for a, f := range g.factors {
		factors[a] = room.rawMatrix(f.Cols, f.Rows)
		dense.Transpose(factors[a], f)
	}
	places, sums := g.functions(), contract(weights.Data, factors[:len(g.factors)], room)
	for j := range weights.Rows {
		for i, place := range places {
			c.Data[place*c.Stride+j] += sums[j*len(places)+i]
		}
	}
}

// addPairs is that of the nodes, for the local functions.
func (g *grid) addPairs(tensor []float64, n *nodes, weights []float64, room *scratch) []float64 {
	return n.addPairs(tensor, weights, room, func(a int, work *scratch) dense.Matrix { return n.axes[a].pairs(g.factors[a], work) })
}

// moments turns a tensor from addPairs into a row of moments for each local function.
func (g *grid) moments(tensor []float64, n *nodes) dense.Matrix {
	var counts [3]int
	for a, f := range g.factors {
		counts[a] = f.Rows
	}
	rows := []int{0}
	offsets, strides := n.pairOffsets(counts)
	for a := range slices.Backward(g.factors) {
		rows = repeated(rows, counts[a], strides[a])
	}
	out := dense.Of(len(rows), len(offsets), vec.Room(len(rows)*len(offsets)))
	for i, first := range rows {
		to, from := out.Row(i), tensor[first:]
		for j, offset := range offsets {
			to[j] = from[offset]
		}
	}
	return out
}

// contract multiplies each of some tensors, which lie end to end, by a factor along each axis.
func contract(tensors []float64, factors []dense.Matrix, room *scratch) []float64 {
	for a, after := len(factors)-1, 1; a >= 0; a-- {
		f := factors[a]
		count := len(tensors) / f.Rows / after
		out := room.raw(count * f.Cols * after)
		if after == 1 {
			dense.Mul(dense.Of(count, f.Cols, out), dense.Of(count, f.Rows, tensors), f)
		}
		for i := 0; i < count && after > 1; i++ {
			dense.MulT(dense.Of(f.Cols, after, out[i*f.Cols*after:]), f, dense.Of(f.Rows, after, tensors[i*f.Rows*after:]))
		}
		tensors, after = out, after*f.Cols
	}
	return tensors
}
