// Package onevsrest fits a logistic regression for each class against the rest, all at once, by stochastic dual coordinate
// ascent. As in NBSVM (Wang and Manning, 2012), a class leans on the sparse features that naive Bayes finds telling for it.
package onevsrest

import (
	"math"
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
	"labeltide/learn/logistic"
)

// Params are the tuned numbers of fitting.
type Params struct {
	Penalty float32 // on the squares of the weights
	// A sparse feature is scaled by LeastScale plus the size of its log-count ratio, whose counts start at Smoothing.
	LeastScale, Smoothing float32
	LeastChange           float32 // of a dual, below which a step is not worth its time
	Epochs                int     // for each fold
	FinalEpochs           int     // on all samples
}

// A Sample is a vector with a sparse and a dense part, either of which may be empty.
type Sample struct {
	Rows   []uint32
	Values []float32
	Dense  []float32

	Targets []float32 // by class, from 0 for no to 1 for yes
	Weights []float32 // by class; 0 where nothing is known
	Fold    int       // It is held out with the others of this fold, from 1 on. With 0 it never is.
}

// A Task is what a model is fitted to.
type Task struct {
	Samples []Sample
	Rows    int       // of the sparse parts
	Offsets []float32 // by class: the log-odds that the model's logits are added to
}

// A Model is linear.
type Model struct {
	Sparse []float32 // (rows, classes)
	Head   []float32 // (classes, dim)
	Bias   []float32
}

// Logits sets z, without the offsets.
func (m *Model) Logits(z []float32, x *Sample) {
	clear(z)
	if len(x.Dense) > 0 {
		kernels.Dots(z, m.Head, x.Dense)
	}
	kernels.AddScaledShort(z, 1, m.Bias)
	for i, row := range x.Rows {
		kernels.AddScaledShort(z, x.Values[i], m.Sparse[int(row)*len(z):])
	}
}

// Fit returns a model, and for each sample of a fold the logits of a model that had not seen it. It needs a sample.
func Fit(task Task, params Params, rng *rand.Rand) (model *Model, held [][]float32) {
	s := newSolver(&task, params)
	held = make([][]float32, len(task.Samples))
	folds := slices.MaxFunc(task.Samples, func(a, b Sample) int { return a.Fold - b.Fold }).Fold
	for fold := 1; fold <= folds; fold++ {
		var training, trials []int
		for i := range task.Samples {
			if task.Samples[i].Fold == fold {
				trials = append(trials, i)
			} else {
				training = append(training, i)
			}
		}
		s.train(training, params.Epochs, rng)
		for _, i := range trials {
			held[i] = make([]float32, s.classes)
			s.Logits(held[i], &task.Samples[i])
		}
	}
	s.train(rng.Perm(len(task.Samples)), params.FinalEpochs, rng)
	return &s.Model, held
}

// constant is the feature that the bias is the weight of.
const constant = 0.3

// A solver keeps each class's weights at the sum of the samples, each times its dual and its weight, over the penalty. At the
// optimum a dual is the sample's error.
type solver struct {
	Model
	*Task
	params  Params
	classes int
	scales  []float32 // (rows, classes): the square of each feature's scale
	duals   []float32 // (samples, classes)
	squares []float32 // (samples, classes): a sample's squared length, once it is scaled
}

func newSolver(task *Task, params Params) *solver {
	classes := len(task.Offsets)
	return &solver{
		Task: task, params: params, classes: classes,
		Model: Model{
			Sparse: make([]float32, task.Rows*classes),
			Head:   make([]float32, classes*len(task.Samples[0].Dense)),
			Bias:   make([]float32, classes),
		},
		scales:  make([]float32, task.Rows*classes),
		duals:   make([]float32, len(task.Samples)*classes),
		squares: make([]float32, len(task.Samples)*classes),
	}
}

