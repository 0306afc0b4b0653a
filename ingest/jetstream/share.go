package jetstream

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
)

// ackWait is how long the messages of a daemon that has died wait for another.
const ackWait = 5 * time.Second

// Offer makes the durable consumer that several daemons share, if there is none, from a cursor on.
func (s *Stream) Offer(ctx context.Context, consumer string, after Cursor) error {
	from, err := s.After(ctx, after)
	if err == nil {
		_, err = s.durableConsumer(ctx, consumer, from, natsjs.AckExplicitPolicy)
	}
	return err
}

// A Share is one daemon's part of a consumer. It reads nothing ahead, which would keep work from the others.
type Share struct{ consumer natsjs.Consumer }

// Share joins the consumer that Offer has made.
func (s *Stream) Share(ctx context.Context, consumer string) (*Share, error) {
	c, err := s.js.Consumer(ctx, consumer)
	if errors.Is(err, natsjs.ErrConsumerNotFound) || err == nil && c.CachedInfo().Config.AckPolicy != natsjs.AckExplicitPolicy {
		return nil, errors.New("the feed's learner has not made its consumer yet")
	}
	return &Share{c}, err
}

// Work fetches up to so many messages, and keeps them from being delivered again until do returns. It gives up on an idle
// stream after a second.
func (s *Share) Work(most int, do func([]*Message) error) error {
	var messages []*Message
	take := func(batch natsjs.MessageBatch, err error) error {
		if err != nil {
			return err
		}
		for msg := range batch.Messages() {
			if m, _, err := delivered(msg); err == nil {
				messages = append(messages, m)
			}
		}
		return batch.Error()
	}
	err := take(s.consumer.FetchNoWait(fitBatch(s.consumer, most)))
	if err == nil && messages == nil {
		err = take(s.consumer.Fetch(1, natsjs.FetchMaxWait(time.Second)))
	}
	if messages == nil {
		if errors.Is(err, nats.ErrTimeout) {
			return nil
		}
		return err
	}
	done := make(chan struct{})
	var holding sync.WaitGroup
	defer holding.Wait()
	defer close(done)
	holding.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(ackWait / 3):
			}
			for _, m := range messages {
				_ = m.delivery.InProgress() // At worst it is answered twice.
			}
		}
	})
	return do(messages)
}
