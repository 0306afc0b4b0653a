package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A Source yields a stream's messages in order, each once.
//
// A durable consumer keeps the place up to which results are stored. What it has already handed out, to this process
// or a dead one, would come back late and out of order, so the source first reads that part through a temporary
// consumer. After any error the caller opens a new source.
type Source struct {
	// Answered is the last sequence that was acknowledged, and Unlearned the first one after the caller's cursor.
	// The source starts after Answered. The caller reads what lies between the two with a Tail.
	Answered, Unlearned uint64
	// Idle is set if no message was waiting for a result.
	Idle bool

	stream    *Stream
	durable   jetstream.Consumer
	onGap     func(messages uint64)
	next      uint64 // the first sequence that has not been yielded
	backlog   bool   // messages waited behind the last one
	handedOut uint64 // the last sequence that the durable consumer had delivered

	first     uint64 // of the stream, as last seen
	firstSeen time.Time

	replaying bool
	pull      *pull
}

// Source opens a source. onGap hears of messages that the stream's retention removed before they were read. Where the
// feed reads only some of the stream's subjects, that count includes the others.
func (s *Stream) Source(ctx context.Context, consumer string, after Cursor, onGap func(uint64)) (*Source, error) {
	unlearned, err := s.After(ctx, after)
	if err != nil {
		return nil, err
	}
	src := &Source{stream: s, Unlearned: unlearned, onGap: onGap}
	if src.durable, err = s.durableConsumer(ctx, consumer, unlearned, jetstream.AckAllPolicy); err != nil {
		return nil, err
	}
	info := src.durable.CachedInfo()
	src.Answered, src.handedOut, src.Idle = answered(info), info.Delivered.Stream, info.NumAckPending == 0 && info.NumPending == 0
	first, err := s.firstKept(ctx, after, onGap)
	if err != nil {
		return nil, err
	}
	if src.next = max(first, src.Answered+1); src.next > src.handedOut {
		return src, src.startDurable(ctx)
	}
	replay, err := s.TailFrom(ctx, src.next)
	if err != nil {
		return nil, err
	}
	if src.replaying, src.pull = true, replay.pull; replay.Waiting == 0 {
		return src, src.startDurable(ctx)
	}
	return src, nil
}

// firstKept returns the stream's first sequence, and reports a gap between a cursor and that.
func (s *Stream) firstKept(ctx context.Context, after Cursor, onGap func(uint64)) (uint64, error) {
	stream, err := s.state(ctx)
	if err != nil {
		return 0, err
	}
	first, sameStream := stream.State.FirstSeq, after.Stream == s.Name && after.Time >= stream.Created.UnixNano()
	if sameStream && first > after.Sequence+1 {
		onGap(first - after.Sequence - 1)
	}
	return first, nil
}

func (s *Stream) consumerConfig(from uint64) jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from}
	if len(s.filters) == 1 { // This form puts the subject in the request's own, where permissions can name it.
		config.FilterSubject = s.filters[0]
	} else {
		config.FilterSubjects = s.filters
	}
	return config
}

func (s *Stream) durableConsumer(ctx context.Context, name string, from uint64, acks jetstream.AckPolicy) (jetstream.Consumer, error) {
	config := s.consumerConfig(from)
	if config.Durable, config.AckPolicy, config.MaxAckPending = name, acks, 8*pullMessages; acks == jetstream.AckExplicitPolicy {
		config.AckWait, config.MaxAckPending = ackWait, 64*pullMessages
	}
	consumer, err := s.js.Consumer(ctx, name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return s.js.CreateConsumer(ctx, config)
	} else if err != nil {
		return nil, err
	}
	info := consumer.CachedInfo()
	old := info.Config
	if info.NumWaiting > 0 && (acks == jetstream.AckAllPolicy || old.AckPolicy == jetstream.AckAllPolicy) {
		return nil, fmt.Errorf("another daemon reads the consumer %s: to share the feed, set nats.replicas on all", name)
	}
	if old.AckPolicy != acks { // The feed has become shared, or ceased to be.
		config.OptStartSeq = answered(info) + 1
		if err := s.js.DeleteConsumer(ctx, name); err != nil {
			return nil, err
		}
		return s.js.CreateConsumer(ctx, config)
	}
	if old.FilterSubject == config.FilterSubject && slices.Equal(old.FilterSubjects, config.FilterSubjects) {
		return consumer, nil
	}
	old.FilterSubject, old.FilterSubjects = config.FilterSubject, config.FilterSubjects
	return s.js.UpdateConsumer(ctx, old)
}

