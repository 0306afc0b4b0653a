package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"

	"labeltide/hub"
	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/learn/encoder/bert"
)

var encoderName = flag.String("encoder", "intfloat/e5-small-v2", "the BERT to measure")

func openEncoder() *hub.Encoder { return must(hub.FromEnvironment().Encoder(background, *encoderName)) }

func (c corpus) texts() (texts []string) {
	for _, r := range c.read() {
		texts = append(texts, r.Text)
	}
	return texts
}

// families has a model of each family, and with that each kind of tokenizer.
var families = []string{
	"distilbert/distilbert-base-uncased", "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base",
	"sentence-transformers/all-mpnet-base-v2", "answerdotai/ModernBERT-base",
}

func benchTokenizers() {
	for _, name := range families {
		model := must(hub.FromEnvironment().Encoder(background, name))
		for _, c := range []corpus{{"tweets", tweets.stream, 30_000}, {"reviews", reviews.stream, 3000}, {"German tweets", "tweets_german", 3000}} {
			texts, tokens := c.texts(), 0.0
			ours := best(func() { // The collections between two runs empty the cache of words.
				var ids []int32
				tokens = 0
				for _, text := range texts {
					ids = model.Tokenizer.Append(ids[:0], text)
					tokens += float64(len(ids))
				}
			})
			theirs := peerIn("bert", "tokenize", map[string]any{"folder": model.Dir(), "texts": texts})
			measure := fmt.Sprintf("%s of %s, %s, 1 core", model.Tokenizer.File.Model.Kind(), name, c.name)
			report(measure, "tokens/s", tokens/ours.Wall, "tokenizers", tokens/theirs.Wall, "")
		}
		check(model.Close())
	}
}

// benchFamilies measures each in int8, on one core.
func benchFamilies() {
	for _, name := range families {
		model := must(hub.FromEnvironment().Encoder(background, name))
		exact := must(bert.NewEncoder(&model.Pretrained, cpu.New(0), kernels.F32))
		quantized := must(bert.NewEncoder(&model.Pretrained, cpu.New(1), kernels.Int8))
		for i, c := range []corpus{{"tweets", tweets.stream, 96}, {"reviews", reviews.stream, 10}} {
			in := newBERTInput(exact, c.texts())
			var embeddings [][]float32
			ours := best(func() { embeddings = quantized.Embed(in.texts) })
			theirs := peerIn("bert", "onnx_inference", onnxJob(model, in, 1, kernels.Int8, i))
			note := fmt.Sprintf("mean cosine to f32 %.4f", meanCosine(embeddings, exact.Embed(in.texts)))
			report(fmt.Sprintf("%s, int8, %s", name, c.name), "tokens per CPU second", in.tokens/ours.CPU, "ONNX Runtime", in.tokens/theirs.CPU, note)
		}
		check(model.Close())
	}
}

// onnxJob has the batch sizes that suit the peers best for tweets, which are corpus 0, and for reviews.
func onnxJob(model *hub.Encoder, in bertInput, cores int, precision kernels.Precision, corpus int) map[string]any {
	return map[string]any{
		"folder": model.Dir(), "texts": in.ids, "cores": cores, "precision": precision.String(),
		"sizes": [][]int{{8, 32}, {1, 4}}[corpus], "repeats": 2,
	}
}

func meanCosine(a, b [][]float32) (mean float32) {
	for i := range a {
		mean += kernels.Dot(a[i], b[i]) / float32(len(a))
	}
	return mean
}

// bertInput is tokenized texts, with the multiply-adds of a forward pass over them.
type bertInput struct {
	texts        []bert.Tokens
	ids          [][]int32
	tokens, work float64
}

func newBERTInput(e *bert.Encoder, texts []string) (in bertInput) {
	for _, text := range texts {
		t := e.Tokenize(text, "", 256, bert.KeepStart)
		in.texts, in.ids, in.tokens = append(in.texts, t), append(in.ids, t.IDs), in.tokens+float64(len(t.IDs))
		in.work += float64(e.Layers * len(t.IDs) * e.Hidden * (4*e.Hidden + 2*e.Inner + 2*len(t.IDs)))
	}
	return in
}

func benchInference() {
	model, peak := openEncoder(), productRate()
	for _, cores := range coreCounts() {
		device := cpu.New(cores)
		exact := must(bert.NewEncoder(&model.Pretrained, device, kernels.F32))
		quantized := must(bert.NewEncoder(&model.Pretrained, device, kernels.Int8))
		for i, c := range []corpus{{"tweets", tweets.stream, 256}, {"reviews", reviews.stream, 32}} {
			in, embeddings := newBERTInput(exact, c.texts()), map[kernels.Precision][][]float32{}
			for _, e := range []*bert.Encoder{exact, quantized} {
				ours := best(func() { embeddings[e.Precision] = e.Embed(in.texts) })
				job := onnxJob(model, in, cores, e.Precision, i)
				note := fmt.Sprintf("%.0f%% of the f32 product's peak", 100*in.work/ours.Wall/peak/float64(cores))
				row := func(name, function string) {
					report(fmt.Sprintf("BERT inference, %s, %s, %s", e.Precision, c.name, coresName(cores)), "tokens/s", in.tokens/ours.Wall,
						name, in.tokens/peerIn("bert", function, job).Wall, note)
				}
				if e == exact {
					row("PyTorch", "pytorch_inference")
				} else {
					note += fmt.Sprintf("; mean cosine to f32 %.4f", meanCosine(embeddings[kernels.Int8], embeddings[kernels.F32]))
				}
				row("ONNX Runtime", "onnx_inference")
			}
		}
	}
}

func benchFineTuning() {
	const batch = 32
	model, peak := openEncoder(), productRate()
	for _, cores := range coreCounts() {
		device := cpu.New(cores)
		e := must(bert.NewEncoder(&model.Pretrained, device, kernels.F32))
		in, classes := newBERTInput(e, corpus{"tweets", tweets.stream, 3 * batch}.texts()), slices.Repeat([]int32{0, 1}, batch/2)
		// Without instructions for it, bf16 is only slower, for us and for PyTorch.
		for _, precision := range slices.Compact([]kernels.Precision{kernels.F32, device.Fastest(true)}) {
			schedule := bert.Schedule{Rate: 2e-5, Decay: 0.01, Steps: 100, Clip: 1, Precision: precision}
			trainer := must(e.NewTrainer(must(e.Untuned(bert.All, 2)), schedule, rand.New(rand.NewPCG(1, 1))))
			ours := best(func() {
				for texts := range slices.Chunk(in.texts, batch) {
					trainer.Step(texts, classes)
				}
			})
			theirs := peerIn("bert", "pytorch_training", map[string]any{
				"folder": model.Dir(), "texts": in.ids, "cores": cores, "precision": precision.String(), "batch": batch,
			})
			report(fmt.Sprintf("BERT fine-tuning, %s, tweets, %s", precision, coresName(cores)), "tokens/s", in.tokens/ours.Wall,
				"PyTorch", in.tokens/theirs.Wall, fmt.Sprintf("%.0f%% of the f32 product's peak", 100*3*in.work/ours.Wall/peak/float64(cores)))
		}
	}
}
