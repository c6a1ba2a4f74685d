package pnlib

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/infer/diagnostics"
	"github.com/pnlab/pnlab/pnlib/internal/infer/mcmc"
	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/prior"
	"github.com/pnlab/pnlab/pnlib/internal/view/display"
)

// Law is the law of a number: a value at a point, an unknown parameter or a functional.
type Law struct {
	found lazy[scalarLaw]
	// brief shows it as one line, such as 1.649 ± 0.004.
	brief bool
}

// scalarLaw is a computed Law.
type scalarLaw struct {
	posterior.Marginal
	query query
	of    Functional
	// under returns the number's law under a part of the posterior, or under draws from it.
	under func(query) (posterior.Marginal, error)
	// prior is that of a parameter, or nil.
	prior *prior.Scalar
}

func (q query) scalar(of Functional, under func(query) (posterior.Marginal, error)) (l scalarLaw, err error) {
	l = scalarLaw{query: q, of: of, under: under}
	if l.Marginal, err = under(q); err != nil {
		return l, err
	}
	if j := model.NotFinite(l.Draws); j >= 0 {
		return l, fmt.Errorf("%s is %v in draw %d", of.name, l.Draws[j], j)
	}
	if model.NotFinite(slices.Concat(l.Centres, l.SDs)) >= 0 {
		return l, fmt.Errorf("%s has no finite value or derivative at a mode", of.name)
	}
	return l, nil
}

// valueAt returns the law of the expression at one point.
func (q query) valueAt(name string, x [][]float64) (scalarLaw, error) {
	return q.scalar(ValueAt("u", model.Point(x, 0)...).Named(name), func(q query) (law posterior.Marginal, _ error) {
		q.Marginals(q.of, x, func(_ int, found posterior.Marginal) { law = found })
		return law, nil
	})
}

// At returns the law of the value at a point. It shows as 1.649 ± 0.004.
func (s subject) At(point ...float64) Law {
	x := slices.Collect(slices.Chunk(slices.Clone(point), 1))
	return Law{then(s.query(), func(q query) (scalarLaw, error) {
		if err := q.setting.checkPoints(x); err != nil {
			return scalarLaw{}, err
		}
		return q.valueAt(posterior.PointName(q.name, x, 0), x)
	}), true}
}

// Param returns the law of an unknown number, or of an expression in such, as "alpha/beta".
func (s subject) Param(name string) Law {
	return Law{then(s.whole, func(q query) (scalarLaw, error) { return q.param(name) }), true}
}

func (q query) param(name string) (l scalarLaw, err error) {
	q, err = q.about(name)
	if err != nil || slices.ContainsFunc(q.of.Variables(), func(v expr.Variable) bool { return !v.Scalar }) || q.varies() {
		known := cmp.Or(strings.Join(q.setting.parameters(), ", "), "none")
		return l, fmt.Errorf("%q is no unknown number, nor an expression in them alone (the equation has %s); for a function, use Of and At", name, known)
	}
	l, err = q.valueAt(name, q.setting.anywhere())
	for _, u := range q.setting.unknowns() {
		if u.Name == name {
			l.prior = u.Scalar
		}
	}
	return l, err
}

// varies reports whether the expression depends on the coordinates.
func (q query) varies() bool {
	for axis := range q.setting.Dim() {
		var order expr.Index
		if order[axis] = 1; !q.of.D(order).IsZero() {
			return true
		}
	}
	return false
}

// parameters returns the names of the unknown numbers.
func (s *setting) parameters() (names []string) {
	for _, u := range s.unknowns() {
		if u.Scalar != nil {
			names = append(names, u.Name)
		}
	}
	return names
}

// Law returns the law of a functional, from the draws,
// of which a Laplace approximation makes 4,000. After Of, the functional's u is that expression.
func (s subject) Law(t Functional) Law {
	return Law{found: then(s.whole, func(q query) (_ scalarLaw, err error) {
		if s.of != "" || t.own != nil {
			if q, err = q.about(s.of); err != nil {
				return scalarLaw{}, err
			}
		}
		return q.scalar(t, func(q query) (law posterior.Marginal, err error) {
			draws := q.Draws
			if draws == nil {
				draws = q.Gaussian(defaultDraws, 0)
			}
			law.Draws, err = t.over(q, draws)
			return law, err
		})
	})}
}

func (l Law) get() (scalarLaw, error) { return l.found.get("law") }

// Err computes the law, and reports why that failed, or nil.
func (l Law) Err() error {
	_, err := l.get()
	return err
}

// Values returns the value at each draw, chain after chain. A Posterior that has no draws makes 4,000.
func (l Law) Values() ([]float64, error) {
	return then(l.get, func(found scalarLaw) ([]float64, error) {
		if found.Draws != nil {
			return slices.Clone(found.Draws), nil
		}
		q := found.query
		q.Mixture = q.With(q.Typical(defaultDraws, 0))
		drawn, err := found.under(q)
		return drawn.Draws, err
	})()
}

