package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/pnlab/pnlab/pnlib"
)

type fitCmd struct {
	Problem string `arg:"" help:"The problem, a TOML file."`
	Data    string `arg:"" help:"The data: a table with the coordinates and a column value."`
	resultFlags
	Laplace  bool   `help:"Report the Laplace approximation without correcting it, which is far quicker for a large unknown function."`
	Draws    *int   `placeholder:"D" help:"Sample the exact posterior, with this many draws over 4 chains."`
	Seed     uint64 `placeholder:"S" help:"The seed of the draws; by default 0."`
	DrawsOut string `placeholder:"DRAWS.csv" help:"Write the draws at the points, and those of the unknown numbers, to this file."`
	Propose  *int   `placeholder:"K" help:"Propose where to take the next K readings."`
}

// fitRun is a finished fit.
type fitRun struct {
	job
	post    pnlib.Posterior
	sample  pnlib.Sample
	verdict pnlib.Diagnostics
	next    pnlib.Proposal
	report  fitReport
}

// fitReport is the object that --json prints. docs/command-line.md describes it.
type fitReport struct {
	Observations int       `json:"observations"`
	Sigma        float64   `json:"sigma"`
	Sigmas       []float64 `json:"sigmas,omitempty"`
	Degree       int       `json:"degree,omitempty"`
	Level        any       `json:"level,omitempty"`
	Smoothness   float64   `json:"smoothness"`
	Amplitude    float64   `json:"amplitude"`
	Chosen       []string  `json:"chosen"`
	LogEvidence  float64   `json:"log_evidence"`
	Warnings     []string  `json:"warnings,omitempty"`
	report
	ReadSeconds float64         `json:"read_seconds"`
	FitSeconds  float64         `json:"fit_seconds"`
	Proposed    []proposedPlace `json:"proposed,omitempty"`
	*sampleReport
}

// proposedPlace is one of the places that come with --propose.
type proposedPlace struct {
	At   []float64 `json:"at"`
	Gain float64   `json:"gain"`
}

// sampleReport holds the keys that come with --draws.
type sampleReport struct {
	ESS     float64      `json:"ess"`
	RHat    float64      `json:"rhat"`
	Method  pnlib.Method `json:"method"`
	Seconds float64      `json:"sample_seconds"`
}

// Validate is called by the parser of the command line.
func (c *fitCmd) Validate() error {
	if c.Draws != nil && (*c.Draws < 1 || *c.Draws > pnlib.MaxDraws) {
		return fmt.Errorf("--draws is %d, but must be from 1 to %d", *c.Draws, pnlib.MaxDraws)
	}
	if c.Propose != nil && *c.Propose < 1 {
		return fmt.Errorf("--propose is %d, but must be at least 1", *c.Propose)
	}
	if c.DrawsOut != "" && c.Draws == nil {
		return errors.New("--draws-out needs --draws")
	}
	return c.validate()
}

func (c *fitCmd) Run(ctx context.Context, command *kong.Context) error {
	if info, err := os.Stat(c.Data); err == nil {
		expectLive(8 * info.Size()) // the rows, their sorted copies and the matrices
	}
	var run fitRun
	err := c.run(ctx, c.Problem, []string{c.Data}, []string{c.DrawsOut}, func(j job) error {
		if err := j.readPoints(c.At); err != nil {
			return err
		}
		run.job = j
		return c.compute(&run)
	})
	if err != nil {
		return err
	}
	if c.Draws == nil {
		err = c.write(run.post)
	} else if err = c.write(run.sample); c.DrawsOut != "" {
		err = errors.Join(err, run.sample.ExportOf(c.DrawsOut, run.observed, run.at...))
	}
	if err != nil {
		return err
	}
	if c.JSON {
		check, err := run.post.CheckResiduals()
		if err != nil {
			return err
		}
		if run.report.Warnings = check.Faults; !check.OK() {
			fmt.Fprintln(command.Stderr, "pnlab: warning:", check)
		}
	}
	return c.print(command.Stdout, run.report, run.text)
}

