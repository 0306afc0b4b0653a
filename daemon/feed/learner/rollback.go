package learner

import (
	"context"
	"errors"
	"slices"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/feed/checkpoint"
	"labeltide/learn/method"
	"labeltide/state"
)

// Rollback restores a model, never a cursor, and teaches it the true labels that have come since.
func (l *Learner) Rollback(ctx context.Context, r wire.Rollback) (done wire.Done, err error) {
	err = l.do(ctx, func(ctx context.Context) error {
		done.Message, err = l.rollback(ctx, r)
		return err
	})
	return done, err
}

func (l *Learner) rollback(ctx context.Context, r wire.Rollback) (string, error) {
	target, err := l.chooseTarget(r)
	if err != nil {
		return "", err
	}
	if err := l.keepReplacedModel(ctx); err != nil {
		return "", err
	}
	var before checkpoint.Header
	message := "rolled back to the true labels alone"
	if target == nil {
		err = l.replaceModel(ctx, nil)
	} else {
		before = target.Header
		message = "rolled back to " + target.Name()
		err = l.restore(ctx, &ancestor{target.Header, target.Parts})
	}
	if err != nil {
		return "", err
	}
	if target != nil {
		l.progress.Promotion.Time = before.Progress.Promotion.Time
	}
	l.rollbacks = checkpoint.RolledBack(&before, l.progress.Records)
	if r.Freeze {
		l.edits.Frozen = true
		l.model.engine.Frozen = true
	}
	l.publish()
	l.telemetry.OperatorRollback(ctx, message)
	return message, l.checkpoint(ctx, state.Action)
}

// keepReplacedModel lets a rollback be undone in turn.
func (l *Learner) keepReplacedModel(ctx context.Context) error {
	if l.rollbacks.IsRepeat(l.progress.Records) {
		return l.checkpoint(ctx, state.Interim)
	}
	if err := l.checkpoint(ctx, state.Origin); err != nil {
		return err
	}
	// If the model had learned nothing since its last checkpoint, the newest is of a kind that would soon be pushed out.
	return checkpoint.KeepAsReplaced(l.store)
}

// chooseTarget loads the checkpoint that is asked for, or returns nil for none at all.
func (l *Learner) chooseTarget(r wire.Rollback) (*checkpoint.Saved, error) {
	if r.Start {
		return nil, nil //nolint:nilnil // the start is no checkpoint
	}
	kept := checkpoint.List(l.store)
	i := slices.IndexFunc(kept, func(c checkpoint.Kept) bool { return c.Manifest.ID == r.To })
	if r.To == 0 {
		i = l.rollbacks.NextBack(kept, l.progress.Records, l.model.snapshotID())
		// A promotion is a step back of its own, also if the feed has learned nothing since.
		if replaced := l.progress.Promotion.Replaced(kept, &l.rollbacks); replaced >= 0 && (i < 0 || replaced < i) {
			i = replaced
		}
	}
	if i < 0 {
		return nil, errors.New("there is no such earlier checkpoint: see --list, or use --start")
	}
	theirs := &kept[i].Header.Progress.Promotion
	if theirs.Time != l.progress.Promotion.Time && !theirs.Changes.Equal(l.config.Promoted) {
		return nil, &checkpoint.OtherSettingsError{ID: kept[i].Manifest.ID}
	}
	return kept[i].Load(l.store)
}

// restore takes a saved model back as it was if it still fits the recipe, and otherwise makes one from it.
func (l *Learner) restore(ctx context.Context, from *ancestor) error {
	h := &from.header
	fits := len(h.Edits.Relabels) == len(l.edits.Relabels) &&
		!method.ModelsDiffer(&h.Settings, &l.model.settings) && !method.ModelsDiffer(&h.Settings, &l.recipe.Settings)
	if !fits {
		return l.replaceModel(ctx, from)
	}
	truth, err := l.truth()
	if err != nil {
		return err
	}
	missed, err := l.storedSince(h.Progress.Labels.Time)
	if err != nil {
		return err
	}
	engine := l.model.engine
	if err := engine.Rewind(from.parts); err != nil {
		return err
	}
	l.age(engine, h.Progress.Aged)
	if l.taughtAt(h) == l.recipe.ExamplesDigest {
		engine.Teach(missed)
	} else {
		engine.Reteach(truth)
	}
	l.model.taught = l.recipe.ExamplesDigest
	return nil
}
