package inverse

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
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

func (m *mode) leaveOut(row int) {
	m.weights, m.outliers = slices.Clone(m.weights), append(slices.Clip(m.outliers), row)
	m.weights[row] = 0
}

// screenReadings leaves out readings that are so far from all others that no search could ignore them.
func (m *mode) screenReadings() {
	for _, t := range m.terms {
		centred := make([]float64, len(t.Y))
		vec.Affine(centred, 1, t.Y, -noise.Median(t.Y))
		for _, i := range m.points(t).Outliers(centred, max(t.Sigma, 5*noise.Spread(centred))) {
			m.leaveOut(t.first + i)
		}
	}
}

// screen revises which readings are outliers, by how well the others predict each, and whether σ varies. It reports a change.
func (m *mode) screen(ctx context.Context) bool {
	z, leverages, sd := m.standardResiduals(), m.leverages(), m.noiseOf(m.sigmas)
	// A leverage near 1 would blow up what the last step leaves of a residual.
	if step, _, _, err := m.newton(ctx, m.scale, sd, 0); err == nil {
		vec.Div(z, m.after(step), sd)
	}
	for k, t := range m.terms {
		for n, row := range m.outliers {
			if row < t.first || row >= t.first+len(t.Y) {
				continue
			}
			variance := laplace.SquaredNorms(m.factor.rootT(m.jacobian.View(0, row, len(m.v), 1).Clone()))[0]
			if weight := t.stated(row - t.first); math.Abs(m.residuals[row]) < noise.Gross/2*math.Sqrt(variance+m.sigmas[k]*m.sigmas[k]/weight/weight) {
				m.weights, m.outliers = slices.Clone(m.weights), slices.Delete(slices.Clone(m.outliers), n, n+1)
				m.weights[row] = weight
				return true
			}
		}
		if t.part < 0 || m.noise.Student != 0 {
			continue
		}
		worst, left, deleted := t.first, -1.0, make([]float64, len(t.Y))
		for i := t.first; i < t.first+len(t.Y); i++ {
			if !math.IsInf(sd[i], 1) {
				deleted[i-t.first], left = z[i]/math.Sqrt(max(1e-6, 1-leverages[i])), left+1-leverages[i]
			}
			if math.Abs(deleted[i-t.first]) > math.Abs(deleted[worst-t.first]) {
				worst = i
			}
		}
		// The others' own scatter is the yardstick, so that a model that fits nothing loses no rows.
		size := math.Abs(deleted[worst-t.first])
		others, limit := math.Sqrt(max(0, vec.Dot(t.of(z), t.of(z))-size*size)/max(left, 1)), float64(noise.Gross)
		if len(t.Y) >= 15 {
			others = min(others, 1.3*noise.Spread(deleted))
		}
		if t.Sigma != 0 {
			others = max(others, 1)
		} else if left >= 2 {
			limit = max(limit, -distuv.StudentsT{Sigma: 1, Nu: left}.Quantile(1e-4/float64(len(t.Y))))
		}
		if left >= 2 && size > limit*others && others*m.sigmas[k] > 1e-6*t.variation() && 5*len(m.outliers) < m.terms.rows() {
			m.leaveOut(worst)
			return true
		}
	}
	return m.reshape(ctx, z, leverages)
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
