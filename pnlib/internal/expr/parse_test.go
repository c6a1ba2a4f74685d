package expr

import (
	"errors"
	"math"
	"strings"
	"testing"
)

var (
	line  = Scope{Axes: []string{"x"}, Params: map[string]float64{"kappa": 0.25, "λ": 3, "Δt": 0.5, "k_1": 2, "bad": math.NaN()}}
	plane = Scope{Axes: []string{"x", "y"}, Params: line.Params, Names: map[string]*Expr{"a": Add(one, Mul(Coord(0), Coord(1)))}}
	solid = Scope{Axes: []string{"x", "y", "z"}}
	heat  = Scope{Axes: []string{"x", "t"}}
)

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t fataler, text string, scope Scope) *Expr {
	t.Helper()
	e, err := Parse(text, scope)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return e
}

func TestValues(t *testing.T) {
	const x = 0.3
	for text, want := range map[string]float64{
		"2^3^2": 512, "-x^2": -x * x, "2^-x": math.Pow(2, -x), "1-2-3": -4, "8/4/2": 1, "1/2*x": x / 2,
		"2^-x*4": 4 * math.Pow(2, -x), "x^x": math.Pow(x, x), "x^0.7": math.Pow(x, 0.7), "x^-2.5": math.Pow(x, -2.5),
		"(x-1)^7": math.Pow(x-1, 7), "sqrt((x-1)^2)": 1 - x, "((x-1)^2)^1.5": (1 - x) * (1 - x) * (1 - x), "--x": x,
		"((x-1)*(x-2))^0.5": math.Sqrt((x - 1) * (x - 2)), "(-2*(x-1))^0.5": math.Sqrt(2 * (1 - x)),
		"1e-2 + .5 + 2.": 2.51, "2e": 2 * math.E, "2exp(x)": 2 * math.Exp(x), "x(1-x)": x * (1 - x),
		"min(x, 0.1) + max(x, 0.1)": 0.1 + x, "sign(x-1)": -1, "log10(1000x)": math.Log10(300), "x¹⁰": math.Pow(x, 10),
		"|x-1| |x-2|": (1 - x) * (2 - x), "||x-1|-2|": 1 + x, "sech(x)": 1 / math.Cosh(x), "(x^3)''": 6 * x,
	} {
		if got := Eval([][]float64{{x}}, must(t, text, line))[0][0]; !near(got, want, 1e-14) {
			t.Errorf("%s = %v, want %v", text, got, want)
		}
	}
}

func near(got, want, tolerance float64) bool {
	return math.Abs(got-want) <= tolerance*math.Max(1, math.Abs(want))
}

func TestSpellings(t *testing.T) {
	for _, c := range []struct {
		scope Scope
		texts []string
	}{
		{line, []string{"-0.25*u_xx + u^3", "−κu″ + u³", "-kappa u'' + u**3", `$-\kappa\,u_{xx} + u^{3}$`, "-κΔu\u00a0+\u200bu·u×u",
			"-κ uₓₓ + 𝑢³", `-\kappa\operatorname{div}\big(\nabla u\big) + u^3`, "-u''(x)/4 + u(x)^3", `-\frac{1}{4}\Delta u + pow(u, 3)`, "-0.25.*dxx(u) + u.^3"}},
		{line, []string{"3*u + 0.5*u_x + 2", "lambda*u + Δt u' + k_1", "λu + 5e−1*grad(u) + k_{1}"}},
		{line, []string{"sin(2*pi*x)*log(u)", "np.sin(2*np.pi*x)*math.log(u)", `\sin\left(2\pi x\right)\ln(u)`, "sin(2πx) ln(u)"}},
		{plane, []string{"u_xxxx + 2*u_xxyy + u_yyyy", "lap(lap(u))", "Δ²u", "∇⁴u", "ΔΔu", `\Delta^{2} u`, "∇²(∇^2 u)", "u_xxxx+2u_yxyx+dyy(u_yy)"}},
		{plane, []string{"sqrt(1 + u_x^2 + u_y^2)", "√(1 + |∇u|²)", "sqrt(1 + ∇u·∇u)", "(1 + norm(grad(u))^2)^0.5", "√(1+‖∇u‖²)",
			"sqrt(1+dot(grad(u), grad(u)))", "sqrt(1 + ||∇u||^2)"}},
		{plane, []string{"a*u_xx + a*u_yy + y*u_x + x*u_y", "div(a*grad(u))", "∇·(a(x,y)∇u)", "a u_xx + a u_yy + [a_x, a_y]·∇u"}},
		{heat, []string{"u_t - u_xx", "dt(u) - lap(u)"}},
	} {
		want := must(t, c.texts[0], c.scope)
		for _, text := range c.texts[1:] {
			if must(t, text, c.scope).id != want.id {
				t.Errorf("%s differs from %s", text, c.texts[0])
			}
		}
	}
}

