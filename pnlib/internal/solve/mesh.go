package solve

import (
	"math"
	"slices"
)

// degrees returns the degree that cells start with, and the highest that refinement gives them.
func (r *run) degrees() (first, highest int) {
	digits := -math.Log10(r.goal.relative)
	first = int(math.Round(byDim[float64](r.dim, 5+0.9*digits, 3.5+0.7*digits, 3+0.6*digits)))
	highest = byDim(r.dim, 22, 20, 12)
	if r.marching && r.dim > 1 {
		first++
	}
	return min(max(first, slices.Max(r.orders)+3, 4), byDim(r.dim, 14, 11, 7)), highest
}

// mostKnots is the number of an input's pieces that a cell may span along an axis.
func (s *system) mostKnots() float64 { return byDim[float64](s.dim, 32, 8, 4) }

// space is the number of axes that cells divide. Marching takes care of the last.
func (s *system) space() int {
	if s.marching {
		return s.dim - 1
	}
	return s.dim
}

// split cuts an outline along an axis, at the given places in ascending order.
func (o outline) split(axis int, places ...float64) []outline {
	f, parts := &family{box: o.box, parent: o.parent}, make([]outline, 0, len(places)+1)
	o.parent = f
	for _, at := range places {
		part := o
		part.box, o.box = o.cut(axis, at)
		parts = append(parts, part)
	}
	f.members = len(parts) + 1
	return append(parts, o)
}

// firstOutlines divides a box at the interfaces, the inputs' knots and the corners where solutions are singular.
func (s *system) firstOutlines(o outline) (all []outline) {
	axis, at := s.firstCut(o.box)
	if axis < 0 {
		o.parent = nil // these cuts are never undone
		return []outline{o}
	}
	for _, part := range o.split(axis, at) {
		all = append(all, s.firstOutlines(part)...)
	}
	return all
}

// firstCut returns the axis −1 if a box needs no cut.
func (s *system) firstCut(b box) (axis int, at float64) {
	axis, nearest := -1, math.Inf(1)
	offer := func(a int, x, margin float64) {
		if off := math.Abs(x-b.middle(a)) / b.width(a); a < s.space() && x > b.lo[a] && x < b.hi[a] && off < 0.5-margin && off < nearest {
			axis, at, nearest = a, x, off
		}
	}
	for _, in := range s.Interfaces {
		offer(in.Axis, in.At, 1e-13)
	}
	if axis >= 0 {
		return axis, at
	}
	for _, c := range s.corners {
		if (c.singular() || c.expanded) && b.holds(c.at) {
			offer(0, c.at[0], 1e-3)
			offer(1, c.at[1], 1e-3)
		}
	}
	if axis >= 0 {
		return axis, at
	}
	// A solution continued into a round hole is singular there, so cells are kept near their distance from its centre in size, unless a series takes that.
	expanded := len(s.expansion) > 0 && s.expansion[0].exponent < 0
	for _, hole := range s.Domain.Discs {
		distance := max(hole.Radius, b.distance(&[3]float64{hole.Centre[0], hole.Centre[1], b.lo[2]}))
		for a, centre := range hole.Centre {
			reach := max(centre-b.lo[a], b.hi[a]-centre)
			switch {
			case b.width(a) <= 2*distance, expanded && b.distance(&[3]float64{hole.Centre[0], hole.Centre[1]}) > 0:
			case centre > b.lo[a]+b.width(a)/100 && centre < b.hi[a]-b.width(a)/100:
				offer(a, centre, 0)
			case !expanded:
				offer(a, centre+math.Copysign(max(distance, 0.4*reach), b.middle(a)-centre), 0.1)
			}
		}
	}
	if axis >= 0 {
		return axis, at
	}
	for a := range s.space() {
		if b.width(a) > 1.001*s.mostKnots()*s.knotSpacing(a) {
			return a, s.midpoint(b, a)
		}
	}
	return -1, 0
}

// midpoint is where a box is halved: on a knot of the inputs, if one is near its middle.
func (s *system) midpoint(b box, axis int) float64 {
	h, middle := s.knotSpacing(axis), b.middle(axis)
	knot := s.bounds.lo[axis] + h*math.Round((middle-s.bounds.lo[axis])/h)
	if off := math.Abs(knot - middle); s.knots[axis] > 1 && off < 0.4*b.width(axis) && off > 1e-9*b.width(axis) {
		return knot
	}
	return middle
}

// divisible reports whether the halves of a box would still be far wider than rounding, and of use.
func (s *system) divisible(b box, axis int) bool {
	least := 1e-13
	if s.Domain.Inside != nil {
		least = 1e-9
	}
	return !s.narrowest(b, axis) && b.width(axis) > least*max(math.Abs(b.lo[axis]), math.Abs(b.hi[axis]), 1e-3*s.bounds.width(axis))
}

// build makes the cells of those outlines that meet the domain. It reuses any of the old cells that it can.
func (s *system) build(outlines []outline, old []*cell) []*cell {
	known := make(map[box]*cell, len(old))
	for _, k := range old {
		known[k.box] = k
	}
	cells, work := make([]*cell, len(outlines)), 0
	for i, o := range outlines {
		switch cells[i] = known[o.box]; {
		case cells[i] != nil && cells[i].outline == o:
		case s.Domain.Inside != nil:
			work += 3e5 + 100*basisSize(s.dim, o.degree)*basisSize(s.dim, o.degree)
		case s.dim > 1 && s.knots[0] > 1: // the inputs are tabulated
			work += 1e5
		}
	}
	each(len(outlines), work, func(i int) {
		if cells[i] == nil || cells[i].outline != outlines[i] {
			cells[i] = s.cellAt(outlines[i], cells[i])
		}
	})
	return slices.DeleteFunc(cells, func(k *cell) bool { return k == nil })
}

func outlinesOf(cells []*cell) []outline {
	outlines := make([]outline, len(cells))
	for i, k := range cells {
		outlines[i] = k.outline
	}
	return outlines
}

// halve splits an outline along some axes, in the middle of its part within the domain.
func (s *system) halve(o outline, inner box, axes [3]bool) []outline {
	parts := []outline{o}
	for axis := range s.space() {
		if axes[axis] && s.divisible(inner, axis) {
			parts = splitAll(parts, axis, s.midpoint(inner, axis))
		}
	}
	return parts
}

func splitAll(outlines []outline, axis int, places ...float64) (parts []outline) {
	for _, o := range outlines {
		parts = append(parts, o.split(axis, places...)...)
	}
	return parts
}

// affordable reports whether a mesh can be solved in seconds and within a gigabyte or so.
func (r *run) affordable(outlines []outline) bool {
	s := r.system
	local, kernel := 0.0, 0.0
	for _, o := range outlines {
		n, free := float64(s.States*basisSize(s.dim, o.degree+2)), 0
		for _, m := range s.orders {
			free += basisSize(s.dim, o.degree+2) - basisSize(s.dim, o.degree+2-m)
		}
		local, kernel = local+n*n+1000, kernel+float64(free)
	}
	return local <= r.room*2.5e7 && kernel <= r.room*byDim[float64](s.dim, 1e6, 6e4, 1.6e4)
}
