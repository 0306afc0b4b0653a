package kernels

import (
	"fmt"
	"math"
	"sync/atomic"
	"unsafe"

	"labeltide/native"
)

// A gpuDevice is a share of a GPU, with a limit of its own on memory.
type gpuDevice struct {
	pool
	shrinks atomic.Int32 // how often its batches have been halved
}

func (g *gpu) device(limit int, exact bool) *gpuDevice {
	return &gpuDevice{pool: pool{gpu: g, limit: limit, exact: exact, free: map[int][]native.Address{}}}
}

func (d *gpuDevice) Name() string { return fmt.Sprintf("cuda:%d/%s", d.Ordinal, d.Model) }

// Streams lets one batch be prepared while another runs.
func (*gpuDevice) Streams() int { return 2 }

const gpuRows, fewestRows = 16 << 10, 32

func (d *gpuDevice) BatchRows() int { return gpuRows >> d.shrinks.Load() }

func (d *gpuDevice) Supports(p Precision) bool {
	return p == F32 || p == F16 || p == BF16 && d.Capability >= ampere
}

// Fastest trains in f32 on Turing, since gradients would underflow in f16.
func (d *gpuDevice) Fastest(training bool) Precision {
	if !training {
		return F16
	} else if d.Supports(BF16) {
		return BF16
	}
	return F32
}

// A buffer is the memory of a tensor and its views.
type buffer struct {
	*block
	address    native.Address
	kind       Precision
	rows, cols int

	// A scratch buffer is used by one stream only, so it can carry what saves that stream passes over memory: the bias that
	// its product has yet to add, and a copy in the stream's precision.
	scratch  bool
	bias     Tensor
	narrowed *buffer
	isFresh  bool // narrowed has the same values
}

func (p Precision) bytes() int {
	if p == F32 {
		return f32
	}
	return f32 / 2
}

func (b *buffer) tensor() Tensor {
	return Tensor{Rows: b.rows, Cols: b.cols, stride: b.cols, memory: b}
}

func (d *gpuDevice) newBuffer(rows, cols int, kind Precision) *buffer {
	taken := d.take(rows * cols * kind.bytes())
	if taken == nil {
		panic(&Failure{d.exhausted(rows * cols * kind.bytes())})
	}
	return &buffer{block: taken, address: taken.address, kind: kind, rows: rows, cols: cols}
}

func (d *gpuDevice) NewTensor(rows, cols int) Tensor {
	t, s := d.newBuffer(rows, cols, F32).tensor(), d.NewStream(Use{})
	s.Zero(t)
	s.Wait()
	return t
}

func (d *gpuDevice) Pack(w Tensor, precision Precision) Tensor {
	if precision == F32 {
		return w
	}
	packed, s := d.newBuffer(w.Rows, w.Cols, precision).tensor(), &gpuStream{gpuDevice: d}
	s.convert(packed, w)
	s.Wait()
	return packed
}

func (d *gpuDevice) NewStream(use Use) Stream { return &gpuStream{gpuDevice: d, Use: use} }

type gpuStream struct {
	*gpuDevice
	Use
	commands []command
	staged   []byte   // what they upload
	inUse    []*block // by them

	arena  arena // in bytes
	chunks []*block
	sized  int32 // the device's shrinks when the pass began
}

func (s *gpuStream) scratch(rows, cols int, kind Precision) Tensor {
	if s.arena.isEmpty() && s.sized != s.shrinks.Load() {
		s.arena, s.chunks, s.sized = arena{}, nil, s.shrinks.Load()
	}
	size := rows * cols * kind.bytes()
	if s.exact {
		s.chunks = append(s.chunks, s.takeOrShrink(size))
		s.arena.used++
		chunk := s.chunks[len(s.chunks)-1]
		return (&buffer{block: chunk, address: chunk.address, kind: kind, rows: rows, cols: cols, scratch: true}).tensor()
	}
	chunk, offset := s.arena.take(roundUp(size+1, 256), func(size int) { s.chunks = append(s.chunks, s.takeOrShrink(size)) })
	taken := s.chunks[chunk]
	return (&buffer{block: taken, address: taken.address + native.Address(offset), kind: kind, rows: rows, cols: cols, scratch: true}).tensor()
}

