package learner

import (
	"context"
	"errors"
	"time"

	"labeltide/daemon/feed/checkpoint"
	"labeltide/learn"
	"labeltide/state"
)

// hasExpired reports whether a message that was stored at a time should leave the label window and its stream.
func (l *Learner) hasExpired(stored int64) bool {
	return time.Since(time.Unix(0, stored)) > (learn.Ages-1)*l.config.AgePeriod()
}

// age brings an engine that was last aged at a time up to date.
func (l *Learner) age(engine *learn.Engine, from int64) {
	engine.AgeBy((l.progress.Aged - from) / int64(l.config.AgePeriod()))
}

// ageIfDue holds a feed to keep_texts, also while nothing comes.
func (l *Learner) ageIfDue(ctx context.Context) {
	period := l.config.AgePeriod()
	last := l.progress.Aged
	if elapsed := time.Since(time.Unix(0, last)); elapsed >= period && l.suspects.broken == nil {
		began := time.Now()
		l.progress.Aged += int64(elapsed.Truncate(period))
		l.age(l.model.engine, last)
		l.watcher.Forget()
		l.window.DropWhile(func(place *checkpoint.Place) bool { return l.hasExpired(place.Time) })
		l.lookahead = nil
		l.saves.hasAgedTexts = true
		l.trained(began)
	}
	if l.saves.hasAgedTexts && time.Since(l.saves.lastTry) > min(time.Second, period/4) {
		err := l.checkpoint(ctx, state.Routine)
		if err == nil {
			err = errors.Join(l.dropAged(false), l.purge(ctx))
		}
		l.telemetry.Health.Report("erasing", err)
		l.saves.hasAgedTexts = err != nil
	}
}

// dropAged removes the checkpoints that have aged, or all but the newest.
func (l *Learner) dropAged(all bool) error {
	hasAged := func(m *state.Manifest) bool { return all || time.Since(time.Unix(0, m.Time)) > l.config.AgePeriod() }
	if err := l.store.Drop(hasAged); err != nil {
		return err
	}
	return l.store.Scrub()
}
