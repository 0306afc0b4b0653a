package server

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/fault"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/results"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
	"labeltide/learn"
)

// Nothing of a request is stored or learned.

// Admit counts a request of so many bytes as in flight until it leaves, or refuses it.
func (s *Server) Admit(bytes int) (leave func(), err error) { return s.gate.enter(bytes) }

// IsQuick reports whether a request of so many bytes would be answered at once.
func (s *Server) IsQuick(bytes int) bool {
	const small = 4 << 10
	model := s.options.Link.Snapshot.Load()
	_, isEncoder := model.Snapshot.Model().(learn.Encoder)
	return !isEncoder && model.Teachers == nil && bytes <= small && s.gate.hasFreeTurn()
}

// Classify answers a message with a line for each record.
func (s *Server) Classify(ctx context.Context, header nats.Header, data []byte) (reply []byte, err error) {
	err = s.work(ctx, func(model *handoff.Snapshot) error {
		m := &jetstream.Message{Cursor: jetstream.Cursor{Sequence: 1}, Header: header, Data: data}
		records := streams.NewParser(&s.options.Config.Input).Parse(m, len(model.Labels))
		if !slices.ContainsFunc(records, func(r record.Record) bool { return r.Err == nil }) {
			return fmt.Errorf("line %d: %w", records[0].Line, records[0].Err)
		}
		batch := results.BatchOf(records)
		if err := s.predictRequest(ctx, model, batch); err != nil {
			return err
		}
		reply = model.Append(nil, records, batch)
		return nil
	})
	return reply, err
}

// Score fills in a batch, and returns the labels that its scores are for.
func (s *Server) Score(ctx context.Context, batch []learn.Prediction) (labels []string, err error) {
	err = s.work(ctx, func(model *handoff.Snapshot) error {
		labels = model.Labels
		return s.predictRequest(ctx, model, batch)
	})
	return labels, err
}

func (s *Server) work(ctx context.Context, do func(*handoff.Snapshot) error) error {
	err := s.gate.work(ctx, func() error {
		return fault.Catch(func() error { return do(s.options.Link.Snapshot.Load()) })
	})
	if fault.IsPanic(err) {
		s.options.Telemetry.Log.Error("a request could not be answered", "stack", fault.StackOf(err))
	}
	if fault.IsFatal(err) {
		return wire.Unavailable(err)
	}
	return err
}

func (s *Server) predictRequest(ctx context.Context, model *handoff.Snapshot, batch []learn.Prediction) error {
	began := time.Now()
	model.Fill(batch)
	if err := s.consultTeachers(ctx, model, batch, began, requestPatience); err != nil {
		return wire.Unavailable(err)
	}
	s.options.Telemetry.Metrics.CountRequest(len(batch), time.Since(began))
	return nil
}
