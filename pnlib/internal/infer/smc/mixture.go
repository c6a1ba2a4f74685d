package smc

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// mixture is a mixture of Student laws. It follows a curved or skewed target in a few dimensions.
type mixture []part

type part struct {
	weight float64
	centre []float64
	root   dense.Matrix // lower triangular
}

// tails is the degrees of freedom of each part.
const tails = 4

// shares returns each part's weighted density (rows) at each column.
func (m mixture) shares(points dense.Matrix) dense.Matrix {
	out, standard := dense.New(len(m), points.Cols), dense.New(points.Rows, points.Cols)
	for k, c := range m {
		constant, row := math.Log(c.weight), out.Row(k)
		dense.SolveLower(c.root, centred(standard, points, c.centre))
		for i := range c.root.Rows {
			constant -= math.Log(c.root.At(i, i))
		}
		dense.SumProducts(row, standard, standard)
		vec.Affine(row, 1./tails, row, 1)
		vec.Log(row, row)
		vec.Affine(row, -float64(tails+points.Rows)/2, row, constant)
		vec.Exp(row, row)
	}
	return out
}

func columnSums(m dense.Matrix) []float64 {
	sums := make([]float64, m.Cols)
	for i := range m.Rows {
		vec.Add(sums, sums, m.Row(i))
	}
	return sums
}

// logs returns the log density at each column.
func (m mixture) logs(points dense.Matrix) []float64 {
	sums := columnSums(m.shares(points))
	vec.Log(sums, sums)
	vec.Affine(sums, 1, sums, studentConstant(tails, float64(points.Rows)))
	return sums
}

// centred writes the points less a centre into out, and returns that.
func centred(out, points dense.Matrix, centre []float64) dense.Matrix {
	for i, mean := range centre {
		vec.Affine(out.Row(i), 1, points.Row(i), -mean)
	}
	return out
}

// fitMixture runs some steps of expectation–maximisation, from slices across the first axis. Points
// count for more where they are sparse, so the tips of the tails get parts of their own, which reach further out.
func fitMixture(ctx context.Context, points dense.Matrix, parts int) mixture {
	n, count := points.Rows, float64(points.Cols)
	shares, mean := dense.New(parts, points.Cols), vec.Sum(points.Row(0))/count
	deviations := dense.New(n, points.Cols)
	whole := dense.Gram(centred(deviations, points, dense.Product(points, ones(points.Cols, 1/count)).Data))
	for j, x := range points.Row(0) {
		slice := (x-mean)/math.Sqrt(whole.At(0, 0)/count)/4 + 0.5
		shares.Set(max(0, min(parts-1, int(slice*float64(parts)))), j, 1)
	}
	var m mixture
	for range 8 {
		m = nil
		for k := range shares.Rows {
			mass := vec.Sum(shares.Row(k))
			if !(mass > 2) {
				continue
			}
			centre := dense.Product(points, dense.Of(points.Cols, 1, shares.Row(k))).Data
			vec.Scale(centre, 1/mass, centre)
			centred(deviations, points, centre)
			vec.Sqrt(shares.Row(k), shares.Row(k))
			for i := range n {
				vec.Mul(deviations.Row(i), deviations.Row(i), shares.Row(k))
			}
			// A few imagined points with a share of the spread of all keep a part from collapsing onto copies of one walker.
			root := dense.Gram(deviations)
			vec.Axpy(root.Data, float64(n)/(count*float64(parts*parts)), whole.Data, root.Data)
			if vec.Scale(root.Data, 1/(mass+float64(n)), root.Data); dense.Cholesky(ctx, root) == nil {
				m = append(m, part{mass / count, centre, root})
			}
		}
		shares = m.shares(points)
		sums := columnSums(shares)
		emphasis := slices.Clone(sums)
		vec.Sqrt(emphasis, emphasis)
		typical := vec.Sum(emphasis) / count
		for j, root := range emphasis {
			emphasis[j] = min(typical/root, 100)
		}
		vec.Scale(emphasis, count/vec.Sum(emphasis), emphasis)
		vec.Div(emphasis, emphasis, sums)
		for k := range m {
			vec.Mul(shares.Row(k), shares.Row(k), emphasis)
		}
	}
	total := 0.0
	for _, c := range m {
		total += c.weight
	}
	for k := range m {
		m[k].weight /= total
	}
	return m
}

func ones(n int, value float64) dense.Matrix {
	m := dense.New(n, 1)
	vec.Fill(m.Data, value)
	return m
}

// jump proposes to renew the walkers' places along the bent axes by independent draws of the mixture.
func (p *Population) jump() (proposed dense.Matrix, ratios []float64) {
	before := dense.Product(p.bent.T(), p.points)
	after, normals := dense.New(before.Rows, before.Cols), make([]float64, before.Rows)
	for j := range after.Cols {
		k := 0
		for left := p.random.Float64() - p.shape[0].weight; left > 0 && k < len(p.shape)-1; left -= p.shape[k].weight {
			k++
		}
		c, factor := p.shape[k], 1/math.Sqrt(distuv.Gamma{Alpha: tails / 2, Beta: tails / 2, Src: p.random}.Rand())
		for i := range normals {
			normals[i] = factor * p.random.NormFloat64()
			after.Set(i, j, c.centre[i]+vec.Dot(c.root.Row(i)[:i+1], normals[:i+1]))
		}
	}
	ratios = p.shape.logs(before)
	vec.Sub(ratios, ratios, p.shape.logs(after))
	vec.Sub(after.Data, after.Data, before.Data)
	proposed = dense.Product(p.bent, after)
	vec.Add(proposed.Data, proposed.Data, p.points.Data)
	return proposed, ratios
}
