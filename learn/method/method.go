// Package method is the table of the ways of learning. Each is a package below it, and a line in table.go.
package method

import (
	"fmt"
	"maps"
	"slices"

	"labeltide/learn"
	"labeltide/learn/layer/precision"
	"labeltide/learn/layer/scope"
	"labeltide/learn/layer/subjects"
	"labeltide/learn/method/base"
	"labeltide/learn/method/multilabel"
	"labeltide/learn/method/selftrain"
	"labeltide/learn/method/sentistream"
)

// Settings is all that a method is made from: an Identity and a Tuning.
type Settings base.Settings

// These types belong to packages below this one. A caller needs only this import.
type (
	// An Identity is the settings that say what a model is.
	Identity = base.Identity
	// Tuning is the settings that may change under a model.
	Tuning = base.Tuning
	// SentiStreamSettings are the switches of SentiStream's ablation study.
	SentiStreamSettings = base.SentiStreamSettings
	// StepSettings are for the methods that learn from a buffer in steps.
	StepSettings = base.StepSettings
	// BERTSettings say how much an encoder reads, and how much of it is fine-tuned.
	BERTSettings = base.BERTSettings
	// FineTuning holds the optimiser's settings.
	FineTuning = base.FineTuning
	// Env is what a method works with.
	Env = base.Env
	// FineTuned is the model of a method that trains BERT.
	FineTuned = base.FineTuned
)

// SentiStreamDefaults has everything on.
var SentiStreamDefaults = sentistream.Defaults

// Models lists what the self-training methods can train.
func Models() []string { return selftrain.Models() }

// New returns a method that has learned nothing yet.
func New(settings Settings, env Env) (learn.Method, error) {
	if err := Check(settings.Method); err != nil {
		return nil, err
	}
	chosen := lookUp(settings.Method, settings.LLM != "")
	if settings.MultiLabel {
		if err := CheckMultiLabel(settings.Method, settings.Model); err != nil {
			return nil, err
		}
		chosen.build = multilabel.New
		if chosen.TrainsModel {
			chosen.build = multilabel.NewFineTuner
		}
	}
	m, err := chosen.build(base.Settings(settings), env)
	if err != nil {
		return nil, err
	}
	return &identified{Method: m, identity: settings.Identity}, nil
}

// Layers returns what the settings lay over a method from New.
func Layers(settings Settings, env Env, m learn.Method) (layers []learn.Layer) {
	if settings.Encoder == "" {
		env.Vectors = nil
	}
	if settings.AllowNone {
		layers = append(layers, scope.New(base.Settings(settings), env, scope.DefaultParams()))
	}
	if settings.Precision > 0 {
		validator, _ := m.(*identified).Method.(learn.Validator)
		layers = append(layers, precision.New(settings.Precision, validator, precision.DefaultParams()))
	}
	if settings.NewSubjects {
		layers = append(layers, subjects.New(env.Vectors, subjects.DefaultParams()))
	}
	return layers
}

// CloseSubject takes a new subject off an engine's list, if it is on it.
func CloseSubject(engine *learn.Engine, id int) {
	for _, layer := range engine.Layers() {
		if finder, is := layer.(*subjects.Layer); is {
			finder.Close(id)
			engine.Refresh()
		}
	}
}

// An identified method remembers what it was made from, for Inherit.
type identified struct {
	learn.Method
	identity Identity
}

// Traits are those of the method under these settings.
func (s *Settings) Traits() Traits {
	return Describe(s.Method, s.LLM != "").Shaped(s.MultiLabel, s.AllowNone)
}

// Seeds returns the seed words of each class.
func (s *Settings) Seeds() [][]string { return (*base.Settings)(s).Seeds() }

// Untaught lists the labels that nothing says anything about: no seed word, built-in knowledge or example.
func (s *Settings) Untaught(examples []learn.Example) (labels []string) {
	traits := s.Traits()
	if s.LLM != "" || s.Encoder != "" && traits.TakesTeachers { // A teacher knows what the labels' names mean.
		return nil
	}
	sizes := learn.ClassSizes(examples, len(s.Labels))
	neutral := (*base.Settings)(s).Neutral()
	for class, seeds := range s.Seeds() {
		isSeeded := len(seeds) > 0 && !traits.TrainsModel
		isBuiltIn := class == neutral && traits.KnowsNeutral
		if sizes[class] == 0 && !isSeeded && !isBuiltIn {
			labels = append(labels, s.Labels[class])
		}
	}
	return labels
}

// ModelsDiffer reports whether two settings have different identities. Nil and empty lists and maps are equal.
func ModelsDiffer(a, b *Settings) bool {
	same := a.Method == b.Method && a.Model == b.Model && a.Seed == b.Seed &&
		a.Encoder == b.Encoder && a.BERT == b.BERT && a.LLM == b.LLM && a.MultiLabel == b.MultiLabel && a.AllowNone == b.AllowNone &&
		slices.Equal(a.HeadLabels, b.HeadLabels) &&
		slices.Equal(a.Labels, b.Labels) && maps.EqualFunc(a.SeedWords, b.SeedWords, slices.Equal) &&
		maps.Equal(a.Descriptions, b.Descriptions) && maps.Equal(a.Formerly, b.Formerly)
	return !same
}

// Inherit gives a new engine, whose method came from New, what another one had learned from the stream. parts is what that one
// saved, and from is its settings, whose encoder and LLM are not needed. classes has the new class of each of its classes, or
// learn.NoClass. truth is all the true labels that hold now, oldest first. After an error the engine is of no use.
func Inherit(engine *learn.Engine, from Settings, parts map[string][]byte, classes []int, truth []learn.Example) error {
	if len(classes) != len(from.Labels) {
		return fmt.Errorf("%d classes are mapped, of %d labels", len(classes), len(from.Labels))
	}
	now := engine.Method().(*identified).identity
	sameEncoder := from.Encoder == now.Encoder && from.BERT.MaxTokens == now.BERT.MaxTokens
	return engine.Inherit(&learn.Heritage{
		Parts:       parts,
		Classes:     learn.ClassMap{To: classes, Classes: len(now.Labels)},
		Seeds:       from.Seeds(),
		SameEncoder: sameEncoder,
		SameVectors: from.Encoder == now.Encoder,
		SameLLM:     from.LLM == now.LLM && from.MultiLabel == now.MultiLabel,
		SameModel:   sameEncoder && from.Model == now.Model && from.BERT == now.BERT && from.MultiLabel == now.MultiLabel,
	}, truth)
}
