package regression

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/model/likelihood"
	"github.com/pnlab/pnlab/pnlib/internal/noise"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// rows are values whose noise is σ/weight. They are centred, so that an offset costs no digits.
type rows struct {
	noise.Points
	degree    int
	y, weight []float64
	centre    float64
	// total is Σ weight², and squares is Σ (weight·y)².
	total, squares float64
	assembled      []*gram
}

func newRows(p noise.Points, degree int, y, weight []float64) *rows {
	r := &rows{Points: p, degree: degree, y: make([]float64, len(y)), weight: weight, total: float64(len(y))}
	r.centre = vec.Sum(y) / r.total
	if weight != nil {
		vec.Mul(r.y, weight, weight)
		r.total = vec.Sum(r.y)
		r.centre = vec.Dot(r.y, y) / r.total
	}
	vec.Affine(r.y, 1, y, -r.centre)
	weighted := r.weighted(r.y)
	r.squares = vec.Dot(weighted, weighted)
	return r
}

func (r *rows) weighted(v []float64) []float64 {
	if r.weight == nil {
		return v
	}
	out := make([]float64, len(v))
	vec.Mul(out, v, r.weight)
	return out
}

// Space returns the splines with free sides on a box.
func Space(lo, hi []float64, degree int, levels []int) *space.Space {
	axes := make([]space.Axis, len(levels))
	for i := range axes {
		axes[i] = space.Axis{Lo: lo[i], Hi: hi[i], Level: levels[i]}
	}
	return space.Splines(degree, axes, 0)
}

// Dim returns the dimension of that space.
func Dim(degree int, levels []int) int {
	n := 1
	for _, level := range levels {
		n *= 1<<level + degree
	}
	return n
}

// AxisLevels returns the level, along each axis, of each multilevel function of that space.
func AxisLevels(degree int, levels []int) [][3]int {
	all := [][3]int{{}}
	for axis, top := range levels {
		along, next := Space([]float64{0}, []float64{1}, degree, []int{top}).Levels(), [][3]int(nil)
		for _, f := range all {
			for _, f[axis] = range along {
				next = append(next, f)
			}
		}
		all = next
	}
	return all
}

// Constant returns the multilevel coefficients of the function 1 in that space.
func Constant(degree int, levels []int) []float64 {
	coarse := Space([]float64{0}, []float64{1}, degree, []int{0})
	// The basis is orthonormal, so the coefficients are the functions' means. B-splines on one cell all have the same.
	means := slices.Repeat([]float64{1 / float64(degree+1)}, degree+1)
	along, all := coarse.Reduce(dense.Of(degree+1, 1, means)).Data, []float64{1}
	for _, level := range levels {
		n := 1<<level + degree
		next := make([]float64, len(all)*n)
		for i, v := range all {
			vec.Scale(next[i*n:i*n+len(along)], v, along)
		}
		all = next
	}
	return all
}

// gram holds the normal equations ΦᵀΦ·θ = Φᵀy of the weighted rows on one space.
type gram struct {
	levels []int
	space  *space.Space
	matrix dense.Matrix
	right  []float64
}

var identity = likelihood.NewOperator(expr.Jet(expr.Index{}))

// gram takes its entries from a finer space's if it can, as the spaces are nested.
func (r *rows) gram(levels []int) *gram {
	at := slices.IndexFunc(r.assembled, func(g *gram) bool { return slices.Equal(higher(g.levels, levels), g.levels) })
	if at < 0 {
		// Where the pass over the rows is the cost, it serves finer spaces too.
		finer := levels
		for Dim(r.degree, raised(finer, 1)) <= min([]int{140, 1300, 1400}[len(levels)-1], int(math.Sqrt(float64(2*len(r.y))))) {
			finer = raised(finer, 1)
		}
		// The other axes are often raised next.
		if at = len(r.assembled) - 1; at >= 0 && Dim(r.degree, higher(finer, r.assembled[at].levels)) <= min(1300, int(3*math.Sqrt(float64(len(r.y))))) {
			finer = higher(finer, r.assembled[at].levels)
		}
		at, r.assembled = len(r.assembled), append(r.assembled, r.assemble(finer))
	}
	whole := r.assembled[at]
	if slices.Equal(whole.levels, levels) {
		return whole
	}
	g := &gram{levels: levels, space: Space(r.Lo, r.Hi, r.degree, levels)}
	places := whole.space.Embed(g.space)
	g.matrix, g.right = dense.New(len(places), len(places)), make([]float64, len(places))
	for i, from := range places {
		row, source := g.matrix.Row(i), whole.matrix.Row(from)
		for j, place := range places {
			row[j] = source[place]
		}
		g.right[i] = whole.right[from]
	}
	return g
}

func (r *rows) assemble(levels []int) *gram {
	s := Space(r.Lo, r.Hi, r.degree, levels)
	form := s.NewForm()
	l := likelihood.New(s, likelihood.Observations{Operator: identity, X: r.X, Y: r.y, Weight: r.weight})
	_, gradient := l.Derivatives(make([]float64, s.Dim()), likelihood.Hessian{Form: form, GaussNewton: true})
	vec.Scale(gradient, -1, gradient)
	return &gram{levels, s, form.Matrix(), gradient}
}

// higher returns the greater level on each axis.
func higher(a, b []int) []int {
	out := slices.Clone(a)
	for i := range out {
		out[i] = max(a[i], b[i])
	}
	return out
}

// lower returns the lesser level on each axis.
func lower(a, b []int) []int {
	out := slices.Clone(a)
	for i := range out {
		out[i] = min(a[i], b[i])
	}
	return out
}

// raised returns the levels with some axes, or all if none is named, changed by a step.
func raised(levels []int, step int, axes ...int) []int {
	out := slices.Clone(levels)
	for i := range out {
		if len(axes) == 0 || slices.Contains(axes, i) {
			out[i] += step
		}
	}
	return out
}
