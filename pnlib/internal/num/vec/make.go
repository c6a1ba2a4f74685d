package vec

// The sizes of a page and of a huge page on the usual processors, in float64 values.
const page, hugePage = 4 << 10 / 8, 2 << 20 / 8

// Make returns n zeros. Each cell and command is a new process, whose first
// touch of a large array would otherwise take longer than the work on it.
func Make(n int) []float64 {
	v := make([]float64, n)
	if n >= hugePage {
		adviseHugePages(v)
		return v
	}
	// A fresh page that is read before it is written faults twice, and the second fault interrupts every other thread.
	for i := 0; i < n+page-1 && n > 0; i += page {
		v[min(i, n-1)] = 0
	}
	return v
}
