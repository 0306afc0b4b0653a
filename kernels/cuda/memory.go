package cuda

import (
	"fmt"
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"weak"

	"labeltide/kernels"
	"labeltide/native"
)

// A block is GPU memory, which goes back to its pool once nothing refers to it.
type block struct {
	address native.Address
	size    int
}

// A pool keeps one device's memory within a limit, and reuses it, since the driver is slow to allocate and stops the
// whole GPU to free.
type pool struct {
	*GPU
	limit int  // bytes, or 0
	exact bool // sizes are not rounded up

	mu                 sync.Mutex
	lent               []loan
	free               map[int][]native.Address // by size
	held, idle, recent int                      // bytes: in all, in free, and allocated since the last collection
}

type loan struct {
	borrower weak.Pointer[block]
	block
}

const alignment = 256 // bytes

func (p *pool) SetLimit(bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limit = bytes
}

func (p *pool) Trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reclaim(true)
	p.freeIdle()
}

// take returns nil if there is no room.
func (p *pool) take(size int) *block {
	size = roundUp(max(1, size), f32)
	if !p.exact { // With eight sizes to each doubling, a block is likely to be used again.
		size = roundUp(size, max(alignment, 1<<bits.Len(uint(size))/16))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.findFree(size) {
		return nil
	}
	last := len(p.free[size]) - 1
	b := &block{address: p.free[size][last], size: size}
	p.free[size] = p.free[size][:last]
	p.idle -= size
	p.lent = append(p.lent, loan{borrower: weak.Make(b), block: *b})
	return b
}

// findFree tries ever more costly ways to have a free block of a size.
func (p *pool) findFree(size int) bool {
	if len(p.free[size]) > 0 {
		return true
	}
	slack := max(256<<20, p.held/2) // what garbage, and what idle memory, may grow to
	p.reclaim(p.recent > slack)
	if p.idle > slack {
		p.freeIdle()
	}
	if len(p.free[size]) > 0 || p.grow(size) {
		return true
	}
	p.reclaim(true)
	if len(p.free[size]) > 0 {
		return true
	}
	p.freeIdle()
	return p.grow(size)
}

// grow allocates a free block, and reports whether there was room.
func (p *pool) grow(size int) bool {
	var address native.Address
	result := native.OutOfMemory
	if p.limit == 0 || p.held+size <= p.limit {
		p.call(func() { result = p.driver.Allocate(&address, uint64(size)) })
	}
	if result == native.OutOfMemory {
		return false
	}
	if err := p.driver.Check("allocating", result); err != nil {
		p.call(func() { p.lose(err) })
		panic(&kernels.Failure{Cause: err})
	}
	p.free[size] = append(p.free[size], address)
	p.held += size
	p.idle += size
	p.recent += size
	return true
}

// reclaim takes back the blocks that Go's collector has dropped. That knows nothing of their size, so it may have to be
// asked to collect.
func (p *pool) reclaim(collect bool) {
	if collect {
		runtime.GC()
		p.recent = 0
	}
	p.lent = slices.DeleteFunc(p.lent, func(l loan) bool {
		returned := l.borrower.Value() == nil
		if returned {
			p.free[l.size] = append(p.free[l.size], l.address)
			p.idle += l.size
		}
		return returned
	})
}

// freeIdle gives the idle memory back to the driver.
func (p *pool) freeIdle() {
	p.call(func() {
		for _, l := range p.allLanes {
			p.dropGraphs(l)
		}
		for _, addresses := range p.free {
			for _, address := range addresses {
				p.driver.Free(address) // A context that is broken says so at its next job.
			}
		}
	})
	clear(p.free)
	p.held -= p.idle
	p.idle = 0
}

func (p *pool) exhausted(size int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	remedy := "free some, or choose a smaller model"
	if p.limit > 0 && p.held+size > p.limit-p.limit/8 {
		remedy = "raise gpu_memory, or choose a smaller model"
	}
	return fmt.Errorf("%w on the %s, with %d MiB in use and %d MiB more needed: %s", kernels.ErrOutOfMemory, p.Model, p.held>>20, ceilDiv(size, 1<<20), remedy)
}

func ceilDiv(n, unit int) int { return (n + unit - 1) / unit }

func roundUp(n, unit int) int { return ceilDiv(n, unit) * unit }
