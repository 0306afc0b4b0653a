package offline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/results"
	"labeltide/daemon/summary"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/learn/watch"
)

// Summarise labels a file as Classify does, and describes the results. It returns ErrUnreadable beside a summary of the rest.
func (r *FileRun) Summarise(ctx context.Context, source File, request *wire.SummaryRequest) (*wire.Summary, error) {
	scratch, err := summary.NewScratch(r.Log)
	if err != nil {
		return nil, err
	}
	defer scratch.Close()
	s := &summariser{run: r, file: source.Name, scratch: scratch, began: time.Now()}
	_, unreadable := r.answerFile(ctx, source, s)
	if unreadable != nil && !errors.Is(unreadable, ErrUnreadable) {
		return nil, unreadable
	}
	hasSpan := !request.From.IsZero() || !request.To.IsZero()
	if s.timed == 0 && s.untimed > 0 && (hasSpan || request.By != "") {
		return nil, fmt.Errorf("%s has no times to go by: name their field with --time-field", source.Name)
	} else if s.timed > 0 && s.untimed > 0 {
		r.Log.Warn("records without a time, or with one in the future, count as of now", "records", s.untimed)
	}
	described, err := summary.Of(ctx, scratch, request)
	if err != nil {
		return nil, err
	}
	if s.timed == 0 {
		described.By = ""
		described.Periods = nil
	}
	return described, unreadable
}

// A summariser is the receiver that keeps a file's results, and watches them as a feed's learner does.
type summariser struct {
	run     *FileRun
	file    string
	scratch *summary.Scratch
	began   time.Time

	model          *results.Model
	watcher        watch.Watcher
	outcomes       []results.Outcome
	batches        int64 // which stand for the times of messages
	timed, untimed int
	err            error
}

func (s *summariser) prepare(batch []learn.Prediction, records []record.Record) error {
	results.SetTimes(batch, records, s.began.UnixNano(), false)
	for i := range records {
		r := &records[i]
		switch {
		case r.Err != nil:
		case batch[i].Written != s.began.UnixNano():
			s.timed++
		default:
			s.untimed++
			if _, err := record.ParseTime(r.Time); err != nil && r.Time != "" {
				return fmt.Errorf("%s: line %d: %w", s.file, r.Line, err)
			}
		}
	}
	return nil
}

func (s *summariser) write(snapshot *learn.Snapshot, records []record.Record, batch []learn.Prediction) {
	s.model = results.NewModel(s.run.Feed, snapshot, s.model)
	s.batches++
	s.outcomes = s.model.AppendOutcomes(s.outcomes[:0], records, batch, s.batches)
	s.err = errors.Join(s.err, s.scratch.Add(s.outcomes, snapshot.Labels))
}

func (s *summariser) learned(batch []learn.Prediction, events []learn.Event) error {
	if len(batch) == 0 {
		return s.err
	}
	watched, _ := s.watcher.Observe(batch, s.model.Labels)
	for _, event := range append(events, watched...) {
		if event.To == 0 {
			event.To = batch[len(batch)-1].Written
		}
		encoded, err := results.EncodeEvent(event, s.run.Feed.Name, time.Now())
		if err != nil {
			return err
		}
		s.scratch.AddEvent(encoded)
	}
	return s.err
}

func (s *summariser) close() error { return s.scratch.Flush() }
