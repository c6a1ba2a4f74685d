package inverse

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// factor is a root R of a linear model's posterior covariance, S·(I + A·Aᵀ)⁻¹·S. Here S holds the prior's
// deviations, and A = S·J/sd has a column for each reading. Whichever of A·Aᵀ and Aᵀ·A is smaller is factored.
type factor struct {
	scale []float64
	l     dense.Matrix
	// With few readings, l·lᵀ = I + Aᵀ·A and R = S·(I − A·l⁻ᵀ·(l + I)⁻¹·Aᵀ).
	dual       bool
	a, shifted dense.Matrix
	// gram is the product that l factors, and share its factor under damping.
	gram  dense.Matrix
	share float64
	// jacobian and sd are what it was made from.
	jacobian, sd []float64
	// leverages returns the share of each reading that the fit follows.
	leverages func() []float64
}

func newFactor(ctx context.Context, jacobian dense.Matrix, scale, sd []float64) (*factor, error) {
	// The dual form loses digits to very wide priors, so small models keep to the other.
	f := &factor{scale: slices.Clone(scale), share: 1, jacobian: jacobian.Data, sd: sd, dual: len(sd) == 0 || len(scale) > max(len(sd), 100)}
	a := dense.New(len(scale), len(sd))
	for i := 0; i < len(scale) && len(sd) > 0; i++ {
		vec.Div(a.Row(i), jacobian.Row(i), sd)
		vec.Scale(a.Row(i), scale[i], a.Row(i))
	}
	f.a, f.leverages = a, sync.OnceValue(f.findLeverages)
	if f.dual {
		a = a.T()
	}
	if a.Rows == 0 {
		return f, nil
	}
	f.gram = dense.Gram(a)
	return f.finish(ctx)
}

// of reports whether the factor, which may be nil, was made from this very Jacobian and these deviations.
func (f *factor) of(jacobian dense.Matrix, scale, sd []float64) bool {
	return f != nil && len(f.jacobian) > 0 && len(jacobian.Data) > 0 && &f.jacobian[0] == &jacobian.Data[0] && slices.Equal(f.scale, scale) && slices.Equal(f.sd, sd)
}

// damped returns the factor for a prior whose precision is greater by 1 + damping. It serves for root and rootT alone.
func (f *factor) damped(ctx context.Context, damping float64) (*factor, error) {
	g := *f
	g.scale, g.share, g.jacobian = make([]float64, len(f.scale)), 1/(1+damping), nil
	if vec.Scale(g.scale, math.Sqrt(g.share), f.scale); f.gram.Rows == 0 {
		return &g, nil
	}
	return g.finish(ctx)
}

func (f *factor) finish(ctx context.Context) (*factor, error) {
	f.l = dense.New(f.gram.Rows, f.gram.Cols)
	vec.Scale(f.l.Data, f.share, f.gram.Data)
	for i := range f.l.Rows {
		f.l.Row(i)[i] += max(1, 1e-14*f.l.At(i, i))
	}
	if err := dense.Cholesky(ctx, f.l); err != nil {
		return nil, err
	}
	if f.dual {
		f.shifted = f.l.Clone()
		for i := range f.l.Rows {
			f.shifted.Row(i)[i]++
		}
	}
	return f, nil
}

// root overwrites w with R·w.
func (f *factor) root(w dense.Matrix) dense.Matrix {
	if f.l.Rows > 0 && f.dual {
		f.project(w, f.shifted, f.l)
	} else if f.l.Rows > 0 {
		dense.SolveLowerT(f.l, w)
	}
	return dense.ScaleRows(w, f.scale)
}

// rootT overwrites b with Rᵀ·b.
func (f *factor) rootT(b dense.Matrix) dense.Matrix {
	if dense.ScaleRows(b, f.scale); f.l.Rows > 0 && f.dual {
		f.project(b, f.l, f.shifted)
	} else if f.l.Rows > 0 {
		dense.SolveLower(f.l, b)
	}
	return b
}

// project subtracts A·second⁻ᵀ·first⁻¹·Aᵀ·w from w.
func (f *factor) project(w, first, second dense.Matrix) {
	few := dense.New(f.a.Cols, w.Cols)
	dense.SubProductT(few, f.a, w)
	dense.SolveLower(first, few)
	dense.SolveLowerT(second, few)
	vec.Scale(few.Data, -f.share, few.Data)
	dense.SubProduct(w, f.a, few)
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
		whitened := f.a.T()
		dense.SolveLower(f.l, whitened)
		dense.SumProducts(shares, whitened, whitened)
	}
	vec.Affine(shares, -1, shares, 1)
	return shares
}

func (f *factor) findLeverages() (h []float64) {
	if f.dual {
		h = dense.InverseDiagonal(f.l)
		vec.Affine(h, -1, h, 1)
	} else {
		whitened := f.a.Clone()
		dense.SolveLower(f.l, whitened)
		h = columnSquares(whitened)
	}
	for i := range h {
		h[i] = max(0, min(h[i], 1))
	}
	return h
}

// columnSquares returns the squared norm of each column.
func columnSquares(m dense.Matrix) []float64 {
	squares := make([]float64, m.Cols)
	if m.Rows > 0 {
		dense.SumProducts(squares, m, m)
	}
	return squares
}

// deviation returns the root mean square of v about its mean.
func deviation(v []float64) float64 {
	centred := make([]float64, len(v))
	vec.Affine(centred, 1, v, -vec.Sum(v)/float64(len(v)))
	return vec.RMS(centred)
}
