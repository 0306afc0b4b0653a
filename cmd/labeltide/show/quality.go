package show

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/marks"
)

// What a screen has room for. --json has the rest.
const (
	mostLabels  = 15
	mostPairs   = 10
	mostDoubts  = 10
	excerptSize = 70
)

// Quality prints how right a feed is.
func Quality(out io.Writer, feed *wire.FeedStatus, q *wire.Quality, zone *time.Location) error {
	table := NewTable(out)
	fmt.Fprintf(table, "feed %s: %d records", feed.Name, q.Records)
	if q.Records > 0 {
		const minute = "2006-01-02 15:04"
		fmt.Fprintf(table, " from %s to %s", q.From.In(zone).Format(minute), q.To.In(zone).Format(minute))
	}
	fmt.Fprintln(table, "\nfigures are percentages, with 95% intervals")
	if q.Sample == nil {
		fmt.Fprintln(table, "\nNo randomly drawn text of this time has a label, so neither its accuracy nor its true shares are known.")
		fmt.Fprintln(table, "Label 50 or more with `labeltide label --sample`.")
	} else {
		printAccuracy(table, feed, q.Sample, "randomly drawn texts")
		if q.Unsampled > 0.01 {
			fmt.Fprintf(table, "The intervals are wide because %.0f%% of the records are from times with no such label: "+
				"use `labeltide label --sample`, or --since and --until.\n", 100*q.Unsampled)
		}
	}
	if q.Records > 0 {
		printTrueShares(table, q.Shares)
	}
	printMarks(table, q.Sample)
	if q.HeldOut != nil {
		printAccuracy(table, feed, q.HeldOut, "held-out texts, by the model that serves now")
		printMarks(table, q.HeldOut)
	}
	printDoubts(table, q.Doubts)
	return table.Flush()
}

func printAccuracy(table io.Writer, feed *wire.FeedStatus, m *wire.Marks, texts string) {
	fmt.Fprintf(table, "\n%s\t%s on %d %s\n", accuracyName(feed), marks.Percent(&m.Accuracy), m.Accuracy.Count, texts)
	if e := m.AnsweredAccuracy; e != nil {
		fmt.Fprintf(table, "where it gave a label\t%s on %d\n", marks.Percent(e), e.Count)
	}
	if e := m.FrozenAccuracy; e != nil {
		fmt.Fprintf(table, "without adapting\t%s on %d\n", marks.Percent(e), e.Count)
	}
}

func accuracyName(feed *wire.FeedStatus) string {
	if feed.MultiLabel {
		return "all labels right"
	}
	return "accuracy"
}

func printTrueShares(table io.Writer, shares []wire.LabelShare) {
	size := func(s wire.LabelShare) float64 { return max(s.Counted, cmp.Or(s.True, &wire.Estimate{}).Value) }
	shares = slices.Clone(shares)
	slices.SortStableFunc(shares, func(a, b wire.LabelShare) int { return cmp.Compare(size(b), size(a)) })
	fmt.Fprintln(table, "\nLABEL\tCOUNTED\tTRUE SHARE")
	for _, s := range shares[:min(len(shares), mostLabels)] {
		fmt.Fprintf(table, "%s\t%.1f\t%s\n", Printable(s.Label), 100*s.Counted, marks.Percent(s.True))
	}
	printRest(table, len(shares)-mostLabels, "rarer labels")
}

func printRest(table io.Writer, n int, what string) {
	if n > 0 {
		fmt.Fprintf(table, "and %d %s, which --json lists\n", n, what)
	}
}

// printMarks has the weakest labels, and the pairs that are confused most.
func printMarks(table io.Writer, m *wire.Marks) {
	if m == nil {
		return
	}
	labels := marks.WeakestFirst(m.Labels)
	fmt.Fprintln(table, "\nWEAKEST FIRST\tGIVEN\tPRECISION\tTRUE\tRECALL")
	for _, l := range labels[:min(len(labels), mostLabels)] {
		fmt.Fprintf(table, "%s\t%d\t%s\t%d\t%s\n",
			Printable(l.Label), marks.Count(l.Precision), marks.Percent(l.Precision), marks.Count(l.Recall), marks.Percent(l.Recall))
	}
	printRest(table, len(labels)-mostLabels, "stronger labels")
	if len(m.Confusions) == 0 {
		return
	}
	fmt.Fprintln(table, "\nTRUE LABEL\tMISTAKEN FOR\tTEXTS\tSUCH AS")
	for _, c := range m.Confusions[:min(len(m.Confusions), mostPairs)] {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", Printable(marks.OrNone(c.Truth)), Printable(marks.OrNone(c.Given)), c.Count, excerpt(c.Texts[0].Text, excerptSize))
	}
	printRest(table, len(m.Confusions)-mostPairs, "more pairs")
}

func printDoubts(table io.Writer, doubts []wire.Doubt) {
	if len(doubts) == 0 {
		return
	}
	fmt.Fprintln(table, "\nDOUBTFUL LABEL\tLIKELIER\tSCORE\tTEXT")
	for _, d := range doubts[:min(len(doubts), mostDoubts)] {
		fmt.Fprintf(table, "%s\t%s\t%.0f\t%s\n", Printable(marks.Said(d.TrueLabel)), Printable(d.Likelier), 100*d.Confidence, excerpt(d.Text, excerptSize))
	}
	printRest(table, len(doubts)-mostDoubts, "more")
}

func printFeedAccuracy(table io.Writer, f *wire.FeedStatus) {
	e := f.AccuracyInterval
	if e == nil {
		fmt.Fprintln(table, "  accuracy\tnot known: label some random texts with `labeltide label --sample`")
		return
	}
	texts := "randomly drawn texts"
	if f.AccuracySource == wire.FromHeldOut {
		texts = "held-out texts"
	}
	fmt.Fprintf(table, "  %s\t%.0f%% (%.0f–%.0f%%) on %d %s", accuracyName(f), 100*e.Value, 100*e.Low, 100*e.High, e.Count, texts)
	if f.FrozenAccuracy != nil {
		fmt.Fprintf(table, ", and %.0f%% without adapting", *f.FrozenAccuracy*100)
	}
	fmt.Fprintln(table)
}

func printFeedDrift(table io.Writer, f *wire.FeedStatus) {
	words := "none: recent texts use much the same words as earlier ones"
	switch {
	case f.Drift == 0:
		fmt.Fprintln(table, "  drift\tnot known: too few texts have come since the start or the last drift")
		return
	case f.Drift > f.DriftThreshold:
		words = "yes: recent texts use other words than earlier ones"
	case f.Drift > f.DriftThreshold/2:
		words = "slight: the words of recent texts are changing"
	}
	fmt.Fprintf(table, "  drift\t%s (%.4f; reported above %g)\n", words, max(0, f.Drift), f.DriftThreshold)
}
