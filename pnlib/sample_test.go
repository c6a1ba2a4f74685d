package pnlib_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/pnlab/pnlab/pnlib"
	"github.com/pnlab/pnlab/pnlib/problem"
)

// sure returns a function that unwraps a result or ends the test.
func sure[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func wantWithin(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %.6g, want %.6g ± %.2g", what, got, want, tolerance)
	}
}

func onInterval(operator string) pnlib.Equation {
	return pnlib.Equation{Operator: operator, Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet}
}

// sampledCase returns the posterior of a reference case, its points, and the exact means and standard deviations there.
func sampledCase(t testing.TB, name string) (post pnlib.Posterior, at [][]float64, want struct{ Mean, SD []float64 }) {
	dir := filepath.Join("..", "testdata", "cases", name)
	p := sure(problem.Read(filepath.Join(dir, "problem.toml")))(t)
	if err := json.Unmarshal(sure(os.ReadFile(filepath.Join(dir, "expected.json")))(t), &want); err != nil {
		t.Fatal(err)
	}
	return p.Posterior(p.ReadData(filepath.Join(dir, "data.csv"))), sure(p.Equation.ReadPoints(filepath.Join(dir, "points.csv")))(t), want
}

func checkMoments(t *testing.T, name string, o pnlib.Sampler) pnlib.Diagnostics {
	post, at, want := sampledCase(t, name)
	s := post.Sample(o)
	mean, sd := sure(s.Mean().Values(at...))(t), sure(s.SD().Values(at...))(t)
	for i := range want.Mean {
		wantWithin(t, "mean", mean[i], want.Mean[i], 0.08*want.SD[i])
		wantWithin(t, "sd", sd[i], want.SD[i], 0.05*want.SD[i])
	}
	return sure(s.Diagnostics(at...))(t)
}

func TestSamplesHaveTheMomentsOfTheCases(t *testing.T) {
	for _, dir := range sure(os.ReadDir("../testdata/cases"))(t) {
		t.Run(dir.Name(), func(t *testing.T) { checkMoments(t, dir.Name(), pnlib.Sampler{Draws: 20000, Seed: 2}) })
	}
}

func TestEveryMethodIsExact(t *testing.T) {
	for _, c := range []struct {
		name string
		o    pnlib.Sampler
	}{
		{"semilinear-1d", pnlib.Sampler{Method: pnlib.NUTS, Draws: 12000}},
		{"neumann-1d", pnlib.Sampler{Method: pnlib.Independence, Draws: 12000}},
		{"skewed-1d", pnlib.Sampler{Method: pnlib.PCN, Draws: 200000}},
	} {
		t.Run(string(c.o.Method), func(t *testing.T) {
			if d := checkMoments(t, c.name, c.o); d.Method != c.o.Method || d.Err() != nil {
				t.Error(d)
			}
		})
	}
}

func TestLaplaceProposalsDoNotFailQuietly(t *testing.T) {
	skewed, _, _ := sampledCase(t, "skewed-1d")
	if c := sure(skewed.ParetoK(0, 1))(t); c.OK() || !strings.Contains(c.String(), "cannot be trusted") {
		t.Error("skewed:", c)
	}
	s := skewed.Sample(pnlib.Sampler{Method: pnlib.Independence})
	_, err := s.Mean().At(0.5)
	if mixing := (*pnlib.MixingError)(nil); !errors.As(err, &mixing) {
		t.Errorf("got %v, want a MixingError", err)
	}
	if d := sure(s.Diagnostics([]float64{0.5}))(t); d.Verdict == pnlib.Mixed || s.PlotTrace().Err() != nil {
		t.Error(d, s.PlotTrace().Err())
	}
	for _, name := range []string{"semilinear-1d", "semilinear-2d", "beam-1d"} {
		post, _, _ := sampledCase(t, name)
		if c := sure(post.ParetoK(0, 1))(t); !c.OK() {
			t.Error(name, c)
		}
	}
}

