// Package file reads records from the files that people bring, and writes results beside their rows.
package file

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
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
	Shape    record.Shape
	Format   string // one of Formats; by default from the file's name, or else its first lines
	Encoding string // of a text file that is not Unicode
	Sheet    string // of a workbook
	ByID     bool   // a record may have an id in place of a text
	Rows     bool   // each record comes with its Row

	Required    []Field  // that the file must have
	TextOnly    string   // a flag that was given, and cannot apply to a workbook or Parquet
	NeedsLabels bool     // a file with rows, of which none has a label, is an error
	Labels      []string // that are meant, even if they look like a gap's mark
	FlagPrefix  string   // of the flags that errors name, such as "labelled-"

	Note     func(message string) // is told what was left out, or nil
	Progress io.Writer            // is given the bytes that have been read, or nil
}

// Read calls use with the records of a file in any of Formats. A text file may be compressed. It reads ahead on another
// goroutine, and hands over whatever has arrived, so a slow pipe is served line by line. Blank lines and rows are skipped.
func Read(ctx context.Context, name string, r io.Reader, options Options, use func([]record.Record) error) error {
	ahead := queue.New[record.Record](readAheadBytes)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	f := &reader{options: options, decoder: record.NewDecoder(options.Shape, options.ByID)}
	f.labels.named = options.Labels
	f.yield = func(r record.Record) error {
		f.records++
		if !options.Shape.IgnoresLabels {
			f.labels.add(&r)
		}
		ahead.Put(r, sizeInMemory(&r))
		return cmp.Or(ahead.WaitForRoom(ctx), ctx.Err())
	}
	go func() {
		err := f.read(name, r)
		if errors.Is(err, io.EOF) {
			err = cmp.Or(f.finish(), err)
		}
		if !errors.Is(err, io.EOF) {
			err = fmt.Errorf("%s: %w", name, err)
		}
		stop(err)
	}()
	for {
		records, err := ahead.Next(ctx)
		if errors.Is(err, io.EOF) {
			f.tellNotes(name)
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

	text        *text         // nil for a workbook or Parquet
	names       []string      // of the columns, or of the first object's members
	objectTable *record.Table // the columns for JSON's objects, once the first is read
	unseen      []Field       // those required ones that no object has had yet

	hasTasks  bool     // it is Label Studio's full export
	questions []string // that its annotations answer
	tiedTasks int

	records int
	labels  labelCount
	notes   []string
}

// useNames takes the file's columns, or its first object's members.
func (f *reader) useNames(names []string) {
	f.names = names
	f.options.Shape = withToolsFields(f.options.Shape, names)
	f.decoder = record.NewDecoder(f.options.Shape, f.options.ByID)
}

// note keeps something to tell at the end of the file.
func (f *reader) note(format string, v ...any) {
	const most = 10
	if message := fmt.Sprintf(format, v...); len(f.notes) < most && !slices.Contains(f.notes, message) {
		f.notes = append(f.notes, message)
	}
}

func (f *reader) tellNotes(name string) {
	if f.options.Note == nil {
		return
	}
	for _, message := range f.notes {
		f.options.Note(name + ": " + message)
	}
}

// finish returns what only the whole file shows to be wrong.
func (f *reader) finish() error {
	f.noteGaps()
	if f.tiedTasks > 0 {
		f.note("%d tasks count as having no label, since their annotations are tied", f.tiedTasks)
	}
	switch {
	case f.records == 0:
		f.note("it has no rows")
	case len(f.unseen) > 0:
		return f.lacks(f.unseen[0])
	case f.options.NeedsLabels && f.labels.labelled == 0:
		return f.noLabels()
	}
	return nil
}

func (f *reader) read(name string, source io.Reader) error {
	packed := &meter{Reader: source, limit: math.MaxInt}
	if f.options.Progress != nil {
		packed.Reader = io.TeeReader(source, f.options.Progress)
	}
	raw := bufio.NewReaderSize(packed, bufferBytes)
	format := binaryFormat(raw)
	if err := f.checkFlags(format); err != nil {
		return err
	}
	switch format {
	case FormatWorkbook:
		return f.readWorkbook(raw)
	case FormatParquet:
		return f.readParquet(source, raw)
	}
	content, release, err := unpack(raw, packed)
	if err != nil {
		return err
	}
	defer release()
	return f.readText(name, content)
}

// binaryFormat is empty for a text file.
func binaryFormat(raw *bufio.Reader) string {
	switch {
	case isWorkbook(raw):
		return FormatWorkbook
	case isParquet(raw):
		return FormatParquet
	}
	return ""
}

// checkFlags refuses those that cannot apply to a file of this binaryFormat.
func (f *reader) checkFlags(format string) error {
	switch {
	case f.options.Sheet != "" && format != FormatWorkbook:
		return fmt.Errorf("it is no .xlsx workbook, so %s cannot apply", f.flag("sheet"))
	case format != "" && f.options.TextOnly != "":
		return fmt.Errorf("its format is %s, so %s cannot apply", format, f.options.TextOnly)
	case format != "" && f.options.Format != "" && f.options.Format != format:
		return fmt.Errorf("its format is %s, so --format %s cannot apply", format, f.options.Format)
	}
	return nil
}

func (f *reader) readText(name string, content io.Reader) (err error) {
	f.text, err = newText(content, f.options.Encoding, f.flag("encoding"))
	if err != nil {
		return err
	}
	head, err := f.text.head()
	if err != nil {
		return err
	}
	if strings.Contains(head, "\x00") {
		return fmt.Errorf("not a text file: save it as .xlsx, Parquet, CSV or JSON Lines, or if it is UTF-16 give %s utf-16le", f.flag("encoding"))
	}
	format, err := f.formatOf(name, head)
	if err != nil {
		return err
	}
	switch format {
	case FormatCSV, FormatTSV:
		return f.readCSV(format)
	case record.FormatJSON, FormatJSONL:
		return f.readJSON(head)
	case FormatParquet, FormatWorkbook:
		return fmt.Errorf("it is a text file, and not %s: rename it, or give its --format", format)
	}
	return f.readLines(format)
}
