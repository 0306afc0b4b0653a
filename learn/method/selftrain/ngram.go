package selftrain

import (
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/method/base"
	"labeltide/learn/method/fifo"
	"labeltide/learn/ngram"
)

type ngramKind struct {
	stateless
	space      ngram.Space
	prior      *ngram.Prior
	extractors *ngram.Extractors
}

func newNgramKind(settings base.Settings, _ base.Env) (trainable, error) {
	space := ngram.NewSpace(len(settings.Labels))
	return &ngramKind{space: space, prior: settings.Prior(), extractors: ngram.NewExtractors(space)}, nil
}

func (*ngramKind) epochs() int { return 5 }

func (*ngramKind) isQuick() bool { return true }

func (k *ngramKind) begin(_, training []*fifo.Entry, epochs int, rng *rand.Rand) func() learn.Weights {
	extractor := ngram.Extractor{Space: k.space}
	examples := make([]ngram.Example, len(training))
	for i, e := range training {
		examples[i] = ngram.Example{Features: extractor.Extract(e.Tokens()).Clone(), Class: e.Class}
	}
	trainer := ngram.NewTrainer(k.prior.Weights(), examples, k.space.Classes, epochs)
	return func() learn.Weights {
		trainer.Epoch(rng)
		return learn.Weights(slices.Clone(trainer.Weights))
	}
}

func (k *ngramKind) model(weights learn.Weights) (learn.Model, error) {
	return &ngramModel{kind: k, weights: ngram.Table(weights)}, nil
}

func (*ngramKind) inherit(weights learn.Weights, classes learn.ClassMap) learn.Weights {
	return learn.Weights(ngram.Table(weights).Inherit(classes))
}

type ngramModel struct {
	base.NoVoters
	kind    *ngramKind
	weights ngram.Table
}

func (m *ngramModel) Predict(batch []learn.Prediction) {
	extractor := m.kind.extractors.Get()
	defer m.kind.extractors.Put(extractor)
	for i := range batch {
		f := extractor.Extract(batch[i].Doc)
		m.weights.Sum(batch[i].Scores, f.Rows, f.Scale())
		kernels.Softmax(batch[i].Scores)
	}
}

func (m *ngramModel) Weigh(weights []float32, e learn.Explained) {
	extractor := m.kind.extractors.Get()
	defer m.kind.extractors.Put(extractor)
	scale := extractor.Extract(e.Doc).Scale()
	extractor.Weigh(weights, m.weights, scale, e.Class)
}
