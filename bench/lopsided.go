package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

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
		for _, shaped := range [][]record.Record{withShare(rows, 0.05), withShare(rows, 0.95), sorted} {
			adapting := accuracy(shaped, classify(labelled, shaped).said)
			frozen := accuracy(shaped, classify(labelled, shaped, "--frozen").said)
			cells = append(cells, fmt.Sprintf("%.1f (%+.1f)", adapting, adapting-frozen))
		}
		fmt.Println("|", strings.Join(cells, " | "), "|")
	}
}

// withShare drops rows at random until the commonest label has a share.
func withShare(rows []record.Record, share float64) (kept []record.Record) {
	sizes := map[string]float64{}
	commonest := rows[0].Label
	for _, r := range rows {
		sizes[r.Label]++
		if sizes[r.Label] > sizes[commonest] {
			commonest = r.Label
		}
	}
	odds := sizes[commonest] / (float64(len(rows)) - sizes[commonest])
	wanted := share / (1 - share)
	rng := rand.New(rand.NewPCG(1, 1))
	for _, r := range rows {
		chance := odds / wanted
		if r.Label == commonest {
			chance = wanted / odds
		}
		if rng.Float64() < chance {
			kept = append(kept, r)
		}
	}
	return kept
}
