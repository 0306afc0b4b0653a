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
