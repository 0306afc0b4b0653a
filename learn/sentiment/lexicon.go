package sentiment

import (
	"labeltide/learn/text"
)

// A role is what a word or phrase does in a sentence.
type role uint8

const (
	none       role = iota // It is only a part of longer phrases.
	term                   // It has a weight, which may be zero: "awful", "hot dog".
	negation               // It turns the next terms round: "not", "far from".
	relief                 // It turns the next negative terms round: "fixed", "no more".
	unreal                 // What follows did not happen: "could have been".
	supposing              // What follows may not happen, or is conceded: "if", "although".
	contrast               // What follows outweighs what came before: "but".
	degree                 // It scales the next term: "very", "slightly".
	boundary               // It ends a negation: "and", "because".
	questioned             // It makes its sentence a question: "?", "how do i".
)

// An id numbers a word or a phrase of the lexicon.
type id uint16

// The ids that the code refers to.
const (
	unknown id = iota // any word that the lexicon lacks
	gap               // "*" in a phrase
	not               // "not", and each contraction that ends in it
	cannot            // "can't", "couldn't" and their other spellings
	no                // "no", which may be an answer by itself
	can               // "can" and "could"
	tail              // the "t" that is left where an odd apostrophe splits a contraction
	firstFree
)

// An entry is a word, a phrase or the start of one.
type entry struct {
	weight        float32 // or the factor of a degree, a supposition or a question
	negated       float32 // the weight of a term after a negation
	variant       id      // an entry that stands in for this one where the text has its spelling
	spelling      uint8   // of a variant: its index in spellings
	role          role
	isFiller      bool // A phrase may pass over this word.
	isFalseFriend bool // It means something else in another language.
	hasNext       bool // A phrase continues from here.
	hasGap        bool // A phrase continues from here with "*".
}

// A lexicon is a trie of phrases. A word's id is also that of the phrase of that word alone.
type lexicon struct {
	entries   []entry
	byToken   wordTable
	steps     [1 << stepBits]uint64            // open-addressed: the ids of a phrase, of a word, and of the two joined
	someSteps [1 << stepFilterBits / 64]uint64 // has a bit for each step. It is small enough to stay in the cache
	spellings []spelling
}

const (
	stepBits       = 15
	stepFilterBits = 19
	idMask         = 0xffff
	// mostEntries keeps every id within 16 bits, and room in the table of steps.
	mostEntries   = 28_000
	mostSpellings = 96
)

// A spelling is a phrase as it may be written: without its first letter, which may be a capital, and all in capitals.
type spelling [2]string

// findStep returns the slot that holds a step, or else the empty one where it belongs.
func (l *lexicon) findStep(phrase, word id) *uint64 {
	key := stepKey(phrase, word)
	slot := text.Token(key).Slot(stepBits)
	for l.steps[slot] != 0 && l.steps[slot]&^idMask != key {
		slot = (slot + 1) % (1 << stepBits)
	}
	return &l.steps[slot]
}

func stepKey(phrase, word id) uint64 { return uint64(phrase)<<32 | uint64(word)<<16 }

// stepBit returns a step's place in someSteps.
func stepBit(phrase, word id) uint32 {
	return (uint32(phrase)<<16 | uint32(word)) * 0x9e3779b1 >> (32 - stepFilterBits)
}

// mayStep returns 1 if a phrase continues with a word, and nearly always 0 if not.
func (l *lexicon) mayStep(phrase, word id) uint64 {
	bit := stepBit(phrase, word)
	return number(l.someSteps[bit/64]&(1<<(bit%64)) != 0)
}

// step returns the id of a phrase with one more word, or unknown.
func (l *lexicon) step(phrase, word id) id {
	if l.mayStep(phrase, word) == 0 {
		return unknown
	}
	return id(*l.findStep(phrase, word))
}

// contraction returns the one word that two words in a row stand for, or unknown: "don" and "t", or "can" and "not".
func (l *lexicon) contraction(first, second id) id {
	switch {
	case second != tail && second != not:
		return unknown
	case first == can:
		return cannot
	case second == tail:
		return l.step(first, tail)
	}
	return unknown
}