func (c *fitCmd) compute(run *fitRun) (err error) {
	hasNumbers := false
	for _, unknown := range run.Equation.Unknown {
		_, isNumber := unknown.(pnlib.Distribution)
		hasNumbers = hasNumbers || isNumber
	}
	if c.DrawsOut != "" && run.at == nil && !hasNumbers {
		return errors.New("--draws-out needs --draws and --at, as the problem has no unknown numbers")
	}
	r := &run.report
	data, start := run.ReadData(c.Data), time.Now()
	if r.Notes, err = data.Notes(); err != nil {
		return err
	}
	r.ReadSeconds, start = time.Since(start).Seconds(), time.Now()
	if run.post = run.Posterior(data); c.Laplace {
		run.post = run.post.Laplace()
	}
	summary, err := run.post.Summary()
	if err != nil {
		return err
	}
	r.describe(summary)
	// The summary's time leaves out setting up the basis, but after a cache hit it is an earlier run's.
	r.FitSeconds = min(summary.Seconds, time.Since(start).Seconds())
	if c.Propose != nil {
		if err := run.propose(*c.Propose); err != nil {
			return fmt.Errorf("--propose: %w", err)
		}
	}
	var final result = run.post
	if c.Draws != nil {
		if err := run.draw(pnlib.Sampler{Draws: *c.Draws, Seed: c.Seed}); err != nil {
			return err
		}
		final = run.sample
	}
	start = time.Now()
	if r.Estimates, err = final.Estimates(run.observed, run.at...); c.Draws == nil {
		r.FitSeconds += time.Since(start).Seconds()
	}
	r.SolveSeconds = time.Since(run.began).Seconds()
	return err
}

func (r *fitReport) describe(s pnlib.Summary) {
	r.Observations, r.Dimension, r.Degree, r.Kernels = s.N, s.Dimension, s.Degree, s.Kernels
	r.Sigma, r.Amplitude, r.Chosen = s.Sigma, s.Prior.Amplitude, append([]string{}, s.Chosen...)
	r.LogEvidence, r.Notes = s.LogEvidence, append(r.Notes, s.Notes...)
	if s.Prior.Smoothness != pnlib.Zero {
		r.Smoothness = s.Prior.Smoothness
	}
	if len(s.Sigmas) > 1 {
		r.Sigmas = s.Sigmas
	}
	if len(slices.Compact(slices.Clone(s.Level))) == 1 {
		r.Level = s.Level[0]
	} else if len(s.Level) > 0 {
		r.Level = s.Level
	}
}

func (run *fitRun) propose(count int) error {
	run.next = run.post.Propose(pnlib.Sensors{Count: count})
	x, err := run.next.Points()
	if err != nil {
		return err
	}
	for i, gain := range pnlib.Must(run.next.Gains()) {
		place := proposedPlace{Gain: gain}
		for _, axis := range x {
			place.At = append(place.At, axis[i])
		}
		run.report.Proposed = append(run.report.Proposed, place)
	}
	return nil
}

func (run *fitRun) draw(sampler pnlib.Sampler) (err error) {
	run.sample = run.post.Sample(sampler)
	at := run.at
	if run.observed != nil || len(run.Equation.Unknown) > 0 {
		at = nil // all the unknowns are judged, not u alone
	}
	if run.verdict, err = run.sample.Diagnostics(at...); err != nil {
		return err
	}
	v := run.verdict
	run.report.sampleReport = &sampleReport{ESS: v.ESS, RHat: v.RHat, Method: v.Method, Seconds: v.Seconds}
	return v.Err()
}

func (run *fitRun) text() string {
	r := run.report
	text := fmt.Sprintf("%v\nRead in %.3g s and fitted in %.3g s.\n%s", run.post, r.ReadSeconds, r.FitSeconds, run.table(r.Estimates, "MAP", "Laplace sd"))
	if r.Proposed != nil {
		text += fmt.Sprintf("\n%v\n", pnlib.Must(run.next.Table()))
	}
	if r.sampleReport != nil {
		text += fmt.Sprintf("\n%v\nSampled in %.3g s.\n", run.verdict, r.Seconds)
		if r.Parameters != nil {
			text += fmt.Sprintf("\n%v\n", pnlib.Must(run.sample.Params()))
		}
	}
	return text
}
