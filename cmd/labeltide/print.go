package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/offline"
)

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

// printable keeps a user's text from acting on the terminal or the table.
func printable(s string) string {
	quoted := strconv.Quote(s)
	return quoted[1 : len(quoted)-1]
}

func printStatus(out io.Writer, status *wire.Status) error {
	ago := func(t time.Time) time.Duration { return time.Since(t).Round(time.Second) }
	fmt.Fprintf(out, "labeltide %s, up for %s\n", status.Version, ago(status.Started))
	table := newTable(out)
	for _, f := range status.Feeds {
		if f.Model != "" {
			f.Method += " of " + f.Model
		}
		if f.Frozen {
			f.Method += ", frozen"
		}
		fmt.Fprintf(table, "\nfeed %s (%s)\n", f.Name, f.Method)
		for _, problem := range f.Problems {
			fmt.Fprintf(table, "  PROBLEM\t%s\n", problem)
		}
		if f.Device == "" { // It could not be loaded.
			continue
		}
		if f.WhyCPU != "" {
			f.Device += ", because " + f.WhyCPU
		}
		fmt.Fprintf(table, "  device\t%s\n", f.Device)
		fmt.Fprintf(table, "  labels\t%s\n", printable(strings.Join(f.Labels, ", ")))
		fmt.Fprintf(table, "  input\t%s in stream %s\n", strings.Join(f.Input, ", "), f.Stream)
		fmt.Fprintf(table, "  output\t%s\n", f.Output)
		if f.Backlog != nil {
			fmt.Fprintf(table, "  waiting\t%d messages for a result, %d records for the learner\n", *f.Backlog, f.LearnerLag)
		}
		if f.Learner != "" {
			fmt.Fprintf(table, "  learner\ton %s\n", printable(f.Learner))
		}
		fmt.Fprintf(table, "  learned\t%d records and %d true labels\n", f.Learned, f.TrueLabels)
		fmt.Fprintf(table, "  model\tsnapshot %d, %d words\n", f.Snapshot, f.Vocabulary)
		if f.Encoder != "" {
			fmt.Fprintf(table, "  encoder\t%s\n", printable(f.Encoder))
		}
		if f.LLM != nil {
			fmt.Fprintf(table, "  LLM\t%s on %s, started again %d times\n", printable(f.LLM.Model), f.LLM.Device, f.LLM.Restarts)
		}
		for _, e := range f.Examples {
			fmt.Fprintf(table, "  example\t%s: %.100s\n", printable(e.Label), printable(e.Text))
		}
		for _, t := range f.Teachers {
			fmt.Fprintf(table, "  teacher\tthe %s saw %.1f%% of recent records, of at most %.4g%%\n", t.Name, t.Share*100, t.Limit*100)
		}
		if f.Accuracy != nil {
			if fmt.Fprintf(table, "  accuracy\t%.0f%% on recent true labels", *f.Accuracy*100); f.FrozenAccuracy != nil {
				fmt.Fprintf(table, ", and %.0f%% without adapting", *f.FrozenAccuracy*100)
			}
			fmt.Fprintln(table)
		}
		if !f.Checkpoint.IsZero() {
			fmt.Fprintf(table, "  checkpoint\t%s ago\n", ago(f.Checkpoint))
		}
	}
	for _, f := range status.Unconfigured {
		fmt.Fprintf(table, "\nfeed %s (not in the config)\n", f.Name)
		if f.Waiting > 0 {
			fmt.Fprintf(table, "  PROBLEM\t%d messages were confirmed, and wait for it\n", f.Waiting)
		}
		fmt.Fprintf(table, "  learned\t%d records and %d true labels\n", f.Learned, f.TrueLabels)
		fmt.Fprintf(table, "  %s\n", unconfiguredAdvice)
	}
	return table.Flush()
}

