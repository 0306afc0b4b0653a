package subword

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
	"labeltide/learn/static"
	"labeltide/learn/text"
)

// Params are the tuned numbers of fitting.
type Params struct {
	// The lengths of a text's words and of its runs of characters, beside a length of 1 for its static vector.
	WordLength, GramLength float32
	PruneFrom              int     // With so many texts, a feature that only one has gets no weight. With 0 it always does.
	Penalty                float32 // on the squares of the weights
	// Naming is the length of the weights that a label's name gives, where no example says how far names can be trusted.
	Naming float32
	// NamingShare is how much the weights keep of the length that would suit the names alone.
	NamingShare float32
	Folds       int
	Epochs      int // for each fold
	FinalEpochs int // on all examples, from the mean of the folds
}

// DefaultParams returns those that serve.
func DefaultParams() Params {
	return Params{WordLength: 0.55, GramLength: 0.8, Penalty: 0.15, Naming: 8, NamingShare: 0.6, Folds: 4, Epochs: 5, FinalEpochs: 3}
}

// An Example is a text with its class.
type Example struct {
	Text  string
	Class int
}

// A Task is what a model is fitted to.
type Task struct {
	Examples []Example
	Names    []string        // by class: its name or description
	Vectors  *static.Vectors // or nil
	// If SpelledWords is set, a text with more words is read without its runs of characters, which is quicker.
	SpelledWords int
}

// Fit returns a model, and for each example the logits of a model that had not seen it.
func Fit(task Task, params Params, rng *rand.Rand) (model *Model, held [][]float32) {
	p := newProblem(task, params)
	held = make([][]float32, len(p.samples))
	final := newSolver(p)
	folds := min(params.Folds, len(p.samples))
	for fold := range folds {
		var training []int
		for i := range p.samples {
			if i%folds != fold {
				training = append(training, i)
			}
		}
		s := newSolver(p)
		s.train(training, params.Epochs, rng)
		for i := fold; i < len(p.samples); i += folds {
			held[i] = make([]float32, p.classes)
			s.logits(held[i], &p.samples[i])
		}
		final.add(s, 1/float32(folds))
	}
	final.train(rng.Perm(len(p.samples)), params.FinalEpochs, rng)
	weights := final.weights()
	weights.SpelledWords = task.SpelledWords
	return New(weights, task.Vectors), held
}

// A sample is an example as a vector, in a sparse and a dense part.
type sample struct {
	rows   []uint32
	values []float32
	dense  []float32
	square float32 // its squared length
	class  int
	weight float32 // makes the classes count equally
}

// A problem is all that training needs of a task.
type problem struct {
	Params
	classes int
	samples []sample
	absent  []bool // by class: it has no example

	slots  []uint32  // as in Weights
	rowIDF []float32 // by row

	vectors  *static.Vectors
	dim      int
	tokenIDF []float32
	// A sample's dense part is its static vector less mean, times scale. So one penalty suits every encoder.
	mean  []float32
	scale float32
	prior []float32 // (classes, dim): the weights that the names give
}

// constant is the feature that the bias is the weight of.
const constant = 0.3

func newProblem(task Task, params Params) *problem {
	p := &problem{Params: params, classes: len(task.Names), vectors: task.Vectors, samples: make([]sample, len(task.Examples))}
	texts := make([]string, len(task.Examples))
	for i, e := range task.Examples {
		texts[i] = e.Text
	}
	p.read(texts, task.SpelledWords)
	p.balance(task.Examples)
	if task.Vectors != nil {
		p.setPrior(task.Names)
	}
	for i := range p.samples {
		s := &p.samples[i]
		s.square = constant*constant + kernels.Dot(s.values, s.values) + kernels.Dot(s.dense, s.dense)
	}
	return p
}

// read gives each sample the vector of its text.
func (p *problem) read(texts []string, spelledWords int) {
	var r Reader
	var doc text.Doc
	all := make([]features, len(texts))
	for i, raw := range texts {
		doc = text.Append(doc[:0], raw)
		all[i] = r.read(raw, doc, p.vectors, spelledWords).clone()
	}
	p.setSparse(all)
	if p.vectors != nil {
		p.setDense(all)
	}
}

// balance weighs the examples so that the classes count about equally.
func (p *problem) balance(examples []Example) {
	const leaning = 2 // examples that each class is taken to have besides, so that a single one does not weigh too much
	sizes := make([]int, p.classes)
	for _, e := range examples {
		sizes[e.Class]++
	}
	p.absent = make([]bool, p.classes)
	present := 0
	for class, size := range sizes {
		p.absent[class] = size == 0
		present += min(1, size)
	}
	for i, e := range examples {
		p.samples[i].class = e.Class
		p.samples[i].weight = float32(len(examples)+leaning*present) / float32(present*(sizes[e.Class]+leaning))
	}
}

// idf takes the number of texts that have a feature, and the number of all.
func idf(texts, of float32) float32 { return 1 + log((of+1)/(texts+1)) }

