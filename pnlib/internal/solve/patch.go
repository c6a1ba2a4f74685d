package solve

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// patch is a form at some points of one cell.
type patch struct {
	*nodes
	form    *form
	cell    *cell
	x, data [][]float64
	lever   float64      // on a link of a plate with a free edge, how much further than its own width a force acts
	designs []tabulation // by variable, for inputs that are functions
}

// inputs is what the equations depend on besides the states.
type inputs struct {
	theta dense.Matrix // a column for each solution
	// viscosity is the share that continuation adds to the highest derivatives.
	viscosity float64
	// centre, if any, is the θ to whose leading coefficients the slopes are levelled.
	centre []float64
	// known, if any, is a linearisation whose cells' factors still hold.
	known *linearisation
	// scratch, if any, holds the values and slopes that are returned.
	scratch *scratch
}

func (in inputs) using(s *scratch) inputs {
	in.scratch = s
	return in
}

// newPatch takes the nodes' own places if x is nil.
func (s *system) newPatch(f *form, k *cell, n *nodes, x [][]float64) *patch {
	if x == nil && (f.placed || f == s.interior) {
		x = k.inner.points(n.xi)
	}
	p, moved := &patch{nodes: n, form: f, cell: k, x: x}, false
	if x != nil && f != s.interior {
		p.x, moved = s.ownSide(k, x, 1)
	}
	if p.data = f.data.run(n.size(), p.x, nil); moved {
		// The move would bias a flux by far more than rounding does, so the data are extrapolated back.
		further, _ := s.ownSide(k, x, 2)
		for i, values := range f.data.run(n.size(), further, nil) {
			vec.Axpy(p.data[i], -1, shifted(values, -1, p.data[i]), p.data[i])
		}
	}
	for i, v := range f.variables {
		if in := s.input(v); in >= 0 && s.Inputs[in].Space != nil {
			if p.designs == nil {
				p.designs = make([]tabulation, len(f.variables))
			}
			p.designs[i] = s.Inputs[in].tabulate(p, v.Order)
		}
	}
	return p
}

// unround corrects the data of a cell on a line for the rounding of its nodes, which is far coarser than the cell's own scale away from the origin.
func (p *patch) unround() {
	if len(p.data) == 0 || math.Abs(p.cell.lo[0]) < 4*p.cell.width(0) {
		return
	}
	space := borrow()
	defer space.release()
	actual, slopes := p.cell.referenceIn(space, p.x)[0], space.raw(p.size())
	for _, values := range p.data {
		c := space.matrix(1, p.cell.basis)
		p.addMoments(c, single(values))
		p.evaluate(single(slopes), c, expr.Index{1})
		for i, v := range values {
			if shift := slopes[i] * (actual[i] - p.xi[0][i]); math.Abs(shift) < 1e-3*math.Abs(v) {
				values[i] -= shift
			}
		}
	}
}

// ownSide moves points that lie on an interface some tiny steps into a cell, so that a coefficient which jumps there has the cell's value.
func (s *system) ownSide(k *cell, x [][]float64, steps float64) (_ [][]float64, moved bool) {
	for _, in := range s.Interfaces {
		step := min(1e-14*max(s.bounds.width(in.Axis), math.Abs(in.At)), k.inner.width(in.Axis)/4)
		on := func(v float64) bool { return math.Abs(v-in.At) < step }
		if !slices.ContainsFunc(x[in.Axis], on) {
			continue
		}
		x, moved = slices.Clone(x), true
		x[in.Axis] = slices.Clone(x[in.Axis])
		first := in.At + math.Copysign(step, k.inner.middle(in.Axis)-in.At)
		for i, v := range x[in.Axis] {
			if on(v) {
				x[in.Axis][i] = in.At + steps*(first-in.At)
			}
		}
	}
	return x, moved
}

// slot is the place among a cell's coefficients of a state or a multiplier.
func (s *system) slot(k *cell, v expr.Variable) span {
	if s.isState(v) {
		return span{v.Unknown * k.basis, k.basis}
	}
	return span{s.States*k.basis + v.Unknown - s.States - len(s.Inputs), 1}
}

// gain is the factor by which continuation amplifies a variable of a patch.
func (s *system) gain(p *patch, v expr.Variable, in inputs) float64 {
	if in.viscosity != 0 && p.form == s.interior && s.viscous(v) {
		return 1 + in.viscosity
	}
	return 1
}

