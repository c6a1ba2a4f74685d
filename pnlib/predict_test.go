package pnlib_test

import (
	"math"
	"strings"
	"testing"

	"github.com/pnlab/pnlab/pnlib"
)

// With eight rows, σ itself is uncertain.
func TestPredictionsHoldNewReadings(t *testing.T) {
	if testing.Short() {
		t.Skip("many replicates")
	}
	t.Run("stated", func(t *testing.T) {
		expectReadingsHeld(t, pnlib.Prior{Space: pnlib.Splines(1, 0), Smoothness: 1, Amplitude: 10})
	})
	t.Run("default", func(t *testing.T) { expectReadingsHeld(t, pnlib.Prior{}) })
}

func expectReadingsHeld(t *testing.T, prior pnlib.Prior) {
	t.Helper()
	eq, held, all := pnlib.Equation{Operator: "u", Domain: pnlib.UnitInterval, Boundary: pnlib.Free}, 0.0, 0.0
	truth := pnlib.Func("1 + x")
	for seed := range uint64(150) {
		band := eq.Posterior(eq.Simulate(truth, pnlib.Design{N: 8, Sigma: 0.1, Seed: seed}).WithoutSigma(), prior).Of("L[u]").Predict(0.95)
		fresh := eq.Simulate(truth, pnlib.Design{N: 40, Sigma: 0.1, Seed: 1000 + seed})
		x := sure(fresh.Points())(t)
		lower, upper := sure(band.Lower().Values(x...))(t), sure(band.Upper().Values(x...))(t)
		for i, y := range sure(fresh.Values())(t) {
			if all++; lower[i] <= y && y <= upper[i] {
				held++
			}
		}
	}
	t.Log(held / all)
	expectBetween(t, "the share held", held/all, 0.925, 0.97)
}

func TestPredictionsNeedANoiseLevel(t *testing.T) {
	post := cubic.Posterior(cubic.Simulate(sine, pnlib.Design{N: 100, Sigma: 1}), ordinary)
	expectRefusal(t, post.Predict(0.95).Err(), "no data observe u")
	at := post.At(0.5)
	wantWithin(t, "the upper edge", sure(post.Predict(0.95, 0.02).Upper().At(0.5))(t)-sure(at.Mean())(t), 1.96*math.Hypot(0.02, sure(at.SD())(t)), 0.002)
}

func TestResidualsAreInUnitsOfEachRowsNoise(t *testing.T) {
	data := cubic.Simulate(sine, pnlib.Design{N: 100, Sigma: 1}).Join(pnlib.NewData([]float64{1.5, 0}, []float64{0.5, 0}).Of("u").WithSigmas([]float64{0.5, 0.1}))
	post := cubic.Posterior(data, ordinary)
	residuals := post.Residuals()
	expectRatio(t, "the residual", sure(residuals.Values())(t)[100], (1.5-sure(post.MAP().At(0.5))(t))/0.5, 1e-9)
	if rows := sure(residuals.Table())(t).Rows; len(rows) != 102 || !strings.Contains(residuals.Plot().String(), "residual") {
		t.Error(len(rows), residuals.Plot())
	}
}

// On normal errors, Student's law with ν = 4 loses about 0.03 a row.
func TestComparisonFindsTheNoise(t *testing.T) {
	data := cubic.Simulate(sine, pnlib.Design{N: 400, Sigma: 0.2}).WithoutSigma()
	rows := sure(pnlib.Compare(map[string]pnlib.Posterior{"normal": cubic.Posterior(data, pnlib.Prior{}), "heavy": cubic.Posterior(data, pnlib.Prior{Noise: pnlib.Student(4)})}))(t).Rows
	if loss := rows[1][2].(float64); rows[1][0] != "heavy" || loss < -20 || loss > -4 {
		t.Error(rows)
	}
}

func TestComparisonNeedsTheSameOutliers(t *testing.T) {
	data := cubicLine.Simulate(sine, pnlib.Design{N: 120, Sigma: 0.2})
	values := sure(data.Values())(t)
	values[7] += 5
	slip := pnlib.NewData(values, sure(data.Points())(t)...)
	// The paper's model keeps every row.
	_, err := pnlib.Compare(map[string]pnlib.Posterior{"default": cubicLine.Posterior(slip, pnlib.Prior{}), "paper": cubicLine.Posterior(slip, ordinary)})
	expectRefusal(t, err, "outliers")
}

func TestComparisonFindsTheOperator(t *testing.T) {
	data := cubic.Simulate(sine, pnlib.Design{N: 100, Sigma: 0.3}).Join(cubic.Simulate(sine, pnlib.Design{N: 5, Sigma: 0.01, Of: "u", Seed: 1}))
	models := map[string]pnlib.Posterior{"cubic": cubic.Posterior(data, ordinary), "linear": onInterval("-u_xx").Posterior(data, ordinary)}
	best := sure(pnlib.Compare(models))(t).Rows[0]
	if best[0] != "cubic" || best[1] != sure(models["cubic"].Summary())(t).LogEvidence || best[3].(float64) < 0.99 {
		t.Errorf("the best model is %v", best)
	}
	models["other"] = cubic.Posterior(cubic.Simulate(sine, pnlib.Design{N: 105, Sigma: 0.3}), ordinary)
	_, err := pnlib.Compare(models)
	expectRefusal(t, err, "different values")
}
