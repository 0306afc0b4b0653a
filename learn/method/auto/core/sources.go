package core

import (
	"labeltide/learn/language"
	"labeltide/learn/subword"
)

// The anchor's logits are a weighted sum of those of three sources.
const (
	WordSource      = iota // logistic regression on hashed words and pairs, from the seed words on. It learns each true label at once
	SubwordSource          // the same on characters and static vectors too. It learns when the anchor is trained from scratch
	SentimentSource        // the built-in sentiment
	SourceCount
)

// Sources is what a checkpoint holds of the sources, beside the word model.
type Sources struct {
	Weights   []float32        `cbor:"Weights"` // by source
	Subword   *subword.Weights `cbor:"Subword,omitempty"`
	Sizes     []float32        `cbor:"Sizes,omitempty"`    // the examples that it had, by class
	Languages language.Mix     `cbor:"Languages,omitzero"` // of the true labels
	// Silent marks the classes that the subword model knows nothing about. It is empty if there are none.
	Silent []bool `cbor:"Silent,omitempty"`
}
