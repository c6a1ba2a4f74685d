package inverse

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
)

// steerable returns the equations for λ at the mode, without the laws of the open σ.
func (c *component) steerable(approximate bool) *conditioned {
	s := &conditioned{component: c, approximate: approximate}
	for i, weight := range c.weights {
		if weight > 0 {
			s.used = append(s.used, i)
		}
	}
	if c.blocks.functional() {
		s.compress()
	}
	a := dense.ScaleRows(s.inUse(c.jacobian), c.scale)
	s.gram = dense.Gram(a.T())
	s.directions = dense.ScaleRows(a, c.scale)
	s.pushed = c.blocks.push(c.v, s.directions)
	return s
}

// bends reports whether the mode's steps are bent: a few readings bear on the source, and there is no other function.
func (m *mode) bends() bool {
	return m.regression != nil && !m.affine && !m.blocks.functional() && m.path == nil && len(m.blocks.scalars()) == 0 && m.terms.rows() <= fewReadings
}

// bent is moved to the point near v at which the predictions are what the linearised model promised for v. Where u hangs
// on the source's last digits, a straight step leaves the sheet on which the readings fit, or has no solution.
func (m *mode) bent(ctx context.Context, v []float64) (*mode, error) {
	s := (&component{mode: m}).steerable(false)
	d, lambda, back := s.draw(ctx, make([]float64, len(v)+s.size()), 0, rand.New(rand.NewPCG(1, 1))), dense.New(1, s.size()), dense.New(1, len(v))
	vec.Sub(back.Data, m.v, v)
	promised := dense.Product(back, m.jacobian).Data
	vec.Add(promised, promised, m.residuals)
	d.v, d.noise = v, vec.Pick(promised, s.used)
	solved, lost := m.solution.Steer(ctx, lambda, s.steering(m.v, []start{d}, start.solve))
	next := *m
	next.v, next.solution, next.shared = s.points([]start{d}, []int{0}, lambda).Data, solved.Solution(0), false
	if lost[0] || next.solution == nil {
		return nil, errStalled
	}
	next.residuals = m.terms.residuals(next.functions())
	if !vec.Finite(next.residuals...) {
		return nil, errUndefined
	}
	return &next, m.checkStep(&next)
}

// changes returns the change of θ at v for each entry of λ. Only an unknown number's depends on v.
func (s *conditioned) changes(v []float64) dense.Matrix {
	if len(s.blocks.scalars()) == 0 {
		return s.pushed
	}
	return s.blocks.push(v, s.directions)
}

// compress finds, for each term, the orthonormal combinations of its standardised readings that the mode's Gaussian
// moves. The draws are conditioned on those alone, and the likelihood of the rest joins their weights.
func (s *conditioned) compress() {
	const least = 0.01 // the share of a combination's variance that is the fit's
	var rows []float64
	sd, loadings := s.noiseOf(s.sigmas), s.factor.rootT(s.jacobian.Clone())
	if nu := s.noise.Student; nu != 0 { // normal noise stands in, with each reading's expected precision
		share := s.noise.Information()
		if !s.approximate { // a chain would stick in the tails
			share *= share
		}
		for i, leverage := range s.factor.leverages() {
			z := s.residuals[i] / sd[i]
			sd[i] *= math.Sqrt((nu + z*z + leverage) / (nu + 1) / share)
		}
	}
	for k, t := range s.terms {
		b, weights := loadings.View(0, t.first, loadings.Rows, len(t.Y)).T(), reciprocals(t.of(sd))
		smaller := dense.ScaleRows(b, weights)
		if b.Rows > b.Cols {
			smaller = b.T()
		}
		shares, vectors := dense.Eigen(dense.Gram(smaller))
		for j, share := range shares {
			if !(share > least/float64(len(s.terms))) {
				continue
			}
			vector, row := vectors.View(0, j, vectors.Rows, 1).Clone(), make([]float64, len(sd))
			if b.Rows > b.Cols {
				vector = dense.Product(b, vector)
				vec.Scale(vector.Data, 1/math.Sqrt(share), vector.Data)
			}
			vec.Mul(t.of(row), vector.Data, weights)
			rows, s.owners = append(rows, row...), append(s.owners, k)
		}
	}
	s.blend = dense.Of(len(s.owners), len(sd), rows)
}

// size returns the length of λ.
func (s *conditioned) size() int { return cmp.Or(s.blend.Rows, len(s.used)) }

