// Package hubtest provides models for tests.
package hubtest

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"labeltide/hub"
	"labeltide/kernels"
	"labeltide/kernels/cpu"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/encoder/bert/berttest"
)

// Folder writes a tiny BERT that knows these words, and declares no head.
func Folder(tb testing.TB, words ...string) string {
	tb.Helper()
	model, dir := berttest.Random(berttest.Tiny, words...), tb.TempDir()
	model.Pooling = bert.Undeclared
	encoder, err := bert.NewEncoder(model, cpu.New(1), kernels.F32)
	if err != nil {
		tb.Fatal(err)
	}
	tuned, err := encoder.Untuned(0, 2)
	if err != nil {
		tb.Fatal(err)
	}
	files, err := hub.Export(encoder, tuned, []string{"a", "b"}, model.MaxTokens)
	for _, file := range files {
		if file.Name == "config.json" {
			config, _ := io.ReadAll(file.Content) // It is in memory.
			file.Content = bytes.NewReader(bytes.Replace(config, []byte("ForSequenceClassification"), []byte("Model"), 1))
		}
		err = errors.Join(err, file.Save(dir))
	}
	if err != nil {
		tb.Fatal(err)
	}
	return dir
}