func TestErrors(t *testing.T) {
	for _, c := range []struct {
		scope       Scope
		text, place string // the fault is where place begins in text
		message     string
	}{
		{line, " ", " ", "empty"},
		{line, "u + sine(u)", "sine", "did you mean sin?"},
		{line, "kapa*u", "kapa", "did you mean kappa?"},
		{line, "2*U", "U", "did you mean u?"},
		{line, "c*u", "c", "parameter"},
		{line, "-uxx", "uxx", "u_xx"},
		{plane, "xy", "xy", "x*y"},
		{line, "u + y", "y", "no axis y"},
		{line, "u + u_xy", "u_xy", "no axis y"},
		{plane, "dt(u)", "dt", "no axis t"},
		{line, "−u″ = f", "=", "one side"},
		{line, "u_xxxxx", "u_", "order 5"},
		{plane, "lap(lap(lap(u)))", "lap", "limit is 4"},
		{plane, "u''", "''", "one axis"},
		{line, "2*(u + 1", "(", "never closed"},
		{line, "u + 1)", ")", "closes nothing"},
		{line, "u + * 2", "*", "expected a number"},
		{line, "0,1*u", ",", "decimals"},
		{line, "1/2u", "u", "ambiguous"},
		{line, "e^2u", "u", "ambiguous"},
		{line, "Δu^2", "^", "ambiguous"},
		{line, "Δ³u", "Δ", "powers"},
		{line, "sin x", "sin", "sin(…)"},
		{line, "u(0.5)", "(", "no argument"},
		{line, "kappa(x)*u", "(", "no argument"},
		{line, "u 2", "2", "missing"},
		{line, "min(u)", "min", "takes 2"},
		{line, "u/(1-1)", "/", "division by zero"},
		{line, "u + log(-1)", "log", "finite"},
		{line, "u*bad", "bad", "finite"},
		{plane, "x[1]*u", "[", "called x, y"},
		{plane, "u*x(2)", "(", "no index"},
		{line, "u.diff(x, 2)", ".", "u_x"},
		{line, "diff(u, x)", "diff", "u_x"},
		{line, "-d2u/dx2", "d2u", "u_x"},
		{line, "u + square(u)", "square", "its formula"},
		{line, "(x>0.5)*u", ">", "sign("},
		{line, "∂u/∂x", "∂", "u_x"},
		{plane, "grad(u)", "grad", "vector"},
		{plane, "grad(u) + 1", "+", "vector"},
		{plane, "grad(u)*grad(u)", "*", "dot"},
		{plane, "div(u)", "u", "2 components"},
		{Scope{Axes: line.Axes, Params: map[string]float64{"x": 1}}, "x", "x", "built-in"},
	} {
		_, err := Parse(c.text, c.scope)
		var fault *SyntaxError
		if !errors.As(err, &fault) || fault.Offset != strings.Index(c.text, c.place) || !strings.Contains(fault.Message, c.message) {
			t.Errorf("%s: got %v, want %q at %q", c.text, err, c.message, c.place)
		}
	}
}

