package solve

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pnlab/pnlab/pnlib/internal/domain"
	"github.com/pnlab/pnlab/pnlib/internal/expr"
)

// Cells that are cut at nearly the same height meet their diagonal neighbours in slivers, which must not outweigh the other faces.
func TestStaggeredCellsKeepAPlateAccurate(t *testing.T) {
	p, _, exact := statement{equations: "lap(lap(u)) = exact", shape: square, sides: sides{"all": "u = exact;u_n = exact"}, exact: "sin(2*x + y)"}.problem(t)
	for _, stagger := range []float64{0, 2e-16, 1e-12, 1e-8, 1e-4, 0.1} {
		r := must(newSystem(p, closure{}))(t).newRun(t.Context(), nil, Options{})
		halves := outline{box: r.bounds, degree: 10}.split(0, 0.5)
		cells := r.build(append(halves[0].split(1, 0.5), halves[1].split(1, 0.5+stagger)...), nil)
		solved := must(r.solveOn(cells, nil, nil, r.constants(nil), newton{}))(t)
		values := expr.Eval(p.Domain.Grid(100), solved.functions(r.system, solved.c)[0], exact[0])
		if miss := math.Sqrt(squares(shifted(values[0], -1, values[1])) / float64(len(values[0]))); !(miss < 1e-8) {
			t.Errorf("with a stagger of %g the error is %.2g", stagger, miss)
		}
	}
}

// The symmetry of these shapes makes two more degrees on one cell add nothing, so the second solve must divide it.
func TestErrorBarSeesPastSymmetry(t *testing.T) {
	var hexagon domain.Shape
	for k := range 6 {
		hexagon.Polygon = append(hexagon.Polygon, [2]float64{math.Cos(float64(k) * math.Pi / 3), math.Sin(float64(k) * math.Pi / 3)})
	}
	for name, c := range map[string]statement{
		"hinged":  {equations: "lap(lap(u)) = 1", shape: centred, sides: sides{"all": "u = 0;u_nn = 0"}},
		"torsion": {equations: "-lap(u) = 1", shape: centred, sides: dirichlet},
		"hexagon": {equations: "-lap(u) + u/100 = 1", shape: hexagon, sides: dirichlet},
	} {
		p, _, _ := c.problem(t)
		exact := must(Solve(t.Context(), p, nil, Options{Accuracy: 2e-7}))(t)[0].States()
		for _, accuracy := range []float64{1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 2e-5} {
			s := must(Solve(t.Context(), p, nil, Options{Accuracy: accuracy}))(t)[0]
			if got := measure(t, p, s, exact, accuracy); !(got.rms <= 1.5*accuracy && got.covered >= 0.9) {
				t.Errorf("%s at %g: %+v", name, accuracy, got)
			}
		}
	}
}

// The mean of a residual on a cut cell shifts the whole solution, so the thinned rule must integrate its leading terms exactly.
func TestThinnedRulesKeepTheirMoments(t *testing.T) {
	p, _, _ := statement{equations: "-lap(u) = 1", shape: within2(t, centred, "1 - x^2 - y^2"), sides: dirichlet}.problem(t)
	s, thinned, all := must(newSystem(p, closure{}))(t), 0, 0
	rapid.Check(t, func(t *rapid.T) {
		b, degree := s.bounds, rapid.IntRange(4, 14).Draw(t, "degree")
		for a := range 2 {
			b.lo[a] += rapid.Float64Range(0, 0.45).Draw(t, "cut") * b.width(a)
		}
		part := s.clip(b, degree+1)
		few := s.thinVolume(part.Rule, newBox(part.Lo, part.Hi), degree, degree)
		if all++; len(few.W) < len(part.Rule.W) {
			thinned++
		}
		angle := rapid.Float64Range(0, 2*math.Pi).Draw(t, "angle")
		integral := func(r domain.Rule) (sum float64) {
			for i, w := range r.W {
				along := math.Cos(angle)*r.X[0][i] + math.Sin(angle)*r.X[1][i]
				sum += w * math.Cos(float64(degree)*math.Acos(along/1.01)) // a Chebyshev polynomial
			}
			return sum
		}
		if got, want := integral(few), integral(part.Rule); math.Abs(got-want) > 1e-6 || slices.Min(few.W) <= 0 {
			t.Errorf("the integral is %g, not %g, and the least weight %g", got, want, slices.Min(few.W))
		}
	})
	if 2*thinned < all {
		t.Errorf("only %d of %d rules were thinned", thinned, all)
	}
}

// Far from the origin, rounding the nodes changes a steep source by more than the accuracy.
func TestErrorBarHoldsTheNodesRounding(t *testing.T) {
	for place := 40.2; place < 40.8; place += 0.02 {
		exact := fmt.Sprintf("tanh(160*(x - %v))", place)
		p, _, truth := statement{equations: "u_xxxx = exact", shape: line(40, 41), sides: sides{"all": "u = exact;u_xx = exact"}, exact: exact}.problem(t)
		s := must(Solve(t.Context(), p, nil, Options{Accuracy: 1e-8}))(t)[0]
		if got := measure(t, p, s, truth, 1e-8); got.covered < 0.9 || got.rms > 1e-8 {
			t.Errorf("%s: %+v", exact, got)
		}
	}
}
