package ngram

import (
	"unsafe"

	"labeltide/kernels"
)

// Sum is weights.Sum, with the same bits. For two classes it is quicker.
func Sum(weights Summer, logits []float32, rows []uint32, scale float32) {
	indexed, isIndexed := weights.(*Indexed)
	if !isIndexed || indexed.Index == nil || len(logits) != 2 {
		weights.Sum(logits, rows, scale)
		return
	}
	words := indexed.Index.words
	index := unsafe.Slice((*uint64)(unsafe.Pointer(&words[0])), len(words))
	logits[0] = 0
	logits[1] = scale * kernels.SumHeld(indexed.Weights, index, rows)
}

// Warm makes the sums for so many tokens quicker, if they are many.
func Warm(weights Summer, tokens int) {
	if indexed, isIndexed := weights.(*Indexed); isIndexed && indexed.Index != nil {
		kernels.Warm(indexed.Weights, tokens)
		kernels.Warm(indexed.Index.words, tokens)
	}
}
