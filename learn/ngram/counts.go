package ngram

import (
	"math"
	"slices"

	"labeltide/kernels"
)

// Counts learns from soft pseudo-labels. A feature's weight for a class is the log of how often it was observed with
// that class, over how often that was expected from the mix of classes in the same steps. So a word that merely comes
// into fashion during a surge of one class does not become a sign of it.
type Counts struct {
	Indexed
	Space   Space   `cbor:"Space"`
	Tallies Table   `cbor:"Tallies"`          // (places, classes) by the same index; see tally.go
	Packed  *Sparse `cbor:"Packed,omitempty"` // stands in for Tallies until they are needed

	// Someone else has the table, so it is copied before it changes.
	sharesWeights, sharesTallies bool
}

// NewCounts returns counts of nothing, which take no memory yet.
func NewCounts(space Space) *Counts { return &Counts{Space: space} }

// Share returns the weights, which later learning leaves alone.
func (c *Counts) Share() *Indexed {
	c.sharesWeights = true
	return new(c.Indexed)
}

// Clone returns a copy, which takes no memory until one of the two learns.
func (c *Counts) Clone() *Counts {
	c.sharesTallies = true
	return &Counts{Indexed: *c.Share(), Space: c.Space, Tallies: c.Tallies, Packed: c.Packed, sharesWeights: true, sharesTallies: true}
}

// WithoutWeights returns a copy to go back to, which is of no use until it is Weighed.
func (c *Counts) WithoutWeights() *Counts {
	tallied := c.Clone()
	tallied.Weights = nil
	return tallied
}

// Weighed returns a copy whose weights are made from the tallies. mix is as for Learn.
func (c *Counts) Weighed(mix []float32) *Counts {
	weighed := c.Clone()
	weighed.unpack()
	if len(weighed.Tallies) > 0 {
		weighed.Weights = kernels.Large(c.Index.places(c.Space) * (c.Space.Classes - 1))
		weighed.weighAll(mix)
	}
	return weighed
}

// A Guess is a text with a soft pseudo-label.
type Guess struct {
	Features
	Probs []float32
	// The parts that the anchor's weights and our own had in the logits behind Probs.
	ByAnchor, BySelf float32
}

// Learn takes a step's guesses. mix is the long-run share of each class.
//
// A feature is counted toward what the rest of its text says. Were its own weight left in, a short text would
// confirm whatever its strongest word is believed to mean.
func (c *Counts) Learn(guesses []Guess, anchor *Indexed, mix []float32) {
	k := c.Space.Classes
	touched := newRowSet(c.Space.rows())
	for _, g := range guesses {
		touched.add(g.Rows[:g.Content]...)
	}
	c.own(touched)

	expected := make([]float32, k)
	total := float32(1e-9)
	for _, g := range guesses {
		kernels.AddScaledShort(expected, float32(g.Content), g.Probs)
		total += float32(g.Content)
	}
	for class := range expected {
		expected[class] /= total
	}

	step := stepCounters.Get().(*stepCounter)
	defer stepCounters.Put(step)
	step.start(touched, k)
	for i := range guesses {
		step.count(&guesses[i], anchor, &c.Indexed)
	}
	c.add(step, touched, expected, c.smoothing(mix))
}

// add puts a step's counts into the tallies, and weighs their rows again. shares are those of the classes in that step.
func (c *Counts) add(step *stepCounter, touched rowSet, shares, smoothing []float32) {
	k := len(shares)
	places := step.places[:0]
	touched.each(func(row uint32) { places = append(places, c.Index.place(row)) })
	step.places = places
	unread := step.observed[k:]
	for some := range slices.Chunk(places, prefetchedRows) {
		kernels.Prefetch(c.Tallies, some, k)
		kernels.Prefetch(c.Weights, some, k-1)
		for _, place := range some {
			c.addRow(place, unread[:k], shares, smoothing)
			unread = unread[k:]
		}
	}
}

const prefetchedRows = 32

