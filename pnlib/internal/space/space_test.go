package space

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
	"pgregory.net/rapid"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	_ "github.com/pnlab/pnlab/pnlib/internal/num/seeded"
)

var conditions = [][]int{{}, {0}, {1}, {0, 1}, {0, 2}}

func drawAxes(t *rapid.T, dim, degree, maxLevel int) []Axis {
	axes := make([]Axis, dim)
	for i := range axes {
		lo, side := rapid.Float64Range(-2, 2).Draw(t, "lo"), rapid.SampledFrom(conditions)
		axes[i] = Axis{Lo: lo, Hi: lo + rapid.Float64Range(0.5, 3).Draw(t, "width"), Level: rapid.IntRange(0, maxLevel).Draw(t, "level"),
			Ends: Ends{side.Draw(t, "lower"), side.Draw(t, "upper")}}
		for axes[i].Dim(degree) == 0 {
			axes[i].Level++
		}
	}
	return axes
}

func normals(random *rand.Rand, n int) []float64 {
	v := make([]float64, n)
	for i := range v {
		v[i] = random.NormFloat64()
	}
	return v
}

func scatter(random *rand.Rand, axes []Axis, n int) [][]float64 {
	x := make([][]float64, len(axes))
	for i, a := range axes {
		for range n {
			x[i] = append(x[i], a.Lo+(a.Hi-a.Lo)*random.Float64())
		}
	}
	return x
}

func TestBothEndsShareSplines(t *testing.T) {
	neumann, clamped := Ends{{1}, {1}}, Ends{{0, 1}, {0, 1}}
	for _, c := range []struct {
		degree, level int
		ends          Ends
		want          int
	}{{3, 0, neumann, 2}, {3, 1, neumann, 3}, {5, 0, clamped, 2}, {3, 0, clamped, 0}} {
		if got := (Axis{Hi: 1, Level: c.level, Ends: c.ends}).Dim(c.degree); got != c.want {
			t.Errorf("%+v: dimension %d", c, got)
		}
	}
}

func TestBasisIsOrthonormalNestedAndMeetsItsConditions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		degree := rapid.IntRange(1, MaxDegree).Draw(t, "degree")
		a := drawAxes(t, 1, degree, 4)[0]
		s, cells := Splines(degree, []Axis{a}, 0), 1<<a.Level
		x, roots := make([]float64, cells*(degree+1)), make([]float64, cells*(degree+1))
		for c := range cells {
			h, at := (a.Hi-a.Lo)/float64(cells), c*(degree+1)
			quad.Legendre{}.FixedLocations(x[at:][:degree+1], roots[at:][:degree+1], a.Lo+float64(c)*h, a.Lo+float64(c+1)*h)
		}
		for i, w := range roots {
			roots[i] = math.Sqrt(w / (a.Hi - a.Lo))
		}
		gram := dense.Gram(s.NewDesign([][]float64{x}, []expr.Index{{}}, [][]float64{roots}).Gradients())
		if !floats.EqualApprox(gram.Data, dense.Identity(s.Dim()).Data, 1e-9) {
			t.Fatal("the basis is not orthonormal")
		}
		theta := normals(rand.New(rand.NewPCG(1, 2)), s.Dim())
		for end, orders := range a.Ends {
			for _, k := range orders {
				values := expr.Eval([][]float64{append([]float64{[]float64{a.Lo, a.Hi}[end]}, x...)}, s.Function(theta).D(expr.Index{uint8(k)}))[0]
				if math.Abs(values[0]) > 1e-9*(1+floats.Norm(values, math.Inf(1))) {
					t.Fatalf("derivative %d is %g at end %d", k, values[0], end)
				}
			}
		}
		a.Level += 2
		fine := Splines(degree, []Axis{a}, 0)
		embedded := make([]float64, fine.Dim())
		for i, place := range fine.Embed(s) {
			embedded[place] = theta[i]
		}
		if both := expr.Eval([][]float64{x}, s.Function(theta), fine.Function(embedded)); !floats.EqualApprox(both[0], both[1], 1e-9) {
			t.Fatal("a function changes when it is embedded in a finer space")
		}
	})
}

