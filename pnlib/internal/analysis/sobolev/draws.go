package sobolev

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/domain"
	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Distances returns the distance of an expression, in each member of an ensemble, from a function.
func (n Norm) Distances(d *domain.Domain, e posterior.Ensemble, of, from *expr.Expr) ([]float64, error) {
	example, fewest := of.Substitute(e.Function(0)...), []int{128, 8, 2}
	if n.Sup {
		fewest = []int{128, 12, 4}
	} else if n.fraction() > 0 {
		fewest = []int{512, 32, 8}
	}
	cells, points := Resolution(example, slices.Repeat(fewest[d.Dim()-1:][:1], d.Dim()))
	if n.Sup {
		for a := range cells {
			cells[a] *= []int{8, 4, 3}[d.Dim()-1]
		}
		x := grid(d, cells)
		centre := expr.Eval(x, from)[0]
		return posterior.Greatest(e, of, x, func(i int) (_, _, _ float64) { return centre[i], -1, 1 }), nil
	}
	if err := n.admits(example); err != nil {
		return nil, err
	}
	if n.fraction() > 0 {
		points = 3
	}
	m, centres := newMesh(d, n, cells, points), make([][]float64, len(n.terms(d.Dim())))
	squares := posterior.PerMember(e, of, func(e posterior.Ensemble, of *expr.Expr) []float64 {
		if s, ok := e.(posterior.Summer); ok && n.fraction() == 0 {
			var terms []*expr.Expr
			for _, t := range m.terms {
				gap := expr.Sub(of, from).D(t.order)
				terms = append(terms, expr.Mul(expr.Const(t.count), gap, gap))
			}
			if squares := s.Sums(expr.Add(terms...), m.X, m.W); squares != nil {
				return squares
			}
		}
		return posterior.InBatches(e, func(e posterior.Ensemble) []float64 {
			squares := make([]float64, e.Len())
			for k, t := range m.terms {
				if centres[k] == nil {
					centres[k] = expr.Eval(m.X, from.D(t.order))[0]
				}
				m.addSquares(squares, t, e, of.D(t.order), centres[k])
			}
			return squares
		})
	})
	for j, v := range squares {
		squares[j] = math.Sqrt(max(0, v))
	}
	return squares, nil
}

// addSquares adds a term's share of each member's squared distance, given the term's derivative of the expression and of the centre.
func (m *mesh) addSquares(squares []float64, t term, e posterior.Ensemble, of *expr.Expr, centre []float64) {
	var integrals dense.Matrix // over each cell
	if t.fractional {
		integrals = dense.New(len(m.windows.perCell), e.Len())
	}
	posterior.Each(e, of, m.X, func(lo int, values dense.Matrix) func() {
		sums := make([]float64, e.Len())
		for i := range values.Rows {
			root := math.Sqrt(m.W[lo+i])
			vec.Affine(values.Row(i), 1, values.Row(i), -centre[lo+i])
			vec.Scale(values.Row(i), root, values.Row(i))
		}
		dense.SumProducts(sums, values, values)
		return func() {
			vec.Axpy(squares, m.weight(t), sums, squares)
			for i := 0; t.fractional && i < values.Rows; i++ {
				row := integrals.Row(m.cell[lo+i])
				vec.Axpy(row, math.Sqrt(m.W[lo+i]), values.Row(i), row)
			}
		}
	})
	if t.fractional {
		products := make([]float64, e.Len())
		dense.SumProducts(products, integrals, m.windows.times(integrals))
		vec.Axpy(squares, -t.count, products, squares)
	}
}
