package pnlib

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/mcmc"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/infer/seriesfit"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/store/cache"
	"github.com/pnlab/pnlab/pnlib/internal/store/saved"
	"github.com/pnlab/pnlab/pnlib/internal/view/display"
)

// Sampler steers the sampling of the exact posterior. The zero value needs no tuning.
type Sampler struct {
	// Draws is the total over four chains. Left out, it is 4,000.
	Draws int
	Seed  uint64
	// Method, left out, is the quickest that is exact for the posterior at hand. It applies to a prior with
	// a stated Amplitude. Other posteriors have one sampler, and their Diagnostics say that it ran instead.
	Method Method
	// Step is the β of PCN, at most 1. Left out, it is adapted to accept a quarter of the proposals.
	Step float64
	// Context, if given, can cancel the work. Left out, it is the Solver's.
	Context context.Context
}

// Method names a way to sample: Independence, NUTS or PCN.
type Method = mcmc.Method

const (
	// Independence is Metropolis–Hastings with the Laplace approximation as its proposal.
	// It is the quickest, and it fails when that approximation is poor.
	Independence = mcmc.Independence
	// NUTS is the no-U-turn sampler in Laplace-whitened coordinates, with jumps between modes.
	NUTS = mcmc.NUTS
	// PCN is the preconditioned Crank–Nicolson random walk. It is for teaching: it slows as the data grow.
	PCN = mcmc.PCN
	// Direct is what Diagnostics reports for independent draws from a Gaussian. It cannot be asked for.
	Direct = mcmc.Direct
)

// MaxDraws is the most draws in a sample.
const MaxDraws = 10_000_000

// maxSampleSize bounds draws × dimension. It is 1.6 GB.
const maxSampleSize = 200_000_000

const defaultDraws = 4000

// Sample holds draws of the unknowns, from the exact posterior, the Laplace approximation
// or the prior. If its chains did not mix, all results are a *MixingError,
// but Diagnostics and PlotTrace still work.
type Sample struct {
	subject
	drawn lazy[*drawn]
}

func newSample(home lazy[*setting], draws lazy[*drawn]) Sample {
	s := Sample{subject{home: home}, draws}
	s.law = then(s.get, func(d *drawn) (query, error) { return d.query(), nil })
	return s
}

// The laws that a sample may be from.
const (
	posteriorLaw = "posterior"
	laplaceLaw   = "Laplace approximation"
	priorLaw     = "prior"
)

// drawn is a computed sample.
type drawn struct {
	// Mixture holds the draws, with the modes of the fit.
	*posterior.Mixture
	setting *setting
	// fit is nil for draws from the prior.
	fit        *fitted
	prior      Prior
	record     saved.Sample
	potentials []float64 // Φ at each draw, or nil
	judged     lazy[Diagnostics]
	// key identifies the draws. It is lost unless they come from a fit that has one.
	key cache.Key
}

// Sample returns draws from the exact posterior, over all of its modes.
func (p Posterior) Sample(o Sampler) Sample {
	options := mcmc.Options{Draws: cmp.Or(o.Draws, defaultDraws), Seed: o.Seed, Method: o.Method, Step: o.Step}
	return p.sample(posteriorLaw, options, func(f *fitted, options mcmc.Options) (*posterior.Chains, error) {
		ctx := cmp.Or(o.Context, p.solver.context())
		if f.all == nil {
			return f.Source.Sample(ctx, options)
		}
		return f.all.SampleMode(ctx, *f.record.Only, options, f.query().variables(), posterior.MonitorPoints(f.setting.Domain))
	})
}

// Draws returns n independent draws from the Laplace approximation.
func (p Posterior) Draws(n int, seed uint64) Sample {
	return p.sample(laplaceLaw, mcmc.Options{Draws: n, Seed: seed}, func(f *fitted, _ mcmc.Options) (*posterior.Chains, error) {
		record := mcmc.Record{Method: Direct, Acceptance: 1, Thinning: 1, Modes: len(f.Components)}
		draws, err := f.Gaussian(n, seed), error(nil)
		if f.seriesMode() != nil { // these are made anew for each use, but a sample holds what it would save
			draws, err = posterior.Unpack(draws.Pack(), f.Source.UnpackDraws)
		}
		return &posterior.Chains{Record: record, Draws: draws}, cmp.Or(err, p.solver.context().Err())
	})
}

func (p Posterior) sample(law string, o mcmc.Options, run func(*fitted, mcmc.Options) (*posterior.Chains, error)) Sample {
	s := newSample(p.place, later(func() (*drawn, error) {
		if err := cmp.Or(o.Check(), checkDraws(o.Draws, 1)); err != nil {
			return nil, err
		}
		f, err := p.get()
		if err != nil {
			return nil, err
		}
		if err := checkDraws(o.Draws, max(1, f.record.Dimension)); err != nil {
			return nil, err
		}
		d := &drawn{setting: f.setting, fit: f, key: f.key.Values(law, o.Draws, o.Seed, o.Method, o.Step)}
		if file, ok := cache.Get(d.key); ok && d.decode(file, f.Source.UnpackDraws) == nil {
			return d, nil
		}
		if err := d.draw(law, o, func(o mcmc.Options) (*posterior.Chains, error) { return run(f, o) }); err != nil {
			return nil, err
		}
		d.record.Remember(d.key, d.Draws, d.potentials)
		return d, nil
	}))
	s.of, s.state = p.of, p.state
	return s
}

