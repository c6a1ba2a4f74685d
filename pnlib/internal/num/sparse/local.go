package sparse

import (
	"cmp"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
)

// Local holds vectors, one to a column, that vanish but on some unknowns of one element.
type Local struct {
	Unknowns []int // one for each row
	dense.Matrix
}

// pivot is where an unknown is eliminated.
type pivot struct{ front, row int32 }

type localSolve struct {
	*Factor
	pivots []pivot
	visit  func(local int, unknowns []int32, rows dense.Matrix)
}

// started is a Local with its number and its first front.
type started struct {
	Local
	number, front int
}

// SolveLocal passes on the rows of L⁻¹b that are not zero, for each Local b, some unknowns at a time. They lie in the fronts from its first one
// to the root. Calls for different Locals may be concurrent. It reports false, and does nothing, if it would take more than so many multiply-adds.
func (f *Factor) SolveLocal(locals []Local, limit float64, visit func(local int, unknowns []int32, rows dense.Matrix)) bool {
	s, path := localSolve{f, make([]pivot, f.n), visit}, make([]float64, len(f.fronts))
	for i, fr := range slices.Backward(f.fronts) {
		for row, unknown := range fr.unknowns[:fr.pivots] {
			s.pivots[unknown] = pivot{int32(i), int32(row)}
		}
		const moving = 40 // a row, in multiply-adds
		path[i] += float64(len(fr.unknowns)*(fr.pivots+moving) - fr.pivots*fr.pivots/2)
		for _, c := range fr.children {
			path[c] = path[i]
		}
	}
	all := make([]started, len(locals))
	for k, l := range locals {
		all[k] = started{l, k, f.root()}
		for _, unknown := range l.Unknowns {
			all[k].front = min(all[k].front, int(s.pivots[unknown].front))
		}
		if limit -= float64(l.Cols) * path[all[k].front]; limit < 0 {
			return false
		}
	}
	slices.SortStableFunc(all, func(a, b started) int { return cmp.Compare(a.front, b.front) })
	var passes [][]started
	for lo, hi := 0, 0; lo < len(all); lo = hi {
		for cols := 0; hi < len(all) && cols < 2*passColumns; hi++ {
			cols += all[hi].Cols
		}
		passes = append(passes, all[lo:hi])
	}
	par.For(len(passes), func(_, k int) {
		room := f.newArena(6, columnsOf(passes[k]), 0)
		defer room.close()
		s.climb(f.root(), passes[k], room)
	})
	return true
}

func columnsOf(locals []started) (cols int) {
	for _, l := range locals {
		cols += l.Cols
	}
	return cols
}

// climb solves in a front and beneath it for the vectors that start there, and returns the front's rows.
func (s localSolve) climb(i int, locals []started, room *arena) block {
	fr := &s.fronts[i]
	shares, rest := make([]block, len(fr.children)), locals
	for k, c := range fr.children {
		count := 0
		for count < len(rest) && rest[count].front <= c {
			count++
		}
		if count > 0 {
			shares[k], rest = s.climb(c, rest[:count], room), rest[count:]
		}
	}
	x, left := room.zeros(len(fr.unknowns), columnsOf(locals)), 0
	for k, c := range fr.children {
		for _, r := range s.fronts[c].runs {
			for row := 0; row < r.length && shares[k].Cols > 0; row++ {
				copy(x.Row(r.to + row)[left:], shares[k].Row(s.fronts[c].pivots+r.from+row))
			}
		}
		left += shares[k].Cols
		shares[k].release()
	}
	left = 0
	for _, l := range locals {
		for row, unknown := range l.Unknowns {
			if at := s.pivots[unknown]; int(at.front) == i {
				addTo(x.Row(int(at.row))[left:], l.Row(row))
			}
		}
		left += l.Cols
	}
	own, left := s.forwardFront(fr, x.Matrix), 0
	for _, l := range locals {
		s.visit(l.number, fr.unknowns[:fr.pivots], own.View(0, left, own.Rows, l.Cols))
		left += l.Cols
	}
	return x
}
