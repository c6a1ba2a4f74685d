package seriesfit

import (
	"context"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/diagnostics"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/infer/mcmc"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

const (
	// groupSize functions are evaluated together.
	groupSize = 256
	// At up to fewPoints points it does not pay to change the functions to the local basis.
	fewPoints = 64
	// batchSize bounds the local coefficients of a batch, at 64 MB, unless a group has more.
	batchSize = 1 << 23
)

// Draws are many functions of one model. They are safe for concurrent use.
type Draws struct {
	Model *model.Model
	source
	start, count int // among the source's functions

	theta func() dense.Matrix   // the multilevel coefficients, a function to a column
	local func() []dense.Matrix // by group
}

// source gives functions by their numbers.
type source interface {
	multilevel(first, count int) dense.Matrix
	// expand returns local coefficients, which it stores in room.
	expand(room []float64, first, count int) dense.Matrix
}

// stored functions are given by their multilevel coefficients.
type stored struct {
	*space.Space
	dense.Matrix
}

func (s stored) multilevel(first, count int) dense.Matrix {
	if count == s.Cols {
		return s.Matrix
	}
	return s.View(0, first, s.Rows, count)
}

func (s stored) expand(room []float64, first, count int) dense.Matrix {
	return s.ExpandIn(room, s.multilevel(first, count))
}

// seeded functions are draws from a Laplace approximation, which are made when they are needed.
type seeded struct {
	*model.Posterior
	seed uint64
}

func (s seeded) multilevel(first, count int) dense.Matrix {
	theta := dense.Of(len(s.Scales), count, vec.Room(len(s.Scales)*count))
	_ = mcmc.FillGaussian(context.Background(), theta, first, s.Scales, s.Approximation, mcmc.Options{Seed: s.seed}) // only a context fails it
	return theta
}

func (s seeded) expand(room []float64, first, count int) dense.Matrix {
	c, w := dense.Of(s.Space.Size(), count, room), normalRooms.borrow(s.Hessian.Rank()*groupSize)
	defer normalRooms.Put(w)
	for i, centre := range s.Space.Expand(dense.Column(s.Theta)).Data {
		vec.Fill(c.Row(i), centre)
	}
	s.Hessian.AddLocal(c, s.Space, s.Scales, laplace.FillNormals(dense.Of(s.Hessian.Rank(), count, *w), first, s.seed))
	return c
}

// NewDraws returns the functions with the coefficients θ, a function to a column, which must not change.
func NewDraws(m *model.Model, theta dense.Matrix) *Draws {
	return newDraws(m, stored{m.Space, theta}, 0, theta.Cols, nil)
}

// newDraws returns some of a source's functions. Their local coefficients will be in room, unless that is nil.
func newDraws(m *model.Model, from source, start, count int, room []float64) *Draws {
	d := &Draws{Model: m, source: from, start: start, count: count}
	d.theta = sync.OnceValue(func() dense.Matrix { return from.multilevel(start, count) })
	d.local = sync.OnceValue(func() []dense.Matrix {
		if room == nil {
			room = vec.Room(m.Space.Size() * count)
		}
		groups := make([]dense.Matrix, (count+groupSize-1)/groupSize)
		par.Ranges(count, groupSize, func(_, lo, hi int) { groups[lo/groupSize] = from.expand(room[lo*m.Space.Size():], start+lo, hi-lo) })
		return groups
	})
	return d
}

// Len returns the number of functions.
func (d *Draws) Len() int { return d.count }

// Batches implements posterior.Batcher.
func (d *Draws) Batches(visit func(posterior.Ensemble)) {
	d.eachBatch(func(batch *Draws) { visit(batch) })
}

func (d *Draws) eachBatch(visit func(*Draws)) {
	width := groupSize * max(1, (batchSize/d.Model.Space.Size()+groupSize/2)/groupSize)
	if d.count <= width {
		visit(d)
		return
	}
	room := batchRooms.borrow(d.Model.Space.Size() * width)
	defer batchRooms.Put(room)
	for lo := 0; lo < d.count; lo += width {
		visit(newDraws(d.Model, d.source, d.start+lo, min(width, d.count-lo), *room))
	}
}

func (d *Draws) group(lo int) dense.Matrix {
	return d.theta().View(0, lo, d.Model.Space.Dim(), min(groupSize, d.Len()-lo))
}

// first returns the coefficients of the first function, which often serves as an example, without making the others.
func (d *Draws) first() []float64 { return d.multilevel(d.start, 1).Clone().Data }

// Function implements posterior.Ensemble.
func (d *Draws) Function(j int) []*expr.Expr {
	if j == 0 {
		return []*expr.Expr{d.Model.Function(d.first())}
	}
	return []*expr.Expr{d.Model.Function(d.theta().View(0, j, d.Model.Space.Dim(), 1).Clone().Data)}
}

// Combine implements posterior.Combiner.
func (d *Draws) Combine(weights []float64) []*expr.Expr {
	theta := make([]float64, d.Model.Space.Dim())
	for i := range theta {
		theta[i] = vec.Dot(d.theta().Row(i), weights)
	}
	return []*expr.Expr{d.Model.Function(theta)}
}

// Coarsest returns the chains of the coarsest coefficients, which mix most slowly.
func (d *Draws) Coarsest() []diagnostics.Quantity {
	return mcmc.Coarsest(d.theta(), d.Model.Scale(model.Prior{Amplitude: 1, Smoothness: 1}))
}

// Values implements posterior.Ensemble.
func (d *Draws) Values(f *expr.Expr, x [][]float64) dense.Matrix {
	fill, values := d.Filler(f, len(x[0])), dense.Of(len(x[0]), d.Len(), vec.Room(len(x[0])*d.Len()))
	par.Ranges(values.Rows, fewPoints, func(_, lo, hi int) { fill(values.View(lo, 0, hi-lo, d.Len()), space.Slice(x, lo, hi)) })
	return values
}

// Filler implements posterior.Filler.
func (d *Draws) Filler(f *expr.Expr, points int) func(values dense.Matrix, x [][]float64) {
	f = d.Model.OnSpace(f)
	jets, fields := f.Jets(), expr.Hoist(f)
	var inputs []*expr.Expr
	for _, jet := range jets {
		inputs = append(inputs, expr.Jet(jet))
	}
	return evaluation{d, jets, expr.Compile(expr.Coords(d.Model.Dim()), fields), expr.Compile(slices.Concat(inputs, fields), []*expr.Expr{f}), points <= fewPoints}.fill
}

// pool holds scratch space for one purpose.
type pool struct{ sync.Pool }

var rooms, normalRooms, batchRooms pool

// borrow returns room for at least so many values, to be put back.
func (p *pool) borrow(size int) *[]float64 {
	if room, ok := p.Get().(*[]float64); ok && len(*room) >= size {
		return room
	}
	return new(vec.Room(size))
}

// evaluation is an expression, compiled as a program in the jets of v and in fields that are free of v.
type evaluation struct {
	*Draws
	jets            []expr.Index
	fields, program *expr.Program
	few             bool
}

func (e evaluation) fill(values dense.Matrix, x [][]float64) {
	n, fields := len(x[0]), e.fields.Map(x)
	designs, rows := make([]*space.Design, len(e.jets)), make([]dense.Matrix, len(e.jets))
	for k := range designs {
		if designs[k] = e.Model.Space.NewDesign(x, e.jets[k:k+1], nil); e.few {
			rows[k] = designs[k].Gradients().T()
		}
	}
	machine, room := e.program.NewMachine(groupSize), rooms.borrow((len(e.jets)*n+len(fields))*groupSize)
	defer rooms.Put(room)
	jets, filled := make([]dense.Matrix, len(e.jets)), dense.Of(len(fields), groupSize, (*room)[len(e.jets)*n*groupSize:])
	in, out := make([][]float64, len(jets)+len(fields)), make([][]float64, 1)
	for lo := 0; lo < e.Len(); lo += groupSize {
		for k, design := range designs {
			if jets[k] = dense.Of(n, min(groupSize, e.Len()-lo), (*room)[k*n*groupSize:]); e.few {
				dense.Mul(jets[k], rows[k], e.group(lo))
			} else {
				design.TimesTo(jets[k], e.local()[lo/groupSize])
			}
		}
		for i := range n {
			for k, jet := range jets {
				in[k] = jet.Row(i)
			}
			for k, field := range fields {
				in[len(jets)+k] = filled.Row(k)
				vec.Fill(filled.Row(k), field[i])
			}
			out[0] = values.Row(i)[lo:]
			machine.Run(min(groupSize, e.Len()-lo), in, out)
		}
	}
}
