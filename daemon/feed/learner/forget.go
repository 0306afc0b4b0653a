package learner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"labeltide/daemon/access"
	"labeltide/daemon/api/wire"
	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/feed/streams"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/learn/watch"
	"labeltide/state"
)

// Identify returns the text that is to be forgotten, or why it cannot be, and the oldest input that a label can name.
func (l *Learner) Identify(ctx context.Context, r wire.Forget) (text streams.Text, oldest jetstream.Cursor, err error) {
	if (r.ID == "") == (strings.TrimSpace(r.Text) == "") {
		return "", oldest, errors.New("name the record by its id or by its text")
	}
	err = l.do(ctx, func(ctx context.Context) error {
		if err := l.round(ctx); err != nil { // The record may be waiting for the learner.
			return err
		}
		named := record.Record{ID: r.ID, Text: r.Text}
		if r.ID != "" {
			if err := (&finder{learner: l}).find(ctx, &named); err != nil {
				return err
			} else if named.Err != nil {
				return fmt.Errorf("%w: name it by its text", named.Err)
			}
		}
		text = streams.Text(named.Text)
		oldest = l.header().KeepFrom
		return l.checkForgettable(text)
	})
	return text, oldest, err
}

func (l *Learner) checkForgettable(text streams.Text) error {
	row := slices.IndexFunc(l.rows, func(row record.Record) bool { return text.Is(row.Text) })
	switch {
	case text.Is(""):
		return errors.New("the record's text is empty")
	case row >= 0 && l.config.Labelled != "":
		return fmt.Errorf("the text is on line %d of %s: remove it there and reload, and then forget it", l.rows[row].Line, l.config.Labelled)
	case slices.ContainsFunc(l.recipe.Labels, text.Is):
		return errors.New("that is the name of a label: remove it with `labels delete`")
	}
	return nil
}

// Forgotten says what Forget has found.
type Forgotten struct {
	Found      bool
	TrueLabels int
}

// Forget removes a text from the true labels, the model's buffers and every checkpoint. The learner has taken the input messages
// in which it was sighted. If it finds nothing, and there are none, it changes nothing.
func (l *Learner) Forget(ctx context.Context, text streams.Text, seen streams.Sightings) (f Forgotten, err error) {
	err = l.do(ctx, func(ctx context.Context) error {
		if err := errors.Join(l.round(ctx), l.checkpoint(ctx, state.Action)); err != nil { // The newest is then the present model.
			return err
		}
		var forms []learn.Example
		if forms, f.TrueLabels, err = l.formsOf(text, seen); err != nil {
			return err
		}
		isKnown := len(seen.Cursors) > 0 || f.TrueLabels > 0
		if f.Found, err = l.forgetInCheckpoints(text, forms, seen, isKnown); err != nil || !f.Found {
			return err
		}
		if err := l.forgetStored(text); err != nil {
			return err
		}
		forgetEach(l.model.engine, forms)
		l.watcher.Forget()
		l.window.Forget(text.Is, seen.Records)
		l.progress.Forgotten++
		message := fmt.Sprintf("forgot a text, and %d true labels for it", f.TrueLabels)
		return errors.Join(l.checkpoint(ctx, state.Action), l.telemetry.Audit.Record("operation", access.Caller(ctx), message), l.store.Scrub())
	})
	return f, err
}

// formsOf returns the text with each target and spacing that it has had, and the number of its true labels.
func (l *Learner) formsOf(text streams.Text, seen streams.Sightings) (forms []learn.Example, trueLabels int, err error) {
	forms = []learn.Example{{Text: string(text)}}
	add := func(other, target string) bool {
		form := learn.Example{Text: other, Target: target}
		if text.Is(other) && !slices.Contains(forms, form) {
			forms = append(forms, form)
		}
		return text.Is(other)
	}
	for _, records := range seen.Records {
		for _, r := range records {
			add(r.Text, r.Target)
		}
	}
	stored, err := l.store.Labels()
	rows, rowsErr := l.rowsNote().Get()
	for _, label := range slices.Concat(stored, rows) {
		if add(label.Text, label.Target) {
			trueLabels++
		}
	}
	return forms, trueLabels, errors.Join(err, rowsErr)
}

// forgetEach gives the engine the forms of each spelling together.
func forgetEach(engine *learn.Engine, forms []learn.Example) {
	for len(forms) > 0 {
		spelling := forms[0].Text
		isOther := func(e learn.Example) bool { return e.Text != spelling }
		engine.Forget(slices.DeleteFunc(slices.Clone(forms), isOther))
		forms = slices.DeleteFunc(slices.Clone(forms), func(e learn.Example) bool { return !isOther(e) })
	}
}

