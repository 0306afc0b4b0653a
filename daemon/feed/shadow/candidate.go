package shadow

import (
	"cmp"
	"context"
	"log/slog"
	"reflect"
	"slices"

	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/feed/erasure"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/feed/succession"
	"labeltide/daemon/models"
	"labeltide/daemon/recipe"
	"labeltide/daemon/results"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/learn/method"
	"labeltide/state"
)

// A candidate is the shadow's model. It belongs to the shadow's goroutine.
type candidate struct {
	feed    Feed
	trial   Trial
	kit     *models.Kit
	file    *models.Origin // the model file that it has come from, unless that is the feed's
	heldOut recipe.HeldOut

	engine  *learn.Engine
	recipe  *recipe.Recipe
	edits   recipe.Edits // the feed's, and its file's
	answers *results.Model

	// How far it has followed the feed.
	followed   recipe.Edits
	aged       int64
	taughtUpTo int64 // the time of the last stored label that it has learned
	isBehind   bool  // on true labels, which it must take from the state file
	// known has the texts whose labels either model has from a file.
	known map[state.TextID]bool
}

// newCandidate makes what a reload with the candidate's settings would: its own model file if it has one, and otherwise a model
// that takes over what it can from the feed's newest checkpoint. Either is taught the feed's true labels.
func newCandidate(ctx context.Context, feed Feed, trial Trial) (*candidate, error) {
	c := &candidate{feed: feed, trial: trial, kit: new(*trial.Kit), heldOut: recipe.NewHeldOut(trial.HeldOut), known: map[state.TextID]bool{}}
	c.kit.Stop = ctx.Done()
	newest, err := checkpoint.LoadNewest(feed.Store)
	if err != nil {
		return nil, err
	}
	feedsRows, err := checkpoint.RowsNote(feed.Store).Get()
	if err != nil {
		return nil, err
	}
	if len(trial.Config.Labelled) == 0 {
		c.trial.Rows = recipe.RowsOf(trial.Config, feedsRows)
	}
	c.noteKnown(feedsRows)
	h := &newest.Header
	c.aged = h.Progress.Aged
	c.setEdits(h.Edits)
	c.kit.KeepHeadOff(&h.Settings)
	from := models.OriginOf(h.Settings, newest.Parts)
	if trial.Origin != nil && trial.Origin.Digest != h.Progress.Origin {
		c.file = trial.Origin
		c.setEdits(h.Edits)
		from = c.file
	}
	if c.recipe, err = c.recipeFor(c.edits.Meanings(&from.Settings, &c.edits)); err != nil {
		return nil, err
	}
	return c, c.makeFrom(from)
}

func (c *candidate) noteKnown(feedsRows []state.Label) {
	note := func(text, target string) { c.known[state.IdentifyText(text, target)] = true }
	for _, row := range slices.Concat(c.trial.Rows, recipe.RowsOf(c.feed.Config, feedsRows)) {
		if !c.heldOut.Has(row.Text, row.Target) {
			note(row.Text, row.Target)
		}
	}
	if c.trial.Origin != nil { // It may have been trained on texts that are held out here.
		for _, label := range c.trial.Origin.Truth {
			note(label.Text, label.Target)
		}
	}
}

// heldOutLabels returns those that neither model has been taught, under today's names.
func (c *candidate) heldOutLabels() (labels []state.Label) {
	present := func(name string) string { return cmp.Or(c.edits.NameIn(c.recipe.Set, name), c.edits.Current(name)) }
	for i := range c.trial.HeldOut {
		label, isKept := recipe.LabelOf(&c.trial.HeldOut[i]).Renamed(present)
		if isKept && !c.known[state.IdentifyText(label.Text, label.Target)] {
			labels = append(labels, label)
		}
	}
	return labels
}

func (c *candidate) setEdits(feeds recipe.Edits) {
	c.followed = feeds
	c.edits = feeds
	if c.file != nil {
		c.edits = feeds.Adopting(&c.file.Edits, false)
	}
}

func (c *candidate) recipeFor(had recipe.Meanings) (*recipe.Recipe, error) {
	return recipe.New(recipe.Ingredients{
		Feed: c.trial.Config, Settings: c.kit.Settings(), Rows: c.trial.Rows, HeldOut: c.heldOut, Edits: c.edits, Had: had,
	})
}

// makeFrom replaces the engine with the recipe's.
func (c *candidate) makeFrom(from *models.Origin) error {
	truth, err := c.readTruth()
	if err != nil {
		return err
	}
	if isSameModel := from != c.file && from.Rename == nil && !method.ModelsDiffer(&from.Settings, &c.recipe.Settings); isSameModel {
		truth = nil // Like the feed's, it is taught them unless it is frozen.
		c.isBehind = true
	}
	start := models.Start{Recipe: c.recipe, Edits: &c.edits, Truth: truth, Log: slog.New(slog.DiscardHandler)}
	if c.engine, err = c.kit.StartFrom(from, start); err != nil {
		return err
	}
	c.engine.Frozen = c.isFrozen()
	if c.kit.Stopped() { // It may be only half trained.
		return context.Canceled
	}
	return nil
}

