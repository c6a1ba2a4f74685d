package pnlib_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/pnlab/pnlab/pnlib"
)

func equation(text string, d pnlib.Domain, b pnlib.Boundary) pnlib.Equation {
	return pnlib.Equation{Equations: []string{text}, Domain: d, Boundary: b}
}

// expectSolution checks that one of the modes is the truth to within three times the accuracy, and within its error bar.
func expectSolution(t *testing.T, eq pnlib.Equation, accuracy float64, truth pnlib.Function) {
	t.Helper()
	if testing.Short() && len(eq.Domain.Axes()) > 1 {
		t.Skip("two dimensions")
	}
	x := pnlib.Must(eq.Domain.Grid([]int{1: 100, 2: 16}[len(eq.Domain.Axes())]))
	want := pnlib.Must(truth.On(eq.Domain).Values(x...))
	e, err := eq.Solution(pnlib.Goal{Accuracy: accuracy}).Estimates(nil, x...)
	if err != nil {
		t.Fatal(err)
	}
	miss := func(m pnlib.ModeEstimates) float64 {
		return floats.Distance(m.MAP, want, 2) / math.Sqrt(float64(len(want)))
	}
	mode, held := slices.MinFunc(e.Modes, func(a, b pnlib.ModeEstimates) int { return int(math.Copysign(1, miss(a)-miss(b))) }), 0
	for i, sd := range mode.LaplaceSD {
		if math.Abs(mode.MAP[i]-want[i]) <= 1.96*sd+accuracy/100 {
			held++
		}
	}
	if !(miss(mode) <= 3*accuracy) || 100*held < 85*len(want) {
		t.Errorf("the error is %.2g, and the error bar holds %d of %d points", miss(mode), held, len(want))
	}
}

// expectValue checks the first mode at a point against a value with some known digits.
func expectValue(t *testing.T, solution pnlib.Posterior, want, tolerance float64, point ...float64) {
	t.Helper()
	if got, err := solution.MAP().At(point...); err != nil || !(math.Abs(got-want) <= tolerance) {
		t.Errorf("the solution at %v is %v, want %v (%v)", point, got, want, err)
	}
}

// burgersFromSine is the solution of viscous Burgers from −sin πx, by the Cole–Hopf transform.
func burgersFromSine(nu float64) pnlib.Function {
	return pnlib.Func(func(x, t float64) float64 {
		var above, below float64
		for s := -14.0; s <= 14; s += 0.02 {
			y := math.Pi * (x - s*math.Sqrt(4*nu*t))
			w := math.Exp(-s*s - math.Cos(y)/(2*math.Pi*nu))
			above, below = above-w*math.Sin(y), below+w
		}
		return above / below
	})
}

func viscousBurgers(nu float64) pnlib.Equation {
	eq := equation("u_t + u*u_x = nu*u_xx", pnlib.Interval(-1, 1).Time(0, 1), pnlib.Sides{"all": pnlib.Dirichlet, "tmin": "u = -sin(pi*x)"})
	eq.Params = pnlib.Params{"nu": nu}
	return eq
}

// The first three are the examples of Chen, Hosseini, Owhadi and Stuart (2021).
func TestPublishedProblems(t *testing.T) {
	t.Run("nonlinear elliptic", func(t *testing.T) {
		truth := pnlib.Func("sin(pi*x)*sin(pi*y) + 4*sin(4*pi*x)*sin(4*pi*y)")
		eq := equation("-lap(u) + u^3 = -lap(g) + g^3", pnlib.UnitSquare, pnlib.Dirichlet)
		eq.Coefficients = pnlib.Coefficients{"g": truth}
		expectSolution(t, eq, 1e-7, truth)
	})
	t.Run("Burgers", func(t *testing.T) { expectSolution(t, viscousBurgers(0.02), 1e-5, burgersFromSine(0.02)) })
	t.Run("eikonal", func(t *testing.T) {
		// v = exp(−u/ε) solves ε²Δv = v, and is 1 on the boundary.
		const eps = 0.1
		expectSolution(t, equation("norm(grad(u))^2 = 1 + 0.1*lap(u)", pnlib.UnitSquare, pnlib.Dirichlet), 1e-5, pnlib.Func(func(x, y float64) float64 {
			v := math.Cosh((x-0.5)/eps) / math.Cosh(0.5/eps)
			for m := math.Pi; m < 1000; m += 2 * math.Pi {
				k := math.Hypot(m, 1/eps)
				v += 4 / m / (eps * k * eps * k) * math.Sin(m*x) * math.Cosh(k*(y-0.5)) / math.Cosh(k/2)
			}
			return -eps * math.Log(v)
		}))
	})
	t.Run("Monge-Ampere", func(t *testing.T) {
		eq := equation("u_xx*u_yy - u_xy^2 = (1 + x^2 + y^2)*exp(x^2 + y^2)", pnlib.UnitDisc, pnlib.Condition("u = exp(0.5)"))
		expectSolution(t, eq, 1e-6, pnlib.Func("exp((x^2 + y^2)/2)"))
	})
}

