package method

import (
	"cmp"
	"slices"
	"strings"

	"labeltide/learn"
	"labeltide/learn/lexicon"
	"labeltide/learn/text"
)

// The student knows words by their hashes only. For the operator's sake, auto keeps the spellings of the weightiest.
const wordsPerClass, spelledPerStep = 40, 10

type spelled struct {
	Word     text.Token `cbor:"Word"`
	Spelling string     `cbor:"Spelling"`
	Class    int        `cbor:"Class"`
	Weight   float32    `cbor:"Weight"`
}

func (a *auto) noteWords(records []learn.Prediction) {
	words, listed := a.state.Words, map[text.Token]bool{}
	for _, w := range words {
		listed[w.Word] = true
	}
	for i := range records[:min(spelledPerStep, len(records))] {
		doc, spellings := text.Spell(records[i].Text)
		for j, token := range doc {
			if !token.Is(text.Stop|text.InNegation) && !listed[token.Bare()] {
				words, listed[token.Bare()] = append(words, spelled{Word: token.Bare(), Spelling: strings.Clone(spellings[j])}), true
			}
		}
	}
	logits := make([]float32, len(a.labels))
	for i := range words {
		w := &words[i]
		a.counts.Weights.Sum(logits, a.extractor.Extract(text.Doc{w.Word | text.Opens}).Rows, 1)
		w.Class, _ = learn.Top(logits)
		w.Weight = learn.Margin(logits, w.Class)
	}
	slices.SortStableFunc(words, func(a, b spelled) int { return cmp.Compare(b.Weight, a.Weight) })
	taken := make([]int, len(a.labels))
	a.state.Words = slices.DeleteFunc(words, func(w spelled) bool {
		taken[w.Class]++
		return w.Weight <= 0 || taken[w.Class] > wordsPerClass
	})
}

// listWords puts the student's words in place of those that the lexicon learned, since it is the student who answers.
func (a *auto) listWords(lexicons []learn.Word) []learn.Word {
	learned := lexicon.Learned.String()
	words := slices.DeleteFunc(lexicons, func(w learn.Word) bool { return w.Origin == learned })
	for _, w := range a.state.Words {
		words = append(words, learn.Word{Spelling: w.Spelling, Class: w.Class, Origin: learned})
	}
	return words
}
