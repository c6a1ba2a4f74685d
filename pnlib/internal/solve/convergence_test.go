package solve

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	_ "github.com/pnlab/pnlab/pnlib/internal/num/seeded"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// uniform solves on cells of one degree, halved some times along every axis.
func uniform(t *testing.T, p *Problem, degree, halvings int) *Solution {
	r := p.system(t).newRun(t.Context(), nil, Options{Relative: 1e-12})
	outlines := []outline{{box: r.bounds, degree: degree}}
	for range halvings {
		var halves []outline
		for _, o := range outlines {
			halves = append(halves, r.halve(o, o.box, [3]bool{true, true, true})...)
		}
		outlines = halves
	}
	only := must(r.solveOn(r.build(outlines, nil), nil, nil, r.constants(nil), newton{}))(t)
	return r.solution([]*piece{only}).memoise()
}

// The error on cells of width h and degree p falls as h^(p+1).
func TestOrderOfConvergence(t *testing.T) {
	for _, c := range []statement{
		{name: "line", equations: "-u_xx + u_x + u^3 = exact", shape: unit, sides: given, exact: "sin(5*x)"},
		{name: "square", equations: "-div(exp(x*y)*grad(u)) = exact", shape: square, sides: sides{"all": "u = exact", "xmax": "u_n = exact"}, exact: "sin(3*x + 2*y)"},
		{name: "disc", equations: "-lap(u) + u = exact", shape: within2(t, centred, "1 - x^2 - y^2"), sides: sides{"all": "u_n + u = exact"}, exact: "sin(2*x + y)"},
	} {
		const degree = 5
		p, _, exact := c.problem(t)
		coarse, fine := measure(t, p, uniform(t, p, degree, 2), exact, 0), measure(t, p, uniform(t, p, degree, 4), exact, 0)
		if order := math.Log2(coarse.rms/fine.rms) / 2; math.Abs(order-degree-1) > 0.5 || fine.covered < 0.95 {
			t.Errorf("%s: the order is %.2f, and the error bar covers %.2f", c.name, order, fine.covered)
		}
	}
}

// A change of units changes nothing but the units.
func TestUnits(t *testing.T) {
	solve := func(t testing.TB, length, size, factor float64) (float64, int) {
		text := fmt.Sprintf("%[3]g*(-0.003*%[1]g^2*u_xx + %[1]g*u*u_x/%[2]g + u - %[2]g*cos(3*x/%[1]g)) = 0", length, size, factor)
		p, _, _ := statement{equations: text, shape: line(0, length), sides: dirichlet}.problem(t)
		s := must(Solve(t.Context(), p, nil, Options{First: true}))(t)[0]
		cells, _, _ := s.Size()
		return middle(s) / size, cells
	}
	want, cells := solve(t, 1, 1, 1)
	rapid.Check(t, func(r *rapid.T) {
		draw := func(name string) float64 { return math.Pow(10, rapid.Float64Range(-9, 9).Draw(r, name)) }
		got, count := solve(t, draw("length"), draw("size"), draw("factor"))
		if math.Abs(got-want) > 1e-7 || count > 2*cells {
			r.Fatalf("%g on %d cells, not %g on %d", got, count, want, cells)
		}
	})
}

func TestFluxAcrossAnInterface(t *testing.T) {
	p, parse, exact := statement{equations: "div((5 + 4*sign(x - 0.37))*grad(u)) = 0", shape: square, sides: given,
		exact: "y + min(x - 0.37, (x - 0.37)/9)"}.problem(t)
	p.Interfaces = []Interface{{Axis: 0, At: 0.37, Fluxes: [][]*expr.Expr{{parse("(5 + 4*sign(x - 0.37))*u_x")}}}}
	if got := measure(t, p, must(Solve(t.Context(), p, nil, Options{}))(t)[0], exact, 0); !(got.rms < 1e-12) {
		t.Errorf("%+v", got)
	}
}

// The data on an interface are taken a little to each side, which must not bias the flux far from the origin.
func TestFluxFarFromTheOrigin(t *testing.T) {
	p, parse, exact := statement{equations: "div((5 + 4*sign(x - 400.37))*grad(u)) = exact", shape: line(400, 401), sides: given, exact: "sin(20*(x - 400))"}.problem(t)
	flux := parse("(5 + 4*sign(x - 400.37))*u_x")
	p.Interfaces = []Interface{{Axis: 0, At: 400.37, Fluxes: [][]*expr.Expr{{expr.Sub(flux, flux.Substitute(exact...))}}}}
	if got := measure(t, p, must(Solve(t.Context(), p, nil, Options{Accuracy: 1e-11}))(t)[0], exact, 0); !(got.rms < 1e-11) {
		t.Errorf("%+v", got)
	}
}

