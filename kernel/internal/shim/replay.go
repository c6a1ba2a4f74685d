package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Half of a cell's "go build" is spent in finding that its hundreds of dependencies have not changed. So the
// shim records the compiler's and the linker's commands, and runs just those again while only main.go changes.
// If they fail, as they do for a mistake or a new import, the go command builds the cell and is recorded anew.
const (
	recorder  = "pnlab-record" // the shim's name as the go command's -toolexec
	recordDir = ".record"
	cellFile  = "main.go"
)

// A call is one recorded run of a tool.
type call struct {
	Args, Env []string
	Stamp     string // of all else that the build depended on
}

// stamp identifies what a build depends on besides the cell's text. It is false
// for a cell whose build may depend on more than it can see.
func stamp(cell []byte, source string) (string, bool) {
	mod, err := os.ReadFile("go.mod")
	_, replaced, _ := strings.Cut(string(mod), "=>")
	target, rest, _ := strings.Cut(replaced, "\n")
	if err != nil || strings.Trim(target, ` "`) != source || strings.Contains(rest, "=>") || !plainCell(cell) {
		return "", false
	}
	entries, err := os.ReadDir(".")
	if err != nil || os.Getenv("GOWORK") != "" || slices.ContainsFunc(entries, altersBuild) {
		return "", false
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q", mod, goSettings())
	err = filepath.WalkDir(filepath.Join(source, "pnlib"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		_, err = fmt.Fprintf(hash, "%q %s", path, version(path))
		return err
	})
	return fmt.Sprintf("%x", hash.Sum(nil)), err == nil
}

// plainCell reports whether a cell has no directive, and imports nothing for which the go command has rules of its own.
func plainCell(cell []byte) bool {
	file, err := parser.ParseFile(token.NewFileSet(), "", cell, parser.ImportsOnly)
	if err != nil || bytes.Contains(cell, []byte("//go:")) {
		return false
	}
	for _, spec := range file.Imports {
		path := importPath(spec)
		local := strings.HasPrefix(path, "gonb_") || strings.HasPrefix(path, module)
		if path == "C" || strings.Contains(path, "internal") || strings.HasPrefix(path, "vendor/") || local && path != library {
			return false
		}
	}
	return true
}

// altersBuild reports whether a file beside the cell is a workspace or a further source.
func altersBuild(entry fs.DirEntry) bool {
	name := entry.Name()
	return name == "go.work" || name == "vendor" || name != cellFile && slices.Contains([]string{".go", ".s", ".syso"}, filepath.Ext(name))
}

// goSettings returns the part of the environment that Go's tools read.
func goSettings() []string {
	return slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return !strings.HasPrefix(setting, "GO") && !strings.HasPrefix(setting, "CGO_") || strings.HasPrefix(setting, "GONB_")
	})
}

// version changes whenever the file does.
func version(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

// buildCell makes the program out from the cell.
func buildCell(out string) error {
	args := []string{"build", "-o", out}
	cell, err := os.ReadFile(cellFile)
	now, ok := stamp(cell, os.Getenv("PNLAB_SOURCE"))
	if err != nil || !ok {
		return become("PNLAB_GO", args)
	}
	if replay(now, cell, out) == nil {
		return nil
	}
	if err := errors.Join(os.RemoveAll(recordDir), os.Mkdir(recordDir, 0o777), os.Setenv("PNLAB_STAMP", now)); err != nil {
		return err
	}
	return become("PNLAB_GO", append(args, "-toolexec="+recorder))
}

func replay(stamp string, cell []byte, out string) error {
	last := filepath.Join(recordDir, "last")
	state := func() []byte { return fmt.Appendf(nil, "%s %s %s", stamp, version(out), cell) }
	if built, err := os.ReadFile(last); err == nil && bytes.Equal(built, state()) {
		return nil
	}
	for _, tool := range []string{"compile", "link"} {
		var c call
		text, err := os.ReadFile(filepath.Join(recordDir, tool))
		if err := errors.Join(err, json.Unmarshal(text, &c)); err != nil {
			return err
		}
		if c.Stamp != stamp {
			return errors.New("the record is out of date")
		}
		cmd := exec.Command(c.Args[0], c.Args[1:]...)
		cmd.Env = append(os.Environ(), c.Env...)
		if err := cmd.Run(); err != nil {
			return err
		}
	}
	if err := os.Rename(filepath.Join(recordDir, "a.out"), out); err != nil {
		return err
	}
	return os.WriteFile(last, state(), 0o666)
}

// record runs a tool for the go command, and keeps the call if it compiles or links the cell.
func record(args []string) error {
	tool, config := filepath.Base(args[0]), slices.Index(args, "-importcfg")+1
	if config > 0 && (tool == "link" || tool == "compile" && strings.Contains(strings.Join(args, " "), " -p main ")) {
		_ = keep(tool, args, args[config]) // Without a record, the next cell is merely slower.
	}
	program, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	return execute(program, args[1:])
}

// keep saves a call, with the files in the go command's temporary directory moved to that of the record.
func keep(tool string, args []string, config string) error {
	dir := filepath.Join(os.Getenv("GONB_TMP_DIR"), recordDir)
	work := filepath.Dir(config)
	moved := strings.NewReplacer(filepath.Join(work, "exe"), dir, work, dir)
	c := call{Env: goSettings(), Stamp: os.Getenv("PNLAB_STAMP")}
	for i, arg := range args {
		// With this build's id, the go command would take a later cell's program for this one's.
		// With none, macOS would refuse to start the program.
		if strings.HasPrefix(arg, "-buildid=") {
			arg = "-buildid=replayed"
		} else if i > 0 && args[i-1] == "-buildid" {
			arg = "replayed"
		}
		c.Args = append(c.Args, moved.Replace(arg))
	}
	if tool == "link" {
		c.Args[len(c.Args)-1] = filepath.Join(dir, "_pkg_.a") // The go command may have taken it from its cache.
		if err := keepPackages(dir, config, moved); err != nil {
			return err
		}
	}
	text, err := json.Marshal(c)
	return errors.Join(err, os.WriteFile(filepath.Join(dir, tool), text, 0o666))
}

// keepPackages saves the linker's list of packages, and offers the compiler all of them, so that later cells may import any.
func keepPackages(dir, config string, moved *strings.Replacer) error {
	text, err := os.ReadFile(config)
	if err != nil {
		return err
	}
	all := moved.Replace(string(text))
	var packages strings.Builder
	for line := range strings.Lines(all) {
		if strings.HasPrefix(line, "packagefile ") {
			packages.WriteString(line)
		}
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, filepath.Base(config)), []byte(all), 0o666),
		os.WriteFile(filepath.Join(dir, "importcfg"), []byte(packages.String()), 0o666),
	)
}
