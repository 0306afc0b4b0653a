package core

import (
	"math"
	"math/rand/v2"

	"labeltide/learn"
	"labeltide/learn/classmix"
	"labeltide/learn/method/base"
	"labeltide/learn/method/cotrain"
	"labeltide/learn/ngram"
	"labeltide/learn/text"
)

// Common is what all components can see: the true labels, the student's blend, and how far each is trusted.
type Common struct {
	Params    Params
	Labels    []string
	Space     ngram.Space
	Extractor ngram.Extractor
	Standing  *base.Standing
	Truth     Truth
	Voters    []Voter // the inputs of the blend
	Usual     Blend   // where no true label says otherwise
	State     State
}

// StatePart names the State in a checkpoint.
const StatePart = "auto"

// State is what auto stores beside its components' own parts.
type State struct {
	Random   *rand.PCG `cbor:"Random"`
	Offered  uint64    `cbor:"Offered"`  // records, ever
	Accepted uint64    `cbor:"Accepted"` // those with a sure pseudo-label
	Steps    int       `cbor:"Steps"`
	Fitted   Blend     `cbor:"Fitted"`   // on the true labels
	Familiar float32   `cbor:"Familiar"` // from 1 while the stream is like the labelled texts, to 0

	// OtherLanguage is the share of the stream in a language that the static vectors know, and the true labels are not in.
	OtherLanguage float32 `cbor:"OtherLanguage,omitempty"`
	// NamesDoubt rises from 0 to 1 as the true labels show the labels' names to say nothing.
	NamesDoubt float32 `cbor:"NamesDoubt,omitempty"`
	// Restraint is the share that is taken off the sharpness of the student's own answers.
	Restraint float32           `cbor:"Restraint,omitempty"`
	Mix       classmix.Estimate `cbor:"Mix,omitzero"` // of the classes in the stream

	// Two components keep these in the same part of a checkpoint.
	WordList
	Contrast
}

// NewCommon leaves the voters, the usual blend and the anchor to the caller.
func NewCommon(settings base.Settings, params Params) *Common {
	classes := len(settings.Labels)
	c := &Common{Params: params, Labels: settings.Labels, Space: ngram.NewSpace(classes)}
	c.Extractor.Space = c.Space
	c.Standing = base.NewStanding(Worded(&settings), settings.HasPretrained())
	c.Truth.Sizes = make([]int, classes)
	c.Truth.Index()
	c.State = State{Random: rand.NewPCG(settings.Seed, 1), Familiar: 1}
	return c
}

// Worded marks the classes that auto knows something about without a true label.
func Worded(settings *base.Settings) []bool {
	marks := settings.Worded()
	if neutral := settings.Neutral(); neutral != learn.NoClass {
		marks[neutral] = true
	}
	return marks
}

// FeaturesOf returns features in memory of their own.
func (c *Common) FeaturesOf(doc text.Doc) ngram.Features { return c.Extractor.Extract(doc).Clone() }

// Enough rises from 0 toward 1 with the true labels of established classes, and is a half at this many.
func (c *Common) Enough(half int) float32 {
	_, examples := c.Truth.Established(c.Standing.Newcomers())
	return float32(examples) / float32(examples+half)
}

// Reliance is how far the true labels speak for the stream as it is now, from 0 to 1.
func (c *Common) Reliance() float32 { return c.State.Familiar * c.Enough(c.Params.Truth.HalfTrusted) }

// SameDomain falls from 1 to 0 later than Familiar does. Texts of a single class are less familiar than a mix, without being
// of another domain.
func (c *Common) SameDomain() float32 {
	share := min(1, c.State.Familiar/c.Params.Truth.SameDomain)
	return share * share
}

// TrueMix is the share of each class among the true labels, leaning toward equal shares while those are few. A newcomer gets
// just an equal share, so it leaves the others as far from equal as they were.
func (c *Common) TrueMix() []float32 {
	leaning := c.Params.Truth.MixLeaning
	newcomers := c.Standing.Newcomers()
	established, examples := c.Truth.Established(newcomers)
	classes := float32(len(c.Labels))
	mix := make([]float32, len(c.Labels))
	for class, size := range c.Truth.Sizes {
		mix[class] = float32(size+leaning) / float32(examples+leaning*established) * (float32(established) / classes)
		if newcomers[class] {
			mix[class] = 1 / classes
		}
	}
	return mix
}

