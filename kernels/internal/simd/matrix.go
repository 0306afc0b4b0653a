package simd

import "unsafe"

const f32 = 4 // bytes

// A Matrix is a view of float32s in host memory.
type Matrix struct {
	Data       []float32
	Rows, Cols int
	Stride     int // between rows. With 0, every row is the first
	Step       int // between columns: 1, unless the matrix is transposed
}

// Dense returns the matrix without gaps at the start of data.
func Dense(data []float32, rows, cols int) Matrix {
	return Matrix{Data: data[:rows*cols], Rows: rows, Cols: cols, Stride: cols, Step: 1}
}

// Row returns a row of a matrix that is not transposed.
func (m Matrix) Row(i int) []float32 { return m.Data[i*m.Stride:][:m.Cols] }

// RowRange returns a view of some rows.
func (m Matrix) RowRange(from, to int) Matrix {
	m.Data = m.Data[from*m.Stride:]
	m.Rows = to - from
	return m
}

// ColRange returns a view of some columns.
func (m Matrix) ColRange(from, to int) Matrix {
	m.Data = m.Data[from*m.Step:]
	m.Cols = to - from
	return m
}

// Transposed returns a view with the rows as columns.
func (m Matrix) Transposed() Matrix {
	return Matrix{Data: m.Data, Rows: m.Cols, Cols: m.Rows, Stride: m.Step, Step: m.Stride}
}

// Repeated stretches a single row to any number of rows.
func (m Matrix) Repeated() Matrix {
	m.Stride = 0
	return m
}

// At is the address of a row, or nil in a matrix that is left out.
func (m *Matrix) At(row int) *float32 {
	if m.Data == nil {
		return nil
	}
	return &m.Data[row*m.Stride]
}

// WordsAs returns the same memory as integers.
func WordsAs[T int8 | uint8 | int16 | int32](words []float32) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(words))), f32*len(words)/int(unsafe.Sizeof(T(0))))
}
