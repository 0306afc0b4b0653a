package auto

import (
	"errors"

	"labeltide/learn"
	"labeltide/learn/method/base"
	"labeltide/learn/ngram"
)

// selfTrained is the voter that counts which features go with which pseudo-labels.
type selfTrained struct {
	idle
	c           *common
	isSentiment bool
	counts      *ngram.Counts
	trusted     *ngram.Counts // an earlier copy, which the guard can go back to
}

const countsPart, trustedPart = "counts", "trusted"

func newSelfTrained(c *common, settings base.Settings) *selfTrained {
	_, _, isSentiment := settings.Polar()
	return &selfTrained{c: c, isSentiment: isSentiment, counts: ngram.NewCounts(c.space), trusted: ngram.NewCounts(c.space)}
}

func (*selfTrained) name() string { return "self-trained" }

func (st *selfTrained) usualWeight() float32 {
	if st.isSentiment && st.c.truth.Sources != nil {
		return st.c.params.Answers.SentimentSelfWeight
	}
	return st.c.params.Answers.SelfWeight
}

func (st *selfTrained) logits(z []float32, f ngram.Features) {
	st.counts.Weights.Sum(z, f.Rows[:f.Content], f.Scale())
}

func (st *selfTrained) share() scorer {
	return scorer{weights: new(st.counts.Share()), contentOnly: true}
}

func (st *selfTrained) learn(s *step) {
	p := &st.c.params.Counts
	st.counts.Learn(s.guesses, st.c.truth.Anchor.Weights, s.longRun)
	if st.c.state.Steps%p.FadeSteps == 0 {
		st.counts.Fade(p.FadeBy, s.longRun)
	}
	st.noteWords(s.records)
}

// trust makes the present counts those that goBack returns to.
func (st *selfTrained) trust() { st.trusted = st.counts.Clone() }

// goBack returns to the trusted counts, and reports whether there were any. They stay, for the next time.
func (st *selfTrained) goBack() bool {
	st.counts = st.trusted.Clone()
	return len(st.counts.Weights) > 0
}

// startAnew leaves no counts but the trusted ones.
func (st *selfTrained) startAnew() { st.counts = ngram.NewCounts(st.c.space) }

func (st *selfTrained) save(parts map[string]any) {
	parts[countsPart] = st.counts
	parts[trustedPart] = st.trusted
}

func (st *selfTrained) load(decode learn.Decoder) error {
	var counts, trusted ngram.Counts
	if err := errors.Join(decode(countsPart, &counts), decode(trustedPart, &trusted)); err != nil {
		return err
	}
	st.counts = &counts
	st.trusted = &trusted
	return nil
}

func (st *selfTrained) inherit(h *heritage) error {
	mix := h.longRun()
	if !h.Has(countsPart) {
		st.count(h.pseudoLabels, mix)
		return nil
	}
	if err := st.load(h.Decode); err != nil {
		return err
	}
	st.counts = st.counts.Inherit(h.Classes, mix)
	st.trusted = st.trusted.Inherit(h.Classes, mix)
	st.c.state.Words = learn.Reclass(st.c.state.Words, h.Classes, func(w *spelled) *int { return &w.Class })
	return nil
}

// count starts from another method's pseudo-labels.
func (st *selfTrained) count(texts pseudoLabels, mix []float32) {
	var guesses []ngram.Guess
	for class, doc := range texts.PseudoLabels() {
		guess := ngram.Guess{Features: st.c.featuresOf(doc), Probs: make([]float32, len(mix))}
		guess.Probs[class] = 1
		guesses = append(guesses, guess)
	}
	if len(guesses) > 0 {
		st.counts.Learn(guesses, st.c.truth.Anchor.Weights, mix)
	}
}
