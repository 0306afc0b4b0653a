package kernels

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
)

// SelfTest runs every operation on a device, at each of its precisions, and compares the results with the Go reference's.
// One round takes a fraction of a second. Later ones have other shapes, and larger.
func SelfTest(device Device, rounds int) error {
	ref := &cpu{routines: reference{}, cores: 1, shareable: shareable}
	return Guard(func() error {
		for round := range uint64(rounds) {
			size := min(40, 10*int(round+1))
			for _, name := range slices.Sorted(maps.Keys(operations)) {
				want := run(ref, F32, operations[name], round, size)
				for precision, tolerance := range []float64{F32: 2e-4, BF16: 0.08, Int8: 0.2, F16: 0.01} {
					precision := Precision(precision)
					if !device.Supports(precision) || precision != F32 && !slices.Contains(narrowable, name) {
						continue
					}
					if err := compare(run(device, precision, operations[name], round, size), want, tolerance); err != nil {
						return fmt.Errorf("%s in %s: %w", name, precision, err)
					}
				}
			}
		}
		return nil
	})
}

// The operations whose results depend on the precision.
var narrowable = []string{"large linear", "self-attention", "layer"}

func run(device Device, precision Precision, operation func(*trial, int), seed uint64, size int) [][]float32 {
	t := &trial{Stream: device.NewStream(Use{Precision: precision}), device: device, precision: precision, rng: rand.New(rand.NewPCG(seed, 0))}
	defer t.Reset()
	operation(t, size)
	return t.out
}

// compare allows each element a share of its own size and of its tensor's typical one.
func compare(got, want [][]float32, tolerance float64) error {
	for n, tensor := range want {
		typical := math.Sqrt(float64(dot(tensor, tensor))/float64(len(tensor))) + 0.01
		for i, v := range tensor {
			if !(math.Abs(float64(got[n][i]-v)) <= tolerance*(typical+math.Abs(float64(v)))) {
				return fmt.Errorf("element %d of result %d is %g, and should be %g", i, n, got[n][i], v)
			}
		}
	}
	return nil
}

// A trial builds random operands on a stream, runs operations, and collects every output.
type trial struct {
	Stream
	device    Device
	precision Precision
	rng       *rand.Rand
	out       [][]float32
}

func (t *trial) random(rows, cols int) Tensor { return t.filled(t.Scratch(rows, cols)) }

func (t *trial) filled(tensor Tensor) Tensor {
	data := make([]float32, tensor.Rows*tensor.Cols)
	for i := range data {
		data[i] = float32(t.rng.NormFloat64() / 2)
	}
	t.Write(tensor, data)
	return tensor
}

func (t *trial) keep(tensors ...Tensor) {
	for _, tensor := range tensors {
		data := make([]float32, tensor.Rows*tensor.Cols)
		t.Read(data, tensor)
		t.out = append(t.out, data)
	}
}

func (t *trial) width() int { return []int{1, 3, 8, 16, 20, 24, 32, 48, 64, 100}[t.rng.IntN(10)] }

func (t *trial) sequences(most int) Sequences {
	starts := []int32{0}
	for range 1 + t.rng.IntN(most) {
		starts = append(starts, starts[len(starts)-1]+1+t.rng.Int32N(12))
	}
	return t.Sequences(starts)
}

