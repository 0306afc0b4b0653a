package cpu

import (
	"labeltide/kernels"
	"labeltide/kernels/internal/simd"
)

func (s *stream) Attend(y, alpha, x, keys, query kernels.Tensor, seqs kernels.Sequences) {
	rows := seqs.Rows()
	ys := onHost(y.Must(seqs.Len(), x.Cols))
	xs := onHost(x.Must(rows, x.Cols))
	weights := flat(alpha.Must(rows, 1))
	simd.Dots(s.routines, weights, onHost(keys.Must(rows, query.Cols)), flat(query.Must(1, query.Cols)))
	for i := range seqs.Len() {
		from, to := seqs.Span(i)
		simd.Softmax(weights[from:to])
		s.routines.Product(ys.RowRange(i, i+1), simd.Matrix{}, simd.Dense(weights[from:], 1, to-from), xs.RowRange(from, to))
	}
}

func (s *stream) AttendBackward(dx, dkeys, dquery, dy, alpha, x, keys, query kernels.Tensor, seqs kernels.Sequences) {
	rows := seqs.Rows()
	width := query.Cols
	dxs := onHost(dx.Must(rows, x.Cols))
	dys := onHost(dy.Must(seqs.Len(), x.Cols))
	xs := onHost(x.Must(rows, x.Cols))
	weights := flat(alpha.Must(rows, 1))
	dscores := flat(s.Scratch(rows, 1))
	for i := range seqs.Len() {
		from, to := seqs.Span(i)
		w := weights[from:to]
		d := dscores[from:to]
		s.routines.Product(dxs.RowRange(from, to), simd.Matrix{}, simd.Dense(w, len(w), 1), dys.RowRange(i, i+1))
		simd.Dots(s.routines, d, xs.RowRange(from, to), dys.Row(i))
		mean := simd.Reference{}.Dot(w, d)
		for j := range d {
			d[j] = w[j] * (d[j] - mean)
		}
	}
	s.routines.Product(onHost(dkeys.Must(rows, width)), simd.Matrix{}, simd.Dense(dscores, rows, 1), onHost(query.Must(1, width)))
	s.routines.Product(onHost(dquery.Must(1, width)), simd.Matrix{}, simd.Dense(dscores, 1, rows), onHost(keys.Must(rows, width)))
}

func (s *stream) Mean(y, x kernels.Tensor, seqs kernels.Sequences) {
	ys := onHost(y.Must(seqs.Len(), x.Cols))
	xs := onHost(x.Must(seqs.Rows(), x.Cols))
	for i := range seqs.Len() {
		from, to := seqs.Span(i)
		s.routines.Product(ys.RowRange(i, i+1), simd.Matrix{}, equalWeights(1, to-from), xs.RowRange(from, to))
	}
}

func (s *stream) MeanBackward(dx, dy kernels.Tensor, seqs kernels.Sequences) {
	dxs := onHost(dx.Must(seqs.Rows(), dy.Cols))
	dys := onHost(dy.Must(seqs.Len(), dy.Cols))
	for i := range seqs.Len() {
		from, to := seqs.Span(i)
		s.routines.Product(dxs.RowRange(from, to), simd.Matrix{}, equalWeights(to-from, 1), dys.RowRange(i, i+1))
	}
}

// equalWeights is a matrix whose elements add up to 1. They are all one number in memory.
func equalWeights(rows, cols int) simd.Matrix {
	return simd.Matrix{Data: []float32{1 / float32(rows*cols)}, Rows: rows, Cols: cols}
}
