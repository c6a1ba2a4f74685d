package expr

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/pnlab/pnlab/pnlib/internal/num/seeded"
)

// state is a value for x, y and some jets.
type state struct {
	x    [][]float64
	jets map[Index]float64
}

func randomJets(e *Expr, seed uint64) state {
	r := rand.New(rand.NewPCG(seed, 1))
	s := state{[][]float64{{r.Float64()}, {r.Float64()}}, map[Index]float64{}}
	for _, order := range e.Jets() {
		s.jets[order] = 2*r.Float64() - 1
	}
	return s
}

// folded evaluates e by putting constants in place of its jets.
func folded(e *Expr, s state) float64 {
	jets := map[Variable]*Expr{}
	for order, v := range s.jets {
		jets[Variable{Order: order}] = Const(v)
	}
	return Eval(s.x, e.Replace(jets))[0][0]
}

// hoisted evaluates e as a fit does, from its jets and hoisted subexpressions alone.
func hoisted(e *Expr, s state) float64 {
	inputs := Hoist(e)
	in := Eval(s.x, inputs...)
	for order, v := range s.jets {
		inputs, in = append(inputs, Jet(order)), append(in, []float64{v})
	}
	out := [][]float64{{0}}
	Compile(inputs, []*Expr{e}).NewMachine(1).Run(1, in, out)
	return out[0][0]
}

// drawFormula makes a smooth text together with its value, computed directly.
func drawFormula(t *rapid.T, s state, depth int) (string, float64) {
	if depth == 0 {
		atoms := []string{"x", "y", "u", "u_x", "2", "0.5"}
		values := []float64{s.x[0][0], s.x[1][0], s.jets[Index{}], s.jets[Index{1}], 2, 0.5}
		i := rapid.IntRange(0, len(atoms)-1).Draw(t, "atom")
		return atoms[i], values[i]
	}
	left, a := drawFormula(t, s, depth-1)
	right, b := drawFormula(t, s, rapid.IntRange(0, depth-1).Draw(t, "depth"))
	forms := []string{"(A+B)", "(A-B)", "(A*B)", "(A/(1+B^2))", "(sin(A)*B)", "(A^2-3*B)", "((1+A^2)^-1.5*B)", "tanh(-A*B)"}
	values := []float64{a + b, a - b, a * b, a / (1 + b*b), math.Sin(a) * b, a*a - 3*b, math.Pow(1+a*a, -1.5) * b, math.Tanh(-a * b)}
	i := rapid.IntRange(0, len(forms)-1).Draw(t, "form")
	return strings.NewReplacer("A", left, "B", right).Replace(forms[i]), values[i]
}

// slopeAt is a fourth-order central difference.
func slopeAt(f func(float64) float64, x float64) float64 {
	const h = 1e-4
	return (8*(f(x+h)-f(x-h)) - f(x+2*h) + f(x-2*h)) / (12 * h)
}

func TestRandomFormulas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := randomJets(must(t, "u + u_x", plane), rapid.Uint64().Draw(t, "seed"))
		text, want := drawFormula(t, s, 3)
		e := must(t, text, plane)
		if a, b := folded(e, s), hoisted(e, s); !near(a, want, 1e-11) || !near(b, want, 1e-11) {
			t.Fatalf("%s is %v folded and %v hoisted, want %v", text, a, b, want)
		}
		got := hoisted(e.Partial(Index{}), s)
		want = slopeAt(func(u float64) float64 {
			s.jets[Index{}] = u
			return hoisted(e, s)
		}, s.jets[Index{}])
		if !near(got, want, 1e-6) {
			t.Fatalf("∂/∂u of %s is %v, want %v", text, got, want)
		}
	})
}

