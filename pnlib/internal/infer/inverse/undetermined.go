package inverse

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pnlab/pnlab/pnlib/internal/infer/regression"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// quantity is an unknown number, or the mean of an unknown function. To first order it changes by slope with a prior deviation.
type quantity struct {
	name  string
	at    int // its first coordinate
	slope float64
}

// quantities also returns their gradients in v (rows), in units of their prior deviations.
func (m *mode) quantities() (all []quantity, gradients dense.Matrix) {
	var rows []float64
	m.blocks.each(func(b block, at, n, _, _ int) {
		q, row := quantity{name: b.Name, at: at}, make([]float64, len(m.v))
		switch vec.Fill(row[at:at+n], 1); {
		case b.Series != nil:
			copy(row[at:], regression.Constant(b.Degree, b.Levels))
			q.name, q.slope = "the mean of "+b.Name, vec.Norm(dense.ScaleRows(dense.Column(slices.Clone(row)), m.scale).Data)
			vec.Scale(row, 1/q.slope, row)
		case b.Scalar != nil && b.Name != "":
			_, q.slope = b.Scalar.Transform()(m.v[at])
		default:
			return
		}
		all, rows = append(all, q), append(rows, row...)
	})
	return all, dense.Of(len(all), len(m.v), rows)
}

// undetermined names each combination of the quantities whose variance the readings barely lower.
func (m *mode) undetermined(ctx context.Context) (notes []string) {
	all, gradients := m.quantities()
	if all == nil {
		return nil
	}
	values, vectors := dense.Eigen(dense.Gram(m.factor.rootT(gradients.T()).T()))
	for j, share := range values {
		if !(share > 0.8) {
			continue
		}
		var moves []string
		step, last := 0.0, all[0] // the step is in the prior's deviations
		for k, q := range all {
			if change := vectors.At(k, j); math.Abs(change) > 0.15 {
				step, last = cmp.Or(step, math.Copysign(0.1, change)), q
				moves = append(moves, fmt.Sprintf("%s by %+.2g", q.name, step*change*q.slope))
			}
		}
		if len(moves) == 1 && !m.notices(ctx, last.at) {
			notes = append(notes, fmt.Sprintf("The data do not determine %s: its posterior is nearly its prior.", last.name))
		} else if len(moves) > 1 {
			notes = append(notes, fmt.Sprintf("The data do not determine one combination, which only the priors bound: changing %s together barely changes the fit.", strings.Join(moves, " and ")))
		}
	}
	return notes
}

// notices reports whether the readings depend on a coordinate although their derivative in it vanishes, as in the time of a switch.
func (m *mode) notices(ctx context.Context, at int) bool {
	if len(m.terms) == 0 || vec.Norm(m.jacobian.Row(at)) > 0 {
		return false
	}
	sd := m.noiseOf(m.sigmas)
	return slices.ContainsFunc([]float64{-1, 1}, func(step float64) bool {
		v := slices.Clone(m.v)
		v[at] += step
		next, err := m.moved(ctx, v)
		if err != nil {
			return false
		}
		vec.Sub(next.residuals, next.residuals, m.residuals)
		z, _ := standardised(next.residuals, sd)
		return vec.Dot(z, z) > 25
	})
}
