package likelihood

import (
	"math"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// stripCells are worked on together.
const stripCells = 64

// Surrogate is the misfit with F replaced, on each cell, by its polynomial interpolant. That is a quadratic form
// in F's values at the nodes, so its cost does not grow with the number of rows. It is safe for concurrent use.
type Surrogate struct {
	space *space.Space
	terms []*interpolated
}

// interpolated is a term's part of a Surrogate.
type interpolated struct {
	*term
	nodes   int // in a cell
	strips  []strip
	scratch sync.Pool
}

// strip holds some cells. With F's values f at their nodes, their misfit is ½·fᵀ·gram·f − dataᵀ·f, up to a constant.
type strip struct {
	*space.Nodes
	fields     [][]float64
	gram, data dense.Matrix // with a column for each cell
}

// Surrogate returns the surrogate with so many nodes along each axis of a cell, or nil if it would not take half the time.
func (l *Likelihood) Surrogate(count int) *Surrogate {
	s, nodes := &Surrogate{space: l.Space}, int(math.Pow(float64(count), float64(l.Space.Axes())))
	gain := 0 // in the time of reading one number
	for _, t := range l.terms {
		table, cells := len(t.Operator.jets)*l.Space.Local(), len(t.byCell())
		gain += cells*(2000-2*nodes*(nodes+table)) + len(t.Y)*(30+table)
	}
	if l.Space.Axes() == 0 || gain < 0 {
		return nil
	}
	for _, t := range l.terms {
		cells := slices.Collect(slices.Chunk(t.byCell(), stripCells))
		part := &interpolated{term: t, nodes: nodes, strips: make([]strip, len(cells))}
		par.For(len(cells), func(_, k int) { part.strips[k] = part.newStrip(cells[k], count) })
		s.terms = append(s.terms, part)
	}
	return s
}

// byCell returns the rows of each cell that has any.
func (t *term) byCell() (cells []run) {
	for _, r := range slices.Concat(t.tasks...) {
		if last := len(cells) - 1; last >= 0 && cells[last].cell == r.cell {
			cells[last].hi = r.hi
		} else {
			cells = append(cells, r)
		}
	}
	return cells
}

func (t *interpolated) newStrip(cells []run, count int) strip {
	var numbers []int
	for _, r := range cells {
		numbers = append(numbers, r.cell)
	}
	s, gram, data := strip{Nodes: t.space.NewNodes(numbers, count, t.Operator.jets)}, dense.New(len(cells), t.nodes*t.nodes), dense.New(len(cells), t.nodes)
	if len(t.fields) > 0 {
		s.fields = expr.Eval(s.X, t.Operator.fields...)
	}
	for k, r := range cells {
		for lo := r.lo; lo < r.hi; lo += t.space.Block() {
			hi := min(r.hi, lo+t.space.Block())
			values := s.Lagrange(r.cell, space.Slice(t.X, lo, hi))
			weighted := values.Clone()
			for node := 0; node < t.nodes && t.Weight != nil; node++ {
				vec.Mul(weighted.Row(node), values.Row(node), t.Weight[lo:])
				vec.Mul(weighted.Row(node), weighted.Row(node), t.Weight[lo:])
			}
			dense.DotsAdd(dense.Of(t.nodes, t.nodes, gram.Row(k)), weighted, values)
			dense.DotsAdd(dense.Of(1, t.nodes, data.Row(k)), dense.Of(1, hi-lo, t.Y[lo:]), weighted)
		}
	}
	s.gram, s.data = gram.T(), data.T()
	return s
}

// stripWorker is one goroutine's scratch space for a term's strips.
type stripWorker struct {
	machine         *expr.Machine
	in, out         [][]float64
	residual, local []float64
}

// Gradient returns the misfit, up to a constant, and its gradient at θ. It uses one core.
func (s *Surrogate) Gradient(theta []float64) (misfit float64, gradient []float64) {
	c, pulled := s.space.Expand(dense.Column(theta)).Data, make([]float64, s.space.Size())
	for _, t := range s.terms {
		jets := len(t.Operator.jets)
		w, ok := t.scratch.Get().(*stripWorker)
		if size := t.nodes * stripCells; !ok {
			w = &stripWorker{t.Operator.first.NewMachine(size), append(make([][]float64, len(t.fields)), arrays(jets, size)...),
				arrays(1+jets, size), make([]float64, size), make([]float64, s.space.Local()*stripCells)}
		}
		for _, part := range t.strips {
			cells, values := part.data.Cols, w.in[copy(w.in, part.fields):]
			part.Values(values, c, w.local)
			w.machine.Run(t.nodes*cells, w.in, w.out)
			f, r := dense.Of(t.nodes, cells, w.out[0]), dense.Of(t.nodes, cells, w.residual)
			for node := range t.nodes {
				dense.SumProducts(r.Row(node), part.gram.View(node*t.nodes, 0, t.nodes, cells), f)
			}
			vec.Sub(r.Data, r.Data, part.data.Data)
			misfit += (vec.Dot(f.Data, r.Data) - vec.Dot(f.Data, part.data.Data)) / 2
			for jet, slope := range w.out[1:] {
				vec.Mul(values[jet][:len(r.Data)], slope, r.Data)
			}
			part.PullBack(pulled, values, w.local)
		}
		t.scratch.Put(w)
	}
	return misfit, s.space.Reduce(dense.Column(pulled)).Data
}
