package learner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"labeltide/daemon/access"
	"labeltide/daemon/api/wire"
	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/feed/erasure"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/recipe"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
	"labeltide/state"
)

// Identify returns the texts that are to be forgotten.
func (l *Learner) Identify(ctx context.Context, r wire.Forget) (texts streams.Texts, err error) {
	if (r.ID == "") == (strings.TrimSpace(r.Text) == "") {
		return nil, errors.New("name the record by its id or by its text")
	}
	if r.ID == "" {
		return l.streams.FormsOf(r.Text), nil
	}
	err = l.do(ctx, func(ctx context.Context) error {
		if err := l.round(ctx); err != nil { // The record may be waiting for the learner.
			return err
		}
		texts, err = l.streams.NewFinder(&l.window).TextsOf(ctx, r.ID)
		return err
	})
	if err == nil && len(texts) == 0 {
		return nil, errors.New("the record's text is empty")
	}
	return texts, err
}

// CheckForgettable says why some texts cannot be forgotten. It also returns the oldest input that a label can name.
func (l *Learner) CheckForgettable(ctx context.Context, texts streams.Texts) (oldest jetstream.Cursor, err error) {
	err = l.do(ctx, func(context.Context) error {
		oldest = l.header().KeepFrom
		row := slices.IndexFunc(l.rows, func(row record.Record) bool { return texts.Has(row.Text) })
		switch {
		case row >= 0 && len(l.config.Labelled) > 0:
			return fmt.Errorf("the text is on line %d of %s: remove it there and reload, and then forget it", l.rows[row].Line, l.rows[row].File)
		case slices.ContainsFunc(texts, func(t streams.Text) bool { return l.heldOut.Has(string(t), "") }):
			return errors.New("the text is in the feed's held_out file: remove it there and reload, and then forget it")
		case slices.ContainsFunc(l.recipe.Labels, texts.Has):
			return errors.New("that is the name of a label: remove it with `labels delete`")
		}
		return nil
	})
	return oldest, err
}

// Forgotten says what Forget has found.
type Forgotten struct {
	Found      bool
	TrueLabels int
}

// Forget removes texts from the true labels, the model's buffers and every checkpoint. The learner has taken the input messages
// that the search has found. If it finds nothing, and there are none, it changes nothing. deleted are true labels of the texts
// that have left the store already.
func (l *Learner) Forget(ctx context.Context, search *streams.Search, deleted []state.Label) (f Forgotten, err error) {
	err = l.do(ctx, func(ctx context.Context) error {
		if err := errors.Join(l.round(ctx), l.checkpoint(ctx, state.Action)); err != nil { // The newest is then the present model.
			return err
		}
		stored, err := l.store.Labels()
		rows, rowsErr := checkpoint.RowsNote(l.store).Get()
		if err = errors.Join(err, rowsErr); err != nil {
			return err
		}
		target := erasure.NewTarget(search, slices.Concat(stored, rows, deleted))
		f.TrueLabels = target.TrueLabels
		l.Shadow.Load().Forget(target)
		if f.Found, err = target.FromCheckpoints(l.store, l.kit); err != nil {
			return err
		}
		if !f.Found {
			return l.countForgetting(ctx)
		}
		if err := l.forgetStored(search.Texts); err != nil {
			return err
		}
		target.From(l.model.engine, &l.window, &l.watcher)
		l.lookahead = nil
		l.progress.Forgotten++
		message := fmt.Sprintf("forgot a text, and %s for it", english.Plural(f.TrueLabels, "true label", ""))
		return errors.Join(l.checkpoint(ctx, state.Action), l.telemetry.Audit.Record("operation", access.Caller(ctx), message), l.store.Scrub())
	})
	return f, err
}

// countForgetting tells the daemons that are away of a text that the learner does not have, since their stored results may.
func (l *Learner) countForgetting(ctx context.Context) error {
	if l.publisher == Alone {
		return nil
	}
	l.progress.Forgotten++
	return l.checkpoint(ctx, state.Action)
}

// forgetStored removes texts from the true labels, and from the copy of a labelled file that is no longer named.
func (l *Learner) forgetStored(texts streams.Texts) error {
	hasText := func(label state.Label) bool { return texts.Has(label.Text) }
	changes := []state.Change{l.store.Delete(hasText)}
	rows, err := checkpoint.RowsNote(l.store).Get()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(rows, hasText) {
		return l.store.Apply(changes...)
	}
	rows = slices.DeleteFunc(rows, hasText)
	if err := l.store.Apply(append(changes, checkpoint.RowsNote(l.store).Set(rows))...); err != nil {
		return err
	}
	l.rows = recipe.RowsOf(l.config, rows)
	return l.setEdits(l.edits)
}

// hideLabel puts a stand-in for a deleted label's name into the edits, the checkpoints, the log and the history, and returns it.
func (l *Learner) hideLabel(ctx context.Context, label string) (standIn string, err error) {
	standIn = l.edits.StandIn()
	l.edits = l.edits.Clone()
	l.edits.Hide(label, standIn)
	l.model.edits = l.edits
	l.progress.Forgotten++
	if err := l.checkpoint(ctx, state.Action); err != nil {
		return "", err
	}
	if err := erasure.BuryLabel(l.store, label, standIn); err != nil {
		return "", err
	}
	return standIn, erasure.HideLabel(l.store, label, standIn, l.telemetry.Hide(label, standIn)...)
}
