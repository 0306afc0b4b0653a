package kernels

func (s *cpuStream) Linear(y, x, w, b Tensor) {
	s.multiply(onHost(y.must(x.Rows, w.Cols)), onHost(b.must(1, w.Cols)).repeated(),
		onHost(x), onHost(w.must(x.Cols, w.Cols)))
}

func (s *cpuStream) LinearBackward(dx, dw, db, dy, x, w Tensor) {
	grad := onHost(dy.must(x.Rows, w.Cols))
	if !dx.IsZero() {
		sum := onHost(dx.must(x.Rows, w.Rows))
		s.multiply(sum, sum, grad, s.transpose(onHost(w)))
	}
	s.weightGradients(onHost(dw.must(x.Cols, dy.Cols)), onHost(db.must(1, dy.Cols)), grad, onHost(x))
}

// multiply computes c = init + a·b, sharing out the rows.
func (s *cpuStream) multiply(c, init, a, b matrix) {
	parts := min(s.parts(c.rows*c.cols*a.cols), c.rows)
	if parts <= 1 {
		s.product(c, init, a, b)
		return
	}
	Parallel(parts, func(part int) {
		from, to := c.rows*part/parts, c.rows*(part+1)/parts
		s.product(c.rowRange(from, to), init.rowRange(from, to), a.rowRange(from, to), b)
	})
}

var one = []float32{1}

// weightGradients computes dw = xᵀ·dy, and db as the sum of dy's rows. It shares out the columns, so that each sum
// is taken in one order however many cores there are.
func (s *cpuStream) weightGradients(dw, db, dy, x matrix) {
	const (
		strip = 16 // columns: a whole number of vectors for every instruction set
		block = 64 // rows that stay in the first-level cache while all of dw passes over them
	)
	strips := (dy.cols + strip - 1) / strip
	parts := min(s.parts(dw.rows*dw.cols*x.rows), strips)
	Parallel(parts, func(part int) {
		left, right := strips*part/parts*strip, min(dy.cols, strips*(part+1)/parts*strip)
		dw, db, dy := dw.colRange(left, right), db.colRange(left, right), dy.colRange(left, right)
		var dwSoFar, dbSoFar matrix
		for from := 0; from < x.rows; from += block {
			to := min(x.rows, from+block)
			s.product(dw, dwSoFar, x.rowRange(from, to).transposed(), dy.rowRange(from, to))
			s.product(db, dbSoFar, matrix{data: one, rows: 1, cols: to - from}, dy.rowRange(from, to))
			dwSoFar, dbSoFar = dw, db
		}
	})
}

// transpose copies, because the right operand of a product needs its rows in one piece.
func (s *cpuStream) transpose(m matrix) matrix {
	t := onHost(s.Scratch(m.cols, m.rows))
	for i := range m.rows {
		for j, v := range m.row(i) {
			t.data[j*t.stride+i] = v
		}
	}
	return t
}
