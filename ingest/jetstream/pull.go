package jetstream

import (
	"context"
	"fmt"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"labeltide/ingest/queue"
)

// How far a pull reads ahead.
const pullMessages, pullBytes = 1024, 16 << 20

// A pull keeps a queue filled from a consumer. Its context ends with the first error.
type pull struct {
	queue     *queue.Queue[*Message]
	ctx       context.Context
	stop      context.CancelCauseFunc
	consuming natsjs.ConsumeContext
}

func (p *pull) close() {
	p.stop(context.Canceled)
	p.consuming.Stop()
}

// delivered also returns the number of the delivery.
func delivered(msg natsjs.Msg) (*Message, uint64, error) {
	meta, err := msg.Metadata()
	if err != nil {
		return nil, 0, err
	}
	return &Message{
		Cursor:  Cursor{meta.Stream, meta.Sequence.Stream, meta.Timestamp.UnixNano()},
		Subject: msg.Subject(), Header: msg.Headers(), Data: msg.Data(), Pending: meta.NumPending, delivery: msg,
	}, meta.Sequence.Consumer, nil
}

// requestBytes is the most that one request for messages brings. It has room for the largest message. Requests overlap, and the
// client drops what exceeds 64 MiB of unread messages, so it is no larger.
func (s *Stream) requestBytes() int {
	const envelope = 1 << 20
	return max(pullBytes, int(s.conn.MaxPayload())) + envelope
}

func (s *Stream) startPull(ctx context.Context, consumer natsjs.Consumer, acked bool) (*pull, error) {
	p := &pull{queue: queue.New[*Message](pullBytes)}
	p.ctx, p.stop = context.WithCancelCause(ctx)
	name := consumer.CachedInfo().Name
	deliveries := consumer.CachedInfo().Delivered.Consumer
	var err error
	p.consuming, err = consumer.Consume(func(msg natsjs.Msg) {
		m, number, err := delivered(msg)
		deliveries++
		if err == nil && number != deliveries {
			err = fmt.Errorf("delivery %d of consumer %s went astray", deliveries, name)
		}
		if err != nil {
			p.stop(err)
		}
		if p.queue.WaitForRoom(p.ctx) != nil || p.ctx.Err() != nil {
			return
		}
		if !acked {
			m.delivery = nil
		}
		p.queue.Put(m, max(len(m.Data), pullBytes/pullMessages))
	},
		natsjs.PullMaxMessagesWithBytesLimit(fitBatch(consumer, pullMessages), s.requestBytes()), natsjs.PullHeartbeat(5*time.Second),
		natsjs.ConsumeErrHandler(func(_ natsjs.ConsumeContext, err error) { p.stop(err) }),
	)
	if err != nil {
		p.stop(err)
		return nil, err
	}
	return p, nil
}
