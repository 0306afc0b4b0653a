// Package succession puts a model with other settings in place of a stopped feed's: a candidate that is promoted, or on the way
// back a checkpoint from before that. The model and its settings go into one new checkpoint, so a crash leaves either both or
// neither, and the feed then starts as after any restart.
package succession

import (
	"errors"
	"time"

	"labeltide/daemon/config"
	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/models"
	"labeltide/daemon/recipe"
	"labeltide/learn"
	"labeltide/learn/method"
	"labeltide/learn/watch"
	"labeltide/state"
)

// A Candidate is a shadow's model.
type Candidate struct {
	Config   *config.Feed
	Settings method.Settings
	Parts    map[string][]byte
	Origin   *models.Origin // the model file that it has come from, unless that is the feed's
	// Examples is the digest of its labelled file, once it has been taught that and the labels that were stored up to TaughtUpTo.
	Examples   recipe.Digest
	TaughtUpTo int64
	// How far it has followed the feed.
	Aged      int64
	Forgotten uint64
	Relabels  int
}

// Promote makes a candidate the feed's model, with some changes to its config. It returns the checkpoint of the model that it
// has replaced.
func Promote(store *state.Feed, c *Candidate, changes config.Changes) (replaced uint64, err error) {
	newest, err := loadNewest(store)
	if err != nil {
		return 0, err
	}
	h := newest.Header
	if h.Progress.Forgotten != c.Forgotten || len(h.Edits.Relabels) != c.Relabels {
		return 0, errors.New("a text was forgotten or a label changed meanwhile: try again")
	}
	now := time.Now()
	h.Settings = c.Settings
	h.Progress.Aged = c.Aged
	h.Progress.Promotion = checkpoint.Promotion{Time: now.UnixNano(), Changes: changes}
	h.Examples = c.Examples
	if isBehind, err := hasLabelsAfter(store, c.TaughtUpTo); err != nil {
		return 0, err
	} else if isBehind {
		h.Examples = recipe.Digest{}
	}
	if c.Origin != nil {
		h.Edits = h.Edits.Adopting(&c.Origin.Edits, false)
		h.Progress.Origin = c.Origin.Digest
		if _, err := store.PutLabels(c.Origin.Labels()); err != nil {
			return 0, err
		}
	}
	return newest.Manifest.ID, newest.replace(store, &h, c.Parts, now)
}

func hasLabelsAfter(store *state.Feed, after int64) (bool, error) {
	labels, err := store.Labels()
	return len(labels) > 0 && labels[len(labels)-1].Time > after, err
}

// RollBack makes a checkpoint's model the feed's again, with the settings that it had. Like any rollback it moves no cursor, and
// the model is taught today's true labels.
func RollBack(store *state.Feed, target *checkpoint.Saved, freeze bool) error {
	newest, err := loadNewest(store)
	if err != nil {
		return err
	}
	old := &target.Header
	h := newest.Header
	h.Settings = old.Settings
	h.Examples = recipe.Digest{}
	h.Progress.Aged = old.Progress.Aged
	h.Progress.Origin = old.Progress.Origin
	h.Progress.Promotion = old.Progress.Promotion
	h.Rollbacks = checkpoint.RolledBack(old, h.Progress.Records)
	h.Edits.Frozen = h.Edits.Frozen || freeze
	if len(old.Edits.Relabels) < len(h.Edits.Relabels) { // The learner finishes the renaming, as after a crash.
		if err := store.Apply(checkpoint.EditsNote(store).Set(h.Edits)); err != nil {
			return err
		}
		h.Edits = old.Edits
	}
	return newest.replace(store, &h, target.Parts, time.Now())
}

// A predecessor is the checkpoint that the feed took when it stopped.
type predecessor struct {
	checkpoint.Kept
	window  checkpoint.Window
	watcher watch.Watcher
}

func loadNewest(store *state.Feed) (*predecessor, error) {
	newest, err := checkpoint.LoadNewest(store)
	if err != nil {
		return nil, err
	}
	p := &predecessor{Kept: newest.Kept}
	return p, checkpoint.ReadParts(newest.Parts, &p.window, &p.watcher)
}

// replace stores the next checkpoint, with another engine's parts. What the feed knows of its stream stays.
func (p *predecessor) replace(store *state.Feed, h *checkpoint.Header, parts map[string][]byte, now time.Time) error {
	h.Format = state.Format
	h.Snapshot = p.Header.Snapshot + 1
	p.watcher.Surge = watch.Surge{} // Another model's mix of labels is no surge.
	p.watcher.Asker.Best = nil
	if err := errors.Join(learn.Renumber(parts, h.Snapshot), checkpoint.AddParts(parts, &p.window, &p.watcher)); err != nil {
		return err
	}
	manifest, err := state.NewManifest(state.Action, h, now)
	if err != nil {
		return err
	}
	if err := checkpoint.KeepAsReplaced(store); err != nil {
		return err
	}
	_, err = store.Save(manifest, parts, learn.WeightsPart)
	return err
}
