package domain

import (
	"cmp"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
)

// Rules on cut cells come from dimension reduction, after Saye (2015). Where a
// surface's function is monotone along an axis, the surface is a graph over the
// other axes. The integral along that axis, between the surfaces, is then a smooth
// function of the others, except where a surface crosses the cell's two end faces.
// That is the same problem in one dimension less, with those faces as its boxes.
// Two surfaces that meet are resolved exactly in 2D, and by subdivision in 3D.

const (
	// extraPoints are added along the outer axes, where the moving root raises the integrand's degree.
	extraPoints = 2
	// steadiness is the least ratio between slopes of ω in a cell. It keeps the
	// points where the graph turns vertical about a cell's width away.
	steadiness = 0.45
	// allSplits, shared among the cells with fewestSplits for each at least, bounds the work on a rough surface.
	allSplits, fewestSplits = 8192, 16
	// cellSplits does so in a cell that is clipped alone.
	cellSplits = 128
)

// finestCell is the share of the first cell below which none is split, by dimension.
var finestCell = [maxDim + 1]float64{2: 1.0 / (1 << 20), 3: 1.0 / 64}

// cutter builds rules on the cells of a domain that is not a box. It belongs to one goroutine at a time.
type cutter struct {
	*Domain
	probes       []*probe // one for each surface
	membership   *expr.Machine
	x, value     [][]float64
	inner, outer gauss
	first        box  // the cell before any split
	splits       int  // how many more are allowed
	rule         Rule // whose space is used again
	bounds       box  // of the part inside
	missed       bool // some part is outside
}

// newCutter takes a cutter from the domain's pool, to which the caller returns it.
func (d *Domain) newCutter(points int) *cutter {
	c, ok := d.cutters.Get().(*cutter)
	if !ok {
		c = &cutter{Domain: d, x: columns(d.Dim(), 1), value: columns(1, 1), rule: Rule{X: make([][]float64, d.Dim())}}
		for _, s := range d.surfaces {
			c.probes = append(c.probes, d.newProbe(s))
		}
		if d.omega != nil {
			c.membership = d.omega.NewMachine(1)
		}
	}
	c.inner, c.outer, c.rule = newGauss(points), newGauss(points+extraPoints), Rule{section(c.rule.X, 0, 0), c.rule.W[:0]}
	return c
}

// begin starts on a cell, with a number of splits. In 2D they are cheap, and each curve has its own.
func (c *cutter) begin(b box, splits int) {
	c.first, c.splits, c.bounds, c.missed = b, splits, box{b.hi, b.lo}, false
	if c.Dim() == 2 {
		for _, p := range c.probes[1:] {
			if _, near := b.meet(p.extent); near && !p.plane() {
				c.splits += splits
			}
		}
	}
}

// inside reports whether a point is in the open domain.
func (c *cutter) inside(q point) bool {
	for a := range c.x {
		if c.x[a][0] = q[a]; q[a] < c.Lo[a] || q[a] > c.Hi[a] {
			return false
		}
	}
	if c.membership == nil {
		return true
	}
	c.membership.Run(1, c.x, c.value)
	return c.value[0][0] > 0
}

// keeps records whether a part of the cell, which no surface cuts, is inside.
// A flat part is if the domain lies on both sides of it, or on the one side that is in the box.
func (c *cutter) keeps(part box) bool {
	var q point
	for a := range q { // off the centre, where a symmetric surface may touch the part without cutting it
		q[a] = part.lo[a] + (part.hi[a]-part.lo[a])/math.Sqrt(5)
	}
	below, above := q, q
	for a := range c.Lo {
		if c.first.lo[a] == c.first.hi[a] {
			step := 2 * c.resolution(a)
			below[a], above[a] = max(q[a]-step, c.Lo[a]+step), min(q[a]+step, c.Hi[a]-step)
		}
	}
	if !c.inside(below) || above != below && !c.inside(above) {
		c.missed = true
		return false
	}
	c.bounds = c.bounds.join(part)
	return true
}

// trace is a surface within a box.
type trace struct {
	*probe
	box box
}

func traces(probes []*probe, boxes ...box) (all []trace) {
	for _, p := range probes {
		for _, b := range boxes {
			all = append(all, trace{p, b})
		}
	}
	return all
}

