package probe

import (
	"math"
	"math/rand/v2"
	"testing"

	"labeltide/kernels"
)

const classes, dim = 3, 20

// noisy returns samples around a corner for each class, scaled and then shifted.
func noisy(n int, scale, shift float32) []Sample {
	rng := rand.New(rand.NewPCG(1, 1))
	samples := make([]Sample, n)
	for i := range samples {
		x, target := make([]float32, dim), make([]float32, classes)
		x[i%classes], target[i%classes] = 3, 1
		for j := range x {
			x[j] = scale*(x[j]+float32(rng.NormFloat64())) + shift
		}
		samples[i] = Sample{X: x, Target: target}
	}
	return samples
}

func probsOf(h *Head, x []float32) []float32 {
	z := make([]float32, classes)
	h.Logits(z, x)
	kernels.Softmax(z)
	return z
}

func meanTrueProb(h *Head, samples []Sample) (mean float64) {
	for _, s := range samples {
		mean += float64(kernels.Dot(probsOf(h, s.X), s.Target)) / float64(len(samples))
	}
	return mean
}

func TestOnePenaltySuitsVectorsOfAnySizeAndPlace(t *testing.T) {
	options := Options{Penalty: 0.3, Steps: 100}
	plain, moved := noisy(600, 1, 0), noisy(600, 0.01, 1)
	want := meanTrueProb(Fit(plain[:300], options), plain[300:])
	if got := meanTrueProb(Fit(moved[:300], options), moved[300:]); want < 0.85 || math.Abs(got-want) > 0.005 {
		t.Errorf("the true class gets %.3f, and %.3f when the vectors are moved", want, got)
	}
}

func TestItFitsSoftTargets(t *testing.T) {
	samples := noisy(90, 1, 0)
	for i := range samples {
		samples[i].Target = []float32{0.6, 0.3, 0.1}
	}
	probs := probsOf(Fit(samples, Options{Penalty: 0.01, Steps: 300}), samples[0].X)
	for class, want := range samples[0].Target {
		if math.Abs(float64(probs[class]-want)) > 0.02 {
			t.Errorf("the probabilities are %v", probs)
		}
	}
}

func TestItGoesOnFromAHeadAndHoldsToItsPrior(t *testing.T) {
	samples := noisy(90, 1, 0)
	head := Fit(samples, Options{Penalty: 0.3, Steps: 100})
	if before, after := meanTrueProb(head, samples), meanTrueProb(Fit(samples, Options{From: head}), samples); math.Abs(before-after) > 1e-4 {
		t.Errorf("without a step, the true class goes from %.4f to %.4f", before, after)
	}
	wrong := make([]float32, classes*dim)
	for class := range classes {
		wrong[class*dim+class] = -10
	}
	if got := meanTrueProb(Fit(samples, Options{Prior: wrong, Penalty: 1000, Steps: 100}), samples); got > 0.1 {
		t.Errorf("against a strong prior, the true class gets %.2f", got)
	}
}
