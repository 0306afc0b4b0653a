package kernels

import "fmt"

// A Tensor is a view of a row-major float32 matrix in a device's memory. Copying a Tensor copies the view only.
type Tensor struct {
	Rows, Cols int

	offset int // in elements
	memory any // only the device that made it knows the type
}

// TensorIn is for devices. It returns the matrix without gaps that starts at an element of some memory of theirs.
func TensorIn(memory any, offset, rows, cols int) Tensor {
	return Tensor{Rows: rows, Cols: cols, offset: offset, memory: memory}
}

// Memory is for devices. It returns what they gave to TensorIn.
func (t Tensor) Memory() any { return t.memory }

// Offset is for devices. It returns the element of Memory at which t starts.
func (t Tensor) Offset() int { return t.offset }

// IsZero reports whether t is the zero Tensor, which stands for an operand that is left out.
func (t Tensor) IsZero() bool { return t.memory == nil }

// View returns the rows×cols matrix that starts at an element of t. It lets a model keep all its weights in one tensor.
func (t Tensor) View(offset, rows, cols int) Tensor {
	if offset < 0 || offset+rows*cols > t.Rows*t.Cols {
		panic(fmt.Sprintf("kernels: no %d×%d view at %d in a %d×%d tensor", rows, cols, offset, t.Rows, t.Cols))
	}
	return TensorIn(t.memory, t.offset+offset, rows, cols)
}

// Must returns t, and panics unless it has a shape. That keeps a wrong one from becoming a wild write in assembly.
func (t Tensor) Must(rows, cols int) Tensor {
	if t.Rows != rows || t.Cols != cols {
		panic(fmt.Sprintf("kernels: a %d×%d tensor where %d×%d is needed", t.Rows, t.Cols, rows, cols))
	}
	return t
}

// MustIndex panics unless each id names a row of a table.
func MustIndex(ids []int32, rows int) {
	for _, id := range ids {
		if uint(id) >= uint(rows) {
			panic(fmt.Sprintf("kernels: no row %d in a table of %d", id, rows))
		}
	}
}

// Sequences is a packed batch: sequences of different lengths, one after another, with no padding.
type Sequences struct {
	starts []int32
	memory any // only the device that made it knows the type
}

// NewSequences is for devices: a model calls Stream.Sequences. memory is the device's own copy of the batch, or nil.
func NewSequences(starts []int32, memory any) Sequences {
	for i, start := range starts {
		if i == 0 && start != 0 || i > 0 && start <= starts[i-1] {
			panic("kernels: sequences must start at row 0 and have a row each")
		}
	}
	return Sequences{starts: starts, memory: memory}
}

// Memory is for devices. It returns what they gave to NewSequences.
func (s Sequences) Memory() any { return s.memory }

// Len is the number of sequences.
func (s Sequences) Len() int { return len(s.starts) - 1 }

// Rows is the sum of their lengths.
func (s Sequences) Rows() int { return int(s.starts[s.Len()]) }

// Span returns the first row of sequence i, and the row after its last.
func (s Sequences) Span(i int) (from, to int) { return int(s.starts[i]), int(s.starts[i+1]) }

// Longest is the most rows that a sequence has.
func (s Sequences) Longest() (n int) {
	for i := range s.Len() {
		n = max(n, int(s.starts[i+1]-s.starts[i]))
	}
	return n
}
