// Package file reads records from the files that people bring, and writes results as a spreadsheet.
package file

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"

	"labeltide/ingest/queue"
	"labeltide/ingest/record"
)

const (
	// MaxRecordBytes is the longest line or row of a file.
	MaxRecordBytes = 16 << 20

	bufferBytes    = 64 << 10
	readAheadBytes = 4 << 20
)

// Options say how to read a file.
type Options struct {
	Shape  record.Shape
	Format string // by default from the file's name, or else its first line
	ByID   bool   // a record may have an id in place of a text
	Sheet  string // of a workbook
	Rows   bool   // each record comes with its Row
}

// Read calls use with the records of a JSON Lines, JSON, CSV, .xlsx or plain text file, which may be compressed. It
// reads ahead on another goroutine, and hands over whatever has arrived, so a slow pipe is served line by line.
// Blank lines and rows are skipped.
func Read(ctx context.Context, name string, r io.Reader, options Options, use func([]record.Record) error) error {
	ahead := queue.New[record.Record](readAheadBytes)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	f := &reader{options: options, decoder: record.NewDecoder(options.Shape, options.ByID)}
	f.yield = func(r record.Record) error {
		ahead.Put(r, sizeInMemory(&r))
		return cmp.Or(ahead.WaitForRoom(ctx), ctx.Err())
	}
	go func() {
		err := f.read(name, r)
		if !errors.Is(err, io.EOF) {
			err = fmt.Errorf("%s: %w", name, err)
		}
		stop(err)
	}()
	for {
		records, err := ahead.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := use(records); err != nil {
			return err
		}
	}
}

// sizeInMemory is roughly the bytes that a record takes while it waits.
func sizeInMemory(r *record.Record) int {
	const (
		recordOverhead = 512
		cellOverhead   = 16
	)
	size := recordOverhead + len(r.Text) + len(r.Raw) + len(r.Fields)
	if r.Row != nil {
		for _, cell := range r.Row.Cells {
			size += cellOverhead + len(cell)
		}
	}
	return size
}

// A reader yields one file's records as it reads them. A record that cannot be read has its Err set. An error from one of
// the read methods ends the file, and is io.EOF at a proper end.
type reader struct {
	options Options
	decoder *record.Decoder
	yield   func(record.Record) error

	text        *text         // nil for a workbook
	objectTable *record.Table // the columns of a JSON file, once its first object is read
}

func (f *reader) read(name string, r io.Reader) error {
	packed := &meter{Reader: r, limit: math.MaxInt}
	raw := bufio.NewReaderSize(packed, bufferBytes)
	if isWorkbook(raw) {
		return f.readWorkbook(raw)
	}
	content, release, err := unpack(raw, packed)
	if err != nil {
		return err
	}
	defer release()

	f.text = newText(content)
	head, err := f.text.head()
	if err != nil {
		return err
	}
	if strings.Contains(head, "\x00") {
		return errors.New("not a text file: save it as .xlsx, or as CSV or JSON Lines in UTF-8")
	}
	switch f.formatOf(name, head) {
	case record.FormatCSV:
		return f.readCSV()
	case record.FormatJSON:
		return f.readJSON(head)
	}
	return f.readPlainText()
}

// formatOf goes by the options, then by the file's name, and then by its first line.
func (f *reader) formatOf(name, head string) string {
	if f.options.Format != "" && f.options.Format != record.FormatAuto {
		return f.options.Format
	}
	name = strings.ToLower(name)
	name = strings.TrimSuffix(name, ".gz")
	name = strings.TrimSuffix(name, ".zst")
	switch filepath.Ext(name) {
	case ".csv", ".tsv":
		return record.FormatCSV
	case ".json", ".jsonl", ".ndjson":
		return record.FormatJSON
	}
	if record.LooksLikeJSON(head) {
		return record.FormatJSON
	}
	if len(f.findHeader(head).names) > 1 {
		return record.FormatCSV
	}
	return record.FormatText
}

// readPlainText takes each line for a text.
func (f *reader) readPlainText() error {
	table := &record.Table{Names: []string{"text"}, Separator: ','}
	return f.text.eachLine(func(line string, number int) error {
		r := record.Record{Line: number, Text: line, HasText: true}
		if f.options.Rows {
			r.Row = &record.Row{Table: table, Cells: []string{line}}
		}
		return f.yield(r)
	})
}
