package daemon

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"labeltide/daemon/config"
	"labeltide/ingest"
	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/text"
)

const (
	// A batch is labelled by one snapshot, and acknowledged together.
	batchRecords, batchBytes = 512, 4 << 20
	// A slow model takes smaller ones, so that results keep coming.
	batchTime = time.Second
	// Toward the lead, a long text counts as a record for every so many bytes, which bounds the queue's memory.
	leadBytes = 16 << 10
	// drainTime is how long work in hand may take after the signal to stop.
	drainTime = 15 * time.Second
)

// A served message is one whose results are stored, on its way to the learner.
type served struct {
	ingest.Cursor
	size, weight int // in the stream, and on the queue
	ids          []uint64
	predictions  []learn.Prediction // none if the learner is to skip the message
}

func newServed(m *ingest.Message, records []ingest.Record, predictions []learn.Prediction) served {
	item := served{Cursor: m.Cursor, size: m.Size(), ids: make([]uint64, len(records)), predictions: predictions}
	for i := range records {
		item.ids[i] = text.Key(records[i].ID)
	}
	if predictions != nil {
		item.weight = max(len(records), len(m.Data)/leadBytes)
	}
	return item
}

// An answerer is a feed's serving loop: it labels messages, stores the results, and then acknowledges.
type answerer struct {
	*feed
	parser              *messageParser
	handed              ingest.Cursor // the last message that went to the learner
	answered, unlearned uint64        // as in ingest.Source
	started             bool          // a source has been opened
	pace                int           // the most records in a batch
	bySpan              bool          // the learner needs the records' times
	catchUp             *catchUp      // if the learner is still to be given older messages

	// The batch: message i has the records up to ends[i].
	messages []*ingest.Message
	ends     []int
	records  []ingest.Record
	out      []*nats.Msg
	dead     int
}

func newAnswerer(f *feed, from ingest.Cursor) *answerer {
	return &answerer{feed: f, parser: newMessageParser(&f.Input), handed: from, pace: 16, bySpan: stepsBySpan(f.Feed)}
}

func (s *answerer) run(ctx context.Context) error {
	for {
		err := s.conn.Explain(s.serve(ctx))
		if _, failed := errors.AsType[*kernels.Failure](err); failed || !s.started && errors.Is(err, ingest.ErrRefused) {
			return err
		}
		for ; err != nil; err = s.attach(ctx) {
			if !s.pause(ctx, "serving", err) {
				return nil
			}
		}
	}
}

// serve runs until the first error.
func (s *answerer) serve(ctx context.Context) error {
	if s.conn.IsShared() {
		return s.serveShare(ctx)
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	source, err := s.streams.Load().input.Source(ctx, s.consumer(), s.handed, func(n uint64) { s.gap(ctx, n) })
	if err != nil {
		return err
	}
	defer source.Close()
	if s.answered, s.unlearned = source.Answered, source.Unlearned; !s.started || source.Idle {
		s.started = true
		s.report("serving", nil)
	}
	finishing, cancel := withGrace(ctx)
	defer cancel()
	if s.unlearned <= s.answered {
		defer s.startCatchUp(ctx, finishing, fail)()
	}
	for {
		messages, err := source.Next(ctx)
		if err == nil {
			err = s.answerAll(ctx, finishing, messages)
		}
		if err != nil {
			return err
		}
		s.report("serving", nil)
	}
}

// answerAll works in batches, and no further ahead of the learner than the lead allows.
func (s *answerer) answerAll(ctx, finishing context.Context, messages []*ingest.Message) (err error) {
	for err == nil && len(messages) > 0 {
		room := batchRecords
		if s.catchUp != nil {
			err = s.awaitCatchUp(ctx)
		}
		if s.catchUp == nil && messages[0].Pending <= s.Overload {
			err = s.queue.WaitForRoom(ctx)
			room = min(room, max(1, s.Lead-s.queue.Weight()))
		}
		if err = errors.Join(err, s.disk.awaitRoom(ctx)); err == nil {
			messages = s.fill(messages, room)
			err = s.answer(finishing)
		}
	}
	return err
}

// hand gives the learner a message.
func (s *answerer) hand(item served) {
	if s.catchUp == nil || !s.catchUp.hold(item) {
		s.queue.Put(item, item.weight)
		s.handed = item.Cursor
	}
}

// withGrace returns a context that ends drainTime after ctx does.
func withGrace(ctx context.Context) (context.Context, func()) {
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		sleep(late, drainTime)
		cancel()
	})
	return late, func() { stop(); cancel() }
}

// fill starts a batch with the first of the messages, and returns the rest.
func (s *answerer) fill(messages []*ingest.Message, room int) []*ingest.Message {
	clear(s.records)
	clear(s.out)
	s.ends, s.records, s.out, s.dead = s.ends[:0], s.records[:0], s.out[:0], 0
	n, room, labels := 0, min(room, s.pace), len(s.model.Load().Labels)
	for size := 0; n < len(messages) && len(s.records) < room && size < batchBytes; n++ {
		m := messages[n]
		for _, record := range s.parser.parse(m, labels) {
			if record.Err == nil {
				s.records = append(s.records, record)
			} else if m.Sequence > s.answered {
				s.out, s.dead = append(s.out, s.deadLetter(m, &record)), s.dead+1
			}
		}
		s.ends, size = append(s.ends, len(s.records)), size+len(m.Data)
	}
	s.messages = messages[:n]
	return messages[n:]
}

