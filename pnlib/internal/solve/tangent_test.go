package solve

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

func splines(level int, bounds ...float64) Input {
	var axes []space.Axis
	for ; len(bounds) > 0; bounds = bounds[2:] {
		axes = append(axes, space.Axis{Lo: bounds[0], Hi: bounds[1], Level: level})
	}
	return Input{Space: space.Splines(3, axes, 0)}
}

type inverse struct {
	statement
	observed string
	theta    []float64 // of the scalars; functions are random
}

func inverses(t testing.TB) []inverse {
	initial := splines(3, 0, 1)
	initial.Axes = []int{0}
	return []inverse{
		{statement{name: "fin", equations: "u_xx = m^2*u + u^3", shape: unit, sides: sides{"xmin": "u = b", "xmax": "u_n + h*u = 0"},
			scalars: []string{"m", "h", "b"}}, "h*u_x + u^2", []float64{2, 3, 1}},
		{statement{name: "conductivity", equations: "-div(exp(m)*grad(u)) = 4", shape: unit, sides: sides{"xmin": "u = 0", "xmax": "exp(m)*u_n = 0.8"},
			functions: map[string]Input{"m": splines(3, 0, 1)}}, "u + m", nil},
		{statement{name: "aquifer", equations: "-div(exp(m)*grad(u)) = 10", shape: square, sides: dirichlet,
			functions: map[string]Input{"m": splines(2, 0, 1, 0, 1)}}, "u", nil},
		{statement{name: "disc", equations: "-lap(u) + u^3 = f", shape: within2(t, centred, "1 - x^2 - y^2"), sides: dirichlet,
			functions: map[string]Input{"f": splines(2, -1, 1, -1, 1)}}, "u", nil},
		{statement{name: "heat", equations: "u_t = k*u_xx", shape: unit, time: []float64{0, 1}, sides: sides{"all": "u_n = 0", "tmin": "u = g"},
			functions: map[string]Input{"g": initial}, scalars: []string{"k"}}, "u", []float64{0.1}},
		lynxHare,
	}
}

var lynxHare = inverse{statement{name: "lynx-hare", states: "h;l", equations: "h_t = (a - b*l)*h;l_t = (d*h - c)*l", time: []float64{1900, 1920},
	sides: sides{"tmin": "h = h0;l = l0"}, scalars: []string{"a", "b", "c", "d", "h0", "l0"}}, "log(h)", []float64{0.55, 0.028, 0.8, 0.024, 34, 5.9}}

// point returns θ, and steps of some relative size in its columns.
func (c inverse) point(p *Problem, steps int, size float64) (theta []float64, moves dense.Matrix) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, in := range p.Inputs {
		for i := 0; in.Space != nil && i < in.size(); i++ {
			theta = append(theta, 0.3*random.NormFloat64())
		}
	}
	scales := append(slices.Repeat([]float64{1}, len(theta)), c.theta...)
	theta, moves = append(theta, c.theta...), dense.New(len(scales), steps)
	for i := range moves.Data {
		moves.Data[i] = size * scales[i/steps] * random.NormFloat64()
	}
	return theta, moves
}

func valuesOf(s *Solution, of *expr.Expr, x [][]float64) []float64 {
	return s.Tangent(dense.New(len(s.theta), 1)).Values(of, x).Data
}

func distance(got, want []float64) float64 {
	return math.Sqrt(vec.Distance2(got, want) / squares(want))
}

