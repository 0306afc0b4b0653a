package core

import "labeltide/learn/ngram"

// NoShare stands for a share of zero in a mix, which is divided by.
const NoShare = 1e-4

// Align rescales pseudo-labels until they have a mix, which keeps one class from feeding on itself. Only the order of
// texts within the step is learned from them. Answers are never aligned, so a real surge shows in full.
func Align(guesses []ngram.Guess, mix []float32, rounds int) {
	factors := make([]float32, len(mix))
	for range rounds {
		clear(factors)
		for _, g := range guesses {
			for class, p := range g.Probs {
				factors[class] += p
			}
		}
		for class, total := range factors {
			factors[class] = mix[class] * float32(len(guesses)) / (total + 1e-3)
		}
		for _, g := range guesses {
			var sum float32
			for class := range g.Probs {
				g.Probs[class] = (g.Probs[class] + 1e-9) * factors[class]
				sum += g.Probs[class]
			}
			for class := range g.Probs {
				g.Probs[class] /= sum
			}
		}
	}
}