func cutting(probes []*probe, b box) (active []*probe) {
	for _, p := range probes {
		if p.cuts(b) {
			active = append(active, p)
		}
	}
	return active
}

// volume adds the rule on the part of b that is inside. Only the given surfaces may cut it.
func (c *cutter) volume(b box, probes []*probe) {
	if probes = cutting(probes, b); len(probes) == 0 {
		if c.keeps(b) {
			c.rule.fill(b, c.inner)
		}
		return
	}
	axes, inCell := b.axes(), traces(probes, b)
	axis, steady := direction(axes, inCell)
	if steady = len(axes) == 1 || steady && (c.Dim() == 2 || len(probes) == 1); !steady && c.maySplit(b) {
		for _, half := range b.halves() {
			c.volume(half, probes)
		}
		return
	}
	ends := b.faces(axis)
	c.base(ends[0], b, traces(probes, ends...), func(p point, w float64) {
		var kept [][2]float64
		c.pieces(b, axis, inCell, p, nil, func(lo, hi float64) {
			switch last := len(kept) - 1; {
			case !c.keeps(box{p, p}.with(axis, lo, hi)):
			case last >= 0 && kept[last][1] == lo:
				kept[last][1] = hi
			default:
				kept = append(kept, [2]float64{lo, hi})
			}
		})
		for _, piece := range kept {
			if w > 0 {
				c.inner.apply(p, w, axis, piece[0], piece[1], c.rule.add)
			}
		}
	})
}

// boundary emits the rule on the part of the boundary in b that belongs to one surface.
func (c *cutter) boundary(b box, p *probe, emit func(point, float64)) {
	if !p.cuts(c.pad(b, 2)) {
		return
	}
	axis, steady := direction(b.axes(), []trace{{p, b}})
	if p.plane() {
		axis = slices.MaxFunc(b.axes(), func(i, j int) int {
			return cmp.Compare(math.Abs(p.normal[i])*(b.hi[i]-b.lo[i]), math.Abs(p.normal[j])*(b.hi[j]-b.lo[j]))
		})
	}
	// A surface that runs along a face belongs to the cell on its inner side.
	reach, ends, step := b, b.faces(axis), c.resolution(axis)
	if p.holds(ends[0], axis) {
		reach.lo[axis] -= 2 * step
	}
	if p.holds(ends[1], axis) {
		reach.hi[axis] += 2 * step
	}
	faces := traces([]*probe{p}, reach.faces(axis)...)
	if c.Dim() == 3 {
		others := slices.DeleteFunc(cutting(c.probes, b), func(other *probe) bool { return other == p })
		faces, steady = append(faces, traces(others, ends...)...), steady && (len(others) == 0 || reach != b)
	}
	if !steady && c.maySplit(b) {
		for _, half := range b.halves() {
			c.boundary(half, p, emit)
		}
		return
	}
	c.base(ends[0], reach, faces, func(q point, w float64) {
		for _, t := range p.crossings(nil, box{q, q}.with(axis, reach.lo[axis], reach.hi[axis]), axis) {
			q[axis] = t
			inward := c.inward(p, q, axis)
			if inward == 0 || w == 0 || reach != b && !(t+inward*step > b.lo[axis] && t+inward*step < b.hi[axis]) {
				continue
			}
			_, g := p.at(q)
			q[axis] = min(max(t, b.lo[axis]), b.hi[axis])
			emit(q, w*math.Sqrt(g[0]*g[0]+g[1]*g[1]+g[2]*g[2])/math.Abs(g[axis]))
		}
	})
}

// inward is the direction along an axis in which the domain lies from the point q
// of a surface. It is 0 if q is not on the boundary, or belongs to an earlier surface.
func (c *cutter) inward(p *probe, q point, axis int) float64 {
	step := max(c.resolution(axis), 1e-9*(c.first.hi[axis]-c.first.lo[axis]))
	across := box{q, q}.with(axis, q[axis]-step, q[axis]+step)
	below, above := c.inside(across.lo), c.inside(across.hi)
	if below == above {
		return 0
	}
	for _, earlier := range c.probes[:slices.Index(c.probes, p)] {
		if earlier.extent.has(q) {
			from, _ := earlier.at(across.lo)
			if to, _ := earlier.at(across.hi); from*to < 0 {
				return 0
			}
		}
	}
	if below {
		return -1
	}
	return 1
}

