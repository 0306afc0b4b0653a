package sentiment

import (
	"cmp"
	"slices"

	"labeltide/learn/text"
)

// A wordTable finds what is known of a token with no search, and so with no branch to mispredict. It is a perfect hash: the
// words fall into groups, and each group has a factor that takes all of its words to slots of their own.
type wordTable struct {
	factors [1 << groupBits]uint16
	slots   [1 << wordBits]uint64 // a token, with its facts in place of the low bits
}

const (
	groupBits = 12
	wordBits  = 14
	// mostWords leaves enough slots free for every group to find a factor.
	mostWords = 3 << wordBits / 4
)

// facts are a word's id, and above it these flags.
type facts uint32

const (
	mayCount facts = 1 << (16 + iota) // It has a meaning or a variant, or a gap follows it in some phrase.
	isFiller                          // as in its entry

	factsMask = 1<<18 - 1
)

func groupOf(token text.Token) uint64 { return uint64(token) >> 8 % (1 << groupBits) }

func slotOf(token text.Token, factor uint16) uint64 {
	return uint64(token.Bare()) * uint64(factor) >> (64 - wordBits)
}

// lookUp returns zero for an unknown word.
func (t *wordTable) lookUp(token text.Token) facts {
	rest := t.slots[slotOf(token, t.factors[groupOf(token)])] ^ uint64(token)&^factsMask
	return facts(rest & -number(rest <= factsMask))
}

func (e *entry) facts() (f facts) {
	if e.role != none || e.variant != unknown || e.hasGap {
		f |= mayCount
	}
	if e.isFiller {
		f |= isFiller
	}
	return f
}

// fill takes the id of each word. It places the largest groups first, while there is most room.
func (t *wordTable) fill(ids map[text.Token]id, entries []entry) error {
	*t = wordTable{}
	groups := make([][]text.Token, len(t.factors))
	for token := range ids {
		groups[groupOf(token)] = append(groups[groupOf(token)], token)
	}
	slices.SortStableFunc(groups, func(a, b []text.Token) int { return cmp.Compare(len(b), len(a)) })
	for _, group := range groups {
		factor := uint16(1)
		for !t.place(group, factor, ids, entries) {
			factor++
			if factor == 0 {
				return errFull
			}
		}
	}
	return nil
}

// place leaves the table as it was if a word of the group would find its slot taken.
func (t *wordTable) place(group []text.Token, factor uint16, ids map[text.Token]id, entries []entry) bool {
	for i, token := range group {
		slot := &t.slots[slotOf(token, factor)]
		if *slot != 0 {
			for _, placed := range group[:i] {
				t.slots[slotOf(placed, factor)] = 0
			}
			return false
		}
		word := ids[token]
		*slot = uint64(token)&^factsMask | uint64(entries[word].facts()) | uint64(word)
		t.factors[groupOf(token)] = factor
	}
	return true
}
