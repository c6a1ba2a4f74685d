package mcmc

import (
	"context"
	"math"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Gaussian returns independent draws of θ = scale∘ξ, with ξ from a Laplace
// approximation or, if that is nil, from the prior. It uses Draws, Seed and Progress.
func Gaussian(ctx context.Context, scale []float64, fit *laplace.Approximation, o Options) (*Result, error) {
	theta := dense.Of(len(scale), o.Draws, vec.Room(len(scale)*o.Draws))
	return &Result{Record: Record{Method: Direct, Acceptance: 1, Thinning: 1, Modes: 1}, Theta: theta}, FillGaussian(ctx, theta, 0, scale, fit, o)
}

// FillGaussian writes those draws, from number first on, to the columns of θ.
func FillGaussian(ctx context.Context, theta dense.Matrix, first int, scale []float64, fit *laplace.Approximation, o Options) error {
	var done atomic.Int64
	rank, centre, rooms := len(scale), make([]float64, len(scale)), make([][]float64, par.Workers())
	if fit != nil {
		rank, centre = fit.Hessian.Rank(), fit.Mode
	}
	par.Ranges(theta.Cols, 96, func(worker, lo, hi int) {
		if ctx.Err() != nil {
			return
		}
		xi := laplace.FillNormals(matrixIn(&rooms[worker], rank, hi-lo), first+lo, o.Seed)
		if fit != nil {
			xi = fit.Hessian.MulRoot(xi)
		}
		for i, s := range scale {
			vec.Affine(theta.Row(i)[lo:hi], s, xi.Row(i), s*centre[i])
		}
		if o.Progress != nil {
			o.Progress(int(done.Add(int64(hi-lo))), theta.Cols)
		}
	})
	return ctx.Err()
}

// matrixIn returns a matrix with undefined entries in room, which it enlarges if need be.
func matrixIn(room *[]float64, rows, cols int) dense.Matrix {
	if len(*room) < rows*cols {
		*room = vec.Room(rows * cols)
	}
	return dense.Of(rows, cols, *room)
}

// component is a Gaussian with the covariance of a Laplace approximation.
type component struct {
	*laplace.Approximation
	centre []float64
	// share is its probability in a mixture, and logPeak the log of that times its density at the centre, up to a constant.
	share, logPeak float64
}

// mixture is a weighted sum of Gaussians.
type mixture []component

// newMixture weighs the modes by their evidence, the heaviest first, but spreads a part of the mass evenly.
// It leaves out those that hold next to none.
func newMixture(fits []*laplace.Approximation, even float64) mixture {
	fits = laplace.Weighty(fits)
	q, evidence := make(mixture, len(fits)), make([]float64, len(fits))
	for k, fit := range fits {
		evidence[k] = fit.LogEvidence
	}
	total := floats.LogSumExp(evidence)
	for k, fit := range fits {
		share := (1-even)*math.Exp(evidence[k]-total) + even/float64(len(q))
		q[k] = component{fit, fit.Mode, share, math.Log(share) + (fit.Hessian.LogDet()-fits[0].Hessian.LogDet())/2}
	}
	return q
}

// whiten returns the shortest w for which centre + R·w is ξ.
func (c component) whiten(xi dense.Matrix) dense.Matrix {
	return c.Hessian.MulRootT(c.Hessian.Apply(laplace.Offsets(c.centre, xi)))
}

// logParts returns the log of share × density for each column (rows) and component (columns), up to a constant.
func (q mixture) logParts(xi dense.Matrix) dense.Matrix {
	parts := dense.New(len(q), xi.Cols)
	for k, c := range q {
		vec.Affine(parts.Row(k), -0.5, laplace.Distances(c.Hessian, c.centre, xi), c.logPeak)
	}
	return parts.T()
}

// draw returns count draws, which may lie in room, and their log density up to a constant.
// Column j lies stretch(j) times as far from its centre as a draw would.
func (q mixture) draw(room *[]float64, r source, count int, stretch func(j int) float64) (xi dense.Matrix, logs []float64) {
	members := make([][]int, len(q))
	for j := range count {
		k := r.choose(len(q), func(k int) float64 { return q[k].share })
		members[k] = append(members[k], j)
	}
	for k, columns := range members {
		if columns == nil {
			continue
		}
		w := r.fill(matrixIn(room, q[k].Hessian.Rank(), len(columns)))
		for at, j := range columns {
			for i, by := 0, stretch(j); by != 1 && i < w.Rows; i++ {
				w.Row(i)[at] *= by
			}
		}
		if len(q) == 1 {
			xi, logs = laplace.PlaceWithDistances(q[0].Hessian, q[0].centre, w)
			vec.Scale(logs, -0.5, logs)
			return xi, logs
		}
		part := laplace.Place(q[k].Hessian, q[k].centre, w)
		if xi.Rows == 0 {
			xi = dense.New(part.Rows, count)
		}
		for i := range part.Rows {
			for at, j := range columns {
				xi.Set(i, j, part.At(i, at))
			}
		}
	}
	parts := q.logParts(xi)
	for j := range count {
		logs = append(logs, floats.LogSumExp(parts.Row(j)))
	}
	return xi, logs
}

// dispersion is the factor that puts a standard normal vector about three
// standard deviations of its length further out: a start from which chains must come in.
func dispersion(n int) float64 { return 1 + min(1, 2/math.Sqrt(float64(n))) }
