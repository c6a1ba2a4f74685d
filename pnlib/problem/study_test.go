package problem_test

import (
	"strings"
	"testing"

	"github.com/pnlab/pnlab/pnlib"
	"github.com/pnlab/pnlab/pnlib/problem"
)

func TestStudyFilesAreTheStudiesOfGo(t *testing.T) {
	for text, want := range map[string]pnlib.Study{
		"study.kind = 'BvM'": {Kind: pnlib.BvM},
		"study = {kind = 'approximation', rough = 2.5, levels = [0, 2]}\nspace.kind = 'eigenbasis'": {
			Kind: pnlib.Approximation, Truth: pnlib.Rough(2.5), Levels: []int{0, 2}, Prior: pnlib.Prior{Space: pnlib.Eigenbasis()}},
		`sigma = 2
space = {degree = 4, level = 3}
prior = {smoothness = 0, amplitude = 3}
[study]
kind = "coverage"
truth = "x*(1 - x)"
beta = 1.5
density = "1 + x"
n = [100, 1e3]
replicates = 7
seed = 9007199254740993
norms = ["sup", "H0.5"]
probability = 0.9
draws = 500
functionals = [{kind = "value", of = "u^3", at = [0.3], name = "T"}, {kind = "integral"}, {kind = "maximum"}, {kind = "supremum", of = "u_x"}]`: {
			Kind: pnlib.Coverage, Sigma: 2, Prior: pnlib.Prior{Space: pnlib.Splines(4, 3), Smoothness: pnlib.Zero, Amplitude: 3},
			Truth: pnlib.Func("x*(1 - x)"), Beta: 1.5, Density: pnlib.Func("1 + x"), N: []int{100, 1000}, Replicates: 7, Seed: 1<<53 + 1,
			Norms: []pnlib.Norm{pnlib.Sup, pnlib.H(0.5)}, Probability: 0.9, Draws: 500,
			Functionals: []pnlib.Functional{pnlib.ValueAt("u^3", 0.3).Named("T"), pnlib.Integral("u"), pnlib.Maximum("u"), pnlib.Supremum("u_x")}},
	} {
		got, err := problem.ReadStudy(write(t, line+text))
		if err != nil {
			t.Fatal(err)
		}
		want.Equation = pnlib.Equation{Operator: "-u_xx", Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet}
		if pnlib.Must(got.Tasks().Fingerprint()) != pnlib.Must(want.Tasks().Fingerprint()) {
			t.Errorf("%s\nwas read as %+v", text, got)
		}
	}
}

func TestFaultsInStudyFiles(t *testing.T) {
	const kind = "[study]\nkind = 'coverage'\n"
	for text, want := range map[string]string{
		"":                                        "study.kind is missing",
		"study.kind = 'rates'":                    "unknown kind",
		"solver.start = 1\n" + kind:               "no [solver]",
		kind + "replicate = 3":                    `line 6: unknown key "study.replicate"`,
		kind + "replicates = 0":                   "study.replicates is 0",
		kind + "replicates = 1e15":                "replicates",
		kind + "n = []":                           "study.n is an empty list",
		kind + "n = [10.5]":                       "study.n is 10.5",
		kind + "n = [20, 10]":                     "must rise",
		kind + "levels = 30":                      "cannot be used",
		kind + "seed = -1":                        "study.seed",
		kind + "seed = 1e17":                      "study.seed",
		kind + "beta = 0":                         "study.beta is 0",
		kind + "probability = 95":                 "probability is 95",
		kind + "norms = []":                       "study.norms is an empty list",
		kind + "norms = 'sup'":                    "expected a list",
		kind + "truth = 'sin(y)'":                 "the truth",
		kind + "truth = 'x'\nrough = 3":           "in place of",
		kind + "rough = 0":                        "rough truth is 0",
		kind + "functionals = [{kind = 'mean'}]":  "entry 1 of study.functionals",
		kind + "functionals = [{kind = 'value'}]": "needs a point",
		kind + "functionals = [{kind = 'value', at = [2]}]":    "outside the domain",
		kind + "functionals = [{kind = 'integral', at = [0]}]": "remove at",
	} {
		path := write(t, line+text)
		if _, err := problem.ReadStudy(path); err == nil || !strings.HasPrefix(err.Error(), path) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: the error is %v, want %q", text, err, want)
		}
	}
}
