package solve

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// box has no extent along the axes that the domain lacks.
type box struct{ lo, hi [3]float64 }

func newBox(lo, hi []float64) (b box) {
	copy(b.lo[:], lo)
	copy(b.hi[:], hi)
	return b
}

// squareAround returns a square about some points of a plane, a little larger than the least.
func squareAround(x [][]float64) (b box) {
	radius := 0.51 * max(slices.Max(x[0])-slices.Min(x[0]), slices.Max(x[1])-slices.Min(x[1]))
	for a := range x {
		middle := (slices.Min(x[a]) + slices.Max(x[a])) / 2
		b.lo[a], b.hi[a] = middle-radius, middle+radius
	}
	return b
}

func (b box) width(axis int) float64  { return b.hi[axis] - b.lo[axis] }
func (b box) middle(axis int) float64 { return b.lo[axis] + b.width(axis)/2 }

func (b box) centre() [3]float64 { return [3]float64{b.middle(0), b.middle(1), b.middle(2)} }

func (b box) cut(axis int, at float64) (lower, upper box) {
	lower, upper = b, b
	lower.hi[axis], upper.lo[axis] = at, at
	return lower, upper
}

// meet has a negative width along any axis that separates the boxes.
func (b box) meet(other box) box {
	for a := range 3 {
		b.lo[a], b.hi[a] = max(b.lo[a], other.lo[a]), min(b.hi[a], other.hi[a])
	}
	return b
}

func (b box) hull(other box) box {
	for a := range 3 {
		b.lo[a], b.hi[a] = min(b.lo[a], other.lo[a]), max(b.hi[a], other.hi[a])
	}
	return b
}

func (b *box) touches(other *box) bool {
	for a := range 3 {
		if b.lo[a] > other.hi[a] || b.hi[a] < other.lo[a] {
			return false
		}
	}
	return true
}

// encloses reports whether a point is in the open box.
func (b *box) encloses(x *[3]float64, dim int) bool {
	for a := range dim {
		if !(x[a] > b.lo[a] && x[a] < b.hi[a]) {
			return false
		}
	}
	return true
}

// distance is that from a point, in the maximum norm.
func (b *box) distance(x *[3]float64) (d float64) {
	for a := range 3 {
		if below := b.lo[a] - x[a]; below > d {
			d = below
		} else if above := x[a] - b.hi[a]; above > d {
			d = above
		}
	}
	return d
}

// measure multiplies the widths that are not zero.
func (b box) measure() float64 {
	m := 1.0
	for a := range 3 {
		if b.width(a) > 0 {
			m *= b.width(a)
		}
	}
	return m
}

// reference maps points to the box [−1, 1]^d.
func (b box) reference(x [][]float64) [][]float64 { return b.referenceIn(nil, x) }

func (b box) referenceIn(space *scratch, x [][]float64) [][]float64 {
	xi := space.vectors(len(x))
	for a := range x {
		xi[a] = space.raw(len(x[a]))
		lo, half := b.lo[a], b.width(a)/2
		for i, v := range x[a] {
			xi[a][i] = (v-lo)/half - 1
		}
	}
	return xi
}

// points is the inverse of reference, and exact on the faces.
func (b box) points(xi [][]float64) [][]float64 {
	x := make([][]float64, len(xi))
	for a := range xi {
		x[a] = make([]float64, len(xi[a]))
		for i, v := range xi[a] {
			x[a][i] = b.lo[a]*((1-v)/2) + b.hi[a]*((1+v)/2)
		}
	}
	return x
}

// stretch turns a derivative on the reference box into one on b.
func (b box) stretch(order expr.Index) float64 {
	s := 1.0
	for a, times := range order {
		for range times {
			s *= 2 / b.width(a)
		}
	}
	return s
}

// tree is a hierarchy of bounding boxes over a list in which neighbours are mostly close.
type tree struct {
	size   int
	leaves []box
	nodes  []box // node i has the children 2i and 2i + 1, which halve its range
}

func newTree(size int, leaf func(int) box) tree {
	t := tree{size, make([]box, size), make([]box, 4*size)}
	var build func(node, lo, hi int) box
	build = func(node, lo, hi int) box {
		if mid := (lo + hi) / 2; hi-lo == 1 {
			t.leaves[lo] = leaf(lo)
			t.nodes[node] = t.leaves[lo]
		} else {
			t.nodes[node] = build(2*node, lo, mid).hull(build(2*node+1, mid, hi))
		}
		return t.nodes[node]
	}
	build(1, 0, size)
	return t
}

// touching visits the leaves that touch a box, in their order.
func (t *tree) touching(b box, visit func(int)) { t.search(1, 0, t.size, &b, visit) }

func (t *tree) search(node, lo, hi int, b *box, visit func(int)) {
	switch mid := (lo + hi) / 2; {
	case !t.nodes[node].touches(b):
	case hi-lo == 1:
		visit(lo)
	default:
		t.search(2*node, lo, mid, b, visit)
		t.search(2*node+1, mid, hi, b, visit)
	}
}

// nearest returns the leaf nearest to a point, and the first of those that hold it.
func (t *tree) nearest(x [3]float64) int {
	leaf, _ := t.descend(1, 0, t.size, &x, 0, math.Inf(1))
	return leaf
}

func (t *tree) descend(node, lo, hi int, x *[3]float64, best int, least float64) (int, float64) {
	if hi-lo == 1 {
		return lo, t.nodes[node].distance(x)
	}
	mid := (lo + hi) / 2
	left := t.nodes[2*node].distance(x)
	if left == 0 {
		if best, least = t.descend(2*node, lo, mid, x, best, least); least == 0 {
			return best, 0
		}
		left = math.Inf(1)
	}
	right := t.nodes[2*node+1].distance(x)
	if right < left && right < least {
		best, least = t.descend(2*node+1, mid, hi, x, best, least)
		right = math.Inf(1)
	}
	if left < least {
		best, least = t.descend(2*node, lo, mid, x, best, least)
	}
	if right < least {
		best, least = t.descend(2*node+1, mid, hi, x, best, least)
	}
	return best, least
}

// group sorts points by their nearest leaf. It visits each leaf that has any, with their numbers and coordinates.
func (t *tree) group(x [][]float64, visit func(leaf int, which []int, x [][]float64)) {
	if len(x[0]) == 0 {
		return
	}
	leaves, start := make([]int32, len(x[0])), make([]int, t.size+1)
	last, ordered := 0, true
	for i := range leaves {
		var p [3]float64
		for a := range x {
			p[a] = x[a][i]
		}
		if t.size > 1 && !t.leaves[last].encloses(&p, len(x)) {
			next := t.nearest(p)
			last, ordered = next, ordered && next >= last
		}
		leaves[i] = int32(last)
		start[last]++
	}
	for leaf := range t.size {
		start[leaf+1] += start[leaf]
	}
	order, sorted := make([]int, len(leaves)), slices.Clone(x)
	for i := len(leaves) - 1; i >= 0; i-- {
		start[leaves[i]]--
		order[start[leaves[i]]] = i
	}
	for a := 0; a < len(x) && !ordered; a++ {
		sorted[a] = vec.Pick(x[a], order)
	}
	const most = 256 // keeps tables of the basis in the cache
	for leaf := range t.size {
		for lo := start[leaf]; lo < start[leaf+1]; lo += most {
			hi, part := min(lo+most, start[leaf+1]), make([][]float64, len(x))
			for a := range x {
				part[a] = sorted[a][lo:hi]
			}
			visit(leaf, order[lo:hi], part)
		}
	}
}
