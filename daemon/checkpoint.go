package daemon

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/fxamacker/cbor/v2"

	"labeltide/ingest"
	"labeltide/kernels"
	"labeltide/state"
)

// A header is the daemon's part of a checkpoint's manifest.
type header struct {
	Progress progress
	KeepFrom ingest.Cursor // the oldest input that resuming here needs
	Snapshot uint64
	Labels   []string
	Model    digest // of the settings that the model cannot outlive
	Examples digest // of the labelled file, or zero if there are labels that the model has not been taught
}

type digest = [sha256.Size]byte

func digestOf(values ...any) digest { return sha256.Sum256(fmt.Appendf(nil, "%#v", values)) }

const recentPart = "recent"

// A keeper is what the learner knows about its checkpoints.
type keeper struct {
	modelDigest, examplesDigest digest

	fresh    bool // the feed has no checkpoint
	untaught bool // labels were stored while it was frozen
	last     header
	lastTry  time.Time
	// Bytes of the two streams that have been read since, and cannot be purged.
	unsavedInput, unsavedLabels int64
}

// newLearner resumes from the newest checkpoint that is whole, or trains the feed's first model.
func newLearner(ctx context.Context, f *feed, store *state.Feed, device kernels.Device) (*learner, error) {
	l := &learner{feed: f, store: store}
	parts, err := l.loadCheckpoint()
	if err != nil {
		return nil, err
	}
	rows, err := readLabelled(ctx, f.Feed)
	if err != nil {
		return nil, err
	}
	if l.recipe, err = newRecipe(f.Feed, rows, l.last.Labels); err != nil {
		return nil, err
	}
	r := l.recipe
	l.modelDigest = digestOf(r.Method, r.Labels, r.Seed, r.SeedWords)
	hash := sha256.New()
	for _, example := range r.examples {
		fmt.Fprintln(hash, example.Class, len(example.Text), example.Text)
	}
	hash.Sum(l.examplesDigest[:0])
	if l.engine, err = r.engine(device, l.last.Snapshot); err != nil {
		return nil, err
	}
	stored, err := store.Labels()
	if err != nil {
		return nil, err
	}

	examples := r.with(stored)
	switch {
	case l.last.Model != l.modelDigest:
		if !l.fresh {
			f.log.Warn("the method, labels, seed or seed words have changed: training a new model from the true labels")
		}
		if untaught := r.untaught(examples); untaught != nil {
			f.log.Warn("these labels have no examples or seed words, and will not be given until they are taught", "labels", untaught)
		}
		l.engine.Teach(examples)
	default:
		if err := l.engine.Load(parts); err != nil {
			return nil, err
		}
		switch {
		case l.last.Examples == l.examplesDigest:
		case f.Frozen:
			l.untaught = true
		default:
			l.engine.Teach(examples)
		}
	}
	l.train(func() {})
	return l, nil
}

func (l *learner) loadCheckpoint() (map[string][]byte, error) {
	l.recent.limit, l.recent.maxBytes = l.LabelWindow, l.Input.MaxBytes.N/4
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
		err = errors.Join(manifest.Decode(&l.last), recentDecoding.Unmarshal(parts[recentPart], &l.recent))
		l.at, l.saved, l.lastTry = l.last.Progress, time.Unix(0, manifest.Time), time.Now()
		l.log.Info("resuming", "checkpoint", manifest.ID, "records", l.at.Records)
		return parts, err
	}
	if damage != nil {
		return nil, fmt.Errorf("no checkpoint is whole: put back a copy of %s, or move it away to start with nothing learned: %w",
			state.FileName, damage)
	}
	l.fresh = true
	return nil, nil //nolint:nilnil // a new feed has none
}

var recentDecoding, _ = cbor.DecOptions{MaxArrayElements: 1<<31 - 1}.DecMode()

// holdsUpStreams reports whether size calls for a checkpoint, since an input stream that is full takes nothing new until
// it is purged. With three checkpoints and the label window behind them, what must stay is under half of its limit.
func (l *learner) holdsUpStreams() bool {
	return l.unsavedInput > l.Input.MaxBytes.N/16 || l.unsavedLabels > labelStreamBytes/16
}

func (l *learner) checkpointIfDue(ctx context.Context) {
	if time.Since(l.lastTry) >= l.CheckpointEvery.Duration || l.holdsUpStreams() {
		l.report("checkpointing", l.checkpoint(ctx))
	}
}

// checkpoint stores the learner if it has changed, and purges what no checkpoint needs any more.
func (l *learner) checkpoint(ctx context.Context) error {
	l.flush()
	l.lastTry, l.unsavedInput, l.unsavedLabels = time.Now(), 0, 0
	h := header{
		Progress: l.at, KeepFrom: l.at.Input, Snapshot: l.engine.Snapshot().ID, Labels: l.recipe.Labels, Model: l.modelDigest,
	}
	if !l.untaught {
		h.Examples = l.examplesDigest
	}
	if len(l.recent.Records) > 0 {
		h.KeepFrom.Sequence, h.KeepFrom.Time = l.recent.Records[0].Sequence, l.recent.Records[0].Time
	}
	if l.fresh || digestOf(h) != digestOf(l.last) {
		parts, err := l.engine.Save()
		if err == nil {
			parts[recentPart], err = cbor.Marshal(&l.recent)
		}
		if err == nil {
			_, err = l.store.Save(h, parts, l.lastTry)
		}
		if err != nil {
			return fmt.Errorf("writing a checkpoint: %w", err)
		}
		l.mu.Lock()
		l.last, l.saved = h, l.lastTry
		l.mu.Unlock()
		l.metrics.checkpoints.Observe(time.Since(l.lastTry).Seconds())
	}
	if l.conn.IsConnected() {
		l.report("purging", l.conn.Explain(l.purge(ctx)))
	}
	return nil
}

func (l *learner) purge(ctx context.Context) error {
	var oldest header
	manifests, _ := l.store.Manifests() // A damaged one cannot be resumed from, so it needs nothing.
	if len(manifests) == 0 {
		return nil
	}
	if err := manifests[len(manifests)-1].Decode(&oldest); err != nil {
		return err
	}
	l.mu.Lock()
	l.keepFrom = &oldest.KeepFrom
	l.mu.Unlock()
	streams := l.streams.Load()
	if err := streams.labels.Purge(ctx, oldest.Progress.Labels); err != nil {
		return err
	}

	// Feeds may share an input stream. One that has not attached yet may turn out to.
	keepFrom, consumers := oldest.KeepFrom, []string{}
	for _, peer := range l.peers {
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
	return streams.input.Purge(ctx, keepFrom, consumers...)
}
