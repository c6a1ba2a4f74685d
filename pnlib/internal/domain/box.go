package domain

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

type point [maxDim]float64

// box is a closed box that may be flat along some axes: a cell, a face, an edge or a point.
type box struct{ lo, hi point }

func (d *Domain) box() (b box) {
	copy(b.lo[:], d.Lo)
	copy(b.hi[:], d.Hi)
	return b
}

// axes lists the axes along which b is not flat.
func (b box) axes() []int {
	axes := make([]int, 0, maxDim)
	for a := range maxDim {
		if b.hi[a] > b.lo[a] {
			axes = append(axes, a)
		}
	}
	return axes
}

// with is b with other bounds along one axis.
func (b box) with(axis int, lo, hi float64) box {
	b.lo[axis], b.hi[axis] = lo, hi
	return b
}

// meet is the intersection of two boxes, if there is one.
func (b box) meet(other box) (_ box, ok bool) {
	for a := range maxDim {
		if b = b.with(a, max(b.lo[a], other.lo[a]), min(b.hi[a], other.hi[a])); b.lo[a] > b.hi[a] {
			return b, false
		}
	}
	return b, true
}

// join is the least box that holds both.
func (b box) join(other box) box {
	for a := range maxDim {
		b = b.with(a, min(b.lo[a], other.lo[a]), max(b.hi[a], other.hi[a]))
	}
	return b
}

func (b box) has(p point) bool {
	_, ok := b.meet(box{p, p})
	return ok
}

func (b box) centre() (p point) {
	for a := range p {
		p[a] = (b.lo[a] + b.hi[a]) / 2
	}
	return p
}

// pad widens b by a multiple of the resolution.
func (d *Domain) pad(b box, times float64) box {
	for a := range d.Lo {
		b = b.with(a, b.lo[a]-times*d.resolution(a), b.hi[a]+times*d.resolution(a))
	}
	return b
}

// halves cuts b in two along each axis where it is not flat.
func (b box) halves() []box {
	cells := []int{1, 1, 1}
	for _, a := range b.axes() {
		cells[a] = 2
	}
	return b.cut(cells)
}

// faces gives the two ends of b along an axis.
func (b box) faces(axis int) []box {
	return []box{b.with(axis, b.lo[axis], b.lo[axis]), b.with(axis, b.hi[axis], b.hi[axis])}
}

// at is the coordinate i/n of the way along an axis, exact at both ends.
func (b box) at(axis, i, n int) float64 {
	if i == n {
		return b.hi[axis]
	}
	return b.lo[axis] + (b.hi[axis]-b.lo[axis])*float64(i)/float64(n)
}

// cut divides b into cells[a] equal parts along each axis, the last axis running fastest.
func (b box) cut(cells []int) []box {
	parts := []box{b}
	for a, n := range cells {
		finer := make([]box, 0, len(parts)*n)
		for _, p := range parts {
			for i := range n {
				finer = append(finer, p.with(a, b.at(a, i, n), b.at(a, i+1, n)))
			}
		}
		parts = finer
	}
	return parts
}

// lattice writes into x the corners of n equal cells along each axis where b is not flat.
func (b box) lattice(x [][]float64, n int) [][]float64 {
	var (
		ticks [maxDim][]float64
		room  [maxDim][probeCells + 1]float64
	)
	for a := range x {
		ticks[a] = append(room[a][:0], b.lo[a])
		for i := 1; i <= n && b.hi[a] > b.lo[a]; i++ {
			ticks[a] = append(ticks[a], b.at(a, i, n))
		}
	}
	for a := range x {
		x[a] = x[a][:0]
	}
	return appendTensor(x, ticks[:len(x)])
}

// tensor lists all combinations of the ticks of each axis, the last axis running fastest.
func tensor(ticks [][]float64) [][]float64 { return appendTensor(make([][]float64, len(ticks)), ticks) }

func appendTensor(x, ticks [][]float64) [][]float64 {
	total := 1
	for _, t := range ticks {
		total *= len(t)
	}
	run := total
	for a, t := range ticks {
		run /= len(t)
		column := slices.Grow(x[a], total)
		for range total / (run * len(t)) {
			for _, v := range t {
				for range run {
					column = append(column, v)
				}
			}
		}
		x[a] = column
	}
	return x
}

// climb looks for a maximum of f in b on ever smaller lattices, starting
// within a cell of p on the lattice of n cells an axis.
func (b box) climb(p point, dim, n, steps int, f func(x [][]float64) []float64) (point, float64) {
	best, x := math.Inf(-1), make([][]float64, dim)
	for step := range steps {
		near := b
		for a := range dim {
			reach := math.Ldexp((b.hi[a]-b.lo[a])/float64(n), -step)
			near = near.with(a, max(b.lo[a], p[a]-reach), min(b.hi[a], p[a]+reach))
		}
		values := f(near.lattice(x, probeCells))
		if i := largest(values); values[i] > best {
			p, best = pointOf(x, i), values[i]
		}
	}
	return p, best
}

// largest is the index of the largest value, passing over NaN.
func largest(values []float64) int {
	best := 0
	for i, v := range values {
		if v > values[best] || math.IsNaN(values[best]) {
			best = i
		}
	}
	return best
}

func pointOf(x [][]float64, i int) (p point) {
	for a := range x {
		p[a] = x[a][i]
	}
	return p
}

func pick(x [][]float64, indices []int) [][]float64 {
	picked := make([][]float64, len(x))
	for a := range x {
		picked[a] = make([]float64, len(indices))
		for k, i := range indices {
			picked[a][k] = x[a][i]
		}
	}
	return picked
}

func section(x [][]float64, lo, hi int) [][]float64 {
	part := make([][]float64, len(x))
	for a := range x {
		part[a] = x[a][lo:hi]
	}
	return part
}

// describe writes a point for a message.
func (d *Domain) describe(p point) string {
	coordinates := make([]string, d.Dim())
	for a := range coordinates {
		coordinates[a] = fmt.Sprintf("%.6g", p[a])
	}
	return "(" + strings.Join(coordinates, ", ") + ")"
}
