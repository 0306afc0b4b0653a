package logistic

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestFitFindsTheWeightsThatMadeTheCases(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	want := []float32{2, -1, 0.5}
	cases := make([]Case, 20_000)
	for i := range cases {
		x := float32(rng.NormFloat64())
		cases[i] = Case{Inputs: []float32{x, x + float32(rng.NormFloat64()), 1}, Offset: -1, Weight: 1}
		if rng.Float32() < Sigmoid(cases[i].Logit(want)) {
			cases[i].Target = 1
		}
	}
	priors := []Prior{{Mean: -3, Pull: 1}, {Pull: 1}, {Mean: 4, Pull: 1}}
	for i, got := range Fit(cases, priors) {
		if math.Abs(float64(got-want[i])) > 0.08 {
			t.Errorf("weight %d is %v, want %v", i, got, want[i])
		}
	}
	if got := Fit(nil, priors); got[0] != -3 || got[2] != 4 {
		t.Errorf("without cases the weights are %v", got)
	}
}

func TestTheTableOfSigmoidsIsClose(t *testing.T) {
	for z := float32(-30); z < 30; z += 0.0037 {
		got := []float32{z}
		Sigmoids(got)
		if math.Abs(float64(got[0]-Sigmoid(z))) > 1e-5 || got[0] > 1 {
			t.Fatalf("at %v it has %v, want %v", z, got[0], Sigmoid(z))
		}
	}
}
