package onevsrest

import (
	"math"
	"math/rand/v2"
	"testing"

	"labeltide/learn/logistic"
)

func randomTask(rng *rand.Rand) Task {
	task := Task{Rows: 200, Offsets: []float32{-1, 0}}
	for i := range 100 {
		task.Samples = append(task.Samples, Sample{
			Rows: []uint32{uint32(i), uint32(100 + rng.IntN(5))}, Values: []float32{1, 0.5},
			Dense: []float32{rng.Float32(), rng.Float32()}, Fold: 1 + i%4,
			Targets: []float32{float32(rng.IntN(2)), rng.Float32()}, Weights: []float32{1, float32(rng.IntN(3))},
		})
	}
	return task
}

var converging = Params{Penalty: 0.3, LeastScale: 1, Smoothing: 1, Epochs: 20, FinalEpochs: 300}

func TestTheGradientOfTheDensePartVanishes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	task := randomTask(rng)
	model, _ := Fit(task, converging, rng)
	z := make([]float32, 2)
	for at, weight := range model.Head {
		class := at / 2
		gradient := converging.Penalty * weight
		for _, x := range task.Samples {
			model.Logits(z, &x)
			gradient += x.Weights[class] * (logistic.Sigmoid(z[class]+task.Offsets[class]) - x.Targets[class]) * x.Dense[at%2]
		}
		if math.Abs(float64(gradient)) > 0.01 {
			t.Errorf("the gradient of weight %d is %v", at, gradient)
		}
	}
}

func TestHeldOutLogitsKnowNothingOfRandomTargets(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	task := randomTask(rng)
	model, held := Fit(task, converging, rng)
	var fitted, heldOut int
	z := make([]float32, 2)
	for i, x := range task.Samples {
		model.Logits(z, &x)
		if (z[0] > 1) == (x.Targets[0] == 1) {
			fitted++
		}
		if (held[i][0] > 1) == (x.Targets[0] == 1) {
			heldOut++
		}
	}
	if fitted < 95 || heldOut > 65 {
		t.Errorf("of 100, %d are right once fitted and %d held out", fitted, heldOut)
	}
}
