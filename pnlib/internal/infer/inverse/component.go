package inverse

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// component is a mode as the Gaussian N(v, R·Rᵀ) of the coordinates, with the states linearised in them.
type component struct {
	*mode
	number   int // in the mixture
	unknowns []*expr.Expr
	// axes holds the solutions one standard deviation away along each column of R.
	axes func() *solve.Ensemble
	// path returns the quick way to the readings of an ODE, or nil.
	path func() *solve.Path
	// roomy returns the solution on the mesh that exact draws are solved on.
	roomy func() *solve.Solution
}

func newComponent(m *mode, number int) *component {
	m.shared = true
	return &component{m, number, m.functions(), sync.OnceValue(func() *solve.Ensemble { return m.tangent(dense.Identity(len(m.v))) }),
		sync.OnceValue(func() *solve.Path { return m.newPath(m.noiseOf(m.sigmas), 1e-4) }),
		sync.OnceValue(func() *solve.Solution { return m.forDraws(false) })}
}

// tangent returns the linearised solutions at v + R·w, for each column of w, which it overwrites.
func (m *mode) tangent(w dense.Matrix) *solve.Ensemble {
	return m.solution.Tangent(m.blocks.push(m.v, m.factor.root(w)))
}

// shifted returns v + R·w for each column of w.
func (m *mode) shifted(w dense.Matrix) dense.Matrix {
	v := m.factor.root(w.Clone())
	for i, centre := range m.v {
		vec.Affine(v.Row(i), 1, v.Row(i), centre)
	}
	return v
}

// unshifted is the inverse of shifted. R⁻¹ is Rᵀ times the posterior's precision.
func (m *mode) unshifted(v dense.Matrix) dense.Matrix {
	v = v.Clone()
	for i, centre := range m.v {
		vec.Affine(v.Row(i), 1, v.Row(i), -centre)
	}
	noise, prior := reciprocals(m.factor.sd), reciprocals(m.scale)
	seen := dense.ScaleRows(dense.ScaleRows(dense.Product(m.jacobian.T(), v), noise), noise)
	dense.MulAdd(dense.ScaleRows(dense.ScaleRows(v, prior), prior), m.jacobian, seen)
	return m.factor.rootT(v)
}

func (c *component) Mode() []*expr.Expr { return c.unknowns }

// InSource writes L[u] as the source, if that is an input of the posterior: it is known better than the solution's derivatives are.
func InSource(source posterior.Source, of *expr.Expr) *expr.Expr {
	if e, ok := source.(*exact); ok && e.components[0].operator != nil && expr.Sub(of, e.components[0].operator).IsZero() {
		return e.components[0].rightSide
	}
	return of
}

func (c *component) Loadings(of *expr.Expr, x [][]float64) dense.Matrix {
	if len(c.v) == 0 {
		return dense.New(0, len(x[0]))
	}
	return c.factor.rootT(c.blocks.pull(c.v, c.solution.Jacobian(of, x)))
}

func (c *component) SD(of *expr.Expr, x [][]float64) []float64 {
	sd := c.solution.ErrorSD(of, x)
	if len(c.v) == 0 {
		return sd
	}
	vec.Mul(sd, sd, sd)
	variables := of.Variables()
	if variances := c.inputVariances(of, x); variances != nil {
		vec.Add(sd, sd, variances)
		vec.Sqrt(sd, sd)
		return sd
	}
	// One solve for each coordinate is cheaper than one for each point, if points are many.
	many := len(sd) > len(c.v) && len(variables) > 0 && variables[0].Unknown < c.equations.States
	change := of.Change(c.unknowns...)
	chunk := max(64, 1<<22/len(c.v))
	for lo := 0; lo < len(sd); lo += chunk {
		part := space.Slice(x, lo, min(len(sd), lo+chunk))
		if !many {
			vec.Add(sd[lo:lo+len(part[0])], sd[lo:lo+len(part[0])], laplace.SquaredNorms(c.Loadings(of, part)))
			continue
		}
		values := c.axes().Values(change, part)
		for i := range values.Rows {
			sd[lo+i] += vec.Dot(values.Row(i), values.Row(i))
		}
	}
	vec.Sqrt(sd, sd)
	return sd
}

func (c *component) Draws(count int, seed uint64) posterior.Ensemble {
	normals := laplace.Normals(len(c.v)+1, 0, count, seed)
	return c.ensemble(normals.View(0, 0, len(c.v), count), normals.Row(len(c.v)), false)
}

// ensemble holds values of the unknowns on one mode's branch.
type ensemble struct {
	*component
	// w holds each member's coordinates, whitened by the mode's Gaussian, and errors its multiple of the solver's error bar.
	w         dense.Matrix
	errors    []float64
	exact     bool // the states are solved for, not linearised
	solutions func() *solve.Ensemble
	// rough says that they are solved for only as their spread needs, and stored that they are saved with the draws.
	rough, stored bool
}

func (c *component) ensemble(w dense.Matrix, errors []float64, exact bool) *ensemble {
	return &ensemble{component: c, w: w, errors: errors, exact: exact, solutions: sync.OnceValue(func() *solve.Ensemble {
		if exact && !c.affine {
			return c.roomy().Ensemble(context.Background(), c.blocks.thetas(c.shifted(w)))
		}
		return c.tangent(w.Clone())
	})}
}

