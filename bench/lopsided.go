package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"labeltide/bench/workload"
	"labeltide/ingest/record"
)

// benchLopsided compares adapting with not adapting where one label is rare or nearly all, and where the labels come in turn.
func benchLopsided() {
	const mostRows = 30_000
	fmt.Println("\n| Stream | 5% of a label | 95% of it | Sorted by label |\n| --- | ---: | ---: | ---: |")
	for _, s := range allStreams {
		s.files = strings.Fields(s.files)[0]
		labelled, rows := s.split()
		rows = rows[:min(len(rows), mostRows)]
		sorted := slices.Clone(rows)
		slices.SortStableFunc(sorted, func(a, b record.Record) int { return cmp.Compare(a.Label, b.Label) })
		cells := []string{s.files}
		for _, shaped := range [][]record.Record{workload.WithShare(rows, 0.05), workload.WithShare(rows, 0.95), sorted} {
			adapting := accuracy(shaped, classify(labelled, shaped).said)
			frozen := accuracy(shaped, classify(labelled, shaped, "--frozen").said)
			cells = append(cells, fmt.Sprintf("%.1f (%+.1f)", adapting, adapting-frozen))
		}
		fmt.Println("|", strings.Join(cells, " | "), "|")
	}
}
