package pnlib_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/pnlab/pnlab/pnlib"
)

// The references come from importance sampling in NumPy, of a closed form or of Runge–Kutta steps, and are worth over 9,000 draws.
func TestBentPosteriorsOfNumbers(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for name, c := range map[string]struct {
		eq                     pnlib.Equation
		y                      []float64
		first, last, sigma, at float64
		of                     string
		mean, sd, logEvidence  float64
	}{
		"a narrow ridge": {
			eq: pnlib.Equation{Equations: []string{"u_t = -V*u/(K + u)"}, Domain: pnlib.Time(0, 10), Boundary: pnlib.Sides{"tmin": "u = s0"},
				Unknown: pnlib.Priors{"V": pnlib.LogNormal(0, 1.5), "K": pnlib.LogNormal(0, 2), "s0": pnlib.Normal(5, 1)}},
			y:     []float64{4.5164, 3.8654, 3.5081, 3.1385, 2.4012, 2.0931, 2.1588, 1.6823, 1.1944, 1.1093, 0.9186, 0.6829},
			first: 10. / 12, last: 10, sigma: 0.15, of: "log(V)", mean: 0.275, sd: 0.515, logEvidence: 0.05,
		},
		"a layer that the draws sharpen": {
			eq: pnlib.Equation{Equations: []string{"v*u_x = D*u_xx"}, Domain: pnlib.UnitInterval, Boundary: pnlib.Sides{"xmin": "u = 0", "xmax": "u = g"},
				Unknown: pnlib.Priors{"v": pnlib.LogNormal(0, 1), "D": pnlib.LogNormal(-3, 1.5), "g": pnlib.Normal(1, 0.3)}},
			y:     []float64{0.0134, -0.0141, 0.0097, 0.0234, -0.0442, -0.0336, 0.0442, 0.0064, -0.0399, -0.0065, 0.0518, 0.5785},
			first: 0.5, last: 0.99, sigma: 0.03, of: "u", at: 0.9, mean: 0.00438, sd: 0.00416, logEvidence: 22.67,
		},
	} {
		t.Run(name, func(t *testing.T) {
			data := pnlib.NewData(c.y, floats.Span(make([]float64, len(c.y)), c.first, c.last)).WithSigma(c.sigma)
			post, path := c.eq.Posterior(data, pnlib.Prior{}), filepath.Join(t.TempDir(), "post.npz")
			law := post.Of(c.of).At(c.at)
			wantWithin(t, "the mean", sure(law.Mean())(t), c.mean, 0.15*c.sd)
			expectRatio(t, "the sd", sure(law.SD())(t), c.sd, 0.15)
			wantWithin(t, "the log evidence", sure(post.Summary())(t).LogEvidence, c.logEvidence, 0.1)
			if err := post.Save(path); err != nil {
				t.Fatal(err)
			}
			expectRatio(t, "the reopened sd", sure(pnlib.OpenPosterior(path).Of(c.of).At(c.at).SD())(t), sure(law.SD())(t), 1e-9)
		})
	}
}

// The readings' derivative in the time of a switch is 0.
func TestOnlyAnUndeterminedNumberIsCalledSo(t *testing.T) {
	eq := pnlib.Equation{Equations: []string{"u_t = 1 + sign(t - on)", "v_t = idle"}, States: []string{"u", "v"}, Domain: pnlib.Time(0, 4),
		Boundary: pnlib.Sides{"tmin": "u = 0; v = 1"}, Unknown: pnlib.Priors{"on": pnlib.Uniform(0, 4), "idle": pnlib.Normal(0, 1)}}
	post := eq.Posterior(pnlib.NewData([]float64{0, 1, 3}, []float64{1, 2.5, 3.5}).Of("u").WithSigma(0.05), pnlib.Prior{}).Laplace()
	if notes := fmt.Sprint(sure(post.Summary())(t).Notes); !strings.Contains(notes, "determine idle") || strings.Contains(notes, "determine on") {
		t.Error(notes)
	}
}

// Precise readings see levels of c whose effect on u is a thousandth of the first's.
func TestAFieldsDerivativesAreResolved(t *testing.T) {
	if testing.Short() {
		t.Skip("thousands of solves")
	}
	eq := pnlib.Equation{Equations: []string{"-u_xx + c*u = 10"}, Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet, Values: pnlib.Func("2 + sin(2*x)"),
		Unknown: pnlib.Priors{"c": pnlib.Field{Space: pnlib.Splines(3, 5), Smoothness: 0.8, Amplitude: 2}}}
	random, x := rand.New(rand.NewPCG(1, 1)), []float64{0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8}
	post := eq.Posterior(readingsOf(t, pnlib.Func("2 + sin(2*x)").On(eq), 0.003, random, uniformPoints(random, 25, 1)).WithSigma(0.003), pnlib.Prior{}).Of("c")
	sample := post.Sample(pnlib.Sampler{Draws: 1000})
	means, sds := sure(sample.Mean().Values(x))(t), sure(sample.SD().Values(x))(t)
	for i, sd := range sure(post.SD().Values(x))(t) {
		expectRatio(t, "the sd", sd, sds[i], 0.12)
		wantWithin(t, "the mean", sure(post.Mean().At(x[i]))(t), means[i], 0.18*sd)
	}
}

// The equation also has a negative solution, which the readings rule out. With |u| in it, it has none.
func TestASolutionThatIsRuledOutChangesNothing(t *testing.T) {
	var evidences []float64
	for _, text := range []string{"u_xx = m*u^4", "u_xx = m*u^3*abs(u)"} {
		eq := pnlib.Equation{Equations: []string{text}, Domain: pnlib.UnitInterval, Boundary: pnlib.Sides{"xmin": "u = T", "xmax": pnlib.Neumann},
			Unknown: pnlib.Priors{"m": pnlib.LogNormal(0, 1), "T": pnlib.Normal(1, 0.2)}}
		post := eq.Posterior(pnlib.NewData([]float64{0.93, 0.82, 0.75, 0.7}, []float64{0.1, 0.3, 0.6, 0.9}).WithSigma(0.01), pnlib.Prior{}).Laplace()
		if modes := sure(post.Modes())(t); len(modes) != 1 {
			t.Errorf("%s has the modes %v", text, modes)
		}
		evidences = append(evidences, sure(post.Summary())(t).LogEvidence)
	}
	wantWithin(t, "the log evidence", evidences[0], evidences[1], 0.05)
}