func TestASolutionCarriedToFinerInputs(t *testing.T) {
	c := inverse{statement{equations: "-div(exp(m)*grad(u)) + k*u = 10", shape: square, sides: dirichlet,
		functions: map[string]Input{"m": splines(2, 0, 1, 0, 1)}, scalars: []string{"k"}}, "u", []float64{2}}
	p, parse, _ := c.problem(t)
	coarse, fine := p.Inputs[0].Space, splines(5, 0, 1, 0, 1).Space
	few, many := dense.New(coarse.Dim(), 1), dense.New(fine.Dim(), 1)
	for i, place := range fine.Embed(coarse) {
		few.Data[i] = 0.1 * math.Sin(float64(i*i)) / float64(1+i)
		many.Data[place] = few.Data[i]
	}
	s := must(Solve(t.Context(), p, append(coarse.Expand(few).Data, 2), Options{Relative: 1e-2, Derivatives: 0.1}))(t)[0]
	carried, x := s.Onto([]Input{{Space: fine}, {}}, append(fine.Expand(many).Data, 2)), must(p.Domain.Sample(8, 2, nil))(t)
	if p := carried.pieces[0]; !p.direct() || !slices.ContainsFunc(p.cells, p.tooWide) {
		t.Fatal("the cells resolve the finer input")
	}
	all, some := carried.Jacobian(parse("u"), x), carried.Jacobian(parse("u"), space.Slice(x, 0, 2))
	if d := distance(some.Data, columns(all, 0, 2).Clone().Data); !(d < 1e-9) {
		t.Errorf("the two ways to pull back differ by %g", d)
	}
	got, want := fine.Reduce(band(all, 0, fine.Size())), coarse.Reduce(band(s.Jacobian(parse("u"), x), 0, coarse.Size()))
	if d := distance(pick(got, fine.Embed(coarse)).Data, want.Data); !(d < 1e-3) {
		t.Errorf("the derivatives in the coarse levels change by %g", d)
	}
}

func TestDerivativesAndEnsembles(t *testing.T) {
	for _, c := range inverses(t) {
		t.Run(c.name, func(t *testing.T) {
			p, parse, _ := c.problem(t)
			if testing.Short() && p.Domain.Dim() > 1 {
				t.Skip("slow")
			}
			o, of := Options{Relative: 1e-4, First: true}, parse(c.observed)
			theta, moves := c.point(p, 5, 0.1)
			s, x := must(Solve(t.Context(), p, theta, o))(t)[0], must(p.Domain.Sample(200, 2, nil))(t)
			jacobian, move := s.Jacobian(of, x), moves.T().Row(0)

			few := s.Jacobian(of, space.Slice(x, 0, 2))
			if d := distance(few.Data, columns(jacobian, 0, 2).Clone().Data); !(d < 1e-9) {
				t.Errorf("adjoint and tangent solves differ by %g", d)
			}

			const h = 1e-2
			at := func(share float64) []float64 {
				return valuesOf(must(s.At(t.Context(), shifted(theta, share, move)))(t), of, x)
			}
			slope := shifted(at(h), -1, at(-h))
			vec.Scale(slope, 0.5/h, slope)
			if d := distance(dense.Product(single(move), jacobian).Data, slope); !(d < 2e-3) {
				t.Errorf("the Jacobian is %g from finite differences", d)
			}

			thetas := s.offset(moves, 1)
			values := s.Ensemble(t.Context(), thetas).Values(of, x).T()
			for j := range thetas.Cols {
				want := valuesOf(must(Solve(t.Context(), p, thetas.T().Row(j), o))(t)[0], of, x)
				if d := distance(values.Row(j), want); !(d < 2e-3) {
					t.Errorf("column %d of the ensemble is %g from its own solve", j, d)
				}
			}

			again := must(Unpack(p, theta, s.Pack()))(t)
			if !slices.Equal(valuesOf(again, of, x), valuesOf(s, of, x)) || !slices.Equal(again.ErrorSD(of, x), s.ErrorSD(of, x)) {
				t.Error("packing changes the values or the error bar")
			}
			if d := distance(again.Jacobian(of, x).Data, jacobian.Data); !(d < 1e-3) {
				t.Errorf("packing changes the Jacobian by %g", d)
			}
		})
	}
}

