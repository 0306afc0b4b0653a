package daemon

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// paceCollector sets how far the heap may grow between collections, for as long as the process runs. Go makes that a share of
// all that is live. But most of our heap is tables without pointers, which cost a collection nothing, and need no such room.
func paceCollector() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	percent := 0
	for ; ; time.Sleep(time.Second) {
		metrics.Read(samples)
		if next := collectorPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64()); next != percent {
			percent = next
			debug.SetGCPercent(percent) // It stops the world for a moment.
		}
	}
}

// collectorPercent takes the bytes that are live, and those that a collection has to scan.
func collectorPercent(live, scanned uint64) int {
	const leastRoom = 20 << 20 // bytes; a collection has a fixed cost too
	const least, most, step = 10, 30, 5
	percent := int(100 * max(leastRoom, scanned) / max(1, live))
	return min(most, max(least, percent/step*step))
}
