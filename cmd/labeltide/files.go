package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"labeltide/daemon/config"
	"labeltide/daemon/models"
	"labeltide/daemon/offline"
	"labeltide/ingest/file"
)

// fileRun sets up a command that runs a feed on files.
func fileRun(s *settings, in *input, names []string) (*offline.FileRun, []offline.File, error) {
	c, err := s.load()
	if err != nil {
		return nil, nil, err
	}
	run := &offline.FileRun{Pool: &models.Pool{Hub: hubClient(s.cmd), Device: c.Device, Log: logger(s.cmd)}}
	if run.Feed, err = s.chosenFeed(c); err != nil {
		return nil, nil, err
	}
	files, err := in.open(names, file.Options{Shape: run.Feed.Input.Shape})
	return run, files, err
}

func classifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "classify FILE|-",
		Short: "Label a file, one JSON result a line, and learn as it goes",
		Args:  cobra.ExactArgs(1),
	}
	s := newSettings(cmd)
	s.addFeed()
	in := newInput(s)
	feedOption(s, cmd.Flags().StringSliceVar, "keep", func(f *config.Feed) *[]string { return &f.Input.Keep }, "`fields` to pass through to the result")
	output := cmd.Flags().StringP("output", "o", "", "write to this `file`, as CSV if its name ends in .csv or .tsv")
	cmd.Flags().BoolVar(&in.rows, "csv", false, "write CSV: the input's columns, and the results beside them")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in.quiet = *output == "" && isTerminal(cmd.OutOrStdout()) // The results show the progress.
		extension := strings.ToLower(filepath.Ext(*output))
		if in.rows = in.rows || extension == ".csv" || extension == ".tsv"; extension == ".xlsx" {
			return errors.New("--output writes JSON Lines or CSV: name a .csv file, which spreadsheets open")
		}
		run, files, err := fileRun(s, in, args)
		if err != nil {
			return err
		}
		defer run.Close()
		if *output == "" {
			return run.Classify(cmd.Context(), files[0], cmd.OutOrStdout())
		}
		var unreadable error
		err = writeFile(*output, 0o666, append(args, run.Feed.Labelled), func(w io.Writer) error {
			err := run.Classify(cmd.Context(), files[0], w)
			if errors.Is(err, offline.ErrUnreadable) {
				unreadable, err = err, nil
			}
			return err
		})
		return cmp.Or(err, unreadable)
	}
	return cmd
}

// writeFile leaves a file as it was unless all of the new one is written, and never replaces an input.
func writeFile(path string, mode os.FileMode, inputs []string, write func(io.Writer) error) error {
	if old, err := os.Stat(path); err == nil && !old.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	} else if err == nil && slices.ContainsFunc(inputs, func(name string) bool {
		input, err := os.Stat(name)
		return err == nil && os.SameFile(old, input)
	}) {
		return fmt.Errorf("%s is an input: write to another file", path)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(mode), renameio.WithExistingPermissions())
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	defer file.Cleanup() //nolint:errcheck // it only removes a draft
	if err := write(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func evalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval FILE...",
		Short: "Score methods on labelled files, read as one stream",
		Args:  cobra.MinimumNArgs(1),
	}
	s, flags := newSettings(cmd), cmd.Flags()
	var options offline.EvalOptions
	flags.StringVar(&options.First, "first", "0.5%", "the first `N` or N% of rows keep their labels; none by default with --labelled")
	flags.StringVar(&options.By, "by", "domain", "group by domain, file, year, quarter, month, week or day")
	flags.StringVar(&options.Ask, "ask", "", "let the feed ask for this `share` of the hidden labels, such as 1%")
	flags.BoolVar(&options.AskAtRandom, "ask-at-random", false, "give it as many labels, of random rows")
	flags.StringVar(&options.Protocol, "protocol", "stream", "stream, or paper: each domain is a step, and 40% of it is held out for the test")
	flags.StringSliceVar(&options.Domains, "domains", nil, "paper: the `dates` at which the target domains start, in place of --first and --by")
	seeds := flags.Int("seeds", 1, "run with this many seeds, and print the means")
	asJSON := flags.Bool("json", false, "print JSON")
	report := flags.String("report", "", "also write a page of charts to this HTML `file`")
	s.addFeed()
	flags.Lookup("method").Usage += "; several are compared, as in bst,cst"
	in := newInput(s)
	feedOption(s, flags.StringVar, "domain-field", func(f *config.Feed) *string { return &f.Input.Domain }, "the domain's `field`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		feeds, err := eachMethod(s)
		if err != nil {
			return err
		}
		run, files, err := fileRun(s, in, args)
		if err != nil {
			return err
		}
		defer run.Close()
		if run.Feed.Labelled != "" && !flags.Changed("first") {
			options.First = "0"
		}
		if options.Domains != nil && !flags.Changed("protocol") {
			options.Protocol = "paper"
		} else if options.Protocol == "paper" && !flags.Changed("by") {
			options.By = "month"
		}
		var all []offline.Comparison
		compare := func() (err error) {
			all, err = run.Compare(cmd.Context(), files, feeds, max(1, *seeds), options)
			return err
		}
		if *report == "" {
			err = compare()
		} else {
			err = writeFile(*report, 0o666, append(args, run.Feed.Labelled), func(w io.Writer) error {
				if err := compare(); err != nil {
					return err
				}
				return offline.WriteReport(w, args, all)
			})
		}
		switch single := len(feeds) == 1 && *seeds <= 1; {
		case err != nil:
			return err
		case single && *asJSON:
			return printJSON(cmd.OutOrStdout(), all[0].Runs[0])
		case single:
			return printEvaluation(cmd.OutOrStdout(), all[0].Runs[0])
		case *asJSON:
			return printJSON(cmd.OutOrStdout(), all)
		}
		return printComparison(cmd.OutOrStdout(), all)
	}
	return cmd
}

// eachMethod returns the feed once for each method in a list such as --method bst,cst. It leaves the flags as for the last.
func eachMethod(s *settings) (feeds []*config.Feed, err error) {
	flag := s.flags().Lookup("method")
	names := strings.Split(flag.Value.String(), ",")
	if len(names) > 1 { // --model and --encoder then apply to those methods that have a use for them.
		s.overrides = append(s.overrides, func(c *config.Config) error {
			feed, err := s.chosenFeed(c)
			if err == nil {
				feed.DropUnused()
			}
			return err
		})
	}
	for _, name := range names {
		_ = flag.Value.Set(strings.TrimSpace(name)) // Any string will do.
		c, err := s.load()
		if err != nil {
			return nil, err
		}
		feed, err := s.chosenFeed(c)
		if err != nil {
			return nil, err
		}
		feeds = append(feeds, feed)
	}
	return feeds, nil
}
