package kernels

import (
	"math"
	"runtime"
	"sync"
)

type cpu struct {
	routines
	cores     int
	shareable int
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
		devices = append(devices, &cpu{r, cores, shareable})
	}
	return devices
}

func (c *cpu) Name() string { return "cpu/" + c.name() }

func (c *cpu) Streams() int { return c.cores }

func (c *cpu) NewTensor(rows, cols int) Tensor {
	data := make([]float32, rows*cols)
	return Tensor{Rows: rows, Cols: cols, stride: cols, memory: &data}
}

func (c *cpu) NewStream() Stream { return &cpuStream{cpu: c, arena: new([]float32)} }

// A cpuStream runs each operation at once, on the calling goroutine, and shares out only the large ones.
type cpuStream struct {
	*cpu
	arena *[]float32
	used  int
	order []int32 // for longestFirst
	count []int32
}

func onHost(t Tensor) matrix {
	if t.IsZero() {
		return matrix{}
	}
	return matrix{(*t.memory.(*[]float32))[t.offset:], t.Rows, t.Cols, t.stride, 1}
}

func flat(t Tensor) []float32 { return onHost(t.View(0, 1, t.Rows*t.Cols)).row(0) }

func (s *cpuStream) Scratch(rows, cols int) Tensor {
	const cacheLine = 16
	size := (rows*cols + cacheLine - 1) &^ (cacheLine - 1)
	if s.used+size > len(*s.arena) {
		// Tensors that are in use keep the old arena alive. The new one has room for them after the next Reset.
		grown := make([]float32, max(1<<14, (s.used+size)*3/2))
		s.arena = &grown
	}
	s.used += size
	return Tensor{Rows: rows, Cols: cols, stride: cols, offset: s.used - size, memory: s.arena}
}

func (s *cpuStream) Sequences(starts []int32) Sequences {
	for i, start := range starts {
		if i == 0 && start != 0 || i > 0 && start <= starts[i-1] {
			panic("kernels: sequences must start at row 0 and have a row each")
		}
	}
	return Sequences{starts}
}

func (s *cpuStream) Reset() { s.used = 0 }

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

func (s *cpuStream) AdamW(w, dw, m, v Tensor, step AdamStep) {
	n := float64(step.Number)
	correction := math.Sqrt(1 - math.Pow(step.Beta2, n))
	like := func(t Tensor) []float32 { return flat(t.must(w.Rows, w.Cols)) }
	s.adamW(flat(w), like(dw), like(m), like(v), &adamFactors{
		beta1: float32(step.Beta1), rest1: float32(1 - step.Beta1),
		beta2: float32(step.Beta2), rest2: float32(1 - step.Beta2),
		keep:    float32(1 - step.Rate*step.Decay),
		rate:    float32(step.Rate * correction / (1 - math.Pow(step.Beta1, n))),
		epsilon: float32(step.Epsilon * correction),
		floor:   1e-15,
	})
}

// shareable is the number of multiply-adds that repay waking another core, and moving operands to its cache.
const shareable = 32 << 20

// parts says how many cores an operation of this many multiply-adds should use.
func (s *cpuStream) parts(work int) int { return max(1, min(s.cores, work/s.shareable)) }

// Parallel calls do(0) to do(parts-1), each on a goroutine of its own, and waits for them.
func Parallel(parts int, do func(part int)) {
	var group sync.WaitGroup
	for part := 1; part < parts; part++ {
		group.Go(func() { do(part) })
	}
	do(0)
	group.Wait()
}
