package streams

import (
	"context"
	"fmt"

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
		r.Err = f.whyNotFound(r.ID)
		return nil
	}
	found, err := f.withID(ctx, place, r.ID)
	if len(found) == 0 {
		r.Err = f.whyNotFound(r.ID)
		return err
	}
	r.Text = found[len(found)-1].Text
	r.Target = found[len(found)-1].Target
	return nil
}

// TextsOf returns the texts of all the records with an id.
func (f *Finder) TextsOf(ctx context.Context, id string) (texts Texts, err error) {
	hasRecord := false
	for _, place := range f.window.All(id) {
		found, err := f.withID(ctx, &place, id)
		if err != nil {
			return nil, err
		}
		for _, r := range found {
			hasRecord = true
			texts = texts.With(r.Text)
		}
	}
	if !hasRecord {
		return nil, fmt.Errorf("%w: name it by its text", f.whyNotFound(id))
	}
	return texts, nil
}

func (f *Finder) whyNotFound(id string) error {
	if f.window.Newest(id) == nil {
		return fmt.Errorf("none of the last %d records has the id %.100q", len(f.window.Records), id)
	}
	return fmt.Errorf("the record with the id %.100q is no longer in the input stream", id)
}

// withID returns the records with an id in the message at a place.
func (f *Finder) withID(ctx context.Context, place *checkpoint.Place, id string) (found []record.Record, err error) {
	if f.time != place.Time {
		records, err := f.recordsAt(ctx, place)
		if err != nil {
			return nil, err
		}
		f.time = place.Time
		f.records = records
	}
	for i := range f.records {
		if r := &f.records[i]; r.ID == id && r.Err == nil {
			found = append(found, *r)
		}
	}
	return found, nil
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
