package kernels

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// A trial builds random operands on a stream, runs operations, and collects every output.
type trial struct {
	Stream
	device    Device
	precision Precision
	rng       *rand.Rand
	out       []float32
}

func (t *trial) random(rows, cols int) Tensor {
	data := make([]float32, rows*cols)
	for i := range data {
		data[i] = float32(t.rng.NormFloat64() / 2)
	}
	tensor := t.Scratch(rows, cols)
	t.Write(tensor, data)
	return tensor
}

func (t *trial) keep(tensors ...Tensor) {
	for _, tensor := range tensors {
		data := make([]float32, tensor.Rows*tensor.Cols)
		t.Read(data, tensor)
		t.out = append(t.out, data...)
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
		n, in, out := 1+t.rng.IntN(size), 32*(4+t.rng.IntN(20)), 512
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
	"self-attention": func(t *trial, _ int) {
		heads, d := 1+t.rng.IntN(2), []int{8, 26, 32, 64}[t.rng.IntN(4)]
		seqs := t.Sequences([]int32{0, 1, 2 + t.rng.Int32N(16), 20 + t.rng.Int32N(110)})
		n, drop := seqs.Rows(), Drop{0.2 * float32(t.rng.IntN(2)), t.rng.Uint32()}
		qkv, y, dqkv := t.random(n, 3*heads*d), t.random(n, heads*d), t.random(n, 3*heads*d)
		t.Blend(qkv, 3, qkv, 0)
		t.SelfAttention(y, qkv, heads, drop, seqs)
		t.SelfAttentionBackward(dqkv, t.random(n, heads*d), qkv, heads, drop, seqs)
		t.keep(y, dqkv)
	},
	"clip": func(t *trial, size int) {
		a, b := t.random(1, 1+t.rng.IntN(200*size)), t.random(1, t.width())
		t.Clip(20, a, b)
		t.keep(a, b)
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

func run(device Device, operation func(*trial, int), seed uint64, size int) []float32 {
	t := &trial{Stream: device.NewStream(Use{}), device: device, rng: rand.New(rand.NewPCG(seed, 0))}
	defer t.Reset()
	operation(t, size)
	return t.out
}

func mustBeClose(t *testing.T, got, want []float32, tolerance float64) {
	t.Helper()
	for i := range want {
		if diff := math.Abs(float64(got[i] - want[i])); !(diff <= tolerance*(1+math.Abs(float64(want[i])))) {
			t.Fatalf("element %d of %d is %g, want %g", i, len(want), got[i], want[i])
		}
	}
}

func TestDevicesMatchTheReference(t *testing.T) {
	ref := &cpu{routines: reference{}, cores: 1, shareable: shareable}
	for _, device := range AllCPUs(2) {
		for name, operation := range operations {
			t.Run(device.Name()+"/"+name, func(t *testing.T) {
				for seed := range uint64(8) {
					mustBeClose(t, run(device, operation, seed, 40), run(ref, operation, seed, 40), 1e-3)
				}
			})
		}
	}
}

func TestResultsDoNotDependOnCores(t *testing.T) {
	eager := &cpu{routines: host, cores: 5, shareable: 1}
	for _, name := range []string{"linear", "large linear", "gru", "gelu", "dropout", "norm", "self-attention", "adamw"} {
		for seed := range uint64(12) {
			if !slices.Equal(run(NewCPU(1), operations[name], seed, 300), run(eager, operations[name], seed, 300)) {
				t.Errorf("%s, seed %d: one core and five differ", name, seed)
			}
		}
	}
}

func TestTanhOverItsWholeRange(t *testing.T) {
	x := []float32{float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1)), 1e30, -1e30}
	for v := float32(-12); v < 12; v += 0.003 {
		x = append(x, v)
	}
	want := slices.Clone(x)
	reference{}.tanh(want)
	for _, r := range available() {
		got := slices.Clone(x)
		r.tanh(got)
		if !math.IsNaN(float64(got[0])) {
			t.Errorf("%s hides NaN as %g", r.name(), got[0])
		}
		mustBeClose(t, got[1:], want[1:], 2e-6)
	}
}

func TestBlendMatchesTheReference(t *testing.T) {
	for _, r := range available() {
		for n := range 40 {
			x, got := make([]float32, n), make([]float32, n)
			for i := range x {
				x[i], got[i] = float32(i), float32(n-3*i)
			}
			want := slices.Clone(got)
			r.blend(got, 0.5, x, -2)
			reference{}.blend(want, 0.5, x, -2)
			mustBeClose(t, got, want, 0)
		}
	}
}

func TestCBOWMatchesTheReference(t *testing.T) {
	train := func(with routines, dim int) []float32 {
		const vocabulary = 40
		rng := rand.New(rand.NewPCG(1, 2))
		both := make([]float32, 2*vocabulary*dim)
		for i := range both {
			both[i] = float32(rng.NormFloat64() / 4)
		}
		pass := CBOW{In: both[:vocabulary*dim], Out: both[vocabulary*dim:], Dim: dim, Rate: 0.05}
		for length := range 20 {
			words, reach, noise := make([]int32, length), make([]uint8, length), make([]int32, length*Negatives)
			for i := range noise {
				words[i/Negatives], reach[i/Negatives] = rng.Int32N(vocabulary), uint8(1+rng.IntN(5))
				noise[i] = rng.Int32N(vocabulary)
			}
			pass.train(with, words, reach, noise)
		}
		return both
	}
	for _, r := range available() {
		for _, dim := range []int{20, 32, 96} {
			mustBeClose(t, train(r, dim), train(reference{}, dim), 1e-4)
		}
	}
}

func TestMisuseIsCaughtBeforeTheAssembly(t *testing.T) {
	s := NewCPU(1).NewStream(Use{})
	for name, misuse := range map[string]func(){
		"shape":          func() { s.Linear(s.Scratch(2, 8), s.Scratch(2, 8), s.Scratch(7, 8), s.Scratch(1, 8)) },
		"empty sequence": func() { s.Sequences([]int32{0, 2, 2}) },
		"row":            func() { s.Gather(s.Scratch(1, 8), s.Scratch(2, 8), []int32{2}) },
		"word": func() {
			pass := CBOW{In: make([]float32, 64), Out: make([]float32, 64), Dim: 32}
			pass.Train([]int32{0, 2}, []uint8{1, 1}, make([]int32, 2*Negatives))
		},
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			misuse()
		})
	}
}

