package expr

import (
	"maps"
	"math"
	"slices"
	"strings"
)

// Scope gives meaning to the names in a text.
type Scope struct {
	// Axes names the coordinates with one letter each. lap, grad and div skip an axis named t.
	Axes []string
	// Params holds named numbers.
	Params map[string]float64
	// Names holds named expressions, such as coefficients. OperatorName is a valid key.
	Names map[string]*Expr
}

// OperatorName is the one name with brackets: a text calls the equation's operator by it.
const OperatorName = "L[u]"

var greek = [...]spelling{
	{"α", "alpha"}, {"β", "beta"}, {"γ", "gamma"}, {"δ", "delta"}, {"ε", "epsilon"}, {"ϵ", "epsilon"},
	{"ε", "varepsilon"}, {"ε", "eps"}, {"ζ", "zeta"}, {"η", "eta"}, {"θ", "theta"}, {"κ", "kappa"}, {"λ", "lambda"},
	{"μ", "mu"}, {"µ", "mu"}, {"ν", "nu"}, {"ξ", "xi"}, {"π", "pi"}, {"ρ", "rho"}, {"σ", "sigma"}, {"τ", "tau"},
	{"φ", "phi"}, {"ϕ", "phi"}, {"φ", "varphi"}, {"χ", "chi"}, {"ψ", "psi"}, {"ω", "omega"}, {"Γ", "Gamma"},
	{"Δ", "Delta"}, {"Θ", "Theta"}, {"Λ", "Lambda"}, {"Σ", "Sigma"}, {"Φ", "Phi"}, {"Ψ", "Psi"}, {"Ω", "Omega"},
}

var synonyms = [...]spelling{
	{"π", "pi"}, {"ln", "log"}, {"sgn", "sign"}, {"fabs", "abs"}, {"power", "pow"}, {"minimum", "min"},
	{"maximum", "max"}, {"arcsin", "asin"}, {"arccos", "acos"}, {"arctan", "atan"}, {"arctan2", "atan2"},
	{"arcsinh", "asinh"}, {"arccosh", "acosh"}, {"arctanh", "atanh"}, {"laplacian", "lap"}, {"laplace", "lap"},
}

// lookUp finds a name of the user's.
func (s Scope) lookUp(name string) (*Expr, bool) {
	if v, ok := s.Params[name]; ok {
		return Const(v), true
	}
	e := s.Names[name]
	return e, e != nil
}

// resolve gives the spelling under which a name is defined: κ and kappa are one name.
func (s Scope) resolve(name string) string {
	spellings := []string{name}
	for _, g := range greek {
		if name == g.from || name == g.to {
			for _, h := range greek {
				if h.from == g.from || h.to == g.to {
					spellings = append(spellings, h.from, h.to)
				}
			}
		}
	}
	for _, candidate := range spellings {
		if _, ok := s.lookUp(candidate); ok {
			return candidate
		}
	}
	for _, synonym := range synonyms {
		if name == synonym.from {
			return synonym.to
		}
	}
	return name
}

// derivative reads a subscript such as xxy.
func (s Scope) derivative(letters string) (order Index, ok bool) {
	for _, r := range letters {
		axis := slices.Index(s.Axes, string(r))
		if axis < 0 {
			return order, false
		}
		order = order.next(axis)
	}
	return order, letters != ""
}

// space lists the axes other than time.
func (s Scope) space() []int {
	var axes []int
	for axis, name := range s.Axes {
		if name != "t" {
			axes = append(axes, axis)
		}
	}
	return axes
}

// builtIn finds a name that the user cannot redefine.
func (s Scope) builtIn(name string) (*Expr, bool) {
	if axis := slices.Index(s.Axes, name); axis >= 0 {
		return Coord(axis), true
	}
	switch name {
	case "pi":
		return Const(math.Pi), true
	case "u":
		return Jet(Index{}), true
	}
	if letters, ok := strings.CutPrefix(name, "u_"); ok {
		if order, ok := s.derivative(letters); ok {
			return Jet(order), true
		}
	}
	return nil, false
}

// unknown says why a name means nothing here.
func (s Scope) unknown(name string, called bool) string {
	if foreignDerivative(name) {
		return `unknown name "` + name + `"; ` + derivativeHint
	}
	letters := name[strings.LastIndex(name, "_")+1:]
	if letters == name {
		letters = strings.TrimPrefix(name, "d")
	}
	if letters != "" && strings.Trim(letters, "xyzt") == "" {
		if missing := strings.Trim(letters, strings.Join(s.Axes, "")); missing != "" {
			return "there is no axis " + missing[:1] + " in this problem, whose axes are: " + strings.Join(s.Axes, ", ")
		}
	}
	message := `unknown name "` + name + `"`
	if _, ok := s.derivative(name[1:]); ok && name[0] == 'u' {
		return message + "; did you mean u_" + name[1:] + "?"
	}
	if _, ok := s.derivative(name); ok {
		return message + "; did you mean " + strings.Join(strings.Split(name, ""), "*") + "?"
	}
	if nearest := s.nearest(name); nearest != "" {
		return message + "; did you mean " + nearest + "?"
	}
	if called {
		return message + "; write out its formula"
	}
	return message + "; give it a value as a parameter"
}

// nearest is the known name that a typing slip most likely stands for, or "".
func (s Scope) nearest(name string) string {
	known := slices.Concat(slices.Sorted(maps.Keys(s.Params)), slices.Sorted(maps.Keys(s.Names)), s.Axes, []string{"u", "pi"}, callables())
	best, least := "", 1+min(2, len([]rune(name))/3)
	for _, k := range known {
		if d := editDistance([]rune(strings.ToLower(name)), []rune(strings.ToLower(k))); d < least {
			best, least = k, d
		}
	}
	return best
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b []rune) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
