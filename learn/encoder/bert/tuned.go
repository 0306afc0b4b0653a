package bert

import (
	"errors"
	"fmt"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
)

// All is the number of layers to train that also takes in the embeddings.
const All = -1

// Tuned is the weights that fine-tuning has changed: the top layers or all of them, and the head.
type Tuned struct {
	Layers, Classes int
	Values          []float32
}

// lowest is the first layer that is trained, or -1 for the embeddings.
func (c *Config) lowest(layers int) int {
	if layers == All {
		return -1
	}
	return max(0, c.Layers-layers)
}

// above returns a net with new parts from a layer on, which have no weights yet.
func (n *net) above(lowest, classes int) *net {
	top := &net{Config: n.Config, onMean: n.onMean, lowest: lowest, embeddings: n.embeddings, layers: slices.Clone(n.layers), head: newHead(n.Config, classes)}
	if lowest < 0 {
		top.embeddings = newEmbeddings(n.Config)
	}
	for i := max(0, lowest); i < n.Layers; i++ {
		top.layers[i] = newLayer(n.Config, i)
	}
	return top
}

// Untuned returns the weights to start from. The classifier's are zeros.
func (e *Encoder) Untuned(layers, classes int) (*Tuned, error) {
	tuned := &Tuned{Layers: layers, Classes: classes}
	lowest := e.lowest(layers)
	parts := e.net.above(lowest, classes).parts(lowest)
	tuned.Values = make([]float32, 0, sizeOfAll(parts))
	for _, p := range parts {
		values, err := p.read(func(name string, rows, cols int) ([]float32, error) {
			if name == "classifier.weight" || name == "classifier.bias" {
				return make([]float32, rows*cols), nil
			}
			values, err := e.Weights(name, rows, cols)
			// A pretrained pooler is for [CLS]. In its place, the vector passes through almost as it is.
			if p == parts[len(parts)-1] && (e.net.onMean || errors.Is(err, ErrNoWeight)) {
				return diagonal(rows, cols, 0.25), nil
			}
			return values, err
		})
		if err != nil {
			return nil, err
		}
		tuned.Values = append(tuned.Values, values...)
	}
	return tuned, nil
}

// diagonal returns a multiple of the identity, or for a vector zeros.
func diagonal(rows, cols int, value float32) []float32 {
	values := make([]float32, rows*cols)
	for i := 0; rows > 1 && i < rows; i++ {
		values[i*cols+i] = value
	}
	return values
}

// SetClassifier replaces the last linear layer: weights (Classes, Hidden) on Features, and a bias for each class.
func (t *Tuned) SetClassifier(weights, bias []float32) {
	end := len(t.Values) - t.Classes
	hidden := len(weights) / t.Classes
	copy(t.Values[end:], bias)
	move(t.Values[end-hidden-len(weights):], 1, t.Classes, weights, hidden, 1, t.Classes, hidden) // The pooler's bias lies between.
}

// Inherit returns the weights for another label set. hidden is the encoder's width.
func (t *Tuned) Inherit(classes learn.ClassMap, hidden int) *Tuned {
	bias := len(t.Values) - t.Classes
	poolerBias := bias - hidden
	weights := poolerBias - hidden*t.Classes
	return &Tuned{Layers: t.Layers, Classes: classes.Classes, Values: slices.Concat(
		t.Values[:weights], classes.MeanRows(t.Values[weights:poolerBias]), t.Values[poolerBias:bias], classes.Mean(t.Values[bias:]))}
}

// eachPart visits the tuned parts of a new net with their values.
func (e *Encoder) eachPart(tuned *Tuned, visit func(p *part, values []float32)) (*net, error) {
	lowest := e.lowest(tuned.Layers)
	values := tuned.Values
	n := e.net.above(lowest, tuned.Classes)
	if total := sizeOfAll(n.parts(lowest)); total != len(values) {
		return nil, fmt.Errorf("%d fine-tuned weights where this encoder needs %d", len(values), total)
	}
	for _, p := range n.parts(lowest) {
		visit(p, values[:size(p.params)])
		values = values[size(p.params):]
	}
	return n, nil
}

// A Classifier is a fine-tuned encoder. It is immutable, and safe for concurrent use.
type Classifier struct {
	*Encoder
	tuned *net
}

// Classifier puts tuned weights on the device. It shares the layers below them.
func (e *Encoder) Classifier(tuned *Tuned) (*Classifier, error) {
	var n *net
	var err error
	e.each(1, func(s kernels.Stream, _ int) {
		n, err = e.eachPart(tuned, func(p *part, values []float32) { p.pack(e.Device, s, e.Precision, values) })
	})
	return &Classifier{e, n}, err
}

// Predict returns each text's class probabilities.
func (c *Classifier) Predict(texts []Tokens) [][]float32 {
	return c.run(c.tuned, texts, c.tuned.head.classifier.b.Cols, func(p *pass) kernels.Tensor {
		_, pooled := p.features()
		return p.classify(pooled)
	})
}

// Features returns what the last linear layer is given for each text.
func (c *Classifier) Features(texts []Tokens) [][]float32 {
	return c.run(c.tuned, texts, c.Hidden, func(p *pass) kernels.Tensor {
		_, pooled := p.features()
		return pooled
	})
}
