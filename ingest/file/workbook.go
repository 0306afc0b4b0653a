package file

import (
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

// readWorkbook reads the sheet of an .xlsx file that is named, or else the only visible one with the text's column.
func (f *file) readWorkbook(r io.Reader) error {
	book, err := excelize.OpenReader(io.LimitReader(r, maxWorkbookBytes), excelize.Options{
		UnzipSizeLimit: maxWorkbookBytes, UnzipXMLSizeLimit: maxWorkbookBytes, ShortDatePattern: "yyyy-mm-dd",
	})
	if err != nil || book.SheetCount == 0 {
		return fmt.Errorf("not an .xlsx workbook of up to %d GiB unpacked: save it as CSV", maxWorkbookBytes>>30)
	}
	defer book.Close()
	var (
		found []string
		table *sheet
	)
	for _, name := range book.GetSheetList() {
		if visible, _ := book.GetSheetVisible(name); !strings.EqualFold(name, f.Sheet) && (f.Sheet != "" || !visible) {
			continue
		}
		s, err := f.openSheet(book, name)
		if err != nil {
			return fmt.Errorf("sheet %q: %w", name, err)
		} else if s.names != nil {
			found, table = append(found, name), s
		}
	}
	if len(found) > 1 {
		return fmt.Errorf("the sheets %.40q all have a %s column: choose one with --sheet, or save it alone", found, f.decoder.QuotedTextNames())
	} else if table == nil {
		return fmt.Errorf("no %s column in the first %d rows of a sheet, of %.40q: see --text-field and --sheet",
			f.decoder.QuotedTextNames(), titleLines, book.GetSheetList())
	}
	return f.readRows(&record.Table{Names: table.names, Separator: ','}, table.line, table.next)
}

// A sheet is read twice over: as it is shown, and as it is stored.
type sheet struct {
	shown, stored *excelize.Rows
	names         []string
	line          int
	timeColumn    int
	from1904      bool
}

// openSheet reads up to the header, if there is one.
func (f *file) openSheet(book *excelize.File, name string) (s *sheet, err error) {
	properties, _ := book.GetWorkbookProps()
	s = &sheet{timeColumn: -1, from1904: properties.Date1904 != nil && *properties.Date1904}
	if s.shown, err = book.Rows(name); err == nil {
		s.stored, err = book.Rows(name)
	}
	for err == nil && s.line < titleLines && s.names == nil {
		var cells []string
		if cells, _, err = s.next(); f.isHeader(cells) {
			s.names, s.timeColumn = cells, column(cells, f.Shape.Time)
		}
	}
	if err == io.EOF { //nolint:errorlint // it is next's own
		err = nil
	}
	return s, err
}

// next returns cells as they are shown, but a time and a long number in full.
func (s *sheet) next() (cells []string, line int, err error) {
	if s.line++; !s.shown.Next() || !s.stored.Next() {
		if err = s.shown.Error(); err == nil {
			err = io.EOF
		}
		return nil, 0, err
	}
	stored, _ := s.stored.Columns(excelize.Options{RawCellValue: true})
	cells, err = s.shown.Columns()
	for i := range min(len(cells), len(stored)) {
		number, numberErr := strconv.ParseFloat(stored[i], 64)
		if numberErr != nil || cells[i] == stored[i] {
			continue
		} else if t, err := excelize.ExcelDateToTime(number, s.from1904); i == s.timeColumn && err == nil && t.Year() < 3000 {
			cells[i] = t.Round(time.Second).Format(time.DateTime)
		} else if strings.Contains(cells[i], "E+") {
			cells[i] = strconv.FormatFloat(number, 'f', -1, 64)
		}
	}
	if s.names != nil { // A note beside the table is in no column, and an empty cell at a row's end is not stored.
		cells = append(cells, slices.Repeat([]string{""}, len(s.names))...)[:len(s.names)]
	}
	return cells, s.line, err
}
