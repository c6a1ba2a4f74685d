package domain

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	_ "github.com/pnlab/pnlab/pnlib/internal/num/seeded"
)

const disc, ball = "1 - x^2 - y^2", "1 - x^2 - y^2 - z^2"

type fataler interface{ Fatal(args ...any) }

func parse(t fataler, text string) *expr.Expr {
	if text == "" {
		return nil
	}
	e, err := expr.Parse(text, expr.Scope{Axes: []string{"x", "y", "z"}})
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// centred makes a domain in the box with the given half-widths.
func centred(t fataler, omega string, half ...float64) *Domain {
	d, err := New(floats.ScaleTo(slices.Clone(half), -1, half), half, parse(t, omega))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func integral(t fataler, r Rule, f string) float64 {
	return floats.Dot(r.W, expr.Eval(r.X, parse(t, f))[0])
}

func TestRefusals(t *testing.T) {
	for omega, message := range map[string]string{
		"-1 - x^2":                             "empty",
		"0":                                    "empty",
		"1e-6 - x^2 - y^2":                     "almost none",
		"1":                                    "reaches past",
		"x^2 + y^2 - 1":                        "reaches past",
		"1.0001 - x^2 - y^2":                   "reaches past",
		"0.25 - (x-0.50001)^2 - (y-0.013)^2":   "reaches past",
		"(1 - x^2 - y^2)^2":                    "reaches past",
		"(1 - x^2 - y^2)^3":                    "gradient",
		"max(0, 1 - x^2 - y^2)^2":              "gradient",
		"sqrt(1 - x^2 - y^2)":                  "NaN",
		"u - x^2 - y^2":                        "holds u",
		"1 - x^2 - y^2":                        "",
		"1 - sqrt(x^2 + y^2)":                  "",
		"cos(pi*x/2)*cos(pi*y/2)":              "",
		"(1 - x^2 - y^2)*(x^2 + y^2 - 0.9)":    "",
		"(1 - x^2 - y^2)*exp(5*x)":             "",
		"0.25 - (x-0.5)^2 - (y-0.013)^2":       "",
		"min(1 - x^2 - y^2, 0.5 - x - 0.1*y)":  "",
		"1 - x^4 - y^4":                        "",
		"(1 - x^2)*(1 - y^2)*(x^2+y^2 - 0.25)": "",
	} {
		for _, unit := range []float64{1, 1e-6, 1e8} {
			scaled := strings.NewReplacer("exp", "exp", "max", "max", "x", fmt.Sprintf("(x/%g)", unit), "y", fmt.Sprintf("(y/%g)", unit)).Replace(omega)
			_, err := New([]float64{-unit, -unit}, []float64{unit, unit}, parse(t, fmt.Sprintf("%g*(%s)", unit*unit*unit, scaled)))
			if (err == nil) != (message == "") || err != nil && !strings.Contains(err.Error(), message) {
				t.Errorf("%s in units of %g: got %v, want %q", omega, unit, err, message)
			}
		}
	}
	for _, b := range [][2][]float64{{}, {{0}, {1, 1}}, {{1}, {1}}, {{0}, {math.NaN()}}, {{0}, {math.Inf(1)}}} {
		if _, err := New(b[0], b[1], nil); err == nil {
			t.Errorf("the box %v is accepted", b)
		}
	}
}

func TestQuadrature(t *testing.T) {
	for _, c := range []struct {
		omega, f string
		half     []float64
		want     float64
	}{
		{"", "x^10", []float64{2}, 4096.0 / 11},
		{"", "x^2*y^4*z^10", []float64{1, 1, 1}, 8.0 / 165},
		{disc, "1", []float64{1, 1}, math.Pi},
		{disc, "exp(-x^2-y^2)", []float64{1.3, 1.1}, math.Pi * (1 - 1/math.E)},
		{"1 - x^2/4 - y^2", "x^2", []float64{2, 1}, 2 * math.Pi},
		{"(1 - x^2 - y^2)*(x^2 + y^2 - 0.16)", "x^2 + y^2", []float64{1, 1}, math.Pi / 2 * (1 - 0.0256)},
		{"(1 - x^2 - y^2)*((x-0.3)^2 + (y-0.2)^2 - 0.0004)", "1", []float64{1, 1}, math.Pi * (1 - 0.0004)},
		{"1 - sqrt(x^2 + y^2)", "1", []float64{1, 1}, math.Pi},
		{"(1 - x^2)*(1 - y^2)", "x^2", []float64{1, 1}, 4.0 / 3},
		{ball, "z^2", []float64{1, 1, 1}, 4 * math.Pi / 15},
		{ball, "1", []float64{1.1, 1.2, 1.05}, 4 * math.Pi / 3},
	} {
		d := centred(t, c.omega, c.half...)
		for _, cells := range []int{1, 5, 8} {
			r := d.Quadrature(slices.Repeat([]int{cells}, d.Dim()), 6)
			miss := integral(t, r, c.f)/c.want - 1
			t.Logf("%s, %d cells: %d nodes, error %.1e", c.omega, cells, len(r.W), miss)
			if !(math.Abs(miss) < 1e-10) || slices.Min(r.W) <= 0 || d.Outside(r.X) >= 0 {
				t.Errorf("∫ %s over %s on %d cells: relative error %.1e, least weight %g, outside %d", c.f, c.omega, cells, miss, slices.Min(r.W), d.Outside(r.X))
			}
		}
	}
}

func TestGaussRulesAreExact(t *testing.T) {
	for points := 1; points <= 130; points++ {
		nodes, weights := Gauss(points)
		for power := range 2 * points {
			miss := -float64(1-power%2) / float64(power+1)
			for i, x := range nodes {
				miss += weights[i] * math.Pow(x, float64(power))
			}
			if !(math.Abs(miss) < 2e-15) {
				t.Fatalf("%d points miss the mean of x^%d by %g", points, power, miss)
			}
		}
	}
}

func TestQuadratureKeepsToCells(t *testing.T) {
	r := centred(t, disc, 1, 1).Quadrature([]int{2, 6}, 5)
	if got := integral(t, r, "abs(x*y)"); math.Abs(got-0.5) > 1e-10 {
		t.Errorf("got %v, want 0.5", got)
	}
}

func TestVolumeOfEllipses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(lo, hi float64) float64 { return rapid.Float64Range(lo, hi).Draw(t, "parameter") }
		a, b, shear := draw(0.15, 0.6), draw(0.15, 0.6), draw(-0.3, 0.3)
		omega := fmt.Sprintf("1 - ((x + %v + %v*y)/%v)^2 - ((y + %v)/%v)^2", draw(-0.1, 0.1), shear, a, draw(-0.3, 0.3), b)
		if miss := centred(t, omega, 1, 1).Volume()/(math.Pi*a*b) - 1; !(math.Abs(miss) < 1e-9) {
			t.Fatalf("%s: relative error %.1e", omega, miss)
		}
	})
}

