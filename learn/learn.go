// Package learn is the predict-and-learn engine that serve, classify and eval share.
//
// An Engine has one owner, which feeds it records and true labels in order. Any goroutine may label texts with its
// latest Snapshot. The package uses no network, disk or clock: the same records and labels, in the same order, give
// the same models, however they are batched.
package learn

import "labeltide/learn/text"

// An Example is a text with its true class.
type Example struct {
	Text  string
	Class int
}

// NoClass is the class of an empty text.
const NoClass = -1

// A Prediction is a text with what one snapshot made of it.
type Prediction struct {
	Text     string
	Doc      text.Doc `cbor:"-"`
	Snapshot uint64
	Class    int
	Scores   []float32 // by class; they sum to 1
	Votes    []float32 // (voters, classes): each of the model's voters alone
}

// Confidence is the score of the predicted class.
func (p *Prediction) Confidence() float32 { return p.Scores[p.Class] }

// Vote returns one voter's scores.
func (p *Prediction) Vote(voter int) []float32 { return p.Votes[voter*len(p.Scores):][:len(p.Scores)] }

// A Model is immutable, and safe for concurrent use.
type Model interface {
	// Voters names the modules whose votes the model reports.
	Voters() []string
	// Predict fills in Scores and Votes from Doc. The result for one text does not depend on the others.
	Predict(batch []Prediction)
}

// A Method is a way of learning. Only the engine's owner calls it.
type Method interface {
	// Model returns a copy of what has been learned.
	Model() Model
	// Teach learns from true labels.
	Teach(examples []Example)
	// StepSize is the number of records that the next Step wants.
	StepSize() int
	// Step learns from records, given what its own model predicted for them.
	Step(records []Prediction)
	Stats() Stats
	// Save returns everything that affects later results, by name. The values are valid until the next call.
	Save() map[string]any
	// Load takes that back. decode fills in the value of a name.
	Load(decode func(name string, into any) error) error
}

// Stats describes a method's state for operators. A method fills in what it has.
type Stats struct {
	Vocabulary int
	Lexicon    []int          // words, by class
	Buffers    map[string]int // texts, by buffer
	Offered    uint64         // pseudo-labels, ever
	Accepted   uint64
	Thresholds []float32 // by class
	Weights    []float32 // by voter
}

// Top returns the class with the highest score, and that score.
func Top(scores []float32) (class int, score float32) {
	for i, s := range scores {
		if s > scores[class] {
			class = i
		}
	}
	return class, scores[class]
}
