// Package cpu implements kernels.Device in host memory. It checks shapes, packs weights and shares work among cores, and
// leaves the arithmetic to the routines of package simd.
package cpu

import (
	"math"
	"runtime"
	"slices"
	"sync/atomic"

	"labeltide/kernels"
	"labeltide/kernels/internal/arena"
	"labeltide/kernels/internal/simd"
)

type device struct {
	routines  simd.Routines
	cores     int
	shareable int          // the constant, except in tests
	busy      atomic.Int32 // streams that hold scratch memory
}

// New returns the CPU with the fastest routines that it supports. It uses all cores if cores is 0.
func New(cores int) kernels.Device { return All(cores)[0] }

// All returns a device for each set of routines that this machine runs, from the fastest to the Go reference.
func All(cores int) []kernels.Device {
	if cores <= 0 {
		cores = runtime.GOMAXPROCS(0)
	}
	var devices []kernels.Device
	for _, r := range simd.Available() {
		devices = append(devices, &device{routines: r, cores: cores, shareable: shareable})
	}
	return devices
}

// Reference returns the device that runs the Go reference on one core. Every other is tested against it.
func Reference() kernels.Device {
	return &device{routines: simd.Reference{}, cores: 1, shareable: shareable}
}

// OnHost marks the device for kernels.IsHost.
func (*device) OnHost() {}

func (c *device) Name() string { return "cpu/" + c.routines.Name() }

func (c *device) Streams() int { return c.cores }

func (*device) BatchRows() int { return 384 }

func (c *device) NewTensor(rows, cols int) kernels.Tensor {
	data := kernels.Large(rows * cols)
	return kernels.TensorIn(&data, 0, rows, cols)
}

func (*device) Supports(p kernels.Precision) bool { return p != kernels.F16 }

func (c *device) Fastest(training bool) kernels.Precision {
	switch {
	case training && c.routines.IsNative(simd.BF16):
		return kernels.BF16
	case !training && c.routines.IsNative(simd.Int8):
		return kernels.Int8
	}
	return kernels.F32
}

func (c *device) NewStream(use kernels.Use) kernels.Stream {
	return &stream{device: c, precision: use.Precision}
}

// A stream runs each operation at once, on the calling goroutine, and shares out only the large ones.
type stream struct {
	*device
	precision kernels.Precision
	chunks    []*[]float32
	arena     arena.Arena
	order     []int32 // for longestFirst
	count     []int32 // the same
}

// onHost returns the zero Matrix for the zero Tensor.
func onHost(t kernels.Tensor) simd.Matrix {
	if t.IsZero() {
		return simd.Matrix{}
	}
	memory := *t.Memory().(*[]float32)
	return simd.Matrix{Data: memory[t.Offset():], Rows: t.Rows, Cols: t.Cols, Stride: t.Cols, Step: 1}
}

// flat returns all of a tensor's elements.
func flat(t kernels.Tensor) []float32 { return onHost(t).Data[:t.Rows*t.Cols] }

func (s *stream) Scratch(rows, cols int) kernels.Tensor {
	if s.arena.IsEmpty() {
		s.busy.Add(1)
	}
	const cacheLine = 16 // floats
	chunk, offset := s.arena.Take(roundUp(rows*cols+1, cacheLine), func(size int) {
		s.chunks = append(s.chunks, new(kernels.Large(size)))
	})
	return kernels.TensorIn(s.chunks[chunk], offset, rows, cols)
}

func (s *stream) Narrow(rows, cols int) kernels.Tensor { return s.Scratch(rows, cols) }

func (s *stream) temporary(rows, cols int) simd.Matrix { return onHost(s.Scratch(rows, cols)) }

// release gives back the scratch memory that was taken after a place.
func (s *stream) release(to arena.Place) {
	if !s.arena.IsEmpty() && to == (arena.Place{}) {
		s.busy.Add(-1)
	}
	s.arena.Place = to
}

func (*stream) Sequences(starts []int32) kernels.Sequences { return kernels.NewSequences(starts, nil) }

func (s *stream) Reset() { s.release(arena.Place{}) }

func (*stream) Wait() {}

func (s *stream) Write(dst kernels.Tensor, src []float32) { copy(flat(dst), src[:dst.Rows*dst.Cols]) }