func TestAJumpHiddenInBoundaryValues(t *testing.T) {
	for name, values := range map[string]pnlib.Function{
		"text": pnlib.Func("100*(1 - sign(x))"),
		"Go":   pnlib.Func(func(x, _ float64) float64 { return map[bool]float64{true: 100}[x == 0] }),
	} {
		t.Run(name, func(t *testing.T) {
			eq := pnlib.Equation{Operator: "u_t - u_xx", Domain: pnlib.UnitInterval.Time(0, 0.5), Boundary: pnlib.Dirichlet, Values: values}
			expectValue(t, eq.Solve(pnlib.Func("0"), pnlib.Goal{Accuracy: 0.01}), 26.2756, 0.03, 0.5, 0.1)
			expectRefusal(t, eq.Check(pnlib.Prior{Space: pnlib.Splines(3, 2), Amplitude: 1}), `xmin: "u = 100"`)
		})
	}
}

func TestAKinkInOmega(t *testing.T) {
	eq := equation("-lap(u) = 1", pnlib.Region("min(1 - x^2, 1 - y^2)", -1, 1, -1, 1), pnlib.Dirichlet)
	expectValue(t, eq.Solution(pnlib.Goal{Accuracy: 1e-6}), 0.294685, 4e-6, 0, 0)
}

func TestAStartIsHonouredAndALimitHasNoSideEffect(t *testing.T) {
	solution := equation("u_xx + exp(u) = 0", pnlib.UnitInterval, pnlib.Dirichlet).Solution(pnlib.Goal{Accuracy: 1e-8})
	expectValue(t, solution.With(pnlib.Solver{Start: pnlib.Func("4*sin(pi*x)")}), 4.091467, 1e-6, 0.5)
	if stated := solution.With(pnlib.Solver{MaxIterations: 500}); len(pnlib.Must(stated.Modes())) != 2 || pnlib.Must(stated.MAP().At(0.5)) != pnlib.Must(solution.MAP().At(0.5)) {
		t.Errorf("stating the default limit changes the result to\n%v", stated)
	}
	steep := equation("-u_xx + u^3 = 1000*sin(pi*x)^3 + 10*pi^2*sin(pi*x)", pnlib.UnitInterval, pnlib.Dirichlet)
	expectRefusal(t, steep.Solution(pnlib.Goal{}).With(pnlib.Solver{MaxIterations: 3}).Err(), "3")
}

func TestEquationsWithoutOneSolutionAreRefused(t *testing.T) {
	for name, eq := range map[string]pnlib.Equation{
		"resonance":     equation("-u_xx - (9*pi)^2*u = 0", pnlib.UnitInterval, pnlib.Dirichlet),
		"any constant":  equation("-u_xx = 0", pnlib.UnitInterval, pnlib.Neumann),
		"one condition": equation("u_xx = 1", pnlib.UnitInterval, pnlib.Sides{"xmin": "u = 0"}),
		"no start":      equation("u_t = -u", pnlib.Time(0, 1), nil),
	} {
		if err := eq.Solution(pnlib.Goal{}).Err(); err == nil || !strings.Contains(err.Error(), "open") {
			t.Errorf("%s: %v", name, err)
		}
	}
	expectRefusal(t, equation("u_x = 1", pnlib.UnitInterval, pnlib.Dirichlet).Solution(pnlib.Goal{}).Err(), "conflict")
	expectSolution(t, equation("u_x = 1", pnlib.UnitInterval, pnlib.Condition("u = x")), 1e-9, pnlib.Func("x"))
}

func TestNoFalseVerdict(t *testing.T) {
	oscillator := equation("u_tt - 2*(1 - u^2)*u_t + u = 0", pnlib.Time(0, 20), pnlib.Sides{"tmin": "u = 2; u_t = 0"})
	expectValue(t, oscillator.Solution(pnlib.Goal{Accuracy: 1e-6}), -1.72830793, 1e-5, 20)
	offset := equation("u_xx = sinh(u - 300) - sinh(sin(25*x)) - 625*sin(25*x)", pnlib.UnitInterval, pnlib.Condition("u_n + 2*u = dn(sin(25*x)) + 2*sin(25*x) + 600"))
	expectSolution(t, offset, 1e-7, pnlib.Func("300 + sin(25*x)"))
	for _, nu := range []float64{0.018, 0.019, 0.01 / math.Pi} {
		expectSolution(t, viscousBurgers(nu), 1e-3, burgersFromSine(nu))
	}
}

