// Package space holds the nested approximation spaces V_0 ⊂ V_1 ⊂ … ⊂ V_J.
//
// A function has two sets of coefficients. The multilevel ones, θ, are in an
// L²-orthonormal basis graded by level, where priors are diagonal and Hessians
// well conditioned. The local ones, c, are in functions that live on a few
// cells, where evaluation is cheap.
package space

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Basis is a graded orthonormal family of functions that need not be local.
type Basis interface {
	// Levels returns the level of each function, in ascending order.
	Levels() []int
	// Eval writes a derivative of every function (rows) at every point (columns).
	Eval(order expr.Index, x [][]float64, out dense.Matrix)
	// Key identifies the functions by content. It is empty if nothing does.
	Key() string
}

// Space is a finite-dimensional space V_J: tensor-product splines, or the span of a Basis.
type Space struct {
	axes    []*axis // empty for a Basis, which is one cell with θ = c
	basis   Basis
	levels  []int
	size    int
	offsets []int // of a cell's local coefficients from its first
	key     string
	order   int // of the operator
	coarser func(by int) *Space

	expansion, reduction []linear // by axis

	mu        sync.Mutex
	hierarchy *Hierarchy // the last one asked for
}

// Splines returns the tensor-product splines of a degree, prepared for an operator of the given order.
func Splines(degree int, axes []Axis, order int) *Space {
	s := &Space{levels: []int{0}, size: 1, order: order, offsets: []int{0}, key: fmt.Sprint("splines", degree, axes, order)}
	for _, spec := range axes {
		a := newAxis(spec, degree, illConditioned(spec.Level, order, len(axes)))
		s.axes = append(s.axes, a)
		s.expansion, s.reduction = append(s.expansion, a.toLocal), append(s.reduction, a.toLocal.transposed())
		s.size *= a.size()
		s.levels = outer(s.levels, len(a.levels), func(level, i int) int { return max(level, a.levels[i]) })
		s.offsets = outer(s.offsets, a.p, func(offset, i int) int { return offset*a.size() + i })
	}
	s.coarser = func(by int) *Space {
		lower := slices.Clone(axes)
		for i := range lower {
			if lower[i].Level -= by; lower[i].Level < 1 || lower[i].Dim(degree) < 2 {
				return nil
			}
		}
		return Splines(degree, lower, order)
	}
	return s
}

// Coarser returns the splines some levels down on every axis. It is nil if next to nothing is left, or for a Basis.
func (s *Space) Coarser(by int) *Space {
	if s.basis != nil {
		return nil
	}
	return s.coarser(by)
}

// illConditioned reports whether B-splines would lose the Hessian's small eigenvalues,
// as their normal equations have a condition number near 4^(order·level). One
// dimension can afford to switch early.
func illConditioned(level, order, dim int) bool {
	return order*level > 28 || dim == 1 && order*level > 24
}

// SplineBytes estimates the memory that a fit on Splines takes, apart from its data and its factor.
func SplineBytes(degree int, axes []Axis, order int) float64 {
	band, changes := 1.0, 0.0
	for _, a := range axes {
		cells := math.Exp2(float64(a.Level))
		size, width := cells+float64(degree), float64(2*degree+1)
		if illConditioned(a.Level, order, len(axes)) {
			size = cells * float64(degree+1)
		}
		if band *= size * width; len(axes) > 1 {
			changes += (4 + 2*width) * size * cells
		}
	}
	return 8 * (2*band + changes)
}

// Span returns the space that a basis spans.
func Span(b Basis) *Space {
	levels := b.Levels()
	return &Space{basis: b, levels: levels, size: len(levels), key: b.Key(),
		offsets: outer([]int{0}, len(levels), func(_, i int) int { return i })}
}

// outer lists f(a, i) for every a in first and i below n, with i running fastest.
func outer(first []int, n int, f func(a, i int) int) []int {
	out := make([]int, 0, len(first)*n)
	for _, a := range first {
		for i := range n {
			out = append(out, f(a, i))
		}
	}
	return out
}

// Dim returns the dimension n, the length of θ.
func (s *Space) Dim() int { return len(s.levels) }

// Axes returns the number of the splines' axes, and 0 for a Basis.
func (s *Space) Axes() int { return len(s.axes) }

// Size returns the length of c.
func (s *Space) Size() int { return s.size }

// Levels returns the level of each multilevel function. The caller must not change it.
func (s *Space) Levels() []int { return s.levels }

// Key identifies the space by content, and is empty if nothing does.
func (s *Space) Key() string { return s.key }

// Local returns the number of local functions that are nonzero on a cell.
func (s *Space) Local() int { return len(s.offsets) }

// Cells returns the number of cells.
func (s *Space) Cells() int {
	n := 1
	for _, a := range s.axes {
		n *= a.cells
	}
	return n
}

// Locate writes the cell of each point.
func (s *Space) Locate(x [][]float64, cells []int32) {
	clear(cells)
	for i, a := range s.axes {
		local := *a
		for k, v := range x[i][:len(cells)] {
			cells[k] = cells[k]*int32(local.cells) + int32(local.locate(v))
		}
	}
}

