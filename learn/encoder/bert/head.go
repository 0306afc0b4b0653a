package bert

import (
	"slices"

	"labeltide/kernels"
)

// A meanTape holds the activations of pooling by the mean, which is attention with a query that prefers nothing.
type meanTape struct {
	x, alpha, query, mean kernels.Tensor
	unit                  kernels.Norm
}

func (p *pass) meanPooled() kernels.Tensor {
	m := &p.meanTape
	m.x = p.encode(false)
	m.mean = p.Scratch(p.seqs.Len(), p.Hidden)
	m.query = p.zeroed(p.Scratch(1, p.Hidden))
	m.alpha = p.Scratch(m.x.Rows, 1)
	p.Attend(m.mean, m.alpha, m.x, m.x, m.query, p.seqs)
	return m.mean
}

// normalisedMean is a mean that a standard BERT can compute too: see Export.
func (p *pass) normalisedMean() kernels.Tensor {
	m := &p.meanTape
	mean := p.meanPooled()
	m.unit = kernels.Norm{Gain: p.Scratch(1, p.Hidden), Bias: m.query, Epsilon: p.Epsilon}
	p.Write(m.unit.Gain, slices.Repeat([]float32{1}, p.Hidden))
	y := p.zeroed(p.Scratch(mean.Rows, p.Hidden))
	p.AddNorm(y, mean, y, m.unit)
	return y
}

func (p *pass) normalisedMeanBackward(dy kernels.Tensor) kernels.Tensor {
	m := &p.meanTape
	unused := p.zeroed(p.Scratch(1, p.Hidden))
	p.NormBackward(dy, kernels.Norm{Gain: unused, Bias: unused}, m.mean, m.unit)
	dx := p.Scratch(m.x.Rows, p.Hidden)
	p.AttendBackward(dx, p.Scratch(m.x.Rows, p.Hidden), unused, dy, m.alpha, m.x, m.x, m.query, p.seqs)
	return dx
}

// features returns what the head's pooler takes in, and what it hands to the classifier.
func (p *pass) features() (first, pooled kernels.Tensor) {
	if p.onMean {
		first = p.normalisedMean()
	} else {
		first = p.encode(true)
	}
	pooled = p.Scratch(first.Rows, p.Hidden)
	p.Linear(pooled, first, p.head.pooler.w, p.head.pooler.b)
	p.Tanh(pooled)
	return first, pooled
}

func (p *pass) classify(pooled kernels.Tensor) kernels.Tensor {
	probs := p.Scratch(pooled.Rows, p.head.classifier.b.Cols)
	p.Linear(probs, pooled, p.head.classifier.w, p.head.classifier.b)
	p.Softmax(probs)
	return probs
}

// learn adds a share of the gradient of the batch's mean cross-entropy to grad.
func (p *pass) learn(grad *net, classes []int32, share float32) {
	first, pooled := p.features()
	drop := p.drop(p.HiddenDropout)
	dropped := p.Scratch(pooled.Rows, p.Hidden)
	p.Dropout(dropped, pooled, drop)
	dlogits := p.classify(dropped)
	p.CrossEntropyBackward(dlogits, classes)
	p.Blend(dlogits, share, dlogits, 0)

	dpooled := p.zeroed(p.Scratch(first.Rows, p.Hidden))
	dy := p.zeroed(p.Scratch(first.Rows, p.Hidden))
	p.LinearBackward(dpooled, grad.head.classifier.w, grad.head.classifier.b, dlogits, dropped, p.head.classifier.w)
	p.dropInPlace(dpooled, drop)
	p.TanhBackward(dpooled, pooled)
	p.LinearBackward(dy, grad.head.pooler.w, grad.head.pooler.b, dpooled, first, p.head.pooler.w)
	if p.onMean {
		dy = p.normalisedMeanBackward(dy)
	}
	for i, t := range slices.Backward(p.tapes) {
		i += max(0, p.trained)
		dy = p.backward(p.layers[i], grad.layers[i], t, dy, i > p.trained)
	}
	if e := grad.embeddings; p.trained < 0 {
		p.dropInPlace(dy, p.embeddedDrop)
		p.NormBackward(dy, e.norm, p.embedded, p.embeddings.norm)
		p.GatherBackward(e.words, dy, p.ids)
		p.GatherBackward(e.positions, dy, p.positions)
		p.GatherBackward(e.segments, dy, p.segments)
	}
}
