package method

import (
	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/watch"
)

// A tide follows the mix of the student's answers. While a class is surging, that is evidence about each text, and
// taking it in lets the answers show more of the surge.
//
// A new domain also moves the answers, but only because the model does not fit it yet. That must not be amplified, so
// the mix that comes with a change of language counts as usual.
type tide struct {
	Recent   []float32       `cbor:"Recent"`
	Usual    []float32       `cbor:"Usual"`
	Language [3]watch.Sample `cbor:"Language"` // of the last steps, newest first
}

// swell is how much more common a class has lately been than usual.
func (t *tide) swell(class int) float32 {
	const floor = 0.01
	return (t.Recent[class] + floor) / (t.Usual[class] + floor)
}

// observe takes a step's records, which bring the feed's total to seen.
func (t *tide) observe(records []learn.Prediction, seen uint64) {
	const (
		sample                      = 200
		newDomain                   = 0.012 // MMD
		recentRecords, usualRecords = 1500, 30_000
	)
	var language watch.Sample
	mix, n := make([]float32, len(t.Usual)), float32(len(records))
	for i := range records {
		if kernels.AddScaled(mix, 1/n, records[i].Scores); i >= len(records)-sample {
			language.Add(records[i].Doc)
		}
	}
	changed := watch.MMD(&language, &t.Language[len(t.Language)-1]) > newDomain
	copy(t.Language[1:], t.Language[:])
	t.Language[0] = language
	for c, share := range mix {
		t.Recent[c] += (share - t.Recent[c]) * n / min(float32(seen), recentRecords)
		if t.Usual[c] += (share - t.Usual[c]) * n / min(float32(seen), usualRecords); changed {
			t.Usual[c] = t.Recent[c]
		}
	}
}
