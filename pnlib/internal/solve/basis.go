package solve

import (
	"context"
	"math"
	"sync"

	"gonum.org/v1/gonum/integrate/quad"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// maxDegree bounds the degree of any cell, the error estimate's included.
const maxDegree = 32

// basisSize is the number of polynomials of at most a total degree.
func basisSize(dim, degree int) int {
	if degree < 0 {
		return 0
	}
	n := 1
	for a := 1; a <= dim; a++ {
		n = n * (degree + a) / a
	}
	return n
}

// exponents lists the degrees along each axis of the basis functions, by total
// degree and then with x first. A lower degree's basis is a prefix of a higher one's.
func exponents(dim, degree int) []expr.Index { return allExponents[dim-1]()[:basisSize(dim, degree)] }

var allExponents = [3]func() []expr.Index{graded(1), graded(2), graded(3)}

func graded(dim int) func() []expr.Index {
	return sync.OnceValue(func() (list []expr.Index) {
		for total := range maxDegree + 1 {
			for i := total; i >= 0; i-- {
				for j := total - i; j >= 0; j-- {
					if k := total - i - j; (dim > 1 || j == 0) && (dim > 2 || k == 0) {
						list = append(list, expr.Index{uint8(i), uint8(j), uint8(k)})
					}
				}
			}
		}
		return list
	})
}

// legendre returns a derivative of the Legendre polynomials (rows) at points of
// [−1, 1] (columns). They are scaled to a mean square of 1.
func legendre(degree, order int, xi []float64, space *scratch) dense.Matrix {
	m := space.matrix(degree+1, len(xi))
	if order > degree {
		return m
	}
	// The derivatives are Gegenbauer polynomials, with a recurrence of their own.
	first := 1.0
	for k := 1; k <= order; k++ {
		first *= float64(2*k - 1)
	}
	vec.Fill(m.Row(order), first)
	for k := order + 1; k <= degree; k++ {
		row, last, before := m.Row(k), m.Row(k-1), m.Row(max(k-2, 0))
		a, b := float64(2*k-1)/float64(k-order), float64(k+order-1)/float64(k-order)
		if len(xi) == 1 {
			row[0] = a*xi[0]*last[0] - b*before[0]
			continue
		}
		vec.Mul(row, xi, last)
		vec.Scale(row, a, row)
		vec.Axpy(row, -b, before, row)
	}
	for k := order; k <= degree; k++ {
		vec.Scale(m.Row(k), math.Sqrt(float64(2*k+1)), m.Row(k))
	}
	return m
}

// tabulate returns a derivative of the basis functions (rows) at points of the reference box (columns).
func tabulate(degree int, order expr.Index, xi [][]float64, space *scratch) dense.Matrix {
	if len(xi) == 1 {
		return legendre(degree, int(order[0]), xi[0], space)
	}
	var axes [3]dense.Matrix
	factors := borrow()
	defer factors.release()
	for a := range xi {
		axes[a] = legendre(degree, int(order[a]), xi[a], factors)
	}
	list := exponents(len(xi), degree)
	m := dense.Of(len(list), len(xi[0]), space.raw(len(list)*len(xi[0])))
	for i, e := range list {
		row := m.Row(i)
		vec.Mul(row, axes[0].Row(int(e[0])), axes[1].Row(int(e[1])))
		if len(xi) == 3 {
			vec.Mul(row, row, axes[2].Row(int(e[2])))
		}
	}
	return m
}

// nodes are points of the reference box [−1, 1]^d, with the basis of one degree tabulated on demand.
type nodes struct {
	degree int
	xi     [][]float64
	root   []float64 // square roots of weights that sum to 1; nil unless the points are a quadrature rule
	shape  [3]int    // the ticks along each axis, if the points are their product with the last axis running fastest

	mutex           sync.Mutex
	tables, moments []table
	test            dense.Matrix
	mass            dense.Matrix
}

func (n *nodes) size() int { return len(n.xi[0]) }

func (n *nodes) table(order expr.Index) dense.Matrix {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for _, t := range n.tables {
		if t.order == order {
			return t.values
		}
	}
	n.tables = append(n.tables, table{order, tabulate(n.degree, order, n.xi, nil)})
	return n.tables[len(n.tables)-1].values
}

// derivative returns the moments (columns) of a derivative of each basis function (rows).
func (n *nodes) derivative(order expr.Index) dense.Matrix {
	values := n.table(order)
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for _, t := range n.moments {
		if t.order == order {
			return t.values
		}
	}
	m := dense.New(values.Rows, values.Rows)
	dense.DotsAdd(m, values, n.test)
	n.moments = append(n.moments, table{order, m})
	return m
}

type table struct {
	order  expr.Index
	values dense.Matrix
}

// prepareMoments sets test, which takes values at the nodes to moments against
// orthonormal polynomials. On a cut cell those are not the basis functions, and
// mass, a lower triangular matrix, takes coefficients to moments.
func (n *nodes) prepareMoments(cut bool) {
	test := n.table(expr.Index{}).Clone()
	scaleColumns(test, n.root)
	if cut {
		space := borrow()
		defer space.release()
		q := factorLQ(test, test.Rows, space)
		n.mass = columns(test, 0, test.Rows).Clone()
		for i := range test.Rows {
			liftPivot(n.mass, i, 1)
		}
		test = q.rows(test.Rows, test.Cols)
	}
	scaleColumns(test, n.root)
	n.test = test
}

// axisRule is a composite Gauss rule on [from, to], with joints at first + i·step. It is one point if from = to.
type axisRule struct {
	points                int
	from, to, first, step float64
}

// ticks returns the rule's nodes, and its weights, which sum to 1.
func (r axisRule) ticks() (xi, weights []float64) {
	if r.from == r.to {
		return []float64{r.from}, []float64{1}
	}
	x, w := make([]float64, r.points), make([]float64, r.points)
	for lo, hi := r.from, r.first; lo < r.to; lo, hi = hi, hi+r.step {
		if r.step == 0 || hi > r.to-1e-6*r.step {
			hi = r.to
		}
		quad.Legendre{}.FixedLocations(x, w, lo, hi)
		vec.Scale(w, 1/(r.to-r.from), w)
		xi, weights = append(xi, x...), append(weights, w...)
	}
	return xi, weights
}

// productRule names the nodes of a product of rules.
type productRule struct {
	degree int
	axes   [3]axisRule
}

func (r productRule) nodes(dim int) *nodes {
	var xi, w [3][]float64
	n, volume, composite := &nodes{degree: r.degree, xi: make([][]float64, dim)}, true, false
	for a, rule := range r.axes {
		xi[a], w[a] = rule.ticks()
		n.shape[a], volume, composite = len(xi[a]), volume && (a >= dim || rule.from < rule.to), composite || rule.step != 0
	}
	size := n.shape[0] * n.shape[1] * n.shape[2]
	for a := range n.xi {
		n.xi[a] = make([]float64, 0, size)
	}
	n.root = make([]float64, 0, size)
	product(n.shape[0], n.shape[1], n.shape[2], func(i [3]int) {
		weight := 1.0
		for a := range dim {
			n.xi[a] = append(n.xi[a], xi[a][i[a]])
			weight *= w[a][i[a]]
		}
		n.root = append(n.root, weight)
	})
	vec.Sqrt(n.root, n.root)
	if volume {
		n.prepareMoments(false)
	}
	if volume && composite {
		// A composite rule has too few points a piece to keep the basis orthonormal. Moments must still reproduce polynomials.
		gram := dense.New(n.test.Rows, n.test.Rows)
		dense.DotsLowerAdd(gram, n.test, n.table(expr.Index{}))
		if dense.Cholesky(context.Background(), gram) == nil {
			dense.SolveLower(gram, n.test)
			dense.SolveLowerT(gram, n.test)
		}
	}
	return n
}

func product(a, b, c int, visit func([3]int)) {
	for i := range a {
		for j := range b {
			for k := range c {
				visit([3]int{i, j, k})
			}
		}
	}
}
