package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/pnlab/pnlab/pnlib"
)

// shape is a domain within the box from 0 to its lengths.
type shape struct {
	domain  pnlib.Domain
	lengths []float64
	// bubble vanishes on the boundary, unless it is empty.
	bubble string
}

func (g generator) shape(name string, a float64) shape {
	b, c := a*g.between(0.5, 2), a*g.between(0.5, 2)
	round := func(lengths ...float64) shape {
		s := shape{lengths: lengths, bubble: "1"}
		var bounds []float64
		for i, l := range lengths {
			s.bubble, bounds = s.bubble+fmt.Sprintf(" - (%c/%g - 1)^2", "xyz"[i], l/2), append(bounds, 0, l)
		}
		s.domain = pnlib.Region(s.bubble, bounds...)
		return s
	}
	s := shape{lengths: []float64{a, b}}
	switch name {
	case "line":
		s.domain, s.lengths = pnlib.Interval(0, a), []float64{a}
	case "rectangle":
		s.domain = pnlib.Box(0, a, 0, b)
	case "disc":
		s = round(a, a)
		s.domain = pnlib.Disc(a/2, a/2, a/2)
	case "ellipse":
		s = round(a, b)
		s.domain = pnlib.Ellipse(a/2, b/2, a/2, b/2)
	case "triangle":
		s.domain = pnlib.Polygon(0, 0, a, 0, a*g.Float64(), b)
	case "L":
		x, y := a*g.between(0.35, 0.7), b*g.between(0.35, 0.7)
		s.domain = pnlib.Polygon(0, 0, a, 0, a, y, x, y, x, b, 0, b)
	case "holed":
		x, y, r := a*g.between(0.35, 0.65), b*g.between(0.35, 0.65), min(a, b)*g.between(0.08, 0.25)
		s.domain = pnlib.Box(0, a, 0, b).Without([]pnlib.Domain{pnlib.Disc(x, y, r), pnlib.Box(x-r, x+r, y-r, y+r)}[g.IntN(2)])
	case "box":
		s.domain, s.lengths = pnlib.Box(0, a, 0, b, 0, c), []float64{a, b, c}
	case "ball":
		s = round(a, a, a)
		s.domain = pnlib.Ball(a/2, a/2, a/2, a/2)
	case "ellipsoid":
		s = round(a, b, c)
	}
	return s
}

// ripples returns a sum of three products of sines, with any phases.
func (g generator) ripples(axes string, lengths []float64, highest float64) string {
	var terms []string
	for k := range 3 {
		term := fmt.Sprintf("(%g)", g.NormFloat64()/float64(1+k*k))
		for i, axis := range axes {
			term += fmt.Sprintf("*sin(%g*%c + %g)", math.Pi*g.between(0.5, highest)/lengths[i], axis, 2*math.Pi*g.Float64())
		}
		terms = append(terms, term)
	}
	return strings.Join(terms, " + ")
}

