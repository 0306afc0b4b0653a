package selftest

import (
	"math/rand/v2"

	"labeltide/kernels"
)

// A trial builds random operands on a stream, runs operations, and collects every output.
type trial struct {
	kernels.Stream
	device    kernels.Device
	precision kernels.Precision
	rng       *rand.Rand
	out       [][]float32
}

func (t *trial) random(rows, cols int) kernels.Tensor { return t.filled(t.Scratch(rows, cols)) }

func (t *trial) filled(tensor kernels.Tensor) kernels.Tensor {
	data := make([]float32, tensor.Rows*tensor.Cols)
	for i := range data {
		data[i] = float32(t.rng.NormFloat64() / 2)
	}
	t.Write(tensor, data)
	return tensor
}

// product sets y to the result of a Linear, whose bias a device may leave to the next operation.
func (t *trial) product(y kernels.Tensor) kernels.Tensor {
	const inner = 8
	t.Linear(y, t.random(y.Rows, inner), t.random(inner, y.Cols), t.random(1, y.Cols))
	return y
}

func (t *trial) keep(tensors ...kernels.Tensor) {
	for _, tensor := range tensors {
		data := make([]float32, tensor.Rows*tensor.Cols)
		t.Read(data, tensor)
		t.out = append(t.out, data)
	}
}

func (t *trial) width() int { return []int{1, 3, 8, 16, 20, 24, 32, 48, 64, 100}[t.rng.IntN(10)] }

func (t *trial) sequences(most int) kernels.Sequences {
	starts := []int32{0}
	for range 1 + t.rng.IntN(most) {
		starts = append(starts, starts[len(starts)-1]+1+t.rng.Int32N(12))
	}
	return t.Sequences(starts)
}

