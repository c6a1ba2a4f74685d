package solve

import (
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// tabulation is a derivative of an input's local functions at a patch's points.
type tabulation interface {
	// times writes the values (columns) of the functions whose coefficients are the columns of c (rows).
	times(out, c dense.Matrix)
	// values returns the places of the local functions that reach the points, which are the same for every derivative, and their values (rows).
	values(room *scratch) (functions []int, values dense.Matrix)
	// sums is values summed against each row of weights (columns).
	sums(weights dense.Matrix, room *scratch) (functions []int, sums dense.Matrix)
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

func (d scattered) sums(weights dense.Matrix, room *scratch) ([]int, dense.Matrix) {
	functions, values := d.Dense()
	sums := room.matrix(values.Rows, weights.Rows)
	dense.DotsAdd(sums, values, weights)
	return functions, sums
}

// grid is a tabulation at product nodes, which is applied an axis at a time.
type grid struct {
	factors []dense.Matrix // by axis, its functions (rows) at its ticks (columns)
	first   int
	strides [3]int
}

// functions lists the places of the local functions, with the last axis running fastest.
func (g *grid) functions() []int {
	count := 1
	for _, f := range g.factors {
		count *= f.Rows
	}
	places := append(make([]int, 0, count), g.first)
	for a := len(g.factors) - 1; a >= 0; a-- {
		for i, known := 1, len(places); i < g.factors[a].Rows; i++ {
			for _, place := range places[:known] {
				places = append(places, place+i*g.strides[a])
			}
		}
	}
	return places
}

func (g *grid) times(out, c dense.Matrix) {
	room := borrow()
	defer room.release()
	places := g.functions()
	local := room.raw(c.Cols * len(places))
	for i, place := range places {
		for j, v := range c.Row(place) {
			local[j*len(places)+i] = v
		}
	}
	copy(out.Data, contract(local, g.factors, room))
}

func (g *grid) values(room *scratch) ([]int, dense.Matrix) {
	places := g.functions()
	values := contract(dense.Identity(len(places)).Data, g.factors, room)
	return places, dense.Of(len(places), len(values)/len(places), values)
}

func (g *grid) sums(weights dense.Matrix, room *scratch) ([]int, dense.Matrix) {
	var factors [3]dense.Matrix
	for a, f := range g.factors {
		factors[a] = dense.Of(f.Cols, f.Rows, room.raw(f.Rows*f.Cols))
		dense.Transpose(factors[a], f)
	}
	places := g.functions()
	sums := dense.Of(len(places), weights.Rows, room.raw(len(places)*weights.Rows))
	dense.Transpose(sums, dense.Of(weights.Rows, len(places), contract(weights.Data, factors[:len(g.factors)], room)))
	return places, sums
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
