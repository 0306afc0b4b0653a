package streams

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/feed/checkpoint"
	"labeltide/ingest/jetstream"
)

// Sightings are the input messages that have a text.
type Sightings struct {
	Cursors []jetstream.Cursor            // oldest first
	Records map[int64][]checkpoint.Spared // all those of each message, by its time
	// Longer counts the records that have the text as a part of theirs.
	Longer int
}

// FindInput reads the input stream for a text: all of a stream of ours, and a user's from a cursor on.
func (s *Streams) FindInput(ctx context.Context, t Text, usersFrom jetstream.Cursor) (Sightings, error) {
	input := s.Get().Input
	found := Sightings{Records: map[int64][]checkpoint.Spared{}}
	from := uint64(1)
	if !input.Ours {
		from = max(1, usersFrom.Sequence)
	}
	parser := NewParser(&s.feed.Input)
	err := input.Each(ctx, from, func(m *jetstream.Message) error {
		records := parser.Parse(m, 1)
		for i := range records {
			if t.IsWithin(records[i].Text) && !t.Is(records[i].Text) {
				found.Longer++
			}
		}
		if !slices.ContainsFunc(records, t.isRecord) {
			return nil
		}
		found.Cursors = append(found.Cursors, m.Cursor)
		for _, r := range records {
			if r.Err == nil {
				found.Records[m.Time] = append(found.Records[m.Time], checkpoint.Spared{ID: r.ID, Text: r.Text, Target: r.Target})
			}
		}
		return nil
	})
	return found, err
}

// Erase removes a text from the feed's streams other than its input, as far as they are ours, and returns the number of messages
// that had it. Labels after a cursor are not stored yet, and stay.
func (s *Streams) Erase(ctx context.Context, t Text, stored jetstream.Cursor) (int, error) {
	set := s.Get()
	e := &eraser{text: t, conn: set.Conn}
	err := errors.Join(
		e.edit(ctx, set.Labels, func(m *jetstream.Message) ([]byte, bool) {
			return nil, m.Time <= stored.Time && slices.ContainsFunc(ParseLabels(m.Data), t.isRecord)
		}),
		e.edit(ctx, set.Ask, e.withoutAsk),
		e.edit(ctx, set.Dead, e.withoutDeadRecords),
	)
	if len(s.feed.Input.Keep) > 0 {
		err = errors.Join(err, e.edit(ctx, set.Results, e.withoutFields))
	}
	return e.erased, err
}

// EraseLabel is Erase for the name of a label, which events have too.
func (s *Streams) EraseLabel(ctx context.Context, label Text, stored jetstream.Cursor) error {
	_, err := s.Erase(ctx, label, stored)
	e := &eraser{text: label, conn: s.Get().Conn}
	return errors.Join(err, e.edit(ctx, s.Get().Events, func(m *jetstream.Message) ([]byte, bool) { return nil, label.IsIn(m.Data) }))
}

type eraser struct {
	text   Text
	conn   *jetstream.Conn
	erased int
}

// edit erases each message that has the text. What else it held is published again, so that a consumer which has not read it
// loses nothing.
func (e *eraser) edit(ctx context.Context, stream *jetstream.Stream, without func(*jetstream.Message) (rest []byte, had bool)) error {
	if !stream.Ours {
		return nil
	}
	return stream.Each(ctx, 1, func(m *jetstream.Message) error {
		rest, had := without(m)
		if !had {
			return nil
		}
		if rest != nil {
			if err := e.conn.Store(ctx, &nats.Msg{Subject: m.Subject, Data: rest}); err != nil {
				return err
			}
		}
		e.erased++
		return stream.Erase(ctx, m.Sequence)
	})
}

func (e *eraser) withoutAsk(m *jetstream.Message) (rest []byte, had bool) {
	var ask wire.Ask
	return nil, json.Unmarshal(m.Data, &ask) == nil && (e.text.Is(ask.Text) || e.text.Is(ask.Guess))
}

func (e *eraser) withoutDeadRecords(m *jetstream.Message) (rest []byte, had bool) {
	var letter jetstream.DeadLetter
	if json.Unmarshal(m.Data, &letter) != nil {
		return nil, false
	}
	all := letter.Records()
	others := slices.DeleteFunc(letter.Records(), func(r jetstream.DeadRecord) bool { return e.text.IsIn(r.Raw()) })
	if len(others) == len(all) || len(others) == 0 {
		return nil, len(others) == 0
	}
	letter.DeadRecord = others[0]
	letter.More = others[1:]
	return letter.Encode(), true
}

// withoutFields takes the fields that were passed through out of each result that has the text among them.
func (e *eraser) withoutFields(m *jetstream.Message) (rest []byte, had bool) {
	for line := range bytes.Lines(m.Data) {
		fields := gjson.GetBytes(line, "fields")
		if fields.Exists() && e.text.IsIn([]byte(fields.Raw)) {
			line = slices.Concat(line[:fields.Index], []byte("{}"), line[fields.Index+len(fields.Raw):])
			had = true
		}
		rest = append(rest, line...)
	}
	return rest, had
}
