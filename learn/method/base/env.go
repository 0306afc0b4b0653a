package base

import (
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/prompt"
	"labeltide/learn/static"
)

// Env is what a method works with.
type Env struct {
	Device     kernels.Device
	Encoder    *bert.Encoder    // or nil
	Classifier *bert.Classifier // the encoder with the head that it came with, or nil
	Vectors    *static.Vectors  // the encoder's or a static model's, or nil
	LLM        prompt.LLM       // or nil
	Stop       <-chan struct{}  // once it is closed, long training gives up
	Progress   func()           // if set, it is called again and again during long work
}

// Stopped reports whether Stop is closed. Long work asks between its pieces, which also shows its progress.
func (e Env) Stopped() bool {
	if e.Progress != nil {
		e.Progress()
	}
	select {
	case <-e.Stop:
		return true
	default:
		return false
	}
}

// EmbedChunk is how many texts go through the encoder between two calls of Stopped.
const EmbedChunk = 256

// EmbedAll is Embed for many examples. If it is stopped, it returns the embeddings of the first ones.
func (e Env) EmbedAll(examples []learn.Example, maxTokens int) (embeddings [][]float32) {
	for chunk := range slices.Chunk(examples, EmbedChunk) {
		if e.Stopped() {
			break
		}
		for _, x := range e.Embed(chunk, maxTokens) {
			embeddings = append(embeddings, slices.Clone(x))
		}
	}
	return embeddings
}

// Embed returns the encoder's embedding of up to maxTokens of each example.
func (e Env) Embed(examples []learn.Example, maxTokens int) [][]float32 {
	texts := make([]bert.Tokens, len(examples))
	for i, example := range examples {
		texts[i] = e.Encoder.Tokenize(example.Text, example.Target, maxTokens, bert.KeepEnds)
	}
	return e.EmbedTokens(texts)
}

// EmbedTokens returns each text's embedding. The logits of the classifier follow it, if there is one.
func (e Env) EmbedTokens(texts []bert.Tokens) [][]float32 {
	if e.Classifier != nil {
		return e.Classifier.EmbedAndJudge(texts)
	}
	return e.Encoder.Embed(texts)
}
