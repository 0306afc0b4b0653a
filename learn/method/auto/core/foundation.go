package core

import (
	"slices"

	"labeltide/learn"
	"labeltide/learn/ngram"
	"labeltide/learn/subword"
)

// A Foundation is what the anchor had learned from true labels whose texts are withheld. It cannot be trained on them again, so
// later training builds on this.
type Foundation struct {
	Words    *ngram.Sparse    `cbor:"Words"` // the word model, less its seed words
	Subwords []EarlierSubword `cbor:"Subwords"`
	Weights  []float32        `cbor:"Weights"` // of the sources
}

// An EarlierSubword is a subword model whose examples are withheld.
type EarlierSubword struct {
	Weights *subword.Weights `cbor:"Weights"`
	Sizes   []float32        `cbor:"Sizes"` // its examples, by class
}

// Inherit maps it to another label set.
func (f *Foundation) Inherit(h *learn.Heritage) {
	f.Words = f.Words.Dense().Inherit(h.Classes).NonZero(h.Classes.Classes)
	for i, earlier := range f.Subwords {
		f.Subwords[i] = EarlierSubword{Weights: earlier.Weights.Inherit(h.Classes, h.SameVectors), Sizes: h.Classes.Sum(earlier.Sizes)}
	}
}

// Withhold leaves of each true label only its class, and the key by which its text is recognised.
func (t *Truth) Withhold() {
	for i, e := range t.Examples {
		t.Examples[i] = &Taught{Example: ngram.Example{Class: e.Class}, TextKeys: e.TextKeys, At: e.At, IsWithheld: true}
	}
	t.Unfitted = 0
	t.Index()
}

// Trainable returns the true labels that are not withheld.
func (t *Truth) Trainable() []*Taught {
	if t.Foundation == nil {
		return t.Examples
	}
	return slices.DeleteFunc(slices.Clone(t.Examples), func(e *Taught) bool { return e.IsWithheld })
}

// withheldBeside returns the withheld true labels whose texts are not among some others.
func (t *Truth) withheldBeside(others []*Taught) (withheld []*Taught) {
	if t.Foundation == nil {
		return nil
	}
	isReplaced := CoversAny(KeysOf(others))
	for _, e := range t.Examples {
		if e.IsWithheld && !isReplaced(e.TextKeys) {
			withheld = append(withheld, e)
		}
	}
	return withheld
}

// RestsOnWithheld reports whether what was fitted to withheld true labels is worth more than a fit to the others would be.
func (c *Common) RestsOnWithheld() bool {
	trainable := len(c.Truth.Trainable())
	return trainable < min(c.Params.Truth.ReplaceWithheld, len(c.Truth.Examples)-trainable)
}
