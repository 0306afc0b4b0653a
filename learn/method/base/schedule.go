package base

import "labeltide/learn"

// IsTrainingDue says when true labels call for training from scratch at once: when one message has brought one in so many
// of them, or when half of them are waiting. Labels that trickle in then cost little more than those that come together.
func IsTrainingDue(message, waiting, total, oneIn int) bool {
	return message*oneIn >= total || 2*waiting >= total
}

// GrowingSteps start small, because a young model changes fastest.
type GrowingSteps struct {
	First, Largest int // records
	OneIn          int // a step has one in so many of the records before it
}

// After returns the limits of the step that follows so many records.
func (g GrowingSteps) After(records uint64) learn.StepLimits {
	size := min(uint64(g.Largest), max(uint64(g.First), records/uint64(g.OneIn)))
	return learn.StepLimits{Records: int(size), Bytes: 8 << 20}
}