func positiveShare(values []float64) float64 {
	return float64(len(slices.DeleteFunc(slices.Clone(values), func(v float64) bool { return v <= 0 }))) / float64(len(values))
}

// With one basis function the posterior of a = u(0.5) is known up to a one-dimensional integral.
func TestBimodalPosteriorsInOneUnknown(t *testing.T) {
	for _, tilt := range []float64{0, 0.3} {
		for _, method := range []pnlib.Method{"", pnlib.NUTS} {
			eq := onInterval("(u - tilt)^2")
			eq.Params = pnlib.Params{"tilt": tilt}
			post := eq.Posterior(pnlib.NewData([]float64{4}, []float64{0.5}).WithSigma(1),
				pnlib.Prior{Space: pnlib.Splines(2, 0), Amplitude: 0.7302967, Smoothness: 1})
			var a, weights, signs []float64
			for v := -4.9995; v < 5; v += 0.001 {
				a, signs = append(a, v), append(signs, max(0, math.Copysign(1, v)))
				residual := (v-tilt)*(v-tilt) - 4
				weights = append(weights, 1e9*math.Exp(-residual*residual/2-v*v/2))
			}
			law := post.Sample(pnlib.Sampler{Draws: 20000, Method: method}).Law(pnlib.ValueAt("u", 0.5))
			wantWithin(t, "P(u > 0)", positiveShare(sure(law.Values())(t)), stat.Mean(signs, weights), 0.025)
			wantWithin(t, "sd", sure(law.SD())(t), stat.StdDev(a, weights), 0.04)
			if c := sure(post.ParetoK(0, 1))(t); c.Efficiency < 0.8 || math.Abs(c.Elsewhere-min(stat.Mean(signs, weights), 1-stat.Mean(signs, weights))) > 0.02 {
				t.Error(c, c.Elsewhere)
			}
		}
	}
}

func TestMirrorModesShareTheMassWithManyData(t *testing.T) {
	for _, c := range []struct {
		operator string
		level, n int
	}{{"u^2", 3, 200}, {"u^2", 5, 5000}, {"u^2 + 0.01*u_x^2", 3, 2000}} {
		eq := onInterval(c.operator)
		data := eq.Simulate(pnlib.Func("2*sin(pi*x)"), pnlib.Design{N: c.n, Sigma: 0.3, Seed: 1})
		s := eq.Posterior(data, pnlib.Prior{Space: pnlib.Splines(3, c.level), Amplitude: 1, Smoothness: 2.5}).Sample(pnlib.Sampler{})
		t.Log(s.Diagnostics([]float64{0.5}))
		wantWithin(t, fmt.Sprint(c, " P(u > 0)"), positiveShare(sure(s.Law(pnlib.ValueAt("u", 0.5)).Values())(t)), 0.5, 0.07)
	}
}

// −0.05u″ + u³ − u = 0 has the solutions 0 and ±φ, and the fit stops at the first.
func TestModesThatAreNoMirrorImagesAreFound(t *testing.T) {
	eq := onInterval("-0.05*u_xx + u^3 - u")
	data := eq.Simulate(pnlib.Func("0"), pnlib.Design{N: 3000, Sigma: 0.1, Seed: 1})
	s := eq.Posterior(data, pnlib.Prior{Space: pnlib.Splines(3, 4), Amplitude: 5, Smoothness: 1}).Sample(pnlib.Sampler{})
	if d := sure(s.Diagnostics())(t); d.Modes != 3 || d.Err() != nil {
		t.Error(d)
	}
}

