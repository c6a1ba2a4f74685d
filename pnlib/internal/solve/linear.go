package solve

import (
	"context"
	"errors"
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
	kernels     []span  // by cell, among the unknowns of the least-squares problem
	border      *border // nil without an expansion
	free        int     // their number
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
	varying := make([][][]float64, len(m.cells))
	l.inherit(in.known)
	each(len(m.cells), m.work/4, func(i int) {
		if l.locals[i].factors == nil {
			varying[i] = l.measure(i, in)
		}
	})
	for i := range m.cells {
		if !vec.Finite(l.locals[i].sizes...) {
			return nil, errUndefined
		}
	}
	l.balance(c)
	twins, slopes := l.twins(varying), make([][2]*linkSlope, len(m.links))
	each(len(m.cells)+len(m.links)+min(1, len(m.series)), m.work*m.cells[0].basis, func(i int) {
		switch link := i - len(m.cells); {
		case ctx.Err() != nil:
		case link == len(m.links):
			m.expanded()
		case link >= 0:
			slopes[link] = m.linkSlopes(&m.links[link], c, before, in)
		case twins[i] == i && l.locals[i].factors == nil:
			l.locals[i].factors = l.factorCell(i, varying[i])
		}
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for i, k := range m.cells {
		f := l.locals[twins[i]].factors
		l.locals[i].factors, l.ties[i] = f, tie{span: span{l.rows[i].at + l.constraints(k), f.loose.Cols}, cell: i, matrix: f.loose}
		l.cellGroups(i)
	}
	for i := range m.links {
		if !l.tieLink(i, slopes[i]) {
			return nil, errUndefined
		}
	}
	for _, g := range l.groups {
		vec.Fill(l.weights[g.at:][:g.size], g.weight)
	}
	err := l.factor(ctx)
	if err == nil && m.expanded != nil {
		l.border = l.newBorder()
	}
	return l, err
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

// inherit takes over the factors of the cells that another linearisation shares.
func (l *linearisation) inherit(from *linearisation) {
	for i := 0; i < len(l.cells) && from != nil; i++ {
		if j := from.tree.nearest(l.cells[i].centre()); from.cells[j] == l.cells[i] {
			l.locals[i] = from.locals[j]
		}
	}
}

// linkSlopes linearises each side of a link.
func (m *slab) linkSlopes(j *joint, c, before []float64, in inputs) (slopes [2]*linkSlope) {
	if j.form().affine {
		return m.affineLink(j.link).slopes
	}
	space := borrow()
	defer space.release()
	for side, p := range j.patches {
		slopes[side] = m.newSlope(p, side, m.beside(j, side, single(c), single(before)).Row(0), in.using(space))
	}
	return slopes
}

// tieLink reports whether the link's slopes are finite.
func (l *linearisation) tieLink(link int, slopes [2]*linkSlope) bool {
	j := &l.links[link]
	sizes := make([]float64, len(j.form().terms))
	for side := range j.patches {
		vec.Axpy(sizes, 1/float64(len(j.patches)), slopes[side].sizes, sizes)
		l.ties = append(l.ties, tie{j.span, j.cells[side], side == 1 && j.earlier, slopes[side].matrix})
	}
	l.linkGroups(link, sizes)
	return vec.Finite(sizes...)
}

// blocks restricts the ties to the cells' kernels, and weighs them.
func (l *linearisation) blocks(space *scratch) []*block {
	blocks, parts := make([]*block, 0, len(l.cells)+len(l.links)), make([][]tie, 0, len(l.cells)+len(l.links))
	for ties := l.ties; len(ties) > 0; {
		count := 1
		if len(ties) > 1 && ties[1].span == ties[0].span {
			count = 2
		}
		if ties[0].size > 0 {
			blocks, parts = append(blocks, &block{span: ties[0].span, cells: make([]int, 0, 2)}), append(parts, ties[:count])
		}
		ties = ties[count:]
	}
	work := 0
	if space == nil { // which serves one thread
		work = l.work * l.cells[0].basis / 8
	}
	each(len(blocks), work, func(i int) {
		b, height := blocks[i], 0
		for _, t := range parts[i] {
			if !t.earlier && !slices.Contains(b.cells, t.cell) {
				b.cells, height = append(b.cells, t.cell), height+l.locals[t.cell].kernel.Rows
			}
		}
		b.matrix = space.matrix(height, b.size)
		for _, t := range parts[i] {
			if t.earlier {
				continue
			}
			kernel, at := l.locals[t.cell].kernel, 0
			if t.cell != b.cells[0] {
				at = height - kernel.Rows
			}
			dense.MulAdd(band(b.matrix, at, kernel.Rows), kernel, t.matrix)
		}
		scaleColumns(b.matrix, l.weights[b.at:][:b.size])
	})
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
	dense.Copy(rest, r)
	l.addTies(rest, change, dense.Matrix{})
	scaleColumns(rest, l.weights)
	y := l.squares.solve(work)
	scaleAll(y, -1)
	if l.addKernels(change, y); l.border != nil {
		l.extend(change, r)
	}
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
