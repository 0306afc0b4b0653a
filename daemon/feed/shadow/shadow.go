// Package shadow runs a candidate model beside the one that serves, on the records and labels that the feed's learner takes, and
// compares the two. It has a goroutine of its own and a bounded queue, and publishes nothing. The learner never waits for it,
// and its failure is its own. Its model and its texts are in memory only.
package shadow

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/fault"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/feed/succession"
	"labeltide/daemon/models"
	"labeltide/daemon/pace"
	"labeltide/ingest/queue"
	"labeltide/ingest/record"
	"labeltide/state"
)

// A Trial is a candidate, with what has been loaded for it.
type Trial struct {
	Config  *config.Feed
	Kit     *models.Kit
	Rows    []record.Record // of its labelled files
	HeldOut []record.Record
	Origin  *models.Origin // its model file, or nil
	Files   string         // tells whether those have changed
	// Problem says why those could not be loaded.
	Problem error
}

// Feed is what a shadow sees of the feed.
type Feed struct {
	Config *config.Feed
	Store  *state.Feed
	Link   *handoff.Link
	Log    *slog.Logger
}

// A Shadow is safe for concurrent use.
type Shadow struct {
	feed        Feed
	trial       Trial
	stepsBySpan bool // the candidate does
	queue       *queue.Queue[task]
	tap         tapState
	comparison  *comparison
	lastExam    exam // belongs to its goroutine

	life  context.Context // ends when it is stopped, or has failed
	stop  context.CancelFunc
	ended chan struct{}
}

// A task runs on the shadow's goroutine. An error ends the shadow.
type task func(ctx context.Context, c *candidate) error

// New returns a shadow that queues what it is shown, until it is started.
func New(ctx context.Context, feed Feed, trial Trial) *Shadow {
	feed.Log = feed.Log.With("shadow", true)
	s := &Shadow{feed: feed, trial: trial, queue: queue.New[task](queuedRecords), ended: make(chan struct{})}
	s.stepsBySpan = trial.Config.StepsBySpan()
	s.comparison = newComparison(feed, trial)
	s.life, s.stop = context.WithCancel(ctx)
	return s
}

// Start makes the candidate from the feed's state as it is now. So the learner must already show the shadow all that comes later.
func (s *Shadow) Start() {
	go func() {
		defer close(s.ended)
		pace.GiveWay()
		err := fault.Catch(s.run)
		if s.life.Err() == nil {
			s.fail(err)
		}
		s.stop()
		s.queue.Discard()
	}()
}

func (s *Shadow) fail(err error) {
	attributes := []any{"cause", err}
	if fault.IsPanic(err) {
		attributes = append(attributes, "stack", fault.StackOf(err))
	}
	s.feed.Log.Error("the shadow has stopped until the next reload, and the feed runs on", attributes...)
	s.comparison.fail(err)
}

// Stop returns when the shadow no longer uses its models.
func (s *Shadow) Stop() {
	s.stop()
	<-s.ended
}

// HasEnded reports whether it was stopped, or has failed.
func (s *Shadow) HasEnded() bool { return s.life.Err() != nil }

func (s *Shadow) run() error {
	if s.trial.Problem != nil {
		return s.trial.Problem
	}
	hasCheckpoint := func() bool { return !s.feed.Link.Snapshot.Load().Saved.IsZero() }
	if err := pace.Until(s.life, 10*time.Millisecond, hasCheckpoint); err != nil {
		return err
	}
	c, err := newCandidate(s.life, s.feed, s.trial)
	if err != nil {
		return err
	}
	s.comparison.begin()
	s.feed.Log.Info("the shadow runs")
	for s.life.Err() == nil {
		if err := s.round(c); err != nil {
			return err
		}
		select {
		case <-s.queue.Filled():
		case <-time.After(time.Second): // Texts age, and the operator acts, also while nothing comes.
		case <-s.life.Done():
		}
	}
	return nil
}

// round does all that waits.
func (s *Shadow) round(c *candidate) error {
	if err := s.follow(c); err != nil {
		return err
	}
	for _, do := range s.queue.Take() {
		if err := errors.Join(s.life.Err(), s.follow(c)); err != nil {
			return err
		}
		if err := do(s.life, c); err != nil {
			return err
		}
	}
	s.comparison.dropAged(time.Now())
	return s.examineHeldOut(c, false)
}

// follow has the candidate catch up with what an operator, new labels and time have done to the feed.
func (s *Shadow) follow(c *candidate) error {
	serving := s.feed.Link.Snapshot.Load()
	if len(serving.Edits.Relabels) != len(c.followed.Relabels) {
		s.comparison.dropPairs()
	}
	if s.tap.hasMissedLabels.Swap(false) {
		c.isBehind = true
	}
	return c.follow(serving)
}

// Compare returns how the two models differ, and which is better.
func (s *Shadow) Compare() wire.Shadow {
	compared := s.comparison.describe()
	compared.Waiting = s.queue.Weight()
	return compared
}

// Candidate returns the shadow's model, once that has learned all that waits.
func (s *Shadow) Candidate(ctx context.Context) (*succession.Candidate, error) {
	const patience = time.Minute
	forgotten := s.feed.Link.Snapshot.Load().Progress.Forgotten // Each of those texts is forgotten by an earlier task.
	saved := make(chan *succession.Candidate, 1)
	s.put(0, func(_ context.Context, c *candidate) error {
		if err := s.examineHeldOut(c, true); err != nil { // The verdict is then on the model that is promoted.
			return err
		}
		model, err := c.save()
		if err == nil {
			model.Forgotten = forgotten
			saved <- model
		}
		return err
	})
	select {
	case model := <-saved:
		return model, nil
	case <-s.ended:
		return nil, fmt.Errorf("the shadow has stopped: %s", s.Compare().Problem)
	case <-time.After(patience):
		return nil, wire.Unavailable(errors.New("the candidate is still training or catching up: nothing was changed"))
	case <-ctx.Done():
		return nil, wire.Unavailable(ctx.Err())
	}
}
