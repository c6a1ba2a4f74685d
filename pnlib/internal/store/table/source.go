package table

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Sheet is one sheet of a workbook.
type Sheet struct {
	// CSV has a line for each of the sheet's rows.
	CSV  io.Reader
	Name string
	// Others names the workbook's other sheets.
	Others []string
}

// ReadSheet reads a sheet of an .xlsx file: the first, unless one is named. Package
// pnlib/xlsx sets it, so that only programs that import that link spreadsheet code.
var ReadSheet = func(io.Reader, string) (Sheet, error) {
	return Sheet{}, errors.New(`to read .xlsx files, add the line import _ "github.com/pnlab/pnlab/pnlib/xlsx" (in a notebook, above %%)`)
}

// readFile takes the file's format from its name.
func readFile(path string, schema Schema) (*Table, error) {
	file := os.Stdin
	if path != Stdin {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
	}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".gz":
		text, err := gzip.NewReader(file)
		if err != nil {
			return nil, fmt.Errorf("this is not a gzip file: %w", err)
		}
		return read(newScanner(text, blockSize), schema, 0)
	case ".xlsx", ".xlsm":
		return readWorkbook(file, schema)
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		// A small file is one block, also if UTF-16 grows on decoding.
		return read(newScanner(file, int(min(blockSize, 2*info.Size()+64))), schema, info.Size())
	}
	return read(newScanner(file, blockSize), schema, 0)
}

func readWorkbook(file io.Reader, schema Schema) (*Table, error) {
	sheet, err := ReadSheet(file, schema.Sheet)
	if err != nil {
		return nil, err
	}
	t, err := read(newScanner(sheet.CSV, blockSize), schema, 0)
	if len(sheet.Others) == 0 || schema.Sheet != "" {
		return t, err
	}
	note := fmt.Sprintf("the sheet %q was read, and not %q; to read another, add sheet = %q to the columns", sheet.Name, sheet.Others, sheet.Others[0])
	if err != nil {
		fault := asFault(err)
		fault.Err = fmt.Errorf("%w\nOf this workbook, %s", fault.Err, note)
		return nil, fault
	}
	t.Notes = append(t.Notes, note)
	return t, nil
}
