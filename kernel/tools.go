package kernel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// goFlags apply to every cell. Without C code, symbols and debug data, even in what it reads, the link is quicker.
const goFlags = "-buildvcs=false -tags=netgo,osusergo -gcflags=all=-dwarf=false '-ldflags=-s -w'"

// tools says where a kernel finds each of its parts.
type tools struct {
	source string // pnlib's module
	goRoot string // the real Go
	bin    string // a directory with pnlab itself
	gonb   string // a directory with gonb and goimports
	shim   string // a directory with the relay, and the stand-ins for go and goimports
	gopls  string // a directory with gopls, or "" for no completion
}

// completionDir, beside the other stand-ins, holds that for gopls. It is on PATH only with completion.
const completionDir = "completion"

func (t tools) goExe() string { return filepath.Join(t.goRoot, "bin", "go") }

// locateTools works out where the tools belong, without building any.
func (l *Lab) locateTools(ctx context.Context, completion bool) (tools, error) {
	t := tools{bin: l.Bin()}
	var errs [5]error
	pins := []string{"kernel/tools.mod", "kernel/tools.sum"}
	t.source, errs[0] = l.source()
	t.gonb, errs[1] = l.hashedDir(toolsDir, "gonb", pins...)
	t.shim, errs[2] = l.hashedDir(toolsDir, "shim", "kernel/internal/shim", "kernel/internal/relay")
	if completion {
		t.gopls, errs[3] = l.hashedDir(toolsDir, "gopls", pins...)
	}
	t.goRoot, errs[4] = findGo(ctx, t.source)
	return t, errors.Join(errs[:]...)
}

// findGo returns the root of the Go that builds the module in source. That is not
// the one on PATH if it is older and hands over to a toolchain that it fetches.
func findGo(ctx context.Context, source string) (string, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return "", errors.New("go is not on PATH: install Go 1.26 or later from https://go.dev/dl/")
	}
	cmd := command(ctx, "go", "env", "GOROOT")
	if exists(source) {
		cmd.Dir = source
	}
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	return output(cmd)
}

// provideTools builds whatever is missing and warms the build cache.
func (l *Lab) provideTools(ctx context.Context, completion bool) (tools, error) {
	if _, err := l.provideSource(ctx); err != nil {
		return tools{}, err
	}
	t, err := l.locateTools(ctx, completion)
	if err != nil {
		return t, err
	}
	if err := l.placeProgram(t.bin); err != nil {
		return t, err
	}
	const pinned = "-modfile=kernel/tools.mod"
	err = l.provide(ctx, t.gonb, "Building GoNB and goimports (once, about a minute)", func() error {
		return t.build(ctx, t.gonb+"/", pinned, "github.com/janpfeifer/gonb", "golang.org/x/tools/cmd/goimports")
	})
	if err != nil {
		return t, err
	}
	err = l.provide(ctx, t.shim, "Wiring pnlib into GoNB", func() error {
		if err := t.build(ctx, t.shim+"/", "./kernel/internal/shim", "./kernel/internal/relay"); err != nil {
			return err
		}
		in := func(name string) string { return filepath.Join(t.shim, name) }
		return errors.Join(os.Symlink("shim", in("go")), os.Symlink("shim", in("goimports")),
			os.Mkdir(in(completionDir), 0o777), os.Symlink("../shim", in(completionDir+"/gopls")))
	})
	if err != nil {
		return t, err
	}
	if completion {
		err = l.provide(ctx, t.gopls, "Building gopls for completion (once, a minute or two)", func() error {
			return t.build(ctx, t.gopls+"/", pinned, "golang.org/x/tools/gopls")
		})
		if err != nil {
			return t, err
		}
	}
	return t, l.step("Compiling pnlib", func() error {
		// A build fetches only the modules that it uses. To tell a cell which one it lacks, go reads the go.mod of all
		// the others, and cells have no network. Nothing else needs those, so a failure does not stop the set-up.
		_ = run(t.goCommand(ctx, "mod", "graph"))
		return t.build(ctx, os.DevNull, "./kernel/internal/warmup")
	})
}

// placeProgram keeps a copy of the pnlab command in dir. After "go run" it is nowhere else that a shell would look.
func (l *Lab) placeProgram(dir string) error {
	if l.Program == "" {
		return nil
	}
	program, err := os.ReadFile(l.Program)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, Name)
	if placed, err := os.ReadFile(path); err == nil && bytes.Equal(placed, program) {
		return nil
	}
	return errors.Join(os.MkdirAll(dir, 0o777), renameio.WriteFile(path, program, 0o777))
}

// goCommand runs in the source with the flags that cells use, so that both share the build cache.
func (t tools) goCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := command(ctx, t.goExe(), args...)
	cmd.Dir = t.source
	cmd.Env = append(cmd.Environ(), "GOFLAGS="+goFlags, "GOWORK=off", "GOROOT="+t.goRoot)
	return cmd
}

func (t tools) build(ctx context.Context, out string, args ...string) error {
	if err := run(t.goCommand(ctx, append([]string{"build", "-o", out}, args...)...)); err != nil {
		return fmt.Errorf("%w\n(If a download failed: only the first build needs a network.)", err)
	}
	return nil
}
