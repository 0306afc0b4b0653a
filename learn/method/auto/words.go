package auto

import (
	"cmp"
	"slices"
	"strings"

	"labeltide/learn"
	"labeltide/learn/lexicon"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/text"
)

// noteWords weighs the listed words and those of a few records, and keeps the best.
func (st *selfTrained) noteWords(records []learn.Prediction) {
	p := &st.c.Params.Counts
	words := withWordsOf(st.c.State.Words, records[:min(p.SpelledPerStep, len(records))])
	logits := make([]float32, len(st.c.Labels))
	for i := range words {
		w := &words[i]
		alone := st.c.Extractor.Extract(text.Doc{w.Word | text.Opens})
		st.counts.Sum(logits, alone.Rows, 1)
		w.Class, _ = learn.Top(logits)
		w.Weight = learn.Margin(logits, w.Class)
	}
	slices.SortStableFunc(words, func(a, b core.Spelled) int { return cmp.Compare(b.Weight, a.Weight) })
	taken := make([]int, len(logits))
	st.c.State.Words = slices.DeleteFunc(words, func(w core.Spelled) bool {
		taken[w.Class]++
		return w.Weight <= 0 || taken[w.Class] > p.WordsPerClass
	})
}

func withWordsOf(words []core.Spelled, records []learn.Prediction) []core.Spelled {
	listed := map[text.Token]bool{}
	for _, w := range words {
		listed[w.Word] = true
	}
	for i := range records {
		doc, spellings := text.Spell(records[i].Text)
		for j, token := range doc {
			if !token.Is(text.Stop|text.InNegation) && !listed[token.Bare()] {
				listed[token.Bare()] = true
				words = append(words, core.Spelled{Word: token.Bare(), Spelling: strings.Clone(spellings[j])})
			}
		}
	}
	return words
}

// ListWords puts its words in place of those that the lexicon has learned, since it is the student who answers.
func (st *selfTrained) ListWords(words []learn.Word) []learn.Word {
	learned := lexicon.Learned.String()
	words = slices.DeleteFunc(words, func(w learn.Word) bool { return w.Origin == learned })
	for _, w := range st.c.State.Words {
		words = append(words, learn.Word{Spelling: w.Spelling, Class: w.Class, Origin: learned})
	}
	return words
}

func (st *selfTrained) Forget(f *core.Forgetting) {
	st.c.State.Words = slices.DeleteFunc(st.c.State.Words, func(w core.Spelled) bool { return f.OwnWords[w.Word] })
}
