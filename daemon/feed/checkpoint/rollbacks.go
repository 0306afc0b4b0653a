package checkpoint

import (
	"slices"
	"time"
)

// Rollbacks is the way back that an operator has taken. Checkpoints are told apart by their count of records, which is the
// same on every daemon that shares the feed.
type Rollbacks struct {
	Undone []Span `cbor:"Undone"` // oldest first
	Last   int64  `cbor:"Last"`   // when the last rollback was, in Unix nanoseconds
}

// A Span is the learning between two counts of records, which a rollback has undone.
type Span struct {
	After uint64 `cbor:"After"`
	UpTo  uint64 `cbor:"UpTo"`
}

// HasUndone reports whether a checkpoint holds learning that the present model has been rolled back from.
func (r *Rollbacks) HasUndone(h *Header) bool {
	isOutcome := h.Rollbacks.Last == r.Last
	return !isOutcome && slices.ContainsFunc(r.Undone, func(s Span) bool { return s.After < h.Progress.Records && h.Progress.Records <= s.UpTo })
}

// A rollback that follows another within this time goes on back from there, whatever the feed has learned in between.
const rollbackRun = time.Hour

// IsRepeat reports whether a rollback now, at a count of records, would continue a run of them.
func (r *Rollbacks) IsRepeat(records uint64) bool {
	if len(r.Undone) == 0 {
		return false
	}
	return r.Undone[len(r.Undone)-1].UpTo == records || time.Since(time.Unix(0, r.Last)) < rollbackRun
}

// NextBack returns the index of the newest checkpoint that has learned less than the present model, or -1. That model has a snapshot
// id, and its feed a count of records.
func (r *Rollbacks) NextBack(kept []Kept, records, snapshot uint64) int {
	limit := records
	isRepeat := r.IsRepeat(records)
	if isRepeat {
		limit = r.Undone[len(r.Undone)-1].After
	}
	i := slices.IndexFunc(kept, func(c Kept) bool { return c.Header.Progress.Records < limit && !r.HasUndone(&c.Header) })
	if i >= 0 || isRepeat {
		return i
	}
	// Only labels or an operator have changed the model since any checkpoint.
	return slices.IndexFunc(kept, func(c Kept) bool { return c.Header.Snapshot < snapshot && !r.HasUndone(&c.Header) })
}

// RolledBack says that all which was learned after a checkpoint, up to a count of records, is undone, beside what had been by then.
func RolledBack(to *Header, records uint64) Rollbacks {
	const mostSpans = 100
	undone := slices.Concat(to.Rollbacks.Undone, []Span{{After: to.Progress.Records, UpTo: records}})
	return Rollbacks{Undone: undone[max(0, len(undone)-mostSpans):], Last: time.Now().UnixNano()}
}
