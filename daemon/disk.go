package daemon

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// A disk is how full the state folder's is. As it fills, the feeds refuse input, and then stop storing results, so that
// there is always room for a checkpoint.
type disk struct {
	shortage atomic.Pointer[error]
	dire     atomic.Bool
	tight    atomic.Bool   // the budget has no room for older checkpoints
	turns    chan struct{} // to write one
}

func (k *disk) short() error {
	if err := k.shortage.Load(); err != nil {
		return *err
	}
	return nil
}

func (k *disk) awaitRoom(ctx context.Context) error {
	for k.dire.Load() && sleep(ctx, diskPoll) {
		continue
	}
	return ctx.Err()
}

const (
	diskPoll = 100 * time.Millisecond
	// A write that did not fit is tried again well within this time.
	overflowMemory = 10 * time.Second
)

func diskRoom(dir string) (free, size int64, err error) {
	var s unix.Statfs_t
	err = unix.Statfs(dir, &s)
	return int64(s.Bavail) * s.Bsize, int64(s.Blocks) * s.Bsize, err
}

func (d *daemon) measureDisk() {
	var (
		checkpoint int64
		shortage   error
	)
	for _, f := range d.feeds() {
		checkpoint = max(checkpoint, f.checkpointBytes.Load())
	}
	free, size, err := diskRoom(d.State)
	reserve := min(512<<20, max(32<<20, size/10))
	known := err == nil && size > 0
	d.disk.dire.Store(known && d.embedded != nil && free < checkpoint+reserve/4)
	if d.disk.short() != nil {
		reserve += reserve / 4 // So that it does not flap.
	}
	limit, overflowed := d.StateLimit(), d.store.Overflowed(time.Now().Add(-overflowMemory))
	d.disk.tight.Store(overflowed || limit > 0 && d.store.Used()+3*checkpoint > limit)
	if known && free < checkpoint+reserve {
		shortage = fmt.Errorf("the disk of %s is nearly full: free some room", d.State)
	} else if overflowed || limit > 0 && d.store.Used()+max(checkpoint/4, 2<<20) > limit {
		shortage = fmt.Errorf("checkpoints and true labels fill their %s of disk_budget: raise it", humanize.IBytes(uint64(limit)))
	}
	d.disk.shortage.Store(&shortage)
}

// guardDisk also starts the embedded server again after a failed write, from which it does not recover by itself.
func (d *daemon) guardDisk(ctx context.Context) {
	refusing := map[*feed]bool{}
	for ; ctx.Err() == nil; sleep(ctx, diskPoll) {
		d.measureDisk()
		shortage, now := d.disk.short(), map[*feed]bool{}
		if d.embedded != nil && shortage == nil && d.embedded.Failed() {
			d.log.Warn("starting the embedded NATS server again, after a failed write", "error", d.embedded.Restart())
			sleep(ctx, time.Second)
		}
		for _, f := range d.feeds() {
			was, known := refusing[f]
			if s := f.streams.Load(); d.embedded == nil || known && was == (shortage != nil) {
				now[f] = was
			} else if s != nil && s.input.Refuse(ctx, shortage != nil) == nil && s.labels.Refuse(ctx, shortage != nil) == nil {
				now[f] = shortage != nil
			} else if shortage == nil {
				continue
			}
			f.report("taking input", shortage)
		}
		refusing = now
	}
}
