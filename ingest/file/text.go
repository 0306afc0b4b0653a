package file

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

var errTooLong = fmt.Errorf("a record is longer than %d MiB", MaxRecordBytes>>20)

// A meter stops a record that never ends, such as one with an unclosed quote, from filling memory.
type meter struct {
	io.Reader
	read, limit int
}

func (m *meter) Read(p []byte) (int, error) {
	if m.read > m.limit {
		return 0, errTooLong
	}
	n, err := m.Reader.Read(p)
	m.read += n
	return n, err
}

// A text is a file's content in UTF-8.
type text struct {
	in    *bufio.Reader
	meter *meter // of the record at hand
	line  int    // the last one read, from 1
}

func newText(content io.Reader) *text {
	decoded := transform.NewReader(content, unicode.BOMOverride(transform.Nop))
	metered := &meter{Reader: decoded, limit: MaxRecordBytes}
	return &text{in: bufio.NewReaderSize(metered, bufferBytes), meter: metered}
}

// startRecord allows another MaxRecordBytes to be read.
func (t *text) startRecord() { t.meter.read = 0 }

// head returns enough of the start to tell the format, and leaves it unread. It also finds out how lines end.
func (t *text) head() (string, error) {
	head, err := t.peekLines(1)
	if err != nil {
		return "", err
	}
	if strings.Contains(head, "\r") && !strings.Contains(head, "\n") {
		t.endLinesAtCarriageReturns()
		head, _ = t.peekLines(1)
	}
	if strings.TrimSpace(head) == "[" {
		head, _ = t.peekLines(2)
	}
	return head, nil
}

// endLinesAtCarriageReturns is for Excel's "CSV (Macintosh)".
func (t *text) endLinesAtCarriageReturns() {
	isReturn := runes.Predicate(func(r rune) bool { return r == '\r' })
	toNewline := runes.Map(func(rune) rune { return '\n' })
	mended := transform.NewReader(t.in, runes.If(isReturn, toNewline, nil))
	t.in = bufio.NewReaderSize(mended, bufferBytes)
}

// peekLines returns the text up to the end of its first n lines that are not blank, or as much as the buffer holds.
func (t *text) peekLines(n int) (string, error) {
	for {
		_, err := t.in.Peek(t.in.Buffered() + 1) // It waits for more.
		head, _ := t.in.Peek(t.in.Buffered())
		if end, found := endOfLines(head, n); found {
			return string(head[:end]), nil
		}
		isWholeText := errors.Is(err, io.EOF) && len(bytes.TrimSpace(head)) > 0
		if isWholeText || errors.Is(err, bufio.ErrBufferFull) {
			return string(head), nil
		}
		if err != nil {
			return "", err
		}
	}
}

// endOfLines returns the offset after the first n complete lines that are not blank.
func endOfLines(head []byte, n int) (end int, found bool) {
	for line := range bytes.Lines(head) {
		end += len(line)
		if len(bytes.TrimSpace(line)) == 0 || line[len(line)-1] != '\n' {
			continue
		}
		n--
		if n == 0 {
			return end, true
		}
	}
	return 0, false
}

// readLine returns the next line with its line break. The last one may come with io.EOF.
func (t *text) readLine() (string, error) {
	t.line++
	return t.in.ReadString('\n')
}

// eachLine calls use with each line that is not blank, trimmed. It returns io.EOF after the last.
func (t *text) eachLine(use func(line string, number int) error) error {
	for {
		t.startRecord()
		line, err := t.readLine()
		if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("line %d: %w", t.line, err)
		}
		line = strings.TrimSpace(line)
		if line != "" {
			if err := use(line, t.line); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
}
