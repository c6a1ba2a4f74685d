package inverse

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// grid holds a density on equally spaced nodes.
type grid struct {
	nodes, logs []float64
	step        float64
}

// explore climbs a log density from x and returns it on nodes about its peak: three if that is all
// that is wanted, or else as far as there is mass. The step, of at most ½, is fitted to the peak's width.
func explore(logDensity func(x float64) float64, x, step, lo, hi float64, whole bool) grid {
	known := map[float64]float64{}
	at := func(x float64) float64 {
		value, ok := known[x]
		if !ok {
			if value = math.Inf(-1); x >= lo && x <= hi {
				value = logDensity(x)
			}
			if math.IsNaN(value) {
				value = math.Inf(-1)
			}
			known[x] = value
		}
		return value
	}
	x = max(lo, min(x, hi))
	for moves, run := 0, 0; moves < 200; moves++ {
		here, below, above := at(x), at(x-step), at(x+step)
		switch drop := here - (below+above)/2; {
		case below > here || above > here:
			if x += math.Copysign(step, above-below); run > 0 && step < 0.5 {
				step *= 2
			}
			run++
		case here-max(below, above) > 0.5 && step > 1e-4 && !math.IsInf(here, -1):
			step, run = step/2, 0
		case drop < 0.1 && step < 0.5 && moves == 0:
			step *= 2
		default:
			moves = 200
		}
	}
	g, peak := grid{step: step}, at(x)
	// A narrow peak is as good as normal.
	if slope, bend := (at(x+step)-at(x-step))/2, at(x+step)+at(x-step)-2*peak; step < 0.2 && bend < -0.05 && min(x-lo, hi-x) > 20*step {
		whole, at = true, func(to float64) float64 { return peak + (to-x)/step*(slope+(to-x)/step*bend/2) }
	}
	first, last := -1, 1
	for whole && first > -40 && at(x+float64(first)*step) > peak-8 {
		first--
	}
	for whole && last < 40 && at(x+float64(last)*step) > peak-8 {
		last++
	}
	for k := first; k <= last; k++ {
		g.nodes, g.logs = append(g.nodes, x+float64(k)*step), append(g.logs, at(x+float64(k)*step))
	}
	return g
}

// logSumExp returns log Σ exp(v), and overwrites v.
func logSumExp(v []float64) float64 {
	top := slices.Max(v)
	if math.IsInf(top, 0) {
		return top
	}
	vec.Affine(v, 1, v, -top)
	vec.Exp(v, v)
	return top + math.Log(vec.Sum(v))
}

// logMean returns log E[exp(rate·x)]/rate.
func (g grid) logMean(rate float64) float64 {
	tilted := make([]float64, len(g.nodes))
	vec.Axpy(tilted, rate, g.nodes, g.logs)
	if mean := (logSumExp(tilted) - logSumExp(slices.Clone(g.logs))) / rate; vec.Finite(mean) {
		return mean
	}
	return g.nodes[len(g.nodes)/2]
}

func (g grid) logMass() float64 { return logSumExp(slices.Clone(g.logs)) + math.Log(g.step) }

