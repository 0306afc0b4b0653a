package selftrain

import (
	"maps"
	"math/rand/v2"
	"slices"

	"labeltide/learn"
	"labeltide/learn/method/base"
	"labeltide/learn/method/fifo"
)

// A trainable is a kind of model that self-training can use.
type trainable interface {
	// epochs is the number that suits it.
	epochs() int
	// isQuick reports whether it can afford to be trained several times over.
	isQuick() bool
	// begin starts a run from scratch. Each call of epoch passes over the training set once, and returns the weights, or nil if
	// it was interrupted. The buffer is what that set was drawn from, or nil for a trial that has to leave no trace.
	begin(buffer, training []*fifo.Entry, epochs int, rng *rand.Rand) (epoch func() learn.Weights)
	model(weights learn.Weights) (learn.Model, error)
	// inherit returns weights for another label set.
	inherit(weights learn.Weights, classes learn.ClassMap) learn.Weights
	// parts adds whatever else it keeps to a checkpoint, and load takes that back.
	parts() map[string]any
	load(decode learn.Decoder) error
}

var trainables = map[string]func(base.Settings, base.Env) (trainable, error){"ngram": newNgramKind, "han": newHANKind, "bert": newBERTKind}

// Models lists what can be trained.
func Models() []string { return slices.Sorted(maps.Keys(trainables)) }

// stateless is part of a trainable that keeps nothing but its weights.
type stateless struct{}

func (stateless) parts() map[string]any { return map[string]any{} }

func (stateless) load(learn.Decoder) error { return nil }

func classesOf[T int | int32](entries []*fifo.Entry) (classes []T) {
	for _, e := range entries {
		classes = append(classes, T(e.Class))
	}
	return classes
}
