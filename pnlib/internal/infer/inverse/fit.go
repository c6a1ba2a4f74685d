// Package inverse infers the inputs θ of equations, and so their states, from noisy readings:
//
//	p(θ | y) ∝ p(θ) ∫ p(y | u, θ) p(u | θ, equations) du.
//
// The equations are solved, never fitted, so they are no evidence about θ. Noisy values of an operator L[u] are
// readings of one more input, the source f of L[u] = f. With no inputs and no readings, a fit is a solve.
package inverse

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/infer/regression"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/noise"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/prior"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
)

// Problem is a set of equations with priors and data.
type Problem struct {
	// System lacks its Inputs, which are the Unknowns.
	System   solve.Problem
	Unknowns []prior.Unknown
	// Operator, unless nil, adds the equation Operator = f for an unknown source f, whose prior is Source.
	// Its amplitude is always inferred.
	Operator *expr.Expr
	Source   prior.Series
	// Data's groups have a zero Sigma if it is to be inferred.
	Data  model.Data
	Noise noise.Model
	// Options steer the solver. Its accuracy is chosen if there are data.
	Options solve.Options
}

// Result is a posterior, with what was found on the way.
type Result struct {
	*posterior.Mixture
	// Data have the Sigma and the Weight that were used, and Parts says more of each group.
	Data  model.Data
	Parts []Part
	// Fields describes the prior of each unknown function, the source last.
	Fields []Field
	// Dimension counts the coordinates of θ, or else the solution's coefficients.
	Dimension int
	// Cells counts the solver's, and Degree is the highest on any.
	Cells, Degree int
	// Notes are remarks for the user.
	Notes []string
}

// Part is what a fit found out about one group of the data.
type Part struct {
	// DegreesOfFreedom counts those that the fit took from its residuals.
	DegreesOfFreedom float64
	// Outliers lists the rows that were left out of the fit as wrong.
	Outliers []int `json:",omitempty"`
	// Varying says that σ was found to vary, and Understated that a stated σ was too small for the residuals.
	Varying, Understated bool
	// Refined says that the source's stated level was too coarse for these rows, and was raised.
	Refined bool `json:",omitempty"`
}

// Field holds the settings of an unknown function's prior.
type Field struct {
	Name                  string
	Degree                int
	Levels                []int
	Amplitude, Smoothness float64
	// Inferred says that some of them came from the data.
	Inferred bool
}

// setup is a problem in the form that its modes share.
type setup struct {
	equations solve.Problem
	terms     terms
	noise     noise.Model
	closure
	// operator is L, rightSide what it equals, and source the number of that block, if there is one.
	operator, rightSide *expr.Expr
	source              int
	// regression holds what the rows of L say about the source, or is nil.
	regression *regression.Fit
	// affine says that the predictions are affine in the coordinates.
	affine        bool
	maxIterations int
	started       bool // the user gave a start
	// probes are points spread over the domain.
	probes [][]float64
	notes  []string
}

var (
	errUndefined  = errors.New("an observed expression or its derivative is not finite at the solution")
	errStalled    = errors.New("no step brings the predictions nearer to the readings: check the equations, the priors and sigma")
	errIterations = errors.New("the search for the unknowns did not converge within the iteration limit: check the equations and the priors, or allow for outliers with Student noise")
	errNullSpace  = errors.New("the equations determine the solution for some values of the unknowns and not for others")
)

// coarse is the accuracy, relative to a state's variation, at which modes are looked for.
const coarse = 2e-3

// rough is the relative error in the derivatives that will do far from a mode.
const rough = 0.1

// fair is that which will do for a variance.
const fair = 0.03

// Fit returns the posterior. If its mixture is Bare, the Source can correct it.
func Fit(ctx context.Context, p Problem) (*Result, error) {
	s, direct := newSetup(p)
	start, err := s.prepare(ctx, p, vec.Pick(p.Data, direct))
	if err != nil {
		return nil, err
	}
	modes, err := start.modes(ctx)
	if err != nil {
		return nil, err
	}
	r := &Result{Mixture: newMixture(modes), Data: slices.Clone(p.Data), Parts: make([]Part, len(p.Data))}
	r.describe(ctx, leader(modes), direct)
	return r, nil
}

// newSetup sorts the data. It returns the places of the groups that observe the source.
func newSetup(p Problem) (s *setup, direct []int) {
	s = &setup{equations: p.System, noise: p.Noise, operator: p.Operator, source: -1, maxIterations: cmp.Or(p.Options.MaxIterations, 200)}
	for i, g := range p.Data {
		if p.Operator != nil && g.Ends == nil && expr.Sub(g.Of, p.Operator).IsZero() {
			direct = append(direct, i)
		} else {
			s.terms = s.terms.with(g, i)
		}
	}
	if len(p.Data) > 0 {
		s.probes = halton(p.System.Domain, 64*p.System.Domain.Dim())
	}
	return s, direct
}

