package solve

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/combin"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// patches visits an expression at points, a cell at a time.
func (s *Solution) patches(of *expr.Expr, x [][]float64, visit func(cell int, which []int, p *patch)) {
	if len(s.whole.series) > 0 { // a patch knows only its cell's polynomials, and without inputs there is only this solution
		of = of.Substitute(s.states()...)
	}
	f := s.system.newForm(of)
	s.whole.tree.group(x, func(cell int, which []int, x [][]float64) {
		k := s.whole.cells[cell]
		visit(cell, which, s.system.newPatch(f, k, &nodes{degree: k.degree, xi: k.inner.reference(x)}, x))
	})
}

// ErrorSD returns the error bar of an expression in the unknowns, at points.
//
// It joins the estimated error at each point with that error's root mean square
// around it, since the estimate and the truth need not vanish at the same points.
func (s *Solution) ErrorSD(of *expr.Expr, x [][]float64) []float64 {
	sd, e := vec.Make(len(x[0])), s.estimate()
	if e.c == nil {
		vec.Fill(sd, math.Inf(1))
		return sd
	}
	total, broad := s.whole.spreads(s.c, s.system.States), s.system.wavenumbers(s.system.bounds, 4)
	here, everywhere, space := vec.Make(len(sd)), 0.0, borrow()
	defer space.release()
	if len(e.series) > 0 { // which carries a share of the error to every cell
		everywhere = 0.15 * e.spreads(e.c, 1)[0].magnitude()
	}
	for _, v := range of.Variables() {
		if !s.system.isState(v) {
			continue
		}
		slopes := s.values(of.Slope(v), x)
		e.tree.group(x, func(cell int, which []int, x [][]float64) {
			space.reset()
			k, values := e.cells[cell], e.inCell(e.c, cell, v, x, space)
			e.series.add(values, e.tail(e.c), v.Order, x)
			wave := s.system.wavenumbers(k.inner, float64(k.degree*k.degree))
			rounding := 2e-15 * total[v.Unknown].magnitude() * power(&wave, v.Order)
			floor, around := rounding+(e.floor[v.Unknown]+everywhere)*power(&broad, v.Order), e.meanSquares(cell, v, x, space)
			for j, i := range which {
				here[i] += slopes[i] * values[j]
				sd[i] += slopes[i] * slopes[i] * (around[j] + floor*floor)
			}
		})
	}
	for i, around := range sd {
		sd[i] = math.Sqrt(1.5*here[i]*here[i] + around)
	}
	return sd
}

// values evaluates an expression in the unknowns.
func (s *Solution) values(of *expr.Expr, x [][]float64) []float64 {
	if v, constant := of.Constant(); constant {
		return slices.Repeat([]float64{v}, len(x[0]))
	}
	return (&Ensemble{from: s, thetas: dense.Column(s.theta), c: single(s.c)}).Values(of, x).Data
}

// meanSquares returns the mean square of a derivative of the estimate around points of one of its cells. It is smoothed
// by Bernstein polynomials (Durrmeyer's operator), so that a corner's error does not widen the bar over a whole large cell.
func (e *estimate) meanSquares(cell int, v expr.Variable, x [][]float64, space *scratch) []float64 {
	k := e.cells[cell]
	squared := space.rawMatrix(2, k.interior.size())
	vec.Mul(squared.Row(0), e.atNodes(e.c, cell, v, space), k.interior.root)
	vec.Mul(squared.Row(0), squared.Row(0), squared.Row(0))
	vec.Mul(squared.Row(1), k.interior.root, k.interior.root)
	weights := bernstein(k.interior.xi, space)
	sums, out := space.matrix(2, weights.Rows), space.rawMatrix(2, len(x[0]))
	dense.DotsAdd(sums, squared, weights)
	dense.Mul(out, sums, bernstein(k.inner.referenceIn(space, x), space))
	vec.Div(out.Row(0), out.Row(0), out.Row(1))
	return out.Row(0)
}

// bernstein returns products of Bernstein polynomials (rows) at points of the reference box. On a line, whose cells are small, it is a constant.
func bernstein(xi [][]float64, space *scratch) dense.Matrix {
	degree, table := byDim(len(xi), 0, 6, 2), space.rawMatrix(1, len(xi[0]))
	vec.Fill(table.Data, 1)
	for _, along := range xi {
		own, falling, t := space.rawMatrix(degree+1, len(along)), space.rawMatrix(degree+1, len(along)), space.raw(len(along))
		for i, v := range along {
			t[i] = min(max((1+v)/2, 0), 1)
		}
		dense.Powers(own, t)
		vec.Affine(t, -1, t, 1)
		dense.Powers(falling, t)
		for j := range own.Rows {
			vec.Mul(own.Row(j), own.Row(j), falling.Row(degree-j))
			vec.Scale(own.Row(j), float64(combin.Binomial(degree, j)), own.Row(j))
		}
		next := space.rawMatrix(table.Rows*own.Rows, len(along))
		dense.RowProducts(next, table, own)
		table = next
	}
	return table
}
