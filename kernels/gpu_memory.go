package kernels

import (
	"fmt"
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"weak"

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
	*gpu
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

// take returns nil if there is no room.
func (p *pool) take(size int) *block {
	const slack = 256 << 20 // what garbage, and what idle memory, may grow to regardless
	if size = roundUp(max(1, size), f32); !p.exact {
		size = roundUp(size, max(256, 1<<bits.Len(uint(size))/16))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.free[size]) == 0 {
		// Go's collector knows nothing of this memory, so it has to be asked.
		if p.reclaim(p.recent > max(slack, p.held/2)); p.idle > max(slack, p.held/2) {
			p.trim()
		}
	}
	if len(p.free[size]) == 0 && !p.grow(size) {
		if p.reclaim(true); len(p.free[size]) == 0 {
			if p.trim(); !p.grow(size) {
				return nil
			}
		}
	}
	last := len(p.free[size]) - 1
	b := &block{p.free[size][last], size}
	p.free[size], p.idle, p.lent = p.free[size][:last], p.idle-size, append(p.lent, loan{weak.Make(b), *b})
	return b
}

func (p *pool) grow(size int) bool {
	var address native.Address
	result := native.OutOfMemory
	if p.limit == 0 || p.held+size <= p.limit {
		p.call(func() { result = p.driver.Allocate(&address, uint64(size)) })
	}
	if result == native.OutOfMemory {
		return false
	} else if err := p.driver.Check("allocating", result); err != nil {
		p.call(func() { p.lose(err) })
		panic(&Failure{err})
	}
	p.free[size], p.held, p.idle, p.recent = append(p.free[size], address), p.held+size, p.idle+size, p.recent+size
	return true
}

func (p *pool) reclaim(collect bool) {
	if collect {
		runtime.GC()
		p.recent = 0
	}
	p.lent = slices.DeleteFunc(p.lent, func(l loan) bool {
		returned := l.borrower.Value() == nil
		if returned {
			p.free[l.size], p.idle = append(p.free[l.size], l.address), p.idle+l.size
		}
		return returned
	})
}

// trim gives the idle memory back to the driver.
func (p *pool) trim() {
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
	p.held, p.idle = p.held-p.idle, 0
}

func (p *pool) exhausted(size int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	remedy := "free some, or choose a smaller model"
	if p.limit > 0 && p.held+size > p.limit-p.limit/8 {
		remedy = "raise gpu_memory, or choose a smaller model"
	}
	return fmt.Errorf("%w on the %s, with %d MiB in use and %d MiB more needed: %s", ErrOutOfMemory, p.Model, p.held>>20, ceilDiv(size, 1<<20), remedy)
}
