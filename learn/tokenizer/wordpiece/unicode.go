package wordpiece

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// appendUnicode takes BERT's steps one by one: clean, strip accents, lower the case, split.
func (t *Tokenizer) appendUnicode(ids []int32, text string) []int32 {
	text = strings.Map(func(r rune) rune {
		if isDropped(r) {
			return -1
		}
		return r
	}, text)
	var room [128]byte
	word := room[:0]
	add := func(r rune) {
		switch {
		case t.StripAccents && isAccent(r):
		case unicode.IsSpace(r):
			ids = t.appendWord(ids, word)
			word = word[:0]
		case isPunctuation(r) || t.SplitChinese && isChinese(r):
			ids = t.appendWord(ids, word)
			ids = t.appendWord(ids, utf8.AppendRune(word[:0], r))
			word = word[:0]
		case t.Lowercase && r == 'İ':
			word = append(word, "i\u0307"...)
		case t.Lowercase:
			word = utf8.AppendRune(word, unicode.ToLower(r))
		default:
			word = utf8.AppendRune(word, r)
		}
	}
	if t.StripAccents {
		text = norm.NFD.String(text)
	}
	for _, r := range text {
		add(r)
	}
	return t.appendWord(ids, word)
}

// Hugging Face's tokenizer has the categories of this version of Unicode, and takes any later character for a letter.
var categorised = rangetable.Assigned("8.0.0")

func isDropped(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r'
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co) && unicode.Is(categorised, r)
}

func isAccent(r rune) bool {
	switch r { // These have changed their category since.
	case 0x1734:
		return true
	case 0x1885, 0x1886, 0xa9bd, 0x111c9:
		return false
	}
	return r >= 0x300 && unicode.Is(unicode.Mn, r) && unicode.Is(categorised, r)
}

func isPunctuation(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsPunct(r) || unicode.IsSymbol(r)
	}
	return unicode.IsPunct(r) && unicode.Is(categorised, r) || r == 0x166d || r == 0x111c9 // as they were then
}

var chinese = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0x3400, Hi: 0x4dbf, Stride: 1}, {Lo: 0x4e00, Hi: 0x9fff, Stride: 1}, {Lo: 0xf900, Hi: 0xfaff, Stride: 1}},
	R32: []unicode.Range32{
		{Lo: 0x20000, Hi: 0x2a6df, Stride: 1}, {Lo: 0x2a700, Hi: 0x2b81f, Stride: 1},
		{Lo: 0x2b920, Hi: 0x2ceaf, Stride: 1}, {Lo: 0x2f800, Hi: 0x2fa1f, Stride: 1},
	},
}

func isChinese(r rune) bool { return unicode.Is(chinese, r) }
