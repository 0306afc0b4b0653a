package method

import (
	"iter"
	"math/rand/v2"
	"slices"

	"labeltide/learn/text"
)

// A buffer holds the newest texts of each class. It keeps their tokens only.
type buffer struct {
	PerClass int      `cbor:"PerClass"`
	ByClass  [][]kept `cbor:"ByClass"`
}

type kept struct {
	Key uint64   `cbor:"Key"` // of the whole text
	Doc text.Doc `cbor:"Doc"`
	Age uint8    `cbor:"Age"`
}

func newBuffer(classes, size int) buffer {
	return buffer{PerClass: max(1, size/classes), ByClass: make([][]kept, classes)}
}

func (b *buffer) add(class int, k kept) {
	texts := b.ByClass[class]
	if texts = append(texts, k); len(texts) > b.PerClass {
		texts[0], texts = kept{}, texts[1:]
	}
	b.ByClass[class] = texts
}

func (b *buffer) remove(keys map[uint64]int) {
	for class, texts := range b.ByClass {
		b.ByClass[class] = slices.DeleteFunc(texts, func(k kept) bool { _, listed := keys[k.Key]; return listed })
	}
}

func (b *buffer) len() (n int) {
	for _, texts := range b.ByClass {
		n += len(texts)
	}
	return n
}

func (b *buffer) has(class int) bool { return len(b.ByClass[class]) > 0 }

func (b *buffer) draw(class int, rng *rand.Rand) text.Doc {
	return b.ByClass[class][rng.IntN(len(b.ByClass[class]))].Doc
}

// all yields each text with its class.
func (b *buffer) all() iter.Seq2[int, text.Doc] {
	return func(yield func(int, text.Doc) bool) {
		for class, texts := range b.ByClass {
			for _, k := range texts {
				if !yield(class, k.Doc) {
					return
				}
			}
		}
	}
}
