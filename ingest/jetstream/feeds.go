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

// Waiting returns a consumer's backlog, and whether something is asking it for messages.
func (s *Stream) Waiting(ctx context.Context, consumer string) (messages uint64, isRead bool, err error) {
	c, err := s.js.Consumer(ctx, consumer)
	if errors.Is(err, natsjs.ErrConsumerNotFound) || errors.Is(err, natsjs.ErrStreamNotFound) {
		return 0, false, nil
	} else if err != nil {
		return 0, false, err
	}
	return backlog(c.CachedInfo()), c.CachedInfo().NumWaiting > 0, nil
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
