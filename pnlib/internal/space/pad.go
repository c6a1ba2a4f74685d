package space

import (
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// pad is scratch space that is handed out in pieces.
type pad struct {
	data []float64
	used int
}

var pads = sync.Pool{New: func() any { return new(pad) }}

func borrowPad() *pad {
	p := pads.Get().(*pad)
	p.used = 0
	return p
}

// take returns n undefined values.
func (p *pad) take(n int) []float64 {
	if p.used += n; p.used > len(p.data) {
		p.data = vec.Make(p.used + p.used/4)
	}
	return p.data[p.used-n : p.used]
}

func (p *pad) zeros(rows, cols int) dense.Matrix {
	m := dense.Of(rows, cols, p.take(rows*cols))
	clear(m.Data)
	return m
}

// compact returns x without gaps between its rows.
func (p *pad) compact(x dense.Matrix) dense.Matrix {
	if x.Stride == x.Cols {
		return x
	}
	out := dense.Of(x.Rows, x.Cols, p.take(x.Rows*x.Cols))
	dense.Copy(out, x)
	return out
}

// kronecker multiplies x, which may have gaps, by the Kronecker product of the factors, to and fro between two pieces.
func (p *pad) kronecker(factors []linear, x dense.Matrix) dense.Matrix {
	most := x.Cols
	for _, f := range factors {
		most *= max(f.rows, f.cols)
	}
	last, other := p.take(most), p.take(most)
	dense.Copy(dense.Of(x.Rows, x.Cols, last), x)
	return kronecker(func(size int) []float64 {
		last, other = other, last
		return last[:size]
	}, factors, dense.Of(x.Rows, x.Cols, last))
}
