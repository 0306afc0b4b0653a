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
	Tallies Table   `cbor:"Tallies"`          // (places, 2·classes) by the same index: observed, then expected
	Packed  *Sparse `cbor:"Packed,omitempty"` // stands in for Tallies until they are needed

	// Someone else has the table, so it is copied before it changes.
	sharesWeights, sharesTallies bool

	places, anchorPlaces []uint32 // of the text that is being counted
	scratch              []float32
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

	rest := make([]float32, k)
	for i := range guesses {
		g := &guesses[i]
		c.places = c.Index.placesOf(c.places, g.Rows[:g.Content])
		c.anchorPlaces = anchor.Index.placesOf(c.anchorPlaces, g.Rows[:g.Content])
		kernels.Prefetch(anchor.Weights, c.anchorPlaces, k-1)
		kernels.Prefetch(c.Weights, c.places, k-1)
		kernels.Prefetch(c.Tallies, c.places, 2*k)
		if k == 2 {
			c.countTwo(g, anchor.Weights, expected)
		} else {
			c.count(g, anchor.Weights, expected, rest)
		}
	}
	smoothing := c.smoothing(mix)
	touched.each(func(row uint32) { c.weigh(int(c.Index.place(row)), smoothing) })
}

func (c *Counts) count(g *Guess, anchor Table, expected, rest []float32) {
	k := len(rest)
	byAnchor := -g.ByAnchor * g.Scale()
	bySelf := -g.BySelf * g.Scale()
	for i, place := range c.places {
		theirs := anchor[int(c.anchorPlaces[i])*(k-1):]
		ours := c.Weights[int(place)*(k-1):]
		sum := g.Probs[0]
		rest[0] = sum
		for j, p := range g.Probs[1:] {
			over, under := exp(byAnchor*theirs[j] + bySelf*ours[j])
			rest[j+1] = p * over / under
			sum += rest[j+1]
		}
		tally := c.Tallies[int(place)*2*k:][:2*k]
		kernels.AddScaledShort(tally[:k], 1/sum, rest)
		kernels.AddScaledShort(tally[k:], 1, expected)
	}
}

// countTwo is count for two classes. It reads, computes and writes in separate loops, which lets many cache misses overlap.
func (c *Counts) countTwo(g *Guess, anchor Table, expected []float32) {
	places := c.places
	byAnchor := -g.ByAnchor * g.Scale()
	bySelf := -g.BySelf * g.Scale()
	c.scratch = slices.Grow(c.scratch[:0], len(places))
	seconds := c.scratch[:len(places)]
	weights := c.Weights
	tallies := c.Tallies
	for i, place := range places {
		seconds[i] = byAnchor*anchor[c.anchorPlaces[i]] + bySelf*weights[place]
	}
	first := g.Probs[0]
	second := g.Probs[1]
	expectedFirst := expected[0]
	expectedSecond := expected[1]
	for i, x := range seconds {
		over, under := exp(x)
		seconds[i] = second * over / (first*under + second*over)
	}
	for i, place := range places {
		t := (*[4]float32)(tallies[4*place:])
		t[0], t[1], t[2], t[3] = t[0]+1-seconds[i], t[1]+seconds[i], t[2]+expectedFirst, t[3]+expectedSecond
	}
}

// Pack drops the tallies of the features that hardly more than one text has had, and packs the others. The weights stay.
func (c *Counts) Pack() {
	const leastTexts = 1.5
	if len(c.Tallies) == 0 {
		return
	}
	whole := c.Index.whole(c.Tallies, 2*c.Space.Classes)
	c.Packed = whole.Sparse(2*c.Space.Classes, func(tally []float32) bool {
		var texts float32
		for _, count := range tally[:c.Space.Classes] {
			texts += count
		}
		return texts >= leastTexts
	})
	c.Tallies = nil
}

func (c *Counts) unpack() {
	if c.Packed != nil {
		c.Tallies = c.Index.pick(c.Packed.Dense(), 2*c.Space.Classes)
		c.Packed = nil
	}
}

// own makes the tables ready to be changed, with a place for some more rows.
func (c *Counts) own(more rowSet) {
	k := c.Space.Classes
	c.unpack()
	if len(c.Tallies) == 0 {
		c.Index = emptyIndex(c.Space)
		c.Tallies = make(Table, 2*k)
		c.Weights = make(Table, k-1)
	}
	next := c.Index.with(more)
	c.Tallies = c.Index.moved(c.Tallies, 2*k, next, unlessShared(c.Tallies, c.sharesTallies))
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
	tally := c.Tallies[place*2*k:][:2*k]
	weights := c.Weights[place*(k-1):]
	first := leaning(tally[0], tally[k], smoothing[0])
	for class := 1; class < k; class++ {
		weights[class-1] = leaning(tally[class], tally[k+class], smoothing[class]) - first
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
	for i, count := range c.Tallies {
		c.Tallies[i] = count * factor
		if count < 1e-6 { // It would end as a slow subnormal number.
			c.Tallies[i] = 0
		}
	}
	c.weighAll(mix)
}

func (c *Counts) weighAll(mix []float32) {
	smoothing := c.smoothing(mix)
	for place := range c.Index.places(c.Space) {
		c.weigh(place, smoothing)
	}
}

// exp returns a fraction that is close to the exponential near zero, and grows more gently beyond.
func exp(x float32) (over, under float32) {
	even := 2 + x*x/2 + abs(x)
	odd := x * (1 + abs(x)/2)
	return even + odd, even - odd
}