func TestMonomialsAndBSplinesHoldTheSameFunctions(t *testing.T) {
	axes, random := []Axis{{Hi: 2, Level: 9, Ends: Ends{{0, 1}, {0, 2}}}}, rand.New(rand.NewPCG(1, 2))
	smooth, broken := Splines(5, axes, 0), Splines(5, axes, 4)
	if smooth.Size() == broken.Size() {
		t.Fatal("the two spaces have the same local basis")
	}
	theta, x := normals(random, smooth.Dim()), scatter(random, axes, 50)
	both := expr.Eval(x, smooth.Function(theta).D(expr.Index{1}), broken.Function(theta).D(expr.Index{1}))
	if !floats.EqualApprox(both[0], both[1], 1e-8) {
		t.Error("the derivatives differ")
	}
}

func TestFormAgreesWithTheDenseDesign(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dim, degree := rapid.IntRange(1, 3).Draw(t, "dim"), rapid.IntRange(2, 4).Draw(t, "degree")
		axes, random := drawAxes(t, dim, degree, []int{6, 4, 1}[dim-1]), rand.New(rand.NewPCG(3, 4))
		s, x := Splines(degree, axes, 2), scatter(random, axes, 40)
		orders := []expr.Index{{}, {2}, {}}
		orders[2][dim-1] = 1
		weights := [][]float64{normals(random, 40), normals(random, 40), normals(random, 40)}
		design, form, theta := s.NewDesign(x, orders, weights), s.NewForm(), normals(random, s.Dim())
		design.AddSquares(form)
		form.Mirror()
		near := func(what string, got, want []float64) {
			if floats.Distance(got, want, 2) > 1e-10*floats.Norm(want, 2) {
				t.Fatalf("%s is off by %g of %g", what, floats.Distance(got, want, 2), floats.Norm(want, 2))
			}
		}
		direct := make([]float64, 40)
		for jet, order := range orders {
			values := expr.Eval(x, s.Function(theta).D(order))[0]
			floats.Mul(values, weights[jet])
			floats.Add(direct, values)
		}
		near("the design's product", design.Times(s.Expand(flat(s.Dim(), 1, theta))).Data, direct)
		want := dense.Gram(design.Gradients())
		near("the matrix", form.Matrix().Data, want.Data)
		for _, x := range []dense.Matrix{flat(s.Dim(), 1, theta), flat(s.Dim(), 3, normals(random, 3*s.Dim()))} {
			near("the product", form.Apply(x).Data, dense.Product(want, x).Data)
		}
		near("the diagonal", form.Diagonal(), diagonal(want))
	})
}

func diagonal(m dense.Matrix) []float64 {
	d := make([]float64, m.Rows)
	for i := range d {
		d[i] = m.At(i, i)
	}
	return d
}

func TestWaveletsAndSinesSpanTheSameLevels(t *testing.T) {
	for degree, ends := range map[int]Ends{1: {{}, {0}}, 3: {{0}, {1}}, 5: {{0, 1}, {0, 2}}, 9: {}} {
		a := Axis{Hi: 1, Level: sineLevels + 1, Ends: ends}
		wavelets := multilevelBasis(degree, a)
		a.Sines = true
		mass := bsplines{degree, 1 << a.Level}.mass()
		// In the right basis the inner products form an orthogonal matrix that keeps the levels apart.
		inner := wavelets.splines.transposed().times(mass.times(multilevelBasis(degree, a).splines.entries))
		own := wavelets.splines.transposed().times(mass.times(wavelets.splines.inFull().entries))
		identity := dense.Identity(inner.Rows)
		if !floats.EqualApprox(dense.Gram(inner).Data, identity.Data, 1e-9) || !floats.EqualApprox(own.Data, identity.Data, 1e-9) {
			t.Errorf("degree %d: the wavelets are not orthonormal", degree)
		}
		for i, level := range wavelets.levels {
			if level <= sineLevels && math.Abs(inner.At(i, i)-1) > 1e-9 {
				t.Fatalf("degree %d: function %d has changed", degree, i)
			}
		}
	}
}
