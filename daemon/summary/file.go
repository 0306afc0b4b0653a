package summary

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math"
	"os"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/archive"
	"labeltide/daemon/results"
	"labeltide/daemon/tally"
	"labeltide/ingest/jetstream"
	"labeltide/state"
)

// A Scratch is the Source of a file. It holds the results as a feed would, in a temporary folder, so that memory does not grow
// with the file.
type Scratch struct {
	dir     string
	store   *state.Store
	tally   *tally.Tally
	archive *archive.Archive
	events  []json.RawMessage
}

// NewScratch returns an empty one, which has to be closed.
func NewScratch(log *slog.Logger) (s *Scratch, err error) {
	const feed = "file"
	s = &Scratch{}
	if s.dir, err = os.MkdirTemp("", "labeltide-summary-"); err != nil {
		return nil, err
	}
	if s.store, err = state.Open(s.dir); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	if s.tally, _, err = tally.Open(s.store.Feed(feed), true); err == nil {
		s.archive, _, err = archive.Open(archive.Options{Dir: archive.Dir(s.dir, feed), MaxBytes: math.MaxInt64, Keep: math.MaxInt64, Log: log})
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close deletes its folder.
func (s *Scratch) Close() error { return errors.Join(s.store.Close(), os.RemoveAll(s.dir)) }

// Add takes results. labels names their classes.
func (s *Scratch) Add(outcomes []results.Outcome, labels []string) error {
	s.tally.Add(outcomes, labels, jetstream.Cursor{})
	s.archive.Add(&archive.Batch{Outcomes: outcomes, Labels: labels})
	if max(s.tally.Load(), s.archive.Load()) < 0.5 {
		return nil
	}
	return s.Flush()
}

// Flush stores what has been added.
func (s *Scratch) Flush() error { return errors.Join(s.tally.Flush(), s.archive.Flush()) }

// AddEvent takes one.
func (s *Scratch) AddEvent(event json.RawMessage) { s.events = append(s.events, event) }

// Extent implements Source.
func (s *Scratch) Extent(context.Context) (first, last time.Time, err error) {
	first, last = s.tally.Extent()
	return first, last, nil
}

// Grain implements Source.
func (s *Scratch) Grain(_, _ time.Time) time.Duration { return time.Minute }

// Counts implements Source.
func (s *Scratch) Counts(_ context.Context, bounds []time.Time) ([]wire.Counts, error) {
	return s.tally.Between(bounds)
}

func sameNames(labels []string, _ int) []string { return labels }

// Split implements Source.
func (s *Scratch) Split(ctx context.Context, span wire.Span, field string) (archive.Groups, error) {
	return s.archive.Split(ctx, span, field, sameNames)
}

// Pick implements Source.
func (s *Scratch) Pick(ctx context.Context, pick *archive.Pick) (*archive.Picked, error) {
	return s.archive.Pick(ctx, pick, sameNames)
}

// Events implements Source.
func (s *Scratch) Events(context.Context) ([]json.RawMessage, error) { return s.events, nil }
