package table

import (
	"math"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/pnlab/pnlab/pnlib/internal/num/seeded"
)

func TestPlainNumbersAreStrconvs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, text := range rapid.SliceOfN(rapid.StringMatching(`-?[0-9]{0,10}\.?[0-9]{0,12}(e-?[0-9]|\.|-)?`), 50, 50).Draw(t, "texts") {
			want, err := strconv.ParseFloat(text, 64)
			got, _, n := plainNumber([]byte(text + "\n123456789012345678901234")[:len(text)+1], false)
			if err == nil && (n != len(text) || math.Float64bits(got) != math.Float64bits(want)) || err != nil && n != 0 {
				t.Fatalf("%q is read as %v, of length %d; want %v, %v", text, got, n, want, err)
			}
		}
	})
}
