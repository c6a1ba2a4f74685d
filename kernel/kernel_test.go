package kernel_test

import (
	"errors"
	"os"
	"path/filepath"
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
