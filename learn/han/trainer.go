package han

import (
	"math/rand/v2"

	"labeltide/kernels"
)

// State is all that a checkpoint needs.
type State struct {
	Weights       []float32
	First, Second []float32 // AdamW's moments
	Steps         int
}

// A Trainer owns the network that learns.
type Trainer struct {
	device        kernels.Device
	stream        kernels.Stream
	net, grad     *Net
	first, second kernels.Tensor
	steps         int
}

// NewTrainer starts from random weights.
func NewTrainer(device kernels.Device, config Config, rng *rand.Rand) *Trainer {
	t := &Trainer{
		device: device, stream: device.NewStream(), net: newNet(device, config), grad: newNet(device, config),
	}
	t.first, t.second = device.NewTensor(1, t.net.all.Cols), device.NewTensor(1, t.net.all.Cols)
	t.stream.Write(t.net.all, t.net.randomWeights(rng))
	return t
}

// Step takes one optimiser step on a batch whose texts have these classes.
func (t *Trainer) Step(vectors kernels.Tensor, batch *Batch, classes []int32) {
	p := t.net.forward(t.stream, vectors, batch, true)
	t.net.backward(t.stream, t.grad, &p, classes)
	t.steps++
	t.stream.AdamW(t.net.all, t.grad.all, t.first, t.second, kernels.AdamStep{
		Number: t.steps, Rate: 2e-3, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8, Decay: 0.01,
	})
	t.stream.Reset()
}

// Steps is the number of steps taken so far.
func (t *Trainer) Steps() int { return t.steps }

// Net returns a copy of the network, which later steps leave alone.
func (t *Trainer) Net() *Net {
	net := newNet(t.device, t.net.Config)
	t.stream.Write(net.all, t.read(t.net.all))
	return net
}

// State copies the trainer to host memory.
func (t *Trainer) State() State {
	return State{t.read(t.net.all), t.read(t.first), t.read(t.second), t.steps}
}

// Restore takes over the state of a trainer of the same sizes.
func (t *Trainer) Restore(state State) {
	t.stream.Write(t.net.all, state.Weights)
	t.stream.Write(t.first, state.First)
	t.stream.Write(t.second, state.Second)
	t.steps = state.Steps
}

func (t *Trainer) read(tensor kernels.Tensor) []float32 {
	data := make([]float32, tensor.Cols)
	t.stream.Read(data, tensor)
	return data
}
