package laplace

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/model/likelihood"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// quadratic is a quadratic model of Φ, and solves Newton's equations in the
// cheapest way. It iterates until that has cost as much as a factorisation.
type quadratic struct {
	system
	factoriser factoriser
	problem    Problem
	at         []float64 // where it was assembled
	observed   bool
	constant   bool // the form holds a linear likelihood, and never changes

	factored Factor   // of this matrix or an earlier one, or nil
	exact    bool     // factored is of this very matrix
	twoLevel operator // the preconditioner while there is no factor; nil until needed
	spent    float64  // on iterations since the last factorisation
	// squareRoot is Gauss–Newton's factor once the normal equations have proved too ill-conditioned.
	squareRoot     Cholesky
	illConditioned bool

	// rounding is the expected squared norm of the rounding in the residuals, in units of σ.
	rounding float64
}

func newQuadratic(s *space.Space, o Options) *quadratic {
	m := &quadratic{system: system{form: o.Form}, constant: o.Form != nil, factoriser: factoriser{sparse: o.Sparse}}
	if m.form == nil {
		m.form = s.NewForm()
	}
	return m
}

// assemble moves the model to ξ. Step is the pending Newton step, or nil.
func (m *quadratic) assemble(p Problem, xi []float64, observed bool, step []float64) point {
	observed = observed && !p.Likelihood.Linear() && !m.illConditioned
	h := likelihood.Hessian{Form: m.form, GaussNewton: true, Curvature: observed}
	if observed && step != nil {
		h.Step = p.Theta(step)
	}
	if m.constant {
		h = likelihood.Hessian{}
	}
	at := p.evaluate(xi, h)
	m.constant = p.Likelihood.Linear()
	m.system, m.problem, m.at, m.observed, m.exact, m.twoLevel = p.system(m.form), p, xi, observed, false, nil
	const epsilon = 0x1p-50
	c := p.Likelihood.Space.Expand(dense.Column(p.Theta(xi))).Data
	m.rounding = (m.form.Magnitude(c) + p.Likelihood.Squares()) * (epsilon / p.Sigma) * (epsilon / p.Sigma)
	return at
}

// solve returns H⁻¹b, to a relative tolerance. It fails with errIndefinite if an observed Hessian is.
func (m *quadratic) solve(ctx context.Context, b []float64, tolerance float64) ([]float64, error) {
	if !m.exact {
		x, err := m.iterate(ctx, b, tolerance)
		switch {
		case x != nil:
			return x, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case m.observed && errors.Is(err, errIndefinite):
			return nil, err
		}
		if err := m.factor(ctx); err != nil {
			return nil, err
		}
	}
	return Solve(m.factored, b), nil
}

// iterate tries conjugate gradients, and returns nil if they fail or are not worth it.
func (m *quadratic) iterate(ctx context.Context, b []float64, tolerance float64) (x []float64, err error) {
	if m.illConditioned || m.form.Space().Axes() < 2 {
		return nil, nil
	}
	_, work := m.factoriser.plan(m.system)
	each, preconditioner := m.form.Work()+40000, m.twoLevel
	if m.factored != nil {
		each, preconditioner = each+work.solve, inverseOf(m.factored)
	}
	// Building a preconditioner pays only if several solves can follow.
	limit := int((work.factor - m.spent) / each)
	if each > 1e8 && !m.constant {
		limit = min(limit, int(work.factor/each/4)) // several more solves will follow
	}
	if limit < 8 || limit < 30 && preconditioner == nil {
		return nil, nil
	}
	if preconditioner == nil {
		if preconditioner, err = m.system.twoLevel(ctx, min(len(b)/4, max(400, int(math.Cbrt(work.factor/50))))); err != nil {
			return nil, err
		}
		m.twoLevel = preconditioner
	}
	run := conjugateGradients(ctx, m.apply, preconditioner, b, tolerance, limit)
	if m.spent += float64(run.steps) * each; run.flat != nil {
		return nil, errIndefinite
	}
	return run.x, nil
}

// factor makes the model exact. It fails with errIndefinite if an observed Hessian is.
func (m *quadratic) factor(ctx context.Context) (err error) {
	m.factored, m.exact, m.spent = nil, false, 0
	if !m.illConditioned {
		m.factored, err = m.factoriser.factor(ctx, m.system)
		if m.exact = err == nil; !errors.Is(err, errRounding) && (m.observed || !errors.Is(err, errIndefinite)) {
			return err
		}
		if n := len(m.scale); n > DenseLimit {
			return fmt.Errorf("%w, and its %d unknowns are too many for a square root: lower the level until there are at most %d, or raise sigma",
				errRounding, n, DenseLimit)
		}
		if m.illConditioned = true; m.observed {
			m.assemble(m.problem, m.at, false, nil)
		}
	}
	if m.squareRoot, err = m.problem.squareRoot(ctx, m.at, m.system); err == nil {
		m.factored, m.exact = m.squareRoot, true
	}
	return err
}

// hessian assembles and factors the observed Hessian at a point near the mode.
// If that is indefinite it returns a direction without positive curvature.
func (m *quadratic) hessian(ctx context.Context, p Problem, at point, step []float64) (h Factor, flat []float64, err error) {
	if p.Likelihood.Linear() {
		if !m.exact {
			err = m.factor(ctx)
		}
		return m.factored, nil, err
	}
	if !p.ample() {
		m.assemble(p, at.xi, true, step)
	} else if !m.observed || !slices.Equal(m.at, at.xi) {
		m.assemble(p, at.xi, true, nil)
	}
	if err = m.factor(ctx); errors.Is(err, errIndefinite) {
		// Rounding can pass for a saddle. It shows in the Gauss–Newton part too.
		observed := m.system
		m.form = p.Likelihood.Space.NewForm()
		m.assemble(p, at.xi, false, nil)
		if err = m.factor(ctx); err == nil && !m.illConditioned {
			return nil, negativeCurvature(ctx, observed.apply, m.factored), errIndefinite
		}
	}
	if err == nil && m.illConditioned {
		return m.observe(ctx, p, at)
	}
	return m.factored, nil, err
}

// observe adds the curvature Σ r_i·∇²r_i/σ² to the square root. The
// multipliers r_i/σ² have a limit as σ → 0 but are lost to rounding on the way,
// so they are taken at the least σ that resolves them.
func (m *quadratic) observe(ctx context.Context, p Problem, at point) (Factor, []float64, error) {
	step, stiffness := Solve(m.squareRoot, at.gradient), 0.0
	for i := range m.squareRoot.L.Rows {
		stiffness = max(stiffness, m.squareRoot.L.At(i, i))
	}
	if excess := 1e3 * stiffness * math.Sqrt(m.rounding); excess > 1 {
		p.Sigma *= math.Sqrt(excess)
		noisier := newQuadratic(p.Likelihood.Space, Options{})
		noisier.illConditioned = true
		var err error
		if step, err = noisier.solve(ctx, noisier.assemble(p, at.xi, false, nil).gradient, 0); err != nil {
			return nil, nil, err
		}
	}
	vec.Scale(step, -1, step)
	return p.addCurvature(ctx, m.squareRoot, at.xi, step)
}
