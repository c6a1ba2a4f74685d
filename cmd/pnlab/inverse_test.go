package main

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/pnlab/pnlab/pnlib"
)

const inverseCases = "../../testdata/inverse"

type inverseResult struct {
	Parameters  map[string]struct{ Mean, SD float64 }
	Mean, SD    []float64
	LogEvidence float64 `json:"log_evidence"`
}

// expectInverse holds a fit's means within shift reference deviations, and its deviations within the share spread.
func expectInverse(t *testing.T, name string, shift, spread float64, flags ...string) {
	t.Helper()
	file := func(base string) string { return filepath.Join(inverseCases, name, base) }
	var got, want inverseResult
	stdout, err := runCommand(t.Context(), t, "fit", append(flags, file("problem.toml"), file("data.csv"), "--at", file("points.csv"), "--json")...)
	if err != nil || json.Unmarshal([]byte(stdout), &got) != nil || json.Unmarshal(pnlib.Must(os.ReadFile(file("expected.json"))), &want) != nil {
		t.Fatal(err, stdout)
	}
	expect := func(what string, mean, sd, wantMean, wantSD float64) {
		if !(math.Abs(mean-wantMean) <= shift*wantSD && math.Abs(sd/wantSD-1) <= spread) {
			t.Errorf("%s is %.4g ± %.3g, not %.4g ± %.3g", what, mean, sd, wantMean, wantSD)
		}
	}
	for name, p := range want.Parameters {
		expect(name, got.Parameters[name].Mean, got.Parameters[name].SD, p.Mean, p.SD)
	}
	for i := range want.Mean {
		expect("point "+strconv.Itoa(i+1), got.Mean[i], got.SD[i], want.Mean[i], want.SD[i])
	}
	if !(math.Abs(got.LogEvidence-want.LogEvidence) <= 0.5) {
		t.Errorf("the log evidence is %.2f, not %v", got.LogEvidence, want.LogEvidence)
	}
}

func TestInverseCases(t *testing.T) {
	for _, entry := range pnlib.Must(os.ReadDir(inverseCases)) {
		t.Run(entry.Name(), func(t *testing.T) {
			if testing.Short() && entry.Name() != "cooling-fin" && entry.Name() != "lynx-hare" {
				t.Skip("thousands of solves")
			}
			expectInverse(t, entry.Name(), 0.2, 0.15)
			if !testing.Short() {
				expectInverse(t, entry.Name(), 0.08, 0.06, "--draws", "20000", "--seed", "1")
			}
		})
	}
}

func TestProposeFlag(t *testing.T) {
	files := []string{filepath.Join(inverseCases, "cooling-fin", "problem.toml"), filepath.Join(inverseCases, "cooling-fin", "data.csv"), "--laplace", "--json"}
	var got struct{ Proposed []proposedPlace }
	stdout, err := runCommand(t.Context(), t, "fit", append(files, "--propose", "3")...)
	if err != nil || json.Unmarshal([]byte(stdout), &got) != nil || len(got.Proposed) != 3 {
		t.Fatal(err, stdout)
	}
	for i, p := range got.Proposed {
		if len(p.At) != 1 || !(p.Gain > 0) || i > 0 && p.Gain > got.Proposed[i-1].Gain {
			t.Errorf("the places are %v", got.Proposed)
		}
	}
	if _, err := runCommand(t.Context(), t, "fit", append(files, "--propose", "0")...); err == nil {
		t.Error("no readings were proposed, without an error")
	}
}