// split returns a cell's place along each axis.
func (s *Space) split(cell int) (at [3]int) {
	for i, a := range slices.Backward(s.axes) {
		at[i], cell = cell&(a.cells-1), cell>>a.Level
	}
	return at
}

// first returns the place in c of a cell's first local function.
func (s *Space) first(cell int) int {
	at, first := s.split(cell), 0
	for i, a := range s.axes {
		first = first*a.size() + at[i]*a.step
	}
	return first
}

// Gather copies a cell's coefficients out of c.
func (s *Space) Gather(local, c []float64, cell int) {
	c = c[s.first(cell):]
	for i, offset := range s.offsets {
		local[i] = c[offset]
	}
}

// GatherRows is Gather for many functions, one to a column.
func (s *Space) GatherRows(local, c dense.Matrix, cell int) {
	first := s.first(cell)
	for i, offset := range s.offsets {
		copy(local.Row(i), c.Row(first+offset))
	}
}

// Scatter adds a cell's coefficients into c.
func (s *Space) Scatter(c, local []float64, cell int) {
	c = c[s.first(cell):]
	for i, offset := range s.offsets {
		c[offset] += local[i]
	}
}

// Expand turns θ into c, a function to a column.
func (s *Space) Expand(theta dense.Matrix) dense.Matrix {
	return s.ExpandIn(vec.Make(s.size*theta.Cols), theta)
}

// ExpandIn is Expand with the result stored in room.
func (s *Space) ExpandIn(room []float64, theta dense.Matrix) dense.Matrix {
	return transform(room, s.expansion, theta)
}

// Reduce is the transpose of Expand. It turns gradients in c into gradients in θ.
func (s *Space) Reduce(c dense.Matrix) dense.Matrix {
	return transform(vec.Make(s.Dim()*c.Cols), s.reduction, c)
}

// ReduceOver is Reduce, with the result in the place of c, which has no gaps.
func (s *Space) ReduceOver(c dense.Matrix) dense.Matrix { return s.over(c, s.reduction, s.Reduce) }

// ExpandOver is likewise Expand.
func (s *Space) ExpandOver(theta dense.Matrix) dense.Matrix {
	return s.over(theta, s.expansion, s.Expand)
}

// over calls whole if the size changes.
func (s *Space) over(x dense.Matrix, factors []linear, whole func(dense.Matrix) dense.Matrix) dense.Matrix {
	if s.size != s.Dim() || len(factors) < 2 {
		return whole(x)
	}
	return transformPanels(x, factors, x)
}

// panelWidth columns stay in the cache, and rows of that length fall evenly on its sets.
const panelWidth = 32

// inPanels visits a few of so many columns at a time, with scratch space. The rows set what is worth a thread.
func inPanels(rows, cols int, visit func(pad *pad, lo, width int)) {
	par.Ranges(cols, panelWidth*(1+1<<10/max(1, rows)), func(_, lo, hi int) {
		pad := borrowPad()
		defer pads.Put(pad)
		visit(pad, lo, hi-lo)
	})
}

// transformPanels writes to out, which may be x, and returns it.
func transformPanels(out dense.Matrix, factors []linear, x dense.Matrix) dense.Matrix {
	inPanels(x.Rows, x.Cols, func(pad *pad, lo, width int) {
		dense.Copy(out.View(0, lo, out.Rows, width), pad.kronecker(factors, x.View(0, lo, x.Rows, width)))
	})
	return out
}

// transform multiplies x by the Kronecker product of any factors, and stores the result in room.
func transform(room []float64, factors []linear, x dense.Matrix) dense.Matrix {
	left, rows := len(factors), 1
	for _, f := range factors {
		rows *= f.rows
	}
	if left > 1 && x.Cols > panelWidth && rows > 1<<11 {
		return transformPanels(dense.Of(rows, x.Cols, room), factors, x)
	}
	pad := borrowPad()
	defer pads.Put(pad)
	if x = pad.compact(x); left == 0 {
		return dense.Of(x.Rows, x.Cols, room[:copy(room, x.Data[:x.Rows*x.Cols])])
	}
	return kronecker(func(size int) []float64 {
		if left--; left > 0 {
			return pad.take(size)
		}
		return room[:size]
	}, factors, x)
}

// counts returns how many functions of each axis have a level of at most level.
func (s *Space) counts(level int) []int {
	var counts []int
	for _, a := range s.axes {
		n, _ := slices.BinarySearch(a.levels, level+1)
		counts = append(counts, n)
	}
	return counts
}

// Within returns the places in θ of the functions that span V_level. They are
// that space's own basis, in its own order.
func (s *Space) Within(level int) []int {
	var places []int
	for i, l := range s.levels {
		if l <= level {
			places = append(places, i)
		}
	}
	return places
}

// Embed returns the places in θ of the basis of a subspace from the same nested family.
func (s *Space) Embed(sub *Space) []int {
	if s.basis != nil {
		return s.Within(slices.Max(sub.levels))
	}
	places := []int{0}
	for i, a := range s.axes {
		places = outer(places, len(sub.axes[i].levels), func(place, k int) int { return place*len(a.levels) + k })
	}
	return places
}
