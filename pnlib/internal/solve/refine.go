package solve

import (
	"math"
	"slices"
)

// smoothDecay is the ratio between coefficients of successive degrees below which a higher degree pays.
const smoothDecay = 0.55

// directions returns the axes that hold a fair share of the error.
func (s symptom) directions() (axes [3]bool) {
	for a, share := range s.axes {
		axes[a] = share >= 0.4*slices.Max(s.axes[:])
	}
	return axes
}

// refine returns outlines on which the misfit should come nearer to an aim, and whether any follows a thin layer.
func (r *run) refine(p *piece, d diagnosis, aim float64) (outlines []outline, layered bool) {
	worst := 0.0
	for _, s := range d.cells {
		worst = max(worst, s.square)
	}
	// An error far above the others pollutes them, so those wait.
	target := aim * aim / 2 / float64(len(p.cells))
	threshold := min(max(target, worst/100), worst/2)
	if r.dim == 1 && !r.marching && p.shortOf(d) > 0.01 {
		threshold = max(threshold, worst/3) // an unresolved shock sends ripples along the whole line
	}
	layers := r.layers(p, d, threshold)
	for i, k := range p.cells {
		switch {
		case layers[i] != [3][2]float64{}:
			outlines, layered = append(outlines, r.grade(k.outline, layers[i])...), true
		case d.cells[i].square > threshold:
			outlines = append(outlines, r.improve(k, d.cells[i], target, len(p.cells))...)
		default:
			outlines = append(outlines, k.outline)
		}
	}
	return outlines, layered
}

// layers finds the faces of the box whose conditions are missed because of a
// layer far thinner than the cell. It returns their wavenumbers by cell, axis and end.
func (r *run) layers(p *piece, d diagnosis, threshold float64) [][3][2]float64 {
	found := make([][3][2]float64, len(p.cells))
	for i, j := range p.links {
		k := p.cells[j.cells[0]]
		if j.side < 0 || j.axis >= r.space() || d.links[i] < threshold/10 || !k.whole || r.Domain.Sides[j.side].Axis < 0 {
			continue
		}
		if wave := p.lin.layers[i]; wave*k.width(j.axis) > byDim[float64](r.dim, 8, 25, 25)*float64(k.degree) && p.lin.oscillation(j.cells[0], j.axis) < wave/2 {
			found[j.cells[0]][j.axis][r.Domain.Sides[j.side].End] = wave
		}
	}
	return found
}

// grade cuts an outline geometrically towards layers at its faces.
func (r *run) grade(o outline, layers [3][2]float64) []outline {
	parts := []outline{o}
	for axis, ends := range layers {
		var places []float64
		for end, wave := range ends {
			// A cell of degree p resolves a decay by about e^(p/2), and more of it further out.
			for _, depth := range []float64{0.5, 1.5, 3.5} {
				depth = max(depth*float64(o.degree)/wave, depth*1e-11*max(math.Abs(o.lo[axis]), math.Abs(o.hi[axis])))
				if depth < 0.4*o.width(axis) {
					places = append(places, [2]float64{o.lo[axis] + depth, o.hi[axis] - depth}[end])
				}
			}
		}
		if slices.Sort(places); places != nil {
			parts = splitAll(parts, axis, places...)
		}
	}
	return parts
}

