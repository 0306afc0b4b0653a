// Package disk watches the room in the state folder. As it fills, the feeds refuse input, and then stop storing results, so
// that there is always room for a checkpoint.
package disk

import (
	"context"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"labeltide/daemon/pace"
	"labeltide/state"
)

const (
	// Poll is how often Measure should be called.
	Poll = 100 * time.Millisecond
	// A write that did not fit is tried again well within this time.
	overflowMemory = 10 * time.Second
)

// A Monitor is what the feeds of a daemon know of its disk.
type Monitor struct {
	// Turns are for encoding a checkpoint, which can double a model's memory.
	Turns *semaphore.Weighted

	dir        string
	store      *state.Store
	stateLimit int64 // or 0
	hasStreams bool  // the embedded server writes there too

	shortage          atomic.Pointer[error]
	dire              atomic.Bool
	tight             atomic.Bool
	largestCheckpoint atomic.Int64
}

// NewMonitor returns one that reports no shortage until it has measured.
func NewMonitor(dir string, store *state.Store, stateLimit int64, hasStreams bool) *Monitor {
	return &Monitor{Turns: semaphore.NewWeighted(2), dir: dir, store: store, stateLimit: stateLimit, hasStreams: hasStreams}
}

// Dir is the state folder's absolute path.
func (m *Monitor) Dir() string {
	if absolute, err := filepath.Abs(m.dir); err == nil {
		return absolute
	}
	return m.dir
}

// Shortage says why input must be refused, or is nil.
func (m *Monitor) Shortage() error {
	if err := m.shortage.Load(); err != nil {
		return *err
	}
	return nil
}

// IsTight reports whether the budget has no room for older checkpoints.
func (m *Monitor) IsTight() bool { return m.tight.Load() }

// AwaitRoom returns when results may be stored.
func (m *Monitor) AwaitRoom(ctx context.Context) error {
	if !m.dire.Load() {
		return ctx.Err()
	}
	return pace.Until(ctx, Poll, func() bool { return !m.dire.Load() })
}

// NoteCheckpoint tells it how much room one has taken.
func (m *Monitor) NoteCheckpoint(bytes int64) {
	for old := m.largestCheckpoint.Load(); bytes > old; old = m.largestCheckpoint.Load() {
		m.largestCheckpoint.CompareAndSwap(old, bytes)
	}
}

// Room is that of the whole disk.
func (m *Monitor) Room() (free, size int64, err error) {
	var s unix.Statfs_t
	err = unix.Statfs(m.dir, &s)
	return int64(s.Bavail) * s.Bsize, int64(s.Blocks) * s.Bsize, err
}

// Measure looks at the disk again.
func (m *Monitor) Measure() {
	checkpoint := m.largestCheckpoint.Load()
	free, size, err := m.Room()
	known := err == nil && size > 0
	reserve := min(512<<20, max(32<<20, size/10))
	m.dire.Store(known && m.hasStreams && free < checkpoint+reserve/4)
	if m.Shortage() != nil {
		reserve += reserve / 4 // So that it does not flap.
	}

	overflowed := m.store.Overflowed(time.Now().Add(-overflowMemory))
	exceeds := func(more int64) bool { return overflowed || m.stateLimit > 0 && m.store.Used()+more > m.stateLimit }
	m.tight.Store(exceeds(3 * checkpoint))
	var shortage error
	if known && free < checkpoint+reserve {
		shortage = fmt.Errorf("the disk of %s is nearly full: free some room", m.dir)
	} else if exceeds(max(checkpoint/4, 2<<20)) {
		shortage = fmt.Errorf("checkpoints and true labels fill their %s of disk_budget: raise it", humanize.IBytes(uint64(m.stateLimit)))
	}
	m.shortage.Store(&shortage)
}
