package sobolev

import (
	"context"
	"fmt"
	"math"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// MaxDim is the greatest dimension of a space whose dense matrices are formed.
const MaxDim = 5000

// U is the unknown itself, as an expression.
var U = expr.Jet(expr.Index{})

// Gauge measures many functions of one space in one norm. It is safe for concurrent use.
type Gauge struct {
	Norm
	Model *model.Model
	// Gram holds the inner products of the basis, unless the norm is Sup.
	Gram dense.Matrix
	// Points are where the sup norm looks.
	Points [][]float64

	of     *expr.Expr
	mesh   *mesh
	design *space.Design
}

// Cells returns a model's cells, no fewer on any axis than a number given for each dimension, and Gauss points for them.
func Cells(m *model.Model, fewest ...int) (cells []int, points int) {
	splines, local := m.Family.(model.Splines)
	least, points := fewest[m.Dim()-1], splines.Degree+1
	if !local {
		points = 7
		if m.Dim() > 1 {
			least /= 2
		}
	} else if m.Domain.Inside != nil && m.Dim() < 3 {
		points++
	}
	for _, level := range m.Levels {
		cells = append(cells, max(1<<level, least))
	}
	return cells, points
}

// CheckSize returns an error if a model is too large for dense matrices.
func CheckSize(m *model.Model) error {
	if n := m.Space.Dim(); n > MaxDim {
		return fmt.Errorf("this needs a dense matrix on a space of dimension %d (level %v), and the limit is %d: lower the level", n, m.Levels, MaxDim)
	}
	return nil
}

// NewGauge prepares to measure a linear expression, such as U, of the functions
// ω^r·Σ θ_k ψ_k. With fine set, its quadrature also resolves a rough truth.
func NewGauge(m *model.Model, of *expr.Expr, n Norm, fine bool) (*Gauge, error) {
	g := &Gauge{Norm: n, Model: m, of: of}
	if n.Sup {
		cells, _ := Cells(m, 64, 12, 4)
		for a := range cells {
			cells[a] *= []int{8, 4, 3}[m.Dim()-1]
		}
		g.Points = grid(m.Domain, cells)
		g.design = m.Linearise(of, m.Lift).At(g.Points, nil)
		return g, nil
	}
	if err := CheckSize(m); err != nil {
		return nil, err
	}
	if err := n.admits(of.Substitute(m.Space.Function(make([]float64, m.Space.Dim())))); err != nil {
		return nil, err
	}
	cells, points := Cells(m, 16, 4, 2)
	if fine {
		cells, points = Cells(m, 1024, 64, 8)
		points++
	} else if n.fraction() > 0 {
		cells, points = Cells(m, 512, 32, 8)
	}
	// The seminorm takes a function as linear within a cell, which the space's finest ones are not.
	if n.fraction() > 0 && cells[0] == 1<<m.Levels[0] && product(cells)<<m.Dim()*m.Space.Size() <= 1e7 {
		for a := range cells {
			cells[a] *= 2
		}
	}
	g.mesh = newMesh(m.Domain, n, cells, points)
	form := m.Space.NewForm()
	for _, t := range g.mesh.terms {
		AddSquares(form, g.derivative(t), g.mesh.X, g.mesh.W, g.mesh.weight(t))
	}
	g.Gram = form.Matrix()
	for _, t := range g.mesh.terms {
		if t.fractional {
			c := g.cellIntegrals(t)
			vec.Axpy(g.Gram.Data, -t.count, dense.Product(c, g.mesh.windows.times(c.T())).Data, g.Gram.Data)
		}
	}
	if model.NotFinite(g.Gram.Data) >= 0 {
		return nil, fmt.Errorf("the space's functions have no finite H^%g norm", n.S)
	}
	return g, nil
}

func (g *Gauge) derivative(t term) model.Linear {
	return g.Model.Linearise(g.of.D(t.order), g.Model.Lift)
}

// chunk is the number of nodes whose local functions are held at once.
func chunk(s *space.Space) int { return max(256, 1<<17/s.Local()) }

// AddSquares adds factor·Σ w_i·l[h](x_i)² to a form in h.
func AddSquares(form *space.Form, l model.Linear, x [][]float64, w []float64, factor float64) {
	roots := make([]float64, len(w))
	vec.Scale(roots, factor, w)
	vec.Sqrt(roots, roots)
	for lo, size := 0, chunk(form.Space()); lo < len(w); lo += size {
		hi := min(lo+size, len(w))
		l.At(space.Slice(x, lo, hi), roots[lo:hi]).AddSquares(form)
	}
	form.Mirror()
}

// Sums returns Σ z_i·l[ψ](x_i) for each basis function ψ.
func Sums(s *space.Space, l model.Linear, x [][]float64, z []float64) []float64 {
	c := dense.New(s.Size(), 1)
	for lo, size := 0, chunk(s); lo < len(z); lo += size {
		hi := min(lo+size, len(z))
		l.At(space.Slice(x, lo, hi), z[lo:hi]).AddSum(c.Data)
	}
	return s.Reduce(c).Data
}

// cellIntegrals returns the integral of a term of each basis function (rows) over each cell.
func (g *Gauge) cellIntegrals(t term) dense.Matrix {
	m, l := g.mesh, g.derivative(t)
	c, runs := dense.New(len(m.windows.perCell), g.Model.Space.Size()), make([][][2]int, len(m.windows.perCell))
	for lo, hi := 0, 0; lo < len(m.cell); lo = hi {
		for hi < len(m.cell) && m.cell[hi] == m.cell[lo] {
			hi++
		}
		runs[m.cell[lo]] = append(runs[m.cell[lo]], [2]int{lo, hi})
	}
	par.For(len(runs), func(_, cell int) {
		for _, r := range runs[cell] {
			l.At(space.Slice(m.X, r[0], r[1]), m.W[r[0]:r[1]]).AddSum(c.Row(cell))
		}
	})
	return g.Model.Space.Reduce(c.T())
}

// Values returns, for the sup norm, each column's function at the Points.
func (g *Gauge) Values(theta dense.Matrix) dense.Matrix {
	return g.design.Times(g.Model.Space.Expand(theta))
}

// Norms returns the norm of each column's function.
func (g *Gauge) Norms(theta dense.Matrix) []float64 { return (&Target{Gauge: g}).Distances(theta) }

// Around returns the distance of each column's function from the one with the coefficients centre.
func (g *Gauge) Around(centre []float64, theta dense.Matrix) []float64 {
	theta = theta.Clone()
	for k, v := range centre {
		vec.Affine(theta.Row(k), 1, theta.Row(k), -v)
	}
	return g.Norms(theta)
}

// Solve overwrites b with (L·Lᵀ)⁻¹b.
func Solve(l, b dense.Matrix) {
	dense.SolveLower(l, b)
	dense.SolveLowerT(l, b)
}

// Factor returns the Cholesky factor of a semidefinite form of the given order
// of derivatives, after adding the least ridge that lets it succeed. A curved
// domain needs one, since some of the box's splines lie outside it.
func Factor(ctx context.Context, a dense.Matrix, levels []int, order float64) (l dense.Matrix, err error) {
	size, growth := math.SmallestNonzeroFloat64*1e30, make([]float64, len(levels))
	for i, j := range levels {
		growth[i] = math.Pow(4, float64(j)*order)
		size = max(size, a.At(i, i)/growth[i])
	}
	for share := 1e-12; share < 1e-5; share *= 30 {
		l = a.Clone()
		for i, g := range growth {
			l.Row(i)[i] += share * size * g
		}
		if err = dense.Cholesky(ctx, l); err == nil || ctx.Err() != nil {
			return l, err
		}
	}
	return l, fmt.Errorf("a Gram matrix of dimension %d is lost in rounding: lower the level: %w", a.Rows, err)
}
