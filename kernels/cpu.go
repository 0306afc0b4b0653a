package kernels

import (
	"math"
	"runtime"
	"slices"
	"sync/atomic"
)

type cpu struct {
	routines
	cores     int
	shareable int
	busy      atomic.Int32 // streams that hold scratch memory
}

// NewCPU returns the CPU with the fastest routines that it supports. It uses all cores if cores is 0.
func NewCPU(cores int) Device { return AllCPUs(cores)[0] }

// AllCPUs returns a device for each set of routines that this machine runs, from the fastest to the Go reference.
func AllCPUs(cores int) []Device {
	if cores <= 0 {
		cores = runtime.GOMAXPROCS(0)
	}
	var devices []Device
	for _, r := range available() {
		devices = append(devices, &cpu{routines: r, cores: cores, shareable: shareable})
	}
	return devices
}

// IsHost reports whether a device works in the host's memory.
func IsHost(d Device) bool {
	_, is := d.(*cpu)
	return is
}

func (c *cpu) Name() string { return "cpu/" + c.name() }

func (c *cpu) Streams() int { return c.cores }

func (*cpu) BatchRows() int { return 384 }

func (c *cpu) NewTensor(rows, cols int) Tensor {
	data := Large(rows * cols)
	return Tensor{Rows: rows, Cols: cols, stride: cols, memory: &data}
}

func (*cpu) Supports(p Precision) bool { return p != F16 }

func (c *cpu) Fastest(training bool) Precision {
	switch {
	case training && c.isNative(BF16):
		return BF16
	case !training && c.isNative(Int8):
		return Int8
	}
	return F32
}

func (c *cpu) NewStream(use Use) Stream { return &cpuStream{cpu: c, precision: use.Precision} }

// A cpuStream runs each operation at once, on the calling goroutine, and shares out only the large ones.
type cpuStream struct {
	*cpu
	precision Precision
	chunks    []*[]float32
	arena     arena
	order     []int32 // for longestFirst
	count     []int32
}

func onHost(t Tensor) matrix {
	if t.IsZero() {
		return matrix{}
	}
	return matrix{(*t.memory.(*[]float32))[t.offset:], t.Rows, t.Cols, t.stride, 1}
}

func flat(t Tensor) []float32 { return onHost(t.View(0, 1, t.Rows*t.Cols)).row(0) }

func (s *cpuStream) Scratch(rows, cols int) Tensor {
	if s.arena.isEmpty() {
		s.busy.Add(1)
	}
	const cacheLine = 16
	chunk, offset := s.arena.take((rows*cols+cacheLine)&^(cacheLine-1), func(size int) {
		s.chunks = append(s.chunks, new(Large(size)))
	})
	return Tensor{Rows: rows, Cols: cols, stride: cols, offset: offset, memory: s.chunks[chunk]}
}

func (s *cpuStream) Narrow(rows, cols int) Tensor { return s.Scratch(rows, cols) }

func (s *cpuStream) temporary(rows, cols int) matrix { return onHost(s.Scratch(rows, cols)) }

// release gives back the scratch memory that was taken after a place.
func (s *cpuStream) release(to place) {
	if !s.arena.isEmpty() && to == (place{}) {
		s.busy.Add(-1)
	}
	s.arena.place = to
}

func (*cpuStream) Sequences(starts []int32) Sequences { return newSequences(starts) }

func (s *cpuStream) Reset() { s.release(place{}) }

func (*cpuStream) Wait() {}

func (s *cpuStream) Write(dst Tensor, src []float32) { copy(flat(dst), src[:dst.Rows*dst.Cols]) }

func (s *cpuStream) Read(dst []float32, src Tensor) { copy(dst[:src.Rows*src.Cols], flat(src)) }

func (s *cpuStream) Zero(t Tensor) { clear(flat(t)) }

func (s *cpuStream) Blend(y Tensor, keep float32, x Tensor, scale float32) {
	s.blend(flat(y), keep, flat(x.must(y.Rows, y.Cols)), scale)
}

func (s *cpuStream) Gather(y, table Tensor, ids []int32) {
	to, from := onHost(y.must(len(ids), table.Cols)), onHost(table)
	mustIndex(ids, table.Rows)
	for i, id := range ids {
		copy(to.row(i), from.row(int(id)))
	}
}

func (s *cpuStream) GatherBackward(dtable, dy Tensor, ids []int32) {
	to, from := onHost(dtable), onHost(dy.must(len(ids), dtable.Cols))
	mustIndex(ids, dtable.Rows)
	for i, id := range ids {
		s.blend(to.row(int(id)), 1, from.row(i), 1)
	}
}

func (s *cpuStream) Tanh(x Tensor) { s.tanh(flat(x)) }

func (s *cpuStream) TanhBackward(dy, y Tensor) {
	s.tanhBackward(flat(dy.must(y.Rows, y.Cols)), flat(y))
}

func (s *cpuStream) Softmax(x Tensor) {
	m := onHost(x)
	for i := range m.rows {
		Softmax(m.row(i))
	}
}

func (s *cpuStream) CrossEntropyBackward(probs Tensor, classes []int32) {
	m := onHost(probs.must(len(classes), probs.Cols))
	for i, class := range classes {
		row := m.row(i)
		row[class]--
		for j := range row {
			row[j] /= float32(len(classes))
		}
	}
}

func (s *cpuStream) Clip(limit float32, gradients ...Tensor) {
	var squares float64
	for _, g := range gradients {
		for piece := range slices.Chunk(flat(g), 4096) { // Longer sums lose too much in float32.
			squares += float64(s.dot(piece, piece))
		}
	}
	if factor := limit / float32(math.Sqrt(squares)+1e-6); factor < 1 {
		for _, g := range gradients {
			s.Blend(g, factor, g, 0)
		}
	}
}

func (s *cpuStream) AdamW(w, dw, m, v Tensor, step AdamStep) {
	like := func(t Tensor) []float32 { return flat(t.must(w.Rows, w.Cols)) }
	ws, dws, ms, vs, factors := flat(w), like(dw), like(m), like(v), step.factors()
	s.shareElements(len(ws), func(from, to int) { s.adamW(ws[from:to], dws[from:to], ms[from:to], vs[from:to], &factors) })
}

// shareable is the number of multiply-adds that repay waking another core, and moving operands to its cache.
const shareable = 32 << 20

// elementWork is about what an element costs in an operation that is no product, in multiply-adds.
const elementWork = 128

// parts says how many cores an operation of this many multiply-adds should use.
func (s *cpuStream) parts(work int) int {
	return max(1, min(s.cores/max(1, int(s.busy.Load())), work/s.shareable))
}

// share cuts n items into a range for each core.
func (s *cpuStream) share(n, work int, do func(from, to int)) {
	parts := max(1, min(s.parts(work), n))
	Parallel(parts, func(part int) { do(n*part/parts, n*(part+1)/parts) })
}

// shareElements cuts between whole vectors, so that the same routine meets an element on any number of cores.
func (s *cpuStream) shareElements(n int, do func(from, to int)) {
	const vectors = 64
	s.share((n+vectors-1)/vectors, n*elementWork, func(from, to int) { do(from*vectors, min(n, to*vectors)) })
}
