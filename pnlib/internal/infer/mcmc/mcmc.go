// Package mcmc draws from the exact posterior of a laplace.Problem, in four
// chains. Its results depend on the seed, and not on the number of threads.
package mcmc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/pnlab/pnlab/pnlib/internal/infer/diagnostics"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Chains is the number of chains.
const Chains = 4

// Method names a way to sample.
type Method string

// The methods. Auto picks Direct, Independence or NUTS.
const (
	Auto         Method = ""
	Direct       Method = "direct"
	Independence Method = "independence"
	NUTS         Method = "nuts"
	PCN          Method = "pcn"
	// SMC is reported by package smc's walkers, and cannot be asked for.
	SMC Method = "smc"
)

// Options steer Sample.
type Options struct {
	// Draws is the total over the chains, and must be positive.
	Draws  int
	Seed   uint64
	Method Method
	// Step is the β of PCN, in (0, 1]. Zero has it adapted during warm-up.
	Step float64
	// Monitors, if set, returns the quantities by which the caller will judge the
	// chains. Auto and NUTS then run until those pass too, if they can.
	Monitors func(theta dense.Matrix) []diagnostics.Quantity
	// Progress, if set, is called concurrently. The total grows when a run must be repeated.
	Progress func(done, total int)
}

// Record says how draws were made.
type Record struct {
	Method Method `json:"method"`
	// Asked is the method that was named, if the posterior has a sampler of its own.
	Asked Method `json:"asked,omitempty"`
	// Acceptance is the share of proposals taken or, for NUTS, their mean acceptance probability.
	Acceptance float64 `json:"acceptance"`
	// Thinning is the number of transitions from one kept draw to the next.
	Thinning int `json:"thinning"`
	// Step is the step size of NUTS or PCN.
	Step float64 `json:"step,omitempty"`
	// Undefined counts the proposals at which the operator had no finite value. All were rejected.
	Undefined int `json:"undefined"`
	// Divergences counts the trajectories of NUTS that lost their accuracy after warm-up.
	Divergences int `json:"divergences"`
	// Modes is the number of modes that hold mass, as far as they were found.
	Modes int `json:"modes"`
	// Warning, unless empty, is a reason to distrust the draws that R-hat may not show.
	Warning string `json:"doubt,omitempty"`
}

// Result holds draws.
type Result struct {
	Record
	// Theta has a column for each draw, chain after chain. See Span.
	Theta dense.Matrix
	// Potentials holds Φ at each draw. It is nil for Direct.
	Potentials []float64
}

// Span returns the columns of a chain. The first chains are longer by one if need be.
func Span(draws, chain int) (lo, hi int) {
	start := func(c int) int { return c*(draws/Chains) + min(c, draws%Chains) }
	return start(chain), start(chain + 1)
}

// Split cuts one value for each draw into chains.
func Split(values []float64) [][]float64 {
	chains := make([][]float64, Chains)
	for c := range chains {
		lo, hi := Span(len(values), c)
		chains[c] = values[lo:hi:hi]
	}
	return chains
}

// Even is Split with the chains cut to one length, as diagnostics need them.
func Even(values []float64) [][]float64 {
	chains := Split(values)
	for c := range chains {
		chains[c] = chains[c][:len(values)/Chains]
	}
	return chains
}

// Check returns an error if the method or its step cannot be used.
func (o Options) Check() error {
	switch {
	case o.Method != Auto && o.Method != Independence && o.Method != NUTS && o.Method != PCN:
		return fmt.Errorf("unknown method %q: leave it out, or use %q, %q or %q", o.Method, Independence, NUTS, PCN)
	case o.Step != 0 && o.Method != PCN:
		return fmt.Errorf("only the method %q takes a step", PCN)
	case !(o.Step >= 0 && o.Step <= 1):
		return fmt.Errorf("the step of pCN is %v, but must be above 0 and at most 1", o.Step)
	}
	return nil
}

// sampler is one call of Sample.
type sampler struct {
	laplace.Problem
	Options
	Result
	ctx         context.Context
	streams     uint64 // how many random streams have been handed out
	done, total atomic.Int64
}

// Sample draws from the posterior, given the Laplace approximations at its modes.
// It does not judge the chains: that is for package diagnostics, and for Record.Warning.
//
// Auto gives a linear problem independent draws. Otherwise it tries the Laplace approximations
// as proposals, and turns to NUTS if their importance weights show that they are not near enough.
func Sample(ctx context.Context, p laplace.Problem, modes []*laplace.Approximation, o Options) (*Result, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	if o.Method == Auto && p.Likelihood.Linear() {
		return Gaussian(ctx, p.Scale, modes[0], o)
	}
	s := &sampler{Problem: p, Options: o, ctx: ctx}
	s.Result.Theta, s.Result.Potentials = dense.Of(p.Dim(), o.Draws, vec.Room(p.Dim()*o.Draws)), make([]float64, o.Draws)
	q := newMixture(modes, 0.1) // the evidence is only an estimate, so no mode is starved
	if q[0].Unfinished {
		s.Warning = fmt.Sprintf("the posterior has at least %d modes, and the search was still finding more", len(q))
	}
	if err := s.resolved(q[0]); err != nil {
		return nil, err
	}
	switch o.Method {
	case PCN:
		s.crankNicolson(q)
	case Independence:
		s.independence(q, false)
	case NUTS:
		s.hamiltonian(q)
	default:
		if !s.independence(q, true) {
			s.hamiltonian(q)
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return &s.Result, nil
}

// resolved returns an error if rounding in Φ would decide which proposals are taken.
func (s *sampler) resolved(m component) error {
	if 0x1p-52*max(m.Objective, math.Sqrt(2*m.Objective*s.Likelihood.Squares())/s.Sigma) > 0.1 {
		return errors.New("the posterior is too narrow for its density to be evaluated in double precision: " +
			"raise sigma or, if the residuals are far above it, the level; or take draws from the Laplace approximation")
	}
	return nil
}

// reserve returns the first of count random streams that nothing else uses.
func (s *sampler) reserve(count int) uint64 {
	s.streams += uint64(count)
	return s.streams - uint64(count)
}

func (s *sampler) stream(number uint64) source { return newSource(s.Seed, number) }

// plan announces the steps that remain.
func (s *sampler) plan(steps int) { s.total.Store(s.done.Load() + int64(steps)) }

func (s *sampler) report(steps int) {
	if done := s.done.Add(int64(steps)); s.Progress != nil {
		s.Progress(int(done), int(max(done, s.total.Load())))
	}
}

func (s *sampler) stopped() bool { return s.ctx.Err() != nil }

// length is that of the longest chain.
func (s *sampler) length() int { return (s.Draws + Chains - 1) / Chains }

// keep stores ξ as draw i of a chain, if the chain is that long.
func (s *sampler) keep(chain, i int, xi []float64, phi float64) {
	if lo, hi := Span(s.Draws, chain); lo+i < hi {
		for k, v := range xi {
			s.Result.Theta.Set(k, lo+i, s.Scale[k]*v)
		}
		s.Result.Potentials[lo+i] = phi
	}
}
