package inverse

import (
	"context"
	"errors"
	"math"

	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/infer/smc"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// walkers is the size of the population that samples a mode.
const walkers = 500

// few is the most unknowns that walkers explore quickly.
const few = 8

// population holds a mode's walkers. Their coordinates are whitened by its Gaussian or, if wide, by the law of its spreads.
type population struct {
	*smc.Population
	wide bool
}

// population returns the walkers of mode k, which are the same whatever budget suffices.
func (e *exact) population(ctx context.Context, k, budget int) (_ *population, err error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if p := e.populations[k]; p != nil {
		return p, nil
	}
	c, p := e.components[k], &population{}
	// A function's walkers are wanted only far from its Gaussian, where each coordinate takes some moves.
	if c.drawCost(len(c.v)) > 0 && budget < 4*walkers*len(c.v) {
		return nil, smc.ErrBudget
	}
	plan := smc.Plan{Cheap: c.affine || c.path() != nil, Dim: len(c.v), Walkers: walkers, Budget: budget, Seed: 1}
	if p.wide = c.ridged(ctx); p.wide {
		plan.Target = e.restrict(c, true, c.logDensity(ctx))
		p.Population, err = smc.Temper(ctx, plan)
	}
	// From a wide start they can miss a narrow mode, and then find too little mass.
	if wide := *p; !p.wide || errors.Is(err, smc.ErrLost) || err == nil && p.LogEvidence+c.occam < c.logEvidence-2 {
		p.wide, plan.Target = false, e.restrict(c, false, c.logDensity(ctx))
		if !plan.Cheap && len(c.v)*c.terms.rows() < 1<<17 {
			if q := c.newTaylor(ctx); q != nil {
				plan.Surrogate = e.restrict(c, false, c.density(q.predictions))
			}
		}
		p.Population, err = smc.Temper(ctx, plan)
		if wide.Population != nil && ctx.Err() == nil && (err != nil || p.LogEvidence < wide.LogEvidence+0.5) {
			*p, err = wide, nil
		}
	}
	if err != nil {
		return nil, err
	}
	if e.populations == nil {
		e.populations = map[int]*population{}
	}
	e.populations[k] = p
	return p, nil
}

// walkersFind reports whether the walkers settle quickly, and with about as much mass as a log evidence or more.
// Those that are slow to settle have missed the tails.
func (e *exact) walkersFind(ctx context.Context, logEvidence float64) bool {
	logs := make([]float64, len(e.components))
	for k, c := range e.components {
		p, err := e.population(ctx, k, c.budget()/10)
		if err != nil {
			return false
		}
		logs[k] = p.LogEvidence + c.occam
	}
	return logSumExp(logs) > logEvidence-0.1
}

// ridged reports whether the posterior of a few unknowns bends away from its Gaussian. Walkers that start from that would not reach
// the ends of such a ridge, so they start wide. Where solves are slow, that is only for a direction that the data leave open.
func (c *component) ridged(ctx context.Context) bool {
	if len(c.v) > few || c.factor.dual || vec.Sum(c.factor.shares()) < 0.25 && c.budget() < 80*walkers {
		return false
	}
	w := laplace.Normals(len(c.v), 0, 64, 5)
	logs := c.logDensity(ctx)(w)
	vec.Axpy(logs, 0.5, laplace.SquaredNorms(w), logs)
	return !(deviation(logs) < 2)
}

// spreads returns the deviations of a law that holds a ridge however it bends, as shares of the prior's. Its coordinates are
// independent, and several times as wide as the Gaussian's marginals. A vague prior itself would waste solves on wild equations.
func (m *mode) spreads() []float64 {
	spreads := m.factor.shares()
	for i, share := range spreads {
		spreads[i] = min(1, 5*math.Sqrt(share))
	}
	return spreads
}

// whitened turns the columns of coordinates in which that law is standard into those in which the mode's Gaussian is.
func (m *mode) whitened(u dense.Matrix) dense.Matrix {
	w, spreads := dense.New(u.Rows, u.Cols), m.spreads()
	for i := range w.Rows {
		for k := i; k < w.Rows; k++ {
			l := m.factor.l.At(k, i) * spreads[k]
			vec.Axpy(w.Row(i), l, u.Row(k), w.Row(i))
			vec.Affine(w.Row(i), 1, w.Row(i), -l*spreads[k]*m.v[k]/m.scale[k]) // the centre nears the prior's as the width does
		}
	}
	return w
}

// restrict returns a density in a population's coordinates, given that in the whitened ones. It vanishes beyond the mode's borders.
func (e *exact) restrict(c *component, wide bool, density smc.Target) smc.Target {
	borders := e.borders(c)
	return func(w dense.Matrix) []float64 {
		if wide {
			w = c.whitened(w)
		}
		logs := density(w)
		if wide {
			spreads := c.spreads()
			vec.Log(spreads, spreads)
			vec.Affine(logs, 1, logs, c.factor.logDet()/2+vec.Sum(spreads))
		}
		if borders != nil {
			v := c.shifted(w).T()
			for j := range logs {
				if borders.beyond(v.Row(j)) {
					logs[j] = math.Inf(-1)
				}
			}
		}
		return logs
	}
}