func (s *gpuStream) takeOrShrink(size int) *block {
	if taken := s.take(size); taken != nil {
		return taken
	}
	err := s.exhausted(size)
	s.Wait()
	if s.arena, s.chunks = (arena{}), nil; gpuRows>>s.sized > fewestRows {
		s.shrinks.CompareAndSwap(s.sized, s.sized+1)
		err = fmt.Errorf("%w (%w)", err, errShrunk)
	}
	panic(&Failure{err})
}

func (s *gpuStream) Scratch(rows, cols int) Tensor { return s.scratch(rows, cols, F32) }

func (s *gpuStream) Narrow(rows, cols int) Tensor { return s.scratch(rows, cols, s.Precision) }

func (s *gpuStream) release(to place) {
	if len(s.chunks) > 0 {
		s.arena.place = to
	}
}

func (s *gpuStream) Reset() {
	if s.arena.place = (place{}); s.exact {
		s.chunks = nil
	}
	s.Wait()
}

func (s *gpuStream) Wait() { s.flush(nil) }

func (s *gpuStream) flush(read []byte) {
	defer func() {
		clear(s.inUse)
		s.commands, s.staged, s.inUse = s.commands[:0], s.staged[:0], s.inUse[:0]
	}()
	if len(s.commands) > 0 {
		s.run(s.commands, s.staged, s.Training, read)
	}
}

// An array is an address with the kind of its numbers in the lowest bits, as the kernels take it.
type array uint64

var kindBits = [...]array{F32: 0, BF16: 1, F16: 2}

func (a array) address() uint64 { return uint64(a &^ 3) }

// raw returns a tensor as it lies in memory, or null for the zero Tensor.
func (s *gpuStream) raw(t Tensor) array {
	if t.IsZero() {
		return 0
	}
	b := t.memory.(*buffer)
	s.inUse = append(s.inUse, b.block)
	return array(b.address) + array(t.offset*b.kind.bytes()) | kindBits[b.kind]
}

func (t Tensor) buffer() *buffer { return t.memory.(*buffer) }

func (t Tensor) isWhole() bool { return t.Rows == t.buffer().rows && t.Cols == t.buffer().cols }

// unbiased returns a tensor and the bias that it still lacks, for a kernel that adds it.
func (s *gpuStream) unbiased(t Tensor) (values, bias array) {
	if !t.isWhole() {
		return s.settled(t), 0
	}
	return s.raw(t), s.raw(t.buffer().bias)
}

// settled returns a tensor to read.
func (s *gpuStream) settled(t Tensor) array {
	if b := t.buffer(); !b.bias.IsZero() {
		s.convert(b.tensor(), b.tensor())
	}
	return s.raw(t)
}

// changed returns a tensor to read and write.
func (s *gpuStream) changed(t Tensor) array {
	values := s.settled(t)
	if b := t.buffer(); b.scratch {
		b.isFresh = false
	}
	return values
}

// replaced returns a tensor to write. Call it after taking the operands that it may be one of.
func (s *gpuStream) replaced(t Tensor) array {
	if b := t.buffer(); b.scratch && t.isWhole() {
		b.bias = Tensor{}
	}
	return s.changed(t)
}

func (s *gpuStream) convert(y, x Tensor) {
	values, bias := s.unbiased(x)
	s.elementwise("convert", x, s.replaced(y), values, bias, x.Cols)
}

// narrowedCopy returns the place of a scratch tensor's copy in the stream's precision, or the zero Tensor if it has none.
func (s *gpuStream) narrowedCopy(t Tensor) Tensor {
	b := t.buffer()
	if !b.scratch || !t.isWhole() || s.Precision == F32 {
		return Tensor{}
	} else if b.narrowed == nil {
		b.narrowed = s.Narrow(t.Rows, t.Cols).buffer()
	}
	return b.narrowed.tensor()
}

// as returns a tensor's values in a precision.
func (s *gpuStream) as(t Tensor, kind Precision) Tensor {
	if t.buffer().kind == kind {
		s.settled(t)
		return t
	}
	copied := Tensor{}
	if kind == s.Precision {
		copied = s.narrowedCopy(t)
	}
	if copied.IsZero() {
		copied = s.scratch(t.Rows, t.Cols, kind)
		s.convert(copied, t)
	} else if !t.buffer().isFresh {
		s.convert(copied, t)
		t.buffer().isFresh = true
	}
	return copied
}

