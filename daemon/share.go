package daemon

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"labeltide/ingest"
	"labeltide/learn"
)

// Daemons that share a feed all answer from one consumer, in no order. The one that is the learner reads the stream a
// second time, in order, as far as all is answered.

// A ledger is what this daemon has answered and the model that it serves has not learned yet.
type ledger struct {
	mu      sync.Mutex
	weights map[ingest.Cursor]int
	weight  int // their sum
	learned ingest.Cursor
	own     map[ingest.Cursor]served // while it is the learner, to save predicting them again
}

func (g *ledger) add(item served, learning bool, lead int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.weights == nil {
		g.weights, g.own = map[ingest.Cursor]int{}, map[ingest.Cursor]served{}
	}
	if g.weight < 2*lead && item.Time > g.learned.Time {
		g.weight += max(1, item.weight) - g.weights[item.Cursor]
		if g.weights[item.Cursor] = max(1, item.weight); learning {
			g.own[item.Cursor] = item
		}
	}
}

// ahead drops what lies before a cursor, and weighs the rest.
func (g *ledger) ahead(of ingest.Cursor) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	if of != g.learned {
		for c, weight := range g.weights {
			if c.Time <= of.Time {
				g.weight -= weight
				delete(g.weights, c)
				delete(g.own, c)
			}
		}
	}
	g.learned = of
	return g.weight
}

func (g *ledger) take(c ingest.Cursor) (item served, ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	item, ok = g.own[c]
	delete(g.own, c)
	return item, ok
}

// serveShare is serve for a shared feed.
func (s *answerer) serveShare(ctx context.Context) error {
	for !s.current.Load() {
		if !sleep(ctx, 10*time.Millisecond) {
			return ctx.Err()
		}
	}
	share, err := s.streams.Load().input.Share(ctx, s.consumer())
	finishing, cancel := withGrace(ctx)
	defer cancel()
	const mostMessages, mostBytes = 256, 16 << 20
	for most, backlog := 1, uint64(0); err == nil; {
		s.started = true
		s.report("serving", nil)
		if err := s.disk.awaitRoom(ctx); err != nil {
			return err
		}
		if backlog <= s.Overload && !s.awaitLearner(ctx) {
			most = 1
		}
		err = share.Work(most, func(messages []*ingest.Message) (err error) {
			n, records, bytes := len(messages), 1, 1
			for backlog = messages[n-1].Pending; err == nil && len(messages) > 0; records += len(s.records) {
				messages = s.fill(messages, batchRecords)
				for _, m := range s.messages {
					bytes += len(m.Data)
				}
				err = s.answer(finishing)
			}
			most = max(1, min(mostMessages, 4*n, n*s.pace/records, n*mostBytes/bytes))
			return err
		})
		err = errors.Join(err, ctx.Err())
	}
	return err
}

// awaitLearner keeps a backlog from being labelled by a stale model. It gives up after a while, since the learner may itself
// be waiting for messages that a dead daemon had.
func (s *answerer) awaitLearner(ctx context.Context) bool {
	for began := time.Now(); time.Since(began) < time.Second; sleep(ctx, 5*time.Millisecond) {
		s.mu.Lock()
		learned, frozen := s.progress.Input, s.frozen
		s.mu.Unlock()
		if s.ledger.ahead(learned) < s.Lead || frozen || ctx.Err() != nil {
			return true
		}
	}
	return false
}

// reread fills the learner's queue from a cursor on, until ctx ends.
func (f *feed) reread(ctx context.Context, from ingest.Cursor) {
	for {
		err := f.rereadOnce(ctx, &from)
		if !f.pause(ctx, "reading for the learner", err) {
			f.report("reading for the learner", nil)
			return
		}
	}
}

func (f *feed) rereadOnce(ctx context.Context, from *ingest.Cursor) error {
	input := f.streams.Load().input
	if err := input.Offer(ctx, f.consumer(), *from); err != nil {
		return err
	}
	tail, err := input.Tail(ctx, *from, func(n uint64) { f.gap(ctx, n) })
	if err != nil {
		return err
	}
	defer tail.Close()
	f.report("reading for the learner", nil)
	parser, answered := newMessageParser(&f.Input), uint64(0)
	for {
		messages, err := tail.Next()
		for _, m := range messages {
			for wait := time.Duration(0); err == nil && m.Sequence > answered; wait = min(wait+5*time.Millisecond, 200*time.Millisecond) {
				sleep(ctx, wait)
				answered, err = input.Answered(ctx, f.consumer())
			}
			if err == nil && m.Pending <= f.Overload {
				err = f.queue.WaitForRoom(ctx)
			}
			if err != nil {
				break
			}
			item, own := f.ledger.take(m.Cursor)
			if !own {
				item = f.answeredElsewhere(m, parser)
			}
			f.queue.Put(item, item.weight)
			*from = m.Cursor
		}
		if err != nil {
			return err
		}
	}
}

// answeredElsewhere leaves out the texts where predicting them again would undo the gain of sharing the work.
func (f *feed) answeredElsewhere(m *ingest.Message, parser *messageParser) served {
	model := f.model.Load()
	records := slices.DeleteFunc(parser.parse(m, len(model.Labels)), func(r ingest.Record) bool { return r.Err != nil })
	f.mu.Lock()
	frozen := f.frozen
	f.mu.Unlock()
	if _, costly := model.Model().(learn.Encoder); costly || frozen || model.NeedsTeacher() || m.Pending > f.Overload && f.queue.Full() {
		f.metrics.skipped.Add(float64(len(records)))
		return newServed(m, records, nil)
	}
	batch := batchOf(records)
	if stepsBySpan(f.Feed) {
		setTimes(batch, records, m.Time)
	}
	return newServed(m, records, batch)
}
