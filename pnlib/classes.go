package pnlib

import "strings"

// Semilinear returns the semilinear elliptic equation −κΔu + τ(u). The theory needs τ to increase.
func Semilinear(kappa float64, tau string, d Domain, b Boundary) Equation {
	return Equation{Operator: plus("-kappa*lap(u)", tau), Params: Params{"kappa": kappa}, Domain: d, Boundary: b}
}

// FourthOrder returns Δ²u plus terms of lower order, which may be empty: a beam or a plate, Clamped or Hinged.
func FourthOrder(lower string, d Domain, b Boundary) Equation {
	return Equation{Operator: plus("lap(lap(u))", lower), Domain: d, Boundary: b}
}

// TransportReaction returns b(x)·u′ + τ(u) on an interval, for b > 0, with u = 0 at the inflow end.
func TransportReaction(b, tau string, d Domain) Equation {
	return Equation{Operator: plus("("+b+")*u_x", tau), Domain: d, Boundary: Sides{"xmin": Dirichlet, "xmax": Free}}
}

// NonlinearGradient returns −Δu + g(∇u), with a Dirichlet boundary.
func NonlinearGradient(g string, d Domain) Equation {
	return Equation{Operator: plus("-lap(u)", g), Domain: d, Boundary: Dirichlet}
}

func plus(leading, rest string) string {
	rest = strings.TrimSpace(rest)
	if rest == "" || rest[0] == '-' || rest[0] == '+' {
		return strings.TrimSpace(leading + " " + rest)
	}
	return leading + " + " + rest
}
