package cuda

import (
	"labeltide/kernels"
	"labeltide/native"
)

// A buffer is the memory of a tensor and its views.
type buffer struct {
	*block
	address    native.Address
	kind       kernels.Precision
	rows, cols int
	// Packed weights lie column by column, which is how tensor cores read them.
	isTransposed bool

	// A scratch buffer is used by one stream only, so it can carry what saves that stream passes over memory: the bias that
	// its product has yet to add, zeros that a product may never need written, and a copy in the stream's precision.
	scratch    bool
	bias       kernels.Tensor
	lacksZeros bool
	narrowed   *buffer
	isFresh    bool // narrowed has the same values
}

const f32 = 4 // bytes

func bytesOf(p kernels.Precision) int {
	if p == kernels.F32 {
		return f32
	}
	return f32 / 2
}

func (b *buffer) tensor() kernels.Tensor {
	return kernels.TensorIn(b, 0, b.rows, b.cols)
}

func bufferOf(t kernels.Tensor) *buffer { return t.Memory().(*buffer) }

// isWhole reports whether a tensor is all of its buffer.
func isWhole(t kernels.Tensor) bool {
	b := bufferOf(t)
	return t.Rows == b.rows && t.Cols == b.cols
}

// An array is an address with the kind of its numbers in the lowest bits, as the kernels take it.
type array uint64

var kindBits = [...]array{kernels.F32: 0, kernels.BF16: 1, kernels.F16: 2}

const kindMask = 3

func (a array) address() uint64 { return uint64(a &^ kindMask) }

// raw returns a tensor as it lies in memory, or null for the zero Tensor.
func (s *stream) raw(t kernels.Tensor) array {
	if t.IsZero() {
		return 0
	}
	b := bufferOf(t)
	s.inUse = append(s.inUse, b.block)
	return array(b.address) + array(t.Offset()*bytesOf(b.kind)) | kindBits[b.kind]
}

// unbiased returns a tensor and the bias that it still lacks, for a kernel that adds it.
func (s *stream) unbiased(t kernels.Tensor) (values, bias array) {
	if !isWhole(t) || bufferOf(t).lacksZeros {
		return s.settled(t), 0
	}
	return s.raw(t), s.raw(bufferOf(t).bias)
}

// settled returns a tensor to read.
func (s *stream) settled(t kernels.Tensor) array {
	b := bufferOf(t)
	if b.lacksZeros {
		b.lacksZeros = false
		s.writeZeros(b.tensor())
	}
	if !b.bias.IsZero() {
		s.convert(b.tensor(), b.tensor())
	}
	return s.raw(t)
}

// changed returns a tensor to read and write.
func (s *stream) changed(t kernels.Tensor) array {
	values := s.settled(t)
	if b := bufferOf(t); b.scratch {
		b.isFresh = false
	} else {
		delete(s.narrowedWeights, b)
	}
	return values
}

// replaced returns a tensor to write. Call it after taking the operands that it may be one of.
func (s *stream) replaced(t kernels.Tensor) array {
	if b := bufferOf(t); b.scratch && isWhole(t) {
		b.bias = kernels.Tensor{}
		b.lacksZeros = false
	}
	return s.changed(t)
}

// addedTo returns a tensor for a product to add to, and the factor of what it has now.
func (s *stream) addedTo(t kernels.Tensor) (values array, keep float32) {
	if bufferOf(t).lacksZeros && isWhole(t) {
		return s.replaced(t), 0
	}
	return s.changed(t), 1
}

func (s *stream) Zero(t kernels.Tensor) {
	s.replaced(t)
	if b := bufferOf(t); b.scratch && isWhole(t) {
		b.lacksZeros = true
	} else {
		s.writeZeros(t)
	}
}

func (s *stream) writeZeros(t kernels.Tensor) {
	if bytes := t.Rows * t.Cols * bytesOf(bufferOf(t).kind); bytes > 0 {
		s.commands = append(s.commands, command{action: zeroing, args: [maxArgs]uint64{s.raw(t).address(), 0, uint64(bytes)}})
	}
}

func (s *stream) convert(y, x kernels.Tensor) { s.Dropout(y, x, kernels.Drop{}) }

// narrowedCopy returns the place of a scratch tensor's copy in the stream's precision, or the zero Tensor if it has none.
func (s *stream) narrowedCopy(t kernels.Tensor) kernels.Tensor {
	b := bufferOf(t)
	if !b.scratch || !isWhole(t) || s.Precision == kernels.F32 {
		return kernels.Tensor{}
	}
	if b.narrowed == nil {
		b.narrowed = bufferOf(s.Narrow(t.Rows, t.Cols))
	}
	return b.narrowed.tensor()
}

// as returns a tensor's values in a precision.
func (s *stream) as(t kernels.Tensor, kind kernels.Precision) kernels.Tensor {
	if bufferOf(t).kind == kind {
		s.settled(t)
		return t
	}
	copied := kernels.Tensor{}
	if kind == s.Precision {
		copied = s.narrowedCopy(t)
	}
	if copied.IsZero() {
		copied = s.scratch(t.Rows, t.Cols, kind)
		s.convert(copied, t)
	} else if !bufferOf(t).isFresh {
		s.convert(copied, t)
		bufferOf(t).isFresh = true
	}
	return copied
}
