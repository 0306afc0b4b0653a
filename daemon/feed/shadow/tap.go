package shadow

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"labeltide/daemon/feed/erasure"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/results"
	"labeltide/learn"
	"labeltide/state"
)

// What the feed's learner shows a shadow. None of it waits, and all of it does nothing on a nil Shadow.

const (
	// queuedRecords is the most that wait. A long text counts several times, as in the feed's own queue.
	queuedRecords = 16384
	// queuedLessons is the most batches of true labels that wait. Each keeps a snapshot of the feed's in memory.
	queuedLessons = 8
)

type tapState struct {
	lessons         atomic.Int32 // that wait
	hasMissedLabels atomic.Bool  // The candidate then takes them from the state file.
}

// put queues a task, unless nothing would ever take it.
func (s *Shadow) put(weight int, do task) {
	if s.HasEnded() {
		return
	}
	s.queue.Put(func(ctx context.Context, c *candidate) error {
		defer s.queue.Done(weight)
		return do(ctx, c)
	}, weight)
}

// SeeRecords takes a batch with the answers of the model that serves. It skips it if the queue is full.
func (s *Shadow) SeeRecords(serving *results.Model, batch []learn.Prediction) {
	if s == nil || len(batch) == 0 || s.HasEnded() {
		return
	}
	if s.queue.Full() {
		s.comparison.skip(len(batch))
		return
	}
	now := time.Now()
	inputs := make([]learn.Input, len(batch))
	answers := make([][]string, len(batch))
	bytes := 0
	for i := range batch {
		p := &batch[i]
		inputs[i] = learn.Input{ID: p.ID, Text: p.Text, Target: p.Target, Written: p.Written}
		if s.stepsBySpan {
			inputs[i].Time = p.Written
		}
		answers[i] = namesGiven(serving, p)
		bytes += len(p.Text)
	}
	s.put(max(len(batch), bytes/handoff.LeadBytes), func(ctx context.Context, c *candidate) error {
		return c.label(ctx, inputs, func(i int, model *results.Model, p *learn.Prediction) {
			s.comparison.addRecord(answers[i], model, p, now)
		})
	})
}

// SeeLabels takes true labels that are stored, and that the model which serves is about to learn. first says which are the first
// for their texts.
func (s *Shadow) SeeLabels(serving *results.Model, labels []state.Label, first []bool) {
	if s == nil || len(labels) == 0 {
		return
	}
	if s.tap.lessons.Load() >= queuedLessons {
		s.tap.hasMissedLabels.Store(true)
		return
	}
	s.tap.lessons.Add(1)
	labels = slices.Clone(labels)
	s.put(0, func(ctx context.Context, c *candidate) error {
		defer s.tap.lessons.Add(-1)
		var fair []state.Label
		for i, label := range labels {
			if first[i] && isRandom(label) && !c.hasLearned(label) && !c.heldOut.Has(label.Text, label.Target) {
				fair = append(fair, label)
			}
		}
		outcomes, err := examine(ctx, serving, c.model(), fair)
		if err != nil {
			return err
		}
		s.comparison.addSample(outcomes)
		c.teach(labels)
		return nil
	})
}

// Forget removes a text from what the shadow shows at once, and from the candidate before that does anything else that is asked later.
func (s *Shadow) Forget(target *erasure.Target) {
	if s == nil {
		return
	}
	s.comparison.startHiding(target)
	s.put(0, func(_ context.Context, c *candidate) error {
		c.forget(target)
		s.comparison.endHiding()
		return nil
	})
}
