package solve

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
)

// monotone reports whether a single equation plainly has one solution at most:
// its conditions are linear, it is elliptic, and it or its adjoint obeys a maximum
// principle. The signs are tried at random values of the state and its derivatives, of all sizes.
func (r *run) monotone(p *piece) bool {
	for _, f := range r.sides {
		if f != nil && slices.ContainsFunc(f.terms, r.nonlinear) {
			return false
		}
	}
	order := r.orders[0]
	if r.States > 1 || order%2 == 1 {
		return false
	}
	// With the sign of its principal part the operator is like −Δ or Δ².
	var (
		direct, adjoint = expr.Const(0), expr.Const(0)
		principal       []*expr.Expr
	)
	for _, t := range r.interior.terms {
		m := t.Order.Order()
		if !r.isState(t.Variable) {
			continue
		}
		if m == 0 {
			direct = t.slope
		}
		switch {
		case order > 2 && m > 0 && r.nonlinear(t):
			return false
		case m == order && m == int(slices.Max(t.Order[:])):
			principal = append(principal, expr.Mul(expr.Const(float64(1-order%4)), t.slope))
		}
		if order == 2 {
			adjoint = expr.Add(adjoint, expr.Mul(expr.Const(float64(1-2*(m%2))), t.slope.D(t.Order)))
		}
	}
	if order != 2 {
		adjoint = direct
	}
	negative, positive := r.signs(p, append([]*expr.Expr{direct, adjoint}, principal...))
	down, up := slices.Contains(negative[2:], true), slices.Contains(positive[2:], true)
	return up && !down && slices.Contains(negative[:2], false) || down && !up && slices.Contains(positive[:2], false)
}

// signs reports which expressions can be negative, and which positive.
func (r *run) signs(p *piece, exprs []*expr.Expr) (negative, positive []bool) {
	const samples = 500
	negative, positive = make([]bool, len(exprs)), make([]bool, len(exprs))
	f, random := r.newForm(exprs...), rand.New(rand.NewPCG(3, 4)) //nolint:gosec // any fixed samples serve
	wave, space := r.wavenumbers(r.bounds, 4), borrow()
	defer space.release()
	for drawn, i := 0, 0; drawn < samples || i < min(len(p.cells), 16); i++ {
		cell := i % len(p.cells)
		if len(p.cells) > 16 {
			cell = random.IntN(len(p.cells))
		}
		k := p.cells[cell]
		space.reset()
		at := r.newPatch(f, k, k.interior.nodes, k.interior.x)
		args := r.arguments(at, single(p.own(p.c, cell)), r.in.using(space))
		for j, v := range f.variables {
			for n := 0; n < at.size() && r.isState(v); n++ {
				size := math.Ldexp(p.scale[0]*power(&wave, v.Order), random.IntN(40)-20)
				args[len(at.data)+j][n] += size * (2*random.Float64() - 1)
			}
		}
		for e, values := range f.values.run(at.size(), args, space) {
			for _, v := range values {
				negative[e], positive[e] = negative[e] || v < 0, positive[e] || v > 0
			}
		}
		drawn += at.size()
	}
	return negative, positive
}
