package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"labeltide/daemon/config"
	"labeltide/daemon/offline"
	"labeltide/ingest/file"
	"labeltide/ingest/record"
)

// input opens the files that a command is given.
type input struct {
	cmd    *cobra.Command
	format string
	sheet  string
	rows   bool // for CSV output
	quiet  bool // no progress bar
}

func newInput(s *settings) *input {
	type feed = config.Feed
	in, flags := &input{cmd: s.cmd}, s.flags()
	flags.StringVar(&in.format, "format", record.FormatAuto, "json, csv or text, if a file's name and first line do not tell")
	feedOption(s, flags.StringSliceVar, "text-field", func(f *feed) *[]string { return &f.Input.Text }, "the `fields` or columns that make up the text")
	feedOption(s, flags.StringVar, "id-field", func(f *feed) *string { return &f.Input.ID }, "the id's `field`")
	feedOption(s, flags.StringVar, "label-field", func(f *feed) *string { return &f.Input.Label }, "the true label's `field`")
	feedOption(s, flags.StringVar, "target-field", func(f *feed) *string { return &f.Input.Target }, "the `field` that says what a text is about")
	feedOption(s, flags.StringVar, "time-field", func(f *feed) *string { return &f.Input.Time }, "the time's `field`")
	feedOption(s, flags.StringVar, "dates", func(f *feed) *string { return &f.Input.Dates }, "day-first or month-first: the `order` in a date like 01/02/2024")
	flags.StringVar(&in.sheet, "sheet", "", "the `name` of a workbook's sheet, if several have the text's column")
	return in
}

// open checks that the files exist. "-" is standard input.
func (in *input) open(names []string, options file.Options) (files []offline.File, err error) {
	if !slices.Contains([]string{record.FormatAuto, record.FormatJSON, record.FormatCSV, record.FormatText}, in.format) {
		return nil, fmt.Errorf("--format %q: use json, csv or text", in.format)
	}
	options.Format, options.Sheet, options.Rows = in.format, in.sheet, in.rows
	for _, name := range names {
		if _, err := os.Stat(name); err != nil && name != "-" {
			return nil, err
		}
		files = append(files, offline.File{Name: name, Read: func(ctx context.Context, use func([]record.Record) error) error {
			return in.read(ctx, name, options, use)
		}})
	}
	return files, nil
}

func (in *input) read(ctx context.Context, name string, options file.Options, use func([]record.Record) error) error {
	r, size := in.cmd.InOrStdin(), int64(-1)
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			size = info.Size()
		}
		r = file
	}
	if !in.quiet && isTerminal(in.cmd.ErrOrStderr()) && !isTerminal(r) {
		bar := progressbar.NewOptions64(size,
			progressbar.OptionSetWriter(in.cmd.ErrOrStderr()), progressbar.OptionSetDescription(filepath.Base(name)),
			progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
		defer bar.Close()
		r = io.TeeReader(r, bar)
	}
	return file.Read(ctx, name, r, options, use)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
