package pnlib

import (
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestEverySourceIsInTheFingerprint(t *testing.T) {
	const files = `{{$dir := .Dir}}{{range .GoFiles}}{{$dir}}/{{.}}|{{end}}{{range .SFiles}}{{$dir}}/{{.}}|{{end}}{{range .HFiles}}{{$dir}}/{{.}}|{{end}}`
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", files).Output()
	if err != nil {
		t.Fatal(err)
	}
	here, _ := filepath.Abs(".")
	found := 0
	for path := range strings.SplitSeq(string(listing), "|") {
		if name, ours := strings.CutPrefix(strings.TrimSpace(path), here+"/"); ours {
			found++
			if _, err := fs.Stat(sources, name); err != nil {
				t.Errorf("an edit to %s would leave stale results in the cache: extend the pattern in fingerprint.go", name)
			}
		}
	}
	if found == 0 {
		t.Error("no source was listed")
	}
}
