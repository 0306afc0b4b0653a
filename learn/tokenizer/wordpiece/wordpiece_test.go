package wordpiece

import (
	"slices"
	"strings"
	"testing"
)

var pieces = strings.Fields("[UNK] [SEP] [ ] sep un ##believ ##able ##a unb cafe café ! ' s 中 文 ## # a ##b i ##\u0307 ᄒ ##ᅡ")

func small(t testing.TB, lowercase bool) *Tokenizer {
	t.Helper()
	tokenizer, err := New(Config{pieces, "[UNK]", "##", 12, lowercase, lowercase, true})
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

func TestPieces(t *testing.T) {
	for _, c := range []struct {
		lowercase  bool
		text, want string
	}{
		{true, "Unable's!", "un ##able ' s !"},
		{true, "unbelievable", "[UNK]"}, // the longest piece leads nowhere
		{true, "CAFÉ\u00a0cafe\u0301", "cafe cafe"},
		{false, "café Café", "café [UNK]"},
		{true, "a中文a", "a 中 文 a"},
		{true, "a\x00\u200b\xffb\ta", "a ##b a"},
		{true, "하", "ᄒ ##ᅡ"},
		{true, "aaaaaaaaaaaaa", "[UNK]"},
		{true, "[SEP] ##a", "[ sep ] # # a"},
		{true, " \n", ""},
	} {
		var got []string
		for _, id := range small(t, c.lowercase).Append(nil, c.text) {
			got = append(got, pieces[id])
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%q gives %q, want %s", c.text, got, c.want)
		}
	}
}

func FuzzTheShortcutForASCII(f *testing.F) {
	f.Add("Unable's café! a\x01b aaaaaaaaaaaaa 中a")
	cased, uncased := small(f, false), small(f, true)
	f.Fuzz(func(t *testing.T, text string) {
		for _, tokenizer := range []*Tokenizer{cased, uncased} {
			if got, want := tokenizer.Append(nil, text), tokenizer.appendUnicode(nil, text); !slices.Equal(got, want) {
				t.Errorf("%q gives %v, and the general path %v", text, got, want)
			}
		}
	})
}
