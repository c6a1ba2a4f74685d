package inverse

import (
	"cmp"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
)

// term is a group of readings that depend on the states, or on the inputs through the equations.
type term struct {
	model.Group
	// part is the group's place in the data, or −1 for a condition that is imposed as a reading.
	part int
	// first is the place of its first row among all readings.
	first int
}

// variation returns the size against which the term's σ is judged.
func (t term) variation() float64 { return cmp.Or(deviation(t.Y), vec.RMS(t.Y), 1) }

type terms []term

func (ts terms) rows() int {
	if len(ts) == 0 {
		return 0
	}
	last := ts[len(ts)-1]
	return last.first + len(last.Y)
}

func (ts terms) with(g model.Group, part int) terms {
	return append(ts[:len(ts):len(ts)], term{g, part, ts.rows()})
}

// of returns the term's part of a vector with an entry for each reading.
func (t term) of(v []float64) []float64 { return v[t.first : t.first+len(t.Y)] }

// stack returns a row for each reading, from the values (points × columns) of each term's expression.
func (ts terms) stack(cols int, values func(of *expr.Expr, x [][]float64) dense.Matrix) dense.Matrix {
	out := dense.New(ts.rows(), cols)
	for _, t := range ts {
		if cols > 0 {
			copy(out.Data[t.first*cols:], t.Collect(values(t.Of, t.X)).Data)
		}
	}
	return out
}

// residuals returns reading − prediction for the unknowns' functions.
func (ts terms) residuals(functions []*expr.Expr) []float64 {
	r := make([]float64, ts.rows())
	for _, t := range ts {
		vec.Sub(t.of(r), t.Y, t.Predict(functions...))
	}
	return r
}

// jacobian returns the gradient in θ of each reading's prediction, one to a column.
func (ts terms) jacobian(s *solve.Solution) dense.Matrix {
	parts := make([]dense.Matrix, len(ts))
	for k, t := range ts {
		parts[k] = s.JacobianOfSums(t.Of, t.X, t.Ends, t.Rule)
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return dense.Beside(parts...)
}

// gradients returns the gradient in θ of each weighted sum of the predictions, given a row of weights for each.
func (ts terms) gradients(s *solve.Solution, weights dense.Matrix) (total dense.Matrix) {
	for _, t := range ts {
		var (
			x    = make([][]float64, len(t.X))
			ends []int
			rule []float64
		)
		for axis := range x {
			x[axis] = slices.Repeat(t.X[axis], weights.Rows)
		}
		for j := range weights.Rows {
			own := t.of(weights.Row(j))
			if t.Ends == nil {
				rule = append(rule, own...)
			}
			for i, end := range t.Ends {
				for _, w := range t.Rule[len(rule)-j*len(t.Rule) : end] {
					rule = append(rule, w*own[i])
				}
			}
			ends = append(ends, len(rule))
		}
		part := s.JacobianOfSums(t.Of, x, ends, rule)
		if total.Rows > 0 {
			vec.Add(part.Data, part.Data, total.Data)
		}
		total = part
	}
	return total
}

// errors returns the solver's error in each prediction.
func (ts terms) errors(s *solve.Solution) []float64 {
	e := ts.stack(1, func(of *expr.Expr, x [][]float64) dense.Matrix { return dense.Column(s.ErrorSD(of, x)) }).Data
	for i, v := range e {
		e[i] = math.Abs(v)
	}
	return e
}
