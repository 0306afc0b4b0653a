package bert

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"labeltide/learn"
)

// All is the number of layers to train that also takes in the embeddings.
const All = -1

// Tuned is the weights that fine-tuning has changed: the top layers or all of them, and the head.
type Tuned struct {
	Layers, Classes int
	Values          []float32
	// IsMultiLabel says that it was trained with a sigmoid for each class. Only an export goes by that.
	IsMultiLabel bool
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
	top := new(*n)
	top.lowest = lowest
	top.layers = slices.Clone(n.layers)
	top.head = newHead(n.Config, classes)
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
		values, err := p.read(e.untunedWeight)
		if err != nil {
			return nil, err
		}
		tuned.Values = append(tuned.Values, values...)
	}
	return tuned, nil
}

// untunedWeight is a Source. Where the model has no head that suits, the vector passes through the head almost as it is.
func (e *Encoder) untunedWeight(name string, rows, cols int) ([]float32, error) {
	const gain = 0.25 // Most values then stay where the activation is about straight.
	f := e.family()
	module, isMatrixOrGain := strings.CutSuffix(name, ".weight")
	module = strings.TrimSuffix(module, ".bias")
	if module == f.names.classifier {
		return make([]float32, rows*cols), nil
	}
	values, err := e.Weights(name, rows, cols)
	isHeads := module == f.names.dense || module == f.names.denseNorm
	suits := e.net.readout == e.ownReadout() && !errors.Is(err, ErrNoWeight)
	switch {
	case !isHeads || suits:
		return values, err
	case module == f.names.dense && isMatrixOrGain:
		return diagonal(rows, gain), nil
	case isMatrixOrGain || f.headActivation == relu:
		return slices.Repeat([]float32{1}, cols), nil
	}
	return make([]float32, cols), nil
}

// diagonal returns a multiple of the identity.
func diagonal(size int, value float32) []float32 {
	values := make([]float32, size*size)
	for i := range size {
		values[i*size+i] = value
	}
	return values
}

// classifierPlaces says where the last linear layer's weights (Hidden, Classes) and its biases start among some tuned values.
func (c *Config) classifierPlaces(t *Tuned) (weights, bias int) {
	h := newHead(c, t.Classes)
	start := len(t.Values) - size(h.params)
	return start + h.offsetOf(&h.classifier.w), start + h.offsetOf(&h.classifier.b)
}

// SetClassifier replaces the last linear layer: weights (Classes, Hidden) on Features, and a bias for each class.
func (c *Config) SetClassifier(t *Tuned, weights, bias []float32) {
	weightsAt, biasAt := c.classifierPlaces(t)
	move(t.Values[weightsAt:], 1, t.Classes, weights, c.Hidden, 1, t.Classes, c.Hidden)
	copy(t.Values[biasAt:], bias)
}

// Inherit returns tuned weights for another label set.
func (c *Config) Inherit(t *Tuned, classes learn.ClassMap) *Tuned {
	weightsAt, biasAt := c.classifierPlaces(t)
	weightsEnd := weightsAt + c.Hidden*t.Classes
	values := slices.Concat(
		t.Values[:weightsAt],
		classes.MeanRows(t.Values[weightsAt:weightsEnd]),
		t.Values[weightsEnd:biasAt],
		classes.Mean(t.Values[biasAt:]),
	)
	return &Tuned{Layers: t.Layers, Classes: classes.Classes, Values: values}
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