// wideProblem has a few hundred rows, on any shape, of a wider range of operators.
func (g generator) wideProblem() problem {
	const flat, all = "line line rectangle rectangle disc ellipse triangle L holed", "line rectangle disc ellipse triangle L holed box box ball ellipsoid"
	const timed = "line line line rectangle rectangle disc"
	kinds := [][2]string{{"Poisson", all}, {"reaction", all}, {"variable coefficient", all}, {"advection", all}, {"Neumann", all},
		{"cubic", all}, {"Allen–Cahn", flat}, {"Bratu", flat + " box"}, {"sine", flat + " box"}, {"even", "line"},
		{"nonlinear gradient", flat + " box"}, {"nonlinear diffusion", flat + " box"}, {"clamped", "line rectangle disc ellipse"}, {"hinged", "line rectangle"},
		{"heat", timed}, {"Allen–Cahn in time", timed}, {"Burgers", "line"}, {"wave", "line line line rectangle"}}
	kind := kinds[g.IntN(len(kinds))]
	shapes, length := strings.Fields(kind[1]), g.between(0.3, 10)
	p := problem{kind: kind[0], shape: shapes[g.IntN(len(shapes))], n: int(g.between(100, 500)), ratio: g.between(0.5, 300), given: g.IntN(2) == 0, blur: g.between(0.01, 0.3)}
	s := g.shape(p.shape, length)
	axes, unit, size, power := "xyz"[:len(s.lengths)], 0.0, g.between(0.3, 2), 1
	for _, l := range s.lengths {
		unit += math.Pi * math.Pi / l / l
	}
	p.eq = pnlib.Equation{Domain: s.domain, Boundary: pnlib.Dirichlet}
	operator := func(format string, a ...any) { p.eq.Operator = fmt.Sprintf(format, a...) }
	until := func(end float64) {
		axes, s.lengths, p.eq.Domain = axes+"t", append(s.lengths, end), s.domain.Time(0, end)
	}
	box := p.shape == "line" || p.shape == "rectangle" || p.shape == "box"
	zero := g.IntN(3) > 0 && (box || s.bubble != "")
	switch p.kind {
	case "Poisson":
		operator("-lap(u)")
	case "reaction":
		operator("-lap(u) + %g*u", unit*g.between(0.1, 30))
	case "variable coefficient":
		operator("-div(exp(0.6*(%s))*grad(u))", g.ripples(axes, s.lengths, 2))
	case "advection":
		operator("-lap(u) + %g*u_x", g.between(1, 30)/length)
	case "Neumann":
		operator("-lap(u) + %g*u", unit*g.between(0.1, 10))
		if p.eq.Boundary, zero = pnlib.Neumann, false; box && g.IntN(2) == 0 {
			p.eq.Boundary = pnlib.Sides{"xmin": pnlib.Dirichlet, "all": pnlib.Neumann}
		}
	case "cubic":
		operator("-lap(u) + %g*u^3", unit*g.between(0.1, 10))
	case "Allen–Cahn":
		operator("-%g*lap(u) + u^3 - u", g.between(0.3, 3)/unit)
	case "Bratu":
		operator("-lap(u) - %g*exp(u)", unit*g.between(0.02, 0.25))
	case "sine":
		operator("-lap(u) + %g*sin(u)", unit*g.between(0.1, 2))
	case "even":
		if p.eq.Operator, zero = "u_xx^2", false; g.IntN(2) == 0 {
			p.eq.Operator, p.eq.Boundary = "u_x^2", pnlib.Sides{"xmin": pnlib.Dirichlet, "xmax": pnlib.Free}
		}
	case "nonlinear gradient":
		operator([]string{"-lap(u) + %g*dot(grad(u), grad(u))", "-lap(u) + %g*u*u_x"}[g.IntN(2)], g.between(0.1, 1.5))
	case "nonlinear diffusion":
		operator([]string{"-div((1 + %g*u^2)*grad(u))", "-div(exp(%g*u)*grad(u))"}[g.IntN(2)], g.between(0.1, 1.5))
	case "clamped":
		p.eq.Operator, p.eq.Boundary, power = "lap(lap(u))", pnlib.Clamped, 2
	case "hinged":
		p.eq.Operator, p.eq.Boundary = "lap(lap(u))", pnlib.Hinged
	case "heat":
		operator("u_t - lap(u)")
		until(g.between(0.5, 20) / unit)
	case "Allen–Cahn in time":
		operator("u_t - %g*lap(u) + u^3 - u", g.between(0.1, 3)/unit)
		until(g.between(0.5, 3))
	case "Burgers":
		operator("u_t + u*u_x - %g*u_xx", length*g.between(0.02, 0.3))
		until(length * g.between(0.3, 1.5))
	case "wave":
		operator("u_tt - lap(u)")
		until(length * g.between(0.5, 2))
		zero = false
	}
	highest := g.between(1, 12/float64(len(axes)*len(axes))+1)
	switch {
	case p.kind == "even": // the derivative keeps its sign
		p.truth = fmt.Sprintf("(1 + x/%g)^2 + %g*(%s)", length, 0.04/highest/highest, g.ripples(axes, s.lengths, highest))
	case zero && box:
		p.truth = g.waves(axes, s.lengths, highest, power)
	case zero:
		p.truth = fmt.Sprintf("(%s)^%d*(%s)", s.bubble, power, g.ripples(axes, s.lengths, highest))
	default:
		p.truth = g.ripples(axes, s.lengths, highest)
	}
	if p.truth = fmt.Sprintf("%g*(%s)", size, p.truth); !zero || !box && p.eq.Domain.Axes()[len(axes)-1] == "t" {
		p.eq.Values = pnlib.Func(p.truth)
	}
	if p.kind == "wave" {
		p.eq.Boundary = pnlib.Sides{"all": pnlib.Dirichlet, "tmin": pnlib.Clamped}
	}
	if g.IntN(3) == 0 {
		p.readings = int(g.between(3, 20))
	}
	if g.IntN(8) == 0 {
		p.tails = 4
	}
	return p
}
