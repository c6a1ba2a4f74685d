package pnlib_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/pnlab/pnlab/pnlib"
)

// tally returns the share of 95% intervals that hold the truth, and the mean of their variances, at some points over many data sets.
func tally(t *testing.T, sets uint64, truth pnlib.Function, x [][]float64, fit func(seed uint64) pnlib.Posterior) (coverage float64, variances []float64) {
	t.Helper()
	variances = make([]float64, len(x[0]))
	for seed := range sets {
		e := sure(fit(seed).Estimates(nil, x...))(t)
		for i, v := range sure(truth.Values(x...))(t) {
			if variances[i] += e.SD[i] * e.SD[i] / float64(sets); e.Lower[i] <= v && v <= e.Upper[i] {
				coverage += 1 / float64(sets) / float64(len(variances))
			}
		}
	}
	return coverage, variances
}

// The limit law's variance at x is σ²/N · ∫G(x, y)² dy, with G the Green's function.
func TestDefaultBandsHaveTheLimitLawsWidth(t *testing.T) {
	if testing.Short() {
		t.Skip("many replicates")
	}
	const n, sigma = 500, 0.5
	helmholtz := func(c float64) func(x float64) float64 {
		return func(x float64) (sum float64) {
			for k := 1.0; k < 500; k++ {
				sum += 2 * math.Pow(math.Sin(k*math.Pi*x)/(k*k*math.Pi*math.Pi-c), 2)
			}
			return sum
		}
	}
	growth := pnlib.Equation{Operator: "u_x - 10*u", Domain: pnlib.UnitInterval, Boundary: pnlib.Sides{"xmin": "u = 0.001", "xmax": pnlib.Free}}
	for name, c := range map[string]struct {
		eq      pnlib.Equation
		truth   string
		prior   pnlib.Prior
		squares func(x float64) float64
	}{
		"faint":             {onInterval("-u_xx"), "0.004*sin(pi*x)", pnlib.Prior{}, helmholtz(0)},
		"near resonance":    {onInterval("-u_xx - 9.8*u"), "sin(pi*x)", pnlib.Prior{}, helmholtz(9.8)},
		"a high resonance":  {onInterval("-u_xx - 799*u"), "0.1*sin(9*pi*x)", pnlib.Prior{}, helmholtz(799)},
		"level, smoothness": {onInterval("-u_xx - 799*u"), "0.1*sin(9*pi*x)", pnlib.Prior{Space: pnlib.Splines(3, 1), Smoothness: 4}, helmholtz(799)},
		"growth":            {growth, "0.001*exp(10*x)", pnlib.Prior{}, func(x float64) float64 { return math.Expm1(20*x) / 20 }},
		"layer":             {onInterval("-0.001*u_xx + u_x"), "x - exp(1000*(x - 1))", pnlib.Prior{}, func(x float64) float64 { return x }},
	} {
		t.Run(name, func(t *testing.T) {
			truth, x := pnlib.Func(c.truth).On(c.eq), []float64{0.17, 0.5, 0.83}
			coverage, variances := tally(t, 60, truth, [][]float64{x}, func(seed uint64) pnlib.Posterior {
				return c.eq.Posterior(c.eq.Simulate(truth, pnlib.Design{N: n, Sigma: sigma, Seed: seed}).WithoutSigma(), c.prior)
			})
			expectBetween(t, "the coverage", coverage, 0.85, 1) // a true 95% falls below once in a thousand times
			for i, v := range variances {
				expectBetween(t, fmt.Sprint("the sd over the limit law's at ", x[i]), math.Sqrt(v/(sigma*sigma/n*c.squares(x[i]))), 0.93, 1.3)
			}
		})
	}
}

