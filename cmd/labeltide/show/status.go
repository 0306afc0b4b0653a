// Package show prints what commands have to say, for a person or as JSON.
package show

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize/english"

	"labeltide/daemon/api/wire"
	"labeltide/learn/language"
)

// JSON prints a value with indents.
func JSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// NewTable lines up the cells that tabs separate, once it is flushed.
func NewTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

// Printable keeps a user's text from acting on the terminal or the table.
func Printable(s string) string {
	quoted := strconv.Quote(s)
	return quoted[1 : len(quoted)-1]
}

func counted[N int | uint64](number N, noun string) string {
	return english.Plural(int(number), noun, "")
}

func secondsSince(t time.Time) time.Duration { return time.Since(t).Round(time.Second) }

// Status prints a daemon's feeds.
func Status(out io.Writer, status *wire.Status) error {
	fmt.Fprintf(out, "labeltide %s, up for %s\n", status.Version, secondsSince(status.Started))
	table := NewTable(out)
	for i := range status.Feeds {
		printFeedStatus(table, &status.Feeds[i])
	}
	for i := range status.Unconfigured {
		printUnconfigured(table, &status.Unconfigured[i])
	}
	return table.Flush()
}

func printFeedStatus(table io.Writer, f *wire.FeedStatus) {
	method := f.Method
	if f.Model != "" {
		method += " of " + f.Model
	}
	if f.Frozen {
		method += ", frozen"
	}
	fmt.Fprintf(table, "\nfeed %s (%s)\n", f.Name, method)
	for _, problem := range f.Problems {
		fmt.Fprintf(table, "  PROBLEM\t%s\n", problem)
	}
	if f.UnknownLanguages != nil {
		fmt.Fprintf(table, "  LANGUAGE\t%s\n", language.Describe(f.UnknownLanguages))
	}
	if f.Device == "" { // It could not be loaded.
		return
	}
	printFeedFlow(table, f)
	printWebhook(table, f.Webhook)
	printFeedModels(table, f)
	printFeedAccuracy(table, f)
	printFeedDrift(table, f)
	printFeedShape(table, f)
	if !f.Checkpoint.IsZero() {
		fmt.Fprintf(table, "  checkpoint\t%s ago\n", secondsSince(f.Checkpoint))
	}
}

// printFeedFlow says where a feed runs, and what goes through it.
func printFeedFlow(table io.Writer, f *wire.FeedStatus) {
	device := f.Device
	if f.WhyCPU != "" {
		device += ", because " + f.WhyCPU
	}
	fmt.Fprintf(table, "  device\t%s\n", device)
	fmt.Fprintf(table, "  labels\t%s\n", Printable(strings.Join(f.Labels, ", ")))
	fmt.Fprintf(table, "  input\t%s in stream %s\n", strings.Join(f.Input, ", "), f.Stream)
	fmt.Fprintf(table, "  output\t%s\n", f.Output)
	if f.Backlog != nil {
		fmt.Fprintf(table, "  waiting\t%s for a result, %s for the learner\n", counted(*f.Backlog, "message"), counted(f.LearnerLag, "record"))
	}
	if f.Learner != "" {
		fmt.Fprintf(table, "  learner\ton %s\n", Printable(f.Learner))
	}
	fmt.Fprintf(table, "  learned\t%s and %s\n", counted(f.Learned, "record"), counted(f.TrueLabels, "true label"))
}

func printWebhook(table io.Writer, hook *wire.WebhookStatus) {
	switch {
	case hook == nil:
	case hook.Problem != "":
		fmt.Fprintf(table, "  WEBHOOK\t%s fails, and %d events wait: %s\n", cmp.Or(hook.Host, "it"), hook.Waiting, Printable(hook.Problem))
	default:
		fmt.Fprintf(table, "  webhook\t%s, %d events wait\n", hook.Host, hook.Waiting)
	}
}

func printFeedModels(table io.Writer, f *wire.FeedStatus) {
	fmt.Fprintf(table, "  model\tsnapshot %d, %d words\n", f.Snapshot, f.Vocabulary)
	for _, change := range f.Promoted {
		fmt.Fprintf(table, "  promoted\t%s, over the config\n", change)
	}
	if f.HasShadow {
		fmt.Fprintln(table, "  shadow\tsee `labeltide shadow`")
	}
	if f.Encoder != "" {
		fmt.Fprintf(table, "  encoder\t%s\n", Printable(f.Encoder))
	}
	if f.LLM != nil {
		fmt.Fprintf(table, "  LLM\t%s on %s, started again %d times, no answer to %d texts\n",
			Printable(f.LLM.Model), f.LLM.Device, f.LLM.Restarts, f.LLM.Unanswered)
	}
	for _, e := range f.Examples {
		fmt.Fprintf(table, "  example\t%s: %.100s\n", Printable(e.Label), Printable(e.Text))
	}
	for _, t := range f.Teachers {
		fmt.Fprintf(table, "  teacher\tthe %s saw %.1f%% of recent records, of at most %.4g%%\n", t.Name, t.Share*100, t.Limit*100)
	}
}

func printUnconfigured(table io.Writer, f *wire.Unconfigured) {
	fmt.Fprintf(table, "\nfeed %s (not in the config)\n", f.Name)
	if f.Waiting > 0 {
		fmt.Fprintf(table, "  PROBLEM\t%d messages were confirmed, and wait for it\n", f.Waiting)
	}
	fmt.Fprintf(table, "  learned\t%s and %s\n", counted(f.Learned, "record"), counted(f.TrueLabels, "true label"))
	fmt.Fprintf(table, "  %s\n", UnconfiguredAdvice)
}

// UnconfiguredAdvice is for a feed that has state and no config.
const UnconfiguredAdvice = "Put a missing feed back in the config, or use `labeltide feeds rename` or `labeltide feeds remove`."