func TestUndefinedProposalsAreRejectedAndCounted(t *testing.T) {
	if testing.Short() {
		t.Skip("long chains")
	}
	eq, sampled := onInterval("-u_xx + u^1.5"), 0
	for seed := range uint64(8) {
		data := eq.Simulate(pnlib.Func("0.05*sin(pi*x)"), pnlib.Design{N: 20, Sigma: 1, Seed: seed})
		post := eq.Posterior(data, pnlib.Prior{Space: pnlib.Splines(3, 3), Amplitude: 1, Smoothness: 1})
		if post.Err() != nil {
			continue // the mode is on the edge of where the operator is defined
		}
		sampled++
		for _, method := range []pnlib.Method{"", pnlib.NUTS} {
			s := post.Sample(pnlib.Sampler{Method: method})
			d := sure(s.Diagnostics())(t)
			t.Log(d.Method, d.Thinning, d.ESS, d.Seconds, d.Undefined)
			if d.Undefined == 0 && sure(post.ParetoK(0, 1))(t).Undefined > 0.01 {
				t.Error("no undefined proposal was counted")
			}
			for _, chains := range sure(s.Values(sure(data.Points())(t)...))(t) {
				if least := slices.Min(slices.Concat(chains...)); !(least >= 0) {
					t.Fatal("a draw has the value", least)
				}
			}
		}
	}
	if sampled == 0 {
		t.Error("no posterior had a mode")
	}
}

// Simulation-based calibration: if the truth is drawn from the prior, its rank among exact draws is uniform.
func TestSimulationBasedCalibration(t *testing.T) {
	if testing.Short() {
		t.Skip("many replicates")
	}
	const replicates, bins = 160, 8
	eq, prior := onInterval("-0.02*u_xx + exp(2*u)"), pnlib.Prior{Space: pnlib.Splines(3, 1), Amplitude: 1.5, Smoothness: 1}
	truths := eq.PriorDraws(prior, replicates, 1)
	functionals := []pnlib.Functional{pnlib.ValueAt("u", 0.5), pnlib.ValueAt("u_xx", 0.2), pnlib.Integral("u^2")}
	var counts [3][bins]float64
	for r := range replicates {
		truth := truths.Draw(r)
		s := eq.Posterior(eq.Simulate(truth, pnlib.Design{N: 6, Sigma: 1, Seed: uint64(r)}), prior).Sample(pnlib.Sampler{Draws: 800, Seed: uint64(r)})
		for k, functional := range functionals {
			values, exact := sure(s.Law(functional).Values())(t), sure(functional.Of(truth))(t)
			slices.Sort(values)
			rank, _ := slices.BinarySearch(values, exact)
			counts[k][rank*bins/(len(values)+1)]++
		}
	}
	for k, count := range counts {
		const limit = 24.3 // the 99.9% quantile of χ² with 7 degrees of freedom
		if chi2 := stat.ChiSquare(count[:], slices.Repeat([]float64{replicates / bins}, bins)); chi2 > limit {
			t.Errorf("the ranks of %v are not uniform: %v, χ² = %.1f", functionals[k], count, chi2)
		}
	}
}

func TestSamplesDependOnTheSeedAlone(t *testing.T) {
	t.Setenv("PNLAB_CACHE", "off")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, name := range []string{"semilinear-2d", "skewed-1d", "beam-1d"} {
		post, at, _ := sampledCase(t, name)
		draws := func(threads int, seed uint64) [][][]float64 {
			runtime.GOMAXPROCS(threads)
			return sure(post.Sample(pnlib.Sampler{Draws: 2001, Seed: seed}).Values(at...))(t)
		}
		one := draws(1, 1)
		if !reflect.DeepEqual(one, draws(5, 1)) || reflect.DeepEqual(one, draws(5, 2)) {
			t.Error(name, "depends on the threads, or not on the seed")
		}
		if len(one[0][0]) != 501 || len(one[0][3]) != 500 {
			t.Error("2001 draws were not shared out among the chains")
		}
	}
}

