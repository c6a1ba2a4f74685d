package solve

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// linearisation is the factorised derivative of a slab's residual in its coefficients.
type linearisation struct {
	*slab
	at          []float64 // the coefficients
	scale       []float64 // by state
	blank       bool      // the states vanish, so their scales are arbitrary
	energy      []float64 // by equation
	multipliers []float64 // the share of an equation that a unit of each takes
	locals      []local
	groups      []group
	layers      []float64 // by link: the largest wavenumber along its normal
	weights     []float64 // by row of the residual
	ties        []tie
	squares     leastSquares
	kernels     []span // by cell, among the unknowns of the least-squares problem
	free        int    // their number
}

// local solves the equations within one cell.
type local struct {
	sizes, means []float64 // of the interior's slopes
	// The rows of inverse each cancel a unit residual of one constraint, and those of kernel leave them all alone.
	inverse, kernel dense.Matrix
	dependent       []float64 // a row of inverse whose constraint follows from the others, if any
}

// tie is the derivative of some minimised rows in the coefficients (rows) of one cell.
type tie struct {
	span
	cell    int
	earlier bool
	matrix  dense.Matrix
}

var errUndefined = errors.New("the equations are not defined")

// linearise takes the states' scales from c if scale is nil.
func (m *slab) linearise(ctx context.Context, c, before []float64, in inputs, scale []float64) (*linearisation, error) {
	l := &linearisation{slab: m, at: c, scale: scale, locals: make([]local, len(m.cells)), layers: make([]float64, len(m.links)),
		weights: make([]float64, m.length), ties: make([]tie, len(m.cells), len(m.cells)+2*len(m.links)),
		groups: make([]group, 0, m.States*(len(m.cells)+2*len(m.links)))}
	slopes, known := make([][][]float64, len(m.cells)), l.inherit(in.known)
	each(len(m.cells), m.work, func(i int) {
		if known[i] {
			return
		}
		p, space := m.cells[i].interior, borrow()
		defer space.release()
		slopes[i] = m.slopesIn(nil, p, m.own(c, i), in.using(space))
		l.locals[i].sizes, l.locals[i].means = p.sizes(slopes[i], space), make([]float64, len(slopes[i]))
		for t, slope := range slopes[i] {
			l.locals[i].means[t] = vec.Dot(slope, p.test.Row(0)) / vec.Sum(p.test.Row(0))
		}
	})
	for i := range m.cells {
		if !finite(vec.Sum(l.locals[i].sizes)) {
			return nil, errUndefined
		}
	}
	l.balance(c)
	each(len(m.cells), m.work*m.cells[0].basis, func(i int) {
		if !known[i] && ctx.Err() == nil {
			l.factorCell(i, slopes[i])
		}
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for i := range m.cells {
		l.cellGroups(i)
	}
	for i := range m.links {
		if !l.tieLink(i, c, before, in) {
			return nil, errUndefined
		}
	}
	for _, g := range l.groups {
		vec.Fill(l.weights[g.at:][:g.size], g.weight)
	}
	return l, l.factor(ctx)
}

// factor factorises the least-squares problem in the cells' kernels.
func (l *linearisation) factor(ctx context.Context) error {
	l.kernels = make([]span, len(l.cells))
	for i := range l.cells {
		l.kernels[i] = span{l.free, l.locals[i].kernel.Rows}
		l.free += l.kernels[i].size
	}
	if l.free == 0 {
		return nil
	}
	var space *scratch
	wide := l.space() > 1 && len(l.cells) > 2
	if !wide {
		space = borrow()
		defer space.release()
	}
	blocks := l.blocks(space)
	if wide {
		if n := l.factorNormal(ctx, blocks); n != nil {
			l.squares = n
			return nil
		}
	}
	f, err := factorBlocks(ctx, l.kernels, blocks, l.length)
	l.squares = f
	return err
}

// inherit takes over the factors of the cells that another linearisation shares, and says which those are.
func (l *linearisation) inherit(from *linearisation) []bool {
	known := make([]bool, len(l.cells))
	if from == nil {
		return known
	}
	for i, k := range l.cells {
		if j := from.tree.nearest(k.centre()); from.cells[j] == k {
			known[i], l.locals[i], l.ties[i] = true, from.locals[j], from.ties[j]
			l.ties[i].cell, l.ties[i].at = i, l.ties[i].at-from.rows[j].at+l.rows[i].at
		}
	}
	return known
}

// factorCell solves a cell's constraints, and ties its other moments.
func (l *linearisation) factorCell(cell int, slopes [][]float64) {
	k, loc := l.cells[cell], &l.locals[cell]
	moments, constraints := l.States*k.basis, l.constraints(k)
	space := borrow()
	defer space.release()
	galerkin := space.matrix(k.unknowns, moments)
	l.addGalerkin(galerkin, k, slopes)
	l.ties[cell] = tie{span: span{l.rows[cell].at + constraints, moments - constraints}, cell: cell,
		matrix: dense.New(k.unknowns, moments-constraints)}
	assign(l.ties[cell].matrix, columns(galerkin, constraints, moments-constraints))

	scales := space.raw(k.unknowns)
	for state, scale := range l.scale {
		vec.Fill(scales[state*k.basis:][:k.basis], scale)
	}
	for i := range l.sources {
		scales[moments+i] = l.multiplierScale(i)
	}
	a := dense.Of(constraints, k.unknowns, space.raw(constraints*k.unknowns))
	for j, scale := range scales {
		for i, v := range galerkin.Row(j)[:constraints] {
			a.Data[i*a.Stride+j] = scale * v
		}
	}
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
	loc.inverse, loc.kernel = band(both, 0, constraints), band(both, constraints, k.unknowns-constraints)
	dense.SolveLowerT(columns(a, 0, constraints), loc.inverse)
	if scaleAll(loc.inverse, -1); dependent >= 0 {
		loc.dependent = loc.inverse.Row(dependent)
	}
	if !k.whole && len(l.sources) == 0 && loc.kernel.Rows > 0 {
		// On a cut cell the basis is far from orthogonal, which would spoil the normal equations.
		moments := space.matrix(loc.kernel.Rows, k.unknowns)
		for state := range l.States {
			dense.Mul(columns(moments, state*k.basis, k.basis), columns(loc.kernel, state*k.basis, k.basis), k.interior.mass)
		}
		factorLQ(moments, moments.Rows, space)
		for i := range moments.Rows {
			liftPivot(moments, i, 1)
		}
		dense.SolveLower(columns(moments, 0, moments.Rows), loc.kernel)
	}
	scaleColumns(both, scales)
}

// addGalerkin adds the derivatives of a cell's moments (columns) in its coefficients (rows). It spoils the list of slopes.
func (s *system) addGalerkin(out dense.Matrix, k *cell, slopes [][]float64) {
	p, space := k.interior, borrow()
	defer space.release()
	for e := range s.States {
		exact, loose := s.momentSpans(k, e)
		varying := false
		for i, t := range p.form.terms {
			switch {
			case t.row != e || s.input(t.Variable) >= 0:
			case (k.whole || s.extrudes()) && s.isState(t.Variable) && !slices.ContainsFunc(slopes[i], func(v float64) bool { return v != slopes[i][0] }):
				// Cells with the same nodes share the moments of a term with a constant coefficient.
				own, shared := band(out, t.Unknown*k.basis, k.basis), p.derivative(t.Order)
				factor := slopes[i][0] * k.inner.stretch(t.Order)
				accumulate(columns(own, exact.at, exact.size), factor, columns(shared, 0, exact.size))
				accumulate(columns(own, loose.at, loose.size), factor, columns(shared, exact.size, loose.size))
				slopes[i] = nil
			default:
				varying = true
			}
		}
		for at := 0; varying && at < k.unknowns; at += k.basis {
			// A state at a time, since an equation of a system rarely holds them all.
			space.reset()
			part := span{at, min(k.basis, k.unknowns-at)}
			if gradient := space.matrix(part.size, p.size()); s.addGradientOf(gradient, part, p, slopes, e, 1) {
				s.addMoments(band(out, at, part.size), k, e, gradient)
			}
		}
	}
}

// tieLink reports whether the link's slopes are finite.
func (l *linearisation) tieLink(link int, c, before []float64, in inputs) bool {
	j := &l.links[link]
	sizes := make([]float64, len(j.patches[0].form.terms))
	space := borrow()
	defer space.release()
	for side, p := range j.patches {
		slopes := l.slopes(p, l.beside(j, side, single(c), single(before)).Row(0), in.using(space))
		vec.Axpy(sizes, 1/float64(len(j.patches)), p.sizes(slopes, space), sizes)
		t := tie{j.span, j.cells[side], side == 1 && j.earlier, dense.New(p.cell.unknowns, j.size)}
		for row := range p.form.exprs {
			l.addGradient(columns(t.matrix, row*p.size(), p.size()), p, slopes, row, float64(1-2*side))
			p.weigh(columns(t.matrix, row*p.size(), p.size()))
		}
		l.ties = append(l.ties, t)
	}
	l.linkGroups(link, sizes)
	return finite(vec.Sum(sizes))
}

// blocks restricts the ties to the cells' kernels, and weighs them.
func (l *linearisation) blocks(space *scratch) []*block {
	blocks := make([]*block, 0, len(l.cells)+len(l.links))
	for ties := l.ties; len(ties) > 0; {
		count := 1
		if len(ties) > 1 && ties[1].span == ties[0].span {
			count = 2
		}
		b, height := &block{span: ties[0].span, cells: make([]int, 0, 2)}, 0
		for _, t := range ties[:count] {
			if !t.earlier && !slices.Contains(b.cells, t.cell) {
				b.cells, height = append(b.cells, t.cell), height+l.locals[t.cell].kernel.Rows
			}
		}
		b.matrix = space.matrix(height, b.size)
		for _, t := range ties[:count] {
			if t.earlier {
				continue
			}
			kernel, at := l.locals[t.cell].kernel, 0
			if t.cell != b.cells[0] {
				at = height - kernel.Rows
			}
			dense.MulAdd(band(b.matrix, at, kernel.Rows), kernel, t.matrix)
		}
		if ties = ties[count:]; b.size > 0 {
			scaleColumns(b.matrix, l.weights[b.at:][:b.size])
			blocks = append(blocks, b)
		}
	}
	return blocks
}

// addTies adds to r the change of the minimised rows under changes of this slab and of the one before. Either may be empty.
func (l *linearisation) addTies(r, change, before dense.Matrix) {
	for i := range l.ties {
		switch t := &l.ties[i]; {
		case !t.earlier && change.Rows > 0:
			dense.MulAdd(columns(r, t.at, t.size), l.local(change, t.cell), t.matrix)
		case t.earlier && before.Rows > 0:
			dense.MulAdd(columns(r, t.at, t.size), l.before.local(before, t.cell), t.matrix)
		}
	}
}

// step returns the changes of the coefficients that best cancel the residuals r.
func (l *linearisation) step(r dense.Matrix) dense.Matrix {
	change := dense.New(r.Rows, l.size)
	each(len(l.cells), l.work*r.Rows/2, func(i int) {
		inverse := l.locals[i].inverse
		dense.Mul(l.local(change, i), columns(r, l.rows[i].at, inverse.Rows), inverse)
	})
	if l.free == 0 {
		return change
	}
	space := borrow()
	defer space.release()
	work := space.matrix(r.Rows, l.squares.width())
	rest := columns(work, 0, l.length)
	assign(rest, r)
	l.addTies(rest, change, dense.Matrix{})
	scaleColumns(rest, l.weights)
	y := l.squares.solve(work)
	scaleAll(y, -1)
	l.addKernels(change, y)
	return change
}

// addKernels adds to c the homogeneous local solutions with the coordinates y.
func (l *linearisation) addKernels(c, y dense.Matrix) {
	for i, at := range l.kernels {
		dense.MulAdd(l.local(c, i), columns(y, at.at, at.size), l.locals[i].kernel)
	}
}

// restrict is the transpose of addKernels.
func (l *linearisation) restrict(g dense.Matrix) dense.Matrix {
	y := dense.New(g.Rows, l.free)
	for i, at := range l.kernels {
		dense.DotsAdd(columns(y, at.at, at.size), l.local(g, i), l.locals[i].kernel)
	}
	return y
}
