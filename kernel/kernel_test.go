package kernel_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pnlab/pnlab"
	"github.com/pnlab/pnlab/kernel"
	"github.com/pnlab/pnlab/kernel/kerneltest"
)

const showCell = "%%\npnlib.Show(fmt.Sprint(\"answer \", 6*7))"

func TestCellsNeedNoSetUpAndNoNetwork(t *testing.T) {
	runner, proxy := kerneltest.Runner(t), kerneltest.NewProxy(t)
	runner.Env = append(runner.Env, proxy.Env()...)
	n, err := runner.ExecuteCells(t.Context(),
		showCell,
		"%%\nfmt.Println(\"answer\", mat.Det(mat.NewDiagDense(2, []float64{6, 7})) + 1e-9)",
		"%reset\n"+showCell,
		"import \"github.com/pnlab/pnlab/pnlib\"\n"+showCell,
	)
	if err != nil {
		t.Fatal(err)
	}
	for i, cell := range n.Cells {
		if !strings.Contains(cell.Printed(), "answer 42") || cell.Elapsed <= 0 {
			t.Errorf("cell %d printed %q in %v", i+1, cell.Printed(), cell.Elapsed)
		}
	}
	if requests := proxy.Requests(); len(requests) > 0 {
		t.Errorf("cells asked the proxy for %v", requests)
	}
}

func TestAnotherModuleTakesOneStep(t *testing.T) {
	runner, proxy := kerneltest.Runner(t), kerneltest.NewProxy(t)
	runner.Env = append(runner.Env, proxy.Env()...)
	const use = "import \"" + kerneltest.Greeting + "\"\n%%\npnlib.Show(greeting.Text)"

	_, err := runner.ExecuteCells(t.Context(), use)
	if err == nil || !strings.Contains(err.Error(), "go get "+kerneltest.Greeting) {
		t.Errorf("without the step, want an error that names it; got %v", err)
	}
	n, err := runner.ExecuteCells(t.Context(), "!*go get "+kerneltest.Greeting, use)
	if err != nil {
		t.Fatal(err)
	}
	if got := n.Cells[1].Printed(); !strings.Contains(got, "hello") {
		t.Errorf("the cell printed %q", got)
	}
	for _, path := range proxy.Requests() {
		if strings.Contains(path, "pnlab") {
			t.Errorf("the proxy was asked for %s", path)
		}
	}
}

func TestCellsAgreeUntilADeclarationIsEdited(t *testing.T) {
	declare := func(operator string, n, seed int) string {
		return fmt.Sprintf(`var eq = pnlib.Equation{Operator: %q, Domain: pnlib.UnitInterval, Boundary: pnlib.Dirichlet}
var data = eq.Simulate(pnlib.Func("sin(pi*x)"), pnlib.Design{N: %d, Sigma: 0.5, Seed: %d})
var post = eq.Posterior(data, pnlib.Prior{Space: pnlib.Splines(3, 3), Smoothness: 1, Amplitude: 1})
var draws, sample = post.Draws(10, 1), post.Sample(pnlib.Sampler{Seed: 1})
`, operator, n, seed)
	}
	const show = `%%
pnlib.Showf("%v %v %v", pnlib.Must(data.Values())[0], pnlib.Must(draws.Draw(3).At(0.4)), pnlib.Must(sample.Mean().At(0.4)))`
	const operator = "-u_xx + u^3"
	cells := []string{
		declare(operator, 100, 1) + show,
		"var aardvark = eq.Simulate(pnlib.Func(\"0\"), pnlib.Design{N: 5, Sigma: 1})\n" + strings.Replace(show, "\n", "\npnlib.Must(aardvark.Values())\n", 1),
		declare(operator, 101, 1) + show,
		declare(operator, 100, 2) + show,
		declare("-u_xx + 2*u^3", 100, 1) + show,
		declare(operator, 100, 1) + show,
	}
	runner := kerneltest.Runner(t)
	runner.Env = []string{"PNLAB_CACHE=" + t.TempDir()}
	n, err := runner.ExecuteCells(t.Context(), append(cells, "%env PNLAB_CACHE off\n"+show)...)
	if err != nil {
		t.Fatal(err)
	}
	numbers := func(cell int) []string {
		words := strings.Fields(n.Cells[cell].Printed())
		return words[len(words)-3:]
	}
	for _, cell := range []int{1, 5, 6} {
		if !slices.Equal(numbers(cell), numbers(0)) {
			t.Errorf("cell %d printed %v, and the first %v", cell+1, numbers(cell), numbers(0))
		}
	}
	for _, cell := range []int{2, 3, 4} {
		if got, old := numbers(cell), numbers(0); got[1] == old[1] || got[2] == old[2] || cell > 2 && got[0] == old[0] {
			t.Errorf("cell %d was edited, and printed %v after %v", cell+1, got, old)
		}
	}
}

