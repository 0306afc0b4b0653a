// Package offline runs a feed on files: classify, eval and export, and their reports.
package offline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"labeltide/daemon/config"
	"labeltide/daemon/models"
	"labeltide/daemon/recipe"
	"labeltide/daemon/results"
	"labeltide/ingest/file"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/learn/method"
)

// A File can be read from its start, some more than once.
type File struct {
	Name string
	Read func(ctx context.Context, use func([]record.Record) error) error
}

// A FileRun is a feed that runs on files.
type FileRun struct {
	Feed *config.Feed
	*models.Pool
}

// start trains the first model, from the feed's labelled file and these rows.
func (r *FileRun) start(ctx context.Context, rows []record.Record) (*recipe.Recipe, *learn.Engine, error) {
	labelled, err := recipe.ReadLabelled(ctx, r.Feed)
	if err != nil {
		return nil, nil, err
	}
	kit, err := r.Kit(ctx, r.Feed)
	if err != nil {
		return nil, nil, err
	}
	recipe, err := recipe.New(recipe.Ingredients{Feed: r.Feed, Settings: kit.Settings(), Rows: append(labelled, rows...)})
	if err != nil {
		return nil, nil, err
	}
	if untaught := recipe.Untaught(recipe.Examples); r.Feed.Traits().TrainsModel && len(untaught) >= len(recipe.Labels)-1 {
		return nil, nil, fmt.Errorf("the method %s starts from examples of two labels or more: give them with --labelled", recipe.Method)
	} else if len(untaught) == len(recipe.Labels) {
		return nil, nil, fmt.Errorf("nothing says what the labels %v mean: give examples with --labelled, or words with --seed-words", untaught)
	} else if untaught != nil {
		r.Log.Warn("these labels have no examples or seed words, so they will hardly be given", "labels", untaught)
	}
	if r.Feed.Traits().WholeFile {
		recipe.Steps = method.StepSettings{Buffer: cmp.Or(r.Feed.Buffer, math.MaxInt), Epochs: r.Feed.Epochs}
	}
	engine, err := kit.NewEngine(recipe.Settings, 0)
	if err == nil {
		engine.Frozen = r.Feed.Frozen
		engine.Teach(recipe.Examples)
	}
	return recipe, engine, err
}

// Classify writes a result for each record of a file, in order, and learns as it goes. A record that cannot be read gets
// a result without a label, and an error at the end. Records that come with their rows are written as CSV.
func (r *FileRun) Classify(ctx context.Context, source File, out io.Writer) error {
	_, err := r.classify(ctx, source, out)
	return err
}

// ErrUnreadable comes after every record has its result.
var ErrUnreadable = errors.New("could not be read, and have no label")

// label answers the next records of a file, and learns from them. The method ast is given all of them at once.
func (r *FileRun) label(ctx context.Context, engine *learn.Engine, records []record.Record,
	answered func(snapshot *learn.Snapshot, records []record.Record, batch []learn.Prediction),
) ([]learn.Prediction, error) {
	batch := results.BatchOf(records)
	for i := 0; i < len(records) && r.Feed.StepsBySpan(); i++ {
		t, err := record.ParseTime(records[i].Time)
		if batch[i].Time = t.UnixNano(); err != nil && records[i].Err == nil {
			return nil, fmt.Errorf("line %d: steps are spans of time, and %w", records[i].Line, err)
		}
	}
	if r.Feed.Traits().WholeFile && !engine.Frozen {
		engine.Learn(slices.Clone(batch))
		engine.EndStep()
		engine.Frozen = true
	}
	return batch, engine.Label(ctx, batch, func(snapshot *learn.Snapshot, from, to int) {
		if answered != nil {
			answered(snapshot, records[from:to], batch[from:to])
		}
	})
}

// readAll returns a file's records.
func (f File) readAll(ctx context.Context) (all []record.Record, err error) {
	err = f.Read(ctx, func(records []record.Record) error {
		all = append(all, records...)
		return nil
	})
	return all, err
}

// InMemory returns a file of these records.
func InMemory(name string, records []record.Record) File {
	return File{name, func(_ context.Context, use func([]record.Record) error) error { return use(slices.Clone(records)) }}
}

func (r *FileRun) classify(ctx context.Context, source File, out io.Writer) (*learn.Engine, error) {
	if r.Feed.Traits().ReadsTrueLabels {
		return nil, errors.New("the method supervised reads the true labels of what it scores, so it is for eval only")
	}
	if r.Feed.Traits().WholeFile {
		records, err := source.readAll(ctx)
		if err != nil {
			return nil, err
		}
		source = InMemory(source.Name, records)
	}
	_, engine, err := r.start(ctx, nil)
	if err != nil {
		return nil, err
	}
	var (
		current           *results.Model
		lines             []byte
		count, unreadable int
		firstErr          error
		sheet             = file.NewSpreadsheet(out, addedColumns(r.Feed)...)
	)
	err = source.Read(ctx, func(records []record.Record) error {
		for i := range records {
			if count++; records[i].ID == "" {
				records[i].ID = strconv.Itoa(count)
			}
			if err := records[i].ErrorIn(source.Name); err != nil {
				if unreadable++; unreadable == 1 {
					firstErr = err
				}
			}
		}
		var writeErr error
		_, err := r.label(ctx, engine, records, func(snapshot *learn.Snapshot, records []record.Record, batch []learn.Prediction) {
			current = results.NewModel(r.Feed, snapshot, current)
			if writeErr != nil || len(records) == 0 {
				return
			} else if records[0].Row != nil {
				writeErr = addRows(sheet, r.Feed, current, records, batch)
			} else {
				lines = current.Append(lines[:0], records, batch)
				_, writeErr = out.Write(lines)
			}
		})
		for _, event := range engine.Events() {
			r.Log.Warn(event.Message, "event", event.Kind, "record", count)
		}
		return errors.Join(err, writeErr)
	})
	if err == nil && unreadable > 0 {
		err = fmt.Errorf("%d of %d records %w; the first: %w", unreadable, count, ErrUnreadable, firstErr)
	}
	return engine, err
}
