package cotrain

import (
	"iter"
	"math/rand/v2"
	"slices"

	"labeltide/learn"
	"labeltide/learn/text"
)

// A buffer holds the newest texts of each class. It keeps their tokens only.
type buffer struct {
	PerClass int         `cbor:"PerClass"`
	ByClass  [][]Excerpt `cbor:"ByClass"`

	keys map[uint64]int // how many texts have each; nil until it is needed
}

// An Excerpt is some tokens of a text.
type Excerpt struct {
	Key uint64   `cbor:"Key"` // of a true label its learn.Example's, and otherwise the text's fingerprint
	Doc text.Doc `cbor:"Doc"`
	Age uint8    `cbor:"Age"`
}

// HasExpired reports whether it is too old to hold.
func (e Excerpt) HasExpired() bool { return e.Age >= learn.Ages }

func newBuffer(classes, size int) buffer {
	return buffer{PerClass: max(1, size/classes), ByClass: make([][]Excerpt, classes)}
}

func (b *buffer) add(class int, e Excerpt) {
	b.ByClass[class] = append(b.ByClass[class], e)
	texts := b.ByClass[class]
	if len(texts) > b.PerClass {
		b.count(texts[0].Key, -1)
		texts[0] = Excerpt{} // Its tokens can be freed.
		b.ByClass[class] = texts[1:]
	}
	b.count(e.Key, 1)
}

func (b *buffer) count(key uint64, change int) {
	if b.keys == nil {
		return
	}
	b.keys[key] += change
	if b.keys[key] == 0 {
		delete(b.keys, key)
	}
}

func (b *buffer) holds(key uint64) bool {
	if b.keys == nil {
		b.keys = map[uint64]int{}
		for _, e := range slices.Concat(b.ByClass...) {
			b.keys[e.Key]++
		}
	}
	return b.keys[key] > 0
}

// remove drops the texts with some keys.
func (b *buffer) remove(keys []uint64) {
	held := map[uint64]bool{}
	for _, key := range keys {
		if b.holds(key) {
			held[key] = true
		}
	}
	if len(held) > 0 {
		b.removeIf(func(_ int, e Excerpt) bool { return held[e.Key] })
	}
}

func (b *buffer) removeIf(drop func(class int, e Excerpt) bool) {
	for class, texts := range b.ByClass {
		b.ByClass[class] = slices.DeleteFunc(texts, func(e Excerpt) bool {
			dropped := drop(class, e)
			if dropped {
				b.count(e.Key, -1)
			}
			return dropped
		})
	}
}

// inherit adds another buffer's texts. Where classes merge they take turns, so that the newest of each stay.
func (b *buffer) inherit(old *buffer, classes learn.ClassMap) {
	for back := old.PerClass; back > 0; back-- {
		for from, texts := range old.ByClass {
			if class := classes.To[from]; class != learn.NoClass && back <= len(texts) {
				b.add(class, texts[len(texts)-back])
			}
		}
	}
}

// newest returns up to n texts, as many of each class.
func (b *buffer) newest(n int) (all []Excerpt) {
	for _, texts := range b.ByClass {
		all = append(all, texts[max(0, len(texts)-n/len(b.ByClass)):]...)
	}
	return all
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
			for _, e := range texts {
				if !yield(class, e.Doc) {
					return
				}
			}
		}
	}
}

func (b *buffer) sizes() []int {
	sizes := make([]int, len(b.ByClass))
	for class, texts := range b.ByClass {
		sizes[class] = len(texts)
	}
	return sizes
}