func (c *candidate) isFrozen() bool { return c.trial.Config.Frozen || c.edits.Frozen }

// readTruth returns all the true labels, oldest first, for the engine to be taught.
func (c *candidate) readTruth() ([]learn.Example, error) {
	stored, err := c.feed.Store.Labels()
	if err != nil {
		return nil, err
	}
	truth := slices.Clone(c.recipe.Examples)
	if c.file != nil {
		truth = append(truth, c.file.ExamplesIn(c.recipe)...)
	}
	if len(stored) > 0 {
		c.taughtUpTo = stored[len(stored)-1].Time
	}
	c.isBehind = false
	return append(truth, c.recipe.ExamplesOf(stored, &c.edits)...), nil
}

// hasLearned reports whether a model already knows the label of a text.
func (c *candidate) hasLearned(label state.Label) bool {
	return c.known[state.IdentifyText(label.Text, label.Target)] || label.Time <= c.taughtUpTo
}

// follow takes up the feed's edits, ages texts when the feed has, and learns the true labels that it has missed.
func (c *candidate) follow(serving *handoff.Snapshot) error {
	if !reflect.DeepEqual(&serving.Edits, &c.followed) {
		if err := c.followEdits(serving.Edits); err != nil {
			return err
		}
	}
	if serving.Progress.Aged > c.aged {
		c.engine.AgeBy((serving.Progress.Aged - c.aged) / int64(c.trial.Config.AgePeriod()))
		c.aged = serving.Progress.Aged
	}
	if !c.isBehind || c.engine.Frozen {
		return nil
	}
	truth, err := c.readTruth()
	if err == nil {
		c.engine.Reteach(truth)
	}
	return err
}

func (c *candidate) followEdits(feeds recipe.Edits) (err error) {
	before := c.edits
	settings := c.recipe.Settings
	c.setEdits(feeds)
	if c.recipe, err = c.recipeFor(c.edits.Meanings(&settings, &before)); err != nil {
		return err
	}
	if len(c.edits.Relabels) == len(before.Relabels) && !method.ModelsDiffer(&settings, &c.recipe.Settings) {
		c.engine.SetRules(c.edits.RulesFor(c.recipe.Labels))
		c.engine.Frozen = c.isFrozen()
		return nil
	}
	parts, err := c.engine.Save()
	if err != nil {
		return err
	}
	from := models.OriginOf(settings, parts)
	from.Rename = func(label string) string { return c.edits.Follow(label, &before) }
	return c.makeFrom(from)
}

// model is the candidate as it would answer now.
func (c *candidate) model() *results.Model { return c.modelOf(c.engine.Snapshot()) }

func (c *candidate) modelOf(snapshot *learn.Snapshot) *results.Model {
	c.answers = results.NewModel(c.trial.Config, snapshot, c.answers)
	return c.answers
}

// label answers records, and then learns from them.
func (c *candidate) label(ctx context.Context, inputs []learn.Input, answered func(i int, model *results.Model, p *learn.Prediction)) error {
	batch := make([]learn.Prediction, len(inputs))
	for i := range inputs {
		batch[i].Input = inputs[i]
	}
	err := c.engine.Label(ctx, batch, func(snapshot *learn.Snapshot, from, to int) {
		for i := from; i < to; i++ {
			answered(i, c.modelOf(snapshot), &batch[i])
		}
	})
	c.engine.Events() // They are not the feed's.
	return err
}

// teach passes over the labels that the candidate has read from the state file.
func (c *candidate) teach(labels []state.Label) {
	labels = slices.DeleteFunc(labels, func(label state.Label) bool { return label.Time <= c.taughtUpTo })
	switch {
	case len(labels) == 0:
	case c.engine.Frozen:
		c.isBehind = true
	default:
		c.engine.Teach(c.recipe.ExamplesOf(labels, &c.edits))
		c.taughtUpTo = labels[len(labels)-1].Time
	}
}

// forget also keeps a text from being taught again out of what was read from files.
func (c *candidate) forget(target *erasure.Target) {
	target.FromEngine(c.engine)
	c.trial.Rows = slices.DeleteFunc(c.trial.Rows, func(row record.Record) bool { return target.Is(row.Text) })
	c.recipe.Examples = slices.DeleteFunc(c.recipe.Examples, func(e learn.Example) bool { return target.Is(e.Text) })
	if c.file != nil {
		c.file = new(*c.file)
		c.file.Truth = slices.DeleteFunc(slices.Clone(c.file.Truth), func(l models.SavedLabel) bool { return target.Is(l.Text) })
	}
}

func (c *candidate) save() (*succession.Candidate, error) {
	parts, err := c.engine.Save()
	saved := &succession.Candidate{
		Config:     c.trial.Config,
		Settings:   c.recipe.Settings,
		Parts:      parts,
		Origin:     c.file,
		TaughtUpTo: c.taughtUpTo,
		Aged:       c.aged,
		Relabels:   len(c.followed.Relabels),
	}
	if !c.isBehind {
		saved.Examples = c.recipe.ExamplesDigest
	}
	return saved, err
}
