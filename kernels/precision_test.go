package kernels

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// Operands of one sign and size are the worst case for sums in 16 bits.
func TestInt8NeverOverflows(t *testing.T) {
	const rows, in, out = 7, 2176, 32
	patterns := []func(k int) float32{
		func(int) float32 { return 1 }, func(int) float32 { return -1 },
		func(k int) float32 { return float32(k % 4 / 2) }, func(k int) float32 { return float32(1 - k%2*2) },
		func(k int) float32 { return float32(max(0, 2-k%runBytes)) }, func(int) float32 { return 0 },
	}
	x, w, want := make([]float32, rows*in), make([]float32, in*out), make([]float32, rows*out)
	for k := range in {
		for i := range rows {
			for j := range out {
				x[i*in+k], w[k*out+j] = patterns[i%len(patterns)](k), patterns[j%len(patterns)](k)
				want[i*out+j] += x[i*in+k] * w[k*out+j]
			}
		}
	}
	for _, device := range AllCPUs(1) {
		s, got := device.NewStream(Use{}), make([]float32, rows*out)
		xs, ws, y := device.NewTensor(rows, in), device.NewTensor(in, out), device.NewTensor(rows, out)
		s.Write(xs, x)
		s.Write(ws, w)
		s.Linear(y, xs, device.Pack(ws, Int8), device.NewTensor(1, out))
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
		host.dropout(x, x, 0, Drop{rate, seed})
		return x
	}
	a := mask(1)
	for name, other := range map[string][]float32{
		"ones": slices.Repeat([]float32{1}, n), "another seed": mask(rand.New(rand.NewPCG(1, 1)).Uint32()),
		"the next element": mask(2), "the next row": mask(1 + 384), "the next head": mask(1 + attentionIndex(0, 1, 12)),
	} {
		if mean := dot(a, other) / n; mean < 0.995 || mean > 1.005 {
			t.Errorf("times %s, the mean is %g", name, mean)
		}
	}
}
