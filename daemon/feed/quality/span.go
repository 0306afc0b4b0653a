package quality

import (
	"cmp"
	"context"
	"slices"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/marks"
	"labeltide/daemon/tally"
	"labeltide/learn/estimate"
	"labeltide/state"
)

// A draw is a record of the random sample, with its text's true label.
type draw struct {
	state.Draw
	truth state.Label
}

// labelledDraws returns the whole sample, by the records' own time. A label that leaves some labels unjudged says too little.
func labelledDraws(store *state.Feed) (draws []draw, err error) {
	labels, err := store.SampledLabels()
	for _, label := range labels {
		if label.Judged().Partial {
			continue
		}
		for _, d := range label.Draws {
			draws = append(draws, draw{Draw: d, truth: label})
		}
	}
	slices.SortStableFunc(draws, func(a, b draw) int { return cmp.Compare(a.Written, b.Written) })
	return draws, err
}

func marksOf(draws []draw, design estimate.Design, labels []string) *wire.Marks {
	sheet := marks.NewSheet(labels, textsPerConfusion)
	for i, d := range draws {
		sheet.Add(&marks.Case{Truth: d.truth, Given: d.Given, Unadapted: d.Unadapted, HasUnadapted: d.HasUnadapted, Weight: design.Weights[i]})
	}
	return sheet.Marks(design)
}

// A span is the records of some time, and its part of the sample.
type span struct {
	from, to time.Time
	total    wire.Counts
	draws    []draw
	design   estimate.Design
}

func (g *Gauge) spanOf(ctx context.Context, from, to time.Time) (*span, error) {
	first, last, err := g.options.Feed.Extent(ctx)
	if err != nil {
		return nil, wire.Unavailable(err)
	}
	s := &span{from: from, to: to}
	if first.IsZero() {
		return s, nil
	}
	s.from = cmp.Or(from, first)
	s.to = cmp.Or(to, last.Add(time.Minute))
	bounds := boundsOf(wire.Span{From: from, To: to}, first, last)
	if bounds == nil {
		return s, nil
	}
	periods, err := g.options.Feed.Periods(ctx, bounds)
	if err != nil {
		return nil, wire.Unavailable(err)
	}
	draws, err := labelledDraws(g.options.Store)
	s.weigh(periods, draws)
	return s, wire.Unavailable(err)
}

// boundsOf divides the part of a span that has records into hours, or into days if it is long or its hours are no longer known.
// It returns nil if there is no such part.
func boundsOf(asked wire.Span, first, last time.Time) []time.Time {
	const day, mostHours, mostPeriods = 24 * time.Hour, 14 * 24 * time.Hour, 2000
	from := first.Truncate(tally.Grain(first, last))
	if asked.From.After(from) {
		from = asked.From
	}
	to := last.Add(time.Minute)
	if !asked.To.IsZero() && asked.To.Before(to) {
		to = asked.To
	}
	if !from.Before(to) {
		return nil
	}
	step := max(time.Hour, tally.Grain(from, last))
	if length := to.Sub(from); length > mostHours {
		step = day * (1 + length/day/mostPeriods)
	}
	bounds := []time.Time{from}
	for at := from.Truncate(step).Add(step); at.Before(to); at = at.Add(step) {
		bounds = append(bounds, at)
	}
	return append(bounds, to)
}

// weigh sums the periods, and takes the draws that lie in them. Both are in the order of time.
func (s *span) weigh(periods []wire.Period, draws []draw) {
	var records []float64
	var periodOf []int
	for i, p := range periods {
		records = append(records, float64(p.Records-p.Empty))
		s.total.Add(&p.Counts)
		for ; len(draws) > 0 && time.Unix(0, draws[0].Written).Before(p.End); draws = draws[1:] {
			if !time.Unix(0, draws[0].Written).Before(p.Start) {
				s.draws = append(s.draws, draws[0])
				periodOf = append(periodOf, i)
			}
		}
	}
	s.design = estimate.Stratify(records, periodOf)
}

func (s *span) shares(labels []string) []wire.LabelShare {
	shares := make([]wire.LabelShare, len(labels))
	for i, label := range labels {
		shares[i] = wire.LabelShare{Label: label, Counted: float64(s.total.Labels[label]) / float64(max(1, s.total.Records))}
		if len(s.draws) > 0 && s.total.Records > s.total.Empty {
			shares[i].True = s.trueShare(label)
		}
	}
	return shares
}

func (s *span) trueShare(label string) *wire.Estimate {
	draws := make([]estimate.Draw, len(s.draws))
	for i, d := range s.draws {
		draws[i].Score = float64(d.Scores[label])
		draws[i].Has, _ = d.truth.Judged().On(label)
	}
	// Empty texts are never drawn, and are known to have no label.
	texts := float64(s.total.Records - s.total.Empty)
	share := s.design.Share(draws, s.total.Scores[label]/texts)
	part := texts / float64(s.total.Records)
	return &wire.Estimate{Value: part * share.Value, Low: part * share.Low, High: part * share.High, Count: share.Count}
}
