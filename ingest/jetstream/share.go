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
	if err != nil {
		return err
	}
	_, err = s.durableConsumer(ctx, consumer, from, natsjs.AckExplicitPolicy)
	return err
}

// A Share is one daemon's part of a consumer. It reads nothing ahead, which would keep work from the others.
type Share struct{ consumer natsjs.Consumer }

// ErrNotOffered says that there is no consumer to share yet.
var ErrNotOffered = errors.New("the feed's learner has not made its consumer yet")

// Share joins the consumer that Offer has made.
func (s *Stream) Share(ctx context.Context, consumer string) (*Share, error) {
	c, err := s.js.Consumer(ctx, consumer)
	if errors.Is(err, natsjs.ErrConsumerNotFound) {
		return nil, ErrNotOffered
	}
	if err != nil {
		return nil, err
	}
	if c.CachedInfo().Config.AckPolicy != natsjs.AckExplicitPolicy { // It is left from a daemon that ran alone.
		return nil, ErrNotOffered
	}
	return &Share{consumer: c}, nil
}

// Work fetches up to so many messages, and keeps them from being delivered again until do returns. It gives up on an idle
// stream after a second.
func (s *Share) Work(most int, do func([]*Message) error) error {
	messages, err := s.fetch(most)
	if len(messages) == 0 {
		if errors.Is(err, nats.ErrTimeout) {
			return nil
		}
		return err
	}
	done := make(chan struct{})
	var holding sync.WaitGroup
	holding.Go(func() { holdUntil(done, messages) })
	defer holding.Wait()
	defer close(done)
	return do(messages)
}

// fetch returns the messages that wait, or else waits for one. It may return some beside an error.
func (s *Share) fetch(most int) ([]*Message, error) {
	waiting, err := s.consumer.FetchNoWait(fitBatch(s.consumer, most))
	if err != nil {
		return nil, err
	}
	messages, err := messagesOf(waiting)
	if err != nil || len(messages) > 0 {
		return messages, err
	}
	next, err := s.consumer.Fetch(1, natsjs.FetchMaxWait(time.Second))
	if err != nil {
		return nil, err
	}
	return messagesOf(next)
}

func messagesOf(batch natsjs.MessageBatch) ([]*Message, error) {
	var messages []*Message
	for msg := range batch.Messages() {
		m, _, err := delivered(msg)
		if err == nil {
			messages = append(messages, m)
		}
	}
	return messages, batch.Error()
}

// holdUntil keeps telling the server that the messages are being worked on.
func holdUntil(done <-chan struct{}, messages []*Message) {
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
}
