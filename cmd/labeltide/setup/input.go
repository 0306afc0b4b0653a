package setup

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"labeltide/daemon/config"
	"labeltide/daemon/offline"
	"labeltide/ingest/file"
	"labeltide/ingest/record"
)

// Input opens the files that a command is given.
type Input struct {
	cmd                      *cobra.Command
	format                   string
	sheet                    string
	Rows                     bool // for a table as output
	ReadsLabels, NeedsLabels bool
	notes                    sync.Map // that have been shown, since eval reads a file more than once
	Quiet                    bool     // no progress bar
}

// NewInput adds the flags that say how files are read.
func NewInput(s *Settings) *Input {
	type feed = config.Feed
	in := &Input{cmd: s.Cmd}
	flags := s.Flags()
	flags.StringVar(&in.format, "format", record.FormatAuto, strings.Join(file.Formats, ", ")+", if a file's name and first lines do not tell")
	FeedOption(s, flags.StringVar, "encoding", func(f *feed) *string { return &f.Encoding }, "its `name`, such as windows-1252, for a file that is not Unicode")
	FeedOption(s, flags.StringSliceVar, "text-field", func(f *feed) *[]string { return &f.Input.Text }, "the `fields` or columns that make up the text; a number if there is no header")
	FeedOption(s, flags.StringVar, "id-field", func(f *feed) *string { return &f.Input.ID }, "the id's `field`")
	FeedOption(s, flags.StringVar, "label-field", func(f *feed) *string { return &f.Input.Label }, "the true label's `field`")
	s.AddLabelCells()
	FeedOption(s, flags.StringVar, "target-field", func(f *feed) *string { return &f.Input.Target }, "the `field` that says what a text is about")
	FeedOption(s, flags.StringVar, "time-field", func(f *feed) *string { return &f.Input.Time }, "the time's `field`")
	FeedOption(s, flags.StringVar, "dates", func(f *feed) *string { return &f.Input.Dates }, "day-first or month-first: the `order` in a date like 01/02/2024")
	flags.StringVar(&in.sheet, "sheet", "", "the `name` of a workbook's sheet, if several have the text's column")
	return in
}

// Options say how the command's files are read for a feed.
func (in *Input) Options(feed *config.Feed) file.Options {
	options := file.Options{
		Shape:       feed.FileShape(),
		Encoding:    feed.Encoding,
		Sheet:       in.sheet,
		Rows:        in.Rows,
		NeedsLabels: in.NeedsLabels,
		Labels:      feed.NamedLabels(),
		Note:        in.Note,
	}
	options.Shape.IgnoresLabels = !in.ReadsLabels
	if in.format != record.FormatAuto {
		options.Format = in.format
	}
	options.Required = in.namedFields()
	readsLabelled := len(feed.Labelled) > 0 && in.cmd.Flags().Lookup("labelled") != nil
	if readsLabelled {
		options.Required = slices.DeleteFunc(options.Required, func(field file.Field) bool { return mayBeForLabelled(field.Flag, feed) })
	} else if in.cmd.Flags().Changed("encoding") {
		options.TextOnly = "--encoding"
	}
	return options
}

// mayBeForLabelled reports whether a flag also applies to the labelled files, so that the command's own file need not have
// its field. It does not if those have a setting of their own in its place.
func mayBeForLabelled(flag string, feed *config.Feed) bool {
	own := &feed.LabelledInput
	switch flag {
	case "--text-field":
		return len(own.Text) == 0
	case "--label-field", "--label-columns":
		return own.Label == ""
	case "--target-field":
		return own.Target == ""
	}
	return false
}

// namedFields lists the fields that flags have named.
func (in *Input) namedFields() (fields []file.Field) {
	in.cmd.Flags().Visit(func(flag *pflag.Flag) {
		namesFields := strings.HasSuffix(flag.Name, "-field") || flag.Name == "keep" || flag.Name == "split" || flag.Name == "label-columns"
		if !namesFields || strings.HasPrefix(flag.Name, "labelled-") {
			return
		}
		names := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			names = list.GetSlice()
		}
		for _, name := range names {
			isPlainLines := flag.Name == "text-field" && len(names) == 1 && name == "text" // A line is its own text.
			if name != "" && !isPlainLines {
				fields = append(fields, file.Field{Flag: "--" + flag.Name, Name: name})
			}
		}
	})
	return fields
}

// Note warns once.
func (in *Input) Note(message string) {
	if _, isShown := in.notes.LoadOrStore(message, true); !isShown {
		fmt.Fprintln(in.cmd.ErrOrStderr(), "warning:", message)
	}
}

// Open checks that the files exist. "-" is standard input.
func (in *Input) Open(names []string, options file.Options) (files []offline.File, err error) {
	if options.Format != "" && !slices.Contains(file.Formats, options.Format) {
		return nil, fmt.Errorf("--format %q: use one of %s", in.format, strings.Join(file.Formats, ", "))
	}
	for _, name := range names {
		if name != offline.StandardInput {
			if _, err := os.Stat(name); err != nil {
				return nil, err
			}
		}
		read := func(ctx context.Context, use func([]record.Record) error) error {
			return in.read(ctx, name, options, use)
		}
		files = append(files, offline.File{Name: name, Read: read})
	}
	return files, nil
}

// unknownSize makes a progress bar count without an end.
const unknownSize = -1

func (in *Input) read(ctx context.Context, name string, options file.Options, use func([]record.Record) error) error {
	content := in.cmd.InOrStdin()
	size := int64(unknownSize)
	if name != offline.StandardInput {
		opened, err := os.Open(name)
		if err != nil {
			return err
		}
		defer opened.Close()
		content = opened
		size = sizeOfFile(opened)
	}
	showsProgress := !in.Quiet && IsTerminal(in.cmd.ErrOrStderr()) && !IsTerminal(content)
	if showsProgress {
		bar := newProgressBar(in.cmd.ErrOrStderr(), filepath.Base(name), size)
		defer bar.Close()
		options.Progress = bar
	}
	return file.Read(ctx, name, content, options, use)
}

func sizeOfFile(f *os.File) int64 {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return unknownSize
	}
	return info.Size()
}