// integrate integrates the linearised model over each open setting in turn, and sets that to the value
// whose variances are their posterior means. Unless whole, it only finds each setting's best value.
// It returns the greatest move, in steps of about a posterior deviation.
func (m *mode) integrate(ctx context.Context, whole bool) (moved float64) {
	if m.held {
		return 0
	}
	m.sigmas, m.ranges, m.blocks = slices.Clone(m.sigmas), make([][2]float64, len(m.terms)), m.clone().blocks
	m.scale, m.occam = m.blocks.scale(), m.outlierEvidence()
	steps := m.steps
	m.steps = nil
	sd, gained := m.noiseOf(m.sigmas), 0.0
	// setting returns the gain in log evidence from integrating, and puts the setting at log E[exp(rate·x)]/rate.
	setting := func(x, lo, hi, rate float64, logPrior func(float64) float64, set func(float64)) (grid, float64) {
		step := 0.5
		if len(steps) > len(m.steps) {
			step = steps[len(m.steps)]
		}
		g := explore(func(x float64) float64 {
			set(x)
			return m.evidence(ctx, m.scale, sd) + logPrior(x)
		}, x, step, lo, hi, whole)
		m.steps, moved = append(m.steps, g.step), max(moved, math.Abs(g.logMean(rate)-x)/g.step)
		if set(g.logMean(rate)); !whole {
			return g, 0
		}
		return g, g.logMass() - m.evidence(ctx, m.scale, sd)
	}
	m.blocks.each(func(b block, at, _, _, _ int) {
		s := b.Series
		if s == nil {
			return
		}
		if s.OpenAmplitude {
			reference := math.Log(s.Reference)
			_, gain := setting(math.Log(s.Amplitude), reference-16, reference+5, 2,
				func(x float64) float64 { return -math.Log(math.Pi * math.Cosh(x-reference)) }, // half-Cauchy
				func(x float64) { s.Amplitude = math.Exp(x); copy(m.scale[at:], b.scale()) })
			m.occam += gain
		}
		if s.OpenSmoothness {
			// With an open amplitude the spectrum turns about level 1, which the data know better than level 0.
			pivot, typical := s.Amplitude*math.Exp2(-s.Smoothness), b.typicalSmoothness()
			_, gain := setting(s.Smoothness, 0, 8, -2*math.Ln2*2,
				func(x float64) float64 { return -(x-typical)*(x-typical)/2 - math.Log(2*math.Pi)/2 },
				func(x float64) {
					if s.Smoothness = x; s.OpenAmplitude {
						s.Amplitude = pivot * math.Exp2(x)
					}
					copy(m.scale[at:], b.scale())
				})
			m.occam += gain
		}
	})
	for k, t := range m.terms {
		if t.Sigma != 0 || m.unrolling {
			continue
		}
		variation, sigmas := t.variation(), slices.Clone(m.sigmas)
		g, gain := setting(math.Log(m.sigmas[k]), math.Log(1e-9*max(variation, vec.RMS(t.Y))), math.Inf(1), 2,
			func(x float64) float64 { return m.noise.LogPrior(math.Exp(x), variation) },
			func(x float64) { sigmas[k] = math.Exp(x); sd = m.noiseOf(sigmas) })
		m.sigmas, m.ranges[k], gained = sigmas, [2]float64{g.nodes[0], g.nodes[len(g.nodes)-1]}, gained+gain
	}
	if whole {
		m.logEvidence = m.evidence(ctx, m.scale, sd) + m.occam + gained
	}
	return moved
}

// calibrate gives each open amplitude the reference at which its function alone would explain the residuals.
// A condition that is imposed as a reading gets a noise far below the prior's spread there.
func (m *mode) calibrate() {
	m.blocks.each(func(b block, at, n, _, _ int) {
		if b.Series == nil || !b.Series.OpenAmplitude {
			return
		}
		b.Series.Amplitude, b.Series.Reference = 1, 0
		variances := laplace.SquaredNorms(dense.ScaleRows(m.jacobian.View(at, 0, n, m.jacobian.Cols).Clone(), b.scale()))
		sizes := make([]float64, 0, len(m.terms))
		for _, t := range m.terms {
			if size := max(vec.RMS(t.of(m.residuals)), t.Sigma) / math.Sqrt(vec.Sum(t.of(variances))/float64(len(t.Y))); vec.Finite(size) && size > 0 && t.part >= 0 {
				sizes = append(sizes, size)
			}
		}
		if b.Series.Reference = 1; len(sizes) > 0 {
			b.Series.Reference = slices.Min(sizes)
		}
		b.Series.Amplitude = b.Series.Reference
	})
	m.scale = m.blocks.scale()
	spreads := laplace.SquaredNorms(dense.ScaleRows(m.jacobian.Clone(), m.scale))
	for k, t := range m.terms {
		if t.part < 0 {
			m.sigmas[k] = cmp.Or(1e-2*math.Sqrt(vec.Sum(t.of(spreads))/float64(len(t.Y))), 1e-6*vec.RMS(t.of(m.residuals)), 1)
		}
	}
}
