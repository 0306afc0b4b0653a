// Package summary describes the records of a span of their own time: counts, periods, groups, typical texts and events.
package summary

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // An offline box may have no zones of its own.

	"github.com/tidwall/gjson"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/archive"
)

// A Source is a feed's results, or a file's.
type Source interface {
	// Extent returns the earliest and the latest minute that have records, or zero times.
	Extent(ctx context.Context) (first, last time.Time, err error)
	// Grain is the shortest period that is known of a time.
	Grain(at, last time.Time) time.Duration
	// Counts returns those from each bound up to the next.
	Counts(ctx context.Context, bounds []time.Time) ([]wire.Counts, error)
	Split(ctx context.Context, span wire.Span, field string) (archive.Groups, error)
	Pick(ctx context.Context, pick *archive.Pick) (*archive.Picked, error)
	Events(ctx context.Context) ([]json.RawMessage, error)
}

// Of makes a summary.
func Of(ctx context.Context, source Source, r *wire.SummaryRequest) (*wire.Summary, error) {
	first, last, err := source.Extent(ctx)
	if err != nil {
		return nil, err
	}
	s := &wire.Summary{Split: r.Split}
	if !first.IsZero() {
		s.First = first.In(r.Zone)
		s.Last = last.In(r.Zone)
	}
	bounds, err := divide(s, r, source)
	if err != nil {
		return nil, err
	}
	counts, err := source.Counts(ctx, bounds)
	if err != nil {
		return nil, err
	}
	s.Period = wire.Period{Start: bounds[0], End: bounds[len(bounds)-1], Counts: wire.NewCounts()}
	for i := range counts {
		s.Add(&counts[i])
		counts[i].Scores = nil
		s.Periods = append(s.Periods, wire.Period{Start: bounds[i], End: bounds[i+1], Counts: counts[i]})
	}

	span := wire.Span{From: s.Start, To: s.End}
	if r.Split != "" {
		if s.Groups, err = groupsOf(ctx, source, span, r.Split); err != nil {
			return nil, err
		}
	}
	if r.Typical > 0 {
		if s.Typical, err = typicalOf(ctx, source, span, r.Typical); err != nil {
			return nil, err
		}
	}
	events, err := source.Events(ctx)
	s.Events = eventsIn(events, r.Span)
	return s, err
}

// divide chooses a summary's periods, and returns their bounds. An open end is that of the first or last period with records.
func divide(s *wire.Summary, r *wire.SummaryRequest, source Source) ([]time.Time, error) {
	const mostYears = 400
	now := time.Now()
	last := cmp.Or(s.Last, now)
	from := cmp.Or(r.From, s.First, now)
	to := cmp.Or(r.To, last.Add(time.Minute))
	switch {
	case from.Before(to):
	case r.To.IsZero():
		to = from.Add(time.Minute)
	default:
		from = to.Add(-time.Minute)
	}
	if to.After(from.AddDate(mostYears, 0, 0)) {
		return nil, fmt.Errorf("a summary spans up to %d years", mostYears)
	}
	firstCounted := slices.MaxFunc([]time.Time{from, cmp.Or(s.First, now)}, time.Time.Compare)
	grain := source.Grain(firstCounted, last)
	u, err := chooseUnit(r.By, to.Sub(from), grain)
	if err != nil {
		return nil, err
	}
	s.By = u.name

	// An end moves out to a minute, or where those are no longer kept to a quarter of an hour.
	const coarsestStep = 15 * time.Minute
	from = from.Truncate(min(grain, coarsestStep)).In(r.Zone)
	step := min(source.Grain(to, last), coarsestStep)
	to = to.Add(step - 1).Truncate(step).In(r.Zone)
	if r.From.IsZero() {
		from = u.start(from)
	}
	if r.To.IsZero() {
		to = u.next(to.Add(-1))
	}
	return u.bounds(from, to), nil
}

func groupsOf(ctx context.Context, source Source, span wire.Span, field string) ([]wire.Group, error) {
	counts, err := source.Split(ctx, span, field)
	if err != nil {
		return nil, err
	}
	if len(counts) > archive.MostGroups {
		return nil, fmt.Errorf("the field %q has more than %d different values: split by one with fewer", field, archive.MostGroups)
	}
	var groups []wire.Group
	for value, own := range counts {
		groups = append(groups, wire.Group{Value: value, Counts: *own})
	}
	largestFirst := func(a, b wire.Group) int {
		return cmp.Or(cmp.Compare(b.Records, a.Records), cmp.Compare(a.Value, b.Value))
	}
	slices.SortFunc(groups, largestFirst)
	return groups, nil
}

// eventsIn returns the latest of those whose time lies in a span, in the order of that time.
func eventsIn(events []json.RawMessage, span wire.Span) []json.RawMessage {
	const most = 500
	type timed struct {
		at    time.Time
		event json.RawMessage
	}
	var inSpan []timed
	for _, event := range events {
		if at := gjson.GetBytes(event, "time").Time(); span.Has(at) {
			inSpan = append(inSpan, timed{at, event})
		}
	}
	slices.SortStableFunc(inSpan, func(a, b timed) int { return a.at.Compare(b.at) })
	latest := []json.RawMessage{}
	for _, e := range inSpan[max(0, len(inSpan)-most):] {
		latest = append(latest, e.event)
	}
	return latest
}
