package solve

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// layout places the coefficients of some cells in one vector.
type layout struct {
	cells    []*cell
	unknowns []span
	size     int
	tree     tree
	// The coefficients of the series, if any, come last.
	series expansion
}

func newLayout(cells []*cell, series expansion, bounds func(*cell) box) layout {
	m := layout{cells: cells, series: series, unknowns: make([]span, len(cells)), tree: newTree(len(cells), func(i int) box { return bounds(cells[i]) })}
	for i, k := range cells {
		m.unknowns[i] = span{m.size, k.unknowns}
		m.size += k.unknowns
	}
	m.size += series.size()
	return m
}

// local views the coefficients of one cell.
func (m *layout) local(c dense.Matrix, cell int) dense.Matrix {
	return columns(c, m.unknowns[cell].at, m.unknowns[cell].size)
}

func (m *layout) own(c []float64, cell int) []float64 {
	return c[m.unknowns[cell].at:][:m.unknowns[cell].size]
}

// tail returns the coefficients of the series.
func (m *layout) tail(c []float64) []float64 { return c[m.size-m.series.size() : m.size] }

// evaluate writes a derivative of a state at points.
func (m *layout) evaluate(c []float64, state int, order expr.Index, x [][]float64, out []float64) {
	m.evaluateCells(c, state, order, x, out)
	m.series.add(out, m.tail(c), order, x)
}

// atNodes returns a derivative of a state at the nodes of a cell.
func (m *layout) atNodes(c []float64, cell int, v expr.Variable, space *scratch) []float64 {
	k := m.cells[cell]
	values := space.raw(k.interior.size())
	k.interior.evaluate(single(values), single(m.own(c, cell)[v.Unknown*k.basis:][:k.basis]), v.Order)
	vec.Scale(values, k.inner.stretch(v.Order), values)
	m.series.add(values, m.tail(c), v.Order, k.interior.x)
	return values
}

// evaluateCells is evaluate without the series.
func (m *layout) evaluateCells(c []float64, state int, order expr.Index, x [][]float64, out []float64) {
	space := borrow()
	defer space.release()
	m.tree.group(x, func(cell int, which []int, x [][]float64) {
		space.reset()
		for j, v := range m.inCell(c, cell, expr.Variable{Unknown: state, Order: order}, x, space) {
			out[which[j]] = v
		}
	})
}

// inCell returns a derivative of one cell's polynomial at points.
func (m *layout) inCell(c []float64, cell int, v expr.Variable, x [][]float64, space *scratch) []float64 {
	k, values := m.cells[cell], space.raw(len(x[0]))
	evaluateAt(values, m.own(c, cell)[v.Unknown*k.basis:][:k.basis], k.degree, v.Order, k.inner.referenceIn(space, x))
	vec.Scale(values, k.inner.stretch(v.Order), values)
	return values
}

// spread sums what gives the mean and the variance of a state.
type spread struct{ volume, mean, deviations float64 }

func (a spread) plus(b spread) spread {
	volume, shift := a.volume+b.volume, b.mean-a.mean
	return spread{volume, a.mean + shift*b.volume/volume, a.deviations + b.deviations + shift*shift*a.volume*b.volume/volume}
}

func (a spread) variation() float64 { return math.Sqrt(a.deviations / a.volume) }
func (a spread) magnitude() float64 { return math.Hypot(a.mean, a.variation()) }

// spreads measures each state.
func (m *layout) spreads(c []float64, states int) []spread {
	all := make([]spread, states)
	for i, k := range m.cells {
		if len(m.series) > 0 {
			space := borrow()
			values := m.atNodes(c, i, expr.Variable{}, space)
			vec.Mul(values, values, k.interior.root)
			mean := vec.Dot(values, k.interior.root)
			vec.Axpy(values, -mean, k.interior.root, values)
			all[0] = all[0].plus(spread{k.volume, mean, k.volume * squares(values)})
			space.release()
			continue
		}
		for state := range all {
			moments := k.moments(m.own(c, i), state)
			mean := moments[0]
			if !k.whole {
				mean /= k.interior.mass.At(0, 0) // which is ±1
			}
			all[state] = all[state].plus(spread{k.volume, mean, k.volume * squares(moments[1:])})
		}
	}
	return all
}

// norm is the root mean square of the states in the given units. Every cell counts the same, so layers are not overlooked.
func (m *layout) norm(c, units []float64) float64 {
	sum := 0.0
	for i, k := range m.cells {
		for state, unit := range units {
			sum += squares(k.moments(m.own(c, i), state)) / unit / unit
		}
	}
	return math.Sqrt(sum / float64(len(m.cells)))
}