func TestJumps(t *testing.T) {
	for name, c := range map[string]struct {
		eq    pnlib.Equation
		truth string
	}{
		"point load": {equation("-u_xx = dx(sign(x - 0.3))/2", pnlib.UnitInterval, pnlib.Dirichlet), "min(0.7*x, 0.3*(1 - x))"},
		"impulse":    {equation("u_t + u = dt(sign(t - 1))/2", pnlib.Time(0, 3), pnlib.Sides{"tmin": "u = 0"}), "(1 + sign(t - 1))/2*exp(1 - t)"},
		"a side along a jump": {equation("div((2 + sign(x - 1))*grad(u)) = 0", pnlib.Polygon(0, 0, 2, 0, 2, 1, 1, 1, 1, 2, 0, 2),
			pnlib.Sides{"all": "u = min(3*(x - 1), x - 1)", "edge4": "(2 + sign(x - 1))*u_n = 3"}), "min(3*(x - 1), x - 1)"},
		"layers": {equation("div((2 + sign(y - 0.4))*grad(u)) = 0", pnlib.UnitSquare, pnlib.Condition("u = x + min(3*(y - 0.4), y - 0.4)")),
			"x + min(3*(y - 0.4), y - 0.4)"},
		"a ratio":      {equation("dx((2 + abs(x - 0.5)/(x - 0.5))*u_x) = 0", pnlib.UnitInterval, pnlib.Condition("u = x")), "min(1.5*x, 0.5 + x/2)"},
		"a thin front": {equation("dx((2 + tanh((x - 0.37)/1e-9))*u_x) = 0", pnlib.UnitInterval, pnlib.Condition("u = x")), "min(x, 0.37 + (x - 0.37)/3)/0.58"},
		"periodic":     {equation("dx((2 + sign(x - 0.5))*(u_x + 1)) = u - min(x, 1 - x)/2", pnlib.UnitInterval, pnlib.Periodic), "min(x, 1 - x)/2"},
	} {
		t.Run(name, func(t *testing.T) { expectSolution(t, c.eq, 1e-7, pnlib.Func(c.truth)) })
	}
	expectRefusal(t, equation("div((2 + sign(x - y))*grad(u)) = 1", pnlib.UnitSquare, pnlib.Dirichlet).Err(), "not along a coordinate line")
	expectRefusal(t, equation("lap(u) = dx(sign(x - 0.3))*dy(sign(y - 0.2))", pnlib.UnitSquare, pnlib.Dirichlet).Err(), "single point")
	for _, jump := range []float64{0, 0.05} {
		coded := equation("div(a*grad(u)) = 1", pnlib.UnitSquare, pnlib.Dirichlet)
		coded.Coefficients = pnlib.Coefficients{"a": pnlib.Func(func(x, y float64) float64 {
			return 3 + math.Sin(9*x) + math.Tanh(300*(y-0.6)) + math.Copysign(jump, x-0.3)
		})}
		if err := coded.Err(); (err != nil) != (jump > 0) {
			t.Errorf("a Go function with a jump of %v: %v", jump, err)
		}
	}
	coupled := pnlib.Equation{States: []string{"u", "v"}, Equations: []string{"dx((2 + sign(x - 0.5))*u_x) = 0", "v_xx = u_xx"}, Domain: pnlib.UnitInterval}
	expectRefusal(t, coupled.Err(), "couple several states")
}

// Kellogg's solution on a chequerboard of conductivities 5 and 1 varies as r^0.535 at its centre.
func TestJumpsThatCross(t *testing.T) {
	const angle = "atan2(abs(x) - abs(y), abs(x) + abs(y))"
	truth := strings.ReplaceAll("(x^2 + y^2)^(L/2)*((sign(x) + sign(y))*cos(L*"+angle+") + (sign(x) - sign(y))*sqrt(5)*sin(L*"+angle+"))/2",
		"L", "(4/pi*atan(1/sqrt(5)))")
	expectSolution(t, equation("div((3 + 2*sign(x)*sign(y))*grad(u)) = 0", pnlib.Box(-1, 1, -1, 1), pnlib.Condition("u = "+truth)), 1e-5, pnlib.Func(truth))
}

func TestJumpsWithNoValueAreRefused(t *testing.T) {
	for _, load := range []string{"dxy(sign(x - 0.3)*sign(y - 0.2))", "dx(dy(sign(x - 0.3)*sign(y - 0.2)))"} {
		expectRefusal(t, equation("-lap(u) = "+load, pnlib.UnitSquare, pnlib.Dirichlet).Solution(pnlib.Goal{}).Err(), "single point")
	}
	onSide := equation("dx((2 + sign(x))*u_x) = 0", pnlib.UnitInterval, pnlib.Sides{"xmin": "(2 + sign(x))*u_x = 3", "xmax": "u = 1"})
	expectRefusal(t, onSide.Solution(pnlib.Goal{}).Err(), "exactly on this side")
}
