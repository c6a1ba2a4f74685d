package pnlib_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/pnlab/pnlab/pnlib"
)

var (
	poissonLine = pnlib.Equation{Operator: "-u_xx", Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet}
	cubicLine   = pnlib.Semilinear(0.1, "u^3", pnlib.UnitInterval, pnlib.Dirichlet)
)

func TestLimitOfPoisson(t *testing.T) {
	// The law is σ times Green's function applied to white noise.
	limit := poissonLine.Limit(pnlib.Func("0"), pnlib.Design{Sigma: 2})
	expectRatio(t, "the sd", sure(limit.SD().At(0.3))(t), 2*0.3*0.7/math.Sqrt(3), 1e-6)
	expectRatio(t, "the size in L²", sure(limit.Size(pnlib.L2))(t), 2/math.Sqrt(90), 1e-6)
	expectRatio(t, "the size in H¹", sure(limit.Size(pnlib.H(1)))(t), 2*math.Sqrt(1.0/90+1.0/6), 1e-4)
	expectRatio(t, "the sd of ∫u", sure(limit.DeltaSD(pnlib.Integral("u")))(t), 2/math.Sqrt(120), 1e-6)
	coarse, product := limit.In(pnlib.Splines(3, 3)), 0.0
	for seed := range uint64(1000) {
		v := sure(coarse.Draw(seed).Values([]float64{0.25, 0.75}))(t)
		product += v[0] * v[1] / 1000
	}
	expectRatio(t, "the covariance of draws", product, 4*7.0/768, 0.15)
}

func TestLimitOnTheDisc(t *testing.T) {
	eq := pnlib.Equation{Operator: "-lap(u)", Domain: pnlib.UnitDisc, Boundary: pnlib.Dirichlet, Values: pnlib.Func("x")}
	for _, space := range []pnlib.Space{pnlib.Splines(3, 4), pnlib.Eigenbasis(3)} {
		// At the centre the variance is π·∫(log r/2π)² = 1/8, and the integral's is π·∫((1 − r²)/4)².
		limit := eq.Limit(pnlib.Func("x"), pnlib.Design{Sigma: 1}).In(space)
		expectRatio(t, "the sd at the centre", sure(limit.SD().At(0, 0))(t), math.Sqrt(1.0/8), 0.01)
		expectRatio(t, "the sd of ∫u", sure(limit.DeltaSD(pnlib.Integral("u")))(t), math.Pi/math.Sqrt(48), 1e-3)
	}
}

func TestInformationFollowsTheDensity(t *testing.T) {
	limit := cubicLine.Limit(pnlib.Func("1"), pnlib.Design{Sigma: 0.5, Density: pnlib.Func("1 + x^2")}).In(pnlib.Splines(3, 2))
	// DL[1] = 3 and DL[x] = 3x, and p = ¾(1 + x²).
	expectRatio(t, "I(1, x)", sure(limit.Inner(pnlib.Func("1"), pnlib.Func("x")))(t), 4*9*0.75*0.75, 1e-10)
	psi := sure(limit.Basis().Functions(0))(t)
	expectRatio(t, "I(ψ₁, ψ₂)", sure(limit.Information())(t).At(0, 1), sure(limit.Inner(psi[0], psi[1]))(t), 1e-9)
}

func TestBiasIsOrthogonalToTheSpace(t *testing.T) {
	eq := cubicLine
	eq.Values = pnlib.Func("1 + x")
	limit, space := eq.Limit(pnlib.Rough(3), pnlib.Design{Sigma: 1}), pnlib.Splines(3, 2)
	bias := limit.Bias(space)
	for _, psi := range sure(eq.Basis(space).Functions(2))(t) {
		cosine := sure(limit.Inner(bias, psi))(t) / math.Sqrt(sure(limit.Inner(bias, bias))(t)*sure(limit.Inner(psi, psi))(t))
		expectBetween(t, "the cosine", cosine, -1e-6, 1e-6)
	}
}

