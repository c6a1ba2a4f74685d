package pnlib

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/infer/posterior"
	"github.com/pnlab/pnlab/pnlib/internal/model"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Estimates holds a posterior's numbers at points, and those of its unknown parameters.
type Estimates struct {
	// Mean and SD are the whole posterior's, and Lower and Upper the ends of its 95% pointwise band.
	Mean  []float64 `json:"mean,omitempty"`
	SD    []float64 `json:"sd,omitempty"`
	Lower []float64 `json:"lower,omitempty"`
	Upper []float64 `json:"upper,omitempty"`
	// MAP is the first mode, and LaplaceSD the root-mean-square distance from it under the Laplace approximations.
	MAP        []float64            `json:"map,omitempty"`
	LaplaceSD  []float64            `json:"laplace_sd,omitempty"`
	Modes      []ModeEstimates      `json:"modes,omitempty"`
	Parameters map[string]Parameter `json:"parameters,omitempty"`
}

// ModeEstimates holds one mode, with its probability and the standard deviation of its Laplace approximation.
type ModeEstimates struct {
	Weight    float64   `json:"weight"`
	MAP       []float64 `json:"map,omitempty"`
	LaplaceSD []float64 `json:"laplace_sd,omitempty"`
}

// Parameter holds the mean of an unknown number, its standard deviation, and the ends of its 95% interval.
type Parameter struct {
	Mean  float64 `json:"mean"`
	SD    float64 `json:"sd"`
	Lower float64 `json:"lower"`
	Upper float64 `json:"upper"`
}

// eachObserved calls visit for each expression that is observed, with its points and their numbers among all.
func (q query) eachObserved(observed []string, otherwise string, x [][]float64, visit func(q query, x [][]float64, places []int) error) error {
	if x == nil {
		return nil
	}
	if err := q.setting.checkPoints(x); err != nil {
		return err
	}
	all := make([]int, len(x[0]))
	for i := range all {
		all[i] = i
	}
	if observed == nil {
		one, err := q.about(otherwise)
		if err != nil {
			return err
		}
		return visit(one, x, all)
	}
	if len(observed) != len(x[0]) {
		return fmt.Errorf("there are %d points, but %d expressions", len(x[0]), len(observed))
	}
	for _, text := range slices.Compact(slices.Sorted(slices.Values(observed))) {
		one, err := q.about(cmp.Or(text, otherwise))
		if err != nil {
			return err
		}
		places, part := slices.DeleteFunc(slices.Clone(all), func(i int) bool { return observed[i] != text }), make([][]float64, len(x))
		for a := range x {
			part[a] = vec.Pick(x[a], places)
		}
		if err := visit(one, part, places); err != nil {
			return err
		}
	}
	return nil
}

func describe(law posterior.Marginal) Parameter {
	if law.Draws == nil && len(law.Centres) == 1 {
		mean, sd := law.Centres[0], law.SDs[0]
		return Parameter{mean, sd, mean - z95*sd, mean + z95*sd}
	}
	return Parameter{law.Mean(), law.SD(), law.Quantile(0.025), law.Quantile(0.975)}
}

// Estimates returns the numbers at points, which are given by axis and may be left out. Unless observed is
// nil it says which expression is meant at each point, and "" there is the posterior's own.
func (s subject) Estimates(observed []string, x ...[]float64) (Estimates, error) {
	return then(s.whole, func(q query) (e Estimates, _ error) {
		if err := q.checkSpread(); err != nil {
			return e, err
		}
		n := 0
		if x != nil {
			n = len(x[0])
		}
		e.Mean, e.SD, e.Lower, e.Upper = make([]float64, n), make([]float64, n), make([]float64, n), make([]float64, n)
		_, weights := q.byMode()
		for k := range q.Components {
			e.Modes = append(e.Modes, ModeEstimates{weights[k], make([]float64, n), make([]float64, n)})
		}
		if e.Modes != nil {
			e.MAP, e.LaplaceSD = make([]float64, n), make([]float64, n)
		}
		for _, name := range q.setting.parameters() {
			l, err := q.param(name)
			if err != nil {
				return e, err
			}
			if e.Parameters == nil {
				e.Parameters = map[string]Parameter{}
			}
			e.Parameters[name] = describe(l.Marginal)
		}
		return e, q.eachObserved(observed, s.of, x, func(q query, part [][]float64, places []int) error {
			e.fill(q, part, places)
			for _, column := range [][]float64{e.Mean, e.SD, e.LaplaceSD} {
				if i := model.NotFinite(column); i >= 0 {
					return fmt.Errorf("%s, or its standard deviation, is %v at the point %.6g", q.name, column[i], model.Point(x, i))
				}
			}
			return nil
		})
	})()
}

// fill enters one expression's numbers.
func (e Estimates) fill(q query, x [][]float64, places []int) {
	whole := func(i int, law posterior.Marginal) {
		p, at := describe(law), places[i]
		e.Mean[at], e.SD[at], e.Lower[at], e.Upper[at] = p.Mean, p.SD, p.Lower, p.Upper
	}
	if q.Draws != nil {
		q.Marginals(q.of, x, whole)
	}
	if e.Modes == nil {
		return
	}
	q.With(nil).Marginals(q.of, x, func(i int, law posterior.Marginal) {
		if q.Draws == nil {
			whole(i, law)
		}
		at := places[i]
		e.MAP[at], e.LaplaceSD[at] = law.Centres[0], law.Distance(law.Centres[0])
		for k, mode := range e.Modes {
			mode.MAP[at], mode.LaplaceSD[at] = law.Centres[k], law.SDs[k]
		}
	})
}
