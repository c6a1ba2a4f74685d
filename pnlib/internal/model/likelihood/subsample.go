package likelihood

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Subsample returns the likelihood of about one row in each stride, spread evenly over the cells.
// Its misfit, times the stride, estimates the whole one. A part of few rows keeps more of them, with less weight.
func (l *Likelihood) Subsample(stride int) *Likelihood {
	const few = 24
	out, jitter := &Likelihood{Space: l.Space}, rand.NewPCG(1, 1) // a fixed step could fall in with a grid's rows
	for _, t := range l.terms {
		own := max(1, min(stride, len(t.Y)/few))
		part := t.subsample(own, jitter)
		if own < stride {
			if part.Weight == nil {
				part.Weight = slices.Repeat([]float64{1}, len(part.Y))
			}
			vec.Scale(part.Weight, math.Sqrt(float64(own)/float64(stride)), part.Weight)
			part.squares *= float64(own) / float64(stride)
		}
		out.terms = append(out.terms, part)
	}
	return out
}

func (t *term) subsample(stride int, jitter *rand.PCG) *term {
	rows := make([]int32, 0, len(t.Y)/stride+1)
	starts, next := make([]int, t.space.Cells()+1), 0
	for _, task := range t.tasks {
		for _, r := range task {
			for ; next < r.hi; next = len(rows)*stride + int(jitter.Uint64()>>32*uint64(stride)>>32) {
				rows = append(rows, int32(next))
				starts[r.cell+1]++
			}
		}
	}
	for c := range t.space.Cells() {
		starts[c+1] += starts[c]
	}
	part := &term{Observations: t.Observations, space: t.space, fields: slices.Clone(t.fields)}
	part.X = slices.Clone(t.X)
	columns := part.columns()
	for i := range part.fields {
		columns = append(columns, &part.fields[i])
	}
	par.Ranges(len(columns), 1+1<<12/(1+len(rows)), func(_, lo, hi int) {
		for _, column := range columns[lo:hi] {
			*column = vec.Pick(*column, rows)
		}
	})
	return part.divide(starts)
}