// base emits a rule on all of b, an end face of a cell, that is exact across the points or curves
// where the surfaces meet their boxes, which are copies of b shifted along its flat axes.
func (c *cutter) base(b, cell box, faces []trace, emit func(point, float64)) {
	axes := b.axes()
	if len(axes) == 0 {
		emit(b.lo, 1)
		return
	}
	axis := axes[0]
	if len(axes) > 1 {
		faces = slices.DeleteFunc(slices.Clone(faces), func(f trace) bool { return !f.cuts(f.box) })
		var steady bool
		if axis, steady = direction(axes, faces); !steady && c.maySplit(b) {
			for k, half := range b.halves() {
				parts := make([]trace, len(faces))
				for i, f := range faces {
					parts[i] = trace{f.probe, f.box.halves()[k]}
				}
				c.base(half, cell, parts, emit)
			}
			return
		}
	}
	var ends []trace
	for _, f := range faces {
		ends = append(ends, traces([]*probe{f.probe}, f.box.faces(axis)...)...)
	}
	var breaks []float64
	for _, v := range c.vertices {
		if c.pad(cell, 2).has(v) {
			breaks = append(breaks, min(max(v[axis], b.lo[axis]), b.hi[axis]))
		}
	}
	c.base(b.faces(axis)[0], cell, ends, func(p point, w float64) {
		c.pieces(b, axis, faces, p, breaks, func(lo, hi float64) { c.outer.apply(p, w, axis, lo, hi, emit) })
	})
}

func (c *cutter) maySplit(b box) bool {
	c.splits--
	return c.splits >= 0 && slices.ContainsFunc(b.axes(), func(a int) bool {
		return b.hi[a]-b.lo[a] > max(finestCell[c.Dim()]*(c.first.hi[a]-c.first.lo[a]), 1e3*c.resolution(a))
	})
}

// direction picks the axis along which the curved surfaces are steepest throughout
// their boxes, and says whether their slopes are steady. Any axis serves a plane.
func direction(axes []int, surfaces []trace) (axis int, steady bool) {
	score, ratio := point{1, 1, 1}, point{1, 1, 1}
	for _, s := range surfaces {
		if s.plane() {
			continue
		}
		_, gradient := s.survey(s.box)
		var least, most point // the change in ω across the box; least is negative if the slope changes sign
		for _, a := range axes {
			lo, hi, width := slices.Min(gradient[a]), slices.Max(gradient[a]), s.box.hi[a]-s.box.lo[a]
			least[a], most[a] = max(lo, -hi)*width, max(hi, -lo)*width
		}
		for _, a := range axes {
			score[a] = min(score[a], least[a]/slices.Max(most[:]))
			if most[a] > 0 { // else the surface runs along this axis, and only its ends matter
				ratio[a] = min(ratio[a], least[a]/most[a])
			} else if len(surfaces) == 1 {
				ratio[a] = 0
			}
		}
	}
	if calm := slices.DeleteFunc(slices.Clone(axes), func(a int) bool { return !(ratio[a] >= steadiness) }); len(calm) > 0 {
		axes, steady = calm, true
	}
	return slices.MaxFunc(axes, func(a, b int) int { return cmp.Compare(score[a], score[b]) }), steady
}

// pieces cuts the line through p along an axis of b at given breaks, and wherever a surface meets it in its box.
func (c *cutter) pieces(b box, axis int, surfaces []trace, p point, given []float64, visit func(lo, hi float64)) {
	breaks := append(append(make([]float64, 0, 8), b.lo[axis], b.hi[axis]), given...)
	for _, s := range surfaces {
		segment := s.box
		for a := range c.Dim() {
			if a != axis && b.hi[a] > b.lo[a] {
				segment = segment.with(a, p[a], p[a])
			}
		}
		breaks = s.crossings(breaks, segment, axis)
	}
	slices.Sort(breaks)
	for i, hi := range breaks[1:] {
		if hi-breaks[i] > c.resolution(axis) {
			visit(breaks[i], hi)
		}
	}
}
