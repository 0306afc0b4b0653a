package simd

import (
	"math"
	"math/bits"
)

// Reference is the routines in plain Go, written like their formulas.
type Reference struct{}

// Name implements Routines.
func (Reference) Name() string { return "go" }

// Product implements Routines.
func (Reference) Product(c, init, a, b Matrix) {
	for i := range c.Rows {
		out := c.Row(i)
		if init.Data == nil {
			clear(out)
		} else {
			copy(out, init.Row(i))
		}
		for k := range a.Cols {
			addScaled(out, a.Data[i*a.Stride+k*a.Step], b.Row(k))
		}
	}
}

// Dot implements Routines.
func (Reference) Dot(a, b []float32) float32 { return dot(a, b) }

// Blend implements Routines.
func (Reference) Blend(y []float32, keep float32, x []float32, scale float32) {
	for i, v := range x {
		y[i] = keep*y[i] + scale*v
	}
}

// Tanh implements Routines.
func (Reference) Tanh(x []float32) {
	for i, v := range x {
		x[i] = tanh(v)
	}
}

// TanhBackward implements Routines.
func (Reference) TanhBackward(dy, y []float32) {
	for i, v := range y {
		dy[i] *= 1 - v*v
	}
}

// Gates implements Routines.
func (Reference) Gates(h, hw, y, tape, x Matrix, rows []int32) {
	size := h.Cols
	for i, row := range rows {
		state := h.Row(i)
		rec := hw.Row(i)
		in := x.Row(int(row))
		for j, before := range state {
			reset := sigmoid(in[j] + rec[j])
			update := sigmoid(in[size+j] + rec[size+j])
			candidate := tanh(in[2*size+j] + reset*rec[2*size+j])
			state[j] = candidate + update*(before-candidate)
			if tape.Data != nil {
				for slot, v := range [TapeSlots]float32{reset, update, candidate, rec[2*size+j], before} {
					tape.Row(int(row))[slot*size+j] = v
				}
			}
		}
		copy(y.Row(int(row)), state)
	}
}

// GatesBackward implements Routines.
func (Reference) GatesBackward(dh, dhw, dx, dy, tape Matrix, rows []int32) {
	size := dh.Cols
	for i, row := range rows {
		dstate := dh.Row(i)
		drec := dhw.Row(i)
		din := dx.Row(int(row))
		t := tape.Row(int(row))
		for j, dout := range dy.Row(int(row)) {
			reset := t[j]
			update := t[size+j]
			candidate := t[2*size+j]
			rec := t[3*size+j]
			before := t[4*size+j]
			d := dstate[j] + dout
			dcandidate := d * (1 - update) * (1 - candidate*candidate)
			dupdate := d * (1 - update) * update * (before - candidate)
			dreset := dcandidate * reset * (1 - reset) * rec
			din[j] = dreset
			din[size+j] = dupdate
			din[2*size+j] = dcandidate
			drec[j] = dreset
			drec[size+j] = dupdate
			drec[2*size+j] = dcandidate * reset
			dstate[j] = d * update
		}
		copy(t, drec)
	}
}

// AdamW implements Routines.
func (Reference) AdamW(w, dw, m, v []float32, c *AdamFactors) {
	for i, g := range dw {
		g += c.Floor
		m[i] = c.Beta1*m[i] + c.Rest1*g
		v[i] = c.Beta2*v[i] + c.Rest2*g*g
		w[i] = c.Keep*w[i] - c.Rate*m[i]/(float32(math.Sqrt(float64(v[i])))+c.Epsilon)
	}
}

