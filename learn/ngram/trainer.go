package ngram

import (
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
)

const (
	learningRate = 1.5
	mostRate     = 10  // times the usual, for the examples of a rare class
	contrastRate = 3   // times the usual, for a text that is only known not to be of some classes
	naiveBayes   = 0.2 // its weight in the start
	absentBias   = -3  // of a class without examples, in training
)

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
	excluded      []bool    // by class, for the examples without one
	rates, bias   []float32 // by class
	epoch, epochs int
}

// Epochs is the number that suits so many examples.
func Epochs(examples int) int { return min(10, max(3, 50_000/max(1, examples))) }

// NewTrainer starts from a prior's weights, with a touch of naive Bayes, which learns faster from the first few labels.
func NewTrainer(start Table, examples []Example, classes, epochs int) *Trainer {
	return newTrainer(start, examples, nil, classes, epochs)
}

// newTrainer also takes examples of learn.NoClass, which may be of any class that is not excluded.
func newTrainer(start Table, examples []Example, excluded []bool, classes, epochs int) *Trainer {
	t := &Trainer{
		Weights: slices.Clone(start), examples: examples, excluded: excluded, epochs: epochs,
		rates: make([]float32, classes), bias: make([]float32, classes),
	}
	sizes := make([]float32, classes)
	hasContrast := false
	for _, e := range examples {
		if e.Class == learn.NoClass {
			hasContrast = true
		} else {
			sizes[e.Class]++
		}
	}
	var present, labelled float32
	for _, size := range sizes {
		present += min(1, size)
		labelled += size
	}
	for class, size := range sizes {
		// A class without examples is no reason to weigh words against it.
		if size == 0 && present > 1 && (!hasContrast || excluded[class]) {
			t.bias[class] = absentBias
		}
		t.rates[class] = min(mostRate, labelled/present/size)
	}
	t.addNaiveBayes(present)
	return t
}

// addNaiveBayes also sets the rarities. present is the number of classes that have examples.
func (t *Trainer) addNaiveBayes(present float32) {
	classes := len(t.bias)
	texts := make([]float32, len(t.Weights)/(classes-1)) // by row
	in := make([]float32, len(texts)*classes)            // the same, by class
	mass := make([]float32, classes)                     // features, by class
	var total float32
	for _, e := range t.examples {
		total += float32(len(e.Rows))
		for _, row := range e.Rows {
			texts[row]++
		}
		if e.Class == learn.NoClass {
			continue
		}
		mass[e.Class] += float32(len(e.Rows))
		for _, row := range e.Rows {
			in[int(row)*classes+e.Class]++
		}
	}
	logRatio := func(class int, inClass, inAll float32) float32 {
		share := mass[class] / total
		smoothing := 2*share*present + 1e-6
		return log((inClass + smoothing) / (inAll*share + smoothing))
	}
	// Among many classes, most have no text with a given feature. Their ratios depend only on how many texts have it.
	whereAbsent := map[float32][]float32{}
	z := make([]float32, classes)
	for row, n := range texts {
		if n == 0 {
			continue
		}
		if whereAbsent[n] == nil {
			for class := range classes {
				whereAbsent[n] = append(whereAbsent[n], logRatio(class, 0, n))
			}
		}
		copy(z, whereAbsent[n])
		for class, inClass := range in[row*classes:][:classes] {
			if inClass > 0 {
				z[class] = logRatio(class, inClass, n)
			}
		}
		t.Weights.add(uint32(row), naiveBayes, z)
		texts[row] = rarity(n, float32(len(t.examples)))
	}
	t.rarities = texts
}

// Epoch passes over the examples once.
func (t *Trainer) Epoch(rng *rand.Rand) {
	var kept []uint32
	z := make([]float32, len(t.bias))
	for _, i := range rng.Perm(len(t.examples)) {
		e := &t.examples[i]
		kept = half(kept, e.Rows, rng)
		t.Weights.Sum(z, kept, scaleOf(len(kept)))
		kernels.AddScaledShort(z, 1, t.bias)
		kernels.Softmax(z)
		rate := -learningRate * (1 - float32(t.epoch)/float32(t.epochs))
		if e.Class == learn.NoClass {
			t.exclude(z)
			rate *= contrastRate
		} else {
			z[e.Class]--
			rate *= t.rates[e.Class]
		}
		kernels.AddScaledShort(t.bias, rate/50, z)
		rate *= scaleOf(len(kept))
		t.Weights.addToEach(kept, rate, t.rarities, z)
	}
	t.epoch++
}

// addToEach is add for several rows, each with scale times its own rate. It overwrites byClass.
func (t Table) addToEach(rows []uint32, scale float32, rates, byClass []float32) {
	change := byClass[1:]
	for c := range change {
		change[c] -= byClass[0]
	}
	for _, row := range rows {
		kernels.AddScaledShort(t.row(row, len(change)), scale*rates[row], change)
	}
}

// exclude turns probabilities into the gradient for a text that is of no excluded class. It leaves the odds among the others.
func (t *Trainer) exclude(probs []float32) {
	allowed := float32(1e-9)
	for class, p := range probs {
		if !t.excluded[class] {
			allowed += p
		}
	}
	for class, p := range probs {
		if !t.excluded[class] {
			probs[class] -= p / allowed
		}
	}
}

// half returns a random half of the rows, in the memory of kept.
func half(kept, rows []uint32, rng *rand.Rand) []uint32 {
	kept = slices.Grow(kept[:0], len(rows))[:len(rows)]
	var n, coins uint64
	for i, row := range rows {
		if i%64 == 0 {
			coins = rng.Uint64()
		}
		kept[n] = row
		n += coins & 1
		coins >>= 1
	}
	return kept[:n]
}
