package sparse

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync/atomic"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Element writes the lower triangle of an element's matrix to out, which holds zeros.
// Calls for different elements may be concurrent.
type Element func(element int, out dense.Matrix)

// Factor is L with A = L·Lᵀ. Its rows and columns are numbered as the unknowns
// are, and it is triangular in the order of elimination. All its methods but
// Refactor are safe for concurrent use.
type Factor struct {
	*Analysis
	data     []float64
	diagonal []float64 // of A
	// room is a large arena, kept for the next factorisation or the inversion, which the pool would not do for long enough.
	room atomic.Pointer[arena]
}

// Factor assembles and factors a matrix. If that is not positive definite, the
// error is a [dense.NotPositiveError] whose Pivot is the number of the unknown.
func (a *Analysis) Factor(ctx context.Context, element Element) (*Factor, error) {
	f := a.NewFactor()
	if err := f.Refactor(ctx, element); err != nil {
		return nil, err
	}
	return f, nil
}

// NewFactor returns the memory of a factor, for Refactor to fill.
func (a *Analysis) NewFactor() *Factor {
	return &Factor{Analysis: a, data: vec.Make(a.entries), diagonal: make([]float64, a.n)}
}

// Refactor replaces the factor by that of another matrix, in the same memory. After an error it is fit only for Refactor.
func (f *Factor) Refactor(ctx context.Context, element Element) error {
	updates, errs := make([]block, len(f.fronts)), make([]error, len(f.fronts))
	room := f.frontArena()
	if f.widest < wideFront {
		defer room.close()
	} else {
		defer f.room.Store(room)
	}
	f.upwards(func(i int) {
		for _, c := range f.fronts[i].children {
			errs[i] = cmp.Or(errs[i], errs[c])
		}
		if errs[i] = cmp.Or(ctx.Err(), errs[i]); errs[i] == nil {
			errs[i] = f.eliminate(ctx, i, element, updates, room)
		}
	})
	return errs[f.root()]
}

// frontArena returns room for whole fronts.
func (f *Factor) frontArena() *arena {
	if room := f.room.Swap(nil); room != nil {
		return room.reset()
	}
	return f.newArena(4, f.widest, 1<<17)
}

// columns returns a front's columns of L.
func (f *Factor) columns(fr *front) dense.Matrix {
	return dense.Of(len(fr.unknowns), fr.pivots, f.data[fr.offset:])
}

// parts splits those into the triangle and the rows below it.
func (f *Factor) parts(fr *front) (triangle, below dense.Matrix) {
	l := f.columns(fr)
	return l.View(0, 0, l.Cols, l.Cols), l.View(l.Cols, 0, l.Rows-l.Cols, l.Cols)
}

// assembly is a front's lower triangle, in two parts, and the diagonal that it would have had without elimination.
type assembly struct {
	panel, rest dense.Matrix
	diagonal    []float64
}

// from returns row i from column j on, as far as the part that holds it goes.
func (a *assembly) from(i, j int) []float64 {
	p := a.panel.Cols
	if j < p {
		return a.panel.Data[i*p+j:]
	}
	return a.rest.Data[(i-p)*a.rest.Stride+j-p:]
}

// eliminate makes a front's columns of L. Its update is the Schur complement, with a last row for A's diagonal.
func (f *Factor) eliminate(ctx context.Context, i int, element Element, updates []block, room *arena) error {
	fr := &f.fronts[i]
	rest := len(fr.unknowns) - fr.pivots
	updates[i] = room.lowerZeros(rest+1, rest)
	diagonal := room.zeros(1, len(fr.unknowns))
	defer diagonal.release()
	a := assembly{f.columns(fr), updates[i].View(0, 0, rest, rest), diagonal.Data}
	clear(a.panel.Data)
	for _, e := range fr.elements {
		local := room.zeros(len(f.places[e]), len(f.places[e]))
		element(e, local.Matrix)
		a.addElement(local.Matrix, f.places[e])
		local.release()
	}
	for _, c := range fr.children {
		a.addUpdate(updates[c].Matrix, f.fronts[c].runs)
		updates[c].release()
	}
	for k, unknown := range fr.unknowns[:fr.pivots] {
		f.diagonal[unknown] = a.diagonal[k]
	}
	copy(updates[i].Row(rest), a.diagonal[fr.pivots:])
	err := dense.Eliminate(ctx, a.panel, a.rest)
	if failed, ok := errors.AsType[*dense.NotPositiveError](err); ok {
		failed.Pivot = int(fr.unknowns[failed.Pivot])
	}
	return err
}

func (a *assembly) addElement(local dense.Matrix, places []int32) {
	for i, row := range places {
		for j, v := range local.Row(i)[:i+1] {
			if v == 0 {
				continue
			}
			col := places[j]
			if row == col {
				if i != j { // a repeated node: the entry's mirror image lands here too
					v *= 2
				}
				a.diagonal[row] += v
			}
			a.from(int(max(row, col)), int(min(row, col)))[0] += v
		}
	}
}

func (a *assembly) addUpdate(update dense.Matrix, runs []run) {
	for k, rows := range runs {
		for i := range rows.length {
			row := update.Row(rows.from + i)
			for _, cols := range runs[:k] {
				addTo(a.from(rows.to+i, cols.to), row[cols.from:][:cols.length])
			}
			addTo(a.from(rows.to+i, rows.to), row[rows.from:][:i+1])
		}
		addTo(a.diagonal[rows.to:], update.Row(update.Cols)[rows.from:][:rows.length])
	}
}

// eachPivot passes on every unknown with its diagonal entry of L.
func (f *Factor) eachPivot(do func(unknown int, pivot float64)) {
	for i := range f.fronts {
		l := f.columns(&f.fronts[i])
		for k, unknown := range f.fronts[i].unknowns[:l.Cols] {
			do(int(unknown), l.At(k, k))
		}
	}
}

// LogDet returns log det A.
func (f *Factor) LogDet() (sum float64) {
	f.eachPivot(func(_ int, pivot float64) { sum += 2 * math.Log(pivot) })
	return sum
}

// WeakestPivot returns the least L_ii²/A_ii, and its unknown. The share is 1 for a
// diagonal matrix, and near the rounding error for one that is singular but for rounding.
func (f *Factor) WeakestPivot() (share float64, unknown int) {
	share = 1
	f.eachPivot(func(i int, pivot float64) {
		if s := pivot * pivot / f.diagonal[i]; s < share {
			share, unknown = s, i
		}
	})
	return share, unknown
}
