package cuda

import (
	"errors"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"labeltide/native"
)

// With a few short texts at a time, launches take longer than the work. So a list of commands that comes again is replayed as one
// graph, and models fill small batches up to a few shapes, so that their lists do come again.

// mostBucketRows is the size of the largest batch that is filled up.
const mostBucketRows = 1024

// Bucket has a power of two of sequences, and four numbers of rows to each doubling.
func (*share) Bucket(rows, sequences int) (bucketRows, bucketSequences int) {
	const leastStep = 16 // rows
	bucketSequences = 1 << bits.Len(uint(sequences))
	least := rows + bucketSequences - sequences
	bucketRows = roundUp(least, max(leastStep, 1<<bits.Len(uint(least))/8))
	if bucketRows > mostBucketRows {
		return rows, sequences
	}
	return bucketRows, bucketSequences
}

type graph struct {
	commands []command
	runnable native.Handle // 0 until they have come a second time
	uses     int           // halved now and then, so that those of long ago count for less
	lastUse  int           // by the lane's lookups
}

const (
	fewestCommands = 8 // in a graph
	mostCommands   = 1000
	mostGraphs     = 256  // of a lane
	ageingLookups  = 4096 // after which uses are halved
)

func (g *GPU) issueAsGraph(l *lane, commands []command) error {
	if len(commands) < fewestCommands || len(commands) > mostCommands {
		return g.issue(l, commands)
	}
	known, isNew := g.lookUp(l, commands)
	if !isNew && known.runnable == 0 {
		known.runnable = g.capture(l, commands)
	}
	if known.runnable == 0 {
		return g.issue(l, commands)
	}
	return g.driver.Check("launching a graph", g.driver.LaunchGraph(known.runnable, l.stream))
}

// lookUp counts a use of some commands, and makes room for them if they are new.
func (g *GPU) lookUp(l *lane, commands []command) (known *graph, isNew bool) {
	l.lookups++
	if l.lookups%ageingLookups == 0 {
		for _, other := range l.graphs {
			other.uses /= 2
		}
	}
	key := xxhash.Sum64(unsafe.Slice((*byte)(unsafe.Pointer(&commands[0])), len(commands)*int(unsafe.Sizeof(command{}))))
	known = l.graphs[key]
	isNew = known == nil || !slices.Equal(known.commands, commands)
	if isNew {
		g.dropGraph(l, key)
		if len(l.graphs) == mostGraphs {
			g.dropGraph(l, leastUsed(l.graphs))
		}
		known = &graph{commands: slices.Clone(commands)}
		l.graphs[key] = known
	}
	known.uses++
	known.lastUse = l.lookups
	return known, isNew
}

// leastUsed returns a key. Among equals, it is that of the graph that has lain unused for longest.
func leastUsed(graphs map[uint64]*graph) (leastKey uint64) {
	var least *graph
	for key, known := range graphs {
		if least == nil || known.uses < least.uses || known.uses == least.uses && known.lastUse < least.lastUse {
			least = known
			leastKey = key
		}
	}
	return leastKey
}

// capture returns 0 if it fails, as it may for want of memory. A graph is only a shortcut, and any other fault shows again
// when the commands are issued one by one.
func (g *GPU) capture(l *lane, commands []command) (runnable native.Handle) {
	if g.driver.BeginCapture(l.stream, native.CaptureRelaxed) != 0 {
		return 0
	}
	var captured native.Handle
	err := errors.Join(g.issue(l, commands), g.driver.Check("capturing", g.driver.EndCapture(l.stream, &captured)))
	if captured != 0 {
		defer g.driver.DestroyGraph(captured)
	}
	if err != nil || g.driver.Instantiate(&runnable, captured, 0) != 0 {
		return 0
	}
	return runnable
}

func (g *GPU) dropGraph(l *lane, key uint64) {
	if known := l.graphs[key]; known != nil && known.runnable != 0 {
		g.driver.DestroyExec(known.runnable)
	}
	delete(l.graphs, key)
}

func (g *GPU) dropGraphs(l *lane) {
	for key := range l.graphs {
		g.dropGraph(l, key)
	}
}
