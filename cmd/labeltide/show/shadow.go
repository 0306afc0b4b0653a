package show

import (
	"cmp"
	"fmt"
	"io"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/marks"
)

// Shadow prints how a candidate compares with the model that serves.
func Shadow(out io.Writer, s *wire.Shadow) error {
	table := NewTable(out)
	for _, change := range s.Changes {
		fmt.Fprintf(table, "candidate\t%s\n", change)
	}
	switch {
	case s.Problem != "":
		fmt.Fprintf(table, "STOPPED\t%s; reload to try it again\n", Printable(s.Problem))
	case s.Training:
		fmt.Fprintln(table, "training\tit is being made from what the feed has learned")
	}
	fmt.Fprintf(table, "records\t%d compared in %s, %d waiting, %d skipped to keep up\n", s.Records, secondsSince(s.Since), s.Waiting, s.Skipped)
	if s.Records > 0 {
		fmt.Fprintf(table, "disagree\ton %d (%.1f%%)\n", s.Disagreements, 100*float64(s.Disagreements)/float64(s.Records))
	}
	printVerdict(table, s)
	if err := table.Flush(); err != nil {
		return err
	}
	return printDisagreements(out, s.Pairs)
}

func printVerdict(table io.Writer, s *wire.Shadow) {
	if s.Gain == nil && (s.Problem != "" || s.Training) {
		return
	}
	if s.Gain == nil {
		fmt.Fprintln(table, "better\tnot known: label the feed's random sample, or name a held_out file. Other labels would flatter the candidate")
		return
	}
	fmt.Fprintf(table, "judged on\t%d labels of the random sample and %d held-out texts; figures are percentages, with 95%% intervals\n", s.Sampled, s.HeldOut)
	fmt.Fprintf(table, "accuracy\tserving %s, candidate %s\n", marks.Percent(s.Serving), marks.Percent(s.Candidate))
	fmt.Fprintf(table, "gain\t%+.1f points (%+.1f to %+.1f)\n", 100*s.Gain.Value, 100*s.Gain.Low, 100*s.Gain.High)
	verdicts := map[string]string{
		wire.CandidateIsBetter: "the candidate: `labeltide promote` makes it serve",
		wire.ServingIsBetter:   "the model that serves",
	}
	fmt.Fprintf(table, "better\t%s\n", cmp.Or(verdicts[s.Better], "not known yet: these labels do not tell the two apart"))
}

func printDisagreements(out io.Writer, pairs []wire.Disagreement) error {
	const mostPairs, mostTexts = 10, 2
	if len(pairs) == 0 {
		return nil
	}
	answer := func(labels string) string { return Printable(cmp.Or(labels, "(none)")) }
	table := NewTable(out)
	fmt.Fprintln(table, "\nSERVING\tCANDIDATE\tRECORDS\tLATEST TEXTS")
	for _, pair := range pairs[:min(mostPairs, len(pairs))] {
		fmt.Fprintf(table, "%s\t%s\t%d\t", answer(pair.Serving), answer(pair.Candidate), pair.Count)
		for i, result := range pair.Texts[:min(mostTexts, len(pair.Texts))] {
			if i > 0 {
				fmt.Fprint(table, "\n\t\t\t")
			}
			fmt.Fprintf(table, "%.80s", Printable(result.Text))
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}
