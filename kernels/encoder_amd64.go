package kernels

// The routines of large products and of the encoder, in assembly.

func (s *simd) isNative(p Precision) bool { return s.tilesAsm[p] != nil }

func (s *simd) tiles(job tileJob) {
	if !s.isNative(job.precision) {
		s.narrower.tiles(job)
		return
	}
	const prefetched = 8 // A call asks for one line of the next block for this many of its own.
	var (
		c, init, a [tileRows]*float32
		scales     [tileRows]float32
	)
	next, run := 0, s.tilesAsm[job.precision]
	for top := 0; top < job.c.rows; top += tileRows {
		for i := range tileRows {
			row := min(top+i, job.c.rows-1) // The last tile repeats a row, to the same effect each time.
			if c[i], init[i], a[i] = job.c.at(row), job.init.at(row), job.a.at(row); job.scales != nil {
				scales[i] = job.scales[row]
			}
		}
		run(c, init, a, scales, &job.block[0], &job.next[next], job.panel*f32, job.c.cols*f32, job.a.cols*f32)
		if next += job.a.cols / prefetched * lineWords * job.c.cols / (2 * s.lanes); next >= len(job.next) {
			next, job.next = 0, job.block
		}
	}
}

func (*simd) transpose(dst, src matrix) {
	const square = 8
	rows, cols := src.rows&^(square-1), src.cols&^(square-1)
	if rows == 0 || cols == 0 {
		reference{}.transpose(dst, src)
		return
	}
	for i := 0; i < src.rows; i += square {
		i = min(i, src.rows-square) // The last eight may overlap those before.
		transposeAVX2(&dst.data[i], src.at(i), dst.stride*f32, src.stride*f32, cols*f32)
	}
	if cols < src.cols {
		reference{}.transpose(dst.rowRange(cols, src.cols), src.colRange(cols, src.cols))
	}
}

func (*simd) pair(words, low, high []float32) {
	n := len(words) &^ 7
	pairAVX2(words[:n], low[:n], high[:n])
	reference{}.pair(words[n:], low[n:], high[n:])
}

// Large weights, and so their left operands, are a whole number of the 32 elements that these two take at once.

func (*simd) extent(x []float32) (largest, squares float32) { return extentAVX2(x) }

func (*simd) quantize(words, x []float32, factor float32) { quantizeAVX2(words[:len(x)/4], x, factor) }

// padded runs an elementwise routine on whole vectors. The reference would round the rest differently, and those
// elements could be any row's.
func (s *simd) padded(run func(y, factor, x []float32), y, factor, x []float32) {
	n := s.whole(len(x))
	if run(y[:n], factor[:n], x[:n]); n < len(x) {
		tails := make([]float32, 2*s.lanes)
		copy(tails, factor[n:])
		copy(tails[s.lanes:], x[n:])
		run(tails[:s.lanes], tails[:s.lanes], tails[s.lanes:])
		copy(y[n:], tails)
	}
}

func (s *simd) gelu(y, x []float32) { s.padded(s.geluAsm, y, x, x) }

func (s *simd) geluBackward(dy, x []float32) { s.padded(s.geluBackwardAsm, dy, dy, x) }

func (*simd) dropout(y, x []float32, first uint32, drop Drop) {
	n := len(x) &^ 7
	if dropoutAVX2(y[:n], x[:n], drop.Seed+first, drop.threshold(), drop.scale()); n < len(x) {
		reference{}.dropout(y[n:], x[n:], first+uint32(n), drop)
	}
}

func (s *simd) addNorm(y, x, residual, gain, bias []float32, epsilon float32) {
	if s.whole(len(x)) != len(x) {
		s.narrower.addNorm(y, x, residual, gain, bias, epsilon)
		return
	}
	s.addNormAsm(y, x, residual, gain, bias, 1/float32(len(x)), epsilon)
}

func (s *simd) softmaxColumns(x matrix, scale float32) { s.softmaxAsm(x.data, nil, x.cols*f32, scale) }

func (s *simd) softmaxColumnsBackward(dp, p matrix, scale float32) {
	s.softmaxBackwardAsm(dp.data, p.data, p.cols*f32, scale)
}