// PriorDraws returns n independent draws from the paper's prior on u, whose level and smoothness
// must be given. An amplitude that is left out is 1.
func (eq Equation) PriorDraws(prior Prior, n int, seed uint64) Sample {
	home := eq.setting()
	prior.Amplitude = cmp.Or(prior.Amplitude, 1)
	return newSample(home, then(home, func(s *setting) (*drawn, error) {
		parameters, err := prior.parameters()
		if err != nil {
			return nil, err
		}
		if math.IsNaN(parameters.Smoothness) {
			return nil, fmt.Errorf("the prior needs a Smoothness here, as there are no data to choose it from: try %v", float64(s.Dim()+1)/2)
		}
		m, err := prior.Space.model(s)
		if err == nil {
			err = m.CheckExact()
		}
		if err == nil {
			err = checkDraws(n, m.Space.Dim())
		}
		if err != nil {
			return nil, err
		}
		if splines, ok := m.Family.(model.Splines); ok {
			prior.Space.choice.Degree = splines.Degree
		}
		d := &drawn{setting: s, prior: prior, key: cache.NoKey}
		return d, d.draw(priorLaw, mcmc.Options{Draws: n, Seed: seed}, func(o mcmc.Options) (*posterior.Chains, error) {
			return seriesfit.PriorDraws(m, parameters, o)
		})
	}))
}

func checkDraws(draws, dimension int) error {
	if most := min(MaxDraws, maxSampleSize/dimension); draws < 1 || draws > most {
		return fmt.Errorf("%d draws cannot be made: from 1 to %d would fit (at most %d, and %d divided by the dimension of the space)",
			draws, most, MaxDraws, maxSampleSize)
	}
	return nil
}

func (d *drawn) draw(law string, o mcmc.Options, run func(mcmc.Options) (*posterior.Chains, error)) error {
	bar := display.NewProgress("Sampling the " + law)
	defer bar.Close()
	o.Progress = bar.Update
	start := time.Now()
	r, err := run(o)
	if err == nil {
		d.settle(r.Draws, r.Potentials, saved.Sample{Record: r.Record, Law: law, Seed: o.Seed, Seconds: time.Since(start).Seconds(), Kernels: vec.Kernels()})
	}
	return err
}

func (d *drawn) settle(draws posterior.Ensemble, potentials []float64, record saved.Sample) {
	d.Mixture, d.potentials, d.record = &posterior.Mixture{Draws: draws}, potentials, record
	if d.fit != nil {
		d.Mixture = d.fit.With(draws)
	}
	d.judged = later(func() (Diagnostics, error) { return d.diagnose(d.monitors()) })
}

func (d *drawn) query() query {
	return query{Mixture: d.Mixture, setting: d.setting, fit: d.fit, ctx: context.Background(), law: d.record.Law, chains: d}
}

// unchecked returns the draws, whether or not the chains mixed.
func (s Sample) unchecked() (*drawn, error) { return s.drawn.get("sample") }

// get returns draws that can be trusted.
func (s Sample) get() (*drawn, error) {
	d, err := s.unchecked()
	if err != nil || d.record.Law != posteriorLaw {
		return d, err
	}
	verdict, err := d.judged()
	if err = cmp.Or(err, verdict.Err()); err != nil {
		return nil, err
	}
	return d, nil
}

// Err computes the sample, and reports why that failed or why its chains cannot be trusted, or nil.
func (s Sample) Err() error {
	_, err := s.get()
	return err
}

// Len returns the number of draws.
func (s Sample) Len() (int, error) {
	return then(s.unchecked, func(d *drawn) (int, error) { return d.Draws.Len(), nil })()
}

// Of returns the sample of an expression in the unknowns, such as "u_x", "L[u]" or "u^3",
// which is evaluated exactly at each draw. A truth that is passed to it is still that of the unknown.
func (s Sample) Of(expression string) Sample {
	s.of = expression
	return s
}

// Draw returns one draw. They count from 0, chain after chain.
func (s Sample) Draw(i int) Function {
	return s.derive(fmt.Sprint("draw ", i), func(q query) (*expr.Expr, error) {
		if i < 0 || i >= q.Draws.Len() {
			return nil, fmt.Errorf("there is no draw %d: they are numbered from 0 to %d", i, q.Draws.Len()-1)
		}
		return q.of.Substitute(q.Draws.Function(i)...), nil
	})
}
