package chart

import (
	"cmp"
	"maps"
	"slices"
)

// Mix returns each label's share of the counts at each place. The rarest labels are shown as one. Those that are named
// keep their colours where they do not occur.
func Mix(axis []string, counts []map[string]uint64, named ...string) *Lines {
	labels := labelsToShow(counts, named)
	mix := &Lines{Axis: axis, Unit: "%", Shares: true}
	for _, label := range labels[:min(len(labels), MostSeries)] {
		mix.Series = append(mix.Series, Series{Name: label, Values: make([]float64, len(counts))})
	}
	const last = MostSeries - 1
	if len(labels) > MostSeries {
		mix.Series[last].Name = "all others"
	}
	for place, byLabel := range counts {
		total := max(1, sum(byLabel))
		for rank, label := range labels {
			series := mix.Series[min(rank, last)]
			series.Values[place] += 100 * float64(byLabel[label]) / total
		}
	}
	return mix
}

// labelsToShow returns first the labels that get a series of their own, sorted by name, and then any others.
func labelsToShow(counts []map[string]uint64, named []string) []string {
	totals := map[string]uint64{}
	for _, label := range named {
		totals[label] = 0
	}
	for _, byLabel := range counts {
		for label, n := range byLabel {
			totals[label] += n
		}
	}
	labels := slices.Sorted(maps.Keys(totals))
	if len(labels) > MostSeries {
		slices.SortStableFunc(labels, func(a, b string) int { return cmp.Compare(totals[b], totals[a]) })
		slices.Sort(labels[:MostSeries-1])
	}
	return labels
}

func sum(byLabel map[string]uint64) (total float64) {
	for _, n := range byLabel {
		total += float64(n)
	}
	return total
}
