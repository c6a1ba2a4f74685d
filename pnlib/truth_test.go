package pnlib_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/pnlab/pnlab/pnlib"
)

func TestRoughIsItsSeries(t *testing.T) {
	truth, square := pnlib.Rough(3).On(pnlib.UnitInterval), 0.0
	for _, x := range []float64{0.013, 0.5, 0.77777} {
		value, curvature := 0.0, 0.0
		for k := 1.0; k <= 1024; k++ {
			term := math.Copysign(math.Pow(k, -3.5), math.Sin(k*k)) * math.Sin(k*math.Pi*x)
			value, curvature = value+term, curvature-term*k*k*math.Pi*math.Pi
		}
		expectRatio(t, "u", sure(truth.At(x))(t), value, 1e-12)
		expectRatio(t, "u_xx", sure(truth.Apply("u_xx").At(x))(t), curvature, 1e-11)
	}
	for k := 1.0; k <= 1024; k++ {
		lambda := k * k * math.Pi * math.Pi
		square += math.Pow(k, -7) * (1 + lambda + lambda*lambda + lambda*lambda*lambda) / 2
	}
	expectRatio(t, "the H³ norm", sure(truth.Norm(pnlib.H(3)))(t), math.Sqrt(square), 1e-6)
}

func TestRoughMeetsEveryCondition(t *testing.T) {
	zero := map[pnlib.Condition][]string{pnlib.Free: nil, pnlib.Dirichlet: {"u"}, pnlib.Neumann: {"u_x"}, pnlib.Clamped: {"u", "u_x"}, pnlib.Hinged: {"u", "u_xx"}}
	lift := pnlib.Func("exp(x)")
	for left := range zero {
		for right := range zero {
			eq := pnlib.Equation{Operator: "u_xx", Domain: pnlib.Interval(-1, 2), Boundary: pnlib.Sides{"xmin": left, "xmax": right}, Values: lift}
			rest := pnlib.Rough(4).On(eq).Minus(lift)
			for x, c := range map[float64]pnlib.Condition{-1: left, 2: right} {
				for _, of := range zero[c] {
					expectBetween(t, fmt.Sprint(of, " at ", x, " for ", left, right), sure(rest.Apply(of).At(x))(t), -1e-11, 1e-11)
				}
			}
			expectBetween(t, "its size", math.Abs(sure(rest.At(0))(t)), 0.05, 2)
		}
	}
	for _, c := range []pnlib.Condition{pnlib.Dirichlet, pnlib.Neumann, pnlib.Clamped} {
		truth := pnlib.Rough(4).On(pnlib.Equation{Operator: "lap(u)", Domain: pnlib.UnitDisc, Boundary: c})
		for _, of := range zero[c] {
			expectBetween(t, fmt.Sprint(of, " on the circle for ", c), sure(truth.Apply(of).At(0.6, 0.8))(t), -1e-12, 1e-12)
		}
	}
}

func ExamplePaperLevel() {
	fmt.Println(pnlib.PaperLevel(4096, 1, 1))
	// Output: 4
}
