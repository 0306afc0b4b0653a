// Package server labels a feed's texts with the learner's latest snapshot: batches of messages from its stream, and requests.
package server

import (
	"context"
	"slices"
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
	Cores     int // that requests, or a backlog, may use at once
}

// A Server answers for one feed. It is safe for concurrent use.
type Server struct {
	options Options
	gate    *gate
	budgets [learn.MaxTeachers]budget
}

// New returns a server. The link must have a snapshot before it is used.
func New(options Options) *Server {
	s := &Server{options: options, gate: newGate(options.Cores)}
	for i := range s.budgets {
		s.budgets[i].longestBurst = streamPatience
		if deadline := options.Config.TeacherDeadline; deadline != nil {
			s.budgets[i].longestBurst = deadline.Duration
		}
	}
	return s
}

// Close returns when no request uses the feed's models any more.
func (s *Server) Close() { s.gate.close() }

// Unless the config has a deadline, a teacher may take this long from a message's arrival.
const (
	streamPatience  = time.Minute
	requestPatience = time.Second // Its caller waits.
)

// Predict fills in a batch from the stream, with as much help from teachers as there is time for.
func (s *Server) Predict(ctx context.Context, model *handoff.Snapshot, batch []learn.Prediction, arrived time.Time) error {
	model.Fill(batch)
	return s.consultTeachers(ctx, model, batch, arrived, streamPatience)
}

// consultTeachers has them revise the student's answers.
func (s *Server) consultTeachers(ctx context.Context, model *handoff.Snapshot, batch []learn.Prediction, arrived time.Time, patience time.Duration) error {
	configured := s.options.Config.TeacherDeadline
	if configured != nil {
		patience = configured.Duration
	}
	for i, teacher := range model.Teachers {
		switch {
		case teacher.Required:
			if err := model.Consult(ctx, teacher, new(learn.Router).Pick(batch, 1, nil)); err != nil {
				return err
			}
		case teacher.Share >= 1 && configured == nil:
			s.consultOnAll(ctx, model, i, batch)
		default:
			s.consultInSpareTime(ctx, model, i, batch, arrived.Add(patience))
		}
	}
	return nil
}

// consultOnAll takes as long as the teacher does.
func (s *Server) consultOnAll(ctx context.Context, model *handoff.Snapshot, i int, batch []learn.Prediction) {
	for part := range slices.Chunk(batch, handoff.BatchRecords) {
		chosen := new(learn.Router).Pick(part, 1, nil)
		s.consult(ctx, model, i, chosen)
		s.budgets[i].count(len(chosen), len(part))
	}
}

// consultInSpareTime goes through a large batch in parts, so that each is sized by what the last one took.
func (s *Server) consultInSpareTime(ctx context.Context, model *handoff.Snapshot, i int, batch []learn.Prediction, deadline time.Time) {
	hurried, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	budget := &s.budgets[i]
	for len(batch) > 0 {
		part := batch[:min(len(batch), budget.partSize())]
		batch = batch[len(part):]
		chosen, bytes := budget.pick(model.Teachers[i], part, deadline)
		if len(chosen) > 0 {
			budget.settle(bytes, s.consult(hurried, model, i, chosen))
		}
		budget.count(len(chosen), len(part))
	}
}

// consult leaves the student's answers where the teacher fails or is too slow, and returns the time that it took.
func (s *Server) consult(ctx context.Context, model *handoff.Snapshot, i int, chosen []*learn.Prediction) time.Duration {
	if ctx.Err() != nil || len(chosen) == 0 {
		return 0
	}
	teacher := model.Teachers[i]
	health := s.options.Telemetry.Health
	began := time.Now()
	err := model.Consult(ctx, teacher, chosen)
	took := time.Since(began)
	health.ServingPulse.BeatIfBusy()
	if ctx.Err() == nil {
		health.Report("consulting the "+teacher.Name, err)
	}
	s.options.Telemetry.Metrics.CountTeacher(teacher.Name, len(chosen), took)
	return took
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
