package kernels

func (s *cpuStream) Attend(y, alpha, x, keys, query Tensor, seqs Sequences) {
	rows := seqs.Rows()
	ys, xs := onHost(y.must(seqs.Len(), x.Cols)), onHost(x.must(rows, x.Cols))
	weights := flat(alpha.must(rows, 1))
	dots(s.routines, weights, onHost(keys.must(rows, query.Cols)), flat(query.must(1, query.Cols)))
	for i := range seqs.Len() {
		from, to := seqs.span(i)
		Softmax(weights[from:to])
		s.product(ys.rowRange(i, i+1), matrix{}, dense(weights[from:], 1, to-from), xs.rowRange(from, to))
	}
}

func (s *cpuStream) AttendBackward(dx, dkeys, dquery, dy, alpha, x, keys, query Tensor, seqs Sequences) {
	rows, width := seqs.Rows(), query.Cols
	dxs, dys := onHost(dx.must(rows, x.Cols)), onHost(dy.must(seqs.Len(), x.Cols))
	xs, weights := onHost(x.must(rows, x.Cols)), flat(alpha.must(rows, 1))
	dscores := flat(s.Scratch(rows, 1))
	for i := range seqs.Len() {
		from, to := seqs.span(i)
		w, d := weights[from:to], dscores[from:to]
		s.product(dxs.rowRange(from, to), matrix{}, dense(w, len(w), 1), dys.rowRange(i, i+1))
		dots(s.routines, d, xs.rowRange(from, to), dys.row(i))
		mean := dot(w, d)
		for j := range d {
			d[j] = w[j] * (d[j] - mean)
		}
	}
	s.product(onHost(dkeys.must(rows, width)), matrix{}, dense(dscores, rows, 1), onHost(query.must(1, width)))
	s.product(onHost(dquery.must(1, width)), matrix{}, dense(dscores, 1, rows), onHost(keys.must(rows, width)))
}
