package auto

import (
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
	cores       int
	counts      *ngram.Counts
}

func newSelfTrained(c *core.Common, settings base.Settings, cores int) *selfTrained {
	_, _, isSentiment := settings.Polar()
	return &selfTrained{c: c, isSentiment: isSentiment, cores: cores, counts: ngram.NewCounts(c.Space)}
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
	st.counts.Learn(s.Guesses, &st.c.Truth.Anchor.Indexed, s.LongRun, st.cores)
	if st.c.State.Steps%p.FadeSteps == 0 {
		st.counts.Fade(p.FadeBy, s.LongRun)
	}
	st.noteWords(s.Records)
}

func (st *selfTrained) Save(parts map[string]any) { st.counts.Save(parts) }

func (st *selfTrained) Load(decode learn.Decoder) error {
	counts, err := ngram.LoadCounts(decode)
	if err == nil {
		st.counts = counts
	}
	return err
}

func (st *selfTrained) Inherit(h *core.Heritage) error {
	mix := h.LongRun()
	if !h.Has(ngram.CountsPart) {
		st.count(h.PseudoLabels, mix)
		return nil
	}
	if err := st.Load(h.Decode); err != nil {
		return err
	}
	st.counts = st.counts.Inherit(h.Classes, mix)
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
		st.counts.Learn(guesses, &st.c.Truth.Anchor.Indexed, mix, st.cores)
	}
}
