package domain

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Rule is a quadrature rule for the Lebesgue measure.
type Rule struct {
	X [][]float64
	W []float64
}

// Gauss returns the nodes of a Gauss–Legendre rule on [−1, 1], ascending, and weights that sum to 1.
// Gonum's rules will not do: its table for 26 points is wrong in the second digit.
func Gauss(points int) (nodes, weights []float64) {
	nodes, weights = make([]float64, points), make([]float64, points)
	n := float64(points)
	for i := range (points + 1) / 2 {
		// Newton's method, from Tricomi's approximation. The last round only renews the slope.
		x, slope := (1-(n-1)/(8*n*n*n))*math.Sin(math.Pi*(n-1-2*float64(i))/(2*n+1)), 0.0
		for step, last := 1.0, 1.0; math.Abs(last) > 1e-12; x -= step {
			lower, p := 0.0, 1.0
			for k := 1.0; k <= n; k++ {
				lower, p = p, x*p+(k-1)/k*(x*p-lower)
			}
			slope = n * (lower - x*p) / ((1 - x) * (1 + x))
			last, step = step, p/slope
		}
		w := 1 / ((1 - x) * (1 + x) * slope * slope)
		nodes[i], nodes[points-1-i], weights[i], weights[points-1-i] = -x, x, w, w
	}
	return nodes, weights
}

// gauss is a Gauss–Legendre rule on [0, 1], its nodes ascending.
type gauss struct{ nodes, weights []float64 }

// gaussRules holds the rules made so far, by their number of points.
var gaussRules [64]atomic.Pointer[gauss]

func newGauss(points int) gauss {
	if points < len(gaussRules) {
		if g := gaussRules[points].Load(); g != nil {
			return *g
		}
	}
	var g gauss
	g.nodes, g.weights = Gauss(points)
	vec.Affine(g.nodes, 0.5, g.nodes, 0.5)
	if points < len(gaussRules) {
		gaussRules[points].Store(&g)
	}
	return g
}

// Quadrature is the Gauss rule with the given number of points an axis in each
// of cells[a] equal cells of the box. Cells that a curved boundary cuts get
// more points, and a rule of the same order on their part inside. The weights
// are positive, and the nodes lie in the domain.
func (d *Domain) Quadrature(cells []int, points int) Rule {
	g, boxes := newGauss(points), d.box().cut(cells)
	if d.Inside == nil {
		n := len(boxes)
		for range d.Dim() {
			n *= points
		}
		rule := Rule{columns(d.Dim(), n), make([]float64, 0, n)}
		rule.X = section(rule.X, 0, 0)
		for _, b := range boxes {
			rule.fill(b, g)
		}
		return rule
	}
	if d.section != nil {
		last := d.Dim() - 1
		space, parts := d.section.Quadrature(cells[:last], points), make([]Rule, cells[last])
		for i := range parts {
			parts[i] = space.extrude(g, d.box().at(last, i, len(parts)), d.box().at(last, i+1, len(parts)))
		}
		return join(parts)
	}
	boxes = resolve(boxes, cells)
	const batch = 4
	parts := make([]Rule, (len(boxes)+batch-1)/batch)
	par.Ranges(len(boxes), batch, func(_, lo, hi int) {
		c := d.newCutter(points)
		defer d.cutters.Put(c)
		for _, b := range boxes[lo:hi] {
			c.begin(b, max(fewestSplits, allSplits/len(boxes)))
			c.volume(b, c.probes)
		}
		parts[lo/batch] = c.rule.clone()
	})
	return join(parts)
}

// extrude is the product of r and a rule from lo to hi along a further axis.
func (r Rule) extrude(g gauss, lo, hi float64) Rule {
	axis := len(r.X)
	product := Rule{X: make([][]float64, axis+1)}
	for i, w := range r.W {
		g.apply(pointOf(r.X, i), w, axis, lo, hi, product.add)
	}
	return product
}

// apply emits the rule on [lo, hi] along an axis through p, its weights multiplied by w. If lo is hi it emits that point.
func (g gauss) apply(p point, w float64, axis int, lo, hi float64, emit func(point, float64)) {
	if p[axis] = lo; lo == hi {
		emit(p, w)
		return
	}
	for i, t := range g.nodes {
		p[axis] = lo + (hi-lo)*t
		emit(p, w*(hi-lo)*g.weights[i])
	}
}

// resolve divides coarse cells, in which a probe could overlook part of the boundary.
func resolve(boxes []box, cells []int) []box {
	const fewest = 4
	parts := make([]int, len(cells))
	for a, n := range cells {
		parts[a] = (fewest + n - 1) / n
	}
	var finer []box
	for _, b := range boxes {
		finer = append(finer, b.cut(parts)...)
	}
	return finer
}

// fill adds the product rule on a whole cell.
func (r *Rule) fill(b box, g gauss) {
	var nodes, weights [maxDim][]float64
	from, measure := len(r.W), 1.0
	for a := range r.X {
		if nodes[a], weights[a] = []float64{0}, []float64{1}; b.lo[a] < b.hi[a] {
			nodes[a], weights[a], measure = g.nodes, g.weights, measure*(b.hi[a]-b.lo[a])
		}
	}
	r.AddProduct(nodes[:len(r.X)], weights[:len(r.X)])
	vec.Scale(r.W[from:], measure, r.W[from:])
	for a, x := range r.X {
		vec.Affine(x[from:], b.hi[a]-b.lo[a], x[from:], b.lo[a])
	}
}

// AddProduct adds the product of a rule along each axis, with the last axis running fastest.
func (r *Rule) AddProduct(nodes, weights [][]float64) {
	size, from := 1, len(r.W)
	for _, along := range nodes {
		size *= len(along)
	}
	r.W = slices.Grow(r.W, size)[:from+size]
	vec.Fill(r.W[from:], 1)
	for a, step := 0, size; a < len(nodes); a++ {
		r.X[a], step = slices.Grow(r.X[a], size)[:from+size], step/len(nodes[a])
		for i := from; i < len(r.W); {
			for j, node := range nodes[a] {
				for end := i + step; i < end; i++ {
					r.X[a][i], r.W[i] = node, r.W[i]*weights[a][j]
				}
			}
		}
	}
}

func (r Rule) clone() Rule { return join([]Rule{r}) }

func (r *Rule) add(p point, w float64) {
	for a := range r.X {
		r.X[a] = append(r.X[a], p[a])
	}
	r.W = append(r.W, w)
}

func join(parts []Rule) Rule {
	gather := func(column func(Rule) []float64) []float64 {
		pieces := make([][]float64, len(parts))
		for i, part := range parts {
			pieces[i] = column(part)
		}
		return slices.Concat(pieces...)
	}
	rule := Rule{W: gather(func(r Rule) []float64 { return r.W })}
	for a := range parts[0].X {
		rule.X = append(rule.X, gather(func(r Rule) []float64 { return r.X[a] }))
	}
	return rule
}
