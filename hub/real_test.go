package hub_test

import (
	"bytes"
	"encoding/json"
	"fmt"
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

const (
	e5           = "intfloat/e5-small-v2"
	multilingual = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
	mpnet        = "sentence-transformers/all-mpnet-base-v2"
	sst2         = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
	roberta      = "FacebookAI/roberta-base"
	xlmr         = "FacebookAI/xlm-roberta-base"
	modern       = "answerdotai/ModernBERT-base"
)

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

func TestRealTokenizersMatchHuggingFace(t *testing.T) {
	devicetest.Need(t, "LABELTIDE_TEST_PYTHON")
	oneIn := 50
	if os.Getenv("LABELTIDE_TEST_EVERY_TEXT") != "" {
		oneIn = 1
	}
	texts := append(awkwardTexts(), streamTexts(t, oneIn)...)
	names := []string{roberta, modern, xlmr, multilingual, mpnet, e5, "bert-base-cased", "google-bert/bert-base-multilingual-cased", sst2}
	atOnce := len(names)
	if oneIn == 1 { // The ids of one model then take gigabytes in Python.
		atOnce = 1
	}
	for some := range slices.Chunk(names, atOnce) {
		compareIDs(t, some, texts)
	}
}

func compareIDs(t *testing.T, names, texts []string) {
	var (
		encoders []*hub.Encoder
		jobs     []job
	)
	for _, name := range names {
		e := realEncoder(t, name)
		encoders, jobs = append(encoders, e), append(jobs, job{"kind": "ids", "folder": e.Dir(), "texts": texts})
	}
	for m, want := range reference[int32](t, jobs...) {
		for i, text := range texts {
			if got := encoders[m].Tokenizer.Append(nil, text); !slices.Equal(got, want[i]) {
				t.Errorf("%s: %+q gives %v, want %v", names[m], text, got, want[i])
				break
			}
		}
		t.Log(names[m], "was compared on", len(texts), "texts")
	}
}

var realTexts = []string{"The soup was cold, and the waiter didn't care.", "Très bien!", "", strings.Repeat("A long and winding review. ", 24)}

func TestRealEmbeddingsMatchTransformers(t *testing.T) {
	var (
		ours, quantized [][]float32
		jobs            []job
	)
	for name, prefix := range map[string]string{
		e5: "query: ", "sentence-transformers/all-MiniLM-L6-v2": "", "bert-base-uncased": "", "bert-base-multilingual-cased": "",
		multilingual: "", mpnet: "", sst2: "", roberta: "", xlmr: "", modern: "",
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
		devicetest.MustBeClose(t, folder, ours[i], slices.Concat(want...), 3e-4)
		// The base models have a few huge activations, which cost the others precision.
		cosine := kernels.Dot(ours[i], quantized[i]) / float32(len(realTexts))
		if t.Logf("%s: int8 has a mean cosine of %.4f", folder, cosine); cosine < 0.98 || cosine < 0.99 && strings.Contains(folder, "e5") {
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
	for _, c := range []struct {
		name    string
		pooling bert.Pooling
	}{{e5, bert.Mean}, {e5, bert.Undeclared}, {multilingual, bert.Mean}, {sst2, bert.Mean}, {roberta, bert.Mean}, {mpnet, bert.Mean}, {modern, bert.First}} {
		model := realEncoder(t, c.name)
		model.Pooling = c.pooling
		model.Prefix = "query: "
		e := must(bert.NewEncoder(&model.Pretrained, cpu.New(0), kernels.F32))
		var texts []bert.Tokens
		for _, pair := range pairs {
			texts = append(texts, e.Tokenize(pair[0], pair[1], limit, bert.KeepStart))
		}
		trainer := must(e.NewTrainer(must(e.Untuned(2, 3)), bert.Schedule{Rate: 0.75 / float64(e.Hidden), Steps: 20, Clip: 1}, nil))
		for range 6 {
			trainer.Step(texts, []int32{0, 1, 2, 0, 1, 2, 1})
		}
		dir, probs := t.TempDir(), must(e.Classifier(trainer.Tuned())).Predict(texts)
		for _, file := range must(hub.Export(e, trainer.Tuned(), labels, limit)) {
			must(0, file.Save(dir))
		}
		if probs[0][0]-probs[1][0] < 0.02 {
			t.Error(c.name, "has learned too little for agreement to mean anything:", probs)
		}
		devicetest.MustBeClose(t, "the export of "+c.name+", read back", ownAnswers(t, dir, pairs, limit), slices.Concat(probs...), 2e-4)
		ours, jobs = append(ours, slices.Concat(probs...)), append(jobs, job{"kind": "classes", "folder": dir, "pairs": pairs, "labels": labels})
	}
	// A published tokenizer takes "[SEP]" in a text for the separator. Ours, and those that we export, keep it text.
	pairs = slices.DeleteFunc(slices.Clone(pairs), func(pair [2]string) bool { return strings.Contains(pair[0], "[SEP]") })
	published := realEncoder(t, sst2)
	ours = append(ours, ownAnswers(t, published.Dir(), pairs, published.MaxTokens))
	jobs = append(jobs, job{"kind": "classes", "folder": published.Dir(), "pairs": pairs, "labels": published.Labels})
	for i, want := range reference[float32](t, jobs...) {
		devicetest.MustBeClose(t, fmt.Sprint("the probabilities of model ", i), ours[i], slices.Concat(want...), 2e-4)
	}
}

// ownAnswers returns the probabilities that a classifier's folder gives.
func ownAnswers(t *testing.T, dir string, pairs [][2]string, limit int) []float32 {
	t.Helper()
	model := must(hub.OpenEncoder(dir))
	defer model.Close()
	e := must(bert.NewEncoder(&model.Pretrained, cpu.New(0), kernels.F32))
	var texts []bert.Tokens
	for _, pair := range pairs {
		texts = append(texts, e.Tokenize(pair[0], pair[1], limit, bert.KeepStart))
	}
	return slices.Concat(must(e.OwnClassifier()).Predict(texts)...)
}
