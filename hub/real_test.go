package hub_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"labeltide/hub"
	"labeltide/ingest/file"
	"labeltide/ingest/record"
	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/kernels/devicetest"
	"labeltide/learn/encoder/bert"
)

const e5 = "intfloat/e5-small-v2"

type job = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// reference has transformers do some jobs.
func reference[T any](t *testing.T, jobs ...job) (results [][][]T) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), devicetest.Need(t, "LABELTIDE_TEST_PYTHON"), "-B", "testdata/reference.py")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(must(json.Marshal(jobs))), os.Stderr
	if err := json.Unmarshal(must(cmd.Output()), &results); err != nil || len(results) != len(jobs) {
		t.Fatal(len(results), err)
	}
	return results
}

func realEncoder(t *testing.T, name string) *hub.Encoder {
	t.Helper()
	devicetest.Need(t, "LABELTIDE_TEST_PYTHON")
	e := must(hub.FromEnvironment().Encoder(t.Context(), name))
	t.Cleanup(func() { e.Close() })
	return e
}

// awkwardTexts has every character of Unicode within a word, and random mixtures of the troublesome kinds.
func awkwardTexts() (texts []string) {
	var line strings.Builder
	for r := range rune(unicode.MaxRune) {
		if !unicode.Is(unicode.Cs, r) && (r < 0x32400 || r>>12 == 0xe0 || r%997 == 0) {
			line.WriteString("a" + string(r) + "b ")
		}
		if r%256 == 255 && line.Len() > 0 {
			texts = append(texts, line.String())
			line.Reset()
		}
	}
	parts := []string{
		"e", "É", "İ", "ß", "ẞ", "ΑΣ", "ǅ", "\u0301", "\u0327", "\u200d", "\u00ad", "\x00", "\x1c", "\u0085", "\u00a0", "\u2028", " ", "\t",
		"한", "\u1112", "中", "が", "ﬁ", "Ａ", "👩‍👧", "\ufffd", "[SEP]", "##", "’", "≠", "\u037e", "ये", "ไทย", strings.Repeat("x", 49),
	}
	rng := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		for range 1 + rng.IntN(8) {
			line.WriteString(parts[rng.IntN(len(parts))])
		}
		texts = append(texts, line.String())
		line.Reset()
	}
	return texts
}

// streamTexts has one text in so many of the evaluation streams, where they are at hand.
func streamTexts(t *testing.T, oneIn int) (texts []string) {
	t.Helper()
	n := 0
	for _, name := range must(filepath.Glob("../../shared/streams/*.jsonl.zst")) {
		opened := must(os.Open(name))
		err := file.Read(t.Context(), name, opened, file.Options{Shape: record.DefaultShape()}, func(records []record.Record) error {
			for _, r := range records {
				if n++; n%oneIn == 0 {
					texts = append(texts, r.Text)
				}
			}
			return nil
		})
		if opened.Close(); err != nil {
			t.Fatal(err)
		}
	}
	return texts
}

func TestRealWordPieceMatchesHuggingFace(t *testing.T) {
	devicetest.Need(t, "LABELTIDE_TEST_PYTHON")
	oneIn := 50
	if os.Getenv("LABELTIDE_TEST_EVERY_TEXT") != "" {
		oneIn = 1
	}
	texts := append(awkwardTexts(), streamTexts(t, oneIn)...)
	var (
		encoders []*hub.Encoder
		jobs     []job
	)
	for _, name := range []string{e5, "bert-base-cased", "google-bert/bert-base-multilingual-cased"} {
		e := realEncoder(t, name)
		encoders, jobs = append(encoders, e), append(jobs, job{"kind": "ids", "folder": e.Dir(), "texts": texts})
	}
	for m, want := range reference[int32](t, jobs...) {
		for i, text := range texts {
			if got := encoders[m].Tokenizer.Append(nil, text); !slices.Equal(got, want[i]) {
				t.Fatalf("%s: %+q gives %v, want %v", encoders[m].Dir(), text, got, want[i])
			}
		}
	}
}

var realTexts = []string{"The soup was cold, and the waiter didn't care.", "Très bien!", "", strings.Repeat("A long and winding review. ", 12)}

func TestRealEmbeddingsMatchTransformers(t *testing.T) {
	var (
		ours, quantized [][]float32
		jobs            []job
	)
	for name, prefix := range map[string]string{
		e5: "query: ", "sentence-transformers/all-MiniLM-L6-v2": "", "bert-base-uncased": "", "bert-base-cased": "", "bert-base-multilingual-cased": "",
	} {
		model := realEncoder(t, name)
		embed := func(precision kernels.Precision) []float32 {
			e := must(bert.NewEncoder(&model.Pretrained, cpu.New(0), precision))
			var texts []bert.Tokens
			for _, text := range realTexts {
				texts = append(texts, e.Tokenize(text, "", 512, bert.KeepStart))
			}
			return slices.Concat(e.Embed(texts)...)
		}
		ours, quantized = append(ours, embed(kernels.F32)), append(quantized, embed(kernels.Int8))
		jobs = append(jobs, job{"kind": "embeddings", "folder": model.Dir(), "prefix": prefix, "texts": realTexts})
	}
	for i, want := range reference[float32](t, jobs...) {
		folder := jobs[i]["folder"].(string)
		devicetest.MustBeClose(t, folder, ours[i], slices.Concat(want...), 2e-5)
		// The base models have a few huge activations, which cost the others precision.
		cosine := kernels.Dot(ours[i], quantized[i]) / float32(len(realTexts))
		if t.Logf("%s: int8 has a mean cosine of %.4f", folder, cosine); cosine < 0.975 || cosine < 0.99 && strings.Contains(folder, "e5") {
			t.Fail()
		}
	}
}

func TestRealExportAgreesInTransformers(t *testing.T) {
	const limit = 40
	labels, pairs := []string{"bad", "good", "so-so"}, [][2]string{{realTexts[0], "the waiter"}, {realTexts[3], realTexts[3]}, {"a [SEP] b"}}
	for _, text := range realTexts {
		pairs = append(pairs, [2]string{text})
	}
	var (
		ours [][]float32
		jobs []job
	)
	for _, pooling := range []bert.Pooling{bert.Mean, bert.Undeclared} {
		model := realEncoder(t, e5)
		model.Pooling = pooling
		e := must(bert.NewEncoder(&model.Pretrained, cpu.New(0), kernels.F32))
		var texts []bert.Tokens
		for _, pair := range pairs {
			texts = append(texts, e.Tokenize(pair[0], pair[1], limit, bert.KeepStart))
		}
		trainer := must(e.NewTrainer(must(e.Untuned(2, 3)), bert.Schedule{Rate: 2e-3, Steps: 20, Clip: 1}, nil))
		for range 6 {
			trainer.Step(texts, []int32{0, 1, 2, 0, 1, 2, 1})
		}
		dir, probs := t.TempDir(), must(e.Classifier(trainer.Tuned())).Predict(texts)
		for _, file := range must(hub.Export(e, trainer.Tuned(), labels, limit)) {
			must(0, file.Save(dir))
		}
		if probs[0][0]-probs[1][0] < 0.02 {
			t.Fatal("it has learned too little for agreement to mean anything:", probs)
		}
		ours, jobs = append(ours, slices.Concat(probs...)), append(jobs, job{"kind": "classes", "folder": dir, "pairs": pairs, "labels": labels})
	}
	for i, want := range reference[float32](t, jobs...) {
		devicetest.MustBeClose(t, "probabilities", ours[i], slices.Concat(want...), 2e-4)
	}
}
