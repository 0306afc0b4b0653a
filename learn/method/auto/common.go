package auto

import (
	"math"
	"math/rand/v2"

	"labeltide/learn"
	"labeltide/learn/method/base"
	"labeltide/learn/ngram"
	"labeltide/learn/text"
)

// common is what all components can see: the true labels, the student's blend, and how far each is trusted.
type common struct {
	params    Params
	labels    []string
	space     ngram.Space
	extractor ngram.Extractor
	standing  *base.Standing
	truth     truth
	voters    []voter // the inputs of the blend
	usual     blend   // where no true label says otherwise
	state     state

	hasFairStart bool
}

const statePart = "auto"

type state struct {
	Random   *rand.PCG `cbor:"Random"`
	Offered  uint64    `cbor:"Offered"`  // records, ever
	Accepted uint64    `cbor:"Accepted"` // those with a sure pseudo-label
	Steps    int       `cbor:"Steps"`
	Fitted   blend     `cbor:"Fitted"`   // on the true labels
	Familiar float32   `cbor:"Familiar"` // from 1 while the stream is like the labelled texts, to 0
	ClassMix classMix  `cbor:"Tide"`

	// Two components keep these in the same part of a checkpoint.
	wordList
	background
}

func newCommon(settings base.Settings, params Params) *common {
	classes := len(settings.Labels)
	c := &common{params: params, labels: settings.Labels, space: ngram.NewSpace(classes), hasFairStart: hasFairStart(&settings)}
	c.extractor.Space = c.space
	c.standing = base.NewStanding(worded(&settings), settings.HasPretrained())
	c.truth.sizes = make([]int, classes)
	c.truth.index()
	c.state = state{Random: rand.NewPCG(settings.Seed, 1), Familiar: 1}
	return c
}

// worded marks the classes that auto knows something about without a true label.
func worded(settings *base.Settings) []bool {
	marks := settings.Worded()
	if neutral := settings.Neutral(); neutral != learn.NoClass {
		marks[neutral] = true
	}
	return marks
}

// featuresOf returns features in memory of their own.
func (c *common) featuresOf(doc text.Doc) ngram.Features { return c.extractor.Extract(doc).Clone() }

// enough rises from 0 toward 1 with the true labels of established classes, and is a half at this many.
func (c *common) enough(half int) float32 {
	_, examples := c.truth.established(c.standing.Newcomers())
	return float32(examples) / float32(examples+half)
}

// reliance is how far the true labels speak for the stream as it is now, from 0 to 1.
func (c *common) reliance() float32 { return c.state.Familiar * c.enough(c.params.Truth.HalfTrusted) }

// trueMix is the share of each class among the true labels, leaning toward equal shares while those are few. A newcomer gets
// just an equal share, so it leaves the others as far from equal as they were.
func (c *common) trueMix() []float32 {
	leaning := c.params.Truth.MixLeaning
	newcomers := c.standing.Newcomers()
	established, examples := c.truth.established(newcomers)
	classes := float32(len(c.labels))
	mix := make([]float32, len(c.labels))
	for class, size := range c.truth.sizes {
		mix[class] = float32(size+leaning) / float32(examples+leaning*established) * (float32(established) / classes)
		if newcomers[class] {
			mix[class] = 1 / classes
		}
	}
	return mix
}

// held returns the newest true labels of established classes that have held-out logits.
func (c *common) held() (held []*taught) {
	newcomers := c.standing.Newcomers()
	all := c.truth.Examples
	for i := len(all) - 1; i >= 0 && len(held) < c.params.Fit.MostTrials; i-- {
		if e := all[i]; len(e.Held) > 0 && !newcomers[e.Class] {
			held = append(held, e)
		}
	}
	return held
}

// trialsOf weighs each by its age against the newest, since recent labels say more about the feed as it is.
func (c *common) trialsOf(held []*taught) []trial {
	var newest uint64
	for _, e := range held {
		newest = max(newest, e.At)
	}
	trials := make([]trial, len(held))
	for i, e := range held {
		weight := max(c.params.Fit.OldWeight, c.recency(e, newest))
		trials[i] = trial{e.Class, weight, c.inputsBeside(e.Held, e.Features)}
	}
	return trials
}

// recency falls from 1 with the records between a true label and some later count of them.
func (c *common) recency(e *taught, now uint64) float32 {
	return float32(math.Exp(-float64(now-e.At) / c.params.Fit.RecentSpan))
}

// inputsBeside returns a blend's inputs for a text, given the anchor's logits.
func (c *common) inputsBeside(anchor []float32, f ngram.Features) []float32 {
	classes := len(anchor)
	inputs := make([]float32, len(c.voters)*classes)
	copy(inputs, anchor)
	for i := anchorVote + 1; i < len(c.voters); i++ {
		c.voters[i].logits(inputs[i*classes:][:classes], f)
	}
	return inputs
}

// steadyBlend is the fitted one as far as the true labels apply, and otherwise the usual one.
func (c *common) steadyBlend() blend {
	p := &c.params.Answers
	fitted := &c.state.Fitted

	// In a new domain the weights from the stream count for more, but only where they have proved themselves in the old one.
	elsewhere := c.usual.clone()
	for i := anchorVote + 1; i < len(elsewhere.Weights); i++ {
		unproven := max(0, elsewhere.Weights[i]-p.ProvenTimes*fitted.Weights[i])
		elsewhere.Weights[i] -= c.enough(p.ProvenLabels) * unproven
	}
	b := elsewhere.toward(fitted, c.reliance())
	b.Sharpness *= p.Modesty
	return b
}

// blend returns the one that answers, which also knows what classes are common at present.
func (c *common) blend() blend {
	p := &c.params.Answers
	b := c.steadyBlend()
	unfairness := (1 - c.fairness()) * (1 - c.state.ClassMix.Estimate.Trust)
	for class, isNewcomer := range c.standing.Newcomers() {
		switch {
		case c.standing.IsBlank(class):
			b.Bias[class] = p.BlankBias
		case !isNewcomer: // A newcomer has no usual share yet, so it would seem to surge.
			surge, estimated := c.state.ClassMix.shifts(&c.params.ClassMix, class)
			b.Bias[class] += (p.SurgeWeight*surge + p.MixWeight*estimated) / b.Sharpness
			b.Bias[class] -= unfairness * c.state.ClassMix.lean(class)
		}
	}
	return b
}

// addLogs adds weight times the log of each score to z.
func addLogs(z []float32, weight float32, scores []float32) {
	for class, score := range scores {
		z[class] += weight * float32(math.Log(float64(score)+1e-4))
	}
}

// softLog is the log of a score that is not believed to be below about a hundredth.
func softLog(score float32) float32 { return float32(math.Log(float64(score) + 0.01)) }
