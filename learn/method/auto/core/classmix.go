package core

import (
	"math"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/base"
	"labeltide/learn/mix"
	"labeltide/learn/watch"
)

// A ClassMix follows the mix of the student's answers. While a class is surging, that is evidence about each text, and
// taking it in lets the answers show more of the surge.
//
// A new domain also moves the answers, but only because the model does not fit it yet. That must not be amplified, so
// the mix that comes with a change of language counts as usual.
type ClassMix struct {
	Recent   []float32       `cbor:"Recent"`
	Usual    []float32       `cbor:"Usual"`
	Language [3]watch.Sample `cbor:"Language"` // of the last steps, newest first

	// Estimate is the mix of the recent texts themselves. Where it is far from the expected one, it takes the place of the above.
	Estimate mix.Estimate `cbor:"Estimate,omitzero"`
}

// Shifts returns the log of how many times more common a class is than expected, in two parts: what the answers have lately
// shown beside their usual mix, and what the estimate says.
func (m *ClassMix) Shifts(p *ClassMixParams, class int) (surge, estimated float32) {
	surge = float32(math.Log(float64((m.Recent[class] + p.Floor) / (m.Usual[class] + p.Floor))))
	trust := m.Estimate.Trust
	if trust == 0 {
		return surge, 0
	}
	return (1 - trust) * surge, trust * m.Estimate.Shift[class]
}

// Observe takes a step's records, which bring the feed's total to seen.
func (m *ClassMix) Observe(p *ClassMixParams, records []learn.Prediction, seen uint64) {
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

// Inherit maps it to another label set.
func (m *ClassMix) Inherit(classes learn.ClassMap) {
	m.Recent = classes.Sum(m.Recent)
	m.Usual = classes.Sum(m.Usual)
	m.Estimate = mix.Estimate{}
}

// Fairness is how far the anchor can be taken to favour no class, from 0 to 1. The labels' names, or a few true labels, can put
// one class ahead on every text. As far as it is fair, a lopsided view of the stream means a lopsided stream, and as far as it is
// not, a lean that is taken out of the answers.
func (c *Common) Fairness() float32 {
	if c.HasFairStart {
		return 1
	}
	return c.Enough(c.Params.ClassMix.HalfFair)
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

// lean is how much too high the anchor's logit for a class would be if the stream had the expected mix.
func (m *ClassMix) lean(class int) float32 {
	if len(m.Estimate.Lean) == 0 {
		return 0
	}
	return m.Estimate.Lean[class]
}
