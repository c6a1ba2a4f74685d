package pnlib_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/pnlab/pnlab/pnlib"
)

// roughFit returns a posterior for the rough truth, with its limit law.
func roughFit(eq pnlib.Equation, n, level int) (pnlib.Posterior, pnlib.Limit) {
	design := pnlib.Design{N: n, Sigma: 0.5, Seed: 1}
	post := eq.Posterior(eq.Simulate(pnlib.Rough(3), design), pnlib.Prior{Space: pnlib.Splines(3, level), Smoothness: 1, Amplitude: 10})
	return post, eq.Limit(pnlib.Rough(3), design)
}

func TestBoundsEncloseAKnownDistance(t *testing.T) {
	if testing.Short() {
		t.Skip("many replicates")
	}
	// With one basis function, W₁ is the mean gap between sorted draws.
	eq := pnlib.Equation{Operator: "exp(u)", Domain: pnlib.UnitInterval, Boundary: pnlib.Free}
	constants := pnlib.Span(pnlib.Levels(func(int) []pnlib.Function { return []pnlib.Function{pnlib.Func("1")} }), 0)
	post := eq.Posterior(eq.Simulate(pnlib.Func("0"), pnlib.Design{N: 30, Sigma: 1, Seed: 1}), pnlib.Prior{Space: constants, Smoothness: 1, Amplitude: 1})
	const draws = 100_000
	exact := sure(post.Sample(pnlib.Sampler{Draws: draws}).Law(pnlib.ValueAt("u", 0.5)).Values())(t)
	laplace := sure(post.Draws(draws, 1).Law(pnlib.ValueAt("u", 0.5)).Values())(t)
	slices.Sort(exact)
	slices.Sort(laplace)
	distance := 0.0
	for i := range exact {
		distance += math.Sqrt(30) * math.Abs(exact[i]-laplace[i]) / draws
	}
	// In one dimension the bounds nearly meet, so what is left is the error of their 256 draws.
	b := sure(post.Wasserstein(pnlib.L2).Bounds(pnlib.PosteriorLaplace))(t)
	expectRatio(t, "the upper bound", b.Upper, distance, 0.25)
	expectBetween(t, "the lower bound", b.Lower, 0.75*distance, b.Upper)
}

func TestBoundsFallBelowTheFloor(t *testing.T) {
	small, limit := roughFit(cubicLine, 64, 2)
	large, _ := roughFit(cubicLine, 4096, 4)
	for _, norm := range []pnlib.Norm{pnlib.L2, pnlib.H(0.5), pnlib.Sup} {
		before, after := limit.Wasserstein(small, norm), limit.Wasserstein(large, norm)
		for _, pair := range []pnlib.Pair{pnlib.MeanCentred, pnlib.MAPCentred, pnlib.LaplaceLimit, pnlib.PosteriorLaplace} {
			a, b, name := sure(before.Bounds(pair))(t), sure(after.Bounds(pair))(t), fmt.Sprint(pair, " in ", norm)
			expectBetween(t, "the upper bound of "+name, b.Upper, b.Lower, min(a.Upper/2, b.Floor/2))
			expectBetween(t, "the lower bound of "+name, b.Lower, b.Upper/10, b.Upper)
		}
	}
	outside := limit.Wasserstein(large, pnlib.H(2))
	if !strings.Contains(outside.String(), "Outside the theorem") || sure(outside.Bounds(pnlib.MeanCentred))(t).Lower < 10 {
		t.Errorf("in H² the distance must be large and labelled:\n%v", outside)
	}
}

func TestLinearPosteriorIsItsLaplaceApproximation(t *testing.T) {
	post, limit := roughFit(poissonLine, 100, 2)
	expectBetween(t, "the upper bound", sure(post.Wasserstein(pnlib.H(1)).Bounds(pnlib.PosteriorLaplace))(t).Upper, 0, 0)
	_, err := limit.In(pnlib.Splines(3, 2)).Wasserstein(post, pnlib.L2).Table()
	expectRefusal(t, err, "larger")
	_, err = limit.In(pnlib.Eigenbasis(5)).Wasserstein(post, pnlib.L2).Table()
	expectRefusal(t, err, "family")
	_, other := roughFit(pnlib.Semilinear(1, "u", pnlib.UnitInterval, pnlib.Neumann), 100, 2)
	_, err = other.HessianDistance(post)
	expectRefusal(t, err, "boundary conditions")
}

