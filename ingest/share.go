package ingest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ackWait is how long the messages of a daemon that has died wait for another.
const ackWait = 5 * time.Second

// Offer makes the durable consumer that several daemons share, if there is none, from a cursor on.
func (s *Stream) Offer(ctx context.Context, consumer string, after Cursor) error {
	from, err := s.After(ctx, after)
	if err == nil {
		_, err = s.durableConsumer(ctx, consumer, from, jetstream.AckExplicitPolicy)
	}
	return err
}

// Answered returns the sequence up to which a consumer's messages are acknowledged.
func (s *Stream) Answered(ctx context.Context, consumer string) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, LeaseTime)
	defer cancel()
	c, err := s.js.Consumer(ctx, consumer)
	if err != nil {
		return 0, err
	}
	return answered(c.CachedInfo()), nil
}

func answered(info *jetstream.ConsumerInfo) uint64 {
	floor := max(info.AckFloor.Stream, max(1, info.Config.OptStartSeq)-1)
	if info.NumAckPending == 0 {
		return max(floor, info.Delivered.Stream)
	}
	return floor
}

// A Share is one daemon's part of a consumer. It reads nothing ahead, which would keep work from the others.
type Share struct{ consumer jetstream.Consumer }

// Share joins the consumer that Offer has made.
func (s *Stream) Share(ctx context.Context, consumer string) (*Share, error) {
	c, err := s.js.Consumer(ctx, consumer)
	if errors.Is(err, jetstream.ErrConsumerNotFound) || err == nil && c.CachedInfo().Config.AckPolicy != jetstream.AckExplicitPolicy {
		return nil, errors.New("the feed's learner has not made its consumer yet")
	}
	return &Share{c}, err
}

// Work fetches up to so many messages, and keeps them from being delivered again until do returns. It gives up on an idle
// stream after a second.
func (s *Share) Work(most int, do func([]*Message) error) error {
	var messages []*Message
	take := func(batch jetstream.MessageBatch, err error) error {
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
	err := take(s.consumer.FetchNoWait(most))
	if err == nil && messages == nil {
		err = take(s.consumer.Fetch(1, jetstream.FetchMaxWait(time.Second)))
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

// A Tail reads a stream in order, and acknowledges nothing.
type Tail struct {
	Waiting uint64 // messages, when it was opened
	pull    *pull
}

// Tail opens one after a cursor.
func (s *Stream) Tail(ctx context.Context, after Cursor, onGap func(uint64)) (*Tail, error) {
	from, err := s.After(ctx, after)
	if err == nil {
		_, err = s.firstKept(ctx, after, onGap)
	}
	if err != nil {
		return nil, err
	}
	return s.TailFrom(ctx, from)
}

// TailFrom opens one at a sequence.
func (s *Stream) TailFrom(ctx context.Context, from uint64) (*Tail, error) {
	config := s.consumerConfig(from)
	config.AckPolicy, config.MemoryStorage, config.Replicas, config.InactiveThreshold = jetstream.AckNonePolicy, true, 1, time.Minute
	creating, cancel := context.WithTimeout(ctx, LeaseTime) // The cluster may have put it on a server that is down.
	defer cancel()
	consumer, err := s.js.CreateConsumer(creating, config)
	if err != nil {
		return nil, err
	}
	t := &Tail{Waiting: consumer.CachedInfo().NumPending}
	t.pull, err = startPull(ctx, consumer, false)
	return t, err
}

// Next waits for messages, and returns those that have arrived.
func (t *Tail) Next() ([]*Message, error) { return t.pull.queue.Next(t.pull.ctx) }

// Close stops it.
func (t *Tail) Close() { t.pull.close() }

// Erase overwrites and deletes the messages that match, in a stream of ours.
func (s *Stream) Erase(ctx context.Context, matches func(data []byte) bool) error {
	if !s.Ours {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	t, err := s.TailFrom(ctx, 1)
	if err != nil {
		return err
	}
	defer t.Close()
	for err == nil && t.Waiting > 0 {
		var messages []*Message
		messages, err = t.Next()
		for _, m := range messages {
			if t.Waiting = m.Pending; matches(m.Data) {
				err = errors.Join(err, s.js.SecureDeleteMsg(ctx, m.Sequence))
			}
		}
	}
	return err
}
