// Package word2vec trains word vectors continuously, on a vocabulary that grows up to a bound.
package word2vec

import (
	"math/bits"

	"labeltide/learn/text"
)

// Unknown is the id of every word that is not in the vocabulary. Its vector is zero.
const Unknown = 0

// An index finds a word's id, by open addressing.
type index struct {
	words []text.Token // by id
	slots []int32
	bits  uint
}

func newIndex(words []text.Token) index {
	x := index{words: words, bits: uint(bits.Len(uint(max(1024, 3*len(words)))))}
	x.slots = make([]int32, 1<<x.bits)
	for id, word := range words[1:] {
		*x.find(word) = int32(id + 1)
	}
	return x
}

func (x *index) find(word text.Token) *int32 {
	for slot := word.Slot(x.bits); ; slot = (slot + 1) & (1<<x.bits - 1) {
		if id := x.slots[slot]; id == Unknown || x.words[id] == word {
			return &x.slots[slot]
		}
	}
}

// ID returns the id of a token's word.
func (x *index) ID(token text.Token) int32 { return *x.find(token.Word()) }

func (x *index) add(word text.Token) int32 {
	id := int32(len(x.words))
	*x.find(word) = id
	x.words = append(x.words, word)
	if 2*len(x.words) > len(x.slots) {
		*x = newIndex(x.words)
	}
	return id
}

const candidateBits = 18

// candidates counts words that are not yet in the vocabulary, in fixed memory. An entry is a fingerprint above a
// count of 8 bits. A word takes over the entry of another, so a stream of one-off words costs nothing.
type candidates []uint32

// sighted counts a word and returns its count.
func (c candidates) sighted(word text.Token) int {
	entry := &c[word.Slot(candidateBits)]
	fingerprint := uint32(word) &^ 0xff
	if *entry&^0xff != fingerprint {
		*entry = fingerprint
	}
	if *entry&0xff < 0xff {
		*entry++
	}
	return int(*entry & 0xff)
}
