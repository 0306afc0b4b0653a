package lookback

import (
	"context"
	"errors"
	"slices"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/archive"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/recipe"
	"labeltide/state"
)

// The learner counts each text that it forgets, and each name of a label that it hides. Its model carries that count to the
// other daemons, who were told of a text beforehand. One that was not cannot know the text, and deletes all its stored results.

// forgotten counts the forgettings that a daemon has carried out.
type forgotten struct {
	Texts  uint64 `cbor:"Texts"`
	Labels uint64 `cbor:"Labels"`
}

func forgottenBy(model *handoff.Snapshot) forgotten {
	labels := min(model.Progress.Forgotten, uint64(recipe.CountHidden(model.Relabels)))
	return forgotten{Texts: model.Progress.Forgotten - labels, Labels: labels}
}

func forgottenNote(store *state.Feed) state.Note[forgotten] {
	return state.Note[forgotten]{Feed: store, Name: "results forgotten"}
}

// An erasure has every daemon forget some texts.
type erasure struct {
	Texts  streams.Texts
	Before uint64 // the forgettings of texts before this one
}

// TextsOf returns those of the stored results with an id.
func (l *Lookback) TextsOf(ctx context.Context, id string) (texts streams.Texts, err error) {
	const most = 1000
	picked, err := l.View().Pick(ctx, &archive.Pick{Query: wire.Query{IDs: []string{id}}, Count: most})
	if err != nil {
		return nil, err
	}
	for _, hit := range picked.Hits {
		texts = texts.With(hit.Result.Text)
	}
	return texts, nil
}

// Erase has every daemon forget some texts, before the learner does. It returns how many results had them.
func (l *Lookback) Erase(ctx context.Context, texts streams.Texts) (erased int, err error) {
	const patience = 2 * time.Minute
	e := &erasure{Texts: texts, Before: forgottenBy(l.options.Link.Snapshot.Load()).Texts}
	answers, missing, err := l.ask(ctx, &question{Erase: e}, patience)
	if len(missing) > 0 {
		l.options.Telemetry.Log.Warn("daemons have missed a forgetting, and will delete all their stored results", "daemons", missing)
	}
	for _, a := range answers {
		erased += a.Erased
	}
	return erased, err
}

// Erasures counts the times that texts have been removed from the stored results in this run.
func (l *Lookback) Erasures() uint64 { return l.erasures.Load() }

func (l *Lookback) eraseHere(e *erasure) (erased int, err error) {
	defer l.erasures.Add(1)
	l.forgetting.Lock()
	defer l.forgetting.Unlock()
	if l.archive != nil {
		erased, err = l.archive.Erase(archive.Unwanted{Text: e.Texts.Has, InFields: e.Texts.AnyIn})
	}
	if err == nil && l.forgotten.Texts >= e.Before {
		err = l.setForgotten(forgotten{Texts: e.Before + 1, Labels: l.forgotten.Labels})
	}
	return erased, err
}

// setForgotten is called with the lock held.
func (l *Lookback) setForgotten(counts forgotten) error {
	if counts == l.forgotten {
		return nil
	}
	err := l.options.Store.Apply(forgottenNote(l.options.Store).Set(counts))
	if err == nil {
		l.forgotten = counts
	}
	return err
}

// CatchUp carries out what the learner has forgotten, and this daemon has not.
func (l *Lookback) CatchUp() error {
	model := l.options.Link.Snapshot.Load()
	if l.caughtUp.Load() == model.Progress.Forgotten {
		return nil
	}
	l.forgetting.Lock()
	defer l.forgetting.Unlock()
	defer l.erasures.Add(1)
	due := forgottenBy(model)
	if due.Texts > l.forgotten.Texts && l.archive != nil && l.isShared.Load() {
		if first, _ := l.tally.Extent(); !first.IsZero() {
			l.options.Telemetry.Log.Warn("a text was forgotten while this daemon was away, so its stored results are deleted")
		}
		if err := l.archive.Clear(); err != nil {
			return err
		}
	}
	if due.Labels > l.forgotten.Labels {
		if err := l.eraseHiddenLabels(model); err != nil {
			return err
		}
	}
	if err := l.setForgotten(forgotten{Texts: max(due.Texts, l.forgotten.Texts), Labels: due.Labels}); err != nil {
		return err
	}
	l.caughtUp.Store(model.Progress.Forgotten)
	return nil
}

// eraseHiddenLabels removes every name that a model no longer knows of.
func (l *Lookback) eraseHiddenLabels(model *handoff.Snapshot) error {
	isHidden := func(label string) bool {
		wasRenamed := slices.ContainsFunc(model.Relabels, func(r recipe.Relabel) bool { return r.From == label })
		return label != "" && !wasRenamed && !slices.Contains(model.Labels, label)
	}
	l.followServing()
	err := l.tally.Erase(isHidden)
	if l.archive != nil {
		_, archiveErr := l.archive.Erase(archive.Unwanted{Label: isHidden})
		err = errors.Join(err, archiveErr)
	}
	return err
}