func TestCachedSamplesAreNeverStale(t *testing.T) {
	post, at, _ := sampledCase(t, "skewed-1d")
	if first := sure(post.ParetoK(200_000, 1))(t); first != sure(post.ParetoK(200_000, 1))(t) || first == sure(post.ParetoK(200_000, 2))(t) {
		t.Error("Pareto-k is not repeatable, or repeats another seed's")
	}
	var seen [][][][]float64
	for _, o := range []pnlib.Sampler{{}, {Seed: 1}, {Draws: 4004}, {Method: pnlib.NUTS}} {
		first, again := sure(post.Sample(o).Values(at...))(t), sure(post.Sample(o).Values(at...))(t)
		if !reflect.DeepEqual(first, again) || slices.ContainsFunc(seen, func(v [][][]float64) bool { return reflect.DeepEqual(v, first) }) {
			t.Errorf("%+v is not repeatable, or repeats another sampler", o)
		}
		seen = append(seen, first)
	}
}

func TestMeaninglessSamples(t *testing.T) {
	if testing.Short() {
		t.Skip("long chains")
	}
	post, _, _ := sampledCase(t, "semilinear-1d")
	for draws := 1; draws < 20; draws++ {
		for _, method := range []pnlib.Method{"", pnlib.NUTS, pnlib.PCN} {
			s := post.Sample(pnlib.Sampler{Draws: draws, Method: method})
			if d := sure(s.Diagnostics([]float64{0.5}))(t); d.Verdict != pnlib.TooShort || s.Err() == nil || d.Draws != draws {
				t.Error(d)
			}
		}
	}
	if d := sure(post.Sample(pnlib.Sampler{Method: pnlib.PCN, Step: 1}).Diagnostics())(t); d.Verdict != pnlib.Stuck {
		t.Error("proposals from the prior:", d)
	}
	for _, at := range [][]float64{{0, 0.5, 1}, {0, 1}} {
		if d := sure(post.Sample(pnlib.Sampler{}).Diagnostics(at))(t); d.Err() != nil || d.RHat > 1.01 || len(d.Quantities) != len(at) {
			t.Error("Dirichlet ends:", d)
		}
	}
	if _, err := post.Sample(pnlib.Sampler{}).Of("log(u - 10)").Diagnostics([]float64{0.5}); err == nil {
		t.Error("NaN chains were judged")
	}
	wantWithin(t, "the ESS of independent draws", sure(post.Draws(1000, 1).Law(pnlib.ValueAt("u", 0.5)).Summary())(t).BulkESS, 1000, 250)
}

