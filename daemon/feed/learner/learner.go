// Package learner is a feed's learning loop. It takes served records and true labels in the order in which NATS stored them,
// so a run that resumes from a checkpoint meets them in the same order as one that never stopped. An operator's commands run
// on the loop too, between two of its rounds.
package learner

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/disk"
	"labeltide/daemon/fault"
	"labeltide/daemon/feed/asking"
	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/feed/shadow"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/models"
	"labeltide/daemon/pace"
	"labeltide/daemon/recipe"
	"labeltide/daemon/results"
	"labeltide/daemon/telemetry"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
	"labeltide/learn/watch"
	"labeltide/state"
)

// Options are what a Learner works with.
type Options struct {
	Config    *config.Feed
	Rows      []record.Record // of the labelled file
	HeldOut   []record.Record
	Origin    *models.Origin // or nil
	Kit       *models.Kit
	Store     *state.Feed
	Disk      *disk.Monitor
	Link      *handoff.Link
	Streams   *streams.Streams
	Telemetry *telemetry.Feed
	// FlushResults is called before each checkpoint, since no message from before one is read again.
	FlushResults func()
}

// A Learner has one owner at a time, which calls Begin and Run. Any goroutine may call its operations.
type Learner struct {
	// Shadow is shown all that the learner takes, if it is set.
	Shadow atomic.Pointer[shadow.Shadow]

	config    *config.Feed
	kit       *models.Kit
	store     *state.Feed
	disk      *disk.Monitor
	link      *handoff.Link
	streams   *streams.Streams
	telemetry *telemetry.Feed
	publisher Publisher

	flushResults func()

	commands chan func()
	nudges   chan struct{}

	// What is asked for. The model may lag behind it.
	rows    []record.Record
	heldOut recipe.HeldOut
	origin  *models.Origin // or nil
	edits   recipe.Edits
	recipe  *recipe.Recipe

	// What a checkpoint holds.
	model     model
	watcher   watch.Watcher
	progress  checkpoint.Progress
	window    checkpoint.Window
	rollbacks checkpoint.Rollbacks

	saves     saves
	records   recordReader
	labels    labelReader
	suspects  suspects
	lookahead *streams.Lookahead // nil unless labels have gone ahead of input since the window last changed
}

// Load resumes a feed, or trains its first model. If the config has changed since, the old model serves until Run has
// made the new one.
func Load(ctx context.Context, o Options) (*Learner, error) {
	l := &Learner{
		config:    o.Config,
		heldOut:   recipe.NewHeldOut(o.HeldOut),
		origin:    o.Origin,
		kit:       o.Kit,
		store:     o.Store,
		disk:      o.Disk,
		link:      o.Link,
		streams:   o.Streams,
		telemetry: o.Telemetry,
		commands:  make(chan func()),
		nudges:    make(chan struct{}, 1),

		flushResults: o.FlushResults,
	}
	l.watcher.Asker.Share = asking.ChosenShare(l.config)
	l.progress.Aged = time.Now().UnixNano()
	if err := errors.Join(l.takeRows(o.Rows), l.loadSuspects(), l.resume()); err != nil {
		return nil, err
	}
	l.progress.Promotion.Changes = l.config.Promoted // Those that the config has overtaken are dropped for good.
	if err := l.setEdits(l.edits); err != nil {
		return nil, err
	}
	if l.model.engine == nil || l.hasNewOrigin() {
		return l, l.conform(ctx)
	}
	l.publish()
	return l, nil
}

// Begin fixes where a new feed starts, and stores that before anything is served.
func (l *Learner) Begin(ctx context.Context, publisher Publisher) error {
	l.publisher = publisher
	l.progress.Lineage = publisher.Lineage(l.progress.Lineage)
	if err := l.setEdits(l.edits); err != nil {
		return err
	}
	if l.model.engine == nil {
		if err := l.conform(ctx); err != nil {
			return err
		}
	}
	if _, err := l.streams.Get().Input.Next(ctx, 1<<62); err != nil { // Labels by id need this permission.
		return err
	}
	if err := l.chooseStart(ctx); err != nil {
		return err
	}
	if err := l.takeSettledLabels(ctx); err != nil {
		return err
	}
	if err := l.findLabels(ctx); err != nil {
		return err
	}
	if err := l.checkpoint(ctx, state.Routine); err != nil {
		return jetstream.Refusal("%w", err)
	}
	l.saves.isNewFeed = false
	if untaught := l.recipe.Untaught(l.recipe.Examples); untaught != nil && l.progress.TrueLabels == 0 && l.origin == nil {
		l.telemetry.Log.Warn("these labels have no examples or seed words, and will not be given until they are taught", "labels", untaught)
	}
	return l.telemetry.Audit.Config(l.config)
}

func (l *Learner) chooseStart(ctx context.Context) (err error) {
	start, isTime := l.config.Input.StartTime()
	switch {
	case !l.saves.isNewFeed:
	case l.config.Input.StartsNew():
		l.progress.Input, err = l.streams.Get().Input.End(ctx)
	case isTime:
		l.progress.Input = jetstream.Cursor{Time: start.UnixNano()}
	}
	return err
}

const (
	// Labels are looked for this often while no records come.
	labelPoll = 200 * time.Millisecond
	// A trickle of records gathers for this long, since each round costs a request.
	gatherTime = 20 * time.Millisecond
)

