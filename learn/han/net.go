// Package han is the hierarchical attention network of Yang et al. (2016): a bidirectional GRU with attention turns
// words into sentences, and another turns sentences into a text. It reads word vectors, and does not train them.
package han

import (
	"math"
	"math/rand/v2"

	"labeltide/kernels"
)

const (
	// Hidden is the size that SentiStream's authors use.
	Hidden = 32
	// BatchSize is the number of texts in a training step.
	BatchSize = 32
)

// Config holds a network's sizes.
type Config struct {
	Input   int // width of a word vector
	Hidden  int // of a GRU, in one direction
	Classes int
}

// A level pools sequences of rows into one row each. H is the hidden size.
type level struct {
	inW, inB   kernels.Tensor // (In, 6H), (1, 6H)
	recW, recB kernels.Tensor // (2H, 3H), (2, 3H)
	keyW, keyB kernels.Tensor // (2H, 2H), (1, 2H)
	query      kernels.Tensor // (1, 2H)
}

// A Net is a set of weights, or of their gradients. They are views of one tensor, in the order of the fields.
type Net struct {
	Config
	device kernels.Device
	all    kernels.Tensor

	words, sentences level
	outW, outB       kernels.Tensor // (2H, Classes), (1, Classes)
}

// each visits the weights in order, with their shapes and the fan-in that sets their initial range.
func (n *Net) each(visit func(t *kernels.Tensor, rows, cols, fanIn int)) {
	h, in := n.Hidden, n.Input
	for _, l := range []*level{&n.words, &n.sentences} {
		visit(&l.inW, in, 6*h, h)
		visit(&l.inB, 1, 6*h, h)
		visit(&l.recW, 2*h, 3*h, h)
		visit(&l.recB, 2, 3*h, h)
		visit(&l.keyW, 2*h, 2*h, 2*h)
		visit(&l.keyB, 1, 2*h, 2*h)
		visit(&l.query, 1, 2*h, 2*h)
		in = 2 * h
	}
	visit(&n.outW, 2*h, n.Classes, 2*h)
	visit(&n.outB, 1, n.Classes, 2*h)
}

func newNet(device kernels.Device, config Config) *Net {
	n := &Net{Config: config, device: device}
	size := 0
	offset := 0
	n.each(func(_ *kernels.Tensor, rows, cols, _ int) { size += rows * cols })
	n.all = device.NewTensor(1, size)
	n.each(func(t *kernels.Tensor, rows, cols, _ int) {
		*t = n.all.View(offset, rows, cols)
		offset += rows * cols
	})
	return n
}

// NewNet puts the weights of a trainer's State on a device.
func NewNet(device kernels.Device, config Config, weights []float32) *Net {
	n := newNet(device, config)
	s := device.NewStream(kernels.Use{Training: true})
	s.Write(n.all, weights)
	s.Wait()
	return n
}

func (n *Net) randomWeights(rng *rand.Rand) (weights []float32) {
	n.each(func(_ *kernels.Tensor, rows, cols, fanIn int) {
		for range rows * cols {
			weights = append(weights, float32((2*rng.Float64()-1)/math.Sqrt(float64(fanIn))))
		}
	})
	return weights
}

// BatchWords is the size of a batch that suits Predict on the net's device.
func (n *Net) BatchWords() int { return n.device.BatchRows() }

// Predict writes each text's class probabilities to probs (texts, Classes). vectors is (words, Input).
func (n *Net) Predict(s kernels.Stream, probs []float32, vectors kernels.Tensor, batch *Batch) {
	s.Read(probs, n.forward(s, vectors, batch, false).probs)
	s.Reset()
}

// A levelPass holds the activations of one level, for N rows in S sequences.
type levelPass struct {
	seqs         kernels.Sequences
	x            kernels.Tensor // (N, In)
	projected    kernels.Tensor // (N, 6H)
	states, tape kernels.Tensor // (N, 2H), and BiGRU's tape
	keys, alpha  kernels.Tensor // (N, 2H), (N, 1)
	y            kernels.Tensor // (S, 2H)
}

type pass struct {
	words, sentences levelPass
	probs            kernels.Tensor // (texts, Classes)
}

func (n *Net) forward(s kernels.Stream, vectors kernels.Tensor, batch *Batch, training bool) (p pass) {
	x := s.Scratch(len(batch.words), n.Input)
	s.Gather(x, vectors, batch.words)
	p.words = n.words.forward(s, x, s.Sequences(batch.sentences), training)
	p.sentences = n.sentences.forward(s, p.words.y, s.Sequences(batch.texts), training)
	p.probs = s.Scratch(batch.Len(), n.Classes)
	s.Linear(p.probs, p.sentences.y, n.outW, n.outB)
	s.Softmax(p.probs)
	return p
}

// backward sets grad to the gradient of the mean cross-entropy. It destroys the pass.
func (n *Net) backward(s kernels.Stream, grad *Net, p *pass, classes []int32) {
	dtexts := zerosLike(s, p.sentences.y)
	dsentences := zerosLike(s, p.words.y)
	s.Zero(grad.all)
	s.CrossEntropyBackward(p.probs, classes)
	s.LinearBackward(dtexts, grad.outW, grad.outB, p.probs, p.sentences.y, n.outW)
	n.sentences.backward(s, &grad.sentences, &p.sentences, dsentences, dtexts)
	n.words.backward(s, &grad.words, &p.words, kernels.Tensor{}, dsentences)
}

func (l *level) forward(s kernels.Stream, x kernels.Tensor, seqs kernels.Sequences, training bool) levelPass {
	rows, h := x.Rows, l.recW.Rows/2
	p := levelPass{
		seqs: seqs, x: x, projected: s.Scratch(rows, 6*h), states: s.Scratch(rows, 2*h),
		keys: s.Scratch(rows, 2*h), alpha: s.Scratch(rows, 1), y: s.Scratch(seqs.Len(), 2*h),
	}
	if training {
		p.tape = s.Scratch(rows, kernels.GRUTape*h)
	}
	s.Linear(p.projected, x, l.inW, l.inB)
	s.BiGRU(p.states, p.tape, p.projected, l.recW, l.recB, seqs)
	s.Linear(p.keys, p.states, l.keyW, l.keyB)
	s.Tanh(p.keys)
	s.Attend(p.y, p.alpha, p.states, p.keys, l.query, seqs)
	return p
}

func (l *level) backward(s kernels.Stream, grad *level, p *levelPass, dx, dy kernels.Tensor) {
	dstates := s.Scratch(p.states.Rows, p.states.Cols)
	dkeys := s.Scratch(p.keys.Rows, p.keys.Cols)
	dprojected := p.projected // its values are no longer needed
	s.AttendBackward(dstates, dkeys, grad.query, dy, p.alpha, p.states, p.keys, l.query, p.seqs)
	s.TanhBackward(dkeys, p.keys)
	s.LinearBackward(dstates, grad.keyW, grad.keyB, dkeys, p.states, l.keyW)
	s.BiGRUBackward(dprojected, grad.recW, grad.recB, dstates, p.tape, l.recW, p.seqs)
	s.LinearBackward(dx, grad.inW, grad.inB, dprojected, p.x, l.inW)
}

func zerosLike(s kernels.Stream, t kernels.Tensor) kernels.Tensor {
	zeros := s.Scratch(t.Rows, t.Cols)
	s.Zero(zeros)
	return zeros
}
