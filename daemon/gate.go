package daemon

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// The most that a feed's requests may have in flight.
const maxRequests, maxRequestBytes = 1024, 64 << 20

var errBusy = fmt.Errorf("the feed has %d requests or %d MiB of them in flight: try again shortly", maxRequests, maxRequestBytes>>20)

// A gate bounds a feed's requests. Few of them work at a time, so that a flood on one feed leaves the others their turn.
type gate struct {
	mu              sync.Mutex
	requests, bytes int
	working         chan struct{}
	closed          chan struct{}
}

func newGate() *gate {
	return &gate{working: make(chan struct{}, max(2, cores)), closed: make(chan struct{})}
}

func (g *gate) enter(bytes int) (leave func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.requests == maxRequests || g.bytes+bytes > maxRequestBytes {
		return nil, errBusy
	}
	g.requests, g.bytes = g.requests+1, g.bytes+bytes
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.requests, g.bytes = g.requests-1, g.bytes-bytes
	}, nil
}

func (g *gate) isBusy() bool { return len(g.working) == cap(g.working) }

// work waits for a turn.
func (g *gate) work(ctx context.Context, do func() error) error {
	select {
	case g.working <- struct{}{}:
		defer func() { <-g.working }()
		return do()
	case <-g.closed:
		return unavailable{errors.New("the feed is stopping")}
	case <-ctx.Done():
		return unavailable{ctx.Err()}
	}
}

// close returns when no request uses the feed's models any more.
func (g *gate) close() {
	close(g.closed)
	for range cap(g.working) {
		g.working <- struct{}{}
	}
}
