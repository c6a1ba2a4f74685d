// Collocation measures noise-free solves against known solutions.
package main

import (
	"fmt"
	"log"
	"math"
	"os"
	"time"

	"github.com/pnlab/pnlab/pnlib"
)

// series returns u = Σ_{k≤600} sin(kπx)·sin(kπy)/k⁶ and −Δu + u³.
func series(x, y float64) (u, f float64) {
	for k := 600.0; k >= 1; k-- {
		term := math.Sin(k*math.Pi*x) * math.Sin(k*math.Pi*y) / (k * k * k * k * k * k)
		u, f = u+term, f+2*k*k*math.Pi*math.Pi*term
	}
	return u, f + u*u*u
}

const viscosity = 0.02

// coleHopf solves Burgers' equation from −sin πx, by the trapezoidal rule on the heat kernel.
func coleHopf(x, t float64) float64 {
	var top, bottom float64
	for z := -12.0; z <= 12; z += 0.05 {
		y := math.Pi * (x - math.Sqrt(4*viscosity*t)*z)
		weight := math.Exp(-z*z - math.Cos(y)/(2*math.Pi*viscosity))
		top, bottom = top-math.Sin(y)*weight, bottom+weight
	}
	return top / bottom
}

func report(name string, post pnlib.Posterior, truth pnlib.Function, grid [][]float64) {
	rms := func(f pnlib.Function) (sum float64) {
		for _, v := range pnlib.Must(f.Values(grid...)) {
			sum += v * v
		}
		return math.Sqrt(sum / float64(len(grid[0])))
	}
	s, err := post.Summary()
	if err != nil {
		fmt.Printf("| %s | %v |\n", name, err)
		return
	}
	fmt.Printf("| %s | %d | %v | %d | %.1e | %.1e | %v |\n", name, s.Degree, s.Level, s.N, rms(post.MAP().Minus(truth)), rms(post.SD()),
		time.Duration(s.Seconds*1e9).Round(time.Millisecond))
}

func main() {
	if err := os.Setenv("PNLAB_CACHE", "off"); err != nil {
		log.Fatal(err)
	}
	fmt.Println("| Problem | Degree | Level | N | RMS error | RMS sd | Time |\n|---|---|---|---|---|---|---|")
	eq := pnlib.Semilinear(1, "u^3", pnlib.UnitSquare, pnlib.Dirichlet)
	u := pnlib.Func(func(x, y float64) float64 { u, _ := series(x, y); return u })
	f := pnlib.Func(func(x, y float64) float64 { _, f := series(x, y); return f })
	grid := pnlib.Must(eq.Domain.Grid(99))
	exact, prior := eq.Observe(f, grid...), pnlib.Prior{Space: pnlib.Splines(5, 5), Smoothness: 2.5, Amplitude: 10}
	for _, sigma := range []float64{1e-3, 1e-10} {
		report(fmt.Sprintf("series, 99×99 grid, σ = %g", sigma), eq.Posterior(exact.WithSigma(sigma), prior), u, grid)
	}
	report("series, 99×99 grid, all left out", eq.Posterior(exact, pnlib.Prior{}), u, grid)
	report("series, Solve to 1e-8", eq.Solve(f, pnlib.Goal{Accuracy: 1e-8}), u, grid)

	burgers := pnlib.Equation{Operator: "u_t + u*u_x - nu*u_xx", Params: pnlib.Params{"nu": viscosity},
		Domain: pnlib.Interval(-1, 1).Time(0, 1), Boundary: pnlib.Dirichlet, Values: pnlib.Func("-sin(pi*x)")}
	zero, grid := pnlib.Func("0"), pnlib.Must(burgers.Domain.Grid(99))
	report("Burgers, Solve to 2e-4", burgers.Solve(zero, pnlib.Goal{Accuracy: 2e-4}), pnlib.Func(coleHopf), grid)
	exact = burgers.Observe(zero, pnlib.Must(burgers.Domain.Grid(299))...).WithSigma(1e-3)
	prior = pnlib.Prior{Space: pnlib.Splines(5, 7, 4), Smoothness: 1, Amplitude: 10}
	report("Burgers, 299×299 grid, σ = 0.001", burgers.Posterior(exact, prior), pnlib.Func(coleHopf), grid)
}
