package kernels

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func mustBeClose(t *testing.T, got, want []float32, tolerance float64) {
	t.Helper()
	for i := range want {
		if diff := math.Abs(float64(got[i] - want[i])); !(diff <= tolerance*(1+math.Abs(float64(want[i])))) {
			t.Fatalf("element %d of %d is %g, want %g", i, len(want), got[i], want[i])
		}
	}
}

func TestResultsDoNotDependOnCores(t *testing.T) {
	eager := &cpu{routines: host, cores: 5, shareable: 1}
	for _, name := range []string{"linear", "large linear", "gru", "gelu", "dropout", "norm", "self-attention", "adamw"} {
		for seed := range uint64(12) {
			if precision := Precision(seed % 3); !reflect.DeepEqual(run(NewCPU(1), precision, operations[name], seed, 60), run(eager, precision, operations[name], seed, 60)) {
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
	for precision, name := range Precisions[:F16] {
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
