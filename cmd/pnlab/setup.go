package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/pnlab/pnlab"
	"github.com/pnlab/pnlab/kernel"
	"github.com/pnlab/pnlab/kernel/course"
)

func newLab() (*kernel.Lab, error) { return kernel.New(pnlab.Files, pnlab.Checkout(), os.Stderr) }

// shippedCourse returns the course that this program carries.
func shippedCourse() fs.FS {
	notebooks, _ := fs.Sub(pnlab.Files, "notebooks") // Sub fails only on a malformed name.
	return notebooks
}

type installCmd struct {
	Course       string `type:"path" env:"PNLAB_COURSE" placeholder:"DIR" help:"Your copy of the course (default: the checkout's notebooks, or else ~/pnlab-course)."`
	NoCompletion bool   `help:"Leave out gopls: a quicker set-up, but no completion in cells."`
}

func (c *installCmd) Run(ctx context.Context, lab *kernel.Lab) error {
	if err := lab.Install(ctx, !c.NoCompletion); err != nil {
		return err
	}
	if err := c.placeCourse(lab); err != nil {
		return err
	}
	// A checkout may also hold notebooks from elsewhere, whose outputs must stay untrusted.
	ours := slices.DeleteFunc(course.Unedited(shippedCourse(), c.Course), func(path string) bool {
		numbered, _ := filepath.Match("[0-9][0-9]-*", filepath.Base(path))
		return !numbered
	})
	if err := lab.Trust(ctx, ours); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "The kernel %q is ready, and the course is in %s\n", kernel.DisplayName, c.Course)
	return nil
}

// placeCourse settles c.Course and brings it up to date.
func (c *installCmd) placeCourse(lab *kernel.Lab) error {
	if c.Course == "" && lab.Checkout != "" {
		c.Course = filepath.Join(lab.Checkout, "notebooks")
		return nil
	}
	if c.Course == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return fmt.Errorf("%w; give --course", err)
		}
		c.Course = filepath.Join(home, "pnlab-course")
	}
	outdated, err := course.Unpack(shippedCourse(), c.Course)
	for _, name := range outdated {
		fmt.Fprintf(os.Stderr, "Kept your %s. To get this version's as well, rename yours and start again.\n", name)
	}
	return err
}

type labCmd struct {
	Install installCmd `embed:""`
	IP      string     `default:"127.0.0.1" help:"Address to listen on."`
	Options []string   `arg:"" optional:"" help:"Options for JupyterLab, after --, such as --no-browser or --port=9000."`
}

func (c *labCmd) Run(ctx context.Context, lab *kernel.Lab) error {
	if err := c.Install.Run(ctx, lab); err != nil {
		return err
	}
	first := ""
	if notebooks := course.Notebooks(shippedCourse()); len(notebooks) > 0 {
		first = notebooks[0]
	}
	return lab.Serve(ctx, c.Install.Course, first, c.IP, c.Options)
}

type doctorCmd struct{}

func (doctorCmd) Run(ctx context.Context, lab *kernel.Lab) error {
	lab.Progress = os.Stdout
	return lab.Doctor(ctx)
}

type uninstallCmd struct{}

func (uninstallCmd) Run(lab *kernel.Lab) error {
	if err := lab.Uninstall(); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "Removed the kernel and its tools. Notebooks and saved results are untouched.")
	if lab.Checkout != "" {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.Remove(self); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "Removed", self)
	return nil
}