func (f *feed) deadLetter(m *ingest.Message, r *ingest.Record) *nats.Msg {
	return ingest.NewMessage(f.Subjects.Dead, fmt.Sprint(f.Name, "/", m.Cursor, "/dead/", r.Line), ingest.DeadLetter(m, r, f.conn.MaxBody()))
}

// answer deals with the batch. After a restart some messages have been answered and are read for the learner alone,
// or have been learned and need only an answer.
func (s *answerer) answer(ctx context.Context) error {
	s.serving.beat()
	defer s.serving.rest()
	model := s.model.Load()
	if model.NeedsTeacher() { // An LLM has time-outs of its own.
		s.serving.rest()
	}
	predictions := batchOf(s.records)
	if s.bySpan {
		s.each(func(m *ingest.Message, from, to int) { setTimes(predictions[from:to], s.records[from:to], m.Time) })
	}
	began := time.Now()
	if err := s.predict(ctx, model, predictions, time.Unix(0, s.messages[0].Time)); err != nil {
		return err
	}
	s.pace = int(min(batchRecords, 1+float64(len(predictions))*float64(batchTime)/float64(1+time.Since(began))))
	s.each(func(m *ingest.Message, from, to int) {
		if m.Sequence > s.answered && from < to {
			s.addResults(model, m, s.records[from:to], predictions[from:to])
		}
	})
	if err := s.conn.Store(ctx, s.out...); err != nil {
		return err
	}
	last := s.messages[len(s.messages)-1]
	now, shared := time.Now(), s.conn.IsShared()
	learning := shared && s.otherLearner() == ""
	var ackErr error
	if !shared {
		ackErr = last.Ack()
	}
	skip := last.Pending > s.Overload && s.queue.Full()
	s.mu.Lock()
	point := Point{Labels: map[string]uint64{}, Backlog: last.Pending, LearnerLag: s.queue.Weight(), Drift: max(0, s.drift)}
	s.mu.Unlock()
	defer s.history.add(now, &point)
	s.metrics.dead.Add(float64(s.dead))
	s.each(func(m *ingest.Message, from, to int) {
		if m.Sequence > s.answered {
			s.metrics.count(model, predictions[from:to])
			latency := max(0, now.Sub(time.Unix(0, m.Time)).Seconds())
			s.metrics.streamLatency.Observe(latency)
			point.countLabels(model, predictions[from:to])
			point.Messages, point.Latency, point.LongestLatency = point.Messages+1, point.Latency+latency, max(point.LongestLatency, latency)
		}
		if m.Sequence < s.unlearned {
			return
		}
		item := newServed(m, s.records[from:to], predictions[from:to])
		if shared {
			s.ledger.add(item, learning, s.Lead)
			ackErr = errors.Join(ackErr, m.Ack())
			return
		}
		if skip {
			s.metrics.skipped.Add(float64(to - from))
			item.predictions, item.weight = nil, 0
		}
		s.hand(item)
	})
	return ackErr
}

// setTimes takes each record's own time, but none later than when it was stored.
func setTimes(batch []learn.Prediction, records []ingest.Record, stored int64) {
	for i := range batch {
		batch[i].Time = stored
		if t, err := ingest.ParseTime(records[i].Time); err == nil && t.Before(time.Unix(0, stored)) {
			batch[i].Time = t.UnixNano()
		}
	}
}

func (s *answerer) each(do func(m *ingest.Message, from, to int)) {
	from := 0
	for i, m := range s.messages {
		do(m, from, s.ends[i])
		from = s.ends[i]
	}
}

// addResults makes one message of a message's results. With a subject per label each record gets its own, and results
// that exceed the server's limit are split. A message's id then names its records, since a repeat after a crash may come
// from another snapshot and be divided differently, and JetStream must not take it for what it already has.
func (s *answerer) addResults(model *model, m *ingest.Message, records []ingest.Record, predictions []learn.Prediction) {
	id, perLabel, limit := s.Name+"/"+m.String(), strings.Contains(s.Output.Subject, config.LabelToken), s.conn.MaxBody()
	body, from := make([]byte, 0, min(limit, len(records)*(128+24*len(model.Labels)))), 0
	send := func(to, size int) {
		part := id
		if to-from < len(records) {
			part += "/" + strconv.Itoa(from) + "-" + strconv.Itoa(to)
		}
		if size > 0 {
			s.out = append(s.out, ingest.NewMessage(model.subjects[answer(s.Feed, &predictions[from])+1], part, body[:size:size]))
		}
		body, from = body[size:], to
	}
	for i := range records {
		before := len(body)
		if body = model.appendResults(body, records[i:i+1], predictions[i:i+1]); len(body)-before > limit {
			big := ingest.Record{Line: records[i].Line, Raw: string(m.Data), Err: errors.New("the result exceeds the server's limit on a message")}
			body, s.out, s.dead = body[:before], append(s.out, s.deadLetter(m, &big)), s.dead+1
		}
		if len(body) > limit {
			send(i, before)
		}
		if perLabel || i == len(records)-1 {
			send(i+1, len(body))
		}
	}
}
