// Package file reads records from the files that people bring, and writes results as a spreadsheet.
package file

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"labeltide/ingest/queue"
	"labeltide/ingest/record"
)

// MaxRecordBytes is the longest line or row of a file.
const MaxRecordBytes = 16 << 20

var errTooLong = fmt.Errorf("a record is longer than %d MiB", MaxRecordBytes>>20)

// Options say how to read a file.
type Options struct {
	Shape  record.Shape
	Format string // by default from the file's name, or else its first line
	ByID   bool   // a record may have an id in place of a text
	Sheet  string // of a workbook
	Rows   bool   // each record comes with its Row
}

// A file yields records as it reads. One that cannot be read has its Err set; an error ends the file.
type file struct {
	Options
	table   *record.Table // of its objects
	in      *bufio.Reader
	meter   *meter
	decoder *record.Decoder
	line    int // the last one read
	yield   func(record.Record) error
}

// Read calls use with the records of a JSON Lines, JSON, CSV, .xlsx or plain text file, which may be compressed. It
// reads ahead on another goroutine, and hands over whatever has arrived, so a slow pipe is served line by line.
// Blank lines and rows are skipped.
func Read(ctx context.Context, name string, r io.Reader, options Options, use func([]record.Record) error) error {
	const aheadBytes, recordBytes = 4 << 20, 512 // the second is what a record takes in memory, text aside
	ahead := queue.New[record.Record](aheadBytes)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		f := &file{Options: options, decoder: record.NewDecoder(options.Shape, options.ByID), yield: func(r record.Record) error {
			size := recordBytes + len(r.Text) + len(r.Raw) + len(r.Fields)
			for i := 0; r.Row != nil && i < len(r.Row.Cells); i++ {
				size += 16 + len(r.Row.Cells[i])
			}
			ahead.Put(r, size)
			return cmp.Or(ahead.WaitForRoom(ctx), ctx.Err())
		}}
		err := f.read(name, r)
		if !errors.Is(err, io.EOF) {
			err = fmt.Errorf("%s: %w", name, err)
		}
		stop(err)
	}()
	for {
		records, err := ahead.Next(ctx)
		if err == nil {
			err = use(records)
		} else if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// read returns io.EOF at a proper end.
func (f *file) read(name string, r io.Reader) error {
	packed := &meter{Reader: r, limit: math.MaxInt}
	raw := bufio.NewReaderSize(packed, 64<<10)
	switch magic, _ := raw.Peek(2); string(magic) {
	case "PK":
		if magic, _ = raw.Peek(4); string(magic) == "PK\x03\x04" {
			return f.readWorkbook(raw)
		}
		r = raw
	case "\x1f\x8b":
		unzipped, err := gzip.NewReader(raw)
		if err != nil {
			return err
		}
		r = &unpacked{Reader: unzipped, packed: packed}
	case "\x28\xb5":
		unzipped, err := zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(256<<20))
		if err != nil {
			return err
		}
		defer unzipped.Close()
		r = &unpacked{Reader: unzipped, packed: packed}
	default:
		r = raw
	}
	f.meter = &meter{Reader: transform.NewReader(r, unicode.BOMOverride(transform.Nop)), limit: MaxRecordBytes}
	f.in = bufio.NewReaderSize(f.meter, 64<<10)

	head, err := f.peekLines(1)
	if err != nil {
		return err
	}
	if strings.Contains(head, "\r") && !strings.Contains(head, "\n") { // Excel's "CSV (Macintosh)"
		f.in = bufio.NewReaderSize(transform.NewReader(f.in, runes.If(runes.Predicate(func(r rune) bool { return r == '\r' }),
			runes.Map(func(rune) rune { return '\n' }), nil)), 64<<10)
		head, _ = f.peekLines(1)
	}
	if strings.TrimSpace(head) == "[" {
		head, _ = f.peekLines(2)
	}
	if strings.Contains(head, "\x00") {
		return errors.New("not a text file: save it as .xlsx, or as CSV or JSON Lines in UTF-8")
	}
	switch format := f.formatOf(name, head); {
	case format == record.FormatCSV:
		return f.readTable()
	case format == record.FormatJSON && (record.StartsArray(head) || strings.TrimSpace(head) == "{"):
		return f.readValues(record.StartsArray(head))
	default:
		return f.readLines(format == record.FormatJSON)
	}
}

