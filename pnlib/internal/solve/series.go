package solve

import (
	"cmp"
	"math"
	"math/cmplx"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
)

// Solutions of Poisson's equation are singular at a corner, and continue to a singularity within a round hole.
// The harmonic series about such a point, added over the whole domain, leaves the polynomials a smooth function and
// spares the cells that would close in on it. Being harmonic and smooth across faces, it enters only the conditions.

// series is the real and imaginary parts of the first powers of w^exponent, where w = (z − centre)·scale, and then about a hole log |w|.
type series struct {
	centre, scale complex128
	exponent      float64 // −1 about a hole, on whose edge |w| = 1
	powers        int
}

func (e series) size() int {
	if e.exponent < 0 {
		return 2*e.powers + 1
	}
	return 2 * e.powers
}

// expansion is a list of series, whose coefficients follow those of the cells.
type expansion []series

func (all expansion) size() (n int) {
	for _, e := range all {
		n += e.size()
	}
	return n
}

// tabulate returns a derivative of the functions (rows) at points.
func (all expansion) tabulate(order expr.Index, x [][]float64, space *scratch) dense.Matrix {
	table, at := space.rawMatrix(all.size(), len(x[0])), 0
	for _, e := range all {
		e.tabulate(band(table, at, e.size()), order, x)
		at += e.size()
	}
	return table
}

func (e series) tabulate(table dense.Matrix, order expr.Index, x [][]float64) {
	// A derivative of the power λ is a falling factorial of λ times that power over (z − centre)^order, and i for each one along y.
	var factorials [mostPowers + 1]float64
	for k := range e.powers + 1 {
		factorials[k] = 1
		for j := range order.Order() {
			if k > 0 || j > 0 {
				factorials[k] *= float64(k)*e.exponent - float64(j)
			}
		}
	}
	for i := range table.Cols {
		w, times := (complex(x[0][i], x[1][i])-e.centre)*e.scale, order.Order()
		square := real(w)*real(w) + imag(w)*imag(w)
		// Well within a hole only a figure's grid may ask. At a corner a derivative is 0, or else unbounded and taken nearby.
		apex := e.exponent > 0 && square < 1e-20
		if apex {
			w, square = 1e-4, 1e-8
		} else if e.exponent < 0 && square < 0.5 {
			w, square = 1, 1
		}
		base, term := complex(real(w)/square, -imag(w)/square), [4]complex128{1, 1i, -1, -1i}[order[1]%4]
		for range times {
			term *= e.scale * base
		}
		switch {
		case e.exponent > 0:
			base = cmplx.Rect(math.Exp(e.exponent*math.Log(square)/2), e.exponent*cmplx.Phase(w))
		case times == 0:
			table.Set(2*e.powers, i, math.Log(square)/2)
		default:
			table.Set(2*e.powers, i, factorials[0]*real(term))
		}
		for k := 1; k <= e.powers; k++ {
			if term *= base; apex && float64(k)*e.exponent > float64(times)+1e-9 {
				term = 0
			}
			table.Data[(2*k-2)*table.Stride+i], table.Data[(2*k-1)*table.Stride+i] = factorials[k]*real(term), factorials[k]*imag(term)
		}
	}
}

// add adds a derivative of the sum with the coefficients a to values at points.
func (all expansion) add(values, a []float64, order expr.Index, x [][]float64) {
	if len(all) == 0 || squares(a) == 0 {
		return
	}
	space := borrow()
	defer space.release()
	for lo := 0; lo < len(values); lo += pointsAtOnce {
		hi := min(lo+pointsAtOnce, len(values))
		space.reset()
		dense.MulAdd(single(values[lo:hi]), single(a), all.tabulate(order, [][]float64{x[0][lo:hi], x[1][lo:hi]}, space))
	}
}

// mostPowers bounds a series, and mostSeries an expansion, whose functions each cost a solve.
const mostPowers, mostSeries = 9, 8

// smoothPower is the power of the distance from which polynomials converge fast enough.
const smoothPower = 2.9

