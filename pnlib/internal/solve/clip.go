package solve

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/domain"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// clipped is the part of a box within the domain, with rules of some points an axis.
type clipped struct {
	domain.Cell
	points int
}

// serves reports whether the rules will do for more points, as those of a curved part do, which is cut into several pieces.
func (c *clipped) serves(points int) bool {
	if c.Overlap == domain.Whole {
		return !slices.ContainsFunc(c.Sides, func(r domain.SideRule) bool { _, ok := newBox(c.Lo, c.Hi).faceOf(r.Rule); return !ok })
	}
	return c.points+3 >= points && len(c.Rule.W) >= 3*points*points &&
		!slices.ContainsFunc(c.Sides, func(r domain.SideRule) bool { return len(r.W) < points-1 })
}

// faceOf returns the face of the box that a rule covers, if any.
func (b box) faceOf(r domain.Rule) (face box, ok bool) {
	for a, x := range r.X {
		for _, at := range [2]float64{b.lo[a], b.hi[a]} {
			face = b
			face.lo[a], face.hi[a] = at, at
			if !slices.ContainsFunc(x, func(v float64) bool { return math.Abs(v-at) > 1e-14*b.width(a) }) && vec.Sum(r.W) > (1-1e-13)*face.measure() {
				return face, true
			}
		}
	}
	return face, false
}

// clip intersects a box with the domain. A curved solid is cut into so many
// pieces that fewer points in each serve, if they still differ along every axis.
func (s *system) clip(b box, points int) domain.Cell {
	if s.dim == 3 && !s.Domain.Time {
		part := s.Domain.Clip(b.lo[:], b.hi[:], (points+2)/2)
		varied := part.Overlap == domain.Cut && len(part.Rule.W) >= 2*points*points*points
		for a := 0; a < s.dim && varied; a++ {
			varied = len(slices.Compact(slices.Sorted(slices.Values(part.Rule.X[a])))) >= 4*points
		}
		if varied || part.Overlap == domain.Outside {
			return part
		}
	}
	return s.Domain.Clip(b.lo[:s.dim], b.hi[:s.dim], points)
}
