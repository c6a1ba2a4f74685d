package likelihood

import (
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
)

// Operator is a pointwise map F(x, v, ∂v, …), compiled with its first and second derivatives.
type Operator struct {
	f      *expr.Expr
	jets   []expr.Index
	slopes []*expr.Expr // ∂F/∂jet
	fields []*expr.Expr // the parts free of v, computed once for each point

	// curved lists the jets in which F is not linear, and bends[k][l] is the
	// place of ∂²F/∂jet_k∂jet_l among second's outputs, or 0 if it vanishes.
	curved []int
	bends  [][]int
	width  int // the number of second's outputs

	// The programs take the fields and then the jets. Their outputs are F
	// and its slopes, which second follows with the bends.
	first, second *expr.Program
	// F = Σ slope·jet over the straight jets + unit·remainder(curved jets, its fields).
	// straight gives those slopes and then those fields.
	straight, remainder *expr.Program
	remainderFields     int
	unit                float64
}

// NewOperator compiles f, an expression in the jets of the space's function.
func NewOperator(f *expr.Expr) *Operator {
	op := &Operator{f: f, jets: f.Jets()}
	outputs, straightZero := []*expr.Expr{f}, map[expr.Variable]*expr.Expr{}
	var straight []*expr.Expr
	for k, jet := range op.jets {
		slope := f.Partial(jet)
		op.slopes = append(op.slopes, slope)
		op.bends = append(op.bends, make([]int, len(op.jets)))
		if slope.HasU() || slope.IsZero() || f.Stepped(expr.Variable{Order: jet}) {
			op.curved, slope = append(op.curved, k), expr.Const(0)
		} else {
			straightZero[expr.Variable{Order: jet}] = expr.Const(0)
		}
		straight = append(straight, slope)
	}
	outputs = append(outputs, op.slopes...)
	for i, k := range op.curved {
		for _, l := range op.curved[:i+1] {
			if bend := op.slopes[k].Partial(op.jets[l]); !bend.IsZero() {
				op.bends[k][l], op.bends[l][k] = len(outputs), len(outputs)
				outputs = append(outputs, bend)
			}
		}
	}
	op.width = len(outputs)
	unit, remainder := f.Replace(straightZero).Multiple()
	if op.unit = unit; !(math.Abs(unit) > 1e-30 && math.Abs(unit) < 1e30) { // its square must stay in range
		op.unit, remainder = 1, f.Replace(straightZero)
	}
	op.fields = expr.Hoist(append(slices.Clone(outputs), remainder)...)
	var jets []*expr.Expr
	for _, jet := range op.jets {
		jets = append(jets, expr.Jet(jet))
	}
	op.first = expr.Compile(slices.Concat(op.fields, jets), outputs[:1+len(jets)])
	op.second = expr.Compile(slices.Concat(op.fields, jets), outputs)
	fields := expr.Hoist(remainder)
	op.straight = expr.Compile(op.fields, slices.Concat(straight, fields))
	op.remainder, op.remainderFields = expr.Compile(slices.Concat(jets, fields), []*expr.Expr{remainder}), len(fields)
	return op
}

// Linear reports whether F is affine in v.
func (op *Operator) Linear() bool { return len(op.curved) == 0 }

// Expr returns F.
func (op *Operator) Expr() *expr.Expr { return op.f }
