package han

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
)

// State is all that a checkpoint needs.
type State struct {
	Weights []float32 `cbor:"Weights"`
	First   []float32 `cbor:"First"` // AdamW's moments
	Second  []float32 `cbor:"Second"`
	Steps   int       `cbor:"Steps"`
}

// Inherit returns the state for another label set.
func (s State) Inherit(classes learn.ClassMap) State {
	return State{InheritWeights(s.Weights, classes), InheritWeights(s.First, classes), InheritWeights(s.Second, classes), s.Steps}
}

// InheritWeights returns a network's weights for another label set. Only the output layer changes, which comes last.
func InheritWeights(weights []float32, classes learn.ClassMap) []float32 {
	const outputRows = 2*Hidden + 1 // with the bias
	output := len(weights) - outputRows*len(classes.To)
	return slices.Concat(weights[:output], classes.MeanRows(weights[output:]))
}

// A Trainer owns the network that learns.
type Trainer struct {
	device        kernels.Device
	stream        kernels.Stream
	net           *Net
	shards        []*shard
	streams       []kernels.Stream // for the shards
	first, second kernels.Tensor
	steps         int
}

// A large batch is cut into shards, which fit a core's cache and can run side by side. The cut depends on the batch
// alone, so the sum of their gradients is the same on any number of cores.
const maxShards = 8

type shard struct {
	batch Batch
	grad  *Net
}

// NewTrainer starts from random weights.
func NewTrainer(device kernels.Device, config Config, rng *rand.Rand) *Trainer {
	t := &Trainer{
		device: device, stream: device.NewStream(kernels.Use{Training: true}), net: newNet(device, config),
	}
	t.first = device.NewTensor(1, t.net.all.Cols)
	t.second = device.NewTensor(1, t.net.all.Cols)
	t.stream.Write(t.net.all, t.net.randomWeights(rng))
	t.stream.Wait()
	return t
}

// Step takes one optimiser step on a batch whose texts have these classes.
func (t *Trainer) Step(vectors kernels.Tensor, batch *Batch, classes []int32) {
	kernels.Shrinking(func() { t.step(vectors, batch, classes) })
}

func (t *Trainer) step(vectors kernels.Tensor, batch *Batch, classes []int32) {
	n := max(1, min(batch.Words()/(t.net.BatchWords()*4/3), batch.Len(), maxShards))
	n = 1 << (bits.Len(uint(n)) - 1) // A power of two divides evenly among cores.
	for len(t.shards) < n {
		t.shards = append(t.shards, &shard{grad: newNet(t.device, t.net.Config)})
	}
	cores := min(n, t.device.Streams())
	for len(t.streams) < cores {
		t.streams = append(t.streams, t.device.NewStream(kernels.Use{Training: true}))
	}
	span := func(i int) (from, to int) { return batch.Len() * i / n, batch.Len() * (i + 1) / n }
	kernels.Parallel(cores, func(core int) {
		s := t.streams[core]
		for i := core; i < n; i += cores {
			from, to := span(i)
			t.shards[i].batch.slice(batch, from, to)
			p := t.net.forward(s, vectors, &t.shards[i].batch, true)
			t.net.backward(s, t.shards[i].grad, &p, classes[from:to])
			s.Wait()
			s.Reset()
		}
	})

	sum := t.shards[0].grad.all
	for i, shard := range t.shards[:n] {
		from, to := span(i)
		if share := float32(to-from) / float32(batch.Len()); i > 0 {
			t.stream.Blend(sum, 1, shard.grad.all, share)
		} else if n > 1 {
			t.stream.Blend(sum, share, sum, 0)
		}
	}
	t.steps++
	t.stream.AdamW(t.net.all, sum, t.first, t.second, kernels.AdamStep{
		Number: t.steps, Rate: 2e-3, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8, Decay: 0.01,
	})
	t.stream.Wait()
}

// Steps is the number of steps taken so far.
func (t *Trainer) Steps() int { return t.steps }

// Net returns a copy of the network, which later steps leave alone.
func (t *Trainer) Net() *Net { return NewNet(t.device, t.net.Config, t.read(t.net.all)) }

// State copies the trainer to host memory.
func (t *Trainer) State() State {
	return State{t.read(t.net.all), t.read(t.first), t.read(t.second), t.steps}
}

// Restore takes over the state of a trainer of the same sizes.
func (t *Trainer) Restore(state State) {
	t.stream.Write(t.net.all, state.Weights)
	t.stream.Write(t.first, state.First)
	t.stream.Write(t.second, state.Second)
	t.stream.Wait()
	t.steps = state.Steps
}

func (t *Trainer) read(tensor kernels.Tensor) []float32 {
	data := make([]float32, tensor.Cols)
	t.stream.Read(data, tensor)
	return data
}
