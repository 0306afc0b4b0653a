package learn

import (
	"math/bits"

	"labeltide/internal/verdict"
	"labeltide/learn/text"
)

// A Verdict says which classes a text has, where it may have several.
type Verdict = verdict.Verdict[int]

// An Example is a text with its true class, or with NoClass if it has none of them.
type Example struct {
	Text   string `cbor:"Text"`
	Target string `cbor:"Target"`
	Class  int    `cbor:"Class"`
	// Verdict stands in for Class where a text may have several labels.
	Verdict *Verdict `cbor:"Verdict,omitempty"`
}

// Judged returns an example's verdict, or else its class as one.
func (e *Example) Judged() Verdict {
	switch {
	case e.Verdict != nil:
		return *e.Verdict
	case e.Class == NoClass:
		return Verdict{}
	}
	return Verdict{Yes: []int{e.Class}}
}

// isNoneOfThese reports whether it is for layers alone. A method that chooses one class has no use for it.
func (e *Example) isNoneOfThese() bool { return e.Class == NoClass && e.Verdict == nil }

// TargetSeparator stands between a text and its target in the whole.
const TargetSeparator = " . "

// Whole is the text as a model without segments reads it: with its target as a last sentence.
func (e *Example) Whole() string {
	if e.Target == "" {
		return e.Text
	}
	return e.Text + TargetSeparator + e.Target
}

// Key says which text a true label belongs to. It is equal for examples whose texts, and targets, differ only in letter case
// and white space. It is never zero. Checkpoints store it.
func (e *Example) Key() uint64 {
	key := text.Fingerprint(e.Text)
	if e.Target != "" { // A blank target changes nothing, and the rotation tells a text from its target.
		key ^= bits.RotateLeft64(text.Fingerprint(e.Target)^blankFingerprint, 1)
	}
	return max(1, key)
}

var blankFingerprint = text.Fingerprint("")

// Distinct keeps the last of the examples that have the same key, and returns the keys too.
func Distinct(examples []Example, keyOf func(*Example) uint64) (kept []Example, keys []uint64) {
	all := make([]uint64, len(examples))
	last := make(map[uint64]int, len(examples))
	for i := range examples {
		all[i] = keyOf(&examples[i])
		last[all[i]] = i
	}
	for i, key := range all {
		if last[key] == i {
			kept = append(kept, examples[i])
			keys = append(keys, key)
		}
	}
	return kept, keys
}

// ClassSizes counts the examples of each class.
func ClassSizes(examples []Example, classes int) []int {
	sizes := make([]int, classes)
	for _, e := range examples {
		for _, class := range e.Judged().Yes {
			sizes[class]++
		}
	}
	return sizes
}
