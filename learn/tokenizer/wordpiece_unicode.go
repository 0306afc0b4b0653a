package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

const bertNormaliserType = "BertNormalizer"

// A bertNormaliser cleans a text, strips its accents and lowers its case.
type bertNormaliser struct {
	Lowercase, StripAccents bool
	SplitChinese            bool // each of its characters is a word
}

// bertNormaliserOf reads the settings of such a step.
func bertNormaliserOf(step *Step) bertNormaliser {
	lowercase := step.flag("lowercase", true)
	return bertNormaliser{
		Lowercase: lowercase, StripAccents: step.flag("strip_accents", lowercase), SplitChinese: step.flag("handle_chinese_chars", true),
	}
}

func (n bertNormaliser) apply(text string) string { return string(n.appendNormalised(nil, text)) }

// appendNormalised leaves no white space but the plain space.
func (n bertNormaliser) appendNormalised(out []byte, text string) []byte {
	text = strings.Map(func(r rune) rune {
		if isDropped(r) {
			return -1
		}
		return r
	}, text)
	if n.StripAccents {
		text = norm.NFD.String(text)
	}
	for _, r := range text {
		switch {
		case n.StripAccents && isAccent(r):
		case unicode.IsSpace(r):
			out = append(out, ' ')
		case n.SplitChinese && isChinese(r):
			out = append(out, ' ')
			out = utf8.AppendRune(out, r)
			out = append(out, ' ')
		case n.Lowercase && r == 'İ':
			out = append(out, dottedSmallI...)
		case n.Lowercase:
			out = utf8.AppendRune(out, unicode.ToLower(r))
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}

// appendUnicode takes BERT's steps one by one: it normalises, and then splits at spaces and around punctuation.
func (t *wordPiece) appendUnicode(ids []int32, text string) []int32 {
	var room [128]byte
	normalised := t.appendNormalised(room[:0], text)
	start := 0
	for at := 0; at < len(normalised); {
		r, size := utf8.DecodeRune(normalised[at:])
		isMark := isPunctuation(r)
		if isMark || r == ' ' {
			ids = t.appendWord(ids, normalised[start:at])
			start = at + size
		}
		if isMark {
			ids = t.appendWord(ids, normalised[at:at+size])
		}
		at += size
	}
	return t.appendWord(ids, normalised[start:])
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
