package kernels

import "math"

func (s *cpuStream) GELU(y, x Tensor) {
	ys, xs := flat(y.must(x.Rows, x.Cols)), flat(x)
	s.shareElements(len(xs), func(from, to int) { s.gelu(ys[from:to], xs[from:to]) })
}

func (s *cpuStream) GELUBackward(dy, x Tensor) {
	dys, xs := flat(dy.must(x.Rows, x.Cols)), flat(x)
	s.shareElements(len(xs), func(from, to int) { s.geluBackward(dys[from:to], xs[from:to]) })
}

func (s *cpuStream) Dropout(y, x Tensor, drop Drop) {
	ys, xs := flat(y.must(x.Rows, x.Cols)), flat(x)
	s.shareElements(len(xs), func(from, to int) { s.dropout(ys[from:to], xs[from:to], uint32(from), drop) })
}

func (n Norm) must(cols int) Norm { return Norm{n.Gain.must(1, cols), n.Bias.must(1, cols), n.Epsilon} }

func (s *cpuStream) AddNorm(y, x, residual Tensor, norm Norm) {
	ys, xs, residuals := onHost(y.must(x.Rows, x.Cols)), onHost(x), onHost(residual.must(x.Rows, x.Cols))
	gain, bias := flat(norm.must(x.Cols).Gain), flat(norm.Bias)
	s.share(x.Rows, x.Rows*x.Cols*elementWork, func(from, to int) {
		for i := from; i < to; i++ {
			s.addNorm(ys.row(i), xs.row(i), residuals.row(i), gain, bias, norm.Epsilon)
		}
	})
}

// With n the normalised x and g = gain·dy, dx is (g - mean(g) - n·mean(g·n)) over x's deviation.
func (s *cpuStream) NormBackward(dy Tensor, dnorm Norm, x Tensor, norm Norm) {
	defer s.release(s.arena.place)
	dys, xs, gain := onHost(dy.must(x.Rows, x.Cols)), onHost(x), flat(norm.must(x.Cols).Gain)
	dgain, dbias := flat(dnorm.must(x.Cols).Gain), flat(dnorm.Bias)
	n, ones, perColumn := flat(s.Scratch(1, x.Cols)), flat(s.Scratch(1, x.Cols)), 1/float32(x.Cols)
	for j := range ones {
		ones[j] = 1
	}
	for i := range x.Rows {
		g := dys.row(i)
		copy(n, xs.row(i))
		s.blend(n, 1, ones, -s.dot(n, ones)*perColumn)
		inverse := float32(1 / math.Sqrt(float64(s.dot(n, n)*perColumn+norm.Epsilon)))
		s.blend(dbias, 1, g, 1)
		for j, d := range g {
			dgain[j] += d * n[j] * inverse
			g[j] = d * gain[j]
		}
		mean, along := s.dot(g, ones)*perColumn, s.dot(g, n)*perColumn*inverse*inverse
		s.blend(g, inverse, n, -along*inverse)
		s.blend(g, 1, ones, -mean*inverse)
	}
}

type encoderRoutines interface {
	gelu(y, x []float32)
	geluBackward(dy, x []float32)
	// dropout takes the index of its first element in the mask.
	dropout(y, x []float32, first uint32, drop Drop)
	addNorm(y, x, residual, gain, bias []float32, epsilon float32)
	// softmaxColumns replaces each column by the softmax of scale times it. The matrix has no gaps, and a multiple of
	// lineWords columns.
	softmaxColumns(x matrix, scale float32)
	softmaxColumnsBackward(dp, p matrix, scale float32)
}

func phi(x float32) float64 { return (1 + math.Erf(float64(x)/math.Sqrt2)) / 2 }

func (reference) gelu(y, x []float32) {
	for i, v := range x {
		y[i] = v * float32(phi(v))
	}
}

func (reference) geluBackward(dy, x []float32) {
	for i, v := range x {
		dy[i] *= float32(phi(v) + float64(v)*math.Exp(float64(-v*v/2))/(math.Sqrt2*math.SqrtPi))
	}
}

func (reference) dropout(y, x []float32, first uint32, drop Drop) {
	threshold, scale := drop.threshold(), drop.scale()
	for i, v := range x {
		hash := (drop.Seed + first + uint32(i)) * 0x9e3779b1
		hash = (hash ^ hash>>15) * 0x85ebca77
		hash = (hash ^ hash>>15) * 0xc2b2ae3d
		if y[i] = v * scale; hash>>1 < threshold {
			y[i] = 0
		}
	}
}

func (reference) addNorm(y, x, residual, gain, bias []float32, epsilon float32) {
	var mean, variance float32
	for j := range x {
		x[j] += residual[j]
		mean += x[j]
	}
	mean /= float32(len(x))
	for _, v := range x {
		variance += (v - mean) * (v - mean)
	}
	inverse := float32(1 / math.Sqrt(float64(variance/float32(len(x))+epsilon)))
	for j, v := range x {
		y[j] = (v-mean)*inverse*gain[j] + bias[j]
	}
}

func (reference) softmaxColumns(x matrix, scale float32) {
	column := make([]float32, x.rows)
	for j := range x.cols {
		for i := range column {
			column[i] = scale * x.row(i)[j]
		}
		Softmax(column)
		for i, p := range column {
			x.row(i)[j] = p
		}
	}
}

func (reference) softmaxColumnsBackward(dp, p matrix, scale float32) {
	for j := range p.cols {
		var mean float32
		for i := range p.rows {
			mean += p.row(i)[j] * dp.row(i)[j]
		}
		for i := range p.rows {
			dp.row(i)[j] = scale * p.row(i)[j] * (dp.row(i)[j] - mean)
		}
	}
}
