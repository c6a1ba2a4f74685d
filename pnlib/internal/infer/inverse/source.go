package inverse

import (
	"context"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/domain"
	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/infer/regression"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/prior"
)

// SourceName is the name of the input f = L[u].
const SourceName = "L[u]"

// newSource returns the block of the source. The rows of L, if any, turn its prior into their posterior.
func (s *setup) newSource(ctx context.Context, p prior.Series, rows model.Data) (b block, err error) {
	region := s.equations.Domain
	p.Axes, p.Amplitude = allAxes(region), math.NaN()
	if len(p.Levels) == 1 {
		p.Levels = slices.Repeat(p.Levels, region.Dim())
	}
	if len(rows) == 0 {
		return newFunction(SourceName, region.Lo, region.Hi, p, s.terms.rows()), nil
	}
	r := regression.Request{Lo: region.Lo, Hi: region.Hi, Data: rows, Noise: s.noise, Degree: p.Degree, Levels: p.Levels, Smoothness: p.Smoothness}
	if s.regression, err = regression.Estimate(ctx, r); err != nil {
		return b, err
	}
	b = block{Name: SourceName, Degree: p.Degree, Levels: slices.Clone(s.regression.Levels), Axes: p.Axes}
	for axis := 0; axis < len(b.Levels) && s.operator.Order() > 0; axis++ { // what most Green's functions need
		for b.Levels[axis] < []int{4, 3, 1}[len(b.Levels)-1] && regression.Dim(b.Degree, b.Levels) < 200 {
			b.Levels[axis]++
		}
	}
	b.law, err = s.regression.Posterior(b.Levels, dense.Matrix{})
	return b, err
}

func allAxes(region *domain.Domain) []int { return []int{0, 1, 2}[:region.Dim():region.Dim()] }

// halton returns n points of Halton's sequence in a domain. Unlike a grid, they are even along each axis alone.
func halton(region *domain.Domain, n int) [][]float64 {
	points := make([][]float64, region.Dim())
	for first := 1; len(points[0]) < n && first < 1000*n; first += n {
		x := make([][]float64, region.Dim())
		for axis := range x {
			for i := first; i < first+n; i++ {
				base, t := []int{2, 3, 5}[axis], 0.0
				for k, unit := i, 1/float64(base); k > 0; k, unit = k/base, unit/float64(base) {
					t += unit * float64(k%base)
				}
				// The shift keeps the points off the dyadic lines, where splines have their knots.
				x[axis] = append(x[axis], region.Lo[axis]+(region.Hi[axis]-region.Lo[axis])*math.Mod(t+0.00618, 1))
			}
		}
		for i, inside := range region.Mask(x) {
			for axis := 0; axis < len(x) && inside && len(points[axis]) < n; axis++ {
				points[axis] = append(points[axis], x[axis][i])
			}
		}
	}
	return points
}

// unshrink widens the source's prior in the directions that L⁻¹ amplifies, which smoothing would
// otherwise shrink with confidence. It adds to the prior the Green's functions G(x, ·) of this branch, at many
// points x. Their variance is just large enough that u(x) keeps nearly all of the limit law's, which holds no prior.
func (m *mode) unshrink(ctx context.Context) error {
	if m.regression == nil || m.operator.Order() == 0 { // an operator of order 0 has no limit law
		return nil
	}
	const maxDim = 1300
	unresolved := []float64{0.02, 0.08, 0.25}[m.equations.Domain.Dim()-1] // the share of a Green's function that an axis's last level may hold
	lost := []float64{0.05, 0.1, 0.1}[m.equations.Domain.Dim()-1]         // degrees of freedom cost more variance than that in higher dimensions
	f, b, u := m.regression, &m.blocks[m.source], expr.Jet(expr.Index{})
	// Away from the centre, which has no solution, a fresh solve could lose the branch.
	for stay := slices.Max(m.v) > 0; ; {
		_, at := m.blocks[:m.source].each(nil)
		s := b.law.Space
		x := halton(m.equations.Domain, max(24, min(s.Dim()/2, 400)))
		greens := s.Reduce(m.solution.Jacobian(u, x).View(at, 0, s.Size(), len(x[0])))
		norms := laplace.SquaredNorms(greens)
		for j, v := range norms {
			if norms[j] = 0; v > 0 && vec.Finite(v) {
				norms[j] = 1 / math.Sqrt(v)
			}
		}
		last, total := make([]float64, len(b.Levels)), 0.0
		for i, levels := range regression.AxisLevels(b.Degree, b.Levels) {
			vec.Mul(greens.Row(i), greens.Row(i), norms)
			squares := vec.Dot(greens.Row(i), greens.Row(i))
			for axis, level := range b.Levels {
				if levels[axis] == level {
					last[axis] += squares
				}
			}
			total += squares
		}
		if !(total > 0) {
			return nil
		}
		finer := slices.Clone(b.Levels)
		for range finer {
			axis := slices.Index(last, slices.Max(last))
			if finer[axis]++; last[axis] < unresolved*total || regression.Dim(b.Degree, finer) > min(maxDim, f.Rows()) {
				finer[axis]--
			}
			last[axis] = 0
		}
		if stay {
			finer = b.Levels
		}
		done, directions := slices.Equal(finer, b.Levels), dense.Matrix{}
		if done {
			directions = greens
			var tau float64
			tau, m.greensFreedom = amplification(ctx, greens, lost, max(2, float64(f.Rows())/4))
			vec.Scale(greens.Data, f.Noise()*math.Sqrt(m.fill()*tau), greens.Data)
		}
		law, err := f.Posterior(finer, directions)
		if err != nil {
			return err
		}
		before, solution := *b, m.solution
		b.Levels, b.law = finer, law
		if m.reset(); done {
			return nil
		}
		if m.solution, err = m.restart(ctx, m.solution.States()); err != nil && m.branchCount == 1 {
			return err
		} else if err != nil { // the centre has passed a fold
			*b, m.solution, stay = before, solution, true
			m.reset()
		}
	}
}

