package solve

import (
	"context"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
)

// block is a group of equations in the unknowns of a few cells.
type block struct {
	span   // of its right-hand sides, in the work vector
	cells  []int
	matrix dense.Matrix // the cells' unknowns (rows) by the equations (columns)
	room   []float64    // that holds the matrix, if another front may have it next
}

type span struct{ at, size int }

// frontal is the multifrontal QR factorisation of a least-squares problem made
// of blocks. Unlike the normal equations it does not square the condition
// number, which graded meshes and fourth-order equations make large.
type frontal struct {
	unknowns []span // by cell
	fronts   []front
	size     int // of all unknowns
	work     int // the length of the work vector
}

// front eliminates some cells from the blocks that hold them, and leaves one block in their neighbours.
type front struct {
	inputs        []span
	output        span
	cells         []int // the eliminated ones first
	own           int   // how many those are
	pivots, width int
	q             orthogonal
	l             dense.Matrix // all the cells' unknowns by the pivots
}

// factorBlocks eliminates the cells in the order of least degree. The blocks' right-hand sides lie below work.
func factorBlocks(ctx context.Context, unknowns []span, blocks []*block, work int) (*frontal, error) {
	f, sizes := &frontal{unknowns: unknowns, work: work, fronts: make([]front, 0, len(unknowns))}, make([]int, len(unknowns))
	for i, at := range unknowns {
		sizes[i] = at.size
		f.size += at.size
	}
	g := newGraph(sizes, blocks)
	for {
		cells, own, parts := g.next()
		if cells == nil {
			return f, nil
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		g.add(f.eliminate(cells, own, parts, g), cells[own:])
	}
}

// eliminate appends a front, and returns the block that it leaves, if any.
func (f *frontal) eliminate(cells []int, own int, parts []*block, g *graph) *block {
	fr, height := front{cells: cells, own: own, inputs: make([]span, len(parts))}, 0
	for i, c := range cells {
		g.place[c] = height
		if height += f.unknowns[c].size; i < own {
			fr.pivots = height
		}
	}
	for i, b := range parts {
		fr.inputs[i] = b.span
		fr.width += b.size
	}
	if lacking := fr.pivots - fr.width; lacking > 0 {
		// Equations of zeros stand in. Inverse iteration finds the null functions through their places in the work vector.
		fr.inputs, fr.width, f.work = append(fr.inputs, span{f.work, lacking}), fr.pivots, f.work+lacking
	}
	m, at := g.take(height, fr.width), 0
	for _, b := range parts {
		row := 0
		for _, c := range b.cells {
			size := f.unknowns[c].size
			dense.Copy(columns(band(m, g.place[c], size), at, b.size), band(b.matrix, row, size))
			row += size
		}
		if at += b.size; b.room != nil {
			g.free = append(g.free, b.room)
		}
	}
	// The equations that are left are only compressed once they far outnumber their unknowns.
	rest, kept, reflections := height-fr.pivots, fr.width-fr.pivots, fr.pivots
	if 2*kept > 3*rest {
		kept, reflections = rest, height
	}
	fr.q = factorLQ(m, reflections, nil)
	fr.l = dense.New(height, fr.pivots)
	dense.Copy(fr.l, columns(m, 0, fr.pivots))
	for _, c := range cells[:own] {
		for i := range f.unknowns[c].size {
			liftPivot(fr.l, g.place[c]+i, g.scale[c])
		}
	}
	fr.output = span{f.work, kept}
	f.work += kept
	f.fronts = append(f.fronts, fr)
	if kept == 0 {
		return nil
	}
	return &block{fr.output, cells[own:], columns(band(m, fr.pivots, rest), fr.pivots, kept), m.Data}
}

// spans lists the places of the cells' unknowns.
func (f *frontal) spans(room []span, cells []int) []span {
	room = room[:0]
	for _, c := range cells {
		room = append(room, f.unknowns[c])
	}
	return room
}

// gather puts spans of the columns of m side by side, in a scratch matrix of the given width.
func gather(room *[]float64, m dense.Matrix, spans []span, width int) dense.Matrix {
	*room = slices.Grow((*room)[:0], m.Rows*width)[:m.Rows*width]
	out := dense.Matrix{Rows: m.Rows, Cols: width, Stride: width, Data: *room}
	for i := range m.Rows {
		from, to := m.Row(i), out.Row(i)
		for _, s := range spans {
			to = to[copy(to, from[s.at:s.at+s.size]):]
		}
		clear(to)
	}
	return out
}

// scatter is the reverse of gather.
func scatter(m dense.Matrix, spans []span, parts dense.Matrix) {
	for i := range m.Rows {
		to, from := m.Row(i), parts.Row(i)
		for _, s := range spans {
			from = from[copy(to[s.at:s.at+s.size], from):]
		}
	}
}

func (f *frontal) width() int { return f.work }

func (f *frontal) solve(work dense.Matrix) dense.Matrix {
	var (
		room  [2][]float64
		spans []span
	)
	y := dense.New(work.Rows, f.size)
	for i := range f.fronts {
		fr := &f.fronts[i]
		b := gather(&room[0], work, fr.inputs, fr.width)
		fr.q.apply(b)
		spans = f.spans(spans, fr.cells[:fr.own])
		scatter(y, spans, b)
		dense.Copy(columns(work, fr.output.at, fr.output.size), columns(b, fr.pivots, fr.output.size))
	}
	for i := len(f.fronts) - 1; i >= 0; i-- {
		fr := &f.fronts[i]
		spans = f.spans(spans, fr.cells)
		all, rest := gather(&room[1], y, spans, fr.l.Rows), fr.l.Rows-fr.pivots
		own, others := columns(all, 0, fr.pivots), columns(all, fr.pivots, rest)
		scaleAll(others, -1)
		dense.MulAdd(own, others, band(fr.l, fr.pivots, rest))
		divide(own, band(fr.l, 0, fr.pivots))
		scatter(y, spans[:fr.own], own)
	}
	return y
}

func (f *frontal) solveT(g dense.Matrix) dense.Matrix {
	var (
		room  []float64
		spans []span
	)
	for i := range f.fronts {
		fr := &f.fronts[i]
		spans = f.spans(spans, fr.cells)
		all, rest := gather(&room, g, spans, fr.l.Rows), fr.l.Rows-fr.pivots
		own, others := columns(all, 0, fr.pivots), columns(all, fr.pivots, rest)
		divideT(own, band(fr.l, 0, fr.pivots))
		scaleAll(others, -1)
		dense.DotsAdd(others, own, band(fr.l, fr.pivots, rest))
		scaleAll(others, -1)
		scatter(g, spans, all)
	}
	work := dense.New(g.Rows, f.work)
	for i := len(f.fronts) - 1; i >= 0; i-- {
		fr := &f.fronts[i]
		spans = f.spans(spans, fr.cells[:fr.own])
		b := gather(&room, g, spans, fr.width)
		dense.Copy(columns(b, fr.pivots, fr.output.size), columns(work, fr.output.at, fr.output.size))
		fr.q.undo(b)
		scatter(work, fr.inputs, b)
	}
	return work
}

func (f *frontal) solveColumns(out, rights dense.Matrix) {
	room := borrow()
	defer room.release()
	work := room.matrix(rights.Cols, f.work)
	dense.Transpose(columns(work, 0, rights.Rows), rights)
	dense.Transpose(out, f.solve(work))
}

func (f *frontal) solveColumnsT(out, g dense.Matrix) {
	dense.Transpose(out, columns(f.solveT(g.T()), 0, out.Rows))
}
