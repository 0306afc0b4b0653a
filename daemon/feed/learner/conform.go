package learner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/recipe"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/learn/method"
	"labeltide/learn/watch"
	"labeltide/state"
)

// A model is an engine, with what it was made from.
type model struct {
	engine   *learn.Engine // nil if the feed is new, or lacks the pretrained models that its checkpoint needs
	settings method.Settings
	edits    recipe.Edits   // under which its labels have their names
	taught   recipe.Digest  // of the recipe's examples, once it has had them and all stored labels
	lastID   uint64         // of its snapshot, while it has no engine
	checked  *recipe.Recipe // the last one that it was found to fit
}

func (m *model) snapshotID() uint64 {
	if m.engine == nil {
		return m.lastID
	}
	return m.engine.Snapshot().ID
}

// takeRows keeps a copy of the labelled file's rows, which stands in for the file at a start that does not name one.
func (l *Learner) takeRows(rows []record.Record) error {
	kept, err := checkpoint.RowsNote(l.store).Get()
	if len(l.config.Labelled) == 0 {
		l.rows = recipe.RowsOf(l.config, kept)
		if len(l.rows) > 0 {
			l.telemetry.Log.Warn("no labelled file is named, so the rows of the last one stay in force: to drop them, name /dev/null", "rows", len(l.rows))
		}
		return err
	}
	l.rows = rows
	copied := make([]state.Label, len(rows))
	for i := range rows {
		copied[i] = recipe.LabelOf(&rows[i])
	}
	if !slices.EqualFunc(copied, kept, state.Label.Equal) {
		if err := l.store.Apply(checkpoint.RowsNote(l.store).Set(copied)); err != nil {
			l.telemetry.Log.Warn("no copy of the labelled file was stored", "cause", err)
		}
	}
	return nil
}

func (l *Learner) recipeFor(edits *recipe.Edits) (*recipe.Recipe, error) {
	return l.recipeWith(edits, edits.Meanings(&l.model.settings, &l.model.edits))
}

func (l *Learner) recipeWith(edits *recipe.Edits, had recipe.Meanings) (*recipe.Recipe, error) {
	return recipe.New(recipe.Ingredients{
		Feed:     l.config,
		Settings: l.kit.Settings(),
		Rows:     l.rows,
		HeldOut:  l.heldOut,
		Edits:    *edits,
		Had:      had,
	})
}

// setEdits changes what is asked for. conform then makes it so.
func (l *Learner) setEdits(edits recipe.Edits) error {
	wanted, err := l.recipeFor(&edits)
	if err == nil {
		l.edits = edits
		l.recipe = wanted
	}
	return err
}

// applyEdits lays the pins, bans and freezing over an engine.
func (l *Learner) applyEdits(engine *learn.Engine, labels []string) {
	engine.SetRules(l.edits.RulesFor(labels))
	engine.Frozen = l.config.Frozen || l.edits.Frozen
}

// conform brings the model in line with the recipe. What true labels have changed waits while the feed is frozen.
func (l *Learner) conform(ctx context.Context) error {
	if l.hasNewOrigin() {
		return l.takeOrigin(ctx)
	}
	if l.model.engine == nil || l.model.checked != l.recipe && l.isOutdated() {
		return l.remake(ctx)
	}
	if l.model.engine.Frozen {
		return nil
	}
	l.model.checked = l.recipe
	if l.model.taught == l.recipe.ExamplesDigest {
		return nil
	}
	began := time.Now()
	truth, err := l.truth()
	if err != nil {
		return err
	}
	l.model.engine.Reteach(truth)
	if !l.kit.Stopped() { // Otherwise it may be only half taught.
		l.model.taught = l.recipe.ExamplesDigest
	}
	l.trained(began)
	return nil
}

func (l *Learner) isOutdated() bool {
	wanted := l.recipe.Settings
	if l.model.engine.Frozen {
		wanted.Labels = slices.DeleteFunc(slices.Clone(wanted.Labels), func(label string) bool {
			return slices.Contains(l.edits.Added, label) && !slices.Contains(l.model.settings.Labels, label)
		})
	}
	return l.isRelabelling() || method.ModelsDiffer(&l.model.settings, &wanted)
}

// isRelabelling reports whether the model has yet to follow a rename, merge or deletion.
func (l *Learner) isRelabelling() bool { return len(l.edits.Relabels) > len(l.model.edits.Relabels) }

