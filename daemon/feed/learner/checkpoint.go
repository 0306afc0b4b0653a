package learner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"labeltide/daemon/feed/asking"
	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/recipe"
	"labeltide/ingest/jetstream"
	"labeltide/learn"
	"labeltide/learn/method"
	"labeltide/state"
)

// saves is what the learner knows about its checkpoints.
type saves struct {
	isNewFeed bool // it has no checkpoint

	// Of the newest one.
	newestDigest  recipe.Digest
	newestRecords uint64
	newestTime    time.Time

	lastTry time.Time
	took    time.Duration // by that try
	// Bytes of the two streams that have been read since, and cannot be purged.
	unsavedInput, unsavedLabels int64

	hasAgedTexts bool // older checkpoints have texts that the model has dropped
	hasEditsNote bool
}

// resume takes up the newest checkpoint that is whole, if the feed has any.
func (l *Learner) resume() error {
	manifests, damage := l.store.Manifests()
	for _, manifest := range manifests {
		parts, err := l.store.Load(manifest)
		if err != nil {
			damage = errors.Join(damage, err)
			continue
		}
		if damage != nil {
			l.telemetry.Log.Warn("resuming from an older checkpoint", "checkpoint", manifest.ID, "cause", damage)
		}
		return l.resumeFrom(manifest, parts)
	}
	if damage != nil {
		return fmt.Errorf("no checkpoint in %s is whole: %s: %w", state.FileName, state.Remedy, damage)
	}
	l.saves.isNewFeed = true
	return nil
}

func (l *Learner) resumeFrom(manifest state.Manifest, parts map[string][]byte) error {
	var h checkpoint.Header
	if err := manifest.Decode(&h); err != nil {
		return fmt.Errorf("checkpoint %d: %w", manifest.ID, err)
	}
	l.telemetry.Log.Info("resuming", "checkpoint", manifest.ID, "records", h.Progress.Records)
	if l.kit.KeepHeadOff(&h.Settings) {
		l.telemetry.Log.Info("the encoder's own head has other labels than the feed, and stays unused: to use it, give --label-map")
	}
	if !l.kit.CanRun(&h.Settings) {
		l.telemetry.Log.Warn("the checkpoint's model needs another encoder or an LLM, so a new one takes over what it can")
	}
	if err := l.takeUp(&h, parts); err != nil {
		return fmt.Errorf("checkpoint %d: %w", manifest.ID, err)
	}
	l.saves.lastTry = time.Now()
	l.noteNewest(&h, time.Unix(0, manifest.Time))

	// The stored labels go by the latest names, which this checkpoint may be too old to know.
	latest, isNoted, err := checkpoint.LatestEdits(l.store)
	l.saves.hasEditsNote = isNoted
	if len(latest.Relabels) > len(l.edits.Relabels) {
		l.edits = latest
	}
	return err
}

// takeUp goes on from a checkpoint. It leaves the learner without an engine if it cannot run the model.
func (l *Learner) takeUp(h *checkpoint.Header, parts map[string][]byte) error {
	before := l.model
	l.progress = h.Progress
	l.edits = h.Edits
	l.rollbacks = h.Rollbacks
	l.model = model{settings: h.Settings, edits: h.Edits, taught: l.taughtAt(h), lastID: h.Snapshot}
	l.model.settings.Tuning = l.kit.Settings().Tuning
	err := checkpoint.ReadParts(parts, &l.window, &l.watcher)
	l.watcher.Asker.Share = asking.ChosenShare(l.config)
	if err != nil || !l.kit.CanRun(&h.Settings) {
		return err
	}

	engine := before.engine
	if engine == nil || method.ModelsDiffer(&before.settings, &h.Settings) {
		if engine, err = l.kit.NewEngine(l.model.settings, 0); err != nil {
			return err
		}
	}
	l.applyEdits(engine, h.Settings.Labels)
	l.model.engine = engine
	return engine.Load(parts)
}

// taughtAt is the digest of the examples that a checkpoint's model has had, or zero if it must be taught all true labels again.
func (l *Learner) taughtAt(h *checkpoint.Header) recipe.Digest {
	if h.Format >= 2 {
		return h.Examples
	}
	// Format 1 knew a text's true label by fewer of its characters, and kept no copy of the labelled file. Without the file,
	// teaching the model again would take its rows away.
	if len(l.rows) == 0 && h.Examples != (recipe.Digest{}) && h.Examples != recipe.NoExamples {
		return recipe.NoExamples
	}
	return recipe.Digest{}
}

func (l *Learner) header() checkpoint.Header {
	h := checkpoint.Header{
		Format:    state.Format,
		Progress:  l.progress,
		KeepFrom:  l.progress.Input,
		Snapshot:  l.model.snapshotID(),
		Settings:  l.model.settings,
		Edits:     l.edits,
		Examples:  l.model.taught,
		Rollbacks: l.rollbacks,
	}
	if l.isRelabelling() {
		h.Edits = l.model.edits
	}
	if len(l.window.Records) > 0 {
		h.KeepFrom.Sequence = l.window.Records[0].Sequence
		h.KeepFrom.Time = l.window.Records[0].Time
	}
	return h
}

// holdsUpStreams reports whether size calls for a checkpoint, since an input stream that is full takes nothing new until
// it is purged. With three checkpoints and the label window behind them, what must stay is under half of its limit.
func (l *Learner) holdsUpStreams() bool {
	limits := l.streams.Get().Limits
	return l.saves.unsavedInput > limits.Input/16 || l.saves.unsavedLabels > limits.Labels/16
}

