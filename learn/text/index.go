package text

import (
	"encoding/binary"
	"math/bits"
	"strings"
)

// Index is strings.Index for a word that is not empty. That stops at each place with the word's first letter, which is slow
// for a common one. This tries eight places at once, and stops only where the last letter matches too.
func Index(s, word string) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	if isWide {
		return wideIndex(s, word)
	}
	if word[0] < 'a' { // Capitals and punctuation are rare.
		return strings.Index(s, word)
	}
	last := len(word) - 1
	firsts := uint64(word[0]) * ones
	lasts := uint64(word[last]) * ones
	at := 0
	for ; at+last+8 <= len(s); at += 8 {
		differences := (eightBytes(s[at:]) ^ firsts) | (eightBytes(s[at+last:]) ^ lasts)
		candidates := (differences - ones) &^ differences & highs // the high bit of each zero byte, and of a few others
		for ; candidates != 0; candidates &= candidates - 1 {
			place := at + bits.TrailingZeros64(candidates)/8
			if strings.HasPrefix(s[place:], word) {
				return place
			}
		}
	}
	if inRest := strings.Index(s[at:], word); inRest >= 0 {
		return at + inRest
	}
	return -1
}

// wideIndex tries 64 places at once.
func wideIndex(s, word string) int {
	last := len(word) - 1
	for from := 0; ; from += 64 {
		var candidates uint64
		from, candidates = findEnds(s, from, word[0], word[last], last)
		if candidates == 0 {
			return -1
		}
		for ; candidates != 0; candidates &= candidates - 1 {
			place := from + bits.TrailingZeros64(candidates)
			if strings.HasPrefix(s[place:], word) {
				return place
			}
		}
	}
}

func eightBytes(s string) uint64 { return binary.LittleEndian.Uint64([]byte(s[:8])) }
