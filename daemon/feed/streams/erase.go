package streams

import (
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go"

	"labeltide/ingest/jetstream"
	"labeltide/state"
)

// An Eraser removes what a search looks for from a feed's streams, as far as they are ours. What else a message held is
// published again, so that a consumer which has not read it loses nothing.
type Eraser struct {
	// Erased counts the messages that had a text.
	Erased int

	set    *Set
	search *Search
	parked state.Note[*replacement]
}

// A replacement is what is left of a message. A full stream takes it only after the message has gone, so for that moment it is
// parked in the state file.
type replacement struct {
	Of      jetstream.Cursor `cbor:"Of"`
	Subject string           `cbor:"Subject"`
	Data    []byte           `cbor:"Data"`
}

// NewEraser returns one for the streams as they are attached now.
func (s *Streams) NewEraser(search *Search, store *state.Feed) *Eraser {
	return &Eraser{set: s.Get(), search: search, parked: state.Note[*replacement]{Feed: store, Name: "replacement"}}
}

// FromOwn erases from all but the input and the events. Labels after a cursor are not stored yet, and stay.
func (e *Eraser) FromOwn(ctx context.Context, stored jetstream.Cursor) error {
	if err := e.resume(ctx); err != nil {
		return err
	}
	withoutLabels := func(m *jetstream.Message) ([]byte, bool) {
		return nil, m.Time <= stored.Time && slices.ContainsFunc(ParseLabels(m.Data), e.search.Texts.anyInRecord)
	}
	if err := errors.Join(e.edit(ctx, e.set.Labels, withoutLabels), e.edit(ctx, e.set.Ask, e.search.withoutAsk)); err != nil {
		return err
	}
	return e.fromOutput(ctx, e.set.Dead, e.set.Results)
}

// FromRenamed erases from the streams that have stayed under a feed's former name.
func (e *Eraser) FromRenamed(ctx context.Context, formerName string) error {
	dead, deadErr := e.set.Conn.Named(ctx, Name(Dead, formerName))
	results, resultsErr := e.set.Conn.Named(ctx, Name(Out, formerName))
	if err := errors.Join(deadErr, resultsErr); err != nil {
		return err
	}
	return e.fromOutput(ctx, dead, results)
}

// FromEvents erases the name of a label.
func (e *Eraser) FromEvents(ctx context.Context) error {
	return e.edit(ctx, e.set.Events, func(m *jetstream.Message) ([]byte, bool) { return nil, e.search.Texts.AnyIn(m.Data) })
}

func (e *Eraser) fromOutput(ctx context.Context, dead, results *jetstream.Stream) error {
	if err := e.edit(ctx, dead, e.search.withoutDeadRecords); err != nil {
		return err
	}
	return e.edit(ctx, results, e.search.withoutFields)
}

// edit passes over a stream that is nil.
func (e *Eraser) edit(ctx context.Context, stream *jetstream.Stream, without func(*jetstream.Message) (rest []byte, had bool)) error {
	if stream == nil || !stream.Ours {
		return nil
	}
	return stream.Each(ctx, 1, func(m *jetstream.Message) error {
		rest, had := without(m)
		if !had {
			return nil
		}
		e.Erased++
		if rest == nil {
			return stream.Erase(ctx, m.Sequence)
		}
		return e.replace(ctx, stream, &replacement{Of: m.Cursor, Subject: m.Subject, Data: rest})
	})
}

func (e *Eraser) replace(ctx context.Context, stream *jetstream.Stream, r *replacement) error {
	err := e.set.Conn.Store(ctx, r.message())
	if err == nil {
		return stream.Erase(ctx, r.Of.Sequence)
	}
	if !jetstream.IsFull(err) {
		return err
	}
	if err := e.parked.Feed.Apply(e.parked.Set(r)); err != nil {
		return err
	}
	return e.resume(ctx)
}

// resume puts the parked replacement, if there is one, in its message's room.
func (e *Eraser) resume(ctx context.Context) error {
	r, err := e.parked.Get()
	if r == nil {
		return err
	}
	stream, err := e.set.Conn.Named(ctx, r.Of.Stream)
	if stream != nil {
		err = stream.Replace(ctx, r.Of, r.message())
	}
	if err != nil {
		return err
	}
	return e.parked.Feed.Apply(e.parked.Clear())
}

func (r *replacement) message() *nats.Msg { return &nats.Msg{Subject: r.Subject, Data: r.Data} }