// launch takes arrays, ints, uint32s and float32s, in the order of the kernel's parameters.
func (s *gpuStream) launch(name string, grid [2]int, threads int, args ...any) {
	k := s.kernels[name]
	c := command{action: launching, threads: uint32(threads), grid: [2]uint32{uint32(grid[0]), uint32(grid[1])}, function: k.function}
	fits := len(args) == len(k.params)
	for i := 0; fits && i < len(args); i++ {
		switch arg := args[i].(type) {
		case array:
			c.args[i], fits = uint64(arg), k.params[i] == 's' || k.params[i] == 'a' && arg&3 == 0
		case int:
			c.args[i], fits = uint64(arg), k.params[i] == 'i' && arg <= math.MaxInt32-1<<10
		case uint32:
			c.args[i], fits = uint64(arg), k.params[i] == 'i'
		case float32:
			c.args[i], fits = uint64(math.Float32bits(arg)), k.params[i] == 'f'
		default:
			fits = false
		}
	}
	if !fits {
		panic(fmt.Sprintf("kernels: %s takes %q, not %#v", name, k.params, args))
	}
	if grid[0] > 0 {
		s.commands = append(s.commands, c)
	}
}

// As cuda/common.cuh has them.
const warp, blockThreads, threadElements = 32, 256, 4

// elementwise launches a kernel over a tensor's elements, whose number is its last parameter.
func (s *gpuStream) elementwise(name string, over Tensor, args ...any) {
	n := over.Rows * over.Cols
	s.launch(name, [2]int{ceilDiv(n, blockThreads*threadElements), 1}, blockThreads, append(args, n)...)
}

// rowwise launches a kernel with a warp for each row. Its last parameters are the rows and the columns.
func (s *gpuStream) rowwise(name string, over Tensor, args ...any) {
	s.launch(name, [2]int{ceilDiv(over.Rows, blockThreads/warp), 1}, blockThreads, append(args, over.Rows, over.Cols)...)
}

// transfer adds a copy between a tensor's bytes from an offset on, and the end of what is staged.
func (s *gpuStream) transfer(action uint32, t Tensor, offset, bytes int) {
	if len(s.staged)+bytes > pinnedBytes {
		s.Wait()
	}
	s.commands = append(s.commands, command{
		action: action, args: [maxArgs]uint64{s.raw(t).address() + uint64(offset), uint64(len(s.staged)), uint64(bytes)},
	})
}

func (s *gpuStream) Write(dst Tensor, src []float32) {
	if dst.buffer().kind != F32 {
		wide := s.Scratch(dst.Rows, dst.Cols)
		s.Write(wide, src)
		s.convert(dst, wide)
		return
	}
	s.replaced(dst)
	for data, offset := Bytes(src[:dst.Rows*dst.Cols]), 0; offset < len(data); offset += pinnedBytes {
		piece := data[offset:min(len(data), offset+pinnedBytes)]
		s.transfer(uploading, dst, offset, len(piece))
		s.staged = append(s.staged, piece...)
	}
}

func (s *gpuStream) Read(dst []float32, src Tensor) {
	src = s.as(src, F32)
	for data, offset := Bytes(dst[:src.Rows*src.Cols]), 0; offset < len(data); offset += pinnedBytes {
		piece := data[offset:min(len(data), offset+pinnedBytes)]
		s.transfer(downloading, src, offset, len(piece))
		s.flush(piece)
	}
}

func (s *gpuStream) upload(numbers []int32) array {
	t := s.Scratch(1, len(numbers))
	s.Write(t, unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(numbers))), len(numbers)))
	return s.raw(t)
}

func (s *gpuStream) Zero(t Tensor) {
	if bytes := t.Rows * t.Cols * t.buffer().kind.bytes(); bytes > 0 {
		s.commands = append(s.commands, command{action: zeroing, args: [maxArgs]uint64{s.replaced(t).address(), 0, uint64(bytes)}})
	}
}
