package simd

import (
	"math"
	"math/rand/v2"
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

func TestTanhOverItsWholeRange(t *testing.T) {
	x := []float32{float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1)), 1e30, -1e30}
	for v := float32(-12); v < 12; v += 0.003 {
		x = append(x, v)
	}
	want := slices.Clone(x)
	Reference{}.Tanh(want)
	for _, r := range Available() {
		got := slices.Clone(x)
		r.Tanh(got)
		if !math.IsNaN(float64(got[0])) {
			t.Errorf("%s hides NaN as %g", r.Name(), got[0])
		}
		mustBeClose(t, got[1:], want[1:], 2e-6)
	}
}

func TestBlendMatchesTheReference(t *testing.T) {
	for _, r := range Available() {
		for n := range 40 {
			x := make([]float32, n)
			got := make([]float32, n)
			for i := range x {
				x[i] = float32(i)
				got[i] = float32(n - 3*i)
			}
			want := slices.Clone(got)
			r.Blend(got, 0.5, x, -2)
			Reference{}.Blend(want, 0.5, x, -2)
			mustBeClose(t, got, want, 0)
		}
	}
}

func TestCBOWMatchesTheReference(t *testing.T) {
	train := func(with Routines, dim int) []float32 {
		const vocabulary = 40
		rng := rand.New(rand.NewPCG(1, 2))
		both := make([]float32, 2*vocabulary*dim)
		for i := range both {
			both[i] = float32(rng.NormFloat64() / 4)
		}
		pass := CBOW{In: both[:vocabulary*dim], Out: both[vocabulary*dim:], Dim: dim, Rate: 0.05, Scratch: make([]float32, 2*dim)}
		for length := 2; length < 20; length++ {
			words := make([]int32, length)
			reach := make([]uint8, length)
			noise := make([]int32, length*Negatives)
			for i := range noise {
				words[i/Negatives] = rng.Int32N(vocabulary)
				reach[i/Negatives] = uint8(1 + rng.IntN(5))
				noise[i] = rng.Int32N(vocabulary)
			}
			with.CBOW(&pass, words, reach, noise)
		}
		return both
	}
	for _, r := range Available() {
		for _, dim := range []int{20, 32, 96} {
			mustBeClose(t, train(r, dim), train(Reference{}, dim), 1e-4)
		}
	}
}

// randomLogits lie between two guards, which a routine that strays beyond them would read or change.
func randomLogits(classes int) (logits, guarded []float32) {
	rng := rand.New(rand.NewPCG(uint64(classes), 1))
	guarded = slices.Repeat([]float32{1000}, classes+2)
	logits = guarded[1 : 1+classes]
	for i := range logits {
		logits[i] = float32(3*rng.NormFloat64() - 200)
	}
	return logits, guarded
}

func TestSoftmaxMatchesTheReference(t *testing.T) {
	for _, r := range Available() {
		for classes := 2; classes < 160; classes++ {
			got, gotGuarded := randomLogits(classes)
			want, wantGuarded := randomLogits(classes)
			got[classes/3] = float32(math.Inf(-1))
			want[classes/3] = float32(math.Inf(-1))
			r.Softmax(got)
			Softmax(want)
			mustBeClose(t, gotGuarded, wantGuarded, 1e-6)
		}
	}
}

func TestSoftmaxKeepsTiesAndNaN(t *testing.T) {
	for _, r := range Available() {
		x := make([]float32, 37)
		r.Softmax(x)
		if slices.Min(x) != slices.Max(x) {
			t.Errorf("%s breaks a tie: %v", r.Name(), x)
		}
		x[35] = float32(math.NaN())
		r.Softmax(x)
		if !math.IsNaN(float64(x[0])) {
			t.Errorf("%s hides NaN as %g", r.Name(), x[0])
		}
	}
}

func TestAddVarianceMatchesTheReference(t *testing.T) {
	for _, r := range Available() {
		for classes := 2; classes < 160; classes++ {
			x, _ := randomLogits(classes)
			probs, _ := randomLogits(classes)
			Softmax(probs)
			slices.Reverse(x)
			mean, sum := r.AddVariance(3, 0.5, probs, x)
			wantMean, wantSum := Reference{}.AddVariance(3, 0.5, probs, x)
			mustBeClose(t, []float32{mean, sum}, []float32{wantMean, wantSum}, 1e-5)
		}
	}
}

func TestLargestIsFoundInEveryPlace(t *testing.T) {
	for _, r := range Available() {
		for classes := 1; classes < 50; classes++ {
			for place := range classes {
				x, _ := randomLogits(classes)
				x[place] = -1
				if got := r.Largest(x); got != -1 {
					t.Fatalf("%s finds %g, with -1 in place %d of %d", r.Name(), got, place, classes)
				}
			}
		}
	}
}

func randomFloats(rng *rand.Rand, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(rng.NormFloat64())
	}
	return values
}

func mustPanic(t *testing.T, name string, do func()) {
	t.Helper()
	defer func() {
		if recover() == nil {
			t.Errorf("%s reads beyond its table", name)
		}
	}()
	do()
}

func TestSumsOfRows(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	rows := []uint32{9, 0, 3, 3, 7}
	for _, r := range Available() {
		for width := 1; width < 200; width++ {
			table := randomFloats(rng, 10*width)
			want := make([]float32, width+1)
			for _, row := range rows {
				for column := range width {
					want[column] += table[int(row)*width+column]
				}
			}
			got := append(randomFloats(rng, width), 0)
			r.SumRows(got[:width], table, rows)
			mustBeClose(t, got, want, 0)
			weights := randomFloats(rng, len(rows))
			r.CombineRows(got[:width], table, rows, weights)
			Reference{}.CombineRows(want[:width], table, rows, weights)
			mustBeClose(t, got, want, 1e-5)
			mustPanic(t, r.Name(), func() { r.SumRows(got[:width], table, []uint32{10}) })
		}
	}
}

func TestSumHeld(t *testing.T) {
	values := []float32{1000, 1, 2, 4, 8}
	index := []uint64{1<<32 | 1<<31 | 1<<5 | 1, 4<<32 | 1<<1} // rows 0, 5, 31 and 33
	for _, r := range Available() {
		for want, rows := range map[float32][]uint32{0: nil, 4: {31}, 15: {33, 0, 5, 31}, 2002: {32, 5, 6}} {
			if got := r.SumHeld(values, index, rows); got != want {
				t.Errorf("%s: rows %v have the sum %g, want %g", r.Name(), rows, got, want)
			}
		}
		mustPanic(t, r.Name(), func() { r.SumHeld(values, index, []uint32{64}) })
		mustPanic(t, r.Name(), func() { r.SumHeld(values[:4], index, []uint32{33}) })
	}
}