// CBOW implements Routines.
func (Reference) CBOW(pass *CBOW, words []int32, reach []uint8, noise []int32) {
	dim := pass.Dim
	mean := pass.Scratch[:dim]
	step := pass.Scratch[dim : 2*dim]
	vector := func(table []float32, word int32) []float32 { return table[int(word)*dim:][:dim] }
	for i, word := range words {
		from := max(0, i-int(reach[i]))
		to := min(len(words), i+int(reach[i])+1)
		clear(pass.Scratch)
		for j := from; j < to; j++ {
			if j != i {
				addScaled(mean, 1/float32(to-from-1), vector(pass.In, words[j]))
			}
		}

		targets := [1 + Negatives]int32{word}
		gain := [1 + Negatives]float32{1}
		copy(targets[1:], noise[i*Negatives:])
		for t, target := range targets {
			gain[t] = pass.Rate * (gain[t] - sigmoid(dot(mean, vector(pass.Out, target))))
		}
		for t, target := range targets {
			addScaled(step, gain[t], vector(pass.Out, target))
			addScaled(vector(pass.Out, target), gain[t], mean)
		}

		for j := from; j < to; j++ {
			if j != i {
				addScaled(vector(pass.In, words[j]), 1, step)
			}
		}
	}
}

func tanh(x float32) float32 { return float32(math.Tanh(float64(x))) }

func sigmoid(x float32) float32 { return float32(1 / (1 + math.Exp(float64(-x)))) }

func dot(a, b []float32) (sum float32) {
	b = b[:len(a)]
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

func addScaled(y []float32, scale float32, x []float32) {
	x = x[:len(y)]
	for i := range y {
		y[i] += scale * x[i]
	}
}

// AddVariance implements Routines.
func (r Reference) AddVariance(sum, weight float32, probs, x []float32) (mean, newSum float32) {
	mean = r.Dot(probs, x)
	for class, prob := range probs {
		deviation := x[class] - mean
		sum += weight * prob * deviation * deviation
	}
	return mean, sum
}

// Largest implements Routines.
func (Reference) Largest(x []float32) float32 {
	largest := x[0]
	for _, v := range x[1:] {
		if v > largest {
			largest = v
		}
	}
	return largest
}

// SumRows implements Routines.
func (r Reference) SumRows(sums, table []float32, rows []uint32) {
	switch len(sums) { // The narrowest tables are summed in registers.
	case 3:
		var a, b, c float32
		for _, row := range rows {
			values := (*[3]float32)(table[3*int(row):])
			a += values[0]
			b += values[1]
			c += values[2]
		}
		copy(sums, []float32{a, b, c})
	case 4:
		var a, b, c, d float32
		for _, row := range rows {
			values := (*[4]float32)(table[4*int(row):])
			a += values[0]
			b += values[1]
			c += values[2]
			d += values[3]
		}
		copy(sums, []float32{a, b, c, d})
	default:
		blendRows(r, sums, table, rows)
	}
}

func blendRows(with Routines, sums, table []float32, rows []uint32) {
	clear(sums)
	for _, row := range rows {
		with.Blend(sums, 1, table[int(row)*len(sums):][:len(sums)], 1)
	}
}

// CombineRows implements Routines.
func (r Reference) CombineRows(sums, table []float32, rows []uint32, weights []float32) {
	clear(sums)
	for i, row := range rows {
		r.Blend(sums, 1, table[int(row)*len(sums):][:len(sums)], weights[i])
	}
}

// SumHeld implements Routines.
func (Reference) SumHeld(values []float32, index []uint64, rows []uint32) float32 {
	var sum, other float32
	for _, row := range rows {
		word := index[row/32]
		through := uint32(word) << (31 - row%32) // The row's own bit is the highest.
		place := through >> 31 * (uint32(word>>32) + uint32(bits.OnesCount32(through)) - 1)
		sum, other = other, sum+values[place]
	}
	return sum + other
}

// Softmax implements Routines.
func (Reference) Softmax(x []float32) { Softmax(x) }

// Softmax turns logits in host memory into probabilities, in place.
func Softmax(x []float32) {
	top := Reference{}.Largest(x)
	sum := float32(0)
	for i, v := range x {
		x[i] = 1
		if v != top {
			x[i] = float32(math.Exp(float64(v - top)))
		}
		sum += x[i]
	}
	for i := range x {
		x[i] /= sum
	}
}
