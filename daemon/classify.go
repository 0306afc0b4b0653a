package daemon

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
	"labeltide/ingest"
	"labeltide/learn"
	"labeltide/learn/method"
)

// A File can be read from its start, some more than once.
type File struct {
	Name string
	Read func(ctx context.Context, use func([]ingest.Record) error) error
}

// A FileRun is a feed that runs on files.
type FileRun struct {
	Feed *config.Feed
	*Workshop
}

// start trains the first model, from the feed's labelled file and these rows.
func (r *FileRun) start(ctx context.Context, rows []ingest.Record) (*recipe, *learn.Engine, error) {
	labelled, err := readLabelled(ctx, r.Feed)
	if err != nil {
		return nil, nil, err
	}
	kit, err := r.kit(ctx, r.Feed)
	if err != nil {
		return nil, nil, err
	}
	recipe, err := newRecipe(r.Feed, kit, append(labelled, rows...), nil, &edits{})
	if err != nil {
		return nil, nil, err
	}
	if untaught := recipe.Untaught(recipe.examples); r.Feed.TrainsModel() && len(untaught) >= len(recipe.Labels)-1 {
		return nil, nil, fmt.Errorf("the method %s starts from examples of two labels or more: give them with --labelled", recipe.Method)
	} else if len(untaught) == len(recipe.Labels) {
		return nil, nil, fmt.Errorf("nothing says what the labels %v mean: give examples with --labelled, or words with --seed-words", untaught)
	} else if untaught != nil {
		r.Log.Warn("these labels have no examples or seed words, so they will hardly be given", "labels", untaught)
	}
	if recipe.Method == method.AllAtOnce {
		recipe.Steps = method.StepSettings{Buffer: cmp.Or(r.Feed.Buffer, math.MaxInt), Epochs: r.Feed.Epochs}
	}
	engine, err := kit.newEngine(recipe.Settings, 0)
	if err == nil {
		engine.Frozen = r.Feed.Frozen
		engine.Teach(recipe.examples)
	}
	return recipe, engine, err
}

// Classify writes a result for each record of a file, in order, and learns as it goes. A record that cannot be read gets
// a result without a label, and an error at the end. Records that come with their rows are written as CSV.
func (r *FileRun) Classify(ctx context.Context, file File, out io.Writer) error {
	_, err := r.classify(ctx, file, out)
	return err
}

// ErrUnreadable comes after every record has its result.
var ErrUnreadable = errors.New("could not be read, and have no label")

func stepsBySpan(feed *config.Feed) bool {
	steps, _ := feed.Steps()
	return steps.Span > 0 && (feed.TrainsModel() || feed.Prompts())
}

// label answers the next records of a file, and learns from them. The method ast is given all of them at once.
func (r *FileRun) label(ctx context.Context, engine *learn.Engine, records []ingest.Record,
	answered func(snapshot *learn.Snapshot, records []ingest.Record, batch []learn.Prediction),
) ([]learn.Prediction, error) {
	batch := batchOf(records)
	for i := 0; i < len(records) && stepsBySpan(r.Feed); i++ {
		t, err := ingest.ParseTime(records[i].Time)
		if batch[i].Time = t.UnixNano(); err != nil && records[i].Err == nil {
			return nil, fmt.Errorf("line %d: steps are spans of time, and %w", records[i].Line, err)
		}
	}
	if r.Feed.Method == method.AllAtOnce && !engine.Frozen {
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
func (f File) readAll(ctx context.Context) (all []ingest.Record, err error) {
	err = f.Read(ctx, func(records []ingest.Record) error {
		all = append(all, records...)
		return nil
	})
	return all, err
}

func inMemory(name string, records []ingest.Record) File {
	return File{name, func(_ context.Context, use func([]ingest.Record) error) error { return use(slices.Clone(records)) }}
}

func (r *FileRun) classify(ctx context.Context, file File, out io.Writer) (*learn.Engine, error) {
	if r.Feed.Method == method.Supervised {
		return nil, errors.New("the method supervised reads the true labels of what it scores, so it is for eval only")
	}
	if r.Feed.Method == method.AllAtOnce {
		records, err := file.readAll(ctx)
		if err != nil {
			return nil, err
		}
		file = inMemory(file.Name, records)
	}
	_, engine, err := r.start(ctx, nil)
	if err != nil {
		return nil, err
	}
	var (
		current           *model
		lines             []byte
		count, unreadable int
		firstErr          error
		sheet             = ingest.NewSpreadsheet(out, addedColumns(r.Feed)...)
	)
	err = file.Read(ctx, func(records []ingest.Record) error {
		for i := range records {
			if count++; records[i].ID == "" {
				records[i].ID = strconv.Itoa(count)
			}
			if err := lineError(file.Name, &records[i]); err != nil {
				if unreadable++; unreadable == 1 {
					firstErr = err
				}
			}
		}
		var writeErr error
		_, err := r.label(ctx, engine, records, func(snapshot *learn.Snapshot, records []ingest.Record, batch []learn.Prediction) {
			if current = current.with(r.Feed, snapshot); writeErr != nil || len(records) == 0 {
				return
			} else if records[0].Row != nil {
				writeErr = current.addRows(sheet, records, batch)
			} else {
				lines = current.appendResults(lines[:0], records, batch)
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
