package kernels

import "math"

// routines are the inner loops of the CPU device. The reference defines them, and assembly is tested against it.
type routines interface {
	name() string
	// product computes c = init + a·b. An init without data counts as zeros.
	product(c, init, a, b matrix)
	dot(a, b []float32) float32
	// blend computes y = keep·y + scale·x.
	blend(y []float32, keep float32, x []float32, scale float32)
	tanh(x []float32)
	tanhBackward(dy, y []float32)
	// gates takes one GRU step for each sequence i, whose current position is rows[i] of y, tape and x.
	// It updates the state h[i], given hw[i] = h[i]·w + b, which it destroys.
	gates(h, hw, y, tape, x matrix, rows []int32)
	// gatesBackward undoes that step. dh[i] comes in as the gradient from later steps, and leaves as the part that
	// bypasses the gates. The rest goes through dhw[i], a copy of which replaces the start of the tape's row.
	gatesBackward(dh, dhw, dx, dy, tape matrix, rows []int32)
	adamW(w, dw, m, v []float32, c *adamFactors)
	cbow(pass *CBOW, words []int32, reach []uint8, noise []int32)
	packedRoutines
	encoderRoutines
}

// A direction's tape holds, for each row: the reset and update gates, the candidate, the candidate's recurrent
// term, and the state before the step.
const tapeSlots = 5

// adamFactors is an AdamStep with the bias corrections folded in. The assembly relies on the order of its fields.
type adamFactors struct {
	beta1, rest1, beta2, rest2 float32
	keep, rate, epsilon        float32
	// floor is added to each gradient. It keeps the moments of unused weights from decaying into subnormal
	// numbers, which are a hundred times slower on some processors.
	floor float32
}

type reference struct{}

func (reference) name() string { return "go" }

func (reference) product(c, init, a, b matrix) {
	for i := range c.rows {
		out := c.row(i)
		if init.data == nil {
			clear(out)
		} else {
			copy(out, init.row(i))
		}
		for k := range a.cols {
			addScaled(out, a.data[i*a.stride+k*a.step], b.row(k))
		}
	}
}

func (reference) dot(a, b []float32) float32 { return dot(a, b) }

func (reference) blend(y []float32, keep float32, x []float32, scale float32) {
	for i, v := range x {
		y[i] = keep*y[i] + scale*v
	}
}

func (reference) tanh(x []float32) {
	for i, v := range x {
		x[i] = tanh(v)
	}
}

func (reference) tanhBackward(dy, y []float32) {
	for i, v := range y {
		dy[i] *= 1 - v*v
	}
}

func (reference) gates(h, hw, y, tape, x matrix, rows []int32) {
	size := h.cols
	for i, row := range rows {
		state, rec, in := h.row(i), hw.row(i), x.row(int(row))
		for j, before := range state {
			reset := sigmoid(in[j] + rec[j])
			update := sigmoid(in[size+j] + rec[size+j])
			candidate := tanh(in[2*size+j] + reset*rec[2*size+j])
			state[j] = candidate + update*(before-candidate)
			if tape.data != nil {
				for slot, v := range [tapeSlots]float32{reset, update, candidate, rec[2*size+j], before} {
					tape.row(int(row))[slot*size+j] = v
				}
			}
		}
		copy(y.row(int(row)), state)
	}
}

func (reference) gatesBackward(dh, dhw, dx, dy, tape matrix, rows []int32) {
	size := dh.cols
	for i, row := range rows {
		dstate, drec, din, t := dh.row(i), dhw.row(i), dx.row(int(row)), tape.row(int(row))
		for j, dout := range dy.row(int(row)) {
			reset, update, candidate, rec, before := t[j], t[size+j], t[2*size+j], t[3*size+j], t[4*size+j]
			d := dstate[j] + dout
			dcandidate := d * (1 - update) * (1 - candidate*candidate)
			dupdate := d * (1 - update) * update * (before - candidate)
			dreset := dcandidate * reset * (1 - reset) * rec
			din[j], din[size+j], din[2*size+j] = dreset, dupdate, dcandidate
			drec[j], drec[size+j], drec[2*size+j] = dreset, dupdate, dcandidate*reset
			dstate[j] = d * update
		}
		copy(t, drec)
	}
}

func (reference) adamW(w, dw, m, v []float32, c *adamFactors) {
	for i, g := range dw {
		g += c.floor
		m[i] = c.beta1*m[i] + c.rest1*g
		v[i] = c.beta2*v[i] + c.rest2*g*g
		w[i] = c.keep*w[i] - c.rate*m[i]/(float32(math.Sqrt(float64(v[i])))+c.epsilon)
	}
}

func (reference) cbow(pass *CBOW, words []int32, reach []uint8, noise []int32) {
	dim := pass.Dim
	mean, step := pass.scratch[:dim], pass.scratch[dim:2*dim]
	vector := func(table []float32, word int32) []float32 { return table[int(word)*dim:][:dim] }
	for i, word := range words {
		from, to := max(0, i-int(reach[i])), min(len(words), i+int(reach[i])+1)
		clear(pass.scratch)
		for j := from; j < to; j++ {
			if j != i {
				addScaled(mean, 1/float32(to-from-1), vector(pass.In, words[j]))
			}
		}

		targets, gain := [1 + Negatives]int32{word}, [1 + Negatives]float32{1}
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

// Softmax turns logits in host memory into probabilities, in place.
func Softmax(x []float32) {
	top, sum := x[0], float32(0)
	for _, v := range x[1:] {
		if v > top {
			top = v
		}
	}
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
