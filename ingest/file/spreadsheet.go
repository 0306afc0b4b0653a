package file

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strings"

	"labeltide/ingest/record"
)

// A Spreadsheet writes a file's rows as CSV, with further columns.
type Spreadsheet struct {
	out   io.Writer
	added []string    // the names of the further columns
	csv   *csv.Writer // nil before the first row
}

// NewSpreadsheet writes nothing before the first row, whose table gives the header and the separator.
func NewSpreadsheet(out io.Writer, added ...string) *Spreadsheet {
	return &Spreadsheet{out: out, added: added}
}

// Add writes a row, and its cells of the further columns.
func (s *Spreadsheet) Add(row *record.Row, added ...string) error {
	if s.csv == nil {
		if err := s.writeHeader(row.Table); err != nil {
			return err
		}
	}
	width := len(row.Names)
	cells := make([]string, width, width+len(added))
	copy(cells, row.Cells)
	if len(row.Cells) > width { // The last column takes the cells that are too many.
		cells[width-1] = strings.Join(row.Cells[width-1:], string(row.Separator))
	}
	return s.write(append(cells, added...))
}

func (s *Spreadsheet) writeHeader(table *record.Table) error {
	const byteOrderMark = "\ufeff" // Without it, Excel does not take UTF-8.
	if _, err := io.WriteString(s.out, byteOrderMark); err != nil {
		return err
	}
	s.csv = csv.NewWriter(s.out)
	s.csv.Comma = table.Separator
	names := slices.Clone(table.Names)
	for _, name := range s.added {
		for findColumn(names, name) >= 0 {
			name += "_new"
		}
		names = append(names, name)
	}
	return s.write(names)
}

func (s *Spreadsheet) write(cells []string) error {
	for i, cell := range cells {
		cells[i] = harmless(cell)
	}
	return s.csv.Write(cells)
}

var (
	formula        = regexp.MustCompile(`^(\s*[=+@-]|[\t\r])`)
	negativeNumber = regexp.MustCompile(`^-\d[\d.,]*$`)
)

// harmless returns a cell in valid UTF-8, with an apostrophe before whatever a spreadsheet would run as a formula.
func harmless(cell string) string {
	cell = strings.ToValidUTF8(cell, "\ufffd")
	if formula.MatchString(cell) && !negativeNumber.MatchString(cell) {
		return "'" + cell
	}
	return cell
}

// Flush writes the rows that are held back.
func (s *Spreadsheet) Flush() error {
	if s.csv == nil {
		return nil
	}
	s.csv.Flush()
	return s.csv.Error()
}
