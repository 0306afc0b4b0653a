package learner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"labeltide/daemon/access"
	"labeltide/daemon/api/wire"
	"labeltide/daemon/feed/erasure"
	"labeltide/daemon/feed/streams"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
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
			if err := l.streams.NewFinder(&l.window).Find(ctx, &named); err != nil {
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
		stored, err := l.store.Labels()
		rows, rowsErr := l.rowsNote().Get()
		if err = errors.Join(err, rowsErr); err != nil {
			return err
		}
		target := erasure.NewTarget(text, seen, slices.Concat(stored, rows))
		f.TrueLabels = target.TrueLabels
		if f.Found, err = target.FromCheckpoints(l.store, l.kit); err != nil || !f.Found {
			return err
		}
		if err := l.forgetStored(text); err != nil {
			return err
		}
		target.From(l.model.engine, &l.window, &l.watcher)
		l.progress.Forgotten++
		message := fmt.Sprintf("forgot a text, and %d true labels for it", f.TrueLabels)
		return errors.Join(l.checkpoint(ctx, state.Action), l.telemetry.Audit.Record("operation", access.Caller(ctx), message), l.store.Scrub())
	})
	return f, err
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

// hideLabel puts a stand-in for a deleted label's name into the edits, the checkpoints, the log and the history, and returns it.
func (l *Learner) hideLabel(ctx context.Context, label string) (standIn string, err error) {
	standIn = fmt.Sprintf("(deleted label %d)", len(l.edits.Relabels))
	l.edits = l.edits.Clone()
	l.edits.Hide(label, standIn)
	l.model.edits = l.edits
	l.progress.Forgotten++
	if err := l.checkpoint(ctx, state.Action); err != nil {
		return "", err
	}
	return standIn, erasure.HideLabel(l.store, label, standIn, l.telemetry.Hide(label, standIn)...)
}
