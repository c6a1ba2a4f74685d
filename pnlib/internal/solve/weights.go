package solve

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// The weights make every minimised residual count as its share of the error's
// energy. They follow the operator's local coefficients, so they depend neither
// on units nor on the size of a cell, and they relax the continuity of a
// derivative where a layer is too thin for the mesh.

// underflow is the size below which a state counts as zero, since its squares would vanish.
const underflow = 1e-100

// group is a range of the residual with one weight.
type group struct {
	span
	weight float64
	units  []float64 // the residual that a unit error in each state leaves
	share  float64   // of the domain's cross-section that it reaches
	cell   int       // −1 for a link
	link   int
	// A link's highest normal derivative, and the wavenumber that turns it into a value.
	order      int
	wavenumber float64
}

// power is the factor by which a derivative scales waves of the given wavenumbers.
func power(wave *[3]float64, order expr.Index) float64 {
	p := 1.0
	for a, times := range order {
		for range times {
			p *= wave[a]
		}
	}
	return p
}

func (s *system) wavenumbers(b box, cycles float64) (wave [3]float64) {
	for a := range s.dim {
		if b.width(a) > 0 {
			wave[a] = cycles / b.width(a)
		}
	}
	return wave
}

// response returns, for each state, the size of an equation on a unit wave.
func (s *system) response(sizes []float64, equation int, wave [3]float64, keep func(expr.Index) bool) []float64 {
	units := make([]float64, s.States)
	for i, t := range s.interior.terms {
		if t.row == equation && s.isState(t.Variable) && (keep == nil || keep(t.Order)) {
			units[t.Unknown] += sizes[i] * power(&wave, t.Order)
		}
	}
	return units
}

// balance sets the scales of the states, unless they are given, and those of the equations.
func (l *linearisation) balance(c []float64) {
	sizes := make([]float64, len(l.interior.terms))
	for i, k := range l.cells {
		for t, size := range l.locals[i].sizes {
			sizes[t] += size * k.volume / l.volume
		}
	}
	wave := l.wavenumbers(l.bounds, 4)
	if l.scale == nil {
		l.scale = l.stateScales(c, sizes, wave)
	}
	l.energy = make([]float64, l.States)
	for e := range l.energy {
		// Terms of lower order would let a stiff equation lose its weight against the others.
		for _, keep := range []func(expr.Index) bool{
			func(o expr.Index) bool { return l.marching && o[l.dim-1] > 0 },
			func(o expr.Index) bool { return o.Order() > 0 },
			nil,
		} {
			if l.energy[e] == 0 {
				l.energy[e] = vec.Dot(l.response(sizes, e, wave, keep), l.scale)
			}
		}
		if l.energy[e] == 0 {
			l.energy[e] = 1
		}
	}
	l.multipliers = make([]float64, len(l.sources))
	for i, t := range l.interior.terms {
		if at := t.Unknown - l.States - len(l.Inputs); at >= 0 {
			l.multipliers[at] = max(l.multipliers[at], sizes[i]/l.energy[t.row])
		}
	}
}

// multiplierScale is the size at which a multiplier matters in an equation.
func (l *linearisation) multiplierScale(i int) float64 { return 1 / l.multipliers[i] }

// stateScales takes each state's own size. One that all but vanishes gets the size at which it would matter in an equation.
func (l *linearisation) stateScales(c, sizes []float64, wave [3]float64) []float64 {
	scale := make([]float64, l.States)
	for state, s := range l.spreads(c, l.States) {
		if scale[state] = max(s.variation(), 1e-3*s.magnitude()); l.marching {
			scale[state] = s.magnitude()
		}
	}
	if l.blank = slices.Max(scale) < underflow; l.blank {
		clear(scale)
		scale[0] = 1
	}
	for pass := 0; pass < l.States && l.States > 1; pass++ {
		for state := range scale {
			matters := math.Inf(1)
			for e := range l.States {
				units := l.response(sizes, e, wave, nil)
				own := units[state]
				if units[state] = 0; own > 0 && vec.Dot(units, scale) > 0 {
					matters = min(matters, vec.Dot(units, scale)/own)
				}
			}
			if finite(matters) && scale[state] < 1e-9*matters {
				scale[state] = matters
			}
		}
		if slices.Min(scale) > 0 {
			break
		}
	}
	for state := range scale {
		if scale[state] == 0 {
			scale[state] = slices.Max(scale)
		}
	}
	return scale
}

// cellGroups weighs the moments of a cell that are only minimised.
func (l *linearisation) cellGroups(cell int) {
	k, share := l.cells[cell], 0.0
	for a := range l.dim {
		share = max(share, k.inner.measure()/k.inner.width(a)/l.section(a))
	}
	wave, slack := l.wavenumbers(k.inner, 3*float64(k.degree)), 1.0
	if l.dim == 1 {
		// On a line the other equations are as many as the unknowns, and least squares would
		// only damp growing solutions. These moments serve where the cell is too wide for a layer.
		depth, steepest := k.width(0)/float64(k.degree), 0.0
		for _, z := range l.impedances(l.locals[cell].sizes, 0, wave, depth) {
			steepest = max(steepest, z.wavenumber*depth/2)
		}
		slack = max(1e-7, math.Pow(min(steepest, 1), 8))
	}
	for e := range l.States {
		_, loose := l.momentSpans(k, e)
		loose.at += l.rows[cell].at
		g := group{span: loose, units: l.response(l.locals[cell].sizes, e, wave, nil), share: share, cell: cell}
		if size := vec.Dot(g.units, l.scale); size > 0 {
			g.weight = slack * math.Sqrt(k.volume/size/l.energy[e])
		}
		l.groups = append(l.groups, g)
	}
}

