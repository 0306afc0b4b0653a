package kernels

import "fmt"

// A Tensor is a view of a row-major float32 matrix in a device's memory. Copying a Tensor copies the view only.
type Tensor struct {
	Rows, Cols int

	stride, offset int // in elements
	memory         any // only the device that made it knows the type
}

// IsZero reports whether t is the zero Tensor, which stands for an operand that is left out.
func (t Tensor) IsZero() bool { return t.memory == nil }

// View returns the rows×cols matrix that starts at an element of t, which must have no gaps between its rows.
// It lets a model keep all its weights in one tensor.
func (t Tensor) View(offset, rows, cols int) Tensor {
	if t.stride != t.Cols || offset < 0 || offset+rows*cols > t.Rows*t.Cols {
		panic(fmt.Sprintf("kernels: no %d×%d view at %d in a %d×%d tensor", rows, cols, offset, t.Rows, t.Cols))
	}
	return Tensor{Rows: rows, Cols: cols, stride: cols, offset: t.offset + offset, memory: t.memory}
}

// must is what keeps a wrong shape from becoming a wild write in assembly.
func (t Tensor) must(rows, cols int) Tensor {
	if t.Rows != rows || t.Cols != cols {
		panic(fmt.Sprintf("kernels: a %d×%d tensor where %d×%d is needed", t.Rows, t.Cols, rows, cols))
	}
	return t
}

// Sequences is a packed batch: sequences of different lengths, one after another, with no padding.
type Sequences struct {
	starts   []int32
	uploaded *gpuSequences
}

func newSequences(starts []int32) Sequences {
	for i, start := range starts {
		if i == 0 && start != 0 || i > 0 && start <= starts[i-1] {
			panic("kernels: sequences must start at row 0 and have a row each")
		}
	}
	return Sequences{starts: starts}
}

// Len is the number of sequences.
func (s Sequences) Len() int { return len(s.starts) - 1 }

// Rows is the sum of their lengths.
func (s Sequences) Rows() int { return int(s.starts[s.Len()]) }

func (s Sequences) span(i int) (from, to int) { return int(s.starts[i]), int(s.starts[i+1]) }

func (s Sequences) longest() (n int) {
	for i := range s.Len() {
		n = max(n, int(s.starts[i+1]-s.starts[i]))
	}
	return n
}

const f32 = 4 // bytes

// A matrix is a tensor as the CPU sees it.
type matrix struct {
	data       []float32
	rows, cols int
	stride     int // between rows. With 0, every row is the first
	step       int // between columns: 1, unless the matrix is transposed
}

func dense(data []float32, rows, cols int) matrix {
	return matrix{data[:rows*cols], rows, cols, cols, 1}
}

func (m matrix) row(i int) []float32 { return m.data[i*m.stride:][:m.cols] }

func (m matrix) rowRange(from, to int) matrix {
	m.data, m.rows = m.data[from*m.stride:], to-from
	return m
}

func (m matrix) colRange(from, to int) matrix {
	m.data, m.cols = m.data[from*m.step:], to-from
	return m
}

func (m matrix) transposed() matrix { return matrix{m.data, m.cols, m.rows, m.step, m.stride} }

// repeated stretches a single row to any number of rows.
func (m matrix) repeated() matrix {
	m.stride = 0
	return m
}

// at is the address of a row, or nil in a matrix that is left out.
func (m *matrix) at(row int) *float32 {
	if m.data == nil {
		return nil
	}
	return &m.data[row*m.stride]
}
