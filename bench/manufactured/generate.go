package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/pnlab/pnlab/pnlib"
)

// family is a kind of equation. Its texts have no units: X, Y and T stand for the coordinates of a domain of size 1,
// dX and Lap for derivatives in them, and u and v for states of size 1. The parameter eps is drawn between 10^-stiff and 1.
type family struct {
	name      string
	laws      []string
	space     int // the number of axes in space
	order     int // in space
	inTime    int // the order in time, or 0 if there is no time
	stiff     float64
	absorbing bool // the solution is determined without a condition on its value
}

// The truths of these families have a kink, or an unbounded gradient at a re-entrant corner.
const layers, singular = "layers", "singular corner"

var families = []family{
	{"reaction-diffusion", []string{"-eps^2*dXX(u) + (1 + X^2)*u"}, 1, 2, 0, 3, true},
	{"convection-diffusion", []string{"-eps*dXX(u) + (1 + X/2)*dX(u) + u"}, 1, 2, 0, 4, true},
	{"Helmholtz", []string{"dXX(u) + u/eps"}, 1, 2, 0, 3, true},
	{"sinh", []string{"-eps*dXX(u) + sinh(u)"}, 1, 2, 0, 3, true},
	{"nonlinear diffusion", []string{"-dX((1 + u^2)*dX(u)) + eps*u"}, 1, 2, 0, 1, true},
	{"beam", []string{"dXX((1 + X/2)*dXX(u)) + u^3/eps"}, 1, 4, 0, 2, false},
	{"coupled layers", []string{"-eps*dXX(u) + 2*u - v + u^3", "-dXX(v) + 2*v - u"}, 1, 2, 0, 3, true},
	{"stiff decay", []string{"eps*dT(u) + u + u^3"}, 0, 0, 1, 6, false},
	{"Duffing", []string{"eps*dTT(u) + sqrt(eps)*dT(u)/2 + u + u^3/4"}, 0, 0, 2, 3, false},
	{"kinetics", []string{"dT(u) + u*v^2 + u", "eps*dT(v) + v - u^2/4"}, 0, 0, 1, 4, false},
	{"Poisson", []string{"-Lap(u)"}, 2, 2, 0, 0, false},
	{"anisotropic", []string{"-dXX(u) - sqrt(eps)*dXY(u) - eps*dYY(u) + u"}, 2, 2, 0, 1.5, true},
	{"Darcy", []string{"-dX(exp(X - Y^2)*dX(u)) - dY(exp(X - Y^2)*dY(u))"}, 2, 2, 0, 0, false},
	{"advection", []string{"-eps*Lap(u) + Y*dX(u) - X*dY(u) + u"}, 2, 2, 0, 1.5, true},
	{"semilinear", []string{"-eps*Lap(u) + u^3 + u"}, 2, 2, 0, 2, true},
	{"nonlinear gradient", []string{"-Lap(u) + sqrt(1 + (dX(u))^2 + (dY(u))^2) + u"}, 2, 2, 0, 0, true},
	{"plate", []string{"Lap(Lap(u)) + u"}, 2, 4, 0, 0, false},
	{"two species", []string{"-Lap(u) + u + u*v^2", "-eps*Lap(v) + v - u/2"}, 2, 2, 0, 1, true},
	{"heat", []string{"dT(u) - eps*dXX(u)"}, 1, 2, 1, 2, true},
	{"Burgers", []string{"dT(u) + u*dX(u) - (0.1 + eps)*dXX(u)"}, 1, 2, 1, 1, true},
	{"Allen-Cahn", []string{"dT(u) - eps*dXX(u) + u^3 - u"}, 1, 2, 1, 2, true},
	{"wave", []string{"dTT(u) - (1 + X/2)*dXX(u) + sin(u)"}, 1, 2, 2, 0, true},
	{"heat in 2D", []string{"dT(u) - eps*Lap(u)"}, 2, 2, 1, 1, true},
	{layers, []string{"-dX((1 + eps + (1 - eps)*sign(X - 0.37))*dX(u)) + u"}, 1, 2, 0, 3, true},
	{layers + " in 2D", []string{"-dX((1 + eps + (1 - eps)*sign(X - 0.37))*dX(u)) - (1 + eps + (1 - eps)*sign(X - 0.37))*dYY(u)"}, 2, 2, 0, 2, false},
	{singular, []string{"-Lap(u)"}, 2, 2, 0, 0, false},
	{"Poisson in 3D", []string{"-Lap(u) + u"}, 3, 2, 0, 0, true},
}

// manufactured is a problem whose solution is known.
type manufactured struct {
	family, shape, condition string
	pnlib.Equation
	accuracy float64
}

// generator draws one problem. A length, a duration and the states each have a unit and an origin.
type generator struct {
	*rand.Rand
	family
	length, origin, duration, start, unit, offset float64
	opening                                       float64 // the tangent of half the angle that a wedge leaves out
}

func pick[T any](r *rand.Rand, options ...T) T { return options[r.IntN(len(options))] }

func (g generator) between(lo, hi float64) float64 {
	return math.Round(1000*(lo+(hi-lo)*g.Float64())) / 1000
}

