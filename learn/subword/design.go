package subword

import (
	"labeltide/kernels"
	"labeltide/learn/static"
)

// A Design is some texts as vectors, for a caller that fits a linear model to them in its own way.
type Design struct{ p *problem }

// NewDesign reads texts for a model of so many classes. vectors may be nil. Of params, only the lengths and PruneFrom count.
func NewDesign(texts []string, classes int, vectors *static.Vectors, params Params) Design {
	p := &problem{Params: params, classes: classes, vectors: vectors, samples: make([]sample, len(texts))}
	p.read(texts, 0)
	return Design{p}
}

// Rows is the number of words and runs of characters that have weights.
func (d Design) Rows() int { return len(d.p.rowIDF) }

// Sparse returns a text's words and runs of characters.
func (d Design) Sparse(text int) (rows []uint32, values []float32) {
	return d.p.samples[text].rows, d.p.samples[text].values
}

// Dense returns a text's static vector, centred and with a length of about 1, or nil.
func (d Design) Dense(text int) []float32 { return d.p.samples[text].dense }

// Weights returns a model's, given those for the sparse part (rows, classes) and the dense part (classes, dim). Either may be nil.
func (d Design) Weights(sparse, head, bias []float32) *Weights {
	p := *d.p
	if sparse == nil {
		p.slots = nil
		p.rowIDF = p.rowIDF[:1]
		sparse = make([]float32, p.classes)
	}
	if head == nil {
		p.dim = 0
		p.tokenIDF = nil
	}
	s := solver{problem: &p, sparse: sparse, head: head, bias: make([]float32, p.classes)}
	kernels.AddScaled(s.bias, 1/constant, bias)
	return s.weights()
}

// An Embedder gives texts static vectors that go by the vocabulary alone, and so stay the same over time. One goroutine uses it.
type Embedder struct {
	vectors  *static.Vectors
	tokenIDF []float32
	reader   Reader
}

// NewEmbedder returns one for these vectors.
func NewEmbedder(vectors *static.Vectors) *Embedder {
	return &Embedder{vectors: vectors, tokenIDF: vocabularyIDF(vectors)}
}

// Embed returns the weighted sum of the vectors of a text's tokens.
func (e *Embedder) Embed(text string) []float32 {
	return embed(e.vectors, e.tokenIDF, e.reader.readTokens(text, e.vectors))
}

func vocabularyIDF(vectors *static.Vectors) []float32 {
	const texts = 1000
	weights := vectors.Commonness()
	for token, share := range weights {
		weights[token] = idf(share*texts, texts)
	}
	return weights
}
