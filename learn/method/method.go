// Package method holds the ways of learning, each a composition of models and policies in a file of its own.
package method

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/bert"
	"labeltide/learn/lexicon"
	"labeltide/learn/ngram"
	"labeltide/learn/prompt"
)

// Settings is all that a method is made from.
type Settings struct {
	Identity
	Tuning
}

// An Identity is the settings that a model cannot outlive.
type Identity struct {
	Method       string              `cbor:"Method"`
	Model        string              `cbor:"Model"`
	Labels       []string            `cbor:"Labels"`
	SeedWords    map[string][]string `cbor:"SeedWords"`    // by label; they replace that label's built-in ones
	Descriptions map[string]string   `cbor:"Descriptions"` // by label
	Formerly     map[string]string   `cbor:"Formerly"`     // a renamed label's first name, which says what built-in words it has
	Seed         uint64              `cbor:"Seed"`
	Encoder      string              `cbor:"Encoder"` // the digest of its files, or empty
	BERT         BERTSettings        `cbor:"BERT"`
	LLM          string              `cbor:"LLM"` // what tells it from another, or empty
}

// Tuning is the settings that may change under a model.
type Tuning struct {
	SentiStream  SentiStreamSettings `cbor:"SentiStream"`
	Steps        StepSettings        `cbor:"Steps"`
	FineTuning   FineTuning          `cbor:"FineTuning"`
	TeacherShare float64             `cbor:"TeacherShare"`
	LLMShare     float64             `cbor:"LLMShare"`
	Prompt       prompt.Settings     `cbor:"Prompt"`
}

// Env is what a method works with.
type Env struct {
	Device   kernels.Device
	Encoder  *bert.Encoder   // or nil
	LLM      prompt.LLM      // or nil
	Stop     <-chan struct{} // once it is closed, long training gives up
	Progress func()          // if set, it is called again and again during long work
}

// Stopped reports whether Stop is closed. Long work asks between its pieces, which also shows its progress.
func (e Env) Stopped() bool {
	if e.Progress != nil {
		e.Progress()
	}
	select {
	case <-e.Stop:
		return true
	default:
		return false
	}
}

// Models lists what the self-training methods can train.
func Models() []string { return slices.Sorted(maps.Keys(trainables)) }

// Seeds returns the seed words of each class.
func (s *Settings) Seeds() [][]string {
	seeds := make([][]string, len(s.Labels))
	for class, label := range s.Labels {
		if seeds[class] = s.SeedWords[label]; seeds[class] == nil {
			seeds[class] = lexicon.Seeds(s.meaning(label))
		}
	}
	return seeds
}

func (s *Settings) meaning(label string) string { return learn.Fold(cmp.Or(s.Formerly[label], label)) }

// classOf returns the class with a meaning such as "positive", or -1.
func (s *Settings) classOf(meaning string) int {
	return slices.IndexFunc(s.Labels, func(label string) bool { return s.meaning(label) == meaning })
}

// Untaught lists the labels that nothing says anything about: no seed word, built-in knowledge or example.
func (s *Settings) Untaught(examples []learn.Example) []string {
	return s.untaught(Describe(s.Method, s.LLM != ""), examples)
}

func (s *Settings) untaught(traits Traits, examples []learn.Example) (labels []string) {
	taught := make([]bool, len(s.Labels))
	for _, example := range examples {
		taught[example.Class] = true
	}
	if neutral := s.classOf("neutral"); neutral >= 0 && traits.KnowsNeutral && s.isSentiment() {
		taught[neutral] = true
	}
	if traits.TakesTeachers && s.Encoder != "" || s.LLM != "" { // A teacher knows what the labels' names mean.
		return nil
	}
	for class, seeds := range s.Seeds() {
		if (len(seeds) == 0 || traits.TrainsModel) && !taught[class] {
			labels = append(labels, s.Labels[class])
		}
	}
	return labels
}

func (s *Settings) isSentiment() bool {
	return s.classOf("positive") >= 0 && s.classOf("negative") >= 0
}

// prior is what the n-gram model knows before any label.
func (s *Settings) prior() *ngram.Prior {
	prior := ngram.NewPrior(ngram.NewSpace(len(s.Labels)))
	for class, seeds := range s.Seeds() {
		if s.SeedWords[s.Labels[class]] != nil || !s.isSentiment() {
			prior.AddSeeds(class, seeds)
		}
	}
	if s.isSentiment() {
		prior.AddPolarity(s.classOf("positive"), s.classOf("negative"))
	}
	return prior
}

// ModelsDiffer reports whether two settings have different identities. Nil and empty lists and maps are equal.
func ModelsDiffer(a, b *Settings) bool {
	same := a.Method == b.Method && a.Model == b.Model && a.Seed == b.Seed &&
		a.Encoder == b.Encoder && a.BERT == b.BERT && a.LLM == b.LLM &&
		slices.Equal(a.Labels, b.Labels) && maps.EqualFunc(a.SeedWords, b.SeedWords, slices.Equal) &&
		maps.Equal(a.Descriptions, b.Descriptions) && maps.Equal(a.Formerly, b.Formerly)
	return !same
}

// Inherit gives a new engine what another one had learned from the stream. parts is what that one saved, and from is its
// settings, whose encoder and LLM are not needed. classes has the new class of each of its classes, or learn.NoClass. truth
// is all the true labels that hold now, oldest first. After an error the engine is of no use.
func Inherit(engine *learn.Engine, from Settings, parts map[string][]byte, classes []int, truth []learn.Example) error {
	if len(classes) != len(from.Labels) {
		return fmt.Errorf("%d classes are mapped, of %d labels", len(classes), len(from.Labels))
	}
	now := engine.Method().(interface{ identity() *Identity }).identity()
	sameEncoder := from.Encoder == now.Encoder && from.BERT.MaxTokens == now.BERT.MaxTokens
	return engine.Inherit(&learn.Heritage{
		Parts:       parts,
		Classes:     learn.ClassMap{To: classes, Classes: len(now.Labels)},
		Seeds:       from.Seeds(),
		SameEncoder: sameEncoder,
		SameLLM:     from.LLM == now.LLM,
		SameModel:   sameEncoder && from.Model == now.Model && from.BERT == now.BERT,
	}, truth)
}

func (i *Identity) identity() *Identity { return i }

// worded marks the classes that have seed words or a description. With neutral, "neutral" counts as one beside "positive"
// and "negative".
func (s *Settings) worded(neutral bool) []bool {
	worded := make([]bool, len(s.Labels))
	for class, seeds := range s.Seeds() {
		label := s.Labels[class]
		isDescribed := s.hasPretrained() && s.Descriptions[label] != ""
		worded[class] = len(seeds) > 0 || isDescribed || neutral && s.meaning(label) == "neutral" && s.isSentiment()
	}
	return worded
}

func (s *Settings) hasPretrained() bool { return s.Encoder != "" || s.LLM != "" }