// expand gives Poisson's equation its series. Problems with inputs get none, since their derivatives would need them too.
func (s *system) expand() {
	if len(s.Inputs) > 0 || !s.poisson() {
		return
	}
	diameter := math.Hypot(s.bounds.width(0), s.bounds.width(1))
	if len(s.Domain.Discs) <= mostSeries {
		for _, hole := range s.Domain.Discs {
			s.expansion = append(s.expansion, series{complex(hole.Centre[0], hole.Centre[1]), complex(1/hole.Radius, 0), -1, mostPowers})
		}
	}
	strongest := make([]int, len(s.corners))
	for i := range strongest {
		strongest[i] = i
	}
	slices.SortStableFunc(strongest, func(a, b int) int { return cmp.Compare(s.corners[a].exponent, s.corners[b].exponent) })
	for _, i := range strongest {
		c, at := &s.corners[i], s.Domain.Corners()[i]
		centre, inwards := complex(c.at[0], c.at[1]), cmplx.Rect(1, at.From+at.Angle/2)
		// Whole powers are polynomials. The others are cut along the outer bisector, which must not meet the domain again.
		powers := min(int(smoothPower/c.exponent), mostPowers)
		far := centre - inwards*complex(diameter, 0)
		if powers == 0 || math.Abs(c.exponent-math.Round(c.exponent)) < 0.01 || len(s.expansion) == mostSeries ||
			s.Domain.Reenters(c.at, [2]float64{real(far), imag(far)}) || s.disagree(c) {
			continue
		}
		s.expansion = append(s.expansion, series{centre, cmplx.Conj(inwards) / complex(diameter, 0), c.exponent, powers})
		c.expanded, c.exponent = c.singular(), min(c.exponent*float64(powers+1), 2)
	}
}

// poisson reports whether the problem is a·Δu = f in a plane, with the value or the normal derivative given on each side.
func (s *system) poisson() bool {
	terms := s.interior.terms
	if s.dim != 2 || s.Domain.Time || s.Periodic != [3]bool{} || len(s.Interfaces) > 0 || !s.interior.affine || len(terms) != 2 ||
		slices.ContainsFunc(terms, func(t term) bool { return t.Order[0] != 2 && t.Order[1] != 2 || t.Order.Order() != 2 }) ||
		!expr.Sub(terms[0].slope, terms[1].slope).IsZero() {
		return false
	}
	for i, f := range s.sides {
		if f == nil || len(f.exprs) != 1 || !f.affine {
			return false
		}
		e, normal := f.exprs[0], s.Domain.Sides[i].Normal
		across := expr.Sub(expr.Mul(e.Partial(expr.Index{1}), normal[1]), expr.Mul(e.Partial(expr.Index{0, 1}), normal[0]))
		if e.Order() > 1 || e.Order() == 1 && (!across.IsZero() || !e.Partial(expr.Index{}).IsZero()) {
			return false
		}
	}
	return true
}

// disagree reports whether the values on a corner's two sides differ there, which no power can follow.
func (s *system) disagree(c *corner) bool {
	var values [2]float64
	for i, side := range c.sides {
		f := s.sides[side]
		if f.exprs[0].Order() > 0 {
			return false
		}
		if !f.homogeneous {
			values[i] = expr.Eval([][]float64{c.at[:1], c.at[1:]}, expr.Div(f.exprs[0].Substitute(expr.Const(0)), f.terms[0].slope))[0][0]
		}
	}
	return math.Abs(values[0]-values[1]) > 1e-9*math.Abs(values[0]+values[1])+1e-300
}

// graded halves a box until each part is small beside its distance from the singularities.
func (all expansion) graded(b box, visit func(box)) {
	width := max(b.width(0), b.width(1))
	if !slices.ContainsFunc(all, func(e series) bool {
		reach := 1 / cmplx.Abs(e.scale)
		if e.exponent > 0 {
			reach *= 1e-6
		}
		return width > 1.5*max(reach, b.distance(&[3]float64{real(e.centre), imag(e.centre)}))
	}) {
		visit(b)
		return
	}
	axis := 0
	if b.width(1) > b.width(0) {
		axis = 1
	}
	lower, upper := b.cut(axis, b.middle(axis))
	all.graded(lower, visit)
	all.graded(upper, visit)
}
