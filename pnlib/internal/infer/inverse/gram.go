package inverse

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// gram holds products of a Jacobian J with itself, from which A·Aᵀ or Aᵀ·A follows by scaling, where A = S·J/sd.
// The open settings are integrated over hundreds of S and sd, and the product costs far more than its factor.
type gram struct {
	jacobian  dense.Matrix
	scale, sd []float64
	// dual is for few readings. The parts of Aᵀ·A then belong to groups of rows whose scales change together, and lack sd.
	dual   bool
	groups [][]int
	// Otherwise the one part is A·Aᵀ without S.
	parts []dense.Matrix
}

func newGram(jacobian dense.Matrix, scale, sd []float64, groups [][]int) *gram {
	// The dual form loses digits to very wide priors, so small models keep to the other.
	g := &gram{jacobian: jacobian, scale: slices.Clone(scale), sd: sd, dual: len(sd) == 0 || len(scale) > max(len(sd), 100)}
	if len(sd) == 0 || len(scale) == 0 {
		return g
	}
	if !g.dual {
		a := dense.Of(len(scale), len(sd), vec.Room(len(scale)*len(sd)))
		for i := range a.Rows {
			vec.Div(a.Row(i), jacobian.Row(i), sd)
		}
		g.parts = []dense.Matrix{dense.Gram(a)}
		return g
	}
	for g.groups = groups; len(groups) > 0; groups = groups[1:] {
		g.parts = append(g.parts, dense.Gram(scaledT(jacobian, scale, groups[0])))
	}
	return g
}

// scaledT returns some rows of S·J as columns.
func scaledT(jacobian dense.Matrix, scale []float64, rows []int) dense.Matrix {
	const together = 32
	out, room := dense.Of(jacobian.Cols, len(rows), vec.Room(jacobian.Cols*len(rows))), dense.New(together, jacobian.Cols)
	for lo := 0; lo < len(rows); lo += together {
		count := min(together, len(rows)-lo)
		for k, i := range rows[lo : lo+count] {
			vec.Scale(room.Row(k), scale[i], jacobian.Row(i))
		}
		dense.Transpose(out.View(0, lo, out.Rows, count), room.View(0, 0, count, room.Cols))
	}
	return out
}

// of reports whether g, which may be nil, was made from this very Jacobian.
func (g *gram) of(jacobian dense.Matrix) bool {
	return g != nil && len(g.jacobian.Data) > 0 && len(jacobian.Data) > 0 && &g.jacobian.Data[0] == &jacobian.Data[0]
}

// gives reports whether the product for other deviations follows by scaling.
func (g *gram) gives(scale, sd []float64) bool {
	// proportional allows for the solver's error, which does not change with σ.
	proportional := func(a, b []float64, tolerance float64) bool {
		ratio := ratioOf(a, b)
		for i, v := range a {
			if v != ratio*b[i] && !(math.Abs(v/b[i]/ratio-1) <= tolerance) {
				return false
			}
		}
		return true
	}
	if !g.dual {
		return proportional(sd, g.sd, 1e-3)
	}
	return !slices.ContainsFunc(g.groups, func(rows []int) bool { return !proportional(vec.Pick(scale, rows), vec.Pick(g.scale, rows), 1e-12) })
}

// ratioOf returns the mean of the finite ratios a/b, or 1.
func ratioOf(a, b []float64) float64 {
	sum, count := 0.0, 0.0
	for i, v := range a {
		if ratio := v / b[i]; ratio-ratio == 0 {
			sum, count = sum+ratio, count+1
		}
	}
	if count == 0 {
		return 1
	}
	return sum / count
}

// product returns the lower triangle of the product for other deviations.
func (g *gram) product(scale, sd []float64) dense.Matrix {
	if g.parts == nil {
		return dense.Matrix{}
	}
	n := g.parts[0].Rows
	out, sides, weights := dense.New(n, n), make([]float64, n), []float64{1}
	if g.dual {
		vec.Fill(sides, 1)
		vec.Div(sides, sides, sd)
		weights = nil
		for _, rows := range g.groups {
			ratio := scale[rows[0]] / g.scale[rows[0]]
			weights = append(weights, ratio*ratio)
		}
	} else {
		vec.Scale(sides, 1/ratioOf(sd, g.sd), scale)
	}
	for i, side := range sides {
		row := out.Row(i)[:i+1]
		for k, part := range g.parts {
			vec.Axpy(row, side*weights[k], part.Row(i), row)
		}
		vec.Mul(row, row, sides)
	}
	return out
}

// groups lists the coordinates whose prior deviations change together: each level of a series with an open setting, and all the rest.
func (bs blocks) groups() (groups [][]int) {
	var rest []int
	bs.each(func(b block, at, n, _, _ int) {
		first, open := len(groups), 0
		if b.Series != nil && (b.Series.OpenAmplitude || b.Series.OpenSmoothness) {
			groups, open = append(groups, make([][]int, slices.Max(b.Levels)+1)...), b.law.Space.Dim()
			for i, level := range b.law.Space.Levels() {
				groups[first+level] = append(groups[first+level], at+i)
			}
		}
		for i := open; i < n; i++ {
			rest = append(rest, at+i)
		}
	})
	return slices.DeleteFunc(append(groups, rest), func(rows []int) bool { return rows == nil })
}
