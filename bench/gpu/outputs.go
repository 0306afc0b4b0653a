package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/encoder/bert/berttest"
	"labeltide/learn/han"
)

// The device suite has small shapes. These checks compare whole models with the CPU's f32, at the sizes that a busy feed has.

// The most that a result may differ from the CPU's, as a share of its length.
const (
	hanTolerance = 0.01
	// AdamW moves a weight as far for a gradient that is all rounding as for any other, so this is wide.
	trainingTolerance = 0.35
)

var embeddingTolerances = map[kernels.Precision]float64{kernels.F32: 0.001, kernels.F16: 0.02, kernels.Int8: 0.15}

const trainingSteps = 3

var host = cpu.New(0)

// distance is the length of got - want, as a share of want's.
func distance(got, want []float32) float64 {
	var apart, length float64
	for i, v := range want {
		difference := float64(got[i] - v)
		apart += difference * difference
		length += float64(v) * float64(v)
	}
	return math.Sqrt(apart / length)
}

// worstDistance is NaN if any is.
func worstDistance(got, want [][]float32) (worst float64) {
	for i := range want {
		worst = max(worst, distance(got[i], want[i]))
	}
	return worst
}

func report(what string, off, tolerance float64) error {
	if !(off <= tolerance) {
		return fmt.Errorf("%s: %.2g from the CPU's result, and %g is allowed", what, off, tolerance)
	}
	fmt.Printf("%s: %.2g from the CPU's result.\n", what, off)
	return nil
}

// fullBatch returns reviews that fill one of the device's batches.
func fullBatch(device kernels.Device, words, longest int) (texts [][]int32) {
	room := device.BatchRows()
	for _, text := range corpora[len(corpora)-1].sample(words, longest) {
		room -= len(text)
		if room < 0 && len(texts) > 0 {
			break
		}
		texts = append(texts, text)
	}
	return texts
}

func asTokens(ids [][]int32) (texts []bert.Tokens) {
	for _, text := range ids {
		texts = append(texts, bert.Tokens{IDs: text})
	}
	return texts
}

// lopsided returns classes. With as many of each, the gradients of random texts would cancel and leave their rounding.
func lopsided(n int) []int32 { return slices.Repeat([]int32{0, 1, 1, 1}, n)[:n] }

// randomModel has a family's layers at BERT-base's width. Three of them include both of ModernBERT's kinds.
func randomModel(family string) *bert.Pretrained {
	size := base.config()
	size.Layers = min(3, size.Layers)
	config := must(bert.ParseConfig(fmt.Appendf(nil, `{"model_type": %q, "vocab_size": %d, "hidden_size": %d, "num_hidden_layers": %d,
		"num_attention_heads": %d, "intermediate_size": %d, "max_position_embeddings": %d}`,
		family, size.Vocabulary, size.Hidden, size.Layers, size.Heads, size.Inner, size.Positions)))
	model := berttest.Random(config)
	random := model.Weights
	model.Weights = func(name string, rows, cols int) ([]float32, error) {
		if strings.HasSuffix(name, "norm.weight") { // It is a gain, which berttest knows by BERT's name.
			name += " LayerNorm.weight"
		}
		return random(name, rows, cols)
	}
	return model
}

func checkFamily(device kernels.Device, family string) error {
	model := randomModel(family)
	ours := must(bert.NewEncoder(model, device, device.Fastest(false)))
	exact := must(bert.NewEncoder(model, host, kernels.F32))
	texts := asTokens(fullBatch(device, model.Vocabulary, model.MostTokens()))
	want := exact.Embed(texts)
	off := worstDistance(ours.Embed(texts), want)

	const repeats = 8 // A small batch that comes again is replayed as a graph.
	for range repeats {
		off = max(off, worstDistance(ours.Embed(texts[:1]), want[:1]))
	}
	if err := report(fmt.Sprintf("%s, %d texts in %s", family, len(texts), ours.Precision), off, embeddingTolerances[ours.Precision]); err != nil {
		return err
	}

	texts = texts[:min(batch, len(texts))]
	precision := device.Fastest(true)
	off = distance(learned(ours, precision, texts), learned(exact, kernels.F32, texts))
	return report(fmt.Sprintf("%s, %d steps of fine-tuning in %s", family, trainingSteps, precision), off, trainingTolerance)
}

// learned returns how some steps without dropout change each weight.
func learned(e *bert.Encoder, precision kernels.Precision, texts []bert.Tokens) []float32 {
	// From a classifier of zeros, the sign of one gradient that is all rounding would steer every later step.
	start := must(e.Untuned(bert.All, 2))
	seeded := rand.New(rand.NewPCG(3, 3))
	for i := range start.Values {
		start.Values[i] += 0.01 * float32(seeded.NormFloat64())
	}
	trainer := must(e.NewTrainer(start, bert.Schedule{Rate: 1e-4, Steps: 100, Clip: 1, Precision: precision}, nil))
	for range trainingSteps {
		trainer.Step(texts, lopsided(len(texts)))
	}
	changes := slices.Clone(trainer.Tuned().Values)
	for i, before := range start.Values {
		changes[i] -= before
	}
	return changes
}

// checkDepth compares texts from all over the batches of a model that is too deep for the CPU to read them all.
func checkDepth(what string, ours, exact *bert.Encoder, texts []bert.Tokens) error {
	const samples = 16
	all := ours.Embed(texts)
	var got [][]float32
	var sampled []bert.Tokens
	for i := len(texts) - 1; i >= 0; i -= max(1, len(texts)/samples) {
		got = append(got, all[i])
		sampled = append(sampled, texts[i])
	}
	return report(what, worstDistance(got, exact.Embed(sampled)), embeddingTolerances[ours.Precision])
}

func checkHAN(device kernels.Device) error {
	texts := fullBatch(device, hanWords, hanTextWords)
	off := worstDistance(trainedHAN(device, texts), trainedHAN(host, texts))
	return report(fmt.Sprintf("HAN, %d texts after %d steps on them", len(texts), trainingSteps), off, hanTolerance)
}

// trainedHAN returns the texts' probabilities after it has trained on them. It starts from the same weights every time.
func trainedHAN(device kernels.Device, texts [][]int32) [][]float32 {
	seeded := rand.New(rand.NewPCG(2, 2))
	table := randomVectors(device, seeded)
	trainer := han.NewTrainer(device, hanConfig, seeded)
	all := new(han.Batch)
	for _, text := range texts {
		all.AddSentences(slices.Collect(slices.Chunk(text, hanSentenceWords)))
	}
	for range trainingSteps {
		trainer.Step(table, all, lopsided(len(texts)))
	}
	probs := make([]float32, len(texts)*hanConfig.Classes)
	trainer.Net().Predict(device.NewStream(kernels.Use{}), probs, table, all)
	return slices.Collect(slices.Chunk(probs, hanConfig.Classes))
}

func randomVectors(device kernels.Device, from *rand.Rand) kernels.Tensor {
	vectors := make([]float32, hanWords*hanConfig.Input)
	for i := range vectors {
		vectors[i] = float32(from.NormFloat64())
	}
	table := device.NewTensor(hanWords, hanConfig.Input)
	s := device.NewStream(kernels.Use{})
	s.Write(table, vectors)
	s.Wait()
	return table
}
