package table

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// blockSize is the bytes in one task, and so the limit on a row.
const blockSize = 1 << 18

// Decode drops a byte-order mark, and turns the UTF-16 that one announces into UTF-8.
func Decode(r io.Reader) io.Reader {
	source := bufio.NewReader(r)
	if start, _ := source.Peek(1); len(start) == 1 && start[0] < 0xef { // no mark begins so; Read reports any error
		return source
	}
	return transform.NewReader(source, unicode.BOMOverride(transform.Nop))
}

// cellText reads a cell as UTF-8, or else as the Windows-1252 of Excel's plain CSV.
// Separators and numbers are the same in both.
func cellText(cell string) string {
	if !utf8.ValidString(cell) {
		cell, _ = charmap.Windows1252.NewDecoder().String(cell) // every byte has a meaning
	}
	return cell
}

// scanner cuts a file into blocks of whole rows, each line ended by a line feed alone.
type scanner struct {
	source  io.Reader
	size    int
	pending []byte
	line    int  // where pending begins
	afterCR bool // the last byte read was a carriage return
	ended   bool
}

func newScanner(r io.Reader, size int) *scanner {
	return &scanner{source: Decode(r), size: size, pending: make([]byte, 0, size+1), line: 1}
}

// peek returns the whole lines that lie ahead, up to a block's size.
func (s *scanner) peek() ([]byte, error) {
	for !s.ended && len(s.pending) < s.size {
		room := s.pending[len(s.pending):s.size]
		n, err := s.source.Read(room)
		s.pending = s.pending[:len(s.pending)+s.unifyLineEnds(room[:n])]
		if s.ended = errors.Is(err, io.EOF); err != nil && !s.ended {
			return nil, err
		}
	}
	if n := len(s.pending); s.ended && n > 0 && s.pending[n-1] != '\n' {
		s.pending = append(s.pending, '\n')
	}
	if bytes.IndexByte(s.pending, 0) >= 0 {
		return nil, errors.New("this is not a text file; save the table as CSV, or end its name in .xlsx or .gz if it is such a file")
	}
	end := bytes.LastIndexByte(s.pending, '\n') + 1
	if end == 0 && !s.ended {
		return nil, faultAt(s.line, "the row is longer than %d bytes; each observation takes a row of its own", s.size)
	}
	return s.pending[:end], nil
}

// unifyLineEnds turns CRLF and CR into LF in place, and returns the new length.
func (s *scanner) unifyLineEnds(b []byte) (n int) {
	for rest := b; len(rest) > 0; {
		if s.afterCR && rest[0] == '\n' {
			rest = rest[1:]
		}
		var line []byte
		line, rest, s.afterCR = bytes.Cut(rest, []byte{'\r'})
		n += copy(b[n:], line)
		if s.afterCR {
			b[n] = '\n'
			n++
		}
	}
	return n
}

func lineCount(text []byte) int { return bytes.Count(text, []byte{'\n'}) }

// skip passes over the first bytes and lines, and moves the rest to a spare buffer, which may be nil.
func (s *scanner) skip(n, lines int, spare []byte) {
	if spare == nil && !s.ended {
		spare = make([]byte, 0, s.size+1)
	}
	s.line, s.pending = s.line+lines, append(spare[:0], s.pending[n:]...)
}

// next returns the whole rows that lie ahead with the number of their lines, or io.EOF.
func (s *scanner) next() (text []byte, lines int, err error) {
	if text, err = s.peek(); err != nil {
		return nil, 0, err
	}
	if len(text) == 0 {
		return nil, 0, io.EOF
	}
	// A quoted cell may span lines. If no line ends outside quotes, parsing names the fault.
	end := len(text)
	for quotes := bytes.Count(text, []byte{'"'}); quotes%2 == 1; {
		start := bytes.LastIndexByte(text[:end-1], '\n') + 1
		quotes -= bytes.Count(text[start:end], []byte{'"'})
		end = start
	}
	if end > 0 {
		text = text[:end]
	}
	return text, lineCount(text), nil
}
