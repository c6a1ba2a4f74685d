package expr

// separated is coefficient·rest, where the coefficient is free of u.
type separated struct{ coefficient, rest *Expr }

// separate gathers the factors of e that are free of u.
func (e *Expr) separate() separated {
	if !e.hasU {
		return separated{e, one}
	}
	if e.kind != product {
		return separated{one, e}
	}
	var free, rest []weighted
	for _, f := range e.parts() {
		if f.e.hasU {
			rest = append(rest, f)
		} else {
			free = append(free, f)
		}
	}
	if len(free) == 0 {
		return separated{one, e}
	}
	return separated{productOf(free), productOf(rest)}
}

// collect writes a sum as Σ coefficient·rest with distinct rests; its part
// free of u has the rest 1. split separates one term.
func (e *Expr) collect(split func(*Expr) separated) []separated {
	rests := []*Expr{one}
	coefficients := map[identity][]weighted{one.id: {{one, e.value}}}
	for _, t := range e.parts() {
		s := split(t.e)
		if coefficients[s.rest.id] == nil {
			rests = append(rests, s.rest)
		}
		coefficients[s.rest.id] = append(coefficients[s.rest.id], weighted{s.coefficient, t.w})
	}
	terms := make([]separated, len(rests))
	for i, rest := range rests {
		terms[i] = separated{sumOf(0, coefficients[rest.id]), rest}
	}
	return terms
}

// Hoist lists the distinct maximal subexpressions that are free of u and not
// constant, after gathering such factors and terms. They and the jets are
// enough inputs for a Program that computes es.
func Hoist(es ...*Expr) []*Expr {
	var (
		hoisted []*Expr
		seen    = map[identity]bool{}
		visit   func(...*Expr)
	)
	visit = func(es ...*Expr) {
		for _, e := range es {
			if e.kind == constant || seen[e.id] {
				continue
			}
			seen[e.id] = true
			switch s := e.separate(); {
			case !e.hasU:
				hoisted = append(hoisted, e)
			case e.kind == sum:
				for _, t := range e.collect((*Expr).separate) {
					visit(t.coefficient, t.rest)
				}
			case s.rest != e:
				visit(s.coefficient, s.rest)
			default:
				visit(e.args...)
			}
		}
	}
	visit(es...)
	return hoisted
}
