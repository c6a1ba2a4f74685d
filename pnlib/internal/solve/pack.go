package solve

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Pack returns the solution as plain arrays.
//
// "cells" has a row for each cell: its degree, then the lower and upper corners
// of the box on which its polynomials live, then those of the box that it was
// clipped from. "coefficients" is one row that holds, cell by cell and state by
// state, the coefficients of products of the Legendre polynomials √(2k+1)·P_k on
// the first box, by total degree and then by falling powers of x and of y. A
// cell's coefficients end with one multiplier for each row of "sources", if any.
// "series", if present, has a row for each harmonic series that is added to the
// polynomials: the two parts of its centre and of its scale, its exponent and
// its number of powers. Their coefficients follow those of the last cell.
// "points", if present, has the points an axis from which each cell's quadrature was made, or 0.
// "error_cells" and "error_coefficients" hold the estimated error likewise,
// and "error_rounding" a floor of the error bar for each state.
// Problems with null functions add these under "null1_", "null2_" and so on.
func (s *Solution) Pack() map[string]dense.Matrix {
	arrays := map[string]dense.Matrix{"goal": single([]float64{s.goal.accuracy, s.goal.relative})}
	add := func(prefix string, m *layout, c []float64) {
		dim := s.system.dim
		cells, points := dense.New(len(m.cells), 1+4*dim), dense.New(1, len(m.cells))
		for i, k := range m.cells {
			if points.Data[i] = float64(k.clipped.points); k.clipped.points > 0 {
				arrays[prefix+"points"] = points
			}
			copy(cells.Row(i), slices.Concat([]float64{float64(k.degree)}, k.inner.lo[:dim], k.inner.hi[:dim], k.lo[:dim], k.hi[:dim]))
		}
		if arrays[prefix+"cells"], arrays[prefix+"coefficients"] = cells, single(c); len(m.series) > 0 {
			arrays[prefix+"series"] = m.series.pack()
		}
	}
	add("", s.whole, s.c)
	if e := s.estimate(); e.c != nil {
		add("error_", e.layout, e.c)
		arrays["error_rounding"] = single(e.floor)
	}
	for i, p := range s.system.pins {
		p.null[0].Leaves(func(leaf expr.Field, _ expr.Index) {
			if f, ok := leaf.(*field); ok {
				add(nullPrefix(i), f.layout, f.c)
			}
		})
		bordered := 0.0
		if slices.ContainsFunc(s.system.sources, func(source []*expr.Expr) bool { return source[0] == p.null[0] }) {
			bordered = 1
		}
		arrays[nullPrefix(i)+"pin"] = single([]float64{p.at[0], p.at[1], p.at[2], float64(p.state), bordered})
	}
	return arrays
}

// Pack returns a row of coefficients for the solution that the ensemble came from, and then one for each member.
func (e *Ensemble) Pack() dense.Matrix {
	return dense.Of(1+e.c.Rows, e.c.Cols, slices.Concat(e.from.c, e.c.Data))
}

// UnpackEnsemble is the reverse of Ensemble.Pack. It returns nil unless the rows are in this solution's basis.
func (s *Solution) UnpackEnsemble(thetas, rows dense.Matrix) *Ensemble {
	if rows.Rows != 1+thetas.Cols || !slices.Equal(rows.Row(0), s.c) {
		return nil
	}
	return &Ensemble{s, thetas, band(rows, 1, thetas.Cols)}
}

func (all expansion) pack() dense.Matrix {
	table := dense.New(len(all), 6)
	for i, e := range all {
		copy(table.Row(i), []float64{real(e.centre), imag(e.centre), real(e.scale), imag(e.scale), e.exponent, float64(e.powers)})
	}
	return table
}

func unpackExpansion(table dense.Matrix) (all expansion, ok bool) {
	for i := range table.Rows {
		row := table.Row(i)
		if len(row) != 6 || !vec.Finite(row...) || row[5] < 0 || row[5] > mostPowers {
			return nil, false
		}
		all = append(all, series{complex(row[0], row[1]), complex(row[2], row[3]), row[4], int(row[5])})
	}
	return all, true
}

func nullPrefix(i int) string { return "null" + strconv.Itoa(i+1) + "_" }

var errDamaged = errors.New("the saved solution does not fit its problem")

// Unpack is the reverse of Pack. θ includes the entries of any null functions.
func Unpack(p *Problem, theta []float64, arrays map[string]dense.Matrix) (*Solution, error) {
	s, err := newSystem(p, closure{})
	for i := 0; err == nil && arrays[nullPrefix(i)+"pin"].Rows > 0; i++ {
		s, err = s.unpackPin(p, arrays, nullPrefix(i))
	}
	if err != nil {
		return nil, err
	}
	return s.unpack(theta, arrays, nil)
}

// Restored returns the solution as Unpack gives it, to the last digit.
func (s *Solution) Restored(p *Problem, theta []float64) (*Solution, error) {
	if s.system.dim < 3 && (s.system.Domain.Inside != nil || len(s.whole.series) > 0) || s.system.marching || s.Open() > 0 {
		return Unpack(p, theta, s.Pack())
	}
	// A solid's cells are dear to cut. Like those of a box, they do not depend on how they came about.
	return s.system.unpack(theta, s.Pack(), map[string][]*cell{"": s.whole.cells, "error_": s.estimate().cells})
}

