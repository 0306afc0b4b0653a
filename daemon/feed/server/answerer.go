package server

import (
	"context"
	"time"

	"labeltide/daemon/fault"
	"labeltide/daemon/feed/handoff"
	"labeltide/daemon/feed/streams"
	"labeltide/daemon/results"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/record"
	"labeltide/learn"
)

const (
	batchBytes = 4 << 20
	// A slow model takes smaller batches, so that results keep coming.
	batchTime = time.Second
	firstPace = 16 // records

	storingResults = "storing results"
)

// An Answerer labels batches of stream messages, and stores their results. One goroutine uses it, until its first error.
type Answerer struct {
	server *Server
	conn   *jetstream.Conn
	outlet *jetstream.Outlet
	parser *streams.Parser
	bySpan bool // the method steps by the records' times
	pace   int  // the most records in a batch
	batch  batch
	ahead  ahead
}

// NewAnswerer returns one for the streams as they are attached now.
func (s *Server) NewAnswerer() *Answerer {
	set := s.options.Streams.Get()
	return &Answerer{
		server: s,
		conn:   set.Conn,
		outlet: set.Results.Outlet(),
		parser: streams.NewParser(&s.options.Config.Input),
		bySpan: s.options.Config.StepsBySpan(),
		pace:   firstPace,
	}
}

// Pace is how many records the model answers in about a second, up to a full batch.
func (a *Answerer) Pace() int { return a.pace }

// Answer takes the first messages, up to about room records, and returns one Served for each once their results and dead
// letters are stored. The caller then acknowledges them, and passes the rest next. When ctx ends, work in hand goes
// on until finishing does.
func (a *Answerer) Answer(ctx, finishing context.Context, messages []*jetstream.Message, room int) ([]handoff.Served, error) {
	options := &a.server.options
	pulse := &options.Telemetry.Health.ServingPulse
	defer pulse.Rest()
	model := options.Link.Snapshot.Load()
	if !model.NeedsTeacher() { // An LLM has time-outs of its own.
		pulse.Beat()
	}

	a.read(messages, min(room, a.pace), model)
	err := fault.Catch(func() error { return a.label(finishing, model) })
	if fault.IsPanic(err) {
		options.Telemetry.Log.Error("a record could not be labelled, and becomes a dead letter", "stack", fault.StackOf(err))
		a.batch.setAside(func(r *record.Record) error { return a.tryAlone(finishing, model, r) })
		err = a.label(finishing, model)
	}
	if err != nil {
		return nil, err
	}
	if err := a.store(ctx, finishing); err != nil {
		return nil, err
	}
	a.tellSinks(model)
	return a.batch.served(), nil
}

// read starts a batch with the first of the messages.
func (a *Answerer) read(messages []*jetstream.Message, room int, model *handoff.Snapshot) {
	a.batch.reset()
	a.ahead.follow(model)
	size := 0
	for _, m := range messages {
		if read, ok := a.ahead.take(); ok {
			a.batch.addPrepared(m, read.records, read.prepared)
		} else {
			a.batch.add(m, a.parser.Parse(m, len(model.Labels)))
		}
		size += len(m.Data)
		if len(a.batch.records) >= room || size >= batchBytes {
			break
		}
	}
}

// label predicts the batch, and writes its results.
func (a *Answerer) label(ctx context.Context, model *handoff.Snapshot) error {
	b := &a.batch
	b.predictions = results.BatchOf(b.records)
	copy(b.predictions, b.prepared)
	for i, m := range b.messages {
		records, predictions := b.of(i)
		results.SetTimes(predictions, records, m.Time, a.bySpan)
	}
	began := time.Now()
	a.student(model).Fill(b.predictions)
	if err := a.server.consultTeachers(ctx, model, b.predictions, time.Unix(0, b.messages[0].Time), streamPatience); err != nil {
		return err
	}
	inBatchTime := float64(len(b.predictions)) * float64(batchTime) / float64(1+time.Since(began))
	a.pace = int(min(handoff.BatchRecords, 1+inBatchTime))
	b.writeResults(a.server.options.Config, model, a.outlet.MaxBody())
	return nil
}

// student returns the snapshot to label the batch with. On a backlog it also takes the core that is kept for latency's sake.
func (a *Answerer) student(model *handoff.Snapshot) *learn.Snapshot {
	if a.batch.messages[0].Pending == 0 {
		return model.Snapshot
	}
	return model.OnCores(a.server.options.Cores)
}

// tryAlone returns the panic that one record causes, if any.
func (a *Answerer) tryAlone(ctx context.Context, model *handoff.Snapshot, r *record.Record) error {
	records := []record.Record{*r}
	err := fault.Catch(func() error {
		batch := results.BatchOf(records)
		model.Fill(batch)
		for _, teacher := range model.Teachers {
			_ = model.Consult(ctx, teacher, new(learn.Router).Pick(batch, 1, nil)) // Only a panic is of interest.
		}
		model.Append(nil, records, batch)
		return nil
	})
	a.server.options.Telemetry.Health.ServingPulse.BeatIfBusy()
	if fault.IsPanic(err) {
		return err
	}
	return nil
}

func (a *Answerer) store(ctx, finishing context.Context) error {
	options := &a.server.options
	health := options.Telemetry.Health
	heldBack := &options.Link.HeldBack
	err := a.outlet.Store(finishing, a.batch.results, func(cause error) error {
		heldBack.Store(true)
		health.ServingPulse.Rest()
		health.Report(storingResults, cause)
		return ctx.Err()
	})
	if heldBack.Swap(false) {
		health.Report(storingResults, nil)
	}
	if err != nil {
		return err
	}
	return a.conn.Store(finishing, a.batch.deadLetters(options.Streams)...)
}

func (a *Answerer) tellSinks(model *handoff.Snapshot) {
	options := &a.server.options
	answered := &handoff.Answered{
		Snapshot:    model,
		Messages:    a.batch.messages,
		Records:     a.batch.records,
		Ends:        a.batch.ends,
		Predictions: a.batch.predictions,
		Dead:        a.batch.countDead(),
		LearnerLag:  options.Link.Queue.Weight(),
	}
	for _, sink := range options.Sinks {
		sink.Stored(answered)
	}
}
