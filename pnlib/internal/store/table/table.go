// Package table reads named columns from text files as spreadsheets, R, pandas
// and MATLAB save them. Every row below the header and its units is read, is blank, or is an error.
package table

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sort"
	"sync"

	"github.com/pnlab/pnlab/pnlib/internal/num/par"
	"github.com/pnlab/pnlab/pnlib/internal/num/vec"
)

// Schema says which columns to read.
type Schema struct {
	// Choose takes columns from a header, at least one of them for its numbers.
	// It is called for each line that may be the header, and last for the one that is.
	Choose func(*Header) error
	// Least is the fewest numbers that make a line a row rather than a title.
	Least int
	// Sheet names the sheet of a workbook. Empty is the first.
	Sheet string
	// Missing is a further word that marks a cell as missing. A number stays a number.
	Missing string
	// MaxRows is the most rows.
	MaxRows int
}

// Table holds one or more rows.
type Table struct {
	// Columns holds the columns of numbers that were taken. They are finite, or NaN where a cell is empty or marked as missing.
	Columns [][]float64
	// Labels is the column of text, or nil.
	Labels []string
	// Notes says what was passed over.
	Notes []string

	path  string
	lines []anchor
}

// anchor is a row of a table with its line in the file. Later rows follow line by line, up to the next anchor.
type anchor struct{ row, line int }

// Error is a fault in a file.
type Error struct {
	Path string
	// Row counts the file's lines from 1, as a spreadsheet does. It is 0 for a fault of the whole file.
	Row int
	Err error
}

