package core

import (
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"labeltide/internal/codec"
	"labeltide/learn"
)

func TestABlendOfThreeFindsTheInputThatKnows(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	trials := make([]Trial, 500)
	for i := range trials {
		class := rng.IntN(2)
		inputs := make([]float32, 3*2)
		for j := range inputs {
			inputs[j] = float32(rng.NormFloat64()) / 3
		}
		inputs[2*2+class] += 0.5
		trials[i] = Trial{class, 1, inputs}
	}
	usual := Blend{Weights: []float32{1, 1, 1}, Bias: make([]float32, 2), Sharpness: 1}
	b := usual.Clone()
	b.Fit(new(DefaultParams().Fit), Fitting{trials, []float32{0.5, 0.5}, &usual, 0.3, 30})
	if b.Weights[1] > 0.5 || b.Weights[2] < 3 || math.Abs(float64(b.Bias[0]-b.Bias[1])) > 0.5 {
		t.Errorf("it fitted %+v", b)
	}

	parts := map[string][]byte{}
	var loaded Blend
	if err := learn.Encode(parts, "blend", &b); err != nil {
		t.Fatal(err)
	}
	if err := learn.Decode(parts, "blend", &loaded); err != nil || !reflect.DeepEqual(loaded, b) {
		t.Errorf("it came back as %+v, with the error %v", loaded, err)
	}
	if err := codec.CheckTags(storedBlend{}); err != nil {
		t.Error(err)
	}
}
