package subword

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"labeltide/learn/static"
	"labeltide/learn/text"
)

const (
	// MaxBytes is the most of a text that a model reads: its start and its end.
	MaxBytes  = 2048
	mostWords = 400 // about as many as that holds
	// spelledBytes is the most of it that gives character n-grams. A long text has whole words enough.
	spelledBytes = 512

	slotBits = 18 // Words, pairs and character n-grams are hashed into so many slots.
)

// Clip returns as much of a text as a model reads.
func Clip(s string) string { return text.Ends(s, MaxBytes) }

// features are those of one text, each once.
type features struct {
	words  []uint32 // the slots of its words and pairs of words
	grams  []uint32 // the slots of its runs of three and four characters
	tokens []uint32 // the encoder's tokens, if there are static vectors
}

func (f features) clone() features {
	return features{words: slices.Clone(f.words), grams: slices.Clone(f.grams), tokens: slices.Clone(f.tokens)}
}

// A Reader finds features without allocating. One goroutine uses it at a time. The zero value is ready.
type Reader struct {
	features
	hashed text.Grams
	ids    []int32
	sums   []float32

	lists uint64       // how many lists have been made distinct
	met   [4096]uint64 // a list's number above a feature. A clash lets a repeat through, which does no harm
}

// read returns features that are valid until the next call. vectors may be nil, and spelledWords is as in a Task.
func (r *Reader) read(raw string, doc text.Doc, vectors *static.Vectors, spelledWords int) features {
	r.hashed = hashing.Grams(r.hashed, doc[:min(len(doc), mostWords)])
	r.words = r.distinct(r.hashed.AppendSlots(r.words[:0], slotBits, text.Void, 0))
	r.grams = r.grams[:0]
	if spelledWords == 0 || len(doc) <= spelledWords {
		r.grams = r.distinct(appendGrams(r.grams, text.Ends(raw, spelledBytes)))
	}
	r.readTokens(raw, vectors)
	return r.features
}

func (r *Reader) readTokens(raw string, vectors *static.Vectors) []uint32 {
	r.tokens = r.tokens[:0]
	if vectors == nil {
		return nil
	}
	r.ids = vectors.Append(r.ids[:0], Clip(raw))
	for _, id := range r.ids {
		r.tokens = append(r.tokens, uint32(id))
	}
	r.tokens = r.distinct(r.tokens)
	return r.tokens
}

// distinct drops repeats, in place. Inlined, its loop would run out of registers.
//
//go:noinline
func (r *Reader) distinct(list []uint32) []uint32 {
	r.lists++
	number := r.lists << 32
	kept := 0
	for _, feature := range list {
		met := &r.met[feature%uint32(len(r.met))]
		mark := number | uint64(feature)
		list[kept] = feature
		if *met != mark {
			kept++
		}
		*met = mark
	}
	return list[:kept]
}

// hashing takes each word as a vocabulary does.
var hashing = text.Hashing{WordFlags: text.Negated, StopWordFlags: text.Negated}

// appendGrams adds each run of three and of four characters of a word that has a space on either side.
func appendGrams(slots []uint32, s string) []uint32 {
	const (
		charBits  = 16
		lastTwo   = 1<<(2*charBits) - 1
		lastThree = 1<<(3*charBits) - 1
		space     = ' '
	)
	if !isASCII(s) {
		s = text.Ends(norm.NFKC.String(strings.ToValidUTF8(s, " ")), 2*spelledBytes)
	}
	count := len(slots)
	slots = slices.Grow(slots, 2*len(s)+2)
	slots = slots[:cap(slots)]
	window := uint64(space) // the last four characters of the word so far
	for at := 0; at <= len(s); {
		char, size := uint16(space), 1
		if at < len(s) {
			char = asciiChars[s[at]]
		}
		if char == 0 {
			char, size = wideChar(s[at:])
		}
		at += size
		window = window<<charBits | uint64(char)
		// Each run is written, and counts if the word is long enough. A branch on that would be hard to predict.
		slots[count] = uint32(text.Token(window & lastThree).Slot(slotBits))
		slots[count+1] = uint32(text.Token(window).Slot(slotBits))
		count += number(window > lastTwo) + number(window > lastThree)
		if char == space {
			window = space
		}
	}
	return slots[:count]
}

// number compiles to no branch.
func number(b bool) int {
	if b {
		return 1
	}
	return 0
}

func isASCII(s string) bool {
	var all byte
	for i := range len(s) {
		all |= s[i]
	}
	return all < utf8.RuneSelf
}

// asciiChars has a letter or digit in lower case, a space for the rest of ASCII, and zero for other bytes.
var asciiChars = func() (table [256]uint16) {
	for r := range rune(utf8.RuneSelf) {
		table[r], _ = wideChar(string(r))
	}
	return table
}()

// wideChar returns the first character of s in lower case and in 16 bits, or a space if it is no part of a word.
func wideChar(s string) (char uint16, size int) {
	r, size := utf8.DecodeRuneInString(s)
	if !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) {
		return ' ', size
	}
	return max('0', uint16(unicode.ToLower(r))), size
}
