package bert

import (
	"fmt"

	"labeltide/kernels"
)

// A Classifier is an encoder with a head. It is immutable, and safe for concurrent use.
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

// OwnClassifier returns the model with the head that it came with, which gives its Labels.
func (e *Encoder) OwnClassifier() (*Classifier, error) {
	values, err := newHead(&e.Config, len(e.Labels)).read(e.Weights)
	if err != nil {
		return nil, fmt.Errorf("its classification head: %w", err)
	}
	c, err := e.Classifier(&Tuned{Classes: len(e.Labels), Values: values})
	if err != nil {
		return nil, err
	}
	c.tuned.readout = e.ownReadout()
	return c, nil
}

func (c *Classifier) classes() int { return c.tuned.head.classifier.b.Cols }

// Predict returns each text's class probabilities.
func (c *Classifier) Predict(texts []Tokens) [][]float32 {
	return c.run(c.tuned, texts, c.classes(), func(p *pass, out []float32) {
		p.Read(out, p.classify(p.features(p.readOut())))
	})
}

// Logits returns each text's, for a model that scores each class by itself.
func (c *Classifier) Logits(texts []Tokens) [][]float32 {
	return c.run(c.tuned, texts, c.classes(), func(p *pass, out []float32) {
		p.Read(out, p.logits(p.features(p.readOut())))
	})
}

// Features returns what the last linear layer is given for each text.
func (c *Classifier) Features(texts []Tokens) [][]float32 {
	return c.run(c.tuned, texts, c.Hidden, func(p *pass, out []float32) {
		p.Read(out, p.features(p.readOut()))
	})
}

// EmbedAndJudge returns for each text the mean of its tokens, at a length of 1, and after that its logits. It is for
// OwnClassifier's result.
func (c *Classifier) EmbedAndJudge(texts []Tokens) [][]float32 {
	width := c.Hidden + c.classes()
	return c.run(c.tuned, texts, width, func(p *pass, out []float32) {
		tokens := p.encode(false)
		mean := p.meanOf(tokens)
		read := mean
		if p.readout == firstToken {
			read = p.gathered(tokens, p.firsts())
		}
		means := make([]float32, mean.Rows*c.Hidden)
		logits := make([]float32, mean.Rows*c.classes())
		p.Read(logits, p.logits(p.features(read)))
		p.Read(means, mean)
		for i := range mean.Rows {
			row := out[i*width:][:width]
			copy(row, means[i*c.Hidden:][:c.Hidden])
			toUnitLength(row[:c.Hidden])
			copy(row[c.Hidden:], logits[i*c.classes():])
		}
	})
}
