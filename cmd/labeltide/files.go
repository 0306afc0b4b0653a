package main

import (
	"github.com/spf13/cobra"

	"labeltide/daemon"
	"labeltide/daemon/config"
	"labeltide/ingest"
	"labeltide/kernels"
)

// fileRun sets up a command that runs a feed on files.
func fileRun(s *settings, in *input, names []string) (*daemon.FileRun, []daemon.File, error) {
	c, err := s.load()
	if err != nil {
		return nil, nil, err
	}
	run := &daemon.FileRun{Log: logger(s.cmd)}
	if run.Feed, err = s.chosenFeed(c); err != nil {
		return nil, nil, err
	}
	if run.Device, err = kernels.Open(c.Device, 0); err != nil {
		return nil, nil, err
	}
	files, err := in.open(names, ingest.FileOptions{Shape: run.Feed.Input.Shape})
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
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in.quiet = isTerminal(cmd.OutOrStdout()) // The results show the progress.
		run, files, err := fileRun(s, in, args)
		if err != nil {
			return err
		}
		return run.Classify(cmd.Context(), files[0], cmd.OutOrStdout())
	}
	return cmd
}

func evalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval FILE...",
		Short: "Score a method on labelled files, read as one stream",
		Args:  cobra.MinimumNArgs(1),
	}
	s, flags := newSettings(cmd), cmd.Flags()
	var options daemon.EvalOptions
	flags.StringVar(&options.First, "first", "0.5%", "the first `N` or N% of rows keep their labels; none by default with --labelled")
	flags.StringVar(&options.By, "by", "domain", "group by domain, file, year, quarter, month, week or day")
	flags.StringVar(&options.Ask, "ask", "", "let the feed ask for this `share` of the hidden labels, such as 1%")
	flags.BoolVar(&options.AskAtRandom, "ask-at-random", false, "give it as many labels, of random rows")
	asJSON := flags.Bool("json", false, "print JSON")
	s.addFeed()
	in := newInput(s)
	feedOption(s, flags.StringVar, "time-field", func(f *config.Feed) *string { return &f.Input.Time }, "the time's `field`")
	feedOption(s, flags.StringVar, "domain-field", func(f *config.Feed) *string { return &f.Input.Domain }, "the domain's `field`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		run, files, err := fileRun(s, in, args)
		if err != nil {
			return err
		}
		if run.Feed.Labelled != "" && !flags.Changed("first") {
			options.First = "0"
		}
		evaluation, err := run.Evaluate(cmd.Context(), files, options)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), evaluation)
		}
		return printEvaluation(cmd.OutOrStdout(), evaluation)
	}
	return cmd
}
