// Package band computes credible bands: pointwise, or stretched until they hold whole functions.
package band

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/analysis/sobolev"
	"github.com/pnlab/pnlab/pnlib/internal/domain"
	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Edges holds a band's lower edge, its median and its upper edge, at points.
type Edges [3][]float64

// Band is a credible band for an expression. It is safe for concurrent use.
type Band struct {
	// Stretch multiplies the distances of the pointwise band's edges from the median.
	Stretch float64

	law   *posterior.Mixture
	of    *expr.Expr
	level float64
	// grid returns the points at which whole functions are judged, several in each cell, and the pointwise band there.
	grid func() ([][]float64, Edges)
}

// Pointwise returns the band that holds the value at each point with a probability.
func Pointwise(law *posterior.Mixture, of *expr.Expr, d *domain.Domain, level float64) *Band {
	b := &Band{Stretch: 1, law: law, of: of, level: level}
	b.grid = sync.OnceValues(func() ([][]float64, Edges) {
		cells, points := sobolev.Resolution(of.Substitute(law.Example()...), make([]int, d.Dim()))
		functions := 1
		for _, count := range cells {
			functions *= count + points/2
		}
		x := d.Grid(min(max([]int{500, 4000, 8000}[d.Dim()-1], 8*functions), 1<<16))
		return x, b.pointwise(x)
	})
	return b
}

// Simultaneous returns the pointwise band, stretched until it holds whole functions with the probability.
func Simultaneous(ctx context.Context, law *posterior.Mixture, of *expr.Expr, d *domain.Domain, level float64) (*Band, error) {
	const batch, fewest = 1000, 4000
	if law.Draws == nil && level > 0.9999 {
		return nil, fmt.Errorf("the level of a simultaneous band is at most 0.9999, not %v", level)
	}
	b := Pointwise(law, of, d, level)
	needs := b.needs(law.Typical(batch, ^uint64(0)))
	for law.Draws == nil && len(needs) < max(fewest, int(40/(1-level))-1) && ctx.Err() == nil {
		needs = append(needs, b.needs(law.Typical(batch, ^uint64(len(needs))))...)
	}
	if b.Stretch = max(1, posterior.Quantile(needs, level)); math.IsNaN(b.Stretch) {
		return nil, errors.New("the expression is not finite everywhere in every draw, so it has no simultaneous band")
	}
	return b, ctx.Err()
}

// needs returns the stretch that each draw needs for the band to hold it.
func (b *Band) needs(draws posterior.Ensemble) []float64 {
	x, edges := b.grid()
	return posterior.Greatest(draws, b.of, x, func(i int) (centre, below, above float64) {
		centre = edges[1][i]
		below, above = 1/(edges[0][i]-centre), 1/(edges[2][i]-centre)
		if math.IsInf(below, 0) || math.IsInf(above, 0) { // no stretch would widen the band here
			return centre, 0, 0
		}
		return centre, below, above
	})
}

func (b *Band) pointwise(x [][]float64) Edges {
	// Finding the median first leaves the other two less to do.
	v := b.law.Statistics(b.of, x, posterior.QuantileAt(0.5), posterior.QuantileAt((1-b.level)/2), posterior.QuantileAt((1+b.level)/2))
	return Edges{v[1], v[0], v[2]}
}

// At returns the band at points.
func (b *Band) At(x [][]float64) Edges { return b.stretched(b.pointwise(x)) }

func (b *Band) stretched(v Edges) Edges {
	v[0], v[2] = slices.Clone(v[0]), slices.Clone(v[2])
	for _, edge := range [][]float64{v[0], v[2]} {
		vec.Sub(edge, edge, v[1])
		vec.Axpy(edge, b.Stretch, edge, v[1])
	}
	return v
}

// Coverage returns the share of the domain on which the band holds a function.
func (b *Band) Coverage(f *expr.Expr) (float64, error) {
	x, pointwise := b.grid()
	edges, values, held := b.stretched(pointwise), expr.Eval(x, f)[0], 0
	if i := model.NotFinite(slices.Concat(values, edges[0], edges[2])); i >= 0 {
		return 0, fmt.Errorf("the band or the truth is not finite at the point %.6g", model.Point(x, i%len(values)))
	}
	for i, v := range values {
		if v >= edges[0][i] && v <= edges[2][i] {
			held++
		}
	}
	return float64(held) / float64(len(values)), nil
}
