package auto

import (
	"math"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/ngram"
)

func (a *auto) NextStep() learn.StepLimits { return a.c.Params.Steps.After(a.c.State.Offered) }

// Step gives the records pseudo-labels, has every component learn from them, fits the blend again, and lets the guard judge
// the result.
func (a *auto) Step(records []learn.Prediction) []learn.Event {
	a.c.State.Steps++
	a.c.State.Offered += uint64(len(records))
	a.words = nil
	a.c.Truth.Anchor.Merge()
	a.c.Standing.Observe(len(records))
	a.estimateMix(records)

	s := &core.Step{
		Records: records, Student: a.c.Blend(), Teachers: a.teacherViews(),
		Mix: a.expectedMix(records), LongRun: a.expectedMix(nil),
	}
	a.updateRestraint(s)
	a.guess(s)
	core.Align(s.Guesses, s.Mix, a.c.Params.Guesses.AlignRounds)
	for _, c := range a.components {
		c.Learn(s)
	}
	a.followAnchor()

	held := a.c.Held()
	a.updateFamiliar(held, s.Guesses)
	fit := &a.c.Params.Fit
	isFitDue := a.c.State.Steps < fit.EarlySteps || a.c.State.Steps%fit.Every == 0
	if len(held) == 0 || !isFitDue {
		return a.guard(s, nil, nil)
	}
	return a.guard(s, held, a.refit(held, fit.ShortSteps))
}

// guess gives each record a soft pseudo-label.
func (a *auto) guess(s *core.Step) {
	p := &a.c.Params.Guesses
	b := s.Student.Clone()
	b.Weights[core.SelfVote] *= p.SelfShare - p.SelfCut*a.c.Reliance()
	clear(b.Bias)
	byWords := b.Weights[core.AnchorVote] * a.anchor.serving().Weights[core.WordSource]

	s.Guesses = make([]ngram.Guess, len(s.Records))
	a.extractFeatures(s)
	classes := len(a.c.Labels)
	probs := make([]float32, len(s.Records)*classes)
	for i := range s.Records {
		record := &s.Records[i]
		g := &s.Guesses[i]
		sharpness := float32(p.Sharpness / math.Cbrt(float64(len(g.Rows)+1)/p.UsualRows))
		g.Probs = probs[i*classes:][:classes]
		b.Logits(g.Probs, record.Votes)
		kernels.Scale(g.Probs, sharpness)
		if s.Teachers.HaveSay(record) {
			core.AddLogs(g.Probs, p.TeacherSay, record.Scores)
		}
		g.ByAnchor = sharpness * byWords
		g.BySelf = sharpness * b.Weights[core.SelfVote]
	}
	for c := range each[core.GuessVoter](a.components) {
		c.VoteOn(s)
	}

	damping := a.c.Standing.Damping()
	for _, g := range s.Guesses {
		kernels.Softmax(g.Probs)
		damping.Apply(g.Probs)
		if learn.Lead(g.Probs) > p.Sure {
			a.c.State.Accepted++
		}
	}
}

// extractFeatures gives each guess the features of its record.
func (a *auto) extractFeatures(s *core.Step) {
	const leastTokens = 8192 // that are worth a core
	parts := max(1, min(a.cores, tokensOf(s.Records)/leastTokens))
	kernels.InParts(s.Records, parts, func(records []learn.Prediction, start int) {
		extractor := a.extractors.Get()
		defer a.extractors.Put(extractor)
		rows := make([]uint32, 0, 2*tokensOf(records))
		for i := range records {
			f := extractor.Extract(records[i].Doc)
			rows = append(rows, f.Rows...)
			f.Rows = rows[len(rows)-len(f.Rows):]
			s.Guesses[start+i].Features = f
		}
	})
}

func tokensOf(records []learn.Prediction) (n int) {
	for i := range records {
		n += len(records[i].Doc)
	}
	return n
}

// updateFamiliar compares how much of the stream's features the anchor has seen with how much of a labelled text's it has
// seen elsewhere.
func (a *auto) updateFamiliar(held []*core.Taught, guesses []ngram.Guess) {
	p := &a.c.Params.Truth
	held = held[:min(p.FamiliarSample, len(held))]
	guesses = guesses[:min(p.FamiliarSample, len(guesses))]
	var ofLabelled, ofStream float32
	for _, e := range held {
		ofLabelled += a.c.Truth.Anchor.Coverage(e.Features, 1) / float32(len(held))
	}
	for _, g := range guesses {
		ofStream += a.c.Truth.Anchor.Coverage(g.Features, 0) / float32(len(guesses))
	}
	if ofLabelled > 0 {
		now := min(1, max(0, (ofStream/ofLabelled-p.Foreign)/(p.Familiar-p.Foreign)))
		a.c.State.Familiar += (now - a.c.State.Familiar) / 2
	}
}
