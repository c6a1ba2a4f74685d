package mcmc

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// stretch is a symmetric map that scales a few orthonormal directions, and leaves the rest alone.
type stretch struct {
	directions dense.Matrix // one to a row
	scales     []float64
}

// apply maps v in place, by the stretch or its inverse, and returns it.
func (s stretch) apply(v []float64, inverse bool) []float64 {
	along := dense.New(1, len(s.scales))
	dense.DotsAdd(along, dense.Of(1, len(v), v), s.directions)
	for k, scale := range s.scales {
		if inverse {
			scale = 1 / scale
		}
		along.Data[k] *= scale - 1
	}
	dense.MulAdd(dense.Of(1, len(v), v), along, s.directions)
	return v
}

// newStretch fits the metric to whitened points z and the forces there, ∇Φ − z. The directions are those in which the forces vary
// most. In them the covariance is the geometric mean of that of z and the inverse of that of ∇Φ, which is exact for any Gaussian.
func newStretch(points []phase) stretch {
	if len(points) < 32 {
		return stretch{}
	}
	z, forces := dense.New(len(points), len(points[0].z)), dense.New(len(points), len(points[0].z))
	for j, p := range points {
		copy(z.Row(j), p.z)
		copy(forces.Row(j), p.force)
	}
	for _, m := range []dense.Matrix{z, forces} {
		mean := dense.Product(dense.Of(1, m.Rows, slices.Repeat([]float64{1 / float64(m.Rows)}, m.Rows)), m).Data
		for j := range m.Rows {
			vec.Sub(m.Row(j), m.Row(j), mean)
		}
	}
	values, vectors := dense.Eigen(dense.Gram(forces))
	rank := 0
	for rank < len(points)/5 && values[len(values)-1-rank] > 0.05*float64(len(points)) {
		rank++
	}
	if rank == 0 {
		return stretch{}
	}
	basis := dense.Product(vectors.View(0, len(values)-rank, len(values), rank).T(), forces)
	for k := range rank {
		vec.Scale(basis.Row(k), 1/vec.Norm(basis.Row(k)), basis.Row(k))
	}
	vec.Add(forces.Data, forces.Data, z.Data)
	spread, curvature := dense.Gram(dense.Product(basis, z.T())), dense.Gram(dense.Product(basis, forces.T()))
	between := func(outer, inner dense.Matrix) dense.Matrix { return dense.Product(outer, dense.Product(inner, outer)) }
	variances, axes := dense.Eigen(between(power(curvature, -0.5), power(between(power(curvature, 0.5), spread), 0.5)))
	if vec.Sqrt(variances, variances); !(variances[0] > 0) || !vec.Finite(variances...) {
		return stretch{}
	}
	return stretch{dense.Product(axes.T(), basis), variances}
}

// power returns a power of a positive definite matrix.
func power(a dense.Matrix, exponent float64) dense.Matrix {
	values, vectors := dense.Eigen(a)
	for k, v := range values {
		values[k] = math.Pow(v, exponent)
	}
	return dense.Product(vectors, dense.ScaleRows(vectors.T(), values))
}
