package text

import (
	"encoding/binary"
	"unicode"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
)

// Fingerprint is equal for texts that differ only in letter case, and in the kind and amount of white space between and
// around their words. Checkpoints store it, so it is part of the state format.
//
// It is the hash of the text's words in lower case, each followed by one space.
func Fingerprint(s string) uint64 {
	var (
		hash xxhash.Digest
		room [256]byte
	)
	hash.Reset()
	folded := room[:0]
	afterSpace := true
	for len(s) > 0 {
		if len(folded) > len(room)-16 {
			_, _ = hash.Write(folded) // It never fails.
			folded = folded[:0]
		}
		if chunk, isPlain := foldEight(s, afterSpace); isPlain {
			folded = binary.LittleEndian.AppendUint64(folded, chunk)
			afterSpace = s[7] == ' '
			s = s[8:]
			continue
		}
		r, size := utf8.DecodeRuneInString(s)
		isSpace := unicode.IsSpace(r)
		switch {
		case isSpace && afterSpace:
		case isSpace:
			folded = append(folded, ' ')
		case r < utf8.RuneSelf:
			folded = append(folded, byte(unicode.ToLower(r)))
		case size == 1: // It is not UTF-8.
			folded = append(folded, s[0])
		default: // Some letters have two lower cases and one upper, as σ and ς do.
			folded = utf8.AppendRune(folded, unicode.ToLower(unicode.ToUpper(r)))
		}
		afterSpace = isSpace
		s = s[size:]
	}
	if !afterSpace {
		folded = append(folded, ' ')
	}
	_, _ = hash.Write(folded)
	return hash.Sum64()
}

// foldEight lowers the case of a text's first eight bytes at once, if they are plain: printable ASCII, with no space after
// another.
func foldEight(s string, afterSpace bool) (chunk uint64, isPlain bool) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	if len(s) < 8 || afterSpace && s[0] == ' ' {
		return 0, false
	}
	chunk = binary.LittleEndian.Uint64([]byte(s[:8]))
	// atLeast has the high bit of each ASCII byte that is at least c.
	atLeast := func(c uint64) uint64 { return (chunk + (0x80-c)*ones) & highs }
	spaces := atLeast(' ') &^ atLeast(' '+1)
	capitals := atLeast('A') &^ atLeast('Z'+1)
	isPlain = chunk&highs == 0 && atLeast(' ') == highs && spaces&(spaces>>8) == 0
	return chunk | capitals>>2, isPlain
}
