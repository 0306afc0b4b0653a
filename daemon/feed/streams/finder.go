package streams

import (
	"context"
	"fmt"
	"slices"

	"labeltide/daemon/feed/checkpoint"
	"labeltide/ingest/record"
)

// A Finder looks up records by id. It remembers the last message, which the next label probably names too.
type Finder struct {
	streams *Streams
	window  *checkpoint.Window
	time    int64
	records []record.Record
}

// NewFinder returns one for the records in a window.
func (s *Streams) NewFinder(window *checkpoint.Window) *Finder {
	return &Finder{streams: s, window: window}
}

// Find gives r the text of the newest record with its id, or sets its Err.
func (f *Finder) Find(ctx context.Context, r *record.Record) error {
	place := f.window.Newest(r.ID)
	if place == nil {
		r.Err = fmt.Errorf("none of the last %d records has the id %.100q", len(f.window.Records), r.ID)
		return nil
	}
	if f.time != place.Time {
		records, err := f.recordsAt(ctx, place)
		if err != nil {
			return err
		}
		f.time = place.Time
		f.records = records
	}
	for _, found := range slices.Backward(f.records) {
		if found.ID == r.ID && found.Err == nil {
			r.Text = found.Text
			r.Target = found.Target
			return nil
		}
	}
	r.Err = fmt.Errorf("the record with the id %.100q is no longer in the input stream", r.ID)
	return nil
}

func (f *Finder) recordsAt(ctx context.Context, place *checkpoint.Place) (records []record.Record, err error) {
	if spared, isErased := f.window.Spared[place.Time]; isErased {
		for _, s := range spared {
			records = append(records, record.Record{ID: s.ID, Text: s.Text, Target: s.Target})
		}
		return records, nil
	}
	m, err := f.streams.Get().Input.Next(ctx, place.Sequence)
	if m == nil || m.Time != place.Time {
		return nil, err
	}
	return NewParser(&f.streams.feed.Input).Parse(m, 1), nil
}
