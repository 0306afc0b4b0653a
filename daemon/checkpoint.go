package daemon

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"labeltide/ingest"
	"labeltide/learn"
	"labeltide/learn/method"
	"labeltide/learn/watch"
	"labeltide/state"
)

// A header is the daemon's part of a checkpoint's manifest.
type header struct {
	Progress progress
	KeepFrom ingest.Cursor // the oldest input that resuming here needs
	Snapshot uint64
	Settings method.Settings // of the model
	Edits    edits
	Examples digest // of the labelled file, or zero if there are labels that the model has not been taught
}

type digest = [sha256.Size]byte

func digestOf(values ...any) digest { return sha256.Sum256(fmt.Append(nil, values...)) }

const recentPart, watchPart = "recent", "watch"

// A keeper is what the learner knows about its checkpoints.
type keeper struct {
	fresh     bool   // the feed has no checkpoint
	resumedID uint64 // of the snapshot in the checkpoint that it resumed from
	last      digest // of the newest one's header
	lastTry   time.Time
	took      time.Duration // by that try
	unerased  bool          // texts have aged, and older checkpoints still have them
	// Bytes of the two streams that have been read since, and cannot be purged.
	unsavedInput, unsavedLabels int64
}

// resume takes up the newest checkpoint that is whole, if the feed has any.
func (l *learner) resume() error {
	manifests, damage := l.store.Manifests()
	for _, manifest := range manifests {
		parts, err := l.store.Load(manifest)
		if err != nil {
			damage = errors.Join(damage, err)
			continue
		}
		if damage != nil {
			l.log.Warn("resuming from an older checkpoint", "checkpoint", manifest.ID, "cause", damage)
		}
		var h header
		if err := manifest.Decode(&h); err != nil {
			return err
		}
		l.last, l.saved, l.lastTry = digestOf(h), time.Unix(0, manifest.Time), time.Now()
		l.log.Info("resuming", "checkpoint", manifest.ID, "records", h.Progress.Records)
		if !l.canRun(&h.Settings) {
			l.log.Warn("the checkpoint's model needs another encoder or an LLM, so a new one is trained from the true labels")
		}
		return l.takeUp(&h, parts)
	}
	if damage != nil {
		return fmt.Errorf("no checkpoint in %s is whole: %s: %w", state.FileName, state.Remedy, damage)
	}
	l.fresh = true
	return nil
}

// canRun reports whether the feed has the pretrained models that some settings need.
func (l *learner) canRun(s *method.Settings) bool {
	now := l.kit.settings(l.Feed)
	return (s.Encoder == "" || s.Encoder == now.Encoder && s.Model == now.Model) && (s.LLM == "" || now.LLM != "")
}

// takeUp goes on from a checkpoint. It leaves the learner without an engine if it cannot run the model.
func (l *learner) takeUp(h *header, parts map[string][]byte) (err error) {
	reusable := l.engine != nil && identity(&l.settings) == identity(&h.Settings)
	l.at, l.settings, l.edits, l.taught, l.resumedID = h.Progress, h.Settings, h.Edits, h.Examples, h.Snapshot
	l.settings.Tuning, l.recent.Records, l.watcher = l.kit.settings(l.Feed).Tuning, nil, watch.Watcher{}
	err = errors.Join(learn.Decode(parts, recentPart, &l.recent), learn.Decode(parts, watchPart, &l.watcher))
	if l.watcher.Asker.Share = l.AskShare; err != nil || !l.canRun(&l.settings) {
		l.engine = nil
		return err
	}
	if !reusable {
		if l.engine, err = l.kit.newEngine(l.settings, 0); err != nil {
			return err
		}
	}
	l.applyEdits()
	return l.engine.Load(parts)
}

// holdsUpStreams reports whether size calls for a checkpoint, since an input stream that is full takes nothing new until
// it is purged. With three checkpoints and the label window behind them, what must stay is under half of its limit.
func (l *learner) holdsUpStreams() bool {
	return l.unsavedInput > l.limits.Input/16 || l.unsavedLabels > l.limits.Labels/16
}

