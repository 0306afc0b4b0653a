package learner

import (
	"context"
	"time"

	"labeltide/daemon/fault"
	"labeltide/daemon/feed/asking"
	"labeltide/daemon/feed/handoff"
	"labeltide/learn"
)

// A recordReader is the learner's place in the queue.
type recordReader struct {
	waiting []handoff.Served // taken from the queue
	// The batch is on its way to the engine.
	batch       []learn.Prediction
	batchWeight int
	batchSpan   span // of its messages' times
	// learnedWeight counts all that has been learned in this run, as the lead does.
	learnedWeight int
}

// learnRecords learns the waiting messages, each after the labels that were stored before it.
func (l *Learner) learnRecords(ctx context.Context) error {
	r := &l.records
	for ; len(r.waiting) > 0; r.waiting = r.waiting[1:] {
		m := &r.waiting[0]
		if err := l.teachUpTo(ctx, m.Time); err != nil {
			l.flush(ctx)
			return err
		}
		l.remember(m)
		l.addToBatch(ctx, m)
		if l.suspects.broken != nil {
			return l.suspects.broken
		}
		if l.holdsUpStreams() {
			l.checkpointIfDue(ctx)
		}
	}
	r.waiting = nil
	l.flush(ctx)
	return l.suspects.broken
}

// remember moves the cursor past a message, and lets labels name its records.
func (l *Learner) remember(m *handoff.Served) {
	l.window.Add(m.Cursor, m.IDs, m.Size)
	l.streams.TrimWindow(&l.window)
	l.lookahead = nil
	l.progress.Input = m.Cursor
	l.saves.unsavedInput += int64(m.Size)
	if !l.model.engine.Frozen {
		l.records.learnedWeight += max(1, len(m.IDs), m.Size/handoff.LeadBytes)
	}
}

func (l *Learner) addToBatch(ctx context.Context, m *handoff.Served) {
	r := &l.records
	if l.suspects.Records.has(m.Time) {
		l.flush(ctx)
		l.learnOneByOne(ctx, m)
		l.link.Queue.Done(m.Weight)
		return
	}
	r.batch = append(r.batch, m.Predictions...)
	r.batchWeight += m.Weight
	r.batchSpan.widen(m.Time)
	if len(r.batch) >= handoff.BatchRecords {
		l.flush(ctx)
	}
}

// flush brings the engine and the serving snapshot up to the cursors. After a panic the learner is broken.
func (l *Learner) flush(ctx context.Context) {
	r := &l.records
	if l.suspects.broken != nil {
		return
	}
	if err := l.learn(ctx, r.batch); err != nil {
		l.suspect(&l.suspects.Records, r.batchSpan, err)
		return
	}
	l.link.Queue.Done(r.batchWeight)
	clear(r.batch)
	r.batch = r.batch[:0]
	r.batchWeight = 0
	r.batchSpan = span{}
}

// learn fails only with a panic, or a device's failure.
func (l *Learner) learn(ctx context.Context, batch []learn.Prediction) error {
	began := time.Now()
	engine := l.model.engine
	labels := l.model.settings.Labels
	if engine.Frozen {
		l.telemetry.Metrics.Skipped.Add(float64(len(batch)))
	} else {
		l.progress.Records += uint64(len(batch))
	}
	return fault.Catch(func() error {
		engine.Learn(batch)
		l.Shadow.Load().SeeRecords(l.link.Snapshot.Load().Model, batch)
		events, asks := l.watcher.Observe(batch, labels)
		for _, event := range append(engine.Events(), events...) {
			l.telemetry.Event(ctx, event)
		}
		// A text that is lost here is only a question not asked.
		if err := l.streams.PublishAsks(ctx, asking.Chosen(asks, labels)); err != nil && ctx.Err() == nil {
			l.telemetry.Log.Warn("texts were not offered for labelling", "cause", err)
		}
		l.trained(began)
		return nil
	})
}
