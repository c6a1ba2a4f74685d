package solve

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// misfit sums the squares of the minimised residuals, as errors of the states in units of their tolerance. It passes each on to visit, if any.
func (l *linearisation) misfit(r, tolerance []float64, visit func(g *group, square float64)) (total float64) {
	for i := range l.groups {
		g := &l.groups[i]
		square, unit := squares(r[g.at:][:g.size]), vec.Dot(g.units, tolerance)
		if g.cell >= 0 {
			// The cells' groups come first, one for each equation.
			rest := r[l.rows[g.cell].at+l.States*l.cells[g.cell].basis+i%l.States]
			square += rest * rest
		}
		if unit == 0 {
			continue
		}
		// A small residual's effect reaches further than its own extent, but not across the domain.
		square = square / unit / unit * g.share * math.Sqrt(g.share)
		if total += square; visit != nil {
			visit(g, square)
		}
	}
	return total
}

// symptom describes the error in one cell.
type symptom struct {
	square float64    // of its share of the misfit
	tail   float64    // the square of the highest degrees, in units of the tolerance
	energy float64    // its share of the diagnosis's
	pull   float64    // the weighted squares of its minimised moments
	decay  float64    // of the coefficients, from one degree to the next
	axes   [3]float64 // each axis's share of the tail
}

// diagnosis describes the error of a piece.
type diagnosis struct {
	cells  []symptom
	links  []float64 // the squares of their misfits
	total  float64
	energy float64 // the weighted squares that the solve minimises
}

// diagnose takes for each cell the worst among the solution and its probes.
func (r *run) diagnose(p *piece) diagnosis {
	d := p.lin.diagnose(p.c, p.r, p.working)
	for _, pr := range p.probes {
		other := p.lin.diagnose(pr.c, pr.r, pr.working)
		for i, s := range other.cells {
			if s.square > d.cells[i].square {
				s.energy = d.cells[i].energy
				d.cells[i] = s
			}
		}
		for i, square := range other.links {
			d.links[i] = max(d.links[i], square)
		}
		d.total = max(d.total, other.total)
	}
	pollution := r.pollution
	if slices.Max(r.orders) == 4 && !r.marching && r.singularCorners() { // a plate is known to suffer from it
		pollution = max(pollution, 15*limit*limit*p.scale[0]/p.tolerance[0])
	}
	d.pollute(pollution)
	r.findHidden(p, &d)
	return d
}

func (l *linearisation) diagnose(c, r, tolerance []float64) diagnosis {
	d := diagnosis{cells: make([]symptom, len(l.cells)), links: make([]float64, len(l.links))}
	for i, k := range l.cells {
		d.cells[i] = l.spectrum(k, l.own(c, i), tolerance)
	}
	d.total = math.Sqrt(l.misfit(r, tolerance, func(g *group, square float64) {
		energy := g.weight * g.weight * squares(r[g.at:][:g.size]) / l.volume
		if d.energy += energy; g.cell >= 0 {
			s := &d.cells[g.cell]
			s.square, s.pull, s.energy = s.square+square, s.pull+energy, s.energy+energy
			return
		}
		d.links[g.link] += square
		j := &l.links[g.link]
		upper := &d.cells[j.cells[0]]
		if len(j.patches) == 1 || j.earlier {
			upper.square, upper.energy = upper.square+square, upper.energy+energy
			return
		}
		// Least squares spreads a local fault over all faces. A cell is blamed
		// for no more of a jump than its own highest degrees could have caused.
		var able [2]float64
		for side := range able {
			gain := j.amplification(side, g)
			able[side] = 10 * d.cells[j.cells[side]].tail * gain * gain
		}
		blame := min(1, square/(able[0]+able[1]+1e-300))
		for side, share := range able {
			s := &d.cells[j.cells[side]]
			s.square, s.energy = s.square+blame*share, s.energy+energy*blame*share/(square+1e-300)
		}
	}))
	return d
}

// amplification is the most by which a group's derivatives magnify the polynomials on one side of a link.
func (l *link) amplification(side int, g *group) float64 {
	p := l.patches[side]
	return math.Pow(max(1, float64(p.degree*p.degree)/p.cell.inner.width(l.axis)/g.wavenumber), float64(g.order))
}

// spectrum reads the size, the decay and the direction of a cell's highest coefficients.
func (s *system) spectrum(k *cell, c, tolerance []float64) (out symptom) {
	var shells [maxDegree + 1]float64
	list := exponents(s.dim, k.degree)
	for state, unit := range tolerance {
		for i, v := range k.moments(c, state) {
			degree, square := list[i].Order(), (v/unit)*(v/unit)
			if shells[degree] += square; degree >= k.degree-1 {
				for a, times := range list[i] {
					out.axes[a] += square * float64(times) / float64(degree)
				}
			}
		}
	}
	// Degrees go in pairs, as symmetry may remove every other one.
	p, gap := k.degree, 2
	if p >= 7 {
		gap = 4
	}
	out.tail = shells[p] + shells[p-1]
	if out.tail == 0 {
		for a := range s.dim {
			out.axes[a] = 1 / float64(s.dim)
		}
		return out
	}
	out.decay = math.Pow(out.tail/(shells[p-gap]+shells[p-gap-1]+1e-300), 0.5/float64(gap))
	for a := range out.axes {
		out.axes[a] /= out.tail
	}
	return out
}

// pollute adds a multiple of the energy to the squares of the misfit. Least squares shrinks a
// solution in proportion to the energy left, however small the cells that hold it, as near a plate's corner.
func (d *diagnosis) pollute(factor float64) {
	for i := range d.cells {
		d.cells[i].square += factor * d.cells[i].energy
	}
	d.total = math.Sqrt(d.total*d.total + factor*d.energy)
}

// reassign blames the cells that pull hardest against the conditions. Least squares
// suppresses a growing or resonant solution that a cell cannot hold, and then leaves its misfit elsewhere.
func (d *diagnosis) reassign() {
	pull := 1e-300
	for _, s := range d.cells {
		pull += s.pull
	}
	for i := range d.cells {
		d.cells[i].square += d.total * d.total * d.cells[i].pull / pull
	}
}
