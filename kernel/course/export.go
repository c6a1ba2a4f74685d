package course

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/pnlab/pnlab/kernel"
)

const mathJaxFile = "mathjax.js"

// Site says how to export a course as static HTML.
type Site struct {
	Dir      string    // where the pages go
	Execute  bool      // whether to run the notebooks, or show their saved outputs
	MathJax  string    // a script to copy into the site; if empty, pages load MathJax from the web
	Progress io.Writer // receives the name of each page
}

// Export writes a page for each notebook, and copies the course's other files.
// Notebooks run in a temporary copy. A link to a file that the site lacks is an error.
func (s Site) Export(ctx context.Context, r *kernel.Runner, course fs.FS) (err error) {
	notebooks := Notebooks(course)
	if len(notebooks) == 0 {
		return errors.New("the course has no notebooks")
	}
	work, err := os.MkdirTemp("", "pnlab-course-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()
	if _, err := Unpack(course, work); err != nil {
		return err
	}
	if err := s.copyAssets(course); err != nil {
		return err
	}
	links := map[string][]string{}
	for i, name := range notebooks {
		fmt.Fprintf(s.Progress, "[%d/%d] %s\n", i+1, len(notebooks), pageName(name))
		page, err := s.render(ctx, r, work, name)
		if err != nil {
			return err
		}
		page, links[name] = relink(page)
		if err := write(filepath.Join(s.Dir, pageName(name)), []byte(page)); err != nil {
			return err
		}
		if i == 0 {
			if err := write(filepath.Join(s.Dir, "index.html"), []byte(page)); err != nil {
				return err
			}
		}
	}
	return checkLinks(os.DirFS(s.Dir), links)
}

func (s Site) copyAssets(course fs.FS) error {
	if s.MathJax != "" {
		script, err := os.ReadFile(s.MathJax)
		if err != nil {
			return err
		}
		if err := write(filepath.Join(s.Dir, mathJaxFile), script); err != nil {
			return err
		}
	}
	return walk(course, func(name string, content []byte) error {
		if path.Ext(name) == ".ipynb" {
			return nil
		}
		return write(filepath.Join(s.Dir, name), content)
	})
}

func (s Site) render(ctx context.Context, r *kernel.Runner, work, name string) (string, error) {
	file := filepath.Join(work, name)
	n, err := kernel.ReadNotebook(file)
	if s.Execute {
		n, err = r.Execute(ctx, file)
	}
	if err != nil {
		return "", err
	}
	if len(n.Cells) > 0 && n.Metadata != nil {
		firstLine, _, _ := strings.Cut(n.Cells[0].Text(), "\n")
		if title, isHeading := strings.CutPrefix(firstLine, "# "); isHeading {
			n.Metadata["title"] = title
		}
	}
	if err := n.Write(file); err != nil {
		return "", err
	}
	script := ""
	if s.MathJax != "" {
		script = strings.Repeat("../", strings.Count(name, "/")) + mathJaxFile
	}
	return r.HTML(ctx, file, script)
}

func pageName(notebook string) string { return strings.TrimSuffix(notebook, ".ipynb") + ".html" }
