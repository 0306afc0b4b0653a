package daemon

import (
	"context"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"labeltide/ingest"
	"labeltide/learn"
	"labeltide/learn/method"
	"labeltide/learn/watch"
)

// progress is how far a learner has come.
type progress struct {
	Input, Labels ingest.Cursor // the last message of each that it has finished with
	Records       uint64        // learned from, ever
	TrueLabels    uint64
	// Of the first labels for their texts: how many there were, and the recent share that the model had right.
	Checked        uint64
	Accuracy       float64
	FrozenAccuracy float64 // the same without what it has learned from the stream, where the method can tell

	Aged      int64  // when texts last aged, in Unix nanoseconds
	Forgotten uint64 // texts
	Lineage   string // the same on all the daemons that share the feed
}

// A learner is a feed's learning loop. It takes served records and true labels in the order in which NATS stored them,
// so a run that resumes from a checkpoint meets them in the same order as one that never stopped.
type learner struct {
	*feed
	rows   []ingest.Record // of the labelled file
	edits  edits
	recipe *recipe // what the config and the edits ask for

	engine   *learn.Engine
	settings method.Settings // of the engine, which may lag behind the recipe
	taught   digest          // the recipe's examples, once the engine has had them and all stored labels
	watcher  watch.Watcher
	at       progress
	recent   recent
	keeper
	publisher

	work        []served           // taken from the queue
	batch       []learn.Prediction // from work, on their way to the engine
	batchWeight int
	labelReader
}

// load resumes a feed, or trains its first model. If the config has changed since, the old model serves until run has
// trained the new one.
func (l *learner) load(ctx context.Context) (err error) {
	l.recent, l.watcher.Asker.Share = recent{limit: l.LabelWindow, maxBytes: l.limits.Input / 4}, l.AskShare
	l.at.Aged = time.Now().UnixNano()
	if err := l.resume(); err != nil {
		return err
	}
	if l.recipe, err = newRecipe(l.Feed, l.kit, l.rows, l.settings.Labels, &l.edits); err != nil {
		return err
	} else if l.engine == nil {
		return l.conform(ctx)
	}
	l.train(func() {})
	return nil
}

const (
	// Labels are looked for this often while no records come.
	labelPoll = 200 * time.Millisecond
	// A trickle of records gathers for this long, since each round costs a request.
	gatherTime = 20 * time.Millisecond
)

// run learns until ctx ends, then finishes what has been served and takes a checkpoint. The end of its term stops it at once.
func (l *learner) run(ctx, term context.Context) error {
	runtime.LockOSThread() // The thread ends with the goroutine.
	giveWay()
	finishing, cancel := withGrace(ctx)
	defer cancel()
	defer context.AfterFunc(term, cancel)()
	defer l.learning.rest()
	for conformed := false; term.Err() == nil; {
		l.learning.beat()
		var err error
		ending := ctx.Err() != nil
		if !conformed {
			err = l.conform(finishing)
		}
		if conformed = err == nil; conformed {
			err = l.round(finishing)
		}
		select {
		case do := <-l.control:
			do(l)
		default:
		}
		if ending && (err != nil || l.queue.Weight() == 0) {
			// What is not learned now is read again after the restart.
			return l.checkpoint(finishing)
		}
		l.ageIfDue(finishing)
		l.checkpointIfDue(finishing)
		l.publishIfDue(finishing)
		if err == nil {
			l.report("learning", nil)
			l.wait(ctx)
		} else if l.pause(ctx, "learning", err) {
			_ = l.attach(ctx) // The next round reports what is still wrong.
		}
	}
	return context.Cause(term)
}

// giveWay lets threads that wake take this one's core, and leaves it half a share of a busy box. With much less it would starve
// there, and hold up the answers, which wait for it. A refusal only costs latency.
func giveWay() {
	priority, _ := unix.Getpriority(unix.PRIO_PROCESS, 0) // 20 less the nice value
	_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_BATCH, Nice: int32(23 - priority), Runtime: uint64(100 * time.Millisecond)}, 0)
}

func (l *learner) wait(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(labelPoll):
	case do := <-l.control:
		do(l)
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
	defer l.flush(ctx)
	for ; len(l.work) > 0; l.work = l.work[1:] {
		m := &l.work[0]
		if err := l.teachUpTo(ctx, m.Time); err != nil {
			return err
		}
		if l.recent.add(m); !l.engine.Frozen {
			l.unpublished += max(1, len(m.ids), m.size/leadBytes)
		}
		l.batchWeight += m.weight
		l.at.Input, l.unsavedInput = m.Cursor, l.unsavedInput+int64(m.size)
		if l.batch = append(l.batch, m.predictions...); len(l.batch) >= batchRecords {
			l.flush(ctx)
		}
		if l.holdsUpStreams() {
			l.checkpointIfDue(ctx)
		}
	}
	l.work = nil
	return nil
}

// flush brings the engine and the serving snapshot up to the cursors.
func (l *learner) flush(ctx context.Context) {
	if l.engine.Frozen {
		l.metrics.skipped.Add(float64(len(l.batch)))
	} else {
		l.at.Records += uint64(len(l.batch))
	}
	l.train(func() {
		l.engine.Learn(l.batch)
		events, asks := l.watcher.Observe(l.batch, l.settings.Labels)
		for _, event := range append(l.engine.Events(), events...) {
			l.event(ctx, event)
		}
		l.ask(ctx, asks, l.settings.Labels)
	})
	l.queue.Done(l.batchWeight)
	clear(l.batch)
	l.batch, l.batchWeight = l.batch[:0], 0
}

func (l *learner) train(do func()) {
	began := time.Now()
	do()
	l.learning.beatIfBusy()
	l.publish(l.engine.Snapshot())
	l.metrics.training.Add(time.Since(began).Seconds())
	l.mu.Lock()
	l.progress, l.frozen, l.drift, l.rules = l.at, l.engine.Frozen, l.watcher.Drift.MMD, l.edits.Rules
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
		return ingest.Refusal("%w", err)
	}
	l.fresh = false
	return l.auditConfig()
}
