package regression

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/noise"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// MaxDim bounds the dimension of a space, whose matrices are dense.
const MaxDim = 5000

// search chooses the levels and the spectrum for fixed weights.
type search struct {
	*rows
	ctx context.Context
	// known says that σ is 1. Otherwise it is integrated out, under a flat prior on its log.
	known      bool
	smoothness float64 // NaN if it is to be inferred
	top        []int   // the highest levels
	tried      map[string]*trial
	room       []float64 // for the latest factor
}

// trial is the fit on one space under one spectrum. The constant is integrated out, under a flat prior.
type trial struct {
	*search
	*gram
	functions [][3]int
	// means holds Φᵀ1/√total, the part of each function that the constant explains.
	means    []float64
	spectrum spectrum
	// mode and variances are those of the coefficients over their scale.
	scale, mode, variances      []float64
	logDet, quadratic, variance float64
	logDensity                  float64
	nodes                       []node
}

// evidence returns the log evidence, up to a constant, and the posterior mean of σ².
func (s *search) evidence(logDet, quadratic float64) (logEvidence, variance float64) {
	if s.known {
		return -(logDet + quadratic) / 2, 1
	}
	n := float64(max(1, len(s.y)-1))
	return -(logDet + n*math.Log(quadratic/n) + n) / 2, quadratic / max(n-2, n/4)
}

// at returns the trial under another spectrum, without its variances, and its factor, which lasts until the next call.
func (t trial) at(s spectrum) (*trial, dense.Matrix, error) {
	n := len(t.functions)
	t.spectrum, t.scale, t.mode = s, make([]float64, n), make([]float64, n)
	floor := 1e-4 / math.Sqrt(t.total) // below it the cavities are lost to rounding
	for i, levels := range t.functions {
		t.scale[i] = max(floor, math.Exp2(s.octaves(levels)))
	}
	if len(t.room) < n*n {
		t.room = vec.Room(max(n*n, min(4*n*n, 1<<19)))
	}
	l := dense.Of(n, n, t.room)
	for i := range n {
		row := l.Row(i)[:i+1]
		vec.Axpy(row, -t.means[i], t.means[:i+1], t.matrix.Row(i)[:i+1])
		vec.Mul(row, row, t.scale[:i+1])
		vec.Scale(row, t.scale[i], row)
		row[i]++
	}
	if err := dense.Cholesky(t.ctx, l); err != nil {
		return nil, l, err
	}
	vec.Mul(t.mode, t.scale, t.right)
	dense.SolveLower(l, dense.Column(t.mode))
	t.quadratic, t.logDet = max(t.squares-vec.Dot(t.mode, t.mode), t.rounding()), 0
	dense.SolveLowerT(l, dense.Column(t.mode))
	for i := range n {
		t.logDet += 2 * math.Log(l.At(i, i))
	}
	t.logDensity, t.variance = t.evidence(t.logDet, t.quadratic)
	t.logDensity += t.logPrior(s, t.variance)
	return &t, l, nil
}

// rounding is the least misfit that the normal equations resolve.
func (r *rows) rounding() float64 {
	return cmp.Or(max(1e-13*r.squares, 1e-28*r.total*r.centre*r.centre), 1e-40)
}

// optimise returns the best trial on a space. It moves to the lattice's best node, or part of the way if that fails.
func (s *search) optimise(levels []int, start spectrum) (*trial, error) {
	if t := s.tried[fmt.Sprint(levels)]; t != nil {
		return t, nil
	}
	blank := trial{search: s, gram: s.gram(levels), functions: AxisLevels(s.degree, levels)}
	blank.means = dense.Product(blank.matrix, dense.Column(Constant(s.degree, levels))).Data
	vec.Scale(blank.means, 1/math.Sqrt(s.total), blank.means)
	t, l, err := blank.at(start)
	for ; err != nil && s.ctx.Err() == nil && start.amplitude > s.ceiling()-12; t, l, err = blank.at(start) {
		start.amplitude -= 2
	}
	if err != nil {
		return nil, err
	}
	for round := 0; ; round++ {
		t.variances = dense.InverseDiagonal(l)
		if t.nodes = t.lattice(); len(t.nodes) == 0 {
			t.nodes = []node{{t.spectrum, t.logDensity, t.variance}}
		}
		goal := best(t.nodes)
		if goal.logDensity < t.logDensity+0.3 || round == 12 {
			break
		}
		next, factor, err := t.at(goal.spectrum)
		for step := 0; step < 2 && (err != nil || next.logDensity <= t.logDensity); step++ {
			halfway := func(a, b float64) float64 { return a + math.Round((b-a)/3/latticeStep)*latticeStep }
			goal.spectrum = spectrum{t.spectrum.corners, halfway(t.spectrum.amplitude, goal.amplitude), halfway(t.spectrum.smoothness, goal.smoothness)}
			next, factor, err = t.at(goal.spectrum)
		}
		if err != nil || next.logDensity <= t.logDensity {
			t.distrust()
			break
		}
		t, l = next, factor
	}
	s.tried[fmt.Sprint(levels)] = t
	return t, s.ctx.Err()
}

