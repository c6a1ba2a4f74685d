package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pnlab/pnlab/kernel/kerneltest"
	"github.com/pnlab/pnlab/pnlib"
)

// exampleTasks is the number of replicates in the example study.
const exampleTasks = 600

// program is the path of a built pnlab.
type program string

func build(t *testing.T) program {
	if testing.Short() {
		t.Skip("-short runs only the numerics")
	}
	path := filepath.Join(t.TempDir(), "pnlab")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", path, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program(path)
}

func (p program) command(t *testing.T, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), string(p), append([]string{"study"}, args...)...)
}

// study runs pnlab study, and returns all that it printed.
func (p program) study(t *testing.T, args ...string) string {
	t.Helper()
	out, err := p.command(t, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("pnlab study %q: %v\n%s", args, err, out)
	}
	return string(out)
}

func (p program) refuses(t *testing.T, words string, args ...string) {
	t.Helper()
	if out, err := p.command(t, args...).CombinedOutput(); err == nil || !bytes.Contains(out, []byte(words)) {
		t.Errorf("pnlab study %q: %v, want a failure with %q:\n%s", args, err, words, out)
	}
}

// example writes the example study, with replacements, in a new directory of a name. It returns the path without .toml.
func example(t *testing.T, name string, replacements ...string) string {
	text := strings.NewReplacer(replacements...).Replace(string(pnlib.Must(os.ReadFile("../../testdata/studies/contraction.toml"))))
	stem := filepath.Join(t.TempDir(), name, name)
	if err := errors.Join(os.Mkdir(filepath.Dir(stem), 0o777), os.WriteFile(stem+".toml", []byte(text), 0o666)); err != nil {
		t.Fatal(err)
	}
	return stem
}

// computed counts the lines of all journals, and so each replicate as often as it was computed.
func computed(stem string) (lines int) {
	dir := stem + ".replicates/journals"
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		content, _ := os.ReadFile(filepath.Join(dir, file.Name()))
		lines += bytes.Count(content, []byte("\n"))
	}
	return lines
}

func await(t *testing.T, what string, pause time.Duration, reached func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !reached(); time.Sleep(pause) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func sameResults(t *testing.T, stem, other string) {
	t.Helper()
	if !bytes.Equal(pnlib.Must(os.ReadFile(stem+".npz")), pnlib.Must(os.ReadFile(other+".npz"))) {
		t.Error("the result differs from that of an undisturbed run")
	}
}

func TestStudyKilledTwentyTimesIsBitIdentical(t *testing.T) {
	p, calm, killed := build(t), example(t, "calm"), example(t, "killed")
	p.study(t, calm+".toml")
	random, counts := rand.New(rand.NewPCG(1, 2)), []int{}
	for turn := range 20 {
		// Moments go by progress, so that each is within the run on any machine. The first three, and some later ones, are in its start-up.
		target := computed(killed)
		if turn >= 3 && random.IntN(5) > 0 {
			target += 1 + random.IntN(exampleTasks/20)
		}
		run := p.command(t, killed+".toml")
		run.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", 1+random.IntN(3)))
		if err := run.Start(); err != nil {
			t.Fatal(err)
		}
		await(t, "progress", time.Millisecond, func() bool { return computed(killed) >= target })
		time.Sleep(time.Duration(random.Float64() * float64(20*time.Millisecond)))
		_, _ = run.Process.Kill(), run.Wait() // the state tells
		if run.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
			t.Fatalf("run %d ended by itself: %v", turn, run.ProcessState)
		}
		counts = append(counts, computed(killed))
	}
	t.Log("replicates after each kill:", counts)
	p.study(t, killed+".toml")
	sameResults(t, killed, calm)
	if n := computed(killed); n != exampleTasks {
		t.Errorf("%d replicates were computed, want each of %d once", n, exampleTasks)
	}
}

