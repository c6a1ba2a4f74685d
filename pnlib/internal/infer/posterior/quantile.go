package posterior

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/model"
)

// Quantile returns the p-quantile of values, interpolated as NumPy's is, or NaN
// if one is not finite. It reorders them, and takes linear time on average.
func Quantile(values []float64, p float64) float64 {
	if model.NotFinite(values) >= 0 {
		return math.NaN()
	}
	rank := p * float64(len(values)-1)
	k := int(rank)
	next := partition(values, k)
	if k == len(values)-1 {
		return values[k]
	}
	return values[k] + (rank-float64(k))*(next-values[k])
}

// partition puts the value of rank k in place k, with none greater before it and none less after. It returns that of rank k + 1.
func partition(v []float64, k int) (next float64) {
	for round := 0; len(v) > 16 && round < 64; round++ {
		// The pivot leans towards the rank that is wanted.
		var few [7]float64
		for i := range few {
			few[i] = v[i*(len(v)-1)/(len(few)-1)]
		}
		slices.Sort(few[:])
		pivot, below := few[1+5*k/len(v)], 0
		for i, x := range v { // free of branches, which would be mispredicted half the time
			v[i], v[below] = v[below], x
			step := 0
			if x < pivot {
				step = 1
			}
			below += step
		}
		if below == 0 {
			break
		}
		if k < below {
			v, next = v[:below], pivot
		} else {
			v, k = v[below:], k-below
		}
	}
	if slices.Sort(v); k+1 < len(v) {
		return v[k+1]
	}
	return next
}
