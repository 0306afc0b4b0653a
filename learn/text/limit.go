package text

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// MaxBytes is the most of a text that any model reads.
const MaxBytes = 256 << 10

// Clip returns the start and the end of a text that is longer than MaxBytes, and any other text whole.
func Clip(s string) string { return Ends(s, MaxBytes) }

// Ends returns the start and the end of a text that is longer than limit bytes, and any other text whole.
func Ends(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	half := (limit - 1) / 2
	tail := s[len(s)-half:]
	for i := 1; i < utf8.UTFMax && !utf8.RuneStart(tail[0]); i++ {
		tail = tail[1:]
	}
	return Start(s, half) + "\n" + tail
}

// Start returns up to limit bytes of a text. It cuts between characters.
func Start(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	end := limit
	for end > 0 && limit-end < utf8.UTFMax-1 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end]
}

// normalise applies NFKC. One character can stand for eighteen, so a text that grows far beyond its size is clipped.
func normalise(s string) string {
	const growth, slack = 2, 256
	return Ends(norm.NFKC.String(strings.ToValidUTF8(s, " ")), min(MaxBytes, growth*len(s)+slack))
}
