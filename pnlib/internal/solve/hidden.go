package solve

import (
	"cmp"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// A narrow peak in a source, a coefficient or a condition can fall between the
// nodes of a cell, and then leaves no residual. So the peaks are looked for on a fine grid.

// feature is a place where one of a form's data bends sharply.
type feature struct {
	at      [3]float64
	form    *form
	datum   int
	value   float64
	spread  float64 // of the datum over the grid
	axis    int
	spacing float64 // of the grid
	width   float64 // along the axis, to where the bend changes sign
}

// findFeatures lists them along the last axis.
func (s *system) findFeatures() []feature {
	all := s.scan(s.interior, s.bounds)
	for i, side := range s.Domain.Sides {
		if face := s.bounds; s.sides[i] != nil && side.Axis >= 0 && s.dim > 1 {
			at := [2]float64{face.lo[side.Axis], face.hi[side.Axis]}[side.End]
			face.lo[side.Axis], face.hi[side.Axis] = at, at
			all = append(all, s.scan(s.sides[i], face)...)
		}
	}
	x := make([][]float64, s.dim)
	for _, e := range all {
		for a := range x {
			x[a] = append(x[a], e.at[a])
		}
	}
	if all == nil {
		return nil
	}
	var inside []feature
	for i, in := range s.Domain.Mask(x) {
		// A jump on an interface is in plain view.
		if in && !slices.ContainsFunc(s.Interfaces, func(at Interface) bool {
			return at.Axis == all[i].axis && math.Abs(at.At-all[i].at[at.Axis]) <= all[i].spacing
		}) {
			inside = append(inside, all[i])
		}
	}
	slices.SortStableFunc(inside, func(a, b feature) int { return cmp.Compare(a.at[s.dim-1], b.at[s.dim-1]) })
	return inside
}

func (s *system) scan(f *form, b box) (found []feature) {
	if f.data.outputs == 0 {
		return nil
	}
	var free []int
	for a := range s.dim {
		if b.width(a) > 0 {
			free = append(free, a)
		}
	}
	side := []int{2048, 96, 24}[len(free)-1]
	n := int(math.Pow(float64(side), float64(len(free))))
	space := borrow()
	defer space.release()
	x, stride := make([][]float64, s.dim), 1
	for a := range x {
		x[a] = space.raw(n)
		if vec.Fill(x[a], b.lo[a]); b.width(a) > 0 {
			for i := 0; i < n; {
				for j := 0; j < side; j, i = j+1, i+stride {
					v := b.lo[a] + b.width(a)*(float64(j)+0.47)/float64(side)
					for k := range stride {
						x[a][i+k] = v
					}
				}
			}
			stride *= side
		}
	}
	for datum, values := range f.data.run(n, x, space) {
		lowest, highest := math.Inf(1), math.Inf(-1)
		for _, v := range values {
			if v < lowest && finite(v) {
				lowest = v
			}
			if v > highest && finite(v) {
				highest = v
			}
		}
		// A feature that is wider than a tenth of the box cannot hide. It bends less than this from one point to the next.
		blunt := (highest - lowest) * 200 / float64(side*side)
		for k, stride := 0, 1; stride < n; k, stride = k+1, stride*side {
			bend := func(i int) float64 { return values[i-stride] - 2*values[i] + values[i+stride] }
			for i := 2 * stride; i < n-2*stride; i++ {
				here := bend(i)
				if size := math.Abs(here); !(size > blunt && size >= math.Abs(bend(i-stride)) && size > math.Abs(bend(i+stride))) {
					continue
				}
				place, steps := i/stride%side, 1
				if place < 2 || place >= side-2 || math.Abs(here) < 1e-12*math.Abs(values[i]) {
					continue
				}
				for steps+1 < min(place, side-1-place) && (here*bend(i-steps*stride) > 0 || here*bend(i+steps*stride) > 0) {
					steps++
				}
				e := feature{form: f, datum: datum, value: values[i], spread: highest - lowest,
					axis: free[k], spacing: b.width(free[k]) / float64(side), width: float64(steps) * b.width(free[k]) / float64(side)}
				for a := range x {
					e.at[a] = x[a][i]
				}
				found = append(found, e)
			}
		}
	}
	return found
}

// findHidden gives a misfit to the cells that are far wider than a feature nearby, or whose nodes miss most of it.
func (r *run) findHidden(p *piece, d *diagnosis) {
	const reach, widest = 6, 24 // in widths of the feature
	mark := func(cell, axis int) {
		if s := &d.cells[cell]; r.divisible(p.cells[cell].inner, axis) {
			d.total = max(d.total, 10*limit)
			if s.square < d.total*d.total {
				*s = symptom{square: d.total * d.total, tail: d.total * d.total, decay: 1}
			}
			s.axes[axis] = 1
		}
	}
	all, last, extent := r.features(), r.dim-1, p.tree.nodes[1]
	margin := reach * r.bounds.width(last) / widest
	first, _ := slices.BinarySearchFunc(all, extent.lo[last]-margin, func(e feature, at float64) int { return cmp.Compare(e.at[last], at) })
	for _, e := range all[first:] {
		if e.at[last] > extent.hi[last]+margin {
			break
		}
		near := box{e.at, e.at}
		near.lo[e.axis], near.hi[e.axis] = e.at[e.axis]-reach*e.width, e.at[e.axis]+reach*e.width
		p.tree.touching(near, func(i int) {
			k := p.cells[i]
			width, missed := k.inner.width(e.axis), k.distance(&e.at) == 0 && e.missed(k)
			for a := range r.dim {
				// A cell that is narrower than the feature misses it along another axis.
				if missed && (a == e.axis) == (width > e.width) || a == e.axis && width > widest*e.width {
					mark(i, a)
				}
			}
		})
	}
}

// missed reports whether the feature's value lies far outside the range at a cell's nodes.
func (e *feature) missed(k *cell) bool {
	at := k.interior
	for _, l := range k.sides {
		if l.patches[0].form == e.form {
			at = l.patches[0]
		}
	}
	if at.form != e.form {
		return false
	}
	lowest, highest := slices.Min(at.data[e.datum]), slices.Max(at.data[e.datum])
	return max(e.value-highest, lowest-e.value) > max((highest-lowest)/2, 1e-3*e.spread)
}
