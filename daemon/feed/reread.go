package feed

import (
	"context"
	"slices"
	"time"

	"labeltide/daemon/fault"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/results"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
	"labeltide/learn"
)

// A Rereading gives the learner messages that have their results already: those since its checkpoint after a crash, or all
// of a shared feed's.
type Rereading struct {
	// UpTo is the last sequence. With 0 it goes on for good.
	UpTo uint64
	// RepeatsWork has a costly model predict the texts again. Otherwise the learner skips them.
	RepeatsWork bool
	// Await, if set, returns once a message is answered, with what was made of it if this daemon answered it.
	Await func(ctx context.Context, m *jetstream.Message) (own *handoff.Served, err error)
	Hand  func(handoff.Served)
}

// Reread reads a tail for the learner, no further ahead of it than the lead allows.
func (p *Parts) Reread(ctx context.Context, tail *jetstream.Tail, r Rereading) error {
	isBounded := r.UpTo > 0
	if isBounded && tail.Waiting == 0 {
		return nil
	}
	parser := streams.NewParser(&p.Config.Input)
	for {
		messages, err := tail.Next()
		if err != nil {
			return err
		}
		for _, m := range messages {
			if isBounded && m.Sequence > r.UpTo {
				return nil
			}
			if err := p.rereadOne(ctx, m, parser, &r); err != nil {
				return err
			}
			if isBounded && (m.Sequence == r.UpTo || m.Pending == 0) {
				return nil
			}
		}
	}
}

func (p *Parts) rereadOne(ctx context.Context, m *jetstream.Message, parser *streams.Parser, r *Rereading) (err error) {
	if m.Pending <= p.Config.Overload {
		if err := p.Link.Queue.WaitForRoom(ctx); err != nil {
			return err
		}
	}
	var served *handoff.Served
	if r.Await != nil {
		served, err = r.Await(ctx, m)
	}
	if err == nil && served == nil {
		served, err = p.serveAgain(ctx, m, parser, r.RepeatsWork)
	}
	if err == nil {
		r.Hand(*served)
	}
	return err
}

// serveAgain leaves predicting to the learner, unless the model has no answer without a teacher.
func (p *Parts) serveAgain(ctx context.Context, m *jetstream.Message, parser *streams.Parser, repeatsWork bool) (*handoff.Served, error) {
	pulse := &p.Telemetry.Health.RereadingPulse
	pulse.Beat()
	defer pulse.Rest()
	model := p.Link.Snapshot.Load()
	records := slices.DeleteFunc(parser.Parse(m, len(model.Labels)), func(r record.Record) bool { return r.Err != nil })
	batch := results.BatchOf(records)
	results.SetTimes(batch, records, m.Time, p.Config.StepsBySpan())
	served := handoff.NewServed(m, records, batch)
	if p.Lookback.Lacks(m.Cursor) && !model.NeedsTeacher() {
		_ = fault.Catch(func() error { // The learner meets the same fault, and deals with it.
			answers := slices.Clone(batch)
			model.Fill(answers)
			p.recoverResults(m, model, records, answers)
			return nil
		})
	}

	_, isEncoder := model.Snapshot.Model().(learn.Encoder)
	isWasteful := !repeatsWork && (isEncoder || model.NeedsTeacher() || model.Frozen)
	if isWasteful || p.IsOverloaded(m) {
		p.Skip(&served)
	} else if model.NeedsTeacher() {
		pulse.Rest() // An LLM has time-outs of its own.
		if err := p.Server.Predict(ctx, model, batch, time.Unix(0, m.Time)); err != nil {
			return nil, err
		}
		p.recoverResults(m, model, records, batch)
	}
	return &served, nil
}

// recoverResults stores those of a message that a crash has lost, as the model answers now.
func (p *Parts) recoverResults(m *jetstream.Message, model *handoff.Snapshot, records []record.Record, answers []learn.Prediction) {
	if p.Lookback.Lacks(m.Cursor) {
		p.Lookback.Recover(&handoff.Answered{
			Snapshot: model, Messages: []*jetstream.Message{m}, Records: records, Ends: []int{len(records)}, Predictions: answers,
		})
	}
}

// IsOverloaded reports whether so many messages wait behind one that the learner, which is busy, should skip it.
func (p *Parts) IsOverloaded(m *jetstream.Message) bool {
	return m.Pending > p.Config.Overload && p.Link.Queue.Full()
}

// Skip keeps a message's texts from the learner.
func (p *Parts) Skip(m *handoff.Served) {
	p.Telemetry.Metrics.Skipped.Add(float64(len(m.IDs)))
	m.Skip()
}
