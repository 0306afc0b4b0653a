package models

import (
	"fmt"

	"labeltide/daemon/config"
	"labeltide/hub/llm"
	"labeltide/learn"
	"labeltide/learn/language"
	"labeltide/learn/method"
	"labeltide/learn/prompt"
)

// A Kit is the device and the pretrained models that one feed's method works with.
type Kit struct {
	method.Env
	// Wrap, if set, stands between each engine and its method. Tests inject faults with it.
	Wrap func(learn.Method) learn.Method

	feed       *config.Feed
	whyCPU     error
	encoder    *encoder // or nil
	headLabels []string // as in method.Identity, but as the config spells them
	llm        llm.LLM  // or nil
	prompt     prompt.Settings
}

// WhyCPU says why the feed is on the CPU, if it would have taken a GPU.
func (k *Kit) WhyCPU() error { return k.whyCPU }

// Because is WhyCPU as a text, or empty.
func (k *Kit) Because() string {
	if k.whyCPU == nil {
		return ""
	}
	return k.whyCPU.Error()
}

// EncoderName is empty without an encoder.
func (k *Kit) EncoderName() string {
	if k.encoder == nil {
		return ""
	}
	if k.encoder.files.IsStatic {
		return k.feed.Encoder + ", static"
	}
	return fmt.Sprintf("%s in %s", k.feed.Encoder, k.Encoder.Precision)
}

// LLMInfo is nil without an LLM.
func (k *Kit) LLMInfo() *llm.Info {
	if k.llm == nil {
		return nil
	}
	return new(k.llm.Info())
}

// UnknownLanguages returns the shares of an engine's recent records that are in a language which its model does not know, if they
// are much of the feed. An LLM is taken to know all, and seed words without true labels to be in the feed's.
func (k *Kit) UnknownLanguages(engine *learn.Engine) []language.Share {
	switch {
	case k.LLM != nil:
		return nil
	case k.encoder != nil:
		return engine.UnknownLanguages(k.encoder.languages())
	case len(k.feed.SeedWords) > 0 && len(k.feed.Labelled) == 0:
		return nil
	}
	return engine.UnknownLanguages(nil)
}

// Settings returns all of the feed's but those about its labels.
func (k *Kit) Settings() method.Settings {
	feed := k.feed
	var s method.Settings
	s.Method = feed.Method
	s.Seed = feed.Seed
	s.SentiStream = feed.SentiStream
	s.TeacherShare = feed.TeacherShare
	s.MultiLabel = feed.MultiLabel
	s.AllowNone = feed.AllowNone
	s.Precision = feed.MinPrecision
	s.NewSubjects = feed.FindsSubjects()
	s.Steps, _ = feed.Steps() // The config has been checked.
	if feed.Traits().TrainsModel {
		s.Model = feed.Model
	}
	if k.encoder != nil {
		s.Encoder = k.encoder.digest
		s.BERT.MaxTokens = min(feed.BERT.MaxTokens, k.encoder.files.MaxTokens) // A static model's is 0.
	}
	if k.Classifier != nil {
		s.Encoder += " with its head"
		s.HeadLabels = k.headLabels
	}
	if feed.Traits().TakesTeachers && feed.TeacherShare == 0 {
		s.BERT.MaxTokens = 0
	}
	if k.LLM != nil {
		s.LLM = feed.LLMName()
		s.LLMShare = feed.ShareOfLLM()
		s.Prompt = k.prompt
	}
	if s.Model == "bert" {
		s.BERT.Layers, _ = feed.BERT.TrainedLayers()
		s.FineTuning.Batch = feed.BERT.Batch
		s.FineTuning.Rate = feed.BERT.Rate
		s.FineTuning.Precision = feed.BERT.PrecisionOn(k.Device, true)
	}
	return s
}

// CanRun reports whether the kit has the pretrained models that some settings need.
func (k *Kit) CanRun(s *method.Settings) bool {
	own := k.Settings()
	hasEncoder := s.Encoder == "" || s.Encoder == own.Encoder && s.Model == own.Model
	hasLLM := s.LLM == "" || own.LLM != ""
	return hasEncoder && hasLLM
}

// NewEngine returns one that has learned nothing. Its snapshots have ids from firstID on.
func (k *Kit) NewEngine(settings method.Settings, firstID uint64) (*learn.Engine, error) {
	m, err := method.New(settings, k.Env)
	if err != nil {
		return nil, err
	}
	layers := method.Layers(settings, k.Env, m)
	if k.Wrap != nil {
		m = k.Wrap(m)
	}
	engine := learn.NewEngine(m, settings.Labels, k.Cores, firstID)
	engine.AddLayers(layers...)
	return engine, nil
}
