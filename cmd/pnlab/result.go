package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/pnlab/pnlab/pnlib"
	"github.com/pnlab/pnlab/pnlib/problem"
)

// resultFlags are the flags that fit and solve share.
type resultFlags struct {
	At      string `placeholder:"POINTS.csv" help:"Report the result at these points."`
	JSON    bool   `name:"json" help:"Print one JSON object in place of the tables."`
	NoCache bool   `help:"Neither read nor write the cache of results."`
	Plot    string `placeholder:"FILE" help:"Draw the result in this .svg, .png or .pdf file."`
	Grid    string `placeholder:"FILE" help:"Write the mean, sd and band on a grid to this .csv, .npz or .vtk file."`
	Save    string `placeholder:"FILE" help:"Save the result in this file, for pnlib or numpy.load."`
}

// result is a posterior or a sample.
type result interface {
	Estimates(observed []string, coordinates ...[]float64) (pnlib.Estimates, error)
	Plot(truth ...pnlib.Function) pnlib.Figure
	Save(path string) error
	SaveGrid(path string, nodes ...int) error
}

// job is a problem with the points to report.
type job struct {
	problem.Problem
	at       [][]float64
	observed []string
	began    time.Time
}

// report holds the keys that --json prints for both commands. docs/command-line.md describes them.
type report struct {
	pnlib.Estimates
	Dimension    int      `json:"dimension"`
	Notes        []string `json:"notes,omitempty"`
	SolveSeconds float64  `json:"solve_seconds"`
	Kernels      string   `json:"kernels"`
}

func (f *resultFlags) validate() error {
	return errors.Join(checkExtension("--plot", f.Plot, figureExtensions...), checkExtension("--grid", f.Grid, ".csv", ".npz", ".vtk"))
}

// readPoints reads those to report, if a file is named.
func (j *job) readPoints(path string) (err error) {
	if path != "" {
		j.at, j.observed, err = j.ReadTargets(path)
	}
	return err
}

// run reads a problem, checks the outputs against the inputs, and computes until it is done or interrupted.
func (f *resultFlags) run(ctx context.Context, path string, inputs, outputs []string, compute func(job) error) error {
	if f.NoCache {
		if err := os.Setenv("PNLAB_CACHE", "off"); err != nil {
			return err
		}
	}
	work := func() (err error) {
		j := job{began: time.Now()}
		reserveStack(-1)
		if j.Problem, err = problem.Read(path); err != nil {
			return err
		}
		j.Solver.Context = ctx
		if err = checkOutputs(slices.Concat(inputs, j.Files, []string{path, f.At}), append(outputs, f.Plot, f.Grid, f.Save)); err != nil {
			return err
		}
		return compute(j)
	}
	// Reading and factoring do not watch the context, and leave nothing to tidy up.
	done := make(chan error, 1)
	go func() { done <- work() }()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return errors.New("interrupted; no file was written")
	}
	return err
}

// write makes the files that were asked for. One failure does not cost the others.
func (f *resultFlags) write(r result) (err error) {
	if f.Save != "" {
		err = r.Save(f.Save)
	}
	if f.Grid != "" {
		err = errors.Join(err, r.SaveGrid(f.Grid))
	}
	if f.Plot != "" {
		err = errors.Join(err, r.Plot().Save(f.Plot))
	}
	return err
}

// print writes the object as JSON, or else the text.
func (f *resultFlags) print(stdout io.Writer, object any, text func() string) error {
	if f.JSON {
		return json.NewEncoder(stdout).Encode(object)
	}
	_, err := io.WriteString(stdout, text())
	return err
}

// inFull is a number that a table prints with all its digits.
type inFull float64

func (c inFull) String() string { return strconv.FormatFloat(float64(c), 'g', -1, 64) }

// rounded keeps four digits, or as many as reach the leading digit of the standard deviation.
func rounded(value, sd float64) inFull {
	digits := 4.0
	if needed := math.Floor(math.Log10(math.Abs(value))) - math.Floor(math.Log10(sd)) + 1; needed > digits {
		digits = min(needed, 15)
	}
	short, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', int(digits), 64), 64)
	return inFull(short)
}

// table lists the values at the points: those of each mode if there are several, and the whole law's unless it is one Gaussian.
func (j job) table(e pnlib.Estimates, value, spread string) string {
	if j.at == nil {
		return ""
	}
	t := pnlib.Table{Title: "At the points", Columns: j.Equation.Domain.Axes()}
	if j.observed != nil {
		t.Columns = append(t.Columns, "observed")
	}
	var columns, spreads [][]float64 // a column is rounded to its spread, if it has one
	for k, mode := range e.Modes {
		label := ""
		if len(e.Modes) > 1 {
			label = fmt.Sprint(" ", k+1)
		}
		t.Columns, columns = append(t.Columns, value+label, spread+label), append(columns, mode.MAP, mode.LaplaceSD)
		spreads = append(spreads, mode.LaplaceSD, nil)
	}
	if len(e.Modes) == 1 && !slices.Equal(e.Mean, e.MAP) {
		t.Columns, columns = append(t.Columns, "mean", "sd", "2.5%", "97.5%"), append(columns, e.Mean, e.SD, e.Lower, e.Upper)
		spreads = append(spreads, e.SD, nil, e.SD, e.SD)
	}
	for i := range e.Mean {
		var row []any
		for _, axis := range j.at {
			row = append(row, inFull(axis[i]))
		}
		if j.observed != nil {
			row = append(row, j.observed[i])
		}
		for k, column := range columns {
			if row = append(row, column[i]); spreads[k] != nil {
				row[len(row)-1] = rounded(column[i], spreads[k][i])
			}
		}
		t.Rows = append(t.Rows, row)
	}
	return "\n" + t.String() + "\n"
}
