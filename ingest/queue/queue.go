// Package queue carries weighed items from one goroutine to another.
package queue

import (
	"context"
	"sync"
)

// A Queue carries items from one goroutine to another, which takes them in batches. It is bounded by their weight,
// and an item weighs on it until the taker is done with it.
type Queue[T any] struct {
	limit          int
	mu             sync.Mutex
	items          []T
	waiting, taken int // weights
	filled, eased  chan struct{}
}

// New returns a queue that is full at a weight of limit.
func New[T any](limit int) *Queue[T] {
	return &Queue[T]{limit: limit, filled: make(chan struct{}, 1), eased: make(chan struct{}, 1)}
}

// Weight is that of the items that wait or are being worked on.
func (q *Queue[T]) Weight() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waiting + q.taken
}

// Full reports whether WaitForRoom would wait.
func (q *Queue[T]) Full() bool { return q.Weight() >= q.limit }

// WaitForRoom returns when the queue is not full.
func (q *Queue[T]) WaitForRoom(ctx context.Context) error { return q.WaitWhile(ctx, q.Full) }

// WaitWhile returns when a condition no longer holds. It looks again each time that the weight falls.
func (q *Queue[T]) WaitWhile(ctx context.Context, holds func() bool) error {
	for holds() {
		select {
		case <-q.eased:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Put adds an item, however full the queue is.
func (q *Queue[T]) Put(item T, weight int) {
	q.mu.Lock()
	q.items = append(q.items, item)
	q.waiting += weight
	q.mu.Unlock()
	signal(q.filled)
}

// Filled is signalled after a Put.
func (q *Queue[T]) Filled() <-chan struct{} { return q.filled }

// Take returns all the items that wait, and counts those that it returned before as done.
func (q *Queue[T]) Take() (items []T) {
	q.mu.Lock()
	items = q.items
	q.items = make([]T, 0, len(items)) // The next batch will probably be as large.
	q.taken = q.waiting
	q.waiting = 0
	q.mu.Unlock()
	signal(q.eased)
	return items
}

// Discard empties the queue.
func (q *Queue[T]) Discard() {
	q.mu.Lock()
	q.items = nil
	q.waiting = 0
	q.taken = 0
	q.mu.Unlock()
	signal(q.eased)
}

// Done takes the weight of some of the items that Take returned off the queue.
func (q *Queue[T]) Done(weight int) {
	q.mu.Lock()
	q.taken -= weight
	q.mu.Unlock()
	signal(q.eased)
}

// Next is like Take, but waits for an item. It fails only when the queue is empty.
func (q *Queue[T]) Next(ctx context.Context) ([]T, error) {
	for {
		ended := ctx.Err() != nil
		if items := q.Take(); len(items) > 0 {
			return items, nil
		} else if ended {
			return nil, context.Cause(ctx)
		}
		select {
		case <-q.filled:
		case <-ctx.Done():
		}
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