func TestSlopesOfAllFunctions(t *testing.T) {
	texts := []string{"acosh(1+x)", "x^x", "2^x", "norm([x, 1-x^2])", "abs(x-1)"}
	for _, name := range callables() {
		switch n, _ := plane.arity(name); {
		case slices.Contains([]string{"lap", "grad", "div", "dot", "acosh"}, name):
		case n == 1:
			texts = append(texts, name+"(x^2)")
		default:
			texts = append(texts, name+"(x^2, 1-x)", name+"(1-x, x^2)")
		}
	}
	for _, text := range texts {
		e := must(t, text, plane)
		for order := range 3 {
			at := func(x float64) float64 { return Eval([][]float64{{x}}, e)[0][0] }
			want := slopeAt(at, 0.4)
			if e = e.D(Index{1}); !near(at(0.4), want, 1e-8) {
				t.Errorf("derivative %d of %s is %v, want %v", order+1, text, at(0.4), want)
			}
		}
	}
}

func TestSlopesAtZero(t *testing.T) {
	for _, text := range []string{"u^1.5", "(u^2)^1.5", "u*sqrt(u)", "u*|u|", "norm([u, u_y])"} {
		e := must(t, text, plane)
		s := state{[][]float64{{0}, {0}}, map[Index]float64{{}: 0, {0, 1}: 0}}
		if got := hoisted(e.Partial(Index{}), s); got != 0 {
			t.Errorf("the slope of %s at 0 is %v", text, got)
		}
	}
}

func TestLinearOperatorsHaveNoCurvature(t *testing.T) {
	u := must(t, "x*y + (1-x^2-y^2)^2*u", plane)
	for _, text := range []string{"lap(a*lap(u))/3 + sin(x)", "-div(exp(x)*grad(u))", "u^2 - u*u + 2*(u_x + u)/a"} {
		e := must(t, text, plane).Substitute(u)
		for _, order := range e.Jets() {
			if e.Partial(order).HasU() || !e.Partial(order).Partial(order).IsZero() {
				t.Errorf("%s seems nonlinear in %v", text, order)
			}
		}
	}
}

func TestSubstitute(t *testing.T) {
	// Δ²(1 − r²)² is 120 in three dimensions, and Δ² of a harmonic function is 0.
	e := must(t, "lap(lap(u))", solid).Substitute(must(t, "exp(x)*sin(y) + (1-x^2-y^2-z^2)^2*u", solid))
	if len(e.Jets()) != 25 || e.Order() != 4 {
		t.Errorf("%d jets of order up to %d", len(e.Jets()), e.Order())
	}
	if got := Eval([][]float64{{0.1}, {0.2}, {0.3}}, e.Substitute(one))[0][0]; !near(got, 120, 1e-13) {
		t.Errorf("got %v, want 120", got)
	}
}

func TestHoistGathers(t *testing.T) {
	got := Hoist(must(t, "x*sin(y)*u_x + x*u + y*u + u^3 + x + exp(y)", plane))
	for _, text := range []string{"x*sin(y)", "x+y", "x+exp(y)"} {
		want := must(t, text, plane)
		if len(got) != 3 || !slices.ContainsFunc(got, func(e *Expr) bool { return e.id == want.id }) {
			t.Errorf("%s is not among the %d hoisted", text, len(got))
		}
	}
}

func TestKeys(t *testing.T) {
	key := func(text string) string {
		k, _ := must(t, text, plane).Key()
		return k
	}
	if key("u + x*y") != key("y*x + u") || key("kappa*u") == key("0.26*u") || key("u_x") == key("u_y") {
		t.Error("keys do not follow content")
	}
	constantField := func(v float64) *Expr {
		return Leaf(GoField(func([]float64) float64 { return v }, []float64{0}, []float64{1}))
	}
	difference := Sub(apply(fnAbs, constantField(5)), apply(fnAbs, constantField(3)))
	if _, ok := difference.Key(); ok || Eval([][]float64{{0}}, difference)[0][0] != 2 {
		t.Error("Go functions must have no key and stay distinct")
	}
}