// inUse returns the columns of the readings that have weight, or of their combinations.
func (s *conditioned) inUse(m dense.Matrix) dense.Matrix {
	if s.blend.Rows > 0 {
		out := dense.New(m.Rows, s.blend.Rows)
		dense.DotsAdd(out, m, s.blend)
		return out
	}
	out := dense.New(m.Rows, len(s.used))
	for i := range m.Rows {
		copy(out.Row(i), vec.Pick(m.Row(i), s.used))
	}
	return out
}

// linearResiduals returns a row of the linearised model's residuals for each of some points.
func (m *mode) linearResiduals(count int, point func(j int) []float64) dense.Matrix {
	moves := dense.New(count, len(m.v))
	for j := range count {
		vec.Sub(moves.Row(j), m.v, point(j))
	}
	residuals := dense.Product(moves, m.jacobian)
	for j := range count {
		vec.Add(residuals.Row(j), residuals.Row(j), m.residuals)
	}
	return residuals
}

// linearised returns the λ (rows) of the linearised model.
func (s *conditioned) linearised(starts []start) dense.Matrix {
	lambdas := s.inUse(s.linearResiduals(len(starts), func(j int) []float64 { return starts[j].v }))
	for j, d := range starts {
		vec.Sub(lambdas.Row(j), lambdas.Row(j), d.noise)
		d.solve(lambdas.Row(j))
	}
	return lambdas
}

// points returns a row of coordinates for each of some draws.
func (s *conditioned) points(starts []start, draws []int, lambdas dense.Matrix) dense.Matrix {
	v := dense.New(len(draws), len(s.v))
	for k, j := range draws {
		copy(v.Row(k), starts[j].v)
	}
	dense.DotsAdd(v, lambdas, s.directions)
	return v
}

// steering returns the equations for λ, linearised at v. Their inverse overwrites the gaps in the readings with a change of λ.
func (s *conditioned) steering(v []float64, starts []start, inverse func(d start, gaps []float64)) solve.Steering {
	return solve.Steering{
		Directions: s.changes(v),
		Thetas: func(draws []int, lambdas dense.Matrix) dense.Matrix {
			return s.blocks.thetas(s.points(starts, draws, lambdas).T())
		},
		Correct: func(draws []int, lambdas dense.Matrix, trial *solve.Ensemble) dense.Matrix {
			residuals := s.terms.stack(len(draws), trial.Values).T()
			for k := range draws {
				s.terms.subtract(residuals.Row(k))
			}
			changes := s.inUse(residuals)
			for k, j := range draws {
				d := starts[j]
				for i := range changes.Cols {
					changes.Row(k)[i] -= d.noise[i] + d.sd[i]*d.sd[i]*lambdas.At(k, i)
				}
				inverse(d, changes.Row(k))
			}
			return changes
		},
	}
}

// slopes factors ∇G·Aᵀ + S² at a draw, and returns nil if that is not finite.
func (s *conditioned) slopes(d start, v []float64, solution *solve.Solution) *mat.LU {
	if solution == nil {
		return nil
	}
	var slopes dense.Matrix
	if directions := s.changes(v); s.blend.Rows == 0 {
		slopes = dense.Product(s.inUse(s.terms.jacobian(solution)).T(), directions)
	} else {
		// The tangents are scaled to small moves, as an observed expression need not be linear.
		k, moves, sizes := directions.Cols, dense.New(directions.Rows, directions.Cols+1), make([]float64, directions.Cols)
		for j := range sizes {
			sizes[j] = 1e-4 / s.gram.At(j, j)
		}
		for i := range moves.Rows {
			vec.Mul(moves.Row(i)[:k], directions.Row(i), sizes)
		}
		values := s.terms.stack(k+1, solution.Tangent(moves).Values).T()
		for j := range k {
			vec.Sub(values.Row(j), values.Row(j), values.Row(k))
		}
		slopes = dense.ScaleRows(s.inUse(values.View(0, 0, k, values.Cols)), reciprocals(sizes)).T()
	}
	for i, sd := range d.sd {
		slopes.Row(i)[i] += sd * sd
	}
	if !vec.Finite(slopes.Data...) {
		return nil
	}
	lu := &mat.LU{}
	lu.Factorize(mat.NewDense(slopes.Rows, slopes.Cols, slopes.Data))
	return lu
}
