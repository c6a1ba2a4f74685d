package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// online is a file whose presence says that the user has fetched a module in this notebook.
const online = ".online"

func goCommand(args []string) error {
	if len(args) == 0 || !inCellModule() {
		return become("PNLAB_GO", args)
	}
	var err error
	switch {
	case len(args) == 3 && args[0] == "mod" && args[1] == "init":
		return initModule(args[2], os.Getenv("PNLAB_SOURCE"))
	case slices.Equal(args, []string{"get"}), slices.Equal(args, []string{"get", "-t"}):
		return nil // GoNB's own: go.mod already lists what cells need.
	case args[0] == "get":
		err = os.WriteFile(online, nil, 0o666)
	case isOnline():
		// Other packages of the fetched module may need further modules.
		err = os.Setenv("GOFLAGS", "-mod=mod "+os.Getenv("GOFLAGS"))
	default:
		err = os.Setenv("GOPROXY", "off")
	}
	if err != nil {
		return err
	}
	if args[0] == "build" && os.Getenv("GOGC") == "" {
		// The go command and the linker are too short-lived to gain by collecting often.
		if err := os.Setenv("GOGC", "800"); err != nil {
			return err
		}
	}
	if len(args) == 3 && args[0] == "build" && args[1] == "-o" {
		return buildCell(args[2])
	}
	return become("PNLAB_GO", args)
}

func isOnline() bool {
	_, err := os.Stat(online)
	return err == nil
}

// initModule makes a module that requires pnlib from source, and pins all else as source does.
func initModule(name, source string) error {
	mod, err := os.ReadFile(filepath.Join(source, "go.mod"))
	if err != nil {
		return err
	}
	sum, err := os.ReadFile(filepath.Join(source, "go.sum"))
	if err != nil {
		return err
	}
	mod = bytes.Replace(mod, []byte("module "+module), []byte("module "+name), 1)
	mod = fmt.Appendf(mod, "\nrequire %[1]s v0.0.0\n\nreplace %[1]s => %[2]q\n", module, source)
	// gopls completes from the packages that the module imports, even before a cell has imported them.
	hint := fmt.Appendf(nil, "package completion\n\nimport _ %q\n", library)
	return errors.Join(
		os.RemoveAll(online),
		os.WriteFile("go.mod", mod, 0o666),
		os.WriteFile("go.sum", sum, 0o666),
		os.MkdirAll("completion", 0o777),
		os.WriteFile(filepath.Join("completion", "completion.go"), hint, 0o666),
	)
}
