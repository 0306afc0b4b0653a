// Package kernels holds every numeric operation of the models behind one device interface.
//
// A model keeps its weights in tensors that a Device owns, and describes its forward and backward pass as calls on a
// Stream. It never touches a tensor's memory, so the same pass runs wherever the memory is.
//
// Two properties hold on every device, and the engine's determinism rests on them. A row's result does not depend on
// which other sequences share its batch, and no result depends on the number of cores.
package kernels

import "fmt"

// A Device owns memory and runs operations on it. It is safe for concurrent use.
type Device interface {
	// Name says what does the work, such as "cpu/avx2".
	Name() string
	// Streams is the number of streams that can usefully run at once.
	Streams() int
	// NewTensor returns zeros that live as long as they are referenced.
	NewTensor(rows, cols int) Tensor
	NewStream() Stream
}

// A Stream runs operations in the order of their calls and owns scratch memory. One goroutine uses it at a time.
// Operations may finish after their call returns: only Read and Wait wait. Shapes that do not fit are a bug, and panic.
//
// Backward operations overwrite the gradients that they are given, except where they say that they add.
type Stream interface {
	// Scratch returns a tensor of undefined content that is valid until Reset.
	Scratch(rows, cols int) Tensor
	// Sequences describes a packed batch, valid until Reset. Sequence i has the rows from starts[i] up to
	// starts[i+1], and none is empty. The caller leaves starts unchanged until then.
	Sequences(starts []int32) Sequences
	Reset()
	// Wait returns when the stream's operations have finished, so that another stream can use their results.
	Wait()

	Write(dst Tensor, src []float32)
	Read(dst []float32, src Tensor)
	Zero(t Tensor)
	// Blend computes y = keep·y + scale·x.
	Blend(y Tensor, keep float32, x Tensor, scale float32)
	// Gather copies the table's rows: y[i] = table[ids[i]].
	Gather(y, table Tensor, ids []int32)

	// Linear computes y = x·w + b, for x (N, In), w (In, Out) and b (1, Out).
	Linear(y, x, w, b Tensor)
	// LinearBackward adds to dx, which may be the zero Tensor when it is not wanted.
	LinearBackward(dx, dw, db, dy, x, w Tensor)

	// Tanh works in place, and so does TanhBackward, which turns dy into dx given the output y.
	Tanh(x Tensor)
	TanhBackward(dy, y Tensor)

	// BiGRU runs a GRU over each sequence in both directions, from a zero state, with PyTorch's formula.
	//
	//	y     (N, 2H)   the forward state, then the backward state
	//	x     (N, 6H)   the inputs, already projected: reset, update and candidate for each direction
	//	w     (2H, 3H)  recurrent weights, the forward direction's on top
	//	b     (2, 3H)   recurrent biases
	//	tape  (N, GRUTape·H), filled for BiGRUBackward, which destroys it. The zero Tensor in inference
	BiGRU(y, tape, x, w, b Tensor, seqs Sequences)
	BiGRUBackward(dx, dw, db, dy, tape, w Tensor, seqs Sequences)

	// Attend pools each sequence's rows of x (N, D) into one row of y, weighted by alpha (N, 1), which it sets to the
	// softmax over that sequence of keys (N, K) · query (1, K).
	Attend(y, alpha, x, keys, query Tensor, seqs Sequences)
	AttendBackward(dx, dkeys, dquery, dy, alpha, x, keys, query Tensor, seqs Sequences)

	// Softmax turns each row of logits into probabilities, in place.
	Softmax(x Tensor)
	// CrossEntropyBackward turns Softmax's output into the gradient of the mean loss by the logits, in place.
	CrossEntropyBackward(probs Tensor, classes []int32)

	// AdamW takes one optimiser step. The weights, their gradient and the two moments have one shape and no gaps.
	AdamW(w, dw, m, v Tensor, step AdamStep)
}

// GRUTape is the width of BiGRU's tape, in hidden sizes.
const GRUTape = 2 * tapeSlots

// AdamStep holds the settings of one AdamW step.
type AdamStep struct {
	Number                             int // from 1
	Rate, Beta1, Beta2, Epsilon, Decay float64
}

// Open returns the device for a value of --device.
func Open(name string, cores int) (Device, error) {
	switch name {
	case "auto", "cpu":
		return NewCPU(cores), nil
	case "cuda":
		return nil, fmt.Errorf("this build has no %s back end: use auto or cpu", name)
	}
	return nil, fmt.Errorf("unknown device %q: use auto or cpu", name)
}
