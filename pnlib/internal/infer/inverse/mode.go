package inverse

import (
	"context"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
)

// mode is a point on one branch of solutions, with the model linearised there. The search moves it to a mode.
type mode struct {
	*setup
	blocks   blocks
	v        []float64
	solution *solve.Solution
	// whole is the mode in all levels, once the blocks are known to leave out none that matter.
	whole []float64
	// path, unless nil, stands in for the solution while an ODE's optima are looked for.
	path *solve.Path
	// branch numbers the solution that the mode started from, among branchCount.
	branch, branchCount int
	// folding says that the equations may have several solutions, so that branches can end.
	folding bool
	// outlying says that the branch ends short of the prior's centre, where others exist.
	outlying bool
	// crossing lets the steps pass folds, and crossed says that they may have, so that the branch is not known.
	crossing, crossed bool
	// lag is how far the steps have lowered the log density in u, and pinned says that a fold has stopped them.
	lag    float64
	pinned bool
	// accuracy is what the mesh was refined to, and adapted says that this followed the posterior's width.
	accuracy solve.Options
	adapted  bool
	// unresolved says that a jump which no mesh resolves adds much to the noise.
	unresolved bool
	// climbing says that the search is yet to take in finer levels, so the mesh may be rough.
	climbing bool
	// pending is the step that a descent stopped short of, if the linearised model is to be trusted that far.
	pending []float64
	// bias, unless nil, is what a finer mesh adds to the gradient of the log likelihood. With it a descent ends at that mesh's mode.
	bias []float64
	// shared says that the mode is part of a posterior, and must not change.
	shared bool
	// restarts says that functions start elsewhere too: the search from the prior's centre has failed or is in doubt, or would begin out of phase.
	restarts bool
	// resolving says that the search has settled on this mode.
	resolving bool

	// Reading i has the variance (sigmas[term]/weights[i])² + errors[i]². A weight of 0 leaves it out.
	sigmas, weights, errors []float64
	outliers                []int
	varying                 bool // the weights follow a σ that varies
	held                    bool // the open settings stay as they are
	unrolling               bool // only the earliest readings count, and each σ stays as it is

	// response is the posterior's width in the states, as a share of their variation.
	response float64
	// greensFreedom is the degrees of freedom that the source spends on the Green's functions.
	greensFreedom float64

	// scale holds the prior deviations of v.
	scale     []float64
	residuals []float64
	jacobian  dense.Matrix // of the predictions in v
	factor    *factor
	// linearised is the solution that the Jacobian was taken at.
	linearised *solve.Solution

	// ranges holds, for each open σ, the interval of log σ that has posterior mass.
	ranges [][2]float64
	// steps holds, for each open setting, the spacing that resolved its posterior last.
	steps []float64
	// logEvidence is that of the linearised model. occam is its part from the outliers, and from integrating the open series priors.
	logEvidence, occam float64
}

func (m *mode) clone() *mode {
	c := *m
	c.shared = false
	c.blocks, c.v, c.sigmas, c.weights, c.ranges = slices.Clone(m.blocks), slices.Clone(m.v), slices.Clone(m.sigmas), slices.Clone(m.weights), slices.Clone(m.ranges)
	for i, b := range c.blocks {
		if b.Series != nil {
			c.blocks[i].Series = new(*b.Series)
		}
	}
	return &c
}

// functions returns each unknown: the states, then the inputs.
func (m *mode) functions() []*expr.Expr {
	return slices.Concat(m.solution.States(), m.blocks.functions(m.v, m.equations.Domain.Dim()))
}

// system returns the equations with this mode's inputs.
func (m *mode) system() *solve.Problem {
	p := m.equations
	p.Inputs = m.blocks.inputs()
	return &p
}

// restart solves afresh at the mode's v, from a start that may be nil.
func (m *mode) restart(ctx context.Context, start []*expr.Expr) (*solve.Solution, error) {
	o, theta := m.accuracy, m.blocks.theta(m.v)
	o.Start, o.First = start, true
	null := 0
	for null < len(m.blocks) && m.blocks[len(m.blocks)-1-null].Name == "" {
		null++
	}
	solutions, err := solve.Solve(ctx, m.system(), theta[:len(theta)-null], o)
	switch {
	case err != nil:
		return nil, err
	case solutions[0].Open() != null:
		return nil, errNullSpace
	case null > 0:
		return solutions[0].At(ctx, theta)
	}
	return solutions[0], nil
}

// moved returns the mode at another v, on the same mesh if that can be done. It is not linearised.
func (m *mode) moved(ctx context.Context, v []float64) (*mode, error) {
	next := *m
	if next.v, next.shared = v, false; m.path != nil {
		return &next, next.trace()
	}
	// A linear equation keeps its factors, and the last steps keep the error bar.
	if m.resolving && m.drafts() {
		if next.solution = m.solution.Near(ctx, m.blocks.theta(v)); next.solution != nil {
			next.residuals = m.terms.residuals(next.functions())
			return &next, nil
		}
	}
	var err error
	if next.solution, err = m.solution.At(ctx, m.blocks.theta(v)); err != nil && ctx.Err() == nil && m.equations.Domain.Time {
		// An initial-value problem has one branch, which a fresh mesh may reach.
		next.solution, err = next.restart(ctx, nil)
	}
	if err != nil {
		return nil, err
	}
	next.residuals = m.terms.residuals(next.functions())
	if !vec.Finite(next.residuals...) {
		return nil, errUndefined
	}
	return &next, nil
}