// innerProducts returns those of some rows of coefficients, in that norm.
func (m *layout) innerProducts(rows dense.Matrix, units []float64) dense.Matrix {
	scaled := dense.New(rows.Rows, rows.Cols)
	for j := range rows.Rows {
		for i, k := range m.cells {
			for state, unit := range units {
				vec.Scale(m.own(scaled.Row(j), i)[state*k.basis:][:k.basis], 1/unit/math.Sqrt(float64(len(m.cells))), k.moments(m.own(rows.Row(j), i), state))
			}
		}
	}
	return dense.Gram(scaled)
}

// functions returns the states as expressions. The coefficients must not change afterwards.
func (m *layout) functions(s *system, c []float64) []*expr.Expr {
	digest := sync.OnceValue(func() []byte {
		b := make([]byte, 0, 8*(len(c)+7*len(m.cells)))
		add := func(values []float64) {
			for _, v := range values {
				b = binary.LittleEndian.AppendUint64(b, math.Float64bits(v))
			}
		}
		for _, k := range m.cells {
			add(k.inner.lo[:])
			add(k.inner.hi[:])
			b = append(b, byte(k.degree), byte(s.dim), byte(s.States))
		}
		add(c)
		sum := sha256.Sum256(b)
		return sum[:]
	})
	functions := make([]*expr.Expr, s.States)
	for state := range functions {
		functions[state] = expr.Leaf(&field{m, s.bounds, s.dim, c, state, digest})
	}
	return functions
}

// field is one state of a piecewise polynomial.
type field struct {
	*layout
	bounds box
	dim    int
	c      []float64
	state  int
	digest func() []byte
}

func (f *field) Eval(order expr.Index, x [][]float64, out []float64) {
	at := make([][]float64, f.dim)
	for a := range at {
		at[a] = x[a][:len(out)]
	}
	f.evaluate(f.c, f.state, order, at, out)
}

func (f *field) Key() string {
	return hex.EncodeToString(binary.AppendUvarint(f.digest()[:sha256.Size:sha256.Size], uint64(f.state)))
}

// Resolution returns how many equal cells an axis resolve the field, up to a limit, and the degree on them.
func (f *field) Resolution() (cells []int, degree int) {
	cells = make([]int, f.dim)
	for _, k := range f.cells {
		degree = max(degree, k.degree)
		for a := range cells {
			count := math.Exp2(math.Round(math.Log2(f.bounds.width(a) / k.width(a))))
			cells[a] = max(cells[a], int(min(count, []float64{1024, 32, 4}[f.dim-1])))
		}
	}
	return cells, degree
}

// Boxes returns the corners of the field's cells, divided further where a series is steep.
func (f *field) Boxes() (boxes [][2][]float64) {
	for _, k := range f.cells {
		f.series.graded(k.box, func(b box) { boxes = append(boxes, [2][]float64{b.lo[:f.dim], b.hi[:f.dim]}) })
	}
	return boxes
}

// guess gives values of the states at the nodes of a cell, or else the cell's coefficients.
type guess func(k *cell, c []float64)

// fromValues is the guess that fits a function of points for each state.
func (s *system) fromValues(values func(state int, x [][]float64, out []float64)) guess {
	return func(k *cell, c []float64) {
		out := make([]float64, k.interior.size())
		for state := range s.States {
			values(state, k.interior.x, out)
			k.project(c[state*k.basis:][:k.basis], out)
		}
	}
}

// transfer is the guess that carries coefficients over from another mesh.
func (m *slab) transfer(from []float64) guess {
	fit := m.fromValues(func(state int, x [][]float64, out []float64) { m.evaluateCells(from, state, expr.Index{}, x, out) })
	return func(k *cell, c []float64) {
		i := m.tree.nearest(k.centre())
		old, own := m.cells[i], m.own(from, i)
		copy(c[m.States*k.basis:], own[m.States*old.basis:])
		if old.box != k.box || old.inner != k.inner || old.degree > k.degree && !k.whole {
			fit(k, c)
			return
		}
		for state := range m.States {
			copy(c[state*k.basis:], own[state*old.basis:][:min(old.basis, k.basis)])
		}
	}
}

func (m *slab) fill(g guess) []float64 {
	c := make([]float64, m.size)
	each(len(m.cells), m.work, func(i int) { g(m.cells[i], m.own(c, i)) })
	return c
}
