package expr

import (
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

type opcode uint8

const (
	opFill      opcode = iota // s
	opCopy                    // a
	opAffine                  // s·a + t
	opAxpy                    // s·a + b
	opAdd                     // a + b
	opMul                     // a·b
	opMulAdd                  // a·b + c
	opMulAffine               // s·a·b + t
	opCube                    // a³
	opDiv                     // a / b
	opCall                    // function(a) or function(a, b)
	opField                   // leaf at the coordinates
)

type instruction struct {
	op       opcode
	function function
	arity    uint8
	dst      int
	src      [3]int
	s, t     float64
	leaf     *Expr
}

// Program computes expressions on blocks of values. It is immutable.
// Its slots are the inputs, then the outputs, then the registers.
type Program struct {
	inputs, outputs, registers int
	coordinates                []int // the slot of each axis, for fields
	code                       []instruction
}

// allocate drops unused values and gives the others slots: results go straight
// to their outputs, and a register is used again as soon as its value is dead.
func (p *Program) allocate(code []instruction, results []int) {
	const unset = -1
	slot := slices.Repeat([]int{unset}, p.inputs+len(code))
	lastUse := slices.Clone(slot)
	for v := range p.inputs {
		slot[v] = v
	}
	var copies []instruction
	for i, v := range results {
		lastUse[v] = len(code)
		if slot[v] == unset {
			slot[v] = p.inputs + i
		} else {
			copies = append(copies, instruction{op: opCopy, dst: p.inputs + i, src: [3]int{slot[v]}})
		}
	}
	for i, in := range slices.Backward(code) {
		if lastUse[p.inputs+i] != unset {
			for _, v := range in.src[:in.arity] {
				lastUse[v] = max(lastUse[v], i)
			}
		}
	}
	var free []int
	for i, in := range code {
		result := p.inputs + i
		if lastUse[result] == unset {
			continue
		}
		for k, v := range in.src[:in.arity] {
			in.src[k] = slot[v]
			if lastUse[v] == i && v >= p.inputs && !slices.Contains(free, slot[v]) {
				free = append(free, slot[v])
			}
		}
		if slot[result] == unset {
			if len(free) == 0 {
				free = append(free, p.inputs+p.outputs+p.registers)
				p.registers++
			}
			slot[result], free = free[len(free)-1], free[:len(free)-1]
		}
		in.dst = slot[result]
		p.code = append(p.code, in)
	}
	p.code = append(p.code, copies...)
}

// Machine runs a Program. It belongs to one goroutine at a time.
type Machine struct {
	program *Program
	slots   [][]float64
	x       [][]float64
}

// NewMachine makes a machine for blocks of at most the given length.
func (p *Program) NewMachine(block int) *Machine {
	m := &Machine{program: p, slots: make([][]float64, p.inputs+p.outputs), x: make([][]float64, len(p.coordinates))}
	const line = 8 // values in a cache line
	stride := (block + line - 1) / line * line
	memory := make([]float64, p.registers*stride)
	for r := range p.registers {
		m.slots = append(m.slots, memory[r*stride:][:block:block])
	}
	return m
}

// Run computes the first n values of each output, without allocating. It never
// writes to in. No output may overlap an input or another output.
func (m *Machine) Run(n int, in, out [][]float64) {
	p, slots := m.program, m.slots
	for i := range p.inputs {
		slots[i] = in[i]
	}
	for i := range p.outputs {
		slots[p.inputs+i] = out[i]
	}
	for i := range p.code {
		c := &p.code[i]
		dst := slots[c.dst][:n]
		switch c.op {
		case opFill:
			vec.Fill(dst, c.s)
		case opCopy:
			copy(dst, slots[c.src[0]])
		case opAffine:
			vec.Affine(dst, c.s, slots[c.src[0]], c.t)
		case opAxpy:
			vec.Axpy(dst, c.s, slots[c.src[0]], slots[c.src[1]])
		case opAdd:
			vec.Add(dst, slots[c.src[0]], slots[c.src[1]])
		case opMul:
			vec.Mul(dst, slots[c.src[0]], slots[c.src[1]])
		case opMulAdd:
			vec.MulAdd(dst, slots[c.src[0]], slots[c.src[1]], slots[c.src[2]])
		case opMulAffine:
			vec.MulAffine(dst, c.s, slots[c.src[0]], slots[c.src[1]], c.t)
		case opCube:
			vec.Cube(dst, slots[c.src[0]])
		case opDiv:
			vec.Div(dst, slots[c.src[0]], slots[c.src[1]])
		case opCall:
			c.function.run(dst, slots[c.src[0]], slots[c.src[1]])
		case opField:
			for axis, s := range p.coordinates {
				m.x[axis] = slots[s][:n]
			}
			c.leaf.field.Eval(c.leaf.index, m.x, dst)
		}
	}
}

// Coords lists the coordinates of the first dim axes.
func Coords(dim int) []*Expr {
	coords := make([]*Expr, dim)
	for axis := range coords {
		coords[axis] = Coord(axis)
	}
	return coords
}

// Eval evaluates expressions that are free of u at the points x, on all cores.
func Eval(x [][]float64, es ...*Expr) [][]float64 {
	return Compile(Coords(len(x)), es).Map(x)
}

// Bulk marks a field that costs far less for each point if it is given thousands at once.
type Bulk interface{ Bulk() }

func (c instruction) bulk() bool {
	if c.op != opField {
		return false
	}
	_, ok := c.leaf.field.(Bulk)
	return ok
}

// BulkBlock is the most points that Map passes to a Bulk field at once.
const BulkBlock = 8192

// Map runs the program on inputs of any one length, on all cores.
func (p *Program) Map(in [][]float64) [][]float64 {
	block, task := 256, 2048
	if slices.ContainsFunc(p.code, instruction.bulk) {
		block, task = BulkBlock, BulkBlock
	}
	n := len(in[0])
	out := make([][]float64, p.outputs)
	for i := range out {
		out[i] = make([]float64, n)
	}
	machines := make([]*Machine, par.Workers())
	par.Ranges(n, task, func(worker, lo, hi int) {
		if machines[worker] == nil {
			machines[worker] = p.NewMachine(min(n, block))
		}
		views := slices.Concat(in, out)
		for i := range views {
			views[i] = views[i][lo:hi]
		}
		for len(views[0]) > 0 {
			size := min(block, len(views[0]))
			machines[worker].Run(size, views[:len(in)], views[len(in):])
			for i := range views {
				views[i] = views[i][size:]
			}
		}
	})
	return out
}
