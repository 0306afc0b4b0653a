package file

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"labeltide/ingest/record"
	"labeltide/ingest/workbook"
)

// isWorkbook reports whether a file is a zip archive. It looks at two bytes first, so as not to wait for four from a pipe.
func isWorkbook(raw *bufio.Reader) bool {
	return startsWith(raw, "PK") && startsWith(raw, "PK\x03\x04")
}

func (f *reader) readWorkbook(r io.Reader) error {
	book, err := workbook.Open(r)
	if err != nil {
		return err
	}
	defer book.Close()
	s, err := f.chooseSheet(book)
	if err != nil {
		return err
	}
	f.noteSkipped(s.above, len(s.header))
	return f.readRows(&record.Table{Names: s.header, Separator: ','}, s.line, s)
}

// chooseSheet returns the sheet that the options name, or else the only visible one with the text's column.
func (f *reader) chooseSheet(book *workbook.Book) (*sheet, error) {
	var chosen *sheet
	var withHeader []string
	var found []string // the widest row of those that might have been a header
	for _, name := range book.Sheets() {
		if !f.mayRead(book, name) {
			continue
		}
		s, err := f.openSheet(book, name)
		if err != nil {
			return nil, fmt.Errorf("sheet %q: %w", name, err)
		}
		for _, cells := range s.above {
			if len(cells) > len(found) {
				found = cells
			}
		}
		if s.header != nil {
			chosen = s
			withHeader = append(withHeader, name)
		}
	}
	if len(withHeader) > 1 {
		return nil, fmt.Errorf("the sheets %.40q all have a %s column: choose one with %s, or save it alone",
			withHeader, f.decoder.QuotedTextNames(), f.flag("sheet"))
	}
	if chosen == nil && found == nil {
		return nil, fmt.Errorf("there are no rows to read: the sheets are %.40q, and %s chooses one", book.Sheets(), f.flag("sheet"))
	}
	if chosen == nil {
		return nil, f.noTextColumn(found)
	}
	return chosen, nil
}

func (f *reader) mayRead(book *workbook.Book, name string) bool {
	if f.options.Sheet != "" {
		return strings.EqualFold(name, f.options.Sheet)
	}
	return book.IsVisible(name)
}

// A sheet is a table, once its header is found.
type sheet struct {
	rows   *workbook.Rows
	header []string   // nil until it is found
	above  [][]string // the rows before the header
	first  []string   // a row of data that has been read in search of a header
	line   int        // the last one read, from 1
}

// openSheet reads up to the header, if there is one.
func (f *reader) openSheet(book *workbook.Book, name string) (*sheet, error) {
	s := &sheet{rows: book.Rows(name)}
	for s.header == nil && s.line < titleLines {
		cells, _, err := s.nextRow()
		if errors.Is(err, io.EOF) {
			break
		}
		switch {
		case err != nil:
			return nil, err
		case f.numbersColumns() && f.numbersFor(cells) != nil:
			s.header = f.numbersFor(cells)
			s.first = cells
			f.noteIfHeader(cells)
		case f.isHeader(cells):
			s.header = cells
		default:
			s.above = append(s.above, cells)
		}
	}
	s.rows.TimeColumn = findColumn(s.header, f.options.Shape.Time)
	return s, nil
}

func (s *sheet) nextRow() (cells []string, line int, err error) {
	if s.first != nil {
		cells = s.first
		s.first = nil
		return cells, s.line, nil
	}
	cells, s.line, err = s.rows.Next()
	if s.header == nil {
		return cells, s.line, err
	}
	// A note beside the table is in no column, and an empty cell at a row's end is not stored.
	fitted := make([]string, len(s.header))
	copy(fitted, cells)
	return fitted, s.line, err
}