// forgetStored removes the text from the true labels, and from the copy of a labelled file that is no longer named.
func (l *Learner) forgetStored(text streams.Text) error {
	hasText := func(label state.Label) bool { return text.Is(label.Text) }
	changes := []state.Change{l.store.Relabel(hasText, "")}
	rows, err := l.rowsNote().Get()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(rows, hasText) {
		return l.store.Apply(changes...)
	}
	rows = slices.DeleteFunc(rows, hasText)
	if err := l.store.Apply(append(changes, l.rowsNote().Set(rows))...); err != nil {
		return err
	}
	l.rows = l.rowsOf(rows)
	return l.setEdits(l.edits)
}

// forgetInCheckpoints rewrites each that has the text, or all if it is known to have been here. It reports whether it has been.
func (l *Learner) forgetInCheckpoints(text streams.Text, forms []learn.Example, seen streams.Sightings, isKnown bool) (bool, error) {
	var unreadable []uint64
	for _, kept := range checkpoint.List(l.store) {
		l.telemetry.Health.LearningPulse.BeatIfBusy()
		parts, had, err := l.without(&kept, text, forms, seen)
		isKnown = isKnown || had
		if err != nil {
			unreadable = append(unreadable, kept.Manifest.ID)
		} else if isKnown {
			if _, err := l.store.Save(kept.Manifest, parts, learn.WeightsPart); err != nil {
				return true, err
			}
		}
	}
	if !isKnown || unreadable == nil {
		return isKnown, nil
	}
	return true, l.store.Drop(func(m *state.Manifest) bool { return slices.Contains(unreadable, m.ID) })
}

// without returns a checkpoint's parts less the text, and whether they had it.
func (l *Learner) without(kept *checkpoint.Kept, text streams.Text, forms []learn.Example, seen streams.Sightings) (map[string][]byte, bool, error) {
	old, err := l.store.Load(kept.Manifest)
	if err != nil {
		return nil, false, err
	}
	var (
		window  checkpoint.Window
		watcher watch.Watcher
	)
	if !l.kit.CanRun(&kept.Header.Settings) {
		return nil, Count(old, text) > 0, errors.ErrUnsupported
	}
	engine, err := l.kit.NewEngine(kept.Header.Settings, 0)
	if err != nil {
		return nil, false, err
	}
	err = errors.Join(engine.Load(old), learn.Decode(old, checkpoint.WindowPart, &window), learn.Decode(old, checkpoint.WatchPart, &watcher))
	if err != nil {
		return nil, false, err
	}
	buffered := bufferedTexts(engine)
	forgetEach(engine, forms)
	had := window.Forget(text.Is, seen.Records) || bufferedTexts(engine) < buffered || slices.ContainsFunc(watcher.Drift.Texts, text.Is)
	had = had || watcher.Asker.Best != nil && text.Is(watcher.Asker.Best.Text)
	watcher.Forget()
	parts, err := engine.Save()
	if err != nil {
		return nil, false, err
	}
	// A part of a longer text is not that text, and is still there.
	delete(old, checkpoint.WindowPart)
	delete(old, checkpoint.WatchPart)
	had = had || Count(parts, text) < Count(old, text)
	return parts, had, addOwnParts(parts, &window, &watcher)
}

// Count is how often the bytes of a text stand in a checkpoint's parts.
func Count(parts map[string][]byte, text streams.Text) (n int) {
	for _, part := range parts {
		n += bytes.Count(part, []byte(strings.TrimSpace(string(text))))
	}
	return n
}

func bufferedTexts(engine *learn.Engine) (n int) {
	for _, size := range engine.Snapshot().Stats.Buffers {
		n += size
	}
	return n
}

// hideLabel puts a stand-in for a deleted label's name into the edits, the checkpoints, the log and the history, and returns it.
func (l *Learner) hideLabel(ctx context.Context, label string) (standIn string, err error) {
	standIn = fmt.Sprintf("(deleted label %d)", len(l.edits.Relabels))
	edits := l.edits.Clone()
	edits.Hide(label, standIn)
	l.edits = edits
	l.model.edits = edits
	l.progress.Forgotten++
	if err := l.checkpoint(ctx, state.Action); err != nil {
		return "", err
	}
	changes := l.telemetry.Hide(label, standIn)
	for _, kept := range checkpoint.List(l.store) {
		h := &kept.Header
		h.Edits = h.Edits.Clone()
		h.Edits.Hide(label, standIn)
		if class := slices.Index(h.Settings.Labels, label); class >= 0 {
			h.Settings.Labels[class] = standIn
		}
		if err := kept.Manifest.Encode(h); err != nil {
			return "", err
		}
		changes = append(changes, l.store.PutManifest(kept.Manifest))
	}
	if err := l.store.Apply(changes...); err != nil {
		return "", err
	}
	return standIn, l.store.Scrub()
}
