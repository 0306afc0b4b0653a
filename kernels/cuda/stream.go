package cuda

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"labeltide/kernels"
	"labeltide/kernels/internal/arena"
	"labeltide/native"
)

// A stream only writes its operations down, until it has to wait for them.
type stream struct {
	*share
	kernels.Use
	commands []command
	staged   []byte   // what they upload
	inUse    []*block // by them

	// Weights that are being trained are narrowed once for a pass, a whole buffer at a time. The copies are scratch.
	narrowedWeights map[*buffer]*buffer

	arena  arena.Arena // in bytes
	chunks []*block
	sized  int32 // the halvings of the device's batches when the pass began
}

func (s *stream) scratch(rows, cols int, kind kernels.Precision) kernels.Tensor {
	if halvings := s.batches.halvings.Load(); s.arena.IsEmpty() && s.sized != halvings {
		s.arena = arena.Arena{}
		s.chunks = nil
		s.sized = halvings
	}
	size := rows * cols * bytesOf(kind)
	grow := func(size int) { s.chunks = append(s.chunks, s.takeOrShrink(size)) }
	var chunk, offset int
	if s.exact {
		grow(size)
		chunk = len(s.chunks) - 1
		s.arena.Place.Used++ // so that it does not count as empty
	} else {
		chunk, offset = s.arena.Take(roundUp(size+1, alignment), grow)
	}
	taken := s.chunks[chunk]
	b := &buffer{block: taken, address: taken.address + native.Address(offset), kind: kind, rows: rows, cols: cols, scratch: true}
	return b.tensor()
}

// takeOrShrink fails if there is no room, after it has halved the device's batches where it still can.
func (s *stream) takeOrShrink(size int) *block {
	if taken := s.take(size); taken != nil {
		return taken
	}
	err := s.exhausted(size)
	s.Wait()
	panic(s.shortage(err))
}

// shortage gives up the stream's scratch memory, and halves the device's batches where it still can.
func (s *stream) shortage(err error) *kernels.Failure {
	s.arena = arena.Arena{}
	s.chunks = nil
	clear(s.narrowedWeights)
	if s.batches.shrink(s.sized) {
		err = fmt.Errorf("%w (%w)", err, kernels.ErrShrunk)
	}
	return &kernels.Failure{Cause: err}
}

func (s *stream) Scratch(rows, cols int) kernels.Tensor { return s.scratch(rows, cols, kernels.F32) }

func (s *stream) Narrow(rows, cols int) kernels.Tensor { return s.scratch(rows, cols, s.Precision) }

func (s *stream) release(to arena.Place) {
	if len(s.chunks) > 0 {
		s.arena.Place = to
	}
}

func (s *stream) Reset() {
	hasRun := !s.arena.IsEmpty() // A shortage empties it.
	s.arena.Place = arena.Place{}
	clear(s.narrowedWeights)
	if s.exact {
		s.chunks = nil
	}
	s.Wait()
	if hasRun && s.batches.passed() {
		s.call(s.takeReserve)
	}
}

func (s *stream) Wait() { s.flush(nil) }

func (s *stream) flush(read []byte) {
	defer s.forget()
	if len(s.commands) == 0 {
		return
	}
	err := s.run(s.commands, s.staged, s.Training, read)
	if errors.Is(err, kernels.ErrOutOfMemory) {
		s.forget()
		failure := s.shortage(err)
		s.Trim() // cuBLAS cannot use what lies idle in the pool.
		panic(failure)
	}
	if err != nil {
		panic(&kernels.Failure{Cause: err})
	}
}

// forget drops what was written down.
func (s *stream) forget() {
	clear(s.inUse)
	s.commands = s.commands[:0]
	s.staged = s.staged[:0]
	s.inUse = s.inUse[:0]
}

// launch takes arrays, ints, uint32s and float32s, in the order of the kernel's parameters.
func (s *stream) launch(name string, grid [2]int, threads int, args ...any) {
	k := s.functions[name]
	c := command{action: launching, threads: uint32(threads), grid: [2]uint32{uint32(grid[0]), uint32(grid[1])}, function: k.function}
	fits := len(args) == len(k.params)
	for i := 0; fits && i < len(args); i++ {
		param := k.params[i]
		switch arg := args[i].(type) {
		case array:
			c.args[i] = uint64(arg)
			fits = param == arrayParam || param == addressParam && arg&kindMask == 0
		case int:
			c.args[i] = uint64(arg)
			fits = param == intParam && arg <= math.MaxInt32-1<<10
		case uint32:
			c.args[i] = uint64(arg)
			fits = param == intParam
		case float32:
			c.args[i] = uint64(math.Float32bits(arg))
			fits = param == floatParam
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

// As common.cuh has them.
const (
	warp           = 32
	blockThreads   = 256
	threadElements = 4
)

// elementwise launches a kernel over a tensor's elements, whose number is its last parameter.
func (s *stream) elementwise(name string, over kernels.Tensor, args ...any) {
	n := over.Rows * over.Cols
	s.launch(name, [2]int{ceilDiv(n, blockThreads*threadElements), 1}, blockThreads, append(args, n)...)
}

// rowwise launches a kernel with a warp for each row. Its last parameters are the rows and the columns.
func (s *stream) rowwise(name string, over kernels.Tensor, args ...any) {
	s.launch(name, [2]int{ceilDiv(over.Rows, blockThreads/warp), 1}, blockThreads, append(args, over.Rows, over.Cols)...)
}

// transfer adds a copy between a tensor's bytes from an offset on, and the end of what is staged.
func (s *stream) transfer(action uint32, t kernels.Tensor, offset, bytes int) {
	if len(s.staged)+bytes > pinnedBytes {
		s.Wait()
	}
	s.commands = append(s.commands, command{
		action: action, args: [maxArgs]uint64{s.raw(t).address() + uint64(offset), uint64(len(s.staged)), uint64(bytes)},
	})
}

func (s *stream) Write(dst kernels.Tensor, src []float32) {
	if bufferOf(dst).kind != kernels.F32 {
		wide := s.Scratch(dst.Rows, dst.Cols)
		s.Write(wide, src)
		s.convert(dst, wide)
		return
	}
	s.replaced(dst)
	data := kernels.Bytes(src[:dst.Rows*dst.Cols])
	for offset := 0; offset < len(data); offset += pinnedBytes {
		piece := data[offset:min(len(data), offset+pinnedBytes)]
		s.transfer(uploading, dst, offset, len(piece))
		s.staged = append(s.staged, piece...)
	}
}

func (s *stream) Read(dst []float32, src kernels.Tensor) {
	src = s.as(src, kernels.F32)
	data := kernels.Bytes(dst[:src.Rows*src.Cols])
	for offset := 0; offset < len(data); offset += pinnedBytes {
		piece := data[offset:min(len(data), offset+pinnedBytes)]
		s.transfer(downloading, src, offset, len(piece))
		s.flush(piece)
	}
}

func (s *stream) upload(numbers []int32) array {
	t := s.Scratch(1, len(numbers))
	s.Write(t, unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(numbers))), len(numbers)))
	return s.raw(t)
}
