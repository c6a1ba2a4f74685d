package seriesfit

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/pnlab/pnlab/pnlib/internal/domain"
	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Draws that are made in batches, in the local basis, are those that would be stored; and quadratic forms give their sums.
func TestNumbersPerDrawDoNotDependOnTheRoute(t *testing.T) {
	parse := func(text string) *expr.Expr { return must(expr.Parse(text, expr.Scope{Axes: []string{"x", "y"}})) }
	sides := [2]model.Condition{model.Dirichlet, model.Dirichlet}
	e := &model.Equation{Operator: parse("-lap(u) + u^3"), Lift: parse("1 + x*y"), Domain: must(domain.New([]float64{0, 0}, []float64{2, 1}, nil)),
		Sides: [][2]model.Condition{sides, sides}}
	m, prior := must(model.New(e, model.Splines{Degree: 3}, 3)), model.Prior{Amplitude: 2, Smoothness: 1.5}
	data := must(e.Simulate(e.Operator, parse("1 + x*y + sin(pi*x)*sin(pi*y)"), nil, 400, 1, 1))
	rule := e.Domain.Quadrature([]int{8, 8}, 2)
	for _, sparse := range []bool{false, true} {
		from := seeded{m.Posterior(prior, must(laplace.Fit(t.Context(), m.Problem(model.Data{data}, prior), laplace.Options{Sparse: sparse}))), 3}
		lazy, kept := newDraws(m, from, 100, 300, nil), NewDraws(m, from.multilevel(0, 400).View(0, 100, m.Space.Dim(), 300))
		for text, quadratic := range map[string]bool{"x*u": true, "u_x*u_y + y*u^2 - u_xx": true, "u^3": false, "u^2 + sign(u - 1.5)": false} {
			of := parse(text)
			values := kept.Values(of, rule.X)
			want := dense.Product(dense.Of(1, len(rule.W), rule.W), values).Data
			if got := posterior.Sums(lazy, of, rule.X, rule.W); !floats.EqualApprox(got, want, 1e-9) || quadratic != (lazy.Sums(of, rule.X, rule.W) != nil) {
				t.Errorf("sparse %v: the sums of %s are %v, want %v", sparse, text, got[:3], want[:3])
			}
			for j, got := range posterior.Greatest(lazy, of, rule.X, func(int) (_, _, _ float64) { return 0, 1, 1 }) {
				if want := floats.Max(values.View(0, j, values.Rows, 1).Clone().Data); math.Abs(got-want) > 1e-9 {
					t.Fatalf("sparse %v: the maximum of %s in draw %d is %v, want %v", sparse, text, j, got, want)
				}
			}
		}
	}
}

func TestBatchesHoldEachDrawOnce(t *testing.T) {
	e := &model.Equation{Operator: expr.Jet(expr.Index{}), Lift: expr.Const(0), Domain: must(domain.New([]float64{0}, []float64{1}, nil)), Sides: make([][2]model.Condition, 1)}
	m := must(model.New(e, model.Splines{Degree: 3}, 10))
	// The rows overlap, so that many draws take little memory.
	theta := dense.Matrix{Rows: m.Space.Dim(), Cols: 9000, Stride: 1, Data: laplace.Normals(m.Space.Dim()+9000, 0, 1, 1).Data}
	d, x, batches := NewDraws(m, theta), [][]float64{{0.3}}, 0
	got := posterior.InBatches(d, func(batch posterior.Ensemble) []float64 {
		batches++
		return batch.Values(e.Operator, x).Data
	})
	if batches < 2 || !floats.EqualApprox(got, d.Values(e.Operator, x).Data, 1e-12) {
		t.Errorf("%d batches gave %d values, which differ from the whole's", batches, len(got))
	}
}
