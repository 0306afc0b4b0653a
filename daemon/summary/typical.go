package summary

import (
	"context"
	"math"
	"slices"

	"labeltide/daemon/api/wire"
	"labeltide/daemon/archive"
	"labeltide/learn/text"
)

// A label's typical texts are not its surest, which are its most extreme. They are those of a random sample that have most of
// the words which set the label apart. Each one that is chosen makes its words count less, so the next says something else.

const (
	sampleSize = 200  // of each label
	mostBytes  = 4096 // that are read of a text, from its two ends
	sampleSeed = 1    // so that a summary stays the same while the results do
	// What is left of a word's weight once a chosen text has it.
	usedWeight = 0.25
	// A text is not made typical by being very short, or very long.
	usualWords, lengthPower = 5, 0.75
)

type candidate struct {
	result *wire.Result
	words  []text.Token // each once, without stop words
}

func typicalOf(ctx context.Context, source Source, span wire.Span, count int) (map[string][]wire.Result, error) {
	picked, err := source.Pick(ctx, &archive.Pick{Query: wire.Query{Span: span}, Count: sampleSize, Seed: sampleSeed, PerLabel: true})
	if err != nil {
		return nil, err
	}
	var all []candidate
	byLabel := map[string][]candidate{}
	for _, hit := range picked.Hits {
		c := candidate{hit.Result, wordsOf(hit.Result.Text)}
		all = append(all, c)
		byLabel[hit.Group] = append(byLabel[hit.Group], c)
	}
	usual := wordShares(all)
	typical := map[string][]wire.Result{}
	for label, candidates := range byLabel {
		weights := wordShares(candidates)
		for word, share := range weights {
			weights[word] = share * max(0, math.Log(share/usual[word]))
		}
		typical[label] = choose(candidates, weights, count)
	}
	return typical, nil
}

func wordsOf(s string) (words []text.Token) {
	for _, token := range text.Append(nil, text.Ends(s, mostBytes)) {
		if !token.Is(text.Stop) {
			words = append(words, token.Word())
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// wordShares returns the share of the texts that have each word.
func wordShares(candidates []candidate) map[text.Token]float64 {
	shares := map[text.Token]float64{}
	for _, c := range candidates {
		for _, word := range c.words {
			shares[word] += 1 / float64(len(candidates))
		}
	}
	return shares
}

func choose(candidates []candidate, weights map[text.Token]float64, count int) (chosen []wire.Result) {
	for len(chosen) < count && len(candidates) > 0 {
		best, bestFit := candidates[0], -1.0
		for _, c := range candidates {
			if fit := c.fit(weights); fit > bestFit {
				best, bestFit = c, fit
			}
		}
		chosen = append(chosen, *best.result)
		for _, word := range best.words {
			weights[word] *= usedWeight
		}
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return slices.Equal(c.words, best.words) })
	}
	return chosen
}

func (c candidate) fit(weights map[text.Token]float64) float64 {
	var sum float64
	for _, word := range c.words {
		sum += weights[word]
	}
	return float64(c.result.Confidence) * sum / math.Pow(float64(usualWords+len(c.words)), lengthPower)
}
