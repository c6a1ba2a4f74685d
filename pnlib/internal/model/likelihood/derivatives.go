package likelihood

import (
	"context"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// Hessian asks Derivatives for parts of the misfit's Hessian. With residuals r
// and their Jacobian J, the observed Hessian is JᵀJ + Σ r_i·∇²r_i.
type Hessian struct {
	// Form receives the sum of the parts. Nil asks for none.
	Form *space.Form
	// GaussNewton and Curvature select the first and the second part.
	GaussNewton, Curvature bool
	// Step, if set, is a pending change of θ, and the second part uses the
	// residuals r + J·Step. When σ is tiny, the error that is left in r would
	// otherwise swamp the prior.
	Step []float64
}

// Derivatives returns the misfit and its gradient at θ, and assembles what h asks for.
// They are not finite where the operator is undefined.
func (l *Likelihood) Derivatives(theta []float64, h Hessian) (misfit float64, gradient []float64) {
	s := l.Space
	sweep := sweep{Hessian: h, c: s.Expand(dense.Column(theta)).Data}
	if h.Step != nil {
		sweep.step = s.Expand(dense.Of(len(theta), 1, h.Step)).Data
	}
	if h.Form != nil {
		h.Form.Clear()
	}
	pulled := make([]float64, s.Size())
	for _, t := range l.terms {
		workers := make([]*worker, par.Workers())
		par.Ordered(len(t.tasks), func(w, task int) {
			if workers[w] == nil {
				workers[w] = t.borrow()
			}
			workers[w].differentiate(t.tasks[task], &sweep)
		}, func(w, task int) {
			done := workers[w]
			misfit += done.squares / 2
			for i, r := range t.tasks[task] {
				s.Scatter(pulled, done.gradients.Row(i), r.cell)
				if h.Form != nil {
					h.Form.Add(r.cell, done.hessian(i))
				}
			}
		})
		for _, w := range workers {
			if w != nil {
				t.scratch.Put(w)
			}
		}
	}
	if h.Form != nil {
		h.Form.Mirror()
	}
	return misfit, s.Reduce(dense.Column(pulled)).Data
}

// sweep is one pass over the data, with θ and Step in the local basis.
type sweep struct {
	Hessian
	c, step []float64
}

// worker is one goroutine's scratch space for a term.
type worker struct {
	*term
	patch         *space.Patch
	first, second *expr.Machine
	x, in, out    [][]float64
	jets, weights [][]float64
	picked        [][]float64
	local, ones   []float64
	rows, others  []float64
	batch         *batch

	// The results of the last task, for each of its runs.
	squares   float64
	gradients dense.Matrix
	hessians  []float64
}

func (t *term) borrow() *worker {
	if w, ok := t.scratch.Get().(*worker); ok {
		return w
	}
	op, block, runs := t.Operator, t.space.Block(), 0
	for _, task := range t.tasks {
		runs = max(runs, len(task))
	}
	w := &worker{term: t, patch: t.space.NewPatch(op.jets), first: op.first.NewMachine(block),
		x: make([][]float64, len(t.X)), out: arrays(op.width, block), picked: make([][]float64, len(op.jets)),
		jets: arrays(len(op.jets), block), weights: arrays(len(op.jets), block),
		local: make([]float64, t.space.Local()), ones: make([]float64, block), gradients: dense.New(runs, t.space.Local())}
	w.in = append(make([][]float64, len(t.fields)), w.jets...)
	vec.Fill(w.ones, 1)
	return w
}

func arrays(count, length int) [][]float64 {
	m, rows := dense.New(count, length), make([][]float64, count)
	for i := range rows {
		rows[i] = m.Row(i)
	}
	return rows
}

func (w *worker) hessian(run int) dense.Matrix {
	p := len(w.local)
	return dense.Of(p, p, w.hessians[run*p*p:])
}

// load moves the worker to the rows from lo to hi of a cell.
func (w *worker) load(cell, lo, hi int) {
	// The processor does not see streams that are read in such short bursts.
	ahead := func(column []float64) { vec.Prefetch(column[hi:min(len(column), 2*hi-lo)]) }
	ahead(w.Y)
	for i, x := range w.X {
		w.x[i] = x[lo:hi]
		ahead(x)
	}
	for i, field := range w.fields {
		w.in[i] = field[lo:hi]
	}
	w.patch.Load(cell, w.x)
}

func (w *worker) needRows() {
	if w.rows == nil {
		// One spare row takes the data in Misfits.
		w.rows = make([]float64, (len(w.local)+1)*len(w.ones))
		w.others = make([]float64, len(w.rows))
	}
}

func (w *worker) differentiate(task []run, s *sweep) {
	p, block := len(w.local), len(w.ones)
	w.squares = 0
	clear(w.gradients.Data[:len(task)*p])
	if s.Form != nil {
		w.needRows()
		if w.hessians == nil {
			w.hessians, w.second = make([]float64, w.gradients.Rows*p*p), w.Operator.second.NewMachine(block)
		}
		clear(w.hessians[:len(task)*p*p])
	}
	for i, r := range task {
		for lo := r.lo; lo < r.hi; lo += block {
			w.differentiateBlock(i, run{r.cell, lo, min(lo+block, r.hi)}, s)
		}
	}
}

func (w *worker) differentiateBlock(slot int, b run, s *sweep) {
	n, p, k := b.hi-b.lo, len(w.local), len(w.jets)
	w.load(b.cell, b.lo, b.hi)
	w.space.Gather(w.local, s.c, b.cell)
	w.patch.Values(w.jets, w.local)
	if s.Curvature {
		w.second.Run(n, w.in, w.out)
	} else {
		w.first.Run(n, w.in, w.out[:1+k])
	}
	r, slopes := w.out[0][:n], w.out[1:1+k]
	vec.Sub(r, r, w.Y[b.lo:b.hi])
	if w.Weight != nil {
		for _, v := range w.out[:1+k] {
			vec.Mul(v[:n], v[:n], w.Weight[b.lo:b.hi])
		}
	}
	w.squares += vec.Dot(r, r)
	if s.GaussNewton {
		rows := w.patch.Shape(p, w.rows)
		w.patch.Rows(rows, slopes)
		dense.DotsAdd(dense.Of(1, p, w.gradients.Row(slot)), dense.Of(1, n, r), rows)
		dense.DotsLowerAdd(w.hessian(slot), rows, rows)
	} else {
		for jet, slope := range slopes {
			vec.Mul(w.weights[jet][:n], slope[:n], r)
		}
		w.patch.PullBack(w.gradients.Row(slot), w.weights)
	}
	if s.Curvature {
		w.addSecondOrder(w.hessian(slot), b, s)
	}
}

// addSecondOrder adds Σ r_i·∇²r_i. It spoils the block's residuals and jets.
func (w *worker) addSecondOrder(hessian dense.Matrix, b run, s *sweep) {
	n, op := b.hi-b.lo, w.Operator
	r := w.out[0][:n]
	if s.step != nil {
		w.space.Gather(w.local, s.step, b.cell)
		w.patch.Values(w.jets, w.local)
		for jet, change := range w.jets {
			vec.MulAdd(r, w.out[1+jet][:n], change[:n], r)
		}
	}
	if w.Weight != nil {
		vec.Mul(r, r, w.Weight[b.lo:b.hi])
	}
	rows, others := w.patch.Shape(hessian.Rows, w.rows), w.patch.Shape(hessian.Rows, w.others)
	for _, k := range op.curved {
		w.rowsOf(rows, k)
		clear(w.picked)
		for l, at := range op.bends[k] {
			if at > 0 {
				w.picked[l] = w.weights[l]
				vec.Mul(w.picked[l][:n], r, w.out[at][:n])
			}
		}
		w.patch.Rows(others, w.picked)
		dense.DotsLowerAdd(hessian, rows, others)
	}
}

// rowsOf writes one jet of the local functions.
func (w *worker) rowsOf(rows dense.Matrix, jet int) {
	clear(w.picked)
	w.picked[jet] = w.ones
	w.patch.Rows(rows, w.picked)
}

// GaussNewtonIn returns (J·B)ᵀ(J·B) for a matrix B of multilevel coefficients.
// It costs n² for each local function of each cell, but never forms JᵀJ, which
// would square J's condition number. It stops early if ctx ends.
func (l *Likelihood) GaussNewtonIn(ctx context.Context, theta []float64, b dense.Matrix) dense.Matrix {
	const chunk = 4096
	v, c, sum := l.Space.Function(theta), l.Space.Expand(b), dense.New(b.Cols, b.Cols)
	for _, t := range l.terms {
		slopes := make([]*expr.Expr, len(t.Operator.slopes))
		for i, slope := range t.Operator.slopes {
			slopes[i] = slope.Substitute(v)
		}
		for lo := 0; lo < len(t.Y) && ctx.Err() == nil; lo += chunk {
			hi := min(lo+chunk, len(t.Y))
			x := space.Slice(t.X, lo, hi)
			weights := expr.Eval(x, slopes...)
			if t.Weight != nil {
				for _, w := range weights {
					vec.Mul(w, w, t.Weight[lo:hi])
				}
			}
			vec.Add(sum.Data, sum.Data, dense.Gram(l.Space.NewDesign(x, t.Operator.jets, weights).Compress().Times(c).T()).Data)
		}
	}
	return sum
}

// Residuals returns w·(Y − F) at θ for one part of the observations, with their points. Both are in the
// order of the cells, in which the i-th row has the place places[i]. Only the residuals may be changed.
func (l *Likelihood) Residuals(part int, theta []float64) (r []float64, x [][]float64, places []int32) {
	t, c := l.terms[part], l.Space.Expand(dense.Column(theta)).Data
	r = vec.Room(len(t.Y))
	par.Ranges(len(t.tasks), 4, func(_, lo, hi int) {
		w := t.borrow()
		defer t.scratch.Put(w)
		w.eachBlock(t.tasks[lo:hi], func(b run) { copy(r[b.lo:], w.residuals(c, b)) })
	})
	return r, t.X, t.places
}

// Misfit returns the misfit at θ, on one core.
func (l *Likelihood) Misfit(theta []float64) float64 {
	c := l.Space.Expand(dense.Column(theta)).Data
	return l.sum(func(t *term) (misfit float64) {
		w := t.borrow()
		defer t.scratch.Put(w)
		w.eachBlock(t.tasks, func(b run) {
			r := w.residuals(c, b)
			misfit += vec.Dot(r, r) / 2
		})
		return misfit
	})
}

// residuals returns w·(Y − F) on a block, in the worker's own memory.
func (w *worker) residuals(c []float64, b run) []float64 {
	w.load(b.cell, b.lo, b.hi)
	w.space.Gather(w.local, c, b.cell)
	w.patch.Values(w.jets, w.local)
	w.first.Run(b.hi-b.lo, w.in, w.out[:1+len(w.jets)])
	r := w.out[0][:b.hi-b.lo]
	if vec.Sub(r, w.Y[b.lo:], r); w.Weight != nil {
		vec.Mul(r, r, w.Weight[b.lo:])
	}
	return r
}
