package domain

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
)

var (
	square = Shape{Lo: []float64{-1, -1}, Hi: []float64{1, 1}}
	ell    = Shape{Polygon: [][2]float64{{0, 0}, {0, 1}, {-1, 1}, {-1, -1}, {1, -1}, {1, 0}}}
)

func (s Shape) with(holes ...Hole) Shape {
	s.Holes = holes
	return s
}

func (s Shape) build(t fataler) *Domain {
	d, err := s.Domain()
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// measure clips every cell of a grid. It returns the volume, the boundary's
// measure, and the relative defect in the divergence theorem for a smooth field.
func measure(t fataler, d *Domain, cells, points int) (volume, boundary, defect float64) {
	f := parse(t, []string{"exp(x/2)", "exp(x/2)*cos(y - x)", "exp(x/2)*cos(y - x + z/3)"}[d.Dim()-1])
	for _, b := range d.box().cut(slices.Repeat([]int{cells}, d.Dim())) {
		cell := d.Clip(b.lo[:d.Dim()], b.hi[:d.Dim()], points)
		if cell.Overlap == Outside {
			continue
		}
		var bounds box
		copy(bounds.lo[:], cell.Lo)
		copy(bounds.hi[:], cell.Hi)
		for i, w := range cell.Rule.W {
			if q := pointOf(cell.Rule.X, i); !(w > 0) || !d.pad(bounds, 1).has(q) || !d.pad(b, 1).has(q) {
				t.Fatal("the node", q, "of weight", w, "in", bounds)
			}
		}
		volume += floats.Sum(cell.Rule.W)
		defect += floats.Dot(cell.Rule.W, expr.Eval(cell.Rule.X, expr.Add(d.jet(f)[1:]...))[0])
		for _, s := range cell.Sides {
			boundary += floats.Sum(s.W)
			defect -= floats.Dot(s.W, expr.Eval(s.X, expr.Mul(f, expr.Add(d.Sides[s.Side].Normal...)))[0])
		}
	}
	return volume, boundary, math.Abs(defect) / volume
}

func TestClip(t *testing.T) {
	const pi = math.Pi
	region := func(omega string) *Domain { return centred(t, omega, 1, 1) }
	timed := func(d *Domain) *Domain {
		d, err := d.WithTime(1, 3)
		if err != nil {
			t.Fatal(err)
		}
		return d
	}
	for name, c := range map[string]struct {
		d                *Domain
		volume, boundary float64
		sides, angles    string // in degrees
	}{
		"time":     {timed(nil), 2, 2, "tmin tmax", "[]"},
		"square":   {square.build(t), 4, 8, "xmin xmax ymin ymax", "[90 90 90 90]"},
		"disc":     {region(disc), pi, 2 * pi, "boundary", "[]"},
		"annulus":  {region("(" + disc + ")*(x^2 + y^2 - 0.25)"), 0.75 * pi, 3 * pi, "boundary", "[]"},
		"kinked":   {region("min(1 - x^2, 1 - y^2)"), 4, 8, "xmin xmax ymin ymax", "[90 90 90 90]"},
		"diamond":  {region("1 - abs(x) - abs(y)"), 2, 4 * math.Sqrt2, "boundary", "[90 90 90 90]"},
		"half":     {region("min(" + disc + ", y)"), pi / 2, pi + 2, "boundary", "[90 90]"},
		"pacman":   {region("min(" + disc + ", max(-x, -y))"), 0.75 * pi, 1.5*pi + 2, "boundary", "[90 90 270]"},
		"lens":     {region("min(1 - (x-0.5)^2 - y^2, 1 - (x+0.5)^2 - y^2)"), 2*pi/3 - math.Sqrt(3)/2, 4 * pi / 3, "boundary", "[120 120]"},
		"L":        {ell.build(t), 3, 8, "edge1 edge2 edge3 edge4 edge5 edge6", "[90 90 90 90 90 270]"},
		"straight": {Shape{Polygon: [][2]float64{{0, 0}, {1, 0}, {3, 0}, {0, 4}, {0, 0}}}.build(t), 6, 12, "edge1 edge2 edge3 edge4", "[37 53 90 180]"},
		"hole":     {square.with(Hole{Centre: [2]float64{0.2, 0.1}, Radius: 0.3}).build(t), 4 - 0.09*pi, 8 + 0.6*pi, "xmin xmax ymin ymax hole1", "[90 90 90 90]"},
		"pinhole":  {square.with(Hole{Centre: [2]float64{0.21, 0.13}, Radius: 1e-3}).build(t), 4 - 1e-6*pi, 8 + 2e-3*pi, "xmin xmax ymin ymax hole1", "[90 90 90 90]"},
		"notch":    {square.with(Hole{Centre: [2]float64{-1, -1}, Radius: 0.7}).build(t), 4 - 0.49*pi/4, 6.6 + 0.35*pi, "xmin xmax ymin ymax hole1", "[90 90 90 90 90]"},
		"window": {square.with(Hole{Polygon: [][2]float64{{0, 0}, {0.3, 0}, {0, 0.4}}}).build(t), 3.94, 9.2,
			"xmin xmax ymin ymax hole1 hole1 hole1", "[90 90 90 90 270 307 323]"},
		"disc in time": {timed(region(disc)), 2 * pi, 6 * pi, "boundary tmin tmax", "[]"},
		"ball":         {centred(t, ball, 1, 1, 1), 4 * pi / 3, 4 * pi, "boundary", "[]"},
		"cylinder":     {centred(t, "min("+disc+", 1 - z^2)", 1, 1, 1), 2 * pi, 6 * pi, "zmin zmax boundary", "[]"},
	} {
		if testing.Short() && name == "ball" {
			continue
		}
		var names []string
		var angles []float64
		for _, s := range c.d.Sides {
			names = append(names, s.Name)
		}
		for _, corner := range c.d.Corners() {
			angles = append(angles, math.Round(corner.Angle*180/pi))
		}
		if slices.Sort(angles); strings.Join(names, " ") != c.sides || fmt.Sprint(angles) != c.angles {
			t.Errorf("%s has the sides %v and the angles %v", name, names, angles)
		}
		if math.Abs(c.d.Volume()/c.volume-1) > 1e-9 {
			t.Errorf("%s has the volume %v, want %v", name, c.d.Volume(), c.volume)
		}
		grids := []int{1, 2, 4, 7, 20}
		if c.d.Dim() == 3 {
			grids = []int{2, 3}
		}
		if testing.Short() {
			grids = grids[1:2]
		}
		for _, cells := range grids {
			volume, boundary, defect := measure(t, c.d, cells, 8)
			if !(max(math.Abs(volume/c.volume-1), math.Abs(boundary/c.boundary-1), defect) < 1e-9) {
				t.Errorf("%s on %d cells: errors %.1e in the volume, %.1e in the boundary, %.1e in the divergence theorem",
					name, cells, volume/c.volume-1, boundary/c.boundary-1, defect)
			}
		}
	}
}

func TestClipRandomShapes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Sixteenths make edges run along faces, pass through vertices and touch circles.
		draw := func(lo, hi int) float64 { return float64(rapid.IntRange(lo, hi).Draw(t, "sixteenths")) / 16 }
		var s Shape
		for k, n := 0, rapid.IntRange(3, 9).Draw(t, "vertices"); k < n; k++ {
			sin, cos := math.Sincos(2 * math.Pi * float64(k) / float64(n))
			r := draw(8, 16)
			s.Polygon = append(s.Polygon, [2]float64{math.Round(16*r*cos) / 16, math.Round(16*r*sin) / 16})
		}
		d := s.with(Hole{Centre: [2]float64{draw(-3, 3), draw(-3, 3)}, Radius: draw(2, 6)}).build(t)
		if volume, _, defect := measure(t, d, rapid.IntRange(1, 8).Draw(t, "cells"), 8); !(defect < 1e-7 && math.Abs(volume/d.Volume()-1) < 1e-9) {
			t.Fatalf("the volume is %v or %v, and the divergence theorem is off by %.1e", volume, d.Volume(), defect)
		}
	})
}

