package offline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"labeltide/ingest/record"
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
	engine := run.engine
	count := recordCount{file: source.Name}
	writer := newResultWriter(r.Feed, out, r.Output)
	err = source.Read(ctx, func(records []record.Record) error {
		count.number(records)
		_, err := r.label(ctx, engine, records, writer.write)
		for _, event := range engine.Events() {
			attributes := []any{"event", event.Kind, "record", count.all}
			if ids, has := event.Details["examples"].([]string); has {
				attributes = append(attributes, "ids", strings.Join(ids, ","))
			}
			r.Log.Warn(event.Message, attributes...)
		}
		return errors.Join(err, writer.err)
	})
	if err == nil {
		err = writer.close()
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
func (c *recordCount) number(records []record.Record) {
	for i := range records {
		r := &records[i]
		c.all++
		if r.ID == "" {
			r.ID = strconv.Itoa(c.all)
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
