package inverse

import (
	"context"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
)

// newPath returns the readings' path along the flow of the equations, at a tolerance, from the loosest
// down, that does not matter beside the noise sd. It returns nil if there is no flow, or that does not agree with the solver.
func (m *mode) newPath(sd []float64, loosest float64) *solve.Path {
	flow := m.solution.Flow()
	if flow == nil || len(m.terms) == 0 {
		return nil
	}
	var (
		expressions []*expr.Expr
		times       [][]float64
	)
	for _, t := range m.terms {
		expressions, times = append(expressions, t.Of), append(times, t.X[0])
	}
	flow.Tolerance = loosest
	path := flow.Path(expressions, times)
	if path == nil {
		return nil
	}
	residuals := func() []float64 { return m.terms.subtract(m.along(path, dense.Column(m.v), math.Inf(1)).Data) }
	distance := func(a, b []float64) float64 {
		gaps := make([]float64, len(a))
		vec.Sub(gaps, a, b)
		z, _ := standardised(gaps, sd)
		return math.Sqrt(vec.Dot(z, z))
	}
	for rough := residuals(); flow.Tolerance > 1e-12 && vec.Finite(rough...); {
		flow.Tolerance /= 10
		fine := residuals()
		if distance(rough, fine) < m.negligible() {
			flow.Tolerance *= 10
			// A short pulse in the equations can slip between the steps.
			if gap := distance(fine, m.residuals); !(gap < 1) && !(gap < 1+3*distance(m.terms.errors(m.solution), make([]float64, len(sd)))) {
				return nil
			}
			return path
		}
		rough = fine
	}
	return nil
}

// along returns the predictions (rows) up to a time for each column of v.
func (m *mode) along(path *solve.Path, v dense.Matrix, until float64) dense.Matrix {
	values, row := path.Values(m.blocks.thetas(v), until), 0
	return m.terms.stack(v.Cols, func(_ *expr.Expr, x [][]float64) dense.Matrix {
		row += len(x[0])
		return dense.Of(len(x[0]), v.Cols, values.Data[(row-len(x[0]))*v.Cols:row*v.Cols])
	})
}

// subtract turns predictions into residuals.
func (ts terms) subtract(predictions []float64) []float64 {
	for _, t := range ts {
		vec.Sub(t.of(predictions), t.Y, t.of(predictions))
	}
	return predictions
}

// predictions returns the exact predictions for each column of v, in a row.
func (c *component) predictions(ctx context.Context, path *solve.Path, v dense.Matrix) dense.Matrix {
	solved := func(v dense.Matrix) dense.Matrix {
		return c.terms.stack(v.Cols, c.roomy().Ensemble(ctx, c.blocks.thetas(v)).Values)
	}
	if path == nil {
		return solved(v).T()
	}
	return mend(c.along(path, v, math.Inf(1)), v, solved).T()
}

// solver returns a function that gives an expression's exact values (points × columns) at each column of v.
func (c *component) solver(ctx context.Context, v dense.Matrix) func(of *expr.Expr, x [][]float64) dense.Matrix {
	if c.path() == nil {
		if len(c.terms) == 0 {
			return c.solution.Draws(ctx, c.blocks.thetas(v)).Values
		}
		return c.solution.Ensemble(ctx, c.blocks.thetas(v)).Values
	}
	flow := *c.path().Flow
	flow.Tolerance /= 10 // the readings set it, and other values may need more
	return func(of *expr.Expr, x [][]float64) dense.Matrix {
		solved := func(v dense.Matrix) dense.Matrix { return c.solution.Ensemble(ctx, c.blocks.thetas(v)).Values(of, x) }
		path := flow.Path([]*expr.Expr{of}, x)
		if path == nil {
			return solved(v)
		}
		return mend(path.Values(c.blocks.thetas(v), math.Inf(1)), v, solved)
	}
}

// mend replaces the columns of values at which the flow failed, as it does where the equations are stiff.
func mend(values, v dense.Matrix, solved func(v dense.Matrix) dense.Matrix) dense.Matrix {
	var failed []int
	for j, square := range laplace.SquaredNorms(values) {
		if math.IsNaN(square) {
			failed = append(failed, j)
		}
	}
	if failed == nil {
		return values
	}
	few := dense.New(v.Rows, len(failed))
	for i := range v.Rows {
		copy(few.Row(i), vec.Pick(v.Row(i), failed))
	}
	again := solved(few)
	for i := range again.Rows {
		for k, j := range failed {
			values.Set(i, j, again.At(i, k))
		}
	}
	return values
}

// retrace brings the residuals of a mode that has a path up to date with the readings that are in use.
func (m *mode) retrace() *mode {
	if m.path != nil {
		_ = m.trace() // linearise reports that they are not finite
	}
	return m
}

// trace computes the residuals along the mode's path, and their Jacobian by differences.
func (m *mode) trace() error {
	const step = 1e-4
	n, until := len(m.v), math.Inf(-1)
	v := dense.New(n, n+1)
	for i, centre := range m.v {
		vec.Fill(v.Row(i), centre)
		v.Row(i)[i] += step
	}
	for _, t := range m.terms {
		for i, weight := range t.of(m.weights) {
			if weight != 0 && t.Ends == nil {
				until = max(until, t.X[0][i])
			} else if weight != 0 {
				until = max(until, slices.Max(t.X[0]))
			}
		}
	}
	predictions := m.along(m.path, v, until).T()
	m.jacobian = dense.Of(n, predictions.Cols, predictions.Data[:n*predictions.Cols])
	for i := range n {
		vec.Sub(m.jacobian.Row(i), m.jacobian.Row(i), predictions.Row(n))
	}
	vec.Scale(m.jacobian.Data, 1/step, m.jacobian.Data)
	if m.residuals = m.terms.subtract(predictions.Row(n)); !vec.Finite(predictions.Data...) {
		return errUndefined
	}
	return nil
}

// withSolutions returns optima that were found along a path with the solver's own solutions, where it has them.
func withSolutions(ctx context.Context, traced []*mode) (modes []*mode, err error) {
	for _, m := range traced {
		m.path = nil
		if m.solution, err = m.restart(ctx, nil); err == nil {
			err = m.linearise()
		}
		if err == nil {
			modes = append(modes, m)
		}
	}
	if modes != nil {
		err = nil
	}
	return modes, err
}