// linearise computes the residuals and their Jacobian.
func (m *mode) linearise() error {
	if m.path == nil { // a path gives both at each move
		m.residuals, m.jacobian = m.terms.residuals(m.functions()), dense.New(len(m.v), 0)
	}
	if m.linearised = m.solution; m.path == nil && len(m.terms) > 0 {
		m.jacobian = m.blocks.pull(m.v, m.terms.jacobian(m.solution))
	}
	if !vec.Finite(m.residuals...) || !vec.Finite(m.jacobian.Data...) {
		return errUndefined
	}
	return nil
}

// noiseOf returns each reading's noise under the given σ of each term. It is infinite for a reading that is left out.
func (m *mode) noiseOf(sigmas []float64) []float64 {
	sd := make([]float64, len(m.weights))
	for k, t := range m.terms {
		for i := t.first; i < t.first+len(t.Y); i++ {
			if sd[i] = sigmas[k] / m.weights[i]; m.errors != nil {
				sd[i] = math.Hypot(sd[i], m.errors[i])
			}
		}
	}
	return sd
}

// standardised returns r/sd for the readings that are in use, and the sum of their log sd.
func standardised(r, sd []float64) (z []float64, logSD float64) {
	for i, s := range sd {
		if !math.IsInf(s, 1) {
			z, logSD = append(z, r[i]/s), logSD+math.Log(s)
		}
	}
	return z, logSD
}

// objective returns minus the log of the prior times the likelihood, less the prior's constant.
func (m *mode) objective(v, residuals, scale, sd []float64) float64 {
	z, logSD := standardised(residuals, sd)
	whitened := make([]float64, len(v))
	vec.Div(whitened, v, scale)
	return m.noise.Loss(z, 1) + logSD + vec.Dot(whitened, whitened)/2
}

// pulls returns the derivative of the log likelihood in each prediction.
func (m *mode) pulls(residuals, sd []float64) []float64 {
	pulls, information := make([]float64, len(sd)), m.noise.Information()
	for i, s := range sd {
		pulls[i] = information * m.noise.Working(residuals[i]/s) / s
	}
	return pulls
}

// newton returns the step of Fisher scoring, which is Gauss–Newton's for Gaussian noise, with the prior's precision
// raised by the factor 1 + damping. It also returns the step's factor, and the fall in the objective that it predicts.
func (m *mode) newton(ctx context.Context, scale, sd []float64, damping float64) (step []float64, f *factor, fall float64, err error) {
	scoring, pulls := make([]float64, len(sd)), m.pulls(m.residuals, sd)
	vec.Scale(scoring, 1/math.Sqrt(m.noise.Information()), sd)
	if nu := m.noise.Student; nu != 0 {
		// A reading far out in the tail says next to nothing. Its full information would narrow the Gaussian, and stall the steps.
		// That goes by the mode's own σ, since under another the step would move the residuals.
		for i, z := range m.standardResiduals() {
			if z*z > 12+nu {
				scoring[i] = sd[i] * math.Sqrt((nu+z*z)/(nu+1))
			}
		}
	}
	if f, err = m.factorFor(ctx, scale, scoring); err == nil && damping > 0 {
		narrower := make([]float64, len(scale))
		vec.Scale(narrower, 1/math.Sqrt(1+damping), scale)
		f, err = f.factor(ctx, narrower, scoring)
	}
	if err != nil {
		return nil, nil, 0, err
	}
	step = make([]float64, len(scale))
	for i, s := range scale {
		if step[i] = -m.v[i] / s / s; len(sd) > 0 {
			step[i] += vec.Dot(m.jacobian.Row(i), pulls)
		}
	}
	if m.bias != nil {
		vec.Add(step, step, m.bias)
	}
	return step, f, f.solve(step), nil
}

// evidence returns the log evidence of the linearised model under other deviations of the prior and the noise.
func (m *mode) evidence(ctx context.Context, scale, sd []float64) float64 {
	bias := m.bias
	m.bias = nil
	step, f, _, err := m.newton(ctx, scale, sd, 0)
	m.bias = bias
	if err != nil {
		return math.Inf(-1)
	}
	if m.pinned { // at most so much of the step is possible
		vec.Scale(step, 0.5, step)
	}
	// The objective is evaluated after the step: its predicted fall would cancel when σ is tiny.
	after := m.after(step)
	vec.Add(step, step, m.v)
	return -m.objective(step, after, scale, sd) - f.logDet()/2
}

// after returns the linearised model's residuals after a step.
func (m *mode) after(step []float64) []float64 {
	residuals := slices.Clone(m.residuals)
	dense.SubProductT(dense.Column(residuals), m.jacobian, dense.Column(step))
	return residuals
}
