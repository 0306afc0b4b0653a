package file

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"labeltide/ingest/record"
)

// What CSV files and workbooks share: a header, and rows below it.

// titleLines is how far down a table's header may stand.
const titleLines = 20

// A rowSource returns a table's rows one by one, and then io.EOF.
type rowSource interface {
	nextRow() (cells []string, line int, err error)
}

// findColumn returns a name's place in a header, or -1. An exact match wins over another letter case or stray spaces.
func findColumn(header []string, name string) int {
	if name == "" {
		return -1
	}
	if i := slices.Index(header, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(header, func(cell string) bool { return strings.EqualFold(strings.TrimSpace(cell), name) })
}

// isHeader reports whether a row has the text's column, or the id's where that will do.
func (f *reader) isHeader(cells []string) bool {
	has := func(name string) bool { return findColumn(cells, name) >= 0 }
	if f.options.ByID && has(f.options.Shape.ID) {
		return true
	}
	return slices.ContainsFunc(withToolsFields(f.options.Shape, cells).Text, has)
}

// numbersColumns reports whether the text's column is given by a number, which says that there is no header.
func (f *reader) numbersColumns() bool {
	number, err := strconv.Atoi(f.decoder.TextNames()[0])
	return err == nil && number > 0
}

// numbersFor names a first row's columns from 1. It returns nil if the row is a header whose names are numbers: pandas counts
// its columns from 0, and a number beyond the row's end can only be a name.
func (f *reader) numbersFor(first []string) (names []string) {
	isFromPandas := len(first) > 1
	counted := first
	if len(first) > 0 && first[0] == "" { // The index has no name.
		counted = first[1:]
	}
	for i, cell := range counted {
		isFromPandas = isFromPandas && strings.TrimSpace(cell) == strconv.Itoa(i)
	}
	for i := range first {
		names = append(names, strconv.Itoa(i+1))
	}
	isNamedColumn := func(name string) bool { return !slices.Contains(names, name) && findColumn(first, name) >= 0 }
	if isFromPandas || slices.ContainsFunc(f.decoder.TextNames(), isNamedColumn) || !slices.Contains(names, f.decoder.TextNames()[0]) {
		return nil
	}
	return names
}

// noteIfHeader tells of a first row that is read as data, although it has a name that columns often have.
func (f *reader) noteIfHeader(first []string) {
	isThere := func(name string) bool { return findColumn(first, name) >= 0 }
	if slices.ContainsFunc([]string{"text", "label", "id"}, isThere) {
		f.note("the first row looks like a header, and was read as data: if it is one, give the columns by their names")
	}
}

// noteSkipped tells of the rows above a header that are as full as it is. A title is not.
func (f *reader) noteSkipped(rows [][]string, width int) {
	count := 0
	for _, cells := range rows {
		if width > 1 && len(slices.DeleteFunc(cells, func(cell string) bool { return !isFilled(cell) })) >= width {
			count++
		}
	}
	if count > 0 {
		f.note("skipped %s above the header: if that is data, as it seems, move the header to the top", english.Plural(count, "row", ""))
	}
}

// readRows yields the rows that follow a table's header.
func (f *reader) readRows(table *record.Table, headerLine int, rows rowSource) error {
	f.useNames(table.Names)
	if err := f.checkColumns(); err != nil {
		return err
	}
	columns, err := f.findColumns(table.Names)
	if err != nil {
		return fmt.Errorf("line %d: %w", headerLine, err)
	}
	width := len(table.Names)
	for {
		cells, line, err := rows.nextRow()
		if err != nil {
			return err
		}
		cells = trimBlankCells(cells, width)
		repeatsHeader := width > 1 && slices.Equal(cells, table.Names) // as in files that were joined
		if repeatsHeader || !slices.ContainsFunc(cells, isFilled) {
			continue
		}
		r := f.decodeRow(cells, columns, width, line)
		if f.options.Rows {
			r.Row = &record.Row{Table: table, Cells: cells}
		}
		if err := f.yield(r); err != nil {
			return err
		}
	}
}

// findColumns returns the place of each of the decoder's names in a header, or -1.
func (f *reader) findColumns(header []string) ([]int, error) {
	var columns []int
	for _, name := range f.decoder.Names() {
		column := findColumn(header, name)
		if column >= 0 && slices.Contains(header[column+1:], header[column]) {
			return nil, fmt.Errorf("two columns are named %q", name)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

func isFilled(cell string) bool { return strings.TrimSpace(cell) != "" }

// trimBlankCells drops blank cells from the end of a row, unless it is as wide as the header.
func trimBlankCells(cells []string, width int) []string {
	for len(cells) > 0 && len(cells) != width && !isFilled(cells[len(cells)-1]) {
		cells = cells[:len(cells)-1]
	}
	return cells
}

func (f *reader) decodeRow(cells []string, columns []int, width, line int) record.Record {
	if len(cells) > width {
		err := fmt.Errorf("%d cells under a header of %d: put quotes around a text that contains the separator", len(cells), width)
		return record.Record{Line: line, Err: err}
	}
	return f.decoder.Row(cells, columns, line)
}
