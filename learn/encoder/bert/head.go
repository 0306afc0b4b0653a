package bert

import (
	"slices"

	"labeltide/kernels"
	"labeltide/learn/logistic"
)

// A readout is how the top layer's tokens become the one vector that a head reads.
type readout int

const (
	firstToken readout = iota
	plainMean
	normalisedMean // a mean that a standard head on the first token can be given too: see exportMean
)

// ownReadout is that of the family's classifier in transformers.
func (c *Config) ownReadout() readout {
	if c.modern.HeadPooling == "mean" {
		return plainMean
	}
	return firstToken
}

// readout is the one to fine-tune with: the model's pooling, as far as an export can have it.
func (m *Pretrained) readout() readout {
	f := m.family()
	switch {
	case m.Pooling == First:
		return firstToken
	case m.Pooling == Undeclared || f.names.distanceBias != "": // With that bias, no attention prefers nothing.
		return m.ownReadout()
	case f.isModern:
		return plainMean
	}
	return normalisedMean
}

// A headTape holds the activations above the top layer.
type headTape struct {
	mean                   kernels.Tensor
	unit                   kernels.Norm
	read, dense, activated kernels.Tensor // what the head takes in, and in ModernBERT that before and after the GELU
}

func (p *pass) meanOf(tokens kernels.Tensor) kernels.Tensor {
	t := &p.headTape
	t.mean = p.Scratch(p.seqs.Len(), p.Hidden)
	p.Mean(t.mean, tokens, p.seqs)
	return t.mean
}

// normalised returns the layer normalisation of x, and leaves x as it is.
func (p *pass) normalised(x kernels.Tensor, norm kernels.Norm) kernels.Tensor {
	y := p.zeroed(p.Scratch(x.Rows, x.Cols))
	p.AddNorm(y, x, y, norm)
	return y
}

// readOut runs the encoder, and returns a vector for each text.
func (p *pass) readOut() kernels.Tensor {
	if p.readout == firstToken {
		return p.encode(true)
	}
	mean := p.meanOf(p.encode(false))
	if p.readout == plainMean {
		return mean
	}
	t := &p.headTape
	t.unit = kernels.Norm{Gain: p.Scratch(1, p.Hidden), Bias: p.zeroed(p.Scratch(1, p.Hidden)), Epsilon: p.Epsilon}
	p.Write(t.unit.Gain, slices.Repeat([]float32{1}, p.Hidden))
	return p.normalised(mean, t.unit)
}

// readOutBackward returns the gradient of the top layer's output.
func (p *pass) readOutBackward(dread kernels.Tensor) kernels.Tensor {
	if p.readout == firstToken {
		return dread
	}
	t := &p.headTape
	if p.readout == normalisedMean {
		unused := p.zeroed(p.Scratch(1, p.Hidden))
		p.NormBackward(dread, kernels.Norm{Gain: unused, Bias: unused}, t.mean, t.unit)
	}
	dtokens := p.Scratch(len(p.ids), p.Hidden)
	p.MeanBackward(dtokens, dread, p.seqs)
	return dtokens
}

// features returns what the head hands to its classifier.
func (p *pass) features(read kernels.Tensor) kernels.Tensor {
	t := &p.headTape
	t.read = read
	t.dense = p.Scratch(read.Rows, p.Hidden)
	p.Linear(t.dense, read, p.head.dense.w, p.head.dense.b)
	switch p.family().headActivation {
	case tanh:
		p.Tanh(t.dense)
	case relu:
		p.ReLU(t.dense)
	case normalisedGELU:
		t.activated = p.Scratch(read.Rows, p.Hidden)
		p.GELU(t.activated, t.dense)
		return p.normalised(t.activated, p.head.norm)
	}
	return t.dense
}

// featuresBackward adds to grad, and returns the gradient of what the head read.
func (p *pass) featuresBackward(grad *head, dfeatures kernels.Tensor) kernels.Tensor {
	t := &p.headTape
	switch p.family().headActivation {
	case tanh:
		p.TanhBackward(dfeatures, t.dense)
	case relu:
		p.ReLUBackward(dfeatures, t.dense)
	case normalisedGELU:
		p.NormBackward(dfeatures, grad.norm, t.activated, p.head.norm)
		p.GELUBackward(dfeatures, t.dense)
	}
	dread := p.zeroed(p.Scratch(t.read.Rows, p.Hidden))
	p.LinearBackward(dread, grad.dense.w, grad.dense.b, dfeatures, t.read, p.head.dense.w)
	return dread
}

func (p *pass) logits(features kernels.Tensor) kernels.Tensor {
	logits := p.Scratch(features.Rows, p.head.classifier.b.Cols)
	p.Linear(logits, features, p.head.classifier.w, p.head.classifier.b)
	return logits
}

func (p *pass) classify(features kernels.Tensor) kernels.Tensor {
	probs := p.logits(features)
	p.Softmax(probs)
	return probs
}

// A loss turns the logits of a batch's texts, from one of them on, into the gradient of their mean loss, in place.
type loss func(p *pass, logits kernels.Tensor, from int)

// softmaxLoss is the cross-entropy where each text has one class.
func softmaxLoss(classes []int32) loss {
	return func(p *pass, logits kernels.Tensor, from int) {
		p.Softmax(logits)
		p.CrossEntropyBackward(logits, classes[from:][:logits.Rows])
	}
}

// sigmoidLoss is the mean of each class's own cross-entropy, times its weight. Both arguments are (texts, classes).
func sigmoidLoss(targets, weights []float32) loss {
	return func(p *pass, logits kernels.Tensor, from int) {
		z := make([]float32, logits.Rows*logits.Cols)
		p.Read(z, logits)
		for i := range z {
			at := from*logits.Cols + i
			z[i] = weights[at] * (logistic.Sigmoid(z[i]) - targets[at]) / float32(len(z))
		}
		p.Write(logits, z)
	}
}

// learn adds a share of the gradient of a loss to grad. The pass has the texts of a batch from one of them on.
func (p *pass) learn(grad *net, loss loss, from int, share float32) {
	features := p.features(p.readOut())
	drop := p.drop(p.HiddenDropout)
	dropped := p.Scratch(features.Rows, p.Hidden)
	p.Dropout(dropped, features, drop)
	dlogits := p.logits(dropped)
	loss(p, dlogits, from)
	p.Blend(dlogits, share, dlogits, 0)

	dfeatures := p.zeroed(p.Scratch(features.Rows, p.Hidden))
	p.LinearBackward(dfeatures, grad.head.classifier.w, grad.head.classifier.b, dlogits, dropped, p.head.classifier.w)
	p.dropInPlace(dfeatures, drop)
	dread := p.featuresBackward(grad.head, dfeatures)
	p.encodeBackward(grad, p.readOutBackward(dread))
}