func (f *file) formatOf(name, head string) string {
	if f.Format != "" && f.Format != record.FormatAuto {
		return f.Format
	}
	name = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".zst")
	switch extension := filepath.Ext(name); {
	case extension == ".csv" || extension == ".tsv":
		return record.FormatCSV
	case extension == ".json" || extension == ".jsonl" || extension == ".ndjson" || record.LooksLikeJSON(head):
		return record.FormatJSON
	case len(f.findHeader(head).names) > 1:
		return record.FormatCSV
	}
	return record.FormatText
}

// peekLines returns the file up to the end of its first n lines that are not blank, or as much as the buffer holds.
func (f *file) peekLines(n int) (string, error) {
	for {
		_, err := f.in.Peek(f.in.Buffered() + 1)
		head, _ := f.in.Peek(f.in.Buffered())
		end, missing := 0, n
		for line := range bytes.Lines(head) {
			if end += len(line); len(bytes.TrimSpace(line)) > 0 && line[len(line)-1] == '\n' {
				if missing--; missing == 0 {
					return string(head[:end]), nil
				}
			}
		}
		if errors.Is(err, bufio.ErrBufferFull) || errors.Is(err, io.EOF) && len(bytes.TrimSpace(head)) > 0 {
			return string(head), nil
		} else if err != nil {
			return "", err
		}
	}
}

func (f *file) object(raw string) record.Record {
	r := f.decoder.Object(raw, f.line)
	if f.Rows {
		r.Row = f.rowOfObject(raw, r.Err != nil)
	}
	return r
}

func (f *file) readLines(isJSON bool) error {
	lines := &record.Table{Names: []string{"text"}, Separator: ','}
	for {
		f.meter.read = 0
		line, err := f.in.ReadString('\n')
		if f.line++; err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("line %d: %w", f.line, err)
		}
		if line = strings.TrimSpace(line); line != "" {
			r := record.Record{Line: f.line, Text: line, HasText: true}
			if isJSON {
				r = f.object(line)
			} else if f.Rows {
				r.Row = &record.Row{Table: lines, Cells: []string{line}}
			}
			if err := f.yield(r); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
}

// readValues reads objects that span lines, alone or in an array. Their Line is their number.
func (f *file) readValues(inArray bool) error {
	values := json.NewDecoder(f.in)
	if inArray {
		if _, err := values.Token(); err != nil {
			return err
		}
	}
	for ; values.More(); f.meter.read = 0 {
		var raw json.RawMessage
		f.line++
		if err := values.Decode(&raw); err != nil {
			return fmt.Errorf("record %d: invalid JSON: %v", f.line, err) //nolint:errorlint // an EOF here is no proper end
		}
		if err := f.yield(f.object(string(raw))); err != nil {
			return err
		}
	}
	if inArray {
		if _, err := values.Token(); err != nil {
			return fmt.Errorf("the array is not closed after record %d", f.line)
		}
	}
	if _, err := values.Token(); err != nil {
		return err
	}
	return fmt.Errorf("invalid JSON after record %d", f.line)
}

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

// An unpacked file is refused if it grows as no real one does.
type unpacked struct {
	io.Reader
	packed *meter
	read   int
}

func (u *unpacked) Read(p []byte) (int, error) {
	const free, ratio = 64 << 20, 200
	if u.read > free+ratio*u.packed.read {
		return 0, fmt.Errorf("it unpacks to more than %d times its size: if that is meant, unpack it first", ratio)
	}
	n, err := u.Reader.Read(p)
	u.read += n
	return n, err
}