// addRow weighs the counts before they are rounded, so that one which is not a number shows in the weights.
func (c *Counts) addRow(place uint32, fresh, shares, smoothing []float32) {
	tallies := c.Tallies.row(place, len(fresh))
	weights := c.Weights.row(place, len(fresh)-1)
	var texts, first float32
	for _, count := range fresh {
		texts += count
	}
	for class, tally := range tallies {
		observed, expected := unpackTally(tally)
		observed += fresh[class]
		expected += texts * shares[class]
		tallies[class] = packTally(observed, expected)
		if w := leaning(observed, expected, smoothing[class]); class == 0 {
			first = w
		} else {
			weights[class-1] = w - first
		}
	}
}

// Pack drops the tallies of the features that hardly more than one text has had, and packs the others. The weights stay.
func (c *Counts) Pack() {
	const leastTexts = 1.5
	if len(c.Tallies) == 0 {
		return
	}
	whole := c.Index.whole(c.Tallies, c.Space.Classes)
	c.Packed = whole.Sparse(c.Space.Classes, func(tallies []float32) bool {
		var texts float32
		for _, tally := range tallies {
			observed, _ := unpackTally(tally)
			texts += observed
		}
		return texts >= leastTexts
	})
	c.Tallies = nil
}

func (c *Counts) unpack() {
	if c.Packed != nil {
		c.Tallies = c.Index.pick(c.Packed.Dense(), c.Space.Classes)
		c.Packed = nil
	}
}

// own makes the tables ready to be changed, with a place for some more rows.
func (c *Counts) own(more rowSet) {
	k := c.Space.Classes
	c.unpack()
	if len(c.Tallies) == 0 {
		c.Index = emptyIndex(c.Space)
		c.Tallies = make(Table, k)
		c.Weights = make(Table, k-1)
	}
	next := c.Index.with(more)
	c.Tallies = c.Index.moved(c.Tallies, k, next, unlessShared(c.Tallies, c.sharesTallies))
	c.Weights = c.Index.moved(c.Weights, k-1, next, unlessShared(c.Weights, c.sharesWeights))
	c.Index = next
	c.sharesTallies = false
	c.sharesWeights = false
}

func unlessShared(table Table, isShared bool) Table {
	if isShared {
		return nil
	}
	return table
}

// smoothing is the counts that a feature starts with.
func (c *Counts) smoothing(mix []float32) []float32 {
	const even = 5 // for each class, if they are equally common
	smoothing := make([]float32, len(mix))
	kernels.AddScaledShort(smoothing, even*float32(len(mix)), mix)
	return smoothing
}

// weigh sets the weights at a place.
func (c *Counts) weigh(place int, smoothing []float32) {
	k := len(smoothing)
	weights := c.Weights[place*(k-1):]
	var first float32
	for class, tally := range c.Tallies[place*k:][:k] {
		observed, expected := unpackTally(tally)
		if w := leaning(observed, expected, smoothing[class]); class == 0 {
			first = w
		} else {
			weights[class-1] = w - first
		}
	}
}

// leaning is about the log of observed over expected, and never beyond 3.1. A faint one counts as none: those are mostly
// about topic, and thousands of them would outvote the few words that matter.
func leaning(observed, expected, smoothing float32) float32 {
	const faint = 0.12
	t := (observed - expected) / (observed + expected + 2*smoothing)
	w := t * (2 + t*t*(2.0/3+t*t*0.55))
	return w + (abs(w-faint)-abs(w+faint))/2
}

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

// Fade multiplies every count by a factor, so that the past gives way.
func (c *Counts) Fade(factor float32, mix []float32) {
	c.own(nil)
	for i, tally := range c.Tallies {
		observed, expected := unpackTally(tally)
		c.Tallies[i] = packTally(observed*factor, expected*factor)
	}
	c.weighAll(mix)
}

func (c *Counts) weighAll(mix []float32) {
	smoothing := c.smoothing(mix)
	for place := range c.Index.places(c.Space) {
		c.weigh(place, smoothing)
	}
}
