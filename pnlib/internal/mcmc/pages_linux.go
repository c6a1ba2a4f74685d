package mcmc

import (
	"os"
	"syscall"
	"unsafe"

	"github.com/pnlab/pnlab/pnlib/internal/dense"
)

// newDraws is dense.New on huge pages where the system grants them. Faults on
// small pages would take a fifth of the time of direct draws.
func newDraws(rows, cols int) dense.Matrix {
	m := dense.New(rows, cols)
	if size := 8 * len(m.Data); size >= 4<<20 {
		bytes := unsafe.Slice((*byte)(unsafe.Pointer(&m.Data[0])), size)
		skip := -uintptr(unsafe.Pointer(&bytes[0])) % uintptr(os.Getpagesize())
		_ = syscall.Madvise(bytes[skip:], syscall.MADV_HUGEPAGE) // it is only advice
	}
	return m
}
