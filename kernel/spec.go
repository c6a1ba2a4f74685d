package kernel

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

// DisplayName is the kernel's name as JupyterLab shows it.
const DisplayName = "Go (pnlab)"

const specFile = "kernel.json"

// spec returns the kernelspec that runs GoNB with these tools and further flags.
func (t tools) spec(flags ...string) ([]byte, error) {
	// Jupyter expands $NAME in the values of env, and reads $$ as a dollar.
	literal := strings.NewReplacer("$", "$$").Replace
	path := slices.DeleteFunc([]string{t.shim, t.gopls}, func(dir string) bool { return dir == "" })
	return json.MarshalIndent(map[string]any{
		"argv":           append([]string{filepath.Join(t.gonb, "gonb"), "--kernel", "{connection_file}"}, flags...),
		"display_name":   DisplayName,
		"language":       "go",
		"interrupt_mode": "message", // By signal, a cell would be interrupted twice.
		"env": map[string]string{
			"PATH":            literal(strings.Join(path, ":")) + ":${PATH}",
			"GOFLAGS":         goFlags,
			"GOWORK":          "",
			"PNLAB_GO":        literal(t.goExe),
			"PNLAB_GOIMPORTS": literal(filepath.Join(t.gonb, "goimports")),
			"PNLAB_SOURCE":    literal(t.source),
		},
	}, "", " ")
}

// specDir returns the kernelspec's directory within a Jupyter data directory.
func specDir(data string) string { return filepath.Join(data, "kernels", Name) }

func (t tools) writeSpec(data string, flags ...string) error {
	spec, err := t.spec(flags...)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(specDir(data), 0o777); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(specDir(data), specFile), spec, 0o666)
}
