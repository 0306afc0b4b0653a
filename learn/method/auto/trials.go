package auto

import (
	"labeltide/learn"
	"labeltide/learn/method/auto/core"
)

// Trials implements learn.Validator. They are the anchor's alone: it has passed what it learned from a true label on to the
// self-trained weights, so for those no label is held out.
func (a *auto) Trials() (trials []learn.Trial, labels int) {
	held := a.c.Held()
	blend := a.c.Blend()
	anchor := blend.AnchorOnly()
	scores := make([]float32, len(a.c.Labels))
	var revise func(*core.Taught, []float32) bool
	for teacher := range each[core.TrialReviser](a.components) {
		revise = teacher.TrialReviser()
	}
	for i, t := range a.c.TrialsOf(held) {
		note := func(hasTeacher bool) {
			class, confidence := learn.Top(scores)
			trials = append(trials, learn.Trial{Confidence: confidence, IsRight: class == t.Class, HasTeacher: hasTeacher, Weight: t.Weight})
		}
		anchor.Scores(scores, t.Inputs)
		note(false)
		if revise != nil && revise(held[i], scores) {
			note(true)
		}
	}
	return trials, len(held)
}

// AsTried implements learn.Validator.
func (a *auto) AsTried() func(*learn.Prediction, int) float32 {
	blend := a.c.Blend()
	anchor := blend.AnchorOnly()
	scores := make([]float32, len(a.c.Labels))
	anchor.Sharpness *= a.c.Params.Answers.TrialModesty
	hasTruth := len(a.c.Truth.Examples) > 0
	return func(p *learn.Prediction, _ int) float32 {
		if p.HasTeacher() || !hasTruth {
			return p.Confidence()
		}
		anchor.Scores(scores, p.Votes)
		_, confidence := learn.Top(scores)
		return confidence
	}
}
