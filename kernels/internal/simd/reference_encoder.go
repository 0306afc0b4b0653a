package simd

import "math"

// phi is the distribution function of the standard normal.
func phi(x float32) float64 { return (1 + math.Erf(float64(x)/math.Sqrt2)) / 2 }

// GELU implements Routines.
func (Reference) GELU(y, x []float32) {
	for i, v := range x {
		y[i] = v * float32(phi(v))
	}
}

// GELUBackward implements Routines.
func (Reference) GELUBackward(dy, x []float32) {
	for i, v := range x {
		dy[i] *= float32(phi(v) + float64(v)*math.Exp(float64(-v*v/2))/(math.Sqrt2*math.SqrtPi))
	}
}

// Multiply implements Routines.
func (Reference) Multiply(y, x []float32) {
	for i := range y {
		y[i] *= x[i]
	}
}

// Rotate implements Routines.
func (Reference) Rotate(x, cosines, sines []float32, direction float32) {
	half := len(cosines)
	for head := x; len(head) > 0; head = head[2*half:] {
		for i, cos := range cosines {
			sin := direction * sines[i]
			a := head[i]
			b := head[half+i]
			head[i] = a*cos - b*sin
			head[half+i] = b*cos + a*sin
		}
	}
}

// Dropout implements Routines.
func (Reference) Dropout(y, x []float32, first uint32, mask Mask) {
	for i, v := range x {
		hash := (mask.Seed + first + uint32(i)) * 0x9e3779b1
		hash = (hash ^ hash>>15) * 0x85ebca77
		hash = (hash ^ hash>>15) * 0xc2b2ae3d
		y[i] = v * mask.Scale
		if hash>>1 < mask.Threshold {
			y[i] = 0
		}
	}
}

// AddNorm implements Routines.
func (Reference) AddNorm(y, x, residual, gain, bias []float32, epsilon float32) {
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

// SoftmaxColumns implements Routines.
func (Reference) SoftmaxColumns(x Matrix, scale float32) {
	column := make([]float32, x.Rows)
	for j := range x.Cols {
		for i := range column {
			column[i] = scale * x.Row(i)[j]
		}
		Softmax(column)
		for i, p := range column {
			x.Row(i)[j] = p
		}
	}
}

// SoftmaxColumnsBackward implements Routines.
func (Reference) SoftmaxColumnsBackward(dp, p Matrix, scale float32) {
	for j := range p.Cols {
		var mean float32
		for i := range p.Rows {
			mean += p.Row(i)[j] * dp.Row(i)[j]
		}
		for i := range p.Rows {
			dp.Row(i)[j] = scale * p.Row(i)[j] * (dp.Row(i)[j] - mean)
		}
	}
}
