// Shim stands in for go and goimports on the kernel's PATH, and then hands over
// to the real program.
//
// GoNB runs goimports, "go get" and "go build" for every cell, in a module that
// it makes with "go mod init". Left alone, the first searches the module cache
// for pnlib and the second asks the proxy about every dependency. The shim
// knows both answers, so a cell is quicker and needs no network. It also
// spares the third its search for changed dependencies.
//
// The kernelspec names the real programs in PNLAB_GO and PNLAB_GOIMPORTS, and
// the directory of pnlib's module in PNLAB_SOURCE.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

const (
	module  = "github.com/pnlab/pnlab"
	library = module + "/pnlib"
)

func main() {
	run := goCommand
	switch filepath.Base(os.Args[0]) {
	case "goimports":
		run = goimports
	case recorder:
		run = record
	}
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintf(os.Stderr, "pnlab: %v; run \"pnlab doctor\"\n", err)
		os.Exit(1)
	}
}

// become replaces this process by the program that the environment variable names.
func become(variable string, args []string) error {
	return fmt.Errorf("%s: %w", variable, execute(os.Getenv(variable), args))
}

// execute replaces this process by a program, and so returns only an error.
func execute(program string, args []string) error {
	err := syscall.Exec(program, append([]string{program}, args...), os.Environ())
	return fmt.Errorf("cannot start %q: %w", program, err)
}

// inCellModule reports whether the working directory is where GoNB builds cells.
func inCellModule() bool {
	here, err := os.Stat(".")
	if err != nil {
		return false
	}
	cells, err := os.Stat(os.Getenv("GONB_TMP_DIR"))
	return err == nil && os.SameFile(here, cells)
}
