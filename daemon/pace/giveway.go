package pace

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// GiveWay gives a goroutine that trains a thread of its own, which ends with it. Threads that wake may take its core, and it is
// left half a share of a busy box. With much less a learner would starve there, and hold up the answers, which wait for it.
// A refusal only costs latency.
func GiveWay() {
	runtime.LockOSThread()
	priority, _ := unix.Getpriority(unix.PRIO_PROCESS, 0) // 20 less the nice value
	_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_BATCH, Nice: int32(23 - priority), Runtime: uint64(100 * time.Millisecond)}, 0)
}
