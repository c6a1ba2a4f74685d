package expr

import "math"

// maxMultiplied is the largest exponent computed by repeated multiplication.
const maxMultiplied = 1 << 20

// compiler turns expressions into instructions that each define a new value.
// The first values are the inputs.
type compiler struct {
	inputs  int
	code    []instruction
	values  map[identity]int
	emitted map[instruction]int
}

// Compile makes a program that computes outputs from inputs, which may be any
// subexpressions: jets, coordinates, or the results of Hoist. Shared work is
// done once. A field that is not an input needs all coordinates as inputs.
// Compile panics if the inputs do not determine the outputs.
func Compile(inputs, outputs []*Expr) *Program {
	c := compiler{inputs: len(inputs), values: map[identity]int{}, emitted: map[instruction]int{}}
	for i, e := range inputs {
		c.values[e.id] = i
	}
	p := &Program{inputs: len(inputs), outputs: len(outputs)}
	for axis := range len(Index{}) {
		if v, ok := c.values[Coord(axis).id]; ok && axis == len(p.coordinates) {
			p.coordinates = append(p.coordinates, v)
		}
	}
	results := make([]int, len(outputs))
	for i, e := range outputs {
		results[i] = c.value(e)
	}
	p.allocate(c.code, results)
	return p
}

func (c *compiler) emit(in instruction, operands ...int) int {
	in.arity = uint8(copy(in.src[:], operands))
	v, ok := c.emitted[in]
	if !ok {
		v = c.inputs + len(c.code)
		c.code = append(c.code, in)
		c.emitted[in] = v
	}
	return v
}

func (c *compiler) do(op opcode, operands ...int) int {
	return c.emit(instruction{op: op}, operands...)
}

func (c *compiler) call(f function, operands ...int) int {
	return c.emit(instruction{op: opCall, function: f}, operands...)
}

func (c *compiler) affine(s float64, v int, t float64) int {
	if s == 1 && t == 0 {
		return v
	}
	if v >= c.inputs && c.code[v-c.inputs].op == opMul { // which is dropped later unless something else needs it
		return c.emit(instruction{op: opMulAffine, s: s, t: t}, c.code[v-c.inputs].src[:2]...)
	}
	return c.emit(instruction{op: opAffine, s: s, t: t}, v)
}

func (c *compiler) value(e *Expr) int {
	v, ok := c.values[e.id]
	if ok {
		return v
	}
	switch e.kind {
	case constant:
		v = c.emit(instruction{op: opFill, s: e.value})
	case leaf:
		v = c.emit(instruction{op: opField, leaf: e})
	case sum:
		v = c.sum(e)
	case product:
		v = c.product(e)
	case application:
		operands := make([]int, len(e.args))
		for i, a := range e.args {
			operands[i] = c.value(a)
		}
		v = c.call(e.function, operands...)
	default:
		panic("expr: a coordinate or a jet is missing from a program's inputs")
	}
	c.values[e.id] = v
	return v
}

func (c *compiler) known(e *Expr) bool {
	_, ok := c.values[e.id]
	return ok
}

// sum spends one pass on each term, and none on the first if its weight is 1.
func (c *compiler) sum(e *Expr) int {
	offset, terms := c.terms(e)
	first := 0
	for i, t := range terms {
		// The first term's pass is free to scale it if it must add the offset anyway.
		if t.coefficient.kind == constant && (offset != 0 || t.coefficient.value == 1) {
			first = i
			break
		}
	}
	terms[0], terms[first] = terms[first], terms[0]
	var total int
	if w, ok := terms[0].coefficient.Constant(); ok {
		total = c.affine(w, c.value(terms[0].rest), offset)
	} else {
		total = c.affine(1, c.do(opMul, c.value(terms[0].coefficient), c.value(terms[0].rest)), offset)
	}
	for _, t := range terms[1:] {
		total = c.accumulate(total, t)
	}
	return total
}

// terms cuts a sum as Hoist does. No rest is constant.
func (c *compiler) terms(e *Expr) (offset float64, terms []separated) {
	if !e.hasU {
		for _, t := range e.parts() {
			terms = append(terms, separated{Const(t.w), t.e})
		}
		return e.value, terms
	}
	terms = e.collect(func(t *Expr) separated {
		if s := t.separate(); !t.hasU || !c.known(t) || c.known(s.rest) {
			return s
		}
		return separated{one, t} // an input, perhaps, whose factors are not
	})
	if offset, ok := terms[0].coefficient.Constant(); ok {
		return offset, terms[1:]
	}
	terms[0] = separated{one, terms[0].coefficient}
	return 0, terms
}

func (c *compiler) accumulate(total int, t separated) int {
	w, numeric := t.coefficient.Constant()
	if !numeric {
		return c.do(opMulAdd, c.value(t.coefficient), c.value(t.rest), total)
	}
	defined := len(c.code)
	v := c.value(t.rest)
	if w != 1 {
		return c.emit(instruction{op: opAxpy, s: w}, v, total)
	}
	if v >= c.inputs+defined && c.code[v-c.inputs].op == opMul {
		// The new product is dropped later unless something else needs it.
		factors := c.code[v-c.inputs].src
		return c.do(opMulAdd, factors[0], factors[1], total)
	}
	return c.do(opAdd, v, total)
}

func (c *compiler) product(e *Expr) int {
	if s := e.separate(); e.hasU && s.rest != e {
		return c.do(opMul, c.value(s.coefficient), c.value(s.rest))
	}
	const none = -1
	above, below := none, none
	for _, f := range e.parts() {
		side := &above
		if f.w < 0 {
			side = &below
		}
		v := c.power(c.value(f.e), math.Abs(f.w))
		if *side != none {
			v = c.do(opMul, *side, v)
		}
		*side = v
	}
	if below == none {
		return above
	}
	if above == none {
		above = c.value(one)
	}
	return c.do(opDiv, above, below)
}

// power raises a value to p > 0.
func (c *compiler) power(v int, p float64) int {
	switch {
	case p == 1:
		return v
	case p == 0.5:
		return c.call(fnLength, v)
	case p > maxMultiplied:
		return c.call(fnPow, v, c.value(Const(p)))
	case p == 3:
		return c.do(opCube, v)
	case whole(p / 2):
		half := c.power(v, p/2)
		return c.do(opMul, half, half)
	case whole(p):
		return c.do(opMul, c.power(v, p-1), v)
	case whole(2 * p):
		return c.do(opMul, c.power(v, p-0.5), c.power(v, 0.5))
	}
	return c.call(fnExp, c.affine(p, c.call(fnLog, v), 0))
}
