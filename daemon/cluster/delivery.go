// Package cluster is the Delivery of a feed that daemons share. They all answer from one consumer, in no order. One at a time
// is the learner: it holds the feed's lease, reads the stream a second time in order, and publishes its model. The others follow.
package cluster

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"labeltide/daemon/feed"
	"labeltide/daemon/feed/asking"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/feed/server"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/pace"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/lease"
)

const noLearner = "no daemon that this one can see"

type shared struct {
	parts  feed.Parts
	ledger ledger

	otherLearner atomic.Pointer[string]
	isCurrent    atomic.Bool // the model that serves is the learner's
}

// Shared returns the Delivery of a feed that daemons share.
func Shared(parts feed.Parts) feed.Delivery {
	s := &shared{parts: parts}
	s.otherLearner.Store(new(noLearner))
	return s
}

func (s *shared) OtherLearner() string { return *s.otherLearner.Load() }

// Board is where the daemons note which labeller holds which text.
func (s *shared) Board() asking.Board {
	return lease.Board{Conn: s.parts.Streams.Get().Conn, Bucket: streams.LeaseName(s.parts.Config.Name), Key: "claims"}
}

// Begin leaves beginning to whichever daemon becomes the learner.
func (s *shared) Begin(context.Context) error { return nil }

func (s *shared) Serve(ctx context.Context, working func()) error {
	if err := pace.Until(ctx, 10*time.Millisecond, s.isCurrent.Load); err != nil {
		return err
	}
	share, err := s.join(ctx)
	if err != nil {
		return err
	}
	finishing, cancel := pace.WithGrace(ctx)
	defer cancel()
	w := &worker{shared: s, answerer: s.parts.Server.NewAnswerer(), most: 1}
	for {
		working()
		if err := s.parts.Disk.AwaitRoom(ctx); err != nil {
			return err
		}
		if w.backlog <= s.parts.Config.Overload && !s.awaitLearner(ctx) {
			w.most = 1
		}
		err := share.Work(w.most, func(messages []*jetstream.Message) error { return w.answer(ctx, finishing, messages) })
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
}

// join gives a learner that is just starting the time to take the lease and make the consumer.
func (s *shared) join(ctx context.Context) (share *jetstream.Share, err error) {
	waiting, cancel := context.WithTimeout(ctx, 2*lease.Duration)
	defer cancel()
	_ = pace.Until(waiting, 50*time.Millisecond, func() bool { // The last try's error says more.
		share, err = s.parts.Streams.Get().Input.Share(ctx, s.parts.Streams.Consumer())
		return !errors.Is(err, jetstream.ErrNotOffered)
	})
	return share, err
}

// awaitLearner keeps a backlog from being labelled by a stale model. It gives up after a while, since the learner may itself
// be waiting for messages that a dead daemon had.
func (s *shared) awaitLearner(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	err := pace.Until(ctx, 5*time.Millisecond, func() bool {
		model := s.parts.Link.Snapshot.Load()
		return s.ledger.ahead(model.Progress.Input) < s.parts.Config.Lead || model.Frozen
	})
	return err == nil
}

// A worker answers this daemon's share of the messages.
type worker struct {
	shared   *shared
	answerer *server.Answerer
	most     int    // messages to fetch next: about a second's work
	backlog  uint64 // behind the last one
}

func (w *worker) answer(ctx, finishing context.Context, messages []*jetstream.Message) error {
	const mostMessages, mostBytes = 256, 16 << 20
	s := w.shared
	n := len(messages)
	w.backlog = messages[n-1].Pending
	records, bytes := 1, 1
	for len(messages) > 0 {
		served, err := w.answerer.Answer(ctx, finishing, messages, handoff.BatchRecords)
		if err != nil {
			return err
		}
		isLearner := s.OtherLearner() == ""
		for i, m := range served {
			s.ledger.add(m, isLearner, s.parts.Config.Lead)
			err = errors.Join(err, messages[i].Ack())
			records += len(m.IDs)
			bytes += len(messages[i].Data)
		}
		if err != nil {
			return err
		}
		messages = messages[len(served):]
	}
	w.most = max(1, min(mostMessages, 4*n, n*w.answerer.Pace()/records, n*mostBytes/bytes))
	return nil
}
