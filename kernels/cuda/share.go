package cuda

import (
	"fmt"

	"labeltide/kernels"
	"labeltide/native"
)

// A Share is a device on a GPU, with a limit of its own on memory.
type Share interface {
	kernels.Device
	// SetLimit sets the most bytes that the share holds. 0, as at first, is any number.
	SetLimit(bytes int)
	// Trim gives the memory of the tensors that nothing refers to back to the driver.
	Trim()
}

type share struct {
	pool
	batches batchSize
}

// NewShare returns a device on the GPU. If exact, each tensor has an allocation of just its size, where a checker of
// bounds can see its ends.
func (g *GPU) NewShare(exact bool) Share {
	return &share{pool: pool{GPU: g, exact: exact, free: map[int][]native.Address{}}}
}

func (d *share) Name() string { return fmt.Sprintf("cuda:%d/%s", d.Ordinal, d.Model) }

// Streams lets one batch be prepared while another runs.
func (*share) Streams() int { return 2 }

func (d *share) BatchRows() int { return d.batches.rows() }

func (d *share) Supports(p kernels.Precision) bool {
	return p == kernels.F32 || p == kernels.F16 || p == kernels.BF16 && d.Capability >= ampere
}

// Fastest trains in f32 on Turing, since gradients would underflow in f16.
func (d *share) Fastest(training bool) kernels.Precision {
	if !training {
		return kernels.F16
	}
	if d.Supports(kernels.BF16) {
		return kernels.BF16
	}
	return kernels.F32
}

func (d *share) newBuffer(rows, cols int, kind kernels.Precision) *buffer {
	size := rows * cols * bytesOf(kind)
	taken := d.take(size)
	if taken == nil {
		panic(&kernels.Failure{Cause: d.exhausted(size)})
	}
	return &buffer{block: taken, address: taken.address, kind: kind, rows: rows, cols: cols}
}

func (d *share) NewTensor(rows, cols int) kernels.Tensor {
	t := d.newBuffer(rows, cols, kernels.F32).tensor()
	s := d.NewStream(kernels.Use{})
	s.Zero(t)
	s.Wait()
	return t
}

func (d *share) Pack(w kernels.Tensor, precision kernels.Precision) kernels.Tensor {
	if precision == kernels.F32 {
		return w
	}
	packed := d.newBuffer(w.Rows, w.Cols, precision)
	packed.isTransposed = true
	s := &stream{share: d}
	s.elementwise("transpose", w, s.raw(packed.tensor()), s.settled(w), w.Rows, w.Cols)
	s.Wait()
	return packed.tensor()
}

func (d *share) NewStream(use kernels.Use) kernels.Stream {
	return &stream{share: d, Use: use, narrowedWeights: map[*buffer]*buffer{}}
}
