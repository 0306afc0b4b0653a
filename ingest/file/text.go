package file

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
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

// CheckEncoding takes the names that browsers know, such as windows-1252, latin1, shift_jis and gbk.
func CheckEncoding(name string) error {
	_, err := decoderOf(name)
	return err
}

func decoderOf(name string) (transform.Transformer, error) {
	named, err := htmlindex.Get(cmp.Or(name, "utf-8"))
	if err != nil {
		return nil, fmt.Errorf("%.40q is not an encoding's name, such as windows-1252, iso-8859-2, shift_jis, gbk or utf-16le", name)
	}
	if named == unicode.UTF8 { // Its own decoder would replace what is not UTF-8.
		return transform.Nop, nil
	}
	return named.NewDecoder(), nil
}

// newText takes the file's encoding, and the flag that sets it. A byte-order mark wins over that.
func newText(content io.Reader, name, flag string) (*text, error) {
	decoder, err := decoderOf(name)
	if err != nil {
		return nil, err
	}
	decoded := transform.NewReader(content, transform.Chain(unicode.BOMOverride(decoder), utf8Validator{}))
	metered := &meter{Reader: &unicodeOnly{Reader: decoded, flag: flag}, limit: MaxRecordBytes}
	return &text{in: bufio.NewReaderSize(metered, bufferBytes), meter: metered}, nil
}

// A utf8Validator is like encoding.UTF8Validator, which looks at one byte at a time. It leaves that only the end of a piece,
// where a character may be cut, and any piece that is not valid.
type utf8Validator struct{ transform.NopResetter }

func (utf8Validator) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	whole := max(0, min(len(dst), len(src))-1)
	for whole > 0 && !utf8.RuneStart(src[whole]) {
		whole--
	}
	if !utf8.Valid(src[:whole]) {
		whole = 0
	}
	copy(dst, src[:whole])
	written, read, err = encoding.UTF8Validator.Transform(dst[whole:], src[whole:], atEOF)
	return whole + written, whole + read, err
}

var errNotUnicode = errors.New("is not UTF-8")

// unicodeOnly says on which line a reader has met bytes that are not UTF-8.
type unicodeOnly struct {
	io.Reader
	flag       string
	lineBreaks int
}

func (u *unicodeOnly) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	u.lineBreaks += bytes.Count(p[:n], []byte{'\n'})
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		err = fmt.Errorf("line %d %w: if this is a text file, name its encoding, as in %s windows-1252", u.lineBreaks+1, errNotUnicode, u.flag)
	}
	return n, err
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
	head, err := t.peekUntil(func(head string) bool {
		_, found := endOfLines(head, n)
		return found
	})
	if end, found := endOfLines(head, n); found {
		head = head[:end]
	}
	return head, err
}

// peekUntil returns the start of the text once there is enough of it, or the buffer is full, or the text has ended.
func (t *text) peekUntil(isEnough func(head string) bool) (string, error) {
	var err error
	for {
		buffered, _ := t.in.Peek(t.in.Buffered())
		head := string(buffered)
		isWholeText := errors.Is(err, io.EOF) && strings.TrimSpace(head) != ""
		if isEnough(head) || isWholeText || errors.Is(err, bufio.ErrBufferFull) {
			return head, nil
		}
		if err != nil {
			return "", err
		}
		_, err = t.in.Peek(t.in.Buffered() + 1) // It waits for more.
	}
}

// endOfLines returns the offset after the first n complete lines that are not blank.
func endOfLines(head string, n int) (end int, found bool) {
	for line := range strings.Lines(head) {
		end += len(line)
		if strings.TrimSpace(line) == "" || !strings.HasSuffix(line, "\n") {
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
		if errors.Is(err, errNotUnicode) {
			return err
		}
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
