package solve

import (
	"math"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Whichever way nodes take, by axes or in coefficients, must give what plain tables of the basis give.
func TestNodesMatchTheirTables(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dim, degree := rapid.IntRange(1, 3).Draw(t, "dim"), rapid.IntRange(3, 6).Draw(t, "degree")
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)) //nolint:gosec // test data
		draw := func(rows, cols int) dense.Matrix {
			m := dense.New(rows, cols)
			for i := range m.Data {
				m.Data[i] = 2*random.Float64() - 1
			}
			return m
		}
		var order expr.Index
		axes := make([]*axisNodes, dim)
		for a := range axes {
			rule := axisRule{degree: degree, points: degree + 2, from: -1, to: 1}
			if random.IntN(2) == 0 {
				rule.points, rule.first, rule.step = 4, -0.5, 0.6
			}
			axes[a], order[a] = rule.nodes(), uint8(random.IntN(3))
		}
		n, size := newProduct(axes), basisSize(dim, degree)
		if dim > 1 && rapid.Bool().Draw(t, "cut") {
			points := draw(dim, 5*size)
			n = &nodes{degree: degree, xi: rowsOf(points), root: make([]float64, points.Cols)}
			vec.Fill(n.root, 1/math.Sqrt(float64(points.Cols)))
			n.orthogonalise()
		}
		same := func(what string, got, want dense.Matrix) {
			if miss := vec.Norm(shifted(got.Data, -1, want.Data)); !(miss <= 1e-10*vec.Norm(want.Data)+1e-10) {
				t.Fatalf("%s is off by %g", what, miss)
			}
		}
		table, moments := tabulate(degree, order, n.xi, nil), func(values dense.Matrix) dense.Matrix { return dense.Product(values, n.test().T()) }
		mass := dense.Identity(size)
		if n.cut() {
			mass = n.mass
		}
		same("the basis's own moments", moments(tabulate(degree, expr.Index{}, n.xi, nil)), mass)
		for _, rows := range []int{1, 3, 20} {
			c, values, sums := draw(rows, size), dense.New(rows, n.size()), dense.New(rows, size)
			n.evaluate(values, c, order)
			same("the value", values, dense.Product(c, table))
			values = draw(rows, n.size())
			n.addMoments(sums, values)
			same("the moment", sums, moments(values))
		}
		weights, galerkin := draw(1, n.size()).Data, dense.New(size, size)
		n.addGalerkin(galerkin, []product{{order, 0.5, weights}, {order, 3, nil}, {order, 1.5, weights}})
		vec.Affine(weights, 2, weights, 3)
		scaleColumns(table, weights)
		same("the Galerkin matrix", galerkin, moments(table))
	})
}
