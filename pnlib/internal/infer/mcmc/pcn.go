package mcmc

import (
	"cmp"
	"math"

	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// crankNicolson fills in the draws by plain pCN: ξ′ = √(1 − β²)·ξ + β·w with w
// from the prior, accepted by the likelihood ratio. Only its starts use the Laplace approximation.
func (s *sampler) crankNicolson(q mixture) {
	first, warm := s.reserve(Chains), max(500, s.length()/4)
	s.plan(Chains * (warm + s.length()))
	var records [Chains]Record
	par.For(Chains, func(_, c int) {
		r, record := s.stream(first+uint64(c)), &records[c]
		at, beta := s.start(q[0], r), cmp.Or(s.Step, 0.1)
		tuner := newAverager(beta, 0.25)
		for i := -warm; i < s.length() && !s.stopped(); i++ {
			xi := r.normals(s.Dim(), 1).Data
			vec.Scale(xi, beta, xi)
			vec.Axpy(xi, math.Sqrt(1-beta*beta), at.xi, xi)
			phi := s.Potential(xi)
			logRatio := at.phi - phi + (vec.Dot(xi, xi)-vec.Dot(at.xi, at.xi))/2
			accepted := r.accepts(logRatio)
			if accepted {
				at = phase{xi: xi, phi: phi}
			}
			if math.IsInf(phi, 1) {
				record.Undefined++
			}
			switch {
			case i >= 0:
				if s.keep(c, i, at.xi, at.phi); accepted {
					record.Acceptance++
				}
			case s.Step == 0 && i == -1:
				beta = min(1, tuner.settled())
			case s.Step == 0:
				beta = min(1, tuner.next(min(1, math.Exp(logRatio))))
			}
			s.report(1)
		}
		record.Step = beta
	})
	s.Record = Record{Method: PCN, Thinning: 1, Modes: 1}
	for _, r := range records {
		s.Acceptance += r.Acceptance / float64(Chains*s.length())
		s.Record.Step += r.Step / Chains
		s.Undefined += r.Undefined
	}
}
