package method

import (
	"math"
	"math/rand/v2"
	"testing"

	"labeltide/learn"
	"labeltide/learn/learntest"
)

// A quarter of the labels are random, so a model that is as sure as its training makes it is far too sure.
func TestConfidenceIsTheChanceOfBeingRight(t *testing.T) {
	each(t, []string{"auto", "sentistream", "source-only ngram", "source-only head", "cst ngram", "bst ngram"}, func(t *testing.T, name string) {
		stream, rng := learntest.NewStream(4, 1), rand.New(rand.NewPCG(1, 1))
		noisy := func(n int) []learn.Example {
			examples := stream.Take(n)
			for i := range examples {
				if rng.IntN(4) == 0 {
					examples[i].Class = rng.IntN(stream.Classes)
				}
			}
			return examples
		}
		engine := newEngine(t, settingsFor(name, stream.Labels()), 1)
		engine.Teach(noisy(600))
		examples := noisy(2500)
		predictions := learntest.Label(engine, learntest.Texts(examples))
		confidence := 0.0
		for _, p := range predictions {
			confidence += float64(p.Confidence()) / float64(len(examples))
		}
		if accuracy := learntest.Accuracy(predictions, examples); math.Abs(confidence-accuracy) > 0.08 {
			t.Errorf("confidence %.3f, accuracy %.3f", confidence, accuracy)
		}
	})
}
