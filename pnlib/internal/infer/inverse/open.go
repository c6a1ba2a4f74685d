package inverse

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// OpenError says that the equations, the conditions and the data leave part of the solution undetermined.
type OpenError struct {
	// Direction is a function that can be added to u, or to L[u], without the data noticing. It may be nil.
	Direction *expr.Expr
	Cause     string
}

func (e *OpenError) Error() string { return "the data do not determine the solution: " + e.Cause }

// width returns the deviation of a null function's factor, which is as good as flat beside the readings and the solution.
func (m *mode) width() float64 {
	size := vec.RMS(expr.Eval(m.probes, m.solution.States()[0])[0])
	for _, t := range m.terms {
		size = max(size, vec.RMS(t.Y), t.Sigma)
	}
	if size == 0 {
		return 1
	}
	return 100 * size
}

// checkClosed returns an *OpenError if the readings say next to nothing of some null function.
func (m *mode) checkClosed() (err error) {
	if len(m.blocks) == 0 || m.blocks[len(m.blocks)-1].Name != "" {
		return nil
	}
	shares := m.factor.shares()
	m.blocks.each(func(b block, at, _, _, _ int) {
		if b.Name != "" || shares[at] < 0.01 {
			return
		}
		change := dense.New(len(m.v), 1)
		change.Data[at] = 1 / b.Scalar.B
		moved, states := m.solution.Tangent(m.blocks.push(m.v, change)).Function(0), m.solution.States()
		k, largest := 0, 0.0
		for i := range states {
			if size := vec.RMS(expr.Eval(m.probes, expr.Sub(moved[i], states[i]))[0]); size > largest {
				k, largest = i, size
			}
		}
		null, name := expr.Sub(moved[k], states[k]), m.equations.Names[k]
		err = &OpenError{null, fmt.Sprintf("any multiple of %s can be added to %s and neither the equation, the conditions nor the readings bound it. "+
			"Add a condition on the value of %[2]s, or readings of %[2]s itself where that function is not zero (several, or with their σ)", sketch(null, m.probes), name)}
	})
	return err
}

// checkBounded returns an *OpenError if, within the noise of its rows, the source can carry the solution off to infinity.
// The posterior then puts little mass on large solutions, yet they fit the rows as well as any.
func (m *mode) checkBounded(ctx context.Context) error {
	if len(m.terms) > 0 || m.regression == nil || m.affine || m.response < 0.005 {
		return nil
	}
	u := expr.Jet(expr.Index{})
	draws, spreads := m.tangent(antithetic(laplace.Normals(len(m.v), 0, 8, 4))).Values(u, m.probes), make([]float64, len(m.probes[0]))
	for i := range spreads {
		spreads[i] = deviation(draws.Row(i))
	}
	widest := max(0, slices.Index(spreads, slices.Max(spreads)))
	loadings := m.factor.rootT(m.blocks.pull(m.v, m.solution.Jacobian(u, space.Slice(m.probes, widest, widest+1))))
	vec.Scale(loadings.Data, 1/vec.Norm(loadings.Data), loadings.Data)
	direction := m.factor.root(loadings).Data
	theta := func(t float64) []float64 {
		v := make([]float64, len(m.v))
		vec.Axpy(v, t, direction, m.v)
		return m.blocks.theta(v)
	}
	at := func(from *solve.Solution, t float64) *solve.Solution {
		s, _ := from.At(ctx, theta(t))
		return s
	}
	for _, beyond := range []float64{-3, 3} {
		last, end := m.solution, 0.0
		for step, streak := beyond, 0; end != beyond && math.Abs(step) > 1e-4; {
			next := max(-3, min(end+step, 3))
			if s := last.Near(ctx, theta(next)); s == nil {
				step, streak = step/4, 0
			} else if last, end, streak = s, next, streak+1; streak >= 4 {
				step *= 2
			}
		}
		if end == beyond {
			continue
		}
		// Towards a fold the second change is a quarter of the first, and towards a blow-up no smaller, as far as the mesh follows it.
		near := at(last, end*(1-1.0/256))
		if near == nil {
			continue
		}
		middle := at(near, end*(1-1.0/16))
		if middle == nil {
			continue
		}
		change := func(a, b *solve.Solution) *expr.Expr { return expr.Sub(a.States()[0], b.States()[0]) }
		runaway := change(near, middle)
		if vec.RMS(expr.Eval(m.probes, runaway)[0]) > 0.38*vec.RMS(expr.Eval(m.probes, change(middle, m.solution))[0]) {
			return &OpenError{runaway, "a change of L[u] that is within the noise of its rows makes u grow without bound, along " + sketch(runaway, m.probes) +
				". Add readings of u itself, or state a prior on u, with its amplitude"}
		}
	}
	return nil
}

// sketch describes a function in words.
func sketch(f *expr.Expr, probes [][]float64) string {
	values := expr.Eval(probes, f)[0]
	if deviation(values) < 1e-3*vec.RMS(values) {
		return "a constant"
	}
	lo, hi := slices.Index(values, slices.Min(values)), slices.Index(values, slices.Max(values))
	return fmt.Sprintf("a function that runs from %.2g at %.3g to %.2g at %.3g", values[lo], model.Point(probes, lo), values[hi], model.Point(probes, hi))
}
