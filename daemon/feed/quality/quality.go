// Package quality says how right a running feed is, from the labels of its random sample and from its held-out file. No other
// true label counts: corrections are a feed's mistakes, and the texts that it chooses to ask about are its hardest.
package quality

import (
	"context"
	"errors"
	"slices"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/marks"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/state"
)

// A Feed is what a Gauge sees of one.
type Feed interface {
	// Periods counts the records between each two bounds of their own time, and Extent returns the first and last minute with any.
	Periods(ctx context.Context, bounds []time.Time) ([]wire.Period, error)
	Extent(ctx context.Context) (first, last time.Time, err error)
	// Score answers as a request would be answered.
	Score(ctx context.Context, batch []learn.Prediction) (labels []string, err error)
}

// Options are what a Gauge works with.
type Options struct {
	Feed    Feed
	Link    *handoff.Link
	Store   *state.Feed
	HeldOut []record.Record
}

// A Gauge measures one feed, on any of its daemons. It is safe for concurrent use.
type Gauge struct {
	options Options

	recent  memo[labelsVersion, *wire.Marks]
	doubts  memo[labelsVersion, marks.Doubts]
	heldOut memo[modelVersion, *wire.Marks]
}

// New returns a feed's gauge.
func New(options Options) *Gauge { return &Gauge{options: options} }

// textsPerConfusion is how many of a confused pair's texts a reply has.
const textsPerConfusion = 20

// Quality describes a span of the records' own time. A zero time leaves that end open.
func (g *Gauge) Quality(ctx context.Context, from, to time.Time) (wire.Quality, error) {
	model := g.options.Link.Snapshot.Load()
	s, err := g.spanOf(ctx, from, to)
	if err != nil {
		return wire.Quality{}, err
	}
	q := wire.Quality{
		From:      s.from,
		To:        s.to,
		Records:   s.total.Records,
		Unsampled: s.design.Unsampled,
		Sample:    marksOf(s.draws, s.design, model.Labels),
		Shares:    s.shares(model.Labels),
	}
	var heldOutErr error
	q.HeldOut, heldOutErr = g.heldOutMarks(ctx, model)
	q.Doubts, err = g.doubts.current(labelsVersionOf(model), func() (marks.Doubts, error) { return g.crossCheck(model) })
	return q, wire.Unavailable(errors.Join(err, heldOutErr))
}

// Shares is that part of Quality alone.
func (g *Gauge) Shares(ctx context.Context, from, to time.Time) ([]wire.LabelShare, error) {
	s, err := g.spanOf(ctx, from, to)
	if err != nil {
		return nil, err
	}
	return s.shares(g.options.Link.Snapshot.Load().Labels), nil
}

// crossCheck looks at the rows of the labelled file and at the stored labels, which have the last word on a text.
func (g *Gauge) crossCheck(model *handoff.Snapshot) (marks.Doubts, error) {
	rows, rowsErr := checkpoint.RowsNote(g.options.Store).Get()
	stored, err := g.options.Store.Labels()
	if err := errors.Join(err, rowsErr); err != nil {
		return nil, err
	}
	var taught []state.Label
	rename := presentNames(model)
	for _, label := range slices.Concat(rows, stored) {
		if label, isKept := label.Renamed(rename); isKept {
			taught = append(taught, label)
		}
	}
	return marks.CrossCheck(taught, model.Labels), nil
}

// presentNames returns what gives a file's label the feed's spelling, after any rename. One that the feed never had stays.
func presentNames(model *handoff.Snapshot) func(string) string {
	edits := &model.Edits
	byFold := map[string]string{}
	for _, label := range model.Labels {
		byFold[learn.Fold(label)] = label
	}
	return func(label string) string {
		if name, known := byFold[learn.Fold(label)]; known {
			return name
		}
		return edits.Current(label)
	}
}
