package pnlib_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pnlab/pnlab/pnlib"
)

func TestAFieldsMapAgreesWithItsCovariance(t *testing.T) {
	for _, prior := range []pnlib.Field{{Space: pnlib.Splines(3, 4, 3), Smoothness: 1, Amplitude: 2, Mean: pnlib.Func("x")}, {Space: pnlib.Splines(2, 4), Smoothness: 2}} {
		eq := pnlib.Equation{Equations: []string{"-lap(u) = f"}, Domain: pnlib.Box(0, 2, 0, 1), Boundary: pnlib.Dirichlet, Unknown: pnlib.Priors{"f": prior}}
		random := rand.New(rand.NewPCG(1, 1))
		points := func(n int) [][]float64 { return [][]float64{uniformPoints(random, n, 2), uniformPoints(random, n, 1)} }
		data := readingsOf(t, pnlib.Func("x*(2 - x)*y*(1 - y)").On(eq), 0.01, random, points(12)...).WithSigma(0.01)
		post, x := eq.Posterior(data, pnlib.Prior{}).Of("exp(f/9)"), points(20)
		for i, sd := range sure(post.SD().Values(x...))(t) {
			// One point takes the other route, through the loadings.
			expectRatio(t, "the sd", sd, math.Sqrt(sure(post.Covariance(x[0][i:i+1], x[1][i:i+1]))(t).At(0, 0)), 1e-6)
		}
	}
}

// A large function's map comes from the levels that the readings depend on, and its covariance and draws from all levels.
func TestLevelsAreLeftOutOnlyIfTheyDoNotMatter(t *testing.T) {
	for _, c := range []struct {
		name, equation string
		domain         pnlib.Domain
		prior          pnlib.Field
		leftOut        bool
	}{
		{"source", "-lap(u) = 20*f", pnlib.UnitSquare, pnlib.Field{Space: pnlib.Splines(3, 5), Smoothness: 1.5, Amplitude: 0.3}, true},
		{"conductivity", "-div(exp(f)*grad(u)) = 2", pnlib.UnitInterval, pnlib.Field{Space: pnlib.Splines(3, 10), Smoothness: 1, Amplitude: 0.3}, true},
		// The dependence falls quickly over the first levels, and returns at the ninth.
		{"resonance", "-u_xx = f*(1 + 4000*sin(1100*x)*sin(pi*x)^4)", pnlib.UnitInterval, pnlib.Field{Space: pnlib.Splines(3, 10), Smoothness: 1, Amplitude: 1}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			if testing.Short() && c.name != "conductivity" {
				t.Skip("slow")
			}
			eq := pnlib.Equation{Equations: []string{c.equation}, Domain: c.domain, Boundary: pnlib.Dirichlet, Unknown: pnlib.Priors{"f": c.prior}}
			random := rand.New(rand.NewPCG(1, 1))
			points := func(n int) (x [][]float64) {
				for range c.domain.Axes() {
					x = append(x, uniformPoints(random, n, 1))
				}
				return x
			}
			truth := map[int]string{1: "x*(1 - x)*(1 + x/3)", 2: "10*x*(1 - x)*y*(1 - y)"}[len(c.domain.Axes())]
			data := readingsOf(t, pnlib.Func(truth).On(eq), 0.01, random, points(30)...).WithSigma(0.01)
			post, x := eq.Posterior(data, pnlib.Prior{}).Laplace(), points(40)
			f, path := post.Of("f"), filepath.Join(t.TempDir(), "post.npz")
			means, sds, covariance := sure(f.MAP().Values(x...))(t), sure(f.SD().Values(x...))(t), sure(f.Covariance(x...))(t)
			for i, sd := range sds {
				expectRatio(t, "the sd", sd, math.Sqrt(covariance.At(i, i)), 0.02)
			}
			// At many points the states take yet another route.
			many := points(300)
			states, few := sure(post.SD().Values(many...))(t), make([][]float64, len(many))
			for axis := range few {
				few[axis] = many[axis][:40]
			}
			for i, covariance := 0, sure(post.Covariance(few...))(t); i < 40; i++ {
				expectRatio(t, "the sd of u", states[i], math.Sqrt(covariance.At(i, i)), 0.04)
			}
			if c.name == "source" { // whose draws are Gaussian, about the mode in all levels
				sample := f.Sample(pnlib.Sampler{Draws: 4000})
				for i := range 5 {
					wantWithin(t, "the mean", means[i], sure(sample.At(x[0][i], x[1][i]).Mean())(t), 0.1*sds[i])
				}
			}
			if err := post.Save(path); err != nil {
				t.Fatal(err)
			}
			if leftOut := bytes.Contains(sure(os.ReadFile(path))(t), []byte("mode0_whole")); leftOut != c.leftOut {
				t.Errorf("levels were left out: %v", leftOut)
			}
			opened := pnlib.OpenPosterior(path).Laplace().Of("f")
			if !slices.Equal(sure(opened.MAP().Values(x...))(t), means) || !slices.Equal(sure(opened.SD().Values(x...))(t), sds) {
				t.Error("saving changes the map")
			}
		})
	}
}

