package kernels

func (s *cpuStream) Linear(y, x, w, b Tensor) {
	defer s.release(s.arena.place)
	c, bias, a := onHost(y.must(x.Rows, w.Cols)), onHost(b.must(1, w.Cols)).repeated(), onHost(x.must(x.Rows, w.Rows))
	switch packed, isPacked := w.memory.(*packed); {
	case isPacked:
		s.multiplyPacked(c, bias, a, packed)
	case isLarge(w):
		s.multiplyLarge(c, bias, a, onHost(w))
	default:
		s.multiply(c, bias, a, onHost(w))
	}
}

func (s *cpuStream) LinearBackward(dx, dw, db, dy, x, w Tensor) {
	defer s.release(s.arena.place)
	grad, dws, dbs := onHost(dy.must(x.Rows, w.Cols)), onHost(dw.must(x.Cols, w.Cols)), onHost(db.must(1, w.Cols))
	if !dx.IsZero() {
		if sum := onHost(dx.must(x.Rows, w.Rows)); isLarge(w) {
			s.multiplyLarge(sum, sum, grad, onHost(w).transposed())
		} else {
			s.multiply(sum, sum, grad, s.upright(onHost(w).transposed()))
		}
	}
	if !isLarge(w) {
		s.addWeightGradients(dws, dbs, grad, onHost(x))
		return
	}
	s.multiplyLarge(dws, dws, onHost(x).transposed(), grad)
	for i := range grad.rows {
		s.blend(dbs.row(0), 1, grad.row(i), 1)
	}
}

// multiply computes c = init + a·b, for a b that stays in the cache.
func (s *cpuStream) multiply(c, init, a, b matrix) {
	s.share(c.rows, c.rows*c.cols*a.cols, func(from, to int) {
		s.product(c.rowRange(from, to), init.rowRange(from, to), a.rowRange(from, to), b)
	})
}

var one = []float32{1}

// addWeightGradients adds xᵀ·dy to dw, and the sum of dy's rows to db. It shares out the columns, so that each sum
// is taken in one order however many cores there are.
func (s *cpuStream) addWeightGradients(dw, db, dy, x matrix) {
	const (
		strip = 16 // columns: a whole number of vectors for every instruction set
		block = 64 // rows that stay in the first-level cache while all of dw passes over them
	)
	s.share((dy.cols+strip-1)/strip, dw.rows*dw.cols*x.rows, func(first, end int) {
		left, right := first*strip, min(dy.cols, end*strip)
		dw, db, dy := dw.colRange(left, right), db.colRange(left, right), dy.colRange(left, right)
		for from := 0; from < x.rows; from += block {
			to := min(x.rows, from+block)
			s.product(dw, dw, x.rowRange(from, to).transposed(), dy.rowRange(from, to))
			s.product(db, db, matrix{data: one, rows: 1, cols: to - from}, dy.rowRange(from, to))
		}
	})
}

// upright copies a transposed matrix, so that its rows are in one piece.
func (s *cpuStream) upright(m matrix) matrix {
	if m.step == 1 {
		return m
	}
	// The spare columns keep rows from falling on the same lines of the cache.
	t, from := s.temporary(m.rows, m.cols+16).colRange(0, m.cols), m.transposed()
	s.share(m.rows, m.rows*m.cols*elementWork, func(first, end int) { s.transpose(t.rowRange(first, end), from.colRange(first, end)) })
	return t
}
