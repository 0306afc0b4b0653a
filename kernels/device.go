// Package kernels holds every numeric operation of the models behind one device interface.
//
// A model keeps its weights in tensors that a Device owns, and describes its forward and backward pass as calls on a
// Stream. It never touches a tensor's memory, so the same pass runs wherever the memory is. Packages cpu and cuda
// implement the interface, devicepool opens devices by name, and selftest compares one with the Go reference.
//
// The same operations always give the same results. On the CPU, a row's result also depends neither on which other
// sequences share its batch nor on the number of cores. On a GPU its last digits may, since cuBLAS chooses its way of
// summing by a product's shape.
package kernels

import (
	"math"

	"labeltide/kernels/internal/simd"
)

// A Device owns memory and runs operations on it. It is safe for concurrent use.
type Device interface {
	// Name says what does the work, such as "cpu/avx2".
	Name() string
	// Streams is the number of streams that can usefully run at once.
	Streams() int
	// BatchRows is the number of rows with which a large product runs best. It falls for a while when memory runs out:
	// see Shrinking.
	BatchRows() int
	// NewTensor returns zeros that live as long as they are referenced.
	NewTensor(rows, cols int) Tensor
	// Pack returns weights for Linear in the form that is fastest at a precision. They serve for nothing else, and w
	// must not change afterwards.
	Pack(w Tensor, precision Precision) Tensor
	Supports(precision Precision) bool
	// Fastest is the precision to use unless the user names one.
	Fastest(training bool) Precision
	NewStream(use Use) Stream
}

// IsHost reports whether a device works in the host's memory.
func IsHost(d Device) bool {
	_, is := d.(interface{ OnHost() })
	return is
}

// A Replayer is a device that is faster at a small batch whose numbers of rows and of sequences it has seen before.
type Replayer interface {
	// Bucket returns the shape to fill a batch up to. It either is the batch's own, or has more sequences and a row for each of those.
	Bucket(rows, sequences int) (bucketRows, bucketSequences int)
}

// MaxGPUHead is the widest head of attention that a GPU takes.
const MaxGPUHead = 64

// A Precision is that of the operands of large products. Their sums, and everything else, are in float32.
type Precision int

// The precisions. Int8 applies to packed weights only.
const (
	F32 Precision = iota
	BF16
	Int8
	F16
)

// Precisions names them.
var Precisions = []string{F32: "f32", BF16: "bf16", Int8: "int8", F16: "f16"}

func (p Precision) String() string { return Precisions[p] }

// Use says what a stream is for.
type Use struct {
	Precision Precision
	Training  bool // its work gives way to serving
}

