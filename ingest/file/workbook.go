package file

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"labeltide/ingest/record"
)

// maxWorkbookBytes bounds a workbook once it is unpacked. Unlike a text file, it is held in memory.
const maxWorkbookBytes = 1 << 30

// isWorkbook reports whether a file is a zip archive. It looks at two bytes first, so as not to wait for four from a pipe.
func isWorkbook(raw *bufio.Reader) bool {
	return startsWith(raw, "PK") && startsWith(raw, "PK\x03\x04")
}

func (f *reader) readWorkbook(r io.Reader) error {
	book, err := excelize.OpenReader(io.LimitReader(r, maxWorkbookBytes), excelize.Options{
		UnzipSizeLimit:    maxWorkbookBytes,
		UnzipXMLSizeLimit: maxWorkbookBytes,
		ShortDatePattern:  "yyyy-mm-dd",
	})
	if err != nil || book.SheetCount == 0 {
		return fmt.Errorf("not an .xlsx workbook of up to %d GiB unpacked: save it as CSV", maxWorkbookBytes>>30)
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
func (f *reader) chooseSheet(book *excelize.File) (*sheet, error) {
	var chosen *sheet
	var withHeader []string
	var found []string // the widest row of those that might have been a header
	for _, name := range book.GetSheetList() {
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
		return nil, fmt.Errorf("there are no rows to read: the sheets are %.40q, and %s chooses one", book.GetSheetList(), f.flag("sheet"))
	}
	if chosen == nil {
		return nil, f.noTextColumn(found)
	}
	return chosen, nil
}

func (f *reader) mayRead(book *excelize.File, name string) bool {
	if f.options.Sheet != "" {
		return strings.EqualFold(name, f.options.Sheet)
	}
	visible, _ := book.GetSheetVisible(name) // The name is from the book's own list.
	return visible
}

// A sheet is read as it is shown, and where that loses something also as it is stored.
type sheet struct {
	shown, stored *excelize.Rows
	header        []string   // nil until it is found
	above         [][]string // the rows before the header
	first         []string   // a row of data that has been read in search of a header
	line          int        // the last one read, from 1
	storedLine    int        // the same for stored
	timeColumn    int        // or -1
	from1904      bool       // the workbook counts days from 1904, not 1900
}

// openSheet reads up to the header, if there is one.
func (f *reader) openSheet(book *excelize.File, name string) (*sheet, error) {
	shown, err := book.Rows(name)
	if err != nil {
		return nil, err
	}
	stored, err := book.Rows(name)
	if err != nil {
		return nil, err
	}
	s := &sheet{shown: shown, stored: stored, timeColumn: -1, from1904: countsFrom1904(book)}
	for s.header == nil && s.line < titleLines {
		cells, _, err := s.nextRow()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		switch {
		case f.numbersColumns() && f.numbersFor(cells) != nil:
			s.header = f.numbersFor(cells)
			s.first = cells
		case f.isHeader(cells):
			s.header = cells
		default:
			s.above = append(s.above, cells)
		}
	}
	s.timeColumn = findColumn(s.header, f.options.Shape.Time)
	return s, nil
}

func countsFrom1904(book *excelize.File) bool {
	properties, _ := book.GetWorkbookProps() // Without them the default holds.
	return properties.Date1904 != nil && *properties.Date1904
}

func (s *sheet) nextRow() (cells []string, line int, err error) {
	if s.first != nil {
		cells = s.first
		s.first = nil
		return cells, s.line, nil
	}
	s.line++
	if !s.shown.Next() {
		return nil, 0, cmp.Or(s.shown.Error(), io.EOF)
	}
	cells, err = s.shown.Columns()
	s.fillIn(cells)
	if s.header == nil {
		return cells, s.line, err
	}
	// A note beside the table is in no column, and an empty cell at a row's end is not stored.
	fitted := make([]string, len(s.header))
	copy(fitted, cells)
	return fitted, s.line, err
}

// fillIn gives a row's cells all that is stored of them. Most rows lose nothing by being shown, and are not read again.
func (s *sheet) fillIn(cells []string) {
	hasTime := s.timeColumn >= 0 && s.timeColumn < len(cells)
	if !hasTime && !slices.ContainsFunc(cells, isShortened) {
		return
	}
	for s.storedLine < s.line {
		s.stored.Next()
		s.storedLine++
	}
	stored, _ := s.stored.Columns(excelize.Options{RawCellValue: true}) // Reading it as shown has met the same error.
	for column := range min(len(cells), len(stored)) {
		cells[column] = s.inFull(column, cells[column], stored[column])
	}
}

func isShortened(shown string) bool { return strings.Contains(shown, "E+") }

// inFull returns a cell as it is shown, but a time and a long number with all that is stored of them.
func (s *sheet) inFull(column int, shown, stored string) string {
	if shown == stored {
		return shown
	}
	number, err := strconv.ParseFloat(stored, 64)
	if err != nil {
		return shown
	}
	if column == s.timeColumn {
		t, err := excelize.ExcelDateToTime(number, s.from1904)
		if err == nil && t.Year() < 3000 { // A larger number is a Unix time.
			return t.Round(time.Second).Format(time.DateTime)
		}
	}
	if isShortened(shown) {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return shown
}
