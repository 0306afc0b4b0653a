package text

import (
	"encoding/binary"
	"math/bits"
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
		room [1024]byte
	)
	f := folder{rest: s, afterSpace: true}
	n := f.fill(room[:])
	if f.rest == "" { // Most texts fit at once.
		return xxhash.Sum64(room[:n])
	}
	hash.Reset()
	for ; n > 0; n = f.fill(room[:]) {
		_, _ = hash.Write(room[:n]) // It never fails.
	}
	return hash.Sum64()
}

// A folder turns a text into what Fingerprint hashes.
type folder struct {
	rest       string
	afterSpace bool
}

// fill folds as much of the rest as fits, and returns the number of bytes.
func (f *folder) fill(room []byte) (n int) {
	const spare = 16 // for eight bytes, one character and the last space
	s, afterSpace := f.rest, f.afterSpace
	if isWide {
		const vector = 64 // The assembly writes whole ones. It stops at the first that is not all ASCII.
		var read int
		read, n = foldASCII(&room[0], s[:min(len(s), len(room)-vector)], afterSpace)
		s = s[read:]
		if n > 0 {
			afterSpace = room[n-1] == ' '
		}
		if read == len(room)-vector && n > 0 {
			room = room[:n+spare-1] // The next call goes on as quickly.
		}
	}
	for len(s) > 0 && n <= len(room)-spare {
		if len(s) >= 8 {
			chunk, plain := foldEight(binary.LittleEndian.Uint64([]byte(s[:8])), afterSpace)
			binary.LittleEndian.PutUint64(room[n:], chunk)
			if plain > 0 {
				afterSpace = s[plain-1] == ' '
				n += plain
				s = s[plain:]
				continue
			}
		}
		size, written := foldOne(room[n:], s, afterSpace)
		n += written
		afterSpace = written == 0 || room[n-1] == ' '
		s = s[size:]
	}
	if len(s) == 0 && !afterSpace {
		room[n] = ' '
		n++
		afterSpace = true
	}
	f.rest = s
	f.afterSpace = afterSpace
	return n
}

// foldOne folds the first character of s, and returns how many bytes it has read and written.
func foldOne(dst []byte, s string, afterSpace bool) (read, written int) {
	if c := lower[s[0]]; c != 0 {
		dst[0] = c
		return 1, 1
	}
	r, size := utf8.DecodeRuneInString(s)
	switch isSpace := unicode.IsSpace(r); {
	case isSpace && afterSpace:
		return size, 0
	case isSpace:
		dst[0] = ' '
		return size, 1
	case size == 1: // It is no letter, or not UTF-8.
		dst[0] = s[0]
		return 1, 1
	}
	// Some letters have two lower cases and one upper, as σ and ς do.
	return size, utf8.EncodeRune(dst, unicode.ToLower(unicode.ToUpper(r)))
}

// foldEight lowers the case of eight bytes at once. That holds for as many of them as are plain: printable ASCII, and no space
// after another.
func foldEight(chunk uint64, afterSpace bool) (folded uint64, plain int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	// Adding 0x80-c to an ASCII byte sets its high bit if it is at least c.
	printable := chunk + (0x80-' ')*ones
	spaces := printable &^ (chunk + (0x7f-' ')*ones) & highs
	capitals := (chunk + (0x80-'A')*ones) &^ (chunk + (0x7f-'Z')*ones) & highs
	spacesBefore := spaces << 8
	if afterSpace {
		spacesBefore |= 0x80
	}
	odd := (chunk|^printable)&highs | spaces&spacesBefore
	if odd == 0 { // Saying so in a branch lets the processor go on before it knows.
		return chunk | capitals>>2, 8
	}
	return chunk | capitals>>2, bits.TrailingZeros64(odd) / 8
}
