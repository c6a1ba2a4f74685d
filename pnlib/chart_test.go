package pnlib_test

import (
	"math"
	"strings"
	"testing"

	"github.com/pnlab/pnlab/pnlib"
)

func TestChartOfAPowerLaw(t *testing.T) {
	curve := pnlib.Tabulate("error", []int{4, 16, 64}, func(n int) float64 { return 2 / math.Sqrt(float64(n)) })
	if got := curve.Slope(); math.Abs(got+0.5) > 1e-12 {
		t.Errorf("slope %g, want −0.5", got)
	}
	chart := pnlib.Chart{XLabel: "N", LogX: true, LogY: true}.Plot(curve.WithRate(-0.5))
	curve.Y[0] = 99 // the figure has its own copy
	for _, want := range []string{"N (logarithmic, from 4 to 64)", "from 0.25", "showing error; slope −0.5"} {
		if alt := chart.String(); !strings.Contains(alt, want) || strings.Contains(alt, "99") {
			t.Errorf("the text alternative %q lacks %q", alt, want)
		}
	}
}

func TestChartRefusesBadCurves(t *testing.T) {
	for want, curve := range map[string]pnlib.Curve{
		"2 values of x but 1 of y": {X: []float64{1, 2}, Y: []float64{1}},
		"LogX and LogY":            {X: []float64{1, 2}, Y: []float64{1, 0}, Rate: -1},
	} {
		if err := (pnlib.Chart{}).Plot(curve).Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if slope := curve.Slope(); !math.IsNaN(slope) {
			t.Errorf("%v has the slope %g", curve, slope)
		}
	}
}

func TestGridKeepsTheTitlesOfSinglePanels(t *testing.T) {
	curve, surface := pnlib.Func("x").On(pnlib.UnitInterval).Plot(), pnlib.Func("x*y").On(pnlib.UnitSquare).Plot()
	alt := pnlib.Grid(2, curve.WithTitle("left"), surface.WithTitle("right")).String()
	if !strings.Contains(alt, "(a) left") || !strings.Contains(alt, "(b) right") {
		t.Errorf("the panels are %q", alt)
	}
}