// section is the measure of the bounding box across an axis.
func (s *system) section(axis int) float64 { return s.bounds.measure() / s.bounds.width(axis) }

// impedance describes waves that cross a surface, for one state.
type impedance struct {
	wavenumber float64 // along the normal
	energy     float64 // of a jump of the state's own scale, for a unit of surface
}

// impedances balances each equation's derivatives along an axis against its other terms, for waves along a surface.
func (l *linearisation) impedances(sizes []float64, axis int, wave [3]float64, depth float64) []impedance {
	all := make([]impedance, l.States)
	orders, flux := make([]int, l.States), make([]float64, l.States)
	wave[axis] = 1
	for e := range l.States {
		var byOrder [expr.MaxOrder + 1]float64
		top := 0
		for i, t := range l.interior.terms {
			if t.row == e && l.isState(t.Variable) && sizes[i] > 0 {
				byOrder[min(int(t.Order[axis]), expr.MaxOrder)] += sizes[i] * l.scale[t.Unknown] * power(&wave, t.Order)
				top = max(top, min(int(t.Order[axis]), expr.MaxOrder))
			}
		}
		normal := wave
		normal[axis] = 2 / l.bounds.width(axis)
		for j := range top {
			normal[axis] = max(normal[axis], min(math.Pow(byOrder[j]/byOrder[top], 1/float64(top-j)), 1e30/depth))
		}
		clear(flux)
		total := 0.0
		for i, t := range l.interior.terms {
			if t.row != e || !l.isState(t.Variable) {
				continue
			}
			size := sizes[i] * l.scale[t.Unknown] * power(&normal, t.Order) / normal[axis]
			if l.normal[t.Unknown][axis] == 0 {
				// Only a condition can reach such a state, and it then vies with the equation.
				all[t.Unknown].energy = max(all[t.Unknown].energy, size*normal[axis]*depth/l.energy[e])
			}
			if m := int(t.Order[axis]); m > 0 {
				flux[t.Unknown], total = flux[t.Unknown]+size, total+size
				if m > orders[t.Unknown] {
					orders[t.Unknown], all[t.Unknown].wavenumber = m, normal[axis]
				}
			}
		}
		for state, f := range flux {
			if f > 0 {
				all[state].energy = max(all[state].energy, f/total*f/l.energy[e])
			}
		}
	}
	for state := range all {
		if all[state].wavenumber == 0 {
			all[state].wavenumber = 1 / depth
		}
	}
	return all
}

// linkGroups weighs each expression of a link, given the sizes of its slopes.
func (l *linearisation) linkGroups(link int, sizes []float64) {
	j := &l.links[link]
	p, operator := j.patches[0], l.locals[j.cells[0]].sizes
	if len(j.patches) == 2 && !j.earlier {
		// Under the arithmetic mean, a cell with a far larger coefficient would force its errors on its neighbours.
		operator = slices.Clone(operator)
		for t, size := range l.locals[j.cells[1]].sizes {
			operator[t] = 2 / (1/operator[t] + 1/size)
		}
	}
	// High derivatives would count for too little beside the shortest waves along the link.
	wave := l.wavenumbers(j.extent, float64(p.degree)*0.7/max(1, float64(slices.Max(l.orders)-1)))
	impedances := l.impedances(operator, j.axis, wave, p.cell.inner.width(j.axis)/float64(p.degree))
	for row := range p.form.exprs {
		g := group{span: span{j.at + row*p.size(), p.size()}, units: make([]float64, l.States), cell: -1, link: link, wavenumber: 1,
			share: min(1, j.measure/l.section(j.axis))}
		for i, t := range p.form.terms {
			switch {
			case t.row != row:
			case l.isState(t.Variable):
				wave[j.axis] = impedances[t.Unknown].wavenumber
				if order := int(t.Order[j.axis]); order >= g.order {
					g.order, g.wavenumber = order, wave[j.axis]
				}
				g.units[t.Unknown] += sizes[i] * power(&wave, t.Order)
			case l.input(t.Variable) < 0:
				g.weight = 1e3 * math.Sqrt(l.volume) / l.multiplierScale(t.Unknown-l.States-len(l.Inputs))
			}
		}
		if size := vec.Dot(g.units, l.scale); size > 0 {
			energy := 0.0
			for state, unit := range g.units {
				energy += unit * l.scale[state] / size * impedances[state].energy
			}
			g.weight = math.Sqrt(energy*j.measure) / size
			if j.earlier && l.normal[0][j.axis] > 1 && l.orders[0] > 2 {
				g.weight *= 0.4 // vibrating beams and plates amplify noise that is handed on in full
			}
		}
		l.groups = append(l.groups, g)
	}
	for _, z := range impedances {
		l.layers[link] = max(l.layers[link], z.wavenumber)
	}
}
