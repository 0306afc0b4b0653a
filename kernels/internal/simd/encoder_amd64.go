package simd

// The routines of large products and of the encoder, in assembly.

func (s *x86) IsNative(p Precision) bool { return s.tilesAsm[p] != nil }

func (s *x86) Tiles(job TileJob) {
	if !s.IsNative(job.Precision) {
		s.narrower.Tiles(job)
		return
	}
	const prefetched = 8 // A call asks for one line of the next block for this many of its own.
	var (
		c, init, a [TileRows]*float32
		scales     [TileRows]float32
	)
	next := 0
	run := s.tilesAsm[job.Precision]
	for top := 0; top < job.C.Rows; top += TileRows {
		for i := range TileRows {
			row := min(top+i, job.C.Rows-1) // The last tile repeats a row, to the same effect each time.
			c[i] = job.C.At(row)
			init[i] = job.Init.At(row)
			a[i] = job.A.At(row)
			if job.Scales != nil {
				scales[i] = job.Scales[row]
			}
		}
		run(c, init, a, scales, &job.Block[0], &job.Next[next], job.Panel*f32, job.C.Cols*f32, job.A.Cols*f32)
		next += job.A.Cols / prefetched * LineWords * job.C.Cols / (2 * s.lanes)
		if next >= len(job.Next) {
			next = 0
			job.Next = job.Block
		}
	}
}

func (*x86) Transpose(dst, src Matrix) {
	const square = 8
	cols := src.Cols &^ (square - 1)
	if src.Rows < square || cols == 0 {
		Reference{}.Transpose(dst, src)
		return
	}
	for i := 0; i < src.Rows; i += square {
		i = min(i, src.Rows-square) // The last eight may overlap those before.
		transposeAVX2(&dst.Data[i], src.At(i), dst.Stride*f32, src.Stride*f32, cols*f32)
	}
	if cols < src.Cols {
		Reference{}.Transpose(dst.RowRange(cols, src.Cols), src.ColRange(cols, src.Cols))
	}
}

func (*x86) Pair(words, low, high []float32) {
	n := len(words) &^ 7
	pairAVX2(words[:n], low[:n], high[:n])
	Reference{}.Pair(words[n:], low[n:], high[n:])
}

// Large weights, and so their left operands, are a whole number of the 32 elements that these two take at once.

func (*x86) Extent(x []float32) (largest, squares float32) { return extentAVX2(x) }

func (*x86) Quantize(words, x []float32, factor float32) { quantizeAVX2(words[:len(x)/4], x, factor) }

// padded runs an elementwise routine on whole vectors. The reference would round the rest differently, and those
// elements could be any row's.
func (s *x86) padded(run func(y, factor, x []float32), y, factor, x []float32) {
	n := s.whole(len(x))
	run(y[:n], factor[:n], x[:n])
	if n < len(x) {
		tails := make([]float32, 2*s.lanes)
		copy(tails, factor[n:])
		copy(tails[s.lanes:], x[n:])
		run(tails[:s.lanes], tails[:s.lanes], tails[s.lanes:])
		copy(y[n:], tails)
	}
}

func (s *x86) GELU(y, x []float32) { s.padded(s.geluAsm, y, x, x) }

func (s *x86) GELUBackward(dy, x []float32) { s.padded(s.geluBackwardAsm, dy, dy, x) }

func (s *x86) Multiply(y, x []float32) {
	n := s.whole(len(y))
	s.multiplyAsm(y[:n], x[:n])
	s.narrower.Multiply(y[n:], x[n:])
}

func (s *x86) Rotate(x, cosines, sines []float32, direction float32) {
	if s.whole(len(cosines)) != len(cosines) {
		s.narrower.Rotate(x, cosines, sines, direction)
		return
	}
	s.rotateAsm(x, cosines, sines, direction)
}

func (*x86) Dropout(y, x []float32, first uint32, mask Mask) {
	n := len(x) &^ 7
	dropoutAVX2(y[:n], x[:n], mask.Seed+first, mask.Threshold, mask.Scale)
	if n < len(x) {
		Reference{}.Dropout(y[n:], x[n:], first+uint32(n), mask)
	}
}

func (s *x86) AddNorm(y, x, residual, gain, bias []float32, epsilon float32) {
	if s.whole(len(x)) != len(x) {
		s.narrower.AddNorm(y, x, residual, gain, bias, epsilon)
		return
	}
	s.addNormAsm(y, x, residual, gain, bias, 1/float32(len(x)), epsilon)
}

func (s *x86) SoftmaxColumns(x Matrix, scale float32) { s.softmaxAsm(x.Data, nil, x.Cols*f32, scale) }

func (s *x86) SoftmaxColumnsBackward(dp, p Matrix, scale float32) {
	s.softmaxBackwardAsm(dp.Data, p.Data, p.Cols*f32, scale)
}
