package method

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"labeltide/learn"
)

// Default is the method that runs when none is named.
const Default = "auto"

// Traits are what a method needs, and how it is run.
type Traits struct {
	TrainsModel     bool // it trains the kind of model that Settings.Model names
	Prompts         bool // its only model is the LLM
	TakesTeachers   bool // an encoder and an LLM may help it
	EmbedsExamples  bool // it prompts, and chooses its examples with an encoder if it has one
	FilesOnly       bool // it cannot serve a feed
	WholeFile       bool // it takes the whole stream as one step before it answers
	ReadsTrueLabels bool // it is given the true labels of the stream
	Adapts          bool // it learns from unlabelled texts, step by step
	KnowsNeutral    bool // beside "positive" and "negative", it gives "neutral" without any example
}

// A row of the table is one method.
type row struct {
	Traits
	build func(Settings, Env) (learn.Method, error)
}

// methods is the only place that knows the methods' names.
var methods = map[string]row{
	"auto":        {autoTraits, newAuto},
	"sentistream": {Traits{Adapts: true}, newSentiStream},
	"bst":         {Traits{TrainsModel: true, Adapts: true}, selfTraining(variant{pseudoLabels: true})},
	"cst":         {Traits{TrainsModel: true, Adapts: true}, selfTraining(variant{pseudoLabels: true, cumulative: true})},
	"ast":         {Traits{TrainsModel: true, FilesOnly: true, WholeFile: true}, selfTraining(variant{pseudoLabels: true, cumulative: true})},
	"source-only": {Traits{TrainsModel: true}, selfTraining(variant{cumulative: true})},
	"supervised":  {Traits{TrainsModel: true, FilesOnly: true, ReadsTrueLabels: true}, selfTraining(variant{cumulative: true})},
	"oie":         {Traits{Prompts: true, EmbedsExamples: true, Adapts: true}, newPrompting(true, true)},
	"zero-shot":   {Traits{Prompts: true}, newPrompting(false, false)},
}

// withLLM has the methods that an LLM turns into another.
var withLLM = map[string]row{
	"source-only": {Traits{Prompts: true, EmbedsExamples: true}, newPrompting(true, false)},
}

func lookUp(name string, hasLLM bool) row {
	if other, found := withLLM[name]; found && hasLLM {
		return other
	}
	return methods[name]
}

// Describe returns a method's traits. An unknown method has none.
func Describe(name string, hasLLM bool) Traits { return lookUp(name, hasLLM).Traits }

// Names lists the methods.
func Names() []string { return slices.Sorted(maps.Keys(methods)) }

// Check says what is wrong with the name of a method.
func Check(name string) error {
	if _, known := methods[name]; !known {
		return fmt.Errorf("unknown method %q: use one of %s", name, strings.Join(Names(), ", "))
	}
	return nil
}

// New returns a method that has learned nothing yet.
func New(settings Settings, env Env) (learn.Method, error) {
	if err := Check(settings.Method); err != nil {
		return nil, err
	}
	return lookUp(settings.Method, settings.LLM != "").build(settings, env)
}

// The methods with the traits WholeFile and ReadsTrueLabels.
const (
	AllAtOnce  = "ast"
	Supervised = "supervised"
)

// Prompts is the trait of that name.
func Prompts(name string, hasLLM bool) bool { return Describe(name, hasLLM).Prompts }

// TrainsModel is the trait of that name.
func TrainsModel(name string, hasLLM bool) bool { return Describe(name, hasLLM).TrainsModel }
