package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/pnlab/pnlab/kernel"
	"github.com/pnlab/pnlab/kernel/course"
)

type runCmd struct {
	Notebooks []string `arg:"" type:"existingfile" name:"notebook" help:"Notebooks to execute. One that fails is left as it was."`
}

func (c *runCmd) Run(ctx context.Context, lab *kernel.Lab) error {
	runner, err := lab.NewRunner(ctx)
	if err != nil {
		return err
	}
	var errs []error
	for _, path := range c.Notebooks {
		if ctx.Err() == nil {
			errs = append(errs, runInPlace(ctx, runner, path))
		}
	}
	return errors.Join(append(errs, runner.Close())...)
}

func runInPlace(ctx context.Context, runner *kernel.Runner, path string) error {
	fmt.Fprintln(os.Stderr, "Running", path)
	before, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	n, err := runner.Execute(ctx, path)
	if err != nil {
		return err
	}
	if after, err := os.ReadFile(path); err != nil || !bytes.Equal(before, after) {
		return fmt.Errorf("%s changed while it ran, so its outputs were not saved: run it again", path)
	}
	var total, slowest time.Duration
	for _, cell := range n.Cells {
		total, slowest = total+cell.Elapsed, max(slowest, cell.Elapsed)
	}
	fmt.Fprintf(os.Stderr, "  %.1f s in all, %.1f s in the slowest cell\n", total.Seconds(), slowest.Seconds())
	if err := n.Write(path); err != nil {
		return err
	}
	return runner.Trust(ctx, path)
}

type exportCmd struct {
	Dir    string `arg:"" optional:"" default:"site" type:"path" help:"Where the pages go (default: site)."`
	Course string `type:"existingdir" placeholder:"DIR" help:"Notebooks to export in place of the course that pnlab carries."`
	NoRun  bool   `help:"Show the saved outputs and execute nothing."`
}

func (c *exportCmd) Run(ctx context.Context, lab *kernel.Lab) error {
	notebooks := shippedCourse()
	if c.Course != "" {
		notebooks = os.DirFS(c.Course)
	}
	mathJax, err := lab.MathJax(ctx)
	if errors.Is(err, kernel.ErrNoConda) {
		mathJax = ""
		fmt.Fprintf(os.Stderr, "The pages will load MathJax from the web, since %v.\n", err)
	} else if err != nil {
		return err
	}
	runner, err := lab.NewRunner(ctx)
	if err != nil {
		return err
	}
	site := course.Site{Dir: c.Dir, Execute: !c.NoRun, MathJax: mathJax, Progress: os.Stderr}
	if err := errors.Join(site.Export(ctx, runner, notebooks), runner.Close()); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Open %s/index.html\n", c.Dir)
	return nil
}
