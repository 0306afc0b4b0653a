package learn

import (
	"math/bits"

	"labeltide/learn/text"
)

// An Example is a text with its true class.
type Example struct {
	Text   string `cbor:"Text"`
	Target string `cbor:"Target"`
	Class  int    `cbor:"Class"`
}

// Whole is the text as a model without segments reads it: with its target as a last sentence.
func (e *Example) Whole() string {
	if e.Target == "" {
		return e.Text
	}
	return e.Text + " . " + e.Target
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
		sizes[e.Class]++
	}
	return sizes
}
