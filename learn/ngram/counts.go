package ngram

import (
	"math"
	"math/bits"
	"slices"
)

// Counts learns from soft pseudo-labels. A feature's weight for a class is the log of how often it was observed with
// that class, over how often that was expected from the mix of classes in the same steps. So a word that merely comes
// into fashion during a surge of one class does not become a sign of it.
type Counts struct {
	Space   Space
	Tallies Table // (rows, 2·classes): observed, then expected
	Weights Table
	shared  bool // a snapshot has Weights
}

// NewCounts returns counts of nothing, which take no memory yet.
func NewCounts(space Space) *Counts { return &Counts{Space: space} }

// Share returns the weights, which later learning leaves alone.
func (c *Counts) Share() Table {
	c.shared = true
	return c.Weights
}

// Clone returns a copy.
func (c *Counts) Clone() *Counts { return &Counts{c.Space, slices.Clone(c.Tallies), c.Share(), true} }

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
func (c *Counts) Learn(guesses []Guess, anchor *Anchor, mix []float32) {
	k := c.Space.Classes
	c.own()
	expected, total := make([]float32, k), float32(1e-9)
	for _, g := range guesses {
		addScaled(expected, float32(g.Content), g.Probs)
		total += float32(g.Content)
	}
	for class := range expected {
		expected[class] /= total
	}

	rest := make([]float32, k)
	for _, g := range guesses {
		byAnchor, bySelf := -g.ByAnchor*g.Scale(), -g.BySelf*g.Scale()
		for _, row := range g.Rows[:g.Content] {
			tally := c.Tallies[int(row)*2*k:][:2*k]
			if k == 2 {
				second := g.Probs[1] * exp(byAnchor*anchor.Weights[row]+bySelf*c.Weights[row])
				second /= g.Probs[0] + second
				tally[0], tally[1], tally[2], tally[3] = tally[0]+1-second, tally[1]+second, tally[2]+expected[0], tally[3]+expected[1]
				continue
			}
			theirs, ours := anchor.Weights[int(row)*(k-1):], c.Weights[int(row)*(k-1):]
			sum := g.Probs[0]
			rest[0] = sum
			for j, p := range g.Probs[1:] {
				rest[j+1] = p * exp(byAnchor*theirs[j]+bySelf*ours[j])
				sum += rest[j+1]
			}
			addScaled(tally[:k], 1/sum, rest)
			addScaled(tally[k:], 1, expected)
		}
	}

	smoothing, done := c.smoothing(mix), make([]uint64, c.Space.rows()/64)
	for _, g := range guesses {
		for _, row := range g.Rows[:g.Content] {
			done[row/64] |= 1 << (row % 64)
		}
	}
	for i, word := range done { // in the order of memory
		for ; word != 0; word &= word - 1 {
			c.weigh(i*64+bits.TrailingZeros64(word), smoothing)
		}
	}
}

func (c *Counts) own() {
	if len(c.Tallies) == 0 {
		c.Tallies, c.Weights = make(Table, c.Space.rows()*2*c.Space.Classes), c.Space.newWeights()
	} else if c.shared {
		c.Weights = slices.Clone(c.Weights)
	}
	c.shared = false
}

// smoothing is the counts that a feature starts with.
func (c *Counts) smoothing(mix []float32) []float32 {
	const even = 5 // for each class, if they are equally common
	smoothing := make([]float32, len(mix))
	addScaled(smoothing, even*float32(len(mix)), mix)
	return smoothing
}

const faint = 0.12

// weigh sets a row's weights. Faint leanings count as none: they are mostly about topic, and thousands of them would
// outvote the few words that matter.
func (c *Counts) weigh(row int, smoothing []float32) {
	k := len(smoothing)
	tally, weights := c.Tallies[row*2*k:][:2*k], c.Weights[row*(k-1):]
	var first float32
	for class, s := range smoothing {
		var w float32
		if ratio := (tally[class] + s) / (tally[k+class] + s); (ratio-1)*(ratio-1) > faint*faint*ratio {
			if w = log(ratio); w > 0 {
				w -= faint
			} else {
				w += faint
			}
		}
		if class == 0 {
			first = w
		} else {
			weights[class-1] = w - first
		}
	}
}

// Fade multiplies every count by a factor, so that the past gives way.
func (c *Counts) Fade(factor float32, mix []float32) {
	c.own()
	for i, count := range c.Tallies {
		if c.Tallies[i] = count * factor; count < 1e-6 { // It would end as a slow subnormal number.
			c.Tallies[i] = 0
		}
	}
	smoothing := c.smoothing(mix)
	for row := range c.Space.rows() {
		c.weigh(row, smoothing)
	}
}

// exp is close to the exponential near zero, and grows more gently beyond.
func exp(x float32) float32 {
	size := math.Float32frombits(math.Float32bits(x) &^ (1 << 31))
	even := 2 + x*x/2 + size
	return (even + x*(1+size/2)) / (even - x*(1+size/2))
}
