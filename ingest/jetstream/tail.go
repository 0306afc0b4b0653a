package jetstream

import (
	"context"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

// A Tail reads a stream in order, and acknowledges nothing.
type Tail struct {
	Waiting uint64 // messages, when it was opened

	stream   *Stream
	consumer string
	pull     *pull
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
	config.AckPolicy = natsjs.AckNonePolicy
	config.MemoryStorage = true
	config.Replicas = 1
	config.InactiveThreshold = time.Minute
	creating, cancel := context.WithTimeout(ctx, quickTimeout) // The cluster may have put it on a server that is down.
	defer cancel()
	consumer, err := s.createConsumer(creating, config)
	if err != nil {
		return nil, err
	}
	t := &Tail{Waiting: consumer.CachedInfo().NumPending, stream: s, consumer: consumer.CachedInfo().Name}
	t.pull, err = s.startPull(ctx, consumer, false)
	return t, err
}

// Next waits for messages, and returns those that have arrived.
func (t *Tail) Next() ([]*Message, error) { return t.pull.queue.Next(t.pull.ctx) }

// Close stops it, and deletes its consumer, since a server may allow only a few.
func (t *Tail) Close() {
	t.pull.close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = t.stream.js.DeleteConsumer(ctx, t.consumer) // Otherwise the server drops it within a minute.
}

// Each calls do for the messages that the stream holds now, from a sequence on.
func (s *Stream) Each(ctx context.Context, from uint64, do func(*Message) error) error {
	tail, err := s.TailFrom(ctx, from)
	if err != nil {
		return err
	}
	defer tail.Close()
	for left := tail.Waiting; left > 0; {
		messages, err := tail.nextWithin(RequestTimeout)
		if err != nil {
			return err
		}
		for _, m := range messages {
			if err := do(m); err != nil {
				return err
			}
			left = min(max(1, left)-1, m.Pending)
		}
	}
	return nil
}

func (t *Tail) nextWithin(patience time.Duration) ([]*Message, error) {
	ctx, cancel := context.WithTimeout(t.pull.ctx, patience)
	defer cancel()
	return t.pull.queue.Next(ctx)
}
