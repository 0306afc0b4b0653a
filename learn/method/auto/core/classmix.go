package core

import (
	"labeltide/kernels"
	"labeltide/learn"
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
}

// surge is how many times more common a class has lately been than usual.
func (m *ClassMix) surge(p *ClassMixParams, class int) float32 {
	return (m.Recent[class] + p.Floor) / (m.Usual[class] + p.Floor)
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
	mix := make([]float32, len(m.Usual))
	for i := range records {
		kernels.AddScaled(mix, 1/n, records[i].Scores)
	}
	for class, share := range mix {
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
}
