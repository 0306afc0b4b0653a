package auto

import (
	"labeltide/learn"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/method/base"
)

// updateRestraint keeps self-training from making the student far surer than its anchor. With few true labels nothing else
// would notice that it only agrees with itself.
func (a *auto) updateRestraint(s *core.Step) {
	p := &a.c.Params.Answers
	records := s.Records[:min(len(s.Records), p.RestraintSample)]
	if len(records) < base.LeastTrials {
		return
	}
	anchor := s.Student.AnchorOnly()
	anchorConfidence := base.MeanConfidence(scoredBy(&anchor, records), 1)
	most := anchorConfidence + p.MostGain*(1-anchorConfidence)
	student := scoredBy(&s.Student, records)
	a.c.State.Restraint = 0
	if base.MeanConfidence(student, 1) > most {
		a.c.State.Restraint = max(0, 1-base.PowerFor(student, most))
	}
}

// scoredBy returns the scores that a blend makes of some records' votes.
func scoredBy(b *core.Blend, records []learn.Prediction) []learn.Prediction {
	scored := make([]learn.Prediction, len(records))
	for i := range records {
		scored[i].Scores = make([]float32, len(b.Bias))
		b.Scores(scored[i].Scores, records[i].Votes)
	}
	return scored
}
