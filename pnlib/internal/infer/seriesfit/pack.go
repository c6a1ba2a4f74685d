package seriesfit

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/pnlab/pnlab/pnlib/internal/infer/laplace"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/model"
)

// ModeRecord is what a stored mode holds besides arrays.
type ModeRecord struct {
	Objective   float64 `json:"objective"`
	LogEvidence float64 `json:"log_evidence"`
	Unfinished  bool    `json:"unfinished,omitempty"`
}

// modePrefix leaves the heaviest mode's arrays with the names that format version 1 gave them.
func modePrefix(k int) string {
	if k == 0 {
		return ""
	}
	return fmt.Sprint("mode_", k, "/")
}

// Pack implements posterior.Source. Its meta is a ModeRecord for each mode.
func (f *Fit) Pack() (meta any, arrays posterior.Arrays) {
	var records []ModeRecord
	arrays = posterior.Arrays{"scale": posterior.Vector(f.Modes[0].Scales)}
	for k, p := range f.Modes {
		entries, factored := laplace.Pack(p.Hessian)
		name := map[bool]string{true: "factor", false: "form"}[factored]
		arrays.Add(modePrefix(k), posterior.Arrays{"mode": posterior.Vector(p.Mode), name: posterior.Vector(entries)})
		records = append(records, ModeRecord{p.Objective, p.LogEvidence, p.Unfinished})
	}
	return records, arrays
}

// Unpack restores the modes on a model, given the noise level of the first part of the data.
func Unpack(ctx context.Context, m *model.Model, prior model.Prior, sigma float64, meta json.RawMessage, arrays posterior.Arrays) (modes []*model.Posterior, err error) {
	var records []ModeRecord
	if err := json.Unmarshal(meta, &records); err != nil {
		return nil, err
	}
	for k, r := range records {
		own := arrays.Under(modePrefix(k))
		fit := &laplace.Approximation{Mode: own["mode"].Data, Objective: r.Objective, LogEvidence: r.LogEvidence, Unfinished: r.Unfinished}
		if len(fit.Mode) != m.Space.Dim() {
			return nil, posterior.ErrDamaged
		}
		entries, factored := own["factor"]
		if !factored {
			entries = own["form"]
		}
		if fit.Hessian, err = laplace.Unpack(ctx, entries.Data, factored, m.Space, m.Scale(prior), sigma); err != nil {
			return nil, err
		}
		modes = append(modes, m.Posterior(prior, fit))
	}
	if modes == nil {
		return nil, posterior.ErrDamaged
	}
	return modes, nil
}

// Pack implements posterior.Ensemble.
func (d *Draws) Pack() posterior.Arrays { return posterior.Arrays{"theta": d.theta()} }

// UnpackDraws implements posterior.Source.
func (f *Fit) UnpackDraws(arrays posterior.Arrays) (posterior.Ensemble, error) {
	return UnpackDraws(f.Modes[0].Model, arrays)
}

// UnpackDraws restores functions of a model.
func UnpackDraws(m *model.Model, arrays posterior.Arrays) (posterior.Ensemble, error) {
	theta := arrays["theta"]
	if theta.Rows != m.Space.Dim() || theta.Cols == 0 {
		return nil, posterior.ErrDamaged
	}
	return NewDraws(m, theta), nil
}
