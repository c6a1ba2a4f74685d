// Package likelihood evaluates the misfit ½ Σ w_i²·(F[v](X_i) − Y_i)² and its
// derivatives in the multilevel coefficients θ of v. Observations are grouped
// by cell, so that no matrix has a row for each of them.
package likelihood

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
	"github.com/pnlab/pnlab/pnlib/internal/space"
)

// Observations are noisy values of one operator.
type Observations struct {
	Operator *Operator
	X        [][]float64
	Y        []float64
	// Weight is w_i: row i has noise σ/w_i. Nil means ones.
	Weight []float64
}

// Likelihood is the misfit of observations on a space. It is safe for concurrent use.
type Likelihood struct {
	Space *space.Space
	terms []*term
}

// term holds Observations sorted by cell.
type term struct {
	Observations
	space   *space.Space
	places  []int32 // of each observation among the sorted; nil in a subsample
	fields  [][]float64
	tasks   [][]run
	squares float64 // Σ (w·Y)²
	scratch sync.Pool
}

// run is a range of rows in one cell.
type run struct{ cell, lo, hi int }

// New groups the observations by the cells of s. It keeps sorted copies.
func New(s *space.Space, observed ...Observations) *Likelihood {
	l := &Likelihood{Space: s}
	for _, o := range observed {
		sorted, places, starts := sortByCell(s, o)
		t := &term{Observations: sorted, space: s, places: places}
		if len(o.Operator.fields) > 0 {
			t.fields = expr.Eval(sorted.X, o.Operator.fields...)
		}
		l.terms = append(l.terms, t.divide(starts))
	}
	return l
}

// On returns the misfit of the same observations on another space.
func (l *Likelihood) On(s *space.Space) *Likelihood {
	var observed []Observations
	for _, t := range l.terms {
		observed = append(observed, t.Observations)
	}
	return New(s, observed...)
}

// columns lists the arrays that have an entry for each row.
func (o *Observations) columns() []*[]float64 {
	columns := []*[]float64{&o.Y}
	for i := range o.X {
		columns = append(columns, &o.X[i])
	}
	if o.Weight != nil {
		columns = append(columns, &o.Weight)
	}
	return columns
}

// sortByCell is a stable counting sort. Row i goes to places[i], and cell c's rows start at starts[c].
func sortByCell(s *space.Space, o Observations) (sorted Observations, places []int32, starts []int) {
	n := len(o.Y)
	chunk := max(1<<14, (n+par.Workers()-1)/par.Workers())
	places, counts := make([]int32, n), make([][]int32, (n+chunk-1)/chunk)
	par.Ranges(n, chunk, func(_, lo, hi int) {
		count := make([]int32, s.Cells())
		for ; lo < hi; lo += 2048 {
			cells := places[lo:min(hi, lo+2048)]
			s.Locate(space.Slice(o.X, lo, lo+len(cells)), cells)
			for _, c := range cells {
				count[c]++
			}
		}
		counts[(hi-1)/chunk] = count
	})
	starts = make([]int, s.Cells()+1)
	for c := range s.Cells() {
		next := int32(starts[c])
		for _, count := range counts {
			count[c], next = next, next+count[c]
		}
		starts[c+1] = int(next)
	}
	par.Ranges(n, chunk, func(_, lo, hi int) {
		next, part := counts[lo/chunk], places[lo:hi]
		for i, c := range part {
			part[i] = next[c]
			next[c]++
		}
	})
	sorted = o
	sorted.X = slices.Clone(o.X)
	for _, column := range sorted.columns() {
		from, to := *column, vec.Room(n)
		par.Ranges(n, chunk, func(_, lo, hi int) {
			values := from[lo:hi]
			for i, place := range places[lo:hi] {
				to[place] = values[i]
			}
		})
		*column = to
	}
	return sorted, places, starts
}

// divide cuts the rows into tasks that are worth a thread and whose local matrices fit the cache.
func (t *term) divide(starts []int) *term {
	p := t.space.Local()
	maxRows, maxRuns := max(1024, 1<<15/p), max(1, 1<<14/(p*p))
	var task []run
	for cell := range len(starts) - 1 {
		for lo := starts[cell]; lo < starts[cell+1]; lo += maxRows {
			task = append(task, run{cell, lo, min(lo+maxRows, starts[cell+1])})
			if len(task) == maxRuns || task[len(task)-1].hi-task[0].lo >= maxRows {
				t.tasks, task = append(t.tasks, task), nil
			}
		}
	}
	if task != nil {
		t.tasks = append(t.tasks, task)
	}
	y := t.Y
	if t.Weight != nil {
		y = make([]float64, len(y))
		vec.Mul(y, t.Y, t.Weight)
	}
	t.squares = vec.Dot(y, y)
	return t
}

// Len returns the number of observations N.
func (l *Likelihood) Len() int { return int(l.sum(func(t *term) float64 { return float64(len(t.Y)) })) }

// Squares returns Σ (w_i·Y_i)².
func (l *Likelihood) Squares() float64 { return l.sum(func(t *term) float64 { return t.squares }) }

// LogWeights returns Σ log w_i.
func (l *Likelihood) LogWeights() float64 {
	return l.sum(func(t *term) float64 {
		logs := make([]float64, len(t.Weight))
		vec.Log(logs, t.Weight)
		return vec.Sum(logs)
	})
}

func (l *Likelihood) sum(f func(*term) float64) (total float64) {
	for _, t := range l.terms {
		total += f(t)
	}
	return total
}

// Linear reports whether the misfit is quadratic in θ.
func (l *Likelihood) Linear() bool {
	return !slices.ContainsFunc(l.terms, func(t *term) bool { return !t.Operator.Linear() })
}

// UndefinedError names a point at which the operator or its derivative has no finite value.
type UndefinedError struct{ Point []float64 }

func (e *UndefinedError) Error() string {
	return fmt.Sprintf("the operator or its derivative is not finite at the data point %.6g", e.Point)
}

// Undefined returns an *UndefinedError if there is such a point at θ, and nil otherwise.
func (l *Likelihood) Undefined(theta []float64) error {
	v := l.Space.Function(theta)
	for _, t := range l.terms {
		parts := []*expr.Expr{t.Operator.f}
		for _, slope := range t.Operator.slopes {
			parts = append(parts, slope)
			for _, jet := range t.Operator.jets {
				parts = append(parts, slope.Partial(jet))
			}
		}
		for _, part := range parts {
			values := expr.Eval(t.X, part.Substitute(v))[0]
			if i := slices.IndexFunc(values, func(v float64) bool { return math.IsNaN(v - v) }); i >= 0 {
				err := &UndefinedError{}
				for _, x := range t.X {
					err.Point = append(err.Point, x[i])
				}
				return err
			}
		}
	}
	return nil
}
