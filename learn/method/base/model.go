package base

import "labeltide/learn"

// NoVoters is embedded in a model that has none.
type NoVoters struct{}

// Votes implements learn.Model.
func (NoVoters) Votes() int { return 0 }

// Voters implements learn.Model.
func (NoVoters) Voters() []string { return nil }

// Undecided is a model that gives every class the same score.
type Undecided struct{ NoVoters }

// Predict implements learn.Model.
func (Undecided) Predict(batch []learn.Prediction) {
	for i := range batch {
		scores := batch[i].Scores
		for class := range scores {
			scores[class] = 1 / float32(len(scores))
		}
	}
}