// Both factorisations solve the same least-squares problem, and their transposes are transposes.
func TestFactorisationsAgree(t *testing.T) {
	p, _, _ := statement{equations: "-lap(u) + u_x = 1", shape: lShape, sides: dirichlet}.problem(t)
	l := uniform(t, p, 4, 3).pieces[0].lin
	qr := must(factorBlocks(t.Context(), l.kernels, l.blocks(nil), l.length))(t)
	wavy := func(rows, cols, filled int) dense.Matrix {
		m := dense.New(rows, cols)
		for i := range rows {
			for j := range filled {
				m.Set(i, j, math.Sin(float64(i+j*j)))
			}
		}
		return m
	}
	var solutions [][]float64
	for _, f := range []leastSquares{qr, l.factorNormal(t.Context(), l.blocks(nil))} {
		y, z := f.solve(wavy(5, f.width(), l.length)), f.solveT(wavy(5, l.free, l.free))
		forward, backward := vec.Dot(y.Row(4), wavy(5, l.free, l.free).Row(4)), vec.Dot(z.Row(4)[:l.length], wavy(5, l.length, l.length).Row(4))
		if solutions = append(solutions, y.Data); math.Abs(forward/backward-1) > 1e-8 {
			t.Errorf("%T: %g and %g", f, forward, backward)
		}
	}
	if d := distance(solutions[0], solutions[1]); !(d < 1e-8) {
		t.Errorf("the solutions differ by %g", d)
	}
}

// Unless the faces conserve the shear force, a plate's error at a re-entrant corner stays near a percent on any affordable mesh.
func TestPlateWithAReentrantCorner(t *testing.T) {
	p, _, _ := statement{equations: "lap(lap(u)) = 1", shape: lShape, sides: sides{"all": "u = 0;u_n = 0"}}.problem(t)
	exact, s := must(Solve(t.Context(), p, nil, Options{Accuracy: 3e-7}))(t)[0], must(Solve(t.Context(), p, nil, Options{Accuracy: 1e-5}))(t)[0]
	cells, _, _ := exact.Size()
	if got := measure(t, p, s, exact.States(), 1e-5); !(got.rms < 1e-5 && got.covered > 0.9) || cells > 150 {
		t.Errorf("%+v, against %d cells", got, cells)
	}
}

// Free edges leave point forces open at the corners.
func TestCantileverPlate(t *testing.T) {
	plate := statement{equations: "lap(lap(u)) = 1", shape: rectangle(0, 1, 0, 1),
		sides: sides{"xmin": "u = 0;u_n = 0", "all": "0.3*lap(u) + 0.7*u_nn = 0;1.7*dn(lap(u)) - 0.7*u_nnn = 0"}}
	p, parse, _ := plate.problem(t)
	s := must(Solve(t.Context(), p, nil, Options{Accuracy: 2e-5}))(t)[0]
	x := p.Domain.Quadrature([]int{8, 8}, 8)
	// The work of the load equals twice the bending energy only if no other force acts.
	v := expr.Eval(x.X, s.States()[0], parse("lap(u)^2 + 1.4*(u_xy^2 - u_xx*u_yy)").Substitute(s.States()...))
	if work, energy := vec.Dot(x.W, v[0]), vec.Dot(x.W, v[1]); !(math.Abs(energy/work-1) < 2e-3) {
		t.Errorf("the load's work is %g, and twice the energy %g", work, energy)
	}
	// A stray force at a corner moves the far edge most.
	tip, u := [][]float64{{1}, {0.5}}, expr.Jet(expr.Index{})
	finer := must(Solve(t.Context(), p, nil, Options{Accuracy: 1e-6}))(t)[0]
	for _, accuracy := range []float64{1e-4, 3e-5, 1e-5} {
		s := must(Solve(t.Context(), p, nil, Options{Accuracy: accuracy}))(t)[0]
		if gap, sd := expr.Eval(tip, expr.Sub(s.States()[0], finer.States()[0]))[0][0], s.ErrorSD(u, tip)[0]; math.Abs(gap) > 2.5*sd {
			t.Errorf("at the accuracy %g the tip is off by %.2g, with an error bar of %.2g", accuracy, gap, sd)
		}
	}
	plate.sides["xmax"] = "u_xx + 0.3*u_yy = 0;u_xxx + 1.7*u_xyy = 1"
	p, _, _ = plate.problem(t)
	if _, err := Solve(t.Context(), p, nil, Options{}); err == nil || !strings.Contains(err.Error(), "point force") {
		t.Errorf("with a loaded edge the error is %v", err)
	}
}
