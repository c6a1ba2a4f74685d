package expr

import "slices"

// Steps returns the arguments, free of u, of the signs in e. Only where one of
// them changes sign can e jump, and a derivative has no term for that jump.
func (e *Expr) Steps() (arguments []*Expr) {
	e.walk(func(n *Expr) {
		if n.kind == application && n.function == fnSign && !n.hasU {
			arguments = append(arguments, n.args[0])
		}
	})
	return arguments
}

// ofText is of for a user's text, in which a derivative that passes through a step fails.
func (g gradient) ofText(e *Expr, order Index, at int) *Expr {
	for axis, times := range order {
		for range times {
			if slices.ContainsFunc(e.Steps(), func(step *Expr) bool { return !g[axis].of(step).IsZero() }) {
				fail(at, "this differentiates across a jump, where L[u] has no value at a point; "+
					"smooth it, with tanh(x/0.01) for sign(x) or sqrt(x^2 + 1e-4) for abs(x)")
			}
			e = g[axis].of(e)
		}
	}
	return e
}