func (s *system) unpack(theta []float64, arrays map[string]dense.Matrix, known map[string][]*cell) (*Solution, error) {
	whole, c, err := s.unpackLayout(arrays, "", known[""])
	if g := arrays["goal"]; err != nil || len(theta) != s.parameters() || g.Rows != 1 || g.Cols != 2 {
		return nil, errDamaged
	}
	r := &run{system: s, ctx: context.Background(), in: inputs{theta: dense.Column(slices.Clone(theta))}, goal: goal{arrays["goal"].At(0, 0), arrays["goal"].At(0, 1)}, strictness: 1}
	if known == nil {
		s.expansion = whole.series
	}
	solution := r.solution(s.slice(whole.cells, c))
	if arrays["error_cells"].Rows > 0 {
		e := &estimate{floor: arrays["error_rounding"].Data}
		if e.layout, e.c, err = s.unpackLayout(arrays, "error_", known["error_"]); err != nil || len(e.floor) != s.States {
			return nil, errDamaged
		}
		solution.estimate = func() *estimate { return e }
	}
	return solution.memoise(), nil
}

// slice parts cells and their coefficients into the pieces of a march.
func (s *system) slice(cells []*cell, c []float64) (pieces []*piece) {
	previous := &piece{}
	for len(cells) > 0 {
		count := 1
		for count < len(cells) && (!s.marching || cells[count].lo[s.dim-1] == cells[0].lo[s.dim-1]) {
			count++
		}
		p := &piece{slab: s.newSlab(cells[:count], previous.slab, nil)}
		if previous.slab != nil {
			p.previous = previous
		}
		p.c, c, cells = c[:p.size], c[p.size:], cells[count:]
		pieces, previous = append(pieces, p), p
	}
	return pieces
}

// unpackPin returns the system with one more pin.
func (s *system) unpackPin(p *Problem, arrays map[string]dense.Matrix, prefix string) (*system, error) {
	row := arrays[prefix+"pin"].Row(0)
	m, c, err := s.unpackLayout(arrays, prefix, nil)
	if err != nil || len(row) != 5 || !(row[3] >= 0 && row[3] < float64(s.States)) {
		return nil, errDamaged
	}
	next := s.closed(&nullity{OpenError: &OpenError{Null: m.functions(s, c)}, state: int(row[3]), peak: [3]float64(row)})
	if row[4] == 0 {
		next.sources = s.sources
	}
	return newSystem(p, next)
}

func (s *system) unpackLayout(arrays map[string]dense.Matrix, prefix string, cells []*cell) (*layout, []float64, error) {
	table, c := arrays[prefix+"cells"], arrays[prefix+"coefficients"]
	if table.Rows == 0 || table.Cols != 1+4*s.dim || c.Rows != 1 {
		return nil, nil, errDamaged
	}
	series, ok := unpackExpansion(arrays[prefix+"series"])
	if !ok || len(series) > 0 && (s.dim != 2 || s.States != 1 || s.marching) {
		return nil, nil, errDamaged
	}
	outlines, size := make([]outline, table.Rows), series.size()
	for i := range outlines {
		row := table.Row(i)
		o := outline{box: newBox(row[1+2*s.dim:][:s.dim], row[1+3*s.dim:]), degree: int(row[0])}
		for a := range s.dim {
			if !(o.width(a) > 0 && o.lo[a] >= s.bounds.lo[a] && o.hi[a] <= s.bounds.hi[a]) {
				return nil, nil, errDamaged
			}
		}
		if o.degree < max(3, slices.Max(s.orders)) || o.degree > maxDegree || math.IsNaN(row[0]) {
			return nil, nil, errDamaged
		}
		outlines[i], size = o, size+s.States*basisSize(s.dim, o.degree)+len(s.sources)
	}
	if size != c.Cols {
		return nil, nil, errDamaged
	}
	coefficients := slices.Clone(c.Row(0))
	if cells == nil {
		cells = s.build(outlines, s.reclip(outlines, arrays[prefix+"points"].Data))
	}
	if len(cells) != len(outlines) {
		return nil, nil, errDamaged
	}
	m := newLayout(cells, series, func(k *cell) box { return k.inner })
	for i, k := range cells {
		// Another release may bound a cut cell otherwise. The polynomials are then fitted anew.
		if saved := newBox(table.Row(i)[1:][:s.dim], table.Row(i)[1+s.dim:][:s.dim]); saved != k.inner {
			basis, values := tabulate(k.degree, expr.Index{}, saved.reference(k.interior.x), nil), make([]float64, k.interior.size())
			for state := range s.States {
				own := m.own(coefficients, i)[state*k.basis:][:k.basis]
				dense.Mul(single(values), single(own), basis)
				k.project(own, values)
			}
		}
	}
	return &m, coefficients, nil
}

// reclip returns cells that hold only their rules. A cell may have kept the rule of a lower degree, on whose nodes its error bar depends.
func (s *system) reclip(outlines []outline, points []float64) (cells []*cell) {
	for i, n := range points[:min(len(points), len(outlines))] {
		if b := outlines[i].box; n >= 1 && n <= float64(s.clipPoints(b, maxDegree+2)+1) {
			cells = append(cells, &cell{outline: outline{box: b}, clipped: clipped{s.clip(b, int(n)), int(n)}})
		}
	}
	return cells
}
