//go:build !amd64

package table

func decimalRows([][]float64, []byte, byte) (rows, n int) { return 0, 0 }
