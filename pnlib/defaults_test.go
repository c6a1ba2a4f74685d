package pnlib_test

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/pnlab/pnlab/pnlib"
)

func TestDefaultBandsCover(t *testing.T) {
	if testing.Short() {
		t.Skip("many replicates")
	}
	const replicates = 200
	eq, grid := pnlib.Semilinear(0.1, "u^3", pnlib.UnitInterval, pnlib.Dirichlet), sure(pnlib.UnitInterval.Grid(19))(t)
	for _, text := range []string{"4*x*(1-x)*exp(x)*cos(3*x)", "4*x*(1-x)*abs(x-0.45)^2.6", "4*x*(1-x)*exp(-((x-0.6)/0.1)^2)"} {
		truth, covered := pnlib.Func(text), 0.0
		for seed := range uint64(replicates) {
			post := eq.Posterior(eq.Simulate(truth, pnlib.Design{N: 200, Sigma: 0.5, Seed: seed}).WithoutSigma(), pnlib.Prior{})
			sd := sure(post.SD().Values(grid...))(t)
			for i, e := range sure(post.MAP().Minus(truth).Values(grid...))(t) {
				if math.Abs(e) < 1.96*sd[i] {
					covered++
				}
			}
		}
		expectBetween(t, "the coverage of "+text, covered/19/replicates, 0.92, 0.98)
	}
}

func TestDefaultsFindSigmaUnderAFineWave(t *testing.T) {
	for _, text := range []string{"sin(pi*x)", "sin(24*pi*x)/100", "4*x*(1-x)*exp(-((x-0.4)/0.03)^2)"} {
		data := cubic.Simulate(pnlib.Func(text), pnlib.Design{N: 3000, Sigma: 2, Seed: 1})
		s := sure(cubic.Posterior(data.WithoutSigma(), pnlib.Prior{}).Summary())(t)
		expectRatio(t, "σ under "+text, s.Sigma, 2, 0.05)
		if want := []string{"amplitude", "level", "sigma", "smoothness"}; !slices.Equal(s.Chosen, want) {
			t.Errorf("chose %v, want %v", s.Chosen, want)
		}
	}
}

func TestAGivenSigmaIsNotCalledChosen(t *testing.T) {
	data := cubic.Simulate(sine, pnlib.Design{N: 100, Sigma: 1, Seed: 1}).WithoutSigma()
	summary := cubic.Posterior(data.Join(cubic.Simulate(sine, pnlib.Design{N: 5, Sigma: 0.1, Seed: 2, Of: "u"})), pnlib.Prior{}).String()
	if !strings.Contains(summary, "chosen from the data; part 1") || strings.Contains(summary, "chosen from the data; part 2") {
		t.Errorf("only the σ of part 1 was chosen, but the summary is\n%s", summary)
	}
}

func TestDefaultsDoNotDependOnUnits(t *testing.T) {
	// In units where lengths are multiplied by l and u by c, L[u] is multiplied by 1/k.
	fit := func(l, c, k float64) (value, sd, sigma float64) {
		eq := pnlib.Equation{Operator: "(-0.1*l^2*lap(u/c) + (u/c)^3)/k", Params: pnlib.Params{"l": l, "c": c, "k": k},
			Domain: pnlib.Disc(5*l, 0, l), Boundary: pnlib.Dirichlet}
		truth := pnlib.Func("c*(1 - (x/l-5)^2 - (y/l)^2)*cos(2*y/l)")
		post := eq.Posterior(eq.Simulate(truth, pnlib.Design{N: 500, Sigma: 0.2 / k, Seed: 1}).WithoutSigma(), pnlib.Prior{})
		return sure(post.MAP().At(5.3*l, 0))(t) / c, sure(post.SD().At(5.3*l, 0))(t) / c, sure(post.Summary())(t).Sigma * k
	}
	value, sd, sigma := fit(1, 1, 1)
	for _, units := range [][3]float64{{1e-6, 1e9, 1e-12}, {1e4, 1e-7, 1e10}} {
		v, s, n := fit(units[0], units[1], units[2])
		expectBetween(t, fmt.Sprint("the MAP's change in sds at ", units), (v-value)/sd, -1e-3, 1e-3)
		expectRatio(t, "the sd", s, sd, 1e-3)
		expectRatio(t, "σ", n, sigma, 1e-4)
	}
}

