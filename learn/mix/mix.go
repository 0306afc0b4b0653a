// Package mix estimates how common each class is in a stream that has no labels, from a classifier's view of its texts.
// Counting the answers would not do: a classifier that is right four times in five answers 77 to 23 on a stream that is 95 to 5.
package mix

import (
	"math"
	"slices"

	"labeltide/kernels"
)

// Params are the tuned numbers of an estimate.
type Params struct {
	Rounds int     // of expectation maximisation in a step
	Memory float32 // The estimate so far counts as up to this many texts beside a step's.
	// The expected mix counts as PerClass texts of each class, and as PerText of a text for each text of the step.
	PerClass, PerText float32
	// A classifier that is off by a little makes the estimate off by more. So a mix that is within Tolerance of the expected one,
	// in log-odds, is taken for that one.
	Tolerance float32
	// The estimate counts in full if the classifier removes FullClarity of the doubt about a text's class.
	FullClarity float32
	LeanTexts   float32 // that the lean is the mean of
}

// DefaultParams returns those that serve.
func DefaultParams() Params {
	return Params{Rounds: 12, Memory: 100, PerClass: 2, PerText: 0.1, Tolerance: 0.7, FullClarity: 0.33, LeanTexts: 20_000}
}

// An Estimate follows the mix of recent texts. The zero value has seen none.
type Estimate struct {
	Shares  []float32 `cbor:"Shares"`  // by class
	Texts   float32   `cbor:"Texts"`   // that they rest on, up to Memory
	Clarity float32   `cbor:"Clarity"` // from 0 if the classifier says the same of every text, to 1 if it is sure of each
	// Shift is the log of how many times more common each class is than expected.
	Shift []float32 `cbor:"Shift"`
	// Trust says how far to believe that, from 0 to 1.
	Trust float32 `cbor:"Trust"`

	// Lean is the other way to explain the same texts: that they have the expected mix, and that the classifier's logit for each
	// class is too high by this much. It changes slowly, so that a surge is not taken for it.
	Lean      []float32 `cbor:"Lean"`
	LeanTexts float32   `cbor:"LeanTexts"` // that it rests on
}

// Observe takes a step's texts, by the method of Saerens, Latinne and Decaestecker (2002). likelihoods is (texts, classes): the
// classifier's probabilities if all classes were equally common. expected is the mix to assume where they say little.
func (e *Estimate) Observe(p *Params, likelihoods, expected []float32) {
	classes := len(expected)
	texts := float32(len(likelihoods) / classes)
	if len(e.Shares) != classes {
		*e = Estimate{Shares: slices.Clone(expected), Lean: make([]float32, classes)}
	}
	assumed := p.PerClass*float32(classes) + p.PerText*texts
	total := texts + e.Texts + assumed

	shares := slices.Clone(expected)
	for range p.Rounds {
		counts, _ := countSoftly(likelihoods, shares)
		kernels.AddScaled(counts, e.Texts, e.Shares)
		kernels.AddScaled(counts, assumed, expected)
		kernels.Scale(counts, 1/total)
		shares = counts
	}
	e.Clarity += (clarity(likelihoods, expected) - e.Clarity) * texts / (texts + e.Texts)
	e.Shares = shares
	e.Texts = min(p.Memory, e.Texts+texts)
	e.compare(p, expected)

	e.LeanTexts = min(p.LeanTexts, e.LeanTexts+texts)
	for class, lean := range leanOf(p, likelihoods, expected) {
		e.Lean[class] += (lean - e.Lean[class]) * min(1, texts/e.LeanTexts)
	}
}

// leanOf returns what has to be taken from each class's logit for some texts to have the expected mix.
func leanOf(p *Params, likelihoods, expected []float32) []float32 {
	const smoothing = 0.5 // texts of each class
	texts := float32(len(likelihoods) / len(expected))
	shares := slices.Clone(expected)
	for range p.Rounds {
		counts, _ := countSoftly(likelihoods, shares)
		for class, count := range counts {
			shares[class] *= (expected[class]*texts + smoothing) / (count + smoothing)
		}
	}
	lean := make([]float32, len(expected))
	for class, share := range shares {
		lean[class] = float32(math.Log(float64(expected[class] / share)))
	}
	mean := kernels.Dot(expected, lean)
	for class := range lean {
		lean[class] -= mean
	}
	return lean
}

// clarity compares the doubt about a single text with that about the mean of all. A classifier that leans the same way on
// every text has none.
func clarity(likelihoods, shares []float32) float32 {
	mean, doubt := countSoftly(likelihoods, shares)
	kernels.Scale(mean, float32(len(shares))/float32(len(likelihoods)))
	return max(0, 1-doubt/max(1e-6, 1-kernels.Dot(mean, mean)))
}

// countSoftly returns the sum of the texts' probabilities under a mix, and their mean Gini impurity.
func countSoftly(likelihoods, shares []float32) (counts []float32, doubt float32) {
	counts = make([]float32, len(shares))
	for text := range slices.Chunk(likelihoods, len(shares)) {
		sum := float32(1e-20)
		for class, share := range shares {
			sum += share * text[class]
		}
		doubt++
		scale := 1 / sum
		for class, share := range shares {
			prob := share * text[class] * scale
			counts[class] += prob
			doubt -= prob * prob
		}
	}
	return counts, doubt * float32(len(shares)) / float32(len(likelihoods))
}

// compare sets Shift and Trust.
func (e *Estimate) compare(p *Params, expected []float32) {
	e.Shift = make([]float32, len(expected))
	for class, share := range e.Shares {
		e.Shift[class] = float32(math.Log(float64(share / expected[class])))
	}
	// Between two classes that are expected to be equally common, the distance is the log-odds of the estimate.
	mean := kernels.Dot(expected, e.Shift)
	squaredDistance := float32(1e-9)
	for class, shift := range e.Shift {
		squaredDistance += 4 * expected[class] * (shift - mean) * (shift - mean)
	}
	e.Trust = max(0, 1-p.Tolerance*p.Tolerance/squaredDistance) * min(1, e.Clarity/p.FullClarity)
}