// arguments returns the inputs of a patch's programs, for the cell's coefficients c, or zeros if c has no columns. Each runs through the points for one solution after another.
func (s *system) arguments(p *patch, c dense.Matrix, in inputs) [][]float64 {
	n, variables := p.size(), p.form.variables
	args := append(in.scratch.vectors(len(p.data) + len(variables))[:0], p.data...)
	if c.Rows > 1 {
		for i, values := range args {
			args[i] = in.scratch.raw(c.Rows * n)
			for r := range c.Rows {
				copy(args[i][r*n:], values)
			}
		}
	}
	room := in.scratch.raw(len(variables) * c.Rows * n)
	for i, v := range variables {
		values := room[i*c.Rows*n:][:c.Rows*n]
		out := dense.Matrix{Rows: c.Rows, Cols: n, Stride: n, Data: values}
		switch input := s.input(v); {
		case input < 0 && c.Cols == 0:
			clear(values)
		case input < 0 && !s.isState(v):
			for r := range c.Rows {
				vec.Fill(out.Row(r), c.At(r, s.slot(p.cell, v).at))
			}
		case input < 0:
			p.evaluate(out, columns(c, v.Unknown*p.cell.basis, p.cell.basis), v.Order)
			if factor := p.cell.inner.stretch(v.Order) * s.gain(p, v, in); factor != 1 {
				vec.Scale(values, factor, values)
			}
		case s.Inputs[input].Space == nil:
			for r := range c.Rows {
				vec.Fill(out.Row(r), in.theta.At(s.offsets[input], r))
			}
		case p.designs[i] != nil:
			p.designs[i].times(out, band(in.theta, s.offsets[input], s.Inputs[input].size()))
		default:
			clear(values)
		}
		args = append(args, values)
	}
	return args
}

// values returns each expression of a patch, laid out as its arguments are.
func (s *system) values(p *patch, c dense.Matrix, in inputs) [][]float64 {
	return p.form.values.run(c.Rows*p.size(), s.arguments(p, c, in), in.scratch)
}

// slopes returns each term of a patch at one solution.
func (s *system) slopes(p *patch, c []float64, in inputs) [][]float64 {
	var args [][]float64
	if p.form.fixed {
		args = append(in.scratch.vectors(len(p.data) + len(p.form.variables))[:0], p.data...)
		for range p.form.variables {
			args = append(args, p.xi[0]) // unread
		}
	} else {
		args = s.arguments(p, single(c), in)
	}
	slopes := p.form.slopes.run(p.size(), args, in.scratch)
	for i, t := range p.form.terms {
		if gain := s.gain(p, t.Variable, in); gain != 1 {
			vec.Scale(slopes[i], gain, slopes[i])
		}
	}
	if in.centre != nil {
		s.level(p, slopes, in)
	}
	return slopes
}

// inputGradients visits the derivative of one expression in each input that it holds: the entries of θ
// that matter, and for each a row of its values at the points, or of its moments in a cell.
func (s *system) inputGradients(p *patch, slopes [][]float64, row int, moments bool, visit func(entries []int, values dense.Matrix)) {
	room := borrow()
	defer room.release()
	for i, in := range s.Inputs {
		var (
			entries []int
			total   dense.Matrix
			paired  *grid
			tensor  []float64
			summed  *space.Design
		)
		room.reset()
		for j, t := range p.form.terms {
			if t.row != row || t.Unknown != s.States+i || in.Space != nil && p.designs[t.variable] == nil {
				continue
			}
			values := single(slopes[j])
			if in.Space == nil {
				entries = []int{0}
			} else if g, ok := p.designs[t.variable].(*grid); ok && moments {
				paired, tensor = g, g.addPairs(tensor, p.nodes, slopes[j], room)
				continue
			} else if d, ok := p.designs[t.variable].(scattered); ok && moments {
				summed = d.Weighted(slopes[j], summed)
				continue
			} else {
				entries, values = p.designs[t.variable].values(room)
			}
			if total.Rows == 0 && moments {
				total = room.matrix(len(entries), p.size())
			} else if total.Rows == 0 {
				total = dense.New(len(entries), p.size())
			}
			if in.Space == nil {
				accumulate(total, 1, values)
			} else {
				dense.RowProductsAdd(total, values, single(slopes[j]))
			}
		}
		if paired != nil {
			entries, total = paired.functions(), paired.moments(tensor, p.nodes)
		} else if summed != nil {
			test := room.rawMatrix(p.size(), p.cell.basis)
			dense.Transpose(test, p.test())
			entries, total = summed.Sums(test)
		} else if values := total; moments && entries != nil {
			total = dense.New(values.Rows, p.cell.basis)
			p.addMoments(total, values)
		}
		for j := range entries {
			entries[j] += s.offsets[i]
		}
		if entries != nil {
			visit(entries, total)
		}
	}
}
