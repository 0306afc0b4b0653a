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

func benchWordPiece() {
	model := openEncoder()
	for _, c := range []corpus{{"tweets", tweets.stream, 30_000}, {"reviews", reviews.stream, 3000}} {
		texts, tokens := c.texts(), 0.0
		ours := best(func() {
			var ids []int32
			tokens = 0
			for _, text := range texts {
				ids = model.Tokenizer.Append(ids[:0], text)
				tokens += float64(len(ids))
			}
		})
		theirs := peerIn("bert", "wordpiece", map[string]any{"folder": model.Dir(), "texts": texts})
		report("WordPiece, "+c.name+", 1 core", "tokens/s", tokens/ours.Wall, "tokenizers", tokens/theirs.Wall, "")
	}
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
				job := map[string]any{
					"folder": model.Dir(), "texts": in.ids, "cores": cores, "precision": e.Precision.String(),
					"sizes": [][]int{{8, 32}, {1, 4}}[i], "repeats": 2,
				}
				note := fmt.Sprintf("%.0f%% of the f32 product's peak", 100*in.work/ours.Wall/peak/float64(cores))
				row := func(name, function string) {
					report(fmt.Sprintf("BERT inference, %s, %s, %d cores", e.Precision, c.name, cores), "tokens/s", in.tokens/ours.Wall,
						name, in.tokens/peerIn("bert", function, job).Wall, note)
				}
				if e == exact {
					row("PyTorch", "pytorch_inference")
				} else {
					var cosine float32
					for i, v := range embeddings[kernels.Int8] {
						cosine += kernels.Dot(v, embeddings[kernels.F32][i]) / float32(len(in.texts))
					}
					note += fmt.Sprintf("; mean cosine to f32 %.4f", cosine)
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
			report(fmt.Sprintf("BERT fine-tuning, %s, tweets, %d cores", precision, cores), "tokens/s", in.tokens/ours.Wall,
				"PyTorch", in.tokens/theirs.Wall, fmt.Sprintf("%.0f%% of the f32 product's peak", 100*3*in.work/ours.Wall/peak/float64(cores)))
		}
	}
}
