package jetstream

import (
	"context"
	"math"

	natsjs "github.com/nats-io/nats.go/jetstream"
)

// Losses notices the messages that a stream's limits remove before a durable consumer has read them.
type Losses struct {
	places map[string]place // by consumer, at the last look
}

type place struct {
	firstUnread uint64 // a sequence
	unread      uint64
	acked       uint64 // deliveries
}

// Look returns how many messages each consumer has lost since the last look, at most. It is called often enough that
// a consumer which keeps up never has a message unread from one look until it is removed.
func (l *Losses) Look(ctx context.Context, s *Stream) (map[string]uint64, error) {
	info, err := s.state(ctx)
	if err != nil {
		return nil, err
	}
	if info.State.Consumers == 0 || info.Config.Retention != natsjs.LimitsPolicy {
		return map[string]uint64{}, nil
	}
	consumers, err := s.durables(ctx)
	if err != nil {
		return nil, err
	}
	lost := map[string]uint64{}
	places := map[string]place{}
	for _, consumer := range consumers {
		now, err := s.placeOf(ctx, consumer, info)
		if err != nil {
			return nil, err
		}
		before, known := l.places[consumer.Name]
		if !known {
			before = placeBeforeLooking(consumer, info)
		}
		// What the stream has removed since its state was read is counted at the next look.
		if now.acked == before.acked && before.firstUnread >= max(1, info.State.FirstSeq) && now.firstUnread != before.firstUnread {
			now = before
		}
		places[consumer.Name] = now
		if n := before.lostBy(info.State.FirstSeq, now); n > 0 {
			lost[consumer.Name] = n
		}
	}
	l.places = places
	return lost, nil
}

// placeOf returns where a consumer stands. One that wants every message can also lose those that have yet to come.
func (s *Stream) placeOf(ctx context.Context, consumer *natsjs.ConsumerInfo, stream *natsjs.StreamInfo) (place, error) {
	if p := placeBeforeLooking(consumer, stream); p.firstUnread != 0 {
		p.firstUnread = max(p.firstUnread, stream.State.FirstSeq)
		return p, nil
	}
	p := place{unread: backlog(consumer), acked: consumer.AckFloor.Consumer}
	first, err := s.firstUnread(ctx, consumer)
	if first != nil {
		p.firstUnread = first.Sequence
	}
	return p, err
}

// placeBeforeLooking covers what was removed while the daemon was down. A consumer with a filter may have wanted none of it.
func placeBeforeLooking(consumer *natsjs.ConsumerInfo, stream *natsjs.StreamInfo) place {
	if filtersOf(consumer) != nil && !sameFilters(filtersOf(consumer), stream.Config.Subjects) {
		return place{}
	}
	return place{firstUnread: answered(consumer) + 1, unread: math.MaxUint64, acked: consumer.AckFloor.Consumer}
}

// lostBy counts the messages that were unread at p and are gone now, less those that were read meanwhile.
func (p place) lostBy(firstKept uint64, now place) uint64 {
	if p.firstUnread == 0 || firstKept <= p.firstUnread || now.acked < p.acked {
		return 0
	}
	gone := min(firstKept-p.firstUnread, p.unread)
	return gone - min(gone, now.acked-p.acked)
}