func TestLocalExpansionsTighten(t *testing.T) {
	truth := pnlib.Rough(3)
	var remainders, hessians [2]float64
	for i, n := range []int{200, 51200} {
		for seed := range uint64(6) {
			design := pnlib.Design{N: n, Sigma: 0.5, Seed: seed}
			limit, data := cubicLine.Limit(truth, design), cubicLine.Simulate(truth, design)
			remainders[i] += math.Abs(sure(limit.LAN(data, pnlib.Func("sin(pi*x)/4")))(t).Remainder)
			hessians[i] += sure(limit.HessianDistance(cubicLine.Posterior(data, pnlib.Prior{Space: pnlib.Splines(3, 2), Smoothness: 1, Amplitude: 10})))(t)
		}
	}
	// On a fixed space both fall as 1/√N, here by 16.
	expectBetween(t, "the fall of the LAN remainder", remainders[0]/remainders[1], 6, 45)
	expectBetween(t, "the fall of H/N − I", hessians[0]/hessians[1], 10, 26)
}

func TestStabilityExposesNullFunctions(t *testing.T) {
	const pi2 = math.Pi * math.Pi
	zero := pnlib.Func("0")
	expectRatio(t, "C for −u″", sure(poissonLine.Stability(zero).Constant())(t), math.Sqrt(1+1/pi2+1/pi2/pi2), 1e-5)
	line, disc := pnlib.UnitInterval, pnlib.UnitDisc
	for _, c := range []struct {
		eq                   pnlib.Equation
		level                int
		identifiable, stable bool
	}{
		{pnlib.Semilinear(1, "", line, pnlib.Neumann), 8, false, false},
		{pnlib.Semilinear(1, "-pi^2*u", line, pnlib.Dirichlet), 8, false, false},
		{pnlib.Semilinear(1, "-pi^2*u", line, pnlib.Dirichlet), 4, false, false},
		{pnlib.Semilinear(1, "-9.8*u", line, pnlib.Dirichlet), 8, true, true},
		{pnlib.Semilinear(1, "u", line, pnlib.Neumann), 8, true, true},
		{pnlib.FourthOrder("", line, pnlib.Clamped), 8, true, true},
		{pnlib.FourthOrder("", line, pnlib.Dirichlet), 8, false, false},
		{pnlib.Semilinear(1, "", disc, pnlib.Dirichlet), 4, true, true},
		{pnlib.FourthOrder("", disc, pnlib.Clamped), 4, true, true},
		{pnlib.Semilinear(1, "", disc, pnlib.Free), 3, false, false},
		{pnlib.Equation{Operator: "u_t - u_xx", Domain: line.Time(0, 1), Boundary: pnlib.Dirichlet}, 4, true, false},
	} {
		space := pnlib.Splines(0, c.level)
		s := c.eq.Stability(zero).In(space)
		exists := c.eq.Limit(zero, pnlib.Design{Sigma: 1}).In(space).Err() == nil
		if sure(s.Identifiable())(t) != c.identifiable || exists != c.identifiable || math.IsInf(sure(s.Constant())(t), 1) == c.stable {
			t.Errorf("%v has a limit law: %v\n%v", c.eq, exists, s)
		}
	}
	weakest := pnlib.Semilinear(1, "-pi^2*u", line, pnlib.Dirichlet).Stability(zero).Weakest()
	expectRatio(t, "the null function's shape", sure(weakest.At(0.25))(t)/sure(weakest.At(0.5))(t), math.Sqrt(0.5), 1e-4)
}

func ExampleEquation_Limit() {
	eq := pnlib.Equation{Operator: "-u_xx", Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet}
	limit := eq.Limit(pnlib.Func("sin(pi*x)"), pnlib.Design{Sigma: 1})
	fmt.Printf("%.4f is 1/√48\n", pnlib.Must(limit.SD().At(0.5)))
	// Output: 0.1443 is 1/√48
}
