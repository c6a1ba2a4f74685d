package likelihood

import (
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// A tile of points × functions stays in the first-level cache.
const (
	tilePoints    = 24
	tileFunctions = 64
	tileSize      = tilePoints * tileFunctions
)

// rooms holds scratch space, as *[]float64.
var rooms = sync.Pool{New: func() any { return new([]float64) }}

// Misfits returns the misfit of θ = scale∘ξ for each column of ξ, on one core. Each cell's
// work is a matrix product, so a few hundred columns cost far less than as
// many single evaluations. A column's result does not depend on the others.
func (l *Likelihood) Misfits(scale []float64, xi dense.Matrix) []float64 {
	misfits, size, room := make([]float64, xi.Cols), l.Space.Size(), rooms.Get().(*[]float64)
	defer rooms.Put(room)
	if need := size*xi.Cols + xi.Rows*min(tileFunctions, xi.Cols); len(*room) < need {
		*room = vec.Room(need)
	}
	var groups []dense.Matrix
	for lo := 0; lo < xi.Cols; lo += tileFunctions {
		theta := dense.Of(xi.Rows, min(tileFunctions, xi.Cols-lo), (*room)[size*xi.Cols:])
		for i, s := range scale {
			vec.Scale(theta.Row(i), s, xi.Row(i)[lo:])
		}
		groups = append(groups, l.Space.ExpandIn((*room)[size*lo:], theta))
	}
	for _, t := range l.terms {
		w := t.borrow()
		if w.batch == nil {
			w.batch = w.newBatch()
		}
		squares := make([]float64, xi.Cols) // in the operator's unit
		w.eachBlock(t.tasks, func(b run) {
			w.loadRows(b)
			for i, c := range groups {
				w.addSquares(squares[i*tileFunctions:][:c.Cols], c, b)
			}
		})
		t.scratch.Put(w)
		vec.Axpy(misfits, t.Operator.unit*t.Operator.unit/2, squares, misfits)
	}
	return misfits
}

// eachBlock visits the tasks' rows in blocks that the worker can load.
func (w *worker) eachBlock(tasks [][]run, visit func(run)) {
	for _, task := range tasks {
		for _, r := range task {
			for lo := r.lo; lo < r.hi; lo += len(w.ones) {
				visit(run{r.cell, lo, min(lo+len(w.ones), r.hi)})
			}
		}
	}
}

// batch is the further scratch space that Misfits needs.
type batch struct {
	straight, remainder *expr.Machine
	fixed, curvedRows   [][]float64 // straight's outputs; the curved jets of the local functions
	tiles, residual     [][]float64 // the remainder's inputs and output
	coefficients        []float64
}

func (w *worker) newBatch() *batch {
	op := w.Operator
	inputs := len(op.jets) + op.remainderFields
	w.needRows()
	return &batch{op.straight.NewMachine(len(w.ones)), op.remainder.NewMachine(tileSize),
		arrays(inputs, len(w.ones)), arrays(len(op.curved), len(w.rows)), arrays(inputs, tileSize), arrays(1, tileSize),
		make([]float64, (len(w.local)+1)*tileFunctions)}
}

// loadRows evaluates the local functions on a block: the curved jets one by
// one, and the straight jets folded into one matrix whose last row is −Y.
func (w *worker) loadRows(b run) {
	n, p := b.hi-b.lo, len(w.local)
	w.load(b.cell, b.lo, b.hi)
	for i, jet := range w.Operator.curved {
		w.rowsOf(w.patch.Shape(p, w.batch.curvedRows[i]), jet)
	}
	w.batch.straight.Run(n, w.in[:len(w.fields)], w.batch.fixed)
	copy(w.picked, w.batch.fixed)
	for _, jet := range w.Operator.curved {
		w.picked[jet] = nil
	}
	w.patch.Rows(w.patch.Shape(p, w.rows), w.picked)
	vec.Scale(w.patch.Shape(p+1, w.rows).Row(p), -1, w.Y[b.lo:b.hi])
	if all := w.rows[:(p+1)*w.patch.Shape(p, nil).Stride]; w.Operator.unit != 1 { // that spares the remainder a pass for every function
		vec.Scale(all, 1/w.Operator.unit, all)
	}
}

// addSquares adds the block's squared residuals for the functions with local coefficients c.
func (w *worker) addSquares(squares []float64, c dense.Matrix, b run) {
	op, s, p, k := w.Operator, w.batch, len(w.local), c.Cols
	local, extended := dense.Of(p, k, s.coefficients), dense.Of(p+1, k, s.coefficients)
	w.space.GatherRows(local, c, b.cell)
	vec.Fill(extended.Row(p), 1)
	stride := w.patch.Shape(p, nil).Stride
	for lo := b.lo; lo < b.hi; lo += tilePoints {
		n := min(tilePoints, b.hi-lo)
		columns := func(rows int, data []float64) dense.Matrix {
			return dense.Matrix{Rows: rows, Cols: n, Stride: stride, Data: data[lo-b.lo:]}
		}
		for i, jet := range op.curved {
			dense.MulT(dense.Of(n, k, s.tiles[jet]), columns(p, s.curvedRows[i]), local)
		}
		r := w.remainder(lo-b.lo, n, k)
		if w.Weight == nil {
			dense.MulTSquaresAdd(squares, r, columns(p+1, w.rows), extended)
			continue
		}
		dense.MulTAdd(r, columns(p+1, w.rows), extended)
		for i, weight := range w.Weight[lo : lo+n] {
			vec.Scale(r.Row(i), weight, r.Row(i))
		}
		dense.SumProductsAdd(squares, r, r)
	}
}

// remainder evaluates the nonlinear part on a tile of n points, from the block's
// point first on, and k functions, whose curved jets are in place.
func (w *worker) remainder(first, n, k int) dense.Matrix {
	s := w.batch
	for field := len(w.Operator.jets); field < len(s.tiles); field++ {
		dense.Mul(dense.Of(n, k, s.tiles[field]), dense.Of(n, 1, s.fixed[field][first:]), dense.Of(1, k, w.ones))
	}
	s.remainder.Run(n*k, s.tiles, s.residual)
	return dense.Of(n, k, s.residual[0])
}
