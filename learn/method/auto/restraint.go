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
	whole := make([]learn.Prediction, len(records))
	var byAnchor, byWhole float32 // mean confidences
	for i := range records {
		scores := make([]float32, len(a.c.Labels))
		anchor.Scores(scores, records[i].Votes)
		_, confidence := learn.Top(scores)
		byAnchor += confidence / float32(len(records))
		s.Student.Scores(scores, records[i].Votes)
		_, confidence = learn.Top(scores)
		byWhole += confidence / float32(len(records))
		whole[i].Scores = scores
	}
	a.c.State.Restraint = 0
	if most := byAnchor + p.MostGain*(1-byAnchor); byWhole > most {
		a.c.State.Restraint = max(0, 1-base.PowerFor(whole, most))
	}
}
