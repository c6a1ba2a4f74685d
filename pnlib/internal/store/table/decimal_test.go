package table

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/pnlab/pnlab/pnlib/internal/num/seeded"
)

func TestPlainNumbersAreStrconvs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, text := range rapid.SliceOfN(rapid.StringMatching(`-?[0-9]{0,10}\.?[0-9]{0,12}(e-?[0-9]|\.|-)?`), 50, 50).Draw(t, "texts") {
			want, err := strconv.ParseFloat(text, 64)
			got, _, n := plainNumber([]byte(text+"\n"), false)
			if err == nil && (n != len(text) || math.Float64bits(got) != math.Float64bits(want)) || err != nil && n != 0 {
				t.Fatalf("%q is read as %v, of length %d; want %v, %v", text, got, n, want, err)
			}
		}
	})
}

func TestDecimalRowsAreStrconvs(t *testing.T) {
	cell := rapid.OneOf(rapid.StringMatching(`-?[0-9]{0,8}\.[0-9]{0,9}`), rapid.StringMatching(`-?[0-9]{0,17}\.?[0-9./:e -]{0,2}`))
	rapid.Check(t, func(t *rapid.T) {
		for _, cells := range rapid.SliceOfN(rapid.SliceOfN(cell, 1, 3), 50, 50).Draw(t, "rows") {
			line, columns := strings.Join(cells, ";")+"\n", [][]float64{make([]float64, 1, 3), make([]float64, 1, 3)}
			rows, n := decimalRows(columns, []byte(strings.Repeat(line, 90)), ';')
			if rows > 2 || n != rows*len(line) || rows > 0 && len(cells) != 2 {
				t.Fatalf("%q gives %d rows in %d bytes", line, rows, n)
			}
			for k := range min(rows, 1) * 2 {
				want, err := strconv.ParseFloat(cells[k], 64)
				if got := columns[k][:3][2]; err != nil || math.Float64bits(got) != math.Float64bits(want) {
					t.Fatalf("%q is read as %v; want %v, %v", cells[k], got, want, err)
				}
			}
		}
	})
}
