package laplace

import (
	"context"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/sparse"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// markovPrior is the series prior in a form whose precision is sparse.
//
// If level k has the standard deviation s_k, and these fall, then u is a sum of independent white
// noises w_k on the whole spaces V_k, with variances s_k² − s_{k+1}². White noise on V_k has the
// B-splines' Gram matrix as its precision. The unknowns x_k are, in units of s_k, the partial sums
// w_0 + … + w_k up to a level called the split, and the w_k themselves above it.
//
// Partial sums lose the prior's coarse levels to rounding, at the rate (s_0/s_k)². The w_k are
// redundant, and lose the prior to the data's rounding where the data are far more precise.
// So the split lies where the prior has taken over, before the first loss sets in.
type markovPrior struct {
	*space.Hierarchy
	levels []int
	scales []float64 // s_k/σ
}

// newMarkovPrior returns nil if the space is not one of splines, or the scales of its functions do not fall with the level alone.
func newMarkovPrior(v *space.Space, scales []float64) *markovPrior {
	byLevel := make([]float64, everyLevel)
	for i, level := range v.Levels() {
		if byLevel[level] != 0 && byLevel[level] != scales[i] || scales[i] == 0 {
			return nil
		}
		byLevel[level] = scales[i]
	}
	m, finer := &markovPrior{}, 0.0
	for level, scale := range slices.Backward(byLevel) {
		if scale > finer {
			m.levels, m.scales, finer = slices.Insert(m.levels, 0, level), slices.Insert(m.scales, 0, scale), scale
		} else if scale != 0 && scale < finer {
			return nil
		}
	}
	if m.Hierarchy = v.Hierarchy(m.levels); m.Hierarchy == nil {
		return nil
	}
	return m
}

// variance returns that of w_k, in units of s_k.
func (m *markovPrior) variance(k int) float64 {
	if k+1 == len(m.scales) {
		return 1
	}
	ratio := m.scales[k+1] / m.scales[k]
	return 1 - ratio*ratio
}

// precision returns the weight of each x_k in u/σ, the prior's precision as in
// space.Hierarchy's Elements, and the log-determinant of that.
func (m *markovPrior) precision(split int) (weights []float64, coupling [][2]float64, logDet float64) {
	weights, coupling = make([]float64, len(m.scales)), make([][2]float64, len(m.scales))
	copy(weights[split:], m.scales[split:])
	for k, scale := range m.scales {
		variance := m.variance(k)
		coupling[k][0] = 1 / variance
		if k > 0 && k <= split {
			ratio := m.scales[k-1] / scale
			coupling[k][1] = -ratio / variance
			coupling[k-1][0] += ratio * ratio / variance
		}
		logDet += m.LogDetGram(k) - float64(m.Size(k))*math.Log(variance)
	}
	return weights, coupling, logDet
}

// splits returns the splits to try. The first trusts the data to hold all smooth functions
// as firmly as they hold the first; the second leaves those to the prior.
func (m *markovPrior) splits(s system) []int {
	first := make([]float64, len(s.scale))
	first[0] = 1
	highest := func(smoothPrecision float64, finestLevel int) (k int) {
		for k+1 < len(m.scales) && m.levels[k+1] <= finestLevel && m.scales[0]/m.scales[k+1] <= 1e4*math.Sqrt(smoothPrecision) {
			k++
		}
		return k
	}
	return slices.Compact([]int{highest(s.apply(first)[0], m.ConditionedLevel(40)), highest(1, m.ConditionedLevel(30))})
}

// markovFactor is the Factor of a system under a markovPrior.
type markovFactor struct {
	system
	*markovPrior
	cholesky *sparse.Factor
	split    int
	weights  []float64
	inverse  []float64 // of the system's scale
	logDet   float64
}

// factor makes f the factor of a system. It reuses the memory of f's last factor.
func (f *markovFactor) factor(ctx context.Context, s system, prior *markovPrior) (err error) {
	if f.cholesky == nil || f.cholesky.Analysis != prior.Analysis {
		f.cholesky = prior.NewFactor()
	}
	f.system, f.markovPrior, f.inverse = s, prior, make([]float64, len(s.scale))
	for i, scale := range s.scale {
		f.inverse[i] = 1 / scale
	}
	for _, split := range prior.splits(s) {
		weights, coupling, logDet := prior.precision(split)
		if err = indefinite(f.cholesky.Refactor(ctx, prior.Elements(s.form, weights, coupling))); err != nil {
			continue
		}
		if f.split, f.weights, f.logDet = split, weights, f.cholesky.LogDet()-logDet; f.accurate() {
			return nil
		}
		err = errRounding
	}
	return err
}

// accurate tests for the two losses: the redundant unknowns' in the pivots, and the smooth functions' in a solve.
func (f *markovFactor) accurate() bool {
	if share, _ := f.cholesky.WeakestPivot(); !(share > 1e-11) {
		return false
	}
	b := dense.ScaleRows(Normals(len(f.scale), 0, 1, 0), f.scale).Data
	vec.Scale(b, 1/f.scale[0], b)
	x := Solve(f, b)
	return math.Abs(vec.Dot(x, f.apply(x))/vec.Dot(x, b)-1) < 1e-3
}

func (f *markovFactor) Rank() int { return f.Dim() }

func (f *markovFactor) MulRoot(w dense.Matrix) dense.Matrix {
	f.cholesky.SolveLowerT(w)
	return f.Multilevel(f.split, w, func(d dense.Matrix, _, k int, theta dense.Matrix, places []int) {
		for i, place := range places {
			vec.Axpy(d.Row(place), f.scales[k]*f.inverse[place], theta.Row(i), d.Row(place))
		}
	})
}

// MulRootWithNorms uses that the data see the unknowns only through u. So ‖w‖² and dᵀHd differ only in the prior's terms.
func (f *markovFactor) MulRootWithNorms(w dense.Matrix) (d dense.Matrix, squares []float64) {
	squares = SquaredNorms(w)
	f.cholesky.SolveLowerT(w)
	return f.Multilevel(0, w, func(d dense.Matrix, lo, k int, theta dense.Matrix, places []int) {
		for i, place := range places {
			noise, sum, unit := theta.Row(i), d.Row(place), f.scales[k]*f.inverse[place]
			if k <= f.split {
				vec.Axpy(noise, -1/unit, sum, noise)
			}
			vec.Axpy(sum, unit, noise, sum)
		}
		own := squares[lo:][:d.Cols]
		if vec.Axpy(own, -1/f.variance(k), SquaredNorms(theta), own); k+1 == len(f.scales) {
			dense.SumProductsAdd(own, d, d)
		}
	}), squares
}

// AddLocal has no need of the multilevel basis.
func (f *markovFactor) AddLocal(c dense.Matrix, _ *space.Space, scale []float64, w dense.Matrix) {
	f.cholesky.SolveLowerT(w)
	f.Hierarchy.AddLocal(c, f.unscaled(scale), w)
}

func (f *markovFactor) MulRootT(b dense.Matrix) dense.Matrix {
	x := f.SumT(f.weights, dense.ScaleRows(b, f.inverse))
	f.cholesky.SolveLower(x)
	return x
}

func (f *markovFactor) LogDet() float64 { return f.logDet }

// FewVariances allows a quarter of the work of Variances, as a figure asks several times.
func (f *markovFactor) FewVariances(scale []float64, points int, design func() *space.Design) []float64 {
	const each = 1e5 // the work on a point apart from its solve
	limit := (2*f.Work()+1000*float64(f.Entries()))/4 - each*float64(points)
	if limit < 0 {
		return nil
	}
	return f.solveVariances(scale, design(), limit)
}

// unscaled returns the weight of each x_k in u.
func (f *markovFactor) unscaled(scale []float64) []float64 {
	weights := make([]float64, len(f.weights))
	vec.Scale(weights, scale[0]/f.scale[0], f.weights)
	return weights
}

// solveVariances returns nil if it would take more than so many multiply-adds.
func (f *markovFactor) solveVariances(scale []float64, d *space.Design, limit float64) []float64 {
	locals, points := f.Functionals(d, f.unscaled(scale))
	variances := make([]float64, d.Len())
	if !f.cholesky.SolveLocal(locals, limit, func(k int, _ []int32, rows dense.Matrix) {
		for j, square := range SquaredNorms(rows) {
			variances[points[k][j]] += square
		}
	}) {
		return nil
	}
	return variances
}

func (f *markovFactor) LoadingsAt(scale []float64, d *space.Design) dense.Matrix {
	locals, points := f.Functionals(d, f.unscaled(scale))
	loadings := dense.New(f.Rank(), d.Len())
	f.cholesky.SolveLocal(locals, math.Inf(1), func(k int, unknowns []int32, rows dense.Matrix) {
		for i, unknown := range unknowns {
			for j, point := range points[k] {
				loadings.Set(int(unknown), point, rows.At(i, j))
			}
		}
	})
	return loadings
}

// Variances holds the covariance of neighbouring local coefficients, from selected inversion.
func (f *markovFactor) Variances(s *space.Space, scale []float64) func(*space.Design) []float64 {
	covariance, weights := s.NewForm(), f.unscaled(scale)
	_ = f.cholesky.SelectedInverse(context.Background(), func(element int, block dense.Matrix) { // only its context fails it
		f.SetCovariance(covariance, weights, element, block)
	})
	return func(d *space.Design) []float64 {
		variances, magnitudes := d.Quadratic(covariance)
		var cancelled []int // as at a boundary, or in a high derivative
		for i, v := range variances {
			if v < 1e-10*magnitudes[i] {
				cancelled = append(cancelled, i)
			}
		}
		if cancelled != nil {
			for k, v := range f.solveVariances(scale, d.Pick(cancelled), math.Inf(1)) {
				variances[cancelled[k]] = v
			}
		}
		return variances
	}
}
