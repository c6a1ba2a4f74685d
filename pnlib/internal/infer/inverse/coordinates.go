package inverse

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/regression"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/prior"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// block is one input with its coordinates v, which have independent centred normal priors.
type block struct {
	// Name is empty for the factor of a null function, which is no unknown of the equations.
	Name string
	// A number is the Scalar's transform of its one coordinate.
	Scalar *prior.Scalar `json:",omitempty"`
	// A function of the Axes has the multilevel coefficients law.Mean + law.Root(v).
	Degree       int   `json:",omitempty"`
	Levels, Axes []int `json:",omitempty"`
	// Full holds the levels of the prior, while Levels leave some of them out.
	Full []int `json:",omitempty"`
	// Series is the prior of a function other than the source. Its open settings are filled in as they are found.
	Series *series `json:",omitempty"`

	law *regression.Gaussian
}

// series holds the settings of a series prior, and says which of them are inferred.
type series struct {
	Amplitude, Smoothness                     float64
	OpenAmplitude, OpenSmoothness, OpenLevels bool
	// Reference is the amplitude that would explain the readings, and the scale of the hyperprior.
	Reference float64
}

// newFunction returns the block of an unknown function, on its first levels if there are rows to fit. With an open amplitude its constant has a coordinate of its own.
func newFunction(name string, lo, hi []float64, p prior.Series, rows int) block {
	b := block{Name: name, Degree: p.Degree, Levels: p.Levels, Axes: p.Axes,
		Series: &series{p.Amplitude, p.Smoothness, math.IsNaN(p.Amplitude), math.IsNaN(p.Smoothness), p.Levels == nil, 1}}
	if b.Degree == 0 {
		b.Degree = 3
	}
	if b.Levels == nil {
		b.Levels = slices.Repeat([]int{[]int{4, 3, 1}[len(b.Axes)-1]}, len(b.Axes))
		for regression.Dim(b.Degree, b.Levels) < min(rows, 200) {
			for i := range b.Levels {
				b.Levels[i]++
			}
		}
	} else if len(b.Levels) == 1 {
		b.Levels = slices.Repeat(b.Levels, len(b.Axes))
	}
	if b.Series.OpenAmplitude {
		b.Series.Amplitude = 1
	}
	if b.Series.OpenSmoothness {
		b.Series.Smoothness = b.typicalSmoothness()
	}
	if rows > 0 {
		b = b.first()
	}
	return b.build(lo, hi)
}

// typicalSmoothness is the hyperprior's mean: that of a function with one derivative.
func (b block) typicalSmoothness() float64 { return float64(len(b.Axes))/2 + 1 }

// build gives a series block the space of its levels, in the box [lo, hi] of all axes.
func (b block) build(lo, hi []float64) block {
	s := regression.Space(vec.Pick(lo, b.Axes), vec.Pick(hi, b.Axes), b.Degree, b.Levels)
	b.law = &regression.Gaussian{Space: s, Levels: b.Levels, Mean: make([]float64, s.Dim()), Scale: slices.Repeat([]float64{1}, s.Dim()), Extra: dense.New(s.Dim(), 0)}
	if b.Series != nil && b.Series.OpenAmplitude {
		b.law.Extra = dense.Column(regression.Constant(b.Degree, b.Levels))
	}
	return b
}

// sizes returns the block's number of coordinates, and of entries in θ.
func (b block) sizes() (coordinates, entries int) {
	if b.Scalar != nil {
		return 1, 1
	}
	return b.law.Dim(), b.law.Space.Size()
}

// scale returns the prior standard deviations of the coordinates.
func (b block) scale() []float64 {
	n, _ := b.sizes()
	scale := slices.Repeat([]float64{1}, n)
	if b.Series != nil {
		vec.Fill(scale, 3*b.Series.Reference)
		var byLevel []float64
		for i, level := range b.law.Space.Levels() {
			for len(byLevel) <= level {
				byLevel = append(byLevel, b.Series.Amplitude*math.Exp2(-b.Series.Smoothness*float64(len(byLevel))))
			}
			scale[i] = byLevel[level]
		}
	}
	return scale
}

// plain reports whether the coordinates are a function's multilevel coefficients.
func (b block) plain() bool { return b.Series != nil && b.law.Extra.Cols == 0 }

// change returns the change of a function's entries in θ for each column of changes of its coordinates, which it may spoil.
func (b block) change(changes dense.Matrix) dense.Matrix {
	if !b.plain() {
		changes = b.law.Root(changes)
	}
	return b.law.Space.ExpandOver(changes)
}

// blocks are the inputs in their order, and then the factors of the null functions.
type blocks []block

// each visits the blocks with their places in v and θ.
func (bs blocks) each(visit func(b block, v, n, theta, size int)) (coordinates, entries int) {
	for _, b := range bs {
		n, size := b.sizes()
		if visit != nil {
			visit(b, coordinates, n, entries, size)
		}
		coordinates, entries = coordinates+n, entries+size
	}
	return coordinates, entries
}

// functional reports whether any input is a function with a series prior.
func (bs blocks) functional() bool {
	return slices.ContainsFunc(bs, func(b block) bool { return b.Series != nil })
}

func (bs blocks) dim() int {
	n, _ := bs.each(nil)
	return n
}

func (bs blocks) scale() (scale []float64) {
	for _, b := range bs {
		scale = append(scale, b.scale()...)
	}
	return scale
}

