package inverse

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/infer/regression"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
)

// negligible returns the solver's error that is aimed at, as a share of the posterior's deviation.
// The error bar joins that deviation in any case. In three dimensions each digit costs far more.
func (s *setup) negligible() float64 { return []float64{0.05, 0.1, 0.3}[s.equations.Domain.Dim()-1] }

// loosest bounds that error, as a share of a state's variation.
func (s *setup) loosest() float64 {
	if s.regression != nil {
		return []float64{0.01, 0.02, 0.08}[s.equations.Domain.Dim()-1]
	}
	return 5 * coarse
}

// widthDraws is the number of draws that show how wide a posterior is.
const widthDraws = 8

// adapt refines the mesh until the solver's error is negligible beside the states' response to some changes of θ (columns).
func (m *mode) adapt(ctx context.Context, changes dense.Matrix) error {
	for range 3 {
		tangent, wanted := m.solution.Tangent(changes), math.Inf(1)
		for k, values := range expr.Eval(m.probes, m.solution.States()...) {
			moved := tangent.Values(expr.Variable{Unknown: k}.Expr(), m.probes)
			for i, centre := range values {
				vec.Affine(moved.Row(i), 1, moved.Row(i), -centre)
			}
			if share := vec.RMS(moved.Data) / deviation(values); share > 0 {
				m.response = max(m.response, share)
				wanted = min(wanted, max(m.negligible()*share, 1e-10), m.loosest())
			}
		}
		if m.adapted = true; (m.accuracy.Relative < 2*wanted || m.solution.Unresolved() && m.accuracy.Relative < coarse) && !m.accuracy.Unchecked {
			return nil
		}
		draft := m.accuracy.Unchecked
		if m.accuracy.Relative, m.accuracy.Unchecked = min(wanted, m.accuracy.Relative), false; draft {
			m.accuracy.Relative, m.accuracy.Derivatives = min(wanted, m.loosest()), fair
		}
		refined, err := m.solution.Refine(ctx, m.accuracy)
		if err != nil && draft && wanted < m.loosest() { // it must be checked at some accuracy
			m.accuracy.Relative = m.loosest()
			refined, err = m.solution.Refine(ctx, m.accuracy)
		}
		if err == nil {
			m.solution = refined
		}
		if draft {
			return err
		}
		// Where the accuracy is out of reach the solution stays, and its error bar goes into the result.
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// resolve refines the mesh, and the spaces of the unknown functions, until neither matters to the posterior.
func (m *mode) resolve(ctx context.Context) (*mode, error) {
	if m.accuracy.Derivatives == rough && len(m.terms) > 0 && m.regression == nil { // the search never had cause to leave its first mesh
		if refined, err := m.solution.Refine(ctx, m.passing()); err == nil {
			m.solution = refined
		}
	}
	m.resolving = true
	draws := 1
	if m.regression != nil {
		draws = widthDraws
	}
	var (
		weighed *mode // where the levels that are left out were weighed, while that holds
		mean    []float64
	)
	weigh := func() {
		if weighed == nil || !m.within(weighed) {
			if mean, weighed = m.weighUnseen(), m.clone(); m.pending != nil {
				vec.Add(weighed.v, weighed.v, m.pending)
			}
		}
	}
	for round := 0; len(m.v) > 0; round++ {
		if len(m.terms) > 0 || !m.adapted {
			if err := m.adapt(ctx, m.blocks.push(m.v, m.factor.root(laplace.Normals(len(m.v), 0, draws, 2)))); err != nil {
				return nil, err
			}
		}
		if len(m.terms) == 0 {
			break
		}
		m.sharpen(ctx)
		m.tighten(ctx)
		jacobian := m.jacobian
		raised, err := m.raiseLevels(ctx)
		if !raised && (m.blocks.truncated() || m.large()) && m.linearised == m.solution {
			weigh()
		}
		if err == nil {
			m, err = m.descend(ctx, m.tolerance())
		}
		if err != nil {
			return nil, err
		}
		if cleaned := m.screen(ctx); cleaned {
			if m, err = m.descend(ctx, m.tolerance()); err != nil {
				return nil, err
			}
			raised = true
		}
		if raised {
			weighed = nil
		}
		if round < 8+m.terms.rows()/10 && (raised || round == 0 && !m.factor.of(jacobian)) {
			continue
		}
		if !m.blocks.truncated() {
			break
		}
		weigh()
		// With a setting open, a signal that only the finer levels hold could pass for noise.
		if mean != nil && (m.stated() || m.plausible()) {
			m.leaveUnseen(mean)
			break
		}
		weighed = nil
		if _, err = m.raise(ctx, m.needed(true)); err == nil {
			m, err = m.descend(ctx, m.tolerance())
		}
		if err != nil {
			return nil, err
		}
	}
	// The settings are found one at a time, and those of a linear model have had few turns.
	for range 8 {
		if m.integrate(ctx, true) < 1 {
			break
		}
	}
	var err error
	if m.bias = nil; len(m.v) > 0 {
		// The Gaussian is taken from the solution as it is stored, so that a saved result opens with the very same numbers.
		if m.solution, err = m.solution.Restored(m.system(), m.blocks.theta(m.v)); err == nil && !m.keepsJacobian() {
			err = m.linearise()
		} else if err == nil {
			m.residuals, m.linearised = m.terms.residuals(m.functions()), m.solution
		}
		if err != nil {
			return nil, err
		}
	}
	if m.factor != nil && !m.factor.canonical() {
		m.factor = nil
	}
	_, m.factor, _, err = m.newton(ctx, m.scale, m.noiseOf(m.sigmas), 0)
	return m, err
}

// stated reports whether the priors and the noise leave no setting open.
func (m *mode) stated() bool {
	return !slices.ContainsFunc(m.terms, func(t term) bool { return t.Sigma == 0 }) &&
		!slices.ContainsFunc(m.blocks, func(b block) bool { return b.Series != nil && (b.Series.OpenAmplitude || b.Series.OpenSmoothness) })
}

// large reports whether a nonlinear problem has so many coefficients that it takes a bias in place of a sharper mesh, which would cost several times as much.
func (m *mode) large() bool {
	return !m.affine && m.equations.Domain.Dim() > 1 && slices.ContainsFunc(m.blocks, func(b block) bool {
		return b.Series != nil && !b.Series.OpenLevels && regression.Dim(b.Degree, b.full()) > smallDim
	})
}

// sharpen refines the mesh until the readings' derivatives in a function are right on the posterior's scale. The solver
// judges them beside the effect of the coarsest levels, which can be a thousand times that of the finest that the readings see.
func (m *mode) sharpen(ctx context.Context) {
	const allowed = 0.05
	if !m.blocks.functional() || m.regression != nil || m.large() {
		return
	}
	sd := m.noiseOf(m.sigmas)
	weights := laplace.Normals(2, 0, len(sd), 8)
	for j := range weights.Rows {
		vec.Div(weights.Row(j), weights.Row(j), sd)
	}
	whitened := func(s *solve.Solution) []float64 {
		return m.factor.rootT(m.blocks.pull(m.v, m.terms.gradients(s, weights))).Data
	}
	for tries := 0; tries < 3 && m.solution.Finer() != nil; tries++ {
		fine := whitened(m.solution.Finer())
		excess := math.Sqrt(vec.Distance2(fine, whitened(m.solution))/max(vec.Dot(fine, fine), float64(weights.Rows))) / allowed
		if !(excess > 1) {
			return
		}
		o := m.accuracy
		o.Derivatives = cmp.Or(o.Derivatives, 0.01) / min(3*excess, 30)
		refined, err := m.solution.Refine(ctx, o)
		if err != nil {
			return
		}
		m.solution, m.accuracy = refined, o
	}
}

// tighten refines the mesh until the solver's error no longer shifts the likelihood. What is left joins the noise.
func (m *mode) tighten(ctx context.Context) {
	m.errors = nil
	sd := m.noiseOf(m.sigmas)
	for tries := 0; ; tries++ {
		errors := m.terms.errors(m.solution)
		z, _ := standardised(errors, sd)
		// Errors are not independent, but cannot count for more than the coordinates that could absorb them.
		excess := math.Sqrt(vec.Dot(z, z)/float64(min(len(z), len(m.v)))) / max(0.1, m.negligible())
		// A lone source absorbs them, and passes on no more than adapt has allowed. So a plane gets some slack, and a draft is not refined.
		if m.regression != nil && len(m.blocks) == 1 && m.equations.Domain.Dim() == 2 {
			excess /= 3
		}
		if excess > 1 && tries < 3 && !m.drafts() && !m.solution.Unresolved() {
			o := m.accuracy
			o.Relative /= min(2*excess, 30)
			if refined, err := m.solution.Refine(ctx, o); err == nil {
				m.solution, m.accuracy = refined, o
				continue
			}
		}
		if vec.Scale(errors, math.Sqrt(max(1, float64(len(z))/float64(len(m.v)))), errors); vec.Finite(errors...) {
			m.errors = errors
		}
		m.unresolved = m.solution.Unresolved() && vec.RMS(z) > 0.5
		return
	}
}

// widest returns, as columns, the whitened directions in which the solution changes most, up to some number of them.
func (m *mode) widest(count int) dense.Matrix {
	tangent, gram := m.tangent(dense.Identity(len(m.v))), dense.New(len(m.v), len(m.v))
	for k := range m.equations.States {
		changes := tangent.Values(expr.Variable{Unknown: k}.Expr().Change(m.functions()...), m.probes)
		if size := vec.RMS(changes.Data); size > 0 {
			vec.Axpy(gram.Data, 1/size/size, dense.Gram(changes.T()).Data, gram.Data)
		}
	}
	values, vectors := dense.Eigen(gram)
	count = min(count, len(values))
	return vectors.View(0, len(values)-count, len(values), count).Clone()
}

// forDraws returns the solution on a mesh that also resolves some draws. They are rougher than the mode if a function is unknown,
// and numbers can move a layer or sharpen it. Unless the draws are mild, it leaves some to spare, for those that are further out and for their derivatives.
func (m *mode) forDraws(mild bool) *solve.Solution {
	if m.affine || len(m.terms) == 0 || m.accuracy.Relative == 0 || !m.blocks.functional() && (m.source >= 0 || m.solution.Flow() != nil) {
		return m.solution
	}
	ctx, solution, o := context.Background(), m.solution, solve.Options{Relative: m.accuracy.Relative / 3, Open: true}
	if mild {
		o.Relative, o.Derivatives, o.Unchecked = m.accuracy.Relative, rough, true
	}
	w := laplace.Normals(len(m.v), 0, 1, 6)
	if !m.blocks.functional() {
		w = m.widest(2)
		vec.Scale(w.Data, 2.5, w.Data)
		if m.equations.Domain.Dim() > 1 {
			o.Relative = m.accuracy.Relative
		}
	}
	thetas := m.blocks.thetas(m.shifted(antithetic(w))).T()
	atReadings := func(s *solve.Solution) float64 {
		z, _ := standardised(m.terms.errors(s), m.noiseOf(m.sigmas))
		return vec.RMS(z)
	}
	for j := range thetas.Rows {
		// A diffusion forgets how rough its initial state was. The mesh resolves the change from the mode in any case.
		if moved, err := solution.At(ctx, thetas.Row(j)); err == nil && !(m.equations.Domain.Time && atReadings(moved) < max(0.05, 1.5*atReadings(m.solution))) {
			if moved, err = moved.Refine(ctx, o); err == nil {
				solution = moved
			}
		}
	}
	if solution == m.solution {
		return solution
	}
	back, err := solution.At(ctx, m.blocks.theta(m.v))
	if err != nil {
		return m.solution
	}
	return back
}
