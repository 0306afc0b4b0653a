// Package server labels a feed's texts with the learner's latest snapshot: batches of messages from its stream, and requests.
package server

import (
	"context"
	"time"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/config"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/telemetry"
	"labeltide/learn"
)

// A Sink is told of each batch once its results are stored. It runs on the serving loop, so it must be quick.
type Sink interface {
	Stored(batch *handoff.Answered)
}

// Options are what a Server works with.
type Options struct {
	Config    *config.Feed
	Link      *handoff.Link
	Streams   *streams.Streams
	Telemetry *telemetry.Feed
	Sinks     []Sink
	Cores     int // that requests may use at once
}

// A Server answers for one feed. It is safe for concurrent use.
type Server struct {
	options Options
	gate    *gate
	budgets [learn.MaxTeachers]budget
}

// New returns a server. The link must have a snapshot before it is used.
func New(options Options) *Server { return &Server{options: options, gate: newGate(options.Cores)} }

// Close returns when no request uses the feed's models any more.
func (s *Server) Close() { s.gate.close() }

// Predict fills in a batch, with as much help from teachers as there is time for.
func (s *Server) Predict(ctx context.Context, model *handoff.Snapshot, batch []learn.Prediction, arrived time.Time) error {
	model.Fill(batch)
	for i, teacher := range model.Teachers {
		if !teacher.Required {
			s.consultInSpareTime(ctx, model, i, batch, arrived)
		} else if err := model.Consult(ctx, teacher, new(learn.Router).Pick(batch, 1, nil)); err != nil {
			return err
		}
	}
	return nil
}

// consultInSpareTime leaves the student's answers where the teacher fails or is too slow.
func (s *Server) consultInSpareTime(ctx context.Context, model *handoff.Snapshot, i int, batch []learn.Prediction, arrived time.Time) {
	teacher := model.Teachers[i]
	deadline := s.options.Config.TeacherDeadline.Duration
	chosen, bytes := s.budgets[i].pick(teacher, batch, arrived, deadline)
	if len(chosen) == 0 {
		return
	}
	hurried, cancel := context.WithDeadline(ctx, arrived.Add(deadline))
	defer cancel()
	began := time.Now()
	err := model.Consult(hurried, teacher, chosen)
	took := time.Since(began)
	s.budgets[i].settle(bytes, took)
	if hurried.Err() == nil {
		s.options.Telemetry.Health.Report("consulting the "+teacher.Name, err)
	}
	s.options.Telemetry.Metrics.CountTeacher(teacher.Name, len(chosen), took)
}

// Teachers describes those that see a share of the texts.
func (s *Server) Teachers(model *handoff.Snapshot) (teachers []wire.TeacherStatus) {
	for i, teacher := range model.Teachers {
		if !teacher.Required {
			teachers = append(teachers, wire.TeacherStatus{Name: teacher.Name, Share: s.budgets[i].recentShare(), Limit: teacher.Share})
		}
	}
	return teachers
}
