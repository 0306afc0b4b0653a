package text

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
)

func FuzzFingerprintIsThePlainRule(f *testing.F) {
	for _, s := range []string{"", " ", "+20%", "ABCDEFG  @[`{ Z\x7f\x1f", "1234567  abcdefgh\t\u00a0ΟΔΟΣ οδος ", strings.Repeat("Long é text ", 90)} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if !utf8.ValidString(s) {
			s = strings.ToValidUTF8(s, "?")
		}
		var plain strings.Builder
		for word := range strings.FieldsSeq(s) {
			plain.WriteString(strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, word) + " ")
		}
		if Fingerprint(s) != xxhash.Sum64String(plain.String()) {
			t.Errorf("%q is not hashed as %q", s, plain.String())
		}
	})
}

func TestWithoutTakesWordsOut(t *testing.T) {
	unwanted := map[Token]bool{}
	for _, word := range []string{"awful", "猫", "😡"} {
		unwanted[Append(nil, word)[0].Bare()] = true
	}
	for s, want := range map[string]string{
		"An AWFUL day, awful!":   "An day, !",
		"lawful ａｗｆｕｌ café 😡 ok": "lawful café ok",
		"#SoAwfulToday":          "#so Today",
		"黒猫です":                   "黒 です",
	} {
		got := Without(s, func(token Token) bool { return unwanted[token.Bare()] })
		if got = strings.Join(strings.Fields(got), " "); got != want {
			t.Errorf("%q became %q, want %q", s, got, want)
		}
	}
}

func TestAHugeTextIsReadAtItsEnds(t *testing.T) {
	for _, size := range []int{3000, 3 * MaxBytes} {
		s := "first " + strings.Repeat("\u3316", size/3) + " last"
		_, words := Spell(s)
		if words[0] != "first" || words[len(words)-1] != "last" || len(words) > 2*min(size, MaxBytes) {
			t.Errorf("%d bytes give %d words, from %q to %q", size, len(words), words[0], words[len(words)-1])
		}
	}
}