func TestEachAxisGetsItsOwnResolution(t *testing.T) {
	eq := pnlib.Equation{Operator: "u_t - u_xx", Domain: pnlib.UnitInterval.Time(0, 14), Boundary: pnlib.Dirichlet}
	truth := pnlib.Func("sin(pi*x)*sin(2*pi*t)")
	post := eq.Posterior(eq.Simulate(truth, pnlib.Design{N: 1000, Sigma: 0.5, Seed: 1}).WithoutSigma(), pnlib.Prior{})
	s := sure(post.Summary())(t)
	if s.Level[1] < s.Level[0]+3 || !sure(post.CheckResiduals())(t).OK() {
		t.Errorf("the fit is\n%v", post)
	}
	expectRatio(t, "σ", s.Sigma, 0.5, 0.1)
	expectBetween(t, "the coverage", sure(post.Band(0.95).Coverage(truth))(t), 0.9, 1)
}

func TestWhatTheDataLeaveOpenIsRefusedUntilReadingsCloseIt(t *testing.T) {
	line := slices.Repeat([]float64{0.5}, 100)
	for name, c := range map[string]struct {
		operator, truth, words string
		domain                 pnlib.Domain
		boundary               pnlib.Condition
		x                      [][]float64
	}{
		"floating":   {"-u_xx", "300 + cos(pi*x)", "a constant", pnlib.UnitInterval, pnlib.Neumann, nil},
		"resonance":  {"-u_xx - pi^2*u", "sin(pi*x) + sin(2*pi*x)", "can be added", pnlib.UnitInterval, pnlib.Dirichlet, nil},
		"free sides": {"-lap(u)", "exp(x)*sin(y) + x^2*y", "too few conditions", pnlib.UnitSquare, pnlib.Free, nil},
		"one line":   {"-lap(u)", "sin(pi*x)*sin(2*pi*y)", "few curves", pnlib.UnitSquare, pnlib.Dirichlet, append(sure(pnlib.UnitInterval.Grid(100))(t), line)},
		"one half":   {"-u_xx", "x^8 - x", "one part", pnlib.UnitInterval, pnlib.Dirichlet, sure(pnlib.Interval(0, 0.5).Grid(100))(t)},
	} {
		t.Run(name, func(t *testing.T) {
			eq, truth := pnlib.Equation{Operator: c.operator, Domain: c.domain, Boundary: c.boundary}, pnlib.Func(c.truth)
			rows := eq.Simulate(truth, pnlib.Design{N: 300, Sigma: 0.5, Seed: 1})
			if c.x != nil {
				rows = eq.Observe(eq.Apply(truth), c.x...).WithSigma(0.5)
			}
			err := eq.Posterior(rows, pnlib.Prior{}).Err()
			if _, open := errors.AsType[*pnlib.OpenError](err); !open || !strings.Contains(err.Error(), c.words) || !strings.Contains(err.Error(), "readings of u") {
				t.Errorf("the error is %v", err)
			}
			post := eq.Posterior(rows.Join(eq.Simulate(truth, pnlib.Design{N: 40, Sigma: 0.02, Seed: 2, Of: "u"})), pnlib.Prior{})
			grid := sure(c.domain.Grid(5))(t)
			sd := sure(post.SD().Values(grid...))(t)
			for i, e := range sure(post.Mean().Minus(truth).Values(grid...))(t) {
				expectBetween(t, "the error in standard deviations", e/sd[i], -4, 4)
			}
			expectBetween(t, "the sd", rms(t, post.SD(), grid), 1e-4, 0.1)
		})
	}
}

func TestATypingSlipIsNamedAndLeftOut(t *testing.T) {
	data := cubic.Simulate(sine.Times(1.2), pnlib.Design{N: 120, Sigma: 0.5, Seed: 1})
	y, x := sure(data.Values())(t), sure(data.Points())(t)[0]
	row := slices.Index(y, slices.Max(y))
	others := pnlib.NewData(slices.Delete(slices.Clone(y), row, row+1), slices.Delete(slices.Clone(x), row, row+1))
	y[row] *= 10
	for _, prepare := range []func(pnlib.Data) pnlib.Data{pnlib.Data.WithoutSigma, func(d pnlib.Data) pnlib.Data { return d.WithSigma(0.5) }} {
		post, clean := cubic.Posterior(prepare(pnlib.NewData(y, x)), pnlib.Prior{}), cubic.Posterior(prepare(others), pnlib.Prior{})
		if !strings.Contains(post.String(), fmt.Sprintf("row %d of the data", row+1)) {
			t.Errorf("row %d is not named in\n%v", row+1, post)
		}
		sd := sure(clean.SD().At(0.5))(t)
		wantWithin(t, "u(0.5)", sure(post.Mean().At(0.5))(t), sure(clean.Mean().At(0.5))(t), sd/10)
		expectRatio(t, "the sd", sure(post.SD().At(0.5))(t), sd, 0.03)
	}
}