func TestCaret(t *testing.T) {
	_, err := Parse("−Δu +\n?", line)
	if want := "unexpected character '?' (column 7)\n    −Δu + ?\n          ^"; err == nil || err.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestLimits(t *testing.T) {
	var wide strings.Builder
	for k := range 300 {
		wide.WriteString("sin(x+" + strings.Repeat("1", k+1) + ")*")
	}
	for text, message := range map[string]string{
		strings.Repeat("u+", maxText) + "u": "limit",
		strings.Repeat("(", 5000):           "nested",
		strings.Repeat("-", 5000):           "nested",
		strings.Repeat("Δ", 5000):           "nested",
		strings.Repeat("a", 5000):           "at most",
		"u" + strings.Repeat("'", 256):      "limit is 4",
		wide.String() + "1":                 "too large",
		strings.Repeat("dx(", 90) + "exp(sin(x^2)*tan(x))/(1+x)" + strings.Repeat(")", 90): "too large",
	} {
		if _, err := Parse(text, line); err == nil || !strings.Contains(err.Error(), message) || len(err.Error()) > 500 {
			t.Errorf("%.20s…: got %.600v, want %q", text, err, message)
		}
	}
}

func TestLaTeX(t *testing.T) {
	for text, want := range map[string]string{
		"-kappa*lap(u) + u^3":      `-\kappa\,\Delta u + u^{3}`,
		"lap(lap(u)) - (u - x)":    `\Delta^2 u - (u - x)`,
		"(1+x/2)*u_x":              `\left(1 + \frac{x}{2}\right)\,u_{x}`,
		"((u))/(1+u^2)*2":          `\frac{u}{1 + u^{2}} \cdot 2`,
		"-div(a*grad(u))":          `-\nabla \cdot (a\,\nabla u)`,
		"sqrt(1+|∇u|²)":            `\sqrt{1 + \lvert \nabla u\rvert^{2}}`,
		"lap(u)*u + lap(u)^2":      `(\Delta u)\,u + (\Delta u)^{2}`,
		"(-u)^2^x*-x":              `(-u)^{2^{x}}\,(-x)`,
		"1e-03*dxy(u^2)":           `10^{-3}\,\partial_{xy} (u^{2})`,
		"k_1*λ*atan(u)*erf(pi*x)":  `k_{1}\,\lambda\,\arctan(u)\,\operatorname{erf}(\pi\,x)`,
		"dot(grad(a), grad(u))/2":  `\frac{\nabla a \cdot \nabla u}{2}`,
		`$\frac{u}{2}$ + 2.5e2 u$`: `\frac{u}{2} + 2.5 \times 10^{2}\,u`,
	} {
		if got, err := LaTeX(text, plane); err != nil || got != want {
			t.Errorf("%s: got %s (%v), want %s", text, got, err, want)
		}
	}
}

func TestOperatorByName(t *testing.T) {
	scope := Scope{Axes: line.Axes, Names: map[string]*Expr{OperatorName: must(t, "-u_xx + u^3", line)}}
	const text = "2L[u] - dx(L[u])"
	if must(t, text, scope).id != must(t, "2*(-u_xx + u^3) - dx(-u_xx + u^3)", line).id {
		t.Errorf("%s is not its expansion", text)
	}
	if got, err := LaTeX(text, scope); err != nil || got != `2\,L[u] - \partial_{x} L[u]` {
		t.Errorf("typeset as %s (%v)", got, err)
	}
	if _, err := Parse(text, line); err == nil {
		t.Error("L[u] has a meaning without an operator")
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"-κΔu + u³", `\frac{u_{xx}}{1+|∇u|^2}`, "div(a*grad(u)) + [1, y]·∇u", "2^-x*min(u, 1e-3)", "u⁻", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		e, err := Parse(text, plane)
		latex, typesetErr := LaTeX(text, plane)
		if (err == nil) != (typesetErr == nil) {
			t.Fatalf("Parse says %v, LaTeX says %v", err, typesetErr)
		}
		if err != nil {
			if !strings.HasSuffix(err.Error(), "^") {
				t.Fatalf("no caret in %v", err)
			}
			return
		}
		if strings.ContainsAny(latex, "$<>&%#`\n") || strings.Count(latex, "{") != strings.Count(latex, "}") {
			t.Fatalf("unsafe LaTeX %s", latex)
		}
		hoisted(e, randomJets(e, 1))
	})
}
