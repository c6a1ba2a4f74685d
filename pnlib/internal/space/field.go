package space

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/expr"
	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
)

// Function returns the member of the space with coefficients θ, which must not change afterwards.
func (s *Space) Function(theta []float64) *expr.Expr {
	return expr.Leaf(&field{s, s.Expand(flat(len(theta), 1, theta)).Data, sync.OnceValue(func() string {
		if s.key == "" {
			return ""
		}
		bytes, _ := binary.Append([]byte(s.key), binary.LittleEndian, theta) // floats always encode
		sum := sha256.Sum256(bytes)
		return hex.EncodeToString(sum[:])
	})})
}

type field struct {
	space *Space
	c     []float64
	key   func() string
}

func (f *field) Key() string { return f.key() }

// fieldBlock is how many points share each call of a kernel.
const fieldBlock = 128

// Eval gathers the coefficients of each point, since its points come in no order.
func (f *field) Eval(order expr.Index, x [][]float64, out []float64) {
	s := f.space
	if s.basis != nil {
		values := dense.New(s.size, min(len(out), s.Block()))
		for lo := 0; lo < len(out); lo += s.Block() {
			values.Cols = min(s.Block(), len(out)-lo)
			s.basis.Eval(order, Slice(x, lo, lo+values.Cols), values)
			dense.Mul(flat(1, values.Cols, out[lo:]), flat(1, s.size, f.c), values)
		}
		return
	}
	if s.axes[0].p == 4 && order.Order() == 0 {
		f.cubic(x, out)
		return
	}
	n, p, last := min(len(out), fieldBlock), s.axes[0].p, len(s.axes)-1
	// A point's coefficients lie in lines of p along the last axis, at these offsets from its first.
	offsets := []int{0}
	for i, a := range s.axes[:last] {
		var longer []int
		for _, offset := range offsets {
			for r := range a.p {
				longer = append(longer, (offset+r)*s.axes[i+1].size())
			}
		}
		offsets = longer
	}
	room := roomPool.Get().(*[]float64)
	defer roomPool.Put(room)
	*room = slices.Grow((*room)[:0], (1+2*p+len(offsets))*n)
	first := make([]int, n)
	for lo := 0; lo < len(out); lo += n {
		first = first[:min(n, len(out)-lo)]
		clear(first)
		all := flat(1+2*p+len(offsets), len(first), (*room)[:cap(*room)])
		rows := func(top, count int) dense.Matrix { return all.View(top, 0, count, all.Cols) }
		t, values, work, sums := all.Row(0), rows(1, p), rows(1+p, p), rows(1+2*p, len(offsets))
		for i, a := range s.axes {
			for k, v := range x[i][lo:][:len(first)] {
				first[k] = first[k]*a.size() + a.locate(v)*a.step
			}
		}
		s.axes[last].values(order[last], x[last][lo:], t, work, values)
		for line, offset := range offsets {
			for r := range p {
				row, c := work.Row(r)[:len(first)], f.c[offset+r:]
				for k, at := range first {
					row[k] = c[at]
				}
			}
			dense.SumProducts(sums.Row(line), work, values)
		}
		for i := last - 1; i >= 0; i-- {
			s.axes[i].values(order[i], x[i][lo:], t, work, values)
			for line := range sums.Rows / p {
				dense.SumProducts(t, sums.View(line*p, 0, p, sums.Cols), values)
				copy(sums.Row(line), t)
			}
			sums.Rows /= p
		}
		copy(out[lo:], sums.Row(0))
	}
}

// cubic is Eval for the values of the usual splines, which it keeps in registers.
func (f *field) cubic(x [][]float64, out []float64) {
	var (
		values [3][fieldBlock][4]float64
		first  [fieldBlock]int
	)
	axes := f.space.axes
	for lo := 0; lo < len(out); lo += fieldBlock {
		out := out[lo:min(len(out), lo+fieldBlock)]
		clear(first[:])
		for i, a := range axes {
			pieces, size := a.derivative(0), a.size()
			for k, v := range x[i][lo:][:len(out)] {
				cell := a.locate(v)
				t, p, b := (v-a.Lo)*a.density-float64(cell)-0.5, (*[16]float64)(pieces[cell].Data), &values[i][k]
				first[k] = first[k]*size + cell*a.step
				b[0], b[1] = p[0]+t*(p[1]+t*(p[2]+t*p[3])), p[4]+t*(p[5]+t*(p[6]+t*p[7]))
				b[2], b[3] = p[8]+t*(p[9]+t*(p[10]+t*p[11])), p[12]+t*(p[13]+t*(p[14]+t*p[15]))
			}
		}
		switch len(axes) {
		case 1:
			for k := range out {
				out[k] = dot4(f.c[first[k]:], &values[0][k])
			}
		case 2:
			for k, line := 0, axes[1].size(); k < len(out); k++ {
				out[k] = dot16(f.c[first[k]:], line, &values[0][k], &values[1][k])
			}
		default:
			for k, line, plane := 0, axes[2].size(), axes[1].size()*axes[2].size(); k < len(out); k++ {
				out[k] = 0
				for r, v := range values[0][k] {
					out[k] += v * dot16(f.c[first[k]+r*plane:], line, &values[1][k], &values[2][k])
				}
			}
		}
	}
}

func dot4(c []float64, b *[4]float64) float64 { return c[3]*b[3] + c[2]*b[2] + (c[1]*b[1] + c[0]*b[0]) }

func dot16(c []float64, line int, a, b *[4]float64) float64 {
	return a[0]*dot4(c, b) + a[1]*dot4(c[line:], b) + (a[2]*dot4(c[2*line:], b) + a[3]*dot4(c[3*line:], b))
}

var roomPool = sync.Pool{New: func() any { return new([]float64) }}

// values sets column k of out to a derivative of the local functions at x[k].
// Most cells have the middle one's polynomials, so one product serves them. It overwrites t and powers.
func (a *axis) values(order uint8, x, t []float64, powers, out dense.Matrix) {
	pieces := a.derivative(order)
	common := &pieces[a.cells/2]
	var others [fieldBlock]int32
	n := 0
	for k, v := range x[:len(t)] {
		cell := a.locate(v)
		if t[k] = (v-a.Lo)*a.density - float64(cell) - 0.5; &pieces[cell].Data[0] != &common.Data[0] {
			others[n] = int32(k)
			n++
		}
	}
	powers.Rows = common.Cols
	dense.Powers(powers, t)
	dense.Mul(out, *common, powers)
	for _, k := range others[:n] {
		piece := &pieces[a.locate(x[k])]
		for r := range a.p {
			out.Data[r*out.Stride+int(k)] = horner(piece.Data[r*piece.Cols:(r+1)*piece.Cols], t[k])
		}
	}
}

// Slice returns the points from lo to hi.
func Slice(x [][]float64, lo, hi int) [][]float64 {
	part := make([][]float64, len(x))
	for i := range x {
		part[i] = x[i][lo:hi]
	}
	return part
}
