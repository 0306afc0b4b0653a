// Package erasure removes a text, or the name of a label, from a feed's model and from every checkpoint of it.
package erasure

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"

	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/models"
	"labeltide/learn"
	"labeltide/learn/watch"
	"labeltide/state"
)

// A Target is what is to be forgotten.
type Target struct {
	TrueLabels int // that it has

	search *streams.Search
	texts  streams.Texts              // of the search, which may go on
	forms  map[string][]learn.Example // by spelling, with each target that it has had
}

// NewTarget gathers the forms that the texts of a search have had in the input and among some true labels.
func NewTarget(search *streams.Search, labels []state.Label) *Target {
	t := &Target{search: search, texts: slices.Clone(search.Texts), forms: map[string][]learn.Example{}}
	for _, text := range search.Texts {
		t.add(string(text), "")
	}
	for _, time := range slices.Sorted(maps.Keys(search.Records)) {
		for _, r := range search.Records[time] {
			t.add(r.Text, r.Target)
		}
	}
	for _, label := range labels {
		if t.add(label.Text, label.Target) {
			t.TrueLabels++
		}
	}
	return t
}

func (t *Target) add(spelling, target string) (isTheText bool) {
	if !t.search.Texts.Has(spelling) {
		return false
	}
	form := learn.Example{Text: spelling, Target: target}
	if !slices.Contains(t.forms[spelling], form) {
		t.forms[spelling] = append(t.forms[spelling], form)
	}
	return true
}

// From removes the text from a learner's parts, and reports whether they are known to have had it.
func (t *Target) From(engine *learn.Engine, window *checkpoint.Window, watcher *watch.Watcher) (had bool) {
	buffered := bufferedTexts(engine)
	t.FromEngine(engine)
	inWindow := window.Forget(t.search.Texts.Has, t.search.Records)
	watched := slices.ContainsFunc(watcher.Drift.Texts, t.search.Texts.Has) || watcher.Asker.Best != nil && t.search.Texts.Has(watcher.Asker.Best.Text)
	watcher.Forget()
	return inWindow || watched || bufferedTexts(engine) < buffered
}

// FromEngine removes the text from a model's buffers.
func (t *Target) FromEngine(engine *learn.Engine) {
	for _, spelling := range slices.Sorted(maps.Keys(t.forms)) {
		engine.Forget(t.forms[spelling])
	}
}

// Is reports whether a text is the one to forget. Any goroutine may call it, and FromEngine.
func (t *Target) Is(text string) bool { return t.texts.Has(text) }

func bufferedTexts(engine *learn.Engine) (n int) {
	for _, size := range engine.Snapshot().Stats.Buffers {
		n += size
	}
	return n
}

// FromCheckpoints rewrites each checkpoint, once the text is known to have been in the feed, and drops those that it cannot open.
// It reports whether the text has been.
func (t *Target) FromCheckpoints(store *state.Feed, kit *models.Kit) (found bool, err error) {
	found = len(t.search.Cursors) > 0 || t.TrueLabels > 0
	var unreadable []uint64
	for _, kept := range checkpoint.List(store) {
		kit.Progress()
		parts, had, err := t.without(&kept, store, kit)
		found = found || had
		if err != nil {
			unreadable = append(unreadable, kept.Manifest.ID)
		} else if found {
			if _, err := store.Save(kept.Manifest, parts, learn.WeightsPart); err != nil {
				return true, err
			}
		}
	}
	if !found || unreadable == nil {
		return found, nil
	}
	return true, store.Drop(func(m *state.Manifest) bool { return slices.Contains(unreadable, m.ID) })
}

// without returns a checkpoint's parts less the text, and whether they had it.
func (t *Target) without(kept *checkpoint.Kept, store *state.Feed, kit *models.Kit) (parts map[string][]byte, had bool, err error) {
	old, err := store.Load(kept.Manifest)
	if err != nil {
		return nil, false, err
	}
	if !kit.CanRun(&kept.Header.Settings) {
		return nil, Count(old, t.search.Texts) > 0, errors.ErrUnsupported
	}
	engine, err := kit.NewEngine(kept.Header.Settings, 0)
	if err != nil {
		return nil, false, err
	}
	var (
		window  checkpoint.Window
		watcher watch.Watcher
	)
	if err := errors.Join(engine.Load(old), checkpoint.ReadParts(old, &window, &watcher)); err != nil {
		return nil, false, err
	}
	had = t.From(engine, &window, &watcher)
	if parts, err = engine.Save(); err != nil {
		return nil, false, err
	}
	// Where it is only a part of a longer text, its bytes are still there.
	maps.DeleteFunc(old, func(name string, _ []byte) bool { return parts[name] == nil })
	had = had || Count(parts, t.search.Texts) < Count(old, t.search.Texts)
	return parts, had, checkpoint.AddParts(parts, &window, &watcher)
}

// Count is how often the bytes of some texts stand in a checkpoint's parts.
func Count(parts map[string][]byte, texts streams.Texts) (n int) {
	for _, part := range parts {
		for _, text := range texts {
			n += bytes.Count(part, []byte(strings.TrimSpace(string(text))))
		}
	}
	return n
}

// HideLabel puts a stand-in for a label's name into every checkpoint, makes some other changes with that, and overwrites the room
// that the name took.
func HideLabel(store *state.Feed, label, standIn string, changes ...state.Change) error {
	for _, kept := range checkpoint.List(store) {
		h := &kept.Header
		h.Edits = h.Edits.Clone()
		h.Edits.Hide(label, standIn)
		if class := slices.Index(h.Settings.Labels, label); class >= 0 {
			h.Settings.Labels[class] = standIn
		}
		if err := kept.Manifest.Encode(h); err != nil {
			return err
		}
		changes = append(changes, store.PutManifest(kept.Manifest))
	}
	if err := store.Apply(changes...); err != nil {
		return err
	}
	return store.Scrub()
}