// Run learns until ctx ends, then finishes what has been served and takes a checkpoint. The end of its term stops it at once.
// So does a panic or the failure of a device, which it returns.
func (l *Learner) Run(ctx, term context.Context) error {
	ended := make(chan error)
	go func() {
		pace.GiveWay()
		ended <- fault.Catch(func() error { return l.loop(ctx, term) })
	}()
	err := <-ended
	l.telemetry.Health.LearningPulse.Rest()
	l.link.Queue.Discard()
	l.records = recordReader{}
	l.labels = labelReader{}
	l.lookahead = nil
	for _, activity := range []string{"learning", "checkpointing", "publishing", "purging"} {
		l.telemetry.Health.Report(activity, nil)
	}
	return err
}

func (l *Learner) loop(ctx, term context.Context) error {
	finishing, cancel := pace.WithGrace(ctx)
	defer cancel()
	defer context.AfterFunc(term, cancel)()
	health := l.telemetry.Health
	for term.Err() == nil {
		health.LearningPulse.Beat()
		isEnding := ctx.Err() != nil
		err := l.round(finishing)
		if fault.IsFatal(err) {
			return err
		}
		select {
		case command := <-l.commands:
			command()
		default:
		}
		if isEnding && (err != nil || l.link.Queue.Weight() == 0) {
			// What is not learned now is read again after the restart.
			return l.checkpoint(finishing, state.Routine)
		}
		l.ageIfDue(finishing)
		l.checkpointIfDue(finishing)
		l.publishIfDue(finishing)
		if ctx.Err() == nil {
			health.Report("learning", l.streams.Get().Conn.Explain(err))
		}
		if err == nil {
			l.wait(ctx)
		} else if pace.Sleep(ctx, pace.RetryEvery) {
			_ = l.streams.Reattach(ctx) // The next round reports what is still wrong.
		}
	}
	return context.Cause(term)
}

func (l *Learner) wait(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(labelPoll):
	case <-l.nudges:
	case command := <-l.commands:
		command()
	case <-l.link.Queue.Filled():
		l.gather(ctx)
	}
}

// gather waits a moment for more records, unless there are enough.
func (l *Learner) gather(ctx context.Context) {
	enough := min(handoff.BatchRecords/2, l.config.Lead/2, l.model.engine.StepRoom())
	gathering, cancel := context.WithTimeout(ctx, gatherTime)
	defer cancel()
	for l.link.Queue.Weight() < enough && gathering.Err() == nil {
		select {
		case <-l.link.Queue.Filled():
		case <-gathering.Done():
		}
	}
}

// Nudge makes an idle learner look for labels at once.
func (l *Learner) Nudge() {
	select {
	case l.nudges <- struct{}{}:
	default:
	}
}

// round learns all that waits.
func (l *Learner) round(ctx context.Context) error {
	if l.suspects.broken != nil {
		return l.suspects.broken
	}
	if err := l.conform(ctx); err != nil {
		return err
	}
	if len(l.records.waiting) == 0 {
		l.records.waiting = l.link.Queue.Take()
	}
	// Any label that was stored before one of these records is known after this.
	if err := l.findLabels(ctx); err != nil {
		return err
	}
	if err := l.learnRecords(ctx); err != nil {
		return err
	}
	return l.teachUpToNextRecord(ctx)
}

// do runs a command on the loop.
func (l *Learner) do(ctx context.Context, command func(context.Context) error) error {
	const patience = 30 * time.Second
	done := make(chan error, 1)
	run := func() {
		err := wire.Unavailable(errors.New("the feed's learner has failed"))
		defer func() { done <- err }() // It runs after a panic too.
		err = command(context.WithoutCancel(ctx))
	}
	select {
	case l.commands <- run:
		return <-done
	case <-time.After(patience):
		return wire.Unavailable(errors.New("the feed's learner is busy, or has not started: nothing was changed"))
	case <-ctx.Done():
		return wire.Unavailable(ctx.Err())
	}
}

// trained ends a piece of training, and serves its result.
func (l *Learner) trained(began time.Time) {
	l.telemetry.Metrics.Training.Add(time.Since(began).Seconds())
	l.telemetry.Health.LearningPulse.BeatIfBusy()
	l.publish()
}

// publish gives the server the model as it is now.
func (l *Learner) publish() {
	snapshot := l.model.engine.Snapshot()
	next := &handoff.Snapshot{
		PublicLabels:     l.publicLabels(snapshot.Labels),
		Progress:         l.progress,
		Rollbacks:        l.rollbacks,
		Frozen:           l.model.engine.Frozen,
		StepRoom:         l.model.engine.StepRoom(),
		Relabels:         l.model.edits.Relabels,
		Edits:            l.edits,
		Drift:            l.watcher.Drift.MMD,
		UnknownLanguages: l.kit.UnknownLanguages(l.model.engine),
		Saved:            l.saves.newestTime,
	}
	before := l.link.Snapshot.Load()
	if before == nil {
		before = &handoff.Snapshot{}
	}
	next.Model = results.NewModel(l.config, snapshot, before.Model)
	if !slices.Equal(next.PublicLabels, before.PublicLabels) {
		l.telemetry.Metrics.SetLabels(next.PublicLabels)
	}
	l.link.Snapshot.Store(next)
}

func (l *Learner) publicLabels(labels []string) []string {
	if len(l.edits.Unproven) == 0 {
		return labels
	}
	public := slices.Clone(labels)
	for class, label := range labels {
		if _, is := l.edits.Unproven[label]; is {
			public[class] = handoff.UnprovenLabel
		}
	}
	return public
}
