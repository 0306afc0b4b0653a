package method

import (
	"math/rand/v2"
	"slices"

	"labeltide/learn"
	"labeltide/learn/han"
	"labeltide/learn/text"
	"labeltide/learn/word2vec"
)

// hanKind's word vectors go on learning from one step to the next. Only the network starts over.
type hanKind struct {
	*wordReader
}

func newHANKind(settings Settings, env Env) (trainable, error) {
	return &hanKind{newWordReader(len(settings.Labels), env.Device)}, nil
}

func (*hanKind) epochs() int { return 8 }

func (k *hanKind) begin(buffer, lesson []*entry, _ int, rng *rand.Rand) func() learn.Weights {
	k.words.Train(docsOf(buffer), passesOver(k.words, len(buffer)), func(text.Token) bool { return false }, rand.NewPCG(rng.Uint64(), 0))
	k.copyVectors()
	trainer := han.NewTrainer(k.device, k.config(), rng)
	return func() learn.Weights {
		var batch han.Batch
		shuffle(lesson, rng)
		for entries := range slices.Chunk(lesson, han.BatchSize) {
			batch.Reset()
			for _, e := range entries {
				batch.Add(han.Excerpt(nil, e.tokens()), k.vectors)
			}
			trainer.Step(k.table, &batch, classesOf(entries))
		}
		return trainer.State().Weights
	}
}

func classesOf(entries []*entry) (classes []int32) {
	for _, e := range entries {
		classes = append(classes, int32(e.Class))
	}
	return classes
}

func (k *hanKind) model(weights learn.Weights) (learn.Model, error) {
	return &hanModel{reader: hanReader{han.NewNet(k.device, k.config(), weights), k.vectors, k.table, k.workspaces}}, nil
}

func (*hanKind) inherit(weights learn.Weights, classes learn.ClassMap) learn.Weights {
	return han.InheritWeights(weights, classes)
}

func (k *hanKind) parts() map[string]any { return map[string]any{"word2vec": &k.words.State} }

func (k *hanKind) load(decode func(string, any) error) error {
	k.words.State = word2vec.State{}
	err := decode("word2vec", &k.words.State)
	if err == nil {
		k.words.Restored()
		k.copyVectors()
	}
	return err
}

type hanModel struct {
	alone
	reader hanReader
}

func (m *hanModel) Predict(batch []learn.Prediction) {
	m.reader.predict(batch, func(p *learn.Prediction) []float32 { return p.Scores })
}
