package pnlib_test

import (
	"math"
	"testing"

	"github.com/pnlab/pnlab/pnlib"
)

// The truth lies beside a fold, so that about half of the estimated sources have no solution near it.
func TestBranchesBeyondAFoldAreFound(t *testing.T) {
	eq, truth := onInterval("-0.09*u_xx + u^3 - u"), pnlib.Func("0.21*sin(pi*x)")
	for seed := range uint64(10) {
		data := eq.Simulate(truth, pnlib.Design{N: 150, Sigma: 0.01, Seed: seed}).
			Join(eq.Simulate(truth, pnlib.Design{N: 6, Sigma: 0.01, Seed: 100 + seed, Of: "u"}))
		if e := pnlib.Must(eq.Posterior(data, pnlib.Prior{}).Estimates(nil, []float64{0.5})); math.Abs(e.Mean[0]-0.21) > 4*e.SD[0] {
			t.Errorf("seed %d: u is 0.21, not %.3g ± %.1g", seed, e.Mean[0], e.SD[0])
		}
	}
}

func TestAnEvenOperatorHasTwoBranches(t *testing.T) {
	truth := pnlib.Func("(1 + x)^2 + 0.05*sin(4*x)")
	for operator, boundary := range map[string]pnlib.Boundary{"u_xx^2": pnlib.Dirichlet, "u_x^2": pnlib.Sides{"xmin": pnlib.Dirichlet, "xmax": pnlib.Free}} {
		eq := pnlib.Equation{Operator: operator, Domain: pnlib.Interval(0, 1), Boundary: boundary, Values: truth}
		for seed := range uint64(5) {
			post := eq.Posterior(eq.Simulate(truth, pnlib.Design{N: 200, Sigma: 0.05, Seed: seed}), pnlib.Prior{})
			if modes := pnlib.Must(post.Modes()); len(modes) != 2 {
				t.Errorf("%s, seed %d: %d modes", operator, seed, len(modes))
			}
		}
	}
}

// Weak rows leave the pendulum's source so open that its estimate seldom has the truth's branch.
func TestReadingsLeadAcrossFolds(t *testing.T) {
	eq := pnlib.Equation{Operator: "-u_xx + 15*sin(u)", Domain: pnlib.Interval(0, 2), Boundary: pnlib.Dirichlet}
	truth := pnlib.Func("3*sin(pi*x/2) + sin(2*pi*x)")
	for seed := range uint64(8) {
		data := eq.Simulate(truth, pnlib.Design{N: 300, Sigma: 40, Seed: seed}).
			Join(eq.Simulate(truth, pnlib.Design{N: 10, Sigma: 0.05, Seed: 100 + seed, Of: "u"})).WithoutSigma()
		if e := pnlib.Must(eq.Posterior(data, pnlib.Prior{}).Estimates(nil, []float64{1})); math.Abs(e.Mean[0]-3) > min(1, 4*e.SD[0]) {
			t.Errorf("seed %d: u is 3, not %.3g ± %.1g", seed, e.Mean[0], e.SD[0])
		}
	}
}

// With few readings or none, only the search can find the truth's branch, which the estimated source often lacks.
func TestWeakRowsKeepTheTruthsBranch(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	eq := pnlib.Equation{Operator: "-u_xx + 15*sin(u)", Domain: pnlib.Interval(0, 2), Boundary: pnlib.Dirichlet}
	truth := pnlib.Func("3*sin(pi*x/2) + sin(2*pi*x)")
	for seed := uint64(3); seed < 9; seed++ {
		data := eq.Simulate(truth, pnlib.Design{N: 300, Sigma: 50, Seed: seed})
		if seed%4 == 3 {
			data = data.Join(eq.Simulate(truth, pnlib.Design{N: 2, Sigma: 0.1, Seed: 100 + seed, Of: "u"}).WithoutSigma())
		}
		if e := pnlib.Must(eq.Posterior(data, pnlib.Prior{}).Estimates(nil, []float64{1})); math.Abs(e.Mean[0]-3) > 4*e.SD[0] {
			t.Errorf("seed %d: u is 3, not %.3g ± %.1g", seed, e.Mean[0], e.SD[0])
		}
	}
}

// There are three solutions, two of them close together and far from the one that Newton's method reaches first.
func TestDistantBranchesAreFound(t *testing.T) {
	eq, truth := pnlib.Equation{Operator: "-u_xx + 4.7*sin(u)", Domain: pnlib.Interval(0, 2), Boundary: pnlib.Dirichlet}, pnlib.Func("4.94*sin(pi*x/2)")
	if modes := pnlib.Must(eq.Posterior(eq.Simulate(truth, pnlib.Design{N: 300, Sigma: 0.1, Seed: 1}), pnlib.Prior{}).Modes()); len(modes) != 3 {
		t.Errorf("%d modes", len(modes))
	}
}

// From u = 0, Newton's method and continuation both stall on a softening spring under this load.
func TestDescentsFindAFirstSolution(t *testing.T) {
	eq, truth := pnlib.Equation{Operator: "-u_xx - 2.71*u^3", Domain: pnlib.Interval(0, 2), Boundary: pnlib.Dirichlet}, pnlib.Func("-0.75*sin(pi*x/2) - 2.63*sin(pi*x) - 0.375*sin(3*pi*x/2)")
	data := eq.Simulate(truth, pnlib.Design{N: 300, Sigma: 0.02, Seed: 1}).Join(eq.Simulate(truth, pnlib.Design{N: 4, Sigma: 0.02, Seed: 2, Of: "u"}))
	expectRatio(t, "u(1)", sure(eq.Posterior(data, pnlib.Prior{}).Mean().At(1))(t), -0.375, 0.05)
}
