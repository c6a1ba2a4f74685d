package main

import "testing"

func TestImportLibrary(t *testing.T) {
	const added = `; import "` + library + `"`
	for _, c := range []struct{ name, rest, insert string }{
		{"no imports", "\n\nfunc main() {}\n", added},
		{"other imports", "\nimport \"fmt\"\n", added},
		{"under another name", "\nimport pn \"" + library + "\"\n", added},
		{"already imported", "\nimport \"" + library + "\"\n", ""},
		{"name taken", "\nimport pnlib \"fmt\"\n", ""},
		{"syntax error", "\nimport (\n", ""},
	} {
		got := string(importLibrary([]byte("package main" + c.rest)))
		if want := "package main" + c.insert + c.rest; got != want {
			t.Errorf("%s: got %q, want %q", c.name, got, want)
		}
	}
}
