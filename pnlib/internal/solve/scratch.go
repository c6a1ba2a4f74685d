package solve

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/num/dense"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// scratch hands out temporary space to one goroutine. Most solves are short, and
// would otherwise spend a third of their time on fresh memory. A nil scratch allocates.
type scratch struct {
	room    []float64 // what is left of own, or of the last block
	blocks  []*[]float64
	headers [][]float64
	_       [48]byte // keeps own on a cache line
	own     [1 << 11]float64
}

// Large requests share a few blocks, so that each scratch does not touch as much fresh memory as the greediest.
var (
	scratches     = sync.Pool{New: func() any { s := new(scratch); s.room = s.own[:]; return s }}
	scratchBlocks [bits.UintSize]sync.Pool // by the log of their size
)

func borrow() *scratch { return scratches.Get().(*scratch) } //nolint:forcetypeassert // the pool holds nothing else

// reset takes back all that was handed out.
func (s *scratch) reset() {
	for _, b := range slices.Backward(s.blocks) {
		scratchBlocks[bits.Len(uint(len(*b)-1))].Put(b)
	}
	s.room, s.blocks, s.headers = s.own[:], s.blocks[:0], s.headers[:0]
}

func (s *scratch) release() {
	clear(s.headers)
	s.reset()
	scratches.Put(s)
}

// raw returns n numbers of any value.
func (s *scratch) raw(n int) []float64 {
	const line, block = 8, 1 << 15 // numbers in a cache line, and the fewest in a block
	if s == nil {
		return vec.Make(n)
	}
	if n > len(s.room) {
		size := bits.Len(uint(max(n, block) - 1))
		b, ok := scratchBlocks[size].Get().(*[]float64)
		if !ok {
			b = new(vec.Room(1 << size))
		}
		s.room, s.blocks = *b, append(s.blocks, b)
	}
	v := s.room[:n:n]
	s.room = s.room[min((n+line-1)/line*line, len(s.room)):]
	return v
}

// rawMatrix returns a matrix with entries of any value.
func (s *scratch) rawMatrix(rows, cols int) dense.Matrix {
	return dense.Of(rows, cols, s.raw(rows*cols))
}

// matrix returns a matrix of zeros.
func (s *scratch) matrix(rows, cols int) dense.Matrix {
	m := s.rawMatrix(rows, cols)
	if s != nil {
		clear(m.Data)
	}
	return m
}

// vectors returns a list of n vectors, yet to be set.
func (s *scratch) vectors(n int) [][]float64 {
	if s == nil {
		return make([][]float64, n)
	}
	at := len(s.headers)
	if at+n > cap(s.headers) {
		s.headers, at = make([][]float64, 0, 2*(at+n)+16), 0
	}
	s.headers = s.headers[:at+n]
	return s.headers[at : at+n : at+n]
}
