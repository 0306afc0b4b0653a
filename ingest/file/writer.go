package file

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strings"

	"labeltide/ingest/parquetfile"
	"labeltide/ingest/record"
)

// A Writer writes a file's rows, with further columns, as CSV, TSV or Parquet.
type Writer struct {
	out    io.Writer
	format string
	added  record.Table // the further columns
	cells  cellWriter   // nil before the first row
}

type cellWriter interface {
	Write(cells []string) error
	Flush() error
	Close() error
}

// WritesTable reports whether a format is one of a Writer's.
func WritesTable(format string) bool {
	return format == FormatCSV || format == FormatTSV || format == FormatParquet
}

// NewWriter writes nothing before the first row, whose table gives the header, and for CSV the separator.
func NewWriter(out io.Writer, format string, added record.Table) *Writer {
	return &Writer{out: out, format: format, added: added}
}

// Add writes a row, and its cells of the further columns.
func (w *Writer) Add(row *record.Row, added ...string) error {
	if w.cells == nil {
		if err := w.start(row.Table); err != nil {
			return err
		}
	}
	width := len(row.Names)
	cells := make([]string, width, width+len(added))
	copy(cells, row.Cells)
	if len(row.Cells) > width { // The last column takes the cells that are too many.
		cells[width-1] = strings.Join(row.Cells[width-1:], string(row.Separator))
	}
	return w.cells.Write(append(cells, added...))
}

func (w *Writer) start(table *record.Table) error {
	if w.format == FormatParquet {
		names := withNewNames(nil, slices.Concat(table.Names, w.added.Names))
		kinds := slices.Concat(kindsOf(table), kindsOf(&w.added))
		w.cells = parquetfile.NewWriter(w.out, &record.Table{Names: names, Kinds: kinds})
		return nil
	}
	const byteOrderMark = "\ufeff" // Without it, Excel does not take UTF-8.
	if _, err := io.WriteString(w.out, byteOrderMark); err != nil {
		return err
	}
	sheet := spreadsheet{csv.NewWriter(w.out)}
	sheet.csv.Comma = table.Separator
	if w.format == FormatTSV {
		sheet.csv.Comma = '\t'
	}
	w.cells = sheet
	return sheet.Write(withNewNames(table.Names, w.added.Names))
}

// withNewNames adds names to a header, each changed until it is not there yet.
func withNewNames(header, added []string) []string {
	header = slices.Clone(header)
	for _, name := range added {
		for name == "" || findColumn(header, name) >= 0 {
			name += "_new"
		}
		header = append(header, name)
	}
	return header
}

func kindsOf(table *record.Table) []record.Kind {
	kinds := make([]record.Kind, len(table.Names))
	copy(kinds, table.Kinds)
	return kinds
}

// Flush writes the rows that are held back, if the format can be read before its end.
func (w *Writer) Flush() error {
	if w.cells == nil {
		return nil
	}
	return w.cells.Flush()
}

// Close ends the output. Without any row, that has only the further columns.
func (w *Writer) Close() error {
	if w.cells == nil {
		if err := w.start(&record.Table{Separator: ','}); err != nil {
			return err
		}
	}
	return w.cells.Close()
}

// A spreadsheet is CSV that is safe to open.
type spreadsheet struct{ csv *csv.Writer }

func (s spreadsheet) Write(cells []string) error {
	for i, cell := range cells {
		cells[i] = harmless(cell)
	}
	return s.csv.Write(cells)
}

func (s spreadsheet) Flush() error {
	s.csv.Flush()
	return s.csv.Error()
}

func (s spreadsheet) Close() error { return s.Flush() }

var negativeNumber = regexp.MustCompile(`^-\d[\d.,]*$`)

// harmless returns a cell in valid UTF-8, with an apostrophe before whatever a spreadsheet would run as a formula.
func harmless(cell string) string {
	cell = strings.ToValidUTF8(cell, "\ufffd")
	isFormula := startsWithAny(cell, "\t\r") || startsWithAny(strings.TrimLeft(cell, " \t\r\n\f"), "=+@-")
	if isFormula && !negativeNumber.MatchString(cell) {
		return "'" + cell
	}
	return cell
}

func startsWithAny(s, characters string) bool {
	return s != "" && strings.IndexByte(characters, s[0]) >= 0
}
