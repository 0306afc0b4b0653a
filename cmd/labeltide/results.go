package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"labeltide/cmd/labeltide/setup"
	"labeltide/cmd/labeltide/show"
	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/ingest/file"
)

// parametersOf returns the named flags as the parameters of a request, which have the same names with underscores.
func parametersOf(flags *pflag.FlagSet, names ...string) url.Values {
	values := url.Values{}
	for _, name := range names {
		flag := flags.Lookup(name)
		key := strings.ReplaceAll(name, "-", "_")
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values[key] = list.GetSlice()
		} else if flag.Value.String() != "" {
			values.Set(key, flag.Value.String())
		}
	}
	return values
}

// aboutFlag has an error about a parameter name its flag.
func aboutFlag(err error) error {
	wrong, is := errors.AsType[*wire.ParameterError](err)
	if !is {
		return err
	}
	flag := cmp.Or(map[string]string{"from": "since", "to": "until"}[wrong.Name], strings.ReplaceAll(wrong.Name, "_", "-"))
	return fmt.Errorf("--%s: %s", flag, wrong.Cause)
}

// addSpan adds --since, --until and --zone. The first two are the API's from and to, since --from names a model.
func addSpan(flags *pflag.FlagSet) (addTo func(url.Values) url.Values) {
	since := flags.String("since", "", "the records' earliest `time`: 2026-03-01, \"2026-03-01 09:30\", or how long ago, as 90m or 7d")
	until := flags.String("until", "", "the first `time` that does not count")
	zone := flags.String("zone", "", "the `name` of the time zone, such as Europe/Berlin, if not this machine's")
	return func(values url.Values) url.Values {
		values.Set("from", *since)
		values.Set("to", *until)
		values.Set("zone", cmp.Or(*zone, localZone()))
		return values
	}
}

// localZone names this machine's, since the daemon may be in another.
func localZone() string {
	path, _ := filepath.EvalSymlinks("/etc/localtime")
	name := strings.TrimPrefix(cmp.Or(os.Getenv("TZ"), path), ":")
	if _, named, isInDatabase := strings.Cut(name, "zoneinfo/"); isInDatabase {
		return named
	} else if _, err := time.LoadLocation(name); err != nil {
		return "UTC"
	}
	return name
}

func resultsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "results [WORDS]", Short: "Search a feed's recent results with their texts, or export them"}
	r := newRemote(cmd)
	r.addFeedName()
	flags := cmd.Flags()
	flags.String("label", "", "only this `label`, or %none for those without")
	flags.String("min-confidence", "", "the least `confidence`, from 0 to 1")
	flags.String("max-confidence", "", "the most `confidence`")
	span := addSpan(flags)
	flags.StringArray("id", nil, "a record's `id`; may be repeated")
	flags.StringArray("field", nil, "`NAME=VALUE` of a kept field; may be repeated")
	flags.Int("limit", 20, "how many to show, the latest first")
	flags.String("next", "", "the `place` that the page before has named")
	asJSON := flags.Bool("json", false, "print all that match, as JSON Lines")
	output := setup.AddOutput(cmd, "print all that match, as CSV")
	flags.Bool("partial", false, "export even if some of a shared feed's daemons do not answer")
	cmd.RunE = func(_ *cobra.Command, words []string) error {
		values := span(parametersOf(flags, "label", "min-confidence", "max-confidence", "id", "field", "limit", "next", "partial"))
		values.Set("words", strings.Join(words, " "))
		query, err := wire.ParseQuery(values)
		if err != nil {
			return err
		}
		isExport := *asJSON || output.AsCSV || output.Path != ""
		if isExport && (flags.Changed("limit") || flags.Changed("next")) {
			return errors.New("--limit and --next do not apply to an export, which has all that match")
		}
		return r.withFeed(func(t target, _ *config.Feed) error {
			if isExport {
				return exportResults(t, values, output)
			}
			var page wire.Results
			if err := t.get("results?"+values.Encode(), &page); err != nil {
				return err
			}
			return show.Results(t.OutOrStdout(), &page, query.Zone)
		})
	}
	return cmd
}

func exportResults(t target, values url.Values, output *setup.Output) error {
	format, err := output.Format()
	if err != nil {
		return err
	}
	if !file.WritesTable(format) {
		format = "jsonl"
	}
	values.Set("format", format)
	download := func(w io.Writer) error {
		return t.client.Download(t.Context(), t.feed.Name, "results?"+values.Encode(), w)
	}
	if output.Path == "" {
		return download(t.OutOrStdout())
	}
	return setup.WriteFile(output.Path, 0o600, nil, download)
}

func summaryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "summary [FILE|-]",
		Short: "Give the counts, shares, events and typical texts of a running feed, or of a file",
		Args:  cobra.MaximumNArgs(1),
	}
	r := newRemote(cmd)
	flags := cmd.Flags()
	span := addSpan(flags)
	flags.String("by", "", "the `length` of the periods: minute, quarter, hour, day, week, month or year")
	split := flags.String("split", "", "also count by the values of this kept `field`")
	flags.Int("typical", 3, "how many typical texts to show of each label")
	asJSON := flags.Bool("json", false, "print JSON")
	forDaemon := []string{"feed"}
	flags.VisitAll(func(flag *pflag.Flag) { forDaemon = append(forDaemon, flag.Name) })
	r.AddFeed()
	in := setup.NewInput(r.Settings)

	cmd.RunE = func(_ *cobra.Command, args []string) error {
		values := span(parametersOf(flags, "by", "split", "typical"))
		request, err := wire.ParseSummaryRequest(values)
		if err != nil {
			return err
		}
		var summary *wire.Summary
		if len(args) == 1 {
			summary, err = summariseFile(r.Settings, in, args, *split, &request)
		} else if err = checkOnly(flags, forDaemon); err == nil {
			err = r.withFeed(func(t target, _ *config.Feed) error { return t.get("summary?"+values.Encode(), &summary) })
		}
		switch {
		case summary == nil:
			return err
		case *asJSON:
			return errors.Join(err, show.JSON(cmd.OutOrStdout(), summary))
		}
		return errors.Join(err, show.Summary(cmd.OutOrStdout(), summary, request.Zone))
	}
	return cmd
}

func checkOnly(flags *pflag.FlagSet, allowed []string) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if !slices.Contains(allowed, flag.Name) {
			err = fmt.Errorf("--%s applies only to the summary of a file: name one", flag.Name)
		}
	})
	return err
}

func summariseFile(s *setup.Settings, in *setup.Input, names []string, split string, request *wire.SummaryRequest) (*wire.Summary, error) {
	s.OnFeed("split", func(feed *config.Feed) error {
		feed.Input.Keep = []string{split}
		return nil
	})
	run, files, err := setup.FileRun(s, in, names)
	if err != nil {
		return nil, err
	}
	defer run.Close()
	ctx, stop := signal.NotifyContext(s.Cmd.Context(), os.Interrupt, syscall.SIGTERM) // Its copy of the texts is deleted then too.
	defer stop()
	return run.Summarise(ctx, files[0], request)
}
