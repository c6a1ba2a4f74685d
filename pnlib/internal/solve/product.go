package solve

import (
	"context"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/domain"
	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// This file holds the products of Gauss rules, on which sums are factorised by axis.

// axisRule is a composite Gauss rule on [from, to], with joints at first + i·step, for polynomials of a degree. It is one point if from = to.
type axisRule struct {
	degree, points        int
	from, to, first, step float64
}

// productRule has a rule for each axis.
type productRule [3]axisRule

// axisNodes are the ticks of an axisRule, with weights that sum to 1.
type axisNodes struct {
	degree         int
	ticks, weights []float64
	tables         memo[uint8, dense.Matrix]
	// test takes values to Legendre coefficients, if the rule spans its cell. So does its transpose, from the other side.
	test, testT dense.Matrix
}

func (r axisRule) nodes() *axisNodes {
	if r.from == r.to {
		return &axisNodes{degree: r.degree, ticks: []float64{r.from}, weights: []float64{1}}
	}
	n := &axisNodes{degree: r.degree}
	x, w := domain.Gauss(r.points)
	for lo, hi := r.from, r.first; lo < r.to; lo, hi = hi, hi+r.step {
		if r.step == 0 || hi > r.to-1e-6*r.step {
			hi = r.to
		}
		at := len(n.ticks)
		n.ticks, n.weights = append(n.ticks, x...), append(n.weights, w...)
		vec.Affine(n.ticks[at:], (hi-lo)/2, x, (lo+hi)/2)
		vec.Scale(n.weights[at:], (hi-lo)/(r.to-r.from), w)
	}
	if r.from != -1 || r.to != 1 {
		return n
	}
	n.test = n.table(0).Clone()
	if scaleColumns(n.test, n.weights); r.step != 0 {
		// A composite rule has too few points a piece to keep the basis orthonormal. Moments must still reproduce polynomials.
		gram := dense.New(n.test.Rows, n.test.Rows)
		dense.DotsLowerAdd(gram, n.test, n.table(0))
		if dense.Cholesky(context.Background(), gram) == nil {
			dense.SolveLower(gram, n.test)
			dense.SolveLowerT(gram, n.test)
		}
	}
	n.testT = n.test.T()
	return n
}

func (n *axisNodes) table(order uint8) dense.Matrix {
	return n.tables.get(order, func() dense.Matrix { return legendre(n.degree, int(order), n.ticks, nil) })
}

// nodes returns the shared nodes of a product rule.
func (s *system) nodes(r productRule) *nodes {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if n := s.rules[r]; n != nil {
		return n
	}
	axes := make([]*axisNodes, s.dim)
	for a := range axes {
		if s.axisRules[r[a]] == nil {
			s.axisRules[r[a]] = r[a].nodes()
		}
		axes[a] = s.axisRules[r[a]]
	}
	s.rules[r] = newProduct(axes)
	return s.rules[r]
}

func newProduct(axes []*axisNodes) *nodes {
	n, rule := &nodes{degree: axes[0].degree, shape: [3]int{1, 1, 1}, axes: axes}, domain.Rule{X: make([][]float64, len(axes))}
	var ticks, weights [3][]float64
	for a, axis := range axes {
		if n.shape[a], ticks[a], weights[a] = len(axis.ticks), axis.ticks, axis.weights; axis.test.Rows == 0 {
			n.axes = nil
		}
	}
	rule.AddProduct(ticks[:len(axes)], weights[:len(axes)])
	n.xi, n.root = rule.X, rule.W
	vec.Sqrt(n.root, n.root)
	return n
}

// factors lists a matrix for each axis.
func (n *nodes) factors(room *[3]dense.Matrix, of func(a int, axis *axisNodes) dense.Matrix) []dense.Matrix {
	for a, axis := range n.axes {
		room[a] = of(a, axis)
	}
	return room[:len(n.axes)]
}

// rowsAtOnce keeps the tensors of a few rows in the cache.
func (n *nodes) rowsAtOnce() int { return max(1, 4096/n.size()) }

// expand writes each row of coefficients, times a factor along each axis.
func (n *nodes) expand(out, c dense.Matrix, factors []dense.Matrix) {
	space := borrow()
	defer space.release()
	for lo := 0; lo < c.Rows; lo += n.rowsAtOnce() {
		rows := min(n.rowsAtOnce(), c.Rows-lo)
		space.reset()
		dense.Copy(band(out, lo, rows), dense.Of(rows, out.Cols, contract(toTensors(band(c, lo, rows), len(n.xi), n.degree, space), factors, space)))
	}
}

func (n *nodes) evaluateProduct(out, c dense.Matrix, order expr.Index) {
	n.expand(out, c, n.factors(new([3]dense.Matrix), func(a int, axis *axisNodes) dense.Matrix { return axis.table(order[a]) }))
}

func (n *nodes) productTest() dense.Matrix {
	test := dense.New(basisSize(len(n.xi), n.degree), n.size())
	n.expand(test, dense.Identity(test.Rows), n.factors(new([3]dense.Matrix), func(_ int, axis *axisNodes) dense.Matrix { return axis.test }))
	return test
}

// addProductMoments takes values without gaps between their rows.
func (n *nodes) addProductMoments(out, values dense.Matrix) {
	space, factors := borrow(), n.factors(new([3]dense.Matrix), func(_ int, axis *axisNodes) dense.Matrix { return axis.testT })
	defer space.release()
	for lo := 0; lo < out.Rows; lo += n.rowsAtOnce() {
		rows := min(n.rowsAtOnce(), out.Rows-lo)
		space.reset()
		addTensors(band(out, lo, rows), contract(values.Data[lo*n.size():][:rows*n.size()], factors, space), len(n.xi), n.degree)
	}
}

// addProductGalerkin is addGalerkin for the terms that vary.
func (n *nodes) addProductGalerkin(out dense.Matrix, terms []product) {
	var order expr.Index
	dim, list, space := len(n.axes), exponents(len(n.axes), n.degree), borrow()
	defer space.release()
	// Each axis's factor of each test function (columns) at its ticks (rows), and room for the sums along it.
	var tests, sums [3]dense.Matrix
	for a, rest := 0, n.size(); a < dim; a++ {
		rest /= n.shape[a]
		tests[a], sums[a] = space.rawMatrix(n.shape[a], out.Cols), space.rawMatrix(min(a*n.degree, n.degree)+1, rest*out.Cols)
		for tick := range n.shape[a] {
			to, from := tests[a].Row(tick), n.axes[a].testT.Row(tick)
			for i, e := range list {
				to[i] = from[e[a]]
			}
		}
	}
	// sum takes what is left once the axes before a are summed for the exponents e, with a row for each tick of a.
	var sum func(a int, e expr.Index, left []float64)
	sum = func(a int, e expr.Index, left []float64) {
		if a == dim {
			row := out.Row(position(dim, e))
			vec.Add(row, row, left)
			return
		}
		first, count := int(order[a]), n.degree+1-e.Order()-int(order[a])
		if count <= 0 {
			return
		}
		byTick := dense.Of(n.shape[a], sums[a].Cols, left)
		if a == dim-1 {
			vec.Mul(byTick.Data, byTick.Data, tests[a].Data)
		}
		for tick := 0; tick < byTick.Rows && a < dim-1; tick++ {
			scaleColumns(dense.Of(byTick.Cols/out.Cols, out.Cols, byTick.Row(tick)), tests[a].Row(tick))
		}
		dense.Mul(band(sums[a], 0, count), band(n.axes[a].table(order[a]), first, count), byTick)
		for i := range count {
			e[a] = uint8(first + i)
			sum(a+1, e, sums[a].Row(i))
		}
	}
	// Terms that differ only along the first axis are summed along the others together.
	scaled := space.rawMatrix(n.shape[0], n.size()/n.shape[0])
	alike := func(t product) bool { return t.values != nil && t.order[1] == order[1] && t.order[2] == order[2] }
	for k, first := range terms {
		if order = first.order; slices.IndexFunc(terms, alike) != k {
			continue
		}
		for i := range n.degree + 1 - int(order[1]+order[2]) {
			clear(scaled.Data)
			for _, t := range terms[k:] {
				if alike(t) {
					for tick, v := range n.axes[0].table(t.order[0]).Row(i) {
						vec.Axpy(scaled.Row(tick), t.factor*v, t.values[tick*scaled.Cols:], scaled.Row(tick))
					}
				}
			}
			dense.MulT(dense.Of(scaled.Cols, out.Cols, sums[0].Data), scaled, tests[0])
			sum(1, expr.Index{uint8(i)}, sums[0].Data)
		}
	}
}

// pairs returns, at each tick (rows), the product of each of some functions with each test function, the latter running fastest.
func (n *axisNodes) pairs(functions dense.Matrix, room *scratch) dense.Matrix {
	products, out := room.rawMatrix(functions.Rows*n.test.Rows, functions.Cols), room.rawMatrix(functions.Cols, functions.Rows*n.test.Rows)
	dense.RowProducts(products, functions, n.test)
	dense.Transpose(out, products)
	return out
}

// addPairs adds to a tensor the sums of weights times some pairs along each axis. It returns the tensor, which may start as nil.
func (n *nodes) addPairs(tensor, weights []float64, room *scratch, pairs func(axis int, work *scratch) dense.Matrix) []float64 {
	work := borrow()
	defer work.release()
	factors := n.factors(new([3]dense.Matrix), func(a int, _ *axisNodes) dense.Matrix { return pairs(a, work) })
	first, rest := factors[0], contract(weights, factors[1:], work)
	out := dense.Matrix{Rows: first.Cols, Cols: len(rest) / first.Rows, Stride: len(rest) / first.Rows, Data: tensor}
	if tensor == nil {
		out.Data = room.raw(out.Rows * out.Cols)
		dense.MulT(out, first, dense.Of(first.Rows, out.Cols, rest))
	} else {
		dense.MulTAdd(out, first, dense.Of(first.Rows, out.Cols, rest))
	}
	return out.Data
}

// pairOffsets returns where each moment lies in a tensor of pairs with so many functions along each axis, and how far apart those functions are.
func (n *nodes) pairOffsets(functions [3]int) (offsets []int, strides [3]int) {
	list := exponents(len(n.axes), n.degree)
	offsets = make([]int, len(list))
	for a, stride := len(n.axes)-1, 1; a >= 0; a-- {
		for i, e := range list {
			offsets[i] += int(e[a]) * stride
		}
		strides[a], stride = stride*(n.degree+1), stride*(n.degree+1)*functions[a]
	}
	return offsets, strides
}
