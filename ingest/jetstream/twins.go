package jetstream

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

// A state folder of format 1 may hold twins: two input streams on one subject, which a server recovers only by chance.
// One of them is retired. It takes no new message, each feed answers what it had left there, and the last one deletes it.

const retiredPrefix = "_LABELTIDE.retired."

// retireTwins returns the streams that are left when each of ours that overlaps an earlier one is retired.
func (c *Conn) retireTwins(ctx context.Context, streams []*Stream) (left []*Stream, err error) {
	for _, s := range streams {
		isTwin := slices.ContainsFunc(left, func(other *Stream) bool { return other.Ours && OverlapAny(other.Subjects(), s.Subjects()) })
		if !s.Ours || !isTwin {
			left = append(left, s)
		} else if err := s.retire(ctx); err != nil {
			return nil, err
		}
	}
	return left, nil
}

// RetireOn retires our streams on some subjects, to make way for a twin that the server could not recover beside them.
// It reports whether there were any.
func (c *Conn) RetireOn(ctx context.Context, subjects []string) (bool, error) {
	streams, err := c.streamsOn(ctx, subjects)
	streams = slices.DeleteFunc(streams, func(s *Stream) bool { return !s.Ours })
	for _, s := range streams {
		err = errors.Join(err, s.retire(ctx))
	}
	return len(streams) > 0, err
}

func (s *Stream) retire(ctx context.Context) error {
	s.conn.log.Warn("two streams store one subject, so one is retired: what waits in it is still answered", "stream", s.Name)
	config := s.js.CachedInfo().Config
	config.Subjects = []string{retiredPrefix + s.Name}
	_, err := s.conn.js.UpdateStream(ctx, config)
	return err
}

// IsRetired reports whether the stream takes no new messages.
func (s *Stream) IsRetired() bool {
	return slices.Equal(s.js.CachedInfo().Config.Subjects, []string{retiredPrefix + s.Name})
}

// OrRetired returns the stream that a consumer should read now: a retired one in which messages wait for it, or else s.
func (s *Stream) OrRetired(ctx context.Context, consumer string) (*Stream, error) {
	s.conn.making.Lock()
	defer s.conn.making.Unlock()
	twins, err := s.conn.streamsOn(ctx, []string{retiredPrefix + ">"})
	if err != nil {
		return nil, err
	}
	for _, twin := range slices.DeleteFunc(twins, func(twin *Stream) bool { return !twin.IsRetired() }) {
		c, err := twin.js.Consumer(ctx, consumer)
		if errors.Is(err, natsjs.ErrConsumerNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		twin.filters = s.Subjects()
		if backlog(c.CachedInfo()) > 0 {
			return twin, nil
		}
		if err := s.takeOverFrom(ctx, twin, c.CachedInfo()); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// takeOverFrom moves a consumer that has finished with a twin to the same place here.
func (s *Stream) takeOverFrom(ctx context.Context, twin *Stream, consumer *natsjs.ConsumerInfo) error {
	_, err := s.js.Consumer(ctx, consumer.Name)
	if errors.Is(err, natsjs.ErrConsumerNotFound) {
		var from uint64
		if from, err = s.afterEndOf(ctx, twin); err == nil {
			_, err = s.durableConsumer(ctx, consumer.Name, from, consumer.Config.AckPolicy)
		}
	}
	if err != nil {
		return err
	}
	return twin.Leave(ctx, consumer.Name)
}

// afterEndOf returns the sequence that follows the copy of a twin's last message. The copy may have been stored a moment later.
func (s *Stream) afterEndOf(ctx context.Context, twin *Stream) (uint64, error) {
	const moment = time.Second
	end, err := twin.End(ctx)
	if err != nil {
		return 0, err
	}
	last, err := twin.from(ctx, end.Sequence, ">")
	if err != nil {
		return 0, err
	}
	after, err := s.After(ctx, Cursor{Time: end.Time + 1})
	for sequence := after; err == nil && last != nil; sequence++ {
		var m *Message
		m, err = s.from(ctx, sequence, ">")
		if m == nil || m.Time > last.Time+int64(moment) {
			break
		}
		if m.Subject == last.Subject && bytes.Equal(m.Data, last.Data) {
			return m.Sequence + 1, nil
		}
	}
	return after, err
}

// Leave deletes a feed's consumer, and a retired stream with its last one.
func (s *Stream) Leave(ctx context.Context, consumer string) error {
	if err := s.js.DeleteConsumer(ctx, consumer); err != nil && !errors.Is(err, natsjs.ErrConsumerNotFound) {
		return err
	}
	others, err := s.feedConsumers(ctx)
	if err != nil || len(others) > 0 || !s.IsRetired() {
		return err
	}
	return s.Delete(ctx)
}
