package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/sync/semaphore"

	"labeltide/daemon/api/wire"
)

// The most that a feed's requests may have in flight.
const (
	MaxRequests     = 1024
	MaxRequestBytes = 64 << 20
)

var errBusy = wire.WithStatus(http.StatusTooManyRequests,
	fmt.Errorf("the feed has %d requests or %d MiB of them in flight: try again shortly", MaxRequests, MaxRequestBytes>>20))

// A gate bounds a feed's requests. Few of them work at a time, so that a flood on one feed leaves the others their turn.
type gate struct {
	requests, bytes, turns *semaphore.Weighted

	allTurns int64
	open     context.Context
	shut     context.CancelFunc
}

func newGate(cores int) *gate {
	g := &gate{
		requests: semaphore.NewWeighted(MaxRequests),
		bytes:    semaphore.NewWeighted(MaxRequestBytes),
		allTurns: int64(max(2, cores)),
	}
	g.turns = semaphore.NewWeighted(g.allTurns)
	g.open, g.shut = context.WithCancel(context.Background())
	return g
}

func (g *gate) enter(bytes int) (leave func(), err error) {
	if !g.requests.TryAcquire(1) {
		return nil, errBusy
	}
	if !g.bytes.TryAcquire(int64(bytes)) {
		g.requests.Release(1)
		return nil, errBusy
	}
	return func() {
		g.bytes.Release(int64(bytes))
		g.requests.Release(1)
	}, nil
}

func (g *gate) hasFreeTurn() bool {
	free := g.turns.TryAcquire(1)
	if free {
		g.turns.Release(1)
	}
	return free
}

// work waits for a turn.
func (g *gate) work(ctx context.Context, do func() error) error {
	if !g.turns.TryAcquire(1) {
		if err := g.awaitTurn(ctx); err != nil {
			return wire.Unavailable(err)
		}
	}
	defer g.turns.Release(1)
	return do()
}

func (g *gate) awaitTurn(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.open, cancel)()
	err := g.turns.Acquire(ctx, 1)
	if err != nil && g.open.Err() != nil {
		return errors.New("the feed is stopping")
	}
	return err
}

// close returns when no request uses the feed's models any more. One goroutine calls it.
func (g *gate) close() {
	if g.open.Err() == nil {
		g.shut()
		_ = g.turns.Acquire(context.Background(), g.allTurns) // That context never ends.
	}
}
