package auto

import (
	"math"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/mix"
	"labeltide/learn/watch"
)

// A classMix follows the mix of the student's answers. While a class is surging, that is evidence about each text, and
// taking it in lets the answers show more of the surge.
//
// A new domain also moves the answers, but only because the model does not fit it yet. That must not be amplified, so
// the mix that comes with a change of language counts as usual.
type classMix struct {
	Recent   []float32       `cbor:"Recent"`
	Usual    []float32       `cbor:"Usual"`
	Language [3]watch.Sample `cbor:"Language"` // of the last steps, newest first

	// Estimate is the mix of the recent texts themselves. Where it is far from the expected one, it takes the place of the above.
	Estimate mix.Estimate `cbor:"Estimate,omitzero"`
}

// shifts returns the log of how many times more common a class is than expected, in two parts: what the answers have lately
// shown beside their usual mix, and what the estimate says.
func (m *classMix) shifts(p *ClassMixParams, class int) (surge, estimated float32) {
	surge = float32(math.Log(float64((m.Recent[class] + p.Floor) / (m.Usual[class] + p.Floor))))
	trust := m.Estimate.Trust
	if trust == 0 {
		return surge, 0
	}
	return (1 - trust) * surge, trust * m.Estimate.Shift[class]
}

// observe takes a step's records, which bring the feed's total to seen.
func (m *classMix) observe(p *ClassMixParams, records []learn.Prediction, seen uint64) {
	var language watch.Sample
	for i := max(0, len(records)-p.LanguageSample); i < len(records); i++ {
		language.Add(records[i].Doc)
	}
	hasChanged := watch.MMD(&language, &m.Language[len(m.Language)-1]) > p.NewDomain
	copy(m.Language[1:], m.Language[:])
	m.Language[0] = language

	n := float32(len(records))
	answers := make([]float32, len(m.Usual))
	for i := range records {
		kernels.AddScaled(answers, 1/n, records[i].Scores)
	}
	for class, share := range answers {
		m.Recent[class] += (share - m.Recent[class]) * n / min(float32(seen), p.RecentRecords)
		m.Usual[class] += (share - m.Usual[class]) * n / min(float32(seen), p.UsualRecords)
	}
	if hasChanged {
		copy(m.Usual, m.Recent)
	}
}

func (m *classMix) inherit(classes learn.ClassMap) {
	m.Recent = classes.Sum(m.Recent)
	m.Usual = classes.Sum(m.Usual)
	m.Estimate = mix.Estimate{}
}

// estimateMix has the estimate take a step's records. Newcomers and blank classes have no share to be compared with, so the
// estimate sees nothing of them.
func (a *auto) estimateMix(records []learn.Prediction) {
	if a.truth.Sources == nil { // Such an anchor leans too far toward "positive".
		return
	}
	p := &a.params.ClassMix
	steady := a.steadyBlend()
	b := steady.anchorOnly() // The self-trained weights have learned from earlier estimates, and would confirm them.
	b.Sharpness = 1
	expected := a.steadyMix()
	favour := a.reliance() * a.params.Fit.Commonness
	ignored := a.standing.Newcomers()
	for class, share := range a.trueMix() {
		b.Bias[class] -= favour * float32(math.Log(float64(share)))
		ignored[class] = ignored[class] || a.standing.IsBlank(class)
	}

	classes := len(a.labels)
	likelihoods := make([]float32, len(records)*classes)
	for i := range records {
		z := likelihoods[i*classes:][:classes]
		b.scores(z, records[i].Votes)
		var sum, share float32
		for class, isIgnored := range ignored {
			if !isIgnored {
				sum += z[class] * expected[class]
				share += expected[class]
			}
		}
		for class, isIgnored := range ignored {
			if isIgnored {
				z[class] = sum / max(noShare, share)
			}
		}
	}
	a.state.ClassMix.Estimate.Observe(&p.Estimate, likelihoods, expected)
	a.state.ClassMix.Estimate.Trust *= a.evenHandedness()
}

// evenHandedness is how far the anchor can be taken to favour no class on this stream, from 0 to 1. The built-in sentiment
// favours none anywhere, and neither do seed words, which are silent on a text without them. What was fitted to true labels
// is fair only to texts like theirs, and the labels' names alone to none.
func (a *auto) evenHandedness() float32 {
	switch {
	case a.anchor.sentiment != nil:
		return 1
	case len(a.truth.Examples) == 0 && a.anchor.vectors == nil:
		return 1
	}
	return a.reliance() * a.state.Familiar
}
