package selftrain

import (
	"math/rand/v2"
	"slices"

	"labeltide/learn"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/method/base"
	"labeltide/learn/method/fifo"
	"labeltide/learn/probe"
)

type bertKind struct {
	stateless
	base.BERTSettings
	base.FineTuning
	encoder *bert.Encoder
	env     base.Env
	untuned *bert.Tuned
	plain   *bert.Classifier // of the pretrained weights
}

func newBERTKind(settings base.Settings, env base.Env) (trainable, error) {
	k := &bertKind{BERTSettings: settings.BERT, FineTuning: settings.FineTuning, encoder: env.Encoder, env: env}
	head, err := k.encoder.Untuned(0, len(settings.Labels))
	if err != nil {
		return nil, err
	}
	k.untuned, err = k.encoder.Untuned(k.Layers, len(settings.Labels))
	if err != nil {
		return nil, err
	}
	k.plain, err = k.encoder.Classifier(head)
	return k, err
}

func (k *bertKind) epochs() int {
	if k.Layers == 0 {
		return 1
	}
	return 3
}

func (k *bertKind) isQuick() bool { return k.Layers == 0 }

func (k *bertKind) tokens(entries []*fifo.Entry) []bert.Tokens {
	texts := make([]bert.Tokens, len(entries))
	for i, e := range entries {
		texts[i] = k.encoder.Tokenize(e.Text, e.Target, k.MaxTokens, bert.KeepStart)
	}
	return texts
}

// begin fits the classifier on the frozen encoder first. From a random one, the few steps of a small buffer would mostly
// disturb the layers below it.
func (k *bertKind) begin(_, training []*fifo.Entry, epochs int, rng *rand.Rand) func() learn.Weights {
	var fresh []*fifo.Entry
	listed := map[*fifo.Entry]bool{}
	for _, e := range training {
		if e.Vector == nil && !listed[e] {
			listed[e] = true
			fresh = append(fresh, e)
		}
	}
	for entries := range slices.Chunk(fresh, base.EmbedChunk) {
		if k.env.Stopped() {
			return func() learn.Weights { return nil }
		}
		for i, features := range k.plain.Features(k.tokens(entries)) {
			entries[i].Vector = slices.Clone(features)
		}
	}
	samples := make([]probe.Sample, len(training))
	for i, e := range training {
		samples[i] = probe.Sample{X: e.Vector, Target: make([]float32, k.untuned.Classes)}
		samples[i].Target[e.Class] = 1
	}
	head := probe.Fit(samples, probe.Options{Penalty: 0.3, Steps: 150})
	start := *k.untuned
	start.Values = slices.Clone(start.Values)
	k.encoder.SetClassifier(&start, head.Weights, head.Bias)
	if k.Layers == 0 {
		return func() learn.Weights { return start.Values }
	}

	steps := epochs * ((len(training) + k.Batch - 1) / k.Batch)
	trainer, err := k.encoder.NewTrainer(&start, k.Schedule(steps), rng)
	if err != nil {
		panic(err) // The encoder made these weights itself.
	}
	return func() learn.Weights {
		shuffle(training, rng)
		for entries := range slices.Chunk(training, k.Batch) {
			if k.env.Stopped() {
				return nil
			}
			trainer.Step(k.tokens(entries), classesOf[int32](entries))
		}
		return trainer.Tuned().Values
	}
}

func (k *bertKind) model(weights learn.Weights) (learn.Model, error) {
	return base.NewFineTuned(k.env, &bert.Tuned{Layers: k.Layers, Classes: k.untuned.Classes, Values: weights}, k.MaxTokens)
}

func (k *bertKind) inherit(weights learn.Weights, classes learn.ClassMap) learn.Weights {
	old := bert.Tuned{Layers: k.Layers, Classes: len(classes.To), Values: weights}
	return k.encoder.Inherit(&old, classes).Values
}
