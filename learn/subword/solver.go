package subword

import (
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
)

// A solver does stochastic dual coordinate ascent, which needs no learning rate. The weights are always the prior plus the
// sum of the samples, each times its dual and its weight, over the penalty. At the optimum a sample's dual is its error: its
// class as a one-hot vector, less its probabilities.
type solver struct {
	*problem
	duals  []float32 // (samples, classes)
	sparse []float32 // (rows, classes)
	head   []float32 // (classes, dim)
	bias   []float32
	sums   []float32 // scratch memory, by class
}

func newSolver(p *problem) *solver {
	return &solver{
		problem: p,
		duals:   make([]float32, len(p.samples)*p.classes),
		sparse:  make([]float32, len(p.rowIDF)*p.classes),
		head:    slices.Clone(p.prior),
		bias:    make([]float32, p.classes),
		sums:    make([]float32, p.classes),
	}
}

// add adds a share of what another solver has learned.
func (s *solver) add(other *solver, share float32) {
	kernels.AddScaled(s.duals, share, other.duals)
	kernels.AddScaled(s.sparse, share, other.sparse)
	kernels.AddScaled(s.bias, share, other.bias)
	kernels.AddScaled(s.head, share, other.head)
	kernels.AddScaled(s.head, -share, s.prior)
}

func (s *solver) logits(z []float32, x *sample) {
	clear(z)
	if s.dim > 0 {
		kernels.Dots(z, s.head, x.dense)
	}
	kernels.AddScaledShort(z, constant, s.bias)
	if len(z) == 2 { // The two weights of a row add up to zero.
		var sum float32
		for i, row := range x.rows {
			sum += x.values[i] * s.sparse[2*row]
		}
		z[0] += sum
		z[1] -= sum
		return
	}
	kernels.AddRows(z, s.sums, s.sparse, x.rows, x.values)
}

// train passes over some of the samples. It changes their order.
func (s *solver) train(samples []int, epochs int, rng *rand.Rand) {
	probs := make([]float32, s.classes)
	change := make([]float32, s.classes)
	for range epochs {
		rng.Shuffle(len(samples), func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
		for _, i := range samples {
			s.step(i, probs, change)
		}
	}
}

// step moves one sample's dual toward its error. probs and change are scratch memory.
func (s *solver) step(i int, probs, change []float32) {
	const (
		absentLogit = -30  // A class without examples is no reason to weigh anything against it.
		leastCurve  = 0.15 // The loss is flat where the model is sure, but not for long.
	)
	x := &s.samples[i]
	dual := s.duals[i*s.classes:][:s.classes]
	s.logits(probs, x)
	for class, isAbsent := range s.absent {
		if isAbsent {
			probs[class] = absentLogit
		}
	}
	kernels.Softmax(probs)
	for class := range change {
		change[class] = -probs[class] - dual[class]
	}
	change[x.class]++

	// The step is Newton's along that direction, since the error shrinks as the dual grows.
	var mean, meanSquare, square float32
	for class, d := range change {
		mean += probs[class] * d
		meanSquare += probs[class] * d * d
		square += d * d
	}
	if square < 1e-6 {
		return
	}
	gain := x.weight / s.Penalty
	curve := max(leastCurve, (meanSquare-mean*mean)/square)
	rate := 1 / (1 + gain*x.square*curve)
	kernels.AddScaledShort(dual, rate, change)
	kernels.Scale(change, rate*gain)
	s.addSample(x, change)
}

// addSample adds a sample to each class's weights, times a factor for that class.
func (s *solver) addSample(x *sample, factors []float32) {
	kernels.AddScaledShort(s.bias, constant, factors)
	for class := 0; s.dim > 0 && class < s.classes; class++ {
		kernels.AddScaled(s.head[class*s.dim:][:s.dim], factors[class], x.dense)
	}
	if len(factors) == 2 {
		for i, row := range x.rows {
			weights := (*[2]float32)(s.sparse[2*row:])
			weights[0] += x.values[i] * factors[0]
			weights[1] = -weights[0]
		}
		return
	}
	for i, row := range x.rows {
		kernels.AddScaledShort(s.sparse[int(row)*s.classes:][:s.classes], x.values[i], factors)
	}
}

// weights returns what has been learned, for features as a Reader finds them.
func (s *solver) weights() *Weights {
	width := 1 + s.classes
	w := &Weights{
		Slots:      s.slots,
		Rows:       make([]float32, len(s.rowIDF)*width),
		Bias:       make([]float32, s.classes),
		WordLength: s.WordLength,
		GramLength: s.GramLength,
		Head:       slices.Clone(s.head),
		IDF:        s.tokenIDF,
	}
	for row, idf := range s.rowIDF {
		w.Rows[row*width] = idf * idf
		kernels.AddScaledShort(w.Rows[row*width+1:][:s.classes], idf, s.sparse[row*s.classes:])
	}
	kernels.AddScaledShort(w.Bias, constant, s.bias)
	if s.dim > 0 {
		kernels.Scale(w.Head, s.scale)
		for class := range w.Bias {
			w.Bias[class] -= kernels.Dot(w.Head[class*s.dim:][:s.dim], s.mean)
		}
	}
	return w
}