// degreesOfFreedom returns the effective number of parameters.
func (t *trial) degreesOfFreedom() float64 {
	return 1 + float64(len(t.variances)) - vec.Sum(t.variances)
}

// coefficients returns the fit's multilevel coefficients, less the rows' centre.
func (t *trial) coefficients() []float64 {
	theta := make([]float64, len(t.mode))
	vec.Mul(theta, t.mode, t.scale)
	vec.Axpy(theta, -vec.Dot(theta, t.means)/math.Sqrt(t.total), Constant(t.degree, t.levels), theta)
	return theta
}

// residuals returns y − f at each row.
func (t *trial) residuals() []float64 {
	r := expr.Eval(t.X, t.space.Function(t.coefficients()))[0]
	vec.Sub(r, t.y, r)
	return r
}

// allowed reports whether a space is within the limits, and not far larger than the data can inform.
func (s *search) allowed(levels []int) bool {
	return slices.Min(levels) >= 0 && slices.Equal(higher(levels, s.top), s.top) &&
		Dim(s.degree, levels) <= min(MaxDim, max(130, 3*len(s.y)))
}

// guess returns a spectrum under which the function explains most of the values' spread.
func (s *search) guess(levels []int) spectrum {
	g := spectrum{smoothness: s.smoothness, amplitude: math.Log2(3 * math.Sqrt(float64(len(s.y))/s.total))}
	if math.IsNaN(s.smoothness) {
		g.smoothness = 1
		for axis, level := range levels {
			g.corners[axis] = max(0, level-1)
		}
	}
	if s.known {
		g.amplitude = math.Log2(max(s.squares, float64(len(s.y)))/s.total) / 2
	}
	g.amplitude = min(s.ceiling(), g.amplitude-math.Log2(float64(Dim(s.degree, levels)))/4)
	return g
}

// raiseLevels raises the levels, an axis at a time or all at once, while the evidence grows. Where it
// pauses, a pattern in the residuals shows if levels further on would gain, and along which axes.
// It returns the best trial and its residuals.
func (s *search) raiseLevels(levels []int) (*trial, []float64, error) {
	const worthwhile = 1 // in log evidence
	now, err := s.optimise(levels, s.guess(levels))
	if err != nil {
		return nil, nil, err
	}
	try := func(levels []int, start spectrum, leader *trial) *trial {
		if s.allowed(levels) {
			// A space whose factorisation fails is no gain.
			if t, err := s.optimise(levels, start); err == nil && t.logDensity > max(leader.logDensity, now.logDensity+worthwhile) {
				return t
			}
		}
		return leader
	}
	for s.ctx.Err() == nil {
		next := now
		for _, axes := range s.moves(now) {
			next = try(raised(now.levels, 1, axes...), now.spectrum, next)
		}
		if next == now {
			r := now.residuals()
			weighted, z := s.weighted(r), make([]float64, len(r))
			vec.Scale(z, 1/math.Sqrt(max(vec.Dot(weighted, weighted)/float64(len(z)), now.variance/4)), weighted)
			if pattern := s.Pattern(z, s.weight); now.quadratic > 2*s.rounding() {
				for k, levels := range [][]int{higher(now.levels, pattern.Levels), higher(now.levels, raised(pattern.Levels, 1)), raised(now.levels, 2)} {
					// A large space spreads a faint pattern too thinly to gain from it, and costs the most to try.
					n := float64(Dim(s.degree, levels))
					if next == now && pattern.P < 30*noise.Alarm*math.Exp(-max(0, n-400)/200) && (k < 2 || n < MaxDim/2) {
						next = try(levels, s.guess(levels), next)
					}
				}
			}
			// Few rows show no pattern, but finer spaces are then cheap.
			for step := 2; next == now && Dim(s.degree, raised(now.levels, step)) <= min(140, 2*len(s.y)); step++ {
				next = try(raised(now.levels, step), s.guess(raised(now.levels, step)), next)
			}
			if next == now {
				return now, r, s.ctx.Err()
			}
		}
		now = next
	}
	return nil, nil, s.ctx.Err()
}

// moves lists the sets of axes to raise. A large space is raised only where the data inform its last level.
func (s *search) moves(t *trial) (moves [][]int) {
	var all []int
	for axis, level := range t.levels {
		informed, count := 0.0, 0.0
		for i, f := range t.functions {
			if f[axis] == level {
				informed, count = informed+1-t.variances[i], count+1
			}
		}
		if level < s.top[axis] && (len(t.functions) < 300 || informed > count/2) {
			moves, all = append(moves, []int{axis}), append(all, axis)
		}
	}
	if len(all) > 1 {
		moves = append(moves, all)
	}
	return moves
}
