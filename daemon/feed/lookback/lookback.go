// Package lookback remembers what a feed has answered: the results with their texts, and their counts. Each daemon of a shared
// feed holds what it has answered itself, and asks the others for the rest.
package lookback

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"labeltide/daemon/archive"
	"labeltide/daemon/config"
	"labeltide/daemon/disk"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/recipe"
	"labeltide/daemon/results"
	"labeltide/daemon/tally"
	"labeltide/daemon/telemetry"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/peers"
	"labeltide/state"
)

// Options are what a Lookback works with.
type Options struct {
	Config    *config.Feed
	MaxBytes  int64 // of the stored results
	Store     *state.Feed
	Disk      *disk.Monitor
	Link      *handoff.Link
	Telemetry *telemetry.Feed
}

// A Lookback is safe for concurrent use.
type Lookback struct {
	options  Options
	tally    *tally.Tally
	archive  *archive.Archive // nil if the feed keeps no results
	isDue    chan struct{}    // a flush is
	isShared atomic.Bool      // so that messages come in no order
	peers    atomic.Pointer[peers.Group]

	mu                sync.Mutex
	counted, archived gate
	relabels          []recipe.Relabel // the most that have been seen
	outcomes          []results.Outcome

	forgetting sync.Mutex
	forgotten  forgotten
	erasures   atomic.Uint64
	caughtUp   atomic.Uint64 // the learner's count of forgettings, when it last had
}

// Open resumes a feed's. It deletes the stored results of a feed that keeps them no longer.
func Open(o Options) (l *Lookback, err error) {
	l = &Lookback{options: o, isDue: make(chan struct{}, 1)}
	if l.tally, l.counted.reread, err = tally.Open(o.Store, false); err != nil {
		return nil, err
	}
	if l.forgotten, err = forgottenNote(o.Store).Get(); err != nil {
		return nil, err
	}
	dir := archive.Dir(o.Disk.Dir(), o.Config.Name)
	if !o.Config.Results.Keep {
		return l, os.RemoveAll(dir)
	}
	l.archive, l.archived.reread, err = archive.Open(archive.Options{
		Dir:      dir,
		MaxBytes: o.MaxBytes,
		Keep:     o.Config.KeepTexts.Duration,
		IsShort:  func() bool { return o.Disk.Shortage() != nil },
		Log:      o.Telemetry.Log,
	})
	return l, err
}

// Stored takes a batch whose results are published. It makes a Lookback a server's sink.
func (l *Lookback) Stored(batch *handoff.Answered) { l.take(batch, false) }

// Lacks reports whether the results of a message, which the learner reads again, were lost here.
func (l *Lookback) Lacks(m jetstream.Cursor) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.isShared.Load() && (l.counted.wants(m, true) || l.archive != nil && l.archived.wants(m, true))
}

// Recover takes the new answers to a message that it lacks.
func (l *Lookback) Recover(batch *handoff.Answered) { l.take(batch, true) }

func (l *Lookback) take(batch *handoff.Answered, isReread bool) {
	const soon = 0.25
	_ = l.CatchUp() // Keep reports what is wrong.
	l.add(batch, isReread)
	load := l.tally.Load()
	if l.archive != nil {
		load = max(load, l.archive.Load())
	}
	if load >= 1 { // The disk is behind, and memory is not to grow.
		l.Flush()
	} else if load >= soon {
		select {
		case l.isDue <- struct{}{}:
		default:
		}
	}
}

func (l *Lookback) add(batch *handoff.Answered, isReread bool) {
	model := batch.Snapshot
	l.mu.Lock()
	defer l.mu.Unlock()
	l.follow(model)
	if last, hasAny := l.gather(batch, &l.counted, isReread); hasAny {
		l.tally.Add(l.outcomes, recipe.NamesAfter(model.Labels, l.relabels[len(model.Relabels):]), last)
	}
	if l.archive != nil {
		if last, hasAny := l.gather(batch, &l.archived, isReread); hasAny {
			l.archive.Add(&archive.Batch{Outcomes: l.outcomes, Labels: model.Labels, Relabels: len(model.Relabels), Last: last})
		}
	}
	clear(l.outcomes)
}

// gather sets the outcomes to those of the messages that pass a gate. It is called with the lock held.
func (l *Lookback) gather(batch *handoff.Answered, g *gate, isReread bool) (last jetstream.Cursor, hasAny bool) {
	l.outcomes = l.outcomes[:0]
	from := 0
	for i, m := range batch.Messages {
		to := batch.Ends[i]
		if l.isShared.Load() || g.wants(m.Cursor, isReread) {
			last = g.pass(m.Cursor, isReread)
			l.outcomes = batch.Snapshot.AppendOutcomes(l.outcomes, batch.Records[from:to], batch.Predictions[from:to], m.Time)
		}
		from = to
	}
	return last, len(l.outcomes) > 0
}

// follow takes up the renames, merges and deletions of a model. It is called with the lock held.
func (l *Lookback) follow(model *handoff.Snapshot) {
	if len(model.Relabels) >= len(l.relabels) {
		l.relabels = model.Relabels
		l.tally.Follow(l.relabels)
	}
}

// followServing takes up those of the model that serves, and returns what applies them to stored results.
func (l *Lookback) followServing() archive.Renamer {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.follow(l.options.Link.Snapshot.Load())
	all := l.relabels
	return func(labels []string, relabels int) []string {
		return recipe.NamesAfter(labels, all[min(relabels, len(all)):])
	}
}

// Flush stores what has been taken. A checkpoint needs that first, since the messages before it are not read again.
func (l *Lookback) Flush() {
	err := l.tally.Flush()
	if l.archive != nil {
		err = errors.Join(err, l.archive.Flush())
	}
	l.options.Telemetry.Health.Report("keeping results", err)
}

// Attach is called before any results come.
func (l *Lookback) Attach(conn *jetstream.Conn) { l.isShared.Store(conn.IsShared()) }

// Keep flushes now and then, and a last time when ctx ends. On a shared feed it also answers the other daemons.
func (l *Lookback) Keep(ctx context.Context, conn *jetstream.Conn) {
	every := 5 * time.Second
	if l.isShared.Load() { // What a crash loses there is not read again.
		every = time.Second
		var sharing sync.WaitGroup
		defer sharing.Wait()
		sharing.Go(func() { l.share(ctx, conn) })
	}
	ticker := time.NewTicker(min(every, l.options.Config.KeepTexts.Duration/32))
	defer ticker.Stop()
	for more := true; more; {
		select {
		case <-ctx.Done():
			more = false
		case <-ticker.C:
		case <-l.isDue:
		}
		l.options.Telemetry.Health.Report("forgetting stored results", l.CatchUp())
		l.Flush()
	}
}
