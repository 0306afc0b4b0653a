package learn

import (
	"sync/atomic"

	"labeltide/kernels"
)

// A Preparer is a Model with work on a text that no learning changes, and that can therefore be done early.
type Preparer interface {
	// Prepare does that work on texts that have their tokens. Predict gives the same answers without it.
	Prepare(batch []Prediction)
}

// takeAndPrepare learns from some records. A step keeps only one core busy, so the others meanwhile prepare the first of the
// later records. Nothing that is learned or answered depends on that.
func (e *Engine) takeAndPrepare(records, later []Prediction) {
	const chunkRecords = 32
	if e.cores == 1 || len(later) == 0 {
		e.take(records)
		return
	}
	next := later[:min(len(later), e.method.NextStep().Records)]
	snapshot := e.Snapshot()
	var claimed atomic.Int64 // records of next
	kernels.Parallel(snapshot.coresFor(next), func(core int) {
		if core == 0 {
			e.take(records)
		}
		for {
			from := int(claimed.Add(chunkRecords)) - chunkRecords
			if from >= len(next) {
				return
			}
			snapshot.Prepare(next[from:min(len(next), from+chunkRecords)])
		}
	})
}

// Rules are all that Prepare depends on: its work holds for each snapshot that has the same.
func (s *Snapshot) Rules() *Rules { return s.rules }

// Prepare does the work on texts that no learning changes. Fill then has less to do.
func (s *Snapshot) Prepare(batch []Prediction) {
	tokenize(batch, s.rules)
	if preparer, is := s.model.(Preparer); is {
		preparer.Prepare(batch)
	}
}
