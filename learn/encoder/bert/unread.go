package bert

import (
	"unicode"
	"unicode/utf8"
)

// Unread is the share of a text that the vocabulary has no words for: emoji and scripts that it lacks, and alphabets that it
// can only spell out letter by letter. Punctuation does not count either way.
func (e *Encoder) Unread(t Tokens) float32 {
	const (
		unknownWeight = 2 // One unknown token stands for a whole word or a run of emoji, which often carries the meaning.
		partWeight    = 0.25
	)
	var read, unread float32
	for _, id := range t.IDs[1+len(e.prefix):] {
		piece := e.Tokenizer.Spelling(id)
		first, size := utf8.DecodeRuneInString(piece)
		isSingle := size == len(piece)
		switch {
		case id == e.Tokenizer.Unknown:
			unread += unknownWeight
		case id == e.Tokenizer.Ends || piece == "" || isSingle && unicode.IsPunct(first):
		case !utf8.ValidString(piece): // It is some bytes of a character, which the model may yet know.
			unread += partWeight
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