// operations are the trials, by name. size is the most rows or sequences in a trial.
var operations = map[string]func(t *trial, size int){
	"linear": func(t *trial, size int) {
		n := 1 + t.rng.IntN(4*size)
		in := t.width()
		out := t.width()
		x := t.random(n, in)
		w := t.random(in, out)
		y := t.random(n, out)
		dx := t.random(n, in)
		dw := t.random(in, out)
		db := t.random(1, out)
		t.Linear(y, x, w, t.random(1, out))
		t.LinearBackward(dx, dw, db, t.random(n, out), x, w)
		t.keep(y, dx, dw, db)
	},
	"large linear": func(t *trial, size int) {
		n := 1 + t.rng.IntN(size)
		in := 32 * (4 + t.rng.IntN(size/2))
		out := 512
		if t.rng.IntN(2) == 0 {
			in, out = out, in
		}
		x := t.random(n, in)
		w := t.random(in, out)
		b := t.random(1, out)
		y := t.random(n, out)
		packed := t.random(n, out)
		dx := t.random(n, in)
		dw := t.random(in, out)
		db := t.random(1, out)
		t.Linear(y, x, w, b)
		t.Wait()
		t.Linear(packed, x, t.device.Pack(w, t.precision), b)
		t.LinearBackward(dx, dw, db, t.random(n, out), x, w)
		t.keep(y, packed, dx, dw, db)
	},
	"gather": func(t *trial, size int) {
		ids := make([]int32, 1+t.rng.IntN(size))
		table := t.random(9, t.width())
		for i := range ids {
			ids[i] = t.rng.Int32N(9)
		}
		y := t.random(len(ids), table.Cols)
		t.Gather(y, table, ids)
		t.GatherBackward(table, t.random(y.Rows, y.Cols), ids)
		t.keep(y, table)
	},
	"narrow gather": func(t *trial, size int) {
		ids := make([]int32, 1+t.rng.IntN(size))
		for i := range ids {
			ids[i] = t.rng.Int32N(9)
		}
		for _, d := range []int{8 * t.width(), 1 + 2*t.width()} {
			y := t.Narrow(len(ids), d)
			t.Gather(y, t.random(9, d), ids)
			t.AddGathered(y, t.random(9, d), ids)
			t.keep(y)
		}
	},
	"mean": func(t *trial, size int) {
		seqs := t.sequences(size)
		d := t.width()
		y := t.random(seqs.Len(), d)
		dx := t.random(seqs.Rows(), d)
		t.Mean(y, t.filled(t.Narrow(seqs.Rows(), d)), seqs)
		t.MeanBackward(dx, t.random(seqs.Len(), d), seqs)
		t.keep(y, dx)
	},
	"gelu": func(t *trial, size int) {
		x := t.random(1+t.rng.IntN(size), t.width())
		t.Blend(x, 6, x, 0)
		y := t.random(x.Rows, x.Cols)
		dy := t.random(x.Rows, x.Cols)
		t.GELU(y, x)
		t.GELUBackward(dy, x)
		t.keep(y, dy)
	},
	"dropout": func(t *trial, size int) {
		x := t.random(1+t.rng.IntN(size), t.width())
		t.Dropout(x, x, kernels.Drop{Rate: 0.3, Seed: t.rng.Uint32()})
		t.keep(x)
	},
	"norm": func(t *trial, size int) {
		n := 1 + t.rng.IntN(size)
		d := 2*t.width() + 8
		x := t.random(n, d)
		y := t.random(n, d)
		dy := t.random(n, d)
		norm := kernels.Norm{Gain: t.random(1, d), Bias: t.random(1, d), Epsilon: 1e-12}
		dnorm := kernels.Norm{Gain: t.random(1, d), Bias: t.random(1, d)}
		t.AddNorm(y, x, y, norm)
		t.NormBackward(dy, dnorm, x, norm)
		t.keep(x, y, dy, dnorm.Gain, dnorm.Bias)
	},
	// A GPU has kernels of their own for tensors that are Narrow and aligned.
	"narrow gelu": func(t *trial, size int) {
		n := 1 + t.rng.IntN(size)
		d := 8 * t.width()
		x := t.product(t.Narrow(n, d))
		y := t.Narrow(n, d)
		dy := t.filled(t.Narrow(n, d))
		gated := t.Narrow(n, d)
		t.GELU(y, x)
		t.GELUBackward(dy, x)
		t.GatedGELU(gated, t.product(t.Narrow(n, 2*d)))
		t.GELU(x, x)
		t.keep(x, y, dy, gated)
	},
	"narrow norm": func(t *trial, size int) {
		n := 1 + t.rng.IntN(size)
		d := 776 // The first round must reach the kernels for aligned rows.
		if size > 10 {
			d = []int{26, 64, 384, 1024, 1032}[t.rng.IntN(5)]
		}
		norm := kernels.Norm{Gain: t.random(1, d), Bias: t.random(1, d), Epsilon: 1e-5}
		sum := t.product(t.Scratch(n, d))
		wide := t.random(n, d)
		narrow := t.Narrow(n, d)
		top := t.Scratch(n, d)
		first := t.Scratch(1, d)
		t.AddNorm(narrow, sum, wide, norm)
		t.keep(sum, narrow)
		t.AddNorm(wide, sum, wide, norm)
		t.AddNorm(narrow, t.product(t.Narrow(n, d)), wide, norm)
		t.AddNorm(narrow, t.product(t.Narrow(n, d)), narrow, norm)
		t.AddNorm(top, t.product(t.Narrow(n, d)), narrow, norm)
		t.Gather(first, narrow, []int32{0})
		t.keep(sum, wide, narrow, top, first)
	},
	"narrow norm backward": func(t *trial, size int) {
		n := 1 + t.rng.IntN(size)
		for _, d := range []int{26, 8 * (1 + t.rng.IntN(128))} {
			norm := kernels.Norm{Gain: t.random(1, d), Bias: t.random(1, d), Epsilon: 1e-12}
			dnorm := kernels.Norm{Gain: t.random(1, d), Bias: t.random(1, d)}
			drop := kernels.Drop{Rate: 0.2, Seed: t.rng.Uint32()}
			sum := t.product(t.Narrow(n, d))
			y := t.filled(t.Narrow(n, d))
			dy := t.random(n, d)
			t.DropAddNorm(y, sum, y, norm, drop)
			t.keep(y, sum)
			t.NormBackward(dy, dnorm, sum, norm)
			t.Dropout(sum, dy, drop)
			t.keep(dy, sum, dnorm.Gain, dnorm.Bias)
		}
	},
	// A GPU narrows weights once for a pass, and puts off writing zeros.
	"trained weights": func(t *trial, size int) {
		n := 1 + t.rng.IntN(size)
		d := 8
		if size > 10 {
			d = t.width()
		}
		all := t.device.NewTensor(2, d*d)
		w := all.View(d*d, d, d)
		x := t.random(n, d)
		y := t.random(n, d)
		for range 2 {
			t.filled(all)
			t.Linear(y, x, w, t.random(1, d))
			t.keep(y)
			t.Zero(y)
			t.LinearBackward(y, t.random(d, d), t.random(1, d), x, x, w)
			t.keep(y)
			t.Zero(y)
			t.keep(y)
		}
	},
	"tall sums": func(t *trial, size int) {
		n := 257 + t.rng.IntN(10*size)
		d := 8 * (33 + t.rng.IntN(size))
		x := t.random(n, 1)
		w := t.random(1, d)
		dw := t.random(1, d)
		db := t.random(1, d)
		// With two, the sums that an earlier run has left in memory cannot pass for this one's.
		for _, dy := range []kernels.Tensor{t.filled(t.Narrow(n, d)), t.filled(t.Narrow(n, d))} {
			t.LinearBackward(kernels.Tensor{}, dw, db, dy, x, w)
		}
		t.keep(db)
	},
	"self-attention": func(t *trial, size int) {
		heads := 1 + t.rng.IntN(2)
		d := []int{8, 26, 32, 64}[t.rng.IntN(4)]
		seqs := t.Sequences([]int32{0, 1, 2 + t.rng.Int32N(16), 20 + t.rng.Int32N(int32(min(130, 12*size)))})
		n := seqs.Rows()
		drop := kernels.Drop{Rate: 0.2 * float32(t.rng.IntN(2)), Seed: t.rng.Uint32()}
		qkv := t.random(n, 3*heads*d)
		y := t.random(n, heads*d)
		dqkv := t.random(n, 3*heads*d)
		t.Blend(qkv, 3, qkv, 0)
		how := kernels.Attention{Heads: heads, Drop: drop}
		t.SelfAttention(y, qkv, how, seqs)
		t.SelfAttentionBackward(dqkv, kernels.Tensor{}, t.random(n, heads*d), qkv, how, seqs)
		t.keep(y, dqkv)
	},
	"narrow attention": func(t *trial, size int) {
		const heads = 2
		seqs := t.Sequences([]int32{0, 3, 70 + t.rng.Int32N(int32(4*size))})
		n := seqs.Rows()
		for _, width := range []int{32, 64} { // Each has its own kernels.
			d := width - 8*t.rng.IntN(2)
			qkv := t.product(t.Narrow(n, 3*heads*d))
			y := t.Narrow(n, heads*d)
			dqkv := t.Narrow(n, 3*heads*d)
			how := kernels.Attention{Heads: heads, Drop: kernels.Drop{Rate: 0.2 * float32(t.rng.IntN(2)), Seed: t.rng.Uint32()}}
			t.SelfAttention(y, qkv, how, seqs)
			t.SelfAttentionBackward(dqkv, kernels.Tensor{}, t.random(n, heads*d), qkv, how, seqs)
			t.keep(y, dqkv)
		}
	},
	"attention by distance": func(t *trial, size int) {
		const heads, d = 2, 8
		seqs := t.Sequences([]int32{0, 3, 20 + t.rng.Int32N(int32(min(130, 12*size)))})
		n := seqs.Rows()
		qkv := t.random(n, 3*heads*d)
		y := t.random(n, heads*d)
		dqkv := t.random(n, 3*heads*d)
		bias := t.random(3+2*t.rng.IntN(20), heads)
		dbias := t.random(bias.Rows, heads)
		t.Blend(qkv, 3, qkv, 0)
		for _, window := range []int{0, 1 + t.rng.IntN(16)} {
			how := kernels.Attention{Heads: heads, Drop: kernels.Drop{Rate: 0.2, Seed: 1}, Bias: bias, Window: window}
			t.SelfAttention(y, qkv, how, seqs)
			t.SelfAttentionBackward(dqkv, dbias, t.random(n, heads*d), qkv, how, seqs)
			t.keep(y, dqkv, dbias)
		}
	},
	"rotate": func(t *trial, size int) {
		n := 1 + t.rng.IntN(size)
		d := []int{2, 16, 26, 64}[t.rng.IntN(4)]
		qkv := t.Narrow(n, 3*2*d)
		t.Linear(qkv, t.random(n, 4), t.random(4, qkv.Cols), t.random(1, qkv.Cols))
		for _, direction := range []float32{1, -1} {
			t.Rotate(qkv, t.random(n, d), direction)
			t.keep(qkv)
		}
	},
	"gated gelu": func(t *trial, size int) {
		y := t.random(1+t.rng.IntN(size), t.width())
		x := t.Narrow(y.Rows, 2*y.Cols)
		dx := t.random(x.Rows, x.Cols)
		t.Linear(x, t.random(y.Rows, 16), t.random(16, x.Cols), t.random(1, x.Cols))
		t.GatedGELU(y, x)
		t.GatedGELUBackward(dx, t.random(y.Rows, y.Cols), x)
		t.keep(y, dx)
	},
	"relu": func(t *trial, size int) {
		x := t.random(1+t.rng.IntN(size), t.width())
		dy := t.random(x.Rows, x.Cols)
		t.ReLU(x)
		t.ReLUBackward(dy, x)
		t.keep(x, dy)
	},
	"clip": func(t *trial, size int) {
		a := t.random(1, 1+t.rng.IntN(200*size))
		b := t.random(1, t.width())
		t.Clip(1, a, b)
		t.Clip(2, a, b)
		t.keep(a, b)
	},
	"softmax": func(t *trial, size int) {
		x := t.random(1+t.rng.IntN(size), 1+t.width())
		classes := make([]int32, x.Rows)
		for i := range classes {
			classes[i] = t.rng.Int32N(int32(x.Cols))
		}
		t.Softmax(x)
		t.keep(x)
		t.CrossEntropyBackward(x, classes)
		t.keep(x)
	},
	// A device may fuse operations, keep tensors narrow, and replay what it has run before.
	"layer": func(t *trial, _ int) {
		const n = 21 // rows
		const d = 32 // columns
		w := t.random(d, 3*d)
		b := t.random(1, 3*d)
		norm := kernels.Norm{Gain: t.random(1, d), Bias: t.random(1, d), Epsilon: 1e-5}
		square := w.View(0, d, d)
		bias := b.View(0, 1, d)
		t.Blend(w, 0.4, w, 0)
		seqs := t.Sequences([]int32{0, 4, n})
		x := t.random(n, d)
		sum := t.Scratch(n, d)
		dw := t.random(d, d)
		db := t.random(1, d)
		qkv := t.Narrow(n, 3*d)
		context := t.Narrow(n, d)
		inner := t.Narrow(n, d)
		dinner := t.filled(t.Narrow(n, d))
		for range 4 {
			t.Linear(qkv, t.filled(x), w, b)
			t.SelfAttention(context, qkv, kernels.Attention{Heads: 2}, seqs)
			t.Linear(sum, context, square, bias)
			t.AddNorm(x, sum, x, norm)
			t.Linear(inner, x, square, bias)
			t.GELU(context, inner)
			t.Linear(sum, context, square, bias)
			t.Dropout(sum, sum, kernels.Drop{Rate: 0.1, Seed: 7})
			t.keep(sum)
		}
		t.LinearBackward(dinner, dw, db, sum, context, square)
		t.GELUBackward(dinner, inner)
		t.keep(dinner, dw, db, inner)
	},
	"tanh": func(t *trial, size int) {
		x := t.random(1+t.rng.IntN(size), t.width())
		dy := t.random(x.Rows, x.Cols)
		t.Tanh(x)
		t.TanhBackward(dy, x)
		t.keep(x, dy)
	},
	"gru": func(t *trial, size int) {
		seqs := t.sequences(size)
		h := min(64, t.width())
		n := seqs.Rows()
		x := t.random(n, 6*h)
		w := t.random(2*h, 3*h)
		b := t.random(2, 3*h)
		y := t.random(n, 2*h)
		untaped := t.random(n, 2*h)
		tape := t.random(n, kernels.GRUTape*h)
		dx := t.random(n, 6*h)
		dw := t.random(2*h, 3*h)
		db := t.random(2, 3*h)
		t.BiGRU(untaped, kernels.Tensor{}, x, w, b, seqs)
		t.BiGRU(y, tape, x, w, b, seqs)
		t.BiGRUBackward(dx, dw, db, t.random(n, 2*h), tape, w, seqs)
		t.keep(y, untaped, dx, dw, db)
	},
	"attend": func(t *trial, size int) {
		seqs := t.sequences(size)
		d := t.width()
		k := t.width()
		n := seqs.Rows()
		x := t.random(n, d)
		keys := t.random(n, k)
		query := t.random(1, k)
		y := t.random(seqs.Len(), d)
		alpha := t.random(n, 1)
		dx := t.random(n, d)
		dkeys := t.random(n, k)
		dquery := t.random(1, k)
		t.Attend(y, alpha, x, keys, query, seqs)
		t.AttendBackward(dx, dkeys, dquery, t.random(seqs.Len(), d), alpha, x, keys, query, seqs)
		t.keep(y, alpha, dx, dkeys, dquery)
	},
	"adamw": func(t *trial, size int) {
		n := 1 + t.rng.IntN(size)
		w := t.random(1, n)
		m := t.random(1, n)
		v := t.random(1, n)
		t.Zero(v)
		for step := 1; step < 4; step++ {
			t.AdamW(w, t.random(1, n), m, v, kernels.AdamStep{Number: step, Rate: 0.01, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8, Decay: 0.1})
		}
		t.keep(w, m, v)
	},
}
