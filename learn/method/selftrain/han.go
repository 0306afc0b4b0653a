package selftrain

import (
	"math/rand/v2"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/han"
	"labeltide/learn/method/base"
	"labeltide/learn/method/fifo"
	"labeltide/learn/text"
)

// hanKind's word vectors go on learning from one step to the next. Only the network starts over.
type hanKind struct {
	device kernels.Device
	words  *han.Words
	config han.Config
}

func newHANKind(settings base.Settings, env base.Env) (trainable, error) {
	words := han.NewWords(env.Device)
	return &hanKind{env.Device, words, words.Config(len(settings.Labels))}, nil
}

func (*hanKind) epochs() int { return 8 }

func (*hanKind) isQuick() bool { return true }

func (k *hanKind) begin(buffer, training []*fifo.Entry, _ int, rng *rand.Rand) func() learn.Weights {
	if buffer != nil {
		nonePinned := func(text.Token) bool { return false }
		k.words.Model.Train(fifo.Docs(buffer), k.words.Model.Passes(len(buffer)), nonePinned, rand.NewPCG(rng.Uint64(), 0))
		k.words.Refresh()
	}
	trainer := han.NewTrainer(k.device, k.config, rng)
	return func() learn.Weights {
		var batch han.Batch
		shuffle(training, rng)
		for entries := range slices.Chunk(training, han.BatchSize) {
			batch.Reset()
			for _, e := range entries {
				batch.Add(han.Excerpt(nil, e.Tokens()), k.words.Vectors)
			}
			trainer.Step(k.words.Table, &batch, classesOf[int32](entries))
		}
		return trainer.State().Weights
	}
}

func (k *hanKind) model(weights learn.Weights) (learn.Model, error) {
	return &hanModel{reader: k.words.Reader(han.NewNet(k.device, k.config, weights))}, nil
}

func (*hanKind) inherit(weights learn.Weights, classes learn.ClassMap) learn.Weights {
	return han.InheritWeights(weights, classes)
}

func (k *hanKind) parts() map[string]any {
	parts := map[string]any{}
	k.words.Model.Save(parts)
	return parts
}

func (k *hanKind) load(decode learn.Decoder) error {
	if err := k.words.Model.Load(decode); err != nil {
		return err
	}
	k.words.Refresh()
	return nil
}

type hanModel struct {
	base.NoVoters
	reader *han.Reader
}

func (m *hanModel) Predict(batch []learn.Prediction) {
	m.reader.Predict(batch, func(p *learn.Prediction) []float32 { return p.Scores })
}
