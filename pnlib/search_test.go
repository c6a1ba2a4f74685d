package pnlib_test

import (
	"flag"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pnlab/pnlab/pnlib"
)

var searches = flag.Uint64("searches", 3, "the number of data sets for each oscillating system")

// readingsOf returns noisy values of a function.
func readingsOf(t *testing.T, f pnlib.Function, sigma float64, random *rand.Rand, x ...[]float64) pnlib.Data {
	t.Helper()
	y := sure(f.Values(x...))(t)
	for i := range y {
		y[i] += sigma * random.NormFloat64()
	}
	return pnlib.NewData(y, x...)
}

func uniformPoints(random *rand.Rand, n int, length float64) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = length * random.Float64()
	}
	return x
}

// The truths are drawn from the priors, which are all lognormal. The times are random, and σ is left to the fit.
func TestTheSearchFindsItsOwnStart(t *testing.T) {
	for name, c := range map[string]struct {
		equations, states []string
		initial           pnlib.Condition
		priors            map[string][2]float64 // the median, and the sd of the logarithm
		end, sigma        float64
		readings          int
	}{
		"twenty periods": {[]string{"u_tt + 2*c*u_t + w^2*u = 0"}, []string{"u"}, "u = a; u_t = 0",
			map[string][2]float64{"c": {0.05, 0.5}, "w": {2 * math.Pi, 0.5}, "a": {1, 0.3}}, 20, 0.1, 100},
		"FitzHugh-Nagumo": {[]string{"v_t = c*(v - v^3/3 + r)", "r_t = -(v - a + b*r)/c"}, []string{"v", "r"}, "v = -1; r = 1",
			map[string][2]float64{"a": {0.2, 0.5}, "b": {0.2, 0.5}, "c": {3, 0.4}}, 40, 0.3, 80},
		"pendulum": {[]string{"u_tt + c*u_t + g*sin(u) = 0"}, []string{"u"}, "u = a; u_t = 0",
			map[string][2]float64{"c": {0.05, 0.7}, "g": {9.8, 0.7}, "a": {1.5, 0.25}}, 20, 0.1, 60},
		"SIR": {[]string{"i_t = b*s*i - g*i", "s_t = -b*s*i"}, []string{"i", "s"}, "i = i0; s = 1 - i0",
			map[string][2]float64{"b": {1, 0.5}, "g": {0.2, 0.5}, "i0": {0.001, 1.5}}, 40, 0.01, 30},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range *searches {
				known := pnlib.Equation{Equations: c.equations, States: c.states, Domain: pnlib.Time(0, c.end), Boundary: pnlib.Sides{"tmin": c.initial}}
				eq, random := known, rand.New(rand.NewPCG(seed, 0))
				known.Params, eq.Unknown = pnlib.Params{}, pnlib.Priors{}
				for _, name := range slices.Sorted(maps.Keys(c.priors)) {
					p := c.priors[name]
					known.Params[name], eq.Unknown[name] = p[0]*math.Exp(p[1]*random.NormFloat64()), pnlib.LogNormal(math.Log(p[0]), p[1])
				}
				truth := known.Solution(pnlib.Goal{Accuracy: 1e-6}).Of(c.states[0]).MAP()
				post := eq.Posterior(readingsOf(t, truth, c.sigma, random, uniformPoints(random, c.readings, c.end)).Of(c.states[0]), pnlib.Prior{})
				// A false optimum calls the signal noise, and is far from the truth.
				if sigma := sure(post.Summary())(t).Sigma; sigma > 1.5*c.sigma {
					t.Errorf("seed %d, %v: σ is %.3g, not %v", seed, known.Params, sigma, c.sigma)
				}
				for name, value := range known.Params {
					if law := sure(post.Param(name).Summary())(t); math.Abs(law.Mean-value) > 6*law.SD {
						t.Errorf("seed %d: %s is %.4g ± %.2g, not %.4g", seed, name, law.Mean, law.SD, value)
					}
				}
				if testing.Short() {
					break
				}
			}
		})
	}
}

func TestARidgeIsFollowedToItsEnds(t *testing.T) {
	// The data fix a·b at 1.5 to half a percent, so a has the density of its prior over a, from 1.5/4 on.
	eq := pnlib.Equation{Equations: []string{"-a*b*u_xx = 1"}, Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet,
		Unknown: pnlib.Priors{"a": pnlib.Normal(1, 0.5), "b": pnlib.Uniform(0.1, 4)}}
	post := eq.Posterior(pnlib.NewData([]float64{1.0 / 12}, []float64{0.5}).WithSigma(4e-4), pnlib.Prior{})
	var mass, first, second float64
	for a := 1.5 / 4; a < 5; a += 1e-4 {
		density := math.Exp(-2*(a-1)*(a-1)) / a
		mass, first, second = mass+density, first+density*1.5/a, second+density*1.5*1.5/a/a
	}
	mean, sd := first/mass, math.Sqrt(second/mass-first*first/mass/mass)
	for name, law := range map[string]pnlib.Law{"by default": post.Param("b"), "sampled": post.Sample(pnlib.Sampler{}).Param("b")} {
		wantWithin(t, "the mean of b "+name, sure(law.Mean())(t), mean, 0.15*sd)
		expectRatio(t, "the sd of b "+name, sure(law.SD())(t), sd, 0.1)
	}
}

// The phase drifts by several turns from that at the prior's centre, whose nearest optimum is false.
func TestTheSearchFindsItsOwnStartForAFunction(t *testing.T) {
	if testing.Short() {
		t.Skip("long marches")
	}
	known := pnlib.Equation{Equations: []string{"u_tt + 9*exp(m)*u = 0"}, Domain: pnlib.Time(0, 40), Boundary: pnlib.Sides{"tmin": "u = 1; u_t = 0"}}
	eq := known
	known.Coefficients = pnlib.Coefficients{"m": pnlib.Func("0.5 - t/40")}
	eq.Unknown = pnlib.Priors{"m": pnlib.Field{Space: pnlib.Splines(3, 2), Smoothness: 1.5, Amplitude: 0.4}}
	random := rand.New(rand.NewPCG(1, 1))
	data := readingsOf(t, known.Solution(pnlib.Goal{}).MAP(), 0.05, random, uniformPoints(random, 200, 40))
	m := eq.Posterior(data, pnlib.Prior{}).Of("m")
	for _, at := range []float64{5, 20, 35} {
		wantWithin(t, "m", sure(m.At(at).Mean())(t), 0.5-at/40, min(0.02, 4*sure(m.At(at).SD())(t)))
	}
	// The numbers still get starts of their own.
	eq.Boundary, eq.Unknown["a"] = pnlib.Sides{"tmin": "u = a^2; u_t = 0"}, pnlib.Normal(0.9, 3)
	if weights := sure(eq.Posterior(data, pnlib.Prior{}).Laplace().Modes())(t); len(weights) != 2 {
		t.Errorf("a = ±1 has the modes %v", weights)
	}
}
