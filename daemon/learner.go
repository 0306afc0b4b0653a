package daemon

import (
	"context"
	"errors"
	"time"

	"labeltide/ingest"
	"labeltide/learn"
	"labeltide/state"
)

// progress is how far a learner has come.
type progress struct {
	Input, Labels ingest.Cursor // the last message of each that it has finished with
	Records       uint64        // learned from, ever
	TrueLabels    uint64
}

// A learner is a feed's learning loop. It takes served records and true labels in the order in which NATS stored them,
// so a run that resumes from a checkpoint meets them in the same order as one that never stopped.
type learner struct {
	*feed
	recipe *recipe
	engine *learn.Engine
	store  *state.Feed
	at     progress
	recent recent
	keeper

	work        []served           // taken from the queue
	batch       []learn.Prediction // from work, on their way to the engine
	batchWeight int
	labelReader
}

const (
	// Labels are looked for this often while no records come.
	labelPoll = 200 * time.Millisecond
	// A trickle of records gathers for this long, since each round costs a request.
	gatherTime = 20 * time.Millisecond
)

// run learns until ctx ends, then finishes what has been served and takes a checkpoint.
func (l *learner) run(ctx context.Context) error {
	finishing, cancel := withGrace(ctx)
	defer cancel()
	for {
		ending := ctx.Err() != nil
		err := l.round(finishing)
		if ending && (err != nil || l.queue.Weight() == 0) {
			// What is not learned now is read again after the restart.
			return l.checkpoint(finishing)
		}
		l.checkpointIfDue(finishing)
		if err == nil {
			l.report("learning", nil)
			l.wait(ctx)
		} else if l.pause(ctx, "learning", err) {
			_ = l.attach(ctx) // The next round reports what is still wrong.
		}
	}
}

func (l *learner) wait(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(labelPoll):
	case <-l.queue.Filled():
		if l.queue.Weight() < min(batchRecords, l.Lead)/2 {
			sleep(ctx, gatherTime)
		}
	}
}

// round learns all that waits.
func (l *learner) round(ctx context.Context) error {
	if len(l.work) == 0 {
		l.work = l.queue.Take()
	}
	// Any label that was stored before one of these records is known after this.
	if err := l.findLabels(ctx); err != nil {
		return err
	}
	if err := l.learnWork(ctx); err != nil {
		return err
	}
	return l.teachUpToNextRecord(ctx)
}

func (l *learner) learnWork(ctx context.Context) error {
	defer l.flush()
	for ; len(l.work) > 0; l.work = l.work[1:] {
		m := &l.work[0]
		if err := l.teachUpTo(ctx, m.Time); err != nil {
			return err
		}
		l.recent.add(m)
		l.batchWeight += m.weight
		l.at.Input, l.unsavedInput = m.Cursor, l.unsavedInput+int64(m.size)
		if l.batch = append(l.batch, m.predictions...); len(l.batch) >= batchRecords {
			l.flush()
		}
		if l.holdsUpStreams() {
			l.checkpointIfDue(ctx)
		}
	}
	l.work = nil
	return nil
}

// flush brings the engine and the serving snapshot up to the cursors.
func (l *learner) flush() {
	l.at.Records += uint64(len(l.batch))
	l.train(func() { l.engine.Learn(l.batch) })
	l.queue.Done(l.batchWeight)
	clear(l.batch)
	l.batch, l.batchWeight = l.batch[:0], 0
}

func (l *learner) train(do func()) {
	began := time.Now()
	do()
	l.publish(l.engine.Snapshot())
	l.metrics.training.Add(time.Since(began).Seconds())
	l.mu.Lock()
	l.progress = l.at
	l.mu.Unlock()
}

// begin fixes where a new feed starts, and stores that before anything is served.
func (l *learner) begin(ctx context.Context) (err error) {
	input := l.streams.Load().input
	if _, err := input.Next(ctx, 1<<62); err != nil { // Labels by id need this permission.
		return err
	}
	if start, isTime := l.Input.StartTime(); l.fresh && l.Input.StartsNew() {
		l.at.Input, err = input.End(ctx)
	} else if l.fresh && isTime {
		l.at.Input = ingest.Cursor{Time: start.UnixNano()}
	}
	if err == nil {
		err = l.findLabels(ctx)
	}
	if err != nil {
		return err
	}
	if err := l.checkpoint(ctx); err != nil {
		return errors.Join(ingest.ErrRefused, err)
	}
	l.fresh = false
	return nil
}
