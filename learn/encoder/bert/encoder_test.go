package bert_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/kernels/devicetest"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/encoder/bert/berttest"
)

func tiny(t *testing.T, device kernels.Device, precision kernels.Precision) *bert.Encoder {
	t.Helper()
	e, err := bert.NewEncoder(berttest.Random(berttest.Tiny, "good", "bad"), device, precision)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// sample returns texts that have the word of their class among letters.
func sample(e *bert.Encoder, n int) (texts []bert.Tokens, classes []int32) {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range n {
		words := []string{[]string{"bad", "good"}[i%2]}
		for range rng.IntN(6) {
			words = append(words, string('a'+rng.Int32N(26)))
		}
		texts, classes = append(texts, e.Tokenize(strings.Join(words, " "), "", 64, bert.KeepStart)), append(classes, int32(i%2))
	}
	return texts, classes
}

func TestLowerPrecisionsStayClose(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device kernels.Device) {
		exact := tiny(t, device, kernels.F32)
		texts, _ := sample(exact, 4)
		want := slices.Concat(exact.Embed(texts)...)
		for _, precision := range []kernels.Precision{kernels.BF16, kernels.Int8, kernels.F16} {
			if !device.Supports(precision) {
				continue
			}
			got := slices.Concat(tiny(t, device, precision).Embed(texts)...)
			if devicetest.MustBeClose(t, precision.String(), got, want, 0.005); slices.Equal(got, want) {
				t.Errorf("%s gives just what f32 does", precision)
			}
		}
	})
}

func TestAnEmbeddingDependsOnNeitherItsBatchNorTheCores(t *testing.T) {
	for _, precision := range []kernels.Precision{kernels.F32, kernels.Int8} {
		alone, together := tiny(t, cpu.New(1), precision), tiny(t, cpu.New(3), precision)
		texts, _ := sample(alone, 150)
		for i, got := range together.Embed(texts) {
			if !slices.Equal(got, alone.Embed(texts[i : i+1])[0]) {
				t.Fatalf("%s: text %d differs", precision, i)
			}
		}
	}
}

func TestFineTuningLearns(t *testing.T) {
	device := cpu.New(0)
	e := tiny(t, device, device.Fastest(false))
	texts, classes := sample(e, 24*8+16)
	for layers, precision := range map[int]kernels.Precision{bert.All: kernels.F32, 1: kernels.BF16} {
		start, err := e.Untuned(layers, 2)
		if err != nil {
			t.Fatal(err)
		}
		schedule := bert.Schedule{Rate: 3e-3, Steps: 24, Warmup: 2, Clip: 1, Precision: precision}
		trainer, err := e.NewTrainer(start, schedule, rand.New(rand.NewPCG(1, 1)))
		if err != nil {
			t.Fatal(err)
		}
		for step := range schedule.Steps {
			trainer.Step(texts[step*8:][:8], classes[step*8:][:8])
		}
		classifier, err := e.Classifier(trainer.Tuned())
		if err != nil {
			t.Fatal(err)
		}
		for i, probs := range classifier.Predict(texts[24*8:]) {
			if probs[classes[i]] < 0.5 {
				t.Errorf("%d layers in %s: an unseen text of class %d gets %v", layers, precision, classes[i], probs)
			}
		}
	}
}

func TestTruncation(t *testing.T) {
	e := tiny(t, cpu.New(1), kernels.F32)
	for _, c := range []struct {
		text, target string
		cut          bert.Cut
		want         string
		second       int
	}{
		{"", "", bert.KeepStart, "[CLS] [SEP]", 0},
		{"a b c d e f g h i j", "", bert.KeepStart, "[CLS] a b c d e f [SEP]", 0},
		{"a b c d e f g h i j", "", bert.KeepEnds, "[CLS] a b c h i j [SEP]", 0},
		{"a b c d e f g", "x", bert.KeepStart, "[CLS] a b c d [SEP] x [SEP]", 6},
		{"a", "t u v w x y z", bert.KeepEnds, "[CLS] a [SEP] t u v w [SEP]", 3},
		{"a b c d e", "v w x y", bert.KeepStart, "[CLS] a b c [SEP] v w [SEP]", 5},
	} {
		tokens := e.Tokenize(c.text, c.target, 8, c.cut)
		var pieces []string
		for _, id := range tokens.IDs {
			pieces = append(pieces, e.Tokenizer.Pieces[id])
		}
		if got := strings.Join(pieces, " "); got != c.want || tokens.Second != c.second {
			t.Errorf("%q, %q: got %s with the second segment at %d", c.text, c.target, got, tokens.Second)
		}
	}
}

func TestCUDAShrinksItsBatchesToFit(t *testing.T) {
	small, cpu := devicetest.GPU(t, 6<<20), tiny(t, cpu.New(0), kernels.F32)
	e, before := tiny(t, small, kernels.F32), small.BatchRows()
	texts, _ := sample(e, 200)
	devicetest.MustBeClose(t, "embeddings", slices.Concat(e.Embed(texts)...), slices.Concat(cpu.Embed(texts)...), 1e-5)
	if small.BatchRows() == before {
		t.Error("memory never ran out")
	}
}

func TestCUDAReplaysMixedBatchesFromAFewGraphs(t *testing.T) {
	const batches = 60
	onGPU := tiny(t, devicetest.GPU(t, 1<<30), kernels.F16)
	onCPU := tiny(t, cpu.New(0), kernels.F32)
	count := devicetest.Events(t)
	for i := range batches { // No two have the same lengths.
		texts := []bert.Tokens{{IDs: slices.Repeat([]int32{5}, 8+i%8)}, {IDs: slices.Repeat([]int32{6}, 8+i/8)}}
		devicetest.MustBeClose(t, "embeddings", slices.Concat(onGPU.Embed(texts)...), slices.Concat(onCPU.Embed(texts)...), 2e-3)
	}
	if count("built") > 4 || count("replayed") < batches*3/4 {
		t.Errorf("%d graphs were built, and %d batches replayed", count("built"), count("replayed"))
	}
}
