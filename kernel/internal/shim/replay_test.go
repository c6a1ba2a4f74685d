package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestMain lets the test binary stand in for the shim.
func TestMain(m *testing.M) {
	if name := filepath.Base(os.Args[0]); name == "go" || name == recorder {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestReplayIsNeverStale(t *testing.T) {
	if testing.Short() {
		t.Skip("-short runs only the numerics")
	}
	root := filepath.Join(t.TempDir(), "with spaces")
	write := func(name, content string) {
		t.Helper()
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	write("source/go.mod", "module "+module+"\n\ngo 1.26\n")
	write("source/go.sum", "")
	write("source/pnlib/a.go", "package pnlib\n\nconst A = 1\n")
	write("cell/"+cellFile, "")
	self, selfErr := os.Executable()
	realGo, goErr := exec.LookPath("go")
	if err := errors.Join(selfErr, goErr, os.Symlink(self, root+"/go"), os.Symlink(self, root+"/"+recorder)); err != nil {
		t.Fatal(err)
	}
	shim := func(goCommand string, args ...string) (string, error) {
		cmd := exec.Command(root+"/go", args...)
		cmd.Dir = root + "/cell"
		cmd.Env = append(cmd.Environ(), "PATH="+root+":"+os.Getenv("PATH"), "GOWORK=",
			"PNLAB_GO="+goCommand, "PNLAB_SOURCE="+root+"/source", "GONB_TMP_DIR="+cmd.Dir)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if out, err := shim(realGo, "mod", "init", "gonb_test"); err != nil {
		t.Fatal(err, out)
	}
	// cell builds and runs a cell, and expects want in what the build or the program prints.
	cell := func(goCommand, imports, value, want string) {
		t.Helper()
		write("cell/"+cellFile, "package main\n\nimport \""+library+"\"\n"+imports+"\nfunc main() { println(pnlib.A, "+value+") }\n")
		out, err := shim(goCommand, "build", "-o", root+"/cell/program")
		if err == nil {
			printed, _ := exec.Command(root + "/cell/program").CombinedOutput()
			out = string(printed)
		}
		if !strings.Contains(out, want) {
			t.Fatalf("%s gave %q, %v; want %q", value, out, err, want)
		}
	}
	const noGo = "" // Only a replay can build the cell.
	cell(realGo, "", "1", "1 1")
	cell(realGo, "", "2", "1 2") // Now the library is in the build cache, where a replay finds it.
	cell(noGo, "", "3", "1 3")
	cell(noGo, "", "3", "1 3")
	cell(realGo, "", "missing", "./main.go:5:32: undefined: missing")
	cell(realGo, "", "2", "1 2")
	cell(realGo, `import "strconv"`, "strconv.Itoa(4)", "1 4")
	cell(noGo, `import "math/bits"`, "bits.Len(16)", "1 5")
	cell(realGo, `import "internal/goarch"`, "goarch.PtrSize", "not allowed")

	write("source/pnlib/a.go", "package pnlib\n\nconst A = 7\n")
	cell(realGo, `import "math/bits"`, "bits.Len(16)", "7 5")
	write("cell/other.go", "package main\n\nfunc init() { print(\"other \") }\n")
	cell(realGo, `import "math/bits"`, "bits.Len(16)", "other 7 5")
}
