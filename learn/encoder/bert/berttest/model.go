// Package berttest makes small BERTs with random weights, for tests and for timing.
package berttest

import (
	"math"
	"math/rand/v2"
	"strings"

	"labeltide/learn/encoder/bert"
	"labeltide/learn/text"
	"labeltide/learn/tokenizer"
)

// Tiny is just large enough for its feed-forward weights to be packed.
var Tiny = bert.Config{
	Hidden: 64, Layers: 2, Heads: 2, Inner: 1024, Positions: 64, Segments: 2, Epsilon: 1e-12, HiddenDropout: 0.1, AttentionDropout: 0.1,
}

// Random returns a model whose vocabulary is these words, and single characters for the rest. Its embeddings tell which
// words a text has, and no more.
func Random(config bert.Config, words ...string) *bert.Pretrained {
	pieces := append([]string{"[PAD]", "[UNK]", "[CLS]", "[SEP]"}, words...)
	for c := '!'; c <= '~'; c++ {
		pieces = append(pieces, string(c), "##"+string(c))
	}
	cutter, err := tokenizer.New(tokenizer.BERTFile(pieces))
	if err != nil {
		panic(err)
	}
	config.Vocabulary = max(config.Vocabulary, len(pieces))
	return &bert.Pretrained{Config: config, Weights: weights, Tokenizer: cutter, Pooling: bert.Mean, MaxTokens: config.Positions}
}

func weights(name string, rows, cols int) ([]float32, error) {
	rng := rand.New(rand.NewPCG(text.Key(name), 0))
	mean := 0.0
	deviation := 0.3 / math.Sqrt(float64(cols))
	switch {
	case strings.Contains(name, "word_embeddings"):
		deviation = 1
	case strings.HasSuffix(name, "LayerNorm.weight"):
		mean = 1
	case strings.Contains(name, "value") || strings.Contains(name, "attention.output"):
		deviation *= 4 // [CLS] learns of the text only through these.
	}
	values := make([]float32, rows*cols)
	for i := range values {
		values[i] = float32(mean + deviation*math.Sqrt(3)*(2*rng.Float64()-1))
	}
	return values, nil
}
