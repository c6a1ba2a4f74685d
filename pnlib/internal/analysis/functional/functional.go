// Package functional evaluates scalars that are made from the unknowns, for many draws at once.
package functional

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// Functional is a scalar T(u) made of an expression in u at the points X:
// the sum of its values with the weights W or, if W is nil, their maximum.
type Functional struct {
	Of *expr.Expr
	X  [][]float64
	W  []float64
	// Absolute makes a maximum that of the absolute values.
	Absolute bool
}

// At returns T(u).
func (t Functional) At(u ...*expr.Expr) float64 {
	values := expr.Eval(t.X, t.Of.Substitute(u...))[0]
	if t.W != nil {
		return vec.Dot(values, t.W)
	}
	t.fold(values)
	return slices.Max(values)
}

func (t Functional) fold(values []float64) {
	for i := 0; t.Absolute && i < len(values); i++ {
		values[i] = math.Abs(values[i])
	}
}

// Values returns T at each of the functions.
func (t Functional) Values(d posterior.Ensemble) []float64 {
	if t.W == nil {
		other := 1.0
		if t.Absolute {
			other = -1
		}
		return posterior.Greatest(d, t.Of, t.X, func(int) (_, _, _ float64) { return 0, 1, other })
	}
	return posterior.Sums(d, t.Of, t.X, t.W)
}

// Tangent returns a weighted sum that has the derivative of T at the unknowns. That of a maximum is taken where it is attained.
func (t Functional) Tangent(u ...*expr.Expr) Functional {
	if t.W == nil {
		signed := expr.Eval(t.X, t.Of.Substitute(u...))[0]
		values := slices.Clone(signed)
		t.fold(values)
		i := max(0, slices.Index(values, slices.Max(values)))
		if t.X, t.W = space.Slice(t.X, i, i+1), []float64{1}; values[i] != signed[i] {
			t.W[0] = -1
		}
	}
	return t
}

// Gradient returns the derivative of T at u in the coefficients θ of a model's space, in which u need not lie.
func (t Functional) Gradient(m *model.Model, u *expr.Expr) []float64 {
	t = t.Tangent(u)
	const chunk = 1024
	linear, sum := m.Linearise(t.Of, u), make([]float64, m.Space.Size())
	for lo := 0; lo < len(t.W); lo += chunk {
		hi := min(len(t.W), lo+chunk)
		linear.At(space.Slice(t.X, lo, hi), t.W[lo:hi]).AddSum(sum)
	}
	return m.Space.Reduce(dense.Column(sum)).Data
}
