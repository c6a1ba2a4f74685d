package vec

import "unsafe"

// The sizes of a page and of a huge page on the usual processors, in float64 values.
const page, hugePage = 4 << 10 / 8, 2 << 20 / 8

// Room returns n zeros that will be written before they are read, perhaps by several threads. Each cell and
// command is a new process, whose first touch of a large array would otherwise take longer than the work on it.
func Room(n int) []float64 {
	if n < hugePage {
		return make([]float64, n)
	}
	if n < 3*hugePage {
		v := make([]float64, n)
		adviseHugePages(v)
		return v
	}
	// Only aligned runs become huge pages.
	whole := (n + hugePage/2) &^ (hugePage - 1)
	v := make([]float64, max(n, whole)+hugePage)
	v = v[-uintptr(unsafe.Pointer(&v[0]))/8%hugePage:]
	adviseHugePages(v[:whole])
	return v[:n:n]
}

// Make returns n zeros, which may be read or summed into.
func Make(n int) []float64 {
	v := Room(n)
	if n >= hugePage {
		return v
	}
	// A fresh page that is read before it is written faults twice, and the second fault interrupts every other thread.
	for i := 0; i < n+page-1 && n > 0; i += page {
		v[min(i, n-1)] = 0
	}
	return v
}