// prepare returns the centre of the prior, unsolved.
func (s *setup) prepare(ctx context.Context, p Problem, rows model.Data) (*mode, error) {
	m, region := &mode{setup: s, accuracy: p.Options}, p.System.Domain
	if len(p.Data) == 0 {
		return m, nil
	}
	m.accuracy.Accuracy, m.accuracy.Relative, m.accuracy.MaxIterations, m.accuracy.Open = 0, coarse, 0, true
	for _, u := range p.Unknowns {
		if u.Scalar != nil {
			m.blocks = append(m.blocks, block{Name: u.Name, Scalar: u.Scalar})
		} else {
			m.blocks = append(m.blocks, newFunction(u.Name, region.Lo, region.Hi, *u.Series, s.terms.rows()))
		}
	}
	if m.blocks.truncated() {
		m.accuracy.Relative, m.accuracy.Derivatives = 5*coarse, rough
	}
	supplied, err := s.weighConditions()
	if err != nil {
		return nil, err
	}
	if p.Operator != nil {
		unseen, err := s.weighDesign(ctx, rows)
		if err != nil {
			return nil, err
		}
		source, err := s.newSource(ctx, p.Source, rows)
		if err != nil {
			return nil, err
		}
		m.blocks = slices.Concat(m.blocks, []block{source}, unseen)
		if s.regression != nil { // u is usually known about as well as the source's largest coefficients are
			m.accuracy.Relative = max(1e-7, min(s.loosest(), s.negligible()*s.regression.Noise()/vec.RMS(source.law.Mean)/math.Sqrt(float64(len(source.law.Mean)))*2))
			if len(p.Unknowns) == 0 {
				m.accuracy.Derivatives = fair
			}
			// Where solves are dear, a draft serves until the posterior's width is known.
			if region.Dim() > 1 {
				m.accuracy.Relative, m.accuracy.Derivatives, m.accuracy.Unchecked = s.loosest(), rough, true
			}
		}
	}
	m.blocks = append(m.blocks, supplied...)
	s.close()
	return m, nil
}

// reset puts the mode at the centre of its priors, with a first guess at the noise.
func (m *mode) reset() {
	m.linearised = nil
	m.v, m.scale, m.sigmas, m.weights = make([]float64, m.blocks.dim()), m.blocks.scale(), nil, nil
	for _, t := range m.terms {
		m.sigmas = append(m.sigmas, cmp.Or(t.Sigma, t.variation()/3))
		if t.Weight == nil {
			t.Weight = slices.Repeat([]float64{1}, len(t.Y))
		}
		m.weights = append(m.weights, t.Weight...)
	}
	m.affine = m.isAffine()
}

func (m *mode) isAffine() bool {
	all := slices.Clone(m.equations.Equations)
	for _, c := range m.equations.Conditions {
		all = append(all, c.Residual)
	}
	for _, t := range m.terms {
		all = append(all, t.Of)
	}
	return !slices.ContainsFunc(all, func(e *expr.Expr) bool { return !posterior.Linear(e) }) && !slices.ContainsFunc(m.blocks, func(b block) bool {
		return b.Scalar != nil && *b.Scalar != prior.New(prior.Normal, b.Scalar.A, b.Scalar.B)
	})
}

const travelling = "An unknown function has fine detail, or disagrees with another condition at a corner, and that travels. " +
	"The solver does not resolve it all: its error widens the error bars, and may show in the residuals."

// describe fills in the result from the heaviest mode.
func (r *Result) describe(ctx context.Context, m *mode, direct []int) {
	cells, coefficients, degree := m.solution.Size()
	r.Cells, r.Degree, r.Dimension = cells, degree, cmp.Or(len(m.wholeMode()), coefficients)
	r.Notes = slices.Concat(m.notes, m.undetermined(ctx))
	if m.unresolved {
		r.Notes = append(r.Notes, travelling)
	}
	for k, i := range direct {
		f := m.regression
		r.Data[i] = f.Data[k]
		r.Parts[i] = Part{min(f.DegreesOfFreedom+m.greensFreedom, float64(len(f.Data[k].Y))), f.Outliers[k], f.Varying, f.Understated, f.Refined}
	}
	leverages := m.leverages()
	for k, t := range m.terms {
		if t.part < 0 {
			continue
		}
		r.Data[t.part].Sigma, r.Parts[t.part].DegreesOfFreedom = m.sigmas[k], vec.Sum(t.of(leverages))
		for _, row := range slices.Sorted(slices.Values(m.outliers)) {
			if row -= t.first; row >= 0 && row < len(t.Y) {
				r.Parts[t.part].Outliers = append(r.Parts[t.part].Outliers, row)
			}
		}
		if m.varying && t.Sigma == 0 {
			weights := slices.Clone(t.of(m.weights))
			for _, row := range r.Parts[t.part].Outliers {
				weights[row] = noise.Median(t.of(m.weights))
			}
			r.Data[t.part].Weight, r.Parts[t.part].Varying = weights, true
		}
	}
	for i, b := range m.blocks {
		if b.Series != nil {
			r.Fields = append(r.Fields, Field{b.Name, b.Degree, b.full(), b.Series.Amplitude, b.Series.Smoothness,
				b.Series.OpenAmplitude || b.Series.OpenSmoothness || b.Series.OpenLevels})
		} else if f := m.regression; i == m.source {
			r.Fields, r.Dimension = append(r.Fields, Field{b.Name, b.Degree, f.Levels, f.Amplitude, f.Smoothness, true}), r.Dimension-b.law.Extra.Cols
		}
	}
}