func (s *stream) Read(dst []float32, src kernels.Tensor) { copy(dst[:src.Rows*src.Cols], flat(src)) }

func (s *stream) Zero(t kernels.Tensor) { clear(flat(t)) }

func (s *stream) Blend(y kernels.Tensor, keep float32, x kernels.Tensor, scale float32) {
	s.routines.Blend(flat(y), keep, flat(x.Must(y.Rows, y.Cols)), scale)
}

func (s *stream) Gather(y, table kernels.Tensor, ids []int32) {
	to := onHost(y.Must(len(ids), table.Cols))
	from := onHost(table)
	kernels.MustIndex(ids, table.Rows)
	for i, id := range ids {
		copy(to.Row(i), from.Row(int(id)))
	}
}

func (s *stream) AddGathered(y, table kernels.Tensor, ids []int32) {
	to := onHost(y.Must(len(ids), table.Cols))
	from := onHost(table)
	kernels.MustIndex(ids, table.Rows)
	for i, id := range ids {
		s.routines.Blend(to.Row(i), 1, from.Row(int(id)), 1)
	}
}

func (s *stream) GatherBackward(dtable, dy kernels.Tensor, ids []int32) {
	to := onHost(dtable)
	from := onHost(dy.Must(len(ids), dtable.Cols))
	kernels.MustIndex(ids, dtable.Rows)
	for i, id := range ids {
		s.routines.Blend(to.Row(int(id)), 1, from.Row(i), 1)
	}
}

func (s *stream) Tanh(x kernels.Tensor) { s.routines.Tanh(flat(x)) }

func (s *stream) TanhBackward(dy, y kernels.Tensor) {
	s.routines.TanhBackward(flat(dy.Must(y.Rows, y.Cols)), flat(y))
}

func (s *stream) Softmax(x kernels.Tensor) {
	m := onHost(x)
	for i := range m.Rows {
		simd.Softmax(m.Row(i))
	}
}

func (s *stream) CrossEntropyBackward(probs kernels.Tensor, classes []int32) {
	m := onHost(probs.Must(len(classes), probs.Cols))
	for i, class := range classes {
		row := m.Row(i)
		row[class]--
		for j := range row {
			row[j] /= float32(len(classes))
		}
	}
}

func (s *stream) Clip(limit float32, gradients ...kernels.Tensor) {
	var squares float64
	for _, g := range gradients {
		for piece := range slices.Chunk(flat(g), 4096) { // Longer sums lose too much in float32.
			squares += float64(s.routines.Dot(piece, piece))
		}
	}
	if factor := limit / float32(math.Sqrt(squares)+1e-6); factor < 1 {
		for _, g := range gradients {
			s.Blend(g, factor, g, 0)
		}
	}
}

func (s *stream) AdamW(w, dw, m, v kernels.Tensor, step kernels.AdamStep) {
	like := func(t kernels.Tensor) []float32 { return flat(t.Must(w.Rows, w.Cols)) }
	ws := flat(w)
	dws := like(dw)
	ms := like(m)
	vs := like(v)
	factors := step.Factors()
	s.shareElements(len(ws), func(from, to int) {
		s.routines.AdamW(ws[from:to], dws[from:to], ms[from:to], vs[from:to], &factors)
	})
}

// shareable is the number of multiply-adds that repay waking another core, and moving operands to its cache.
const shareable = 32 << 20

// elementWork is about what an element costs in an operation that is no product, in multiply-adds.
const elementWork = 128

// parts says how many cores an operation of this many multiply-adds should use.
func (s *stream) parts(work int) int {
	return max(1, min(s.cores/max(1, int(s.busy.Load())), work/s.shareable))
}

// share cuts n items into a range for each core.
func (s *stream) share(n, work int, do func(from, to int)) {
	parts := max(1, min(s.parts(work), n))
	kernels.Parallel(parts, func(part int) { do(n*part/parts, n*(part+1)/parts) })
}

// shareElements cuts between whole vectors, so that the same routine meets an element on any number of cores.
func (s *stream) shareElements(n int, do func(from, to int)) {
	const vectors = 64
	s.share(ceilDiv(n, vectors), n*elementWork, func(from, to int) { do(from*vectors, min(n, to*vectors)) })
}

func ceilDiv(n, unit int) int { return (n + unit - 1) / unit }

func roundUp(n, unit int) int { return ceilDiv(n, unit) * unit }