func TestCornersAreNearlyRight(t *testing.T) {
	for omega, want := range map[string]float64{"min(" + ball + ", z - 0.3)": math.Pi * 0.49 * 2.3 / 3, "1 - abs(x) - abs(y) - abs(z)": 4.0 / 3} {
		if got := centred(t, omega, 1, 1, 1).Volume(); math.Abs(got/want-1) > 1e-4 {
			t.Errorf("%s: volume %v, want %v", omega, got, want)
		}
	}
}

func TestOutside(t *testing.T) {
	x := columns(2, 100)
	for i := range x[0] {
		s, c := math.Sincos(float64(i))
		x[0][i], x[1][i] = math.Round(c*1e8)/1e8, math.Round(s*1e8)/1e8
	}
	for _, d := range []*Domain{centred(t, disc, 1, 1), centred(t, "", 1, 1)} {
		if i := d.Outside(x); i != -1 {
			t.Errorf("the rounded boundary point %d is outside", i)
		}
		y := [][]float64{{0, 1 + 3e-8, 0.8, 0, 1.00001}, {0, 0, 0.60001, math.NaN(), 0}}
		want := []bool{true, true, d.Inside == nil, false, false}
		if !slices.Equal(d.Mask(y), want) || d.Outside(y) != slices.Index(want, false) || d.Outside(columns(2, 0)) != -1 {
			t.Errorf("mask %v, first outside %d", d.Mask(y), d.Outside(y))
		}
	}
}

