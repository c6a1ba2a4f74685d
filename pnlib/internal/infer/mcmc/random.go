package mcmc

import (
	"math"
	"math/rand/v2"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// source is one stream of random numbers.
type source struct {
	*rand.Rand
	bits *rand.PCG
}

func newSource(seed, stream uint64) source {
	const offset = 0x636861696e << 24 // apart from the streams of laplace.Normals and of simulated data
	bits := rand.NewPCG(seed, offset+stream)
	return source{rand.New(bits), bits}
}

// accepts is true with probability min(1, exp(logRatio)), and false for NaN.
func (r source) accepts(logRatio float64) bool {
	u := r.Float64()
	return u < 1+logRatio || u < math.Exp(logRatio)
}

// normals returns a matrix of standard normals.
func (r source) normals(rows, cols int) dense.Matrix { return r.fill(dense.New(rows, cols)) }

func (r source) fill(m dense.Matrix) dense.Matrix {
	const width = 64 // streams side by side fill the vectors, whatever the shape
	whole, bits := len(m.Data)/width, func(int) *rand.PCG { return r.bits }
	if whole < 4 {
		whole = 0
	} else {
		vec.Normals(m.Data, whole, width, width, bits)
	}
	for i := whole * width; i < len(m.Data); i++ {
		m.Data[i] = r.NormFloat64()
	}
	return m
}

// choose returns k with the probability that is given for it.
func (r source) choose(count int, probability func(k int) float64) int {
	u := r.Float64()
	for k := range count - 1 {
		if u -= probability(k); u < 0 {
			return k
		}
	}
	return count - 1
}