// BenchmarkLinear has the shape of the HAN's word-level input projection.
func BenchmarkLinear(b *testing.B) {
	const rows, in, out = 384, 32, 192
	for _, device := range AllCPUs(1) {
		b.Run(device.Name(), func(b *testing.B) {
			t := &trial{Stream: device.NewStream(Use{}), rng: rand.New(rand.NewPCG(1, 0))}
			y, x, w, bias := t.random(rows, out), t.random(rows, in), t.random(in, out), t.random(1, out)
			for b.Loop() {
				t.Linear(y, x, w, bias)
			}
			b.ReportMetric(2*rows*in*out*float64(b.N)/b.Elapsed().Seconds()/1e9, "GFLOP/s")
		})
	}
}

// BenchmarkLargeLinear has the shape of a small BERT's feed-forward layer.
func BenchmarkLargeLinear(b *testing.B) {
	const rows, in, out = 384, 384, 1536
	device := NewCPU(1)
	for precision, name := range Precisions {
		b.Run(name, func(b *testing.B) {
			t := &trial{Stream: device.NewStream(Use{}), rng: rand.New(rand.NewPCG(1, 0))}
			y, x, w, bias := t.random(rows, out), t.random(rows, in), device.Pack(t.random(in, out), Precision(precision)), t.random(1, out)
			for b.Loop() {
				t.Linear(y, x, w, bias)
			}
			b.ReportMetric(2*rows*in*out*float64(b.N)/b.Elapsed().Seconds()/1e9, "GOP/s")
		})
	}
}