func TestDefaultsCopeWithDegenerateData(t *testing.T) {
	x := sure(pnlib.UnitInterval.Grid(50))(t)
	for name, data := range map[string]pnlib.Data{
		"one row":    pnlib.NewData([]float64{1}, []float64{0.5}),
		"zeros":      cubic.Observe(pnlib.Func("0"), x...),
		"one point":  pnlib.NewData([]float64{1, 2, 3}, []float64{0.5, 0.5, 0.5}),
		"pure noise": cubic.Simulate(pnlib.Func("0"), pnlib.Design{N: 300, Sigma: 1, Seed: 1}).WithoutSigma(),
		"exact":      cubic.Observe(cubic.Apply(pnlib.Func("x*(1-x)")), x...),
	} {
		expectBetween(t, "the sd for "+name, sure(cubic.Posterior(data, pnlib.Prior{}).SD().At(0.4))(t), 1e-30, 10)
	}
}

func TestResidualCheck(t *testing.T) {
	data := cubic.Simulate(pnlib.Func("sin(7*pi*x)/50"), pnlib.Design{N: 1000, Sigma: 1, Seed: 1})
	fine, coarse := pnlib.Prior{Space: pnlib.Splines(4, 5)}, pnlib.Prior{Space: pnlib.Splines(3, 1)}
	spoilt := sure(data.Values())(t)
	spoilt[17] += 9
	for words, post := range map[string]pnlib.Posterior{
		"look like noise": cubic.Posterior(data, fine),
		"pattern":         cubic.Posterior(data.WithoutSigma(), coarse),
		"too small":       cubic.Posterior(data.WithSigma(0.5), fine),
		"too large":       cubic.Posterior(data.WithSigma(2), fine),
		"outlier":         cubic.Posterior(pnlib.NewData(spoilt, sure(data.Points())(t)...).WithSigma(1), fine),
	} {
		if check := sure(post.CheckResiduals())(t); !strings.Contains(check.String(), words) {
			t.Errorf("the verdict is %q, want one with %q", check, words)
		}
	}
}

// From u = 0 the search ends at a poor local mode with a shock in the wrong place.
func TestAPoorModeGivesWayToABetterOne(t *testing.T) {
	eq, truth := onInterval("-0.05*u_xx + u*u_x"), pnlib.Func("2*sin(2*pi*x) + sin(pi*x)")
	post := eq.Posterior(eq.Simulate(truth, pnlib.Design{N: 2000, Sigma: 0.1, Seed: 1}), pnlib.Prior{Space: pnlib.Splines(3, 5), Smoothness: 1.25, Amplitude: 10})
	expectBetween(t, "the residuals from 0", sure(post.With(pnlib.Solver{Start: pnlib.Func("0")}).CheckResiduals())(t).RMS[0], 2, 100)
	expectRatio(t, "the residuals", sure(post.CheckResiduals())(t).RMS[0], 1, 0.05)
}

