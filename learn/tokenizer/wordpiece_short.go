package tokenizer

import "math/bits"

// shortWords finds the pieces that are up to eight small ASCII letters in one look, where the trie takes one for each letter.
// Most words of most texts are such a piece.
type shortWords struct {
	slots []shortWord // open-addressed, and at most a quarter full
	shift int         // turns a hash into a slot
}

type shortWord struct {
	letters uint64 // little-endian, or 0 in an empty slot
	id      int32
}

const shortBytes = 8

func newShortWords(pieces []string) shortWords {
	ids := map[uint64]int32{}
	var order []uint64 // The commonest pieces come first, and so get the slots that are tried first.
	for id, piece := range pieces {
		letters, n := firstLetters(piece+"         ", false)
		if n > 0 && n == len(piece) {
			ids[letters] = int32(id)
			order = append(order, letters)
		}
	}
	size := bits.Len(uint(2*len(order))) + 1
	s := shortWords{slots: make([]shortWord, 1<<size), shift: 64 - size}
	for _, letters := range order {
		*s.find(letters) = shortWord{letters, ids[letters]}
	}
	return s
}

// find returns the slot that has some letters, or else the empty one where they belong.
func (s *shortWords) find(letters uint64) *shortWord {
	at := int(letters * 0x9e3779b97f4a7c15 >> s.shift)
	for s.slots[at].letters != letters && s.slots[at].letters != 0 {
		at = (at + 1) & (len(s.slots) - 1)
	}
	return &s.slots[at]
}

// firstLetters returns up to eight small ASCII letters from the start of a longer text, and how many they are. It tests all
// eight bytes at once: adding a constant carries into the high bit of each byte that is past some letter.
func firstLetters(text string, lowercase bool) (letters uint64, n int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	_ = text[shortBytes]
	raw := uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | uint64(text[3])<<24 |
		uint64(text[4])<<32 | uint64(text[5])<<40 | uint64(text[6])<<48 | uint64(text[7])<<56
	letters = raw &^ highs
	if lowercase {
		letters |= 0x20 * ones
	}
	fromA := letters + (0x80-'a')*ones
	pastZ := letters + (0x7f-'z')*ones
	n = bits.TrailingZeros64((^fromA|pastZ|raw)&highs) / 8
	return letters &^ (^uint64(0) << (8 * n)), n
}