func TestClipFacesAndTinyCells(t *testing.T) {
	d := ell.build(t)
	if w := floats.Sum(d.Clip([]float64{0, -0.5}, []float64{0, 0.5}, 3).Rule.W); math.Abs(w-0.5) > 1e-14 {
		t.Errorf("the face that runs into an edge has the length %v, want 0.5", w)
	}
	const h = 1e-9
	cell := d.Clip([]float64{-h, -h}, []float64{h, h}, 3)
	if cell.Overlap != Cut || math.Abs(floats.Sum(cell.Rule.W)/(3*h*h)-1) > 1e-6 || len(cell.Sides) != 2 {
		t.Errorf("at the corner: %+v", cell)
	}
	if cell := d.Clip([]float64{-0.25, 0.5}, []float64{0.5, 1}, 3); !floats.EqualApprox(cell.Hi, []float64{0, 1}, 1e-3) {
		t.Errorf("the part inside ends at %v", cell.Hi)
	}
}

func TestClipFaceThatTouchesAHole(t *testing.T) {
	d := Shape{Lo: square.Lo, Hi: square.Hi, Inside: parse(t, "(1 - x^2 - y^2)*(x^2 + y^2 - 0.25)")}.build(t)
	if w := floats.Sum(d.Clip([]float64{0.5, -1}, []float64{0.5, 1}, 3).Rule.W); math.Abs(w-math.Sqrt(3)) > 1e-5 {
		t.Errorf("the face has the length %v, want √3", w)
	}
}

func TestBadShapes(t *testing.T) {
	for message, s := range map[string]Shape{
		"3 to":            {Polygon: [][2]float64{{0, 0}, {1, 1}}},
		"cross":           {Polygon: [][2]float64{{0, 0}, {1, 1}, {1, 0}, {0, 1}}},
		"touch":           {Polygon: [][2]float64{{0, 0}, {1, 1}, {2, 2}}},
		"finite":          {Polygon: [][2]float64{{0, 0}, {1, math.NaN()}, {2, 2}}},
		"removes nothing": ell.with(Hole{Centre: [2]float64{0.5, 0.5}, Radius: 0.2}),
		"whole domain":    square.with(Hole{Radius: 2}),
		"positive radius": square.with(Hole{}),
		"two axes":        Shape{Lo: []float64{0}, Hi: []float64{1}}.with(Hole{Radius: 1}),
	} {
		if _, err := s.Domain(); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
}

func BenchmarkClip(b *testing.B) {
	for name, s := range map[string]Shape{"L": ell, "hole": square.with(Hole{Centre: [2]float64{0.2, 0.1}, Radius: 0.3})} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s.build(b).SideRules([]int{9, 9}, 8)
			}
		})
	}
}
