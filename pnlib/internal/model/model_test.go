package model

import (
	"context"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"
	"pgregory.net/rapid"

	"github.com/pnlab/pnlab/pnlib/internal/domain"
	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	_ "github.com/pnlab/pnlab/pnlib/internal/num/seeded"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func text(formula string, dim int) *expr.Expr {
	return sure(expr.Parse(formula, expr.Scope{Axes: []string{"x", "y", "z"}[:dim]}))
}

// onBox returns an operator on the unit box, with one condition on every side.
func onBox(operator string, dim int, c Condition) *Equation {
	return &Equation{Operator: text(operator, dim), Lift: expr.Const(0), Sides: slices.Repeat([][2]Condition{{c, c}}, dim),
		Domain: sure(domain.New(make([]float64, dim), slices.Repeat([]float64{1}, dim), nil))}
}

func fitted(t *testing.T, m *Model, data Data, prior Prior, o laplace.Options) *Posterior {
	return m.Posterior(prior, sure(laplace.Fit(t.Context(), m.Problem(data, prior), o)))
}

// A linear model is Gaussian-process regression, whose formulas never form the posterior's precision.
func TestALinearFitIsGaussianConditioning(t *testing.T) {
	for dim := 1; dim <= 3; dim++ {
		e, prior := onBox("-lap(u) + (1 + x)*u", dim, Dirichlet), Prior{Amplitude: 3, Smoothness: 1}
		e.Lift = text("1 + x", dim)
		m, truth := sure(New(e, Splines{Degree: 3}, 4-dim)), text("1 + x + sin(pi*x)", dim)
		data := Data{sure(e.Simulate(e.Operator, truth, nil, 30, 0.5, 1)), sure(e.Simulate(identity, truth, nil, 5, 0.1, 2))}
		data[1].Weight = []float64{1, 2, 0.5, 1, 3}
		x := sure(e.Domain.Sample(300, 3, nil))
		features := func(of *expr.Expr, x [][]float64) *mat.Dense {
			var f mat.Dense
			f.Mul(m.Linearise(of, e.Lift).At(x, nil).Gradients().T().Gonum(), mat.NewDiagDense(m.Space.Dim(), m.Scale(prior)))
			return &f
		}
		var rows, cross, solved mat.Dense
		rows.Stack(features(e.Operator, data[0].X), features(identity, data[1].X))
		covariance, y := mat.NewSymDense(data.Len(), nil), []float64(nil)
		covariance.SymOuterK(1, &rows)
		for _, g := range data {
			for i, v := range g.Predict(e.Lift) {
				noise := g.Sigma
				if g.Weight != nil {
					noise /= g.Weight[i]
				}
				covariance.SetSym(len(y), len(y), covariance.At(len(y), len(y))+noise*noise)
				y = append(y, g.Y[i]-v)
			}
		}
		var factor mat.Cholesky
		at := features(identity, x)
		if cross.Mul(&rows, at.T()); !factor.Factorize(covariance) || factor.SolveTo(&solved, &cross) != nil {
			t.Fatal("the data's covariance is singular")
		}
		evidence := distmv.NormalLogProb(y, make([]float64, len(y)), &factor)
		for _, sparse := range []bool{false, true} {
			post := fitted(t, m, data, prior, laplace.Options{Sparse: sparse})
			if math.Abs(post.LogEvidence-evidence) > 1e-7 {
				t.Errorf("%dD, sparse %v: the log evidence is %v, want %v", dim, sparse, post.LogEvidence, evidence)
			}
			mean, many, few := expr.Eval(x, expr.Sub(post.MAP(), e.Lift))[0], post.SD(identity, x), post.SD(identity, space.Slice(x, 0, 3))
			for i := range mean {
				want := mat.Dot(solved.ColView(i), mat.NewVecDense(len(y), y))
				sd := math.Sqrt(mat.Dot(at.RowView(i), at.RowView(i)) - mat.Dot(solved.ColView(i), cross.ColView(i)))
				if math.Abs(mean[i]-want) > 1e-5*sd || math.Abs(many[i]/sd-1) > 1e-6 || i < len(few) && math.Abs(few[i]/sd-1) > 1e-6 {
					t.Fatalf("%dD, sparse %v: u is %v ± %v at point %d, want %v ± %v", dim, sparse, mean[i], many[i], i, want, sd)
				}
			}
		}
	}
}

func TestDrawsHaveThePosteriorsCovariance(t *testing.T) {
	const draws = 20000
	e := onBox("-u_xx + u^3", 1, Neumann)
	m, data := sure(New(e, Splines{Degree: 3}, 3)), Data{sure(e.Simulate(e.Operator, text("cos(pi*x)", 1), nil, 50, 0.5, 1))}
	for _, sparse := range []bool{false, true} {
		post := fitted(t, m, data, Prior{Amplitude: 5, Smoothness: 1}, laplace.Options{Sparse: sparse})
		theta, want := post.Draws(0, draws, 1), dense.Gram(post.Root())
		if !floats.EqualApprox(post.Draws(17, 1, 1).Data, theta.T().Row(17), 1e-12) {
			t.Error("a draw depends on those made with it")
		}
		for i := range want.Rows {
			for j := range i + 1 {
				if off := stat.Covariance(theta.Row(i), theta.Row(j), nil) - want.At(i, j); math.Abs(off) > 0.04*math.Sqrt(want.At(i, i)*want.At(j, j)) {
					t.Errorf("sparse %v: covariance (%d, %d) is off by %g", sparse, i, j, off)
				}
			}
		}
	}
}

func TestPredictionsKeepTheOrderOfTheRows(t *testing.T) {
	e := onBox("-lap(u) + x*exp(u)", 2, Dirichlet)
	m, truth, prior := sure(New(e, Splines{Degree: 3}, 3)), text("x*(1-x)*sin(pi*y)", 2), Prior{Amplitude: 5, Smoothness: 1}
	data := Data{sure(e.Simulate(e.Operator, truth, nil, 9000, 0.5, 1)), sure(e.Simulate(text("u_y", 2), truth, nil, 7, 0.1, 2))}
	post := fitted(t, m, data, prior, laplace.Options{})
	for range 2 {
		for part, g := range data {
			if z, _, places := post.Residuals(data, part); !floats.EqualApprox(vec.Pick(z, places), g.Residuals(post.MAP()), 1e-8) {
				t.Errorf("the predictions of part %d differ", part)
			}
		}
		post.Sorted = m.Likelihood(data)
	}
}

func TestAFunctionOfTheSpaceIsItsOwnProjection(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dim := rapid.IntRange(1, 2).Draw(t, "dim")
		e := onBox("lap(u)", dim, rapid.SampledFrom([]Condition{Free, Dirichlet, Neumann, Clamped, Hinged}).Draw(t, "condition"))
		m := sure(New(e, Splines{Degree: rapid.IntRange(3, 5).Draw(t, "degree")}, rapid.IntRange(1, []int{9, 3}[dim-1]).Draw(t, "level")))
		theta := laplace.Normals(m.Space.Dim(), 0, 1, 1).Data
		if got := sure(m.Project(context.Background(), m.Function(theta))); !floats.EqualApprox(got, theta, 1e-6) {
			t.Fatalf("the projection is off by %g", floats.Distance(got, theta, 2))
		}
	})
}

func TestSpacesPastTheLimitsAreRefused(t *testing.T) {
	e := onBox("lap(u)", 2, Clamped)
	for words, levels := range map[string][]int{"level 9 on every axis would fit": {10}, "one for each of the 2 axes": {1, 2, 3}, "empty": {0}} {
		if _, err := New(e, Splines{Degree: 3}, levels...); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("levels %v give the error %v", levels, err)
		}
	}
	if coarser := sure(New(e, Splines{Degree: 3}, 3, 1)).Coarser(); !slices.Equal(coarser.Levels, []int{2, 1}) {
		t.Errorf("the coarser levels are %v", coarser.Levels)
	}
}
