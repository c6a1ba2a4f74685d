package inverse

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/noise"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/prior"
	"github.com/pnlab/pnlab/pnlib/internal/solve"
)

// stored is the part of a saved posterior that is JSON.
type stored struct {
	closure
	Noise noise.Model
	// Open lists the parts of the data whose σ is integrated over.
	Open  []int `json:",omitempty"`
	Modes []storedMode
}

type storedMode struct {
	Blocks []block
	// Sigmas and Ranges have an entry for each term.
	Sigmas []float64
	Ranges [][2]float64
	// LogEvidence is that of the linearised model, and Occam its part from the open series priors.
	LogEvidence, Occam float64
	// Relative is the accuracy that the mesh was refined to.
	Relative float64 `json:",omitempty"`
	// Branch numbers the solution of the equations that the mode lies on.
	Branch int `json:",omitempty"`
	// These say how the mode lies to the folds.
	Folding, Crossed, Outlying, Pinned bool `json:",omitempty"`
}

// keepsJacobian reports whether the Jacobian is small enough to be stored.
func (m *mode) keepsJacobian() bool { return len(m.terms) > 0 && len(m.v)*m.terms.rows() <= 1<<19 }

// Pack implements posterior.Source. The Gaussians of the source are stored, and the rest is linearised again on opening.
func (e *exact) Pack() (any, posterior.Arrays) {
	meta, arrays := stored{closure: e.components[0].closure, Noise: e.components[0].noise}, posterior.Arrays{}
	for _, t := range e.components[0].terms {
		if t.Sigma == 0 {
			meta.Open = append(meta.Open, t.part)
		}
	}
	for k, c := range e.components {
		own := posterior.Arrays(c.solution.Pack())
		meta.Modes = append(meta.Modes, storedMode{c.blocks, c.sigmas, c.ranges, c.logEvidence, c.occam, c.accuracy.Relative, c.branch, c.folding, c.crossed, c.outlying, c.pinned})
		own["v"], own["theta"] = posterior.Vector(c.v), posterior.Vector(c.fullBlocks().theta(c.wholeMode()))
		if c.whole != nil {
			own["whole"] = posterior.Vector(c.whole)
		}
		if c.keepsJacobian() {
			own["jacobian"] = c.jacobian
		}
		own["weights"], own["errors"] = posterior.Vector(c.weights), posterior.Vector(c.errors)
		if c.source >= 0 && c.blocks[c.source].Series == nil {
			law := c.blocks[c.source].law
			own["source_mean"], own["source_scale"], own["source_extra"] = posterior.Vector(law.Mean), posterior.Vector(law.Scale), law.Extra
			var lower []float64
			for i := range law.L.Rows {
				lower = append(lower, law.L.Row(i)[:i+1]...)
			}
			own["source_factor"] = posterior.Vector(lower)
		}
		arrays.Add(fmt.Sprint("mode", k, "_"), own)
	}
	return meta, arrays
}

// Unpack restores the Gaussians of a problem's posterior from what its Source packed. The data are those that were fitted.
func Unpack(ctx context.Context, p Problem, weights []float64, meta json.RawMessage, arrays posterior.Arrays) (*posterior.Mixture, error) {
	var saved stored
	if json.Unmarshal(meta, &saved) != nil || len(saved.Modes) != len(weights) || len(weights) == 0 {
		return nil, posterior.ErrDamaged
	}
	p.Noise, p.Data = saved.Noise, slices.Clone(p.Data)
	for i := range p.Data {
		if slices.Contains(saved.Open, i) {
			p.Data[i].Sigma = 0
		}
	}
	s, _ := newSetup(p)
	all, _ := monomials(p.System.Domain)
	if s.closure = saved.closure; len(s.Unseen) > len(all) ||
		slices.ContainsFunc(s.Supplied, func(pair [2]int) bool {
			return pair[0] < 0 || pair[0] >= len(p.System.Domain.Sides) || pair[1] > expr.MaxOrder
		}) {
		return nil, posterior.ErrDamaged
	}
	s.close()
	e := &exact{weights: weights}
	for k, one := range saved.Modes {
		m, err := s.unpack(ctx, one, arrays.Under(fmt.Sprint("mode", k, "_")))
		if err != nil {
			return nil, err
		}
		e.components = append(e.components, newComponent(m, k))
	}
	return truncate(e, e.mixture()), nil
}

