package solve

import (
	"math"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// maxDegree bounds the degree of any cell, the error estimate's included.
const maxDegree = 32

// basisSize is the number of polynomials of at most a total degree.
func basisSize(dim, degree int) int {
	switch n := max(degree+1, 0); dim {
	case 2:
		return n * (n + 1) / 2
	case 3:
		return n * (n + 1) * (n + 2) / 6
	default:
		return n
	}
}

// exponents lists the degrees along each axis of the basis functions, by total
// degree and then with x first. A lower degree's basis is a prefix of a higher one's.
func exponents(dim, degree int) []expr.Index { return allExponents[dim-1]()[:basisSize(dim, degree)] }

var allExponents = [3]func() []expr.Index{graded(1), graded(2), graded(3)}

func graded(dim int) func() []expr.Index {
	return sync.OnceValue(func() (list []expr.Index) {
		for total := range maxDegree + 1 {
			for rest := 0; rest <= total && (dim > 1 || rest == 0); rest++ {
				for k := 0; k <= rest && (dim > 2 || k == 0); k++ {
					list = append(list, expr.Index{uint8(total - rest), uint8(rest - k), uint8(k)})
				}
			}
		}
		return list
	})
}

// legendre returns a derivative of the Legendre polynomials (rows) at points of
// [−1, 1] (columns). They are scaled to a mean square of 1.
func legendre(degree, order int, xi []float64, space *scratch) dense.Matrix {
	m := space.rawMatrix(degree+1, len(xi))
	if clear(m.Data[:min(order, degree+1)*len(xi)]); order > degree {
		return m
	}
	// The derivatives are Gegenbauer polynomials, with a recurrence of their own.
	first := oddRoots[order]
	for k := 1; k <= order; k++ {
		first *= float64(2*k - 1)
	}
	vec.Fill(m.Row(order), first)
	for k := order + 1; k <= degree; k++ {
		row, last, before := m.Row(k), m.Row(k-1), m.Row(max(k-2, 0))
		a, b := oddRoots[k]*oddRoots[k-1]/float64(k-order), float64(k+order-1)/float64(k-order)*oddRoots[k]/oddRoots[max(k-2, 0)]
		if len(xi) < 16 {
			for i, x := range xi {
				row[i] = a*x*last[i] - b*before[i]
			}
			continue
		}
		vec.Mul(row, xi, last)
		vec.Scale(row, a, row)
		vec.Axpy(row, -b, before, row)
	}
	return m
}

// oddRoots holds √(2k+1), the scale of each Legendre polynomial.
var oddRoots = func() (roots [maxDegree + 1]float64) {
	for k := range roots {
		roots[k] = math.Sqrt(float64(2*k + 1))
	}
	return roots
}()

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
	m := space.rawMatrix(len(list), len(xi[0]))
	for i, e := range list {
		row := m.Row(i)
		vec.Mul(row, axes[0].Row(int(e[0])), axes[1].Row(int(e[1])))
		if len(xi) == 3 {
			vec.Mul(row, row, axes[2].Row(int(e[2])))
		}
	}
	return m
}

// position is the place of a basis function among the exponents.
func position(dim int, e expr.Index) int {
	return basisSize(dim, e.Order()-1) + basisSize(dim-1, int(e[1]+e[2])-1) + int(e[2])
}

// inTensor is the place of a basis function in the tensor of all products up to a degree.
func inTensor(e expr.Index, dim, degree int) int {
	at := int(e[0])
	for _, k := range e[1:dim] {
		at = at*(degree+1) + int(k)
	}
	return at
}

func tensorSize(dim, degree int) int {
	return inTensor(expr.Index{uint8(degree), uint8(degree), uint8(degree)}, dim, degree) + 1
}

// toTensors lays each row of coefficients out as a tensor.
func toTensors(c dense.Matrix, dim, degree int, space *scratch) []float64 {
	tensors := space.matrix(c.Rows, tensorSize(dim, degree))
	for i, e := range exponents(dim, degree) {
		for r, at := 0, inTensor(e, dim, degree); r < c.Rows; r++ {
			tensors.Data[r*tensors.Cols+at] = c.Data[r*c.Stride+i]
		}
	}
	return tensors.Data
}

// addTensors is the transpose of toTensors.
func addTensors(c dense.Matrix, tensors []float64, dim, degree int) {
	size := tensorSize(dim, degree)
	for i, e := range exponents(dim, degree) {
		for r, at := 0, inTensor(e, dim, degree); r < c.Rows; r++ {
			c.Data[r*c.Stride+i] += tensors[r*size+at]
		}
	}
}

