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
	classes := len(a.c.Labels)
	b := s.Student.Clone()
	b.Weights[core.SelfVote] *= p.SelfShare - p.SelfCut*a.c.Reliance()
	clear(b.Bias)
	byWords := b.Weights[core.AnchorVote] * a.anchor.serving().Weights[core.WordSource]

	s.Guesses = make([]ngram.Guess, len(s.Records))
	probs := make([]float32, len(s.Records)*classes)
	for i, f := range featuresOf(s.Records, &a.c.Extractor) {
		record := &s.Records[i]
		sharpness := float32(p.Sharpness / math.Cbrt(float64(len(f.Rows)+1)/p.UsualRows))
		z := probs[i*classes:][:classes]
		b.Logits(z, record.Votes)
		kernels.Scale(z, sharpness)
		if s.Teachers.HaveSay(record) {
			core.AddLogs(z, p.TeacherSay, record.Scores)
		}
		s.Guesses[i] = ngram.Guess{
			Features: f, Probs: z, ByAnchor: sharpness * byWords, BySelf: sharpness * b.Weights[core.SelfVote],
		}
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
