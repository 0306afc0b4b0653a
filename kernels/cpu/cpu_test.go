package cpu_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/kernels/internal/simd"
	"labeltide/kernels/selftest"
)

func TestResultsDoNotDependOnCores(t *testing.T) {
	for _, name := range []string{"linear", "large linear", "gru", "gelu", "dropout", "norm", "self-attention", "adamw"} {
		for seed := range uint64(12) {
			precision := kernels.Precision(seed % 3)
			alone := selftest.Results(cpu.New(1), precision, name, seed, 60)
			shared := selftest.Results(cpu.Eager(5), precision, name, seed, 60)
			if !reflect.DeepEqual(alone, shared) {
				t.Errorf("%s, seed %d: one core and five differ", name, seed)
			}
		}
	}
}

func TestMisuseIsCaughtBeforeTheAssembly(t *testing.T) {
	s := cpu.New(1).NewStream(kernels.Use{})
	for name, misuse := range map[string]func(){
		"shape":          func() { s.Linear(s.Scratch(2, 8), s.Scratch(2, 8), s.Scratch(7, 8), s.Scratch(1, 8)) },
		"empty sequence": func() { s.Sequences([]int32{0, 2, 2}) },
		"row":            func() { s.Gather(s.Scratch(1, 8), s.Scratch(2, 8), []int32{2}) },
		"view of packed weights": func() {
			packed := cpu.New(1).Pack(s.Scratch(256, 256), kernels.F32)
			s.Linear(s.Scratch(1, 32), s.Scratch(1, 256), packed.View(0, 256, 32), s.Scratch(1, 32))
		},
		"word": func() {
			pass := kernels.CBOW{In: make([]float32, 64), Out: make([]float32, 64), Dim: 32}
			pass.Train([]int32{0, 2}, []uint8{1, 1}, make([]int32, 2*kernels.Negatives))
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
	for _, device := range cpu.All(1) {
		b.Run(device.Name(), func(b *testing.B) {
			s := device.NewStream(kernels.Use{})
			y := random(s, rows, out)
			x := random(s, rows, in)
			w := random(s, in, out)
			bias := random(s, 1, out)
			for b.Loop() {
				s.Linear(y, x, w, bias)
			}
			b.ReportMetric(2*rows*in*out*float64(b.N)/b.Elapsed().Seconds()/1e9, "GFLOP/s")
		})
	}
}

// BenchmarkLargeLinear has the shape of a small BERT's feed-forward layer.
func BenchmarkLargeLinear(b *testing.B) {
	const rows, in, out = 384, 384, 1536
	device := cpu.New(1)
	for precision, name := range kernels.Precisions[:kernels.F16] {
		b.Run(name, func(b *testing.B) {
			s := device.NewStream(kernels.Use{})
			y := random(s, rows, out)
			x := random(s, rows, in)
			w := device.Pack(random(s, in, out), kernels.Precision(precision))
			bias := random(s, 1, out)
			for b.Loop() {
				s.Linear(y, x, w, bias)
			}
			b.ReportMetric(2*rows*in*out*float64(b.N)/b.Elapsed().Seconds()/1e9, "GOP/s")
		})
	}
}

// Operands of one sign and size are the worst case for sums in 16 bits.
func TestInt8NeverOverflows(t *testing.T) {
	const rows, in, out = 7, 2176, 32
	patterns := []func(k int) float32{
		func(int) float32 { return 1 }, func(int) float32 { return -1 },
		func(k int) float32 { return float32(k % 4 / 2) }, func(k int) float32 { return float32(1 - k%2*2) },
		func(k int) float32 { return float32(max(0, 2-k%simd.RunBytes)) }, func(int) float32 { return 0 },
	}
	x := make([]float32, rows*in)
	w := make([]float32, in*out)
	want := make([]float32, rows*out)
	for k := range in {
		for i := range rows {
			for j := range out {
				x[i*in+k] = patterns[i%len(patterns)](k)
				w[k*out+j] = patterns[j%len(patterns)](k)
				want[i*out+j] += x[i*in+k] * w[k*out+j]
			}
		}
	}
	for _, device := range cpu.All(1) {
		s := device.NewStream(kernels.Use{})
		got := make([]float32, rows*out)
		xs := device.NewTensor(rows, in)
		ws := device.NewTensor(in, out)
		y := device.NewTensor(rows, out)
		s.Write(xs, x)
		s.Write(ws, w)
		s.Linear(y, xs, device.Pack(ws, kernels.Int8), device.NewTensor(1, out))
		s.Read(got, y)
		for i := range want {
			if !(math.Abs(float64(got[i]-want[i])) <= 0.05*math.Abs(float64(want[i]))+1) {
				t.Fatalf("%s: element %d is %g, want %g", device.Name(), i, got[i], want[i])
			}
		}
	}
}

func TestDropoutKeepsTheMeanAndIsIndependent(t *testing.T) {
	const n, rate = 200_000, 0.1
	mask := func(seed uint32) []float32 {
		x := slices.Repeat([]float32{1}, n)
		s := cpu.New(1).NewStream(kernels.Use{})
		tensor := s.Scratch(1, n)
		s.Write(tensor, x)
		s.Dropout(tensor, tensor, kernels.Drop{Rate: rate, Seed: seed})
		s.Read(x, tensor)
		return x
	}
	a := mask(1)
	for name, other := range map[string][]float32{
		"ones": slices.Repeat([]float32{1}, n), "another seed": mask(rand.New(rand.NewPCG(1, 1)).Uint32()),
		"the next element": mask(2), "the next row": mask(1 + 384), "the next head": mask(1 + cpu.AttentionIndex(0, 1, 12)),
	} {
		if mean := kernels.Dot(a, other) / n; mean < 0.995 || mean > 1.005 {
			t.Errorf("times %s, the mean is %g", name, mean)
		}
	}
}

func random(s kernels.Stream, rows, cols int) kernels.Tensor {
	rng := rand.New(rand.NewPCG(uint64(rows), uint64(cols)))
	data := make([]float32, rows*cols)
	for i := range data {
		data[i] = float32(rng.NormFloat64() / 2)
	}
	tensor := s.Scratch(rows, cols)
	s.Write(tensor, data)
	return tensor
}
