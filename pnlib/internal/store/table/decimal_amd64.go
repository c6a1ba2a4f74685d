package table

import (
	"golang.org/x/sys/cpu"

	"github.com/pnlab/pnlab/pnlib/internal/num/simd"
)

//go:noescape
func decimalRowsAVX2(columns [][]float64, text []byte, separator byte) (rows, n int)

// decimalRows reads leading rows in which every cell is a shortDecimal, three times as fast, into the spare
// capacity of the columns. It may stop at any row, and returns how many it has read and their length.
func decimalRows(columns [][]float64, text []byte, separator byte) (rows, n int) {
	if simd.Active == simd.Portable || !cpu.X86.HasBMI1 || !cpu.X86.HasBMI2 {
		return 0, 0
	}
	return decimalRowsAVX2(columns, text, separator)
}