func TestStudyOutlastsAFullDiskAndASignal(t *testing.T) {
	p, calm, stem := build(t), example(t, "calm"), example(t, "disturbed")
	p.study(t, calm+".toml")
	// A limit on the size of files cuts a line short, as a full disk does.
	out, err := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -f 4 && exec "$@"`, "sh", string(p), "study", stem+".toml").CombinedOutput()
	kept := computed(stem)
	if err == nil || kept == 0 || !bytes.Contains(out, []byte("cannot be kept")) {
		t.Fatalf("%v, with %d replicates kept:\n%s", err, kept, out)
	}
	var said strings.Builder
	run := p.command(t, stem+".toml")
	run.Stderr = &said
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}
	await(t, "progress", time.Millisecond, func() bool { return computed(stem) > kept })
	if err := run.Process.Signal(os.Interrupt); err != nil || run.Wait() == nil || !strings.Contains(said.String(), "interrupted") {
		t.Errorf("after Ctrl-C: %v, %v\n%s", err, run.ProcessState, &said)
	}
	p.study(t, stem+".toml")
	sameResults(t, stem, calm)
}

func TestStudyAgreesAcrossKernels(t *testing.T) {
	p := build(t)
	for _, kind := range []string{"contraction", "bvm", "coverage"} {
		var summaries []pnlib.StudySummary
		for _, kernels := range []string{"", "portable"} {
			t.Setenv("PNLAB_KERNELS", kernels)
			stem := example(t, "s", "contraction", kind, "512, 4096, 32768", "64, 4096", "200", "8")
			out, s := p.study(t, stem+".toml"), pnlib.Must(pnlib.OpenStudy(stem+".npz").Summary())
			if len(s.Kernels) != 1 || kernels != "" && s.Kernels[0] != kernels || !strings.Contains(out, "kernels "+s.Kernels[0]) {
				t.Fatalf("with the kernels %q the result has %q:\n%s", kernels, s.Kernels, out)
			}
			summaries = append(summaries, s)
		}
		native, portable, worst := summaries[0], summaries[1], 0.0
		if native.Fingerprint != portable.Fingerprint {
			t.Error("the fingerprint depends on the kernels")
		}
		for i, s := range native.Series {
			for step, v := range s.Values {
				// The MAP is found to a tolerance; the other measures may also take other draws.
				gap, allowed := math.Abs(portable.Series[i].Values[step]-v), 1e-6*v
				if !strings.HasPrefix(s.Name, "MAP") {
					allowed += s.Errors[step]
				}
				if worst = max(worst, gap/v); !(gap <= allowed) {
					t.Errorf("%s of %s is %v, and off by %.2g with the portable kernels", s.Name, kind, v, gap)
				}
			}
		}
		t.Logf("%s: %s and portable differ by a factor of at most 1 ± %.1e", kind, native.Kernels[0], worst)
	}
}

func TestStudyCommand(t *testing.T) {
	p, stem := build(t), example(t, "a study", "200", "3")
	file, want := stem+".toml", pnlib.Must(os.ReadFile(stem+".toml"))
	t.Run("flags and files", func(t *testing.T) {
		t.Setenv("PATH", t.TempDir()) // out of reach of any Slurm
		for words, args := range map[string][]string{
			"only 0 of 9":          {"--merge"},
			"need --slurm":         {"--jobs", "3"},
			"must be 1 or more":    {"--slurm", "--jobs", "0"},
			"no option for sbatch": {"--slurm", "other.toml"},
			"used together":        {"--slurm", "--merge"},
			"need the result":      {"--slurm", "--plot", "a.png"},
			".csv, .html or .txt":  {"--table", "a.xlsx"},
			"cannot write":         {"--out", stem + "/missing/a.npz"},
			"login node":           {"--slurm", "--", "--time=1"},
		} {
			p.refuses(t, words, append([]string{file}, args...)...)
		}
		if left := pnlib.Must(os.ReadDir(filepath.Dir(stem))); len(left) != 1 || !slices.Equal(pnlib.Must(os.ReadFile(file)), want) {
			t.Error("the refusals left", left)
		}
		out := p.study(t, file, "--table", stem+".csv", "--plot", stem+".svg")
		result := pnlib.OpenStudy(stem + ".npz")
		if !strings.Contains(out, result.String()) || string(pnlib.Must(os.ReadFile(stem+".csv"))) != pnlib.Must(result.Table()).CSV() ||
			!bytes.Contains(pnlib.Must(os.ReadFile(stem+".svg")), []byte("<svg")) {
			t.Errorf("the outputs are not those of the result:\n%s", out)
		}
		if out := p.study(t, file, "--status"); !strings.Contains(out, "9 of 9") {
			t.Error(out)
		}
	})
	t.Run("a notebook opens the result", func(t *testing.T) {
		n, err := kerneltest.Runner(t).ExecuteCells(t.Context(), fmt.Sprintf("var result = pnlib.OpenStudy(%q)\n%%%%\npnlib.Show(result, result.Plot())\n"+
			"pnlib.Showf(\"%%v\", pnlib.Must(result.Summary()).Series[0].Values)", stem+".npz"))
		if err != nil {
			t.Fatal(err)
		}
		values := fmt.Sprint(pnlib.Must(pnlib.OpenStudy(stem + ".npz").Summary()).Series[0].Values)
		if cell := n.Cells[0]; cell.Figures() != 1 || !strings.Contains(cell.Printed(), values) {
			t.Errorf("the cell has %d figures, and lacks %s:\n%s", cell.Figures(), values, cell.Printed())
		}
	})
}
