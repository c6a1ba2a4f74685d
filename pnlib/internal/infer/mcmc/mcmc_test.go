package mcmc

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/pnlab/pnlab/pnlib/internal/domain"
	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// simulated returns a problem on the unit box with Dirichlet sides.
func simulated(operator, truth string, dim, level, n int, sigma float64, prior model.Prior) laplace.Problem {
	scope := expr.Scope{Axes: []string{"x", "y"}[:dim]}
	e := &model.Equation{Operator: must(expr.Parse(operator, scope)), Lift: expr.Const(0),
		Domain: must(domain.New(make([]float64, dim), slices.Repeat([]float64{1}, dim), nil)),
		Sides:  slices.Repeat([][2]model.Condition{{model.Dirichlet, model.Dirichlet}}, dim)}
	data := must(e.Simulate(e.Operator, must(expr.Parse(truth, scope)), nil, n, sigma, 1))
	return must(model.New(e, model.Splines{Degree: 3}, level)).Problem(model.Data{data}, prior)
}

func only(fit *laplace.Approximation) []*laplace.Approximation { return []*laplace.Approximation{fit} }

func square(level, n int) laplace.Problem {
	return simulated("-0.1*lap(u) + u^3", "sin(pi*x)*sin(2*pi*y)*exp(x)", 2, level, n, 0.5, model.Prior{Amplitude: 10, Smoothness: 1.25})
}

// checkStein tests E[(ξ − mean)·∇Φᵀ] = I and E ∇Φ = 0, which hold for any smooth posterior and involve all its covariances.
func checkStein(t *testing.T, p laplace.Problem, fit *laplace.Approximation, r *Result) {
	t.Helper()
	n, draws := p.Dim(), r.Theta.T()
	gradients := dense.New(draws.Rows, n)
	for j := range draws.Rows {
		for i, scale := range p.Scale {
			draws.Row(j)[i] /= scale
		}
		_, g := p.Gradient(draws.Row(j))
		copy(gradients.Row(j), g)
	}
	l := must(laplace.Fit(t.Context(), p, laplace.Options{Start: fit.Mode}))
	z, forces := newMixture(only(l), 0)[0].whiten(draws.T()), gradients.T()
	forces = l.Hessian.MulRootT(forces)
	for i := range n {
		for k := range n {
			want := 0.0
			if i == k {
				want = 1
			}
			if got := stat.Covariance(z.Row(i), forces.Row(k), nil); math.Abs(got-want) > 0.15*stat.StdDev(z.Row(i), nil)*stat.StdDev(forces.Row(k), nil) {
				t.Errorf("%s: entry (%d, %d) is %.3f", r.Method, i, k, got)
			}
		}
		if mean, sd := stat.MeanStdDev(forces.Row(i), nil); math.Abs(mean) > 0.1*sd {
			t.Errorf("%s: the mean force %d is %.3f", r.Method, i, mean)
		}
	}
}

func TestDrawsMeetSteinsIdentity(t *testing.T) {
	skewed := simulated("-0.02*u_xx + exp(2*u)", "-4*x*(1-x)", 1, 2, 12, 1, model.Prior{Amplitude: 2, Smoothness: 1})
	linear := simulated("-u_xx + u", "sin(pi*x)", 1, 3, 50, 1, model.Prior{Amplitude: 2, Smoothness: 1})
	for _, c := range []struct {
		p    laplace.Problem
		want Method
	}{{linear, Direct}, {square(1, 600), Independence}, {skewed, NUTS}} {
		for _, sparse := range []bool{false, true} {
			fit := must(laplace.Fit(t.Context(), c.p, laplace.Options{Sparse: sparse}))
			r := must(Sample(t.Context(), c.p, only(fit), Options{Draws: 4000}))
			if r.Method != c.want || r.Warning != "" || sparse != (fit.Hessian.Rank() > c.p.Dim()) {
				t.Errorf("sparse %v: %+v, want %s", sparse, r.Record, c.want)
			}
			checkStein(t, c.p, fit, r)
		}
	}
}