// setSparse gives the commonest words and runs of characters a row each, and the samples their sparse parts.
func (p *problem) setSparse(all []features) {
	const mostWeights = 4 << 20
	texts := make([]float32, 1<<slotBits)
	for _, f := range all {
		for _, slot := range slices.Concat(f.words, f.grams) {
			if texts[slot] == 0 {
				p.slots = append(p.slots, slot)
			}
			texts[slot]++
		}
	}
	slices.SortStableFunc(p.slots, func(a, b uint32) int { return cmp.Compare(texts[b], texts[a]) })
	p.slots = p.slots[:min(len(p.slots), math.MaxUint16, mostWeights/p.classes)]
	if p.PruneFrom > 0 && len(all) >= p.PruneFrom {
		p.slots = slices.DeleteFunc(p.slots, func(slot uint32) bool { return texts[slot] == 1 })
	}
	total := float32(len(all))
	p.rowIDF = []float32{idf(1, total)}
	for _, slot := range p.slots {
		p.rowIDF = append(p.rowIDF, idf(texts[slot], total))
	}
	p.rowIDF[0] = max(1, p.rowIDF[0])
	rowOf := rowsBySlot(p.slots)
	for i, f := range all {
		p.addGroup(&p.samples[i], rowOf, f.words, p.WordLength)
		p.addGroup(&p.samples[i], rowOf, f.grams, p.GramLength)
	}
}

// addGroup adds some slots to a sample, as a vector of a length.
func (p *problem) addGroup(s *sample, rowOf []uint16, slots []uint32, length float32) {
	var square float32
	for _, slot := range slots {
		weight := p.rowIDF[rowOf[slot]]
		square += weight * weight
	}
	scale := length / sqrt(square)
	for _, slot := range slots {
		if row := rowOf[slot]; row != 0 {
			s.rows = append(s.rows, uint32(row))
			s.values = append(s.values, scale*p.rowIDF[row])
		}
	}
}

// setDense gives the samples their static vectors.
func (p *problem) setDense(all []features) {
	const guessedTexts = 50 // The vocabulary's order counts as much as so many examples.
	p.dim = p.vectors.Dim
	p.tokenIDF = p.vectors.Commonness()
	kernels.Scale(p.tokenIDF, guessedTexts)
	for _, f := range all {
		for _, token := range f.tokens {
			p.tokenIDF[token]++
		}
	}
	for token, texts := range p.tokenIDF {
		p.tokenIDF[token] = idf(texts, float32(len(all)+guessedTexts))
	}

	// Few examples say little of where texts lie, so the mean leans toward zero, and the spread toward a token's.
	const guessedSamples, tokenSquare = 5, 2
	total := float32(len(all) + guessedSamples)
	p.mean = make([]float32, p.dim)
	for i, f := range all {
		p.samples[i].dense = embed(p.vectors, p.tokenIDF, f.tokens)
		kernels.AddScaled(p.mean, 1/total, p.samples[i].dense)
	}
	squares := float32(guessedSamples * tokenSquare)
	for _, s := range p.samples {
		kernels.AddScaled(s.dense, -1, p.mean)
		squares += kernels.Dot(s.dense, s.dense)
	}
	p.scale = 1 / sqrt(squares/total)
	for _, s := range p.samples {
		kernels.Scale(s.dense, p.scale)
	}
}

// embed returns the sum of some tokens' vectors, with weights whose squares add up to 1.
func embed(vectors *static.Vectors, tokenIDF []float32, tokens []uint32) []float32 {
	sum := make([]float32, vectors.Dim)
	x := make([]float32, vectors.Dim)
	square := float32(1e-9)
	for _, token := range tokens {
		weight := tokenIDF[token]
		vectors.Read(x, int32(token))
		kernels.AddScaled(sum, weight, x)
		square += weight * weight
	}
	kernels.Scale(sum, 1/sqrt(square))
	return sum
}

// setPrior points each class's weights from the mean of all names to its own.
func (p *problem) setPrior(names []string) {
	var r Reader
	mean := make([]float32, p.dim)
	for _, name := range names {
		x := embed(p.vectors, p.tokenIDF, r.readTokens(name, p.vectors))
		normalise(x)
		kernels.AddScaled(mean, 1/float32(len(names)), x)
		p.prior = append(p.prior, x...)
	}
	for x := range slices.Chunk(p.prior, p.dim) {
		kernels.AddScaled(x, -1, mean)
		normalise(x)
	}
	kernels.Scale(p.prior, p.naming())
}

// normalise scales a vector to a length of 1, unless it is about zero.
func normalise(x []float32) { kernels.Scale(x, 1/sqrt(kernels.Dot(x, x)+1e-6)) }

// naming is how far the examples bear the names out. Names such as "A" and "B" get next to nothing.
func (p *problem) naming() float32 {
	const (
		steps = 8
		pull  = 0.03 // toward the usual length
	)
	cosines := make([][]float32, len(p.samples))
	for i, s := range p.samples {
		cosines[i] = make([]float32, p.classes)
		kernels.Dots(cosines[i], p.prior, s.dense)
	}
	usual := p.Naming / p.NamingShare
	var length float32
	probs := make([]float32, p.classes)
	for range steps { // of Newton's method, on the loss of the names alone
		slope := pull * (length - usual)
		curve := float32(pull)
		for i, s := range p.samples {
			copy(probs, cosines[i])
			kernels.Scale(probs, length)
			kernels.Softmax(probs)
			mean := kernels.Dot(probs, cosines[i])
			slope += s.weight * (mean - cosines[i][s.class])
			for class, cosine := range cosines[i] {
				curve += s.weight * probs[class] * (cosine - mean) * (cosine - mean)
			}
		}
		length = min(usual, max(0, length-slope/curve))
	}
	return p.NamingShare * length
}
