package checkpoint

import (
	"maps"
	"slices"

	"labeltide/ingest/jetstream"
	"labeltide/learn/text"
)

// A Window lists the latest records, so that a label can name one by its id. Their texts stay in the input stream.
type Window struct {
	Records []Place `cbor:"Records"` // oldest first
	Bytes   int64   `cbor:"Bytes"`   // of their messages
	// Spared has the other records of each message that was erased to forget a text, by the message's time.
	Spared map[int64][]Spared `cbor:"Spared,omitempty"`
}

// A Place is where a record is in the input stream.
type Place struct {
	_        struct{} `cbor:",toarray"`
	ID       uint64   // hashed, or 0 if it has been forgotten
	Sequence uint64
	Time     int64
	Bytes    int64 // its message's size, on the message's last record
}

// Spared is a record whose message is gone.
type Spared struct {
	ID     string `cbor:"ID"`
	Text   string `cbor:"Text"`
	Target string `cbor:"Target"`
}

// Add lists the records of a message.
func (w *Window) Add(at jetstream.Cursor, ids []uint64, size int) {
	for _, id := range ids {
		w.Records = append(w.Records, Place{ID: id, Sequence: at.Sequence, Time: at.Time})
	}
	if len(ids) > 0 {
		w.Records[len(w.Records)-1].Bytes = int64(size)
		w.Bytes += int64(size)
	}
}

// DropWhile drops the oldest records for as long as they match.
func (w *Window) DropWhile(old func(*Place) bool) {
	for len(w.Records) > 0 && old(&w.Records[0]) {
		w.Bytes -= w.Records[0].Bytes
		w.Records = w.Records[1:]
	}
	maps.DeleteFunc(w.Spared, func(time int64, _ []Spared) bool { return len(w.Records) == 0 || time < w.Records[0].Time })
}

// Trim drops the oldest records until so many, and so many bytes, are left.
func (w *Window) Trim(records int, bytes int64) {
	w.DropWhile(func(*Place) bool { return len(w.Records) > records || w.Bytes > bytes })
}

// Clone returns a copy that can be added to.
func (w *Window) Clone() *Window {
	return &Window{Records: slices.Clone(w.Records), Bytes: w.Bytes, Spared: maps.Clone(w.Spared)}
}

// All returns the places of the records with an id, oldest first.
func (w *Window) All(id string) (places []Place) {
	hashed := text.Key(id)
	for _, place := range w.Records {
		if place.ID == hashed {
			places = append(places, place)
		}
	}
	return places
}

// Newest returns the place of the last record with an id, or nil.
func (w *Window) Newest(id string) *Place {
	hashed := text.Key(id)
	for i := len(w.Records) - 1; i >= 0; i-- {
		if w.Records[i].ID == hashed {
			return &w.Records[i]
		}
	}
	return nil
}

// Forget makes the ids of the records that match name nothing. erased has all records of the messages that are about to be
// erased, by their time. It reports whether any matched.
func (w *Window) Forget(matches func(text string) bool, erased map[int64][]Spared) (found bool) {
	messages := map[int64][]Spared{}
	maps.Copy(messages, w.Spared)
	maps.Copy(messages, erased)
	isForgotten := func(s Spared) bool { return matches(s.Text) }
	forgotten := map[Place]bool{}
	for time, records := range messages {
		for _, r := range records {
			if isForgotten(r) {
				forgotten[Place{ID: text.Key(r.ID), Time: time}] = true
			}
		}
	}

	w.Spared = map[int64][]Spared{}
	for i := range w.Records {
		place := &w.Records[i]
		if forgotten[Place{ID: place.ID, Time: place.Time}] {
			place.ID = 0
			found = true
		}
		_, isDone := w.Spared[place.Time]
		if records, has := messages[place.Time]; has && !isDone {
			w.Spared[place.Time] = slices.DeleteFunc(slices.Clone(records), isForgotten)
		}
	}
	return found
}
