// Package sentiment scores English text as negative, neutral or positive without labels, from a lexicon of words and
// phrases and a few rules of grammar. The lexicon in data/ is model-labelled. README.md gives its format.
//
// Every function is deterministic and safe for concurrent use. The first call loads the lexicon, and later calls
// allocate nothing.
package sentiment

import (
	"math"

	"labeltide/kernels"
	"labeltide/learn/text"
)

// A Reading is what the lexicon makes of one text.
type Reading struct {
	// Polarity is the log-odds of positive against negative.
	Polarity float32
	// Evidence is how much sentiment the text holds, of either sign. It is 0 if nothing in the text is known to lean
	// either way, below 1 for a plain statement or question, and 2 to 5 for one clear word such as "awful".
	Evidence float32
}

// Logits returns the log-odds of three labels. Neutral is the highest when Evidence is below 1. For a feed without that
// label, use the other two alone.
func (r Reading) Logits() (negative, neutral, positive float32) {
	const (
		steepness = 3 // log-odds that neutral loses for each unit of evidence
		mostLoss  = 6
	)
	half := r.Polarity / 2
	loss := min(mostLoss, steepness*(r.Evidence-1))
	return -half, abs(half) - loss, half
}

// Score reads a text. doc holds the tokens of raw, less any banned words. Only those tokens count: raw serves to tell
// apart spellings that share a token, such as "please" and "pleased".
func Score(raw string, doc text.Doc) Reading {
	r := reader{lexicon: builtIn(), raw: text.Start(raw, text.MaxBytes)}
	r.read(doc, nil)
	// Strong terms are evidence even if they cancel out. Weak ones are evidence only as far as they agree.
	weight := max(sqrt(r.squares), abs(r.sum))
	return Reading{Polarity: r.sum * r.scale(), Evidence: weight / leastWeight}
}

// Warm makes the reading of so many tokens quicker, if they are many.
func Warm(tokens int) {
	const tokensPerPhrase = 4
	l := builtIn()
	kernels.Warm(l.steps[:], tokens/tokensPerPhrase)
	kernels.Warm(l.entries, tokens/tokensPerPhrase)
	kernels.Warm(l.byToken.slots[:], tokens)
	kernels.Warm(l.someSteps[:], tokens)
}

// Weigh sets weights[i] to the part of doc[i] in the text's polarity, so that the parts add up to it. The words of a
// phrase share its part. weights must be at least as long as doc.
func Weigh(weights []float32, raw string, doc text.Doc) {
	weights = weights[:len(doc)]
	clear(weights)
	r := reader{lexicon: builtIn(), raw: text.Start(raw, text.MaxBytes)}
	r.read(doc, weights)
	scale := r.scale()
	for i := range weights {
		weights[i] *= scale
	}
}

// Constants that hold for every text.
const (
	oddsPerUnit = 0.9 // log-odds for each unit of weight in a short text
	halfMass    = 4   // the total weight at which further terms begin to repeat what is known
	leastWeight = 0.9 // the weight that is as likely a plain statement as an opinion

	// People soften complaints, so in a short text a negative term says more than a positive one. A long text tells a
	// story, which has troubles and negations whatever its verdict, so there it says less.
	shortGain  = 1.2
	longGain   = 0.7
	halfLength = 175 // tokens at which the gain is halfway between the two
)

// negativeGain returns the factor for the negative terms of a text of some tokens.
func negativeGain(tokens int) float32 {
	length := float32(tokens) / halfLength
	return longGain + (shortGain-longGain)/(1+length*length)
}

// scale turns a sum of weights into log-odds. The terms of a text are not independent, so it falls as they add up.
func (r *reader) scale() float32 { return oddsPerUnit / sqrt(1+r.mass/halfMass) }

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }
