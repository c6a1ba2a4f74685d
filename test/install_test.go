//go:build system

package course_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pnlab/pnlab"
	"github.com/pnlab/pnlab/kernel"
	"github.com/pnlab/pnlab/kernel/kerneltest"
)

const module = "github.com/pnlab/pnlab"

// student is a user who is not root, with a space in the home's path and empty Go caches.
type student struct {
	home  string
	proxy *kerneltest.Proxy
}

func newStudent(t *testing.T) student {
	t.Helper()
	kerneltest.Runner(t) // Fills the module cache that the proxy serves.
	// Not t.TempDir, which another user cannot enter.
	home, err := os.MkdirTemp("", "pnlab student ")
	if err == nil {
		err = os.Chmod(home, 0o777)
	}
	if err != nil {
		t.Fatal(err)
	}
	s := student{home, kerneltest.NewProxy(t)}
	t.Cleanup(func() {
		if err := errors.Join(s.command("go", "clean", "-modcache").Run(), os.RemoveAll(home)); err != nil {
			t.Error(err)
		}
	})
	return s
}

func (s student) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.home
	cmd.Env = append(s.proxy.Env(), "HOME="+s.home, "PATH="+os.Getenv("PATH"), "GOTOOLCHAIN=local")
	if os.Geteuid() == 0 {
		const nobody = 65534
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// study takes an installed pnlab through a term: set-up, a lesson, an edit, another set-up, and removal.
func (s student) study(t *testing.T, program string) {
	t.Helper()
	courseDir := filepath.Join(s.home, t.Name())
	install := []string{"install", "--no-completion", "--course", courseDir}
	t.Log(mustRun(t, s.command(program, install...)))
	if report := mustRun(t, s.command(program, "doctor")); strings.Contains(report, pnlab.Checkout()+"\n") {
		t.Errorf("it uses the checkout:\n%s", report)
	}

	lesson := filepath.Join(courseDir, firstLesson(t))
	own := filepath.Join(s.home, "my own.ipynb") // It imports gonum, though the student has only what pnlab fetched.
	if err := kernel.NewNotebook("%%\npnlib.Show(mat.Det(mat.NewDiagDense(1, []float64{2})), plotter.XYs{}, distuv.UnitNormal.CDF(0))").Write(own); err != nil {
		t.Fatal(err)
	}
	s.proxy.Requests()
	mustRun(t, s.command(program, "run", lesson, own))
	if err := kernel.NewNotebook("import \"" + kerneltest.Greeting + "\"\n%%\npnlib.Show(greeting.Text)").Write(own); err != nil {
		t.Fatal(err)
	}
	if out, _ := s.command(program, "run", own).CombinedOutput(); !strings.Contains(string(out), "go get "+kerneltest.Greeting) {
		t.Errorf("for a module that is missing, want an error that names the step; got %s", out)
	}
	if requests := s.proxy.Requests(); len(requests) > 0 {
		t.Errorf("the lesson asked the proxy for %v", requests)
	}
	n, err := kernel.ReadNotebook(lesson)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(n.Cells, func(c kernel.Cell) bool { return c.Figures() > 0 }) {
		t.Error("the lesson drew no figure")
	}

	const note = "# My own notes"
	n.Cells[0].Source = note
	if err := errors.Join(n.Write(lesson), os.Chmod(lesson, 0o644)); err != nil {
		t.Fatal(err)
	}
	mustRun(t, s.command(program, install...))
	mustRun(t, s.command(program, "uninstall"))
	if n, err := kernel.ReadNotebook(lesson); err != nil || n.Cells[0].Text() != note {
		t.Errorf("the edit was lost: %v", err)
	}
	for _, path := range []string{program, s.home + "/.local/share/pnlab", s.home + "/.local/share/jupyter/kernels/pnlab"} {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is still there", path)
		}
	}
}

// publish commits the working tree to a repository of the student's, and returns
// the settings with which the go command fetches the module from there.
func (s student) publish(t *testing.T) []string {
	t.Helper()
	archive := filepath.Join(s.home, "tree.tar")
	pack := exec.Command("tar", "-cf", archive, "go.mod", "go.sum", "source.go", "cmd", "kernel", "notebooks", "pnlib")
	pack.Dir = pnlab.Checkout()
	mustRun(t, pack)
	mustRun(t, s.command("sh", "-ec", `git init -q -b main repository; cd repository; tar -xf ../tree.tar
		git add .; git -c user.name=test -c user.email=test@example.com commit -q -m tree; git tag v0.1.0`))
	return []string{
		"GOPRIVATE=" + module, "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + s.home + "/repository.insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
}

func TestSystemInstalls(t *testing.T) {
	s := newStudent(t)
	fromGit := s.publish(t)
	goFromGit := func(args ...string) *exec.Cmd {
		cmd := s.command("go", args...)
		cmd.Env = append(cmd.Env, fromGit...)
		return cmd
	}

	// This comes first, while the student's module cache holds only what pnlab itself fetches.
	t.Run("release archive", func(t *testing.T) {
		name := "pnlab-" + runtime.GOOS + "-" + runtime.GOARCH
		mustRun(t, exec.Command("../scripts/release", s.home, runtime.GOOS+"/"+runtime.GOARCH))
		mustRun(t, s.command("tar", "-xzf", name+".tar.gz"))
		for _, notice := range []string{"go/LICENSE", "gonum.org/v1/plot/LICENSE", "codeberg.org/go-fonts/liberation/LICENSE-SIL", "codeberg.org/go-fonts/dejavu/LICENSE-DejaVu"} {
			read(t, s.home, name, "third-party", notice)
		}
		s.study(t, filepath.Join(s.home, name, "pnlab"))
	})
	t.Run("go install", func(t *testing.T) {
		mustRun(t, goFromGit("install", module+"/cmd/pnlab@v0.1.0"))
		s.study(t, filepath.Join(s.home, "go", "bin", "pnlab"))
	})
	t.Run("another module imports pnlib", func(t *testing.T) {
		const program = "package main\n\nimport \"" + module + "/pnlib\"\n\nfunc main() { pnlib.Show(\"imported\") }\n"
		mustRun(t, s.command("sh", "-ec", `mkdir thesis; cd thesis; go mod init thesis; printf %s "$0" >main.go`, program))
		mustRun(t, goFromGit("get", "-C", "thesis", module+"/pnlib@v0.1.0"))
		if out := mustRun(t, goFromGit("run", "-C", "thesis", ".")); !strings.Contains(out, "imported") {
			t.Errorf("it printed %q", out)
		}
	})
}
