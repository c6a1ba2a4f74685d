package solve

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/domain"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// outline is a cell before its quadrature is made.
type outline struct {
	box
	degree int
	parent *family
	// Before its degree was last raised, it had this degree, misfit and decay of the coefficients.
	lower         int
	misfit, decay float64
	graded        bool // it is the innermost of cells that close in on a corner
}

// family is a box that was split, so that marching can merge its members again.
type family struct {
	box
	parent  *family
	members int
}

// cell is the part of a box within the domain, with polynomials of one degree. It is immutable.
type cell struct {
	outline
	inner    box // bounds the part; the basis lives on it
	whole    bool
	volume   float64
	basis    int // functions for each state
	unknowns int
	clipped  clipped
	interior *patch
	sides    []*link
}

// newCell returns nil if the box is outside the domain. It may reuse the geometry of an old cell on the same box.
func (s *system) newCell(o outline, old *cell) *cell {
	k := &cell{outline: o, inner: o.box, whole: true, volume: o.measure(), basis: basisSize(s.dim, o.degree)}
	k.unknowns = s.States*k.basis + len(s.sources)
	if s.Domain.Inside == nil {
		k.interior = s.newPatch(s.interior, k, s.productNodes(s.interior, k, k.box, s.points(k.degree)), nil)
		if s.dim == 1 {
			k.interior.unround()
		}
		for i, side := range s.Domain.Sides {
			face := k.box
			at := [2]float64{face.lo[side.Axis], face.hi[side.Axis]}[side.End]
			if s.sides[i] != nil && at == [2][]float64{s.Domain.Lo, s.Domain.Hi}[side.End][side.Axis] {
				face.lo[side.Axis], face.hi[side.Axis] = at, at
				p := s.newPatch(s.sides[i], k, s.productNodes(s.sides[i], k, face, k.degree+2), nil)
				k.sides = append(k.sides, &link{patches: []*patch{p}, side: i, axis: side.Axis, extent: face, measure: face.measure()})
			}
		}
		return k
	}
	points := s.clipPoints(o.box, o.degree+2)
	if old != nil && old.clipped.serves(points) {
		k.clipped = old.clipped
	} else {
		spare := byDim(s.dim, 0, 1, 0) // so that the rules serve when the degree is raised
		k.clipped = clipped{s.clip(o.box, points+spare), points + spare}
	}
	part := k.clipped.Cell
	if s.dim == 3 || s.marching {
		k.clipped = clipped{} // too large, or too many, to keep
	}
	switch {
	case part.Overlap == domain.Outside || part.Overlap == domain.Cut && len(part.Rule.W) < k.basis:
		return nil
	case part.Overlap == domain.Whole:
		k.interior = s.newPatch(s.interior, k, s.productNodes(s.interior, k, k.box, k.degree+2), nil)
	default:
		k.inner, k.whole, k.volume = newBox(part.Lo, part.Hi), false, vec.Sum(part.Rule.W)
		part.Rule = s.thinVolume(part.Rule, k.inner, points, k.degree+2)
		n := k.ruleNodes(part.Rule)
		n.orthogonalise()
		k.interior = s.newPatch(s.interior, k, n, part.Rule.X)
	}
	for _, r := range part.Sides {
		if f := s.sides[r.Side]; f != nil && len(r.W) > 0 {
			var p *patch
			extent := k.inner
			if len(s.expansion) > 0 { // a series varies along a side however short that is
				extent = extent.meet(squareAround(r.X))
			}
			if face, ok := k.faceOf(r.Rule); ok && k.whole {
				p = s.newPatch(f, k, s.productNodes(f, k, face, k.degree+2), nil)
			} else {
				r.Rule = s.thinSurface(r.Rule, extent, points)
				p = s.newPatch(f, k, k.ruleNodes(r.Rule), r.X)
			}
			l := &link{patches: []*patch{p}, side: r.Side, axis: s.Domain.Sides[r.Side].Axis, extent: extent, measure: vec.Sum(r.W)}
			if l.axis < 0 {
				l.axis = s.thinnest(r.X)
			}
			k.sides = append(k.sides, l)
		}
	}
	return k
}

// thinnest is the axis in space along which points spread the least.
func (s *system) thinnest(x [][]float64) (axis int) {
	least := math.Inf(1)
	for a := range x {
		if spread := slices.Max(x[a]) - slices.Min(x[a]); spread < least && !s.isTime(a) {
			axis, least = a, spread
		}
	}
	return axis
}

func (k *cell) ruleNodes(r domain.Rule) *nodes {
	root := make([]float64, len(r.W))
	vec.Scale(root, 1/vec.Sum(r.W), r.W)
	vec.Sqrt(root, root)
	return &nodes{degree: k.degree, xi: k.inner.reference(r.X), root: root}
}

// knotSpacing is the width of the inputs' finest pieces.
func (s *system) knotSpacing(axis int) float64 { return s.bounds.width(axis) / float64(s.knots[axis]) }

// knotsIn returns the most pieces along an axis of any input in a form.
func (s *system) knotsIn(f *form, axis int) int {
	knots := 1
	for _, v := range f.variables {
		if i := s.input(v); i >= 0 && s.Inputs[i].Space != nil && slices.Contains(s.Inputs[i].Axes, axis) {
			knots = max(knots, s.Inputs[i].Space.Pieces(slices.Index(s.Inputs[i].Axes, axis)))
		}
	}
	return knots
}

