package auto

import (
	"errors"

	"labeltide/learn"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/method/base"
	"labeltide/learn/ngram"
)

// selfTrained is the voter that counts which features go with which pseudo-labels.
type selfTrained struct {
	core.Idle
	c           *core.Common
	isSentiment bool
	counts      *ngram.Counts
	trusted     *ngram.Counts // earlier tallies, which the guard can go back to
}

const countsPart, trustedPart = "counts", "trusted"

func newSelfTrained(c *core.Common, settings base.Settings) *selfTrained {
	_, _, isSentiment := settings.Polar()
	return &selfTrained{c: c, isSentiment: isSentiment, counts: ngram.NewCounts(c.Space), trusted: ngram.NewCounts(c.Space)}
}

func (*selfTrained) Name() string { return "self-trained" }

func (st *selfTrained) UsualWeight() float32 {
	if st.isSentiment && st.c.Truth.Sources != nil {
		return st.c.Params.Answers.SentimentSelfWeight
	}
	return st.c.Params.Answers.SelfWeight
}

func (st *selfTrained) Logits(z []float32, f ngram.Features) {
	st.counts.Sum(z, f.Rows[:f.Content], f.Scale())
}

func (st *selfTrained) Share() core.Scorer {
	return core.Scorer{Weights: st.counts.Share(), ContentOnly: true}
}

func (st *selfTrained) Learn(s *core.Step) {
	p := &st.c.Params.Counts
	st.counts.Learn(s.Guesses, &st.c.Truth.Anchor.Indexed, s.LongRun)
	if st.c.State.Steps%p.FadeSteps == 0 {
		st.counts.Fade(p.FadeBy, s.LongRun)
	}
	st.noteWords(s.Records)
}

// trust makes the present counts those that goBack returns to.
func (st *selfTrained) trust() { st.trusted = st.counts.WithoutWeights() }

// goBack returns to the trusted counts, and reports whether there were any. They stay, for the next time.
func (st *selfTrained) goBack(mix []float32) bool {
	st.counts = st.trusted.Weighed(mix)
	return len(st.counts.Weights) > 0
}

// startAnew leaves no counts but the trusted ones.
func (st *selfTrained) startAnew() { st.counts = ngram.NewCounts(st.c.Space) }

func (st *selfTrained) Save(parts map[string]any) {
	st.counts.Save(parts, countsPart)
	st.trusted.Save(parts, trustedPart)
}

func (st *selfTrained) Load(decode learn.Decoder) error {
	var counts, trusted ngram.Counts
	if err := errors.Join(counts.Load(decode, countsPart), trusted.Load(decode, trustedPart)); err != nil {
		return err
	}
	st.counts = &counts
	st.trusted = trusted.WithoutWeights()
	if trusted.Space.Classes == 0 { // See ShedTexts.
		st.trust()
	}
	return nil
}

func (st *selfTrained) Inherit(h *core.Heritage) error {
	mix := h.LongRun()
	if !h.Has(countsPart) {
		st.count(h.PseudoLabels, mix)
		return nil
	}
	if err := st.Load(h.Decode); err != nil {
		return err
	}
	st.counts = st.counts.Inherit(h.Classes).Weighed(mix)
	st.trusted = st.trusted.Inherit(h.Classes)
	st.c.State.Words = learn.Reclass(st.c.State.Words, h.Classes, func(w *core.Spelled) *int { return &w.Class })
	return nil
}

// count starts from another method's pseudo-labels.
func (st *selfTrained) count(texts core.PseudoLabels, mix []float32) {
	var guesses []ngram.Guess
	for class, doc := range texts.PseudoLabels() {
		guess := ngram.Guess{Features: st.c.FeaturesOf(doc), Probs: make([]float32, len(mix))}
		guess.Probs[class] = 1
		guesses = append(guesses, guess)
	}
	if len(guesses) > 0 {
		st.counts.Learn(guesses, &st.c.Truth.Anchor.Indexed, mix)
	}
}
