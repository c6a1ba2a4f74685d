package pnlib_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/pnlab/pnlab/pnlib"
)

func TestLawsOfFunctionalsOfTwoSines(t *testing.T) {
	eq, prior, _ := twoSines()
	s := eq.PriorDraws(prior, 40000, 1)
	// ∫u² = (a² + b²)/2 is exponential with mean 1.
	law := s.Law(pnlib.Integral("u^2"))
	q, ends := sure(law.Summary())(t), sure(law.Interval(0.9))(t)
	wantWithin(t, "mean", sure(law.Mean())(t), 1, 4*q.MeanError)
	wantWithin(t, "sd", sure(law.SD())(t), 1, 4*q.SDError)
	wantWithin(t, "Monte Carlo error", q.MeanError, 0.005, 0.0005)
	wantWithin(t, "5% quantile", ends[0], -math.Log(0.95), 0.005)
	wantWithin(t, "95% quantile", ends[1], -math.Log(0.05), 0.09)
	// E exp(u) = exp(var/2), with var = sin²πx + sin²2πx.
	mean := s.Of("exp(u)").Mean()
	wantWithin(t, "mean of exp(u)", sure(mean.At(0.5))(t), math.Exp(0.5), 0.045)
	wantWithin(t, "its slope", sure(mean.Apply("u_x").At(0.4))(t), (sure(mean.At(0.40001))(t)-sure(mean.At(0.39999))(t))/2e-5, 1e-5)
}

func TestLawsAgreeWithSingleDraws(t *testing.T) {
	post, _, _ := sampledCase(t, "lifted-square")
	s := post.Draws(300, 1)
	own := pnlib.NewFunctional("own", func(u pnlib.Function) (float64, error) { return u.At(0.1, 0.9) })
	for _, s := range []pnlib.Sample{s, s.Of("x*u^2")} {
		for _, f := range []pnlib.Functional{pnlib.ValueAt("u_x*u", 0.3, 0.4), pnlib.Integral("y*sin(u)"), pnlib.Maximum("-u"), pnlib.Supremum("u_y"), own} {
			wantWithin(t, f.String(), sure(s.Law(f).Values())(t)[299], sure(f.Of(s.Draw(299)))(t), 1e-8)
		}
	}
}

func ExampleFunctional() {
	u := pnlib.Func("-sin(pi*x)").On(pnlib.UnitInterval)
	for _, t := range []pnlib.Functional{pnlib.ValueAt("u^2", 0.25), pnlib.Integral("u_x^2/2"), pnlib.Maximum("u + 2"), pnlib.Supremum("u")} {
		fmt.Printf("%v = %.4f\n", t, pnlib.Must(t.Of(u)))
	}
	// Output:
	// (u^2)(0.25) = 0.5000
	// ∫ u_x^2/2 = 2.4674
	// max u + 2 = 2.0000
	// sup |u| = 1.0000
}

// A linear integrand takes one adjoint solve, and a square too small to matter takes each draw's values.
func TestIntegralsOfDefaultFitsAgreeByBothRoutes(t *testing.T) {
	eq := pnlib.Equation{Operator: "-u_xx + u^3", Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet}
	data := eq.Simulate(pnlib.Func("sin(pi*x)*exp(x)"), pnlib.Design{N: 300, Sigma: 1, Seed: 3})
	for _, post := range []pnlib.Posterior{eq.Posterior(data, pnlib.Prior{}).Laplace(), eq.Solve(pnlib.Func("exp(4*x)"), pnlib.Goal{Accuracy: 1e-4})} {
		quick, plain := post.Law(pnlib.Integral("x*u + u_x/3")), post.Law(pnlib.Integral("x*u + u_x/3 + 1e-20*u^2"))
		sd := sure(plain.SD())(t)
		wantWithin(t, "the mean", sure(quick.Mean())(t), sure(plain.Mean())(t), 1e-4*sd+1e-14)
		wantWithin(t, "the sd", sure(quick.SD())(t), sd, 1e-4*sd)
	}
}
