package jetstream

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// An Outlet stores results. When a stream of ours is full it drops the oldest, but none that a durable consumer has yet
// to acknowledge: then it waits. One goroutine uses it at a time.
type Outlet struct {
	stream *Stream
	room   int64 // bytes, as last seen, less what has been stored since
}

// Outlet returns one for a stream.
func (s *Stream) Outlet() *Outlet { return &Outlet{stream: s} }

// MaxBody is that of the stream.
func (o *Outlet) MaxBody() int { return o.stream.MaxBody() }

// Store returns once JetStream has confirmed all the messages. While it has to wait for room it calls heldBack
// with the cause, and gives up if that returns an error.
func (o *Outlet) Store(ctx context.Context, messages []*nats.Msg, heldBack func(cause error) error) error {
	const poll = 100 * time.Millisecond
	if !o.stream.Ours {
		return o.stream.conn.Store(ctx, messages...)
	}
	for len(messages) > 0 {
		if fitting := o.takeRoom(messages); fitting > 0 {
			err := o.stream.conn.Store(ctx, messages[:fitting]...)
			switch {
			case IsFull(err): // Another daemon has taken the room. JetStream drops what is sent twice.
				o.room = 0
			case err != nil:
				return err
			default:
				messages = messages[fitting:]
			}
			continue
		}
		slowest, err := o.makeRoom(ctx, sizeOf(messages[0]))
		if err != nil {
			return err
		}
		if slowest != nil {
			if err := heldBack(o.explain(slowest)); err != nil {
				return err
			}
			time.Sleep(poll)
		}
	}
	return nil
}

// Replace erases a message of a full stream, if it is still there, and stores a smaller one in its room.
func (s *Stream) Replace(ctx context.Context, old Cursor, smaller *nats.Msg) error {
	err := s.eraseAndStore(ctx, old, smaller)
	if IsFull(err) { // The room has been taken by another daemon, or since a try that was cut short.
		return s.Outlet().Store(ctx, []*nats.Msg{smaller}, func(cause error) error { return cause })
	}
	return err
}

func (s *Stream) eraseAndStore(ctx context.Context, old Cursor, smaller *nats.Msg) error {
	s.conn.replacing.Lock()
	defer s.conn.replacing.Unlock()
	m, err := s.from(ctx, old.Sequence, ">")
	if m != nil && m.Cursor == old {
		err = s.Erase(ctx, old.Sequence)
	}
	if err != nil {
		return err
	}
	return s.conn.Store(ctx, smaller)
}

func sizeOf(m *nats.Msg) int64 {
	return int64((&Message{Subject: m.Subject, Header: m.Header, Data: m.Data}).Size())
}

// takeRoom returns how many of the first messages fit.
func (o *Outlet) takeRoom(messages []*nats.Msg) (fitting int) {
	for ; fitting < len(messages) && sizeOf(messages[fitting]) <= o.room; fitting++ {
		o.room -= sizeOf(messages[fitting])
	}
	return fitting
}

// makeRoom looks at the stream, and purges some of it if that many bytes do not fit. If it may not, it returns the
// consumers that are in the way.
func (o *Outlet) makeRoom(ctx context.Context, needed int64) (slowest []*natsjs.ConsumerInfo, err error) {
	const purgedShare = 16 // one in so many messages goes at a time
	o.stream.conn.replacing.RLock()
	info, err := o.stream.state(ctx)
	o.stream.conn.replacing.RUnlock()
	if err != nil {
		return nil, err
	}
	o.room = info.Config.MaxBytes - int64(info.State.Bytes)
	if info.Config.MaxBytes <= 0 {
		o.room = needed + 1<<30
	}
	if o.room >= needed {
		return nil, nil
	}
	if info.State.Msgs == 0 {
		return nil, fmt.Errorf("stream %s is too small for a message of %d bytes", o.stream.Name, needed)
	}

	consumers, err := o.stream.durables(ctx)
	if err != nil {
		return nil, err
	}
	keep := info.State.FirstSeq + max(1, info.State.Msgs/purgedShare)
	for _, consumer := range consumers {
		unread, err := o.stream.firstUnread(ctx, consumer)
		if err != nil {
			return nil, err
		} else if unread == nil {
			continue
		}
		keep = min(keep, unread.Sequence)
		if unread.Sequence <= info.State.FirstSeq {
			slowest = append(slowest, consumer)
		}
	}
	if slowest != nil {
		return slowest, nil
	}
	return nil, o.stream.purgeBefore(ctx, keep)
}

func (o *Outlet) explain(slowest []*natsjs.ConsumerInfo) error {
	var names []string
	for _, consumer := range slowest {
		names = append(names, consumer.Name)
	}
	return fmt.Errorf("stream %s is full of results that the consumer %s has not read, so input waits: "+
		"let it read them, delete it, or raise output.max_bytes", o.stream.Name, strings.Join(names, " and "))
}

// firstUnread returns the oldest message that a consumer has yet to acknowledge, or nil.
func (s *Stream) firstUnread(ctx context.Context, consumer *natsjs.ConsumerInfo) (*Message, error) {
	if backlog(consumer) == 0 {
		return nil, nil //nolint:nilnil // it has read everything
	}
	theirs := *s
	theirs.filters = filtersOf(consumer)
	return theirs.Next(ctx, answered(consumer)+1)
}
