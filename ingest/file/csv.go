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

func (f *reader) readCSV() error {
	h, err := f.skipToHeader()
	if err != nil {
		return err
	}
	rows := &csvRows{text: f.text, separator: h.separator}
	names, _, err := rows.nextRow()
	if err != nil {
		return err
	}
	return f.readRows(&record.Table{Names: names, Separator: h.separator}, h.line, rows)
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
			f.text.line = h.line - 1
			_, err := f.text.in.Discard(h.offset)
			return h, err
		}
		if n == titleLines {
			firstLine, _, _ := strings.Cut(strings.TrimSpace(head), "\n")
			return header{}, fmt.Errorf("no %s column in the first %d lines, which start with %.80q: name the column with --text-field",
				f.decoder.QuotedTextNames(), titleLines, firstLine)
		}
	}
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
		return strings.Split(trimLineBreak(first), string(c.separator)), line, nil
	}
	cells, err = newCSVReader(first, c.separator).Read()
	if err == nil {
		return cells, line, nil
	}
	if c.endsInsideQuotes(first) {
		cells, err = c.finishRow(first, line)
	} else {
		cells, err = c.splitWithStrayQuotes(first)
	}
	return cells, line, err
}

// endsInsideQuotes reports whether a closing quote is all that a line lacks.
func (c *csvRows) endsInsideQuotes(line string) bool {
	_, err := newCSVReader(line+`"`, c.separator).Read()
	return err == nil
}

func (c *csvRows) splitWithStrayQuotes(line string) ([]string, error) {
	lenient := newCSVReader(trimLineBreak(line), c.separator)
	lenient.LazyQuotes = true
	return lenient.Read()
}

// finishRow reads on from a row's first line until its quotes are in pairs.
func (c *csvRows) finishRow(first string, line int) ([]string, error) {
	var row strings.Builder
	row.WriteString(first)
	quotes := strings.Count(first, `"`)
	for quotes%2 == 1 {
		more, err := c.text.readLine()
		isLastLine := more != "" && errors.Is(err, io.EOF)
		if err != nil && !isLastLine {
			return nil, unendedRow(line, err)
		}
		row.WriteString(more)
		quotes += strings.Count(more, `"`)
	}
	cells, err := newCSVReader(row.String(), c.separator).Read()
	if err != nil {
		return nil, fmt.Errorf("line %d: a quote opens here and is not closed properly", line)
	}
	return cells, nil
}

func unendedRow(line int, cause error) error {
	return fmt.Errorf("line %d: the row does not end, perhaps for want of a closing quote: %v", line, cause) //nolint:errorlint // an EOF here is no proper end
}

func trimLineBreak(line string) string { return strings.TrimRight(line, "\r\n") }