// Under the Cole–Hopf transform this operator is at resonance, to within e⁻¹⁰, at the bowl: shallow and deep bowls have one source.
func TestASourceAtTheEdgeOfBlowUpIsRefused(t *testing.T) {
	eq, bowl := onInterval("-0.2*u_xx + u_x^2"), sine.Times(-1)
	for seed := range uint64(5) {
		data := eq.Simulate(bowl, pnlib.Design{N: 200, Sigma: 0.6, Seed: seed})
		expectRefusal(t, eq.Posterior(data, pnlib.Prior{}).Err(), "grow without bound")
		for _, limit := range []int{0, 500} {
			stated := eq.Posterior(data, pnlib.Prior{Space: pnlib.Splines(4, 4), Smoothness: 2, Amplitude: 1}).With(pnlib.Solver{MaxIterations: limit})
			expectRatio(t, "u(0.5) under a stated prior", sure(stated.MAP().At(0.5))(t), -1, 0.03)
		}
	}
}

// Readings give the bowl's depth, of which the source says next to nothing.
func TestReadingsCloseASourceAtTheEdgeOfBlowUp(t *testing.T) {
	eq, bowl := onInterval("-0.2*u_xx + u_x^2"), sine.Times(-1)
	for seed := range uint64(5) {
		rows := eq.Simulate(bowl, pnlib.Design{N: 200, Sigma: 0.6, Seed: seed})
		post := eq.Posterior(rows.Join(eq.Simulate(bowl, pnlib.Design{N: 6, Sigma: 0.05, Seed: 9 + seed, Of: "u"})), pnlib.Prior{})
		sd := sure(post.SD().At(0.5))(t)
		expectBetween(t, "the sd", sd, 0.01, 0.05)
		expectBetween(t, "the error in sds", (sure(post.Mean().At(0.5))(t)+1)/sd, -3.5, 3.5)
	}
}

func TestBothBranchesAreModesUntilReadingsTellThemApart(t *testing.T) {
	eq, truth := onInterval("-u_xx - exp(u)"), sine.Times(4)
	rows := eq.Simulate(truth, pnlib.Design{N: 500, Sigma: 0.5, Seed: 1}).WithoutSigma()
	post := eq.Posterior(rows, pnlib.Prior{})
	if weights := sure(post.Modes())(t); !slices.Equal(weights, []float64{0.5, 0.5}) {
		t.Fatalf("the modes have the weights %v", weights)
	}
	expectRatio(t, "the upper branch", max(sure(post.Mode(0).MAP().At(0.5))(t), sure(post.Mode(1).MAP().At(0.5))(t)), 4, 0.01)
	expectBetween(t, "the sd over both", sure(post.SD().At(0.5))(t), 1.9, 2.1)
	read := eq.Posterior(rows.Join(eq.Simulate(truth, pnlib.Design{N: 5, Sigma: 0.05, Seed: 2, Of: "u"}).WithoutSigma()), pnlib.Prior{})
	expectRatio(t, "u(0.5) with readings", sure(read.Mean().At(0.5))(t), 4, 0.01)
	expectBetween(t, "their σ", sure(read.Summary())(t).Sigmas[1], 0.02, 0.15)
}

// Under a prior that suits L[u] alone, the values of u would pass for noise.
func TestDefaultsReachEveryPartOfTheData(t *testing.T) {
	eq := pnlib.Equation{Operator: "u_xxxx", Domain: pnlib.UnitInterval, Boundary: pnlib.Sides{"xmin": pnlib.Clamped, "xmax": pnlib.Free}}
	truth := pnlib.Func("x^2*(6 - 4*x + x^2)")
	data := eq.Simulate(truth, pnlib.Design{N: 500, Sigma: 1.2, Seed: 1}).Join(eq.Simulate(truth, pnlib.Design{N: 10, Sigma: 0.01, Seed: 2, Of: "u"}))
	expectRatio(t, "u(1)", sure(eq.Posterior(data.WithoutSigma(), pnlib.Prior{}).MAP().At(1))(t), 3, 0.02)
}

func TestDefaultBandsAllowForWhatThreeSitesCannotShow(t *testing.T) {
	eq, truth := onInterval("-u_xx"), pnlib.Func("sin(pi*x)*exp(x)")
	post := eq.Posterior(eq.Observe(eq.Apply(truth), []float64{0.25, 0.5, 0.75}).WithSigma(0.1), pnlib.Prior{})
	expectBetween(t, "the coverage", sure(post.Band(0.95).Coverage(truth))(t), 0.9, 1)
}

