package simd

import "math"

// IsNative implements Routines.
func (Reference) IsNative(p Precision) bool { return p == F32 }

// Tiles implements Routines.
func (r Reference) Tiles(job TileJob) {
	job.eachPanel(func(c, init Matrix, panel []float32) {
		switch job.Precision {
		case F32:
			r.Product(c, init, job.A, Dense(panel, job.A.Cols, LineWords))
		case BF16:
			productBF16(c, init, job.A, panel)
		case Int8:
			productInt8(c, init, job.A, job.Scales, panel)
		}
	})
}

// Transpose implements Routines.
func (Reference) Transpose(dst, src Matrix) {
	for i := range src.Rows {
		for j, v := range src.Row(i) {
			dst.Data[j*dst.Stride+i] = v
		}
	}
}

// Pair implements Routines.
func (Reference) Pair(words, low, high []float32) {
	round := func(x float32) uint32 {
		bits := math.Float32bits(x)
		return (bits + 0x7fff + bits>>16&1) >> 16
	}
	for i := range words {
		words[i] = math.Float32frombits(round(low[i]) | round(high[i])<<16)
	}
}

func (job *TileJob) eachPanel(do func(c, init Matrix, panel []float32)) {
	for left := 0; left < job.C.Cols; left += LineWords {
		do(job.C.ColRange(left, left+LineWords), job.Init.ColRange(left, left+LineWords), job.Block[left/LineWords*job.Panel:])
	}
}

func productBF16(c, init, a Matrix, panel []float32) {
	halves := func(word float32) (low, high float32) {
		bits := math.Float32bits(word)
		return math.Float32frombits(bits << 16), math.Float32frombits(bits &^ 0xffff)
	}
	for i := range c.Rows {
		out := c.Row(i)
		copy(out, init.Row(i))
		for k, word := range a.Row(i) {
			aLow, aHigh := halves(word)
			for j := range out {
				bLow, bHigh := halves(panel[k*LineWords+j])
				out[j] = out[j] + aHigh*bHigh + aLow*bLow
			}
		}
	}
}
