package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/pnlab/pnlab/pnlib"
	"github.com/pnlab/pnlab/pnlib/batch"
)

type studyCmd struct {
	Study   string   `arg:"" help:"The study, a TOML file."`
	Options []string `arg:"" optional:"" sep:"none" name:"sbatch-options" help:"With --slurm, and after --: options for sbatch."`
	Out     string   `placeholder:"RESULT.npz" help:"Save the result here, and keep the replicates beside it; by default the study's name with .npz."`
	Table   string   `placeholder:"FILE" help:"Write the table to this .csv, .html or .txt file."`
	Plot    string   `placeholder:"FILE" help:"Draw the result in this .svg, .png or .pdf file."`
	Slurm   bool     `xor:"action" help:"Submit what is missing as a Slurm job array."`
	Jobs    *int     `placeholder:"K" help:"With --slurm: share the replicates among this many jobs; at first 50."`
	Status  bool     `xor:"action" help:"Say how far the study is."`
	Merge   bool     `xor:"action" help:"Save the result from the finished replicates, and compute none."`
}

// Validate is called by the parser of the command line.
func (c *studyCmd) Validate() error {
	switch {
	case !c.Slurm && (c.Jobs != nil || len(c.Options) > 0):
		return errors.New("--jobs, and anything after the study's file, need --slurm")
	case c.Jobs != nil && *c.Jobs < 1:
		return fmt.Errorf("--jobs is %d, but must be 1 or more", *c.Jobs)
	case len(c.Options) > 0 && !strings.HasPrefix(c.Options[0], "-"):
		return fmt.Errorf("%q is no option for sbatch; name one study, and put options after --", c.Options[0])
	case (c.Slurm || c.Status) && (c.Plot != "" || c.Table != ""):
		return errors.New("--plot and --table need the result; give them with --merge")
	}
	return cmp.Or(checkExtension("--plot", c.Plot, figureExtensions...), checkExtension("--table", c.Table, ".csv", ".html", ".txt"))
}

func (c *studyCmd) Run(ctx context.Context, command *kong.Context) error {
	c.Out = cmp.Or(c.Out, strings.TrimSuffix(c.Study, filepath.Ext(c.Study))+".npz")
	b, err := batch.Open(c.Study, c.Out)
	if err != nil {
		return err
	}
	if c.Status {
		status, err := b.Status(ctx)
		if err == nil {
			_, err = fmt.Fprint(command.Stdout, status)
		}
		return err
	}
	if err := checkOutputs([]string{c.Study}, []string{c.Out, c.Table, c.Plot}); err != nil {
		return err
	}
	if c.Slurm {
		program, err := os.Executable()
		if err != nil {
			return err
		}
		return b.Submit(ctx, command.Stdout, batch.Array{Program: program, Jobs: *cmp.Or(c.Jobs, new(0)), Options: c.Options})
	}
	if !c.Merge {
		if err := b.Compute(ctx, command.Stderr); err != nil {
			return err
		}
	}
	result, err := b.Merge()
	if err != nil {
		return err
	}
	return c.report(result, command)
}

func (c *studyCmd) report(result pnlib.StudyResult, command *kong.Context) error {
	summary, err := result.Summary()
	if err != nil {
		return err
	}
	table, err := result.Table()
	if err == nil && c.Table != "" {
		err = table.Save(c.Table)
	}
	if c.Plot != "" {
		err = errors.Join(err, result.Plot().Save(c.Plot))
	}
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(command.Stdout, "%v\n\nComputed with the kernels %s, and saved in %s.\n", result, strings.Join(summary.Kernels, " and "), c.Out)
	return err
}

// studyShareCmd is what each job of an array runs.
type studyShareCmd struct {
	Dir  string `arg:""`
	Job  int    `arg:""`
	Jobs int    `arg:""`
}

func (c *studyShareCmd) Run(ctx context.Context, command *kong.Context) error {
	return batch.ComputeShare(ctx, command.Stderr, c.Dir, c.Job, c.Jobs)
}
