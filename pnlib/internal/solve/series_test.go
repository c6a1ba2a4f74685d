package solve

import (
	"fmt"
	"math"
	"math/cmplx"
	"testing"

	"pgregory.net/rapid"

	"github.com/pnlab/pnlab/pnlib/internal/analysis/sobolev"
	"github.com/pnlab/pnlab/pnlib/internal/domain"
	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

func TestSeriesAreHarmonicWithTheRightDerivatives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scale := cmplx.Rect(rapid.Float64Range(0.5, 2).Draw(t, "size"), rapid.Float64Range(-3, 3).Draw(t, "turn"))
		e := expansion{{0.3 - 0.2i, scale, rapid.SampledFrom([]float64{-1, 1. / 3, 2. / 3, 1.4}).Draw(t, "exponent"), 4}}
		z := e[0].centre + cmplx.Rect(rapid.Float64Range(1, 2).Draw(t, "radius"), rapid.Float64Range(-3, 3).Draw(t, "angle"))/scale
		at := func(order expr.Index, z complex128) []float64 {
			return e.tabulate(order, [][]float64{{real(z)}, {imag(z)}}, nil).Data
		}
		const h = 1e-5
		for _, order := range []expr.Index{{}, {1}, {0, 1}, {1, 1}, {0, 3}} {
			for a, step := range []complex128{h, h * 1i} {
				next := order
				next[a]++
				want, difference := at(next, z), shifted(at(order, z+step), -1, at(order, z-step))
				if miss := vec.Norm(shifted(want, -0.5/h, difference)); !(miss < 1e-6*vec.Norm(want)) {
					t.Fatalf("the derivative %v is off by %g", next, miss)
				}
			}
		}
		if xx := at(expr.Index{2}, z); vec.Norm(shifted(xx, 1, at(expr.Index{0, 2}, z))) > 1e-13*vec.Norm(xx) {
			t.Fatal("the functions are not harmonic")
		}
	})
}

func holedSquare(holes ...domain.Hole) domain.Shape {
	s := centred
	s.Holes = holes
	return s
}

// A reaction too weak to matter turns the series off, which leaves graded cells: two methods that must agree within their error bars.
func TestSeriesAgreeWithGradedCells(t *testing.T) {
	mixed := sides{"all": "u_n = 0", "edge1": "u = 0"}
	for name, c := range map[string]statement{
		"l-shape":   {shape: lShape, sides: dirichlet},
		"tiny-hole": {shape: holedSquare(domain.Hole{Centre: [2]float64{0.3, -0.4}, Radius: 0.005}), sides: sides{"all": "u = 0", "hole1": "u = 1"}},
		"two-holes": {shape: holedSquare(domain.Hole{Centre: [2]float64{-0.4, 0.1}, Radius: 0.3}, domain.Hole{Centre: [2]float64{0.5, 0.5}, Radius: 0.2}),
			sides: sides{"all": "u_n = 0", "xmin": "u = 0", "hole2": "u_n = 1"}},
		// The bisector of the notch's corners meets the domain again.
		"notch": {shape: domain.Shape{Polygon: [][2]float64{{-1, -1}, {1, -1}, {1, 1}, {0.3, 1}, {0.3, 0}, {-0.3, 0}, {-0.3, 1}, {-1, 1}}}, sides: mixed},
		// Where the conditions change, the corner is the tip of a cut cell.
		"star": {shape: domain.Shape{Polygon: [][2]float64{{0.99, -0.16}, {0.55, 0.84}, {0, 0.4}, {-0.82, 0.57}, {-0.37, -0.14}, {-0.08, -1}, {0.4, -0.92}}}, sides: mixed},
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && name != "l-shape" {
				t.Skip("slow")
			}
			solve := func(reaction, accuracy float64) (*Problem, *Solution) {
				c.equations = fmt.Sprintf("-lap(u) + %g*u = 1 + x", reaction)
				p, _, _ := c.problem(t)
				s := must(Solve(t.Context(), p, nil, Options{Accuracy: accuracy}))(t)[0]
				if expanded := len(s.whole.series) > 0; expanded != (reaction == 0 && name != "notch") {
					t.Fatalf("with a reaction of %g there are %d series", reaction, len(s.whole.series))
				}
				return p, s
			}
			for _, pair := range [][2]float64{{0, 1e-12}, {1e-12, 0}} {
				p, s := solve(pair[0], 1e-4)
				_, other := solve(pair[1], 2e-6)
				if got := measure(t, p, s, other.States(), 1e-2); !(got.rms <= 1.5e-4 && got.covered >= 0.9 && got.ratio <= 10) {
					t.Errorf("with a reaction of %g: %+v", pair[0], got)
				}
			}
		})
	}
}

