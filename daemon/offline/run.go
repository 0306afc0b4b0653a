// Package offline runs a feed on files: classify, summary, eval, train and export.
package offline

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"labeltide/daemon/config"
	"labeltide/daemon/models"
	"labeltide/daemon/recipe"
	"labeltide/daemon/results"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/learn/method"
)

// A FileRun is a feed that runs on files.
type FileRun struct {
	Feed *config.Feed
	*models.Pool
	// Output is the format of the results: one of a file.Writer's, for records that come with their rows, or else JSON Lines.
	Output string
}

// withFeed returns a run of another feed on the same models.
func (r *FileRun) withFeed(feed *config.Feed) *FileRun { return &FileRun{Feed: feed, Pool: r.Pool} }

// start trains the first model, from the feed's labelled file and these rows.
func (r *FileRun) start(ctx context.Context, rows []record.Record) (*started, error) {
	labelled, err := recipe.ReadLabelled(ctx, r.Feed, r.Log)
	if err != nil {
		return nil, err
	}
	labelled = append(labelled, rows...)
	recipe.Respell(labelled)
	if err := cmp.Or(r.checkFirstRows(rows), recipe.CheckUnjoined(labelled, r.Feed.NamedLabels()), checkTargets(labelled)); err != nil {
		return nil, err
	}
	kit, err := r.Kit(ctx, r.Feed)
	if err != nil {
		return nil, err
	}
	origin, err := models.OpenOrigin(r.Feed)
	if err != nil {
		return nil, err
	}
	in := recipe.Ingredients{Feed: r.Feed, Settings: kit.Settings(), Rows: labelled}
	if origin != nil {
		in.Edits = origin.Edits
		in.Had = in.Edits.Meanings(&origin.Settings, &in.Edits)
	}
	run := &started{kit: kit, edits: in.Edits}
	run.plan, err = recipe.New(in)
	if err != nil {
		return nil, err
	}
	if r.Feed.Traits().WholeFile {
		run.plan.Steps = method.StepSettings{Buffer: cmp.Or(r.Feed.Buffer, math.MaxInt), Epochs: r.Feed.Epochs}
	}
	if origin != nil {
		err = r.startFrom(run, origin)
	} else {
		err = r.startAnew(run)
	}
	if err != nil {
		return nil, err
	}
	run.engine.Frozen = r.Feed.Frozen
	return run, nil
}

// started is a run's engine, with what it was made from.
type started struct {
	engine *learn.Engine
	kit    *models.Kit
	plan   *recipe.Recipe
	edits  recipe.Edits
}

func (r *FileRun) startAnew(run *started) (err error) {
	if err := r.checkTaught(run.plan); err != nil {
		return err
	}
	run.engine, err = run.kit.NewEngine(run.plan.Settings, 0)
	if err == nil {
		run.engine.Teach(run.plan.Examples)
	}
	return err
}

func (r *FileRun) startFrom(run *started, origin *models.Origin) (err error) {
	if len(run.plan.Examples) > 0 && !origin.CanLearn() {
		return fmt.Errorf("%s: %w", origin.Path, models.ErrCannotLearn)
	}
	run.plan.Examples = append(origin.ExamplesIn(run.plan), run.plan.Examples...)
	run.engine, err = run.kit.StartFrom(origin, models.Start{Recipe: run.plan, Edits: &run.edits, Truth: run.plan.Examples, Log: r.Log})
	return err
}

// checkTaught refuses a start that says too little of what the labels mean. A file brings no true labels later.
func (r *FileRun) checkTaught(plan *recipe.Recipe) error {
	untaught := plan.Untaught(plan.Examples)
	taught := len(plan.Labels) - len(untaught)
	switch {
	case r.Feed.Traits().TrainsModel && taught < 2:
		return fmt.Errorf("the method %s starts from examples of two labels or more: give them with --labelled", plan.Method)
	case taught == 0:
		return fmt.Errorf("nothing says what the labels %v mean: give examples with --labelled, or words with --seed-words", untaught)
	case untaught != nil:
		r.Log.Warn("these labels have no examples or seed words, so they will hardly be given", "labels", untaught)
	}
	return nil
}

// An answerFunc is given records with their predictions, and the snapshot that made those.
type answerFunc func(snapshot *learn.Snapshot, records []record.Record, batch []learn.Prediction)

// label answers the next records of a file, and learns from them. answered may be nil. A method that takes the whole file as
// one step has to be given all records at once.
func (r *FileRun) label(ctx context.Context, engine *learn.Engine, records []record.Record, answered answerFunc) ([]learn.Prediction, error) {
	batch := results.BatchOf(records)
	return batch, r.labelBatch(ctx, engine, records, batch, answered)
}

func (r *FileRun) labelBatch(ctx context.Context, engine *learn.Engine, records []record.Record, batch []learn.Prediction, answered answerFunc) error {
	if r.Feed.StepsBySpan() {
		if err := setTimes(batch, records); err != nil {
			return err
		}
	}
	if r.Feed.Traits().WholeFile && !engine.Frozen {
		engine.Learn(slices.Clone(batch))
		engine.EndStep()
		engine.Frozen = true
	}
	return engine.Label(ctx, batch, func(snapshot *learn.Snapshot, from, to int) {
		if answered != nil {
			answered(snapshot, records[from:to], batch[from:to])
		}
	})
}

// setTimes gives each prediction its record's own time.
func setTimes(batch []learn.Prediction, records []record.Record) error {
	for i := range records {
		t, err := record.ParseTime(records[i].Time)
		if err != nil && records[i].Err == nil {
			return fmt.Errorf("line %d: steps are spans of time, and %w", records[i].Line, err)
		}
		batch[i].Time = t.UnixNano()
	}
	return nil
}
