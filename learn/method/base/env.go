package base

import (
	"context"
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
	Cores      int              // of the CPU, that a step may use at once. 0 is 1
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

// EncoderTeacher leaves an embedding in each text, unless the encoder cannot read a share of it. It runs on any goroutine.
func (e Env) EncoderTeacher(settings *Settings, mostUnread float32) *learn.Teacher {
	const bytesPerToken = 4
	maxTokens := settings.BERT.MaxTokens
	consult := func(_ context.Context, chosen []*learn.Prediction) error {
		var readable []*learn.Prediction
		var texts []bert.Tokens
		for _, p := range chosen {
			allowed := p.Allowed()
			tokens := e.Encoder.Tokenize(allowed.Text, allowed.Target, maxTokens, bert.KeepEnds)
			if e.Encoder.Unread(tokens) < mostUnread {
				readable = append(readable, p)
				texts = append(texts, tokens)
			}
		}
		for i, x := range e.EmbedTokens(texts) {
			readable[i].Embedding = x
		}
		return nil
	}
	return &learn.Teacher{Name: learn.ByEncoder, Share: settings.TeacherShare, MaxBytes: bytesPerToken * maxTokens, Consult: consult}
}
