package pnlib_test

import (
	"testing"

	"github.com/pnlab/pnlab/pnlib"
)

// u grows as the exponential of the wind's integral, so many conditioned draws find no λ. The means and deviations
// are from 2,400 draws of NUTS, worth over 1,000, with u in closed form by quadrature.
func TestAWindsCorrectionHasItsTails(t *testing.T) {
	if testing.Short() {
		t.Skip("thousands of solves")
	}
	eq := pnlib.Equation{Equations: []string{"-0.1*u_xx + m*u_x = 1"}, Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet,
		Unknown: pnlib.Priors{"m": pnlib.Field{Space: pnlib.Splines(3, 4), Smoothness: 1.2, Amplitude: 2.4}}}
	data := pnlib.NewData(
		[]float64{0.04, 0.19, 0.64, 1.62, 5.72, 14.59, 17.5, 22.77, 41.12, 42.01, 44.17, 45.57, 47.14, 47.89, 47.58, 47.57, 47.14, 46.36, 27.66, 27.22},
		[]float64{0.028, 0.134, 0.144, 0.203, 0.262, 0.303, 0.312, 0.33, 0.403, 0.409, 0.423, 0.453, 0.512, 0.538, 0.55, 0.754, 0.788, 0.828, 0.949, 0.95})
	e := sure(eq.Posterior(data.WithSigma(0.25), pnlib.Prior{}).Of("m").Estimates(nil, []float64{0.05, 0.35, 0.55, 0.65, 0.75}))(t)
	means, sds := []float64{2.69, -0.547, -2.747, -0.093, 2.856}, []float64{2.71, 0.118, 0.513, 0.83, 0.678}
	// The correction is worth about 500 draws, so these bounds are about three standard errors.
	for i, sd := range sds {
		expectRatio(t, "the sd", e.SD[i], sd, 0.13)
		wantWithin(t, "the mean", e.Mean[i], means[i], 0.18*sd)
	}
}

// Draws pass between the modes of either sign, and conditioned ones miss the m that change their sign.
// The evidence and the deviations are from 2 million weighted draws of the prior, with Green's function for u.
func TestTwoModesOfAFunctionCountTheirMassOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("thousands of solves")
	}
	eq := pnlib.Equation{Equations: []string{"-u_xx = 8*m^2"}, Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet,
		Unknown: pnlib.Priors{"m": pnlib.Field{Space: pnlib.Splines(3, 3), Smoothness: 1.5, Amplitude: 0.7}}}
	post := eq.Posterior(pnlib.NewData([]float64{1.1, 1.9, 1.3}, []float64{0.2, 0.5, 0.8}).WithSigma(0.3), pnlib.Prior{})
	wantWithin(t, "the log evidence", sure(post.Summary())(t).LogEvidence, -1.925, 0.2)
	sds := sure(post.Of("m").SD().Values([]float64{0.05, 0.15, 0.25, 0.55, 0.85}))(t)
	for i, sd := range []float64{1.916, 1.127, 1.207, 1.352, 1.334} {
		expectRatio(t, "the sd", sds[i], sd, 0.08)
	}
}