// adaptToSource adapts the mesh to the width that the rows leave the source.
func (m *mode) adaptToSource(ctx context.Context) error {
	if m.regression == nil || m.drafts() && len(m.terms) > 0 { // the readings may yet narrow it
		return nil
	}
	at, _ := m.blocks[:m.source].each(nil)
	changes, own := dense.New(len(m.v), widthDraws), laplace.Normals(m.blocks[m.source].law.Dim(), 0, widthDraws, 1)
	copy(changes.Data[at*widthDraws:], own.Data)
	return m.adapt(ctx, m.blocks.push(m.v, changes))
}

// drafts reports whether the source is all that is unknown, and solves are so dear that the search keeps to its first mesh.
func (m *mode) drafts() bool {
	return m.regression != nil && len(m.blocks) == 1 && m.equations.Domain.Dim() == 3
}

// settleOnBranch moves the solution to the centre of the coordinates or, if its branch ends before that, to a draw that it reaches.
func (m *mode) settleOnBranch(ctx context.Context) error {
	draws := antithetic(laplace.Normals(len(m.v), 0, 6, 5)).T()
	for j := 0; ; j++ {
		moved, err := m.solution.Near(ctx, m.blocks.theta(m.v)), error(nil)
		if moved == nil {
			moved, err = m.solution.At(ctx, m.blocks.theta(m.v))
		}
		if err == nil {
			m.solution = moved
		}
		if err == nil || j == draws.Rows || ctx.Err() != nil {
			return err
		}
		vec.Mul(m.v, draws.Row(j), m.scale)
	}
}

// fill is the share of its box that the domain takes.
func (s *setup) fill() float64 {
	region := s.equations.Domain
	share := region.Volume()
	for axis := range region.Lo {
		share /= region.Hi[axis] - region.Lo[axis]
	}
	return share
}

// amplification returns the prior variance τ, in units of the noise's, to give each of some unit directions. With
// λ the eigenvalues of their Gram matrix, the fit spends Σ τλ/(1 + τλ) degrees of freedom on them, and shrinks away
// the share Σ λ/(1 + τλ) / Σ λ of their variance. That is made as small as lost, unless the degrees of freedom would pass a budget.
func amplification(ctx context.Context, directions dense.Matrix, lost, budget float64) (tau, spent float64) {
	gram, count := dense.Gram(directions.T()), float64(directions.Cols)
	lo, hi := -4.0, 4.0 // log τ
	for range 6 {
		tau, l := math.Exp((lo+hi)/2), dense.New(gram.Rows, gram.Cols)
		vec.Scale(l.Data, tau, gram.Data)
		for i := range l.Rows {
			l.Row(i)[i]++
		}
		if dense.Cholesky(ctx, l) != nil {
			break
		}
		if spent = count - vec.Sum(dense.InverseDiagonal(l)); spent > budget || spent/tau < lost*count {
			hi = (lo + hi) / 2
		} else {
			lo = (lo + hi) / 2
		}
	}
	return math.Exp((lo + hi) / 2), spent
}
