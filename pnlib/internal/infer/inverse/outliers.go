package inverse

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/noise"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

func (m *mode) leaveOut(row int) {
	if slices.Contains(m.outliers, row) {
		return
	}
	m.weights, m.outliers = slices.Clone(m.weights), append(slices.Clip(m.outliers), row)
	m.weights[row] = 0
}

// outlierEvidence returns the log density of the readings that are left out, each rare and from a wide law.
// Without it, the units would decide between fits that leave out different readings.
func (m *mode) outlierEvidence() (sum float64) {
	for _, t := range m.terms {
		for _, row := range m.outliers {
			if row >= t.first && row < t.first+len(t.Y) {
				sum -= math.Log(100 * t.variation())
			}
		}
	}
	return sum
}

// screenReadings leaves out readings that are so far from all others that no search could ignore them.
func (m *mode) screenReadings() {
	for _, row := range m.spikes(5) {
		m.leaveOut(row)
	}
}

// spikes returns the readings that stand alone, and are gross beside a multiple of the spread of all.
func (s *setup) spikes(multiple float64) (rows []int) {
	for _, t := range s.terms {
		centred := make([]float64, len(t.Y))
		vec.Affine(centred, 1, t.Y, -noise.Median(t.Y))
		for _, i := range s.points(t).Outliers(centred, max(t.Sigma, multiple*noise.Spread(centred))) {
			rows = append(rows, t.first+i)
		}
	}
	return rows
}

// studentised returns the standard residuals, and how far each reading is from what the others predict, in standard deviations.
func (m *mode) studentised(ctx context.Context) (z, deleted []float64) {
	z, leverages, sd := m.standardResiduals(), m.leverages(), m.noiseOf(m.sigmas)
	// A leverage near 1 would blow up what the last step leaves of a residual.
	if step, _, _, err := m.newton(ctx, m.scale, sd, 0); err == nil {
		vec.Div(z, m.after(step), sd)
	}
	for i, leverage := range leverages {
		deleted = append(deleted, z[i]/math.Sqrt(max(1e-6, 1-leverage)))
	}
	return z, deleted
}

// heavyTailed reports whether the others predict a few readings far worse than the rest. An unknown function may have grown rough to follow those.
func (m *mode) heavyTailed(ctx context.Context) bool {
	_, deleted := m.studentised(ctx)
	return slices.ContainsFunc(m.terms, func(t term) bool {
		own := t.of(deleted)
		return t.part >= 0 && len(own) >= 15 && max(slices.Max(own), -slices.Min(own)) > 5*noise.Spread(own)
	})
}

// screened is search. Gross outliers can lead that astray, so the readings are cleaned first if they show some, and else if the search does.
func (m *mode) screened(ctx context.Context, branches []*mode) ([]*mode, error) {
	screens := len(m.terms) > 0 && m.regression == nil && m.noise.Student == 0
	if screens && m.blocks.functional() && m.spikes(0.5) != nil {
		if cleaned := m.withoutOutliers(ctx); cleaned != nil {
			return cleaned, nil
		}
		screens = false
	}
	modes, err := search(ctx, branches)
	if screens && !m.restarts && (err != nil || m.blocks.functional() && leader(modes).heavyTailed(ctx)) {
		if cleaned := m.withoutOutliers(ctx); cleaned != nil {
			return cleaned, nil
		}
	}
	return modes, err
}

func searchWithout(ctx context.Context, branches []*mode, rows []int) ([]*mode, error) {
	for _, b := range branches {
		for _, row := range rows {
			b.leaveOut(row)
		}
	}
	return search(ctx, branches)
}

// withoutOutliers searches from the prior's centre, leaving out the readings that a fit under Student noise finds grossly wrong. It returns nil if there are none.
func (m *mode) withoutOutliers(ctx context.Context) []*mode {
	robust := m.clone()
	robust.setup = new(*m.setup)
	robust.noise.Student = 4
	fit := func(m *mode, without []int) []*mode {
		branches, err := m.branches(ctx, 1)
		if err != nil {
			return nil
		}
		modes, _ := searchWithout(ctx, branches, without)
		return modes
	}
	modes := fit(robust, nil)
	if modes == nil {
		return nil
	}
	z, rows := leader(modes).standardResiduals(), slices.Clone(leader(modes).outliers)
	for _, t := range m.terms {
		if t.part < 0 {
			continue
		}
		for _, i := range m.points(t).Outliers(t.of(z), max(1, noise.Spread(t.of(z)))) {
			rows = append(rows, t.first+i)
		}
	}
	if rows == nil || 5*len(rows) > len(z) {
		return nil
	}
	return fit(m.clone(), rows)
}

// screen revises which readings are outliers, by how well the others predict each, and whether σ varies. It reports a change.
func (m *mode) screen(ctx context.Context) bool {
	leverages, sd := m.leverages(), m.noiseOf(m.sigmas)
	z, all := m.studentised(ctx)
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
		worst, left, deleted := t.first, -1.0, t.of(all)
		for i := t.first; i < t.first+len(t.Y); i++ {
			if !math.IsInf(sd[i], 1) {
				left += 1 - leverages[i]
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