func generate(seed uint64) manufactured {
	r := rand.New(rand.NewPCG(seed, 0x6d616465))
	g := generator{Rand: r, family: families[seed%uint64(len(families))],
		length: pick(r, 1, 1, 1e-4, 300), duration: pick(r, 1, 1, 1e-3, 86400), unit: pick(r, 1, 1, 1e-6, 1e5)}
	g.origin, g.start, g.offset = g.length*pick(r, 0., 0, -40), g.duration*pick(r, 0., 0, 1900), g.unit*pick(r, 0., 0, 0, 300)
	g.opening = g.between(0.05, 0.95)
	m := manufactured{family: g.name, accuracy: g.unit * pick(r, 1e-4, 1e-6, 1e-8)}
	if axes := g.space + min(g.inTime, 1); axes > 1 {
		m.accuracy = g.unit * math.Pow(10, pick(r, -3., -4, -6)+float64(axes-2))
	}
	m.States = []string{"u", "v"}[:len(g.laws)]
	m.Params, m.Coefficients = pnlib.Params{"eps": math.Pow(10, -g.between(0, g.stiff))}, pnlib.Coefficients{}
	for _, law := range g.laws {
		m.Equations = append(m.Equations, g.equation(law))
	}
	var first string
	m.shape, m.Domain, first = g.domain()
	sides := pnlib.Sides{}
	m.condition, m.Boundary = g.conditions(sides, m.States, first), sides
	for _, state := range m.States {
		m.Coefficients["true"+state] = pnlib.Func(fmt.Sprintf("%v + %v*(%s)", g.offset, g.unit, g.inUnits(g.truth(m.condition == "periodic"), "")))
	}
	return m
}

var symbol = regexp.MustCompile(`\b(d[XYTN]+|Lap|[XYZTuv])\b`)

// inUnits rewrites a text in the problem's units, with a prefix on the states' names.
func (g generator) inUnits(text, prefix string) string {
	return symbol.ReplaceAllStringFunc(text, func(s string) string {
		switch lower := strings.ToLower(s); {
		case s == "Lap":
			return fmt.Sprintf("%v*lap", g.length*g.length)
		case s[0] == 'd':
			times := float64(strings.Count(s, "T"))
			return fmt.Sprintf("%v*%s", math.Pow(g.duration, times)*math.Pow(g.length, float64(len(s)-1)-times), lower)
		case s == "T":
			return fmt.Sprintf("((t - %v)/%v)", g.start, g.duration)
		case s != lower:
			return fmt.Sprintf("((%s - %v)/%v)", lower, g.origin, g.length)
		}
		return fmt.Sprintf("((%s%s - %v)/%v)", prefix, s, g.offset, g.unit)
	})
}

// equation sets an expression equal to its value at the truth, in a random unit.
func (g generator) equation(text string) string {
	unit := pick(g.Rand, 1, 1, 1e-7, 1e9)
	return fmt.Sprintf("%v*(%s) = %[1]v*(%[3]s)", unit, g.inUnits(text, ""), g.inUnits(text, "true"))
}

// domain returns a shape within [0, 1] on each axis, and the name of one of its sides if it has several.
func (g generator) domain() (name string, d pnlib.Domain, side string) {
	at := func(coordinates ...float64) []float64 {
		for i := range coordinates {
			coordinates[i] = g.origin + g.length*coordinates[i]
		}
		return coordinates
	}
	c := at(0.5)[0]
	switch name = []string{"time", "interval", "", "cube"}[g.space]; {
	case g.space == 0:
		return name, pnlib.Time(g.start, g.start+g.duration), ""
	case g.space == 3 && g.IntN(2) == 0:
		name, d = "ball", pnlib.Ball(c, c, c, g.length/2)
	case g.space != 2:
		d, side = pnlib.Box(at(slices.Repeat([]float64{0, 1}, g.space)...)...), "xmin"
	case g.name == singular:
		name = "wedge"
	case g.inTime > 0:
		name = pick(g.Rand, "rectangle", "disc")
	default:
		name = pick(g.Rand, "rectangle", "strip", "disc", "ellipse", "annulus", "half disc", "polygon", "L", "hole")
	}
	switch name {
	case "rectangle":
		d, side = pnlib.Box(at(0, 1, 0, g.between(0.4, 1))...), "xmin"
	case "strip":
		d, side = pnlib.Box(at(0, 1, 0, 0.02)...), "xmin"
	case "disc":
		d = pnlib.Disc(c, c, g.length/2)
	case "ellipse":
		d = pnlib.Ellipse(c, c, g.length/2, g.length*g.between(0.15, 0.4))
	case "annulus":
		d = pnlib.Annulus(c, c, g.length*g.between(0.1, 0.35), g.length/2)
	case "half disc":
		d, side = pnlib.Region(g.inUnits("min(0.25 - (X - 0.5)^2 - Y^2, Y)", ""), at(0, 1, 0, 0.5)...), "ymin"
	case "polygon":
		var vertices []float64
		for k, n := 0.0, float64(3+g.IntN(5)); k < n; k++ {
			sin, cos := math.Sincos(2 * math.Pi * (k + g.between(0, 0.4)) / n)
			radius := g.between(0.3, 0.5)
			vertices = append(vertices, at(0.5+radius*cos, 0.5+radius*sin)...)
		}
		d, side = pnlib.Polygon(vertices...), "edge1"
	case "L":
		x, y := g.between(0.3, 0.7), g.between(0.3, 0.7)
		d, side = pnlib.Polygon(at(0, 0, 1, 0, 1, y, x, y, x, 1, 0, 1)...), "edge1"
	case "wedge":
		d, side = pnlib.Polygon(at(0.5, 0.5, 0, 0.5+g.opening/2, 0, 1, 1, 1, 1, 0, 0, 0, 0, 0.5-g.opening/2)...), "edge4"
	case "hole":
		centre := at(g.between(0.4, 0.6), g.between(0.4, 0.6))
		d, side = pnlib.Box(at(0, 1, 0, 1)...).Without(pnlib.Disc(centre[0], centre[1], g.length*g.between(0.05, 0.3))), "hole1"
	}
	if g.inTime > 0 {
		d = d.Time(g.start, g.start+g.duration)
	}
	return name, d, side
}

