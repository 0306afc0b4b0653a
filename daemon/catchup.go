package daemon

import (
	"context"
	"slices"
	"sync"

	"labeltide/ingest"
	"labeltide/kernels"
)

// After a crash, the learner needs the messages since its checkpoint again, although they have their results. A catchUp
// reads them beside the serving loop, which meanwhile answers up to a lead of new records. Those are held, so that the
// learner still gets all in order.
type catchUp struct {
	ended chan struct{}

	mu     sync.Mutex
	held   []served
	weight int
	done   bool
}

// hold reports false once the item can go straight to the learner.
func (c *catchUp) hold(item served) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.done {
		c.held, c.weight = append(c.held, item), c.weight+max(1, item.weight)
	}
	return !c.done
}

// startCatchUp returns a function that stops it. What is still held then has its results, and is part of the next one.
func (s *answerer) startCatchUp(ctx, finishing context.Context, fail context.CancelCauseFunc) (stop func()) {
	from := s.handed
	c, reader := &catchUp{ended: make(chan struct{})}, newAnswerer(s.feed, from)
	s.catchUp, reader.answered, reader.unlearned = c, s.answered, s.unlearned
	go func() {
		defer close(c.ended)
		if err := kernels.Guard(func() error { return reader.readAgain(ctx, finishing) }); err != nil {
			fail(err)
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, item := range c.held {
			reader.hand(item)
		}
		c.held, c.done = nil, true
	}()
	return func() {
		fail(nil)
		if <-c.ended; s.handed == from {
			s.handed = reader.handed
		}
		s.catchUp = nil
	}
}

// awaitCatchUp waits if a lead of records is held.
func (s *answerer) awaitCatchUp(ctx context.Context) error {
	c := s.catchUp
	c.mu.Lock()
	wait := c.done || c.weight >= s.Lead
	c.mu.Unlock()
	if wait {
		if <-c.ended; c.done {
			s.catchUp = nil
		}
	}
	return context.Cause(ctx)
}

// readAgain gives the learner the messages that are answered and that it has not had.
func (s *answerer) readAgain(ctx, finishing context.Context) error {
	tail, err := s.streams.Load().input.TailFrom(ctx, s.unlearned)
	if err != nil {
		return err
	}
	defer tail.Close()
	for more := tail.Waiting > 0; more && err == nil; {
		var messages []*ingest.Message
		if messages, err = tail.Next(); err == nil {
			last := messages[len(messages)-1]
			more = last.Pending > 0 && last.Sequence < s.answered
			err = s.answerAll(ctx, finishing, slices.DeleteFunc(messages, func(m *ingest.Message) bool { return m.Sequence > s.answered }))
		}
	}
	return err
}