func TestAPoorSurrogateLeavesTheDrawsExact(t *testing.T) {
	p := simulated("exp(2*u)", "4*x*(1-x)", 1, 0, 400, 0.4, model.Prior{Amplitude: 2, Smoothness: 1})
	fit := must(laplace.Fit(t.Context(), p, laplace.Options{}))
	force := func(xi []float64) (float64, []float64) { // of a posterior that is off by a fifth of its width
		phi, g := p.Gradient(xi)
		pull := 0.2 / math.Sqrt(laplace.Solve(fit.Hessian, []float64{1, 0})[0])
		g[0] -= pull
		return phi - pull*xi[0], g
	}
	s := &sampler{Problem: p, Options: Options{Draws: 16000}, ctx: t.Context()}
	s.Result.Theta, s.Result.Potentials = dense.New(p.Dim(), s.Draws), make([]float64, s.Draws)
	chains := s.warmUp(newMixture(only(fit), 0), force, true)
	if sum := s.run(chains, tally{}, 0.5, 2, 0, s.length()); sum.refused == 0 {
		t.Error("the exact density refused nothing")
	}
	checkStein(t, p, fit, &s.Result)
}

func TestSurrogatesMatchTheDensity(t *testing.T) {
	prior := model.Prior{Amplitude: 1, Smoothness: 2}
	for _, p := range []laplace.Problem{simulated("(1+x)*u_xx^2 + u^2", "x*(1-x)", 1, 7, 2000, 0.5, prior),
		simulated("-lap(u) + y*u*u_x", "x*y*(1-x)*(1-y)", 2, 2, 20000, 0.5, prior)} {
		surrogate, differences := p.Surrogate(8), []float64{}
		for seed := range uint64(3) {
			xi := laplace.Normals(p.Dim(), 0, 1, seed).Data
			want, slope := p.Gradient(xi)
			phi, g := surrogate(xi)
			differences = append(differences, (phi-want)/p.Likelihood.Squares())
			if floats.Distance(g, slope, 2) > 1e-9*floats.Norm(slope, 2) || math.Abs(p.Potential(xi)/want-1) > 1e-12 {
				t.Errorf("the gradients are %v and %v, and Φ is %v and %v", g[:3], slope[:3], p.Potential(xi), want)
			}
		}
		if floats.Max(differences)-floats.Min(differences) > 1e-6 {
			t.Errorf("Φ is off by %v", differences)
		}
	}
}

// The prior alone tells the two modes apart.
func TestModesAreVisitedInProportion(t *testing.T) {
	p := simulated("(u + 0.2*sin(pi*x))^2", "2*sin(pi*x)", 1, 1, 100, 0.3, model.Prior{Amplitude: 1, Smoothness: 2})
	for _, sparse := range []bool{false, true} {
		var modes []*laplace.Approximation
		for _, first := range []float64{1, -1} {
			modes = append(modes, must(laplace.Fit(t.Context(), p, laplace.Options{Sparse: sparse, Start: []float64{first, 0, 0}})))
		}
		want := 1 / (1 + math.Exp(modes[1].LogEvidence-modes[0].LogEvidence))
		modes[1].LogEvidence += 2 // the chains must not take the weights on trust
		for _, method := range []Method{Independence, NUTS} {
			r, positive := must(Sample(t.Context(), p, modes, Options{Draws: 8000, Method: method})), 0.0
			for _, v := range r.Theta.Row(0) {
				positive += (math.Copysign(1, v) + 1) / 2 / 8000
			}
			if r.Modes != 2 || math.Abs(positive-want) > 0.04 || want < 0.55 {
				t.Errorf("sparse %v: %.3f of the draws are positive, want %.3f; %+v", sparse, positive, want, r.Record)
			}
		}
	}
}

func TestSamplingStopsWhenCancelled(t *testing.T) {
	p := square(1, 600)
	fit := must(laplace.Fit(t.Context(), p, laplace.Options{}))
	for _, method := range []Method{Auto, NUTS, PCN} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := Sample(ctx, p, only(fit), Options{Draws: 400_000, Method: method, Progress: func(done, total int) {
			if cancel(); done > total/10 {
				t.Errorf("%q went on to step %d of %d", method, done, total)
			}
		}})
		if cancel(); !errors.Is(err, context.Canceled) {
			t.Error(method, err)
		}
	}
}

func BenchmarkSample(b *testing.B) {
	for name, p := range map[string]laplace.Problem{"square-1e4": square(4, 1e4), "square-1e5": square(5, 1e5),
		"line-1e3": simulated("-0.1*u_xx + u^3", "4*x*(1-x)*exp(x)*cos(3*x)", 1, 4, 1000, 0.5, model.Prior{Amplitude: 10, Smoothness: 0.75})} {
		fit := must(laplace.Fit(b.Context(), p, laplace.Options{}))
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(Sample(b.Context(), p, only(fit), Options{Draws: 4000}))
			}
		})
	}
}
