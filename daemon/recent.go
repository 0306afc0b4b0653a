package daemon

import (
	"context"
	"fmt"
	"slices"

	"labeltide/ingest"
	"labeltide/learn/text"
)

// recent lists the latest records. It keeps no text: that is read from the input stream when a label names a record.
type recent struct {
	Records []recentRecord
	Bytes   int64 // of their messages

	limit    int
	maxBytes int64
}

type recentRecord struct {
	_        struct{} `cbor:",toarray"`
	ID       uint64   // hashed
	Sequence uint64
	Time     int64
	Bytes    int64 // its message's size, on the message's last record
}

func (r *recent) add(m *served) {
	for i, id := range m.ids {
		record := recentRecord{ID: id, Sequence: m.Sequence, Time: m.Time}
		if i == len(m.ids)-1 {
			record.Bytes = int64(m.size)
		}
		r.Records, r.Bytes = append(r.Records, record), r.Bytes+record.Bytes
	}
	r.dropWhile(func(*recentRecord) bool { return len(r.Records) > r.limit || r.Bytes > r.maxBytes })
}

func (r *recent) dropWhile(old func(*recentRecord) bool) {
	for len(r.Records) > 0 && old(&r.Records[0]) {
		r.Records, r.Bytes = r.Records[1:], r.Bytes-r.Records[0].Bytes
	}
}

// A finder looks up records by id. It remembers the last message, which the next label probably names too.
type finder struct {
	*learner
	time    int64
	records []ingest.Record
}

// find gives r the text of the newest record with its id, or sets its Err.
func (f *finder) find(ctx context.Context, r *ingest.Record) error {
	id := text.Key(r.ID)
	r.Err = fmt.Errorf("none of the last %d records has the id %.100q", len(f.recent.Records), r.ID)
	for i := len(f.recent.Records) - 1; i >= 0; i-- {
		known := &f.recent.Records[i]
		if known.ID != id {
			continue
		}
		if f.time != known.Time {
			m, err := f.streams.Load().input.Next(ctx, known.Sequence)
			if err != nil {
				return err
			}
			if f.time, f.records = known.Time, nil; m != nil && m.Time == known.Time {
				f.records = newMessageParser(&f.Input).parse(m, 1)
			}
		}
		r.Err = fmt.Errorf("the record with the id %.100q is no longer in the input stream", r.ID)
		for _, record := range slices.Backward(f.records) {
			if record.ID == r.ID && record.Err == nil {
				r.Text, r.Target, r.Err = record.Text, record.Target, nil
				break
			}
		}
		break
	}
	return nil
}
