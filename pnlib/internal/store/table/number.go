package table

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unsafe"
)

// locatedCell is a cell with its line, which is 0 if there was no such cell.
type locatedCell struct {
	cell string
	line int
}

// marks records the first number with each decimal mark, since 1,234 and 1.234
// mean nothing sure until the rest of the file is known.
type marks struct {
	point, comma locatedCell
	decimalComma bool // some comma cannot have been a separator of thousands
}

func (m *marks) merge(later marks) {
	m.point, m.comma = cmp.Or(m.point, later.point), cmp.Or(m.comma, later.comma)
	m.decimalComma = m.decimalComma || later.decimalComma
}

func (m *marks) check(separator byte) error {
	switch {
	case m.comma.line == 0:
		return nil
	case m.point.line != 0:
		return faultAt(m.comma.line, "%s has a comma, but %s in row %d has a point; use one decimal mark, and no separator of thousands",
			quote(m.comma.cell), quote(m.point.cell), m.point.line)
	case !m.decimalComma && separator != ';': // semicolons are there because commas are decimal
		return faultAt(m.comma.line, "the comma in %s may mark decimals or thousands; use decimal points, and no separator of thousands", quote(m.comma.cell))
	}
	return nil
}

// parseCell reads a decimal number with either mark, NaN and infinities included.
func parseCell(cell string) (float64, bool) {
	cell = strings.ReplaceAll(strings.Replace(trim(cell), ",", ".", 1), "−", "-")
	v, err := strconv.ParseFloat(cell, 64)
	return v, (err == nil || math.IsInf(v, 0)) && !strings.ContainsAny(cell, "xX_")
}

func looksNumeric(cell string) bool {
	_, ok := parseCell(cell)
	return ok || trim(cell) != "" && isMissing(cell)
}

// isMissing reports whether a cell is empty, or holds what R, NumPy, Excel or a database writes for no value.
func isMissing(cell string) bool {
	switch strings.ToUpper(trim(cell)) {
	case "", "NA", "NAN", "N/A", "#N/A", "NULL":
		return true
	}
	return false
}

// number reads a finite number and notes its decimal mark.
func (m *marks) number(cell string, line int) (float64, bool) {
	v, ok := parseCell(cell)
	if whole, fraction, comma := strings.Cut(cell, ","); comma {
		m.comma = cmp.Or(m.comma, locatedCell{cell, line})
		whole, fraction = strings.TrimLeft(trim(whole), "+-−"), trim(fraction)
		thousands := len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0' && len(fraction) == 3 && !strings.ContainsAny(fraction, "eE")
		m.decimalComma = m.decimalComma || !thousands
	} else if strings.Contains(cell, ".") {
		m.point = cmp.Or(m.point, locatedCell{cell, line})
	}
	return v, ok && !math.IsNaN(v-v)
}

func notNumber(column, cell string, line int) error {
	if looksNumeric(cell) {
		return faultAt(line, "column %s holds %s, which is not a finite number; correct it or delete the row", column, quote(cell))
	}
	return faultAt(line, "column %s holds %s, which is not a number such as -1234.5 or 1.2e-3; correct it, or if it marks a missing reading, add missing = %[2]s to the columns", column, quote(cell))
}

// numeric marks the bytes of a decimal number, but for its decimal mark.
var numeric = [256]bool{'0': true, '1': true, '2': true, '3': true, '4': true, '5': true, '6': true, '7': true, '8': true, '9': true, '+': true, '-': true, 'e': true, 'E': true}

// plainNumber reads the finite number that text begins with, and returns its
// decimal mark and length, or 0 for none. The text ends in a line feed.
func plainNumber(text []byte, commas bool) (v float64, mark byte, n int) {
	if v, n = shortDecimal(text); n > 0 && !numeric[text[n]] && text[n] != '.' {
		return v, '.', n
	}
	for ; numeric[text[n]] || text[n] == '.' || commas && text[n] == ','; n++ {
		if !numeric[text[n]] {
			mark = text[n]
		}
	}
	cell := unsafe.String(&text[0], n) // ParseFloat keeps no reference to it
	if mark == ',' {
		cell = strings.Replace(cell, ",", ".", 1)
	}
	v, err := strconv.ParseFloat(cell, 64)
	if err != nil {
		return 0, 0, 0
	}
	return v, mark, n
}

// shortDecimal reads the start of a text if that is a number such as -12.5 of at most 15 digits, and otherwise returns a length of 0.
// The digits and the power of ten are then exact, so their quotient is rounded correctly. It takes eight bytes at a time,
// since a loop would mispredict where each number ends.
func shortDecimal(text []byte) (v float64, n int) {
	if cap(text) < 24 {
		return 0, 0
	}
	var sign uint64
	room := (*[24]byte)(text[:24]) // what follows the line feed does not count
	if room[0] == '-' {
		sign = 1
	}
	const zeros = 0x3030303030303030
	first := binary.LittleEndian.Uint64(room[sign:]) ^ zeros
	whole := leadingDigits(first)
	if whole > 7 || room[sign+whole] != '.' {
		return 0, 0
	}
	before := uint64(1)<<(8*whole) - 1
	first = first&before | (binary.LittleEndian.Uint64(room[sign+1:])^zeros)&^before
	second := binary.LittleEndian.Uint64(room[sign+9:]) ^ zeros
	some := leadingDigits(first)
	more := leadingDigits(second) & -(some / 8)
	if some == 0 || more > 7 {
		return 0, 0
	}
	digits := float64(int64(digitsValue(first<<((64-8*some)&63))))*tens[more] + float64(int64(digitsValue(second<<8<<((56-8*more)&63))))
	return math.Float64frombits(math.Float64bits(digits/tens[(some+more-whole)&15]) | sign<<63), int(sign + some + more + 1)
}

var tens = [16]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// leadingDigits counts the bytes, from the lowest, that are below 10.
func leadingDigits(w uint64) uint64 {
	return uint64(bits.TrailingZeros64((w+0x7676767676767676|w)&0x8080808080808080)) / 8
}

// digitsValue returns the number whose decimal digits are the bytes, the lowest first.
func digitsValue(w uint64) uint64 {
	w = w * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	w = w * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return w * (10000<<32 + 1) >> 32
}
