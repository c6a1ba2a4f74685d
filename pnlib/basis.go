package pnlib

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/model"
)

// Basis is the multilevel basis ψ of a space, orthonormal in L² of the uniform
// probability measure on the box. The coefficients θ stand for the function
// g + ω^r·Σ θ_k ψ_k, which on a box with zero boundary data is just the sum.
type Basis struct {
	home  lazy[*setting]
	model lazy[*model.Model]
}

// Basis returns the basis of a space, whose level must be given, under the equation's boundary conditions.
func (eq Equation) Basis(space Space) Basis {
	home := eq.setting()
	return Basis{home, then(home, space.model)}
}

func (b Basis) get() (*model.Model, error) { return b.model.get("basis") }

// Dim returns the number of basis functions n.
func (b Basis) Dim() (int, error) {
	levels, err := b.Levels()
	return len(levels), err
}

// Levels returns the level j of each basis function.
func (b Basis) Levels() ([]int, error) {
	return then(b.get, func(m *model.Model) ([]int, error) { return slices.Clone(m.Space.Levels()), nil })()
}

// Function returns the function with the coefficients θ.
func (b Basis) Function(theta []float64) Function {
	theta = slices.Clone(theta)
	return result("u", b.home, then(b.get, func(m *model.Model) (*expr.Expr, error) {
		if len(theta) != m.Space.Dim() {
			return nil, fmt.Errorf("the space has dimension %d, but %d coefficients were given", m.Space.Dim(), len(theta))
		}
		return m.Function(theta), nil
	}))
}

// Functions returns the basis functions ω^r·ψ_k of one level.
func (b Basis) Functions(level int) ([]Function, error) {
	return then(b.get, func(m *model.Model) (functions []Function, _ error) {
		for k, j := range m.Space.Levels() {
			if j == level {
				functions = append(functions, result(fmt.Sprintf("ψ_{%d,%d}", j, len(functions)+1), b.home, func() (*expr.Expr, error) {
					theta := make([]float64, m.Space.Dim())
					theta[k] = 1
					return expr.Mul(m.Weight, m.Space.Function(theta)), nil
				}))
			}
		}
		return functions, nil
	})()
}

// Project returns the function of the space that is nearest to f in L².
func (b Basis) Project(f Function) Function {
	return result("projection of "+f.label(), b.home, then(b.get, func(m *model.Model) (*expr.Expr, error) {
		s, _ := b.home() // the model was built from it
		e, err := f.in(s)
		if err != nil {
			return nil, err
		}
		theta, err := m.Nearest(context.Background(), e)
		if err != nil {
			return nil, err
		}
		return m.Function(theta), nil
	}))
}

// Matrix returns a linear expression, such as "u" or "u_xx", of each basis
// function (columns) at each point (rows). It is for working small cases by hand.
func (b Basis) Matrix(expression string, coordinates ...[]float64) (*mat.Dense, error) {
	return then(b.get, func(m *model.Model) (*mat.Dense, error) {
		s, _ := b.home() // the model was built from it
		f, err := s.parse(expression)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(f.Jets(), func(jet expr.Index) bool { return f.Partial(jet).HasU() }) {
			return nil, fmt.Errorf("%q is not linear in u, so it has no matrix", expression)
		}
		if err := s.checkPoints(coordinates); err != nil {
			return nil, err
		}
		if n := len(coordinates[0]); n == 0 || n*m.Space.Size() > maxEntries {
			return nil, errMatrixSize
		}
		return m.Linearise(f, m.Lift).At(coordinates, nil).Gradients().T().Gonum(), nil
	})()
}

// maxEntries bounds a dense matrix that is handed to the user.
const maxEntries = 100_000_000

var errMatrixSize = errors.New("a matrix must have from 1 to 100,000,000 entries")

// String describes the basis.
func (b Basis) String() string { return plain(b) }

func (b Basis) views() ([]any, error) {
	levels, err := b.Levels()
	if err != nil {
		return nil, err
	}
	t, total := Table{Title: "Nested spaces", Columns: []string{"level j", "new functions", "dim V_{j}"}}, 0
	counts := make([]int, slices.Max(levels)+1)
	for _, j := range levels {
		counts[j]++
	}
	for j, count := range counts {
		total += count
		t.Rows = append(t.Rows, []any{j, count, total})
	}
	return []any{t}, nil
}
