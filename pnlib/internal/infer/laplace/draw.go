package laplace

import (
	"math/rand/v2"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Normals returns n × count standard normals. Column j depends on the seed and on first + j alone.
func Normals(n, first, count int, seed uint64) dense.Matrix {
	return FillNormals(dense.New(n, count), first, seed)
}

// FillNormals writes those to w, and returns it.
func FillNormals(w dense.Matrix, first int, seed uint64) dense.Matrix {
	const stream, strip = 0x64726177 << 32, 32
	par.Ranges(w.Cols, strip*(1+1<<14/max(1, w.Rows)), func(_, lo, hi int) {
		var source rand.PCG
		vec.Normals(w.View(0, lo, w.Rows, hi-lo).Data, w.Rows, hi-lo, w.Stride, func(j int) *rand.PCG {
			source.Seed(seed, stream+uint64(first+lo+j))
			return &source
		})
	})
	return w
}

// Place returns centre + R·w for each column of w, which it may overwrite.
func Place(h Factor, centre []float64, w dense.Matrix) dense.Matrix {
	return shift(h.MulRoot(w), centre)
}

func shift(x dense.Matrix, centre []float64) dense.Matrix {
	for i, c := range centre {
		vec.Affine(x.Row(i), 1, x.Row(i), c)
	}
	return x
}

// Distances returns dᵀHd for each column of points, where d is its offset from a centre.
func Distances(h Factor, centre []float64, points dense.Matrix) []float64 {
	d, squares := Offsets(centre, points), make([]float64, points.Cols)
	dense.SumProducts(squares, d, h.Apply(d))
	return squares
}

// Offsets returns each column of points less a centre.
func Offsets(centre []float64, points dense.Matrix) dense.Matrix {
	d := dense.New(points.Rows, points.Cols)
	for i, c := range centre {
		vec.Affine(d.Row(i), 1, points.Row(i), -c)
	}
	return d
}

// Draws returns count draws, one to a column, starting with draw number first.
func (a *Approximation) Draws(first, count int, seed uint64) dense.Matrix {
	return Place(a.Hessian, a.Mode, Normals(a.Hessian.Rank(), first, count, seed))
}

// PlaceWithDistances is Place, and returns the points' Distances too.
func PlaceWithDistances(h Factor, centre []float64, w dense.Matrix) (points dense.Matrix, distances []float64) {
	points, distances = h.MulRootWithNorms(w)
	return shift(points, centre), distances
}
