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
	// Unit is how many texts a count of 1 stands for, or 0 before the first. Fading lowers it, and leaves the tallies alone.
	Unit float32 `cbor:"Unit,omitempty"`
	// Mix is the share of each class that all weights were made with, so that they need not be stored. It is empty for
	// weights that do not follow from the tallies: those of format 1, and after Pack. They give way at the next Fade.
	Mix []float32 `cbor:"Mix,omitempty"`

	trusted       trusted
	sharesWeights bool // Someone else has them, so they are copied before they change.
}

// NewCounts returns counts of nothing, which take no memory yet.
func NewCounts(space Space) *Counts { return &Counts{Space: space} }

// Share returns the weights, which later learning leaves alone.
func (c *Counts) Share() *Indexed {
	c.sharesWeights = true
	return new(c.Indexed)
}

// A Guess is a text with a soft pseudo-label.
type Guess struct {
	Features
	Probs []float32
	// The parts that the anchor's weights and our own had in the logits behind Probs.
	ByAnchor, BySelf float32
}

// Learn takes a step's guesses. mix is the long-run share of each class. The result is the same on any number of cores.
//
// A feature is counted toward what the rest of its text says. Were its own weight left in, a short text would
// confirm whatever its strongest word is believed to mean.
func (c *Counts) Learn(guesses []Guess, anchor *Indexed, mix []float32, cores int) {
	step := stepCounters.Get().(*stepCounter)
	defer stepCounters.Put(step)
	step.start(c.Space, guesses)
	step.cut(c.Space, cores)
	if c.Unit == 0 {
		c.Mix = slices.Clone(mix)
	}
	c.own(step.touched, len(step.bands))
	smoothing := c.smoothing(mix)
	if len(c.Mix) > 0 {
		smoothing = c.smoothing(c.Mix)
	}
	kernels.Parallel(len(step.bands), func(part int) {
		b := &step.bands[part]
		for i := range guesses {
			b.count(&guesses[i], anchor, &c.Indexed)
		}
		c.add(b, smoothing)
	})
	for i := range step.bands {
		c.trusted.join(&step.bands[i].kept)
	}
	switch {
	case step.isBroken(): // A tally cannot show that, and the guard has to see it.
		c.Weights = slices.Repeat([]float32{float32(math.NaN())}, len(c.Weights))
	case len(c.Mix) > 0 && !slices.EqualFunc(c.Mix, mix, areNear):
		c.weighAll(mix)
	}
}

// areNear reports whether two shares of a class give about the same weights.
func areNear(a, b float32) bool { return abs(a-b) <= max(a, b)/5 }

// add puts a band's counts into the tallies, and weighs their rows again.
func (c *Counts) add(b *band, smoothing []float32) {
	const prefetched = 32 // rows at a time
	k := c.Space.Classes
	perText := 1 / c.Unit
	first, _ := slices.BinarySearch(b.rows, b.from)
	end, _ := slices.BinarySearch(b.rows, b.to)
	unread := b.observed[(1+first)*k:]
	c.trusted.fork(&b.kept)
	for rows := range slices.Chunk(b.rows[first:end], prefetched) {
		b.places = c.Index.placesOf(b.places, rows)
		kernels.Prefetch(c.Tallies, b.places, k)
		kernels.Prefetch(c.Weights, b.places, k-1)
		for i, place := range b.places {
			tallies := c.Tallies.row(place, k)
			b.kept.keep(rows[i], tallies)
			addToTallies(tallies, perText, unread[:k], b.shares)
			weigh(c.Weights.row(place, k-1), tallies, smoothing)
			unread = unread[k:]
		}
	}
}

// Pack drops the tallies of the features that hardly more than one text has had, and packs the others. The weights stay, and
// nothing earlier is trusted any more.
func (c *Counts) Pack() {
	const leastTexts = 1.5
	c.Trust()
	if len(c.Tallies) == 0 {
		return
	}
	whole := c.Index.whole(c.Tallies, c.Space.Classes)
	c.Packed = whole.Sparse(c.Space.Classes, func(tallies []float32) bool {
		var count float32
		for _, tally := range tallies {
			observed, _ := unpackTally(tally)
			count += observed
		}
		return count*c.Unit >= leastTexts
	})
	c.Tallies = nil
	c.Mix = nil
}

func (c *Counts) unpack() {
	if c.Packed != nil {
		c.Tallies = c.Index.pick(c.Packed.Dense(), c.Space.Classes)
		c.Packed = nil
	}
}

// own makes the tables ready to be changed, with a place for some more rows.
func (c *Counts) own(more rowSet, cores int) {
	k := c.Space.Classes
	c.unpack()
	if c.Unit == 0 {
		c.Index = emptyIndex(c.Space)
		c.Tallies = make(Table, k)
		c.Weights = make(Table, k-1)
		c.Unit = 1
	}
	next := c.Index.with(more)
	moves := []func(){
		func() { c.Tallies = c.Index.moved(c.Tallies, k, next, c.Tallies) },
		func() { c.Weights = c.Index.moved(c.Weights, k-1, next, unlessShared(c.Weights, c.sharesWeights)) },
	}
	parts := min(cores, len(moves))
	kernels.Parallel(parts, func(part int) {
		for i := part; i < len(moves); i += parts {
			moves[i]()
		}
	})
	c.Index = next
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
	const even = 5 // texts for each class, if they are equally common
	smoothing := make([]float32, len(mix))
	kernels.AddScaledShort(smoothing, even*float32(len(mix))/c.Unit, mix)
	return smoothing
}

// weigh sets a row's weights.
func weigh(weights, tallies, smoothing []float32) {
	observed, expected := unpackTally(tallies[0])
	first := leaning(observed, expected, smoothing[0])
	for class := 1; class < len(tallies); class++ {
		observed, expected = unpackTally(tallies[class])
		weights[class-1] = leaning(observed, expected, smoothing[class]) - first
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
	const leastUnit = 1.0 / 16 // with which the commonest word's counts still fit into their tallies
	c.own(nil, 1)
	c.Unit *= factor
	if c.Unit < leastUnit {
		scaleTallies(c.Tallies, c.Unit)
		c.trusted.scale(c.Unit)
		c.Unit = 1
	}
	c.weighAll(mix)
}

// weighAll makes all weights from the tallies. It needs a table that is not shared.
func (c *Counts) weighAll(mix []float32) {
	k := c.Space.Classes
	c.Mix = slices.Clone(mix)
	smoothing := c.smoothing(mix)
	for place := range uint32(c.Index.places(c.Space)) {
		weigh(c.Weights.row(place, k-1), c.Tallies.row(place, k), smoothing)
	}
}

// makeWeights is weighAll for counts that have none yet.
func (c *Counts) makeWeights(mix []float32) {
	c.Weights = kernels.Large(c.Index.places(c.Space) * (c.Space.Classes - 1))
	c.weighAll(mix)
}
