package solve

import (
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

func (t *tangent) levelledResidual(c, before, thetas dense.Matrix, centre []float64) dense.Matrix {
	return t.assemble(c, before, func(p *patch, c dense.Matrix, space *scratch) [][]float64 {
		return t.levelled(p, c, inputs{theta: thetas, scratch: space}, inputs{theta: dense.Column(centre), scratch: space})
	})
}

// levelled returns a patch's values, with each stationary equation multiplied so that its highest derivative has the
// coefficient that it has at the centre. Other inputs then change only the lower terms, and chords converge in few steps.
func (s *system) levelled(p *patch, c dense.Matrix, in, centre inputs) [][]float64 {
	arguments, n := s.arguments(p, c, in), p.size()
	values := p.form.values.run(c.Rows*n, arguments, in.scratch)
	for row := range values {
		lead := s.lead(p.form, row)
		if lead < 0 {
			continue
		}
		ratios := p.form.slope[lead].run(c.Rows*n, arguments, in.scratch)[0]
		wanted := p.form.slope[lead].run(n, s.arguments(p, band(c, 0, 1), centre), in.scratch)[0]
		for own := range slices.Chunk(ratios, n) {
			vec.Div(own, wanted, own)
		}
		for i, ratio := range ratios {
			if ratio > 1e-12 && ratio < 1e12 {
				values[row][i] *= ratio
			}
		}
	}
	return values
}

// lead returns the term by whose coefficient an expression is levelled, or −1.
func (s *system) lead(f *form, row int) int {
	lead := -1
	if s.Domain.Time || f != s.interior && !slices.Contains(s.sides, f) {
		return -1
	}
	for i, t := range f.terms {
		if t.row == row && s.isState(t.Variable) && (lead < 0 || t.Order.Order() > f.terms[lead].Order.Order()) {
			lead = i
		}
	}
	if lead < 0 || !f.terms[lead].slope.HasU() || s.nonlinear(f.terms[lead]) {
		return -1
	}
	return lead
}

// level turns a patch's slopes into those of the levelled equations, at a solution of them.
func (s *system) level(p *patch, slopes [][]float64, in inputs) {
	for row := range p.form.exprs {
		lead := s.lead(p.form, row)
		if lead < 0 {
			continue
		}
		ratios := p.form.slope[lead].run(p.size(), s.arguments(p, dense.Matrix{Rows: 1}, inputs{theta: dense.Column(in.centre), scratch: in.scratch}), in.scratch)[0]
		vec.Div(ratios, ratios, slopes[lead])
		for i, ratio := range ratios {
			if !(ratio > 1e-12 && ratio < 1e12) {
				ratios[i] = 1
			}
		}
		for i, t := range p.form.terms {
			if t.row == row {
				vec.Mul(slopes[i], slopes[i], ratios)
			}
		}
	}
}

// leveller returns the θ to which chords from this solution level the equations.
func (s *Solution) leveller() []float64 {
	if s.centre != nil {
		return s.centre
	}
	return s.theta
}
