package jetstream

import (
	"context"
	"slices"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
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
	durable   natsjs.Consumer
	onGap     func(messages uint64)
	next      uint64 // the first sequence that has not been yielded
	backlog   bool   // messages waited behind the last one
	handedOut uint64 // the last sequence that the durable consumer had delivered

	first     uint64 // of the stream, as last seen
	firstSeen time.Time

	replay *Tail // until it has caught up
	pull   *pull
}

// Source opens a source. onGap hears of messages that the stream's retention removed before they were read. Where the
// feed reads only some of the stream's subjects, that count includes the others.
func (s *Stream) Source(ctx context.Context, consumer string, after Cursor, onGap func(uint64)) (*Source, error) {
	unlearned, err := s.After(ctx, after)
	if err != nil {
		return nil, err
	}
	src := &Source{stream: s, Unlearned: unlearned, onGap: onGap}
	if src.durable, err = s.durableConsumer(ctx, consumer, unlearned, natsjs.AckAllPolicy); err != nil {
		return nil, err
	}
	info := src.durable.CachedInfo()
	src.Answered = answered(info)
	src.handedOut = info.Delivered.Stream
	src.Idle = backlog(info) == 0
	first, err := s.firstKept(ctx, after, onGap)
	if err != nil {
		return nil, err
	}
	src.next = max(first, src.Answered+1)
	if src.next > src.handedOut {
		return src, src.startDurable(ctx)
	}
	replay, err := s.TailFrom(ctx, src.next)
	if err != nil {
		return nil, err
	}
	src.replay = replay
	src.pull = replay.pull
	if replay.Waiting == 0 {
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
	first := stream.State.FirstSeq
	sameStream := after.Stream == s.Name && after.Time >= stream.Created.UnixNano()
	if sameStream && first > after.Sequence+1 && !s.hasOthersPurged() {
		onGap(first - after.Sequence - 1)
	}
	return first, nil
}

func (s *Source) startDurable(ctx context.Context) (err error) {
	s.Close()
	s.pull, err = s.stream.startPull(ctx, s.durable, true)
	return err
}

// Next waits for messages, and returns those that have arrived.
func (s *Source) Next(ctx context.Context) ([]*Message, error) {
	for {
		arrived, err := s.pull.queue.Next(s.pull.ctx)
		if err != nil {
			return nil, err
		}
		caughtUp := s.replay != nil && slices.ContainsFunc(arrived, s.endsReplay)
		fresh, repeat := s.sift(ctx, arrived)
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

// Arrived returns the messages that follow, as far as that takes no waiting. Unlike Next, it may be called before the caller has
// dealt with the earlier ones.
func (s *Source) Arrived(ctx context.Context) []*Message {
	if s.replay != nil {
		return nil
	}
	fresh, _ := s.sift(ctx, s.pull.queue.Take()) // The acknowledgement of a later message covers a repeat.
	return fresh
}

func (s *Source) endsReplay(m *Message) bool { return m.Sequence >= s.handedOut || m.Pending == 0 }

// sift returns the messages to yield, and the delivery of the last one that has been yielded before.
func (s *Source) sift(ctx context.Context, arrived []*Message) (fresh []*Message, repeat natsjs.Msg) {
	fresh = arrived[:0]
	for _, m := range arrived {
		if m.Sequence < s.next {
			repeat = m.delivery
		} else if s.replay == nil || m.Sequence <= s.handedOut {
			s.checkGap(ctx, m)
			fresh = append(fresh, m)
			s.next = m.Sequence + 1
			s.backlog = m.Pending > 0
		}
	}
	return fresh, repeat
}

func (s *Source) checkGap(ctx context.Context, m *Message) {
	if m.Sequence == s.next || s.stream.hasOthersPurged() {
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
	if s.replay != nil {
		s.replay.Close()
		s.replay = nil
	} else if s.pull != nil {
		s.pull.close()
	}
}
