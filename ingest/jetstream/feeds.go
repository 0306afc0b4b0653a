package jetstream

import (
	"context"
	"errors"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

// ReadBy returns the streams in which a consumer exists, each with that consumer's filters.
func (c *Conn) ReadBy(ctx context.Context, consumer string) ([]*Stream, error) {
	var names []string
	list := c.js.StreamNames(ctx)
	for name := range list.Name() {
		names = append(names, name)
	}
	var streams []*Stream
	for _, name := range names {
		s, err := c.Named(ctx, name)
		if err != nil {
			return nil, err
		} else if s == nil {
			continue
		}
		found, err := s.js.Consumer(ctx, consumer)
		if errors.Is(err, natsjs.ErrConsumerNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		s.filters = filtersOf(found.CachedInfo())
		streams = append(streams, s)
	}
	return streams, list.Err()
}

// A Remainder is what a feed has left unanswered in its input stream.
type Remainder struct {
	From     uint64 // a sequence
	Messages uint64
	IsRead   bool // something is asking the feed's consumer for messages
}

// Remainder returns that of a feed, given its consumer and its learner's cursor. It is empty if the consumer has gone.
func (s *Stream) Remainder(ctx context.Context, consumer string, learned Cursor) (Remainder, error) {
	c, err := s.js.Consumer(ctx, consumer)
	if errors.Is(err, natsjs.ErrConsumerNotFound) || errors.Is(err, natsjs.ErrStreamNotFound) {
		return Remainder{}, nil
	} else if err != nil {
		return Remainder{}, err
	}
	info := c.CachedInfo()
	last := answeredOrLearned(info, learned)
	handedOut := max(info.Delivered.Stream, last) - last
	unanswered := info.NumPending + min(uint64(info.NumAckPending), handedOut)
	return Remainder{From: last + 1, Messages: unanswered, IsRead: info.NumWaiting > 0}, nil
}

// Unread is the largest backlog of the stream's durable consumers.
func (s *Stream) Unread(ctx context.Context) (most uint64, err error) {
	consumers, err := s.durables(ctx)
	for _, consumer := range consumers {
		most = max(most, backlog(consumer))
	}
	return most, err
}

// HasFeeds reports whether any feed has a consumer on the stream.
func (s *Stream) HasFeeds(ctx context.Context) (bool, error) {
	consumers, err := s.feedConsumers(ctx)
	return len(consumers) > 0, err
}
