package inverse

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/regression"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// inputVariances returns the variance at many points of an expression in one unknown function. With few readings it is the
// prior's, less one square for each reading. It returns nil for any other question, and where that difference loses its digits.
func (c *component) inputVariances(of *expr.Expr, x [][]float64) []float64 {
	f, variables := c.factor, of.Variables()
	if f.l.Rows == 0 || len(x[0]) < f.l.Rows || len(variables) != 1 || variables[0].Unknown < c.equations.States || variables[0].Order.Order() > 0 {
		return nil
	}
	input := variables[0].Unknown - c.equations.States
	b := c.blocks[input]
	if b.Series == nil {
		return nil
	}
	at, _ := c.blocks[:input].each(nil)
	n, _ := b.sizes()
	var directions dense.Matrix
	if f.dual {
		directions = dense.ScaleRows(f.learned(at, n), f.scale[at:at+n])
	} else {
		directions = dense.Of(n, len(c.v), f.root(dense.Identity(len(c.v))).Data[at*len(c.v):])
	}
	own := vec.Pick(x, b.Axes)
	variances := b.law.Space.SumSquares(b.change(directions), own)
	if f.dual {
		for i, prior := range b.priorVariances(f.scale[at:at+n], c.equations.Domain.Lo, c.equations.Domain.Hi, own) {
			if variances[i] = prior - variances[i]; !(variances[i] > 1e-6*prior) {
				return nil
			}
		}
	}
	slopes := expr.Eval(x, of.Slope(variables[0]).Substitute(c.unknowns...))[0]
	vec.Mul(variances, variances, slopes)
	vec.Mul(variances, variances, slopes)
	return variances
}

// priorVariances returns a series' variance at points of its own axes, given its coordinates' deviations. A function's
// level is its highest along any axis, so the squares of those up to a level sum to a product over the axes.
func (b block) priorVariances(scale, lo, hi []float64, x [][]float64) []float64 {
	top, count, levels := slices.Max(b.Levels), len(x[0]), b.law.Space.Levels()
	upTo := dense.Of(top+1, count, slices.Repeat([]float64{1}, (top+1)*count))
	for k, axis := range b.Axes {
		// A grid repeats its coordinates.
		ticks := slices.Compact(slices.Sorted(slices.Values(x[k])))
		line := regression.Space(lo[axis:axis+1], hi[axis:axis+1], b.Degree, b.Levels[k:k+1])
		values, sums := line.NewDesign([][]float64{ticks}, []expr.Index{{}}, nil).Gradients(), dense.New(top+1, len(ticks))
		for i, level := range line.Levels() {
			vec.MulAdd(sums.Row(level), values.Row(i), values.Row(i), sums.Row(level))
		}
		for j, t := range x[k] {
			tick, _ := slices.BinarySearch(ticks, t)
			for level, sum := 0, 0.0; level <= top; level++ {
				sum += sums.At(level, tick)
				upTo.Row(level)[j] *= sum
			}
		}
	}
	variances, finer := make([]float64, count), 0.0
	for level := top; level >= 0; level-- {
		own := math.Pow(scale[slices.Index(levels, level)], 2)
		vec.Axpy(variances, own-finer, upTo.Row(level), variances)
		finer = own
	}
	// An open amplitude adds a constant.
	vec.Affine(variances, 1, variances, vec.Dot(scale[len(levels):], scale[len(levels):])*math.Pow(b.constant(x), 2))
	return variances
}

// constant returns the value of the block's extra function, if it has one.
func (b block) constant(x [][]float64) float64 {
	if b.law.Extra.Cols == 0 {
		return 0
	}
	return expr.Eval(space.Slice(x, 0, 1), b.law.Space.Function(b.law.Extra.Data))[0][0]
}
