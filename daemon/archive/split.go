package archive

import (
	"context"
	"iter"

	"labeltide/daemon/api/wire"
)

// MostGroups is how many values of a field are told apart.
const MostGroups = 10_000

// Groups are counts by the value of a kept field.
type Groups map[string]*wire.Counts

// Of returns the counts of a value, which are empty at first.
func (g Groups) Of(value string) *wire.Counts {
	if g[value] == nil {
		g[value] = new(wire.NewCounts())
	}
	return g[value]
}

// Split counts the results of a span by their value in a kept field. It stops once there are more than MostGroups.
func (a *Archive) Split(ctx context.Context, span wire.Span, field string, rename Renamer) (Groups, error) {
	groups := Groups{}
	s := newScan(&wire.Query{Span: span}, rename)
	err := s.run(ctx, a, func(matches iter.Seq2[*namedBlock, int]) {
		for b, row := range matches {
			if len(groups) > MostGroups {
				return
			}
			counts := groups.Of(fieldValue(b.cell(fieldsColumn, row), field))
			labels := s.labelsOf(b, row)
			counts.Records++
			for _, label := range labels {
				counts.Labels[label]++
			}
			if len(labels) == 0 {
				counts.Unlabelled++
			}
		}
	})
	return groups, err
}