func (s *Source) startDurable(ctx context.Context) (err error) {
	s.Close()
	s.replaying = false
	s.pull, err = startPull(ctx, s.durable, true)
	return err
}

// Next waits for messages, and returns those that have arrived.
func (s *Source) Next(ctx context.Context) ([]*Message, error) {
	for {
		arrived, err := s.pull.queue.Next(s.pull.ctx)
		if err != nil {
			return nil, err
		}
		var repeat jetstream.Msg
		fresh, caughtUp := arrived[:0], false
		for _, m := range arrived {
			caughtUp = s.replaying && (caughtUp || m.Sequence >= s.handedOut || m.Pending == 0)
			if m.Sequence < s.next {
				repeat = m.delivery
			} else if !s.replaying || m.Sequence <= s.handedOut {
				s.checkGap(ctx, m)
				fresh, s.next, s.backlog = append(fresh, m), m.Sequence+1, m.Pending > 0
			}
		}
		if caughtUp {
			if err := s.startDurable(ctx); err != nil {
				return nil, err
			}
		}
		if len(fresh) > 0 {
			return fresh, nil
		}
		if repeat != nil { // The caller has dealt with all that came before.
			if err := repeat.Ack(); err != nil {
				return nil, err
			}
		}
	}
}

func (s *Source) checkGap(ctx context.Context, m *Message) {
	if m.Sequence == s.next {
		return
	}
	if s.stream.filters != nil { // Other subjects leave holes too. Ours can be among them only at the stream's start.
		if s.backlog && time.Since(s.firstSeen) > time.Second {
			if info, err := s.stream.state(ctx); err == nil {
				s.first, s.firstSeen = info.State.FirstSeq, time.Now()
			}
		}
		if !s.backlog || s.first <= s.next {
			return
		}
	}
	s.onGap(m.Sequence - s.next)
}

// Ack acknowledges a message, and from a Source all before it. One that came through the temporary consumer is acknowledged with
// the next message, or when the durable consumer repeats it.
func (m *Message) Ack() error {
	if m.delivery == nil {
		return nil
	}
	return m.delivery.Ack()
}

// Close stops the delivery of messages.
func (s *Source) Close() {
	if s.pull != nil {
		s.pull.close()
	}
}

// Backlog returns the number of messages that a consumer has not delivered, or that are not acknowledged.
func (s *Stream) Backlog(ctx context.Context, consumer string) (uint64, error) {
	c, err := s.js.Consumer(ctx, consumer)
	if err != nil {
		return 0, err
	}
	info := c.CachedInfo()
	return info.NumPending + uint64(info.NumAckPending), nil
}

// How far a pull reads ahead.
const pullMessages, pullBytes = 1024, 16 << 20

// A pull keeps a queue filled from a consumer. Its context ends with the first error.
type pull struct {
	queue     *Queue[*Message]
	ctx       context.Context
	stop      context.CancelCauseFunc
	consuming jetstream.ConsumeContext
}

func (p *pull) close() {
	p.stop(context.Canceled)
	p.consuming.Stop()
}

// delivered also returns the number of the delivery.
func delivered(msg jetstream.Msg) (*Message, uint64, error) {
	meta, err := msg.Metadata()
	if err != nil {
		return nil, 0, err
	}
	return &Message{
		Cursor:  Cursor{meta.Stream, meta.Sequence.Stream, meta.Timestamp.UnixNano()},
		Subject: msg.Subject(), Header: msg.Headers(), Data: msg.Data(), Pending: meta.NumPending, delivery: msg,
	}, meta.Sequence.Consumer, nil
}

func startPull(ctx context.Context, consumer jetstream.Consumer, acked bool) (*pull, error) {
	p := &pull{queue: NewQueue[*Message](pullBytes)}
	p.ctx, p.stop = context.WithCancelCause(ctx)
	deliveries, name := consumer.CachedInfo().Delivered.Consumer, consumer.CachedInfo().Name
	var err error
	p.consuming, err = consumer.Consume(func(msg jetstream.Msg) {
		m, number, err := delivered(msg)
		if deliveries++; err == nil && number != deliveries {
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
		jetstream.PullMaxMessagesWithBytesLimit(pullMessages, 4*pullBytes), jetstream.PullHeartbeat(5*time.Second),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) { p.stop(err) }),
	)
	if err != nil {
		p.stop(err)
		return nil, err
	}
	return p, nil
}
