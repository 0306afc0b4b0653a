package streams

import (
	"context"
	"errors"

	"labeltide/daemon/feed/checkpoint"
	"labeltide/ingest/jetstream"
	"labeltide/learn/text"
)

// A Lookahead is a learner's window as it will be after input that still waits for its results. With it, a label that is taught
// ahead of that input names the same record by id as it would in its turn.
type Lookahead struct {
	Window *checkpoint.Window

	streams *Streams
	end     jetstream.Cursor // the last message in Window
	reached int64            // the time that it was last asked for
}

// NewLookahead starts from a window that ends at a cursor.
func (s *Streams) NewLookahead(window *checkpoint.Window, end jetstream.Cursor) *Lookahead {
	return &Lookahead{Window: window.Clone(), streams: s, end: end}
}

// TrimWindow holds a window to the feed's limits.
func (s *Streams) TrimWindow(window *checkpoint.Window) {
	window.Trim(s.feed.LabelWindow, s.Get().Limits.Input/4)
}

// Reach adds the input that was stored before a time. It calls progress for each message.
func (a *Lookahead) Reach(ctx context.Context, time int64, progress func()) error {
	if time == a.reached {
		return nil
	}
	err := a.read(ctx, time, progress)
	if err == nil {
		a.reached = time
	}
	return err
}

func (a *Lookahead) read(ctx context.Context, time int64, progress func()) error {
	input := a.streams.Get().Input
	next, err := input.NextAfter(ctx, a.end)
	if next == nil || next.Time >= time {
		return err
	}
	parser := NewParser(&a.streams.feed.Input)
	errReached := errors.New("reached")
	err = input.Each(ctx, next.Sequence, func(m *jetstream.Message) error {
		if m.Time >= time {
			return errReached
		}
		var ids []uint64
		for _, r := range parser.Parse(m, 1) {
			if r.Err == nil {
				ids = append(ids, text.Key(r.ID))
			}
		}
		a.Window.Add(m.Cursor, ids, m.Size())
		a.streams.TrimWindow(a.Window)
		a.end = m.Cursor
		progress()
		return nil
	})
	if errors.Is(err, errReached) {
		return nil
	}
	return err
}
