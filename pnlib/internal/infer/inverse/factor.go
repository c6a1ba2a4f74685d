package inverse

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// factor is a root R of a linear model's posterior covariance, S·(I + A·Aᵀ)⁻¹·S. Here S holds the prior's
// deviations, and A = S·J/sd has a column for each reading. Whichever of A·Aᵀ and Aᵀ·A is smaller is factored.
type factor struct {
	*gram
	scale, sd []float64
	// With few readings, l·lᵀ = I + Aᵀ·A and R = S·(I − A·l⁻ᵀ·(l + I)⁻¹·Aᵀ).
	l       dense.Matrix
	shifted func() dense.Matrix
	// leverages returns the share of each reading that the fit follows.
	leverages func() []float64
}

func (g *gram) factor(ctx context.Context, scale, sd []float64) (*factor, error) {
	f := &factor{gram: g, scale: slices.Clone(scale), sd: sd, l: g.product(scale, sd)}
	f.shifted = sync.OnceValue(func() dense.Matrix {
		shifted := f.l.Clone()
		for i := range shifted.Rows {
			shifted.Row(i)[i]++
		}
		return shifted
	})
	if f.leverages = sync.OnceValue(f.findLeverages); f.l.Rows == 0 {
		return f, nil
	}
	for i := range f.l.Rows {
		f.l.Row(i)[i] += max(1, 1e-14*f.l.At(i, i))
	}
	return f, dense.Cholesky(ctx, f.l)
}

// factorFor returns the factor under some deviations, and keeps what it can of the mode's last.
func (m *mode) factorFor(ctx context.Context, scale, sd []float64) (f *factor, err error) {
	switch f = m.factor; {
	case f == nil || !f.of(m.jacobian) || !f.gives(scale, sd):
		f, err = newGram(m.jacobian, scale, sd, m.blocks.groups()).factor(ctx, scale, sd)
	case !slices.Equal(f.scale, scale) || !slices.Equal(f.sd, sd):
		f, err = f.factor(ctx, scale, sd)
	}
	if err == nil && !m.shared {
		m.factor = f
	}
	return f, err
}

// canonical reports whether a factor that is made afresh would have the very same numbers.
func (f *factor) canonical() bool {
	return f.dual && slices.Equal(f.scale, f.gram.scale) || !f.dual && slices.Equal(f.sd, f.gram.sd)
}

// solve overwrites a gradient with the covariance times it, and returns half their product.
func (f *factor) solve(b []float64) float64 {
	w := dense.Column(b)
	if !f.dual || f.l.Rows == 0 {
		f.rootT(w)
		defer f.root(w)
		return vec.Dot(b, b) / 2
	}
	f.project(dense.ScaleRows(w, f.scale), f.l, f.l)
	// In the squares of the result nothing cancels.
	seen := f.observe(w).Data
	defer dense.ScaleRows(w, f.scale)
	return (vec.Dot(b, b) + vec.Dot(seen, seen)) / 2
}

// root overwrites w with R·w.
func (f *factor) root(w dense.Matrix) dense.Matrix {
	if f.l.Rows > 0 && f.dual {
		f.project(w, f.shifted(), f.l)
	} else if f.l.Rows > 0 {
		dense.SolveLowerT(f.l, w)
	}
	return dense.ScaleRows(w, f.scale)
}

// rootT overwrites b with Rᵀ·b.
func (f *factor) rootT(b dense.Matrix) dense.Matrix {
	if dense.ScaleRows(b, f.scale); f.l.Rows > 0 && f.dual {
		f.project(b, f.l, f.shifted())
	} else if f.l.Rows > 0 {
		dense.SolveLower(f.l, b)
	}
	return b
}

// observe returns −Aᵀ·w.
func (f *factor) observe(w dense.Matrix) dense.Matrix {
	few := dense.New(len(f.sd), w.Cols)
	dense.SubProductT(few, f.jacobian, dense.ScaleRows(w.Clone(), f.scale))
	return dense.ScaleRows(few, reciprocals(f.sd))
}

func reciprocals(v []float64) []float64 {
	out := slices.Repeat([]float64{1}, len(v))
	vec.Div(out, out, v)
	return out
}

// project subtracts A·second⁻ᵀ·first⁻¹·Aᵀ·w from w.
func (f *factor) project(w, first, second dense.Matrix) {
	few := f.observe(w)
	dense.SolveLower(first, few)
	dense.SolveLowerT(second, few)
	back := dense.Product(f.jacobian, dense.ScaleRows(few, reciprocals(f.sd)))
	for i, scale := range f.scale {
		vec.Axpy(w.Row(i), scale, back.Row(i), w.Row(i))
	}
}

// learned returns n rows of A·l⁻ᵀ, from the given one on. Their squares are the shares of the prior's variance that the readings remove.
func (f *factor) learned(first, n int) dense.Matrix {
	whitening := dense.Identity(f.l.Rows)
	dense.SolveLowerT(f.l, whitening)
	dense.ScaleRows(whitening, reciprocals(f.sd))
	out := dense.Of(n, f.l.Rows, vec.Room(n*f.l.Rows))
	par.Ranges(n, 96, func(_, lo, hi int) {
		for j := 0; j < out.Cols; j += 32 { // the whitening is upper triangular
			end := min(j+32, out.Cols)
			dense.Mul(out.View(lo, j, hi-lo, end-j), f.jacobian.View(first+lo, 0, hi-lo, end), whitening.View(0, j, end, end-j))
		}
		dense.ScaleRows(out.View(lo, 0, hi-lo, out.Cols), f.scale[first+lo:first+hi])
	})
	return out
}

// logDet returns log det(I + A·Aᵀ).
func (f *factor) logDet() (sum float64) {
	for i := range f.l.Rows {
		sum += 2 * math.Log(f.l.At(i, i))
	}
	return sum
}

// shares returns each coordinate's posterior variance over its prior variance.
func (f *factor) shares() []float64 {
	shares := make([]float64, len(f.scale))
	if f.l.Rows > 0 && !f.dual {
		return dense.InverseDiagonal(f.l)
	}
	if f.l.Rows > 0 {
		learned := f.learned(0, len(shares))
		for i := range shares {
			shares[i] = vec.Dot(learned.Row(i), learned.Row(i))
		}
	}
	vec.Affine(shares, -1, shares, 1)
	return shares
}

// freedom returns the degrees of freedom of the fit, which is the sum of the leverages.
func (f *factor) freedom() float64 {
	if f.dual {
		return vec.Sum(f.leverages())
	}
	return float64(len(f.scale)) - vec.Sum(f.shares())
}

func (f *factor) findLeverages() (h []float64) {
	if f.dual {
		h = dense.InverseDiagonal(f.l)
		vec.Affine(h, -1, h, 1)
	} else {
		h = laplace.SquaredNorms(f.rootT(f.jacobian.Clone()))
		vec.Div(h, h, f.sd)
		vec.Div(h, h, f.sd)
	}
	for i := range h {
		h[i] = max(0, min(h[i], 1))
	}
	return h
}

// deviation returns the root mean square of v about its mean.
func deviation(v []float64) float64 {
	centred := make([]float64, len(v))
	vec.Affine(centred, 1, v, -vec.Sum(v)/float64(len(v)))
	return vec.RMS(centred)
}
