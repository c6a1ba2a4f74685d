package domain

import (
	"cmp"
	"slices"
)

// Rules on cut cells come from dimension reduction, after Saye (2015). Where ω
// is monotone along an axis, the boundary is a graph over the other axes. The
// integral along that axis, up to the root of ω, is then a smooth function of
// the others, except where the boundary crosses the cell's two end faces. That
// is the same problem in one dimension less, with those faces as its boxes.

const (
	// extraPoints are added along the outer axes, where the moving root raises the integrand's degree.
	extraPoints = 2
	// steadiness is the least ratio between slopes of ω in a cell. It keeps the
	// points where the graph turns vertical about a cell's width away.
	steadiness = 0.45
	// allSplits, shared among the cells with fewestSplits for each at least, bounds the work on a rough ω.
	allSplits, fewestSplits = 8192, 16
	// sliver is the share of the box below which a piece is lost in rounding.
	sliver = 1e-12
)

// finestCell is the share of the box below which no cell is split, by dimension.
var finestCell = [maxDim + 1]float64{2: 1.0 / 4096, 3: 1.0 / 256}

// cutter builds the rule on cells of a curved domain.
type cutter struct {
	*probe
	inner, outer gauss
	splits       int // how many more are allowed
	rule         Rule
}

// cell adds the rule on the part of b that is inside.
func (c *cutter) cell(b box) {
	if side := c.side(b); side != 0 {
		if side > 0 {
			c.rule.fill(b, c.inner)
		}
		return
	}
	axis, steady := c.direction(b.axes(), []box{b})
	if !steady && c.maySplit(b) {
		for _, half := range b.halves() {
			c.cell(half)
		}
		return
	}
	ends := b.faces(axis)
	c.base(ends[0], ends, func(p point, w float64) {
		c.pieces(b, axis, []box{b}, p, func(lo, hi float64) {
			if omega, _ := c.along(p, axis, (lo+hi)/2); omega > 0 {
				c.inner.apply(p, w, axis, lo, hi, c.rule.add)
			}
		})
	})
}

// base emits a rule on all of b that is exact across the curves or points where
// the boundary meets the faces, which are copies of b shifted along its flat axes.
func (c *cutter) base(b box, faces []box, emit func(point, float64)) {
	axes := b.axes()
	if len(axes) == 0 {
		emit(b.lo, 1)
		return
	}
	axis := axes[0]
	if len(axes) > 1 {
		faces = slices.DeleteFunc(slices.Clone(faces), func(f box) bool { return c.side(f) != 0 })
		var steady bool
		if axis, steady = c.direction(axes, faces); !steady && c.maySplit(b) {
			c.splitBase(b, faces, emit)
			return
		}
	}
	var ends []box
	for _, f := range faces {
		ends = append(ends, f.faces(axis)...)
	}
	c.base(b.faces(axis)[0], ends, func(p point, w float64) {
		c.pieces(b, axis, faces, p, func(lo, hi float64) { c.outer.apply(p, w, axis, lo, hi, emit) })
	})
}

func (c *cutter) splitBase(b box, faces []box, emit func(point, float64)) {
	for k, half := range b.halves() {
		parts := make([]box, len(faces))
		for i, f := range faces {
			parts[i] = f.halves()[k]
		}
		c.base(half, parts, emit)
	}
}

// halves cuts b in two along each axis where it is not flat.
func (b box) halves() []box {
	cells := []int{1, 1, 1}
	for _, a := range b.axes() {
		cells[a] = 2
	}
	return b.cut(cells)
}

func (c *cutter) maySplit(b box) bool {
	c.splits--
	return c.splits >= 0 && slices.ContainsFunc(b.axes(), func(a int) bool {
		return b.hi[a]-b.lo[a] > finestCell[c.Dim()]*c.width(a)
	})
}

// direction picks the axis along which ω is steepest throughout the boxes, and
// says whether its slope is steady in all of them.
func (c *cutter) direction(axes []int, boxes []box) (axis int, steady bool) {
	score, ratio := point{1, 1, 1}, point{1, 1, 1}
	for _, b := range boxes {
		_, gradient := c.survey(b)
		var least, most point // the change in ω across the box; least is negative if the slope changes sign
		for _, a := range axes {
			lo, hi, width := slices.Min(gradient[a]), slices.Max(gradient[a]), b.hi[a]-b.lo[a]
			least[a], most[a] = max(lo, -hi)*width, max(hi, -lo)*width
		}
		for _, a := range axes {
			score[a] = min(score[a], least[a]/slices.Max(most[:]))
			ratio[a] = min(ratio[a], least[a]/most[a])
		}
	}
	if calm := slices.DeleteFunc(slices.Clone(axes), func(a int) bool { return !(ratio[a] >= steadiness) }); len(calm) > 0 {
		axes, steady = calm, true
	}
	return slices.MaxFunc(axes, func(a, b int) int { return cmp.Compare(score[a], score[b]) }), steady
}

// pieces cuts the line through p along an axis of b wherever the boundary meets it in one of the faces.
func (c *cutter) pieces(b box, axis int, faces []box, p point, visit func(lo, hi float64)) {
	breaks := append(make([]float64, 0, 8), b.lo[axis], b.hi[axis])
	for _, segment := range faces {
		for a := range c.Dim() {
			if a != axis && b.hi[a] > b.lo[a] {
				segment = segment.with(a, p[a], p[a])
			}
		}
		breaks = c.crossings(breaks, segment, axis)
	}
	slices.Sort(breaks)
	for i, hi := range breaks[1:] {
		if hi-breaks[i] > sliver*c.width(axis) {
			visit(breaks[i], hi)
		}
	}
}

// apply emits the rule on [lo, hi] along an axis through p, its weights multiplied by w.
func (g gauss) apply(p point, w float64, axis int, lo, hi float64, emit func(point, float64)) {
	for i, t := range g.nodes {
		p[axis] = lo + (hi-lo)*t
		emit(p, w*(hi-lo)*g.weights[i])
	}
}
