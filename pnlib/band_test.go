package pnlib_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/pnlab/pnlab/pnlib"
)

// twoSines is u = a·sin πx + b·sin 2πx with a and b standard normal: its one observation says nothing.
func twoSines() (pnlib.Equation, pnlib.Prior, pnlib.Posterior) {
	eq, prior := onInterval("u"), pnlib.Prior{Space: pnlib.Eigenbasis(1), Amplitude: math.Sqrt(0.5), Smoothness: pnlib.Zero}
	return eq, prior, eq.Posterior(pnlib.NewData([]float64{0}, []float64{0.5}).WithSigma(1e9), prior)
}

func TestBandsAreNotMadeOfCoefficientIntervals(t *testing.T) {
	eq, prior, post := twoSines()
	for band, tolerance := range map[*pnlib.Band]float64{new(post.Band(0.95)): 5e-4, new(eq.PriorDraws(prior, 200_000, 1).Band(0.95)): 0.03} {
		wantWithin(t, "the lower edge", sure(band.Lower().At(0.75))(t), -2.400, tolerance)
		wantWithin(t, "the upper edge", sure(band.Upper().At(0.75))(t), 2.400, tolerance)
		if band.Label() != "95% pointwise" {
			t.Error(band.Label())
		}
	}
}

func TestBandsHoldTheirShareOfDraws(t *testing.T) {
	const replicates = 400
	eq, prior, post := twoSines()
	truths, s := eq.PriorDraws(prior, replicates, 2), post.Draws(4000, 3)
	for _, bands := range [][2]pnlib.Band{{post.Band(0.8), post.SimultaneousBand(0.8)},
		{s.Of("exp(u)").Band(0.8), s.Of("exp(u)").SimultaneousBand(0.8)}} {
		var share, whole float64
		for r := range replicates {
			share += sure(bands[0].Coverage(truths.Draw(r)))(t) / replicates
			if sure(bands[1].Covers(truths.Draw(r)))(t) {
				whole += 1.0 / replicates
			}
		}
		wantWithin(t, bands[0].String(), share, 0.8, 0.06)
		wantWithin(t, bands[1].String(), whole, 0.8, 0.06)
	}
}

// The direction of (sin πx, sin 2πx) sweeps an angle of 2·atan 2. By Hotelling's
// tube formula, |u|/sd then exceeds q somewhere with probability (angle/π)·exp(−q²/2) + 2Φ(−q), or slightly less.
func TestSimultaneousBandMatchesTheTubeFormula(t *testing.T) {
	_, _, post := twoSines()
	q := sure(post.SimultaneousBand(0.95).Upper().At(0.5))(t)
	wantWithin(t, "the chance of leaving the band", min(math.Exp(-q*q/2), 2*math.Atan(2)/math.Pi*math.Exp(-q*q/2)+math.Erfc(q/math.Sqrt2)), 0.05, 0.012)
}

func ExamplePosterior_Band() {
	eq := pnlib.Equation{Operator: "-u_xx + u^3", Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet}
	truth := pnlib.Func("sin(pi*x)")
	post := eq.Posterior(eq.Simulate(truth, pnlib.Design{N: 500, Sigma: 1, Seed: 1}), pnlib.Prior{})
	band := post.SimultaneousBand(0.99)
	fmt.Println(band.Label(), pnlib.Must(band.Covers(truth)))
	// Output: 99% simultaneous true
}
