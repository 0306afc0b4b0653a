package offline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"strconv"
	"strings"

	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/learn/language"
)

// ErrUnreadable comes after every record has its result.
var ErrUnreadable = errors.New("could not be read, and have no label")

// Classify writes a result for each record of a file, in order, and learns as it goes. A record that cannot be read gets
// a result without a label, and an error at the end.
func (r *FileRun) Classify(ctx context.Context, source File, out io.Writer) error {
	_, err := r.classify(ctx, source, out)
	return err
}

// classify also returns the engine, with what it has learned.
func (r *FileRun) classify(ctx context.Context, source File, out io.Writer) (*started, error) {
	return r.answerFile(ctx, source, &classifier{resultWriter: newResultWriter(r.Feed, out, r.Output), log: r.Log})
}

// A receiver takes a file's results, a batch at a time.
type receiver interface {
	// prepare may add to the texts of a batch before they are predicted.
	prepare(batch []learn.Prediction, records []record.Record) error
	// write is an answerFunc.
	write(snapshot *learn.Snapshot, records []record.Record, batch []learn.Prediction)
	// learned follows once the engine has, with its events and the number of records so far.
	learned(batch []learn.Prediction, events []learn.Event) error
	close() error
}

// A classifier is the receiver that writes results, and logs events.
type classifier struct {
	*resultWriter
	log *slog.Logger
}

func (c *classifier) prepare([]learn.Prediction, []record.Record) error { return nil }

func (c *classifier) learned(_ []learn.Prediction, events []learn.Event) error {
	for _, event := range events {
		attributes := []any{"event", event.Kind, "record", event.After}
		if ids, has := event.Details["examples"].([]string); has {
			attributes = append(attributes, "ids", strings.Join(ids, ","))
		}
		c.log.Warn(event.Message, attributes...)
	}
	return c.err
}

// ballastBytes are allocated and never used, which lets so much more garbage gather between two collections. With a small model
// there would be one for each batch, and each has to trace all records of a batch.
const ballastBytes = 32 << 20

// answerFile labels all of a file, and learns as it goes.
func (r *FileRun) answerFile(ctx context.Context, source File, to receiver) (*started, error) {
	if r.Feed.Traits().ReadsTrueLabels {
		return nil, fmt.Errorf("the method %s reads the true labels of what it scores, so it is for eval only", r.Feed.Method)
	}
	if r.Feed.Traits().WholeFile {
		records, err := source.readAll(ctx)
		if err != nil {
			return nil, err
		}
		source = InMemory(source.Name, records)
	}
	run, err := r.start(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	engine := run.engine
	count := recordCount{file: source.Name}
	cores := run.kit.Cores
	if engine.Frozen { // It labels on all of them.
		cores = 1
	}
	err = readPrepared(ctx, source, engine.Snapshot(), cores, func(records []record.Record, batch []learn.Prediction) error {
		count.number(records, batch)
		if err := to.prepare(batch, records); err != nil {
			return err
		}
		if err := r.labelBatch(ctx, engine, records, batch, to.write); err != nil {
			return err
		}
		return to.learned(batch, engine.Events())
	})
	if err == nil {
		err = to.close()
	}
	if err != nil {
		return nil, err
	}
	if unknown := run.kit.UnknownLanguages(engine); unknown != nil {
		r.Log.Warn(language.Describe(unknown))
	}
	return run, count.unreadableError()
}

// A recordCount counts a file's records, and those of them that could not be read.
type recordCount struct {
	file       string
	all        int
	unreadable int
	firstErr   error
}

// number counts the next records. One without an id gets its number in the file.
func (c *recordCount) number(records []record.Record, batch []learn.Prediction) {
	for i := range records {
		r := &records[i]
		c.all++
		if r.ID == "" {
			r.ID = strconv.Itoa(c.all)
			batch[i].ID = r.ID
		}
		if r.Err == nil {
			continue
		}
		c.unreadable++
		if c.firstErr == nil {
			c.firstErr = r.ErrorIn(c.file)
		}
	}
}

func (c *recordCount) unreadableError() error {
	if c.unreadable == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d records %w; the first: %w", c.unreadable, c.all, ErrUnreadable, c.firstErr)
}
