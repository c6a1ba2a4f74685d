package expr

import "math"

// derivation extends a rule for the atoms to all expressions by the chain rule.
type derivation struct {
	atom   func(*Expr) *Expr
	done   map[identity]*Expr
	budget *int // operands that may still be made; results are void once it is negative
}

func newDerivation(budget *int, atom func(*Expr) *Expr) *derivation {
	return &derivation{atom: atom, done: map[identity]*Expr{}, budget: budget}
}

func unlimited() *int { return new(math.MaxInt) }

// along is the total derivative along an axis.
func along(axis int, budget *int) *derivation {
	return newDerivation(budget, func(e *Expr) *Expr {
		if e.scalar {
			return zero
		}
		if e.kind != coordinate {
			shifted := *e
			shifted.index = e.index.next(axis)
			return seal(&shifted)
		}
		if int(e.index[0]) == axis {
			return one
		}
		return zero
	})
}

func (d *derivation) of(e *Expr) *Expr {
	if e.kind == constant || *d.budget < 0 {
		return zero
	}
	result, ok := d.done[e.id]
	if !ok {
		if len(e.args) == 0 {
			result = d.atom(e)
		} else {
			result = d.chain(e)
		}
		d.done[e.id] = result
	}
	return result
}

func (d *derivation) chain(e *Expr) *Expr {
	terms := make([]weighted, 0, len(e.args))
	for i, a := range e.args {
		inner := d.of(a)
		if inner.IsZero() {
			continue
		}
		*d.budget -= 1 + len(inner.args)
		switch e.kind {
		case sum:
			terms = append(terms, weighted{inner, e.weights[i]})
		case product:
			*d.budget -= len(e.args)
			factors := e.parts()
			factors[i].w--
			terms = append(terms, weighted{productOf(append(factors, weighted{inner, 1})), e.weights[i]})
		default:
			terms = append(terms, weighted{Mul(e.slope(i), inner), 1})
		}
	}
	return sumOf(0, terms)
}

// gradient takes total derivatives, sharing the work between them.
type gradient [3]*derivation

func newGradient(budget *int) gradient {
	return gradient{along(0, budget), along(1, budget), along(2, budget)}
}

func (g gradient) of(e *Expr, order Index) *Expr {
	for axis, times := range order {
		for range times {
			e = g[axis].of(e)
		}
	}
	return e
}

// D is the total derivative of e with respect to the coordinates.
func (e *Expr) D(order Index) *Expr { return newGradient(unlimited()).of(e, order) }

// Along is the derivative of e of some order along a direction, which is not itself differentiated.
func Along(e *Expr, direction []*Expr, times int) *Expr {
	return directional(e.D, Index{}, direction, times)
}

func directional(derivative func(Index) *Expr, order Index, direction []*Expr, times int) *Expr {
	if times == 0 {
		return derivative(order)
	}
	var terms []*Expr
	for axis, component := range direction {
		if !component.IsZero() {
			terms = append(terms, Mul(component, directional(derivative, order.next(axis), direction, times-1)))
		}
	}
	return Add(terms...)
}

// Partial is the Slope in a jet of u.
func (e *Expr) Partial(order Index) *Expr { return e.Slope(Variable{Order: order}) }

// Slope is the derivative of e with respect to one variable, all others held fixed.
func (e *Expr) Slope(v Variable) *Expr {
	return newDerivation(unlimited(), func(atom *Expr) *Expr {
		if atom.kind == jet && atom.index == v.Order && int(atom.unknown) == v.Unknown {
			return one
		}
		return zero
	}).of(e)
}

// Change returns the expression's change from where the unknowns are the given functions, to first order.
func (e *Expr) Change(from ...*Expr) *Expr {
	terms := []*Expr{zero}
	for _, v := range e.Variables() {
		terms = append(terms, Mul(e.Slope(v).Substitute(from...), Sub(v.Expr(), v.Expr().Substitute(from...))))
	}
	return Add(terms...)
}

// Substitute puts functions, which may themselves hold jets, in place of the
// unknowns in their order. Unknowns whose entry is nil or missing stay.
func (e *Expr) Substitute(functions ...*Expr) *Expr {
	g := newGradient(unlimited())
	values := map[Variable]*Expr{}
	for _, v := range e.Variables() {
		if v.Unknown < len(functions) && functions[v.Unknown] != nil {
			values[v] = g.of(functions[v.Unknown], v.Order)
		}
	}
	return e.Replace(values)
}

// Replace puts the given expressions in place of their variables and leaves other variables alone.
func (e *Expr) Replace(values map[Variable]*Expr) *Expr {
	done := map[identity]*Expr{}
	for v, value := range values {
		done[v.Expr().id] = value
	}
	return e.rewrite(done)
}

// with is e's operation on other operands.
func (e *Expr) with(args []*Expr) *Expr {
	if e.kind == application {
		return apply(e.function, args...)
	}
	parts := e.parts()
	for i, a := range args {
		parts[i].e = a
	}
	if e.kind == sum {
		return sumOf(e.value, parts)
	}
	return productOf(parts)
}
