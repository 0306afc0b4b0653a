package bert

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Unread is the share of a text that the vocabulary has no words for: emoji and scripts that it lacks, and alphabets that it
// can only spell out letter by letter. Punctuation does not count either way.
func (e *Encoder) Unread(t Tokens) float32 {
	const unknownWeight = 2 // One unknown token stands for a whole word or a run of emoji, which often carries the meaning.
	var read, unread float32
	for _, id := range t.IDs[1+len(e.prefix):] {
		piece := strings.TrimPrefix(e.Tokenizer.Pieces[id], e.Tokenizer.Continuation)
		first, size := utf8.DecodeRuneInString(piece)
		isSingle := size == len(piece)
		switch {
		case piece == e.Tokenizer.Unknown:
			unread += unknownWeight
		case id == e.Ends || isSingle && unicode.IsPunct(first):
		case isSingle && isForeignLetter(first):
			unread++
		default:
			read++
		}
	}
	return unread / max(1, read+unread)
}

// isForeignLetter reports whether a character is of an alphabet other than the Latin one. The scripts of East Asia come later in
// Unicode, and there a single character is a syllable or a word.
func isForeignLetter(r rune) bool {
	const firstGreek, firstEastAsian = 0x370, 0x2e80
	return r >= firstGreek && r < firstEastAsian && (unicode.IsLetter(r) || unicode.IsMark(r)) && !unicode.Is(unicode.Latin, r)
}