// A Stream runs operations in the order of their calls and owns scratch memory. One goroutine uses it at a time.
// Operations may finish after their call returns: only Read and Wait wait. Shapes that do not fit are a bug, and panic.
//
// Backward operations overwrite the gradients that they are given, except where they say that they add.
type Stream interface {
	// Scratch returns a tensor of undefined content that is valid until Reset.
	Scratch(rows, cols int) Tensor
	// Narrow is like Scratch, but the device may keep the tensor in the stream's precision. It is only for the operands
	// of Linear, the GELUs, Rotate, SelfAttention and their backward operations, for those of Dropout, the AddNorms and the
	// Gathers, and for the x of NormBackward and Mean.
	Narrow(rows, cols int) Tensor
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
	// AddGathered adds them to y instead.
	AddGathered(y, table Tensor, ids []int32)
	// GatherBackward adds each row of dy to the row of dtable that it came from.
	GatherBackward(dtable, dy Tensor, ids []int32)

	// Linear computes y = x·w + b, for x (N, In), w (In, Out) and b (1, Out).
	Linear(y, x, w, b Tensor)
	// LinearBackward adds to dw, db and dx, which may be the zero Tensor when it is not wanted.
	LinearBackward(dx, dw, db, dy, x, w Tensor)

	// Tanh works in place, and so does TanhBackward, which turns dy into dx given the output y.
	Tanh(x Tensor)
	TanhBackward(dy, y Tensor)

	// ReLU and ReLUBackward work as those two do.
	ReLU(x Tensor)
	ReLUBackward(dy, y Tensor)

	// GELU computes y = x·Φ(x), and may work in place. GELUBackward turns dy into dx.
	GELU(y, x Tensor)
	GELUBackward(dy, x Tensor)

	// GatedGELU sets y (N, D) to the GELU of the left half of x (N, 2D), times its right half.
	GatedGELU(y, x Tensor)
	GatedGELUBackward(dx, dy, x Tensor)

	// Dropout sets y to x with some elements zeroed and the rest scaled up. It may work in place, and is its own backward.
	Dropout(y, x Tensor, drop Drop)

	// AddNorm adds residual to x, and sets y to the layer normalisation of that sum. y may be residual.
	// If x is Narrow, it is left undefined.
	AddNorm(y, x, residual Tensor, norm Norm)
	// DropAddNorm is for training. It applies dropout to x first, and leaves the sum there even if x is Narrow.
	DropAddNorm(y, x, residual Tensor, norm Norm, drop Drop)
	// NormBackward turns dy into the gradient of the sum x, and adds to the gradients in dnorm.
	NormBackward(dy Tensor, dnorm Norm, x Tensor, norm Norm)

	// SelfAttention is scaled dot-product attention within each sequence.
	// qkv (N, 3D) holds the queries, keys and values, and each of these and y (N, D) is cut into heads.
	SelfAttention(y, qkv Tensor, how Attention, seqs Sequences)
	// SelfAttentionBackward adds to dbias, unless that is the zero Tensor.
	SelfAttentionBackward(dqkv, dbias, dy, qkv Tensor, how Attention, seqs Sequences)
	// Rotate gives the queries and keys in qkv rotary positions, in place. A row of turns (N, head size) has the cosines of some
	// angles and then their sines. Element i of a head's first half and of its second are turned by angle i.
	// The direction is 1, or -1 for the backward pass.
	Rotate(qkv, turns Tensor, direction float32)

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

	// Mean pools each sequence's rows of x (N, D) into one row of y, with equal weights.
	Mean(y, x Tensor, seqs Sequences)
	MeanBackward(dx, dy Tensor, seqs Sequences)

	// Softmax turns each row of logits into probabilities, in place.
	Softmax(x Tensor)
	// CrossEntropyBackward turns Softmax's output into the gradient of the mean loss by the logits, in place.
	CrossEntropyBackward(probs Tensor, classes []int32)

	// Clip scales gradients down, all by one factor, until their joint norm is within a limit.
	Clip(limit float32, gradients ...Tensor)
	// AdamW takes one optimiser step. The weights, their gradient and the two moments have one shape and no gaps.
	AdamW(w, dw, m, v Tensor, step AdamStep)
}

// Attention says how a layer attends.
type Attention struct {
	Heads int
	Drop  Drop // of the probabilities
	// Bias (2·reach+1, Heads) is added to the scores, unless it is the zero Tensor. Its middle row is for a query's own key, and the
	// next for the key after that. Keys beyond its reach take its first or last row.
	Bias Tensor
	// If Window is set, a query sees only the keys up to so many rows away.
	Window int
}

// Reach is the greatest distance that the bias tells apart. It panics if the bias has no such shape.
func (a *Attention) Reach() int {
	if a.Bias.IsZero() {
		return 0
	}
	reach := max(1, a.Bias.Rows/2)
	a.Bias.Must(2*reach+1, a.Heads)
	return reach
}

// A Norm holds a layer normalisation's weights, each (1, D).
type Norm struct {
	Gain, Bias Tensor
	Epsilon    float32
}

// Must returns the norm, and panics unless its weights have a width.
func (n Norm) Must(cols int) Norm {
	n.Gain.Must(1, cols)
	n.Bias.Must(1, cols)
	return n
}

// A Drop is one dropout mask. An element's fate depends on the seed and its index alone, and is the same on every device.
// The zero value drops nothing.
type Drop struct {
	Rate float32
	Seed uint32
}

// Mask returns the numbers that a device's dropout works with.
func (d Drop) Mask() simd.Mask {
	return simd.Mask{Seed: d.Seed, Threshold: uint32(float64(d.Rate) * (1 << 31)), Scale: 1 / (1 - d.Rate)}
}

// GRUTape is the width of BiGRU's tape, in hidden sizes.
const GRUTape = 2 * simd.TapeSlots

// AdamStep holds the settings of one AdamW step.
type AdamStep struct {
	Number                             int // from 1
	Rate, Beta1, Beta2, Epsilon, Decay float64
}

// Factors returns the numbers that a device's AdamW works with, which have the bias corrections folded in.
func (step AdamStep) Factors() simd.AdamFactors {
	n := float64(step.Number)
	correction := math.Sqrt(1 - math.Pow(step.Beta2, n))
	return simd.AdamFactors{
		Beta1:   float32(step.Beta1),
		Rest1:   float32(1 - step.Beta1),
		Beta2:   float32(step.Beta2),
		Rest2:   float32(1 - step.Beta2),
		Keep:    float32(1 - step.Rate*step.Decay),
		Rate:    float32(step.Rate * correction / (1 - math.Pow(step.Beta1, n))),
		Epsilon: float32(step.Epsilon * correction),
		Floor:   1e-15,
	}
}
