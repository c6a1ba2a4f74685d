package solve

import (
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
)

// An unknown function in a condition need not agree with the other conditions at a corner. Waves and transport carry that
// jump or kink on, and no mesh resolves it. So their cells have a least width, and the error bar takes what is left.

// carriesJumps reports whether the problem is of that kind.
func (s *system) carriesJumps() bool {
	travels := func(orders [3]int) bool {
		inSpace, inTime := slices.Max(orders[:s.dim-1]), orders[s.dim-1]
		return inSpace > 0 && (inTime > 1 || inTime == inSpace)
	}
	function := func(v expr.Variable) bool { return s.input(v) >= 0 && s.Inputs[s.input(v)].Space != nil }
	return s.marching && s.dim > 1 && slices.ContainsFunc(s.normal, travels) &&
		slices.ContainsFunc(s.Conditions, func(c Condition) bool { return slices.ContainsFunc(c.Residual.Variables(), function) })
}

// narrowest reports whether a box has that least width along an axis.
func (s *system) narrowest(b box, axis int) bool {
	least := min(s.bounds.width(axis)/byDim[float64](s.dim, 0, 16, 4), s.mostKnots()/2*s.knotSpacing(axis))
	return s.jumps && axis < s.space() && b.width(axis) < 1.5*least
}

func unresolved(pieces []*piece) bool {
	return slices.ContainsFunc(pieces, func(p *piece) bool { return p.unresolved })
}

// Unresolved reports whether a jump travels on the narrowest cells, so that Refine is of little use.
func (s *Solution) Unresolved() bool { return unresolved(s.pieces) }
