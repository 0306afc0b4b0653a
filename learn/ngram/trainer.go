package ngram

import (
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
)

const learningRate = 1.5

// rarity lets a rare feature learn faster, as weighting by inverse document frequency would.
func rarity(texts, of float32) float32 {
	idf := 0.2 + log(of/texts)/5
	return idf * idf
}

// A Trainer is logistic regression with dropout, in which classes count equally.
type Trainer struct {
	Weights Table

	examples      []Example
	rarities      []float32 // by row
	rates, bias   []float32 // by class
	epoch, epochs int
}

// Epochs is the number that suits so many examples.
func Epochs(examples int) int { return min(10, max(3, 50_000/max(1, examples))) }

// NewTrainer starts from a prior's weights, with a touch of naive Bayes, which learns faster from the first few labels.
func NewTrainer(start Table, examples []Example, classes, epochs int) *Trainer {
	weights, features := slices.Clone(start), len(start)/(classes-1)
	in, texts := make([]float32, features*classes), make([]float32, features)
	sizes, mass, total := make([]float32, classes), make([]float32, classes), float32(0)
	for _, e := range examples {
		sizes[e.Class], mass[e.Class], total = sizes[e.Class]+1, mass[e.Class]+float32(len(e.Rows)), total+float32(len(e.Rows))
		for _, row := range e.Rows {
			in[int(row)*classes+e.Class]++
			texts[row]++
		}
	}
	z, bias, present := make([]float32, classes), make([]float32, classes), float32(0)
	for _, size := range sizes {
		present += min(1, size)
	}
	for class, size := range sizes {
		if size == 0 && present > 1 { // A class without examples is no reason to weigh words against it.
			bias[class] = -3
		}
	}
	const naiveBayes = 0.2
	for row, n := range texts {
		if n == 0 {
			continue
		}
		for c := range z {
			share := mass[c] / total
			smoothing := 2*share*present + 1e-6
			z[c] = log((in[row*classes+c] + smoothing) / (n*share + smoothing))
		}
		weights.add(uint32(row), naiveBayes, z)
		texts[row] = rarity(n, float32(len(examples)))
	}

	for class, size := range sizes {
		sizes[class] = min(10, float32(len(examples))/present/size)
	}
	return &Trainer{Weights: weights, examples: examples, rarities: texts, rates: sizes, bias: bias, epochs: epochs}
}

// Epoch passes over the examples once.
func (t *Trainer) Epoch(rng *rand.Rand) {
	var kept []uint32
	z := make([]float32, len(t.bias))
	for _, i := range rng.Perm(len(t.examples)) {
		e := &t.examples[i]
		kept = half(kept, e.Rows, rng)
		t.Weights.Sum(z, kept, scaleOf(len(kept)))
		addScaled(z, 1, t.bias)
		kernels.Softmax(z)
		z[e.Class]--
		rate := -learningRate * (1 - float32(t.epoch)/float32(t.epochs)) * t.rates[e.Class]
		addScaled(t.bias, rate/50, z)
		rate *= scaleOf(len(kept))
		for _, row := range kept {
			t.Weights.add(row, rate*t.rarities[row], z)
		}
	}
	t.epoch++
}

// half returns a random half of the rows, in the memory of kept.
func half(kept, rows []uint32, rng *rand.Rand) []uint32 {
	kept = slices.Grow(kept[:0], len(rows))[:len(rows)]
	var n, coins uint64
	for i, row := range rows {
		if i%64 == 0 {
			coins = rng.Uint64()
		}
		kept[n], n, coins = row, n+coins&1, coins>>1
	}
	return kept[:n]
}
