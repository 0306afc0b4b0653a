package main

import (
	"fmt"
	"slices"
	"time"

	"labeltide/kernels"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/encoder/bert/berttest"
	"labeltide/learn/han"
)

// A corpus has the lengths in tokens of real texts, at every twentieth of their range: tweets about COVID vaccines, and
// reviews of restaurants.
type corpus struct {
	name    string
	texts   int
	lengths []int
}

var corpora = []corpus{
	{"tweets", 4096, []int{11, 16, 19, 22, 24, 28, 31, 33, 37, 41, 45, 49, 51, 55, 58, 60, 63, 66, 69, 77}},
	{"reviews", 1024, []int{25, 45, 58, 71, 84, 96, 107, 115, 127, 139, 153, 168, 184, 202, 228, 254, 299, 349, 421, 512}},
}

func (c corpus) sample(words, longest int) (texts [][]int32) {
	for range c.texts {
		text := make([]int32, min(longest, c.lengths[rng.IntN(len(c.lengths))]))
		for i := range text {
			text[i] = 1 + rng.Int32N(int32(words-1))
		}
		texts = append(texts, text)
	}
	return texts
}

// A size is that of a well-known encoder.
type size struct {
	name                  string
	hidden, layers, heads int
}

var (
	small = size{"small", 384, 12, 12} // e5-small-v2
	base  = size{"base", 768, 12, 12}
	large = size{"large", 1024, 24, 16}
)

func (s size) config() bert.Config {
	c := berttest.Tiny
	c.Vocabulary = 300
	if *tiny {
		return c
	}
	c.Vocabulary = 30522
	c.Hidden = s.hidden
	c.Layers = s.layers
	c.Heads = s.heads
	c.Inner = 4 * s.hidden
	c.Positions = 512
	return c
}

// best is the fastest of three runs, after one to warm up.
func best(run func()) float64 {
	var seconds []float64
	for range 4 {
		began := time.Now()
		run()
		seconds = append(seconds, time.Since(began).Seconds())
	}
	return slices.Min(seconds[1:])
}

// batch is the number of texts in a step of training.
const batch = 32

func timeModels(device kernels.Device) (rows []row) {
	for _, s := range []size{small, base, large} {
		if isWanted(s.name) {
			rows = append(rows, timeInference(device, s)...)
		}
	}
	if isWanted("tuning") {
		rows = slices.Concat(rows, timeTuning(device, small), timeTuning(device, base))
	}
	if isWanted("han") {
		rows = append(rows, timeHAN(device)...)
	}
	return rows
}

// operations counts the multiplications and additions of a forward pass's products, those of attention too.
func operations(c bert.Config, texts [][]int32) (sum float64) {
	for _, text := range texts {
		perToken := 4*c.Hidden + 2*c.Inner + 2*len(text)
		sum += 2 * float64(c.Layers*c.Hidden) * float64(perToken*len(text))
	}
	return sum
}

func timeInference(device kernels.Device, s size) (rows []row) {
	config := s.config()
	model := berttest.Random(config)
	e := must(bert.NewEncoder(model, device, device.Fastest(false)))
	exact := must(bert.NewEncoder(model, host, kernels.F32))
	add := func(name string, ids [][]int32, together int) {
		texts := asTokens(ids)
		seconds := best(func() {
			for some := range slices.Chunk(texts, together) {
				e.Embed(some)
			}
		})
		rows = append(rows, row{
			name: fmt.Sprintf("BERT-%s in %s, %s", s.name, e.Precision, name), texts: len(ids), seconds: seconds,
			operations: operations(config, ids),
			job:        map[string]any{"kind": "bert_inference", "config": config, "texts": ids, "together": together},
		})
	}
	for _, c := range corpora {
		ids := c.sample(config.Vocabulary, config.Positions)
		must(0, checkDepth(fmt.Sprintf("BERT-%s, %s", s.name, c.name), e, exact, asTokens(ids)))
		add(c.name, ids, len(ids))
	}
	tweets := corpora[0].sample(config.Vocabulary, config.Positions)
	add("one tweet at a time", tweets[:batch], 1)
	return rows
}

func timeTuning(device kernels.Device, s size) (rows []row) {
	const steps = 10
	const passes = 3 // A backward pass has the products of two forward ones.
	config := s.config()
	e := must(bert.NewEncoder(berttest.Random(config), device, device.Fastest(false)))
	schedule := bert.Schedule{Rate: 2e-5, Decay: 0.01, Steps: 100, Clip: 1, Precision: device.Fastest(true)}
	trainer := must(e.NewTrainer(must(e.Untuned(bert.All, 2)), schedule, rng))
	for _, c := range corpora {
		ids := c.sample(config.Vocabulary, config.Positions)
		ids = ids[:min(len(ids), steps*batch)]
		texts := asTokens(ids)
		seconds := best(func() {
			for some := range slices.Chunk(texts, batch) {
				trainer.Step(some, slices.Repeat([]int32{0, 1}, batch/2))
			}
		})
		rows = append(rows, row{
			name: fmt.Sprintf("Fine-tuning BERT-%s in %s, %s", s.name, schedule.Precision, c.name), texts: len(ids), seconds: seconds,
			operations: passes * operations(config, ids),
			job:        map[string]any{"kind": "bert_training", "config": config, "texts": ids, "batch": batch},
		})
	}
	return rows
}

const (
	hanWords         = 20_000 // in its vocabulary
	hanSentenceWords = 12
	hanTextWords     = 80
)

var hanConfig = han.Config{Input: 32, Hidden: han.Hidden, Classes: 2}

func timeHAN(device kernels.Device) (rows []row) {
	trainer := han.NewTrainer(device, hanConfig, rng)
	table := randomVectors(device, rng)
	s := device.NewStream(kernels.Use{})
	for _, c := range corpora {
		var texts [][][]int32
		for _, text := range c.sample(hanWords, hanTextWords) {
			texts = append(texts, slices.Collect(slices.Chunk(text, hanSentenceWords)))
		}
		batches := func(most int) (all []*han.Batch) {
			for _, sentences := range texts {
				if n := len(all); n == 0 || all[n-1].Len() == most || all[n-1].Words() >= device.BatchRows() {
					all = append(all, new(han.Batch))
				}
				all[len(all)-1].AddSentences(sentences)
			}
			return all
		}
		add := func(job string, batches []*han.Batch, do func(*han.Batch)) {
			seconds := best(func() {
				for _, b := range batches {
					do(b)
				}
			})
			rows = append(rows, row{
				name: fmt.Sprintf("HAN %s, %s", job, c.name), texts: len(texts), seconds: seconds,
				job: map[string]any{"kind": "han_" + job, "config": hanConfig, "texts": texts, "words": hanWords, "batch": batch},
			})
		}
		net, probs := trainer.Net(), make([]float32, len(texts)*hanConfig.Classes)
		add("inference", batches(len(texts)), func(b *han.Batch) { net.Predict(s, probs, table, b) })
		add("training", batches(batch), func(b *han.Batch) { trainer.Step(table, b, slices.Repeat([]int32{0, 1}, batch/2)[:b.Len()]) })
	}
	return rows
}
