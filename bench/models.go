package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/learn/han"
	"labeltide/learn/text"
	"labeltide/learn/word2vec"
)

func (c corpus) docs() (docs []text.Doc) {
	for _, r := range c.read() {
		docs = append(docs, text.Append(nil, r.Text))
	}
	return docs
}

// trainVectors trains as a feed does, a step at a time, with the vocabulary growing on the way.
func trainVectors(docs []text.Doc, passes int) *word2vec.Model {
	model, rng := word2vec.New(word2vec.Defaults), rand.NewPCG(1, 1)
	for step := range slices.Chunk(docs, 1000) {
		model.Train(step, passes, func(text.Token) bool { return false }, rng)
	}
	return model
}

func benchWord2vec() {
	for c, passes := range []int{5, 1} { // as many as a feed makes
		corpus := []corpus{tweets, reviews}[c]
		docs, words := corpus.docs(), 0.0
		sentences := make([][]string, len(docs))
		for i, doc := range docs {
			sentences[i] = []string{}
			for _, token := range doc {
				if !token.Is(text.Stop) {
					sentences[i], words = append(sentences[i], strconv.FormatUint(uint64(token.Word()), 36)), words+float64(passes)
				}
			}
		}
		ours := best(func() { trainVectors(docs, passes) })
		for _, cores := range coreCounts() {
			theirs := peer("word2vec", map[string]any{
				"sentences": sentences, "passes": passes, "cores": cores, "negatives": kernels.Negatives, "config": word2vec.Defaults,
			})
			report("word2vec training, "+corpus.name+", 1 core", "words/s", words/ours.Wall,
				"gensim, "+coresName(cores), words/theirs.Wall, "")
		}
	}
}

// productRate is the most multiply-adds a second that one core reaches, on a product that stays in its cache.
func productRate() float64 {
	const rows, in, out, times = 96, 384, 192, 2000
	device := cpu.New(1)
	s, y, x := device.NewStream(kernels.Use{}), device.NewTensor(rows, out), device.NewTensor(rows, in)
	w, b := device.Pack(device.NewTensor(in, out), kernels.F32), device.NewTensor(1, out)
	return rows * in * out * times / best(func() {
		for range times {
			s.Linear(y, x, w, b)
		}
	}).Wall
}

// hanInput is texts as word ids, with the multiply-adds of a forward pass over them.
type hanInput struct {
	texts [][][]int32
	words int
	work  float64
}

var hanConfig = han.Config{Input: word2vec.Defaults.Dim, Hidden: han.Hidden, Classes: 2}

func newHANInput(docs []text.Doc) (in hanInput) {
	vectors, h := trainVectors(docs, 1).Vectors(), hanConfig.Hidden
	in.words = vectors.Len()
	for _, doc := range docs {
		var batch han.Batch
		batch.Add(han.Excerpt(nil, doc), vectors)
		sentences := batch.Sentences()
		in.texts = append(in.texts, sentences)
		in.work += float64(batch.Words()*(6*h*hanConfig.Input+10*h*h) + len(sentences)*22*h*h)
	}
	return in
}

// batches ends one at a number of texts or of words.
func (in hanInput) batches(texts, words int) (batches []*han.Batch) {
	for _, sentences := range in.texts {
		if n := len(batches); n == 0 || batches[n-1].Len() == texts || batches[n-1].Words() >= words {
			batches = append(batches, new(han.Batch))
		}
		batches[len(batches)-1].AddSentences(sentences)
	}
	return batches
}

func benchHAN() {
	peak := productRate()
	for _, c := range []corpus{{"tweets", tweets.stream, 16_000}, {"reviews", reviews.stream, 3200}} {
		in := newHANInput(c.docs())
		for _, cores := range coreCounts() {
			device := cpu.New(cores)
			trainer, table := han.NewTrainer(device, hanConfig, rand.New(rand.NewPCG(1, 1))), device.NewTensor(in.words, hanConfig.Input)
			vectors := make([]float32, in.words*hanConfig.Input)
			for i := range vectors {
				vectors[i] = float32(rand.NormFloat64())
			}
			device.NewStream(kernels.Use{}).Write(table, vectors)
			row := func(job string, passes float64, ours timing) {
				theirs := peer("han_"+job, map[string]any{"texts": in.texts, "words": in.words, "cores": cores, "config": hanConfig, "batch": han.BatchSize})
				n := float64(len(in.texts))
				report(fmt.Sprintf("HAN %s, %s, %s", job, c.name, coresName(cores)), "texts/s", n/ours.Wall, "PyTorch", n/theirs.Wall,
					fmt.Sprintf("%.0f%% of the product's peak", 100*passes*in.work/ours.Wall/peak/float64(cores)))
			}

			net, batches := trainer.Net(), in.batches(len(in.texts), device.BatchRows())
			row("inference", 1, best(func() {
				kernels.Parallel(cores, func(part int) {
					s, probs := device.NewStream(kernels.Use{}), make([]float32, device.BatchRows()*hanConfig.Classes)
					for _, batch := range batches[len(batches)*part/cores : len(batches)*(part+1)/cores] {
						net.Predict(s, probs, table, batch)
					}
				})
			}))

			batches, classes := in.batches(han.BatchSize, 1<<30), slices.Repeat([]int32{0, 1}, han.BatchSize/2)
			row("training", 3, best(func() {
				for _, batch := range batches {
					trainer.Step(table, batch, classes)
				}
			}))
		}
	}
}
