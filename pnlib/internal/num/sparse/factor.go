package sparse

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync/atomic"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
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
	updates, errs := make([]update, len(f.fronts)), make([]error, len(f.fronts))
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
	panel    dense.Matrix
	rest     triangle
	diagonal []float64
}

// update is a front's Schur complement, with A's diagonal there.
type update struct {
	triangle
	diagonal block
}

// from returns row i from column j on, as far as the part that holds it goes.
func (a *assembly) from(i, j int) []float64 {
	p := a.panel.Cols
	if j < p {
		return a.panel.Data[i*p+j:]
	}
	return a.rest.row(i - p)[j-p:]
}

// eliminate makes a front's columns of L, and its update.
func (f *Factor) eliminate(ctx context.Context, i int, element Element, updates []update, room *arena) error {
	fr := &f.fronts[i]
	updates[i] = update{room.triangle(len(fr.unknowns) - fr.pivots), room.zeros(1, len(fr.unknowns))}
	a := assembly{f.columns(fr), updates[i].triangle, updates[i].diagonal.Data}
	par.Ranges(len(a.panel.Data), 1<<20, func(_, lo, hi int) { clear(a.panel.Data[lo:hi]) }) // its first touch is slow
	for _, e := range fr.elements {
		local := room.zeros(len(f.places[e]), len(f.places[e]))
		element(e, local.Matrix)
		a.addElement(local.Matrix, f.places[e])
		local.release()
	}
	for _, c := range fr.children {
		a.addUpdate(updates[c].triangle, updates[c].diagonal.Data[f.fronts[c].pivots:], f.fronts[c].runs)
		updates[c].diagonal.release()
		for k := range updates[c].triangle {
			updates[c].triangle[k].release()
		}
	}
	for k, unknown := range fr.unknowns[:fr.pivots] {
		f.diagonal[unknown] = a.diagonal[k]
	}
	bands := make([]dense.Matrix, 0, 4)
	for _, b := range a.rest {
		bands = append(bands, b.Matrix)
	}
	err := dense.Eliminate(ctx, a.panel, bands...)
	if failed, ok := errors.AsType[*dense.NotPositiveError](err); ok {
		failed.Pivot = int(fr.unknowns[failed.Pivot])
	}
	return err
}

func (a *assembly) addElement(local dense.Matrix, places []int32) {
	p := int32(a.panel.Cols)
	for i, row := range places {
		left, right := a.panel.Row(int(row)), []float64(nil)
		if row >= p {
			right = a.rest.row(int(row - p))
		}
		for j, v := range local.Row(i)[:i+1] {
			switch col := places[j]; {
			case v == 0:
			case col > row:
				a.from(int(col), int(row))[0] += v
			case col == row:
				if i != j { // a repeated node: the entry's mirror image lands here too
					v *= 2
				}
				a.diagonal[row] += v
				a.from(int(row), int(row))[0] += v
			case col < p:
				left[col] += v
			default:
				right[col-p] += v
			}
		}
	}
}

func (a *assembly) addUpdate(update triangle, diagonal []float64, runs []run) {
	add := func(k int) {
		rows := runs[k]
		for i := range rows.length {
			row := update.row(rows.from + i)
			for _, cols := range runs[:k] {
				addTo(a.from(rows.to+i, cols.to), row[cols.from:][:cols.length])
			}
			addTo(a.from(rows.to+i, rows.to), row[rows.from:][:i+1])
		}
		addTo(a.diagonal[rows.to:], diagonal[rows.from:][:rows.length])
	}
	if len(a.diagonal) >= wideFront {
		par.For(len(runs), func(_, k int) { add(k) })
		return
	}
	for k := range runs {
		add(k)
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