// checkpointIfDue leaves at least half of the time for learning, however short the interval or slow the disk.
func (l *learner) checkpointIfDue(ctx context.Context) {
	if ctx.Err() == nil && (time.Since(l.lastTry) >= max(l.CheckpointEvery.Duration, 2*l.took) || l.holdsUpStreams()) {
		l.report("checkpointing", l.checkpoint(ctx))
		l.took = time.Since(l.lastTry)
	}
}

// checkpoint stores the learner if it has changed, and purges what no checkpoint needs any more.
func (l *learner) checkpoint(ctx context.Context) error {
	l.flush(ctx)
	l.lastTry, l.unsavedInput, l.unsavedLabels = time.Now(), 0, 0
	if h := l.header(); l.fresh || digestOf(h) != l.last {
		if err := l.withParts(func(parts map[string][]byte) error {
			if l.lease != nil { // No stream is purged beyond what the next learner would start from.
				if err := l.publishCheckpoint(ctx, &h, parts); err != nil {
					return err
				}
			}
			return l.storeCheckpoint(&h, parts)
		}); err != nil {
			return fmt.Errorf("writing a checkpoint: %w", err)
		}
	}
	if l.conn.IsConnected() {
		l.report("purging", l.conn.Explain(l.purge(ctx)))
	}
	return nil
}

func (l *learner) header() header {
	h := header{
		Progress: l.at, KeepFrom: l.at.Input, Snapshot: l.engine.Snapshot().ID,
		Settings: l.settings, Edits: l.edits, Examples: l.taught,
	}
	if len(l.recent.Records) > 0 {
		h.KeepFrom.Sequence, h.KeepFrom.Time = l.recent.Records[0].Sequence, l.recent.Records[0].Time
	}
	return h
}

// withParts encodes the learner. That doubles a model's memory, so feeds take turns.
func (l *learner) withParts(use func(map[string][]byte) error) error {
	l.disk.turns <- struct{}{}
	defer func() { <-l.disk.turns }()
	l.learning.beatIfBusy()
	parts, err := l.engine.Save()
	if err == nil {
		err = errors.Join(learn.Encode(parts, recentPart, &l.recent), learn.Encode(parts, watchPart, &l.watcher))
	}
	if err != nil {
		return err
	}
	return use(parts)
}

func (l *learner) storeCheckpoint(h *header, parts map[string][]byte) error {
	if l.disk.tight.Load() {
		_ = l.store.Drop(func(*state.Manifest) bool { return true }) // Save meets the same error.
	}
	manifest, err := l.store.Save(h, parts, l.lastTry, learn.WeightsPart)
	if l.checkpointBytes.Store(max(l.checkpointBytes.Load(), int64(manifest.Written))); err != nil {
		return err
	}
	l.mu.Lock()
	l.last, l.saved = digestOf(*h), l.lastTry
	l.mu.Unlock()
	l.metrics.checkpoints.Observe(time.Since(l.lastTry).Seconds())
	return nil
}

func (l *learner) purge(ctx context.Context) error {
	var oldest header
	manifests, _ := l.store.Manifests() // A damaged one cannot be resumed from, so it needs nothing.
	if len(manifests) == 0 {
		return nil
	}
	if err := manifests[min(state.Kept, len(manifests))-1].Decode(&oldest); err != nil {
		return err
	}
	l.mu.Lock()
	l.keepFrom = &oldest.KeepFrom
	l.mu.Unlock()
	streams := l.streams.Load()
	if err := streams.labels.Purge(ctx, oldest.Progress.Labels, true); err != nil {
		return err
	}

	// Feeds may share an input stream. One that has not attached yet may turn out to.
	keepFrom, consumers := oldest.KeepFrom, []string{}
	for _, peer := range l.peers() {
		peer.mu.Lock()
		theirs := peer.keepFrom
		peer.mu.Unlock()
		if attached := peer.streams.Load(); attached != nil && attached.input.Name != streams.input.Name {
			continue
		} else if theirs == nil {
			return nil
		}
		if consumers = append(consumers, peer.consumer()); theirs.Time < keepFrom.Time {
			keepFrom = *theirs
		}
	}
	return streams.input.Purge(ctx, keepFrom, l.expired(keepFrom.Time), consumers...)
}
