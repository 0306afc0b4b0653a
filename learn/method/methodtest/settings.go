// Package methodtest makes methods for tests.
package methodtest

import (
	"strings"
	"testing"

	"labeltide/kernels/cpu"
	"labeltide/learn"
	"labeltide/learn/encoder/bert"
	"labeltide/learn/encoder/bert/berttest"
	"labeltide/learn/learntest"
	"labeltide/learn/method/base"
	"labeltide/learn/prompt"
	"labeltide/learn/static"
)

// Settings takes a method's name, and perhaps after it a model's, "head", "encoder", "static", "llm" or "useless".
func Settings(name string, labels []string) base.Settings {
	s := base.Settings{
		Identity: base.Identity{Labels: labels, Seed: 1, BERT: base.BERTSettings{MaxTokens: 64, Layers: 1}},
		Tuning: base.Tuning{
			SentiStream:  base.SentiStreamSettings{LexiconUpdate: true, DynamicThreshold: true, Similarity: 0.5, Threshold: 0.8},
			Steps:        base.StepSettings{Records: 500},
			FineTuning:   base.FineTuning{Batch: 32, Rate: 1e-4},
			TeacherShare: 0.1,
		},
	}
	s.Method, s.Model, _ = strings.Cut(name, " ")
	switch s.Model {
	case "llm", "useless":
		s.LLM = s.Model
		s.LLMShare = 0.2
		s.Prompt = prompt.Settings{Examples: 1, MaxBytes: 1000}
	case "head":
		s.Model = "bert"
		s.BERT.Layers = 0
		s.Encoder = "tiny"
	case "static":
		s.Encoder = "tiny"
		s.BERT.MaxTokens = 0
		s.TeacherShare = 0
	case "bert", "encoder":
		s.Encoder = "tiny"
	}
	return s
}

// Env has the pretrained models that some settings name. They know the cues of learntest's streams, but for the useless LLM.
func Env(tb testing.TB, settings base.Settings, cores int) base.Env {
	tb.Helper()
	env := base.Env{Device: cpu.New(cores), Cores: cores, LLM: learntest.LLM{}}
	if settings.LLM == "useless" {
		env.LLM = learntest.LLM{Noise: 1}
	}
	if settings.Encoder != "" {
		encoder, err := bert.NewEncoder(berttest.Random(berttest.Tiny, learntest.Pieces()...), env.Device, env.Device.Fastest(false))
		if err != nil {
			tb.Fatal(err)
		}
		env.Encoder = encoder
	}
	if settings.Encoder != "" && settings.Method == "auto" {
		vectors, err := static.Distil(env.Encoder, env.Stopped)
		if err != nil {
			tb.Fatal(err)
		}
		env.Vectors = vectors
	}
	return env
}

// Engine runs a new method on one core.
func Engine(tb testing.TB, build func(base.Settings, base.Env) (learn.Method, error), settings base.Settings) *learn.Engine {
	tb.Helper()
	m, err := build(settings, Env(tb, settings, 1))
	if err != nil {
		tb.Fatal(err)
	}
	return learn.NewEngine(m, settings.Labels, 1, 0)
}
