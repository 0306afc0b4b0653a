package auto

import (
	"math"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/classmix"
	"labeltide/learn/method/auto/core"
	"labeltide/learn/method/base"
)

// estimateMix has the estimate take a step's records. Newcomers and blank classes have no share to be compared with, so the
// estimate sees nothing of them.
func (a *auto) estimateMix(records []learn.Prediction) {
	if a.c.Truth.Sources == nil { // Such an anchor leans too far toward "positive".
		return
	}
	p := &a.c.Params.Mix
	steady := a.c.SteadyBlend()
	b := steady.AnchorOnly() // The self-trained weights have learned from earlier estimates, and would confirm them.
	b.Sharpness = 1
	expected := a.steadyMix()
	favour := a.c.Reliance() * a.c.Params.Fit.Commonness
	ignored := a.c.Standing.Newcomers()
	for class, share := range a.c.TrueMix() {
		b.Bias[class] -= favour * float32(math.Log(float64(share)))
		ignored[class] = ignored[class] || a.c.Standing.IsBlank(class)
	}

	classes := len(a.c.Labels)
	likelihoods := make([]float32, len(records)*classes)
	for i := range records {
		z := likelihoods[i*classes:][:classes]
		b.Scores(z, records[i].Votes)
		var sum, share float32
		for class, isIgnored := range ignored {
			if !isIgnored {
				sum += z[class] * expected[class]
				share += expected[class]
			}
		}
		for class, isIgnored := range ignored {
			if isIgnored {
				z[class] = sum / max(core.NoShare, share)
			}
		}
	}
	step := classmix.Step{Likelihoods: likelihoods, Expected: expected, Fairness: 1, Fit: 1}
	if !a.hasFairStart { // The labels' names, or a few true labels, can put one class ahead on every text.
		step.Fairness = a.c.Enough(p.HalfFair)
		step.Fit = a.c.SameDomain()
	}
	a.c.State.Mix.Observe(&p.Estimate, step)
}

// hasFairStart reports whether the anchor favours no class without true labels. The built-in sentiment does not, and neither do
// seed words by themselves, which are silent on a text without them.
func hasFairStart(settings *base.Settings) bool {
	if _, _, isSentiment := settings.Polar(); isSentiment {
		return true
	}
	seeded := 0
	for _, seeds := range settings.Seeds() {
		seeded += min(1, len(seeds))
	}
	return seeded >= 2 && settings.Encoder == ""
}

// steadyMix is the mix of the true labels where they apply, and otherwise a teacher's or an equal one.
func (a *auto) steadyMix() []float32 {
	mix := a.c.TrueMix()
	otherwise := slices.Repeat([]float32{1 / float32(len(mix))}, len(mix))
	for _, t := range a.teachers {
		if theirs := t.Mix(); theirs != nil {
			otherwise = theirs
		}
	}
	kernels.Scale(mix, a.c.Reliance())
	kernels.AddScaled(mix, 1-a.c.Reliance(), otherwise)
	return mix
}

// expectedMix is the steady mix, moved by what the stream shows. A newcomer has room to grow beyond its share of some records.
// Without records it has an equal share.
func (a *auto) expectedMix(records []learn.Prediction) []float32 {
	mix := a.steadyMix()
	equal := 1 / float32(len(mix))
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
			mix[class] = max(core.NoShare, a.c.State.Mix.Present(class, mix[class]))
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