// improve raises a cell's degree where that should reach the target, and else splits it where the error is.
func (r *run) improve(k *cell, s symptom, target float64, cells int) []outline {
	o, c := k.outline, r.cornerOf(k)
	first, highest := r.degrees()
	if r.jumps && r.dim == 3 {
		highest = first
	} else if r.marching {
		highest = min(first+4, highest)
	} else if cells > 4 && r.dim > 1 {
		highest = max(highest-6, first+3)
	}
	if k.interior.conditioning() < 1e-8 {
		highest = o.degree
	}
	// The coefficients of entire functions decay ever faster, and those of singular ones ever more slowly.
	misfit, decay, hope := math.Sqrt(s.square)*r.strictness, max(s.decay, 0.05), 0.6
	if o.lower > 0 {
		if decay = max(decay, math.Pow(misfit/o.misfit, 1/float64(o.degree-o.lower))); decay > o.decay {
			hope = 1.2
		}
	}
	needed := math.Ceil(math.Log(target/s.square) / 2 / math.Log(decay))
	smooth := decay < 0.65 && (c == nil || !c.singular())
	if smooth && r.space() > 0 && o.degree < highest && (float64(o.degree)+hope*needed <= float64(highest) || o.degree < first) {
		o.lower, o.misfit, o.decay = o.degree, misfit, decay
		o.degree = min(o.degree+int(min(max(needed, 2), byDim[float64](r.dim, 9, 5, 3))), highest)
		return []outline{o}
	}
	if o.lower = 0; r.space() > 0 {
		o.degree = min(o.degree, first+byDim(r.dim, 2, 1, 1))
		if smooth {
			o.degree = max(o.degree, k.degree*3/4)
		}
	}
	var parts []outline
	if axis, _ := r.firstCut(o.box); axis >= 0 {
		parts = r.firstOutlines(o)
	} else if c != nil && (c.singular() || (hope > 1 || o.graded) && c.alone(k)) {
		levels, least := math.Log(s.square/target)/2/math.Log(1/grading)/min(2*c.exponent, c.exponent+0.75), o.degree
		if !r.marching {
			o.degree = min(o.degree, first)
			least = max(o.degree-2, slices.Max(r.orders)+2)
		}
		parts = r.approach(o, k.inner, c, int(min(max(levels+0.5, 1), 6)), least)
	} else {
		parts = r.halve(o, k.inner, s.directions())
		if r.dim == 1 && s.decay > 0.6 && s.square > 1e4*target && len(parts) == 2 { // on a line a round costs more than two cells
			parts = append(r.halve(parts[0], parts[0].box, s.directions()), r.halve(parts[1], parts[1].box, s.directions())...)
		}
	}
	if len(parts) == 1 {
		return []outline{k.outline}
	}
	return parts
}

// resolveWaves refines the cells that are too coarse for the equation's own oscillations. On those a resonance would go unseen.
func (r *run) resolveWaves(p *piece) (outlines []outline, changed bool) {
	_, highest := r.degrees()
	for i, k := range p.cells {
		parts := []outline{k.outline}
		for axis := range r.space() {
			needed := 0.6*p.lin.oscillation(i, axis)*k.inner.width(axis) + 3
			if needed <= float64(parts[0].degree) {
				continue
			}
			changed = true
			if needed <= float64(highest-4) {
				for j := range parts {
					parts[j].degree = int(needed) + 1
				}
				continue
			}
			parts = splitAll(parts, axis, r.midpoint(k.inner, axis))
		}
		outlines = append(outlines, parts...)
	}
	return outlines, changed
}

// rise is by how many degrees the error's estimate is finer. On a line most of the error can come
// from afar, and two degrees may by chance leave that unchanged. Above second order four would lose more to rounding.
func (s *system) rise() int {
	if !s.marching && s.dim == 1 && slices.Max(s.orders) <= 2 {
		return 4
	}
	return 2
}

// raised returns the cells on which the error is estimated: of higher degree, and smaller where that alone would gain little.
func (r *run) raised(p *piece) []*cell {
	var outlines []outline
	worst, symptoms := 0.0, make([]symptom, len(p.cells))
	for i := 0; i < len(p.cells) && !r.marching; i++ {
		symptoms[i] = r.spectrum(p.cells[i], p.own(p.c, i), p.scale)
		worst = max(worst, symptoms[i].tail)
	}
	for i, k := range p.cells {
		o, s := k.outline, symptoms[i]
		c := r.cornerOf(k)
		switch o.degree += r.rise(); {
		case !r.marching && c != nil && c.singular():
			outlines = append(outlines, r.approach(o, k.inner, c, 1+int(0.55/c.exponent), o.degree)...)
		case r.thrifty() && len(p.cells) > 16: // the shortfall has to stand in for smaller cells
			outlines = append(outlines, o)
		case s.decay > smoothDecay && s.tail > max(worst*byDim[float64](r.dim, 0, 1e-3, 0.1), 1e-27):
			outlines = append(outlines, r.halve(o, k.inner, s.directions())...)
		default:
			outlines = append(outlines, o)
		}
	}
	return r.build(outlines, p.cells)
}