func printEvaluation(out io.Writer, e *offline.Evaluation) error {
	fmt.Fprintf(out, "%s: %d labels, %d labelled rows, %d asked for, %d scored, F-avg %.1f\n\n",
		e.Method, len(e.Labels), e.Labelled, e.Asked, e.Overall.Rows, e.FAvg*100)
	table, abstains := newTable(out), e.Overall.Scores[e.Method].Answered < 1
	fmt.Fprint(table, "GROUP\tROWS\tMODEL\tACCURACY\tMACRO-F1\tAUC\tCALIBRATION ERROR")
	if abstains {
		fmt.Fprint(table, "\tANSWERED\tTHEIR ACCURACY")
	}
	groups := []*offline.Group{&e.Overall}
	if len(e.Groups) > 1 {
		groups = append(groups, e.Groups...)
	}
	for _, group := range groups {
		head := fmt.Sprintf("%s\t%d", printable(group.Name), group.Rows)
		for _, model := range e.Models {
			s, auc := group.Scores[model], "-"
			if s.AUC != nil {
				auc = fmt.Sprintf("%.1f", *s.AUC*100)
			}
			fmt.Fprintf(table, "\n%s\t%s\t%.1f\t%.1f\t%s\t%.1f", head, model, s.Accuracy*100, s.MacroF1*100, auc, s.CalibrationError*100)
			if head = "\t"; abstains {
				fmt.Fprintf(table, "\t%.1f\t%.1f", s.Answered*100, s.AnsweredAccuracy*100)
			}
		}
	}
	fmt.Fprintln(table)

	if e.MMD != nil {
		fmt.Fprint(table, "\nMMD × 1000")
		for i := range e.MMD {
			fmt.Fprintf(table, "\t%d", i+1)
		}
		for i, row := range e.MMD {
			fmt.Fprintf(table, "\n%d %s", i+1, printable(e.Groups[i].Name))
			for _, mmd := range row {
				fmt.Fprintf(table, "\t%.1f", mmd*1000)
			}
		}
		fmt.Fprintln(table)
	}
	const shown = 20
	for i, event := range e.Events[:min(shown, len(e.Events))] {
		if i == 0 {
			fmt.Fprintln(table, "\nROW\tEVENT")
		}
		if fmt.Fprintf(table, "%d\t%s", event.Row, event.Message); event.Kind == "drift" {
			fmt.Fprint(table, printable(fmt.Sprint("; rose: ", event.Details["rose"], ", fell: ", event.Details["fell"])))
		}
		fmt.Fprintln(table)
	}
	if len(e.Events) > shown {
		fmt.Fprintf(table, "\tand %d more, which --json lists\n", len(e.Events)-shown)
	}
	return table.Flush()
}

// printComparison has a column for each method, with means over its seeds.
func printComparison(out io.Writer, all []offline.Comparison) error {
	table := newTable(out)
	for _, c := range all {
		fmt.Fprintf(table, "\t%s", c.Method)
	}
	row := func(name string, withSpread bool, value func(*offline.Evaluation) float64) {
		fmt.Fprintf(table, "\n%s", name)
		for _, c := range all {
			var sum, squares float64
			for _, run := range c.Runs {
				sum, squares = sum+value(run), squares+value(run)*value(run)
			}
			n := float64(len(c.Runs))
			if fmt.Fprintf(table, "\t%.1f", 100*sum/n); withSpread && n > 1 {
				fmt.Fprintf(table, " ± %.1f", 100*math.Sqrt(max(0, squares-sum*sum/n)/(n-1)))
			}
		}
	}
	row("F-avg", true, func(e *offline.Evaluation) float64 { return e.FAvg })
	row("macro-F1", true, func(e *offline.Evaluation) float64 { return e.Overall.Scores[e.Method].MacroF1 })
	row("accuracy", true, func(e *offline.Evaluation) float64 { return e.Overall.Scores[e.Method].Accuracy })
	for _, group := range all[0].Runs[0].Groups {
		row("macro-F1 in "+printable(group.Name), false, func(e *offline.Evaluation) float64 {
			if i := slices.IndexFunc(e.Groups, func(g *offline.Group) bool { return g.Name == group.Name }); i >= 0 {
				return e.Groups[i].Scores[e.Method].MacroF1
			}
			return math.NaN()
		})
	}
	fmt.Fprintln(table)
	return table.Flush()
}
