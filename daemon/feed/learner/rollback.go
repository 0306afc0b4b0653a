package learner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/feed/checkpoint"
	"labeltide/learn"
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
		before = target.header
		message = "rolled back to " + target.name
		err = l.restore(ctx, &target.ancestor)
	}
	if err != nil {
		return "", err
	}
	l.rollbacks = checkpoint.RolledBack(&before, l.progress.Records)
	if r.Freeze {
		l.edits.Frozen = true
		l.model.engine.Frozen = true
	}
	l.publish()
	l.telemetry.Event(ctx, learn.Event{Kind: "rollback", Message: message, Details: map[string]any{"by": "operator"}})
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
	kept := checkpoint.List(l.store)
	if len(kept) == 0 || kept[0].Manifest.Kind == state.Origin {
		return nil
	}
	kept[0].Manifest.Kind = state.Origin
	return l.store.Apply(l.store.PutManifest(kept[0].Manifest))
}

type target struct {
	ancestor
	name string
}

// chooseTarget loads the checkpoint that is asked for, or returns nil for none at all.
func (l *Learner) chooseTarget(r wire.Rollback) (*target, error) {
	if r.Start {
		return nil, nil //nolint:nilnil // the start is no checkpoint
	}
	kept := checkpoint.List(l.store)
	i := slices.IndexFunc(kept, func(c checkpoint.Kept) bool { return c.Manifest.ID == r.To })
	if r.To == 0 {
		i = l.rollbacks.NextBack(kept, l.progress.Records, l.model.snapshotID())
	}
	if i < 0 {
		return nil, errors.New("there is no such earlier checkpoint: see --list, or use --start")
	}
	manifest := kept[i].Manifest
	parts, err := l.store.Load(manifest)
	name := fmt.Sprintf("checkpoint %d, of %s", manifest.ID, time.Unix(0, manifest.Time).UTC().Format(time.RFC3339))
	return &target{ancestor{kept[i].Header, parts}, name}, err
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
