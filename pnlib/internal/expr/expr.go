// Package expr holds symbolic expressions in the coordinates, unknowns
// with their partial derivatives (their jets), and opaque fields. It parses them
// from text, differentiates them exactly and evaluates them on blocks of points.
//
// Expressions are immutable graphs, simplified as they are built. A simplified
// expression equals the original wherever that is defined.
package expr

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"
	"sync/atomic"
)

// MaxOrder is the highest order of derivative that a text may take of u or of a Field.
const MaxOrder = 4

// Index is a partial derivative: the order along each axis.
type Index [3]uint8

// Order is the total order of the derivative.
func (i Index) Order() int { return int(i[0]) + int(i[1]) + int(i[2]) }

// next is the derivative of i along one axis.
func (i Index) next(axis int) Index {
	i[axis]++
	return i
}

// Field is a function of x known by evaluation, such as a spline or a Go function.
type Field interface {
	// Eval writes a derivative at the points x into out. It is safe for concurrent use.
	Eval(order Index, x [][]float64, out []float64)
	// Key is a hash of the content, or "" if there is none.
	Key() string
}

type kind uint8

const (
	constant    kind = iota // value
	coordinate              // the axis in index[0]
	jet                     // ∂^index of an unknown
	leaf                    // ∂^index field
	sum                     // value + Σ weights[i]·args[i]
	product                 // Π args[i]^weights[i]
	application             // function(args...)
)

// identity tells expressions apart, so no table of all expressions is needed.
type identity struct {
	content [16]byte // the same in every process
	serial  uint64   // zero unless the expression holds a field without a key
}

// Expr is an expression. It is safe for concurrent use.
type Expr struct {
	kind     kind
	function function
	index    Index
	hasU     bool
	scalar   bool // the unknown is a number
	unknown  uint16
	id       identity
	value    float64
	args     []*Expr
	weights  []float64
	field    Field
	fieldID  identity
}

var (
	zero, one = Const(0), Const(1)
	serials   atomic.Uint64
)

// seal computes what a new node derives from its parts.
func seal(e *Expr) *Expr {
	var room [256]byte
	b := append(room[:0], byte(e.kind), byte(e.function), e.index[0], e.index[1], e.index[2])
	b = binary.LittleEndian.AppendUint16(b, e.unknown)
	if e.scalar {
		b = append(b, 1)
	}
	b = binary.LittleEndian.AppendUint64(b, math.Float64bits(e.value))
	b = append(b, e.fieldID.content[:]...)
	keyless := e.fieldID.serial != 0
	for _, a := range e.args {
		b = append(b, a.id.content[:]...)
		e.hasU = e.hasU || a.hasU
		keyless = keyless || a.id.serial != 0
	}
	for _, w := range e.weights {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(w))
	}
	e.id.content = digest(b)
	if keyless {
		b = binary.LittleEndian.AppendUint64(b[:0], e.fieldID.serial)
		for _, a := range e.args {
			b = binary.LittleEndian.AppendUint64(b, a.id.serial)
		}
		d := digest(b)
		e.id.serial = binary.LittleEndian.Uint64(d[:]) | 1
	}
	return e
}

func digest(b []byte) [16]byte {
	d := sha256.Sum256(b)
	return [16]byte(d[:])
}

// Const is the constant v.
func Const(v float64) *Expr {
	if v == 0 {
		v = 0 // −0 would hash differently
	}
	return seal(&Expr{kind: constant, value: v})
}

// Coord is the coordinate along an axis.
func Coord(axis int) *Expr { return seal(&Expr{kind: coordinate, index: Index{uint8(axis)}}) }

// Jet is a partial derivative of u; the zero Index gives u itself.
func Jet(order Index) *Expr { return Variable{Order: order}.Expr() }

// Leaf is the value of a field.
func Leaf(f Field) *Expr {
	key := f.Key()
	id := identity{content: digest([]byte(key))}
	if key == "" {
		id.serial = serials.Add(1)
	}
	return seal(&Expr{kind: leaf, field: f, fieldID: id})
}

// HasU reports whether e holds an unknown or a derivative of one.
func (e *Expr) HasU() bool { return e.hasU }

// Constant returns the value of e if e is a constant.
func (e *Expr) Constant() (float64, bool) {
	if e.kind != constant {
		return 0, false
	}
	return e.value, true
}

// Multiple returns e as a number times the rest. The number is 1 unless e is a multiple of one term.
func (e *Expr) Multiple() (float64, *Expr) {
	if e.kind == sum && e.value == 0 && len(e.args) == 1 {
		return e.weights[0], e.args[0]
	}
	return 1, e
}

// IsZero reports whether e has simplified to 0.
func (e *Expr) IsZero() bool { return e.kind == constant && e.value == 0 }

// Key is a hash of the content, the same in every process. There is none if e
// holds a field without a key.
func (e *Expr) Key() (key string, ok bool) {
	if e.id.serial != 0 {
		return "", false
	}
	return hex.EncodeToString(e.id.content[:]), true
}

// Jets lists the derivatives of u in e by order, and within an order x first.
func (e *Expr) Jets() []Index {
	var jets []Index
	for _, v := range e.Variables() {
		if v.Unknown == 0 {
			jets = append(jets, v.Order)
		}
	}
	return jets
}

// Order is the highest order among the derivatives of unknowns in e, or 0.
func (e *Expr) Order() int { return e.highest(jet) }

// highest is the highest order among the jets or among the leaves.
func (e *Expr) highest(k kind) int {
	order := 0
	e.walk(func(n *Expr) {
		if n.kind == k {
			order = max(order, n.index.Order())
		}
	})
	return order
}

// walk visits each distinct subexpression once.
func (e *Expr) walk(visit func(*Expr)) {
	seen := map[identity]bool{}
	var descend func(*Expr)
	descend = func(n *Expr) {
		if seen[n.id] {
			return
		}
		seen[n.id] = true
		visit(n)
		for _, a := range n.args {
			descend(a)
		}
	}
	descend(e)
}
