package table

import (
	"cmp"
	"math"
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
	if v, n = shortDecimal(text); n > 0 {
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

// shortDecimal reads a number such as -12.5 of at most 15 digits, and returns a length of 0 for any other.
// The digits and the power of ten are then exact, so their quotient is rounded correctly.
func shortDecimal(text []byte) (v float64, n int) {
	start, digits := 0, int64(0)
	if text[0] == '-' {
		start = 1
	}
	for n = start; text[n]-'0' < 10; n++ {
		digits = 10*digits + int64(text[n]-'0')
	}
	point := n
	if text[point] != '.' {
		return 0, 0
	}
	for n++; text[n]-'0' < 10; n++ {
		digits = 10*digits + int64(text[n]-'0')
	}
	if count := n - start - 1; count < 1 || count > 15 || numeric[text[n]] || text[n] == '.' {
		return 0, 0
	}
	return float64(1-2*start) * float64(digits) / math.Pow10(n-point-1), n
}