// clipPoints raises the points of a rule on a cut box until they sample every piece of the inputs.
func (s *system) clipPoints(b box, points int) int {
	for a := range s.dim {
		points = max(points, int(3*b.width(a)/s.knotSpacing(a)))
	}
	return points
}

// productNodes is a Gauss rule on a part of a whole cell, with joints at the knots of the inputs that a form holds.
func (s *system) productNodes(f *form, k *cell, part box, points int) *nodes {
	var r productRule
	for a := range s.dim {
		// Equal parts of different cells share their nodes, whatever the rounding of their bounds.
		snap := func(v float64) float64 {
			if round := math.Round(v*1024) / 1024; math.Abs(v-round) < 1e-14 {
				return round
			}
			return v
		}
		reference := func(x float64) float64 { return snap(2*(x-k.lo[a])/k.width(a) - 1) }
		rule := axisRule{degree: k.degree, points: points, from: reference(part.lo[a]), to: reference(part.hi[a])}
		h := s.bounds.width(a) / float64(s.knotsIn(f, a))
		knot := s.bounds.lo[a] + h*math.Floor((part.lo[a]-s.bounds.lo[a])/h+1+1e-6)
		if knot < part.hi[a]-1e-6*h {
			rule.first, rule.step = reference(knot), snap(2*h/k.width(a))
			rule.points = min(points, 2+int(math.Ceil(byDim[float64](s.dim, 1.5, 0.8, 0.7)*float64(points)*h/part.width(a))))
			if part.width(a) > 1.9*s.mostKnots()*h { // only Onto leaves such a cell, whose polynomials are all but constant on a piece
				rule.points = 2
			}
		}
		r[a] = rule
	}
	return s.nodes(r)
}

// newFace joins two cells across a face normal to an axis. It returns nil if they do not meet within the domain.
func (s *system) newFace(upper, lower *cell, axis int) *link {
	f, at := s.faces[axis], [2]float64{upper.lo[axis], lower.hi[axis]}
	interfaceAt := slices.IndexFunc(s.Interfaces, func(in Interface) bool { return in.Axis == axis && in.At == at[0] })
	if interfaceAt >= 0 {
		f = s.interfaces[interfaceAt]
	}
	face := upper.inner.meet(lower.inner)
	face.lo[axis], face.hi[axis] = at[0], at[0]
	extent := face
	for a := range s.dim {
		if a == axis {
			continue
		}
		// A face between staggered cells may be a sliver, but the waves along it are no shorter than in the cells.
		narrower := min(upper.inner.width(a), lower.inner.width(a))
		if extent.hi[a] = extent.lo[a] + narrower; face.width(a) <= 1e-9*narrower {
			return nil
		}
	}
	l, points := &link{side: -1, axis: axis, extent: extent, measure: face.measure(), patches: make([]*patch, 2)}, max(upper.degree, lower.degree)+1
	var rule domain.Rule
	if !upper.whole || !lower.whole {
		if rule = s.Domain.Clip(face.lo[:s.dim], face.hi[:s.dim], points).Rule; len(rule.W) == 0 {
			return nil
		}
		l.measure, rule = vec.Sum(rule.W), s.thinSurface(rule, face, points)
	}
	for i, k := range []*cell{upper, lower} {
		var (
			n *nodes
			x [][]float64
		)
		if face.lo[axis], face.hi[axis] = at[i], at[i]; rule.W == nil {
			n = s.productNodes(f, k, face, points)
			if first := l.patches[0]; i == 1 && n.size() != first.size() {
				// Rounding has put a knot at the face's edge for one cell and inside it for the other.
				rule = domain.Rule{X: upper.inner.points(first.xi), W: make([]float64, first.size())}
				vec.Mul(rule.W, first.root, first.root)
			}
		}
		if rule.W != nil {
			x = slices.Clone(rule.X)
			x[axis] = slices.Repeat(at[i:i+1], len(rule.W))
			n = k.ruleNodes(domain.Rule{X: x, W: rule.W})
		}
		l.patches[i] = s.newPatch(f, k, n, x)
	}
	return l
}

// moments returns the coefficients of one state in the cell's orthonormal basis, which is graded by degree.
func (k *cell) moments(c []float64, state int) []float64 {
	own := c[state*k.basis:][:k.basis]
	if k.whole {
		return own
	}
	m := make([]float64, k.basis)
	dense.Mul(single(m), single(own), k.interior.mass)
	return m
}

// project writes the coefficients of the best fit to values at the cell's nodes.
func (k *cell) project(c, values []float64) {
	clear(c)
	k.interior.addMoments(single(c), single(values))
	if !k.whole {
		divide(single(c), k.interior.mass)
	}
}

// points is the size of a whole cell's rule along an axis. On a line a steep source's quadrature error travels far, can
// outweigh the polynomials' own, and may recur by chance in the finer solve. More points cost little there.
func (s *system) points(degree int) int {
	if s.dim == 1 && s.interior.data.outputs > 0 {
		return 2*degree + 2
	}
	return degree + 2
}
