package language

import (
	"math"
	"strings"
	"testing"

	"labeltide/learn/text"
	"labeltide/learn/tokenizer"
)

func TestOf(t *testing.T) {
	for raw, want := range map[string]string{
		"The soup was cold and they did not care":       English,
		"Die Suppe war kalt und der Kellner nicht nett": "German",
		"La sopa estaba fría y el servicio muy lento":   "Spanish",
		"Le colis n'est pas arrivé et je suis déçu":     "French",
		"A sopa não estava muito boa":                   "Portuguese",
		"@shop Суп был холодным":                        "Cyrillic script",
		"スープが冷たかった iPhone":                              "Chinese or Japanese",
		"That is my favourite, 寿司 with you":             English,
		"ok 👍":                                          "",
		"":                                              "",
	} {
		if got := Of(raw, text.Append(nil, raw)); got != want {
			t.Errorf("%q is taken for %q, want %q", raw, got, want)
		}
	}
}

func TestTextsThatShowNoLanguageDoNotInflateAScript(t *testing.T) {
	var mix Mix
	for range 300 {
		for _, raw := range []string{"great stuff", "nice one", "you and me", "Очень хорошо"} {
			mix.Add(raw, text.Append(nil, raw))
		}
	}
	if shares, sum := mix.Beyond(Set{English: true}); len(shares) != 1 || math.Abs(sum-0.25) > 0.01 || mix.Texts >= memory {
		t.Errorf("%v of %d texts", shares, mix.Texts)
	}
}

func TestAVocabularyKnowsTheLanguagesWhoseWordsItHas(t *testing.T) {
	vocabulary, err := tokenizer.New(tokenizer.BERTFile(strings.Fields("[UNK] д der und " + commonWords["Italian"])))
	if err != nil {
		t.Fatal(err)
	}
	if known := KnownTo(vocabulary); !known["Italian"] || known["German"] || known[English] || known["Cyrillic script"] {
		t.Error(known)
	}
}
