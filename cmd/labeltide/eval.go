package main

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"labeltide/cmd/labeltide/setup"
	"labeltide/cmd/labeltide/show"
	"labeltide/daemon/config"
	"labeltide/daemon/offline"
	"labeltide/daemon/offline/report"
)

// evalFlags are the flags of the command eval.
type evalFlags struct {
	settings *setup.Settings
	input    *setup.Input
	options  offline.EvalOptions
	seeds    int
	asJSON   bool
	report   string
}

func evalCommand() *cobra.Command {
	e := &evalFlags{}
	cmd := &cobra.Command{
		Use:   "eval FILE...",
		Short: "Score methods on labelled files, read as one stream",
		Args:  cobra.MinimumNArgs(1),
		RunE:  e.run,
	}
	e.settings = setup.NewSettings(cmd)
	flags := cmd.Flags()
	flags.StringVar(&e.options.First, "first", "0.5%", "the first `N` or N% of rows keep their labels; none by default with --labelled or --from")
	flags.BoolVar(&e.options.Shuffle, "shuffle", false, "shuffle the rows first, by --seed")
	flags.IntVar(&e.options.Folds, "folds", 0, "cross-validate: score each of `N` parts with the labels of all the others")
	flags.StringVar(&e.options.By, "by", "domain", "group by domain, file, year, quarter, month, week or day")
	flags.StringVar(&e.options.Ask, "ask", "", "let the feed ask for this `share` of the hidden labels, such as 1%")
	flags.BoolVar(&e.options.AskAtRandom, "ask-at-random", false, "give it as many labels, of random rows")
	flags.StringVar(&e.options.Protocol, "protocol", "stream", "stream, or paper: each domain is a step, and 40% of it is held out for the test")
	flags.StringSliceVar(&e.options.Domains, "domains", nil, "paper: the `dates` at which the target domains start, in place of --first and --by")
	flags.IntVar(&e.seeds, "seeds", 1, "run with this many seeds, and print the means")
	flags.BoolVar(&e.asJSON, "json", false, "print JSON")
	flags.StringVar(&e.report, "report", "", "also write a page of charts to this HTML `file`")
	e.settings.AddFeed()
	flags.Lookup("method").Usage += "; several are compared, as in bst,cst"
	e.input = setup.NewInput(e.settings)
	cmd.MarkFlagsMutuallyExclusive("folds", "first")
	for _, inOrder := range []string{"protocol", "domains"} {
		cmd.MarkFlagsMutuallyExclusive("folds", inOrder)
		cmd.MarkFlagsMutuallyExclusive("shuffle", inOrder)
	}
	setup.FeedOption(e.settings, flags.StringVar, "domain-field", func(f *config.Feed) *string { return &f.Input.Domain }, "the domain's `field`")
	return cmd
}

func (e *evalFlags) run(cmd *cobra.Command, names []string) error {
	e.input.ReadsLabels = true
	e.input.NeedsLabels = len(names) == 1 // Of several files, one may be only to adapt to.
	feeds, err := eachMethod(e.settings)
	if err != nil {
		return err
	}
	run, files, err := setup.FileRun(e.settings, e.input, names)
	if err != nil {
		return err
	}
	defer run.Close()
	e.setImpliedOptions(run.Feed)

	var all []offline.Comparison
	compare := func() (err error) {
		all, err = run.Compare(cmd.Context(), files, feeds, max(1, e.seeds), e.options)
		return err
	}
	if e.report == "" {
		err = compare()
	} else {
		// The report's file is opened first, so that a wrong path does not waste a long run.
		inputs := slices.Concat(run.Feed.Labelled, names)
		err = setup.WriteFile(e.report, 0o666, inputs, func(w io.Writer) error {
			if err := compare(); err != nil {
				return err
			}
			return report.Write(w, names, all)
		})
	}
	if err != nil {
		return err
	}
	for _, comparison := range all {
		for _, evaluation := range comparison.Runs {
			for _, warning := range evaluation.Warnings {
				e.input.Note(warning)
			}
		}
	}
	return e.print(cmd.OutOrStdout(), all)
}

// setImpliedOptions changes the defaults that other flags make unfit.
func (e *evalFlags) setImpliedOptions(feed *config.Feed) {
	isGiven := e.settings.Flags().Changed
	if (len(feed.Labelled) > 0 || feed.From != "") && !isGiven("first") {
		e.options.First = "0"
	}
	if e.options.Domains != nil && !isGiven("protocol") {
		e.options.Protocol = "paper"
	} else if e.options.Protocol == "paper" && !isGiven("by") {
		e.options.By = "month"
	}
}

func (e *evalFlags) print(out io.Writer, all []offline.Comparison) error {
	isOneRun := len(all) == 1 && len(all[0].Runs) == 1
	switch {
	case isOneRun && e.asJSON:
		return show.JSON(out, all[0].OnlyRun())
	case isOneRun:
		return show.Evaluation(out, all[0].OnlyRun())
	case e.asJSON:
		return show.JSON(out, all)
	}
	return show.Comparison(out, all)
}

// eachMethod returns the feed once for each method in a list such as --method bst,cst. It leaves the flags as for the last.
func eachMethod(s *setup.Settings) (feeds []*config.Feed, err error) {
	flag := s.Flags().Lookup("method")
	names := strings.Split(flag.Value.String(), ",")
	if len(names) > 1 { // --model and --encoder then apply to those methods that have a use for them.
		s.Overrides = append(s.Overrides, func(c *config.Config) error {
			feed, err := s.ChosenFeed(c)
			if err != nil {
				return err
			}
			feed.DropUnused()
			return nil
		})
	}
	for _, name := range names {
		_ = flag.Value.Set(strings.TrimSpace(name)) // Any string will do.
		c, err := s.Load()
		if err != nil {
			return nil, err
		}
		feed, err := s.ChosenFeed(c)
		if err != nil {
			return nil, err
		}
		feeds = append(feeds, feed)
	}
	return feeds, nil
}
