package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/alecthomas/kong"

	"github.com/pnlab/pnlab/pnlib"
)

type solveCmd struct {
	Problem  string   `arg:"" help:"The problem, a TOML file. An operator is taken to equal 0."`
	Accuracy *float64 `placeholder:"E" help:"The root-mean-square error that is wanted; by default a small share of the solution's size."`
	resultFlags
}

// Validate is called by the parser of the command line.
func (c *solveCmd) Validate() error {
	if c.Accuracy != nil && !(*c.Accuracy > 0 && *c.Accuracy <= math.MaxFloat64) {
		return fmt.Errorf("--accuracy is %v, but must be positive and finite", *c.Accuracy)
	}
	return c.validate()
}

func (c *solveCmd) Run(ctx context.Context, command *kong.Context) error {
	var (
		done     job
		solution pnlib.Posterior
		r        report
	)
	solving, stop := context.WithCancel(ctx)
	defer stop()
	err := c.run(ctx, c.Problem, nil, nil, func(j job) error {
		accuracy := 0.0
		if c.Accuracy != nil {
			accuracy = *c.Accuracy
		}
		// The points are read meanwhile, and a fault in them stops the solve.
		j.Solver.Context = solving
		solution = j.Solution(accuracy)
		read := make(chan error, 1)
		go func() {
			reserveStack(-1)
			err := j.readPoints(c.At)
			if read <- err; err != nil {
				stop()
			}
		}()
		go func() {}() // the newest goroutine waits in a slot that other threads are slow to steal from
		summary, err := solution.Summary()
		if err = cmp.Or(<-read, err); err != nil {
			return err
		}
		done = j
		r.Estimates, err = solution.Estimates(j.observed, j.at...)
		r.Dimension, r.Notes, r.Kernels, r.SolveSeconds = summary.Dimension, summary.Notes, summary.Kernels, time.Since(j.began).Seconds()
		return err
	})
	if err != nil {
		return err
	}
	if err := c.write(solution); err != nil {
		return err
	}
	return c.print(command.Stdout, r, func() string {
		return fmt.Sprintf("%v\nSolved in %.3g s.\n%s", solution, r.SolveSeconds, done.table(r.Estimates, "solution", "error sd"))
	})
}
