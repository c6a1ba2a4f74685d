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

// thin merges the nodes of a rule that share a bin of a Chebyshev grid on a box.
// Least squares needs a stable inner product more than an exact one, and its
// cost grows with the nodes. In a volume a bin's node is its centroid, if that is in the domain.
func (s *system) thin(r domain.Rule, b box, points int, volume bool) domain.Rule {
	bins, free := 2*points, s.dim-1
	if volume {
		fill := vec.Sum(r.W) / b.measure()
		bins, free = int(byDim[float64](s.dim, 1, 1.4, 1.15)*float64(points)/math.Pow(max(fill, 0.05), 1/float64(2*s.dim))), s.dim
	}
	// Above second order a residual is so large beside its error that an inexact mean would pollute the solution.
	if float64(len(r.W)) <= 1.5*math.Pow(float64(bins), float64(free)) || volume && s.space() == 2 && !s.marching && slices.Max(s.orders) > 2 {
		return r
	}
	// A table over even steps finds a coordinate's bin, to within a step.
	steps := 4 * bins * bins
	binAt := make([]int32, steps+1)
	for bin, step := 0, 0; step <= steps; bin++ {
		for edge := (1 - math.Cos(math.Pi*float64(bin+1)/float64(bins))) / 2; step <= steps && (float64(step)+0.5 < edge*float64(steps) || bin == bins-1); step++ {
			binAt[step] = int32(bin)
		}
	}
	member := make([]int32, len(r.W))
	var scales [3]float64
	for a := range r.X {
		scales[a] = float64(steps) / max(b.width(a), 1e-300)
	}
	for i := range member {
		bin := int32(0)
		for a, x := range r.X {
			bin = bin*int32(bins) + binAt[min(max(int((x[i]-b.lo[a])*scales[a]), 0), steps)]
		}
		member[i] = bin
	}
	number, count := make([]int32, int(math.Pow(float64(bins), float64(s.dim)))), int32(0)
	for i, bin := range member {
		if number[bin] == 0 {
			count++
			number[bin] = count
		}
		member[i] = number[bin] - 1
	}
	out := domain.Rule{X: make([][]float64, s.dim), W: vec.Make(int(count))}
	for i, bin := range member {
		out.W[bin] += r.W[i]
	}
	for a, x := range r.X {
		out.X[a] = vec.Make(int(count))
		for i, bin := range member {
			out.X[a][bin] += r.W[i] * x[i]
		}
	}
	for _, x := range out.X {
		vec.Div(x, x, out.W)
	}
	kept := make([]bool, len(out.W))
	if volume {
		kept = s.Domain.Mask(out.X)
	}
	if !slices.Contains(kept, false) {
		return out
	}
	nearest, least := make([]int, len(out.W)), slices.Repeat([]float64{math.Inf(1)}, len(out.W))
	for i, bin := range member {
		if kept[bin] {
			continue
		}
		square := 0.0
		for a, x := range r.X {
			if off := (x[i] - out.X[a][bin]) / b.width(a); b.width(a) > 0 {
				square += off * off
			}
		}
		if square < least[bin] {
			nearest[bin], least[bin] = i, square
		}
	}
	for bin, i := range nearest {
		for a := 0; a < s.dim && !kept[bin]; a++ {
			out.X[a][bin] = r.X[a][i]
		}
	}
	return out
}
