package solve

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
)

// OpenError reports that the equations and conditions do not determine the states.
type OpenError struct {
	// Null has an entry for each state. Adding any multiple of it to a solution gives another.
	Null []*expr.Expr
	// Sides names the sides that lack conditions, if that is the cause.
	Sides []string

	unknown, shape string
}

func (e *OpenError) Error() string {
	if len(e.Sides) > 0 {
		return fmt.Sprintf("too few conditions: they leave %s open, since %s can be added to it; add a condition on %s",
			e.unknown, e.shape, enumerate(e.Sides, "or"))
	}
	return fmt.Sprintf("the problem is singular: it leaves %s open, since %s can be added to it; change a condition or a coefficient",
		e.unknown, e.shape)
}

// ConflictError reports conditions that cannot all hold together with the equations.
type ConflictError struct {
	Sides []string // where they are missed the most
}

func (e *ConflictError) Error() string {
	if len(e.Sides) == 0 {
		return "the equations conflict: no function meets them all"
	}
	return fmt.Sprintf("the conditions on %s conflict: no solution of the equation meets them all; remove or change one",
		enumerate(e.Sides, "and"))
}

func enumerate(words []string, conjunction string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}

// ConvergenceError reports a solve that stopped without a solution of the wanted accuracy.
type ConvergenceError struct {
	Reason string
	// Last is the last iterate, with an entry for each state.
	Last []*expr.Expr
}

func (e *ConvergenceError) Error() string { return "the solve did not converge: " + e.Reason }

// stall is a failure of Newton's method, which another start or mesh may mend unless it is final.
type stall struct {
	reason string
	at     *piece
	final  bool
}

func (e *stall) Error() string { return e.reason }

// recoverable reports whether another attempt is in order.
func recoverable(err error) bool {
	s, ok := errors.AsType[*stall](err)
	return ok && !s.final
}

// public turns the package's own errors into those that it documents.
func public(err error) error {
	if null, ok := errors.AsType[*nullity](err); ok {
		return null.OpenError
	}
	s, ok := errors.AsType[*stall](err)
	if !ok {
		return err
	}
	e := &ConvergenceError{Reason: s.reason}
	var pieces []*piece
	for p := s.at; p != nil && p.c != nil; p = p.previous {
		pieces = append(pieces, p)
	}
	if slices.Reverse(pieces); pieces != nil {
		whole, c := join(pieces)
		e.Last = whole.functions(s.at.system, c)
	}
	return e
}

func number(v float64) string { return strconv.FormatFloat(v, 'g', 6, 64) }

// place writes a point for a message.
func (s *system) place(x [3]float64) (text string) {
	for a := range s.dim {
		if a > 0 {
			text += ", "
		}
		text += fmt.Sprintf("%s = %.4g", s.axisName(a), x[a])
	}
	return text
}

func (s *system) moment(t float64) string {
	return s.axisName(s.dim-1) + " = " + number(t)
}

// undefined says where the equations have no finite value or slope.
func (r *run) undefined(p *piece) string {
	for i, k := range p.cells {
		patches := []*patch{k.interior}
		for _, l := range k.sides {
			patches = append(patches, l.patches[0])
		}
		for j, at := range patches {
			for _, values := range slices.Concat(r.values(at, single(p.own(p.c, i)), r.in), r.slopes(at, p.own(p.c, i), r.in)) {
				if bad := slices.IndexFunc(values, func(v float64) bool { return !finite(v) }); bad >= 0 {
					var x [3]float64
					for a := range at.x {
						x[a] = at.x[a][bad]
					}
					return []string{"the equation", "a condition"}[min(j, 1)] + " has no finite value or slope at " + r.place(x)
				}
			}
		}
	}
	return "the iterates overflowed"
}
