package solve

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// local solves the linearised equations within one cell.
type local struct {
	sizes, means []float64 // of the interior's slopes
	*factors
}

// factors depend on a cell's shape and slopes, and not on its place.
type factors struct {
	// The rows of inverse each cancel a unit residual of one constraint, and those of kernel leave them all alone.
	inverse, kernel dense.Matrix
	dependent       []float64 // a row of inverse whose constraint follows from the others, if any
	// loose is the derivative of the moments that are only minimised. It is empty if that vanishes.
	loose dense.Matrix
}

// measure records the size and the mean of a cell's slopes, and returns those that vary over it.
func (l *linearisation) measure(cell int, in inputs) (varying [][]float64) {
	p, loc, space := l.cells[cell].interior, &l.locals[cell], borrow()
	defer space.release()
	slopes, weighted := l.slopes(p, l.own(l.at, cell), in.using(space)), space.raw(p.size())
	both := make([]float64, 2*len(slopes))
	loc.sizes, loc.means = both[:len(slopes)], both[len(slopes):]
	for t, slope := range slopes {
		if !slices.ContainsFunc(slope, func(v float64) bool { return v != slope[0] }) {
			loc.sizes[t], loc.means[t] = math.Abs(slope[0]), slope[0]
			continue
		}
		vec.Mul(weighted, slope, p.root)
		if loc.sizes[t], loc.means[t] = math.Sqrt(squares(weighted)), vec.Dot(weighted, p.root); l.input(p.form.terms[t].Variable) >= 0 {
			continue
		}
		if varying == nil {
			varying = make([][]float64, len(slopes))
		}
		varying[t] = slices.Clone(slope)
	}
	return varying
}

// twins returns for each cell the first that has the same factors, since both are whole boxes of one shape with the same constant slopes.
func (l *linearisation) twins(varying [][][]float64) []int {
	type shape struct {
		degree int
		widths [3]uint64 // without the bits that rounding changes
	}
	twins, seen := make([]int, len(l.cells)), map[shape]int{}
	for i, k := range l.cells {
		if twins[i] = i; l.locals[i].factors != nil || varying[i] != nil || !k.whole {
			continue
		}
		key := shape{degree: k.degree}
		for a := range l.dim {
			key.widths[a] = (math.Float64bits(k.width(a)) + 16) >> 5
		}
		if first, ok := seen[key]; ok && l.sameSlopes(first, i) {
			twins[i] = first
		} else {
			seen[key] = i
		}
	}
	return twins
}

func (l *linearisation) sameSlopes(a, b int) bool {
	for i, t := range l.interior.terms {
		if l.input(t.Variable) < 0 && l.locals[a].means[i] != l.locals[b].means[i] {
			return false
		}
	}
	return true
}

// galerkin returns the derivatives of a cell's moments (columns) in its coefficients (rows).
func (l *linearisation) galerkin(cell int, varying [][]float64, space *scratch) dense.Matrix {
	k := l.cells[cell]
	out, terms := space.matrix(k.unknowns, l.States*k.basis), make([]product, 0, 16)
	for e := range l.States {
		moments := l.momentsIn(out, k, space)
		for state := range l.States {
			terms = terms[:0]
			for i, t := range l.interior.terms {
				switch {
				case t.row != e || t.Unknown != state:
				case varying != nil && varying[i] != nil:
					terms = append(terms, product{t.Order, k.inner.stretch(t.Order), varying[i]})
				default:
					terms = append(terms, product{t.Order, k.inner.stretch(t.Order) * l.locals[cell].means[i], nil})
				}
			}
			k.interior.addGalerkin(band(moments, state*k.basis, k.basis), terms)
		}
		for i, t := range l.interior.terms {
			if t.row == e && !l.isState(t.Variable) && l.input(t.Variable) < 0 {
				source := space.raw(k.interior.size())
				if vec.Fill(source, l.locals[cell].means[i]); varying != nil && varying[i] != nil {
					source = varying[i]
				}
				k.interior.addMoments(band(moments, l.slot(k, t.Variable).at, 1), single(source))
			}
		}
		l.putMoments(out, k, e, moments)
	}
	return out
}

// factorCell solves a cell's constraints.
func (l *linearisation) factorCell(cell int, varying [][]float64) *factors {
	k, f := l.cells[cell], &factors{}
	moments, constraints := l.States*k.basis, l.constraints(k)
	space := borrow()
	defer space.release()
	galerkin := l.galerkin(cell, varying, space)
	loose := columns(galerkin, constraints, moments-constraints)
	for i := 0; i < loose.Rows && loose.Cols > 0 && f.loose.Rows == 0; i++ {
		if squares(loose.Row(i)) != 0 {
			f.loose = loose.Clone()
		}
	}

	scales := space.raw(k.unknowns)
	for state, scale := range l.scale {
		vec.Fill(scales[state*k.basis:][:k.basis], scale)
	}
	for i := range l.sources {
		scales[moments+i] = l.multiplierScale(i)
	}
	a := space.rawMatrix(constraints, k.unknowns)
	dense.Transpose(a, columns(galerkin, 0, constraints))
	scaleColumns(a, scales)
	q, dependent := factorLQ(a, constraints, space), -1
	for e := range l.States {
		exact, _ := l.momentSpans(k, e)
		first := math.Sqrt(squares(a.Row(exact.at)))
		for i := exact.at; i < exact.at+exact.size; i++ {
			if math.Abs(a.At(i, i)) <= 1e-14*first {
				dependent = i
			}
			liftPivot(a, i, first)
		}
	}
	both := q.rows(k.unknowns, k.unknowns)
	f.inverse, f.kernel = band(both, 0, constraints), band(both, constraints, k.unknowns-constraints)
	dense.SolveLowerT(columns(a, 0, constraints), f.inverse)
	if scaleAll(f.inverse, -1); dependent >= 0 {
		f.dependent = f.inverse.Row(dependent)
	}
	if !k.whole && len(l.sources) == 0 && f.kernel.Rows > 0 {
		// On a cut cell the basis is far from orthogonal, which would spoil the normal equations.
		moments := space.matrix(f.kernel.Rows, k.unknowns)
		for state := range l.States {
			dense.Mul(columns(moments, state*k.basis, k.basis), columns(f.kernel, state*k.basis, k.basis), k.interior.mass)
		}
		factorLQ(moments, moments.Rows, space)
		for i := range moments.Rows {
			liftPivot(moments, i, 1)
		}
		dense.SolveLower(columns(moments, 0, moments.Rows), f.kernel)
	}
	scaleColumns(both, scales)
	return f
}