func TestGrid(t *testing.T) {
	for _, d := range []*Domain{centred(t, "", 1), centred(t, "", 1e4, 1), centred(t, disc, 1, 1), centred(t, ball, 1, 1, 1)} {
		if x := d.Grid(2000); math.Abs(float64(len(x[0]))-2000) > 200 || d.Outside(x) >= 0 {
			t.Errorf("%d points", len(x[0]))
		}
	}
	if x := centred(t, "("+disc+")*(x^2+y^2-0.8)", 1, 1).Grid(1); len(x[0]) == 0 {
		t.Error("no point in the annulus")
	}
}

func TestKey(t *testing.T) {
	keys := map[string]bool{}
	for _, d := range []*Domain{centred(t, "", 1, 1), centred(t, "", 1, 2), centred(t, disc, 1, 1), centred(t, "1 - y^2 - x^2", 1, 1)} {
		key, _ := d.Key()
		keys[key] = true
	}
	if len(keys) != 3 {
		t.Errorf("keys %v", keys)
	}
}

func TestSampleMoments(t *testing.T) {
	const n = 50_000
	for _, c := range []struct {
		d       *Domain
		density string
	}{{centred(t, "", 1, 2), ""}, {centred(t, disc, 1, 1), "3*exp(2*x*y + x)"}, {centred(t, ball, 1, 1, 1), ""}} {
		x, err := c.d.Sample(n, 1, parse(t, c.density))
		if err != nil || len(x[0]) != n || c.d.Outside(x) >= 0 {
			t.Fatal(err)
		}
		r, density := c.d.Quadrature(slices.Repeat([]int{4}, c.d.Dim()), 4), cmp.Or(c.density, "1")
		for _, f := range []string{"x", "y", "x*y", "x^2", "y^4"} {
			mean, sd := stat.MeanStdDev(expr.Eval(x, parse(t, f))[0], nil)
			if want := integral(t, r, f+"*"+density) / integral(t, r, density); math.Abs(mean-want) > 4*sd/math.Sqrt(n) {
				t.Errorf("density %s: the mean of %s is %v, want %v", density, f, mean, want)
			}
		}
	}
}

func TestSampleFindsAHiddenPeak(t *testing.T) {
	// The step lies between two points of the lattice that the bound comes from.
	const n, share = 100_000, 0.02 / 2.019
	x, err := centred(t, "", 1).Sample(n, 1, parse(t, "1 + 9.5*(1 + sign(0.0005 - abs(x - 0.501)))"))
	if err != nil {
		t.Fatal(err)
	}
	hits := floats.Count(func(v float64) bool { return math.Abs(v-0.501) < 0.0005 }, x[0])
	if math.Abs(float64(hits)-n*share) > 4*math.Sqrt(n*share) {
		t.Errorf("%d points on the peak, want about %.0f", hits, n*share)
	}
}

func TestSampleIsReproducible(t *testing.T) {
	d, density := centred(t, disc, 1, 1), parse(t, "2 + x")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	serial, _ := d.Sample(20_000, 7, density)
	runtime.GOMAXPROCS(4)
	threaded, _ := d.Sample(30_000, 7, density)
	other, _ := d.Sample(1, 8, density)
	if !reflect.DeepEqual(serial, section(threaded, 0, 20_000)) || other[0][0] == serial[0][0] {
		t.Error("the points must depend on the seed and on nothing else")
	}
}

func TestBadDensities(t *testing.T) {
	for density, message := range map[string]string{
		"x": "not negative", "sqrt(x)": "NaN", "1/x^2": "Inf", "0": "zero", "u": "holds u", "exp(-1e12*x^2)": "concentrated",
	} {
		if _, err := centred(t, "", 1).Sample(100, 1, parse(t, density)); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%s: got %v, want %q", density, err, message)
		}
	}
}

func BenchmarkCurved(b *testing.B) {
	for omega, half := range map[string][]float64{disc: {1, 1}, ball: {1, 1, 1}} {
		d := centred(b, omega, half...)
		for name, work := range map[string]func(){
			"New":        func() { centred(b, omega, half...) },
			"Volume":     func() { centred(b, omega, half...).Volume() },
			"Quadrature": func() { d.Quadrature(slices.Repeat([]int{16}, d.Dim()), 4) },
			"Sample":     func() { _, _ = d.Sample(1e6, 1, nil) },
		} {
			b.Run(fmt.Sprint(name, d.Dim()), func(b *testing.B) {
				for b.Loop() {
					work()
				}
			})
		}
	}
}
