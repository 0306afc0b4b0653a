// Package hubtest provides models for tests.
package hubtest

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"labeltide/hub"
	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/learn"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/encoder/bert/berttest"
	"labeltide/learn/probe"
)

// Folder writes a tiny BERT that knows these words, and declares no head.
func Folder(tb testing.TB, words ...string) string {
	tb.Helper()
	encoder := tiny(tb, bert.Undeclared, words)
	dir := save(tb, encoder, must(tb, func() (*bert.Tuned, error) { return encoder.Untuned(0, 2) }), []string{"a", "b"})
	path := filepath.Join(dir, "config.json")
	config := must(tb, func() ([]byte, error) { return os.ReadFile(path) })
	if err := os.WriteFile(path, bytes.Replace(config, []byte("ForSequenceClassification"), []byte("Model"), 1), 0o600); err != nil {
		tb.Fatal(err)
	}
	return dir
}

// Classifier writes a tiny BERT with a head that has learned some labels from examples.
func Classifier(tb testing.TB, words, labels []string, examples []learn.Example) string {
	tb.Helper()
	encoder := tiny(tb, bert.Mean, words)
	tuned := must(tb, func() (*bert.Tuned, error) { return encoder.Untuned(0, len(labels)) })
	untrained := must(tb, func() (*bert.Classifier, error) { return encoder.Classifier(tuned) })
	samples := make([]probe.Sample, len(examples))
	for i, e := range examples {
		text := encoder.Tokenize(e.Text, "", encoder.MaxTokens, bert.KeepStart)
		samples[i] = probe.Sample{X: untrained.Features([]bert.Tokens{text})[0], Target: make([]float32, len(labels))}
		samples[i].Target[e.Class] = 1
	}
	head := probe.Fit(samples, probe.Options{Penalty: 0.1, Steps: 200})
	encoder.SetClassifier(tuned, head.Weights, head.Bias)
	return save(tb, encoder, tuned, labels)
}

func tiny(tb testing.TB, pooling bert.Pooling, words []string) *bert.Encoder {
	tb.Helper()
	model := berttest.Random(berttest.Tiny, words...)
	model.Pooling = pooling
	return must(tb, func() (*bert.Encoder, error) { return bert.NewEncoder(model, cpu.New(1), kernels.F32) })
}

func save(tb testing.TB, encoder *bert.Encoder, tuned *bert.Tuned, labels []string) string {
	tb.Helper()
	dir := tb.TempDir()
	files, err := hub.Export(encoder, tuned, labels, encoder.MaxTokens)
	for _, file := range files {
		err = errors.Join(err, file.Save(dir))
	}
	if err != nil {
		tb.Fatal(err)
	}
	return dir
}

func must[T any](tb testing.TB, get func() (T, error)) T {
	tb.Helper()
	value, err := get()
	if err != nil {
		tb.Fatal(err)
	}
	return value
}
