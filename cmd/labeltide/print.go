package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"labeltide/daemon"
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

func printStatus(out io.Writer, status *daemon.Status) error {
	ago := func(t time.Time) time.Duration { return time.Since(t).Round(time.Second) }
	fmt.Fprintf(out, "labeltide %s on %s, up for %s\n", status.Version, status.Device, ago(status.Started))
	table := newTable(out)
	for _, f := range status.Feeds {
		if f.Frozen {
			f.Method += ", frozen"
		}
		fmt.Fprintf(table, "\nfeed %s (%s)\n", f.Name, f.Method)
		for _, problem := range f.Problems {
			fmt.Fprintf(table, "  PROBLEM\t%s\n", problem)
		}
		fmt.Fprintf(table, "  labels\t%s\n", printable(strings.Join(f.Labels, ", ")))
		fmt.Fprintf(table, "  input\t%s in stream %s\n", strings.Join(f.Input, ", "), f.Stream)
		fmt.Fprintf(table, "  output\t%s\n", f.Output)
		if f.Backlog != nil {
			fmt.Fprintf(table, "  waiting\t%d messages for a result, %d records for the learner\n", *f.Backlog, f.LearnerLag)
		}
		fmt.Fprintf(table, "  learned\t%d records and %d true labels\n", f.Learned, f.TrueLabels)
		fmt.Fprintf(table, "  model\tsnapshot %d, %d words\n", f.Snapshot, f.Vocabulary)
		if f.Accuracy != nil {
			fmt.Fprintf(table, "  accuracy\t%.0f%% on recent true labels\n", *f.Accuracy*100)
		}
		if !f.Checkpoint.IsZero() {
			fmt.Fprintf(table, "  checkpoint\t%s ago\n", ago(f.Checkpoint))
		}
	}
	return table.Flush()
}

func printEvaluation(out io.Writer, e *daemon.Evaluation) error {
	fmt.Fprintf(out, "%s: %d labels, %d labelled rows, %d asked for, %d scored\n\n", e.Method, len(e.Labels), e.Labelled, e.Asked, e.Overall.Rows)
	table, abstains := newTable(out), e.Overall.Scores[e.Method].Answered < 1
	fmt.Fprint(table, "GROUP\tROWS\tMODEL\tACCURACY\tMACRO-F1\tAUC\tCALIBRATION ERROR")
	if abstains {
		fmt.Fprint(table, "\tANSWERED\tTHEIR ACCURACY")
	}
	groups := []*daemon.Group{&e.Overall}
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
