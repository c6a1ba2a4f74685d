package inverse

import (
	"context"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/regression"
	"github.com/pnlab/pnlab/pnlib/internal/noise"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

func (s *setup) points(t term) noise.Points {
	p := noise.Points{Lo: s.equations.Domain.Lo, Hi: s.equations.Domain.Hi}
	for _, x := range t.X {
		p.X = append(p.X, t.Centres(x))
	}
	return p
}

// start returns the states from which a solve at other inputs stays on this branch, or nil if it needs none.
func (m *mode) start() []*expr.Expr {
	if m.equations.Domain.Time {
		return nil
	}
	return m.solution.States()
}

// leverages returns the share of each reading that the fit follows.
func (m *mode) leverages() []float64 {
	if len(m.terms) == 0 {
		return nil
	}
	return m.factor.leverages()
}

// standardResiduals returns each residual over its noise.
func (m *mode) standardResiduals() []float64 {
	z := m.noiseOf(m.sigmas)
	vec.Div(z, m.residuals, z)
	return z
}

// plausible reports whether the residuals look like noise, and not like those of a false optimum.
func (m *mode) plausible() bool {
	z := m.standardResiduals()
	return !slices.ContainsFunc(m.terms, func(t term) bool {
		c := m.noise.Test(m.points(t), t.of(z), 0)
		// With σ open, a false optimum calls the whole signal noise.
		return min(c.Large, c.Pattern) < noise.Alarm || t.Sigma == 0 && len(t.Y) > 3 && vec.RMS(t.of(m.residuals)) > 0.6*t.variation()
	})
}

// stated returns the weight that the data give a row.
func (t term) stated(row int) float64 {
	if t.Weight == nil {
		return 1
	}
	return t.Weight[row]
}

// reshape lets an open σ vary over the domain, once, if that is asked for or the residuals show it.
func (m *mode) reshape(ctx context.Context, z, leverages []float64) (changed bool) {
	for _, t := range m.terms {
		if m.varying || t.Sigma != 0 || vec.Sum(t.of(leverages)) > float64(len(t.Y))/2 || !m.noise.Varying && m.points(t).Varies(t.of(z), vec.Sum(t.of(leverages))) >= noise.Alarm {
			continue
		}
		if shape := regression.InverseScale(ctx, m.points(t), t.of(z), nil); shape != nil {
			m.weights, changed = slices.Clone(m.weights), true
			vec.Mul(t.of(m.weights), t.of(m.weights), shape)
		}
	}
	m.varying = m.varying || changed
	return changed
}

// convincing is plausible. A false optimum can pass for that under a large σ or a rough function, so with open settings it is doubted on a line, where starts are cheap.
func (m *mode) convincing() bool {
	return m.plausible() && (m.equations.Domain.Dim() > 1 || m.stated())
}
