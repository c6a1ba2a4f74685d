package pnlib_test

import (
	"math"
	"testing"

	"github.com/pnlab/pnlab/pnlib"
)

func rms(t *testing.T, f pnlib.Function, x [][]float64) (sum float64) {
	t.Helper()
	for _, v := range sure(f.Values(x...))(t) {
		sum += v * v
	}
	return math.Sqrt(sum / float64(len(x[0])))
}

func TestSolveMeetsItsGoalWithinItsErrorBar(t *testing.T) {
	heat := pnlib.Equation{Operator: "u_t - 0.1*lap(u)", Domain: pnlib.UnitInterval.Time(0, 1), Boundary: pnlib.Dirichlet, Values: sine}
	for truth, eq := range map[string]pnlib.Equation{
		"sin(5*pi*x)*exp(x)":         cubic,
		"x - exp((x-1)/0.02)":        onInterval("-0.02*u_xx + u_x"),
		"sin(2*pi*x)^2":              pnlib.FourthOrder("u", pnlib.UnitInterval, pnlib.Clamped),
		"sin(pi*x)*exp(-0.1*pi^2*t)": heat,
		"(1-x^2-y^2)*cos(x+y)":       pnlib.NonlinearGradient("sqrt(1 + u_x^2)", pnlib.UnitDisc),
	} {
		u, grid := pnlib.Func(truth), sure(eq.Domain.Grid(19))(t)
		post := eq.Solve(eq.Apply(u), pnlib.Goal{Accuracy: 1e-6})
		expectBetween(t, "the error bar for "+truth, rms(t, post.SD(), grid), rms(t, post.MAP().Minus(u), grid), 1.5e-6)
	}
}

func TestSolveSaysWhyItCannot(t *testing.T) {
	floating, goal := pnlib.Semilinear(1, "", pnlib.UnitInterval, pnlib.Neumann), pnlib.Goal{Accuracy: 1e-4}
	expectRefusal(t, floating.Solve(pnlib.Func("1"), goal).Err(), "singular")
	expectRefusal(t, floating.Solve(pnlib.Func("cos(pi*x)"), goal).Err(), "leaves u open")
	expectRefusal(t, cubic.Solve(sine, pnlib.Goal{Accuracy: 1e-20}).Err(), "ask for less")
	expectRefusal(t, cubic.Solve(sine, pnlib.Goal{Accuracy: -1}).Err(), "must be positive")
}

func TestExactDataWithTinyNoise(t *testing.T) {
	eq, u := pnlib.Semilinear(1, "u^3", pnlib.UnitSquare, pnlib.Dirichlet), pnlib.Func("sin(pi*x)*sin(pi*y) + sin(2*pi*x)*sin(2*pi*y)/64")
	grid := sure(eq.Domain.Grid(49))(t)
	for _, sigma := range []float64{1e-3, 1e-10} {
		post := eq.Posterior(eq.Observe(eq.Apply(u), grid...).WithSigma(sigma), pnlib.Prior{Space: pnlib.Splines(5, 4), Smoothness: 2.5, Amplitude: 10})
		expectBetween(t, "the error", rms(t, post.MAP().Minus(u), grid), 0, 1e-8)
	}
}

func TestBurgersMatchesColeHopf(t *testing.T) {
	const nu = 0.1
	eq := pnlib.Equation{Operator: "u_t + u*u_x - nu*u_xx", Params: pnlib.Params{"nu": nu},
		Domain: pnlib.Interval(-1, 1).Time(0, 1), Boundary: pnlib.Dirichlet, Values: sine.Times(-1)}
	exact := pnlib.Func(func(x, t float64) float64 {
		var top, bottom float64
		for z := -8.0; z <= 8; z += 0.05 {
			y := math.Pi * (x - math.Sqrt(4*nu*t)*z)
			weight := math.Exp(-z*z - math.Cos(y)/(2*math.Pi*nu))
			top, bottom = top-math.Sin(y)*weight, bottom+weight
		}
		return top / bottom
	})
	post := eq.Solve(pnlib.Func("0"), pnlib.Goal{Accuracy: 2e-4})
	expectBetween(t, "the error", rms(t, post.MAP().Minus(exact), sure(eq.Domain.Grid(29))(t)), 0, 2e-4)
}

func TestSolveRefusesAnEquationWithManySolutions(t *testing.T) {
	neumann := pnlib.Equation{Operator: "-u_xx", Domain: pnlib.UnitInterval, Boundary: pnlib.Neumann}
	expectRefusal(t, neumann.Solve(pnlib.Func("cos(pi*x)"), pnlib.Goal{Accuracy: 1e-6}).Err(), "leaves u open")
	expectRefusal(t, onInterval("-u_xx - pi^2*u").Solve(pnlib.Func("sin(2*pi*x)"), pnlib.Goal{Accuracy: 1e-6}).Err(), "leaves u open")
}

func TestSolveSeesASpikeBetweenItsFirstPoints(t *testing.T) {
	eq, u := onInterval("-u_xx"), pnlib.Func("sin(pi*x) + exp(-((x - 0.37)/0.001)^2)")
	for _, accuracy := range []float64{1e-2, 1e-3} { // which is of the mean square, so only the error bar bounds the peak's error
		post := eq.Solve(eq.Apply(u), pnlib.Goal{Accuracy: accuracy})
		peak, sd := sure(post.MAP().At(0.37))(t), sure(post.SD().At(0.37))(t)
		expectBetween(t, "the peak's error", peak-1-math.Sin(0.37*math.Pi), -sd, sd)
		expectBetween(t, "its error bar", sd, 0, 5*accuracy)
	}
}