// At θ = 0 the solution vanishes, so only its derivatives can guide the mesh.
func TestDerivativesAtZero(t *testing.T) {
	for _, c := range []statement{
		{name: "resonance", equations: "-u_xx - 9.8*u = f", shape: unit, sides: dirichlet, exact: "(cos(sqrt(9.8)*(x - 0.5))/cos(sqrt(9.8)/2) - 1)/9.8"},
		{name: "high-resonance", equations: "-u_xx - 799*u = f", shape: unit, sides: dirichlet, exact: "(cos(sqrt(799)*(x - 0.5))/cos(sqrt(799)/2) - 1)/799"},
		{name: "growth", equations: "u_x - 20*u = f", shape: unit, sides: sides{"xmin": "u = 0"}, exact: "expm1(20*x)/20"},
		{name: "growth-leftwards", equations: "u_x + 20*u = f", shape: unit, sides: sides{"xmax": "u = 0"}, exact: "-expm1(20 - 20*x)/20"},
		{name: "layer", equations: "-1e-6*u_xx + u_x = f", shape: unit, sides: dirichlet, exact: "x - exp((x - 1)*1e6)"},
		{name: "strip", equations: "-lap(u) = f", shape: rectangle(0, 100, 0, 1), sides: sides{"all": "u = 0", "ymin": "u_n = 0", "ymax": "u_n = 0"}, exact: "x*(100 - x)/2"},
		{name: "cycles", equations: "u_t - 0.01*u_xx = f*cos(28*pi*t)", shape: unit, time: []float64{0, 1}, sides: sides{"all": "u_n = 0", "tmin": "u = 0"}, exact: "sin(28*pi*t)/28/pi"},
		{name: "units", equations: "-1e-9*u_xx + 1e-17*u = f", shape: line(0, 1e6), sides: dirichlet, exact: "1e17*(1 - exp(-x/1e4) - exp(x/1e4 - 100))"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var bounds []float64
			for a := range c.shape.Lo {
				bounds = append(bounds, c.shape.Lo[a], c.shape.Hi[a])
			}
			c.functions = map[string]Input{"f": splines(4, append(bounds, c.time...)...)}
			p, parse, exact := c.problem(t)
			n, x := p.Inputs[0].size(), must(p.Domain.Sample(300, 4, nil))(t)
			s := must(Solve(t.Context(), p, make([]float64, n), Options{Relative: 1e-2}))(t)[0]
			// B-splines sum to 1.
			got := dense.Product(single(slices.Repeat([]float64{1}, n)), s.Jacobian(parse("u"), x))
			if d := distance(got.Data, expr.Eval(x, exact[0])[0]); !(d < 0.02) {
				t.Errorf("the response to f = 1 is %g off", d)
			}
		})
	}
}

func BenchmarkEnsemble(b *testing.B) {
	for _, c := range inverses(b) {
		b.Run(c.name, func(b *testing.B) {
			p, parse, _ := c.problem(b)
			theta, moves := c.point(p, 1000, 0.1)
			s := must(Solve(b.Context(), p, theta, Options{Relative: 1e-3, First: true}))(b)[0]
			thetas, x := s.offset(moves, 1), p.Domain.Grid(20)
			for b.Loop() {
				s.Ensemble(b.Context(), thetas).Values(parse(c.observed), x)
			}
		})
	}
}

func BenchmarkDarcy(b *testing.B) {
	p, parse, _ := statement{equations: "-div(exp(m)*grad(u)) = 10", shape: square, sides: dirichlet,
		functions: map[string]Input{"m": splines(6, 0, 1, 0, 1)}}.problem(b)
	theta, x := p.system(b).probeDirections(make([]float64, p.Inputs[0].size()))[0], p.Domain.Grid(300)
	vec.Scale(theta, 0.2, theta)
	solve := func() *Solution { return must(Solve(b.Context(), p, theta, Options{Relative: 1e-3}))(b)[0] }
	s := solve()
	b.Log(s.Size())
	b.Run("Solve", func(b *testing.B) {
		for b.Loop() {
			solve()
		}
	})
	b.Run("Jacobian", func(b *testing.B) {
		for b.Loop() {
			must(s.At(b.Context(), theta))(b).Jacobian(parse("u"), x)
		}
	})
}

func (p *Problem) system(t testing.TB) *system { return must(newSystem(p, closure{}))(t) }

func BenchmarkInference(b *testing.B) {
	for _, c := range inverses(b) {
		p, parse, _ := c.problem(b)
		theta, moves := c.point(p, 1, 0.02)
		solve := func() *Solution {
			return must(Solve(b.Context(), p, theta, Options{Relative: 1e-3, First: true}))(b)[0]
		}
		s, x := solve(), p.Domain.Grid(20)
		b.Run(c.name+"/Solve", func(b *testing.B) {
			for b.Loop() {
				solve()
			}
		})
		b.Run(c.name+"/Jacobian", func(b *testing.B) {
			for b.Loop() {
				must(s.At(b.Context(), shifted(theta, 1, moves.Data)))(b).Jacobian(parse(c.observed), x)
			}
		})
	}
}
