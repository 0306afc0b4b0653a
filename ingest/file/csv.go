package file

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"

	"labeltide/ingest/record"
)

// separators are those that a CSV file may have.
const separators = ",;\t|"

// A header is the line of a CSV file that names its columns.
type header struct {
	separator rune
	names     []string // nil if there is no header
	line      int      // from 1
	offset    int      // of its start, in bytes
}

func (f *reader) readCSV(format string) error {
	if f.numbersColumns() {
		table, err := f.numberedTable(format)
		if err != nil {
			return err
		}
		if table != nil {
			return f.readRows(table, 1, &csvRows{text: f.text, separator: table.Separator, width: len(table.Names)})
		}
	}
	h, err := f.skipToHeader()
	if err != nil {
		return err
	}
	if format == FormatTSV && len(h.names) == 1 {
		h.separator = '\t'
	}
	rows := &csvRows{text: f.text, separator: h.separator}
	names, _, err := rows.nextRow()
	if err != nil {
		return err
	}
	rows.width = len(names)
	return f.readRows(&record.Table{Names: names, Separator: h.separator}, h.line, rows)
}

// numberedTable names the columns of a table without a header. It is nil if the first row is a header after all.
func (f *reader) numberedTable(format string) (table *record.Table, err error) {
	sample, err := f.text.peekLines(sampleLines)
	if err != nil {
		return nil, err
	}
	firstLine, _, _ := strings.Cut(strings.TrimLeft(sample, "\r\n"), "\n")
	separator, rows := evenSeparator(sample)
	if strings.Contains(firstLine, "\t") && (format == FormatTSV || rows == 0) {
		separator = '\t'
	} else if rows == 0 {
		separator = ','
	}
	first := strings.Split(firstLine, "\t")
	if separator != '\t' {
		first, _ = splitLeniently(sample, separator)
	}
	names := f.numbersFor(first)
	switch {
	case names != nil:
		table = &record.Table{Names: names, Separator: separator}
		f.noteIfHeader(first)
	case !f.isHeader(first):
		err = fmt.Errorf("the first row has no column %s, but only %s: give %s a number from 1 to %d",
			f.decoder.TextNames()[0], listNames(first), f.flag("text-field"), len(first))
	}
	return table, err
}

// skipToHeader skips any title above the header. It looks at one more line at a time, so that it does not wait for more of a
// pipe than it needs.
func (f *reader) skipToHeader() (header, error) {
	for n := 1; ; n++ {
		head, err := f.text.peekLines(n)
		if err != nil {
			return header{}, err
		}
		h := f.findHeader(head)
		if h.names != nil {
			f.noteSkipped(rowsOf(head[:h.offset], h.separator), len(h.names))
			f.text.line = h.line - 1
			_, err := f.text.in.Discard(h.offset)
			return h, err
		}
		if n == titleLines {
			var widest []string // A title has fewer cells than the header below it.
			for line := range strings.Lines(head) {
				if cells := cellsOfWidest(line); len(widest) < 2 && len(cells) > len(widest) {
					widest = cells
				}
			}
			return header{}, f.noTextColumn(widest)
		}
	}
}

func rowsOf(lines string, separator rune) (rows [][]string) {
	for line := range strings.Lines(lines) {
		cells, _ := splitLeniently(line, separator) // A blank line has none.
		rows = append(rows, cells)
	}
	return rows
}

// findHeader returns the first line that is a header, with the separator that gives it the most columns.
func (f *reader) findHeader(head string) (h header) {
	for line := range strings.Lines(head) {
		h.line++
		for _, separator := range separators {
			names, _ := newCSVReader(line, separator).Read() // A name in quotes may go on in the next line.
			if len(names) > len(h.names) && f.isHeader(names) {
				h.separator = separator
				h.names = names
			}
		}
		if h.names != nil {
			break
		}
		h.offset += len(line)
	}
	return h
}

func newCSVReader(row string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(row))
	r.Comma = separator
	r.FieldsPerRecord = -1
	r.TrimLeadingSpace = separator != '\t'
	return r
}

// csvRows reads a table strictly, except that a quote inside a line is text, as in files that were typed or are separated
// by tabs. The csv package's own lenient mode would let a stray quote swallow the rows after it in silence.
type csvRows struct {
	text      *text
	separator rune
	width     int // of the header, once it has been read
}

func (c *csvRows) nextRow() (cells []string, line int, err error) {
	c.text.startRecord()
	first, err := c.text.readLine()
	line = c.text.line
	if first == "" && errors.Is(err, io.EOF) {
		return nil, 0, err
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, 0, unendedRow(line, err)
	}
	if !strings.Contains(first, `"`) {
		return c.splitPlainly(first), line, nil
	}
	cells, err = newCSVReader(first, c.separator).Read()
	if err == nil {
		return cells, line, nil
	}
	switch {
	case c.endsInsideQuotes(first) && !c.isRowOfTabs(first):
		cells, err = c.finishRow(first, line)
		return cells, line, err
	case c.separator == '\t' || c.isWholeRow(first):
		return c.splitPlainly(first), line, nil
	}
	cells, err = splitLeniently(trimLineBreak(first), c.separator)
	return cells, line, err
}

func (c *csvRows) splitPlainly(line string) []string {
	return strings.Split(trimLineBreak(line), string(c.separator))
}

// isWholeRow reports whether a line has a cell for each column, if its quotes are taken for text.
func (c *csvRows) isWholeRow(line string) bool {
	return strings.Count(line, string(c.separator))+1 == c.width
}

// isRowOfTabs reports whether a quote that a line leaves open is text. Most programs that write tabs quote nothing, so it is if
// this line and the next are whole rows as they stand.
func (c *csvRows) isRowOfTabs(line string) bool {
	if c.separator != '\t' || !c.isWholeRow(line) {
		return false
	}
	next, err := c.text.peekLines(1)
	return err != nil || c.isWholeRow(next)
}

// endsInsideQuotes reports whether a closing quote is all that a line lacks.
func (c *csvRows) endsInsideQuotes(line string) bool {
	_, err := newCSVReader(line+`"`, c.separator).Read()
	return err == nil
}

func splitLeniently(row string, separator rune) ([]string, error) {
	lenient := newCSVReader(row, separator)
	lenient.LazyQuotes = true
	return lenient.Read()
}

// finishRow reads on from a row's first line until its quotes are in pairs.
func (c *csvRows) finishRow(first string, line int) ([]string, error) {
	var row strings.Builder
	row.WriteString(first)
	quotes := strings.Count(first, `"`)
	swallowsRow := false
	for quotes%2 == 1 {
		more, err := c.text.readLine()
		isLastLine := more != "" && errors.Is(err, io.EOF)
		if err != nil && !isLastLine {
			return nil, unendedRow(line, err)
		}
		swallowsRow = swallowsRow || c.separator == '\t' && c.isWholeRow(first) && c.isWholeRow(more)
		row.WriteString(more)
		quotes += strings.Count(more, `"`)
	}
	cells, err := newCSVReader(row.String(), c.separator).Read()
	if err != nil || swallowsRow {
		return nil, fmt.Errorf("line %d: a quote opens here and is not closed properly", line)
	}
	return cells, nil
}

func unendedRow(line int, cause error) error {
	if errors.Is(cause, errNotUnicode) {
		return cause
	}
	return fmt.Errorf("line %d: the row does not end, perhaps for want of a closing quote: %v", line, cause) //nolint:errorlint // an EOF here is no proper end
}

func trimLineBreak(line string) string { return strings.TrimRight(line, "\r\n") }
