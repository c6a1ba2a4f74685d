package domain

import "slices"

// Reenters reports whether a segment of a plane, which starts on the boundary, meets the domain again, however thin that is there.
func (d *Domain) Reenters(from, to [2]float64) bool {
	const steps, halvings, start = 256, 50, 1e-9
	c := d.newCutter(1)
	defer d.cutters.Put(c)
	at := func(t float64) point { return point{from[0] + t*(to[0]-from[0]), from[1] + t*(to[1]-from[1])} }
	// Membership changes only where a surface is crossed. One that is crossed twice within a step turns back in between.
	places := []float64{start, 1}
	for _, p := range c.probes {
		if p.plane() {
			places = append(places, p.height(at(0))/(p.height(at(0))-p.height(at(1))))
			continue
		}
		signs := func(t float64) [2]bool {
			omega, g := p.at(at(t))
			return [2]bool{omega > 0, g[0]*(to[0]-from[0])+g[1]*(to[1]-from[1]) > 0}
		}
		for step, before := 1.0, signs(start); step <= steps; step++ {
			after := signs(step / steps)
			for k := range after {
				lo, hi := max((step-1)/steps, start), step/steps
				for i := 0; i < halvings && after[k] != before[k]; i++ {
					if middle := (lo + hi) / 2; signs(middle)[k] == before[k] {
						lo = middle
					} else {
						hi = middle
					}
				}
				if after[k] != before[k] {
					places = append(places, hi)
				}
			}
			before = after
		}
	}
	places = slices.DeleteFunc(places, func(t float64) bool { return !(t >= start && t <= 1) })
	slices.Sort(places)
	for i, t := range places[1:] {
		if c.inside(at(t)) || c.inside(at((places[i]+t)/2)) {
			return true
		}
	}
	return false
}
