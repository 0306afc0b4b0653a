package learner

import (
	"context"
	"fmt"
	"slices"

	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/feed/streams"
	"labeltide/ingest/record"
)

// A finder looks up records by id. It remembers the last message, which the next label probably names too.
type finder struct {
	learner *Learner
	time    int64
	records []record.Record
}

// find gives r the text of the newest record with its id, or sets its Err.
func (f *finder) find(ctx context.Context, r *record.Record) error {
	window := &f.learner.window
	place := window.Newest(r.ID)
	if place == nil {
		r.Err = fmt.Errorf("none of the last %d records has the id %.100q", len(window.Records), r.ID)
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

func (f *finder) recordsAt(ctx context.Context, place *checkpoint.Place) (records []record.Record, err error) {
	l := f.learner
	if spared, isErased := l.window.Spared[place.Time]; isErased {
		for _, s := range spared {
			records = append(records, record.Record{ID: s.ID, Text: s.Text, Target: s.Target})
		}
		return records, nil
	}
	m, err := l.streams.Get().Input.Next(ctx, place.Sequence)
	if m == nil || m.Time != place.Time {
		return nil, err
	}
	return streams.NewParser(&l.config.Input).Parse(m, 1), nil
}