// Held returns the newest true labels of established classes that have held-out logits.
func (c *Common) Held() (held []*Taught) {
	newcomers := c.Standing.Newcomers()
	all := c.Truth.Examples
	for i := len(all) - 1; i >= 0 && len(held) < c.Params.Fit.MostTrials; i-- {
		if e := all[i]; len(e.Held) > 0 && !newcomers[e.Class] {
			held = append(held, e)
		}
	}
	return held
}

// TrialsOf weighs each by its age against the newest, since recent labels say more about the feed as it is.
func (c *Common) TrialsOf(held []*Taught) []Trial {
	var newest uint64
	for _, e := range held {
		newest = max(newest, e.At)
	}
	trials := make([]Trial, len(held))
	for i, e := range held {
		weight := max(c.Params.Fit.OldWeight, c.Recency(e, newest))
		trials[i] = Trial{e.Class, weight, c.InputsBeside(e.Held, e.Features)}
	}
	return trials
}

// Recency falls from 1 with the records between a true label and some later count of them.
func (c *Common) Recency(e *Taught, now uint64) float32 {
	return float32(math.Exp(-float64(now-e.At) / c.Params.Fit.RecentSpan))
}

// InputsBeside returns a blend's inputs for a text, given the anchor's logits.
func (c *Common) InputsBeside(anchor []float32, f ngram.Features) []float32 {
	classes := len(anchor)
	inputs := make([]float32, len(c.Voters)*classes)
	copy(inputs, anchor)
	for i := AnchorVote + 1; i < len(c.Voters); i++ {
		c.Voters[i].Logits(inputs[i*classes:][:classes], f)
	}
	return inputs
}

// SteadyBlend is the fitted one as far as the true labels apply, and otherwise the usual one.
func (c *Common) SteadyBlend() Blend {
	p := &c.Params.Answers
	fitted := &c.State.Fitted

	// In a new domain the weights from the stream count for more, but only where they have proved themselves in the old one.
	elsewhere := c.Usual.Clone()
	for i := AnchorVote + 1; i < len(elsewhere.Weights); i++ {
		unproven := max(0, elsewhere.Weights[i]-p.ProvenTimes*fitted.Weights[i])
		elsewhere.Weights[i] -= c.Enough(p.ProvenLabels) * unproven
	}
	b := elsewhere.Toward(fitted, c.Reliance())
	b.Sharpness *= p.Modesty
	b.Bias = c.Usual.Toward(fitted, c.SameDomain()*c.Enough(c.Params.Truth.HalfTrusted)).Bias
	return b
}

// Blend returns the one that answers, which also knows what classes are common at present.
func (c *Common) Blend() Blend {
	b := c.SteadyBlend()
	for class, isNewcomer := range c.Standing.Newcomers() {
		switch {
		case c.Standing.IsBlank(class):
			b.Bias[class] = c.Params.Answers.BlankBias
		case !isNewcomer:
			b.Bias[class] += c.State.Mix.Forecast(&c.Params.Mix.Estimate, class) / b.Sharpness
		}
	}
	return b
}

// AddLogs adds weight times the log of each score to z.
func AddLogs(z []float32, weight float32, scores []float32) {
	for class, score := range scores {
		z[class] += weight * float32(math.Log(float64(score)+1e-4))
	}
}

// SoftLog is the log of a score that is not believed to be below about a hundredth.
func SoftLog(score float32) float32 { return float32(math.Log(float64(score) + 0.01)) }

// Contrast is what a newcomer's true labels are set against: the background, which is recent texts of established classes.
type Contrast struct {
	Background []cotrain.Excerpt `cbor:"Background,omitempty"`
	Contrasted int               `cbor:"Contrasted,omitempty"` // how many there were when the anchor was last trained
}

// A WordList has the spellings of the weightiest words, for the operator's sake. The self-trained weights know only hashes.
type WordList struct {
	Words []Spelled `cbor:"Words"`
}

// A Spelled word is a sign of a class.
type Spelled struct {
	Word     text.Token `cbor:"Word"`
	Spelling string     `cbor:"Spelling"`
	Class    int        `cbor:"Class"`
	Weight   float32    `cbor:"Weight"`
}
