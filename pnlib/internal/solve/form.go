package solve

import (
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
)

// form is a list of expressions in the unknowns, compiled with their slopes.
type form struct {
	exprs     []*expr.Expr
	variables []expr.Variable
	terms     []term // the slopes that do not vanish
	fixed     bool   // they hold no unknown
	// An affine form is fixed and holds no input. A uniform one has constant slopes, and a homogeneous one vanishes with the unknowns.
	affine, uniform, homogeneous bool
	placed                       bool // it needs the places of its points
	// data computes the parts that are free of the unknowns. They and the variables are the other programs' inputs.
	data, values, slopes *program
	force                bool // it is a force at a point of a plate
	// slope computes the slope of one term alone.
	slope []*program
}

// term is the slope of one expression in one variable.
type term struct {
	expr.Variable
	row, variable int
	slope         *expr.Expr
}

func (s *system) newForm(exprs ...*expr.Expr) *form {
	f := &form{exprs: exprs}
	var slopes []*expr.Expr
	for row, e := range exprs {
		for _, v := range e.Variables() {
			at := slices.Index(f.variables, v)
			if at < 0 {
				at, f.variables = len(f.variables), append(f.variables, v)
			}
			if slope := e.Slope(v); !slope.IsZero() {
				f.terms, slopes = append(f.terms, term{v, row, at, slope}), append(slopes, slope)
			}
		}
	}
	f.fixed = !slices.ContainsFunc(slopes, (*expr.Expr).HasU)
	data := expr.Hoist(slices.Concat(exprs, slopes)...)
	f.classify(s, len(data) > 0)
	inputs := slices.Clone(data)
	for _, v := range f.variables {
		inputs = append(inputs, v.Expr())
	}
	f.data, f.values, f.slopes = compile(expr.Coords(s.dim), data), compile(inputs, exprs), compile(inputs, slopes)
	for i := range slopes {
		f.slope = append(f.slope, compile(inputs, slopes[i:i+1]))
	}
	return f
}

func (f *form) classify(s *system, hasData bool) {
	hasInput := slices.ContainsFunc(f.variables, func(v expr.Variable) bool { return s.input(v) >= 0 })
	f.placed, f.affine = hasData || hasInput, f.fixed && !hasInput
	f.uniform = !slices.ContainsFunc(f.terms, func(t term) bool { _, constant := t.slope.Constant(); return !constant })
	zeros := map[expr.Variable]*expr.Expr{}
	for _, v := range f.variables {
		zeros[v] = expr.Const(0)
	}
	f.homogeneous = true
	for _, e := range f.exprs {
		f.affine = f.affine && !slices.ContainsFunc(e.Steps(), (*expr.Expr).HasU)
		f.homogeneous = f.homogeneous && f.affine && e.Replace(zeros).IsZero()
	}
}

// program is a compiled program that any goroutine may run.
type program struct {
	outputs  int
	compiled func() *expr.Program
	mutex    sync.Mutex
	idle     []*expr.Machine
}

func compile(inputs, outputs []*expr.Expr) *program {
	return &program{outputs: len(outputs), compiled: sync.OnceValue(func() *expr.Program { return expr.Compile(inputs, outputs) })}
}

// run returns the outputs at n points.
func (p *program) run(n int, in [][]float64, space *scratch) [][]float64 {
	const block = 128
	if p.outputs == 0 {
		return nil
	}
	out, room := space.vectors(p.outputs), space.raw(p.outputs*n)
	for i := range out {
		out[i] = room[i*n:][:n:n]
	}
	var m *expr.Machine
	p.mutex.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		m, p.idle = p.idle[last], p.idle[:last]
	}
	p.mutex.Unlock()
	if m == nil {
		m = p.compiled().NewMachine(block)
	}
	if n <= block {
		m.Run(n, in, out)
	} else {
		views := space.vectors(len(in) + len(out))
		copy(views[copy(views, in):], out)
		for left := n; left > 0; left -= block {
			size := min(left, block)
			m.Run(size, views[:len(in)], views[len(in):])
			for i := range views {
				views[i] = views[i][size:]
			}
		}
	}
	p.mutex.Lock()
	p.idle = append(p.idle, m)
	p.mutex.Unlock()
	return out
}
