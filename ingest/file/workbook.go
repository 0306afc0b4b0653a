package file

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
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
	return f.readRows(&record.Table{Names: s.header, Separator: ','}, s.line, s)
}

// chooseSheet returns the sheet that the options name, or else the only visible one with the text's column.
func (f *reader) chooseSheet(book *excelize.File) (*sheet, error) {
	var chosen *sheet
	var withHeader []string
	for _, name := range book.GetSheetList() {
		if !f.mayRead(book, name) {
			continue
		}
		s, err := f.openSheet(book, name)
		if err != nil {
			return nil, fmt.Errorf("sheet %q: %w", name, err)
		}
		if s.header != nil {
			chosen = s
			withHeader = append(withHeader, name)
		}
	}
	if len(withHeader) > 1 {
		return nil, fmt.Errorf("the sheets %.40q all have a %s column: choose one with --sheet, or save it alone",
			withHeader, f.decoder.QuotedTextNames())
	}
	if chosen == nil {
		return nil, fmt.Errorf("no %s column in the first %d rows of a sheet, of %.40q: see --text-field and --sheet",
			f.decoder.QuotedTextNames(), titleLines, book.GetSheetList())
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

// A sheet is read twice over: as it is shown, and as it is stored.
type sheet struct {
	shown, stored *excelize.Rows
	header        []string // nil until it is found
	line          int      // the last one read, from 1
	timeColumn    int      // or -1
	from1904      bool     // the workbook counts days from 1904, not 1900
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
		if f.isHeader(cells) {
			s.header = cells
			s.timeColumn = findColumn(cells, f.options.Shape.Time)
		}
	}
	return s, nil
}

func countsFrom1904(book *excelize.File) bool {
	properties, _ := book.GetWorkbookProps() // Without them the default holds.
	return properties.Date1904 != nil && *properties.Date1904
}

func (s *sheet) nextRow() (cells []string, line int, err error) {
	s.line++
	if !s.shown.Next() || !s.stored.Next() {
		return nil, 0, cmp.Or(s.shown.Error(), io.EOF)
	}
	stored, _ := s.stored.Columns(excelize.Options{RawCellValue: true}) // The next line reports the same error.
	cells, err = s.shown.Columns()
	for column := range min(len(cells), len(stored)) {
		cells[column] = s.inFull(column, cells[column], stored[column])
	}
	if s.header == nil {
		return cells, s.line, err
	}
	// A note beside the table is in no column, and an empty cell at a row's end is not stored.
	fitted := make([]string, len(s.header))
	copy(fitted, cells)
	return fitted, s.line, err
}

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
	if strings.Contains(shown, "E+") {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return shown
}
