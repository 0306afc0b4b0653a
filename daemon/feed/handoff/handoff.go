// Package handoff is all that a feed's server and learner share: a queue of served messages that goes one way, and an
// immutable snapshot that goes the other.
package handoff

import (
	"sync/atomic"
	"time"

	"labeltide/daemon/feed/checkpoint"
	"labeltide/daemon/recipe"
	"labeltide/daemon/results"
	"labeltide/ingest/jetstream"
	"labeltide/ingest/queue"
	"labeltide/ingest/record"
	"labeltide/learn"
	"labeltide/learn/language"
	"labeltide/learn/text"
)

// BatchRecords is the most that are labelled by one snapshot and acknowledged together, unless one message has more.
const BatchRecords = 512

// LeadBytes is the length of text that counts as one record toward the lead, which so bounds the queue's memory.
const LeadBytes = 16 << 10

// A Link joins a server and a learner.
type Link struct {
	Queue    *queue.Queue[Served]
	Snapshot atomic.Pointer[Snapshot]
	// HeldBack is set while the server waits for a consumer of the results, which may take any time.
	HeldBack atomic.Bool
}

// NewLink returns one whose queue is full at lead records.
func NewLink(lead int) *Link { return &Link{Queue: queue.New[Served](lead)} }

// A Served message is one whose results are stored, on its way to the learner.
type Served struct {
	jetstream.Cursor
	Subject     string
	Size        int                // in the stream
	Weight      int                // on the queue
	IDs         []uint64           // hashed, one for each record
	Predictions []learn.Prediction // none if the learner is to skip the message
}

// NewServed describes a message and those of its records that could be read.
func NewServed(m *jetstream.Message, records []record.Record, predictions []learn.Prediction) Served {
	s := Served{Cursor: m.Cursor, Subject: m.Subject, Size: m.Size(), IDs: make([]uint64, len(records)), Predictions: predictions}
	for i := range records {
		s.IDs[i] = text.Key(records[i].ID)
	}
	s.Weight = max(len(records), len(m.Data)/LeadBytes)
	return s
}

// Skip keeps the message's texts from the learner. A label can still name its records.
func (s *Served) Skip() {
	s.Predictions = nil
	s.Weight = 0
}

// UnprovenLabel stands in metrics for the name of a label that may be a text which was sent in the wrong field.
const UnprovenLabel = "%new"

// A Snapshot is the model that serves, and what the learner shows of itself.
type Snapshot struct {
	*results.Model
	PublicLabels     []string // by class: the names that may be shown without a token
	Progress         checkpoint.Progress
	Rollbacks        checkpoint.Rollbacks
	Frozen           bool
	StepRoom         int              // as the engine's
	Relabels         []recipe.Relabel // that the model's labels have followed
	Edits            recipe.Edits
	Drift            float64 // the last window's MMD
	UnknownLanguages []language.Share
	Saved            time.Time // of the newest checkpoint
}

// Answered is a batch whose results are stored. It is valid during the call that it is passed to.
type Answered struct {
	Snapshot    *Snapshot
	Messages    []*jetstream.Message
	Records     []record.Record // those that have a result
	Ends        []int           // message i has the records up to Ends[i]
	Predictions []learn.Prediction
	Dead        int // records
	LearnerLag  int
}
