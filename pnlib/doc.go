// Package pnlib computes the posterior of u from noisy values of a
// differential operator, Y = L[u](X) + noise, and tests its asymptotics.
//
//	eq := pnlib.Equation{Operator: "-0.1*lap(u) + u^3", Domain: pnlib.UnitSquare, Boundary: pnlib.Dirichlet}
//	truth := pnlib.Func("sin(pi*x)*sin(2*pi*y)*exp(x)")
//	data := eq.Simulate(truth, pnlib.Design{N: 2000, Sigma: 0.5, Seed: 1})
//	post := eq.Posterior(data, pnlib.Prior{})
//	pnlib.Show(post, post.Plot(truth))
//
// Values are immutable, lazy and safe for concurrent use. Declaring one does no
// work and cannot fail. Work and errors come when a number is asked for, or
// when the value is shown or saved. Slow results are kept on disk, keyed by
// their content.
//
// Points are given by axis: xs, ys holds the points (xs[i], ys[i]).
package pnlib
