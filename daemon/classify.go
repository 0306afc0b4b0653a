package daemon

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strconv"

	"labeltide/daemon/config"
	"labeltide/ingest"
	"labeltide/kernels"
	"labeltide/learn"
)

// A File can be read from its start, some more than once.
type File struct {
	Name string
	Read func(ctx context.Context, use func([]ingest.Record) error) error
}

// A FileRun is a feed that runs on files.
type FileRun struct {
	Feed   *config.Feed
	Device kernels.Device
	Log    *slog.Logger
}

// start trains the first model, from the feed's labelled file and these rows.
func (r *FileRun) start(ctx context.Context, rows []ingest.Record) (*recipe, *learn.Engine, error) {
	labelled, err := readLabelled(ctx, r.Feed)
	if err != nil {
		return nil, nil, err
	}
	recipe, err := newRecipe(r.Feed, append(labelled, rows...), nil, &edits{})
	if err != nil {
		return nil, nil, err
	}
	if untaught := recipe.Untaught(recipe.examples); len(untaught) == len(recipe.Labels) {
		return nil, nil, fmt.Errorf("nothing says what the labels %v mean: give examples with --labelled, or words with --seed-words", untaught)
	} else if untaught != nil {
		r.Log.Warn("these labels have no examples or seed words, so they will hardly be given", "labels", untaught)
	}
	engine, err := newEngine(recipe.Settings, r.Device, 0)
	if err == nil {
		engine.Frozen = r.Feed.Frozen
		engine.Teach(recipe.examples)
	}
	return recipe, engine, err
}

// Classify writes a result for each record of a file, in order, and learns as it goes. A record that cannot be read gets
// a result without a label, and an error at the end.
func (r *FileRun) Classify(ctx context.Context, file File, out io.Writer) error {
	_, engine, err := r.start(ctx, nil)
	if err != nil {
		return err
	}
	var (
		current           *model
		lines             []byte
		count, unreadable int
		firstErr          error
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
		batch := batchOf(records)
		lines = lines[:0]
		write := func(snapshot *learn.Snapshot, from, to int) {
			current = current.with(r.Feed, snapshot)
			lines = current.appendResults(lines, records[from:to], batch[from:to])
		}
		if engine.Frozen {
			engine.Snapshot().Fill(batch)
			write(engine.Snapshot(), 0, len(batch))
		} else {
			engine.LearnEach(batch, write)
		}
		for _, event := range engine.Events() {
			r.Log.Warn(event.Message, "event", event.Kind, "record", count)
		}
		_, err := out.Write(lines)
		return err
	})
	if err == nil && unreadable > 0 {
		err = fmt.Errorf("%d of %d records could not be read, and have no label; the first: %w", unreadable, count, firstErr)
	}
	return err
}
