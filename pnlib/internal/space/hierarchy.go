package space

import (
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/sparse"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Hierarchy sets the B-splines of several levels side by side, as the unknowns
// of a sparse matrix. A vector x holds a function x_k from each of those spaces.
// The matrix's elements are boxes of cells, with every B-spline that reaches into them.
type Hierarchy struct {
	*sparse.Analysis
	space  *Space
	levels []int
	starts []int   // of each level's unknowns
	places [][]int // of each level's space in θ
	axes   []hierarchyAxis
}

// hierarchyAxis holds one factor of each level's tensor-product basis.
type hierarchyAxis struct {
	toMultilevel, toLocal []linear
	logDets               []float64 // of the Gram matrices
	intervals             []interval
}

// interval is some consecutive cells of an axis.
type interval struct {
	// By level: the first B-spline that reaches into the cells, and the change from those that do to the local functions.
	first   []int
	toLocal []linear
	// mass[k][0] is level k's Gram matrix on the cells, and mass[k][1] pairs it with the level before.
	mass [][2]dense.Matrix
	// pairs are the local functions' entries in a Form. Each belongs to one interval.
	pairs []pair
	size  int // the number of local functions
}

// pair is the entry of two local functions. In a Form it is the i-th's entry δ.
type pair struct{ row, col, i, delta int }

// Hierarchy returns the hierarchy of some of the space's own levels, in ascending order. It is nil for a Basis.
func (s *Space) Hierarchy(levels []int) *Hierarchy {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.basis == nil && (s.hierarchy == nil || !slices.Equal(s.hierarchy.levels, levels)) {
		s.hierarchy = s.newHierarchy(levels)
	}
	return s.hierarchy
}

func (s *Space) newHierarchy(levels []int) *Hierarchy {
	h := &Hierarchy{space: s, levels: levels, starts: make([]int, len(levels)+1)}
	boxes := 1
	for _, a := range s.axes {
		// Larger boxes make fewer fronts, but treat more zeros as entries.
		cells := []int{32, 8, 4}[len(s.axes)-1]
		if a.step > 1 {
			cells = max(1, cells/2)
		}
		h.axes = append(h.axes, a.hierarchy(levels, min(cells, a.cells)))
		boxes *= a.cells / min(cells, a.cells)
	}
	for k, level := range levels {
		h.places = append(h.places, s.Within(level))
		h.starts[k+1] = h.starts[k] + len(h.places[k])
	}
	structure := sparse.Structure{Sizes: slices.Repeat([]int{1}, h.starts[len(levels)]), Centres: make([][]float64, len(s.axes))}
	for e := range boxes {
		box := h.box(e)
		for i, in := range box {
			// Of equal cuts the first is taken. Figures slice the last axis in half, and variances on the first cut are the cheapest.
			axis := len(box) - 1 - i
			structure.Centres[axis] = append(structure.Centres[axis], float64(in.pairs[0].i))
		}
		structure.Elements = append(structure.Elements, h.unknowns(box))
	}
	if len(s.axes) == 1 {
		structure.Centres = nil
	}
	h.Analysis = sparse.Analyze(structure)
	return h
}

// unknowns lists those of a box, level by level.
func (h *Hierarchy) unknowns(box []*interval) (unknowns []int) {
	for k := range h.levels {
		places := []int{0}
		for i, in := range box {
			places = outer(places, in.toLocal[k].cols, func(at, j int) int { return at*h.axes[i].toMultilevel[k].cols + in.first[k] + j })
		}
		for _, place := range places {
			unknowns = append(unknowns, h.starts[k]+place)
		}
	}
	return unknowns
}

func (a *axis) hierarchy(levels []int, cells int) (h hierarchyAxis) {
	degree := a.p - 1
	toLocal := make([]banded, len(levels))
	h.toMultilevel, h.logDets = make([]linear, len(levels)), make([]float64, len(levels))
	// Monomials are halved as they are, so that no derivative of a coarse function comes from differences.
	prolongation, at := identity(a.size()), a.Level
	for k, level := range slices.Backward(levels) {
		for ; at > level; at-- {
			if coarser := (bsplines{degree, 1 << (at - 1)}); a.step > 1 {
				prolongation = prolongation.product(coarser.halving())
			} else {
				prolongation = prolongation.product(coarser.refinement())
			}
		}
		spec := a.Axis
		spec.Level = at
		c, basis := newConstrained(degree, at, a.Ends), multilevelBasis(degree, spec).splines
		if a.step > 1 {
			toLocal[k] = prolongation.product(c.taylor().product(c.complete))
		} else {
			toLocal[k] = prolongation.product(c.complete)
		}
		h.toMultilevel[k], h.logDets[k] = compose(basis.transposed(), c.mass().product(c.complete).linear()), c.gram().logDet()
		if at <= sineLevels {
			h.toMultilevel[k] = h.toMultilevel[k].inFull()
		}
	}
	for _, change := range toLocal {
		h.toLocal = append(h.toLocal, change.linear())
	}
	for lo := 0; lo < a.cells; lo += cells {
		h.intervals = append(h.intervals, a.interval(toLocal, lo, lo+cells))
	}
	return h
}

func (a *axis) interval(toLocal []banded, lo, hi int) interval {
	top := lo * a.step
	in := interval{size: (hi-lo-1)*a.step + a.p}
	mass := massOf(a.derivative(0)[lo:hi], a.step, a.cells)
	var before dense.Matrix
	for k, change := range toLocal {
		part, first := change.part(top, top+in.size)
		in.first, in.toLocal = append(in.first, first), append(in.toLocal, part.linear())
		block := part.times(dense.Identity(part.cols))
		if k == 0 {
			before = block
		}
		weighted := mass.times(block).T()
		in.mass, before = append(in.mass, [2]dense.Matrix{dense.Product(weighted, block), dense.Product(weighted, before)}), block
	}
	for row := range in.size {
		for col := max(0, row-a.p+1); col < min(in.size, row+a.p); col++ {
			// Two functions share the last cell of the earlier one, if any.
			if cell := min((top+min(row, col))/a.step, a.cells-1); cell < hi && top+max(row, col) < cell*a.step+a.p {
				in.pairs = append(in.pairs, pair{row, col, top + row, col - row + a.p - 1})
			}
		}
	}
	return in
}

// box returns an element's interval on each axis.
func (h *Hierarchy) box(element int) []*interval {
	box := make([]*interval, len(h.axes))
	for i, a := range slices.Backward(h.axes) {
		box[i], element = &a.intervals[element%len(a.intervals)], element/len(a.intervals)
	}
	return box
}

// Size returns the dimension of the k-th level's space.
func (h *Hierarchy) Size(k int) int { return h.starts[k+1] - h.starts[k] }

// LogDetGram returns the log-determinant of the Gram matrix of the k-th level's B-splines.
func (h *Hierarchy) LogDetGram(k int) (sum float64) {
	for _, a := range h.axes {
		sum += a.logDets[k] * float64(h.Size(k)/a.toMultilevel[k].cols)
	}
	return sum
}

// ConditionedLevel returns the finest level whose B-splines lose no more than so many bits of a Hessian that
// the space holds in monomials. If the space holds it in its own B-splines, their loss has been accepted already.
func (h *Hierarchy) ConditionedLevel(bits int) int {
	if slices.ContainsFunc(h.space.axes, func(a *axis) bool { return a.step > 1 }) {
		return bits / 2 / h.space.order
	}
	return slices.Max(h.levels)
}

// Multilevel sums over the levels from the first-th on, and returns the sums in the first rows of x. For a few columns
// at a time, from column lo on, it passes add the multilevel coefficients of x_k, which that may overwrite, and their places in θ.
func (h *Hierarchy) Multilevel(first int, x dense.Matrix, add func(sum dense.Matrix, lo, k int, theta dense.Matrix, places []int)) dense.Matrix {
	n := h.space.Dim()
	inPanels(n, x.Cols, func(pad *pad, lo, width int) {
		sum := pad.zeros(n, width)
		for k, mark := first, pad.used; k < len(h.levels); k, pad.used = k+1, mark {
			add(sum, lo, k, pad.kronecker(h.toMultilevel(k), x.View(h.starts[k], lo, h.Size(k), width)), h.places[k])
		}
		dense.Copy(x.View(0, lo, n, width), sum)
	})
	return dense.Matrix{Rows: n, Cols: x.Cols, Stride: x.Stride, Data: x.Data[:min(len(x.Data), n*x.Stride)]}
}

// AddLocal adds the local coefficients of Σ weights[k]·x_k to c.
func (h *Hierarchy) AddLocal(c dense.Matrix, weights []float64, x dense.Matrix) {
	inPanels(c.Rows, c.Cols, func(pad *pad, lo, width int) {
		for k, weight := range weights {
			if weight == 0 {
				continue
			}
			var factors []linear
			for _, a := range h.axes {
				factors = append(factors, a.toLocal[k])
			}
			pad.used = 0
			part := pad.kronecker(factors, x.View(h.starts[k], lo, h.Size(k), width))
			for i := range c.Rows {
				vec.Axpy(c.Row(i)[lo:lo+width], weight, part.Row(i), c.Row(i)[lo:])
			}
		}
	})
}

// SumT is the transpose of the map from x to the multilevel coefficients of Σ weights[k]·x_k.
func (h *Hierarchy) SumT(weights []float64, theta dense.Matrix) dense.Matrix {
	x := dense.New(h.Dim(), theta.Cols)
	inPanels(theta.Rows, x.Cols, func(pad *pad, lo, width int) {
		for k, weight := range weights {
			if weight == 0 {
				continue
			}
			pad.used = 0
			part := dense.Of(h.Size(k), width, pad.take(h.Size(k)*width))
			for i, place := range h.places[k] {
				vec.Scale(part.Row(i), weight, theta.Row(place)[lo:])
			}
			dense.Copy(x.View(h.starts[k], lo, part.Rows, width), kronecker(pad.take, transposes(h.toMultilevel(k)), part))
		}
	})
	return x
}

func transposes(factors []linear) []linear {
	out := make([]linear, len(factors))
	for i, f := range factors {
		out[i] = f.transposed()
	}
	return out
}

// toMultilevel returns the change from the k-th level's B-splines to its multilevel basis, by axis.
func (h *Hierarchy) toMultilevel(k int) (factors []linear) {
	for _, a := range h.axes {
		factors = append(factors, a.toMultilevel[k])
	}
	return factors
}