func TestBandsFollowNoiseThatVaries(t *testing.T) {
	eq := pnlib.Equation{Operator: "u", Domain: pnlib.UnitInterval, Boundary: pnlib.Free}
	truth, last := pnlib.Func("60*sin(5*x)").On(eq), pnlib.Posterior{}
	coverage, variances := tally(t, 40, truth, [][]float64{{0.1, 0.4, 0.6, 0.9}}, func(seed uint64) pnlib.Posterior {
		errors := eq.Simulate(pnlib.Func("0"), pnlib.Design{N: 133, Sigma: 1, Seed: seed})
		x := sure(errors.Points())(t)
		y := sure(truth.Values(x...))(t)
		for i, z := range sure(errors.Values())(t) {
			y[i] += z * map[bool]float64{true: 1.5, false: 28}[x[0][i] < 0.2]
		}
		last = eq.Posterior(pnlib.NewData(y, x...), pnlib.Prior{})
		return last
	})
	expectBetween(t, "the coverage", coverage, 0.87, 1)
	expectBetween(t, "the sd in the quiet part over that in the noisy", math.Sqrt(variances[0]/variances[2]), 0, 0.3)
	if !strings.Contains(last.String(), "varies over the domain") {
		t.Errorf("the summary is\n%v", last)
	}
}

func TestAnInitialStateThatIsNotTold(t *testing.T) {
	eq := pnlib.Equation{Equations: []string{"u_t = 0.05*u_xx"}, Domain: pnlib.UnitInterval.Time(0, 1), Boundary: pnlib.Dirichlet}
	truth := pnlib.Func("sin(pi*x)*exp(-0.05*pi^2*t) + sin(3*pi*x)*exp(-0.45*pi^2*t)/2").On(eq)
	coverage, _ := tally(t, 20, truth, sure(eq.Domain.Grid(7))(t), func(seed uint64) pnlib.Posterior {
		return eq.Posterior(eq.Simulate(truth, pnlib.Design{N: 30, Sigma: 0.02, Seed: seed, Of: "u"}), pnlib.Prior{})
	})
	expectBetween(t, "the coverage", coverage, 0.9, 1)
}

func TestTheResidualCheckLetsGoodFitsPass(t *testing.T) {
	eq, objections := pnlib.Semilinear(1, "", pnlib.UnitSquare, pnlib.Dirichlet), 0
	for seed := range uint64(40) {
		data := eq.Simulate(pnlib.Func("sin(pi*x)*sin(2*pi*y)"), pnlib.Design{N: 500, Sigma: 1, Seed: seed})
		if seed%2 == 0 {
			data = data.WithoutSigma()
		}
		if !sure(eq.Posterior(data, pnlib.Prior{}).CheckResiduals())(t).OK() {
			objections++
		}
	}
	if objections > 1 {
		t.Errorf("the check objects to %d of 40 good fits", objections)
	}
}

func TestRowsPastedTwiceInAProgramAreRefused(t *testing.T) {
	data := cubic.Simulate(sine, pnlib.Design{N: 60, Sigma: 0.5, Seed: 1})
	y, x := sure(data.Values())(t), sure(data.Points())(t)[0]
	expectRefusal(t, cubic.Posterior(pnlib.NewData(slices.Concat(y, y), slices.Concat(x, x)), pnlib.Prior{}).Err(), "row 61 of the data")
	expectRefusal(t, cubic.Posterior(data.Join(data), pnlib.Prior{}).Err(), "parts 1 and 2")
}