func TestAFunctionsCorrectedPosteriorReopens(t *testing.T) {
	eq := pnlib.Equation{Equations: []string{"-div(exp(m)*grad(u)) = 4"}, Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet,
		Unknown: pnlib.Priors{"m": pnlib.Field{Space: pnlib.Splines(3, 4), Smoothness: 1.5, Amplitude: 0.7}}}
	random := rand.New(rand.NewPCG(1, 1))
	data := readingsOf(t, pnlib.Func("x*(1 - x)*(2 + x)").On(eq), 0.02, random, uniformPoints(random, 40, 1)).WithSigma(0.02)
	post, path, x := eq.Posterior(data, pnlib.Prior{}), filepath.Join(t.TempDir(), "post.npz"), []float64{0.1, 0.5, 0.9}
	if err := post.Save(path); err != nil {
		t.Fatal(err)
	}
	for _, of := range []string{"u", "m"} {
		sds := sure(post.Of(of).SD().Values(x))(t)
		if slices.Equal(sds, sure(post.Laplace().Of(of).SD().Values(x))(t)) {
			t.Error("nothing was corrected")
		}
		if opened := sure(pnlib.OpenPosterior(path).Of(of).SD().Values(x))(t); !slices.Equal(opened, sds) {
			t.Errorf("saving changes the sd of %s from %v to %v", of, sds, opened)
		}
	}
}

// The correction takes its determinants from their trend, on a coarser mesh, and a sample takes neither shortcut.
func TestAFieldsCorrectionAgreesWithItsSample(t *testing.T) {
	if testing.Short() {
		t.Skip("thousands of solves")
	}
	eq := pnlib.Equation{Equations: []string{"-div(exp(m)*grad(u)) = 10"}, Domain: pnlib.UnitSquare, Boundary: pnlib.Dirichlet,
		Unknown: pnlib.Priors{"m": pnlib.Field{Space: pnlib.Splines(2, 1), Smoothness: 2, Amplitude: 0.15}}}
	random := rand.New(rand.NewPCG(2, 1))
	data := readingsOf(t, pnlib.Func("12*x*(1 - x)*y*(1 - y)").On(eq), 0.03, random, uniformPoints(random, 8, 1), uniformPoints(random, 8, 1)).WithSigma(0.03)
	post, x, y := eq.Posterior(data, pnlib.Prior{}), []float64{0.2, 0.5, 0.8}, []float64{0.3, 0.5, 0.9}
	sample := post.Sample(pnlib.Sampler{Draws: 1000})
	for _, of := range []string{"u", "m"} {
		means, sds := sure(post.Of(of).Mean().Values(x, y))(t), sure(post.Of(of).SD().Values(x, y))(t)
		if slices.Equal(sds, sure(post.Laplace().Of(of).SD().Values(x, y))(t)) {
			t.Error("nothing was corrected")
		}
		// The two are worth about 500 and 800 draws, so these bounds are about three of their standard errors.
		for i, sd := range sure(sample.Of(of).SD().Values(x, y))(t) {
			expectRatio(t, "the sd of "+of, sds[i], sd, 0.13)
			wantWithin(t, "the mean of "+of, means[i], sure(sample.Of(of).Mean().At(x[i], y[i]))(t), 0.18*sd)
		}
	}
}

