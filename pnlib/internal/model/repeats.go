package model

import (
	"math"
	"math/bits"
	"slices"

	"github.com/pnlab/pnlab/pnlib/internal/num/par"
)

// tieShare is the share of ties above which they are taken for copies. True replicates
// tie too, where values are rounded, but not nearly all of them do.
const tieShare = 0.8

// reading is a point and its value.
type reading struct {
	point [4]float64
	value float64
}

func (g Group) reading(row int) reading {
	r := reading{value: g.Y[row]}
	for axis, column := range g.X {
		r.point[axis] = column[row]
	}
	return r
}

// Repeat is a row with the first row that has the same point and value.
type Repeat struct{ Row, First int32 }

// Repeats searches about one row in every stride, and returns how many it searched.
// The rows are picked by their content, so that a copy is searched if its original is.
func (g Group) Repeats(stride int) (found []Repeat, searched int) {
	const chunk, golden = 1 << 15, 0x9e3779b97f4a7c15
	mix := func(hash uint64, v float64) uint64 { return (hash ^ hash>>29 ^ math.Float64bits(v+0)) * golden } // −0 + 0 is 0
	picked, limit := make([][]int32, (len(g.Y)+chunk-1)/chunk), math.MaxUint64/uint64(stride)
	par.Ranges(len(g.Y), chunk, func(_, lo, hi int) {
		rows, x := make([]int32, 0, (hi-lo)/stride*5/4), g.X[0][lo:hi]
		for i, v := range g.Y[lo:hi] {
			if mix(mix(mix(0, v), x[i]), 0) <= limit {
				rows = append(rows, int32(lo+i))
			}
		}
		picked[lo/chunk] = rows
	})
	rows := slices.Concat(picked...)
	// An open table of row numbers takes a tenth of the memory of a map.
	size := bits.Len(uint(2 * len(rows)))
	table := slices.Repeat([]int32{-1}, 1<<size)
	for _, row := range rows {
		hash := mix(1, g.Y[row])
		for _, column := range g.X {
			hash = mix(hash, column[row])
		}
		at := int(hash >> (64 - size))
		for table[at] >= 0 && g.reading(int(table[at])) != g.reading(int(row)) {
			at = (at + 1) % len(table)
		}
		if table[at] < 0 {
			table[at] = row
		} else {
			found = append(found, Repeat{row, table[at]})
		}
	}
	return found, len(rows)
}

// Pasted reports whether repeats are copies: most follow their originals' order,
// or nearly all points that were read more than once have each of their values more than once.
func (g Group) Pasted(repeats []Repeat) bool {
	inOrder, repeated := 0, make([]bool, len(g.Y))
	for i, r := range repeats {
		if repeated[r.Row], repeated[r.First] = true, true; i > 0 && r.Row == repeats[i-1].Row+1 && r.First == repeats[i-1].First+1 {
			inOrder++
		}
	}
	type tally struct{ rows, single int }
	points := map[[4]float64]tally{}
	for row := range g.Y {
		t := points[g.reading(row).point]
		if t.rows++; !repeated[row] {
			t.single++
		}
		points[g.reading(row).point] = t
	}
	// A sensor that is read very often repeats every value, but not each an even number of times.
	copies := map[int32]int{}
	for _, r := range repeats {
		copies[r.First]++
	}
	divisor := map[[4]float64]int{}
	for first, n := range copies {
		point := g.reading(int(first)).point
		divisor[point] = gcd(divisor[point], n+1)
	}
	replicated, copied := 0, 0
	for point, t := range points {
		if t.rows > 1 {
			replicated++
		}
		if t.single == 0 && divisor[point] > 1 {
			copied++
		}
	}
	return 2*inOrder > len(repeats) || float64(copied) >= tieShare*float64(replicated)
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
