package table

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// headLines is how many lines that are not blank are searched for the header.
const headLines = 200

// maxUnitRows is the most rows of units. Data loggers write two.
const maxUnitRows = 2

// separators are tried in turn. A space stands for any run of spaces and tabs.
const separators = ",;\t "

// buffers spares each line near the top a buffer of its own, which would cost a small file more than its rows do.
var buffers = sync.Pool{New: func() any { return bufio.NewReader(nil) }}

// newReader reads records of any length from text, until done is called.
func newReader(text []byte, separator byte) (_ *csv.Reader, done func()) {
	if separator == ' ' {
		text = bytes.ReplaceAll(text, []byte{'\t'}, []byte{' '})
	}
	buffer := buffers.Get().(*bufio.Reader) //nolint:forcetypeassert // the pool holds nothing else
	buffer.Reset(bytes.NewReader(text))
	r := csv.NewReader(buffer)
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = rune(separator), -1, true
	r.TrimLeadingSpace = separator != '\t' // which would swallow empty cells
	return r, func() { buffers.Put(buffer) }
}

// line is a line near the top of a file.
type line struct {
	text        []byte
	number, end int
}

// cells splits a line leniently, since it may be a title.
func (l line) cells(separator byte) []string {
	r, done := newReader(l.text, separator)
	defer done()
	r.LazyQuotes = true
	cells, _ := r.Read()
	return cells
}