// conditions fills in the sides, and names their kind.
func (g generator) conditions(sides pnlib.Sides, states []string, side string) string {
	state := regexp.MustCompile(`\bu\b`)
	each := func(texts ...string) pnlib.Condition {
		var all []string
		for _, name := range states {
			for _, text := range texts {
				all = append(all, g.equation(state.ReplaceAllString(text, name)))
			}
		}
		return pnlib.Condition(strings.Join(all, "; "))
	}
	if g.inTime > 0 {
		sides["tmin"] = each([]string{"u", "dT(u)"}[:g.inTime]...)
	}
	kinds := map[string][]string{"Dirichlet": {"u"}, "Robin": {"dN(u) + 2*u"}, "nonlinear": {"dN(u) + u + u^3"}, "Neumann": {"dN(u)"}, "mixed": {"dN(u)"},
		"clamped": {"u", "dN(u)"}, "hinged": {"u", "Lap(u)"}, "cantilever": {"dNN(u)", "dNNN(u)"}}
	if g.name == "nonlinear diffusion" { // conditions on the slope, and not on the flux, would give it further solutions
		for _, texts := range kinds {
			texts[0] = strings.ReplaceAll(texts[0], "dN(u)", "(1 + u^2)*dN(u)")
		}
	}
	options := []string{"Dirichlet", "Robin", "nonlinear"}
	switch {
	case g.space == 0:
		return "initial"
	case g.order == 4:
		options = []string{"clamped", "hinged", "cantilever"}[:4-g.space]
	case g.name == "Helmholtz": // the others could make it resonate, or give it many solutions
		options = options[:1]
	case g.name == singular: // its flux is unbounded, and its value is not
		options = options[:1]
	case g.absorbing && g.space == 1:
		options = append(options, "Neumann", "mixed", "periodic")
	case g.absorbing:
		options = append(options, "Neumann")
	case side != "":
		options = append(options, "mixed")
	}
	kind := pick(g.Rand, options...)
	switch sides["all"] = each(kinds[kind]...); kind {
	case "periodic":
		sides["all"] = pnlib.Periodic
	case "mixed":
		sides[side] = each("u")
	case "cantilever":
		sides[side] = each(kinds["clamped"]...)
	}
	return kind
}

// truth is a wave, a bump that is not a polynomial and, at times, a front.
func (g generator) truth(periodic bool) string {
	axes := []string{"X", "Y", "Z"}[:g.space]
	if g.inTime > 0 {
		axes = append(slices.Clip(axes), "T")
	}
	reach := []float64{1: 30, 2: 7, 3: 3}[len(axes)]
	linear := func(size float64) string {
		text := fmt.Sprint(g.between(-1, 1))
		for _, axis := range axes {
			if periodic && axis == "X" {
				axis = "sin(2*pi*X)/4"
			}
			text += fmt.Sprintf(" + %v*%s", g.between(-size, size), axis)
		}
		return text
	}
	text := fmt.Sprintf("sin(%s)/2 + 1/(2 + (%s)^2)", linear(reach), linear(2))
	switch power := math.Pi / 2 / (math.Pi - math.Atan(g.opening)); {
	case g.name == singular: // harmonic, and zero on the corner's two edges
		return text + fmt.Sprintf(" + ((X - 0.5)^2 + (Y - 0.5)^2)^%v*cos(%v*atan2(Y - 0.5, X - 0.5))", power/2, power)
	case strings.HasPrefix(g.name, layers):
		return text + " + abs(X - 0.37)*X^2*(1 - X)^2*10"
	}
	if steep := []float64{1: 300, 2: 12}[min(len(axes), 2)]; len(axes) < 3 && !periodic && g.IntN(3) == 0 {
		text += fmt.Sprintf(" + tanh(%v*(%s - %v))/2", g.between(steep/4, steep), axes[0], g.between(0, 1))
	}
	return text
}
