// Package classmix estimates how common each class is in a stream that has no labels, from a classifier's view of its texts.
// Counting the answers would not do: a classifier that is right four times in five answers 77 to 23 on a stream that is 95 to 5.
package classmix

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
	// However long a mix has lasted, the next text is taken to be of it with no more than a chance between these two, for no
	// trust and for full trust. Otherwise a class that seems rare at present would never be given.
	MostLasting [2]float32
	// What the classifier itself makes of a text is its logits, plus Commonness of the logs of the expected mix, times Sharpness.
	Commonness, Sharpness float32
}

// DefaultParams returns those that serve.
func DefaultParams() Params {
	return Params{
		Rounds: 12, Memory: 100, PerClass: 2, PerText: 0.1, Tolerance: 0.7, FullClarity: 0.33,
		MostLasting: [2]float32{0.6, 0.95}, Commonness: 0.3, Sharpness: 3,
	}
}

// An Estimate follows the mix of recent texts. The zero value has seen none.
type Estimate struct {
	Shares  []float32 `cbor:"Shares"`  // by class
	Texts   float32   `cbor:"Texts"`   // that they rest on, up to Memory
	Clarity float32   `cbor:"Clarity"` // from 0 if the classifier says the same of every text, to 1 if it is sure of each
	// Lasting is the share of a step's texts that have lately fitted the estimate before it, and not the expected mix.
	Lasting float32 `cbor:"Lasting"`

	Shift    []float32 `cbor:"Shift"`    // by class: the log of how many times more common it is than expected
	Answered []float32 `cbor:"Answered"` // by class: its share of what the classifier itself made of the last step

	// The texts are as expected, or the estimate is right, or they are not as expected but nobody knows what they are.
	// These are the chances of the second and the third.
	Trust float32 `cbor:"Trust"`
	Doubt float32 `cbor:"Doubt"`
}

// A Step is a classifier's view of some texts.
type Step struct {
	Likelihoods []float32 // (texts, classes): its probabilities if all classes were equally common
	Expected    []float32 // the mix to assume where they say little
	// Fairness is how far it is known to favour no class on such texts, from 0 to 1.
	Fairness float32
	// Fit is how far it applies to such texts at all, from 0 to 1. Without it, an unexpected mix is put down to the classifier.
	Fit float32
}

// Observe takes a step, by the method of Saerens, Latinne and Decaestecker (2002).
func (e *Estimate) Observe(p *Params, s Step) {
	classes := len(s.Expected)
	if len(e.Shares) == classes {
		e.Lasting += (e.lasting(p, s) - e.Lasting) / 2
	} else {
		*e = Estimate{Shares: slices.Clone(s.Expected), Lasting: 1}
	}
	texts := float32(len(s.Likelihoods) / classes)
	assumed := p.PerClass*float32(classes) + p.PerText*texts
	total := texts + e.Texts + assumed

	shares := slices.Clone(s.Expected)
	for range p.Rounds {
		counts, _ := countSoftly(s.Likelihoods, shares)
		kernels.AddScaled(counts, e.Texts, e.Shares)
		kernels.AddScaled(counts, assumed, s.Expected)
		kernels.Scale(counts, 1/total)
		shares = counts
	}
	e.Clarity += (clarity(s.Likelihoods, s.Expected) - e.Clarity) * texts / (texts + e.Texts)
	e.Shares = shares
	e.Texts = min(p.Memory, e.Texts+texts)
	e.Answered = answered(p, s)
	e.compare(p, s)
}

// Present returns a class's share of the last step's texts, given its expected one.
func (e *Estimate) Present(class int, expected float32) float32 {
	if len(e.Shift) == 0 {
		return expected
	}
	share := expected * exp(e.Trust*e.Shift[class])
	return share + e.Doubt*(e.Answered[class]-share)
}

// Forecast returns the log of how many times more likely than expected it is that the next text is of a class.
func (e *Estimate) Forecast(p *Params, class int) float32 {
	if len(e.Shift) == 0 {
		return 0
	}
	most := p.MostLasting[0] + e.Trust*(p.MostLasting[1]-p.MostLasting[0])
	lasting := most * e.Lasting
	return log(lasting*exp(e.Trust*e.Shift[class]) + 1 - lasting)
}

// lasting finds the share of a step's texts that the estimate so far explains, where the expected mix explains the rest.
func (e *Estimate) lasting(p *Params, s Step) float32 {
	var likelihoods []float32 // (texts, 2)
	for text := range slices.Chunk(s.Likelihoods, len(s.Expected)) {
		likelihoods = append(likelihoods, kernels.Dot(text, e.Shares), kernels.Dot(text, s.Expected))
	}
	shares := []float32{0.9, 0.1} // They stay near this where the two mixes are alike.
	for range p.Rounds {
		shares, _ = countSoftly(likelihoods, shares)
		kernels.Scale(shares, 2/float32(len(likelihoods)))
	}
	return shares[0]
}

func answered(p *Params, s Step) []float32 {
	classes := len(s.Expected)
	favour := make([]float32, classes)
	for class, share := range s.Expected {
		favour[class] = p.Commonness * log(share)
	}
	shares := make([]float32, classes)
	z := make([]float32, classes)
	for text := range slices.Chunk(s.Likelihoods, classes) {
		for class := range z {
			z[class] = p.Sharpness * (log(text[class]+1e-20) + favour[class])
		}
		kernels.Softmax(z)
		kernels.AddScaled(shares, float32(classes)/float32(len(s.Likelihoods)), z)
	}
	return shares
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

// compare sets Shift, Trust and Doubt.
func (e *Estimate) compare(p *Params, s Step) {
	e.Shift = make([]float32, len(s.Expected))
	for class, share := range e.Shares {
		e.Shift[class] = log(share / s.Expected[class])
	}
	// Between two classes that are expected to be equally common, the distance is the log-odds of the estimate.
	mean := kernels.Dot(s.Expected, e.Shift)
	squaredDistance := float32(1e-9)
	for class, shift := range e.Shift {
		squaredDistance += 4 * s.Expected[class] * (shift - mean) * (shift - mean)
	}
	unexpected := s.Fit * max(0, 1-p.Tolerance*p.Tolerance/squaredDistance)
	e.Trust = unexpected * s.Fairness * min(1, e.Clarity/p.FullClarity)
	e.Doubt = unexpected - e.Trust
}

func exp(x float32) float32 { return float32(math.Exp(float64(x))) }

func log(x float32) float32 { return float32(math.Log(float64(x))) }
