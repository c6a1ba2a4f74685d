package regression

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// experiment is a function on the unit box, with the noise at each point.
type experiment struct {
	dim, n       int
	truth, sigma string
}

func (e experiment) eval(text string, x [][]float64) []float64 {
	f, err := expr.Parse(text, expr.Scope{Axes: []string{"x", "y", "z"}[:e.dim]})
	if err != nil {
		panic(err)
	}
	return expr.Eval(x, f)[0]
}

func (e experiment) points(n int, random *rand.Rand) [][]float64 {
	x := make([][]float64, e.dim)
	for axis := range x {
		for range n {
			x[axis] = append(x[axis], random.Float64())
		}
	}
	return x
}

func (e experiment) request(seed uint64) Request {
	random := rand.New(rand.NewPCG(seed, 7))
	x := e.points(e.n, random)
	y := e.eval(e.truth, x)
	for i, sigma := range e.eval(e.sigma, x) {
		y[i] += sigma * random.NormFloat64()
	}
	return Request{Lo: make([]float64, e.dim), Hi: slices.Repeat([]float64{1}, e.dim), Data: model.Data{{X: x, Y: y}}, Degree: 3, Smoothness: math.NaN()}
}

func fit(t *testing.T, r Request) (*Fit, *Gaussian) {
	t.Helper()
	f, err := Estimate(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	g, err := f.Posterior(f.Levels, dense.Matrix{})
	if err != nil {
		t.Fatal(err)
	}
	return f, g
}

func (g *Gaussian) at(x [][]float64) (mean, sd []float64) {
	loadings := g.RootT(g.Space.NewDesign(x, []expr.Index{{}}, nil).Gradients())
	sd = make([]float64, len(x[0]))
	dense.SumProducts(sd, loadings, loadings)
	vec.Sqrt(sd, sd)
	return expr.Eval(x, g.Space.Function(g.Mean))[0], sd
}

func TestBandsCoverAndSigmaIsFound(t *testing.T) {
	for _, e := range []experiment{{1, 12, "sin(3*x)", "0.2"}, {1, 200, "sin(6*x)", "0.5"}, {1, 200, "0.1*x", "1"}, {1, 500, "sin(150*x)", "0.3"},
		{1, 3000, "abs(x - 0.3)", "0.05"}, {1, 133, "100*sin(5*x)", "14.75 + 13.25*sign(x - 0.2)"}, {2, 150, "1000 + sin(6*x)*cos(4*y)", "0.5"},
		{2, 1000, "10*sin(pi*x)*sin(28*pi*y)", "0.5"}, {2, 200, "20*exp(-50*((x-0.4)^2 + (y-0.6)^2))", "0.5"}, {3, 1000, "sin(4*x)*y + z", "0.2"}} {
		t.Run(fmt.Sprint(e), func(t *testing.T) {
			if testing.Short() && e.n > 200 {
				t.Skip()
			}
			const replicates = 30
			var held, errors, widths, sigma, spent float64
			var levels []int
			for seed := range uint64(replicates) {
				f, g := fit(t, e.request(seed))
				x := e.points(100, rand.New(rand.NewPCG(seed, 8)))
				mean, sd := g.at(x)
				for i, truth := range e.eval(e.truth, x) {
					if math.Abs(mean[i]-truth) < 1.96*sd[i] {
						held += 0.01 / replicates
					}
					errors, widths = errors+(mean[i]-truth)*(mean[i]-truth), widths+sd[i]*sd[i]
				}
				sigma, levels, spent = sigma+f.Data[0].Sigma/replicates, f.Levels, spent+f.DegreesOfFreedom/replicates
			}
			t.Logf("coverage %.3f, error %.3g, width over error %.2f, sigma %.3g, levels %v, spent %.1f", held, math.Sqrt(errors/100/replicates), math.Sqrt(widths/errors), sigma, levels, spent)
			if held < 0.9 || widths > 9*errors {
				t.Error("the band is not true to the error")
			}
		})
	}
}

// The rows are nearly interpolated, so no one coefficient is needed, though each level is.
func TestFewPreciseRowsKeepTheLevelsThatTheyNeed(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	e, squares := experiment{3, 300, "(3*sin(pi*x) + 3*cos(pi*x))*sin(2*pi*y)*sin(pi*z) + 1.6*(sin(pi*x)*sin(pi*z))^2*sin(4*pi*y)", "0.015"}, 0.0
	for seed := range uint64(4) {
		r := e.request(seed)
		_, g := fit(t, r)
		x := e.points(200, rand.New(rand.NewPCG(seed, 8)))
		mean, sd := g.at(x)
		for i, truth := range e.eval(e.truth, x) {
			z := (mean[i] - truth) / sd[i]
			squares += z * z / 800
		}
	}
	if squares > 1.5 || squares < 0.1 {
		t.Errorf("the mean squared error is %.2f variances", squares)
	}
}

func TestWrongRowsAreNamedAndLeaveTheFitAlone(t *testing.T) {
	e, x := experiment{1, 120, "13*sin(3*x)", "0.5"}, [][]float64{{0.1, 0.5, 0.9}}
	for _, sigma := range []float64{0, 0.5} {
		for _, slip := range []float64{10, 120, -9999} {
			r := e.request(1)
			r.Data[0].Sigma = sigma
			_, clean := fit(t, r)
			r.Data[0].Y[17] += slip
			r.Data[0].Y[90] -= slip
			f, g := fit(t, r)
			want, sd := clean.at(x)
			got, _ := g.at(x)
			if !slices.Equal(f.Outliers[0], []int{17, 90}) || vec.Distance2(got, want) > vec.Dot(sd, sd)/4 {
				t.Errorf("σ %v, slip %v: rows %v, values %v, not %v ± %v", sigma, slip, f.Outliers, got, want, sd)
			}
		}
	}
}

func TestAnOffsetChangesNothingElse(t *testing.T) {
	r, x := experiment{2, 150, "sin(6*x)*cos(4*y)", "0.5"}.request(3), [][]float64{{0.1, 0.9}, {0.7, 0.2}}
	_, g := fit(t, r)
	mean, sd := g.at(x)
	vec.Affine(r.Data[0].Y, 1e-6, r.Data[0].Y, 1e-3)
	_, g = fit(t, r)
	moved, scaled := g.at(x)
	for i := range mean {
		if math.Abs((moved[i]-1e-3)*1e6-mean[i]) > 1e-6 || math.Abs(scaled[i]*1e6/sd[i]-1) > 1e-6 {
			t.Errorf("%v ± %v became %v ± %v", mean[i], sd[i], moved[i], scaled[i])
		}
	}
}

func TestTwoLevelsFarApart(t *testing.T) {
	_, g := fit(t, Request{Lo: []float64{0}, Hi: []float64{200}, Degree: 3, Smoothness: math.NaN(),
		Data: model.Data{{X: [][]float64{{20, 20, 140, 140}}, Y: []float64{470, 530, 870, 930}}}})
	if mean, sd := g.at([][]float64{{80}}); math.Abs(mean[0]-700) > 150 || sd[0] < 100 || sd[0] > 1000 {
		t.Errorf("u(80) is %v ± %v", mean, sd)
	}
}

func TestStudentNoiseBeatsGaussianOnHeavyTails(t *testing.T) {
	e, x := experiment{1, 300, "sin(4*x)", "0"}, [][]float64{{0.1, 0.3, 0.5, 0.7, 0.9}}
	var errors [2]float64
	variance := 0.0
	for seed := range uint64(40) {
		r, random := e.request(seed), rand.New(rand.NewPCG(seed, 9))
		for i := range r.Data[0].Y {
			r.Data[0].Y[i] += 0.2 * random.NormFloat64() / math.Sqrt(random.ExpFloat64()) // two degrees of freedom
		}
		for k := range errors {
			r.Noise.Student = float64(2 * k)
			_, g := fit(t, r)
			mean, sd := g.at(x)
			errors[k] += vec.Distance2(mean, e.eval(e.truth, x))
			variance += float64(k) * vec.Dot(sd, sd)
		}
	}
	if errors[1] > 0.8*errors[0] || variance < 0.8*errors[1] || variance > 2*errors[1] {
		t.Errorf("squared errors %v, Student's variance %v", errors, variance)
	}
}