// The truths are draws from the priors, and their permeabilities span over nine orders of magnitude.
func TestFieldsOfHighContrast(t *testing.T) {
	if testing.Short() {
		t.Skip("fine meshes")
	}
	for _, c := range []struct {
		name                         string
		smoothness, amplitude, sigma float64
	}{{"rough", 1.5, 0.47, 0.01}, {"spiked", 2, 0.63, 0.03}} {
		eq := pnlib.Equation{Equations: []string{"-div(exp(m)*grad(u)) = 10"}, Domain: pnlib.UnitSquare, Boundary: pnlib.Dirichlet,
			Unknown: pnlib.Priors{"m": pnlib.Field{Space: pnlib.Splines(3, 4), Smoothness: c.smoothness, Amplitude: c.amplitude}}}
		post := eq.Posterior(eq.ReadData("testdata/contrast/"+c.name+".csv").WithSigma(c.sigma), pnlib.Prior{}).Laplace()
		if check := sure(post.CheckResiduals())(t); !check.OK() {
			t.Errorf("%s: %v", c.name, check)
		}
		truth := eq.ReadData("testdata/contrast/" + c.name + "-truth.csv")
		x, covered := sure(truth.Points())(t), 0.0
		means, sds := sure(post.Of("m").Mean().Values(x...))(t), sure(post.Of("m").SD().Values(x...))(t)
		for i, m := range sure(truth.Values())(t) {
			if math.Abs(m-means[i]) < 1.96*sds[i] {
				covered++
			}
		}
		expectBetween(t, "the coverage of "+c.name, covered/float64(len(means)), 0.8, 1)
	}
}

func TestASquaredFieldHasAModeOfEachSign(t *testing.T) {
	t.Run("at the saddle", func(t *testing.T) { expectBothSigns(t, "-u_xx = 8*m^2", 0.05) })
	// The two searches differ there, and their evidences may by half a unit.
	t.Run("beside it", func(t *testing.T) { expectBothSigns(t, "-u_xx = 8*(m + 0.02)^2", 0.12) })
}

func expectBothSigns(t *testing.T, equation string, tolerance float64) {
	t.Helper()
	eq := pnlib.Equation{Equations: []string{equation}, Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet, Unknown: pnlib.Priors{"m": pnlib.Field{}}}
	random := rand.New(rand.NewPCG(1, 1))
	post := eq.Posterior(readingsOf(t, pnlib.Func("16*x*(1 - x)").On(eq), 0.02, random, uniformPoints(random, 30, 1)).WithSigma(0.02), pnlib.Prior{}).Laplace()
	if weights := sure(post.Modes())(t); len(weights) < 2 || math.Abs(weights[0]-0.5) > tolerance || math.Abs(weights[1]-0.5) > tolerance {
		t.Fatalf("the modes weigh %v", weights)
	}
	first, second := sure(post.Mode(0).Of("m").MAP().At(0.5))(t), sure(post.Mode(1).Of("m").MAP().At(0.5))(t)
	expectRatio(t, "the product of the modes", first*second, -4, 0.1)
	wantWithin(t, "u", sure(post.At(0.5).Mean())(t), 4, 3*sure(post.At(0.5).SD())(t))
}

// Most functions of the prior disagree with the other condition at the corner, and the jump then travels.
func TestUnknownDataOfWavesAndTransport(t *testing.T) {
	if testing.Short() {
		t.Skip("long marches")
	}
	const pulse = "exp(-25*(t - x - 0.6)^2)"
	for name, c := range map[string]struct {
		equation, truth string
		sides           pnlib.Sides
		axis            string
		jumps           bool
	}{
		"string": {"u_tt = u_xx", "sin(pi*x)*cos(pi*t) + sin(2*pi*x)*cos(2*pi*t)/2", pnlib.Sides{"all": pnlib.Dirichlet, "tmin": "u = m; u_t = 0"}, "x", false},
		"pulse":  {"u_t + u_x = 0", pulse, pnlib.Sides{"xmin": "u = m", "tmin": "u = 0"}, "t", false},
		"step":   {"u_t + u_x = 0", "(1 + sign(t - x))/2", pnlib.Sides{"xmin": "u = m", "tmin": "u = 0"}, "t", true},
	} {
		eq := pnlib.Equation{Equations: []string{c.equation}, Domain: pnlib.UnitInterval.Time(0, 1), Boundary: c.sides,
			Unknown: pnlib.Priors{"m": pnlib.Field{Space: pnlib.Splines(3, 4), Smoothness: 1.5, Amplitude: 1, Axes: []string{c.axis}}}}
		random, truth := rand.New(rand.NewPCG(1, 1)), pnlib.Func(c.truth).On(eq)
		post := eq.Posterior(readingsOf(t, truth, 0.02, random, uniformPoints(random, 150, 1), uniformPoints(random, 150, 1)).WithSigma(0.02), pnlib.Prior{})
		x, times, covered := uniformPoints(random, 200, 1), uniformPoints(random, 200, 1), 0
		means, sds := sure(post.Mean().Values(x, times))(t), sure(post.SD().Values(x, times))(t)
		for i, u := range sure(truth.Values(x, times))(t) {
			if math.Abs(means[i]-u) <= 1.96*sds[i]+1e-3 {
				covered++
			}
		}
		slices.Sort(sds)
		if noted := strings.Contains(fmt.Sprint(sure(post.Summary())(t).Notes), "travels"); covered < 170 || sds[100] > 0.02 || noted != c.jumps {
			t.Errorf("%s: %d of 200 points are covered, the median sd is %.2g, and the jump is noted: %t", name, covered, sds[100], noted)
		}
	}
}