func TestNoSeriesIsCutAcrossAThinWall(t *testing.T) {
	// The outer bisector of the corner at the origin crosses a fin.
	fin := domain.Shape{Polygon: [][2]float64{{0, 0}, {0, 1}, {-1, 1}, {-1, -1}, {0.7, -1}, {0.7, 1}, {0.6999, 1}, {0.6999, 0}}}
	bent := within2(t, rectangle(-1.5, 1.5, -1.5, 1.5), "max(min(0.25 - x^2 - y^2, max(-x, -y)), 1e-8 - (sqrt(x^2 + y^2) - 0.77)^2)")
	for name, shape := range map[string]domain.Shape{"fin": fin, "ring": bent} {
		d := must(shape.Domain())(t)
		if !d.Reenters([2]float64{}, [2]float64{3, 3}) {
			t.Errorf("the %s is overlooked", name)
		}
	}
	if must(lShape.Domain())(t).Reenters([2]float64{}, [2]float64{3, 3}) {
		t.Error("the L is met again")
	}
}

func TestGradientsAreFiniteAtCorners(t *testing.T) {
	p, parse, _ := statement{equations: "-lap(u) = 1", shape: domain.Shape{Polygon: [][2]float64{{0, 0}, {2, 0}, {2.5, 1}, {1, 0.7}, {0, 1.5}}}, sides: dirichlet}.problem(t)
	s, x := must(Solve(t.Context(), p, nil, Options{Accuracy: 1e-6}))(t)[0], [][]float64{{2, 1}, {0, 0.7}}
	slopes, sd := s.values(parse("u_x"), x), s.ErrorSD(parse("u_x"), x)
	if !(math.Abs(slopes[0]) <= 3*sd[0] && sd[0] < 0.01 && math.Abs(slopes[1]) < 100) {
		t.Errorf("at the convex and the re-entrant corner u_x is %g ± %g", slopes, sd)
	}
}

func TestSeriesAreSavedAndIntegrated(t *testing.T) {
	p, parse, _ := statement{equations: "-lap(u) = 1", shape: lShape, sides: dirichlet}.problem(t)
	s := must(Solve(t.Context(), p, nil, Options{Accuracy: 1e-7}))(t)[0]
	opened, x := must(Unpack(p, nil, s.Pack()))(t), p.Domain.Grid(200)
	for _, text := range []string{"u", "u*u_x"} {
		of := parse(text)
		want := expr.Eval(x, of.Substitute(s.States()...))[0]
		if miss := vec.Norm(shifted(want, -1, opened.values(of, x))); !(miss <= 1e-13) {
			t.Errorf("%s moves by %g", text, miss)
		}
		if before := s.ErrorSD(of, x); !(vec.Norm(shifted(before, -1, opened.ErrorSD(of, x))) <= 1e-9*vec.Norm(before)) {
			t.Errorf("the error bar of %s moves", text)
		}
	}
	// By Green's identity ∫|∇u|² = ∫u, although the gradient is unbounded.
	balance := parse("u_x^2 + u_y^2 - u").Substitute(s.States()...)
	rule := sobolev.RuleFor(p.Domain, balance, []int{4, 4}, 10)
	if miss := vec.Dot(rule.W, expr.Eval(rule.X, balance)[0]); !(math.Abs(miss) < 1e-6) {
		t.Errorf("the energy is off by %g", miss)
	}
}
