package solve

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// nodes are points of the reference box [−1, 1]^d, with the basis of one degree. Within a cell a table of the whole
// basis is seldom made: its first touch costs more than the arithmetic, and the work can be done an axis at a time.
type nodes struct {
	degree int
	xi     [][]float64
	root   []float64    // square roots of weights that sum to 1; nil unless the points are a quadrature rule
	shape  [3]int       // the ticks along each axis, if the points are their product with the last axis running fastest
	axes   []*axisNodes // if they are such a product, within a cell
	// On a cut cell the orthonormal polynomials are not the basis functions. This lower triangular matrix takes coefficients to moments.
	mass dense.Matrix
	// orthonormal is the test matrix of a cut cell whose mass matrix is too near singular to give it.
	orthonormal dense.Matrix

	tables memo[expr.Index, dense.Matrix]
	tests  memo[struct{}, dense.Matrix]
	ties   memo[tieKey, *linkSlope]
}

// memo holds a few values that are made on demand.
type memo[K comparable, V any] struct {
	mutex   sync.Mutex
	entries []memoEntry[K, V]
}

type memoEntry[K, V any] struct {
	key   K
	value V
}

func (m *memo[K, V]) get(key K, create func() V) V {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for i := range m.entries {
		if m.entries[i].key == key {
			return m.entries[i].value
		}
	}
	m.entries = append(m.entries, memoEntry[K, V]{key, create()})
	return m.entries[len(m.entries)-1].value
}

func (n *nodes) size() int { return len(n.xi[0]) }

func (n *nodes) cut() bool { return n.mass.Rows > 0 }

// table returns a derivative of the basis functions (rows) at the nodes.
func (n *nodes) table(order expr.Index) dense.Matrix {
	if len(n.axes) == 1 {
		return n.axes[0].table(order[0])
	}
	return n.tables.get(order, func() dense.Matrix { return tabulate(n.degree, order, n.xi, nil) })
}

// test returns the rows that take values at a cell's nodes to moments against orthonormal polynomials.
func (n *nodes) test() dense.Matrix {
	if len(n.axes) == 1 {
		return n.axes[0].test
	}
	if n.orthonormal.Rows > 0 {
		return n.orthonormal
	}
	return n.tests.get(struct{}{}, func() dense.Matrix {
		if !n.cut() {
			return n.productTest()
		}
		test := n.weighted(nil)
		dense.SolveLower(n.mass, test)
		scaleColumns(test, n.root)
		return test
	})
}

// weighted returns the basis times the roots of the weights.
func (n *nodes) weighted(space *scratch) dense.Matrix {
	table := tabulate(n.degree, expr.Index{}, n.xi, space)
	scaleColumns(table, n.root)
	return table
}

// orthogonalise sets the mass matrix of a cut cell.
func (n *nodes) orthogonalise() {
	// The Gram matrix is the quicker way, but squares the condition number, which is far above the least pivot's inverse.
	const gramPivot = 1e-2
	space := borrow()
	defer space.release()
	table := n.weighted(space)
	n.mass = dense.New(table.Rows, table.Rows)
	dense.DotsLowerAdd(n.mass, table, table)
	if dense.Cholesky(context.Background(), n.mass) != nil || n.conditioning() < gramPivot {
		q := factorLQ(table, table.Rows, space)
		dense.Copy(n.mass, columns(table, 0, table.Rows))
		n.orthonormal = q.rows(table.Rows, table.Cols)
		scaleColumns(n.orthonormal, n.root)
	}
	for i := range table.Rows {
		clear(n.mass.Row(i)[i+1:])
		liftPivot(n.mass, i, 1)
	}
}

// conditioning is the least pivot of a cell's basis, which is 1 on a whole box.
func (n *nodes) conditioning() float64 {
	least := 1.0
	for i := range n.mass.Rows {
		least = min(least, math.Abs(n.mass.At(i, i)))
	}
	return least
}

// byAxes reports whether some rows are quicker to work on an axis at a time than with a table.
func (n *nodes) byAxes(rows int) bool {
	const many, small = 8, 1 << 13
	if n.cut() {
		return rows == 1
	}
	return len(n.axes) > 1 && (rows < many || n.size()*basisSize(len(n.xi), n.degree) > small)
}