func (bs blocks) inputs() (inputs []solve.Input) {
	for _, b := range bs {
		if b.Scalar == nil {
			inputs = append(inputs, solve.Input{Space: b.law.Space, Axes: b.Axes})
		} else if b.Name != "" {
			inputs = append(inputs, solve.Input{})
		}
	}
	return inputs
}

// thetas returns the solver's θ for each column of v.
func (bs blocks) thetas(v dense.Matrix) dense.Matrix {
	_, entries := bs.each(nil)
	out := dense.New(entries, v.Cols)
	bs.each(func(b block, at, n, to, _ int) {
		if b.Scalar != nil {
			transform := b.Scalar.Transform()
			for j, z := range v.Row(at) {
				out.Row(to)[j], _ = transform(z)
			}
			return
		}
		c := b.law.Root(v.View(at, 0, n, v.Cols))
		for i, mean := range b.law.Mean {
			vec.Affine(c.Row(i), 1, c.Row(i), mean)
		}
		copy(out.Data[to*v.Cols:], b.law.Space.Expand(c).Data)
	})
	return out
}

func (bs blocks) theta(v []float64) []float64 { return bs.thetas(dense.Column(v)).Data }

// push returns the change of θ, to first order at v, for each column of changes.
func (bs blocks) push(v []float64, changes dense.Matrix) dense.Matrix {
	_, entries := bs.each(nil)
	out := dense.New(entries, changes.Cols)
	bs.each(func(b block, at, n, to, _ int) {
		if b.Scalar != nil {
			_, slope := b.Scalar.Transform()(v[at])
			vec.Scale(out.Row(to), slope, changes.Row(at))
			return
		}
		copy(out.Data[to*out.Cols:], b.law.Space.Expand(b.law.Root(changes.View(at, 0, n, out.Cols))).Data)
	})
	return out
}

// pull is the transpose of push. It turns gradients in θ, which it may spoil, into gradients in v.
func (bs blocks) pull(v []float64, gradients dense.Matrix) dense.Matrix {
	if len(bs) == 1 && bs[0].plain() {
		return bs[0].law.Space.ReduceOver(gradients)
	}
	out := dense.New(len(v), gradients.Cols)
	bs.each(func(b block, at, _, from, size int) {
		if b.Scalar != nil {
			_, slope := b.Scalar.Transform()(v[at])
			vec.Scale(out.Row(at), slope, gradients.Row(from))
			return
		}
		own := b.law.Space.ReduceOver(dense.Of(size, out.Cols, gradients.Data[from*out.Cols:]))
		if !b.plain() {
			own = b.law.RootT(own)
		}
		copy(out.Data[at*out.Cols:], own.Data)
	})
	return out
}

// functions returns each input at v.
func (bs blocks) functions(v []float64, dim int) (functions []*expr.Expr) {
	bs.each(func(b block, at, n, _, _ int) {
		if b.Scalar == nil {
			c := b.law.Root(dense.Column(v[at : at+n])).Data
			vec.Add(c, c, b.law.Mean)
			functions = append(functions, onAxes(b.law.Space.Function(c), b.Axes, dim))
		} else if b.Name != "" {
			value, _ := b.Scalar.Transform()(v[at])
			functions = append(functions, expr.Const(value))
		}
	})
	return functions
}

// onAxes returns a function of the first axes as one of the given axes.
func onAxes(f *expr.Expr, axes []int, dim int) *expr.Expr {
	if len(axes) == dim {
		return f
	}
	var moved *expr.Expr
	f.Leaves(func(field expr.Field, _ expr.Index) { moved = expr.Leaf(partial{field, axes}) })
	return moved
}

// partial is a field that depends on some axes only.
type partial struct {
	field expr.Field
	axes  []int
}

func (p partial) Key() string { return fmt.Sprint(p.field.Key(), p.axes) }

func (p partial) Eval(order expr.Index, x [][]float64, out []float64) {
	var own expr.Index
	if copy(own[:], vec.Pick(order[:], p.axes)); own.Order() < order.Order() {
		clear(out)
		return
	}
	p.field.Eval(own, vec.Pick(x, p.axes), out)
}

// maxCoefficients bounds the dimension of an unknown function's space.
const maxCoefficients = 20000

// CheckSeries returns an error unless a prior can be used for a function on a domain of a dimension.
func CheckSeries(p prior.Series, dim int) error {
	levels := p.Levels
	if len(levels) == 1 {
		levels = slices.Repeat(levels, len(p.Axes))
	}
	switch {
	case len(p.Axes) == 0 || slices.Min(p.Axes) < 0 || slices.Max(p.Axes) >= dim:
		return errors.New("it must depend on some of the domain's axes")
	case p.Degree < 0 || p.Degree > space.MaxDegree:
		return fmt.Errorf("its degree is %d, but must be at most %d", p.Degree, space.MaxDegree)
	case levels == nil:
		return nil
	case len(levels) != len(p.Axes) || slices.Min(levels) < 0:
		return fmt.Errorf("level %v cannot be used: give one number, or one for each of its %d axes, and none below 0", p.Levels, len(p.Axes))
	case slices.Max(levels) > model.MaxLevel || regression.Dim(cmp.Or(p.Degree, 3), levels) > maxCoefficients:
		return fmt.Errorf("level %v is past the limit of %d coefficients, and level %d on an axis", p.Levels, maxCoefficients, model.MaxLevel)
	}
	return nil
}
