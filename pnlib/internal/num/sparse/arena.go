package sparse

import (
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// block is a scratch matrix, to be released after use.
type block struct {
	dense.Matrix
	from *arena // nil if it did not fit
	span
}

type span struct{ start, end int }

// arena hands out scratch space, always the first that fits. The first touch of memory
// costs more than most fronts' arithmetic, and so the far end is never touched.
type arena struct {
	mu   sync.Mutex
	data []float64
	free []span // in order
}

var arenas = sync.Pool{New: func() any { return new(arena) }}

// newArena returns room for some blocks that have a row for each unknown of the largest front, and for at least so many entries.
func (a *Analysis) newArena(blocks, cols, least int) *arena {
	room := arenas.Get().(*arena)
	if size := blocks * (a.widest + 8) * cols; len(room.data) < size {
		room.data = vec.Room(max(size, least))
	}
	return room.reset()
}

func (a *arena) reset() *arena {
	a.free = append(a.free[:0], span{0, len(a.data)})
	return a
}

func (a *arena) close() { arenas.Put(a) }

// borrow returns a matrix with undefined entries.
func (a *arena) borrow(rows, cols int) block {
	size := (rows*cols + 8) &^ 7
	a.mu.Lock()
	at := slices.IndexFunc(a.free, func(s span) bool { return s.end-s.start > size })
	if at < 0 {
		a.mu.Unlock()
		return block{Matrix: dense.New(rows, cols)}
	}
	start := a.free[at].start
	a.free[at].start += size
	a.mu.Unlock()
	return block{dense.Of(rows, cols, a.data[start:start+size:start+size]), a, span{start, start + size}}
}

// triangle is a lower triangle in bands of rows, which take little more room than it does.
type triangle []block

const bandRows = 3 * dense.BandRows

// triangle returns one with zeros up to the diagonal, and as far past it as the dense kernels stray.
func (a *arena) triangle(n int) (t triangle) {
	for top := 0; top < n || t == nil; top += bandRows {
		t = append(t, a.borrow(min(bandRows, n-top), min(n, top+bandRows)))
	}
	par.For(len(t), func(_, k int) {
		for i := range t[k].Rows {
			clear(t[k].Row(i)[:min(t[k].Cols, k*bandRows+i+8)])
		}
	})
	return t
}

func (t triangle) row(i int) []float64 { return t[uint(i)/bandRows].Row(int(uint(i) % bandRows)) }

func (a *arena) zeros(rows, cols int) block {
	b := a.borrow(rows, cols)
	clear(b.Data)
	return b
}

func (b *block) release() {
	a, s := b.from, b.span
	if *b = (block{}); a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	hi, _ := slices.BinarySearchFunc(a.free, s, func(a, b span) int { return a.start - b.start })
	lo := hi
	if lo > 0 && a.free[lo-1].end == s.start {
		lo, s.start = lo-1, a.free[lo-1].start
	}
	if hi < len(a.free) && a.free[hi].start == s.end {
		hi, s.end = hi+1, a.free[hi].end
	}
	a.free = slices.Replace(a.free, lo, hi, s)
}