// size is the most rows or sequences in a trial.
var operations = map[string]func(t *trial, size int){
	"linear": func(t *trial, size int) {
		n, in, out := 1+t.rng.IntN(4*size), t.width(), t.width()
		x, w, y := t.random(n, in), t.random(in, out), t.random(n, out)
		dx, dw, db := t.random(n, in), t.random(in, out), t.random(1, out)
		t.Linear(y, x, w, t.random(1, out))
		t.LinearBackward(dx, dw, db, t.random(n, out), x, w)
		t.keep(y, dx, dw, db)
	},
	"large linear": func(t *trial, size int) {
		n, in, out := 1+t.rng.IntN(size), 32*(4+t.rng.IntN(size/2)), 512
		if t.rng.IntN(2) == 0 {
			in, out = out, in
		}
		x, w, b, y, packed := t.random(n, in), t.random(in, out), t.random(1, out), t.random(n, out), t.random(n, out)
		dx, dw, db := t.random(n, in), t.random(in, out), t.random(1, out)
		t.Linear(y, x, w, b)
		t.Wait()
		t.Linear(packed, x, t.device.Pack(w, t.precision), b)
		t.LinearBackward(dx, dw, db, t.random(n, out), x, w)
		t.keep(y, packed, dx, dw, db)
	},
	"gather": func(t *trial, size int) {
		ids, table := make([]int32, 1+t.rng.IntN(size)), t.random(9, t.width())
		for i := range ids {
			ids[i] = t.rng.Int32N(9)
		}
		y := t.random(len(ids), table.Cols)
		t.Gather(y, table, ids)
		t.GatherBackward(table, t.random(y.Rows, y.Cols), ids)
		t.keep(y, table)
	},
	"gelu": func(t *trial, size int) {
		x := t.random(1+t.rng.IntN(size), t.width())
		t.Blend(x, 6, x, 0)
		y, dy := t.random(x.Rows, x.Cols), t.random(x.Rows, x.Cols)
		t.GELU(y, x)
		t.GELUBackward(dy, x)
		t.keep(y, dy)
	},
	"dropout": func(t *trial, size int) {
		x := t.random(1+t.rng.IntN(size), t.width())
		t.Dropout(x, x, Drop{0.3, t.rng.Uint32()})
		t.keep(x)
	},
	"norm": func(t *trial, size int) {
		n, d := 1+t.rng.IntN(size), 2*t.width()+8
		x, y, dy := t.random(n, d), t.random(n, d), t.random(n, d)
		norm, dnorm := Norm{t.random(1, d), t.random(1, d), 1e-12}, Norm{Gain: t.random(1, d), Bias: t.random(1, d)}
		t.AddNorm(y, x, y, norm)
		t.NormBackward(dy, dnorm, x, norm)
		t.keep(x, y, dy, dnorm.Gain, dnorm.Bias)
	},
	"self-attention": func(t *trial, size int) {
		heads, d := 1+t.rng.IntN(2), []int{8, 26, 32, 64}[t.rng.IntN(4)]
		seqs := t.Sequences([]int32{0, 1, 2 + t.rng.Int32N(16), 20 + t.rng.Int32N(int32(min(130, 12*size)))})
		n, drop := seqs.Rows(), Drop{0.2 * float32(t.rng.IntN(2)), t.rng.Uint32()}
		qkv, y, dqkv := t.random(n, 3*heads*d), t.random(n, heads*d), t.random(n, 3*heads*d)
		t.Blend(qkv, 3, qkv, 0)
		t.SelfAttention(y, qkv, heads, drop, seqs)
		t.SelfAttentionBackward(dqkv, t.random(n, heads*d), qkv, heads, drop, seqs)
		t.keep(y, dqkv)
	},
	"clip": func(t *trial, size int) {
		a, b := t.random(1, 1+t.rng.IntN(200*size)), t.random(1, t.width())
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
		const n, d = 21, 32
		w, b, norm := t.random(d, 3*d), t.random(1, 3*d), Norm{t.random(1, d), t.random(1, d), 1e-5}
		square, bias := w.View(0, d, d), b.View(0, 1, d)
		t.Blend(w, 0.4, w, 0)
		seqs, x, sum, dw, db := t.Sequences([]int32{0, 4, n}), t.random(n, d), t.Scratch(n, d), t.random(d, d), t.random(1, d)
		qkv, context, inner, dinner := t.Narrow(n, 3*d), t.Narrow(n, d), t.Narrow(n, d), t.filled(t.Narrow(n, d))
		for range 4 {
			t.Linear(qkv, t.filled(x), w, b)
			t.SelfAttention(context, qkv, 2, Drop{}, seqs)
			t.Linear(sum, context, square, bias)
			t.AddNorm(x, sum, x, norm)
			t.Linear(inner, x, square, bias)
			t.GELU(context, inner)
			t.Linear(sum, context, square, bias)
			t.Dropout(sum, sum, Drop{0.1, 7})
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
		seqs, h := t.sequences(size), min(64, t.width())
		n := seqs.Rows()
		x, w, b := t.random(n, 6*h), t.random(2*h, 3*h), t.random(2, 3*h)
		y, untaped, tape := t.random(n, 2*h), t.random(n, 2*h), t.random(n, GRUTape*h)
		dx, dw, db := t.random(n, 6*h), t.random(2*h, 3*h), t.random(2, 3*h)
		t.BiGRU(untaped, Tensor{}, x, w, b, seqs)
		t.BiGRU(y, tape, x, w, b, seqs)
		t.BiGRUBackward(dx, dw, db, t.random(n, 2*h), tape, w, seqs)
		t.keep(y, untaped, dx, dw, db)
	},
	"attend": func(t *trial, size int) {
		seqs, d, k := t.sequences(size), t.width(), t.width()
		n := seqs.Rows()
		x, keys, query := t.random(n, d), t.random(n, k), t.random(1, k)
		y, alpha := t.random(seqs.Len(), d), t.random(n, 1)
		dx, dkeys, dquery := t.random(n, d), t.random(n, k), t.random(1, k)
		t.Attend(y, alpha, x, keys, query, seqs)
		t.AttendBackward(dx, dkeys, dquery, t.random(seqs.Len(), d), alpha, x, keys, query, seqs)
		t.keep(y, alpha, dx, dkeys, dquery)
	},
	"adamw": func(t *trial, size int) {
		n := 1 + t.rng.IntN(size)
		w, m, v := t.random(1, n), t.random(1, n), t.random(1, n)
		t.Zero(v)
		for step := 1; step < 4; step++ {
			t.AdamW(w, t.random(1, n), m, v, AdamStep{step, 0.01, 0.9, 0.999, 1e-8, 0.1})
		}
		t.keep(w, m, v)
	},
}
