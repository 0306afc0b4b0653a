package file

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"labeltide/ingest/record"
)

// titleLines is how far down a table's header may stand.
const titleLines = 20

type header struct {
	separator rune
	names     []string
	line      int // from 1
	offset    int // of its start, in bytes
}

func column(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 && name != "" {
		return i
	}
	return slices.IndexFunc(names, func(n string) bool { return name != "" && strings.EqualFold(strings.TrimSpace(n), name) })
}

// isHeader reports whether a row has the text's column.
func (f *file) isHeader(names []string) bool {
	has := func(name string) bool { return column(names, name) >= 0 }
	return slices.ContainsFunc(f.decoder.TextNames(), has) || f.ByID && has(f.Shape.ID)
}

// findHeader looks for the first line that is one under some separator.
func (f *file) findHeader(head string) (h header) {
	for line := range strings.Lines(head) {
		h.line++
		for _, separator := range ",;\t|" {
			names, _ := newTable(strings.NewReader(line), separator).Read()
			if len(names) > len(h.names) && f.isHeader(names) {
				h.separator, h.names = separator, names
			}
		}
		if h.names != nil {
			break
		}
		h.offset += len(line)
	}
	return h
}

func newTable(r io.Reader, separator rune) *csv.Reader {
	table := csv.NewReader(r)
	table.Comma, table.FieldsPerRecord, table.TrimLeadingSpace = separator, -1, separator != '\t'
	return table
}

func (f *file) readTable() error {
	var h header
	var head string
	for n := 1; h.names == nil; n++ {
		var err error
		if head, err = f.peekLines(n); err != nil {
			return err
		}
		if h = f.findHeader(head); h.names == nil && n == titleLines {
			first, _, _ := strings.Cut(strings.TrimSpace(head), "\n")
			return fmt.Errorf("no %s column in the first %d lines, which start with %.80q: name the column with --text-field",
				f.decoder.QuotedTextNames(), titleLines, first)
		}
	}
	if _, err := f.in.Discard(h.offset); err != nil {
		return err
	}
	rows := &rows{file: f, separator: h.separator}
	f.line = h.line - 1
	names, _, err := rows.next()
	if err != nil {
		return err
	}
	return f.readRows(&record.Table{Names: names, Separator: h.separator}, h.line, rows.next)
}

// readRows yields the rows that follow a table's header.
func (f *file) readRows(table *record.Table, headerLine int, next func() (cells []string, line int, err error)) error {
	names, columns := table.Names, make([]int, len(f.decoder.Names()))
	for i, name := range f.decoder.Names() {
		columns[i] = column(names, name)
		if at := columns[i]; at >= 0 && slices.Contains(names[at+1:], names[at]) {
			return fmt.Errorf("line %d: two columns are named %q", headerLine, name)
		}
	}
	for {
		cells, line, err := next()
		if err != nil {
			return err
		}
		for len(cells) > 0 && strings.TrimSpace(cells[len(cells)-1]) == "" && len(cells) != len(names) {
			cells = cells[:len(cells)-1]
		}
		// Files that were joined repeat their header.
		if len(names) > 1 && slices.Equal(cells, names) || !slices.ContainsFunc(cells, func(c string) bool { return strings.TrimSpace(c) != "" }) {
			continue
		}
		r := f.row(cells, columns, len(names), line)
		if f.Rows {
			r.Row = &record.Row{Table: table, Cells: cells}
		}
		if err := f.yield(r); err != nil {
			return err
		}
	}
}

func (f *file) row(cells []string, columns []int, width, line int) record.Record {
	if len(cells) > width {
		return record.Record{Line: line, Err: fmt.Errorf(
			"%d cells under a header of %d: put quotes around a text that contains the separator", len(cells), width)}
	}
	return f.decoder.Row(cells, columns, line)
}

// rows reads a table strictly, except that a quote inside a line is text, as in files that were typed or are separated
// by tabs. The csv package's own lenient mode would let a stray quote swallow the rows after it in silence.
type rows struct {
	*file
	separator rune
}

func (r *rows) next() (cells []string, line int, err error) {
	r.meter.read, line = 0, r.line+1
	var row strings.Builder
	for quotes := 0; ; {
		text, err := r.in.ReadString('\n')
		if r.line++; errors.Is(err, io.EOF) && text == "" && row.Len() == 0 {
			return nil, 0, err
		} else if err != nil && (text == "" || !errors.Is(err, io.EOF)) {
			return nil, 0, fmt.Errorf("line %d: the row does not end, perhaps for want of a closing quote: %v", line, err) //nolint:errorlint // no proper end
		}
		if quotes += strings.Count(text, `"`); quotes == 0 {
			return strings.Split(strings.TrimRight(text, "\r\n"), string(r.separator)), line, nil
		}
		if row.WriteString(text); quotes%2 == 1 && r.line > line {
			continue
		}
		cells, err = newTable(strings.NewReader(row.String()), r.separator).Read()
		if err == nil {
			return cells, line, nil
		} else if r.line > line {
			return nil, 0, fmt.Errorf("line %d: a quote opens here and is not closed properly", line)
		}
		if _, err := newTable(strings.NewReader(text+`"`), r.separator).Read(); err != nil { // no cell is left open
			lenient := newTable(strings.NewReader(strings.TrimRight(text, "\r\n")), r.separator)
			lenient.LazyQuotes = true
			cells, err = lenient.Read()
			return cells, line, err
		}
	}
}