// weakCubic has rows that leave u unsure by about its own size, where the Laplace approximation is far off.
func weakCubic(d pnlib.Domain, truth pnlib.Function) (pnlib.Equation, pnlib.Data) {
	eq := pnlib.Semilinear(0.03, "u^3", d, pnlib.Dirichlet)
	return eq, eq.Simulate(truth, pnlib.Design{N: 40, Sigma: 4, Seed: 1})
}

// Draws given the rows alone, weighed by the readings' likelihood, are an independent route to the posterior and the evidence.
func TestReadingsCorrectAWeakSourceAsBayesRuleDoes(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	const sigma, draws = 0.25, 20000
	eq, rows := weakCubic(pnlib.UnitInterval, sine)
	x, y := []float64{0.3, 0.7, 0.5}, []float64{0.9, -0.2}
	for density, prior := range map[interface{ Prob(float64) float64 }]pnlib.Prior{
		distuv.Normal{Sigma: sigma}: {}, distuv.StudentsT{Sigma: sigma, Nu: 3}: {Noise: pnlib.Student(3)},
	} {
		alone, values := eq.Posterior(rows, prior), [][]float64(nil)
		for _, chains := range sure(alone.Sample(pnlib.Sampler{Draws: draws, Seed: 1}).Values(x))(t) {
			values = append(values, slices.Concat(chains...))
		}
		weights := make([]float64, draws)
		for j := range weights {
			weights[j] = density.Prob(values[0][j]-y[0]) * density.Prob(values[1][j]-y[1])
		}
		mean, sd := stat.PopMeanStdDev(values[2], weights)
		post := eq.Posterior(rows.Join(pnlib.NewData(y, x[:2]).Of("u").WithSigma(sigma)), prior)
		gain := sure(post.Summary())(t).LogEvidence - sure(alone.Summary())(t).LogEvidence
		expectBetween(t, "the evidence's error", gain-math.Log(stat.Mean(weights, nil)), -0.15, 0.15)
		sample := post.Sample(pnlib.Sampler{Draws: 2000, Seed: 1})
		for name, got := range map[string][2]pnlib.Function{"default": {post.Mean(), post.SD()}, "sample": {sample.Mean(), sample.SD()}} {
			expectBetween(t, "the error of the mean in sds, by "+name, (sure(got[0].At(0.5))(t)-mean)/sd, -0.15, 0.15)
			expectRatio(t, "the sd by "+name, sure(got[1].At(0.5))(t), sd, 0.1)
		}
		if method := sure(sample.Diagnostics())(t).Method; method != pnlib.Independence {
			t.Errorf("the sample was made by %s", method)
		}
	}
}

func TestCorrectedDefaultFitsReopenWithTheirNumbers(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	truth := pnlib.Func("1 - x^2 - y^2")
	eq, rows := weakCubic(pnlib.Disc(0, 0, 1), truth)
	for name, data := range map[string]pnlib.Data{"rows": rows, "readings": rows.Join(eq.Simulate(truth, pnlib.Design{N: 3, Sigma: 0.1, Seed: 2, Of: "u"}))} {
		post, path := eq.Posterior(data, pnlib.Prior{}), filepath.Join(t.TempDir(), "post.npz")
		if err := post.Save(path); err != nil {
			t.Fatal(err)
		}
		sd := sure(post.SD().At(0.2, 0.1))(t)
		if again := sure(pnlib.OpenPosterior(path).SD().At(0.2, 0.1))(t); again != sd || sd == sure(post.Laplace().SD().At(0.2, 0.1))(t) {
			t.Errorf("with %s the sd is %v and reopens as %v; it should differ from Laplace's", name, sd, again)
		}
	}
}
