package inverse

import (
	"context"
	"errors"
	"math"

	"github.com/pnlab/pnlab/pnlib/internal/noise"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
)

// descent is what Levenberg–Marquardt carries from step to step.
type descent struct {
	tolerance, damping float64
	// early says that the mesh may yet change, so the last step is left until then.
	early bool
	// meshed is where the mesh was last adapted, and refined is the solution that this gave.
	meshed  *mode
	refined *solve.Solution
	// wary has the mesh adapted after every step, once steps have fitted its error.
	wary bool
	// checked is the accuracy at which the mesh's error was last held against the noise.
	checked float64
}

// descend is Levenberg–Marquardt, in the prior's metric. It stops when a step promises to lower the objective by
// less than tolerance. The open settings of the noise and the priors follow, until the steps are small.
func (m *mode) descend(ctx context.Context, tolerance float64) (*mode, error) {
	d := descent{tolerance: tolerance, early: !m.resolving && m.lone(), meshed: m}
	for i, settled, last := 0, 0, math.Inf(1); ; i++ {
		if m.linearised != m.solution || m.path != nil || m.jacobian.Rows != len(m.v) {
			if err := m.lineariseAhead(d.early && m.solution == d.refined); err != nil {
				return nil, err
			}
		}
		if settled < 2 && i < 40 {
			m.integrate(ctx, (i == 0 || settled > 0) && !m.climbing && !d.early && !m.stated())
		}
		sd := m.noiseOf(m.sigmas)
		step, f, fall, err := m.newton(ctx, m.scale, sd, 0)
		if err != nil {
			return nil, err
		}
		if m.factor, m.pending, m.pinned = f, nil, false; fall < 1 {
			settled++
		}
		switch {
		case len(m.terms) == 0: // the coordinates keep their prior
			return m, nil
		case fall < tolerance || d.early && fall < m.near():
			if d.damping == 0 && m.reach(step) <= maxReach {
				m.pending = step
			}
			return m, nil
		case m.bends() && fall < 0.05 && fall > 0.7*last: // what is left is within the steps' own slack
			return m, nil
		case i >= m.maxIterations || (m.climbing || m.unrolling && m.restarts) && i >= 12:
			return m, errIterations
		}
		last = fall
		next, undamped, err := d.advance(ctx, m, step, fall)
		switch {
		case errors.Is(err, errFold):
			m.pinned = true
			return m, nil
		case errors.Is(err, errStalled) && fall < 0.5+0.01*float64(len(sd)): // discretisation leaves the Jacobian slightly off
			return m, nil
		case err != nil:
			return next, err
		case next == m:
			continue
		}
		ending := undamped && fall < m.near()
		if ending {
			if next.solution = next.solution.WithErrorOf(m.solution); next.arrived(sd, tolerance) {
				next.linearised = next.solution
				return next, nil
			}
		}
		m = next
		change := make([]float64, len(m.v))
		vec.Sub(change, m.v, d.meshed.v)
		switch {
		case m.affine || m.reach(change) <= 0.3:
		case fall >= float64(len(sd)) && i%4 != 3 && !m.equations.Domain.Time && !d.wary: // the mesh hardly matters while a stationary problem's predictions are far off
		case m.regression != nil && (m.drafts() || i >= 10): // a march's meshes could take turns for ever
			m.accuracy.Unchecked = m.accuracy.Unchecked || !m.resolving
		case !ending && m.path == nil && (!m.climbing || d.refined == nil || d.wary): // the next levels get a mesh of their own
			m = d.remesh(ctx, m)
		}
	}
}

// advance damps Newton's step, which promises a fall, until it lowers the objective. It returns the mode itself if that has stalled, or has a new mesh.
func (d *descent) advance(ctx context.Context, m *mode, step []float64, fall float64) (next *mode, undamped bool, err error) {
	sd := m.noiseOf(m.sigmas)
	now := m.objective(m.v, m.residuals, m.scale, sd)
	for tries := 0; ; tries, d.damping = tries+1, max(1, 5*d.damping) {
		promised := fall
		if d.damping > 0 {
			if step, _, promised, err = m.newton(ctx, m.scale, sd, d.damping); err != nil {
				return nil, false, err
			}
		}
		// Steps fail however short if the mesh's error exceeds the noise, for the Jacobian then errs too.
		if coarse := m.solution; d.early && !m.climbing && tries > 0 && promised < fall/20 && m.accuracy.Relative != d.checked {
			m.tighten(ctx)
			if d.checked = m.accuracy.Relative; m.solution != coarse {
				d.damping = 25
				return m, false, nil
			}
		}
		if promised < d.tolerance/10 || tries == 30 {
			return m, false, errStalled
		}
		if m.reach(step) > maxReach {
			continue
		}
		if m.bends() {
			var share float64
			next, share, err = m.shortOfFold(ctx, step)
			promised *= share * (2 - share)
		} else {
			vec.Add(step, step, m.v)
			next, err = m.moved(ctx, step)
		}
		if ctx.Err() != nil {
			return nil, false, ctx.Err()
		} else if errors.Is(err, errFold) {
			return m, false, err
		} else if err != nil {
			continue
		}
		gain := (now - m.objective(next.v, next.residuals, m.scale, sd) + vec.Dot(m.bias, next.v) - vec.Dot(m.bias, m.v)) / promised
		if undamped = d.damping == 0; gain > 0.6 {
			d.damping = math.Floor(d.damping / 5)
		}
		if gain > 0.05 {
			return next, undamped, nil
		}
	}
}

