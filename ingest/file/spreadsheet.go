package file

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"labeltide/ingest/record"
)

// otherMembers is the column for those members of a JSON object that the file's first did not have.
const otherMembers = "other_fields"

// rowOfObject makes a table of the members of a file's first object.
func (f *file) rowOfObject(raw string, broken bool) *record.Row {
	var object gjson.Result
	if !broken {
		object = gjson.Parse(raw)
	}
	if f.table == nil {
		f.table = &record.Table{Separator: ','}
		for name := range object.ForEach {
			f.table.Names = append(f.table.Names, name.Str)
		}
		f.table.Names = append(f.table.Names, otherMembers)
	}
	last := len(f.table.Names) - 1
	cells, others := make([]string, last+1), []string(nil)
	for name, value := range object.ForEach {
		if i := slices.Index(f.table.Names[:last], name.Str); i >= 0 {
			cells[i] = record.Scalar(&value)
		} else {
			others = append(others, name.Raw+":"+value.Raw)
		}
	}
	if broken {
		cells[last] = raw
	} else if others != nil {
		cells[last] = "{" + strings.Join(others, ",") + "}"
	}
	return &record.Row{Table: f.table, Cells: cells}
}

// A Spreadsheet writes a file's rows as CSV, with further columns.
type Spreadsheet struct {
	out   io.Writer
	added []string
	csv   *csv.Writer
}

// NewSpreadsheet writes nothing before the first row, whose table gives the header and the separator.
func NewSpreadsheet(out io.Writer, added ...string) *Spreadsheet {
	return &Spreadsheet{out: out, added: added}
}

// Add writes a row, and its cells of the further columns.
func (s *Spreadsheet) Add(row *record.Row, added ...string) error {
	if s.csv == nil {
		if _, err := io.WriteString(s.out, "\ufeff"); err != nil { // Without it, Excel does not take UTF-8.
			return err
		}
		s.csv = csv.NewWriter(s.out)
		s.csv.Comma = row.Separator
		names := slices.Clone(row.Names)
		for _, name := range s.added {
			for column(names, name) >= 0 {
				name += "_new"
			}
			names = append(names, name)
		}
		if err := s.write(names); err != nil {
			return err
		}
	}
	cells := make([]string, len(row.Names), len(row.Names)+len(added))
	if n := copy(cells, row.Cells); n < len(row.Cells) {
		cells[n-1] = strings.Join(row.Cells[n-1:], string(row.Separator))
	}
	return s.write(append(cells, added...))
}

var formula, negativeNumber = regexp.MustCompile(`^(\s*[=+@-]|[\t\r])`), regexp.MustCompile(`^-\d[\d.,]*$`)

// write puts an apostrophe before whatever a spreadsheet would run as a formula.
func (s *Spreadsheet) write(cells []string) error {
	for i, cell := range cells {
		if cell = strings.ToValidUTF8(cell, "\ufffd"); formula.MatchString(cell) && !negativeNumber.MatchString(cell) {
			cell = "'" + cell
		}
		cells[i] = cell
	}
	return s.csv.Write(cells)
}

// Flush writes the rows that are held back.
func (s *Spreadsheet) Flush() error {
	if s.csv == nil {
		return nil
	}
	s.csv.Flush()
	return s.csv.Error()
}
