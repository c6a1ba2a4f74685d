package expr

import (
	"cmp"
	"slices"
)

// Variable is one partial derivative of one unknown. Unknown 0 is the u of a scalar equation.
type Variable struct {
	Unknown int
	Order   Index
	// Scalar marks an unknown number, whose derivatives in the coordinates vanish.
	Scalar bool
}

// Expr returns the variable as an expression.
func (v Variable) Expr() *Expr {
	return seal(&Expr{kind: jet, index: v.Order, unknown: uint16(v.Unknown), scalar: v.Scalar, hasU: true})
}

// Variables lists the variables in e by unknown, then by order, and within an order x first.
func (e *Expr) Variables() []Variable {
	var found []Variable
	e.walk(func(n *Expr) {
		if n.kind == jet {
			found = append(found, Variable{int(n.unknown), n.index, n.scalar})
		}
	})
	slices.SortFunc(found, func(a, b Variable) int {
		return cmp.Or(a.Unknown-b.Unknown, a.Order.Order()-b.Order.Order(), slices.Compare(b.Order[:], a.Order[:]))
	})
	return found
}

// Stepped reports whether a variable lies beneath a step function, which its slope does not show.
func (e *Expr) Stepped(v Variable) (found bool) {
	e.walk(func(n *Expr) {
		found = found || n.kind == application && n.function == fnSign && slices.Contains(n.Variables(), v)
	})
	return found
}