func TestAFunctionsUndeterminedMeanIsNamed(t *testing.T) {
	for _, c := range []struct{ source, truth, want string }{
		{"0", "x", "determine the mean of m:"},
		{"k", "x*(1 - x)/2", "and the mean of m by"},
		{"1", "x*(1 - x)/2", ""},
	} {
		eq := pnlib.Equation{Equations: []string{"-div(exp(m)*grad(u)) = " + c.source}, Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet, Values: pnlib.Func(c.truth),
			Unknown: pnlib.Priors{"m": pnlib.Field{Space: pnlib.Splines(3, 3), Smoothness: 2, Amplitude: 0.3}}}
		if c.source == "k" {
			eq.Unknown["k"] = pnlib.LogNormal(0, 0.3)
		}
		random := rand.New(rand.NewPCG(1, 1))
		post := eq.Posterior(readingsOf(t, pnlib.Func(c.truth).On(eq), 0.002, random, uniformPoints(random, 30, 1)).WithSigma(0.002), pnlib.Prior{}).Laplace()
		if notes := strings.Join(sure(post.Summary())(t).Notes, " "); !strings.Contains(notes, c.want) || c.want == "" && notes != "" {
			t.Errorf("the source %s: %s", c.source, notes)
		}
	}
}

// The draws' second derivatives are so large that chords from the mode diverge. Walkers would take minutes.
func TestARoughStiffnessTakesConditionedDraws(t *testing.T) {
	eq := pnlib.Equation{Equations: []string{"lap(exp(m)*u_xx) = 48"}, Domain: pnlib.UnitInterval, Boundary: pnlib.Clamped,
		Unknown: pnlib.Priors{"m": pnlib.Field{Space: pnlib.Splines(3, 5), Smoothness: 0.7, Amplitude: 0.4}}}
	random := rand.New(rand.NewPCG(1, 1))
	post := eq.Posterior(readingsOf(t, pnlib.Func("2*x^2*(1 - x)^2").On(eq), 0.002, random, uniformPoints(random, 20, 1)).WithSigma(0.002), pnlib.Prior{})
	wantWithin(t, "u", sure(post.At(0.5).Mean())(t), 0.125, 3*sure(post.At(0.5).SD())(t))
	if summary := sure(post.Summary())(t); len(summary.Notes) > 0 {
		t.Error(summary.Notes)
	}
}

// A function with open settings could grow rough enough to follow the wrong readings.
func TestAFunctionIgnoresGrossOutliers(t *testing.T) {
	for _, equation := range []string{"u_t = m", "u_t = m*u"} {
		eq := pnlib.Equation{Equations: []string{equation}, Domain: pnlib.Time(0, 3), Boundary: pnlib.Sides{"tmin": "u = 1"}, Unknown: pnlib.Priors{"m": pnlib.Field{}}}
		random, truth := rand.New(rand.NewPCG(1, 1)), pnlib.Func("exp(sin(2*t)/2)").On(eq)
		times := uniformPoints(random, 60, 3)
		y := sure(readingsOf(t, truth, 0.01, random, times).Values())(t)
		clean := eq.Posterior(pnlib.NewData(slices.Clone(y[4:]), times[4:]).WithSigma(0.01), pnlib.Prior{})
		for i, slip := range []float64{0.4, -0.8, 1.5, -0.5} {
			y[i] += slip
		}
		for _, noise := range []pnlib.Noise{{}, pnlib.Student(4)} {
			post := eq.Posterior(pnlib.NewData(y, times).WithSigma(0.01), pnlib.Prior{Noise: noise})
			for _, at := range times[:4] {
				sd := sure(clean.At(at).SD())(t)
				wantWithin(t, equation, sure(post.At(at).Mean())(t), sure(clean.At(at).Mean())(t), sd)
				expectRatio(t, equation, sure(post.At(at).SD())(t), sd, 0.4)
			}
		}
	}
}