// An ancestor is a saved model that a new one can inherit from.
type ancestor struct {
	header checkpoint.Header
	parts  map[string][]byte
}

// remake makes the model that the recipe asks for, with all that the feed has learned. The old snapshot serves until it is done.
func (l *Learner) remake(ctx context.Context) error {
	from, err := l.bestAncestor()
	if err != nil {
		return err
	}
	return l.replaceModel(ctx, from)
}

// bestAncestor is the present model, unless a checkpoint knows more of the wanted labels or is of the wanted method. So a slip
// in the config is undone by mending the config. A new feed has none.
func (l *Learner) bestAncestor() (*ancestor, error) {
	present := checkpoint.Header{Settings: l.model.settings, Edits: l.model.edits}
	best := l.likeness(&present)
	var chosen *checkpoint.Kept
	for _, kept := range checkpoint.List(l.store) {
		likeness := l.likeness(&kept.Header)
		standsIn := l.model.engine == nil && chosen == nil
		if standsIn || likeness > best && !l.rollbacks.HasUndone(&kept.Header) {
			chosen = &kept
			best = likeness
		}
	}
	if chosen != nil {
		parts, err := l.store.Load(chosen.Manifest)
		if err == nil {
			return &ancestor{chosen.Header, parts}, nil
		}
		l.telemetry.Log.Warn("nothing is carried over from a checkpoint that is damaged", "cause", err)
	}
	if l.model.engine == nil {
		return nil, nil //nolint:nilnil // there is nothing to inherit
	}
	parts, err := l.model.engine.Save()
	present.Progress = l.progress
	return &ancestor{present, parts}, err
}

// likeness counts the wanted labels that a model knows, and its method as half of them.
func (l *Learner) likeness(h *checkpoint.Header) int {
	known := map[int]bool{}
	for _, class := range l.classesOf(h) {
		known[class] = true
	}
	delete(known, learn.NoClass)
	if h.Settings.Method == l.recipe.Method {
		return 2 * len(known)
	}
	return len(known)
}

// classesOf returns the recipe's class for each of a saved model's, or learn.NoClass.
func (l *Learner) classesOf(h *checkpoint.Header) []int {
	classes := make([]int, len(h.Settings.Labels))
	for old, label := range h.Settings.Labels {
		class, known := l.recipe.Set.Class(l.edits.Follow(label, &h.Edits))
		if !known {
			class = learn.NoClass
		}
		classes[old] = class
	}
	return classes
}

// replaceModel makes the recipe's model from an ancestor, or with nil from the true labels alone.
func (l *Learner) replaceModel(ctx context.Context, from *ancestor) error {
	began := time.Now()
	truth, err := l.truth()
	if err != nil {
		return err
	}
	engine, err := l.kit.NewEngine(l.recipe.Settings, l.model.snapshotID())
	if err != nil {
		return err
	}
	if from == nil {
		engine.Teach(truth)
		l.applyEdits(engine, l.recipe.Labels)
	} else {
		l.applyEdits(engine, l.recipe.Labels)
		if err := method.Inherit(engine, from.header.Settings, from.parts, l.classesOf(&from.header), truth); err != nil {
			return err
		}
		l.age(engine, from.header.Progress.Aged)
	}
	if l.kit.Stopped() { // It may be only half trained.
		return context.Canceled
	}

	l.serveNew(engine, from == nil, began)
	if !l.saves.isNewFeed {
		l.announce(ctx, from != nil, len(truth))
	}
	return nil
}

// serveNew takes an engine that was made from the recipe. One that is unrelated has not inherited from the feed's.
func (l *Learner) serveNew(engine *learn.Engine, isUnrelated bool, began time.Time) {
	if !slices.Equal(l.model.settings.Labels, l.recipe.Labels) || isUnrelated {
		l.watcher.Surge = watch.Surge{}
		l.watcher.Asker.Best = nil
	}
	l.model = model{engine: engine, settings: l.recipe.Settings, edits: l.edits, taught: l.recipe.ExamplesDigest}
	l.trained(began)
}

func (l *Learner) announce(ctx context.Context, inherited bool, trueLabels int) {
	message := fmt.Sprintf("a new model, trained on %d true labels, has taken over", trueLabels)
	if inherited {
		message += ", with what the feed had learned"
	}
	l.telemetry.Event(ctx, learn.Event{
		Kind:    "promotion",
		Message: message,
		Details: map[string]any{"method": l.recipe.Method, "labels": l.recipe.Labels, "snapshot": l.model.snapshotID()},
	})
}