func TestDeltaMethod(t *testing.T) {
	post, limit := roughFit(cubicLine, 4096, 4)
	sample := post.Sample(pnlib.Sampler{})
	for _, d := range []pnlib.Delta{limit.Delta(sample, pnlib.Integral("u_x^2/2 + u^4/4")), limit.Delta(sample, pnlib.Maximum("u")), limit.DeltaFunction(sample, "u^3")} {
		s := sure(d.Summary())(t)
		expectRatio(t, "the posterior's sd", s.PosteriorSD, s.LimitSD, 0.05)
		if expectBetween(t, "W₁", s.W1, 0, 3*s.Floor); d.Plot().Err() != nil {
			t.Error(d.Plot().Err())
		}
	}
	u, sd := sure(pnlib.Rough(3).On(cubicLine).At(0.4))(t), sure(limit.SD().At(0.4))(t)
	own := pnlib.NewFunctional("cube", func(u pnlib.Function) (float64, error) { return u.Apply("u^3").At(0.4) })
	expectRatio(t, "the sd of u³", sure(limit.DeltaSDFunction("u^3").At(0.4))(t), 3*u*u*sd, 1e-9)
	expectRatio(t, "that of Go code", sure(limit.DeltaSD(own))(t), 3*u*u*sd, 1e-6)
}

func TestBallsHoldTheirShare(t *testing.T) {
	post, _ := roughFit(cubicLine, 500, 3)
	fresh := post.Draws(300, 7)
	for _, norm := range []pnlib.Norm{pnlib.H(1), pnlib.H(0.5), pnlib.Sup} {
		ball, inside := post.Ball(norm, 0.8), 0.0
		for i := range 300 {
			if sure(ball.Contains(fresh.Draw(i)))(t) {
				inside++
			}
		}
		expectBetween(t, fmt.Sprint("the share in ", norm), inside/300, 0.73, 0.87)
		expectRatio(t, "the sample's radius", sure(post.Sample(pnlib.Sampler{}).Ball(norm, 0.8).Radius())(t), sure(ball.Radius())(t), 0.06)
	}
	_, err := post.Ball(pnlib.L2, 95).Radius()
	expectRefusal(t, err, "between 0 and 1")
}

func TestErrorsOfAPosterior(t *testing.T) {
	post, _ := roughFit(cubicLine, 500, 3)
	truth := pnlib.Rough(3)
	all, slope := sure(post.Errors(truth).Values())(t), sure(post.Of("u_x").Errors(truth).Values())(t)
	if len(all) != 4 || len(sure(post.Errors(truth).Table())(t).Rows) != 4 {
		t.Fatalf("want L², sup, H¹ and H², but have %v", all)
	}
	expectRatio(t, "the H¹ error", all[2], math.Hypot(all[0], slope[0]), 1e-6)
}

func TestZeroAsymptoticValuesGiveErrors(t *testing.T) {
	for _, value := range []fmt.Stringer{pnlib.Limit{}, pnlib.Limit{}.In(pnlib.Space{}), pnlib.Stability{}, pnlib.Wasserstein{}, pnlib.Delta{}, pnlib.CredibleBall{},
		pnlib.Errors{}, pnlib.StudyResult{}, pnlib.Study{}.Run(), pnlib.StudyTasks{}.Assemble(nil), pnlib.Limit{}.Wasserstein(pnlib.Posterior{}, pnlib.L2),
		pnlib.Limit{}.Delta(pnlib.Sample{}, pnlib.Functional{}), pnlib.Posterior{}.Ball(pnlib.L2, 0.5), pnlib.Posterior{}.Errors(pnlib.Function{})} {
		if text := value.String(); !strings.HasPrefix(text, "error") || strings.Contains(text, "panicked") {
			t.Errorf("%T gives %q", value, text)
		}
	}
}
