package auto

import (
	"math"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/ngram"
)

func (a *auto) NextStep() learn.StepLimits { return a.params.Steps.After(a.state.Offered) }

// Step gives the records pseudo-labels, has every component learn from them, fits the blend again, and lets the guard judge
// the result.
func (a *auto) Step(records []learn.Prediction) []learn.Event {
	a.state.Steps++
	a.state.Offered += uint64(len(records))
	a.words = nil
	a.truth.Anchor.Merge()
	a.standing.Observe(len(records))
	a.state.ClassMix.observe(&a.params.ClassMix, records, a.state.Offered)
	a.estimateMix(records)

	s := &step{
		records: records, student: a.blend(), teachers: a.teacherViews(),
		mix: a.expectedMix(records), longRun: a.expectedMix(nil),
	}
	a.guess(s)
	align(s.guesses, s.mix, a.params.Guesses.AlignRounds)
	for _, c := range a.components {
		c.learn(s)
	}
	a.followAnchor()

	held := a.held()
	a.updateFamiliar(held, s.guesses)
	fit := &a.params.Fit
	isFitDue := a.state.Steps < fit.EarlySteps || a.state.Steps%fit.Every == 0
	if len(held) == 0 || !isFitDue {
		return a.guard(s, nil, nil)
	}
	return a.guard(s, held, a.refit(held, fit.ShortSteps))
}

// guess gives each record a soft pseudo-label.
func (a *auto) guess(s *step) {
	p := &a.params.Guesses
	classes := len(a.labels)
	b := s.student.clone()
	b.Weights[selfVote] *= p.SelfShare - p.SelfCut*a.reliance()
	clear(b.Bias)
	byWords := b.Weights[anchorVote] * a.anchor.serving().Weights[wordSource]

	s.guesses = make([]ngram.Guess, len(s.records))
	probs := make([]float32, len(s.records)*classes)
	rows := make([]uint32, 0, 2*tokensOf(s.records))
	for i := range s.records {
		record := &s.records[i]
		f := a.extractor.Extract(record.Doc)
		rows = append(rows, f.Rows...)
		f.Rows = rows[len(rows)-len(f.Rows):]
		sharpness := float32(p.Sharpness / math.Cbrt(float64(len(f.Rows)+1)/p.UsualRows))
		z := probs[i*classes:][:classes]
		b.logits(z, record.Votes)
		kernels.Scale(z, sharpness)
		if s.teachers.haveSay(record) {
			addLogs(z, p.TeacherSay, record.Scores)
		}
		s.guesses[i] = ngram.Guess{
			Features: f, Probs: z, ByAnchor: sharpness * byWords, BySelf: sharpness * b.Weights[selfVote],
		}
	}
	for c := range each[guessVoter](a.components) {
		c.voteOn(s)
	}

	damping := a.standing.Damping()
	for _, g := range s.guesses {
		kernels.Softmax(g.Probs)
		damping.Apply(g.Probs)
		if learn.Lead(g.Probs) > p.Sure {
			a.state.Accepted++
		}
	}
}

func tokensOf(records []learn.Prediction) (n int) {
	for i := range records {
		n += len(records[i].Doc)
	}
	return n
}

// noShare stands for a share of zero in a mix, which is divided by.
const noShare = 1e-4

// steadyMix is the mix of the true labels where they apply, and otherwise a teacher's or an equal one.
func (a *auto) steadyMix() []float32 {
	mix := a.trueMix()
	otherwise := slices.Repeat([]float32{1 / float32(len(mix))}, len(mix))
	for _, t := range a.teachers {
		if theirs := t.mix(); theirs != nil {
			otherwise = theirs
		}
	}
	kernels.Scale(mix, a.reliance())
	kernels.AddScaled(mix, 1-a.reliance(), otherwise)
	return mix
}

// expectedMix is the steady mix, moved by what the stream shows. A newcomer has room to grow beyond its share of some records.
// Without records it has an equal share.
func (a *auto) expectedMix(records []learn.Prediction) []float32 {
	mix := a.steadyMix()
	equal := 1 / float32(len(mix))
	newcomers := a.standing.Newcomers()
	var ofEstablished, ofNewcomers float32
	for class, isNewcomer := range newcomers {
		switch {
		case isNewcomer && records == nil:
			mix[class] = equal
		case isNewcomer:
			mix[class] = min(equal, max(noShare, a.params.Guesses.NewcomerRoom*provenShare(records, class)))
		case a.standing.IsBlank(class):
			mix[class] = noShare
		default:
			surge, estimated := a.state.ClassMix.shifts(&a.params.ClassMix, class)
			mix[class] *= float32(math.Exp(float64(surge + estimated)))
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
		anchorClass, _ := learn.Top(p.Vote(anchorVote))
		if anchorClass == class || len(p.Embedding)+len(p.Advice) > 0 {
			given++
		}
	}
	return float32(given) / float32(len(records))
}

// align rescales pseudo-labels until they have a mix, which keeps one class from feeding on itself. Only the order of
// texts within the step is learned from them. Answers are never aligned, so a real surge shows in full.
func align(guesses []ngram.Guess, mix []float32, rounds int) {
	factors := make([]float32, len(mix))
	for range rounds {
		clear(factors)
		for _, g := range guesses {
			for class, p := range g.Probs {
				factors[class] += p
			}
		}
		for class, total := range factors {
			factors[class] = mix[class] * float32(len(guesses)) / (total + 1e-3)
		}
		for _, g := range guesses {
			var sum float32
			for class := range g.Probs {
				g.Probs[class] = (g.Probs[class] + 1e-9) * factors[class]
				sum += g.Probs[class]
			}
			for class := range g.Probs {
				g.Probs[class] /= sum
			}
		}
	}
}

// updateFamiliar compares how much of the stream's features the anchor has seen with how much of a labelled text's it has
// seen elsewhere.
func (a *auto) updateFamiliar(held []*taught, guesses []ngram.Guess) {
	p := &a.params.Truth
	held = held[:min(p.FamiliarSample, len(held))]
	guesses = guesses[:min(p.FamiliarSample, len(guesses))]
	var ofLabelled, ofStream float32
	for _, e := range held {
		ofLabelled += a.truth.Anchor.Coverage(e.Features, 1) / float32(len(held))
	}
	for _, g := range guesses {
		ofStream += a.truth.Anchor.Coverage(g.Features, 0) / float32(len(guesses))
	}
	if ofLabelled > 0 {
		now := min(1, max(0, (ofStream/ofLabelled-p.Foreign)/(p.Familiar-p.Foreign)))
		a.state.Familiar += (now - a.state.Familiar) / 2
	}
}
