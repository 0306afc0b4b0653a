package cpu

import (
	"labeltide/kernels"
	"labeltide/kernels/internal/simd"
)

func (s *stream) Linear(y, x, w, b kernels.Tensor) {
	defer s.release(s.arena.Place)
	c := onHost(y.Must(x.Rows, w.Cols))
	bias := onHost(b.Must(1, w.Cols)).Repeated()
	a := onHost(x.Must(x.Rows, w.Rows))
	packed, isPacked := w.Memory().(*packed)
	switch {
	case isPacked:
		w.Must(packed.rows, packed.cols) // A view of packed weights means nothing.
		s.multiplyPacked(c, bias, a, packed)
	case isLarge(w):
		s.multiplyLarge(c, bias, a, onHost(w))
	default:
		s.multiply(c, bias, a, onHost(w))
	}
}

func (s *stream) LinearBackward(dx, dw, db, dy, x, w kernels.Tensor) {
	defer s.release(s.arena.Place)
	grad := onHost(dy.Must(x.Rows, w.Cols))
	dws := onHost(dw.Must(x.Cols, w.Cols))
	dbs := onHost(db.Must(1, w.Cols))
	if !dx.IsZero() {
		sum := onHost(dx.Must(x.Rows, w.Rows))
		if isLarge(w) {
			s.multiplyLarge(sum, sum, grad, onHost(w).Transposed())
		} else {
			s.multiply(sum, sum, grad, s.upright(onHost(w).Transposed()))
		}
	}
	if !isLarge(w) {
		s.addWeightGradients(dws, dbs, grad, onHost(x))
		return
	}
	s.multiplyLarge(dws, dws, onHost(x).Transposed(), grad)
	for i := range grad.Rows {
		s.routines.Blend(dbs.Row(0), 1, grad.Row(i), 1)
	}
}

// multiply computes c = init + a·b, for a b that stays in the cache.
func (s *stream) multiply(c, init, a, b simd.Matrix) {
	s.share(c.Rows, c.Rows*c.Cols*a.Cols, func(from, to int) {
		s.routines.Product(c.RowRange(from, to), init.RowRange(from, to), a.RowRange(from, to), b)
	})
}

// one is any number of ones, in a matrix whose stride and step are 0.
var one = []float32{1}

// addWeightGradients adds xᵀ·dy to dw, and the sum of dy's rows to db. It shares out the columns, so that each sum
// is taken in one order however many cores there are.
func (s *stream) addWeightGradients(dw, db, dy, x simd.Matrix) {
	const (
		strip = 16 // columns: a whole number of vectors for every instruction set
		block = 64 // rows that stay in the first-level cache while all of dw passes over them
	)
	s.share(ceilDiv(dy.Cols, strip), dw.Rows*dw.Cols*x.Rows, func(first, end int) {
		left, right := first*strip, min(dy.Cols, end*strip)
		dw := dw.ColRange(left, right)
		db := db.ColRange(left, right)
		dy := dy.ColRange(left, right)
		for from := 0; from < x.Rows; from += block {
			to := min(x.Rows, from+block)
			s.routines.Product(dw, dw, x.RowRange(from, to).Transposed(), dy.RowRange(from, to))
			s.routines.Product(db, db, simd.Matrix{Data: one, Rows: 1, Cols: to - from}, dy.RowRange(from, to))
		}
	})
}

// upright copies a transposed matrix, so that its rows are in one piece.
func (s *stream) upright(m simd.Matrix) simd.Matrix {
	if m.Step == 1 {
		return m
	}
	// The spare columns keep rows from falling on the same lines of the cache.
	t := s.temporary(m.Rows, m.Cols+16).ColRange(0, m.Cols)
	from := m.Transposed()
	s.share(m.Rows, m.Rows*m.Cols*elementWork, func(first, end int) {
		s.routines.Transpose(t.RowRange(first, end), from.ColRange(first, end))
	})
	return t
}
