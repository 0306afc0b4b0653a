package text

import (
	"slices"
	"strings"
	"testing"
)

// show writes a stop word in brackets, "¬" before a negated word and "|" before a sentence.
func show(s string) string {
	doc, words := Spell(s)
	for i, token := range doc {
		if token.Is(Stop) {
			words[i] = "(" + words[i] + ")"
		}
		if token.Is(Negated) {
			words[i] = "¬" + words[i]
		}
		if token.Is(Opens) && i > 0 {
			words[i] = "| " + words[i]
		}
	}
	return strings.Join(words, " ")
}

func TestTokens(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "",
		" \t\n...":                            "",
		"Great food. Slow service!!!":         "great food | slow service (!)",
		"It wasn't very good, just fine":      "(it) wasn't (very) ¬good just fine",
		"not. Good":                           "not | good",
		"not but good":                        "not (but) good",
		"does n't work":                       "(does) n't ¬work",
		"3.5 stars":                           "3 5 stars",
		"#NotMyDay #blessed":                  "not (my) ¬day blessed",
		"@ann_b see https://x.example/a.b ok": "(@user) see http ok",
		"love it😍😍 :-) <3":                    "love (it) 😍 😍 :) <3",
		"👩‍👩‍👧🇫🇷🇩🇪":                           "👩‍👩‍👧 🇫🇷 🇩🇪",
		"Crème BRÛLÉE":                        "crème brûlée",
		"很好吃。ok":                              "很 好 很好 吃 好吃 | ok",
		"बहुत अच्छा":                          "बहुत अच्छा",
		"bad\xff\xfeday":                      "bad day",
	} {
		if got := show(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestSpellingsOfOneWord(t *testing.T) {
	for _, pair := range [][2]string{
		{"café", "cafe\u0301"}, {"GOOD", "ｇｏｏｄ"}, {"goood", "gooooooood"}, {"don't", "don’t"},
		{"👍", "👍🏽"}, {"❤", "❤️"}, {"film", "film's"}, {"Ужасно", "ужасно"}, {":)", "=]"},
		{"disappointed", "disappointing"}, {"waste", "wastes"}, {"loved", "loves"}, {"bad", "bads"},
	} {
		if a, b := Append(nil, pair[0]), Append(nil, pair[1]); len(a) != 1 || !slices.Equal(a, b) {
			t.Errorf("%q and %q: %x and %x", pair[0], pair[1], a, b)
		}
	}
	for _, pair := range [][2]string{{"100", "1000"}, {"god", "good"}, {"wine", "win"}, {"made", "mad"}, {"less", "les"}, {"well", "we'll"}, {"👍", "👎"}} {
		if Append(nil, pair[0])[0].Bare() == Append(nil, pair[1])[0].Bare() {
			t.Errorf("%q and %q are one word", pair[0], pair[1])
		}
	}
}

func TestKey(t *testing.T) {
	key := func(s string) uint64 { return Append(nil, s).Key() }
	if key("@ann Win BIG, https://a.example") != key("@bob win big http://b.example/1") || key("prices are up") == key("prices are down") {
		t.Error("a key tells apart what it should not, or the reverse")
	}
}

func FuzzTokenize(f *testing.F) {
	for _, seed := range []string{"not good :)", "WALKING", "wasted", "looks9", "aaab", "12345678", "#AbCé", "a'", "é\xff👍🏽\u200d", "x://", "好ー", ":-", "\u0301\ufe0f"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		doc, words := Spell(s)
		if len(doc) != len(words) || !slices.Equal(doc, Append(nil, s)) {
			t.Fatalf("Spell and Append disagree on %q", s)
		}
		if word := strings.TrimSpace(s) + "         "; lower[word[0]] != 0 {
			var slow tokenizer
			if token, n := shortWord(word); n > 0 && (slow.word(word, true) != n || slow.doc[0].Bare() != token.Bare()) {
				t.Fatalf("shortWord and word disagree on %q", word)
			}
		}
		if len(doc) > 0 && !doc[0].Is(Opens) || slices.Contains(words, "") {
			t.Fatalf("%q gives %q, %x", s, words, doc)
		}
	})
}