// remesh adapts the mesh to a mode. If the steps since the last mesh only fitted its error, it returns to their start, on the new mesh.
func (d *descent) remesh(ctx context.Context, m *mode) *mode {
	// Beside the end of a branch the finer solve may fail, which would leave no error bar.
	if finer, err := m.solution.Refine(ctx, m.passing()); err == nil && (m.branchCount == 1 || !m.bends() || vec.Finite(m.terms.errors(finer)...)) {
		m.solution, m.bias, d.refined = finer, nil, finer
	}
	if sd := m.noiseOf(m.sigmas); d.early {
		after := m.objective(m.v, m.terms.residuals(m.functions()), m.scale, sd)
		if after > m.objective(d.meshed.v, d.meshed.residuals, m.scale, sd)+float64(len(sd)) {
			if back, err := m.moved(ctx, d.meshed.v); err == nil && m.objective(back.v, back.residuals, m.scale, sd) < after {
				m, d.wary, d.damping = back, true, 5*max(1, d.damping)
			}
		}
	}
	d.meshed = m
	return m
}

// lineariseAhead also solves for the error bar if the mesh is likely to be the last, since neither keeps two cores busy.
func (m *mode) lineariseAhead(likely bool) (err error) {
	if !likely || m.climbing || m.equations.Domain.Time || m.equations.Domain.Dim() == 1 || par.Workers() == 1 {
		return m.linearise()
	}
	solution := m.solution
	par.For(2, func(_, task int) {
		if task == 0 {
			err = m.linearise()
		} else {
			solution.Finer()
		}
	})
	return err
}

// lone reports whether the search for a function has no other mode to compare this one with.
func (m *mode) lone() bool {
	return m.blocks.functional() && m.scattered() == nil && m.branchCount == 1
}

// near returns the fall of the objective within which a step is a small part of a wide posterior. The Jacobian and the
// solver's error bar may then outlast it, which matters where solves are slow.
func (m *mode) near() float64 {
	if m.equations.Domain.Dim() == 1 || m.path != nil || m.climbing {
		return 0
	}
	return 0.1 * (m.factor.freedom() - 10)
}

// arrived reports whether a Jacobian from nearby still serves: by the exact gradient, which takes one adjoint solve, the
// mode is reached. An error in the Jacobian of a few percent would leave it that share of a deviation away in each direction.
func (m *mode) arrived(sd []float64, tolerance float64) bool {
	gradient := m.blocks.pull(m.v, m.terms.gradients(m.solution, dense.Of(1, len(sd), m.pulls(m.residuals, sd)))).Data
	if m.bias != nil {
		vec.Add(gradient, gradient, m.bias)
	}
	for i, s := range m.scale {
		gradient[i] -= m.v[i] / s / s
	}
	fall := m.factor.solve(gradient)
	return fall < max(tolerance, 0.04*0.04/2*m.factor.freedom())
}

// passing returns the accuracy for a mesh that the search passes through. Where solves
// are slow it follows the residuals, which spares work far from a mode and a further round at it.
func (m *mode) passing() solve.Options {
	if (m.blocks.functional() || m.equations.Domain.Dim() > 1) && !m.adapted {
		share := math.Inf(1)
		for k, t := range m.terms {
			if t.part >= 0 {
				share = min(share, max(m.sigmas[k], noise.Spread(t.of(m.residuals)))/t.variation())
			}
		}
		m.accuracy.Relative, m.accuracy.Derivatives = max(1e-5, min(m.negligible()*share/2, 5*coarse)), 0
		if m.climbing {
			m.accuracy.Relative, m.accuracy.Derivatives = min(10*m.accuracy.Relative, 0.03), rough
		} else if m.blocks.functional() && m.equations.Domain.Dim() > 1 {
			m.accuracy.Derivatives = 0.02
		}
	} else if m.accuracy.Derivatives == rough {
		m.accuracy.Derivatives = 0
	}
	o := m.accuracy
	o.Unchecked = true
	return o
}

// tolerance returns the fall of the objective at which a mode counts as found.
func (m *mode) tolerance() float64 { return 1e-3 * max(1, float64(min(len(m.v), m.terms.rows()))/30) }

// maxReach bounds a step, in prior standard deviations, so that it stays where the equations are tame.
const maxReach = 2

// reach returns the largest change of a coordinate, in prior standard deviations. A linear model needs no bound.
func (m *mode) reach(step []float64) (largest float64) {
	for i := 0; i < len(step) && !m.affine; i++ {
		largest = max(largest, math.Abs(step[i]/m.scale[i])/max(1, math.Abs(m.v[i]/m.scale[i])/2))
	}
	return largest
}
