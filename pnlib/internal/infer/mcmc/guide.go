package mcmc

import "gonum.org/v1/gonum/stat"

// guide returns the Φ that trajectories follow, and its gradient.
type guide func(xi []float64) (float64, []float64)

// surrogate returns the cheapest stand-in for Φ that differs from it by nearly a constant, at dispersed points; or nil.
func (s *sampler) surrogate(q mixture) guide {
	const points, tolerance = 12, 0.05
	var starts []phase
	for _, nodes := range []int{4, 5, 6, 8, 11, 15} {
		g := s.Surrogate(nodes)
		if g == nil || s.stopped() {
			break
		}
		errors := make([]float64, max(points, len(q)))
		for k := range errors {
			if k == len(starts) {
				starts = append(starts, s.start(q[k%len(q)], s.stream(s.reserve(1))))
			}
			phi, _ := g(starts[k].xi)
			errors[k] = phi - starts[k].phi
		}
		if stat.StdDev(errors, nil) < tolerance {
			return g
		}
	}
	return nil
}
