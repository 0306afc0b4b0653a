package auto

import (
	"labeltide/learn"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/method/auto/guard"
)

// guard lets a step's result serve, or else goes back: to the trusted counts, and if they fail too, to the anchor alone.
// trials are those of some true labels.
func (a *auto) guard(s *core.Step, held []*core.Taught, trials []core.Trial) []learn.Event {
	objection := a.compare(s, held, trials).Objection()
	if objection == "" {
		if a.c.State.Steps%a.c.Params.Guard.TrustSteps == 0 {
			a.self.counts.Trust()
		}
		return nil
	}
	to := "an earlier model"
	hasEarlier := a.self.counts.GoBack(s.LongRun)
	if !hasEarlier || a.compare(s, held, a.c.TrialsOf(held)).Objection() != "" {
		a.self.counts.StartAnew(s.LongRun)
		to = "the anchor"
	}
	a.lessons.clear()
	a.startBlendAnew()
	return []learn.Event{{
		Kind: "rollback", Message: "the guard refused a new snapshot and went back to " + to + ": " + objection,
		Details: map[string]any{"by": "guard", "cause": objection},
	}}
}

// compare scores the step's texts and the true labels with the anchor alone, and with the whole student.
func (a *auto) compare(s *core.Step, held []*core.Taught, trials []core.Trial) *guard.Comparison {
	p := &a.c.Params.Guard
	candidate := a.c.Blend()
	for class, isNewcomer := range a.c.Standing.Newcomers() {
		if isNewcomer { // The self-trained weights have had no time to learn it, so it is left out.
			candidate.Bias[class] = -1000
		}
	}
	anchor := candidate.AnchorOnly()
	scores := func(b *core.Blend, inputs []float32) []float32 {
		z := make([]float32, len(a.c.Labels))
		b.Scores(z, inputs)
		return z
	}

	c := &guard.Comparison{Params: &a.c.Params, Labels: a.c.Labels}
	for i, g := range s.Guesses[:min(p.Sample, len(s.Guesses))] {
		inputs := a.c.InputsBeside(s.Records[i].Vote(core.AnchorVote), g.Features)
		c.Anchor = append(c.Anchor, scores(&anchor, inputs))
		c.Candidate = append(c.Candidate, scores(&candidate, inputs))
	}
	mix := a.c.TrueMix()
	for i, t := range trials {
		if a.c.State.Familiar < p.LeastFamiliar && a.c.Recency(held[i], a.c.State.Offered) < p.LeastRecency {
			continue // It says nothing about this stream.
		}
		anchorClass, _ := learn.Top(scores(&anchor, t.Inputs))
		candidateClass, _ := learn.Top(scores(&candidate, t.Inputs))
		c.Count(anchorClass == t.Class, candidateClass == t.Class, core.ClassWeight(mix, t.Class))
	}
	return c
}
