package inverse

import (
	"cmp"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// borders are the planes between a mode and the others of its branch. Draws can pass from one
// such mode to another, so each keeps only those on its own side, and no mass counts twice.
type borders []plane

// plane holds the v with normal·v = offset.
type plane struct {
	normal []float64
	offset float64
}

// borders returns a plane halfway to each other mode. Distances go by the modes' pooled variances,
// in the levels that all have, so that little is cut from modes that lie apart.
func (e *exact) borders(c *component) (all borders) {
	others := slices.DeleteFunc(slices.Clone(e.components), func(other *component) bool {
		return other == c || other.branch != c.branch || len(other.blocks) != len(c.blocks)
	})
	if len(others) == 0 {
		return nil
	}
	pooled := c.variances()
	for _, other := range others {
		for i, variance := range other.blocks.carry(other.variances(), c.blocks) {
			pooled[i] += cmp.Or(variance, math.Inf(1))
		}
	}
	for _, other := range others {
		far, normal := other.blocks.carry(other.v, c.blocks), make([]float64, len(c.v))
		vec.Sub(normal, far, c.v)
		vec.Div(normal, normal, pooled)
		all = append(all, plane{normal, (vec.Dot(normal, far) + vec.Dot(normal, c.v)) / 2})
	}
	return all
}

func (b borders) beyond(v []float64) bool {
	return slices.ContainsFunc(b, func(p plane) bool { return vec.Dot(p.normal, v) > p.offset })
}

// cede gives no weight to the draws that are beyond a border, or nearer to a rival.
func (b *batch) cede() {
	for j, v := range b.v {
		if v != nil && b.borders.beyond(v) {
			b.logWeights[j] = math.Inf(-1)
		}
	}
	if b.rivals == nil || b.linear {
		return
	}
	values := b.members.Values(expr.Jet(expr.Index{}), b.probes).T()
	own := expr.Eval(b.probes, b.unknowns[0])[0]
	for _, rival := range b.rivals {
		other := expr.Eval(b.probes, rival.unknowns[0])[0]
		for j := range b.logWeights {
			if vec.Distance2(values.Row(j), other) < vec.Distance2(values.Row(j), own) {
				b.logWeights[j] = math.Inf(-1)
			}
		}
	}
}

// variances returns those of v under the mode's Gaussian.
func (m *mode) variances() []float64 {
	variances := m.factor.shares()
	vec.Mul(variances, variances, m.scale)
	vec.Mul(variances, variances, m.scale)
	return variances
}
