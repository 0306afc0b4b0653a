package language

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"labeltide/learn/text"
	"labeltide/learn/tokenizer"
)

// A Mix counts recent texts by their language. Those that show none are taken to be like the others in the Latin alphabet.
// The zero value has seen none.
type Mix struct {
	Counts  map[string]int `cbor:"Counts,omitempty"`
	Texts   int            `cbor:"Texts,omitempty"`   // their sum
	Unclear int            `cbor:"Unclear,omitempty"` // beside those
}

// memory is the number of texts at which all counts are halved.
const memory = 400

// Add counts a text.
func (m *Mix) Add(raw string, doc text.Doc) {
	language := Of(raw, doc)
	if m.Counts == nil {
		m.Counts = map[string]int{}
	}
	if language == "" {
		m.Unclear++
	} else {
		m.Counts[language]++
		m.Texts++
	}
	if m.Texts+m.Unclear < memory {
		return
	}
	m.Texts = 0
	m.Unclear /= 2
	for language, count := range m.Counts {
		m.Counts[language] = count / 2
		m.Texts += count / 2
	}
	maps.DeleteFunc(m.Counts, func(_ string, count int) bool { return count == 0 })
}

// A Set is some languages.
type Set map[string]bool

// Main returns those that a tenth of the texts are in. Without a text that shows one, it is English.
func (m *Mix) Main() Set {
	const oneIn = 10
	main := Set{English: m.Texts == 0}
	for language, count := range m.Counts {
		main[language] = oneIn*count >= m.Texts
	}
	return main
}

// A Share is the part of a mix that is in one language.
type Share struct {
	Language string  `json:"language"`
	Share    float64 `json:"share"`
}

// Beyond returns the shares of the languages that are not in a set, the largest first, and their sum. There are none unless it IsTelling.
func (m *Mix) Beyond(known Set) (shares []Share, sum float64) {
	if !m.IsTelling() {
		return nil, 0
	}
	latin := 0
	for language := range commonWords {
		latin += m.Counts[language]
	}
	for language, count := range m.Counts {
		texts := float64(count)
		if commonWords[language] != "" {
			texts += texts * float64(m.Unclear) / float64(latin)
		}
		if !known[language] {
			shares = append(shares, Share{language, texts / float64(m.Texts+m.Unclear)})
		}
	}
	slices.SortFunc(shares, func(a, b Share) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(a.Language, b.Language))
	})
	for _, s := range shares {
		sum += s.Share
	}
	return shares, sum
}

// IsTelling reports whether enough texts have shown a language.
func (m *Mix) IsTelling() bool {
	const leastTexts, oneIn = 8, 10
	return m.Texts >= leastTexts && oneIn*m.Texts >= m.Unclear
}

// KnownTo returns the languages that a pretrained vocabulary was made for. It has most of their common words whole, and many pieces
// in their script.
func KnownTo(vocabulary *tokenizer.Tokenizer) Set {
	const leastWhole, leastPieces = 0.75, 800
	known := Set{}
	inLatin := 0
	for language, list := range commonWords {
		words := strings.Fields(list)
		whole := 0
		for _, word := range words {
			ids := vocabulary.Append(nil, " "+word)
			if len(ids) == 1 && ids[0] != vocabulary.Unknown {
				whole++
			}
		}
		if float64(whole) >= leastWhole*float64(len(words)) {
			known[language] = true
			inLatin++
		}
	}
	// A small vocabulary that was made from English pages picks up the commonest words of their neighbours, and little more.
	const several, multilingualPieces = 4, 100_000
	if known[English] && inLatin >= several && len(vocabulary.Pieces) < multilingualPieces {
		return Set{English: true}
	}
	pieces := map[string]int{}
	for id := range int32(len(vocabulary.Pieces)) {
		first, _ := utf8.DecodeRuneInString(vocabulary.Spelling(id))
		pieces[scriptOf(first)]++
	}
	for _, s := range scripts {
		known[s.name] = pieces[s.name] >= leastPieces
	}
	return known
}

// Describe says in words that these shares of a feed are in languages which its model does not know.
func Describe(unknown []Share) string {
	const mostNamed = 3
	var parts []string
	for _, s := range unknown[:min(len(unknown), mostNamed)] {
		if parts == nil || s.Share >= 0.05 {
			parts = append(parts, fmt.Sprintf("%.0f%% in %s", 100*s.Share, s.Language))
		}
	}
	return "recent texts are " + strings.Join(parts, " and ") + ", which the model does not know: " +
		"use an encoder for that language, such as sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2, or no encoder and examples in it"
}