func trim(cell string) string {
	return strings.TrimFunc(cellText(cell), func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
}

// filled drops the empty cells at the end of a row.
func filled(cells []string) []string {
	for len(cells) > 0 && trim(cells[len(cells)-1]) == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// numbers returns the separator by which a line is n numbers or more, and how many.
func (l line) numbers(n int) (separator byte, count int) {
	// Commas come last: "0,5 1,5" is two numbers.
	for _, separator := range []byte(";\t ,") {
		if n > 1 && !bytes.ContainsAny(l.text, string(separator)+"\t") {
			continue
		}
		cells := filled(l.cells(separator))
		listed := slices.ContainsFunc(cells, func(cell string) bool { return strings.HasSuffix(cell, ",") })
		if len(cells) >= n && !listed && !slices.ContainsFunc(cells, func(cell string) bool { return !looksNumeric(cell) }) {
			return separator, len(cells)
		}
	}
	return 0, 0
}

// headOf returns the first lines that are not blank.
func headOf(text []byte) []line {
	lines, number, end := make([]line, 0, headLines), 0, 0
	for text := range bytes.Lines(text) {
		if len(lines) == headLines {
			break
		}
		number, end = number+1, end+len(text)
		if bytes.ContainsAny(text, "0123456789") || strings.Trim(trim(string(text)), separators+`"`) != "" {
			lines = append(lines, line{text, number, end})
		}
	}
	return lines
}

// findHeader returns the first line that has the schema's columns by name, or
// else the line that has the shape of a header, and the rows of units below it.
func findHeader(head []byte, schema Schema) (_ *Header, units []line, _ error) {
	lines := headOf(head)
	if len(lines) == 0 {
		return nil, nil, errors.New("the file is empty: it has no rows")
	}
	// Nothing that could be a row of data is passed over as a title.
	top := slices.IndexFunc(lines, func(l line) bool { _, n := l.numbers(schema.Least); return n > 0 })
	allNumbers := top >= 0
	if !allNumbers {
		top = len(lines) - 1
	}
	var best struct {
		line      int
		separator byte
		score     [3]int
	}
	for _, separator := range []byte(separators) {
		row := lines[top].cells(separator)
		for i := range top + 1 {
			h, units := newHeader(lines[i:], separator)
			err := schema.Choose(h)
			if _, lacks := errors.AsType[*NoColumnError](err); !lacks && h.matched > 0 {
				return h, units, h.fault(err)
			}
			score := [3]int{0, h.matched, len(slices.DeleteFunc(slices.Clone(h.Names), func(name string) bool { return name == "" || looksNumeric(name) }))}
			if len(row) > 1 && (h.fewest == len(filled(row)) || h.most == len(row)) && (i < top || !allNumbers) {
				score[0] = 1
			}
			if slices.Compare(score[:], best.score[:]) > 0 || best.separator == 0 {
				best.line, best.separator, best.score = i, separator, score
			}
		}
	}
	if _, n := lines[0].numbers(1); n > 0 && !allNumbers && best.score[2] == 0 {
		top, allNumbers = 0, true
	}
	if allNumbers && (top == 0 || best.score[0] == 0 && best.score[1] == 0) {
		h, err := schema.headerless(lines[top:], top > 0)
		if _, lacks := errors.AsType[*NoColumnError](err); top == 0 || !lacks {
			return h, nil, err
		}
	}
	h, units := newHeader(lines[best.line:], best.separator)
	return h, units, schema.chooseByPosition(h)
}

// chooseByPosition chooses from a line in which no name was recognised, so that it may as well be a row.
func (s Schema) chooseByPosition(h *Header) error {
	err := s.Choose(h)
	if err == nil && slices.ContainsFunc(h.numbers, func(at int) bool { return looksNumeric(h.Names[at]) }) {
		err = errors.New("this may be a header or a row of data; if it is a header, choose the columns by their names, and otherwise add one")
	}
	return h.fault(err)
}

// fault places an error, if there is one, at the header.
func (h *Header) fault(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Row: h.line, Err: err}
}

// headerless chooses from a file whose rows begin with the first of the lines.
func (s Schema) headerless(lines []line, titled bool) (*Header, error) {
	first := lines[0]
	separator, n := first.numbers(s.Least)
	if n == 0 {
		separator, n = first.numbers(1)
	}
	if n == 1 && bytes.ContainsRune(first.text, ',') && separator != ',' {
		return nil, faultAt(first.number, "%s may be one number or two; add a header that names the columns", quote(string(first.text)))
	}
	if n > 1 && countsColumns(first, separator) {
		h, _ := newHeader(lines, separator)
		fault := asFault(s.chooseByPosition(h))
		if _, lacks := errors.AsType[*NoColumnError](fault); lacks {
			fault.Err = fmt.Errorf("%w\nIf this row holds data and not names, add a header instead", fault.Err)
		}
		return nil, fault
	}
	h := &Header{Names: make([]string, n), Absent: true, Titled: titled, end: first.end - len(first.text), separator: separator, fewest: n, most: n, label: -1}
	if err := s.Choose(h); err != nil {
		return nil, &Error{Row: first.number, Err: err}
	}
	return h, nil
}

// countsColumns reports whether a line is the header that pandas (0,1) or R ("1","2") gives columns without names.
func countsColumns(l line, separator byte) bool {
	from := 0
	if bytes.HasPrefix(l.text, []byte(`"1"`)) {
		from = 1
	}
	for i, cell := range filled(l.cells(separator)) {
		if trim(cell) != strconv.Itoa(from+i) {
			return false
		}
	}
	return true
}

// newHeader reads the first of the lines as the header, and returns the rows of units below it.
func newHeader(lines []line, separator byte) (_ *Header, units []line) {
	cells, rows := lines[0].cells(separator), lines[1:]
	for len(units) < maxUnitRows && len(rows) > 0 && rows[0].isUnits(separator, len(cells)) {
		units, rows = append(units, rows[0]), rows[1:]
	}
	if len(cells) == 1 && len(rows) > 0 {
		separator = loneSeparator(rows[0].text)
	}
	if separator == ' ' { // a comment sign or a unit may stand apart from the names
		cells = slices.DeleteFunc(cells, func(cell string) bool {
			return BareName(cell) == "" && cell != "" || strings.IndexAny(cell, "([") == 0
		})
	}
	if hasRowNames(cells, rows, separator) {
		cells = slices.Insert(cells, 0, "")
	}
	h := &Header{line: lines[0].number, end: lines[len(units)].end, separator: separator, fewest: len(filled(cells)), most: len(cells), label: -1}
	if separator == ' ' {
		h.most = h.fewest
	}
	for _, cell := range cells[:h.fewest] {
		h.Names = append(h.Names, trim(cell))
	}
	return h, units
}

// isUnits reports whether a line holds words and nothing like a number. Under a
// header of one name, only brackets tell a unit from a bad row.
func (l line) isUnits(separator byte, columns int) (words bool) {
	if bytes.Count(l.text, []byte{'"'})%2 == 1 { // the row goes on
		return false
	}
	for _, cell := range l.cells(separator) {
		cell = trim(cell)
		if isMissing(cell) {
			continue
		}
		digits := strings.TrimLeft(cell, "+-−.,<> ")
		if looksNumeric(cell) || strings.IndexAny(digits, "0123456789") == 0 && !strings.HasPrefix(cell, "1/") && !strings.HasPrefix(cell, "10^") {
			return false
		}
		words = words || columns > 1 || strings.IndexAny(cell, "([") == 0
	}
	return words
}

// loneSeparator is the separator under a header of one name, which shows none.
// A comma is a decimal mark there, unless a quoted row name comes before it.
func loneSeparator(row []byte) byte {
	if bytes.Contains(row, []byte(`",`)) {
		return ','
	}
	if bytes.ContainsRune(row, ';') {
		return ';'
	}
	return ' '
}

// hasRowNames reports whether the rows begin with a name that the header
// leaves out, as R's write.table has it. Unquoted numbers are names only if
// they count the rows, and are not the halves of numbers with decimal commas.
func hasRowNames(header []string, rows []line, separator byte) bool {
	if separator == ' ' {
		header = filled(header)
	}
	named, counted, first := len(rows) > 0, len(rows) > 1, 0
	whole := separator != ','
	for i, row := range rows {
		cells := row.cells(separator)
		if len(cells) == 0 || i == 0 && len(filled(cells)) != len(header)+1 {
			return false
		}
		n, err := strconv.Atoi(cells[0])
		if i == 0 {
			first = n
		}
		quoted := row.text[0] == '"' && row.text[len(row.text)-2] != '"'
		named = named && (!looksNumeric(cells[0]) || quoted && err == nil)
		counted = counted && err == nil && n == first+i && (first == 0 || first == 1)
		whole = whole || bytes.ContainsRune(row.text, '.')
	}
	return named || counted && whole
}
