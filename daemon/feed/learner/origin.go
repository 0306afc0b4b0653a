package learner

import (
	"context"
	"time"

	"labeltide/daemon/modelfile"
	"labeltide/daemon/models"
	"labeltide/learn"
)

// hasNewOrigin reports whether the config names a model file that the feed has not taken up.
func (l *Learner) hasNewOrigin() bool { return l.origin != nil && l.origin.Digest != l.progress.Origin }

// takeOrigin puts the model of that file in place of the feed's. The feed's true labels stay, and so do its checkpoints.
func (l *Learner) takeOrigin(ctx context.Context) error {
	began := time.Now()
	o := l.origin
	if _, err := l.store.PutLabels(o.Labels()); err != nil {
		return err
	}
	edits := l.edits.Adopting(&o.Edits, l.saves.isNewFeed)
	wanted, err := l.recipeWith(&edits, edits.Meanings(&o.Settings, &edits))
	if err != nil {
		return err
	}
	l.edits = edits
	l.recipe = wanted
	truth, err := l.truth()
	if err != nil {
		return err
	}
	start := models.Start{Recipe: wanted, Edits: &edits, Truth: truth, FirstID: l.model.snapshotID(), Log: l.telemetry.Log}
	engine, err := l.kit.StartFrom(o, start)
	if err != nil {
		return err
	}
	if l.kit.Stopped() { // It may be only half trained.
		return context.Canceled
	}
	l.applyEdits(engine, wanted.Labels)
	l.progress.Origin = o.Digest
	l.serveNew(engine, true, began)
	if !l.saves.isNewFeed {
		l.telemetry.Event(ctx, learn.Event{
			Kind: "promotion", Message: "the model of the file " + o.Path + " has taken over",
			Details: map[string]any{"method": wanted.Method, "labels": wanted.Labels, "snapshot": l.model.snapshotID()},
		})
	}
	return nil
}

// ModelFile returns the model that serves.
func (l *Learner) ModelFile(ctx context.Context, withTexts bool) (file *modelfile.File, err error) {
	err = l.do(ctx, func(ctx context.Context) error {
		truth, err := l.truth()
		if err != nil {
			return err
		}
		made := models.Made{Settings: l.model.settings, Edits: l.edits, Truth: models.SavedLabels(truth, l.recipe.Labels)}
		return l.withEngineParts(ctx, l.model.engine.Save, func(parts map[string][]byte) (err error) {
			file, err = l.kit.Pack(made, parts, withTexts)
			return err
		})
	})
	return file, err
}