// A reading that is left out must still count, or fits that leave out different ones could not be compared.
func TestTheEvidenceWithAnOutlierFollowsTheUnits(t *testing.T) {
	var evidences []float64
	for _, unit := range []float64{1, 1000} {
		eq := pnlib.Equation{Equations: []string{"u_t = -k*u"}, Domain: pnlib.Time(0, 2), Boundary: pnlib.Sides{"tmin": "u = start"},
			Params: pnlib.Params{"start": unit}, Unknown: pnlib.Priors{"k": pnlib.LogNormal(0, 1)}}
		random := rand.New(rand.NewPCG(1, 1))
		times := uniformPoints(random, 20, 2)
		y := sure(readingsOf(t, pnlib.Func(fmt.Sprint(unit, "*exp(-t)")).On(eq), 0.01*unit, random, times).Values())(t)
		y[0] += 0.5 * unit
		evidences = append(evidences, sure(eq.Posterior(pnlib.NewData(y, times).WithSigma(0.01*unit), pnlib.Prior{}).Summary())(t).LogEvidence)
	}
	wantWithin(t, "the change of the log evidence", evidences[0]-evidences[1], 20*math.Log(1000), 0.1)
}

func TestAFunctionsCorrectionUnderStudentNoiseAgreesWithItsSample(t *testing.T) {
	if testing.Short() {
		t.Skip("thousands of solves")
	}
	for _, equation := range []string{"-u_xx = 8 + 8*m", "-u_xx = 8*exp(m)"} {
		eq := pnlib.Equation{Equations: []string{equation}, Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet,
			Unknown: pnlib.Priors{"m": pnlib.Field{Space: pnlib.Splines(3, 3), Smoothness: 1.5, Amplitude: 0.4}}}
		random, x := rand.New(rand.NewPCG(1, 1)), []float64{0.1, 0.3, 0.5, 0.7, 0.9}
		at := uniformPoints(random, 15, 1)
		y := sure(readingsOf(t, pnlib.Func("4*x*(1 - x)").On(eq), 0.03, random, at).Values())(t)
		y[0], y[1] = y[0]+0.1, y[1]-0.4
		post := eq.Posterior(pnlib.NewData(y, at).WithSigma(0.02), pnlib.Prior{Noise: pnlib.Student(3)})
		sample := post.Sample(pnlib.Sampler{Draws: 2000})
		means, sds := sure(sample.Mean().Values(x))(t), sure(sample.SD().Values(x))(t)
		for i, sd := range sure(post.SD().Values(x))(t) {
			expectRatio(t, "the sd", sd, sds[i], 0.15)
			wantWithin(t, "the mean", sure(post.Mean().At(x[i]))(t), means[i], 0.2*sd)
		}
	}
}

func TestLaplaceIsTheUncorrectedPosterior(t *testing.T) {
	// The reading hardly informs k, so its lognormal prior stays, whose mean exceeds its median by the factor √e.
	eq := pnlib.Equation{Equations: []string{"u_t = -k*u"}, Domain: pnlib.Time(0, 1), Boundary: pnlib.Sides{"tmin": "u = 1"}, Unknown: pnlib.Priors{"k": pnlib.LogNormal(0, 0.6)}}
	post := eq.Posterior(pnlib.NewData([]float64{0.4}, []float64{1}).WithSigma(100), pnlib.Prior{})
	expectRatio(t, "Laplace's mean", sure(post.Laplace().Param("k").Mean())(t), 1, 1e-3)
	expectRatio(t, "the mean", sure(post.Param("k").Mean())(t), math.Exp(0.18), 0.05)
	expectRatio(t, "the mean of u", sure(post.Mean().At(1))(t), sure(post.At(1).Mean())(t), 1e-4)
	for _, method := range []pnlib.Method{pnlib.NUTS, pnlib.PCN, pnlib.Independence} {
		sample := post.Sample(pnlib.Sampler{Method: method})
		expectRatio(t, "the sample's mean", sure(sample.Param("k").Mean())(t), math.Exp(0.18), 0.05)
		if text := sure(sample.Diagnostics())(t).String(); !strings.Contains(text, string(method)+`" did not run`) {
			t.Errorf("nothing says what ran in place of %s:\n%s", method, text)
		}
	}
}

