package learn

import "labeltide/kernels"

// A Preparer is a Model with work on a text that no learning changes, and that can therefore be done early.
type Preparer interface {
	// Prepare does that work on texts that have their tokens. Predict gives the same answers without it.
	Prepare(batch []Prediction)
}

// Rules are all that Prepare depends on: its work holds for each snapshot that has the same.
func (s *Snapshot) Rules() *Rules { return s.rules }

// Prepare does the work on texts that no learning changes. Fill then has less to do.
func (s *Snapshot) Prepare(batch []Prediction) {
	kernels.InParts(batch, s.coresFor(batch), func(part []Prediction, _ int) {
		tokenize(part, s.rules)
		if preparer, is := s.model.(Preparer); is {
			preparer.Prepare(part)
		}
	})
}
