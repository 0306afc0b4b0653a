package auto

import (
	"math"
	"slices"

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
	a.c.State.ClassMix.Observe(&a.c.Params.ClassMix, records, a.c.State.Offered)

	s := &core.Step{
		Records: records, Student: a.c.Blend(), Teachers: a.teacherViews(),
		Mix: a.expectedMix(records), LongRun: a.expectedMix(nil),
	}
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

	s.Guesses = make([]ngram.Guess, len(s.Records))
	probs := make([]float32, len(s.Records)*classes)
	rows := make([]uint32, 0, 2*tokensOf(s.Records))
	for i := range s.Records {
		record := &s.Records[i]
		f := a.c.Extractor.Extract(record.Doc)
		rows = append(rows, f.Rows...)
		f.Rows = rows[len(rows)-len(f.Rows):]
		sharpness := float32(p.Sharpness / math.Cbrt(float64(len(f.Rows)+1)/p.UsualRows))
		z := probs[i*classes:][:classes]
		b.Logits(z, record.Votes)
		kernels.Scale(z, sharpness)
		if s.Teachers.HaveSay(record) {
			core.AddLogs(z, p.TeacherSay, record.Scores)
		}
		s.Guesses[i] = ngram.Guess{
			Features: f, Probs: z, ByAnchor: sharpness * b.Weights[core.AnchorVote], BySelf: sharpness * b.Weights[core.SelfVote],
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

// expectedMix is the mix of the true labels where they apply, and otherwise a teacher's or an equal one, moved by any surge.
// A newcomer has room to grow beyond its share of some records. Without records it has an equal share.
func (a *auto) expectedMix(records []learn.Prediction) []float32 {
	mix := a.c.TrueMix()
	equal := 1 / float32(len(mix))
	otherwise := slices.Repeat([]float32{equal}, len(mix))
	for _, t := range a.teachers {
		if theirs := t.Mix(); theirs != nil {
			otherwise = theirs
		}
	}
	reliance := a.c.Reliance()
	newcomers := a.c.Standing.Newcomers()
	var ofEstablished, ofNewcomers float32
	for class, isNewcomer := range newcomers {
		switch {
		case isNewcomer && records == nil:
			mix[class] = equal
		case isNewcomer:
			mix[class] = min(equal, max(core.NoShare, a.c.Params.Guesses.NewcomerRoom*provenShare(records, class)))
		case a.c.Standing.IsBlank(class):
			mix[class] = core.NoShare
		default:
			mix[class] = (reliance*mix[class] + (1-reliance)*otherwise[class]) * a.c.Surge(class)
		}
		if isNewcomer {
			ofNewcomers += mix[class]
		} else {
			ofEstablished += mix[class]
		}
	}
	for class, isNewcomer := range newcomers {
		if !isNewcomer {
			mix[class] *= (1 - ofNewcomers) / ofEstablished
		}
	}
	return mix
}

// provenShare is the share of records that were given a class with the anchor's or a teacher's consent. The self-trained
// weights cannot raise it, so a newcomer does not feed on itself.
func provenShare(records []learn.Prediction, class int) float32 {
	given := 0
	for i := range records {
		p := &records[i]
		if p.Class != class {
			continue
		}
		anchorClass, _ := learn.Top(p.Vote(core.AnchorVote))
		if anchorClass == class || len(p.Embedding)+len(p.Advice) > 0 {
			given++
		}
	}
	return float32(given) / float32(len(records))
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
