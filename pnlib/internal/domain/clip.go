package domain

import "slices"

// Overlap says how much of a box is in the domain.
type Overlap uint8

// A box lies outside the domain, lies in it, or is cut by its boundary.
const (
	Outside Overlap = iota
	Whole
	Cut
)

// Cell is the part of a box that is in the domain.
type Cell struct {
	Overlap Overlap
	// Lo and Hi bound the part. They hold all nodes, and may miss the tip of a curve by a small share of the part's width.
	Lo, Hi []float64
	// Rule integrates over the part. On a whole box it is the product rule, with the last axis running fastest.
	Rule Rule
	// Sides holds a rule on each side that bounds the part, in the order of the domain's sides.
	Sides []SideRule
}

// SideRule integrates over a part of a side with respect to its surface measure.
type SideRule struct {
	Side int
	Rule
}

// Clip intersects the domain with a box that lies within its bounds, and gives
// Gauss-like rules with positive weights and the given number of points an axis.
// A side that runs along the box's face belongs to the box on its inner side.
// A box may be flat along an axis, as a face between cells is: its rule is then
// for the measure of one dimension less, and it has no Sides.
func (d *Domain) Clip(lo, hi []float64, points int) Cell {
	var b box
	copy(b.lo[:], lo)
	copy(b.hi[:], hi)
	switch {
	case d.Inside == nil:
		return d.clipBox(b, newGauss(points))
	case d.section != nil:
		return d.clipInTime(b, points)
	}
	c := d.newCutter(points)
	defer d.cutters.Put(c)
	// Nodes of no weight near both ends find the bounds.
	c.outer = gauss{append([]float64{1e-4, 1 - 1e-4}, c.outer.nodes...), append([]float64{0, 0}, c.outer.weights...)}
	c.begin(b, cellSplits)
	if c.volume(b, c.probes); len(c.rule.W) == 0 {
		return Cell{}
	}
	cell, bounds := Cell{Overlap: Cut}, c.bounds
	if c.missed {
		cell.Rule = c.rule.clone()
	} else {
		cell, bounds = Cell{Overlap: Whole, Rule: d.product(b, c.inner)}, b
	}
	for _, p := range c.probes {
		if len(b.axes()) < d.Dim() || p.side < 0 {
			continue
		}
		c.begin(b, cellSplits)
		c.boundary(b, p, func(q point, w float64) {
			if n := len(cell.Sides); n == 0 || cell.Sides[n-1].Side != p.side {
				cell.Sides = append(cell.Sides, SideRule{p.side, Rule{X: make([][]float64, d.Dim())}})
			}
			cell.Sides[len(cell.Sides)-1].add(q, w)
			bounds = bounds.join(box{q, q})
		})
	}
	cell.Lo, cell.Hi = bounds.lo[:d.Dim()], bounds.hi[:d.Dim()]
	return cell
}

func (d *Domain) product(b box, g gauss) Rule {
	r := Rule{X: make([][]float64, d.Dim())}
	r.fill(b, g)
	return r
}

// touches reports whether b, which is not flat, reaches the face of the box in which a side lies.
func (d *Domain) touches(b box, s Side) bool {
	gap := [...]float64{b.lo[s.Axis] - d.Lo[s.Axis], d.Hi[s.Axis] - b.hi[s.Axis]}[s.End]
	return gap <= min(d.resolution(s.Axis), (b.hi[s.Axis]-b.lo[s.Axis])/4) && len(b.axes()) == d.Dim()
}

func (d *Domain) clipBox(b box, g gauss) Cell {
	cell := Cell{Overlap: Whole, Lo: b.lo[:d.Dim()], Hi: b.hi[:d.Dim()], Rule: d.product(b, g)}
	for i, s := range d.Sides {
		if d.touches(b, s) {
			cell.Sides = append(cell.Sides, SideRule{i, d.product(b.faces(s.Axis)[s.End], g)})
		}
	}
	return cell
}

// clipInTime extrudes the cell in space.
func (d *Domain) clipInTime(b box, points int) Cell {
	t, g := d.Dim()-1, newGauss(points)
	space := d.section.Clip(b.lo[:t], b.hi[:t], points)
	if space.Overlap == Outside {
		return space
	}
	cell := Cell{
		Overlap: space.Overlap, Rule: space.Rule.extrude(g, b.lo[t], b.hi[t]),
		Lo: append(slices.Clone(space.Lo), b.lo[t]), Hi: append(slices.Clone(space.Hi), b.hi[t]),
	}
	for _, s := range space.Sides {
		if b.lo[t] < b.hi[t] {
			cell.Sides = append(cell.Sides, SideRule{s.Side, s.extrude(g, b.lo[t], b.hi[t])})
		}
	}
	for end, at := range []float64{b.lo[t], b.hi[t]} {
		if side := len(d.section.Sides) + end; d.touches(b, d.Sides[side]) {
			cell.Sides = append(cell.Sides, SideRule{side, space.Rule.extrude(g, at, at)})
		}
	}
	return cell
}

// SideRules returns a rule on each side, from cells[a] equal cells along each axis of the box.
func (d *Domain) SideRules(cells []int, points int) []Rule {
	parts := make([][]Rule, len(d.Sides))
	for _, b := range d.box().cut(cells) {
		for _, s := range d.Clip(b.lo[:d.Dim()], b.hi[:d.Dim()], points).Sides {
			parts[s.Side] = append(parts[s.Side], s.Rule)
		}
	}
	rules := make([]Rule, len(parts))
	for i := range rules {
		rules[i] = join(append(parts[i], Rule{X: make([][]float64, d.Dim())}))
	}
	return rules
}
