package course

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func files(contents map[string]string) fstest.MapFS {
	course := fstest.MapFS{}
	for name, content := range contents {
		course[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return course
}

func TestUnpackKeepsEdits(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my course")
	unpack := func(course fstest.MapFS, wantOutdated ...string) {
		t.Helper()
		if outdated, err := Unpack(course, dir); err != nil || !slices.Equal(outdated, wantOutdated) {
			t.Fatalf("Unpack = %v, %v; want %v", outdated, err, wantOutdated)
		}
	}
	expect := func(name, want string) {
		t.Helper()
		if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	edit := func(name, content string) {
		t.Helper()
		if err := write(filepath.Join(dir, name), []byte(content)); err != nil {
			t.Fatal(err)
		}
	}

	first := files(map[string]string{"01.ipynb": "a1", "02.ipynb": "b1", "data/x.csv": "x", "a_test.go": "go"})
	unpack(first)
	expect("a_test.go", "")
	edit("01.ipynb", "mine")
	edit("03.ipynb", "mine too")
	if err := os.Remove(filepath.Join(dir, "data/x.csv")); err != nil {
		t.Fatal(err)
	}
	unpack(first)
	expect("data/x.csv", "x")

	second := files(map[string]string{"01.ipynb": "a2", "02.ipynb": "b2", "03.ipynb": "c2"})
	unpack(second, "01.ipynb", "03.ipynb")
	expect("01.ipynb", "mine")
	expect("02.ipynb", "b2")
	expect("03.ipynb", "mine too")
	if got, want := Unedited(second, dir), []string{filepath.Join(dir, "02.ipynb")}; !slices.Equal(got, want) {
		t.Errorf("Unedited = %v, want %v", got, want)
	}

	edit(manifest, "{damaged")
	unpack(first, "01.ipynb", "02.ipynb")
	expect("01.ipynb", "mine")
}

func TestNotebooksStartAtTheIndex(t *testing.T) {
	course := files(map[string]string{"02.ipynb": "", "00-index.ipynb": "", "01.ipynb": "", "solutions/01.ipynb": ""})
	want := []string{"00-index.ipynb", "01.ipynb", "02.ipynb", "solutions/01.ipynb"}
	if got := Notebooks(course); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLinks(t *testing.T) {
	const untouched = `<a href="https://example.org/a.ipynb"> <a class="x" href="#top"> &lt;a href="b.ipynb"&gt;`
	page, targets := relink(`<a href="../a%20b.ipynb#Part-2"> <a href="gone.csv"> ` + untouched)
	if want := `<a href="../a%20b.html#Part-2"> <a href="gone.csv"> ` + untouched; page != want {
		t.Errorf("got  %s\nwant %s", page, want)
	}
	err := checkLinks(files(map[string]string{"a b.html": ""}), map[string][]string{"solutions/01.ipynb": targets})
	if err == nil || !strings.Contains(err.Error(), "gone.csv") || strings.Contains(err.Error(), "a b") {
		t.Errorf("want only gone.csv reported, got %v", err)
	}
}