// Simulation-based calibration: the normal score of the truth's posterior rank must be standard normal.
func TestCalibration(t *testing.T) {
	if testing.Short() {
		t.Skip("hundreds of fits")
	}
	line := func(equation string, prior pnlib.Priors) pnlib.Equation {
		return pnlib.Equation{Equations: []string{equation}, Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet, Unknown: prior}
	}
	kappa := pnlib.Priors{"kappa": pnlib.LogNormal(-2, 1)}
	for measure, study := range map[string]pnlib.Study{
		"kappa": {Equation: line("-kappa*u_xx + u = 1", kappa), N: []int{4}, Sigma: 0.1, Replicates: 100},
		"∫ m": {Equation: line("-div(exp(m)*grad(u)) = 4", pnlib.Priors{"m": pnlib.Field{Space: pnlib.Splines(2, 1), Smoothness: 1.5, Amplitude: 0.4}}),
			N: []int{8}, Sigma: 0.03, Replicates: 40, Functionals: []pnlib.Functional{pnlib.Integral("m")}},
	} {
		study.Kind = pnlib.Coverage
		result, n := study.Run(), float64(study.Replicates)
		t.Log(result)
		expectBetween(t, "the coverage of "+measure, sure(result.Series(measure))(t).Values[0], 0.95-3*math.Sqrt(0.95*0.05/n), 1)
		// As many normal values are about 1.3/√n from normal.
		expectBetween(t, "the ranks of "+measure, sure(result.Series("W₁ from normal, " + measure))(t).Values[0], 0, 3/math.Sqrt(n))
	}
}

func TestRowsOfTheOperatorAreNoEvidenceAboutItsParameter(t *testing.T) {
	if testing.Short() {
		t.Skip("a hundred fits")
	}
	result := pnlib.Study{Kind: pnlib.Coverage, N: []int{200}, Replicates: 100, Truth: pnlib.Func("sin(pi*x) + 0.3*sin(3*pi*x)"),
		Truths: pnlib.Coefficients{"kappa": pnlib.Func("0.1")}, Designs: []pnlib.Design{{Sigma: 0.1}, {Of: "u", N: 8, Sigma: 0.02}},
		Equation: pnlib.Equation{Operator: "-kappa*u_xx + u", Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet, Unknown: pnlib.Priors{"kappa": pnlib.LogNormal(-2, 1)}}}.Run()
	expectBetween(t, "the coverage", sure(result.Series("kappa"))(t).Values[0], 0.89, 1)
}

func TestAnODEsDrawsSolveIt(t *testing.T) {
	// The force starts at t = 1, and the mass multiplies the highest derivative.
	eq := pnlib.Equation{Equations: []string{"m*u_tt + u = (1 + sign(t - 1))/2"}, Domain: pnlib.Time(0, 6),
		Boundary: pnlib.Sides{"tmin": "2*u = a; u_t = 0"}, Unknown: pnlib.Priors{"m": pnlib.LogNormal(0, 0.2), "a": pnlib.Normal(1, 0.2)}}
	sample := eq.Posterior(pnlib.NewData([]float64{0.3, 1.2}, []float64{2, 5}).WithSigma(0.3), pnlib.Prior{}).Sample(pnlib.Sampler{})
	m, a, slopes := sure(sample.Param("m").Values())(t), sure(sample.Param("a").Values())(t), sure(sample.Of("u_tt").At(5.5).Values())(t)
	for j, u := range sure(sample.At(5.5).Values())(t)[:50] {
		w := 1 / math.Sqrt(m[j])
		want := a[j]/2*math.Cos(5.5*w) + 1 - math.Cos(4.5*w)
		wantWithin(t, "u", u, want, 0.01)
		wantWithin(t, "u_tt", slopes[j], (1-want)/m[j], 0.03)
	}
}
