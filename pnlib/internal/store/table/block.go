package table

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
)

// block is a run of whole rows, and what was read from them.
type block struct {
	text []byte
	line int // where text begins

	rows   *Table
	labels map[string]string // each text once, since a cell would keep its whole row in memory
	marks  marks
	err    error
}

func (b *block) parse(h *Header) {
	if !b.parsePlain(h) {
		b.rows.clear()
		b.marks = marks{}
		b.err = b.parseRecords(h)
	}
}

// parseRecords reads rows of any form, and names the first fault.
func (b *block) parseRecords(h *Header) error {
	r, done := newReader(b.text, h.separator)
	defer done()
	for {
		cells, err := r.Read()
		if err != nil {
			return recordFault(err, b.line)
		}
		line, _ := r.FieldPos(0)
		line += b.line - 1
		n := len(filled(cells))
		// In a file of one column, "" is how pandas tells a missing value from a blank row.
		if n == 0 && (h.most > 1 || !bytes.HasSuffix(b.text[:r.InputOffset()], []byte("\"\"\n"))) {
			continue
		}
		if h.separator == ' ' {
			cells = cells[:max(n, 1)]
		}
		if n > h.most || len(cells) < h.fewest {
			return h.wrongLength(cells, line)
		}
		b.rows.place(b.rows.Len(), line)
		for k, at := range h.numbers {
			v, ok := b.marks.number(cells[at], line)
			if !ok && !isMissing(cells[at]) && trim(cells[at]) != h.missing {
				return notNumber(h.shown(at), cells[at], line)
			} else if !ok {
				v = math.NaN()
			}
			b.rows.Columns[k] = append(b.rows.Columns[k], v)
		}
		if h.label >= 0 {
			b.addLabel([]byte(cells[h.label]))
		}
	}
}

func (b *block) addLabel(cell []byte) {
	label, ok := b.labels[string(cell)]
	if !ok {
		label = trim(string(cell))
		b.labels[string(cell)] = label
	}
	b.rows.Labels = append(b.rows.Labels, label)
}

func (h *Header) wrongLength(cells []string, line int) error {
	advice := "complete the row or delete it"
	switch {
	case len(cells) > h.most && h.separator == ',':
		advice = "name every column in the header; if the numbers have decimal commas, separate the columns by semicolons"
	case len(cells) > h.most:
		advice = "name every column in the header"
	}
	return faultAt(line, "%s has %d column(s) where %d are expected; %s",
		quote(strings.Join(cells, string(h.separator))), len(cells), h.fewest, advice)
}

// parsePlain is a fast parseRecords for rows as programs write them. It gives up at anything else.
// Package csv alone is several times slower.
func (b *block) parsePlain(h *Header) bool {
	column := slices.Repeat([]int{-1}, h.fewest)
	for k, at := range h.numbers {
		column[at] = k
	}
	if h.label >= 0 && column[h.label] >= 0 {
		return false
	}
	// The copy has the file's order, and keeps the lengths, which change with every number, off any cache line that another core writes.
	text, separator, columns := b.text, h.separator, make([][]float64, len(column), max(8, len(column)))
	for k, at := range h.numbers {
		columns[at] = b.rows.Columns[k]
	}
	b.rows.place(0, b.line)
	for i, line := 0, b.line; i < len(text); line++ {
		if len(h.numbers) == len(column) && b.marks.point.line != 0 {
			rows, n := decimalRows(columns, text[i:], separator)
			for at, numbers := range columns {
				columns[at] = numbers[:len(numbers)+rows]
			}
			i, line = i+n, line+rows
		}
		blank := true
		for at, k := range column {
			for text[i] == ' ' && separator != '\t' {
				i++
			}
			var n int
			if k >= 0 {
				var v float64
				var mark byte
				if v, mark, n = plainNumber(text[i:], separator == ';'); n > 0 {
					blank = false
				} else if v, n = math.NaN(), cellLength(text[i:], separator); n < 0 || !isMissing(string(text[i:i+n])) {
					return false
				}
				if mark == '.' && b.marks.point.line == 0 || mark == ',' && b.marks.comma.line == 0 {
					b.marks.number(string(text[i:i+n]), line)
				}
				columns[at] = append(columns[at], v)
			} else if n = cellLength(text[i:], separator); n < 0 {
				return false
			} else if at == h.label {
				b.addLabel(bytes.Trim(text[i:i+n], `"`))
			}
			end := separator
			if at == len(column)-1 {
				end = '\n'
			}
			if text[i+n] != end {
				return false
			}
			i += n + 1
		}
		if blank {
			return false
		}
	}
	for k, at := range h.numbers {
		b.rows.Columns[k] = columns[at]
	}
	return true
}

// cellLength is the length of the cell of plain ASCII, quoted or not, that text begins with, or −1.
func cellLength(text []byte, separator byte) (n int) {
	quoted := text[0] == '"'
	if quoted {
		n++
	}
	for text[n] >= ' ' && text[n] < 0x7f && text[n] != '"' && text[n] != separator {
		n++
	}
	switch {
	case separator == ' ' && (n == 0 || quoted && text[1] == '"'): // where no cell is empty
		return -1
	case !quoted:
		return n
	case text[n] == '"':
		return n + 1
	}
	return -1
}

// recordFault places an error of package csv in the file.
func recordFault(err error, firstLine int) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	if failed, ok := errors.AsType[*csv.ParseError](err); ok {
		return faultAt(firstLine+failed.StartLine-1, "a quotation mark is unmatched or out of place; put the whole cell in quotes, and double those inside it")
	}
	return err
}
