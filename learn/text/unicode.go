package text

import (
	"unicode"
	"unicode/utf8"
)

const zeroWidthJoiner = '\u200d'

var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
}

// unspaced reports whether r is of a script that puts no spaces between words.
func unspaced(r rune) bool {
	const firstThai, longVowel = 0x0e00, 'ー'
	return r >= firstThai && (r == longVowel || unicode.In(r, unspacedScripts...))
}

// decorates reports whether r only changes how an emoji looks: a variation selector, a keycap or a skin tone.
func decorates(r rune) bool {
	return r == 0xfe0e || r == 0xfe0f || r == 0x20e3 || r >= 0x1f3fb && r <= 0x1f3ff
}

// isEmoji takes in the blocks of pictographs whole, so that emoji newer than Go's tables count too.
func isEmoji(r rune) bool {
	return r >= 0x1f000 && r <= 0x1faff && !decorates(r) || unicode.Is(unicode.So, r)
}

func isFlagHalf(r rune) bool { return r >= 0x1f1e6 && r <= 0x1f1ff }

// other reads what starts with a character beyond ASCII, in normalised text, and returns its length.
func (t *tokenizer) other(s string) int {
	r, size := utf8.DecodeRuneInString(s)
	switch {
	case isWordRune(r) && unspaced(r):
		return t.characters(s)
	case isWordRune(r):
		return t.word(s, true)
	case r != utf8.RuneError && isEmoji(r):
		return t.emoji(s)
	case unicode.Is(unicode.Sentence_Terminal, r):
		t.pending = Opens
	}
	return size
}

// characters reads a run of a script without spaces. Pairs of characters stand in for its words.
func (t *tokenizer) characters(s string) int {
	previous := -1
	for n, r := range s {
		if !isWordRune(r) || !unspaced(r) {
			return n
		}
		end := n + utf8.RuneLen(r)
		t.emit(tokenOf(s[n:end]), s[n:end])
		if previous >= 0 {
			t.emit(tokenOf(s[previous:end]), s[previous:end])
		}
		previous = n
	}
	return len(s)
}

// emoji reads one emoji, which may be a flag or several joined ones.
func (t *tokenizer) emoji(s string) int {
	hash := uint64(hashStart)
	end := len(s)
	var last rune
	parts := 0
	for n, r := range s {
		if decorates(r) {
			continue
		}
		joined := r == zeroWidthJoiner || last == zeroWidthJoiner && isEmoji(r)
		if parts > 0 && !joined && (parts > 1 || !isFlagHalf(last) || !isFlagHalf(r)) {
			end = n
			break
		}
		hash = mix(hash, uint64(r))
		last = r
		parts++
	}
	t.pending &= Opens
	t.emit(finish(hash), s[:end])
	return end
}
