// Package method holds the ways of learning, each a composition of models and policies in a file of its own.
package method

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"labeltide/kernels"
	"labeltide/learn"
	"labeltide/learn/bert"
	"labeltide/learn/lexicon"
	"labeltide/learn/ngram"
	"labeltide/learn/prompt"
)

// Default is the method that runs when none is named.
const Default = "auto"

var methods = map[string]func(Settings, Env) (learn.Method, error){
	"auto":        newAuto,
	"sentistream": newSentiStream,
	"bst":         selfTraining(variant{pseudoLabels: true}),
	"cst":         selfTraining(variant{pseudoLabels: true, cumulative: true}),
	AllAtOnce:     selfTraining(variant{pseudoLabels: true, cumulative: true}),
	"source-only": selfTraining(variant{cumulative: true}),
	"oie":         newPrompting(true, true),
	"zero-shot":   newPrompting(false, false),
	Supervised:    selfTraining(variant{cumulative: true}),
}

// Two methods differ from others only in how a run on files feeds them. AllAtOnce takes the whole stream as one step before it
// answers, and Supervised is given the stream's true labels.
const (
	AllAtOnce  = "ast"
	Supervised = "supervised"
)

// Settings is all that a method is made from.
type Settings struct {
	Identity
	Tuning
}

// An Identity is the settings that a model cannot outlive.
type Identity struct {
	Method, Model string
	Labels        []string
	SeedWords     map[string][]string // by label; they replace that label's built-in ones
	Descriptions  map[string]string   // by label
	Formerly      map[string]string   // a renamed label's first name, which says what built-in words it has
	Seed          uint64
	Encoder       string // the digest of its files, or empty
	BERT          BERTSettings
	LLM           string // what tells it from another, or empty
}

// Tuning is the settings that may change under a model.
type Tuning struct {
	SentiStream            SentiStreamSettings
	Steps                  StepSettings
	FineTuning             FineTuning
	TeacherShare, LLMShare float64
	Prompt                 prompt.Settings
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

// Names lists the methods.
func Names() []string { return slices.Sorted(maps.Keys(methods)) }

// Models lists what the self-training methods can train.
func Models() []string { return slices.Sorted(maps.Keys(trainables)) }

// Check says what is wrong with the name of a method.
func Check(name string) error {
	if methods[name] == nil {
		return fmt.Errorf("unknown method %q: use one of %s", name, strings.Join(Names(), ", "))
	}
	return nil
}

// Prompts reports whether a method's only model is an LLM, given whether there is one.
func Prompts(name string, hasLLM bool) bool {
	return name == "oie" || name == "zero-shot" || name == "source-only" && hasLLM
}

// TrainsModel reports whether it trains the kind of model that Settings.Model names.
func TrainsModel(name string, hasLLM bool) bool {
	return name != "auto" && name != "sentistream" && !Prompts(name, hasLLM)
}

// New returns a method that has learned nothing yet.
func New(settings Settings, env Env) (learn.Method, error) {
	if err := Check(settings.Method); err != nil {
		return nil, err
	}
	if settings.Method == "source-only" && settings.LLM != "" {
		return newPrompting(true, false)(settings, env)
	}
	return methods[settings.Method](settings, env)
}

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
func (s *Settings) Untaught(examples []learn.Example) (labels []string) {
	taught := make([]bool, len(s.Labels))
	for _, example := range examples {
		taught[example.Class] = true
	}
	if neutral := s.classOf("neutral"); neutral >= 0 && s.Method == "auto" && s.isSentiment() {
		taught[neutral] = true
	}
	if s.Method == "auto" && s.Encoder != "" || s.LLM != "" { // A teacher knows what the labels' names mean.
		return nil
	}
	for class, seeds := range s.Seeds() {
		if (len(seeds) == 0 || TrainsModel(s.Method, false)) && !taught[class] {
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