func (s *setup) unpack(ctx context.Context, saved storedMode, arrays posterior.Arrays) (_ *mode, err error) {
	region := s.equations.Domain
	m := &mode{setup: s, blocks: saved.Blocks, v: arrays["v"].Data, sigmas: saved.Sigmas, ranges: saved.Ranges,
		logEvidence: saved.LogEvidence, occam: saved.Occam, branch: saved.Branch, folding: saved.Folding, crossed: saved.Crossed, outlying: saved.Outlying, pinned: saved.Pinned,
		accuracy: solve.Options{Relative: saved.Relative}, weights: arrays["weights"].Data}
	for i, b := range m.blocks {
		if b.Scalar != nil {
			continue
		}
		if CheckSeries(prior.Series{Degree: b.Degree, Levels: b.Levels, Axes: b.Axes}, region.Dim()) != nil || len(b.Levels) != len(b.Axes) {
			return nil, posterior.ErrDamaged
		}
		if b.Full != nil && (b.Series == nil || len(b.Full) != len(b.Axes) || !sameLevels(b, b.upTo(slices.Max(b.Levels))) ||
			CheckSeries(prior.Series{Degree: b.Degree, Levels: b.Full, Axes: b.Axes}, region.Dim()) != nil) {
			return nil, posterior.ErrDamaged
		}
		if m.blocks[i] = b.build(region.Lo, region.Hi); b.Series != nil {
			continue
		}
		law, lower := m.blocks[i].law, arrays["source_factor"].Data
		law.Mean, law.Scale, law.Extra = arrays["source_mean"].Data, arrays["source_scale"].Data, arrays["source_extra"]
		if n := law.Space.Dim(); len(law.Mean) != n || len(law.Scale) != n || law.Extra.Rows != n || len(lower) != law.Dim()*(law.Dim()+1)/2 {
			return nil, posterior.ErrDamaged
		}
		law.L = dense.New(law.Dim(), law.Dim())
		for i := range law.L.Rows {
			lower = lower[copy(law.L.Row(i)[:i+1], lower):]
		}
	}
	if errors := arrays["errors"].Data; len(errors) == len(m.weights) {
		m.errors = errors
	}
	if len(m.v) != m.blocks.dim() || len(m.weights) != s.terms.rows() || len(m.sigmas) != len(s.terms) || len(m.ranges) != len(s.terms) ||
		s.equations.States+len(m.blocks.inputs()) != len(s.equations.Names) {
		return nil, posterior.ErrDamaged
	}
	if m.blocks.truncated() {
		if m.whole = arrays["whole"].Data; len(m.whole) != m.fullBlocks().dim() {
			return nil, posterior.ErrDamaged
		}
	}
	m.scale, s.affine = m.blocks.scale(), m.isAffine()
	if m.solution, err = solve.Unpack(m.system(), m.blocks.theta(m.v), arrays); err != nil {
		return nil, err
	}
	if stored := arrays["jacobian"].Data; len(stored) > 0 && len(stored) == len(m.v)*len(m.weights) {
		m.jacobian, m.residuals, m.linearised = dense.Of(len(m.v), len(m.weights), stored), m.terms.residuals(m.functions()), m.solution
	} else {
		err = m.linearise()
	}
	if err == nil {
		_, m.factor, _, err = m.newton(ctx, m.scale, m.noiseOf(m.sigmas), 0)
	}
	return m, err
}

// Pack implements posterior.Ensemble. States that are not stored are solved for again when they are needed.
func (e *ensemble) Pack() posterior.Arrays {
	kind := 0.0 // linearised, solved or roughly solved
	if e.rough {
		kind = 2
	} else if e.exact {
		kind = 1
	}
	arrays := posterior.Arrays{"w": e.w.Clone(), "errors": posterior.Vector(e.errors), "branch": posterior.Vector([]float64{float64(e.number), kind})}
	if e.stored {
		if arrays["states"] = e.solutions().Pack(); e.blocks.functional() && len(e.terms) > 0 {
			arrays.Add(meshPrefix, e.roomy().Pack())
		}
	}
	return arrays
}

// meshPrefix marks the arrays of a mesh that stored states have for themselves.
const meshPrefix = "mesh_"

// UnpackDraws implements posterior.Source.
func (e *exact) UnpackDraws(arrays posterior.Arrays) (posterior.Ensemble, error) {
	w, errors, branch := arrays["w"], arrays["errors"].Data, arrays["branch"].Data
	if len(branch) != 2 || !(branch[0] >= 0 && int(branch[0]) < len(e.components)) {
		return nil, posterior.ErrDamaged
	}
	c := e.components[int(branch[0])]
	if len(w.Data) != len(c.v)*len(errors) || len(errors) == 0 {
		return nil, posterior.ErrDamaged
	}
	draws, states := c.ensemble(dense.Of(len(c.v), len(errors), w.Data), errors, branch[1] > 0), arrays["states"]
	on := c.solution
	if mesh := arrays.Under(meshPrefix); len(mesh) > 0 {
		var err error
		if on, err = solve.Unpack(c.system(), c.blocks.theta(c.v), mesh); err != nil {
			return nil, posterior.ErrDamaged
		}
		own := *c
		own.roomy = func() *solve.Solution { return on }
		draws.component = &own
	}
	if draws.rough, draws.stored = branch[1] == 2, states.Rows > 0; draws.rough {
		draws.solutions = sync.OnceValue(func() *solve.Ensemble {
			thetas := c.blocks.thetas(c.shifted(draws.w))
			if stored := on.UnpackEnsemble(thetas, states); stored != nil {
				return stored
			}
			return on.Draws(context.Background(), thetas)
		})
	}
	return draws, nil
}