func TestMachine(t *testing.T) {
	u, uxx := Jet(Index{}), Jet(Index{2})
	e := must(t, "-0.5*u_xx + u^3", line)
	if p := Compile([]*Expr{u, uxx}, []*Expr{e}); len(p.code) != 2 || p.registers != 1 {
		t.Errorf("%d passes and %d registers", len(p.code), p.registers)
	}
	m := Compile([]*Expr{u, uxx}, []*Expr{e, u, e, Const(7), raise(u, 2)}).NewMachine(4)
	in := [][]float64{{1, 2, 9}, {4, 6, 9}}
	out := [][]float64{{0, 0, 0}, {0, 0, 0}, {0, 0, 0}, {0, 0, 0}, {0, 0, 0}}
	if n := testing.AllocsPerRun(2, func() { m.Run(2, in, out) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
	if got := fmt.Sprint(in, out); got != "[[1 2 9] [4 6 9]] [[-1 5 0] [1 2 0] [-1 5 0] [7 7 0] [1 4 0]]" {
		t.Error(got)
	}
}

// The bounds are those stated in docs/operators.md.
func TestGoFieldAccuracy(t *testing.T) {
	lo, hi := []float64{0, 1}, []float64{1, 3}
	x := [][]float64{nil, nil}
	for i := range 41 * 41 {
		x[0], x[1] = append(x[0], float64(i/41)/40), append(x[1], 1+float64(i%41)/20)
	}
	for _, k := range []float64{1, 4} {
		calls := 0 // the race detector sees it if calls overlap
		f := Leaf(GoField(func(p []float64) float64 {
			if calls++; p[0] < 0 || p[0] > 1 || p[1] < 1 || p[1] > 3 {
				panic("outside the box")
			}
			return math.Sin(k*math.Pi*p[0]+0.3) * math.Exp(p[1])
		}, lo, hi))
		exact := must(t, fmt.Sprintf("sin(%v*pi*x + 0.3)*exp(y)", k), plane)
		for order, bound := range map[Index]float64{{1}: 1e-11, {2}: 1e-9, {1, 1}: 1e-8, {3}: 1e-7, {4}: 1e-5, {2, 2}: 1e-4} {
			v := Eval(x, Sub(f.D(order), exact.D(order)), exact.D(order))
			worst := math.Max(slices.Max(v[0]), -slices.Min(v[0])) / math.Max(slices.Max(v[1]), -slices.Min(v[1]))
			t.Logf("k = %v, derivative %v: %.1e", k, order, worst)
			if math.IsNaN(worst) || worst > bound {
				t.Errorf("k = %v, derivative %v: relative error %.1e", k, order, worst)
			}
		}
	}
}

func TestGoFieldSurvivesPanics(t *testing.T) {
	f := Leaf(GoField(func(p []float64) float64 { return p[int(p[0])] }, []float64{0}, []float64{1}))
	if v := Eval([][]float64{slices.Repeat([]float64{0.5, 1}, 3000)}, f)[0]; v[5998] != 0.5 || !math.IsNaN(v[5999]) {
		t.Errorf("got %v", v[5998:])
	}
}

func TestGoFieldsNest(t *testing.T) {
	lo, hi := []float64{0}, []float64{1}
	inner := Leaf(GoField(func(p []float64) float64 { return 2 * p[0] }, lo, hi))
	outer := Leaf(GoField(func(p []float64) float64 { return 1 + Eval([][]float64{p}, inner)[0][0] }, lo, hi))
	if v := Eval([][]float64{slices.Repeat([]float64{0.5}, 2100)}, outer)[0]; v[2099] != 2 {
		t.Errorf("got %v", v[2099])
	}
}

func BenchmarkSubstitute(b *testing.B) {
	e, u := must(b, "lap(lap(u))", solid), must(b, "(1-x^2-y^2-z^2)^2*u", solid)
	for b.Loop() {
		e.Substitute(u)
	}
}

func BenchmarkRun(b *testing.B) {
	const n = 256
	e := must(b, "-0.1*lap(u) + u^3", plane)
	m := Compile([]*Expr{Jet(Index{}), Jet(Index{2}), Jet(Index{0, 2})}, []*Expr{e, e.Partial(Index{})}).NewMachine(n)
	v := Eval([][]float64{make([]float64, n)}, one, one, one, one, one)
	for b.Loop() {
		m.Run(n, v[:3], v[3:])
	}
}
