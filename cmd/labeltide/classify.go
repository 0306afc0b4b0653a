package main

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"labeltide/cmd/labeltide/setup"
	"labeltide/daemon/config"
	"labeltide/daemon/offline"
	"labeltide/ingest/file"
)

func classifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "classify FILE|-",
		Short: "Label a file, one JSON result a line, and learn as it goes",
		Args:  cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	s := setup.NewSettings(cmd)
	s.AddFeed()
	in := setup.NewInput(s)
	setup.FeedOption(s, flags.StringSliceVar, "keep", func(f *config.Feed) *[]string { return &f.Input.Keep }, "`fields` to pass through to the result")
	output := setup.AddOutput(cmd, "write CSV: the input's columns, and the results beside them")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		format, err := output.Format()
		if err != nil {
			return err
		}
		in.Rows = file.WritesTable(format)
		in.Quiet = output.Path == "" && setup.IsTerminal(cmd.OutOrStdout()) // The results show the progress.
		run, files, err := setup.FileRun(s, in, args)
		if err != nil {
			return err
		}
		defer run.Close()
		run.Output = format
		if output.Path == "" {
			return run.Classify(cmd.Context(), files[0], cmd.OutOrStdout())
		}
		return classifyToFile(cmd.Context(), run, files[0], output.Path)
	}
	return cmd
}

// classifyToFile keeps the output even if some records could not be read, since each of them has its result too.
func classifyToFile(ctx context.Context, run *offline.FileRun, source offline.File, path string) error {
	var unreadable error
	inputs := append([]string{source.Name}, run.Feed.Labelled...)
	err := setup.WriteFile(path, 0o666, inputs, func(w io.Writer) error {
		err := run.Classify(ctx, source, w)
		if errors.Is(err, offline.ErrUnreadable) {
			unreadable = err
			return nil
		}
		return err
	})
	return cmp.Or(err, unreadable)
}
