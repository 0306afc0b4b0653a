package cuda

import (
	"sync"
	"sync/atomic"
)

// reserveBytes are held for cuBLAS, which allocates outside our pools. Neither those nor an LLM can then take the last of the memory.
const reserveBytes = 128 << 20

// takeReserve does nothing if there is no room. It runs on the context's thread.
func (g *GPU) takeReserve() {
	if g.reserve == 0 && g.driver.Allocate(&g.reserve, reserveBytes) != 0 {
		g.reserve = 0
	}
}

// freeReserve runs on the context's thread.
func (g *GPU) freeReserve() {
	if g.reserve != 0 {
		g.driver.Free(g.reserve) // A context that is broken says so at its next job.
		g.reserve = 0
	}
}

// The bounds of BatchRows.
const (
	mostRows   = 16 << 10
	fewestRows = 32
)

// Batches are doubled after calmPasses without a shortage. Each try that ends in another doubles that wait, up to mostSetbacks times.
const (
	calmPasses   = 256
	mostSetbacks = 8
)

// A batchSize falls when memory runs out, and grows back when that has not happened for a while.
type batchSize struct {
	halvings atomic.Int32

	mu        sync.Mutex
	calm      int // passes since the last change or shortage
	setbacks  int
	isOnTrial bool // it has grown, and not yet lasted
}

func (b *batchSize) rows() int { return mostRows >> b.halvings.Load() }

// shrink is for a pass that began after so many halvings and ran out of memory. It reports whether a smaller one is worth trying.
func (b *batchSize) shrink(halvings int32) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calm = 0
	if b.isOnTrial {
		b.setbacks = min(mostSetbacks, b.setbacks+1)
		b.isOnTrial = false
	}
	if mostRows>>halvings <= fewestRows {
		return false
	}
	b.halvings.Store(max(b.halvings.Load(), halvings+1))
	return true
}

// passed counts a pass that had room, and reports whether batches have grown.
func (b *batchSize) passed() (hasGrown bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calm++
	if b.calm < calmPasses<<b.setbacks {
		return false
	}
	b.calm = 0
	b.isOnTrial = b.halvings.Load() > 0
	if !b.isOnTrial {
		b.setbacks = 0
		return false
	}
	b.halvings.Add(-1)
	return true
}
