package auto

import (
	"cmp"
	"slices"
	"strings"

	"labeltide/learn"
	"labeltide/learn/lexicon"
	"labeltide/learn/text"
)

// The self-trained weights know words by their hashes only. For the operator's sake, a wordList has the spellings of the
// weightiest.
type wordList struct {
	Words []spelled `cbor:"Words"`
}

type spelled struct {
	Word     text.Token `cbor:"Word"`
	Spelling string     `cbor:"Spelling"`
	Class    int        `cbor:"Class"`
	Weight   float32    `cbor:"Weight"`
}

// noteWords weighs the listed words and those of a few records, and keeps the best.
func (st *selfTrained) noteWords(records []learn.Prediction) {
	p := &st.c.params.Counts
	words := withWordsOf(st.c.state.Words, records[:min(p.SpelledPerStep, len(records))])
	logits := make([]float32, len(st.c.labels))
	for i := range words {
		w := &words[i]
		alone := st.c.extractor.Extract(text.Doc{w.Word | text.Opens})
		st.counts.Weights.Sum(logits, alone.Rows, 1)
		w.Class, _ = learn.Top(logits)
		w.Weight = learn.Margin(logits, w.Class)
	}
	slices.SortStableFunc(words, func(a, b spelled) int { return cmp.Compare(b.Weight, a.Weight) })
	taken := make([]int, len(logits))
	st.c.state.Words = slices.DeleteFunc(words, func(w spelled) bool {
		taken[w.Class]++
		return w.Weight <= 0 || taken[w.Class] > p.WordsPerClass
	})
}

func withWordsOf(words []spelled, records []learn.Prediction) []spelled {
	listed := map[text.Token]bool{}
	for _, w := range words {
		listed[w.Word] = true
	}
	for i := range records {
		doc, spellings := text.Spell(records[i].Text)
		for j, token := range doc {
			if !token.Is(text.Stop|text.InNegation) && !listed[token.Bare()] {
				listed[token.Bare()] = true
				words = append(words, spelled{Word: token.Bare(), Spelling: strings.Clone(spellings[j])})
			}
		}
	}
	return words
}

// listWords puts its words in place of those that the lexicon has learned, since it is the student who answers.
func (st *selfTrained) listWords(words []learn.Word) []learn.Word {
	learned := lexicon.Learned.String()
	words = slices.DeleteFunc(words, func(w learn.Word) bool { return w.Origin == learned })
	for _, w := range st.c.state.Words {
		words = append(words, learn.Word{Spelling: w.Spelling, Class: w.Class, Origin: learned})
	}
	return words
}

func (st *selfTrained) forget(f *forgetting) {
	st.c.state.Words = slices.DeleteFunc(st.c.state.Words, func(w spelled) bool { return f.ownWords[w.Word] })
}
