package main

import (
	"math"

	"github.com/pnlab/pnlab/pnlib"
)

// solve asks for ten times the accuracy at each size.
func solve(name string, eq pnlib.Equation, accuracy float64) feature {
	return feature{name, func(size int) func() error {
		return eq.Solution(pnlib.Goal{Accuracy: accuracy * math.Pow(10, float64(1-size))}).Err
	}}
}

// spread asks for what users wait for, since the Laplace approximation is corrected only then.
func spread(post pnlib.Posterior) func() error {
	return func() error { return post.Law(pnlib.Integral("u")).Err() }
}

func defaultFit(name string, p problem) feature {
	return feature{name, func(size int) func() error {
		return spread(p.eq.Posterior(p.data(size).WithoutSigma(), pnlib.Prior{}))
	}}
}

// inversion fits readings of the solution that an equation has with the true values of its unknowns.
func inversion(name string, eq pnlib.Equation, truth pnlib.Coefficients, unknown pnlib.Priors, sigma float64, ask func(pnlib.Posterior) func() error) feature {
	return feature{name, func(size int) func() error {
		known, open := eq, eq
		known.Coefficients, open.Unknown = truth, unknown
		data := open.Simulate(known.Solution(pnlib.Goal{Accuracy: sigma / 30}).MAP(), pnlib.Design{N: []int{15, 60, 600}[size], Sigma: sigma, Seed: 7, Of: "u"})
		pnlib.Must(data.Len())
		return ask(open.Posterior(data, pnlib.Prior{}))
	}}
}

func equation(d pnlib.Domain, sides pnlib.Sides, laws ...string) pnlib.Equation {
	eq := pnlib.Equation{Equations: laws, Domain: d, Boundary: sides}
	if len(laws) == 2 {
		eq.States = []string{"u", "v"}
	}
	return eq
}

// generalFeatures lists those that solve equations.
func generalFeatures() []feature {
	var (
		fixed, cold = pnlib.Sides{"all": pnlib.Dirichlet}, pnlib.Sides{"all": pnlib.Dirichlet, "tmin": "u = 0"}
		arrow       = pnlib.Polygon(0, 0, 2, 1, 0, 2, 0.6, 1)
		pendulum    = equation(pnlib.Time(0, 20), pnlib.Sides{"tmin": "u = 1; u_t = 0"}, "u_tt + b*u_t + k*sin(u) = 0")
		swing       = pnlib.Coefficients{"b": pnlib.Func("0.1"), "k": pnlib.Func("2")}
		numbers     = pnlib.Priors{"b": pnlib.LogNormal(-2, 1), "k": pnlib.LogNormal(0, 1)}
		draws       = func(p pnlib.Posterior) func() error { return p.Sample(pnlib.Sampler{}).Err }
		flow        = "-div(exp(m)*grad(u)) = 10"
		field       = pnlib.Priors{"m": pnlib.Field{}}
	)
	return []feature{
		solve("Solve, a shock in 1D", equation(pnlib.UnitInterval, pnlib.Sides{"xmin": "u = -1", "xmax": "u = 1.3"}, "0.001*u_xx + u*u_x = u"), 1e-6),
		solve("Solve, three solutions in 1D", equation(pnlib.UnitInterval, fixed, "u_xx + 25*sin(u) = 0"), 1e-6),
		solve("Solve, a stiff system in time", equation(pnlib.Time(0, 300), pnlib.Sides{"tmin": "u = 2; v = 0"}, "u_t = v", "v_t = 100*(1 - u^2)*v - u"), 1e-4),
		solve("Solve, Poisson on a polygon", equation(arrow, fixed, "-lap(u) = 10"), 1e-5),
		solve("Solve, advection on a polygon", equation(arrow, fixed, "-lap(u) + 3*u_x = 10"), 1e-5),
		solve("Solve, elasticity on an ellipse", equation(pnlib.Ellipse(0, 0, 2, 1), fixed, "lap(u) + dx(u_x + v_y) = sin(3*y)", "lap(v) + dy(u_x + v_y) = exp(x)"), 1e-6),
		solve("Solve, Burgers", equation(pnlib.Interval(0, 2).Time(0, 1), pnlib.Sides{"all": pnlib.Dirichlet, "tmin": "u = sin(pi*x)"}, "u_t + u*u_x = 0.01*u_xx"), 1e-4),
		solve("Solve, heat in 2D", equation(pnlib.UnitSquare.Time(0, 1), cold, "u_t = 0.1*lap(u) + 1"), 1e-3),
		solve("Solve, 3D", equation(pnlib.UnitCube, fixed, "-lap(u) + u^3 = 10*exp(x*y - z)"), 1e-3),
		defaultFit("Default fit, 1D", rod), defaultFit("Default fit, 2D", sheet), defaultFit("Default fit, 3D", block),
		defaultFit("Default fit, ellipse", oval), defaultFit("Default fit, folded operator in 2D", fold),
		inversion("Two numbers of a pendulum", pendulum, swing, numbers, 0.1, spread),
		inversion("The same, sampled", pendulum, swing, numbers, 0.1, draws),
		inversion("A diffusivity", equation(pnlib.UnitInterval.Time(0, 1), cold, "u_t = k*u_xx + 1"), pnlib.Coefficients{"k": pnlib.Func("0.2")},
			pnlib.Priors{"k": pnlib.LogNormal(-1, 1)}, 0.02, spread),
		inversion("A conductivity in 1D", equation(pnlib.UnitInterval, fixed, flow), pnlib.Coefficients{"m": pnlib.Func("sin(5*x)/2")}, field, 0.02, spread),
		inversion("A conductivity in 2D", equation(pnlib.UnitSquare, fixed, flow), pnlib.Coefficients{"m": pnlib.Func("sin(4*x + 2*y)/2")}, field, 0.02, spread),
	}
}
