package evidence

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/vec"
)

// cavities treat each coordinate ξ_i as if it were observed alone, with the
// precision that gives it its true posterior mean and variance. Their evidence
// is cheap, and has the true one's gradient at the present prior.
type cavities struct {
	levels []int
	// With prior variance s, coordinate i has the log evidence
	// ½·(signal·s/(1 + precision·s) − log(1 + precision·s)).
	precision, signal []float64
}

func newCavities(levels []int, mode, variances []float64) cavities {
	c := cavities{levels, make([]float64, len(mode)), make([]float64, len(mode))}
	for i, v := range variances {
		c.precision[i], c.signal[i] = max(1/v-1, 0), mode[i]*mode[i]/(v*v)
	}
	return c
}

// sums holds, for each level, the evidence's slope and Fisher information in
// that level's log prior variance, and the degrees of freedom.
type sums struct{ slope, information, freedom []float64 }

// at evaluates the sums after changes to the log amplitude and to the smoothness.
func (c cavities) at(logAmplitude, smoothness float64) sums {
	n := slices.Max(c.levels) + 1
	s, variance := sums{make([]float64, n), make([]float64, n), make([]float64, n)}, make([]float64, n)
	for j := range variance {
		variance[j] = math.Exp(2 * (logAmplitude - math.Ln2*float64(j)*smoothness))
	}
	for i, j := range c.levels {
		kept := 1 / (1 + c.precision[i]*variance[j])
		s.slope[j] += (c.signal[i]*variance[j]*kept*kept - 1 + kept) / 2
		s.information[j] += (1 - kept) * (1 - kept) / 2
		s.freedom[j] += 1 - kept
	}
	return s
}

func (c cavities) freedom(logAmplitude, smoothness float64) float64 {
	return vec.Sum(c.at(logAmplitude, smoothness).freedom)
}

// maximise returns the best changes, by Fisher scoring, and their gain. The smoothness's lies within bounds.
func (c cavities) maximise(amplitudeOpen bool, bounds [2]float64) (logAmplitude, smoothness, gain float64) {
	// Data that are pure noise would drive the amplitude to 0, and the bands with it.
	leastFreedom := min(2, float64(len(c.levels))/2)
	s := c.at(0, 0)
	for round := range 40 {
		var ga, gb, haa, hab, hbb float64
		for j, slope := range s.slope {
			x, h := -2*math.Ln2*float64(j), s.information[j]+max(slope, 0)+1e-9
			ga, gb, haa, hab, hbb = ga+2*slope, gb+x*slope, haa+4*h, hab+2*x*h, hbb+x*x*h
		}
		free := 0.0
		if amplitudeOpen {
			free = 1 / haa
		}
		damping := 8 / (8 + float64(round))
		db := damping * (gb - free*hab*ga) / (hbb - free*hab*hab + 0.1)
		db = max(bounds[0]-smoothness, min(max(-0.5, min(db, 0.5)), bounds[1]-smoothness))
		da := free * (max(-haa, min(damping*ga, haa)) - hab*db)
		if freedom := vec.Sum(s.freedom); amplitudeOpen && freedom > 0 {
			da = max(da, min(1, math.Log(leastFreedom/freedom)/2)-free*hab*db)
		}
		logAmplitude, smoothness = logAmplitude+da, smoothness+db
		next := c.at(logAmplitude, smoothness)
		for j := range s.slope { // the trapezoidal rule along the step
			gain += (s.slope[j] + next.slope[j]) * (da - math.Ln2*float64(j)*db)
		}
		if s = next; math.Abs(da)+math.Abs(db) < 0.01 {
			break
		}
	}
	return logAmplitude, smoothness, math.Abs(gain)
}