// pointsAtOnce keeps the sums over an axis in the cache.
const pointsAtOnce = 128

// evaluateAt writes a derivative of a polynomial at points of the reference box.
func evaluateAt(out, c []float64, degree int, order expr.Index, xi [][]float64) {
	dim, side, kept, space := len(xi), degree+1, borrow(), borrow()
	defer kept.release()
	defer space.release()
	tensor := toTensors(single(c), dim, degree, kept)
	most := byDim(dim, pointsAtOnce/2, pointsAtOnce, pointsAtOnce) // on a line the table then fits the scratch's own space
	for lo := 0; lo < len(out); lo += most {
		hi := min(lo+most, len(out))
		space.reset()
		sums := space.rawMatrix(len(tensor)/side, hi-lo)
		dense.Mul(sums, dense.Of(sums.Rows, side, tensor), legendre(degree, int(order[dim-1]), xi[dim-1][lo:hi], space))
		for a := dim - 2; a >= 0; a-- {
			table, next := legendre(degree, int(order[a]), xi[a][lo:hi], space), space.rawMatrix(sums.Rows/side, hi-lo)
			for i := range next.Rows {
				dense.SumProducts(next.Row(i), band(sums, i*side, side), table)
			}
			sums = next
		}
		copy(out[lo:], sums.Data)
	}
}

// addSumsAt is the transpose of evaluateAt, without a derivative.
func addSumsAt(c, values []float64, degree int, xi [][]float64) {
	dim, side, kept, space := len(xi), degree+1, borrow(), borrow()
	defer kept.release()
	defer space.release()
	tensor := kept.matrix(tensorSize(dim, degree)/side, side)
	for lo := 0; lo < len(values); lo += pointsAtOnce {
		hi := min(lo+pointsAtOnce, len(values))
		space.reset()
		products := single(values[lo:hi])
		for a := range dim - 1 {
			next := space.rawMatrix(products.Rows*side, hi-lo)
			dense.RowProducts(next, products, legendre(degree, 0, xi[a][lo:hi], space))
			products = next
		}
		dense.DotsAdd(tensor, products, legendre(degree, 0, xi[dim-1][lo:hi], space))
	}
	addTensors(single(c), tensor.Data, dim, degree)
}

// addLegendreDerivative adds the coefficients (columns) of a multiple of a derivative of each Legendre polynomial (rows).
func addLegendreDerivative(out dense.Matrix, order int, factor float64) {
	for r := 1; r < order; r++ {
		factor /= float64(2 * r)
	}
	for k := order; k < out.Rows; k++ {
		row := out.Row(k)
		if order == 0 {
			row[k] += factor
		}
		for j := k - order; j >= 0 && order > 0; j -= 2 {
			v := factor * oddRoots[k] * oddRoots[j]
			for shift := 2 - order; shift < order; shift += 2 {
				v *= float64((k - j + shift) * (k + j + 1 + shift))
			}
			row[j] += v
		}
	}
}

var derivatives memo[uint8, dense.Matrix]

// derivative returns that matrix up to the highest degree.
func derivative(order uint8) dense.Matrix {
	return derivatives.get(order, func() dense.Matrix {
		m := dense.New(maxDegree+1, maxDegree+1)
		addLegendreDerivative(m, int(order), 1)
		return m
	})
}

// addDerivative adds the coefficients (columns) of a multiple of a derivative of each basis function (rows).
func addDerivative(out dense.Matrix, dim, degree int, order expr.Index, factor float64) {
	if dim == 1 {
		addLegendreDerivative(out, int(order[0]), factor)
		return
	}
	var (
		along [3]dense.Matrix
		steps = [3]int{maxDegree + 1, maxDegree + 1, maxDegree + 1} // between the degrees that a derivative holds
	)
	for a, times := range order {
		if along[a] = derivative(times); times > 0 {
			steps[a] = 2
		}
	}
	for row, e := range exponents(dim, degree) {
		to, x, y, z := out.Row(row), along[0].Row(int(e[0])), along[1].Row(int(e[1])), along[2].Row(int(e[2]))
		for i := int(e[0]) - int(order[0]); i >= 0; i -= steps[0] {
			for j := int(e[1]) - int(order[1]); j >= 0; j -= steps[1] {
				for k := int(e[2]) - int(order[2]); k >= 0; k -= steps[2] {
					to[position(dim, expr.Index{uint8(i), uint8(j), uint8(k)})] += factor * x[i] * y[j] * z[k]
				}
			}
		}
	}
}