// evaluate writes a derivative at the nodes of the polynomials whose coefficients are the rows of c.
func (n *nodes) evaluate(out, c dense.Matrix, order expr.Index) {
	switch {
	case !n.byAxes(c.Rows):
		dense.Mul(out, c, n.table(order))
	case n.cut():
		evaluateAt(out.Row(0), c.Row(0), n.degree, order, n.xi)
	default:
		n.evaluateProduct(out, c, order)
	}
}

// addMoments adds the moments of each row of values at a cell's nodes.
func (n *nodes) addMoments(out, values dense.Matrix) {
	switch {
	case !n.byAxes(values.Rows) || n.orthonormal.Rows > 0:
		dense.DotsAdd(out, values, n.test())
	case n.cut():
		space := borrow()
		defer space.release()
		weighted, sums := space.raw(n.size()), space.matrix(1, out.Cols)
		vec.Mul(weighted, values.Row(0), n.root)
		vec.Mul(weighted, weighted, n.root)
		addSumsAt(sums.Data, weighted, n.degree, n.xi)
		divideT(sums, n.mass)
		accumulate(out, 1, sums)
	default:
		n.addProductMoments(out, values)
	}
}

// product is a derivative times a function, which is a constant if it has no values.
type product struct {
	order  expr.Index
	factor float64
	values []float64
}

// addGalerkin adds the moments (columns) of a sum of products, for each basis function (rows).
func (n *nodes) addGalerkin(out dense.Matrix, terms []product) {
	space := borrow()
	defer space.release()
	constant, varying, large := out, dense.Matrix{}, n.cut() && out.Rows*n.size() > 1<<15
	if n.cut() && slices.ContainsFunc(terms, func(t product) bool { return t.values == nil }) {
		constant = space.matrix(out.Rows, out.Cols)
		defer dense.MulAdd(out, constant, n.mass)
	}
	for _, t := range terms {
		if t.values == nil {
			addDerivative(constant, len(n.xi), n.degree, t.order, t.factor)
		} else if len(n.axes) < 2 && !large {
			if varying.Rows == 0 {
				varying = space.matrix(out.Rows, n.size())
			}
			weights := space.raw(n.size())
			vec.Scale(weights, t.factor, t.values)
			dense.RowProductsAdd(varying, n.table(t.order), single(weights))
		}
	}
	switch {
	case !slices.ContainsFunc(terms, func(t product) bool { return t.values != nil }):
	case large:
		n.addCutGalerkin(out, terms)
	case len(n.axes) > 1:
		n.addProductGalerkin(out, terms)
	default:
		dense.DotsAdd(out, varying, n.test())
	}
}

// addCutGalerkin is addGalerkin for the terms that vary, a few nodes at a time.
func (n *nodes) addCutGalerkin(out dense.Matrix, terms []product) {
	kept, room := borrow(), borrow()
	defer kept.release()
	defer room.release()
	sums := kept.matrix(out.Rows, out.Cols)
	for lo := 0; lo < n.size(); lo += pointsAtOnce {
		room.reset()
		hi := min(lo+pointsAtOnce, n.size())
		xi, varying, weights := space.Slice(n.xi, lo, hi), room.matrix(out.Rows, hi-lo), room.raw(hi-lo)
		for _, t := range terms {
			if t.values != nil {
				part := borrow()
				vec.Scale(weights, t.factor, t.values[lo:hi])
				dense.RowProductsAdd(varying, tabulate(n.degree, t.order, xi, part), single(weights))
				part.release()
			}
		}
		if n.orthonormal.Rows > 0 {
			dense.DotsAdd(out, varying, columns(n.orthonormal, lo, hi-lo))
			continue
		}
		vec.Mul(weights, n.root[lo:hi], n.root[lo:hi])
		scaleColumns(varying, weights)
		dense.DotsAdd(sums, varying, tabulate(n.degree, expr.Index{}, xi, room))
	}
	if n.orthonormal.Rows == 0 {
		divideT(sums, n.mass)
		accumulate(out, 1, sums)
	}
}