func (e *ensemble) Len() int { return len(e.errors) }

func (e *ensemble) Function(j int) []*expr.Expr {
	if w := e.w.View(0, j, e.w.Rows, 1); e.flows() {
		return slices.Concat(e.solution.Ensemble(context.Background(), e.blocks.thetas(e.shifted(w))).Function(0), e.inputs(w))
	}
	if len(e.v) > 0 {
		return slices.Concat(e.solutions().Function(j), e.inputs(e.w.View(0, j, e.w.Rows, 1)))
	}
	functions := slices.Clone(e.unknowns)
	// With no inputs, the solver's error is all that tells the members apart.
	for k := range e.equations.States {
		functions[k] = expr.Add(functions[k], expr.Mul(expr.Const(e.errors[j]), expr.Leaf(errorBar{e.solution, k})))
	}
	return functions
}

// inputs returns the inputs at one column of whitened coordinates.
func (e *ensemble) inputs(w dense.Matrix) []*expr.Expr {
	return e.blocks.functions(e.shifted(w).Data, e.equations.Domain.Dim())
}

// Combine implements posterior.Combiner.
func (e *ensemble) Combine(weights []float64) []*expr.Expr {
	if len(e.v) == 0 {
		return e.unknowns
	}
	inputs := e.inputs(dense.Product(e.w, dense.Column(weights)))
	for i := range inputs {
		if e.blocks[i].Scalar != nil && e.exact {
			inputs[i] = expr.Const(vec.Dot(e.scalar(i, 1).Data, weights))
		}
	}
	if !e.flows() {
		return slices.Concat(e.solutions().Combine(weights), inputs)
	}
	var states []*expr.Expr
	for k := range e.equations.States {
		states = append(states, posterior.Pointwise(e, expr.Variable{Unknown: k}.Expr(), weights))
	}
	return slices.Concat(states, inputs)
}

// flows reports whether the members' values are quicker to integrate anew than to solve for once.
func (e *ensemble) flows() bool { return e.exact && !e.affine && e.path() != nil }

// errorBar is the solver's error in one state, as a field.
type errorBar struct {
	solution *solve.Solution
	state    int
}

func (errorBar) Key() string { return "" }

func (b errorBar) Eval(order expr.Index, x [][]float64, out []float64) {
	copy(out, b.solution.ErrorSD(expr.Variable{Unknown: b.state, Order: order}.Expr(), x))
}

func (e *ensemble) Values(of *expr.Expr, x [][]float64) dense.Matrix {
	var values dense.Matrix
	if variables := of.Variables(); len(variables) == 1 && variables[0].Scalar && e.exact && expr.Sub(of, variables[0].Expr()).IsZero() {
		values = e.scalar(variables[0].Unknown-e.equations.States, len(x[0]))
	} else if len(e.v) == 0 {
		values = dense.New(len(x[0]), e.Len())
		for i, centre := range expr.Eval(x, of.Substitute(e.unknowns...))[0] {
			vec.Fill(values.Row(i), centre)
		}
	} else if (e.affine || !e.exact) && len(x[0]) < e.Len()/4 && posterior.Linear(of) {
		// A few gradients are cheaper than a solve for each member.
		values = dense.Product(e.Loadings(of, x).T(), e.w)
		for i, centre := range expr.Eval(x, of.Substitute(e.unknowns...))[0] {
			vec.Affine(values.Row(i), 1, values.Row(i), centre)
		}
	} else if e.flows() {
		if values = e.solver(context.Background(), e.shifted(e.w))(of, x); of.Order() <= expr.Add(e.equations.Equations...).Order() {
			return values // the flow made them, so the mesh's error is not in them
		}
	} else {
		values = e.solutions().Values(of, x)
	}
	for i, sd := range e.solution.ErrorSD(of, x) {
		if sd > 0 && !math.IsInf(sd, 1) {
			vec.Axpy(values.Row(i), sd, e.errors, values.Row(i))
		}
	}
	return values
}

// Sums implements posterior.Summer: a linear expression's sum over linearised states takes one adjoint solve.
func (e *ensemble) Sums(of *expr.Expr, x [][]float64, weights []float64) []float64 {
	if e.exact && !e.affine || !posterior.Linear(of) {
		return nil
	}
	sums := dense.New(1, e.Len())
	if len(e.v) > 0 {
		gradient := e.solution.JacobianOfSums(of, x, []int{len(weights)}, weights)
		sums = dense.Product(e.factor.rootT(e.blocks.pull(e.v, gradient)).T(), e.w)
	}
	vec.Affine(sums.Data, 1, sums.Data, vec.Dot(weights, expr.Eval(x, of.Substitute(e.unknowns...))[0]))
	if bar := vec.Dot(weights, e.solution.ErrorSD(of, x)); vec.Finite(bar) {
		vec.Axpy(sums.Data, bar, e.errors, sums.Data)
	}
	return sums.Data
}

// scalar returns rows that each hold one unknown number's values, which need no solve.
func (e *ensemble) scalar(input, rows int) dense.Matrix {
	at, _ := e.blocks[:input].each(nil)
	one, values := e.blocks[input:input+1].thetas(e.shifted(e.w).View(at, 0, 1, e.Len())), dense.New(rows, e.Len())
	for i := range rows {
		copy(values.Row(i), one.Data)
	}
	return values
}
