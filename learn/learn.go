// Package learn is the predict-and-learn engine that serve, classify and eval share.
//
// An Engine has one owner, which feeds it records and true labels in order. Any goroutine may label texts with its
// latest Snapshot. The package uses no network, disk or clock: the same records and labels, in the same order, give
// the same models, however they are batched.
package learn

import (
	"slices"

	"labeltide/kernels"
	"labeltide/learn/text"
)

// A Model is immutable, and safe for concurrent use.
type Model interface {
	// Votes is the number of votes that the model leaves in a prediction.
	Votes() int
	// Voters names the first of them, which are the scores of modules that could answer alone.
	Voters() []string
	// Predict fills in Scores and Votes from Doc. The result for one text does not depend on the others.
	Predict(batch []Prediction)
}

// An Explainer is a Model that can say why it chose a class.
type Explainer interface {
	// Weigh sets how much each token speaks for the class, in log-odds.
	Weigh(weights []float32, e Explained)
}

// Explained is a text with the class that it was given.
type Explained struct {
	Text      string
	Doc       text.Doc // without the words that are banned
	Spellings []string // by token
	Class     int
}

// An Anchored model can say what it would answer had it learned nothing from the stream.
type Anchored interface {
	Unadapted(p *Prediction) (class int)
}

// A MultiLabeller is a Model that scores each class by itself, so that a text may have any number of them.
type MultiLabeller interface {
	// Thresholds has the least score at which each class is given. With nil it chooses one class after all.
	Thresholds() []float32
}

// An Event is something that an operator should know.
type Event struct {
	Kind, Message string
	Details       map[string]any
	// From and To are the earliest and the latest Written of the records that it is about, or 0.
	From, To int64
	// After is the number of records that the engine had taken by then, since it was made or loaded.
	After int
}

// A Method is a way of learning. Only the engine's owner calls it.
type Method interface {
	// Model returns a copy of what has been learned. It may return the same one for as long as nothing changes.
	Model() Model
	// Damping returns what a snapshot multiplies that model's scores by, or nil.
	Damping() Damping
	// Sharpness is the power that it raises them to before that.
	Sharpness() float32
	// Teach learns from true labels.
	Teach(examples []Example)
	// Reteach and Inherit are as the engine's.
	Reteach(truth []Example)
	Inherit(h *Heritage, truth []Example) error
	// NextStep says when the next Step is due.
	NextStep() StepLimits
	// Step learns from records, given what its own model predicted for them.
	Step(records []Prediction) []Event
	// Age and Forget are as the engine's.
	Age()
	Forget(forms []Example)
	Stats() Stats
	// Save returns everything that affects later results, by name. The values are valid until the next call.
	Save() map[string]any
	// Load takes that back.
	Load(decode Decoder) error
}

// A Decoder fills in the value of a checkpoint's part.
type Decoder = func(name string, into any) error

// StepLimits end a step, whichever is met first.
type StepLimits struct {
	Records int
	Bytes   int   // of text, so that long documents need no more memory than short ones
	Span    int64 // nanoseconds: if it is set, the records of a step lie between two neighbouring multiples of it
}

// WeightsPart names the part of a checkpoint that holds a method's Weights, if it has any.
const WeightsPart = "weights"

// Weights are large, and never change once they are made. They are stored as they lie in memory.
type Weights []float32

// A ChangingTable is stored in the same way, and is decoded as Weights. Its method goes on changing it.
type ChangingTable []float32

// Stats describes a method's state for operators. A method fills in what it has.
type Stats struct {
	Vocabulary int
	Lexicon    []int          // words, by class
	Buffers    map[string]int // texts, by buffer
	Offered    uint64         // pseudo-labels, ever
	Accepted   uint64
	Thresholds []float32          // by class
	Weights    map[string]float32 // by voter
	Words      []Word
	Examples   []Example // in an LLM's prompt
}

// A Word is one that a method takes as a sign of a class.
type Word struct {
	Spelling string
	Class    int
	Origin   string // seeded, taught or learned
}

// Top returns the class with the highest score, and that score.
func Top(scores []float32) (class int, score float32) {
	class = max(0, slices.Index(scores, kernels.Largest(scores))) // A NaN is not found.
	return class, scores[class]
}

// Lead is how far the top score is ahead of the next, from 0 for a tie to 1.
func Lead(scores []float32) float32 {
	class, top := Top(scores)
	var second float32
	for i, score := range scores {
		if i != class && score > second {
			second = score
		}
	}
	return (top - second) / (top + second)
}

// Margin is a class's logit less the mean of the others.
func Margin(logits []float32, class int) float32 {
	var sum float32
	for _, logit := range logits {
		sum += logit
	}
	return logits[class] - (sum-logits[class])/float32(len(logits)-1)
}
