package laplace

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	_ "github.com/pnlab/pnlab/pnlib/internal/num/seeded"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// compareFactors holds the sparse factor of a system against the dense one.
func compareFactors(t interface{ Fatalf(string, ...any) }, s system, x [][]float64) {
	const tolerance = 1e-5
	ctx, v := context.Background(), s.form.Space()
	want, sparse := Cholesky{dense.New(v.Dim(), v.Dim())}, &markovFactor{}
	if err := errors.Join(cholesky(ctx, want.L, s.lower(want.L, everyLevel)), sparse.factor(ctx, s, newMarkovPrior(v, s.scale))); err != nil {
		t.Fatalf("%v", err)
	}
	if off := math.Abs(sparse.LogDet() - want.LogDet()); !(off < 10*tolerance) {
		t.Fatalf("the log-determinant is off by %g", off)
	}
	for _, order := range []expr.Index{{}, {1}, {2}} {
		design := v.NewDesign(x, []expr.Index{order}, nil)
		covariance := dense.Gram(Loadings(want, s.scale, design.Gradients()).T())
		byRoot := dense.Gram(design.Times(v.Expand(dense.ScaleRows(sparse.MulRoot(dense.Identity(sparse.Rank())), s.scale))))
		byRootT := dense.Gram(Loadings(sparse, s.scale, design.Gradients()).T())
		byInversion, byDenseRoot := sparse.Variances(v, s.scale)(design), want.Variances(v, s.scale)(design)
		c := dense.New(v.Size(), sparse.Rank())
		sparse.AddLocal(c, v, s.scale, dense.Identity(sparse.Rank()))
		byPaths, byLocal := dense.Gram(sparse.LoadingsAt(s.scale, design).T()), dense.Gram(design.Times(c))
		bySolves := sparse.solveVariances(s.scale, design, math.Inf(1))
		for i := range covariance.Rows {
			for j, c := range covariance.Row(i) {
				got := []float64{byRoot.At(i, j), byRootT.At(i, j), byPaths.At(i, j), byLocal.At(i, j)}
				if i == j {
					got = append(got, byInversion[i], byDenseRoot[i], bySolves[i])
				}
				for way, g := range got {
					if !(math.Abs(g-c) <= tolerance*math.Sqrt(covariance.At(i, i)*covariance.At(j, j))) {
						t.Fatalf("derivative %v, way %d: covariance (%d, %d) is %g, want %g", order, way, i, j, g, c)
					}
				}
			}
		}
	}
	d, squares := sparse.MulRootWithNorms(Normals(sparse.Rank(), 0, 3, 1))
	if !floats.EqualApprox(squares, Distances(want, make([]float64, v.Dim()), d), tolerance) ||
		!floats.EqualApprox(d.Data, sparse.MulRoot(Normals(sparse.Rank(), 0, 3, 1)).Data, tolerance) {
		t.Fatalf("the draws or their norms differ")
	}
	if a, b := want.Apply(d).Data, sparse.Apply(d).Data; floats.Distance(a, b, 2) > tolerance*floats.Norm(a, 2) {
		t.Fatalf("the products differ")
	}
}

func uniforms(dim, n int, seed uint64) [][]float64 {
	x, random := make([][]float64, dim), rand.New(rand.NewPCG(seed, 0))
	for axis := range x {
		for range n {
			x[axis] = append(x[axis], random.Float64())
		}
	}
	return x
}

// observed returns the system of n values of the sum of u and its pure derivatives of an order.
func observed(degree, order int, axes []space.Axis, n int, decay, sigma float64) system {
	v, orders := space.Splines(degree, axes, order), []expr.Index{{}}
	for axis := range axes {
		orders = append(orders, expr.Index{})
		orders[axis+1][axis] = uint8(order)
	}
	form := v.NewForm()
	v.NewDesign(uniforms(len(axes), n, 1), orders, nil).AddSquares(form)
	form.Mirror()
	return Problem{Scale: PriorScale(v.Levels(), 3, decay), Sigma: sigma}.system(form)
}

func TestTheSparseFactorAgreesWithTheDense(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dim := rapid.IntRange(1, 3).Draw(t, "dim")
		degree, axes := rapid.IntRange(3, 7-dim).Draw(t, "degree"), make([]space.Axis, dim)
		side, budget := rapid.SampledFrom([][]int{{}, {0}, {1}, {0, 1}, {0, 2}}), []int{7, 5, 2}[dim-1]
		for i := range axes {
			axes[i] = space.Axis{Hi: 1, Level: rapid.IntRange(0, budget).Draw(t, "level"), Ends: space.Ends{side.Draw(t, "lo"), side.Draw(t, "hi")}}
			if budget -= axes[i].Level; axes[i].Dim(degree) == 0 {
				axes[i].Level++
			}
		}
		decay := rapid.SampledFrom([]float64{0, 0.5, 3, 4.5, 9}).Draw(t, "decay")
		s := observed(degree, 2, axes, rapid.SampledFrom([]int{3, 100, 3000}).Draw(t, "rows"), decay, 10+1e4*math.Exp2(-4*decay))
		compareFactors(t, s, uniforms(dim, 5, 2))
	})
}

// B-splines of these levels lose every digit of the coarse functions, in the data's term and in the prior's.
func TestTheSparseFactorKeepsItsAccuracyAtFineLevels(t *testing.T) {
	if testing.Short() {
		t.Skip("it factors dense matrices of 1,000 unknowns")
	}
	clamped, dirichlet := space.Ends{{0, 1}, {0, 1}}, space.Ends{{0}, {0}}
	line := []space.Axis{{Hi: 1, Level: 9, Ends: clamped}}
	compareFactors(t, observed(5, 4, line, 2000, 5, 20), uniforms(1, 8, 2))
	compareFactors(t, observed(3, 2, line, 20, 6, 0.1), uniforms(1, 8, 2))
	strip := []space.Axis{{Hi: 1, Level: 8, Ends: clamped}, {Hi: 1, Ends: dirichlet}}
	compareFactors(t, observed(5, 4, strip, 2000, 5.5, 20), uniforms(2, 8, 2))
}

func TestSparseAndDenseFitsAgree(t *testing.T) {
	p := synthetic("-0.1*lap(u) + u^3", 2, 4, 4000, 0.3)
	want, got := fit(t, p, Options{}), fit(t, p, Options{Sparse: true})
	entries, factored := Pack(got.Hessian)
	reopened, err := Unpack(t.Context(), entries, factored, p.Likelihood.Space, p.Scale, p.Sigma)
	if factored || err != nil || reopened.LogDet() != got.Hessian.LogDet() {
		t.Errorf("factored %v, error %v", factored, err)
	}
	if !floats.EqualApprox(want.Mode, got.Mode, 1e-4) || math.Abs(want.LogEvidence-got.LogEvidence) > 1e-4 {
		t.Errorf("the log evidence is %v, want %v", got.LogEvidence, want.LogEvidence)
	}
}

func TestARisingPriorOnALargeSpaceIsRefused(t *testing.T) {
	p := synthetic("lap(u)", 2, 7, 10, 1)
	p.Scale = PriorScale(p.Likelihood.Space.Levels(), 1, -1)
	if _, err := Fit(t.Context(), p, Options{}); err == nil || !strings.Contains(err.Error(), "raise the smoothness") {
		t.Error(err)
	}
}
