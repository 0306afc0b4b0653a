// Package bert runs and fine-tunes BERT encoders of any size.
package bert

import (
	"errors"
	"fmt"

	"labeltide/kernels"
	"labeltide/learn/tokenizer/wordpiece"
)

// Config holds an encoder's sizes, under the names of a Hugging Face config.json.
type Config struct {
	Vocabulary       int     `json:"vocab_size"`
	Hidden           int     `json:"hidden_size"`
	Layers           int     `json:"num_hidden_layers"`
	Heads            int     `json:"num_attention_heads"`
	Inner            int     `json:"intermediate_size"`
	Positions        int     `json:"max_position_embeddings"`
	Segments         int     `json:"type_vocab_size"`
	Epsilon          float32 `json:"layer_norm_eps"`
	HiddenDropout    float32 `json:"hidden_dropout_prob"`
	AttentionDropout float32 `json:"attention_probs_dropout_prob"`
}

// A Source returns a weight by its name and shape in Hugging Face's BertModel. A vector has one row.
type Source func(name string, rows, cols int) ([]float32, error)

// ErrNoWeight is what a Source wraps for a name that it lacks.
var ErrNoWeight = errors.New("no such weight")

// Pretrained is a model as it came.
type Pretrained struct {
	Config
	Weights     Source
	Tokenizer   *wordpiece.Tokenizer
	Opens, Ends int32  // the ids of [CLS] and [SEP]
	Prefix      string // goes before every text
	Pooling     Pooling
	MaxTokens   int
}

// A Pooling is how a model says that its tokens become one vector.
type Pooling int

// A plain BERT declares none. Its embedding is then the mean, and its classifier reads [CLS], as is the custom.
const (
	Undeclared Pooling = iota
	Mean
	First
)

// A param is one weight of a part. Several of Hugging Face's may stand side by side in it.
type param struct {
	tensor     *kernels.Tensor
	rows, cols int
	names      []string
	isLinear   bool // it is (In, Out) here, and (Out, In) there
}

// A part is weights, or their gradients, in one tensor. Those that decay come first.
type part struct {
	all     kernels.Tensor
	params  []param
	decayed int // elements
}

type linear struct{ w, b kernels.Tensor } // (In, Out), (1, Out)

// A layout lists a part's weights.
type layout struct {
	prefix            string
	matrices, vectors []param
}

func (l *layout) names(suffix string, modules ...string) (names []string) {
	for _, module := range modules {
		names = append(names, l.prefix+module+suffix)
	}
	return names
}

func (l *layout) table(t *kernels.Tensor, rows, cols int, module string) {
	l.matrices = append(l.matrices, param{t, rows, cols, l.names(".weight", module), false})
}

func (l *layout) linear(t *linear, in, out int, modules ...string) {
	l.matrices = append(l.matrices, param{&t.w, in, out * len(modules), l.names(".weight", modules...), true})
	l.vectors = append(l.vectors, param{&t.b, 1, out * len(modules), l.names(".bias", modules...), false})
}

func (l *layout) norm(n *kernels.Norm, c *Config, module string) {
	n.Epsilon = c.Epsilon
	l.vectors = append(l.vectors,
		param{&n.Gain, 1, c.Hidden, l.names(".weight", module), false}, param{&n.Bias, 1, c.Hidden, l.names(".bias", module), false})
}

func (l *layout) part() part {
	return part{params: append(l.matrices, l.vectors...), decayed: size(l.matrices)}
}

func size(params []param) (n int) {
	for _, p := range params {
		n += p.rows * p.cols
	}
	return n
}

func sizeOfAll(parts []*part) (n int) {
	for _, p := range parts {
		n += size(p.params)
	}
	return n
}

type embeddings struct {
	part
	words, positions, segments kernels.Tensor
	norm                       kernels.Norm
}

func newEmbeddings(c *Config) *embeddings {
	e := &embeddings{}
	l := layout{prefix: "embeddings."}
	l.table(&e.words, c.Vocabulary, c.Hidden, "word_embeddings")
	l.table(&e.positions, c.Positions, c.Hidden, "position_embeddings")
	l.table(&e.segments, c.Segments, c.Hidden, "token_type_embeddings")
	l.norm(&e.norm, c, "LayerNorm")
	e.part = l.part()
	return e
}

type layer struct {
	part
	qkv, out, up, down linear
	attended, fed      kernels.Norm
}

func newLayer(c *Config, i int) *layer {
	y := &layer{}
	l := layout{prefix: fmt.Sprintf("encoder.layer.%d.", i)}
	l.linear(&y.qkv, c.Hidden, c.Hidden, "attention.self.query", "attention.self.key", "attention.self.value")
	l.linear(&y.out, c.Hidden, c.Hidden, "attention.output.dense")
	l.norm(&y.attended, c, "attention.output.LayerNorm")
	l.linear(&y.up, c.Hidden, c.Inner, "intermediate.dense")
	l.linear(&y.down, c.Inner, c.Hidden, "output.dense")
	l.norm(&y.fed, c, "output.LayerNorm")
	y.part = l.part()
	return y
}

// A head is that of Hugging Face's BertForSequenceClassification.
type head struct {
	part
	pooler, classifier linear
}

func newHead(c *Config, classes int) *head {
	h := &head{}
	l := layout{}
	l.linear(&h.pooler, c.Hidden, c.Hidden, "pooler.dense")
	l.linear(&h.classifier, c.Hidden, classes, "classifier")
	h.part = l.part()
	return h
}

// allocate gives the part zeros.
func (p *part) allocate(device kernels.Device) {
	p.all = device.NewTensor(1, size(p.params))
	for i, w := range p.params {
		*w.tensor = p.all.View(size(p.params[:i]), w.rows, w.cols)
	}
}

// pack gives the part weights that serve for inference only.
func (p *part) pack(device kernels.Device, s kernels.Stream, precision kernels.Precision, values []float32) {
	for _, w := range p.params {
		*w.tensor = device.NewTensor(w.rows, w.cols)
		s.Write(*w.tensor, values)
		values = values[w.rows*w.cols:]
		if w.isLinear {
			s.Wait()
			*w.tensor = device.Pack(*w.tensor, precision)
		}
	}
	s.Wait()
}

// eachPiece visits Hugging Face's weights. at gives the place among the part's values of their element (i, j), as
// first + i·down + j·across.
func (p *part) eachPiece(visit func(name string, rows, cols, first, down, across int) error) error {
	for i, w := range p.params {
		for n, name := range w.names {
			width := w.cols / len(w.names)
			rows := w.rows
			cols := width
			down := w.cols
			across := 1
			if w.isLinear {
				rows, cols, down, across = cols, rows, across, down
			}
			if err := visit(name, rows, cols, size(p.params[:i])+n*width, down, across); err != nil {
				return err
			}
		}
	}
	return nil
}

// read returns the part's values.
func (p *part) read(source Source) ([]float32, error) {
	values := make([]float32, size(p.params))
	return values, p.eachPiece(func(name string, rows, cols, first, down, across int) error {
		piece, err := source(name, rows, cols)
		if err == nil {
			move(values[first:], down, across, piece, cols, 1, rows, cols)
		}
		return err
	})
}

// move copies a matrix between two layouts, in bands that keep both in the cache.
func move(dst []float32, dstDown, dstAcross int, src []float32, srcDown, srcAcross, rows, cols int) {
	const band = 16
	for top := 0; top < rows; top += band {
		for j := range cols {
			for i := top; i < min(rows, top+band); i++ {
				dst[i*dstDown+j*dstAcross] = src[i*srcDown+j*srcAcross]
			}
		}
	}
}
