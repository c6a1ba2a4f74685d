package likelihood

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	_ "github.com/pnlab/pnlab/pnlib/internal/num/seeded"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

func TestBatchesMatchSingleEvaluations(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		uniforms := func(n int, size float64) []float64 {
			v := make([]float64, n)
			for i := range v {
				v[i] = size * random.Float64()
			}
			return v
		}
		axes := []space.Axis{{Hi: 1, Level: 1, Ends: space.Ends{{0}, {}}}, {Hi: 1}, {Hi: 1}}[:rapid.IntRange(1, 3).Draw(t, "dimension")]
		var observed []Observations
		for _, text := range rapid.SliceOfN(rapid.SampledFrom([]string{"u", "-u_xx + u^3", "x*u_xx + sqrt(1 + u_x^2)*sin(x) + u*u_x", "exp(u) + x"}), 1, 2).Draw(t, "operators") {
			f, err := expr.Parse(text, expr.Scope{Axes: []string{"x", "y", "z"}[:len(axes)]})
			if err != nil {
				t.Fatal(err)
			}
			n := rapid.IntRange(1, 450).Draw(t, "rows")
			o := Observations{Operator: NewOperator(f), Y: uniforms(n, 1)}
			for range axes {
				o.X = append(o.X, uniforms(n, 1))
			}
			if rapid.Bool().Draw(t, "weighted") {
				o.Weight = uniforms(n, 2)
			}
			observed = append(observed, o)
		}
		l, count := New(space.Splines(3, axes, 2), observed...), rapid.IntRange(1, 140).Draw(t, "functions")
		n := l.Space.Dim()
		centre, theta := uniforms(n, 0.01), dense.Of(n, count, uniforms(n*count, 0.001))
		for i, c := range centre {
			vec.Affine(theta.Row(i), 1, theta.Row(i), c)
		}
		batch, j := l.Misfits(slices.Repeat([]float64{1}, n), theta), random.IntN(count)
		want, _ := l.Derivatives(theta.T().Row(j), Hessian{})
		if !(math.Abs(batch[j]-want) <= 1e-11*(1+want)) {
			t.Fatalf("misfit %d is %v in a batch, want %v", j, batch[j], want)
		}
	})
}

func TestAStepBesideALinearTermIsNotLinear(t *testing.T) {
	f, err := expr.Parse("-u_xx + u + sign(u)", expr.Scope{Axes: []string{"x"}})
	if err != nil || NewOperator(f).Linear() {
		t.Errorf("the operator passes for a linear one, or %v", err)
	}
}