func TestFailingCellIsReported(t *testing.T) {
	_, err := kerneltest.Runner(t).ExecuteCells(t.Context(), "%%\npanic(fmt.Sprint(\"claim \", 6*7))")
	if err == nil || !strings.Contains(err.Error(), "claim 42") || strings.Contains(err.Error(), "nbclient") {
		t.Errorf("want the cell's own complaint, got %v", err)
	}
}

func TestDoctorBeforeAndAfterInstall(t *testing.T) {
	lab := kerneltest.PrivateLab(t)
	var report strings.Builder
	lab.Progress = &report

	if err := lab.Doctor(t.Context()); err == nil || !strings.Contains(report.String(), `run "pnlab install"`) {
		t.Errorf("before: %v\n%s", err, &report)
	}
	if err := errors.Join(lab.Install(t.Context(), false), lab.Doctor(t.Context())); err != nil {
		t.Errorf("after: %v\n%s", err, &report)
	}
}

func TestWithoutJupyterOrCondaSaysWhatToInstall(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	lab := kernel.Lab{Home: t.TempDir(), Files: pnlab.Files, Progress: t.Output()}
	if err := lab.Install(t.Context(), false); !errors.Is(err, kernel.ErrNoConda) || !strings.Contains(err.Error(), "install JupyterLab") {
		t.Errorf("got %v", err)
	}
}

func TestUninstallRemovesOnlyItsOwn(t *testing.T) {
	lab := kernel.Lab{Home: t.TempDir()}
	ours, theirs := filepath.Join(lab.Home, "tools", "gonb-0123"), filepath.Join(lab.Home, "tools", "thesis")
	if err := errors.Join(os.MkdirAll(ours, 0o777), os.MkdirAll(theirs, 0o777), lab.Uninstall()); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(ours); err == nil {
		t.Error("the tools are still there")
	}
	if _, err := os.Stat(theirs); err != nil {
		t.Error(err)
	}
}

func TestFigures(t *testing.T) {
	cell := kernel.Cell{Outputs: []kernel.Output{
		{"data": map[string]any{"image/svg+xml": "<svg/>"}},
		{"data": map[string]any{"text/html": []any{"<div>", `<img src="data:">`}}},
		{"data": map[string]any{"text/html": "<table></table>"}},
		{"text": "<svg/>"},
	}}
	if got := cell.Figures(); got != 2 {
		t.Errorf("counted %d figures, want 2", got)
	}
}

func TestWriteDropsBlankDisplays(t *testing.T) {
	display := func(data map[string]any) kernel.Output {
		return kernel.Output{"output_type": "display_data", "data": data}
	}
	bar := display(map[string]any{"text/html": []any{}, "text/plain": ""})
	n, path := kernel.NewNotebook("", ""), filepath.Join(t.TempDir(), "bars.ipynb")
	n.Cells[0].Outputs = []kernel.Output{bar}
	n.Cells[1].Outputs = []kernel.Output{
		bar,
		display(map[string]any{"text/html": "<hr>", "text/plain": ""}),
		display(map[string]any{"application/json": map[string]any{"a": 1}}),
		{"output_type": "stream", "text": "kept"},
	}
	if err := n.Write(path); err != nil {
		t.Fatal(err)
	}
	saved, err := kernel.ReadNotebook(path)
	if err != nil {
		t.Fatal(err)
	}
	if got := saved.Cells[0].Outputs; got == nil || len(got) != 0 {
		t.Errorf("a cell with only a bar has %#v, want the empty list that the format requires", got)
	}
	if got := saved.Cells[1].Outputs; len(got) != 3 {
		t.Errorf("want all but the bar, got %v", got)
	}
}
