package pnlib

import (
	"fmt"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
)

// Predict returns the pointwise band that holds a new reading with a probability such as 0.95: the
// posterior plus noise. Left out, the noise level is that of the data which observe the same expression.
func (s subject) Predict(level float64, sigma ...float64) Band {
	sigma = slices.Clone(sigma)
	b := Band{subject: s, level: level, noise: then(s.query(), func(q query) (posterior.Noise, error) { return q.noise(sigma) })}
	b.edges = then(s.query(), b.of)
	return b
}

// observes reports whether a part of the data holds readings of the expression, or of its logarithm.
func (q query) observes(g group) bool {
	return g.of == q.name || g.of == "log("+q.name+")" || g.of == "mean("+q.name+")"
}

// noise returns the law of a new reading's error.
func (q query) noise(given []float64) (n posterior.Noise, err error) {
	var groups []group
	if q.fit != nil && !q.fit.record.Solved() {
		if groups, err = q.fit.data.get(); err != nil {
			return n, err
		}
	}
	part := slices.IndexFunc(groups, q.observes)
	n.Log = part >= 0 && groups[part].of == "log("+q.name+")"
	switch {
	case len(given) > 1:
		return n, fmt.Errorf("a prediction takes one noise level, not %d", len(given))
	case len(given) == 1:
		n.Sigma = given[0]
		return n, checkSigma(n.Sigma)
	case part < 0:
		return n, fmt.Errorf("no data observe %s, so the noise of a new reading is not known: give it, as in Predict(0.95, 0.1)", q.name)
	}
	g, r := groups[part], q.fit.record
	if slices.ContainsFunc(groups, func(other group) bool { return q.observes(other) && (other.Weight != nil || other.Sigma != g.Sigma) }) {
		return n, fmt.Errorf("the readings of %s differ in their noise, so give that of the new one, as in Predict(0.95, %.2g)", q.name, g.Sigma)
	}
	if n.Sigma, n.Tails = g.Sigma, r.Tails; slices.Contains(r.Chosen, "sigma") && !slices.Contains(r.KnownSigma, part) {
		// A fit reports the posterior mean of σ², which Student's law would widen a second time.
		if n.Freedom, err = q.freedom(g); n.Freedom >= 4 {
			n.Sigma *= math.Sqrt(1 - 2/n.Freedom)
		}
	}
	return n, err
}

// freedom returns the number of a part's rows, less the degrees of freedom that the fit spent on them.
func (q query) freedom(g group) (float64, error) {
	const most = 2000 // past this many rows, σ is as good as known
	if len(g.Y) > most {
		return 0, nil
	}
	o, err := q.setting.parseObservable(g.of)
	if err != nil {
		return 0, err
	}
	left := float64(len(g.Y))
	for _, sd := range q.Components[0].SD(o.of, g.X) {
		left -= min(1, sd*sd/g.Sigma/g.Sigma)
	}
	return max(1, left), nil
}
