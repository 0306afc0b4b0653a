package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"labeltide/daemon/fault"
	"labeltide/daemon/feed"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/pace"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/lease"
)

// Learn follows and leads in turn, until ctx ends.
func (s *shared) Learn(ctx context.Context) error {
	err := pace.Retry(ctx, pace.RetryEvery, func() error {
		s.otherLearner.Store(new(noLearner))
		feedLease, err := s.follow(ctx)
		if errors.Is(err, jetstream.ErrRefused) {
			return pace.Final(err)
		} else if err == nil {
			err = s.lead(ctx, feedLease)
		}
		if fault.IsFatal(err) {
			return pace.Final(err)
		}
		return err
	}, func(err error) {
		if errors.Is(err, lease.ErrLost) {
			s.parts.Telemetry.Log.Warn(err.Error())
		} else {
			s.parts.Telemetry.Health.Report("following", s.parts.Streams.Get().Conn.Explain(err))
		}
	})
	if ctx.Err() != nil && !fault.IsFatal(err) {
		return nil
	}
	return err
}

// follow takes up each publication, and returns once it has the lease.
func (s *shared) follow(ctx context.Context) (*lease.Lease, error) {
	conn := s.parts.Streams.Get().Conn
	name := streams.LeaseName(s.parts.Config.Name)
	feedLease, err := lease.Open(ctx, conn, name, s.parts.Disk.Dir())
	if err != nil {
		return nil, conn.Explain(err)
	}
	var (
		last    subscription
		problem error
	)
	for more := true; more; more = pace.Sleep(ctx, 100*time.Millisecond) {
		claim, isFree, err := feedLease.Look(ctx)
		if err != nil {
			return nil, err
		}
		s.otherLearner.Store(new(cmp.Or(claim.Host, noLearner)))
		if claim.Objects != nil && !maps.Equal(claim.Objects, last.names) {
			canRun, err := s.takeUp(ctx, feedLease, claim.Objects, &last)
			if err != nil {
				return nil, err
			}
			s.isCurrent.Store(canRun)
			problem = nil
			if !canRun {
				problem = errors.New("the learner's model needs an encoder or LLM that this daemon's config lacks")
			}
		}
		if isFree && feedLease.Take(ctx) {
			s.parts.Telemetry.Health.Report("following", nil)
			return feedLease, nil
		}
		s.parts.Telemetry.Health.Report("following", problem)
	}
	return nil, ctx.Err()
}

func (s *shared) takeUp(ctx context.Context, feedLease *lease.Lease, names map[string]string, last *subscription) (canRun bool, err error) {
	publication, err := last.download(ctx, feedLease, names)
	if err != nil {
		return false, err
	}
	return s.parts.Learner.Follow(publication)
}

// lead learns for as long as this daemon has the lease.
func (s *shared) lead(ctx context.Context, feedLease *lease.Lease) error {
	term, endTerm := context.WithCancelCause(context.WithoutCancel(ctx))
	var helpers sync.WaitGroup
	defer func() {
		endTerm(nil)
		helpers.Wait()
		s.parts.Link.Queue.Discard()
		_ = feedLease.Release(context.WithoutCancel(ctx)) // Otherwise it runs out.
	}()
	helpers.Go(func() { endTerm(keepLease(term, feedLease)) })

	learner := s.parts.Learner
	s.parts.Telemetry.Log.Info("this daemon is the learner", "records", s.parts.Link.Snapshot.Load().Progress.Records)
	s.otherLearner.Store(new(""))
	if err := learner.Begin(ctx, &publisher{lease: feedLease, store: s.parts.Store, lead: s.parts.Config.Lead}); err != nil {
		return err
	}
	from := learner.Cursor()
	_ = s.parts.Streams.Get().Input.Offer(ctx, s.parts.Streams.Consumer(), from) // reread tries again, and reports.
	s.isCurrent.Store(true)

	learning, stop := context.WithCancel(term)
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	helpers.Go(func() { s.reread(learning, from) })
	err := learner.Run(learning, term)
	if fault.IsFatal(err) {
		return err
	}
	return cmp.Or(context.Cause(term), err, ctx.Err())
}

func keepLease(ctx context.Context, feedLease *lease.Lease) error {
	renewed := time.Now()
	for pace.Sleep(ctx, lease.RenewEvery) {
		err := feedLease.Renew(ctx)
		if err == nil {
			renewed = time.Now()
		} else if errors.Is(err, lease.ErrLost) || time.Since(renewed) > 3*lease.Duration {
			return err
		}
	}
	return nil
}

// reread fills the learner's queue from a cursor on, as far as all is answered, until ctx ends.
func (s *shared) reread(ctx context.Context, from jetstream.Cursor) {
	const activity = "reading for the learner"
	health := s.parts.Telemetry.Health
	defer health.Report(activity, nil)
	_ = pace.Retry(ctx, pace.RetryEvery, func() error { // It ends only with ctx.
		input := s.parts.Streams.Get().Input
		if err := input.Offer(ctx, s.parts.Streams.Consumer(), from); err != nil {
			return err
		}
		tail, err := input.Tail(ctx, from, func(messages uint64) { s.parts.Telemetry.InputGap(ctx, messages) })
		if err != nil {
			return err
		}
		defer tail.Close()
		health.Report(activity, nil)
		hand := func(m handoff.Served) {
			s.parts.Link.Queue.Put(m, m.Weight)
			from = m.Cursor
		}
		return fault.Catch(func() error { return s.parts.Reread(ctx, tail, feed.Rereading{Await: s.awaiter(input), Hand: hand}) })
	}, func(err error) { health.Report(activity, s.parts.Streams.Get().Conn.Explain(err)) })
}

// awaiter returns the Await of a rereading.
func (s *shared) awaiter(input *jetstream.Stream) func(context.Context, *jetstream.Message) (*handoff.Served, error) {
	const step, longestPause = 5 * time.Millisecond, 200 * time.Millisecond
	var answered uint64
	return func(ctx context.Context, m *jetstream.Message) (own *handoff.Served, err error) {
		for pause := time.Duration(0); err == nil && m.Sequence > answered; pause = min(pause+step, longestPause) {
			pace.Sleep(ctx, pause)
			answered, err = input.Answered(ctx, s.parts.Streams.Consumer())
		}
		return s.ledger.take(m.Cursor), err
	}
}
