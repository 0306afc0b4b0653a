package feed

import (
	"context"
	"slices"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/summary"
)

// What a feed shows of the records that it has answered. On a shared feed, that is on all its daemons.

// KeptFields names those that are passed through to results.
func (f *Feed) KeptFields() []string { return f.parts.Config.Input.Keep }

// Search returns a page of the stored results that meet a query. next is empty, or from the page before.
func (f *Feed) Search(ctx context.Context, query wire.Query, next string, limit int) (*wire.Results, error) {
	return f.parts.Lookback.Search(ctx, query, next, limit)
}

// Summary describes the records of a span of their own time.
func (f *Feed) Summary(ctx context.Context, r *wire.SummaryRequest) (*wire.Summary, error) {
	view := f.parts.Lookback.View()
	s, err := summary.Of(ctx, view, r)
	if err != nil {
		return nil, err
	}
	s.Missing = view.Missing
	shares, err := f.gauge.Shares(ctx, s.Start, s.End)
	if slices.ContainsFunc(shares, func(share wire.LabelShare) bool { return share.True != nil }) {
		s.Shares = shares
	}
	return s, err
}

// Periods returns the counts from each of two or more rising times up to the next.
func (f *Feed) Periods(ctx context.Context, bounds []time.Time) (periods []wire.Period, err error) {
	counts, err := f.parts.Lookback.View().Counts(ctx, bounds)
	for i := range counts {
		periods = append(periods, wire.Period{Start: bounds[i], End: bounds[i+1], Counts: counts[i]})
	}
	return periods, err
}

// Extent returns the earliest and the latest minute that have records, or zero times.
func (f *Feed) Extent(ctx context.Context) (first, last time.Time, err error) {
	return f.parts.Lookback.View().Extent(ctx)
}

// Draw returns up to so many stored results from one time up to another, each with the same chance. A zero time is an open end.
func (f *Feed) Draw(ctx context.Context, from, to time.Time, count int) ([]wire.Result, error) {
	return f.parts.Lookback.Draw(ctx, wire.Span{From: from, To: to}, count)
}