// train starts anew on some of the samples. It changes their order.
func (s *solver) train(samples []int, epochs int, rng *rand.Rand) {
	for _, values := range [][]float32{s.Sparse, s.Head, s.Bias, s.duals} {
		clear(values)
	}
	s.setScales(samples)
	for _, i := range samples {
		s.setSquares(i)
	}
	z := make([]float32, s.classes)
	for range epochs {
		rng.Shuffle(len(samples), func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
		for _, i := range samples {
			s.step(i, z)
		}
	}
}

// setScales compares how often a feature comes with each class with how often it would by chance.
func (s *solver) setScales(samples []int) {
	clear(s.scales)
	var allTexts float32
	texts := make([]float32, s.Rows)
	shares := make([]float32, s.classes)
	yes := make([]float32, s.classes)
	for _, i := range samples {
		x := &s.Samples[i]
		weight := slices.Max(x.Weights)
		for class, target := range x.Targets {
			yes[class] = x.Weights[class] * target
			if unjudged := weight - x.Weights[class]; unjudged > 0 { // That part speaks neither way.
				yes[class] += unjudged * logistic.Sigmoid(s.Offsets[class])
			}
		}
		allTexts += weight
		kernels.AddScaledShort(shares, 1, yes)
		for _, row := range x.Rows {
			texts[row] += weight
			kernels.AddScaledShort(s.scales[int(row)*s.classes:][:s.classes], 1, yes)
		}
	}
	kernels.Scale(shares, 1/max(1, allTexts))
	for row, count := range texts {
		scales := s.scales[row*s.classes:][:s.classes]
		for class, found := range scales {
			ratio := (found + s.params.Smoothing) / (count*shares[class] + s.params.Smoothing)
			scale := s.params.LeastScale + math.Ln2*roughLog2(max(ratio, 1/ratio))
			scales[class] = scale * scale
		}
	}
}

// roughLog2 reads the exponent and the fraction off a number's bits, which is right to within 0.09.
func roughLog2(x float32) float32 {
	const one, fractionBits = 0x3f800000, 23
	return float32(int32(math.Float32bits(x))-one) / (1 << fractionBits)
}

func (s *solver) setSquares(sample int) {
	x := &s.Samples[sample]
	squares := s.squares[sample*s.classes:][:s.classes]
	unscaled := constant*constant + kernels.Dot(x.Dense, x.Dense)
	for class := range squares {
		squares[class] = unscaled
	}
	for i, row := range x.Rows {
		kernels.AddScaledShort(squares, x.Values[i]*x.Values[i], s.scales[int(row)*s.classes:])
	}
}

// step moves one sample's duals toward its errors. z is scratch memory.
func (s *solver) step(sample int, z []float32) {
	const leastCurve = 0.1 // The loss is flat where the model is sure, but not for long.
	x := &s.Samples[sample]
	duals := s.duals[sample*s.classes:][:s.classes]
	s.Logits(z, x)
	for class, weight := range x.Weights {
		chance := logistic.Sigmoid(z[class] + s.Offsets[class])
		change := x.Targets[class] - chance - duals[class]
		size := max(change, -change)
		if weight == 0 || size < s.params.LeastChange {
			continue
		}
		// The step is Newton's, since the error shrinks as the dual grows.
		gain := weight / s.params.Penalty
		curve := max(leastCurve*size, chance*(1-chance))
		change /= 1 + gain*s.squares[sample*s.classes+class]*curve
		duals[class] += change
		s.add(x, class, gain*change)
	}
}

// add adds a sample to one class's weights, times a factor.
func (s *solver) add(x *Sample, class int, factor float32) {
	s.Bias[class] += factor * constant * constant
	if dim := len(x.Dense); dim > 0 {
		kernels.AddScaled(s.Head[class*dim:][:dim], factor, x.Dense)
	}
	for i, row := range x.Rows {
		at := int(row)*s.classes + class
		s.Sparse[at] += factor * x.Values[i] * s.scales[at]
	}
}
