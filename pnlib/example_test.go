package pnlib_test

import (
	"fmt"
	"math"

	"github.com/pnlab/pnlab/pnlib"
)

// Recover u from noisy values of −0.1Δu + u³. In a notebook, Show(post.Plot(truth)) draws the paper's Figure 1.
func Example() {
	eq := pnlib.Equation{Operator: "-0.1*lap(u) + u^3", Domain: pnlib.UnitSquare, Boundary: pnlib.Dirichlet}
	truth := pnlib.Func("sin(pi*x)*sin(2*pi*y)*exp(x)")
	data := eq.Simulate(truth, pnlib.Design{N: 2000, Sigma: 0.5, Seed: 1})
	post := eq.Posterior(data, pnlib.Prior{Space: pnlib.Splines(3, 4), Smoothness: 1.25})

	fmt.Printf("estimate %.3f ± %.3f\n", pnlib.Must(post.MAP().At(0.5, 0.25)), pnlib.Must(post.SD().At(0.5, 0.25)))
	fmt.Printf("truth    %.3f\n", pnlib.Must(truth.At(0.5, 0.25)))
	// Output:
	// estimate 1.647 ± 0.004
	// truth    1.649
}

func ExampleEquation() {
	eq := pnlib.Equation{
		Operator:     "-div(a*grad(u)) + kappa*u^3",
		Params:       pnlib.Params{"kappa": 2},
		Coefficients: pnlib.Coefficients{"a": pnlib.Func("1 + x")},
		Domain:       pnlib.UnitInterval,
		Boundary:     pnlib.Sides{"xmin": pnlib.Dirichlet, "xmax": pnlib.Neumann},
	}
	f := eq.Apply(pnlib.Func("x*(2 - x)")) // 4x + 2u³
	fmt.Printf("order %d, and f(1) = %.4g\n", pnlib.Must(eq.Order()), pnlib.Must(f.At(1)))
	// Output: order 2, and f(1) = 6
}

func ExampleEquation_Err() {
	eq := pnlib.Equation{Operator: "-lap(u) + sine(u)", Domain: pnlib.UnitSquare, Boundary: pnlib.Dirichlet}
	fmt.Println(eq.Err())
	// Output:
	// the operator: unknown name "sine"; did you mean sin? (column 11)
	//     -lap(u) + sine(u)
	//               ^
}

// With an empty prior and no σ, the data choose everything.
func ExampleEquation_Posterior() {
	eq := pnlib.Semilinear(0.1, "u^3", pnlib.UnitInterval, pnlib.Dirichlet)
	data := eq.Simulate(pnlib.Func("sin(2*pi*x)"), pnlib.Design{N: 3000, Sigma: 0.2, Seed: 1}).WithoutSigma()
	summary := pnlib.Must(eq.Posterior(data, pnlib.Prior{}).Summary())
	fmt.Printf("%v; σ = %.1f\n", summary.Chosen, summary.Sigma)
	// Output: [amplitude level sigma smoothness]; σ = 0.2
}

// The solution of −u″ + u = 1 with Dirichlet ends is 1 − cosh(x − ½)/cosh ½.
func ExampleEquation_Solve() {
	eq := pnlib.Semilinear(1, "u", pnlib.UnitInterval, pnlib.Dirichlet)
	u := eq.Solve(pnlib.Func("1"), pnlib.Goal{Accuracy: 1e-9}).MAP()
	fmt.Printf("%.7f\n%.7f\n", pnlib.Must(u.At(0.5)), 1-1/math.Cosh(0.5))
	// Output:
	// 0.1131811
	// 0.1131811
}

// −u″ − π²u sends sin πx to zero.
func ExampleEquation_Stability() {
	for _, tau := range []string{"u", "-pi^2*u"} {
		stability := pnlib.Semilinear(1, tau, pnlib.UnitInterval, pnlib.Dirichlet).Stability(pnlib.Func("0"))
		fmt.Println(tau, pnlib.Must(stability.Identifiable()))
	}
	// Output:
	// u true
	// -pi^2*u false
}

// These are values of −u″ = 2, whose solution is x(1 − x).
func ExampleNewData() {
	eq := pnlib.Equation{Operator: "-u_xx", Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet}
	data := pnlib.NewData([]float64{2.01, 1.98, 2.02, 1.99}, []float64{0.2, 0.4, 0.6, 0.8}).WithSigma(0.02)
	post := eq.Posterior(data, pnlib.Prior{Space: pnlib.Splines(3, 0), Smoothness: 1, Amplitude: 10})
	fmt.Printf("u(0.5) = %.3f ± %.3f\n", pnlib.Must(post.MAP().At(0.5)), pnlib.Must(post.SD().At(0.5)))
	// Output: u(0.5) = 0.250 ± 0.001
}

func ExampleSplines() {
	eq := pnlib.Semilinear(1, "u", pnlib.UnitSquare, pnlib.Dirichlet)
	fmt.Println(pnlib.Must(eq.Basis(pnlib.Splines(3, 4)).Dim()), pnlib.Must(eq.Basis(pnlib.Splines(3, 4, 2)).Dim()))
	// Output: 289 85
}

// The true u′(0.5) is −2π.
func ExamplePosterior_Of() {
	eq := pnlib.Semilinear(0.1, "u^3", pnlib.UnitInterval, pnlib.Dirichlet)
	data := eq.Simulate(pnlib.Func("sin(2*pi*x)"), pnlib.Design{N: 20000, Sigma: 0.1, Seed: 1})
	slope := eq.Posterior(data, pnlib.Prior{Space: pnlib.Splines(3, 5), Smoothness: 1, Amplitude: 10}).Of("u_x")
	fmt.Printf("%.1f\n", pnlib.Must(slope.MAP().At(0.5)))
	// Output: -6.3
}

// Outside a notebook, Show prints a figure's text alternative.
func ExampleChart() {
	curve := pnlib.Tabulate("1/N", []int{10, 100, 1000}, func(n int) float64 { return 1 / float64(n) })
	pnlib.Show(pnlib.Chart{XLabel: "N", YLabel: "error", LogX: true, LogY: true}.Plot(curve))
	pnlib.Showf("slope %.2f", curve.Slope())
	// Output:
	// Plot of error (logarithmic, from 0.001 to 0.1) against N (logarithmic, from 10 to 1000), showing 1/N.
	// slope -1.00
}

func ExampleExplore() {
	pnlib.Show(pnlib.Explore("a", []float64{0.5, 1, 2}, func(a float64) pnlib.Figure {
		return pnlib.Func("x").Times(a).Named("ax").On(pnlib.UnitInterval).Plot()
	}))
	// Output: Slider over a = 0.5, 1, 2. At 0.5: Plot of values (from 0 to 0.5) against x (from 0 to 1), showing ax.
}

func ExampleClaim() {
	area := pnlib.Must(pnlib.Func("1").On(pnlib.UnitDisc).Integral())
	pnlib.Claim(math.Abs(area-math.Pi) < 1e-6, "the disc has area %.5f", area)
	// Output: ✓ the disc has area 3.14159
}
