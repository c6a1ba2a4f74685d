package seriesfit

import (
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/diagnostics"
	"github.com/pnlab/pnlab/pnlib/internal/infer/mcmc"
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
)

// Draws are many functions of one model. They are safe for concurrent use.
type Draws struct {
	Model *model.Model
	// Theta holds the multilevel coefficients, a function to a column. It must not change.
	Theta dense.Matrix

	local func() []dense.Matrix // by group
}

// NewDraws returns the functions with the coefficients θ.
func NewDraws(m *model.Model, theta dense.Matrix) *Draws {
	d := &Draws{Model: m, Theta: theta}
	d.local = sync.OnceValue(func() []dense.Matrix {
		groups := make([]dense.Matrix, (d.Len()+groupSize-1)/groupSize)
		par.For(len(groups), func(_, g int) { groups[g] = m.Space.Expand(d.group(g * groupSize)) })
		return groups
	})
	return d
}

// Len returns the number of functions.
func (d *Draws) Len() int { return d.Theta.Cols }

func (d *Draws) group(lo int) dense.Matrix {
	return d.Theta.View(0, lo, d.Theta.Rows, min(groupSize, d.Len()-lo))
}

// Function implements posterior.Ensemble.
func (d *Draws) Function(j int) []*expr.Expr {
	return []*expr.Expr{d.Model.Function(d.Theta.View(0, j, d.Theta.Rows, 1).Clone().Data)}
}

// Combine implements posterior.Combiner.
func (d *Draws) Combine(weights []float64) []*expr.Expr {
	theta := make([]float64, d.Theta.Rows)
	for i := range theta {
		theta[i] = vec.Dot(d.Theta.Row(i), weights)
	}
	return []*expr.Expr{d.Model.Function(theta)}
}

// Coarsest returns the chains of the coarsest coefficients, which mix most slowly.
func (d *Draws) Coarsest() []diagnostics.Quantity {
	return mcmc.Coarsest(d.Theta, d.Model.Scale(model.Prior{Amplitude: 1, Smoothness: 1}))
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

// rooms holds scratch space, as *[]float64.
var rooms = sync.Pool{New: func() any { return new([]float64) }}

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
	machine, room := e.program.NewMachine(groupSize), rooms.Get().(*[]float64)
	defer rooms.Put(room)
	if need := (len(e.jets)*n + len(fields)) * groupSize; len(*room) < need {
		*room = make([]float64, need)
	}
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