// Error gives the file, the row and the cause.
func (e *Error) Error() string {
	if e.Row == 0 {
		return fmt.Sprintf("%s: %v", e.Path, e.Err)
	}
	return fmt.Sprintf("%s: %v", place(e.Path, e.Row), e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

func faultAt(line int, format string, args ...any) error {
	return &Error{Row: line, Err: fmt.Errorf(format, args...)}
}

// Len returns the number of rows.
func (t *Table) Len() int { return len(t.Columns[0]) }

// Line returns the line of the file, from 1, on which row i of the table begins.
func (t *Table) Line(i int) int {
	a := t.lines[sort.Search(len(t.lines), func(k int) bool { return t.lines[k].row > i })-1]
	return a.line + i - a.row
}

// Fault places a cause at row i of the table.
func (t *Table) Fault(i int, cause error) error { return &Error{t.path, t.Line(i), cause} }

// Lines returns the table without its columns, to name rows while keeping no numbers in memory.
func (t *Table) Lines() *Table { return &Table{path: t.path, lines: t.lines} }

// Place names the file and the line of row i.
func (t *Table) Place(i int) string { return place(t.path, t.Line(i)) }

// Path names the file.
func (t *Table) Path() string { return t.path }

func place(path string, line int) string { return fmt.Sprintf("%s, row %d", path, line) }

// Read reads a file or a pipe. Its errors are of type *Error.
func Read(path string, schema Schema) (*Table, error) {
	t, err := readFile(path, schema)
	if path == Stdin {
		path = "standard input"
	}
	if err != nil {
		fault := asFault(err)
		fault.Path = path
		return nil, fault
	}
	t.path = path
	return t, nil
}

func asFault(err error) *Error {
	if fault, ok := errors.AsType[*Error](err); ok {
		return fault
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return &Error{Err: err}
}

// read takes the size of the text in bytes, or 0 if that is unknown.
func read(s *scanner, schema Schema, size int64) (*Table, error) {
	head, err := s.peek()
	if err != nil {
		return nil, err
	}
	h, units, err := findHeader(head, schema)
	if err != nil {
		return nil, err
	}
	h.missing = schema.Missing
	// Memory that is never touched costs nothing, so the guess at the rows is generous.
	t := h.newTable(int(min(1.2*float64(size)*float64(lineCount(head))/float64(len(head)), float64(schema.MaxRows))))
	for _, l := range units {
		t.Notes = append(t.Notes, fmt.Sprintf("row %d, %s, was taken for units, and nothing was converted", l.number, quote(string(l.text))))
	}
	s.skip(h.end, lineCount(head[:h.end]), head)
	var seen marks
	for err == nil {
		var blocks []*block
		blocks, err = t.fill(s, h)
		for _, b := range blocks {
			if b.err != nil {
				return nil, b.err
			}
			if t.Len()+b.rows.Len() > schema.MaxRows {
				return nil, fmt.Errorf("the file has more than %d rows, which is the limit", schema.MaxRows)
			}
			t.extend(b.rows)
			seen.merge(b.marks)
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return nil, err
	case t.Len() == 0:
		return nil, faultAt(h.line, "there are no rows of data below this header")
	}
	return t, seen.check(h.separator)
}

// fill parses blocks, on all cores, straight into the spare capacity of the columns, until that runs out or something fails.
// Each block gets room for as many rows as it has lines.
func (t *Table) fill(s *scanner, h *Header) (blocks []*block, err error) {
	text, lines, err := s.next()
	if err != nil {
		return nil, err
	}
	if t.Len()+lines > cap(t.Columns[0]) {
		old := *t
		*t = *h.newTable(2*t.Len() + lines)
		t.Notes = old.Notes
		t.extend(&old)
	}
	var turn sync.Mutex
	used, failed, workers := t.Len(), false, par.Workers()
	// take returns the next block, whose text lies in a buffer that it has swapped for the worker's.
	take := func(last *block) *block {
		turn.Lock()
		defer turn.Unlock()
		if failed = failed || last.err != nil; text == nil && err == nil && !failed {
			text, lines, err = s.next()
		}
		if err != nil || failed || used+lines > cap(t.Columns[0]) {
			return nil
		}
		b := &block{text: text, line: s.line, rows: t.spare(used, used+lines), labels: last.labels}
		s.skip(len(text), lines, last.text)
		blocks, used, text = append(blocks, b), used+lines, nil
		return b
	}
	if s.ended {
		workers = 1
	}
	par.For(workers, func(int, int) {
		for b := take(&block{labels: map[string]string{}}); b != nil; b = take(b) {
			b.parse(h)
		}
	})
	return blocks, err
}

// spare returns an empty table in the capacity for the rows from lo to hi.
func (t *Table) spare(lo, hi int) *Table {
	part := &Table{}
	for _, column := range t.Columns {
		part.Columns = append(part.Columns, column[lo:lo:hi])
	}
	if t.Labels != nil {
		part.Labels = t.Labels[lo:lo:hi]
	}
	return part
}

// place notes the line on which a row begins. Rows are placed in order.
func (t *Table) place(row, line int) {
	if n := len(t.lines); n == 0 || line-t.lines[n-1].line != row-t.lines[n-1].row {
		t.lines = append(t.lines, anchor{row, line})
	}
}

// extend appends rows. Those that lie in their place already are not moved.
func (t *Table) extend(rows *Table) {
	for _, a := range rows.lines {
		t.place(t.Len()+a.row, a.line)
	}
	for k, column := range rows.Columns {
		t.Columns[k] = append(t.Columns[k], column...)
	}
	t.Labels = append(t.Labels, rows.Labels...)
}

// clear empties the table and keeps its memory.
func (t *Table) clear() {
	for k := range t.Columns {
		t.Columns[k] = t.Columns[k][:0]
	}
	t.Labels, t.lines = t.Labels[:0], t.lines[:0]
}

func (h *Header) newTable(capacity int) *Table {
	t := &Table{Columns: make([][]float64, len(h.numbers))}
	for k := range t.Columns {
		t.Columns[k] = vec.Room(capacity)[:0]
	}
	if h.label >= 0 {
		t.Labels = make([]string, 0, capacity)
	}
	return t
}
