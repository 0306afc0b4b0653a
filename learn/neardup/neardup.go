// Package neardup finds texts that repeat a recent one but for a few words, as adverts and automatic notices do.
package neardup

import (
	"encoding/binary"
	"slices"

	"labeltide/learn/text"
)

const (
	slotBits   = 18   // The table remembers about the last 20,000 tweets or 2,000 reviews.
	mostTokens = 4096 // A longer text would push too many others out.

	// A near-duplicate has at least leastShared pairs of words in common with one earlier text, and those are leastShare of
	// its pairs. It has at most mostNew others, so a long signature does not make two messages the same.
	leastShared = 4
	leastShare  = 0.6
	mostNew     = 10
)

// An Index remembers which text last had each pair of neighbouring words. A text and its near-duplicates have one number.
// The zero value is empty.
type Index struct {
	Owners []byte `cbor:"Owners"` // by slot: a text's number, in two bytes, or 0
	Last   uint16 `cbor:"Last"`   // the number of the newest text

	grams  text.Grams
	slots  []uint32
	owners []uint16
}

// Again takes the next text, and reports whether it is a near-duplicate of an earlier one with the same target.
func (x *Index) Again(doc text.Doc, target string) bool {
	if len(doc) > mostTokens {
		return false
	}
	if len(x.Owners) != 2<<slotBits {
		x.Owners = make([]byte, 2<<slotBits)
	}
	x.lookUp(doc, text.Token(text.Key(target)))
	owner, isRepeat := x.original()
	if !isRepeat {
		x.Last = max(1, x.Last+1)
		owner = x.Last
	}
	for _, slot := range x.slots {
		binary.LittleEndian.PutUint16(x.Owners[2*slot:], owner)
	}
	return isRepeat
}

// lookUp finds the slot and the owner of each pair of a text. Pairs of stop words are left out, since every text has them.
func (x *Index) lookUp(doc text.Doc, salt text.Token) {
	x.grams = text.Hashing{Salt: salt}.Grams(x.grams, doc)
	afterFirst := x.grams[min(2, len(x.grams)):]
	x.slots = afterFirst.AppendSlots(x.slots[:0], slotBits, text.OfPair|text.OfStops, text.OfPair)
	x.owners = slices.Grow(x.owners[:0], len(x.slots))[:len(x.slots)]
	for i, slot := range x.slots {
		x.owners[i] = binary.LittleEndian.Uint16(x.Owners[2*slot:])
	}
}

// original returns the earlier text that owns nearly all of the pairs, if there is one.
func (x *Index) original() (owner uint16, found bool) {
	// With at most mostNew other pairs, it has the majority of any run that is twice as long.
	owner = majority(x.owners[:min(len(x.owners), 2*mostNew+1)])
	others := 0
	for _, other := range x.owners {
		if other != owner {
			others++
		}
		if others > mostNew {
			return 0, false
		}
	}
	shared := len(x.owners) - others
	return owner, owner != 0 && shared >= leastShared && float64(shared) >= leastShare*float64(len(x.owners))
}

// majority returns the value that more than half of the values have, if any has. It is Boyer and Moore's vote.
func majority(values []uint16) (candidate uint16) {
	lead := 0
	for _, value := range values {
		switch {
		case lead == 0:
			candidate = value
			lead = 1
		case value == candidate:
			lead++
		default:
			lead--
		}
	}
	return candidate
}