func TestBadSamplesAreErrors(t *testing.T) {
	post, _, _ := sampledCase(t, "semilinear-2d")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	s := post.Draws(50, 1)
	second := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"-1 draws":            post.Sample(pnlib.Sampler{Draws: -1}).Err(),
		"2469135 would fit":   post.Sample(pnlib.Sampler{Draws: 3_000_000}).Err(),
		"unknown method":      post.Sample(pnlib.Sampler{Method: "gibbs"}).Err(),
		"at most 1":           post.Sample(pnlib.Sampler{Method: pnlib.PCN, Step: math.NaN()}).Err(),
		"context canceled":    post.Sample(pnlib.Sampler{Draws: 2_000_000, Context: cancelled}).Err(),
		"0 draws":             post.Draws(0, 1).Err(),
		"needs a level":       onInterval("u").PriorDraws(pnlib.Prior{Smoothness: 1}, 1, 1).Err(),
		"needs a Smoothness":  onInterval("u").PriorDraws(pnlib.Prior{Space: pnlib.Splines(3, 2)}, 1, 1).Err(),
		"sample was never":    pnlib.Sample{}.Plot().Err(),
		"band was never":      pnlib.Band{}.Plot().Err(),
		"law was never":       second(pnlib.Law{}.Interval(0.9)),
		"posterior was never": pnlib.Posterior{}.Draws(1, 1).Err(),
		"functional was":      second(s.Law(pnlib.Functional{}).Mean()),
		"no draw 50":          second(s.Draw(50).At(0.5, 0.5)),
		"from 0 to 1":         second(s.Quantile(2).At(0.5, 0.5)),
		"outside the domain":  second(s.Values([]float64{2}, []float64{0})),
		"but 0 were given":    second(s.Law(pnlib.ValueAt("u")).Mean()),
		"between 0 and 1":     post.Band(95).Err(),
		"at least 200 draws":  s.Band(0.99).Err(),
		"is NaN in draw":      second(s.Law(pnlib.Maximum("sqrt(u)")).Mean()),
		"too few":             second(post.ParetoK(3, 1)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestADensityLostInRoundingIsRefused(t *testing.T) {
	eq := onInterval("-u_xx + u^3")
	data := eq.Simulate(pnlib.Func("sin(pi*x)"), pnlib.Design{N: 1000, Sigma: 1e-10})
	err := eq.Posterior(data, pnlib.Prior{Space: pnlib.Splines(3, 5), Amplitude: 3, Smoothness: 1}).Sample(pnlib.Sampler{}).Err()
	if err == nil || !strings.Contains(err.Error(), "density to be evaluated") {
		t.Error(err)
	}
}

func TestSemidefiniteCovariances(t *testing.T) {
	x := make([]float64, 101)
	for i := range x {
		x[i] = float64(i) / 100
	}
	// Eight sines; and variances that fall by 2^(2·6·6.1) > 10²².
	for _, prior := range []pnlib.Prior{{Space: pnlib.Eigenbasis(3), Smoothness: 1, Amplitude: 1}, {Space: pnlib.Splines(3, 6), Smoothness: 4.1, Amplitude: 1}} {
		eq := onInterval("-u_xx + u^3")
		post := eq.Posterior(eq.Simulate(pnlib.Func("sin(pi*x)"), pnlib.Design{N: 100, Sigma: 1}), prior)
		got, want := sure(post.Draws(8000, 1).SD().Values(x))(t), sure(post.SD().Values(x))(t)
		for i := range x {
			wantWithin(t, "sd", got[i], want[i], 0.04*want[i]+1e-14)
		}
		sure(eq.PriorDraws(prior, 10, 1).Values(x))(t)
		sure(post.Sample(pnlib.Sampler{}).Values(x))(t)
	}
}

func TestSamplingOnOtherSpacesAndData(t *testing.T) {
	disc := pnlib.Equation{Operator: "-lap(u) + u^3", Domain: pnlib.Disc(0, 0, 1), Boundary: pnlib.Dirichlet, Values: pnlib.Func("x")}
	truth := pnlib.Func("x + (1 - x^2 - y^2)*cos(y)/2")
	data := disc.Simulate(truth, pnlib.Design{N: 600, Sigma: 0.3, Seed: 1}).Join(disc.Simulate(truth, pnlib.Design{N: 40, Sigma: 0.05, Seed: 2, Of: "exp(u)"}))
	for _, space := range []pnlib.Space{pnlib.Splines(3, 1), pnlib.Eigenbasis(2)} {
		post := disc.Posterior(data, pnlib.Prior{Space: space, Smoothness: 1.5, Amplitude: 2})
		s := post.Sample(pnlib.Sampler{})
		for _, of := range []string{"u", "L[u]"} {
			sd := sure(post.Of(of).SD().At(0.3, 0.2))(t)
			wantWithin(t, "mean", sure(s.Of(of).Mean().At(0.3, 0.2))(t), sure(post.Of(of).MAP().At(0.3, 0.2))(t), 0.1*sd)
			wantWithin(t, "sd", sure(s.Of(of).SD().At(0.3, 0.2))(t), sd, 0.06*sd)
		}
		wantWithin(t, "a draw on the boundary", sure(s.Draw(7).At(0.6, 0.8))(t), 0.6, 1e-9)
		energy := pnlib.Integral("u_x^2 + u_y^2")
		wantWithin(t, "energy", sure(s.Law(energy).Values())(t)[7], sure(energy.Of(s.Draw(7)))(t), 1e-7)
	}
}

func TestSavedSamplesReopen(t *testing.T) {
	post, at, _ := sampledCase(t, "lifted-square")
	prior := onInterval("u_xx").PriorDraws(pnlib.Prior{Space: pnlib.Splines(0, 3), Smoothness: pnlib.Zero}, 5, 1)
	path := filepath.Join(t.TempDir(), "sample.npz")
	for i, s := range []pnlib.Sample{prior, post.Draws(3, 1), post.Sample(pnlib.Sampler{Draws: 1001})} {
		if err := s.Save(path); err != nil {
			t.Fatal(err)
		}
		x, back := at[:min(2, i+1)], pnlib.OpenSample(path)
		if !reflect.DeepEqual(sure(s.Values(x...))(t), sure(back.Values(x...))(t)) || !reflect.DeepEqual(sure(s.Diagnostics())(t), sure(back.Diagnostics())(t)) {
			t.Error("sample", i, "changed")
		}
	}
	if !slices.Equal(sure(pnlib.OpenPosterior(path).SD().Values(at...))(t), sure(post.SD().Values(at...))(t)) {
		t.Error("the posterior changed")
	}
	if err := post.Sample(pnlib.Sampler{Draws: 8}).Save(path); err != nil || pnlib.OpenSample(path).Err() == nil {
		t.Error("short chains must be saved, and stay an error:", err)
	}
}

func TestExportedDraws(t *testing.T) {
	post, _, _ := sampledCase(t, "beam-1d")
	s, x, path := post.Draws(6, 1), []float64{0.25, 0.5}, filepath.Join(t.TempDir(), "draws.csv")
	if err := s.Export(path, x); err != nil {
		t.Fatal(err)
	}
	want, values := "chain,draw,u1,u2\n", sure(s.Values(x))(t)
	for chain, draws := range values[0] {
		for i, v := range draws {
			want += fmt.Sprintf("%d,%d,%v,%v\n", chain, i, v, values[1][chain][i])
		}
	}
	if got := string(sure(os.ReadFile(path))(t)); got != want || strings.Count(got, "\n") != 7 {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestSampleFigures(t *testing.T) {
	for name, truth := range map[string]string{"skewed-1d": "-4*x*(1-x)", "curved-disc": "0"} {
		post, _, _ := sampledCase(t, name)
		s, u := post.Sample(pnlib.Sampler{Draws: 2000}), pnlib.Func(truth)
		for words, f := range map[string]pnlib.Figure{"mean": s.Plot(u), "u_x": post.Draws(5, 1).Of("u_x").Plot(), "chain 4": s.PlotTrace(),
			"Laplace": s.PlotAgainstLaplace(u), "90% simultaneous": s.SimultaneousBand(0.9).Plot(u), "truth": s.Law(pnlib.Integral("u^2")).Plot(u)} {
			if _, err := f.SVG(); err != nil || !strings.Contains(f.String(), words) {
				t.Errorf("%s: the figure with %q shows %v, %v", name, words, f, err)
			}
		}
	}
}

func ExamplePosterior_Sample() {
	eq := pnlib.Equation{Operator: "u^2", Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet}
	data := pnlib.NewData([]float64{4}, []float64{0.5}).WithSigma(1)
	post := eq.Posterior(data, pnlib.Prior{Space: pnlib.Splines(2, 0), Smoothness: 1, Amplitude: 0.73})
	sample := post.Sample(pnlib.Sampler{Draws: 20000, Seed: 1})
	d := pnlib.Must(sample.Diagnostics())
	fmt.Println("the chains", d.Verdict, "over", d.Modes, "modes")
	fmt.Printf("sd of u(0.5): %.1f, but %.1f at one mode\n", pnlib.Must(sample.SD().At(0.5)), pnlib.Must(post.Mode(0).SD().At(0.5)))
	// Output:
	// the chains mixed over 2 modes
	// sd of u(0.5): 1.8, but 0.3 at one mode
}