// checkpointIfDue leaves at least half of the time for learning, however short the interval or slow the disk.
func (l *Learner) checkpointIfDue(ctx context.Context) {
	isTime := time.Since(l.saves.lastTry) >= max(l.config.CheckpointEvery.Duration, 2*l.saves.took)
	if ctx.Err() == nil && (isTime || l.holdsUpStreams()) {
		l.telemetry.Health.Report("checkpointing", l.checkpoint(ctx, state.Routine))
		l.saves.took = time.Since(l.saves.lastTry)
	}
}

// checkpoint stores the learner if it has changed, and purges what no checkpoint needs any more.
func (l *Learner) checkpoint(ctx context.Context, kind state.Kind) error {
	l.flush(ctx)
	if l.suspects.broken != nil {
		return l.suspects.broken
	}
	l.saves.lastTry = time.Now()
	l.saves.unsavedInput = 0
	l.saves.unsavedLabels = 0
	l.flushResults()
	h := l.header()
	if l.saves.isNewFeed || h.Digest() != l.saves.newestDigest || !l.publisher.HasPublished() {
		err := l.withParts(ctx, func(parts map[string][]byte) error {
			// No stream is purged beyond what the next learner would start from.
			if err := l.publisher.Publish(ctx, &h, parts, l.records.learnedWeight); err != nil {
				return err
			}
			return l.save(kind, &h, parts)
		})
		if err != nil {
			return fmt.Errorf("writing a checkpoint: %w", err)
		}
		l.publish()
	}
	if conn := l.streams.Get().Conn; conn.IsConnected() {
		l.telemetry.Health.Report("purging", conn.Explain(l.purge(ctx)))
	}
	return nil
}

// withParts encodes the learner. Only a publisher may keep the parts, to compare the next ones with.
func (l *Learner) withParts(ctx context.Context, use func(map[string][]byte) error) error {
	encode := l.model.engine.Save
	if l.publisher == Alone {
		encode = l.model.engine.Lend
	}
	return l.withEngineParts(ctx, encode, func(parts map[string][]byte) error {
		if err := checkpoint.AddParts(parts, &l.window, &l.watcher); err != nil {
			return err
		}
		return use(parts)
	})
}

// withEngineParts encodes the engine. That can double a model's memory, so feeds take turns.
func (l *Learner) withEngineParts(ctx context.Context, encode func() (map[string][]byte, error), use func(map[string][]byte) error) error {
	if err := l.disk.Turns.Acquire(context.WithoutCancel(ctx), 1); err != nil {
		return err
	}
	defer l.disk.Turns.Release(1)
	l.telemetry.Health.LearningPulse.BeatIfBusy()
	parts, err := encode()
	if err != nil {
		return err
	}
	return use(parts)
}

// save stores a checkpoint. One that has learned from no more records than the last, as on a frozen feed, pushes no model out.
func (l *Learner) save(kind state.Kind, h *checkpoint.Header, parts map[string][]byte) error {
	if !l.saves.isNewFeed && h.Progress.Records == l.saves.newestRecords {
		kind = state.Outcome
	}
	if l.disk.IsTight() {
		_ = l.store.Drop(func(*state.Manifest) bool { return true }) // Save meets the same error.
	}
	manifest, err := state.NewManifest(kind, h, l.saves.lastTry)
	if err != nil {
		return err
	}
	manifest, err = l.store.Save(manifest, parts, learn.WeightsPart)
	l.disk.NoteCheckpoint(int64(manifest.Written))
	if err != nil {
		return err
	}
	l.noteNewest(h, l.saves.lastTry)
	l.telemetry.Metrics.Checkpoints.Observe(time.Since(l.saves.lastTry).Seconds())
	if l.saves.hasEditsNote && !l.isRelabelling() {
		l.saves.hasEditsNote = false
		return l.store.Apply(checkpoint.EditsNote(l.store).Clear())
	}
	return nil
}

func (l *Learner) noteNewest(h *checkpoint.Header, taken time.Time) {
	l.saves.newestDigest = h.Digest()
	l.saves.newestRecords = h.Progress.Records
	l.saves.newestTime = taken
}

// purge keeps the streams from the oldest checkpoint that a restart might fall back on.
func (l *Learner) purge(ctx context.Context) error {
	kept := checkpoint.List(l.store)
	if len(kept) == 0 {
		return nil
	}
	// An outcome lives only while it is among the two newest, so the one behind those may be far older.
	recent := kept[:min(state.Kept, len(kept))]
	if len(recent) > 2 && (recent[0].Manifest.Kind == state.Outcome || recent[1].Manifest.Kind == state.Outcome) {
		recent = recent[:2]
	}
	oldest := &recent[len(recent)-1].Header
	set := l.streams.Get()
	if err := set.Labels.PurgeThrough(ctx, oldest.Progress.Labels); err != nil {
		return err
	}
	return set.Input.Purge(ctx, jetstream.Need{
		Consumer: l.streams.Consumer(),
		Wanted:   oldest.KeepFrom,
		Expired:  l.hasExpired(oldest.KeepFrom.Time),
		Done:     recent[0].Header.Progress.Input,
		Readers:  l.streams.Readers(),
	})
}

// Save learns what waits and takes a checkpoint, for a backup.
func (l *Learner) Save(ctx context.Context) error {
	return l.do(ctx, func(ctx context.Context) error {
		_ = l.round(ctx) // Without NATS there is still a model to save.
		return l.checkpoint(ctx, state.Action)
	})
}