// Mean returns the mean.
func (l Law) Mean() (float64, error) {
	return then(l.get, func(found scalarLaw) (float64, error) { return found.Mean(), nil })()
}

// SD returns the standard deviation.
func (l Law) SD() (float64, error) {
	return then(l.get, func(found scalarLaw) (float64, error) { return found.SD(), found.query.checkSpread() })()
}

// Quantile returns the p-quantile.
func (l Law) Quantile(p float64) (float64, error) {
	return then(l.get, func(found scalarLaw) (float64, error) {
		if err := checkProbability(p); err != nil {
			return 0, err
		}
		return found.quantile(p), nil
	})()
}

// quantile leaves the draws in their order.
func (l scalarLaw) quantile(p float64) float64 {
	l.Draws = slices.Clone(l.Draws)
	return l.Quantile(p)
}

// Interval returns the credible interval with equal tails, at a level such as 0.95.
func (l Law) Interval(level float64) ([2]float64, error) {
	return then(l.get, func(found scalarLaw) ([2]float64, error) { return found.interval(level) })()
}

func (l scalarLaw) interval(level float64) (ends [2]float64, err error) {
	if err := l.query.checkLevel(level); err != nil {
		return ends, err
	}
	return [2]float64{l.quantile((1 - level) / 2), l.quantile((1 + level) / 2)}, nil
}

// Summary returns the mean and standard deviation and, for a Sample, their Monte Carlo errors, R-hat and effective sample sizes.
func (l Law) Summary() (Quantity, error) {
	return then(l.get, func(found scalarLaw) (Quantity, error) {
		if found.query.chains == nil {
			return Quantity{Name: found.of.name, Mean: found.Mean(), SD: found.SD()}, nil
		}
		verdict, err := found.query.chains.diagnose([]diagnostics.Quantity{{Name: found.of.name, Chains: mcmc.Even(found.Draws)}})
		if err != nil || verdict.Quantities == nil {
			return Quantity{}, cmp.Or(err, verdict.Err())
		}
		return verdict.Quantities[0], nil
	})()
}

// line returns the mean and standard deviation, mode by mode if the modes disagree.
func (l scalarLaw) line() (string, error) {
	modes, weights := l.query.byMode()
	var parts []string
	apart := false
	for k := 0; k < len(modes) && len(modes) > 1; k++ {
		if law, err := l.under(modes[k]); err != nil {
			return "", err
		} else if weights[k] >= leastShown {
			if parts = append(parts, display.PlusMinus(law.Mean(), law.SD())); !l.query.solved() {
				parts[len(parts)-1] += " (" + percent(weights[k]) + ")"
			}
			apart = apart || law.SD() < l.SD()/2
		}
	}
	if apart {
		return strings.Join(parts, " or "), nil
	}
	return display.PlusMinus(l.Mean(), l.SD()), l.query.checkSpread()
}

// percent has two digits, or as many as tell a share from 1.
func percent(share float64) string {
	digits := 2
	if share > 0.99 {
		digits = min(6, 1-int(math.Floor(math.Log10(1-share+1e-9))))
	}
	return fmt.Sprintf("%.*g%%", digits, 100*share)
}

// String summarises the law.
func (l Law) String() string {
	if !l.brief {
		t, err := l.table()
		if err != nil {
			return "error: " + err.Error()
		}
		return t.String()
	}
	line, err := then(l.get, scalarLaw.line)()
	if err != nil {
		return "error: " + err.Error()
	}
	return line
}

func (l Law) table() (Table, error) {
	q, err := l.Summary()
	ends, tooFew := l.Interval(0.95)
	if err = cmp.Or(err, tooFew); err != nil {
		return Table{}, err
	}
	t := Table{Title: "Law of " + q.Name, Columns: []string{"mean", "sd", "2.5%", "97.5%"}, Rows: [][]any{{q.Mean, q.SD, ends[0], ends[1]}}}
	if found, _ := l.get(); found.query.chains != nil {
		t.Columns = append(t.Columns, "error of mean", "R-hat", "ESS")
		t.Rows[0] = append(t.Rows[0], q.MeanError, fmt.Sprintf("%.3f", q.RHat), int(min(q.BulkESS, q.TailESS)))
	}
	return t, nil
}

func (l Law) views() ([]any, error) {
	if !l.brief {
		t, err := l.table()
		return []any{t, l.Plot()}, err
	}
	return then(l.get, func(found scalarLaw) ([]any, error) {
		line, err := found.line()
		return []any{found.of.name + " = " + line}, err
	})()
}
